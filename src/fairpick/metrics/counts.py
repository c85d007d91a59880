"""Group fairness metrics from count tables.

A table of decisions has shape (..., groups, predicted classes); a confusion table has shape
(..., true classes, groups, predicted classes). Leading axes hold many tables at once. A rate with no rows behind it
is NaN, and gaps and ratios pass over it; they are NaN themselves if fewer than two groups are left.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.groups import count_by_group

Table = NDArray[Any]


def decision_table(
    predicted: Table, groups: Table, n_groups: int, n_classes: int, weights: Table | None = None
) -> Table:
    """Counts, or total weights, by group and predicted class. Rows with a negative group are left out."""
    cells = (groups.astype(np.intp) + 1) * n_classes + predicted
    return np.bincount(cells, weights, (n_groups + 1) * n_classes)[n_classes:].reshape(n_groups, n_classes)


def confusion_table(
    true: Table, predicted: Table, groups: Table, n_groups: int, n_classes: int, weights: Table | None = None
) -> Table:
    """Counts, or total weights, by true class, group and predicted class."""
    cells = np.where(groups < 0, -1, true.astype(np.intp) * n_groups + groups)
    table = decision_table(predicted, cells, n_classes * n_groups, n_classes, weights)
    return table.reshape(n_classes, n_groups, n_classes)


def rates(table: Table) -> Table:
    """Each group's share of each predicted class."""
    with np.errstate(invalid="ignore"):
        return table / table.sum(axis=-1, keepdims=True)


def means(values: Table, groups: Table, n_groups: int, weights: Table | None = None) -> Table:
    """Each group's mean of one number a row, which is to regression what :func:`rates` is to classes."""
    totals = count_by_group(groups, n_groups, values if weights is None else values * weights)
    with np.errstate(invalid="ignore"):
        return totals / count_by_group(groups, n_groups, weights)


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
