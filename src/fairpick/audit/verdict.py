"""The verdict on one target, and what it rests on."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

from fairpick.audit.conditional import ConditionalMetrics, Stratum
from fairpick.audit.ordering import natural_order
from fairpick.data.groups import Members
from fairpick.estimation.intervals import Interval
from fairpick.formatting import plain
from fairpick.metrics.registry import metric
from fairpick.targets.base import Bound
from fairpick.targets.partition import Partition

MET, PARTLY_MET, MISSED, CANNOT_TELL, NO_TARGET = (
    "met",
    "met for the larger groups",
    "missed",
    "cannot tell",
    "no target",
)


WORST_FIRST = (MISSED, CANNOT_TELL, PARTLY_MET, MET)


def judge(bound: Bound, estimate: Interval) -> str:
    """Met or missed only if the whole interval says so."""
    least, most = sorted(map(bound.excess, (estimate.low, estimate.high)))
    return MET if most <= 0 else MISSED if least > 0 else CANNOT_TELL


class Apart(NamedTuple):
    """The two groups of a miss: the ``figure`` in which they differ, and each one's name and value, the lower first."""

    figure: str
    groups: tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class EarlierTarget:
    """A target that was replaced on the day ``until``, when its verdict could already be seen."""

    target: str
    limits: tuple[Bound, ...]
    until: str

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "limits": [bound_dict(each) | {"over": list(each.over)} for each in self.limits]}


@dataclass(frozen=True)
class TargetVerdict:
    """The verdict on one target. ``decisive`` is its figure among the ``compared`` groups.

    If the target holds some columns equal, ``plain`` is the figure without that, and ``strata`` has it for each value.
    """

    target: str
    verdict: str
    limit: Bound
    decisive: Interval
    needs_labels: bool
    small_groups: tuple[str, ...] = ()
    compared: tuple[str, ...] = ()
    compared_share: float = 1.0  # of the population
    apart: Apart | None = None
    plain: Interval | None = None
    strata: tuple[Stratum, ...] = ()

    @property
    def title(self) -> str:
        return metric(self.limit.metric).in_text + self.limit.scope

    def to_dict(self) -> dict[str, Any]:
        apart = self.apart and {"figure": self.apart.figure, "groups": dict(self.apart.groups)}
        of_limit = {"limit": bound_dict(self.limit), "over": self.limit.over, "given": self.limit.given}
        return plain(vars(self) | of_limit | {"apart": apart})


def bound_dict(bound: Bound) -> dict[str, Any]:
    return {"measure": bound.metric, "bound": bound.limit, "is_floor": bound.is_floor}


def verdict_on_groups(measures: Any, target: Any, bound: Bound, groups: Partition, compared: Any) -> TargetVerdict:
    """The verdict on a gap or a ratio. Its one figure covers the ``compared`` groups, whatever the others' are."""
    name, evidence = metric(bound.metric).key, measures.evidence
    named = natural_order(dict(compress(zip(groups.names, groups.members, strict=True), compared)))
    figure, small = measures.gap(name, list(named.values())), groups.others(compared)
    plain, strata = None, list[Stratum]()
    if bound.given:
        measures = ConditionalMetrics(evidence, bound, groups)
        plain, figure, strata = figure, measures.gap(name, list(named.values())), list(measures.strata(named))
    verdict = judge(bound, figure)
    return TargetVerdict(
        target=target.describe(),
        verdict=PARTLY_MET if verdict == MET and small else verdict,
        limit=bound,
        decisive=figure,
        needs_labels=target.needs_labels,
        small_groups=tuple(small),
        compared=tuple(named),
        compared_share=float(round(sum(evidence.shares[list(own)].sum() for own in named.values()), 10)),
        apart=_clearest_pair(measures, name, named) if verdict == MISSED else None,
        plain=plain,
        strata=tuple(strata),
    )


def _clearest_pair(measures: Any, name: str, groups: Mapping[str, Members]) -> Apart | None:
    """The two groups whose intervals lie furthest apart in a figure that the gap ``name`` compares.

    Going by the estimates would name the smallest groups, whose figures are mostly noise.
    """
    found = []
    for figure, of in measures.compared()[name]:
        if known := {group: rate for group, members in groups.items() if (rate := of(members)).known}:
            low, high = min(known, key=lambda g: known[g].high), max(known, key=lambda g: known[g].low)
            pair = Apart(figure, ((low, known[low].value), (high, known[high].value)))
            found += [(round(known[high].low - known[low].high, 9), pair)] * (low != high)
    return max(found, key=lambda each: each[0])[1] if found else None
