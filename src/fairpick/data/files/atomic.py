"""Replace a file whole or not at all."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from fairpick.data.files.scratch import scratch_folder
from fairpick.errors import FairpickError


@contextlib.contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a temporary path to write to, which takes the place of `path` once the block has ended without error.

    A failure, a full disk or a kill leaves the old file as it was. Missing folders are made. The temporary path has a
    folder to itself, which a writer may use for scratch files.

    Raises
    ------
    FairpickError
        If the file cannot be written.
    """
    target = file_target(path)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(target.parent) as folder:
            (temporary := folder / target.name).touch()
            if target.exists():
                shutil.copymode(target, temporary)
            yield temporary
            with temporary.open("r+b") as written:
                os.fsync(written.fileno())
            temporary.replace(target)
    except OSError as error:
        raise cannot_write(path, error) from error


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write UTF-8 with the text's own line ends, whole or not at all. The bytes are the same on every system."""
    with atomic(path) as temporary:
        temporary.write_bytes(text.encode(errors="replace"))


def file_target(path: str | os.PathLike[str]) -> Path:
    """The file that writing to `path` would replace, behind any links."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    if os.path.exists(target) and not target.is_file():  # noqa: PTH110 (Path.exists raises without permission)
        raise FairpickError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    return target


def cannot_write(path: str | os.PathLike[str], error: OSError) -> FairpickError:
    if file := next(filter(os.path.isfile, Path(path).expanduser().parents), None):
        return FairpickError(f"Cannot write {path}: there is a file called {file}. Choose another folder.")
    return FairpickError(
        f"Cannot write {path}: {error.strerror or error}. Check that the disk has room, that you may write "
        "there, and that no other program has the file open."
    )
