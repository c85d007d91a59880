"""What an audit is made from: the predictions of a learner's model or of an outside one, and the labels."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.audit.clusters import People, among, rows_of_same_people
from fairpick.audit.intervals import ByGroup, Interval
from fairpick.audit.ppi import auxiliary_predictions
from fairpick.audit.sampling import Sample
from fairpick.audit.skipping import find_uneven_skipping, uneven_skipping
from fairpick.data.groups import Members
from fairpick.data.pool import Pool, Rows
from fairpick.data.schema import sample_rows
from fairpick.data.task import Task
from fairpick.errors import NotEnoughLabelsError, TargetUnreachableError
from fairpick.history import History
from fairpick.models.logistic import Floats
from fairpick.models.training import NEGLIGIBLE_SHARE, TrainingSet
from fairpick.targets.base import ConstrainedFit, fit
from fairpick.targets.metric_fairness import MetricFairness, pair_rule

_RESERVE_ROWS = 20_000  # enough that the labels, not these, limit the precision

_TRUST = 0.8  # how often a model's class is presumed right, until labels say otherwise


@dataclass(frozen=True, eq=False)
class Scored:
    """Some rows as the audited model sees them.

    Attributes
    ----------
    rows : int array
    groups : int array
    people : int array or None
        Each row's person, if people repeat.
    predicted : array
        Class codes or numbers.
    guess : array or None
        A model's probabilities or numbers for the true label, which no audit label went into.
    plain : array or None
        The predictions of the model without the target, if there is one.
    """

    rows: Rows
    groups: NDArray[np.int16]
    people: People
    predicted: NDArray[Any]
    guess: Floats | None = None
    plain: NDArray[Any] | None = None

    @classmethod
    def of(
        cls, pool: Pool, rows: Rows, predicted: NDArray[Any], guess: Floats | None = None, plain: Any = None
    ) -> "Scored":
        return cls(rows, pool.groups[rows], among(pool.people, rows), predicted, guess, plain)

    def within(self, members: Members) -> NDArray[np.bool_]:
        if len(members) == 1:
            return self.groups == members[0]
        return np.isin(self.groups, members) if members else np.ones(len(self.rows), bool)


@dataclass(frozen=True, eq=False)
class AuditData:
    """A model's predictions, and the labels to judge them by.

    Attributes
    ----------
    pool : Pool
    task : Task
    target : FairnessTarget or None
    closeness : MetricFairness or None
        For regression, the radius and the tolerance by which pairs are judged, even if they are no target.
    on_pool : array of shape (pool rows,)
        The model's actual predictions.
    out_of_sample : Scored
        The rows whose predictions are like those of new rows. They give the figures that need no labels.
    reserve : Scored
        The reserve, or of a large one a uniform sample.
    sampled : Scored
        The rows of ``sample``.
    sample : Sample
    se_inflation : float
        A factor on the width of intervals from ``out_of_sample``; see :func:`se_inflation_for`.
    train_residuals : array
        For regression, the errors on the training rows. They show how heavy the tails are, and nothing else.
    uneven_skipping : str or None
        In plain words, if labellers skipped one group more than chance explains.
    """

    pool: Pool
    task: Task
    target: Any
    closeness: MetricFairness | None
    on_pool: NDArray[Any]
    out_of_sample: Scored
    reserve: Scored
    sampled: Scored
    sample: Sample
    se_inflation: float = 1.0
    train_residuals: Floats = field(default_factory=lambda: np.zeros(0))
    uneven_skipping: str | None = None

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        """The pool's rows in each group, and last those in none."""
        return np.roll(np.bincount(self.pool.groups + 1, minlength=self.pool.n_groups + 1), -1)

    @cached_property
    def group_weights(self) -> Floats:
        """How many pool rows a row of ``out_of_sample`` stands for, in the order of :attr:`sizes`."""
        taken = np.roll(np.bincount(self.out_of_sample.groups + 1, minlength=self.pool.n_groups + 1), -1)
        return self.sizes / np.maximum(taken, 1)

    def without_target(self) -> "AuditData | None":
        """The same labels as evidence on the plain model. Only its figures that need labels are meaningful."""
        if self.reserve.plain is None or self.sampled.plain is None:
            return None
        reserve = replace(self.reserve, predicted=self.reserve.plain)
        return replace(self, reserve=reserve, sampled=replace(self.sampled, predicted=self.sampled.plain))

    def stands_for(self, chosen: NDArray[np.bool_]) -> bool:
        """Whether the chosen rows of the sample speak for their like. Rows that nobody drew at random do not."""
        return bool((chosen & self.sample.answered & (self.sample.drawn | self.sample.is_census)).any())


def reserve_rows(reserved: NDArray[np.bool_]) -> Rows:
    """The rows for :attr:`AuditData.reserve`."""
    rows = np.flatnonzero(reserved)
    return rows[sample_rows(len(rows), _RESERVE_ROWS)]


def each_group(groups: Sequence[Members], figure: Callable[..., Interval], *options: Any) -> ByGroup:
    """``figure(*options, members, z)`` for each of the groups."""
    return cache(lambda z: [figure(*options, members, z) for members in groups])


