"""What an audit is made from: the predictions of a learner's model or of an outside one, and the labels."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.audit.corrections import relabelled_sample
from fairpick.audit.sampling import Sample, is_enough
from fairpick.audit.scoring import Models, Predictions, cross_validated
from fairpick.audit.skipping import find_uneven_skipping, uneven_skipping
from fairpick.data.groups import Members
from fairpick.data.pool import Pool, Rows
from fairpick.data.schema import sample_rows
from fairpick.data.task import Task
from fairpick.data.weights import NEGLIGIBLE, kish_terms
from fairpick.estimation.clusters import rows_of_same_people
from fairpick.history import History
from fairpick.models.conformal import fit_conformal, is_covered
from fairpick.models.decision.aims import Aim
from fairpick.models.decision.rules import DecisionRule, FewestErrors
from fairpick.models.logistic import Floats
from fairpick.models.outliers import find_doubts
from fairpick.models.training import TrainingSet
from fairpick.targets.base import ConstrainedFit, predictions_on_pool
from fairpick.targets.metric_fairness import MetricFairness, pair_rule

_RESERVE_ROWS = 20_000  # enough that the labels, not these, limit the precision

HELD_OUT, LEFT_OUT, NO_EVIDENCE = "held out", "left out", "none"
INTERVAL_LEVEL = 0.9  # of the audited prediction intervals: the usual level in conformal prediction

# Cross-validated errors are not independent, since each row's label trains the model that judges the others (Bates,
# Hastie and Tibshirani, 2023). Their variance grows by about half of the share of the scores' variance that is noise.
# Intervals are at least a tenth wider, which benchmarks/audit_coverage.py checks.
_LEAST_INFLATION = 1.1

_PRESUMED_RIGHT = 0.8  # how often a model's class is presumed right; a judgement, which labels then correct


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
        The model's actual predictions. The quick evidence on its errors has none.
    out_of_sample : Predictions
        The rows whose predictions are like those of new rows. They give the figures that need no labels.
    reserve : Predictions
        The rows that ``sample`` stands for, or of many a uniform sample.
    sampled : Predictions
        The rows of ``sample``.
    sample : Sample
        Its weights include the survey weights.
    se_inflation : float
        A factor on the width of intervals from ``out_of_sample``; see :func:`se_inflation_for`.
    optimism : array of shape (groups + 1, classes) or None
        As in :class:`~fairpick.targets.base.ConstrainedFit`.
    train_residuals, plain_residuals : array
        For regression, the errors on the training rows, with the target and without. They show how heavy the tails
        are, and nothing else.
    uneven_skipping : str or None
        In plain words, if labellers skipped one group more than chance explains.
    is_left_out : bool
        Whether the sample's rows were trained on, and are each predicted as if they had not been.
    unused_labels : int
        Held-out labels that were too few to use.
    decision : DecisionRule
    is_fitted_to_pool : bool
        Whether the model was fitted on this pool, so that a target may have moved the groups' rates together on it.
        This does not depend on the target, so that one model gets one verdict.
    reversed_effects, partly_reversed : tuple of str
        As in the model's account.
    has_doubtful_labels : bool
        For regression, whether some label may be mistyped.
    has_probabilities : bool
        Whether the scores are meant as probabilities.
    proxy : array of shape (pool rows,) or None
        The proxy label's decisions, NaN where it is blank.
    proxy_is_converted : bool
        Whether those come from a score, which was cut or brought to the labels' scale.
    covered : bool array or None
        For regression, whether each label of the sample lies in its prediction interval.
    label_inflation : float
        A factor on the width of the intervals that rest on labels.
    relabelled : Sample or None
        The sample as a review's corrections suggest that it may be; see :mod:`fairpick.audit.corrections`.
    """

    pool: Pool
    task: Task
    target: Any
    closeness: MetricFairness | None
    on_pool: NDArray[Any]
    out_of_sample: Predictions
    reserve: Predictions
    sampled: Predictions
    sample: Sample
    se_inflation: float = 1.0
    optimism: Floats | None = None
    train_residuals: Floats = field(default_factory=lambda: np.zeros(0))
    plain_residuals: Floats = field(default_factory=lambda: np.zeros(0))
    uneven_skipping: str | None = None
    is_left_out: bool = False
    unused_labels: int = 0
    decision: DecisionRule = field(default_factory=FewestErrors)
    is_fitted_to_pool: bool = False
    reversed_effects: tuple[str, ...] = ()
    partly_reversed: tuple[str, ...] = ()
    has_doubtful_labels: bool = False
    has_probabilities: bool = True
    proxy: Floats | None = None
    proxy_is_converted: bool = False
    covered: NDArray[np.bool_] | None = None
    label_inflation: float = 1.0
    relabelled: Sample | None = None

    @property
    def aim(self) -> Aim:
        return self.decision.aim(self.task)

    @property
    def kind(self) -> str:
        return NO_EVIDENCE if not self.sample.size else LEFT_OUT if self.is_left_out else HELD_OUT

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        """The pool's rows in each group, and last those in none."""
        return np.roll(np.bincount(self.pool.groups + 1, minlength=self.pool.n_groups + 1), -1)

    @cached_property
    def shares(self) -> Floats:
        """The share of the population in each group, in the order of :attr:`sizes`."""
        return self.pool.weighted_terms[0] / len(self.pool)

    def optimism_of(self, code: int, members: Members) -> float:
        """By how much the groups' rate of a class on the pool is estimated to exceed that on new rows."""
        if self.optimism is None or not self.shares[chosen := list(members)].any():
            return 0.0
        return float(np.average(self.optimism[chosen, code], weights=self.shares[chosen]))

    def without_target(self) -> "AuditData | None":
        """The same labels as evidence on the plain model. Only its figures that need labels are meaningful."""
        if self.reserve.plain is None:
            return None
        plain = self._with(lambda scored: replace(scored, predicted=np.asarray(scored.plain)))
        return replace(plain, train_residuals=self.plain_residuals)

    def as_relabelled(self) -> "AuditData | None":
        """The same predictions, with the relabelled sample's labels."""
        return None if self.relabelled is None else replace(self, sample=self.relabelled, relabelled=None)

    def of_constant(self, value: Any) -> "AuditData":
        """Likewise, on one answer for everyone."""
        return self._with(lambda scored: replace(scored, predicted=np.full(len(scored.rows), value)))

    def of_proxy(self) -> "AuditData | None":
        """Likewise, on the proxy label, among the rows that have one."""
        if (proxy := self.proxy) is None:
            return None

        def given(scored: Predictions) -> Predictions:
            values = proxy[scored.rows]
            predicted = np.nan_to_num(values).astype(np.float64 if self.task.regression else np.intp)
            return replace(scored, predicted=predicted, is_counted=~np.isnan(values))

        return self._with(given)

    def _with(self, change: Callable[[Predictions], Predictions]) -> "AuditData":
        return replace(self, reserve=change(self.reserve), sampled=change(self.sampled))

    def stands_for(self, chosen: NDArray[np.bool_]) -> bool:
        """Whether the chosen rows of the sample speak for their like. Rows that nobody drew at random do not."""
        return bool((chosen & self.sample.answered & (self.sample.drawn | self.sample.is_census)).any())


