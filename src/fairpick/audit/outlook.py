"""What further labels are likely to buy, by preposterior analysis of the default model."""

import math
from dataclasses import dataclass

import numpy as np

from fairpick.audit.data import HELD_OUT
from fairpick.audit.result import Audit
from fairpick.models.decision.thresholds import class_scores, decide
from fairpick.models.logistic import to_probabilities
from fairpick.models.training import TrainingSet
from fairpick.targets.classification.decision import rule_of

_ROWS, _DRAWS = 1000, 8  # a judgement: 8,000 simulated scores are enough for a rough forecast
_LEARNABLE = 0.6  # of the posterior variance; the rest lies where the prior outweighs any few hundred labels
# Labels are worth buying if they should remove this share of the model's error. It is a convention: at an accuracy of
# 0.75 it is a quarter of a point, or 25 better decisions in 10,000.
_WORTHWHILE = 0.01
_LEAST_ERROR = 0.05  # a smaller error rate counts as this, or labels would be worth buying for no visible gain
_NARROWER = 0.9  # where no gain can be forecast, they must narrow the interval by a tenth, which is also a convention


@dataclass(frozen=True)
class Outlook:
    """What ``labels`` more are likely to buy.

    Attributes
    ----------
    metric, gain : str and float, or None
        By how much the plain model should improve in the audit's main figure. None for a user's estimator.
    is_worth_buying : bool
        Whether that gain is over 1% of the model's error or, without one, whether the interval narrows by a tenth.
    figure : str
        The audit's main figure.
    width, width_after : float or None
        Of that figure's interval; None while it is unknown.
    """

    labels: int
    metric: str | None
    gain: float | None
    is_worth_buying: bool
    figure: str
    width: float | None
    width_after: float | None


def outlook(audit: Audit, training: TrainingSet | None, known: int, bought: int, more: int) -> Outlook:
    """The forecast for ``more`` labels, split between training and the hold-out as the ``bought`` ones were."""
    drawn, figure = audit.counts.labelled, audit.achievement[0]
    further = min(more * drawn / bought if drawn else more, audit_rows_left(audit))
    narrowing = math.sqrt(drawn / (drawn + further)) if further else 1.0
    width = width_after = None
    if audit[figure].known:
        width = audit[figure].width
        lasting = 0 if figure == "rmse" else min(audit.counts.unanswered_share, width)
        width_after = lasting + (width - lasting) * narrowing
    if training is None or training.estimator is not None:
        return Outlook(more, None, None, narrowing < _NARROWER, figure, width, width_after)
    now, after = _expected_errors(training, more / (known + bought + more))
    is_worth = now - after > _WORTHWHILE * (now if training.task.regression else max(now, _LEAST_ERROR))
    return Outlook(more, figure, max(now - after, 0), is_worth, figure, width, width_after)


def audit_rows_left(audit: Audit) -> float:
    """How many more rows the audit can draw. Only a hold-out runs out before the pool does."""
    counts = audit.counts
    taken = counts.labelled + counts.skipped + counts.unasked
    return max(counts.reserve - taken, 0) if audit.evidence == HELD_OUT else math.inf


def _expected_errors(training: TrainingSet, growth: float) -> tuple[float, float]:
    """The error that the decision rule aims to lower, now and once the new labels are in.

    New labels move each score at random, by the part of its posterior variance that they resolve. Today's decisions and
    those by the moved scores are both judged by the moved scores' probabilities.
    """
    posterior, block = training.posterior, training.pool.take(training.pool.resample(_ROWS))
    variance = posterior.variance(block)
    resolved = _LEARNABLE * growth * variance
    if training.task.regression:
        error = posterior.noise + float(variance.mean())
        return math.sqrt(error), math.sqrt(error - resolved.mean())
    scores = np.tile(posterior.scorecard.scores(block), (_DRAWS, 1))
    noise = np.random.default_rng(0).normal(size=scores.shape)
    moved = scores + np.tile(np.sqrt(resolved), _DRAWS)[:, None] * noise
    chances, weights = to_probabilities(moved).T, np.full(len(scores), 1 / len(scores))
    rule = rule_of(training, posterior, scores, weights)

    def error_by(some: np.ndarray) -> float:
        biased = class_scores(some) + np.log(rule.costs)[:, None]
        decisions = decide(biased + rule.shift(biased, weights)[:, None])
        for rated in np.flatnonzero(rule.low == rule.high):
            if (is_given := decisions == rated).any():
                return float(1 - chances[rated, is_given].mean())  # one less the precision
        return rule.loss(decisions, chances, weights)

    return error_by(scores), error_by(moved)
