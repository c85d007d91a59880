"""Demographic parity: every group gets each decision at the same rate."""

from dataclasses import dataclass
from typing import ClassVar

from fairpick.data.arguments import number_between
from fairpick.data.plain import storable
from fairpick.data.task import Task
from fairpick.errors import FairpickError
from fairpick.targets.group import DEFAULT_GAP, GroupTarget, good_class, informative_classes


@storable("parity")
@dataclass(frozen=True, kw_only=True)
class DemographicParity(GroupTarget):
    """Groups get each decision at nearly the same rate. It needs no labels to check.

    Parameters
    ----------
    max_gap : float, default 0.05
        The widest difference allowed between two groups' rates of any class.
    min_ratio : float
        Instead of a gap: the least that one group's rate of the good outcome may be, over another's.
    """

    name: ClassVar[str] = "parity"
    needs_labels: ClassVar[bool] = False

    max_gap: float | None = None
    min_ratio: float | None = None

    def __post_init__(self) -> None:
        if self.min_ratio is not None:
            if self.max_gap is not None:
                raise FairpickError("Give max_gap or min_ratio, not both.")
            number_between(self.min_ratio, "min_ratio", 0, 1, open_ends="low")
        elif self.max_gap is None:
            object.__setattr__(self, "max_gap", DEFAULT_GAP)
        super().__post_init__()

    def compared(self, task: Task) -> dict[int | None, list[int]]:
        return {None: informative_classes(task) if self.min_ratio is None else [good_class(self, task)]}

    def describe(self) -> str:
        if self.min_ratio is None:
            return f"demographic parity, with groups' rates of each decision at most {self.max_gap:g} apart"
        return (
            f"demographic parity, with each group's rate of the good outcome at least {self.min_ratio:g} of any other's"
        )
