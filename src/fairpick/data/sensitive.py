"""The sensitive columns, whether they are named or given as values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from fairpick.data.cells import as_keys, is_scalar
from fairpick.data.frames import aligned, as_column, as_frame, column_name, has_names, is_pandas
from fairpick.errors import FairpickError, notify


def sensitive_frame(frame: pl.DataFrame, sensitive: Any, index: Any, at_prediction: bool) -> pl.DataFrame:
    """The sensitive columns, whether they were named or given as values."""
    if (given := _names(frame, sensitive)) is not None:
        if not given:
            raise FairpickError("sensitive is an empty list. Name a column, or leave it out.")
        return frame[list(dict.fromkeys(column_name(frame.columns, name) for name in given))]
    values = sensitive_values(aligned(sensitive, index, "sensitive"))
    if values.height != frame.height:
        raise FairpickError(f"sensitive has {values.height:,} values, but the pool has {frame.height:,} rows.")
    # Values that were copied from a column of the pool, or derived from it and so bear its name, make that column
    # sensitive, or it would leak in as a feature. But a model must not look for derived values in that column.
    derived = {name: f"sensitive {name}" for name in values.columns if at_prediction and name in frame.columns}
    twins = {column.name: twin_of(frame, column) for column in values.iter_columns()}
    names = [twin or derived.get(name, name) for name, twin in twins.items()]
    for name in (name for name in names if name in frame.columns and name not in twins.values()):
        notify(
            f"The groups are named after the column {name!r}, so the model leaves that column out. The groups differ "
            "from that column's values, so pass them again whenever you monitor the model."
        )
    return pl.DataFrame(dict(zip(names, values.iter_columns(), strict=True)))


def _names(frame: pl.DataFrame, sensitive: Any) -> list[Any] | None:
    """The columns that ``sensitive`` names, or None if it holds values."""
    if isinstance(sensitive, set | pl.Expr):
        raise FairpickError("Give sensitive as a column's name, a list of names, or one value a row.")
    if isinstance(sensitive, str | int | np.integer):
        return [sensitive]
    is_list = isinstance(sensitive, list | tuple)
    if (
        not is_list
        and not is_pandas(sensitive, "Index")
        and not (isinstance(sensitive, np.ndarray) and sensitive.ndim == 1)
    ):
        return None
    is_few = len(sensitive) < min(frame.height, frame.width + 1)
    return (
        list(sensitive)
        if (is_list and is_few) or all(isinstance(n, str) and n in frame.columns for n in sensitive)
        else None
    )


def sensitive_values(sensitive: Any) -> pl.DataFrame:
    """One sensitive value a row, or several, as a frame."""
    if has_names(sensitive):
        return as_frame(sensitive)
    is_series = isinstance(sensitive, pl.Series) or is_pandas(sensitive, "Series")
    if is_series or np.asarray(sensitive, dtype=object if isinstance(sensitive, list) else None).ndim < 2:
        return as_column(sensitive, str(getattr(sensitive, "name", None) or "sensitive")).to_frame()
    return as_frame(sensitive).rename(lambda name: f"sensitive {name}")


def named_values(sensitive: Any, names: Sequence[str], n_rows: int, index: Any) -> pl.DataFrame:
    """The ``sensitive`` values that a user gave beside some new rows, under the ``names`` of the pool's columns."""
    values = sensitive_values(aligned(sensitive, index, "sensitive"))
    if values.shape != (n_rows, len(names)):
        raise FairpickError(f"sensitive must give {', '.join(names) or 'no values'} for each of {n_rows:,} rows.")
    if set(values.columns) == set(names):
        return values[list(names)]
    return values.rename(dict(zip(values.columns, names, strict=True)))


def twin_of(frame: pl.DataFrame, values: pl.Series) -> str | None:
    """The column that holds these same values, if there is one."""
    head = as_keys(values.head(100))
    for column in frame.iter_columns():
        if not is_scalar(column) or not as_keys(column.head(100)).equals(head):
            continue
        if as_keys(column).equals(as_keys(values)):
            return column.name
    return None
