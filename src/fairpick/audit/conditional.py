"""Conditional parity: groups' rates, or mean predictions, at equal values of other columns."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from fairpick.audit.data import AuditData, each_group
from fairpick.data.groups import FEWEST_PEOPLE, Members
from fairpick.estimation.clusters import among, clustered_share, people_of
from fairpick.estimation.intervals import Interval, Z, lowest_ratio, widest_gap, wilson
from fairpick.estimation.ppi import plain_mean
from fairpick.metrics.adjusted import AdjustedMeans, strata_of
from fairpick.models.logistic import Floats
from fairpick.targets.base import Bound, disparities_of
from fairpick.targets.partition import Partition


@dataclass(frozen=True)
class Stratum:
    """The target's plain figure among the ``rows`` that have one ``value`` of a given ``column``.

    ``lowest`` is the group with the lowest rate of the good outcome there, or the lowest mean prediction.
    """

    column: str
    value: str
    rows: int
    figure: Interval
    lowest: str

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "figure": self.figure.to_dict()}


class ConditionalMetrics:
    """What a verdict asks of the audit's metrics, for one ``bound`` that holds some columns equal."""

    def __init__(self, evidence: AuditData, bound: Bound, groups: Partition) -> None:
        self.evidence, self.bound, self.groups, rows = evidence, bound, groups, evidence.out_of_sample
        self._codes = groups.codes(rows.groups)
        self._adjusted = AdjustedMeans(evidence.pool, bound.given, self._codes, groups.names, rows.weights, rows.rows)
        self._sizes = 1 / self._adjusted.variances(1.0, rows.people).clip(1e-300)
        self._fit = cache(self._means_and_variances)
        self._classes: list[int | None] = [None]  # None stands for the predicted number
        if not evidence.task.regression:
            self._classes = [rate.given for rate in disparities_of(None, evidence.task)[bound.metric].rates]

    def compared(self) -> dict[str, list[tuple[str, Callable[..., Interval]]]]:
        def name(code: int | None) -> str:
            return "the mean prediction" if code is None else f"the share given {self.evidence.task.classes[code]!r}"

        return {self.bound.metric: [(name(code), partial(self._mean, code)) for code in self._classes]}

    def gap(self, name: str, groups: Sequence[Members]) -> Interval:
        return self._between([each_group(groups, figure) for _, figure in self.compared()[name]])

    def strata(self, compared: Sequence[str]) -> Iterator[Stratum]:
        """Those of each given column in which two of the ``compared`` groups have people enough to be shown."""
        pool, rows = self.evidence.pool, self.evidence.out_of_sample
        people, main = people_of(pool, rows.rows), None if self._classes == [None] else self.evidence.task.featured
        for column in self.bound.given:
            for value, inside in strata_of(pool, column, rows.rows):
                cells: dict[str, Any] = {
                    name: np.flatnonzero(inside & (self._codes == self.groups.names.index(name))) for name in compared
                }
                cells = {name: own for name, own in cells.items() if len(np.unique(people[own])) >= FEWEST_PEOPLE}
                if len(cells) > 1:
                    figures = [each_group(list(cells.values()), partial(self._plain, code)) for code in self._classes]
                    lowest = min(cells, key=lambda name: self._plain(main, cells[name]).value)
                    yield Stratum(column, value, int(inside.sum()), self._between(figures), lowest)

    def _between(self, figures: Sequence[Any]) -> Interval:
        is_pinned = self.evidence.is_fitted_to_pool
        if self.bound.is_floor and len(figures[0](Z)) > 1:
            return lowest_ratio(figures[0], is_pinned)
        return widest_gap(figures, math.inf if self.evidence.task.regression else 1, is_pinned)

    def _values(self, code: int | None) -> Floats:
        predicted = self.evidence.out_of_sample.predicted
        return predicted if code is None else (predicted == code).astype(np.float64)

    def _means_and_variances(self, code: int | None) -> tuple[Floats, Floats]:
        values, adjusted = self._values(code), self._adjusted
        errors = adjusted.residuals(values)
        return values @ adjusted.weights, adjusted.variances(errors, self.evidence.out_of_sample.people)

    def _mean(self, code: int | None, members: Members, z: float = Z) -> Interval:
        """A group's adjusted mean, with a sandwich standard error. A share gets Wilson's interval of that variance."""
        place, z = self.groups.of_group[members[0]], z * self.evidence.se_inflation
        mean, variance = (float(each[place]) for each in self._fit(code))
        if code is None:
            return Interval(mean, mean - z * math.sqrt(variance), mean + z * math.sqrt(variance))
        # One imagined miss keeps a group whose rows all fit exactly from seeming certain.
        share, size = min(max(mean, 0), 1), self._sizes[place]
        size = (share * (1 - share) + 1 / size) / (variance + 1 / size**2)
        # A linear model can put an adjusted share outside 0 to 1.
        found = wilson(share * size, size, z).through(lambda end: end + mean - share)
        found = found.allowing_for(self.evidence.optimism_of(code, members))
        return found.through(lambda end: max(end, 0)) if self.bound.is_floor else found

    def _plain(self, code: int | None, chosen: Any, z: float = Z) -> Interval:
        rows, z = self.evidence.out_of_sample, z * self.evidence.se_inflation
        design = among(rows.people, chosen), among(rows.weights, chosen)
        if code is None:
            return plain_mean(rows.predicted[chosen], z, *design)
        return clustered_share(rows.predicted[chosen] == code, *design, z)
