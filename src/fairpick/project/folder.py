"""A project's folder, which appears whole or not at all."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from fairpick.errors import FairpickError
from fairpick.project.record import FILE_NAME

ROWS, ENCODED = "rows", "encoded"
_UNFINISHED = ".unfinished-"


@contextlib.contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A scratch folder to build in. Its content moves into ``path`` at the end, the record last."""
    if (path / FILE_NAME).exists():
        raise FairpickError(f"There is a project in {path} already. Choose another name.")
    if path.exists() and (not path.is_dir() or any(not item.name.startswith(".") for item in path.iterdir())):
        raise FairpickError(f"{path} exists, and is not an empty folder. Choose another name.")
    made = [folder for folder in (path, *path.parents) if not folder.exists()]
    path.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=_UNFINISHED, dir=path))
    try:
        yield scratch
        for file in filter(Path.is_file, scratch.rglob("*")):
            with file.open("r+b") as written:
                os.fsync(written.fileno())
        # A folder cannot take the place of a full one, so of two makers at once only the first gets through.
        for name in (ROWS, ENCODED, FILE_NAME):
            (scratch / name).rename(path / name)
    except OSError as error:
        raise FairpickError(f"Cannot write {path}: {error.strerror or error}. Check that the disk has room.") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        with contextlib.suppress(OSError):
            for folder in made:
                folder.rmdir()


def check_outside(folder: Path, path: Path) -> None:
    """Refuse to write over the project's own files."""
    if any(path.resolve().is_relative_to((folder / name).resolve()) for name in (ROWS, ENCODED, FILE_NAME)):
        raise FairpickError(f"{path} would overwrite a part of the project. Choose another name.")
