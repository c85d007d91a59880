"""How far predictions are from independent of the groups: the measures of "Fair Active Learning", section 3.2.

Each takes count tables of shape (..., groups, predicted classes) and the code of the good outcome, and is 0 under
demographic parity. With more than two groups or classes, it is that of the worst pair of indicators, so no result
depends on how they are numbered. Constant predictions are independent of everything, and measure 0.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fairpick.errors import FairpickError
from fairpick.metrics import counts
from fairpick.metrics.counts import Table
from fairpick.metrics.group import Tally

_CELLS = (-2, -1)


def _shares(table: Table) -> tuple[Table, Table, Table]:
    """The share of all rows in each cell, in each group and in each class."""
    total = table.sum(axis=_CELLS, keepdims=True)
    return table / total, table.sum(axis=-1, keepdims=True) / total, table.sum(axis=-2, keepdims=True) / total


def _quotient(top: Table, bottom: Table, otherwise: float) -> Table:
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(bottom > 0, top / bottom, otherwise)


def mutual_information(table: Table, good: Any = None) -> Table:
    """I(ŷ; S), in nats."""
    cell, group, predicted = _shares(table)
    lift = (cell + 1e-300) / (group * predicted + 1e-300)
    return np.maximum((cell * np.log(lift)).sum(axis=_CELLS), 0)


def covariance(table: Table, good: Any = None) -> Table:
    """|cov(ŷ, S)|."""
    cell, group, predicted = _shares(table)
    return np.abs(cell - group * predicted).max(axis=_CELLS)


def correlation(table: Table, good: Any = None) -> Table:
    """|corr(ŷ, S)|."""
    cell, group, predicted = _shares(table)
    scale = np.sqrt(group * (1 - group) * predicted * (1 - predicted))
    return _quotient(np.abs(cell - group * predicted), scale, 0).max(axis=_CELLS)


def rate_difference(table: Table, good: Any = None) -> Table:
    """|P(ŷ = 1 | S = 0) − P(ŷ = 1 | S = 1)|: the demographic parity gap."""
    return np.fmax.reduce(counts.gap(counts.rates(table).swapaxes(-1, -2)), -1)


def rate_ratio(table: Table, good: int) -> Table:
    """1 less the lowest group's rate of the good outcome over the highest's."""
    return 1 - counts.ratio(counts.rates(table)[..., good])


def _shares_among_accepted(table: Table, good: int) -> tuple[Table, Table]:
    cell, group, predicted = _shares(table)
    return _quotient(cell[..., good], predicted[..., good], np.nan), group[..., 0]


def share_difference(table: Table, good: int) -> Table:
    """|P(S = 1 | ŷ = good) − P(S = 1)|."""
    accepted, overall = _shares_among_accepted(table, good)
    return np.nan_to_num(np.abs(accepted - overall)).max(axis=-1)


def share_ratio(table: Table, good: int) -> Table:
    """1 less the smaller over the larger of P(S = 1 | ŷ = good) and P(S = 1)."""
    accepted, overall = _shares_among_accepted(table, good)
    return 1 - _quotient(np.minimum(accepted, overall), np.maximum(accepted, overall), 1).min(axis=-1)


MEASURES: dict[str, Callable[[Table, Any], Table]] = {
    "mutual_information": mutual_information,
    "covariance": covariance,
    "correlation": correlation,
    "rate_difference": rate_difference,
    "rate_ratio": rate_ratio,
    "share_difference": share_difference,
    "share_ratio": share_ratio,
}
NEED_GOOD_OUTCOME = ("rate_ratio", "share_difference", "share_ratio")


def measure_named(name: Any) -> Callable[[Table, Any], Table]:
    if not isinstance(name, str) or name not in MEASURES:
        raise FairpickError(f"There is no measure {name!r}. Choose from {', '.join(MEASURES)}.")
    return MEASURES[name]


def unfairness(
    predictions: Any, sensitive: Any, measure: str = "mutual_information", *, good_outcome: Any = None
) -> float:
    """How much any model's predictions depend on the group: 0 under demographic parity.

    Parameters
    ----------
    predictions : one class a row
    sensitive : one value a row, or a table of several, whose intersections are the groups
    measure : str
        "mutual_information", "covariance", "correlation", "rate_difference", "rate_ratio", "share_difference" or
        "share_ratio".
    good_outcome : class
        The class that a person would want. The last three measures need it.

    Examples
    --------
    >>> unfairness(["yes", "yes", "no", "no"], ["a", "a", "b", "b"], "covariance")
    0.25
    """
    function = measure_named(measure)
    tally = Tally.of(predictions, sensitive, good_outcome=good_outcome)
    return float(function(tally.table[0], tally.code(good_outcome) if measure in NEED_GOOD_OUTCOME else None))
