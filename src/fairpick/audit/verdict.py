"""Whether the target is met on new rows."""

from dataclasses import dataclass
from typing import Any

from fairpick.audit.intervals import Interval

MET, PARTLY_MET, MISSED, CANNOT_TELL, NO_TARGET = (
    "met",
    "met for the larger groups",
    "missed",
    "cannot tell",
    "no target",
)

_MEASURES = {
    "parity": "demographic_parity_gap",
    "equal-opportunity": "equal_opportunity_gap",
    "equalized-odds": "equalized_odds_gap",
}


@dataclass(frozen=True)
class Limit:
    """What a target asks: that ``measure`` be at most ``bound``, or for a floor at least that."""

    measure: str
    bound: float
    is_floor: bool = False

    @classmethod
    def of(cls, target: Any) -> "Limit | None":
        """None for no target, and for a user's own, whose measure is unknown here."""
        if getattr(target, "max_share", None) is not None:
            return cls("unfair_share", target.max_share)
        if getattr(target, "min_ratio", None) is not None:
            return cls("demographic_parity_ratio", target.min_ratio, is_floor=True)
        measure = _MEASURES.get(getattr(target, "name", ""))
        return None if measure is None else cls(measure, target.max_gap)

    def judge(self, figure: Interval) -> str:
        """Met or missed only if the whole interval says so."""
        if self.is_floor:
            return MET if figure.low >= self.bound else MISSED if figure.high < self.bound else CANNOT_TELL
        return MET if figure.high <= self.bound else MISSED if figure.low > self.bound else CANNOT_TELL


def decide(limit: Limit, of_all: Interval, of_larger: Interval | None) -> tuple[str, Interval]:
    """The verdict and the figure that it rests on. ``of_larger`` leaves out the groups too small to judge, if any.

    A small group cannot stand in the way of a verdict on the others, but one that is plainly wronged is a miss.
    """
    verdict = limit.judge(of_all)
    if of_larger is None or verdict == MISSED:
        return verdict, of_all
    verdict = limit.judge(of_larger)
    return PARTLY_MET if verdict == MET else verdict, of_larger
