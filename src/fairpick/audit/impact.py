"""Selection rates and impact ratios of any tool's decisions or scores, which need no labels.

The tables are those of New York City's bias-audit rule (6 RCNY 5-300 and 5-301). That rule sets no limit, so the
verdict is the four-fifths rule's (29 CFR 1607.4(D)). Unlike an :class:`Audit`, they name a group of under ten people
if it holds 2% of the rows, since the rule requires its ratio.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fairpick.audit.groups import REFERENCE_SHARE, GroupFigures, ratios_to_highest
from fairpick.audit.ordering import natural_order
from fairpick.data.groups import FEWEST_PEOPLE, UNKNOWN, Grouping
from fairpick.data.pool import Rows
from fairpick.estimation.clusters import People, among, clustered_share
from fairpick.estimation.intervals import UNKNOWN_SHARE, Interval
from fairpick.formatting import rounded
from fairpick.models.logistic import Floats
from fairpick.targets.partition import POOLED

ERROR_RATES = ("accuracy", "true_positive_rate", "false_positive_rate", "precision")


class Selection(NamedTuple):
    """Which rows a tool favours. ``meaning`` completes "A row counts as selected if"."""

    is_selected: NDArray[np.bool_]
    meaning: str
    median: float | None = None

    @classmethod
    def of_scores(
        cls, scores: Floats, weights: Floats | None = None, cutoff: float | None = None, lower_is_better: bool = False
    ) -> Self:
        """The rows strictly beyond the median of all rows, those of unknown group included; or from ``cutoff`` on."""
        sign, side = (-1, "below") if lower_is_better else (1, "above")
        if cutoff is not None:
            return cls(sign * scores >= sign * cutoff, f"its score is {rounded(cutoff, 10)} or {side}")
        if weights is None:
            median = float(np.median(scores))
        else:  # midway between the two middle scores, as if each row were repeated by its weight
            low, high = (s * np.quantile(s * scores, 0.5, method="inverted_cdf", weights=weights) for s in (1, -1))
            median = float(low + high) / 2
        return cls(sign * scores > sign * median, f"its score is {side} the median, {rounded(median, 10)}", median)


@dataclass(frozen=True, eq=False)
class Assessed:
    """The rows that a tool assessed. ``outcomes`` is 1 for the good true outcome, 0 for another, and NaN if unknown."""

    grouping: Grouping
    groups: NDArray[np.int16]
    is_selected: NDArray[np.bool_]
    weights: Floats
    people: People = None
    names_small_groups: bool = False
    outcomes: Floats | None = None

    def tables(self) -> dict[str, dict[str, GroupFigures]]:
        """A table for each sensitive column, each pair of them, and the intersection of all."""
        places = range(len(self.grouping.columns))
        overs = (over for size in sorted({1, 2, len(places)}) for over in combinations(places, size))
        return {" × ".join(self.grouping.columns[i] for i in over): self._table(over) for over in overs}

    def _table(self, over: tuple[int, ...]) -> dict[str, GroupFigures]:
        lines = self._rows_by_name(over)
        unknown = lines.pop(UNKNOWN)
        totals = {name: self.weights[rows].sum() for name, rows in lines.items()}
        least = REFERENCE_SHARE * sum(totals.values()) * (1 - 1e-9)  # exactly 2% counts, whatever the rounding
        large = {name for name in lines if totals[name] >= least}
        rare = [lines.pop(n) for n in list(lines) if n not in large and not self._may_show(lines[n])]
        compared = large if len(large) > 1 else set(lines)
        lines = natural_order(lines) | ({POOLED: np.concatenate(rare)} if rare else {})
        lines |= {UNKNOWN: unknown} if len(unknown) else {}
        shown = {name: rows for name, rows in lines.items() if name in compared or self._may_show(rows)}
        figures = {name: self.figures(rows if name in shown else rows[:0]) for name, rows in lines.items()}
        if any(figures[name]["selection_rate"].value > 0 for name in compared):
            rates = [cache(partial(self._share, self.is_selected[rows], rows)) for rows in shown.values()]
            ratios = ratios_to_highest(rates, np.array([name in compared for name in shown]))
            for name, ratio in zip(shown, ratios, strict=True):
                # An interval of exactly 0 to 1 is printed as unknown, but the rule asks for every group's ratio.
                is_vague = (ratio.low, ratio.high) == (0, 1)
                figures[name]["impact_ratio"] = replace(ratio, high=1 + 1e-12) if is_vague else ratio
        return {
            name: GroupFigures(
                rows=len(rows),
                labels=0 if self.outcomes is None else int(np.isfinite(self.outcomes[rows]).sum()),
                too_small=name not in (*compared, UNKNOWN),
                figures={"impact_ratio": UNKNOWN_SHARE} | figures[name],
                compared=name in compared,
                is_reference=name in compared,
                selected=int(self.is_selected[rows].sum()) if name in shown else None,
            )
            for name, rows in lines.items()
        }

    def _rows_by_name(self, over: tuple[int, ...]) -> dict[str, Rows]:
        """The rows of each group over these columns. Those with a blank in any of them are ``UNKNOWN``."""
        values = [tuple(group[place] for place in over) for group in self.grouping.groups]
        codes = {value: code for code, value in enumerate(dict.fromkeys(filter(all, values)))}
        lines = np.array([*(codes.get(value, len(codes)) for value in values), len(codes)], np.int16)[self.groups]
        parts = np.split(np.argsort(lines, kind="stable"), np.bincount(lines, minlength=len(codes) + 1).cumsum()[:-1])
        return dict(zip([*Grouping((), tuple(codes), {}).names, UNKNOWN], parts, strict=True))

    def _may_show(self, rows: Rows) -> bool:
        """Whether figures of these rows give no single person away, or the user accepts that they may."""
        people = len(rows) if self.people is None else len(np.unique(self.people[rows]))
        return people >= (1 if self.names_small_groups else FEWEST_PEOPLE)

    def _share(self, hits: NDArray[np.bool_], rows: Rows, *z: float) -> Interval:
        return clustered_share(hits, among(self.people, rows), self.weights[rows], *z)

    def figures(self, rows: Rows) -> dict[str, Interval]:
        """The selection rate of these rows and, given outcomes, their error rates."""
        found = {"selection_rate": self._share(self.is_selected[rows], rows)}
        if self.outcomes is None:
            return found
        return found | dict.fromkeys(ERROR_RATES, UNKNOWN_SHARE) | dict(self._error_rates(rows, self.outcomes))

    def _error_rates(self, rows: Rows, outcomes: Floats) -> Iterator[tuple[str, Interval]]:
        """Post-stratified by the decision, since outcomes often come back mainly, or only, for the selected."""
        known = rows[np.isfinite(outcomes[rows])]
        if not self._may_show(known):
            return
        selected, good = self.is_selected[known], outcomes[known] == 1
        weights, people, is_covered = self.weights[known], among(self.people, known), True
        if len(known) < len(rows):
            due, seen = (np.bincount(self.is_selected[some], self.weights[some], 2) for some in (rows, known))
            weights *= (due / np.where(seen > 0, seen, 1))[selected.astype(np.intp)]
            is_covered = bool(((seen > 0) | (due == 0)).all())
        shares: dict[str, Any] = {"precision": (good, selected)}
        if is_covered:
            shares |= {"accuracy": (selected == good, slice(None))}
            shares |= {"true_positive_rate": (selected, good), "false_positive_rate": (selected, ~good)}
        for name, (hits, own) in shares.items():
            yield name, clustered_share(hits[own], among(people, own), weights[own])
