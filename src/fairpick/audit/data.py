"""What an audit is made from: the predictions of a learner's model or of an outside one, and the labels."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.audit.clusters import People, among, rows_of_same_people
from fairpick.audit.intervals import ByGroup, Interval
from fairpick.audit.ppi import auxiliary_predictions, in_chunks
from fairpick.audit.sampling import Sample, is_enough
from fairpick.audit.skipping import find_uneven_skipping, uneven_skipping
from fairpick.data.groups import Members
from fairpick.data.pool import Pool, Rows
from fairpick.data.schema import sample_rows
from fairpick.data.task import Task
from fairpick.errors import NotEnoughLabelsError, TargetUnreachableError
from fairpick.history import History
from fairpick.models.conformal import fit_conformal, is_covered
from fairpick.models.decisions import DecisionRule
from fairpick.models.left_out import left_out
from fairpick.models.logistic import Floats, to_probabilities
from fairpick.models.scored import ScorecardClassifier
from fairpick.models.training import NEGLIGIBLE_SHARE, TrainingSet
from fairpick.targets.base import Bound, ConstrainedFit, fit
from fairpick.targets.metric_fairness import MetricFairness, pair_rule

_RESERVE_ROWS = 20_000  # enough that the labels, not these, limit the precision

HELD_OUT, LEFT_OUT, NO_EVIDENCE = "held out", "left out", "none"
INTERVAL_LEVEL = 0.9  # of the prediction intervals whose coverage is audited

# Left-out errors are not independent, since each row's label trains the model that judges the others (Bates, Hastie
# and Tibshirani, 2023).
LEFT_OUT_INFLATION = 1.1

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
        A model's probabilities or numbers for the true label, which the row's own label did not go into.
    plain : array or None
        The predictions of the model without the target, if there is one.
    scores : array of shape (rows, classes) or None
        The audited model's own probabilities, or other scores that rise with them.
    is_counted : bool array or None
        False for rows that every figure leaves out.
    """

    rows: Rows
    groups: NDArray[np.int16]
    people: People
    predicted: NDArray[Any]
    guess: Floats | None = None
    plain: NDArray[Any] | None = None
    scores: Floats | None = None
    is_counted: NDArray[np.bool_] | None = None

    @classmethod
    def of(cls, pool: Pool, rows: Rows, predicted: NDArray[Any], **others: Any) -> "Scored":
        return cls(rows, pool.groups[rows], among(pool.people, rows), predicted, **others)

    def within(self, members: Members) -> NDArray[np.bool_]:
        if len(members) == 1:
            inside = self.groups == members[0]
        else:
            inside = np.isin(self.groups, members) if members else np.ones(len(self.rows), bool)
        return inside if self.is_counted is None else inside & self.is_counted

    def overwritten(self, others: "Scored") -> "Scored":
        """With the predictions of ``others``, whose rows are in order, for the rows that both hold."""
        own = np.flatnonzero(np.isin(self.rows, others.rows))
        theirs, changes = np.searchsorted(others.rows, self.rows[own]), {}
        for name in ("predicted", "guess", "plain", "scores"):
            if getattr(self, name) is not None:
                changes[name] = getattr(self, name).copy()
                changes[name][own] = getattr(others, name)[theirs]
        return replace(self, **changes)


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
        The rows that ``sample`` stands for, or of many a uniform sample.
    sampled : Scored
        The rows of ``sample``.
    sample : Sample
    se_inflation : float
        A factor on the width of intervals from ``out_of_sample``; see :func:`se_inflation_for`.
    train_residuals : array
        For regression, the errors on the training rows. They show how heavy the tails are, and nothing else.
    uneven_skipping : str or None
        In plain words, if labellers skipped one group more than chance explains.
    is_left_out : bool
        Whether the sample's rows were trained on, and are each predicted as if they had not been.
    unused_labels : int
        Held-out labels that were too few to use.
    decision : Rate, Costs or None
    is_pinned : bool
        Whether a target moved the groups' rates together on this pool.
    expected : dict
        As in :class:`ConstrainedFit`.
    has_probabilities : bool
        Whether the scores are meant as probabilities.
    proxy : array of shape (pool rows,) or None
    covered : bool array or None
        For regression, whether each label of the sample lies in its prediction interval.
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
    is_left_out: bool = False
    unused_labels: int = 0
    decision: DecisionRule | None = None
    is_pinned: bool = False
    expected: Mapping[Bound, float] = field(default_factory=dict)
    has_probabilities: bool = True
    proxy: Floats | None = None
    covered: NDArray[np.bool_] | None = None

    @property
    def kind(self) -> str:
        return NO_EVIDENCE if not self.sample.size else LEFT_OUT if self.is_left_out else HELD_OUT

    @property
    def label_inflation(self) -> float:
        """A factor on the width of the intervals that rest on labels."""
        return LEFT_OUT_INFLATION if self.is_left_out else 1.0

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
        if self.reserve.plain is None:
            return None
        return self._with(lambda scored: replace(scored, predicted=np.asarray(scored.plain)))

    def of_constant(self, value: Any) -> "AuditData":
        """Likewise, on one answer for everyone."""
        return self._with(lambda scored: replace(scored, predicted=np.full(len(scored.rows), value)))

    def of_proxy(self) -> "AuditData | None":
        """Likewise, on the proxy label, among the rows that have one."""
        if (proxy := self.proxy) is None:
            return None

        def given(scored: Scored) -> Scored:
            values = proxy[scored.rows]
            predicted = np.nan_to_num(values).astype(np.float64 if self.task.regression else np.intp)
            return replace(scored, predicted=predicted, is_counted=~np.isnan(values))

        return self._with(given)

    def _with(self, change: Callable[[Scored], Scored]) -> "AuditData":
        return replace(self, reserve=change(self.reserve), sampled=change(self.sampled))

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
    held_out, drawn = Sample.held_out(ledger, reserved, task), Sample.left_out(ledger, reserved, task)
    is_left_out = not is_enough(held_out.size, drawn.size)
    sample, models = drawn if is_left_out else held_out, _Models.of(training, target, fitted)
    on_pool = pool.apply(constrained.predictor.predict, pool.groups)
    rows, predicted = constrained.out_of_sample or (np.arange(len(pool)), _cross_validated(models, on_pool))
    if is_left_out:
        as_new: Scored | None = models.left_out
    else:
        # Reserved rows that were told unasked were trained on. Leaving them out of the audit would flatter the model,
        # if they are the hard ones.
        as_new = models.blind(rows_of_same_people(pool, sample.rows[sample.answered & ~sample.drawn]))
    reserve, sampled = (
        models.scored(some) if as_new is None else models.scored(some).overwritten(as_new)
        for some in (reserve_rows(reserved | is_left_out), sample.rows)
    )

    covered = None
    if task.regression and is_left_out:
        covered = np.isin(sample.rows, training.rows[is_covered(training, models.left_out.predicted, INTERVAL_LEVEL)])
    elif task.regression and sample.size:
        low, high = fit_conformal(training, base, constrained.predictor).interval(sampled.predicted, INTERVAL_LEVEL).T
        covered = (low <= sample.labels) & (sample.labels <= high)
    closeness, residuals = None, np.zeros(0)
    if task.regression:
        closeness = (pair_rule(target) or MetricFairness()).resolved(training) if len(pool) > 1 else None
        residuals = (models.left_out.predicted if is_left_out else on_pool[training.rows]) - training.labels
    return AuditData(
        pool=pool,
        task=task,
        target=target,
        closeness=closeness,
        on_pool=on_pool,
        out_of_sample=Scored.of(pool, rows, predicted),
        reserve=reserve,
        sampled=sampled,
        sample=sample,
        se_inflation=se_inflation_for(len(rows_of_same_people(pool, training.rows)) / len(pool)),
        train_residuals=residuals,
        uneven_skipping=uneven_skipping(training, ledger),
        is_left_out=is_left_out,
        unused_labels=held_out.size * is_left_out,
        decision=training.decision,
        is_pinned=reserve.plain is not None and bool((reserve.plain != reserve.predicted).any()),
        expected=constrained.expected,
        proxy=training.proxy,
        covered=covered,
    )


