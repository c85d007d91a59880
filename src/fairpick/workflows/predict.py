"""Scoring a file of new rows, a chunk at a time."""

import contextlib
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import polars as pl

from fairpick.data.encoding.screening import Screening
from fairpick.data.io import numbers
from fairpick.data.io.type_inference import with_types
from fairpick.data.names import make_room
from fairpick.data.outputs import Output, StrPath, UnsavedWorkError, claim, written_cells
from fairpick.data.reading import Chunk, plain_number_types, scan_table
from fairpick.data.writing import has_types, write_table
from fairpick.errors import FairpickError
from fairpick.models.fitted import Fitted
from fairpick.models.persistence.model_file import load_fitted

_TELLING_ROWS = 1000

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
    """Write the rows of ``source`` to ``out`` with a column ``prediction``, and return their number.

    Unless ``force`` is set, rows that are unlike the pool are refused, and only earlier predictions are replaced.
    """
    with claim(predictions_output(out, source, encoding), inputs=[source], force=force):
        return _write_predictions(fitted, source, out, progress, force, encoding)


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


def predictions_output(out: StrPath, source: StrPath, encoding: str | None = None) -> Output:
    """The predictions for ``source``. They replace only a table that has nothing but predictions for such rows."""
    return Output(out, "a file of predictions", partial(_is_predictions, source=source, encoding=encoding))


class _Profile:
    """A table's height, and for each column its filled cells and a checksum that ignores their order."""

    def __init__(self, frames: Iterable[pl.DataFrame]) -> None:
        self.height = 0
        self.filled: Counter[str] = Counter()
        self.checksum: Counter[str] = Counter()
        for frame in frames:
            self.height += frame.height
            self.filled.update({column.name: column.count() for column in frame})
            texts = (
                column.cast(pl.String) for column in frame if column.dtype == pl.String or column.dtype.is_integer()
            )
            self.checksum.update({text.name: int((text.hash() // 2**32).sum()) for text in texts})


def _is_predictions(path: Path, source: StrPath, encoding: str | None) -> bool:
    old = _Profile(written_cells(path))
    if old.filled.get(PREDICTION) != old.height:
        return False
    cells = (chunk.cells for chunk in scan_table(source, typed=(), encoding=encoding))
    *columns, last = old.filled
    try:
        new = _Profile(frame.rename(make_room(frame.columns, [PREDICTION])) for frame in cells)
    except FairpickError:  # predicting fails on it too, with the true cause, and writes nothing
        return last == PREDICTION
    if extra := [name for name in old.filled if name not in (PREDICTION, *new.filled)]:
        raise UnsavedWorkError(f"has a column {extra[0]!r} that {source} lacks, and that would be lost.")
    both = old.checksum.keys() & new.checksum.keys()
    same_rows = old.height == new.height and 2 * sum(old.checksum[c] == new.checksum[c] for c in both) >= len(both)
    for name in columns if last == PREDICTION else ():
        if old.filled[name] > new.filled[name] and (same_rows or (not new.filled[name] and new.height >= _FEW_ROWS)):
            raise UnsavedWorkError(f"has values in {name!r} that {source} lacks, and that would be lost.")
    return last == PREDICTION and 2 * len(columns) > len(new.filled)
