"""Scoring a file of new rows, a chunk at a time."""

import contextlib
import os
from collections.abc import Callable, Collection, Iterator
from itertools import chain
from pathlib import Path

import polars as pl

from fairpick.data.encoding.screening import Screening
from fairpick.data.io import numbers
from fairpick.data.io.type_inference import with_types
from fairpick.data.names import make_room
from fairpick.data.outputs import Output, claim, is_recorded, record
from fairpick.data.reading import Chunk, plain_number_types, scan_table
from fairpick.data.writing import has_types, write_table
from fairpick.errors import FairpickError
from fairpick.models.fitted import Fitted
from fairpick.models.persistence.model_file import load_fitted

_TELLING_ROWS = 1000

PREDICTION = "prediction"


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
    """Write the rows of ``source`` to ``out`` with a column ``prediction``, and return their number.

    Unless ``force`` is set, rows that are unlike the pool are refused, and only untouched predictions are replaced.
    """
    with claim(Output(out, "a file of predictions", is_recorded), inputs=[source], force=force):
        rows = _write_predictions(fitted, source, out, progress, force, encoding)
        record(out)
    return rows


def _write_predictions(
    fitted: Fitted,
    source: str | os.PathLike[str],
    out: str | os.PathLike[str],
    progress: Callable[[int, int | None], None] | None,
    force: bool,
    encoding: str | None,
) -> int:
    as_typed = not has_types(out)
    types = {} if as_typed else plain_number_types(source, encoding=encoding)
    chunks = scan_table(source, typed=fitted.numeric, encoding=encoding)
    first = next(chunks)
    separator = None if ".tsv" in Path(str(source).lower()).suffixes else first.separator
    with_comma = as_typed and fitted.task.regression and separator == ";" and not _has_decimal_points(first)
    screening = Screening(fitted.encoder)

    def scored() -> Iterator[pl.DataFrame]:
        done = 0
        for chunk in chain([first], chunks):
            with _naming(source):
                decisions = fitted.decide(chunk.values, screening.encode(chunk.values))
                predictions = fitted.task.column(decisions.tolist(), PREDICTION)
            if with_comma:
                predictions = predictions.cast(pl.String).str.replace(".", ",", literal=True)
            rows = chunk.cells if as_typed else with_types(chunk.values, types)
            yield rows.rename(make_room(rows.columns, [PREDICTION])).with_columns(predictions)
            done += rows.height
            if progress is not None:
                progress(done, None)
        with _naming(source):
            screening.finish(force)

    return write_table(scored(), out, answers=PREDICTION, separator=separator)


def _has_decimal_points(chunk: Chunk) -> bool:
    """Whether a file with semicolons writes 1.5, though most such files write 1,5."""
    cells = pl.concat(column.alias("cell") for column in chunk.cells.head(_TELLING_ROWS))
    kinds = cells.to_frame().select(numbers.kind(numbers.bare(pl.col("cell")))).to_series()
    return kinds.is_in(numbers.POINT_KINDS).sum() > kinds.is_in(numbers.COMMA_KINDS).sum()


@contextlib.contextmanager
def _naming(source: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except FairpickError as error:
        raise FairpickError(f"{source}: {error}") from error