def reserve_rows(reserved: NDArray[np.bool_], is_quick: bool = False) -> Rows:
    """The rows for :attr:`AuditData.reserve`."""
    rows = np.flatnonzero(reserved)
    return rows[sample_rows(len(rows), _RESERVE_ROWS // 10 if is_quick else _RESERVE_ROWS)]


def se_inflation_for(trained_share: float) -> float:
    """How much wider than the textbook's an interval must be, if it needs no labels and uses the whole pool.

    A training row is not quite new even when cross-validated: it was picked for the model's sake, and has moved the
    model. Counting its variance three times restores the coverage on small pools. Past half of the pool the rows are
    hardly a selection any more, and wholly labelled tables need no more than that half does.
    """
    return math.sqrt(1 + 2 * min(trained_share, 0.5))


def from_learner(
    training: TrainingSet,
    fitted: tuple[Any, ConstrainedFit],
    target: Any,
    history: History,
    reserved: NDArray[np.bool_],
    *,
    errors_only: bool = False,
    cost: bool = True,
) -> AuditData:
    """The evidence on a learner's current model; ``fitted`` holds it without its target, and with.

    ``errors_only`` is the quick evidence that every finished model keeps. It spares all that only the fairness figures
    need, and uses approximate leave-one-out in place of refitted folds, which errs low for a weak model. Of
    very many known labels it takes a sample. Without ``cost``, the model is not compared with the plain one.
    """
    pool, task, (base, constrained) = training.pool, training.task, fitted
    evidence = history.for_audit()
    held_out, drawn = Sample.held_out(evidence, reserved, task), Sample.left_out(evidence, reserved, task)
    is_left_out = not is_enough(held_out.size, drawn.size)
    sample = (drawn if is_left_out else held_out).weighted(pool)
    models = Models.of(training, target, fitted, cost and not errors_only)
    if errors_only:
        sample, rows, on_pool = sample.thinned(_RESERVE_ROWS), pool.sample(_RESERVE_ROWS), np.zeros(0)
        training = training.judged_on(sample.rows) if is_left_out else training
        models = replace(models, training=training, refits_folds=False)
        predicted = constrained.predictor.predict(pool.take(rows), pool.groups[rows])
    else:
        on_pool = predictions_on_pool(training, constrained.predictor)
        rows, predicted = constrained.out_of_sample or (np.arange(len(pool)), cross_validated(models, on_pool))
    if is_left_out:
        cross_fitted: Predictions | None = models.left_out
    else:
        # Reserved rows that were told unasked were trained on. Leaving them out of the audit would flatter the model,
        # if they are the hard ones.
        cross_fitted = models.refitted_without(rows_of_same_people(pool, sample.rows[sample.answered & ~sample.drawn]))
    reserve, sampled = (
        models.scored(reserve_rows(sample.spoken_for(reserved | is_left_out), errors_only)),
        models.scored(sample.rows),
    )
    if cross_fitted is not None:
        reserve, sampled = reserve.overwritten(cross_fitted), sampled.overwritten(cross_fitted)

    covered = None
    if task.regression and is_left_out:
        covered = np.isin(sample.rows, training.rows[is_covered(training, models.left_out.predicted, INTERVAL_LEVEL)])
        # A review changes only numbers that lay far from their prediction.
        covered &= sample.labels == [history.labels.get(row, np.nan) for row in sample.rows.tolist()]
    elif task.regression and sample.size:
        low, high = fit_conformal(training, base, constrained.predictor).interval(sampled.predicted, INTERVAL_LEVEL).T
        covered = (low <= sample.labels) & (sample.labels <= high)
    target = None if errors_only or target is None else target.resolved(training)
    closeness, residuals, plain_residuals = None, np.zeros(0), np.zeros(0)
    if task.regression:
        if len(pool) > 1 and not errors_only:
            closeness = pair_rule(target) or MetricFairness().resolved(training)
        trained = models.left_out if is_left_out else models.scored(training.rows)
        residuals = trained.predicted - training.labels
        plain_residuals = residuals if trained.plain is None else trained.plain - training.labels
    return AuditData(
        pool=pool,
        task=task,
        target=target,
        closeness=closeness,
        on_pool=on_pool,
        out_of_sample=_post_stratified(pool, Predictions.of(pool, rows, predicted)),
        reserve=reserve,
        sampled=sampled,
        sample=sample,
        se_inflation=se_inflation_for(len(rows_of_same_people(pool, training.rows)) / len(pool)),
        optimism=constrained.optimism,
        train_residuals=residuals,
        plain_residuals=plain_residuals,
        uneven_skipping=uneven_skipping(training, history),
        is_left_out=is_left_out,
        unused_labels=held_out.size * is_left_out,
        decision=training.decision,
        is_fitted_to_pool=True,
        reversed_effects=constrained.account.reversed_effects,
        partly_reversed=constrained.account.partly_reversed,
        has_doubtful_labels=task.regression
        and (bool(training.doubts.unexplained.any()) or (not is_left_out and has_doubts(pool, sample, history))),
        proxy=None if errors_only else training.proxy_decisions(on_pool),
        proxy_is_converted=training.proxy is not None and (training.proxy.is_score or training.proxy_line is not None),
        covered=covered,
        label_inflation=max(_LEAST_INFLATION, math.sqrt(1 + models.noise_share / 2)) if is_left_out else 1.0,
        relabelled=relabelled_sample(sample, sampled.auxiliary, history, task),
    )


def _post_stratified(pool: Pool, some: Predictions) -> Predictions:
    """With weights that give each group its true share, since a sample of a large pool keeps small groups whole."""
    if len(some.rows) == len(pool):
        return some
    taken = kish_terms(some.groups, pool.n_groups, None, some.weights)[0]
    scale = np.divide(pool.weighted_terms[0], taken, out=np.zeros_like(taken), where=taken > 0).clip(NEGLIGIBLE)
    return replace(some, weights=pool.weights_of(some.rows) * scale[some.groups])


def has_doubts(pool: Pool, sample: Sample, history: History) -> bool:
    """Whether a number in the sample may be mistyped."""
    if not len(rows := sample.rows[sample.answered]):
        return False
    doubts = find_doubts(pool.take(rows), sample.labels[sample.answered], np.isin(rows, list(history.confirmed)))
    return bool(doubts.unexplained.any())


def auxiliary_from(predicted: NDArray[Any], task: Task) -> Floats | None:
    """What the predictions alone suggest of the labels."""
    if task.regression:
        return None
    n_classes = len(task.classes)
    return np.where(
        predicted[:, None] == np.arange(n_classes), _PRESUMED_RIGHT, (1 - _PRESUMED_RIGHT) / (n_classes - 1)
    )


def from_predictions(
    pool: Pool, task: Task, target: Any, predictions: NDArray[Any], history: History, scores: Floats | None = None
) -> AuditData:
    """The evidence on ``predictions``. The model has seen none of the pool, so all of it is reserve."""
    reserved = np.ones(len(pool), bool)
    sample = Sample.held_out(history.for_audit(), reserved, task).weighted(pool)
    are_probabilities = scores is not None and bool(((scores >= 0) & (scores <= 1)).all())

    def scored(rows: Rows) -> Predictions:
        own = None if scores is None else scores[rows]
        auxiliary = own if are_probabilities else auxiliary_from(predictions[rows], task)
        return Predictions.of(pool, rows, predictions[rows], auxiliary=auxiliary, scores=own)

    return AuditData(
        pool=pool,
        task=task,
        target=target,
        closeness=pair_rule(target),
        on_pool=predictions,
        out_of_sample=Predictions(np.arange(len(pool)), pool.groups, pool.people, predictions, weights=pool.weights),
        reserve=scored(reserve_rows(sample.spoken_for(reserved))),
        sampled=scored(sample.rows),
        sample=sample,
        uneven_skipping=find_uneven_skipping(pool, task, history, predictions.__getitem__),
        has_probabilities=are_probabilities,
        has_doubtful_labels=task.regression and has_doubts(pool, sample, history),
    )
