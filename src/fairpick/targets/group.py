"""The group fairness targets. They differ only in the rates that they compare."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from fairpick._validation import check_float
from fairpick.data.pool import Pool
from fairpick.data.task import Task
from fairpick.errors import FairpickError
from fairpick.models.training import TrainingSet
from fairpick.serialization import storable
from fairpick.targets.base import Bound, ConstrainedFit, FairnessTarget
from fairpick.targets.partition import as_columns, checked_over, over_phrase

DEFAULT_GAP = 0.05


@dataclass(frozen=True, kw_only=True)
class GroupTarget(FairnessTarget):
    """Some rates must be alike in every group."""

    metric: ClassVar[str]

    applies_rule: ClassVar[bool] = True

    max_gap: float | None = DEFAULT_GAP
    over: Any = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "over", as_columns(self.over))
        if self.ratio is None:
            check_float(self.max_gap, "max_gap", 0, 1)

    @property
    def ratio(self) -> float | None:
        """The least ratio allowed, if the target is one on ratios."""
        return getattr(self, "min_ratio", None)

    def compared(self, task: Task) -> dict[int | None, list[int]]:
        """The predicted classes whose rates are compared, for each true class or for None: among all rows."""
        raise NotImplementedError

    def validate(self, pool: Pool, task: Task) -> Self:
        if task.regression:
            raise FairpickError(
                f"{type(self).__name__} is for classes. For regression, use MeanParity (--fairness mean-parity) "
                "or MetricFairness (--fairness metric)."
            )
        over = checked_over(self, pool)
        self.compared(task)
        return self if over == self.over else replace(self, over=over)

    def bounds(self) -> Sequence[Bound]:
        if self.ratio is not None:
            return [Bound("demographic_parity_ratio", self.ratio, is_floor=True, over=self.over)]
        return [Bound(self.metric, self.max_gap or 0.0, over=self.over)]

    def enforce(self, training: TrainingSet, model: Any) -> ConstrainedFit:
        from fairpick.targets.group_fit import enforce_group_targets

        return enforce_group_targets([self], training, model)


def good_class(target: Any, task: Task) -> int:
    if task.good is None:
        raise FairpickError(
            f"{target!r} concerns the good outcome. Name it, with good_outcome= or --good-outcome: "
            "the class that a person would want."
        )
    return task.good


def informative_classes(task: Task) -> list[int]:
    """Every class, but of two only the second: the first one's gap is the same."""
    return [1] if len(task.classes) == 2 else list(range(len(task.classes)))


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
    over : column or list of columns
        The sensitive columns whose groups are compared. By default, the intersections of all.
    """

    metric = "demographic_parity_gap"

    max_gap: float | None = None
    min_ratio: float | None = None

    def __post_init__(self) -> None:
        if self.min_ratio is not None:
            if self.max_gap is not None:
                raise FairpickError("Give max_gap or min_ratio, not both.")
            check_float(self.min_ratio, "min_ratio", 0, 1, open_ends="low")
        elif self.max_gap is None:
            object.__setattr__(self, "max_gap", DEFAULT_GAP)
        super().__post_init__()

    def compared(self, task: Task) -> dict[int | None, list[int]]:
        return {None: informative_classes(task) if self.min_ratio is None else [good_class(self, task)]}

    def describe(self) -> str:
        if self.min_ratio is None:
            return (
                f"demographic parity{over_phrase(self.over)}, "
                f"with groups' rates of each decision at most {self.max_gap:g} apart"
            )
        return (
            f"demographic parity{over_phrase(self.over)}, "
            f"with each group's rate of the good outcome at least {self.min_ratio:g} of any other's"
        )


@storable("equal opportunity")
@dataclass(frozen=True, kw_only=True)
class EqualOpportunity(GroupTarget):
    """People who deserve the good outcome get it at nearly the same rate in every group.

    Parameters
    ----------
    max_gap : float, default 0.05
        The widest difference allowed between two groups' true-positive rates.
    over : column or list of columns
        The sensitive columns whose groups are compared. By default, the intersections of all.
    """

    metric = "equal_opportunity_gap"
    needs_labels = True

    def compared(self, task: Task) -> dict[int | None, list[int]]:
        return {good_class(self, task): [good_class(self, task)]}

    def describe(self) -> str:
        return (
            f"equal opportunity{over_phrase(self.over)}, "
            f"with groups' true-positive rates at most {self.max_gap:g} apart"
        )


@storable("equalized odds")
@dataclass(frozen=True, kw_only=True)
class EqualizedOdds(GroupTarget):
    """Among the people of each true class, every group gets each decision at nearly the same rate.

    Parameters
    ----------
    max_gap : float, default 0.05
        The widest difference allowed: for two classes, in true-positive and in false-positive rates.
    over : column or list of columns
        The sensitive columns whose groups are compared. By default, the intersections of all.
    """

    metric = "equalized_odds_gap"
    needs_labels = True

    def compared(self, task: Task) -> dict[int | None, list[int]]:
        return dict.fromkeys(range(len(task.classes)), informative_classes(task))

    def describe(self) -> str:
        return (
            f"equalized odds{over_phrase(self.over)}, "
            f"with groups' error rates in each true class at most {self.max_gap:g} apart"
        )
