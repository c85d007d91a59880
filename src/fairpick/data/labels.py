"""Labels as users pass them, checked and matched to rows."""

from collections.abc import Iterator, Mapping, ValuesView
from typing import Any

import numpy as np
import polars as pl

from fairpick.data.cells import as_text
from fairpick.data.frames import aligned, index_of
from fairpick.data.task import MAX_MAGNITUDE, Task
from fairpick.errors import FairpickError
from fairpick.history import Label


def told_labels(rows: list[int], labels: Any, task: Task, index: Any) -> dict[int, Label]:
    """A checked label for each row. ``index`` is the pool's, if it came from pandas."""
    own = index_of(labels)
    # A Series that was just built from a list carries no word on which rows it means.
    is_bare = own is not None and own.tolist() == list(range(len(own)))
    if index is not None and own is not None and not (is_bare and set(own) != set(index[rows])):
        labels = aligned(labels, index[rows], "labels")
    values = _values(labels)
    if len(values) != len(rows):
        raise FairpickError(f"There are {len(rows):,} rows and {len(values):,} labels. Give one label a row.")
    told: dict[int, Label] = {}
    for row, value in zip(rows, values, strict=True):
        label = task.label(value, f"Row {row}")
        if told.setdefault(row, label) != label:
            raise FairpickError(f"Row {row} is given two labels, {told[row]!r} and {label!r}.")
    return told


def known_labels(labels: Any, n_rows: int, task: Task, index: Any) -> dict[int, Label]:
    """The labels in a column that is missing wherever the label is unknown, by row."""
    if labels is None:
        return {}
    values = _values(aligned(labels, index, "labels", partial=True))
    if len(values) != n_rows:
        raise FairpickError(
            f"labels has {len(values):,} values for {n_rows:,} rows. Give None where a label is unknown."
        )
    known: dict[int, Label] = {}
    checked: dict[Any, Label | None] = {}  # a class is looked up once, however many rows have it
    for row, value in enumerate(values):
        if task.regression and type(value) in (int, float) and abs(value) <= MAX_MAGNITUDE:
            known[row] = float(value)
            continue
        if type(value) not in (str, int, bool, float) or value not in checked:
            checked[value] = None if task.is_blank(value) else task.label(value, f"Row {row}")
        if (label := checked[value]) is not None:
            known[row] = label
    return known


def has_label(column: pl.Series, task: Task) -> pl.Series:
    """Which cells are not blank. A class may itself be called "NA"."""
    is_filled = as_text(column).is_not_null()
    if task.regression or column.dtype.is_numeric():
        return is_filled
    classes = [mark for mark in column.filter(~is_filled).unique() if not task.is_blank(mark)]
    return is_filled | column.is_in(pl.Series(classes, dtype=column.dtype).implode(), nulls_equal=True)


def label_column(rows: pl.DataFrame, labels: list[Label | None], task: Task) -> str | None:
    """A column of ``rows`` that holds these labels, and is blank wherever they are None."""

    def holds(cell: Any, label: Label | None) -> bool:
        try:
            return label == (None if task.is_blank(cell) else task.label(cell, ""))
        except FairpickError:
            return False

    scalars = (column for column in rows.iter_columns() if not column.dtype.is_nested())
    return next((column.name for column in scalars if all(map(holds, column, labels))), None)


def _values(labels: Any) -> list[Any]:
    if isinstance(labels, Mapping):
        raise FairpickError("Give the labels as a list, not a dict; tell(d.keys(), d.values()) takes a dict's.")
    if isinstance(labels, ValuesView | Iterator):
        labels = list(labels)
    array = np.asarray(labels.to_list() if hasattr(labels, "to_list") else labels, dtype=object)
    return array.ravel().tolist() if array.ndim == 0 or array.shape[1:] == (1,) else array.tolist()
