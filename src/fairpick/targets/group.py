"""The group fairness targets. They differ only in the rates that they compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from fairpick._validation import check_float
from fairpick.data.options import as_list
from fairpick.data.pool import Pool
from fairpick.data.task import Task
from fairpick.errors import FairpickError
from fairpick.metrics.disparities import Disparity, GroupRate
from fairpick.metrics.registry import METRICS, compares_groups
from fairpick.models.training import TrainingSet
from fairpick.targets.base import Bound, Curve, disparities_of
from fairpick.targets.partition import over_phrase, with_checked_columns
from fairpick.targets.solved import SolvedTarget

DEFAULT_GAP = 0.05  # a convention: five points is a common bound in studies of fair classifiers
# The limits on the trade-off curve run from strict to none at all, and include the usual 0.05 and four fifths.
_GAPS = (0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 1.0)
_RATIOS = (0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.3, 0.01)


@dataclass(frozen=True, kw_only=True)
class GroupTarget(SolvedTarget):
    """Some rates must be alike in every group. The built-in solver for classes meets it.

    A subclass gives ``metric``, the name of its figure, which ends in "_gap"; ``describe``; ``rates``, unless the
    figure is a standard one; and ``needs_labels = True`` if a rate is among the rows of a true class.
    """

    metric: ClassVar[str]

    max_gap: float | None = DEFAULT_GAP
    over: Any = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "over", tuple(as_list(self.over)))
        if self.limit_field == "max_gap":
            check_float(self.max_gap, "max_gap", 0, 1)

    def bounds(self) -> Sequence[Bound]:
        return [Bound(self.metric, self.max_gap or 0.0, over=self.over)]

    def rates(self, task: Task) -> Sequence[GroupRate]:
        """The rates that are compared between groups."""
        if (standard := disparities_of(None, task).get(self.bounds()[0].metric)) is None:
            raise FairpickError(
                f"{self!r} concerns the good outcome. Name it, with good_outcome= or --good-outcome: "
                "the class that a person would want."
            )
        return standard.rates

    def disparities(self, task: Task) -> dict[str, Disparity]:
        return {bound.metric: Disparity(tuple(self.rates(task)), bound.is_floor) for bound in self.bounds()}

    def validate(self, pool: Pool, task: Task) -> Self:
        kind = type(self).__name__
        if task.regression:
            raise FairpickError(
                f"{kind} is for classes. For regression, use MeanParity (--fairness mean-parity) "
                "or MetricFairness (--fairness metric)."
            )
        checked = with_checked_columns(self, pool)
        ((name, own),) = self.disparities(task).items()
        if own.needs_labels != self.needs_labels:
            raise FairpickError(f"To agree with its rates, {kind} must set needs_labels = {own.needs_labels}.")
        if not compares_groups(name) or (name in METRICS and own != disparities_of(None, task).get(name)):
            raise FairpickError(f"The metric of {kind} needs a name of its own that ends in '_gap'; got {name!r}.")
        return checked

    def curve(self, training: TrainingSet) -> Curve:
        aim = training.decision.aim(training.task)
        columns = ["pool_gap", "pool_ratio", "expected_accuracy", "accuracy_cost", "nearly_constant"]
        columns += [f"expected_{aim.account_field}"] * bool(aim.account_field)
        achieved = ["accuracy", *["precision", "true_positive_rate"] * (training.task.good is not None)]
        achieved += [aim.metric] * (aim.metric not in achieved)
        return Curve(_RATIOS if self.bounds()[0].is_floor else _GAPS, [*columns, *achieved])

    def nearby_limits(self) -> list[float]:
        (bound,) = self.bounds()
        return sorted({bound.limit, *((0.5, 0.7, 0.8, 0.9) if bound.is_floor else (0.02, 0.05, 0.1, 0.2))})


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
    given : column or list of columns
        Groups are compared at equal values of these columns, such as a department, by regression adjustment.
    """

    metric = "demographic_parity_gap"

    max_gap: float | None = None
    min_ratio: float | None = None
    given: Any = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "given", tuple(as_list(self.given)))
        if self.min_ratio is not None:
            if self.max_gap is not None:
                raise FairpickError("Give max_gap or min_ratio, not both.")
            check_float(self.min_ratio, "min_ratio", 0, 1, open_ends="low")
        elif self.max_gap is None:
            object.__setattr__(self, "max_gap", DEFAULT_GAP)
        super().__post_init__()

    @property
    def limit_field(self) -> str:
        return "max_gap" if self.min_ratio is None else "min_ratio"

    def bounds(self) -> Sequence[Bound]:
        if self.min_ratio is None:
            return [Bound(self.metric, self.max_gap or 0.0, over=self.over, given=self.given)]
        return [Bound("demographic_parity_ratio", self.min_ratio, is_floor=True, over=self.over, given=self.given)]

    def describe(self) -> str:
        if self.min_ratio is None:
            return (
                f"demographic parity{over_phrase(self.over, self.given)}, "
                f"with groups' rates of each decision at most {self.max_gap:g} apart"
            )
        return (
            f"demographic parity{over_phrase(self.over, self.given)}, "
            f"with each group's rate of the good outcome at least {self.min_ratio:g} of any other's"
        )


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

    def describe(self) -> str:
        return (
            f"equal opportunity{over_phrase(self.over)}, "
            f"with groups' true-positive rates at most {self.max_gap:g} apart"
        )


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

    def describe(self) -> str:
        return (
            f"equalized odds{over_phrase(self.over)}, "
            f"with groups' error rates in each true class at most {self.max_gap:g} apart"
        )
