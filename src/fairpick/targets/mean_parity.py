"""Mean parity, the group target for regression (Calders et al., 2013), alone or with other targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fairpick._validation import check_float
from fairpick.data.options import as_list
from fairpick.data.pool import Pool
from fairpick.data.task import Task
from fairpick.errors import FairpickError
from fairpick.formatting import rounded
from fairpick.metrics.disparities import worst_between
from fairpick.models.training import TrainingSet
from fairpick.targets.base import Bound, Curve
from fairpick.targets.individual.summary import NEARLY_CONSTANT
from fairpick.targets.metric_fairness import label_spread
from fairpick.targets.partition import over_phrase, partition, with_checked_columns
from fairpick.targets.refitting.constraints import Constraint
from fairpick.targets.regression.summary import MeanSummary
from fairpick.targets.solved import SolvedTarget

if TYPE_CHECKING:
    from fairpick.targets.regression.means import GroupMeans
    from fairpick.targets.regression.refit import Refitted

_MUCH_SHRUNK = 0.8  # of the predictions' spread; a judgement of when a user must be told
# In standard deviations of the label, from strict to hardly any limit.
_CURVE_GAPS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)


@dataclass(frozen=True, kw_only=True)
class MeanParity(SolvedTarget):
    """Groups get nearly the same prediction on average. For regression. It needs no labels to check.

    Parameters
    ----------
    max_gap : float
        The widest difference allowed between two groups' mean predictions, in the label's unit. It has no default.
    over : str or list of str, optional
        The sensitive columns whose groups are compared. By default all, crossed.
    given : str or list of str, optional
        Groups are compared at equal values of these columns, such as a job grade, by regression adjustment.

    Examples
    --------
    >>> MeanParity(max_gap=500, over="sex").describe()
    "mean parity by sex, with groups' mean predictions at most 500 apart"
    """

    max_gap: float | None = None
    over: Any = ()
    given: Any = ()

    def __post_init__(self) -> None:
        if self.max_gap is None:
            raise FairpickError(
                "MeanParity needs max_gap (--max-gap), in the label's unit: how far apart groups' means may be."
            )
        object.__setattr__(self, "max_gap", check_float(self.max_gap, "max_gap", 0, np.inf, open_ends="low high"))
        object.__setattr__(self, "over", tuple(as_list(self.over)))
        object.__setattr__(self, "given", tuple(as_list(self.given)))

    @property
    def limit(self) -> float:
        return self.max_gap or 0.0

    def describe(self) -> str:
        scope = over_phrase(self.over, self.given)
        return f"mean parity{scope}, with groups' mean predictions at most {self.limit:,g} apart"

    def bounds(self) -> Sequence[Bound]:
        return [Bound("mean_gap", self.limit, over=self.over, given=self.given)]

    def validate(self, pool: Pool, task: Task) -> Self:
        if not task.regression:
            raise FairpickError("MeanParity is for regression. For classes, use DemographicParity (--fairness parity).")
        checked = with_checked_columns(self, pool)
        if np.count_nonzero(partition(pool, checked.over).sizes) < 2:
            raise FairpickError(
                f"The pool has only one group{over_phrase(checked.over)}, so MeanParity has nothing to compare."
            )
        return checked

    def curve(self, training: TrainingSet) -> Curve:
        spread = label_spread(training) or 1.0
        limits = [float(f"{gap * spread:.2g}") for gap in _CURVE_GAPS]
        return Curve(limits, ["rmse", "pool_gap", "expected_gap", "shift", "nearly_constant"])

    def constrain(self, training: TrainingSet, pairs: list[Any], constraints: list[Constraint]) -> Any:
        """Add this target to the regression solver's ``constraints``. Returns the function that writes its account."""
        place = len(constraints)
        constraints.append(Constraint.of_target(self, training))
        return lambda found: self._account(found.means[place], found)

    def _account(self, means: "GroupMeans", found: "Refitted") -> MeanSummary:
        from fairpick.targets.group_fit import doubts, small_group_notes, use_of_groups

        regressors, comparison, (predictions, plain) = found.regressors, means.comparison, found.predictions
        training, weights, unit = regressors.training, comparison.weights, regressors.unit
        groups, estimate = partition(training.pool, self.over), means.estimate(found.x, found.scale)
        compared = comparison.judged | (comparison.judged.sum() < 2)
        pool_gap, plain_gap = (worst_between([comparison.rates(each)[compared]]) for each in (predictions, plain))
        spread, plain_spread = (
            float(np.sqrt(np.cov(each - each[0], aweights=weights))) for each in (predictions, plain)
        )
        is_flat = spread <= NEARLY_CONSTANT * (of_labels := label_spread(training))
        notes, name = [*small_group_notes(training.pool, self.over)], f"target{self.bounds()[0].scope}"
        if is_flat:
            notes.append("The model is nearly constant: it gives everyone almost the same prediction.")
        if found.kept is not None and found.kept < _MUCH_SHRUNK:
            notes.append(
                f"The predictions were shrunk to {found.kept:.0%} of their spread. Either no other change to the "
                "columns' points closes the gap, or the pool is small for this limit. A wider limit would keep more. "
                "In Python, learner.tradeoff() shows how much."
            )
        worst = None if estimate.is_assured else f"the gap may be as wide as {rounded(estimate.worst_gap * unit, 2)}"
        notes += doubts(self, name, worst, pool_gap > self.limit and comparison.judged.sum() > 1)
        return MeanSummary(
            labels=len(training.rows),
            target=self.describe(),
            nearly_constant=is_flat,
            notes=(
                *notes,
                use_of_groups(training.pool, found.is_changed_by_groups),
                *found.effects.notes(),
            ),
            pool_gap=pool_gap,
            plain_gap=plain_gap,
            expected_gap=estimate.gap * unit,
            worst_gap=estimate.worst_gap * unit,
            is_assured=estimate.is_assured,
            spread=spread,
            plain_spread=plain_spread,
            label_spread=of_labels,
            shift=float(np.sqrt(weights @ (predictions - plain) ** 2)),
            over=self.over,
            given=self.given,
            **vars(found.effects),
            small_groups=tuple(name for name, judged in zip(groups.names, groups.judged, strict=True) if not judged),
        )
