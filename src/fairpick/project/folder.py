"""A project's folder, which appears whole or not at all."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from fairpick.data.files.atomic import cannot_write
from fairpick.data.files.scratch import BusyError, sole_writer
from fairpick.errors import FairpickError
from fairpick.project.record import FILE_NAME

ROWS, ENCODED = "rows", "encoded"
_UNFINISHED = ".unfinished-"


@contextlib.contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A scratch folder to build in. Its content moves into ``path`` at the end, the record last."""
    if path.is_file():
        raise FairpickError(f"{path} exists, and is not an empty folder. Choose another name.")
    try:
        with sole_writer(path / FILE_NAME):
            _remove_unfinished(path)
            if (path / FILE_NAME).exists():
                raise FairpickError(f"There is a project in {path} already. Choose another name.")
            if any(not item.name.startswith(".") for item in path.iterdir()):
                raise FairpickError(f"{path} exists, and is not an empty folder. Choose another name.")
            (scratch := path / f"{_UNFINISHED}{os.urandom(4).hex()}").mkdir()
            try:
                yield scratch
                for file in filter(Path.is_file, scratch.rglob("*")):
                    with file.open("r+b") as written:
                        os.fsync(written.fileno())
                for name in (ROWS, ENCODED, FILE_NAME):
                    (scratch / name).rename(path / name)
            finally:
                _remove_unfinished(path)
    except BusyError:
        raise FairpickError(f"Another command is making a project in {path}. Choose another name.") from None
    except OSError as error:
        raise cannot_write(path, error) from error


def _remove_unfinished(path: Path) -> None:
    """Only the holder of the lock may call this: every scratch folder is then its own, or a dead maker's."""
    for scratch in filter(Path.is_dir, path.glob(f"{_UNFINISHED}{'?' * 8}")):
        names = {item.name for item in scratch.iterdir()}
        if not all(name.startswith((ROWS, ENCODED, FILE_NAME)) for name in names):
            continue  # a user's folder of such a name
        # With its record written, whatever it lacks has been moved out already.
        is_half_moved = FILE_NAME in names and not (path / FILE_NAME).exists()
        for folder in [*(path / name for name in {ROWS, ENCODED} - names if is_half_moved), scratch]:
            shutil.rmtree(folder, ignore_errors=True)