def se_inflation_for(trained_share: float) -> float:
    """How much wider than the textbook's an interval must be, if it needs no labels and uses the whole pool.

    A training row is not quite new even when cross-validated: it was picked for the model's sake, and has moved the
    model. Counting its variance three times restores the coverage on small pools.
    """
    return math.sqrt(1 + 2 * trained_share)


def from_learner(
    training: TrainingSet, fitted: tuple[Any, ConstrainedFit], target: Any, ledger: History, reserved: NDArray[np.bool_]
) -> AuditData:
    """The evidence on a learner's current model; ``fitted`` holds it without its target, and with."""
    pool, task, (base, constrained) = training.pool, training.task, fitted
    sample = Sample.of(ledger, reserved, task)
    on_pool = pool.apply(constrained.predictor.predict, pool.groups)
    rows, predicted = constrained.out_of_sample or (np.arange(len(pool)), _cross_validated(training, on_pool, target))
    seen = rows_of_same_people(pool, sample.rows[sample.answered & ~sample.drawn])
    blind = _blind(training, target, seen)

    def scored(rows: Rows) -> Scored:
        predicted, guess = on_pool[rows], auxiliary_predictions(base, pool, task, rows)
        if blind is not None and (is_seen := np.isin(rows, seen)).any():
            again = rows[is_seen]
            predicted[is_seen] = blind[1].predictor.predict(pool.take(again), pool.groups[again])
            guess[is_seen] = auxiliary_predictions(blind[0], pool, task, again)
        return Scored.of(pool, rows, predicted, guess, None if target is None else task.decide(guess))

    closeness, residuals = None, np.zeros(0)
    if task.regression:
        closeness = (pair_rule(target) or MetricFairness()).resolved(training) if len(pool) > 1 else None
        residuals = on_pool[training.rows] - training.labels
    return AuditData(
        pool=pool,
        task=task,
        target=closeness if pair_rule(target) else target,
        closeness=closeness,
        on_pool=on_pool,
        out_of_sample=Scored.of(pool, rows, predicted),
        reserve=scored(reserve_rows(reserved)),
        sampled=scored(sample.rows),
        sample=sample,
        se_inflation=se_inflation_for(len(rows_of_same_people(pool, training.rows)) / len(pool)),
        train_residuals=residuals,
        uneven_skipping=uneven_skipping(training, ledger),
    )


def _blind(training: TrainingSet, target: Any, seen: Rows) -> tuple[Any, ConstrainedFit] | None:
    """The models without the reserved rows that were told unasked, and so were trained on.

    Every row of those people flatters the model that knows them. Leaving them out would flatter it too, if they are the
    hard ones, so this model is judged on them in its place.
    """
    kept = ~np.isin(training.rows, seen)
    if kept.all():
        return None
    weights = None if training.weights is None else training.weights[kept]
    without = dataclasses.replace(training, rows=training.rows[kept], labels=training.labels[kept], weights=weights)
    try:
        return fit(target, without)
    except (NotEnoughLabelsError, TargetUnreachableError):
        return None


def _cross_validated(training: TrainingSet, on_pool: NDArray[Any], target: Any) -> NDArray[Any]:
    """``on_pool``, with each person who was trained on predicted by a model that has not seen them, if it matters."""
    if target is not None or len(rows_of_same_people(training.pool, training.rows)) < NEGLIGIBLE_SHARE * len(on_pool):
        return on_pool
    predicted, folds = on_pool.copy(), training.folds
    for fold in np.unique(folds):
        left_out = rows_of_same_people(training.pool, training.rows[folds == fold])
        if (blind := _blind(training, None, left_out)) is not None:
            predicted[left_out] = blind[0].predict(training.pool.take(left_out))
    return predicted


def auxiliary_from(predicted: NDArray[Any], task: Task) -> Floats | None:
    """What the predictions alone suggest of the labels."""
    if task.regression:
        return None
    n_classes = len(task.classes)
    return np.where(predicted[:, None] == np.arange(n_classes), _TRUST, (1 - _TRUST) / (n_classes - 1))


def from_predictions(pool: Pool, task: Task, target: Any, predictions: NDArray[Any], ledger: History) -> AuditData:
    """The evidence on ``predictions``. The model has seen none of the pool, so all of it is reserve."""
    reserved = np.ones(len(pool), bool)
    sample = Sample.of(ledger, reserved, task)

    def scored(rows: Rows) -> Scored:
        return Scored.of(pool, rows, predictions[rows], auxiliary_from(predictions[rows], task))

    return AuditData(
        pool=pool,
        task=task,
        target=target,
        closeness=pair_rule(target),
        on_pool=predictions,
        out_of_sample=Scored(np.arange(len(pool)), pool.groups, pool.people, predictions),
        reserve=scored(reserve_rows(reserved)),
        sampled=scored(sample.rows),
        sample=sample,
        uneven_skipping=find_uneven_skipping(pool, task, ledger, predictions.__getitem__),
    )
