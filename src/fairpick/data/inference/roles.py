"""What each column is: a number, a date, a category, text, an embedding, or nothing to learn from."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from fairpick.data.cells import as_numbers, is_scalar, spellings
from fairpick.data.column_plan import Role
from fairpick.data.encoding.embeddings import holds_vectors
from fairpick.data.inference.identifiers import identifier_role, is_serial, names_people
from fairpick.errors import FairpickError
from fairpick.io import dates
from fairpick.io.type_inference import FEW_VALUES, Conversions


def infer_roles(columns: Iterable[pl.Series]) -> dict[str, Role]:
    """The role that each column's name, type and values suggest. Text is judged as it would be in a file."""
    columns = list(columns)
    texts = [column for column in columns if column.dtype == pl.String and column.str.contains(r"\d").any()]
    # Phone numbers are spelled in many ways, and none of them is a mistyped number.
    holds = Conversions.of([column for column in texts if not names_people(column)]).holds()
    return {column.name: _role(column, holds.get(column.name)) for column in columns}


def infer_role(column: pl.Series) -> Role:
    """:func:`infer_roles` for one column that may never be a feature, so that unreadable numbers pass as text."""
    try:
        return infer_roles([column])[column.name]
    except FairpickError:
        return _role(column, None)


def _role(column: pl.Series, holds: str | None) -> Role:
    if holds_vectors(column):
        return "embedding"
    if not is_scalar(column):
        raise FairpickError(f"Column {column.name!r} holds {column.dtype}, not single values. Split it or drop it.")
    if column.dtype in (pl.Date, pl.Datetime):
        return "date" if column.drop_nulls().n_unique() > 1 else "constant"
    if column.dtype == pl.Duration:
        return "number" if column.drop_nulls().n_unique() > 1 else "constant"
    if column.dtype.is_numeric() or column.dtype == pl.Boolean or holds == "number":
        return _numeric_role(as_numbers(column))
    values = spellings(column)
    if len(values) <= 1:
        return "constant"
    values = values.drop_nulls("text")
    text, rows = values["text"], int(values["count"].sum())
    if holds == "date" or not pl.select(dates.simple(pl.lit(text))).to_series().has_nulls():
        return "date"
    if role := identifier_role(text.rename(column.name), rows):
        return role
    if len(values) <= max(FEW_VALUES, rows / 2):
        is_prose = len(values) > 200 and _mean_words(text) >= 6
        return "text" if is_prose else "category"
    return "text" if _mean_words(text) >= 3 else "id"


def _mean_words(text: pl.Series) -> float:
    return int(text.str.count_matches(r"[^\s\p{Han}]+|\p{Han}").sum()) / len(text)


def _numeric_role(column: pl.Series) -> Role:
    has_blanks, column = column.has_nulls(), column.drop_nulls()
    values = column.to_numpy()
    if len(values) == 0 or values.min() == values.max():
        return "category" if len(values) and has_blanks else "constant"  # A box is ticked, or left blank.
    if (values != np.round(values)).any():
        return "number"
    distinct = column.unique()
    if role := identifier_role(distinct, len(values)):
        return role
    if len(distinct) < len(values) or len(distinct) <= FEW_VALUES:
        return "number"
    # Measurements repeat when they are crowded into a range; serial numbers never do.
    expected_repeats = len(values) ** 2 / (2 * (values.max() - values.min()))
    return "id" if (expected_repeats > 10 and is_serial(column)) or values.min() >= 1e14 else "number"
