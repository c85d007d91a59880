"""The model against the proxy label, on the same rows of the audit."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from fairpick.audit.data import AuditData
from fairpick.audit.sampling import Sample
from fairpick.data.growth import GrownPool
from fairpick.data.pool import Pool, Rows
from fairpick.data.task import Task
from fairpick.estimation.clusters import among, variance_of_mean
from fairpick.estimation.intervals import Interval, Z
from fairpick.estimation.ppi import UNKNOWN_NUMBER
from fairpick.estimation.totals import Observed, estimate_total, leverage
from fairpick.models.logistic import Floats
from fairpick.questions.improvement import Improvement

_NEGLIGIBLE = 1e-4  # of the greatest weight: ten times the error of a finite difference at a rate of one in a thousand
# A model's excess loss falls as c/n, so that of K refitted folds is too high by c/n/(K − 1), and its loss on its own
# labels too low by 2c/n. Giving the second the share 1/(2K − 1) cancels the two, here for five folds.
_TRAINED_SHARE = 1 / 9


def improvement_intervals(evidence: AuditData) -> tuple[Interval, Interval]:
    """The :class:`Improvement` on new rows: if unanswered rows may hold anything, and if they are like the others."""
    from scipy import sparse

    pool, task, sample = evidence.pool, evidence.task, evidence.sample
    rows, ours, auxiliary = _sample_then_others(evidence)
    at = np.arange(len(sample.rows))
    theirs: Any = np.full(len(rows), np.nan) if evidence.proxy is None else evidence.proxy[rows]
    is_known = ~np.isnan(theirs)
    # On a large pool the total is over a subset, which may lack some of the sample's rows.
    counts = pool.weights_of(rows) * is_known * np.isin(rows, evidence.reserve.rows)
    if not counts.any() or not (is_judged := sample.answered & is_known[at]).any():
        return UNKNOWN_NUMBER, UNKNOWN_NUMBER
    theirs, shares = np.where(is_known, theirs, ours).astype(ours.dtype), counts / counts.sum()
    if task.regression:
        spread = (theirs - ours).std() or 1
        observed = observed_in(sample, pool, task, at, sample.labels[:, None], auxiliary[:, None])
        observed = observed.refined(sparse.csr_array((theirs - ours)[:, None] / spread))
        # The difference of two roots is the difference of the squares over the sum of the roots.
        errors = (np.array([ours, theirs])[:, at] - sample.labels)[:, is_judged]
        roots = np.sqrt(np.average(errors**2, axis=1, weights=sample.weights[is_judged])).sum() or 1
        weights = 2 * (ours - theirs)[:, None] / roots
        by_row = weights[:, 0] * (observed.expected[:, 0] - (ours + theirs) / 2)
        expected = shares @ by_row
    else:
        one_hot = np.eye(len(task.classes))
        observed = observed_in(sample, pool, task, at, one_hot[sample.labels, 1:], auxiliary[:, 1:])
        observed = observed.refined(sparse.csr_array(one_hot[theirs, 1:]))
        truth = np.column_stack([1 - observed.expected.sum(axis=1), observed.expected])
        trained = _TRAINED_SHARE * evidence.is_left_out
        decided = (1 - trained) * one_hot[ours] + trained * one_hot[evidence.on_pool[rows]]
        expected, slopes = Improvement.weights(evidence.aim, truth, decided, one_hot[theirs], shares)
        weights = np.zeros_like(truth)
        for code in np.unique(theirs):
            own = is_known & (theirs == code)
            weights[own] = decided[own] @ slopes[:, :, code].T
        by_row, weights = (weights * truth).sum(axis=1), weights[:, 1:] - weights[:, :1]
        weights[leverage(weights) < _NEGLIGIBLE * np.abs(slopes).max()] = 0
    if not math.isfinite(expected):  # one of the two selects nobody, so it has no precision
        return UNKNOWN_NUMBER, UNKNOWN_NUMBER
    if evidence.is_left_out and not isinstance(pool, GrownPool):  # only later draws could reach added rows
        observed = _favouring_later_draws(observed, sample, leverage(weights[at]))
    pool_variance = variance_of_mean(by_row[counts > 0], among(pool.people, rows[counts > 0]), counts[counts > 0])
    offset = expected - shares @ (weights * observed.expected).sum(axis=1)
    found, if_alike = estimate_total(weights, shares, observed, pool_variance, Z * evidence.label_inflation)
    return found.through(lambda total: total + offset), if_alike.through(lambda total: total + offset)


def observed_in(sample: Sample, pool: Pool, task: Task, at: Rows, outcomes: Floats, auxiliary: Floats) -> Observed:
    outcomes, is_drawn = np.where(sample.answered[:, None], outcomes, np.nan), sample.drawn | sample.is_census
    return Observed(
        at, outcomes, sample.weights, is_drawn, among(pool.people, sample.rows), auxiliary, bool(task.classes)
    )


def _sample_then_others(evidence: AuditData) -> tuple[Rows, Any, Floats]:
    """The rows, the model's predictions for them, and the auxiliary predictions."""
    others = ~np.isin(evidence.reserve.rows, evidence.sample.rows)
    rows, ours, auxiliary = (
        np.concatenate([getattr(evidence.sampled, name), getattr(evidence.reserve, name)[others]])
        for name in ("rows", "predicted", "predicted" if evidence.reserve.auxiliary is None else "auxiliary")
    )
    return rows, ours.astype(np.float64 if evidence.task.regression else np.intp), auxiliary.astype(np.float64)


def _favouring_later_draws(observed: Observed, sample: Sample, reach: Floats) -> Observed:
    """With each draw counted by the root of its place in the campaign, if that raises Kish's effective sample size.

    Every batch stands for the pool by itself, so any fixed weights on the batches are unbiased. Later ones were aimed
    with a model nearer to the final one. In benchmarks/questions.py this saves about a fifth of the variance.
    """
    factors = np.ones(len(reach))
    places = np.sqrt(np.arange(np.count_nonzero(sample.drawn)) + 0.5)
    factors[sample.drawn] = places * len(places) / (places.sum() or 1)
    even, rising = (reach * observed.weights * each for each in (1, factors))
    is_better = rising.sum() ** 2 * (even @ even) > even.sum() ** 2 * (rising @ rising)
    return replace(observed, weights=observed.weights * factors) if is_better else observed