@dataclass(frozen=True, eq=False)
class _Models:
    """A learner's base model, its final one and, under a target, the final one as it would be without."""

    training: TrainingSet
    target: Any
    base: Any
    final: Any
    plain: Any

    @classmethod
    def of(cls, training: TrainingSet, target: Any, fitted: tuple[Any, ConstrainedFit]) -> "_Models":
        plain = None if target is None else fit(None, training)[1].predictor
        return cls(training, target, fitted[0], fitted[1].predictor, plain)

    def scored(self, rows: Rows) -> Scored:
        pool, task = self.training.pool, self.training.task

        def each(method: Any) -> Any:
            return method and in_chunks(lambda some: method(pool.take(some), pool.groups[some]), rows)

        return Scored.of(
            pool,
            rows,
            each(self.final.predict),
            guess=auxiliary_predictions(self.base, pool, task, rows),
            plain=each(self.plain and self.plain.predict),
            scores=each(self.final.probabilities) if isinstance(self.final, ScorecardClassifier) else None,
        )

    def blind(self, rows: Rows) -> Scored | None:
        """These rows, by the models that a refit without their labels gives; None if it gives no other."""
        training = self.training
        if (kept := ~np.isin(training.rows, rows)).all():
            return None
        weights = None if training.weights is None else training.weights[kept]
        without = replace(training, rows=training.rows[kept], labels=training.labels[kept], weights=weights)
        try:
            return _Models.of(without, self.target, fit(self.target, without)).scored(np.sort(rows))
        except (NotEnoughLabelsError, TargetUnreachableError):
            return None

    def by_folds(self, scored: Scored) -> Scored:
        """With every row of the trained people predicted by a refit that has not seen them."""
        training = self.training
        for fold in np.unique(training.folds):
            if blind := self.blind(rows_of_same_people(training.pool, training.rows[training.folds == fold])):
                scored = scored.overwritten(blind)
        return scored

    @cached_property
    def left_out(self) -> Scored:
        """The labelled rows, each as if its person had not been labelled."""
        training = self.training
        if not training.task.regression and not isinstance(self.final, ScorecardClassifier):
            return self.by_folds(self.scored(training.rows))  # a user's own target, which has no score to move
        final = left_out(training, self.base, self.final)
        return Scored.of(
            training.pool,
            training.rows,
            final.predicted,
            guess=training.left_out[:, 0] if training.task.regression else to_probabilities(training.left_out),
            plain=self.plain and left_out(training, self.base, self.plain).predicted,
            scores=final.probabilities,
        )


