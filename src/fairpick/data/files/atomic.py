"""Replace a file whole or not at all."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from fairpick.errors import FairpickError


@contextlib.contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a temporary path to write to, which takes the place of `path` once the block has ended without error.

    A failure, a full disk or a kill leaves the old file as it was. Missing folders are made.

    Raises
    ------
    FairpickError
        If the file cannot be written.
    """
    target = Path(os.path.realpath(Path(path).expanduser()))
    if target.exists() and not target.is_file():
        raise FairpickError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    # The suffix is kept for writers that choose their format by it.
    temporary = target.with_name(f".{target.stem[:40]}.{os.urandom(6).hex()}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    except OSError as error:
        raise FairpickError(
            f"Cannot write {path}: {error.strerror or error}. Check that the disk has room, that you may write "
            "there, and that no other program has the file open."
        ) from error
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()
