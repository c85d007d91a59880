"""Equalized odds (Hardt, Price and Srebro, 2016)."""

from dataclasses import dataclass
from typing import ClassVar

from fairpick.data.plain import storable
from fairpick.data.task import Task
from fairpick.targets.group import GroupTarget, informative_classes


@storable("equalized odds")
@dataclass(frozen=True, kw_only=True)
class EqualizedOdds(GroupTarget):
    """Among the people of each true class, every group gets each decision at nearly the same rate.

    Parameters
    ----------
    max_gap : float, default 0.05
        The widest difference allowed: for two classes, in true-positive and in false-positive rates.
    """

    name: ClassVar[str] = "equalized-odds"
    needs_labels: ClassVar[bool] = True

    def compared(self, task: Task) -> dict[int | None, list[int]]:
        return dict.fromkeys(range(len(task.classes)), informative_classes(task))

    def describe(self) -> str:
        return f"equalized odds, with groups' error rates in each true class at most {self.max_gap:g} apart"