def _cross_validated(models: _Models, on_pool: NDArray[Any]) -> NDArray[Any]:
    """``on_pool``, with each person who was trained on predicted by a model that has not seen them, if it matters."""
    pool, rows = models.training.pool, models.training.rows
    if models.target is not None or len(rows_of_same_people(pool, rows)) < NEGLIGIBLE_SHARE * len(pool):
        return on_pool
    everyone = Scored.of(pool, np.arange(len(pool)), on_pool)
    return (everyone.overwritten(models.left_out) if pool.people is None else models.by_folds(everyone)).predicted


def auxiliary_from(predicted: NDArray[Any], task: Task) -> Floats | None:
    """What the predictions alone suggest of the labels."""
    if task.regression:
        return None
    n_classes = len(task.classes)
    return np.where(predicted[:, None] == np.arange(n_classes), _TRUST, (1 - _TRUST) / (n_classes - 1))


def from_predictions(
    pool: Pool, task: Task, target: Any, predictions: NDArray[Any], ledger: History, scores: Floats | None = None
) -> AuditData:
    """The evidence on ``predictions``. The model has seen none of the pool, so all of it is reserve."""
    reserved = np.ones(len(pool), bool)
    sample = Sample.held_out(ledger, reserved, task)
    are_probabilities = scores is not None and bool(((scores >= 0) & (scores <= 1)).all())

    def scored(rows: Rows) -> Scored:
        own = None if scores is None else scores[rows]
        guess = own if are_probabilities else auxiliary_from(predictions[rows], task)
        return Scored.of(pool, rows, predictions[rows], guess=guess, scores=own)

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
        has_probabilities=are_probabilities,
    )
