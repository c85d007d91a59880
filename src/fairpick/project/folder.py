"""A project's folder, which appears whole or not at all, and the parts of it that never change."""

import contextlib
import os
import shutil
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from fairpick.data.growth import GrownPool, without_columns
from fairpick.data.pool import Pool
from fairpick.data.storage import ParquetRowStore, open_pool, open_run
from fairpick.data.weights import read_weights, weight_column
from fairpick.errors import FairpickError
from fairpick.io.atomic import BusyError, cannot_write, sole_writer
from fairpick.migrations.projects import completed
from fairpick.project.database import FILE_NAME
from fairpick.project.settings import Settings

ROWS, ENCODED, _ADDED = "rows", "encoded", "added"
_ADDER_WAIT_SECONDS = 600  # a judgement: time for another command to add millions of rows
_UNFINISHED = ".unfinished-"


@contextlib.contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A scratch folder to build in. Its content moves into ``path`` at the end, the record last.

    Windows cannot move or delete a mapped file, so the block must keep no pool of the folder in a variable of its own.
    """
    if path.is_file():
        raise FairpickError(f"{path} exists, and is not an empty folder. Choose another name.")
    with _sole(path, FILE_NAME, 0.1, f"Another command is making a project in {path}. Choose another name."):
        _remove_unfinished(path)
        if (path / FILE_NAME).exists():
            raise FairpickError(f"There is a project in {path} already. Choose another name.")
        if any(not item.name.startswith(".") for item in path.iterdir()):
            raise FairpickError(f"{path} exists, and is not an empty folder. Choose another name.")
        (scratch := path / f"{_UNFINISHED}{os.urandom(4).hex()}").mkdir()
        try:
            with _unmapping_on_error():
                yield scratch
            _flush(scratch)
            for name in (ROWS, ENCODED, FILE_NAME):
                (scratch / name).rename(path / name)
        finally:
            _remove_unfinished(path)


@contextlib.contextmanager
def _unmapping_on_error() -> Iterator[None]:
    """A traceback keeps the variables of the failed calls alive, and with them any pool's maps. Drop those."""
    try:
        yield
    except BaseException as raised:
        error: BaseException | None = raised
        while error is not None:
            traceback.clear_frames(error.__traceback__)
            error = error.__context__
        raise


def _flush(folder: Path) -> None:
    for file in filter(Path.is_file, folder.rglob("*")):
        with file.open("r+b") as written:
            os.fsync(written.fileno())


@contextlib.contextmanager
def _sole(path: Path, role: str, wait: float, refusal: str) -> Iterator[None]:
    """Hold a role that only one process may have in the project's folder. A killed process gives it up."""
    try:
        with sole_writer(path / role, wait):
            yield
    except BusyError:
        raise FairpickError(refusal) from None
    except OSError as error:
        raise cannot_write(path, error) from error


def one_adder(path: Path) -> contextlib.AbstractContextManager[None]:
    """Wait for the right to add rows to a project. Labellers and other commands are not held up by it."""
    refusal = f"Another command is adding rows to {path}. Try again when it has ended."
    return _sole(path, _ADDED, _ADDER_WAIT_SECONDS, refusal)


def one_server(path: Path, wait: float) -> contextlib.AbstractContextManager[None]:
    """Hold the right to serve a project."""
    return _sole(path, "serve", wait, f"{path.name} is being served already. Use that server, or stop it first.")


@contextlib.contextmanager
def new_run(path: Path, start: int) -> Iterator[Path]:
    """For :func:`one_adder`, the folder for rows that follow the pool's. It counts once the record names it."""
    shutil.rmtree(folder := _run_folder(path, start), ignore_errors=True)  # what a killed command left
    try:
        with _unmapping_on_error():
            yield folder
        _flush(folder)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def _run_folder(path: Path, start: int) -> Path:
    return path / _ADDED / f"{start:010d}"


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


@dataclass(frozen=True, eq=False)
class Folder:
    """The rows and their encoding, opened when they are first needed."""

    path: Path
    settings: Settings

    @cached_property
    def table(self) -> ParquetRowStore:
        return ParquetRowStore(*(path / ROWS for path in (self.path, *self._later)))

    @property
    def _later(self) -> list[Path]:
        return [_run_folder(self.path, start) for start in self.settings.later_runs]

    @cached_property
    def pool(self) -> Pool:
        settings = self.settings

        def opened(path: Path) -> Pool:
            return open_pool(self.table, path, settings.encoder, settings.grouping, settings.sensitive_at_prediction)

        paths = [path / ENCODED for path in (self.path, *self._later)]
        first, *later = completed(list(map(opened, paths)), self.table)
        runs = list(map(open_run, later, paths[1:]))
        if name := weight_column(settings.encoder):
            weights = np.split(read_weights(pl.concat(self.table.frames([name])).to_series()), settings.later_runs)
            for pool, own in zip([first, *(run.pool for run in runs)], weights, strict=True):
                pool.given_weights = own
        if runs:
            return GrownPool(first, runs, self.table.take)
        # The stored features still hold a column that was made the weight later.
        return without_columns(first, ()) if any(settings.encoder.unread_places()) else first

    def shown(self, rows: ArrayLike, show_sensitive: bool = False) -> pl.DataFrame:
        """What a labeller may see of the given rows."""
        grouping = self.settings.grouping
        shown = {*self.settings.shown, *(grouping.columns if show_sensitive and grouping else ())}
        return self.table.take(rows, [name for name in self.settings.encoder.columns if name in shown])


def own_ids(table: ParquetRowStore, name: str) -> pl.Series:
    """The owner's id of each row, as a person would type it."""
    return pl.concat(frame.to_series().cast(pl.String).str.strip_chars() for frame in table.frames([name]))
