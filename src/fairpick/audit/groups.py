"""The audit's tables of groups, and its findings on the people whom no verdict covers."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.audit.findings import Finding, Severity, caution, note
from fairpick.audit.verdict import MISSED, TargetVerdict, judge
from fairpick.data.weights import spread
from fairpick.estimation.intervals import Interval, impact_ratios, least_difference, share_of, simultaneous
from fairpick.metrics.registry import metric
from fairpick.targets.base import Bound
from fairpick.targets.group import DEFAULT_GAP
from fairpick.targets.partition import Partition

FOUR_FIFTHS = Bound("impact_ratio", 0.8, is_floor=True)  # 29 CFR 1607.4(D)
# New York City's rule 5-301 lets a bias audit leave out a group with under 2% of the rows. 30 people are the usual
# least sample for a rate.
REFERENCE_SHARE, _REFERENCE_PEOPLE = 0.02, 30
_SMALL_EFFECT = 0.2  # in standard deviations, by Cohen's convention


@dataclass(frozen=True)
class GroupFigures:
    """One line of a table of groups.

    Attributes
    ----------
    rows, labels : int
        Its rows in the pool, and its audit labels.
    too_small : bool
        Whether it is a group that gaps and verdicts leave out for its size.
    figures : dict of Interval
    compared : bool
        Whether gaps and verdicts cover it. They never cover the line of the people whose value is unknown.
    is_reference : bool
        Whether it is large enough for impact ratios to be taken against it.
    selected : int or None
        In a table of impact ratios, how many of its rows were selected.
    """

    rows: int
    labels: int
    too_small: bool
    figures: dict[str, Interval]
    compared: bool = True
    is_reference: bool = True
    selected: int | None = None

    def __getitem__(self, name: str) -> Interval:
        return self.figures[name]


def group_table(measures: Any, groups: Partition, compared: NDArray[np.bool_]) -> dict[str, GroupFigures]:
    """A line for each group and, if they are enough to show, one for the people whose value is unknown."""
    evidence, n_groups = measures.evidence, len(groups.names)
    lines = list(groups.lines.items())
    rows = np.array([evidence.sizes[list(members)].sum() for _, members in lines])
    shares = np.array([evidence.shares[list(members)].sum() for members in groups.members])
    is_reference = np.append(reference_groups(shares, groups.sizes), False)[: len(lines)]
    found = [measures.rates(members) for _, members in lines]
    if (good := evidence.task.good) is not None and lines:
        rates = [partial(measures.selection, good, members) for _, members in lines]
        for figures, ratio in zip(found, ratios_to_highest(rates, is_reference), strict=True):
            figures["impact_ratio"] = ratio
    labelled = evidence.sampled.groups[evidence.sample.answered]
    return {
        name: GroupFigures(
            rows=int(rows[place]),
            labels=int(np.isin(labelled, members).sum()),
            too_small=place < n_groups and not compared[place],
            figures=found[place],
            compared=place < n_groups and bool(compared[place]),
            is_reference=bool(is_reference[place]),
        )
        for place, (name, members) in enumerate(lines)
    }


def reference_groups(rows: NDArray[Any], people: NDArray[Any]) -> NDArray[np.bool_]:
    """The groups that are large enough for the four-fifths rule to compare the others with. If none is, all are."""
    is_large = (rows >= REFERENCE_SHARE * rows.sum()) & (people >= _REFERENCE_PEOPLE)
    return is_large | ~is_large.any()


def ratios_to_highest(rates: Sequence[Callable[[float], Interval]], is_reference: NDArray[np.bool_]) -> list[Interval]:
    """Each rate, given as a function of z, over the highest of the reference groups'. Another group's may pass 1."""
    references = cache(lambda z: [rate(z) for rate in compress(rates, is_reference)])
    own, z = iter(impact_ratios(references)), simultaneous(2 * int((~is_reference).sum()))
    highest = max(references(z), key=lambda rate: rate.value)

    def odds(share: float) -> float:
        return math.inf if share == 1 else share / (1 - share)

    pairs = zip(rates, is_reference, strict=True)
    return [next(own) if counts else share_of(rate(z), highest).through(odds) for rate, counts in pairs]


def small_groups_apart(
    measures: Any, bound: Bound, groups: Partition, compared: NDArray[np.bool_]
) -> Iterator[Finding]:
    """The groups that a verdict leaves out, but that differ from a compared group by plainly more than its limit."""
    named = list(zip(groups.names, groups.members, strict=True))
    small, large = dict(compress(named, ~compared)), dict(compress(named, compared))
    figures = measures.compared()[metric(bound.metric).key] if small else []
    z = simultaneous(2 * len(small) * len(large) * len(figures))
    scale, slack = (bound.limit, 0) if bound.is_floor else (1, bound.limit)

    def least_lead(first: Interval, second: Interval) -> float:
        return least_difference(first.through(lambda end: scale * end), second)

    found = []
    for name, members in small.items():
        pairs = [
            (max(least_lead(other, own), least_lead(own, other)), figure, own, rival, other)
            for figure, of in figures
            if (own := of(members, z)).known
            for rival in large
            if (other := of(large[rival], z)).known
        ]
        if pairs and (widest := max(pairs, key=lambda pair: pair[0]))[0] > slack:
            lead, figure, own, rival, other = widest
            pair = {"group": name, "figure": figure, "value": own.value, "other": rival, "other_value": other.value}
            found.append((own.value > other.value, -lead, pair))
    if found:
        ordered = [pair for *_, pair in sorted(found, key=lambda each: each[:2])]
        yield Finding("small groups apart", Severity.BAD, {"measure": bound.metric, "groups": ordered})


def strata_apart(found: TargetVerdict) -> Iterator[Finding]:
    """The strata that clearly miss a conditional target, although their average does not."""
    missed = [each for each in found.strata if judge(found.limit, each.figure) == MISSED]
    if missed and found.verdict != MISSED:
        strata = [{**vars(each), "figure": each.figure.value} for each in missed]
        yield caution("strata apart", measure=found.limit.metric, strata=strata)


def unknown_values(measures: Any, column: str, groups: Partition) -> Iterator[Finding]:
    """How many people have a blank in a sensitive column, and whether they fare worse than those who do not.

    The difference must be significant, and also large enough to matter. With no good outcome, either way counts.
    """
    if not groups.unknown:
        return
    evidence, known = measures.evidence, tuple(code for members in groups.members for code in members)
    yield note("unknown values", column=column, rows=int(evidence.sizes[list(groups.unknown)].sum()))
    task, enough = evidence.task, DEFAULT_GAP
    keys = ["demographic_parity_gap"] if task.good is None else ["demographic_parity_ratio", "equal_opportunity_gap"]
    if task.regression:
        keys, enough = ["mean_gap"], _SMALL_EFFECT * spread(evidence.on_pool, evidence.pool.weights)
    figures = [figure for key in keys for figure in measures.compared()[key]]
    for figure, of in figures:
        own, others = (of(members, simultaneous(2 * len(figures))) for members in (groups.unknown, known))
        low, high = (others, own) if task.good is None and own.value > others.value else (own, others)
        is_large = high.value - low.value > enough or (
            not task.regression and low.value < FOUR_FIFTHS.limit * high.value
        )
        if is_large and least_difference(high, low) > 0:
            values = {"value": own.value, "other_value": others.value}
            yield caution("unknown apart", column=column, figure=figure, measure=keys[0], **values)
            return
