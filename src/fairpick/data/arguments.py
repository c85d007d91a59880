"""Checks of the numbers, rows and labels that users pass."""

from collections.abc import Iterator, KeysView, Mapping, ValuesView
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl

from fairpick.data.frames import aligned, index_of
from fairpick.data.task import Label, Task
from fairpick.errors import FairpickError


def whole_number(value: Any, name: str, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise FairpickError(f"{name} must be a whole number of at least {least}, got {value!r}.")
    return int(value)


def number_between(value: Any, name: str, low: float, high: float, *, open_ends: str = "") -> float:
    """``value`` as a float. ``open_ends`` holds "low", "high" or both, for bounds that are not allowed themselves."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    barred = [bound for end, bound in (("low", low), ("high", high)) if end in open_ends]
    if not is_number or not low <= value <= high or value in barred:
        lower, upper = "above" if "low" in open_ends else "at least", "below" if "high" in open_ends else "at most"
        limits = f"{lower} {low:g}" + (f" and {upper} {high:g}" if np.isfinite(high) else "")
        raise FairpickError(f"{name} must be a number {limits}, got {value!r}.")
    return float(value)


def positions(rows: Any, n_rows: int) -> list[int]:
    """One position in the pool or several, as a list."""
    try:
        array = np.atleast_1d(list(rows) if isinstance(rows, set | range | KeysView | Iterator) else rows)
    except ValueError:
        raise FairpickError("Give the rows as one flat list; np.concatenate joins several batches.") from None
    if array.size == 0:
        return []
    if array.ndim != 1 or array.dtype.kind not in "iu":
        raise FairpickError(
            f"Rows are whole-number positions in the pool, as ask returns them; got {array.ravel()[:3]}."
        )
    if len(outside := array[(array < 0) | (array >= n_rows)]):
        raise FairpickError(f"There is no row {outside[0]}: positions in the pool run from 0 to {n_rows - 1}.")
    return array.tolist()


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
    return {row: task.label(value, f"Row {row}") for row, value in enumerate(values) if not task.is_blank(value)}


def label_column(rows: pl.DataFrame, labels: list[Label | None], task: Task) -> str | None:
    """A column of ``rows`` that holds these labels, and is blank wherever they are None."""

    def holds(cell: Any, label: Label | None) -> bool:
        try:
            return label == (None if task.is_blank(cell) else task.label(cell, ""))
        except FairpickError:
            return False

    plain = (column for column in rows.iter_columns() if not column.dtype.is_nested())
    return next((column.name for column in plain if all(map(holds, column, labels))), None)


def _values(labels: Any) -> list[Any]:
    if isinstance(labels, Mapping):
        raise FairpickError("Give the labels as a list, not a dict; tell(d.keys(), d.values()) takes a dict's.")
    if isinstance(labels, ValuesView | Iterator):
        labels = list(labels)
    array = np.asarray(labels.to_list() if hasattr(labels, "to_list") else labels, dtype=object)
    return array.ravel().tolist() if array.ndim == 0 or array.shape[1:] == (1,) else array.tolist()
