"""What each column is: a number, a date, a category, text, an embedding, or nothing to learn from."""

import re
from typing import Literal, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.cells import as_days, as_numbers, as_text, first_unread, spellings
from fairpick.data.embeddings import holds_vectors
from fairpick.errors import FairpickError

Role = Literal["number", "date", "category", "text", "embedding", "id", "constant"]
ROLES: tuple[str, ...] = get_args(Role)

_FEW_VALUES = 20
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|uuid|guid)$|^(id[\W_]|index$|unnamed: 0$))|[a-z](Id|ID)$")
_PERSON_ID = re.compile(r"(?i)(person|patient|customer|client|user|member|applicant)[\W_]?(id|nbr|no|number)$|e-?mail$")


def infer_role(column: pl.Series) -> Role:
    """The role that a column's name, type and values suggest."""
    if holds_vectors(column):
        return "embedding"
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        raise FairpickError(f"Column {column.name!r} holds {column.dtype}, not single values. Split it or drop it.")
    if column.dtype in (pl.Date, pl.Datetime):
        return "date" if column.drop_nulls().n_unique() > 1 else "constant"
    if column.dtype == pl.Duration:
        return "number" if column.drop_nulls().n_unique() > 1 else "constant"
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return _numeric_role(column.name, column.cast(pl.Float64).to_numpy())
    values = spellings(column)
    if len(values) <= 1:
        return "constant"
    values = values.drop_nulls("text")
    text, rows = values["text"], int(values["count"].sum())
    is_coded = column.dtype in (pl.Categorical, pl.Enum) or text.str.contains(r"^0\d").any()
    numeric_share = int(values["count"].filter(as_numbers(text).is_not_null()).sum()) / rows
    if numeric_share == 1 and not is_coded:
        return _numeric_role(column.name, as_numbers(column).to_numpy())
    if as_days(text).null_count() == 0:
        return "date"
    if len(values) <= _FEW_VALUES and (len(values) < rows or not _ID_NAME.search(column.name)):
        return "category"
    if _ID_NAME.search(column.name):
        return "id"
    if numeric_share > 0.9 and not is_coded:
        raise _stray_text_error(column)
    if len(values) <= rows / 2:
        is_prose = len(values) > 200 and _mean_words(text) >= 6
        return "text" if is_prose else "category"
    return "text" if _mean_words(text) >= 3 else "id"


def names_people(column: pl.Series) -> bool:
    """Whether each value names a person, and not a place, a product or a code."""
    return bool(_PERSON_ID.search(column.name)) and not column.dtype.is_nested()


def _mean_words(text: pl.Series) -> float:
    return int(text.str.count_matches(r"[^\s\p{Han}]+|\p{Han}").sum()) / len(text)


def _numeric_role(name: str, values: NDArray[np.float64]) -> Role:
    values = values[np.isfinite(values)]
    if len(values) == 0 or values.min() == values.max():
        return "constant"
    if (values != values.round()).any():
        return "number"
    distinct = pl.Series(values).n_unique()
    if _ID_NAME.search(name):
        return "id" if distinct > _FEW_VALUES or distinct == len(values) else "category"
    if distinct < len(values) or distinct <= _FEW_VALUES:
        return "number"
    # Measurements repeat when they are crowded into a range; serial numbers never do.
    expected_repeats = len(values) ** 2 / (2 * (values.max() - values.min()))
    return "id" if expected_repeats > 10 or values.min() >= 1e14 else "number"


def _stray_text_error(column: pl.Series) -> FairpickError:
    row = first_unread(column, as_numbers(column)) or 0
    return FairpickError(
        f"Column {column.name!r} holds numbers, but also {as_text(column)[row]!r}. "
        "Correct or blank such cells, drop the column, or give it the role 'category'."
    )
