"""One reading of a cell, whatever type its column arrived in."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.errors import notify
from fairpick.io import dates
from fairpick.io.numbers import MISSING_MARKS, NO_VALUE
from fairpick.io.type_inference import FORMATTED, MAYBE_VALUE, Conversions

_CURLY_QUOTES = {"‘": "'", "’": "'", "ʼ": "'", "“": '"', "”": '"', "„": '"'}
DAY_MICROSECONDS = 86_400_000_000  # 24 × 60 × 60 million
_SERIAL_DAY = r"^[1-6]\d{4}$"  # from 1927 to 2091; four digits are more likely a year
_SERIAL_OF_EPOCH = 25_569  # 1970-01-01 in a spreadsheet's 1900 date system
_PROBE_ROWS = 2000  # a judgement: enough to see whether values repeat, and quick to count

# Whole expressions, since each separate step on a series has a fixed cost that outweighs a few rows' work.
_TRIMMED = pl.col("cell").str.strip_chars().str.replace(r"^(-?\d+)\.0+$", "$1")
_TEXT = pl.when(~_TRIMMED.str.to_lowercase().is_in(MISSING_MARKS)).then(_TRIMMED)
_FOLDED = _TEXT.str.normalize("NFKC").str.to_lowercase().str.replace_many(_CURLY_QUOTES)
_KEY = _FOLDED.str.replace_all(r"\s+", " ").fill_null("")


def is_scalar(column: pl.Series) -> bool:
    """Whether each cell is a single value that can be read as text."""
    return not column.dtype.is_nested() and column.dtype not in (pl.Object, pl.Binary)


def as_text(column: pl.Series) -> pl.Series:
    """Cells as trimmed text, null where missing. A whole number reads the same as 1, 1.0 or "1.0"."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String) if column.dtype.is_integer() else _evaluated(column, _TEXT)


def as_keys(column: pl.Series) -> pl.Series:
    """What identifies a category: its text, whatever the case, spacing, width and quotes, and "" where missing."""
    if column.dtype.is_float() or column.dtype.is_integer():
        return as_text(column).fill_null("")
    return _evaluated(column, _KEY)


def _evaluated(column: pl.Series, expression: pl.Expr) -> pl.Series:
    cells, places = _strings(column), None
    if len(cells) > _PROBE_ROWS and cells.head(_PROBE_ROWS).n_unique() < _PROBE_ROWS / 2:  # clean each value once
        places = _places(cells, distinct := cells.unique().drop_nulls())
        cells = distinct.extend_constant(None, 1)
    values = cells.to_frame("cell").select(expression).to_series().rename(column.name)
    return values if places is None else values.gather(places)


def _places(text: pl.Series, distinct: pl.Series) -> pl.Series:
    """Where each cell is among ``distinct``; −1 for a null."""
    return text.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(-1)


def _in_days(column: pl.Series) -> pl.Series:
    """Durations as numbers of days, and any other column as it is."""
    return column.dt.total_microseconds() / DAY_MICROSECONDS if column.dtype == pl.Duration else column


def _strings(column: pl.Series) -> pl.Series:
    return _in_days(column).cast(pl.String)


def as_numbers(column: pl.Series, notation: str = "") -> pl.Series:
    """Cells as floats, null where missing, infinite or not a number. A duration counts in days."""
    column = _in_days(column)
    if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        column = _parsed(column, "number", pl.first().str.strip_chars().cast(pl.Float64, strict=False), notation)
    numbers = column.cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def as_days(column: pl.Series, notation: str = "") -> pl.Series:
    """Dates as days since 1970; null where missing or not a date.

    Of numbers, only such as 20240131 are dates, and a spreadsheet's count of days, such as 45322.
    """
    if column.dtype not in (pl.Date, pl.Datetime):
        text = as_text(column).str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", "$1-$2-$3")
        if (is_serial := text.str.contains(_SERIAL_DAY).fill_null(False)).any():
            notify(f"Column {column.name!r} has dates as a spreadsheet's numbers, where 45322 is read as 2024-01-31.")
            days = text.filter(is_serial).cast(pl.Int32) - _SERIAL_OF_EPOCH
            text = text.scatter(is_serial.arg_true(), days.cast(pl.Date).cast(pl.String))
        column = _parsed(text, "date", dates.simple(pl.first()), notation)
    return column.cast(pl.Datetime("us")).dt.epoch("us") / DAY_MICROSECONDS


def _parsed(column: pl.Series, holds: str, cast: pl.Expr, notation: str) -> pl.Series:
    """Text as the reader of files takes it. Plain cells and mere words are spared its slow survey."""
    text = _strings(column)
    values = text.to_frame().select(cast).to_series()
    if (notation == ".," or first_unread(text, values) is not None) and text.str.contains(MAYBE_VALUE).any():
        values = pl.select(Conversions.of([text], notation).choose(text.name, holds)(text)).to_series()
    return values.rename(column.name)


def notation_of(column: pl.Series, holds: str) -> dict[str, str]:
    """The `Conversions.notations` of text that ``holds`` a "number" or a "date" in each cell."""
    if column.dtype == pl.Duration or (holds == "date" and column.dtype.is_numeric()):
        return {column.name: FORMATTED}
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return {}
    (conversions := Conversions.of([_strings(column)])).choose(column.name, holds)
    return conversions.notations


def first_unread(column: pl.Series, read: pl.Series) -> int | None:
    """The position of the first cell that holds something, yet is null in ``read``."""
    if read.null_count() == column.null_count():
        return None
    unread = (read.is_null() & ~_evaluated(column, _TRIMMED.str.to_lowercase().is_in(NO_VALUE))).arg_true()
    return unread[0] if len(unread) else None


def look_up(column: pl.Series, codes: dict[str, int], default: int) -> NDArray[np.int32]:
    """Each cell's code, by its key. Only the distinct values are cleaned, which makes long columns quick."""
    if not column.dtype.is_integer():
        column = _strings(column)
    distinct = column.unique().drop_nulls()
    found = np.array([codes.get(key, default) for key in [*as_keys(distinct), ""]], np.int32)
    if distinct.is_empty():
        return np.full(len(column), found[-1])
    if column.dtype == pl.String:
        places = _places(column, distinct)
    else:
        places = column.replace_strict(distinct, np.arange(len(distinct)), default=-1, return_dtype=pl.Int32)
    return found[places.to_numpy()]


def spellings(column: pl.Series) -> pl.DataFrame:
    """A column's distinct ``key``s, commonest first, each with its ``count`` and its usual ``text``."""
    counted = _strings(column).rename("cell").value_counts(name="count").select("count", key=_KEY, text=_TEXT)
    merged = counted.sort(["count", "text"], descending=[True, False]).group_by("key", maintain_order=True)
    return merged.agg(pl.first("text"), pl.sum("count")).sort(["count", "key"], descending=[True, False])
