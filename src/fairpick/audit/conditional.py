"""Conditional parity: groups' rates, or mean predictions, at equal values of other columns."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from fairpick.audit.data import AuditData
from fairpick.data.groups import FEWEST_PEOPLE, Members
from fairpick.errors import FairpickError
from fairpick.estimation.clusters import people_of
from fairpick.estimation.intervals import Interval, Z, each_group, wilson, worst_disparity
from fairpick.metrics.adjusted import AdjustedMeans, strata_of
from fairpick.models.logistic import Floats
from fairpick.targets.base import Bound, disparities_of
from fairpick.targets.partition import Partition


@dataclass(frozen=True)
class Stratum:
    """The target's figure among the ``rows`` that have one ``value`` of a given ``column``.

    ``lowest`` is the group with the lowest rate of the good outcome there, or the lowest mean prediction.
    """

    column: str
    value: str
    rows: int
    figure: Interval
    lowest: str


class ConditionalMetrics:
    """What a verdict asks of the audit's metrics, for one ``bound`` that holds some columns equal.

    ``given`` has those columns for the evidence's out-of-sample rows. ``chosen`` keeps it to some of these rows.
    """

    def __init__(
        self, evidence: AuditData, bound: Bound, groups: Partition, given: Any = None, chosen: Any = slice(None)
    ) -> None:
        self.evidence, self.bound, self.groups, own = evidence, bound, groups, evidence.out_of_sample
        self._given = evidence.pool.raw(own.rows)[list(bound.given)] if given is None else given
        self._predicted, codes = own.predicted[chosen], groups.codes(own.groups[chosen])
        self._people, weights = own.design(chosen)
        self._adjusted = AdjustedMeans(evidence.pool, bound.given, codes, groups.names, weights, self._given[chosen])
        self._sizes = 1 / self._adjusted.variances(1.0, self._people).clip(1e-300)
        self._fit = cache(self._means_and_variances)
        self._classes: list[int | None] = [None]  # None stands for the predicted number
        if not evidence.task.regression:
            self._classes = [rate.given for rate in disparities_of(None, evidence.task)[bound.metric].rates]

    def compared(self) -> dict[str, list[tuple[str, Callable[..., Interval]]]]:
        def name(code: int | None) -> str:
            return "the mean prediction" if code is None else f"the share given {self.evidence.task.classes[code]!r}"

        return {self.bound.metric: [(name(code), partial(self.mean, code)) for code in self._classes]}

    def gap(self, name: str, groups: Sequence[Members]) -> Interval:
        figures = [each_group(groups, figure) for _, figure in self.compared()[name]]
        ceiling = math.inf if self.evidence.task.regression else 1
        return worst_disparity(figures, self.bound.is_floor, self.evidence.is_fitted_to_pool, ceiling)

    def strata(self, compared: Mapping[str, Members]) -> Iterator[Stratum]:
        """Those of each given column in which two of the ``compared`` groups have people enough to be shown."""
        evidence, rows = self.evidence, self.evidence.out_of_sample.rows
        people, main = people_of(evidence.pool, rows), None if evidence.task.regression else evidence.task.featured
        for column in self.bound.given:
            for value, inside in strata_of(evidence.pool, self._given[column]):
                cells = {name: inside & evidence.out_of_sample.within(own) for name, own in compared.items()}
                shown = [name for name, cell in cells.items() if len(np.unique(people[cell])) >= FEWEST_PEOPLE]
                if len(shown) < 2:
                    continue
                chosen = np.flatnonzero(np.any([cells[name] for name in shown], axis=0))
                with suppress(FairpickError):  # the other given columns may restate the group within a stratum
                    own = ConditionalMetrics(evidence, self.bound, self.groups, self._given, chosen)
                    figure = own.gap(self.bound.metric, [compared[name] for name in shown])
                    _, lowest = min((own.mean(main, compared[name]).value, name) for name in shown)
                    yield Stratum(column, value, int(inside.sum()), figure, lowest)

    def _means_and_variances(self, code: int | None) -> tuple[Floats, Floats]:
        values = self._predicted if code is None else (self._predicted == code).astype(np.float64)
        return values @ self._adjusted.weights, self._adjusted.variances(self._adjusted.residuals(values), self._people)

    def mean(self, code: int | None, members: Members, z: float = Z) -> Interval:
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
