"""Group fairness metrics from count tables.

A table of decisions has shape (..., groups, predicted classes); a confusion table has shape
(..., true classes, groups, predicted classes). Leading axes hold many tables at once. A rate with no rows behind it
is NaN, and gaps and ratios pass over it; they are NaN themselves if fewer than two groups are left.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Table = NDArray[Any]


def decision_table(predicted: Table, groups: Table, n_groups: int, n_classes: int) -> Table:
    """Counts by group and predicted class, from codes. Rows with a negative group are left out."""
    cells = (groups.astype(np.intp) + 1) * n_classes + predicted
    return np.bincount(cells, minlength=(n_groups + 1) * n_classes)[n_classes:].reshape(n_groups, n_classes)


def confusion_table(true: Table, predicted: Table, groups: Table, n_groups: int, n_classes: int) -> Table:
    """Counts by true class, group and predicted class, from codes."""
    return np.stack(
        [decision_table(predicted[true == k], groups[true == k], n_groups, n_classes) for k in range(n_classes)]
    )


def rates(table: Table) -> Table:
    """Each group's share of each predicted class."""
    with np.errstate(invalid="ignore"):
        return table / table.sum(axis=-1, keepdims=True)


def extremes(values: Table) -> tuple[Table, Table]:
    """The least and the greatest of one value a group, along the last axis."""
    is_comparable = np.count_nonzero(~np.isnan(values), axis=-1) >= 2
    return np.where(is_comparable, np.fmin.reduce(values, -1), np.nan), np.fmax.reduce(values, -1)


def gap(values: Table) -> Table:
    low, high = extremes(values)
    return high - low


def ratio(values: Table) -> Table:
    """The least over the greatest; 1 where all are 0."""
    low, high = extremes(values)
    return np.where(high == 0, 1 + low, low / np.where(high == 0, 1, high))


def parity_gap(table: Table) -> Table:
    """The widest difference between two groups' rates of any class."""
    return np.fmax.reduce(gap(rates(table).swapaxes(-1, -2)), -1)


def parity_ratio(table: Table, good: int) -> Table:
    return ratio(rates(table)[..., good])


def opportunity_gap(confusion: Table, good: int) -> Table:
    return gap(rates(confusion[..., good, :, :])[..., good])


def odds_gap(confusion: Table) -> Table:
    """The widest parity gap among the rows of one true class."""
    return np.fmax.reduce(parity_gap(confusion), -1)
