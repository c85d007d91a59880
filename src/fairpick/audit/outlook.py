"""What further labels are likely to buy, by preposterior analysis of the default model."""

import math
from dataclasses import dataclass

import numpy as np

from fairpick.audit.result import Audit
from fairpick.metrics.registry import metric
from fairpick.models.logistic import Floats, to_probabilities
from fairpick.models.training import TrainingSet

_ROWS, _DRAWS = 1000, 8
_LEARNABLE = 0.6  # of the posterior variance; the rest lies where the prior outweighs any few hundred labels


@dataclass(frozen=True)
class Outlook:
    """What ``labels`` more are likely to buy.

    Attributes
    ----------
    metric, gain : str and float, or None
        By how much the plain model's AUC or accuracy should rise, or its RMSE fall. None for a user's estimator.
    figure : str
        The audit's main figure.
    width, width_after : float or None
        Of that figure's interval; None while it is unknown.
    """

    labels: int
    metric: str | None
    gain: float | None
    figure: str
    width: float | None
    width_after: float | None

    def __str__(self) -> str:
        parts = []
        if self.metric is not None and self.gain is not None:
            verb, measure = "raise" if metric(self.metric).higher_is_better else "lower", metric(self.metric)
            size = f"about {measure.format(self.gain)}" if self.gain >= 5e-4 or verb == "lower" else "under 0.001"
            parts.append(f"{verb} the {measure.in_text} by {size}")
        if self.width is not None and self.width_after is not None:
            now, after = (metric(self.figure).format(width, self.width) for width in (self.width, self.width_after))
            parts.append(f"narrow the interval of the {metric(self.figure).in_text} from {now} to {after} wide")
        return f"The next {self.labels:,} labels are likely to {', and to '.join(parts)}." if parts else ""


def outlook(audit: Audit, training: TrainingSet | None, labelled: int, more: int) -> Outlook:
    """For ``more`` labels after so many ``labelled``, which divide between training and a hold-out as those did."""
    growth, figure = more / max(labelled + more, 1), audit.achievement[0]
    name, gain = (None, None) if training is None or training.estimator is not None else _gain(training, growth)
    width = audit[figure].width if audit[figure].known else None
    return Outlook(more, name, gain, figure, width, width and width * math.sqrt(1 - growth))


def _gain(training: TrainingSet, growth: float) -> tuple[str, float]:
    """New labels move each score by the part of its variance that they resolve. The gain is that of following them."""
    posterior, block = training.posterior, training.pool.take(training.pool.sample(_ROWS))
    variance = posterior.variance(block)
    resolved = _LEARNABLE * growth * variance
    if training.task.regression:
        error = posterior.noise + float(variance.mean())
        return "rmse", math.sqrt(error) - math.sqrt(error - resolved.mean())
    scores = np.tile(posterior.scorecard.scores(block), (_DRAWS, 1))
    moves = np.tile(np.sqrt(resolved), _DRAWS)[:, None] * np.random.default_rng(0).normal(size=scores.shape)
    chances = to_probabilities(scores + moves)
    if scores.shape[1] > 1:
        return "accuracy", float((chances.max(axis=1) - chances[np.arange(len(scores)), scores.argmax(axis=1)]).mean())
    return "auc", _expected_auc(chances[:, 1], chances[:, 1]) - _expected_auc(scores[:, 0], chances[:, 1])


def _expected_auc(scores: Floats, chances: Floats) -> float:
    ordered = chances[np.argsort(scores, kind="stable")]
    return float(ordered @ (np.cumsum(1 - ordered) - (1 - ordered) / 2) / (ordered.sum() * (1 - ordered).sum()))
