"""Equal opportunity (Hardt, Price and Srebro, 2016)."""

from dataclasses import dataclass
from typing import ClassVar

from fairpick.data.plain import storable
from fairpick.data.task import Task
from fairpick.targets.group import GroupTarget, good_class


@storable("equal opportunity")
@dataclass(frozen=True, kw_only=True)
class EqualOpportunity(GroupTarget):
    """People who deserve the good outcome get it at nearly the same rate in every group.

    Parameters
    ----------
    max_gap : float, default 0.05
        The widest difference allowed between two groups' true-positive rates.
    """

    name: ClassVar[str] = "equal-opportunity"
    needs_labels: ClassVar[bool] = True

    def compared(self, task: Task) -> dict[int | None, list[int]]:
        return {good_class(self, task): [good_class(self, task)]}

    def describe(self) -> str:
        return f"equal opportunity, with groups' true-positive rates at most {self.max_gap:g} apart"
