"""Scoring a file of new rows, a chunk at a time."""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import polars as pl

from fairpick.data.files.passengers import with_types
from fairpick.data.names import make_room, matching_columns
from fairpick.data.reading import plain_number_types, scan_table
from fairpick.data.writing import has_types, write_table
from fairpick.errors import FairpickError, notify
from fairpick.models.fitted import Fitted, notify_unseen
from fairpick.models.saving import load_fitted

PREDICTION = "prediction"
_FEW_ROWS = 20  # in fewer, a column may be empty by chance


def fitted_from(path: Path, trusted: Collection[str] = ()) -> Fitted:
    """The model of a project's folder, or of a model file."""
    if not path.exists():
        raise FairpickError(f"There is no project or model file {path}. Check its name and its folder.")
    if not path.is_dir():
        return load_fitted(path, trusted)
    from fairpick.project.project import Project

    return Project(path, trusted=trusted).fitted()


def predict_file(
    fitted: Fitted,
    source: str | os.PathLike[str],
    out: str | os.PathLike[str],
    progress: Callable[[int, int | None], None] | None = None,
    *,
    force: bool = False,
    encoding: str | None = None,
) -> int:
    """Write the rows of ``source`` to ``out`` with a column ``prediction``, and return their number."""
    as_typed = not has_types(out)
    types = {} if as_typed else plain_number_types(source)
    done, unseen_rows, unseen_columns = 0, 0, {}
    empty = list(fitted.numeric)

    def scored() -> Iterator[pl.DataFrame]:
        nonlocal done, unseen_rows
        for chunk in scan_table(source, typed=fitted.numeric):
            try:
                block = fitted.encoder.encode(chunk.values)
                predictions = fitted.task.column(fitted.decide(chunk.values, block).tolist(), PREDICTION)
            except FairpickError as error:
                raise FairpickError(f"{source}: {error}") from error
            count, columns = fitted.encoder.unseen(block)
            done, unseen_rows = done + len(block), unseen_rows + count
            unseen_columns.update(dict.fromkeys(columns))
            empty[:] = [name for name in empty if _is_empty(chunk.values, name)]
            rows = chunk.cells if as_typed else with_types(chunk.values, types)
            yield rows.rename(make_room(rows.columns, [PREDICTION])).with_columns(predictions)
            if progress is not None:
                progress(done, None)

    write_table(scored(), out, answers=PREDICTION)
    notify_unseen(unseen_rows, list(unseen_columns))
    if empty and done >= _FEW_ROWS:
        notify(f"{source} has no value at all in {', '.join(map(repr, empty))}, so the pool's mean is used there.")
    return done


def _is_empty(rows: pl.DataFrame, name: str) -> bool:
    return [rows[column].count() for column in matching_columns(rows.columns, name)] == [0]
