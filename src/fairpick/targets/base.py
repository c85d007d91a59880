"""What every fairness target provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairpick.data.pool import Pool, Rows
from fairpick.data.task import Task
from fairpick.metrics.disparities import Disparity, standard_disparities
from fairpick.models.defaults import base_model
from fairpick.models.fitted import ModelSummary
from fairpick.models.predictors import Predictor
from fairpick.models.training import TrainingSet
from fairpick.targets.partition import over_phrase, partition


class Bound(NamedTuple):
    """What a target asks: that ``metric``, a key of the audit, be at most ``limit``, or for a floor at least that."""

    metric: str
    limit: float
    is_floor: bool = False
    over: tuple[str, ...] = ()  # the sensitive columns whose groups it compares; by default all
    given: tuple[str, ...] = ()  # the columns that it holds equal

    @property
    def scope(self) -> str:
        """What follows the metric's name, as in " by sex given department"."""
        return over_phrase(self.over, self.given)

    def excess(self, value: float) -> float:
        """By how much a value misses the limit."""
        return self.limit - value if self.is_floor else value - self.limit


class Curve(NamedTuple):
    """The usual ``limits`` of a trade-off curve, and its ``columns``: figures of the account or of the audit."""

    limits: Sequence[float]
    columns: Sequence[str]


@dataclass(frozen=True, eq=False)
class ConstrainedFit:
    """A model that meets a target on the pool.

    Attributes
    ----------
    predictor : Predictor
    account : ModelSummary
    out_of_sample : (rows, predictions) or None
        For regression, pool rows as they would be predicted had the pool not included them. A model that was fitted to
        the pool looks fairer there than on new rows; these predictions do not.
    optimism : array of shape (groups + 1, classes) or None
        For classes, each group's rate of each class on the pool, less that which is expected on new rows. The last
        line is for the rows of no group.
    """

    predictor: Predictor
    account: ModelSummary
    out_of_sample: tuple[Rows, NDArray[Any]] | None = None
    optimism: NDArray[Any] | None = None


class FairnessTarget(ABC):
    """A fairness constraint. A subclass needs only ``describe``, ``bounds`` and ``enforce``."""

    needs_labels: bool = False
    """Whether the bounded metrics depend on true labels."""

    uses_solver: bool = False
    """Whether a built-in solver meets it. That solver applies the decision rule, and can meet other targets too."""

    @abstractmethod
    def describe(self) -> str:
        """The target in plain words, without a full stop."""

    @abstractmethod
    def bounds(self) -> Sequence[Bound]:
        """What audits and simulations hold the model to."""

    @abstractmethod
    def enforce(self, training: TrainingSet, model: Any) -> ConstrainedFit:
        """Post-process ``model``, which was fitted to ``training``, until it meets the target."""

    def validate(self, pool: Pool, task: Task) -> "FairnessTarget":
        """Refuse a pool or task that does not suit, and return the target with every number filled in."""
        return self

    def evaluated_groups(self, pool: Pool) -> NDArray[np.bool_]:
        """For each group, whether it is held to the target."""
        return large_groups(pool)

    def singles(self) -> Sequence["FairnessTarget"]:
        """The single targets that this one consists of."""
        return (self,)

    def disparities(self, task: Task) -> dict[str, Disparity]:
        """The measures between groups that this target defines, by the names that its bounds use."""
        return {}

    def pair_rule(self) -> Any:
        """The target whose radius, tolerance and distance judge pairs of rows; None if pairs are not judged."""
        return None

    def resolved(self, training: TrainingSet) -> "FairnessTarget":
        """The target with the numbers that it derives from the labels filled in."""
        return self

    def tightened(self) -> "FairnessTarget | None":
        """The target with every limit halfway to perfect fairness; None if its limits cannot be moved."""
        return None

    def curve(self, training: TrainingSet) -> Curve | None:
        """What the trade-off curve shows for this target; None if it has no curve."""
        return None

    def nearby_limits(self) -> list[float]:
        """The target's own limit among a few usual ones, for the report's short trade-off table."""
        return []


def large_groups(pool: Pool) -> NDArray[np.bool_]:
    """For each of the pool's groups, whether it has people enough to be judged, and a value in every column."""
    groups = partition(pool)
    return np.append(groups.judged, False)[groups.of_group[:-1]]


def evaluated_groups(target: FairnessTarget | None, pool: Pool) -> NDArray[np.bool_]:
    return large_groups(pool) if target is None else target.evaluated_groups(pool)


def compared_groups(target: FairnessTarget | None, pool: Pool, over: Sequence[str] = ()) -> NDArray[np.bool_]:
    """Which groups of ``partition(pool, over)`` a target's figure covers. A target may choose among the pool's own."""
    groups = partition(pool, over)
    if target is None or over or not groups.names:
        return groups.compared
    evaluated = target.evaluated_groups(pool)
    held = np.array([evaluated[list(members)].all() for members in groups.members])
    return held | (held.sum() < 2)


def bounds_of(target: FairnessTarget | None) -> Sequence[Bound]:
    return () if target is None else target.bounds()


def targets_of(target: FairnessTarget | None) -> Sequence[FairnessTarget]:
    """The single targets that ``target`` consists of."""
    return () if target is None else target.singles()


def disparities_of(target: FairnessTarget | None, task: Task) -> dict[str, Disparity]:
    """The measures between groups for a task with classes: the standard ones, then those that the target defines."""
    return standard_disparities(len(task.classes), task.good) | ({} if target is None else target.disparities(task))


def predictions_on_pool(training: TrainingSet, predictor: Predictor) -> NDArray[Any]:
    """The latest predictor's are kept, since its account, its audit and its model file all need them."""
    if training.memo.get("on pool", [None])[0] is not predictor:
        training.memo["on pool"] = predictor, training.pool.apply(predictor.predict, training.pool.groups)
    return training.memo["on pool"][1]


def fit(target: FairnessTarget | None, training: TrainingSet) -> tuple[Any, ConstrainedFit]:
    """The model with neither decision rule nor target, and the model with both.

    A built-in solver starts from the first. A target that enforces itself starts from the model under the rule.
    """
    from fairpick.targets.classification.decision import with_rule
    from fairpick.targets.refitting.adjustment import Adjustment
    from fairpick.targets.regression.refit import plain_regressor

    model = base_model(training)
    if target is not None and (training.task.regression or target.uses_solver):
        return model, target.enforce(training, model)
    if training.task.regression:
        plain = model if training.estimator is not None else plain_regressor(Adjustment.of(training, model).reduced())
        return model, ConstrainedFit(plain, ModelSummary(labels=len(training.rows)))
    ruled, account = with_rule(training, model)
    if target is None:
        return model, ConstrainedFit(ruled, account)
    own = target.enforce(training, ruled)
    if training.settings.decision is not None:
        note = f"The target was given decisions by the rule ({account.decision}), and may have changed them."
        own = replace(own, account=replace(own.account, notes=(*own.account.notes, note)))
    return model, own
