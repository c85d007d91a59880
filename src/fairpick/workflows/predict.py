"""Scoring a file of new rows, a chunk at a time."""

import os
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from fairpick._validation import check_int
from fairpick.data.block import Block
from fairpick.data.encoding.embeddings import Embedding
from fairpick.data.encoding.transformer import Transformed
from fairpick.data.inference.screening import Screening
from fairpick.errors import FairpickError, naming
from fairpick.io import numbers
from fairpick.io.names import make_room
from fairpick.io.outputs import Output, claim, is_recorded, record
from fairpick.io.reading import Chunk, plain_number_types, scan_table
from fairpick.io.type_inference import with_types
from fairpick.io.writing import has_types, write_table
from fairpick.models.export.explanation import Explainer
from fairpick.models.fitted import Fitted
from fairpick.persistence.model_file import load_fitted

_TELLING_ROWS = 1000  # a judgement: a file's decimal mark shows in far fewer

PREDICTION = "prediction"
UNEXPECTED_BLANKS = "unexpected_blanks"
LEVEL = 0.9  # of the intervals: the usual level in conformal prediction


class _LateBlankError(Exception):
    """The first unexpected blank came after rows were written without the column that marks it."""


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
    scores: bool = False,
    reasons: int = 0,
) -> int:
    """Write the rows of ``source`` to ``out`` with a column ``prediction``, and return their number.

    ``scores`` adds ``score`` and ``probability``, or for a number ``lower`` and ``upper``. ``reasons`` adds so many
    columns, from ``reason_1``, which are blank for a row that gets the good outcome. If some row has a blank in a
    column that had none in the pool, ``unexpected_blanks`` names those columns for each row.

    Unless ``force`` is set, rows that are unlike the pool are refused, and only untouched predictions are replaced.
    """
    explainer = Explainer(fitted) if check_int(reasons, "reasons") or (scores and fitted.task.classes) else None
    if explainer is not None and reasons:
        explainer.notify_if_no_reasons()
    results = partial(_results, fitted, explainer, scores, reasons)
    with claim(Output(out, "a file of predictions", is_recorded), inputs=[source], force=force):
        write = partial(_write_predictions, fitted, results, source, out, progress, force, encoding)
        try:
            rows = write(marks_blanks=False)
        except _LateBlankError:  # Starting again is rare, and looking ahead would read every file twice.
            rows = write(marks_blanks=True)
        record(out)
    return rows


def _results(
    fitted: Fitted, explainer: Explainer | None, scores: bool, reasons: int, frame: pl.DataFrame, block: Block
) -> pl.DataFrame:
    """The columns to add to the rows of ``frame``, which ``block`` encodes."""
    groups, task = fitted.groups(frame), fitted.task
    predictions = fitted.predict(block, groups)
    columns = [pl.Series(PREDICTION, predictions, pl.Float64)]
    if task.classes:
        columns = [task.column(task.classes, PREDICTION).gather(predictions)]
    if scores and task.regression:
        columns += map(pl.Series, ("lower", "upper"), fitted.interval(predictions, LEVEL).T)
    elif scores and explainer:
        every, rows = explainer.scores(block, groups), np.arange(len(block))
        outputs = explainer.explained(every)
        probabilities = explainer.probabilities(block, groups)[:, -every.shape[1] :]
        columns += [pl.Series("score", every[rows, outputs]), pl.Series("probability", probabilities[rows, outputs])]
    if reasons and explainer:
        columns += explainer.adverse_reasons(block, groups, reasons, predictions)
    return pl.DataFrame(columns)


def describe_scores(fitted: Fitted) -> str:
    """What the columns that ``scores`` adds speak of."""
    if fitted.task.regression:
        return f"lower and upper are the ends of a {LEVEL:.0%} interval."
    outputs = Explainer(fitted).outputs
    label = outputs[0] if len(outputs) == 1 else fitted.task.good_outcome
    return f"score and probability refer to the {'predicted class' if label is None else f'class {label!r}'}."


def _write_predictions(
    fitted: Fitted,
    results: Callable[[pl.DataFrame, Block], pl.DataFrame],
    source: str | os.PathLike[str],
    out: str | os.PathLike[str],
    progress: Callable[[int, int | None], None] | None,
    force: bool,
    encoding: str | None,
    marks_blanks: bool,
) -> int:
    as_typed = not has_types(out)
    types = {} if as_typed else plain_number_types(source, encoding=encoding)
    # Other encodings clean their own cells.
    needs_trimming = any(isinstance(each, Transformed | Embedding) for each in fitted.encoder.encodings)
    chunks = scan_table(source, typed=fitted.numeric, encoding=encoding, tidy=needs_trimming or not as_typed)
    first = next(chunks)
    separator = None if ".tsv" in Path(str(source).lower()).suffixes else first.separator
    with_comma = as_typed and separator == ";" and not _has_decimal_points(first)
    screening = Screening(fitted.encoder)

    def scored() -> Iterator[pl.DataFrame]:
        done, has_marks = 0, marks_blanks
        for chunk in chain([first], chunks):
            with naming(source):
                added = results(chunk.values, screening.encode(chunk.values))
            if (marks := screening.unexpected_blanks()) is not None and done and not has_marks:
                raise _LateBlankError
            if has_marks := has_marks or marks is not None:
                added = added.with_columns(pl.lit(marks, pl.String).alias(UNEXPECTED_BLANKS))
            if with_comma:
                figures = pl.selectors.float() - pl.selectors.by_name([PREDICTION] if fitted.task.classes else [])
                added = added.with_columns(figures.cast(pl.String).str.replace(".", ",", literal=True))
            rows = chunk.cells if as_typed else with_types(chunk.values, types)
            yield rows.rename(make_room(rows.columns, added.columns)).hstack(added)
            done += rows.height
            if progress is not None:
                progress(done, None)
        with naming(source):
            screening.finish(force)

    return write_table(scored(), out, answers=PREDICTION, separator=separator)


def _has_decimal_points(chunk: Chunk) -> bool:
    """Whether a file with semicolons writes 1.5, though most such files write 1,5."""
    cells = pl.concat(column.alias("cell") for column in chunk.cells.head(_TELLING_ROWS))
    kinds = cells.to_frame().select(numbers.kind(numbers.bare(pl.col("cell")))).to_series()
    return kinds.is_in(numbers.POINT_KINDS).sum() > kinds.is_in(numbers.COMMA_KINDS).sum()
