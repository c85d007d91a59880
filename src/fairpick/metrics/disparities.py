"""How groups are compared: the rates or means that must be alike, and the gap or the ratio between them.

Targets, the solver, audits, simulations and the public metrics all read these definitions.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fairpick.metrics import counts


class GroupRate(NamedTuple):
    """The share of a group that is ``given`` a class, among its rows of the ``true`` class or, for None, among all."""

    given: int
    true: int | None = None

    def by_group(self, confusion: counts.Table) -> counts.Table:
        """Each group's rate, from a confusion table of counts or weights."""
        return counts.rates(confusion.sum(axis=0) if self.true is None else confusion[self.true])[:, self.given]


@dataclass(frozen=True)
class Disparity:
    """The widest difference between two groups in any of ``rates``, or the lowest ratio between them."""

    rates: tuple[GroupRate, ...]
    is_ratio: bool = False

    @property
    def needs_labels(self) -> bool:
        return any(rate.true is not None for rate in self.rates)

    def of(self, confusion: counts.Table) -> float:
        """The figure from a confusion table. Without labels, pass the table of decisions as ``table[None]``."""
        return worst_between((rate.by_group(confusion) for rate in self.rates), self.is_ratio)


def worst_between(by_rate: Iterable[counts.Table], is_ratio: bool = False) -> float:
    """The widest gap or the lowest ratio, from each rate or mean by group. NaN if no two groups have one."""
    compare, worst = (counts.ratio, np.fmin) if is_ratio else (counts.gap, np.fmax)
    return float(worst.reduce([compare(values) for values in by_rate if len(values) > 1], initial=np.nan))


def standard_disparities(n_classes: int, good: int | None) -> dict[str, Disparity]:
    """The usual measures, by their names in an audit. The rates of the good outcome come first."""
    codes = sorted(range(n_classes), key=lambda code: (code != good, -code))
    given = codes[:1] if n_classes == 2 else codes  # the other class has the same gap
    found = {"demographic_parity_gap": Disparity(tuple(map(GroupRate, given)))}
    if good is not None:
        found["demographic_parity_ratio"] = Disparity((GroupRate(good),), is_ratio=True)
        found["equal_opportunity_gap"] = Disparity((GroupRate(good, good),))
    return found | {"equalized_odds_gap": Disparity(tuple(GroupRate(k, true) for true in codes for k in given))}
