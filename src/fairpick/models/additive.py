"""The default classifier under a group target: L2 logistic regression that may bend, with one penalty a column.

A fairness target cancels much of the strongest signal, so decisions come to rest on finer effects. Marginal likelihood
(MacKay, 1992) shrinks the columns and the bends that show no effect, and only those.
"""

from dataclasses import dataclass

import numpy as np

from fairpick.data.block import Block
from fairpick.data.plain import storable
from fairpick.models.curves import Curve, bends, with_curves
from fairpick.models.logistic import Floats, hessian, newton, to_probabilities, with_intercept
from fairpick.models.predictors import LinearClassifier
from fairpick.models.training import Training, fit_default_classifier

_UPDATES = 4
_MAX_COEFFICIENTS = 600
_CURVE_ROWS = 10_000
# Each column's variance leans on one of these, as if on one more coefficient.
_BEND_VARIANCE, _NUMBER_VARIANCE, _LEVEL_VARIANCE, _EXTRA_VARIANCE = 0.05, 0.1, 0.3, 1.0


@storable("additive classifier")
@dataclass(frozen=True, eq=False)
class AdditiveClassifier(LinearClassifier):
    """Logistic regression on the curves, then the features."""

    curves: tuple[Curve, ...]

    def logits(self, block: Block, dtype: type = np.float64) -> Floats:
        return super().logits(with_curves(block, self.curves), dtype)


def fit_additive(training: Training, block: Block | None = None) -> AdditiveClassifier:
    """Fit to the labels. ``block`` may be the labelled rows with one more category, which is never shrunk away.

    With very many coefficients, the result is plain L2 logistic regression.
    """
    pool, n_classes = training.pool, len(training.task.classes)
    plain = training.model if block is None and training.estimator is None else None
    block = training.block if block is None else block
    plain = plain or fit_default_classifier(block, training.labels, n_classes, training.weights)
    if plain.coefficients.size > _MAX_COEFFICIENTS or block.sparse is not None:
        return AdditiveClassifier(plain.seen, n_classes, plain.coefficients, ())

    curves = training.remember("bends", lambda: bends(pool.take(pool.sample(_CURVE_ROWS))))
    outputs, extra = plain.coefficients.shape[1], block.width - pool.width
    design = with_intercept(with_curves(block, curves).dense())
    targets = (training.labels[:, None] == plain.seen[-outputs:]).astype(np.float64)
    weights = np.ones(len(design)) if training.weights is None else training.weights
    _, firsts, sources = np.unique(pool.encoder.sources, return_index=True, return_inverse=True)
    column = np.concatenate([len(firsts) + np.arange(len(curves)), sources])
    usual = np.where(firsts < block.numbers.shape[1], _NUMBER_VARIANCE, _LEVEL_VARIANCE)
    usual = np.append(usual, np.full(len(curves), _BEND_VARIANCE))

    penalty = np.concatenate([np.ones(len(column)), np.full(extra, 1 / _EXTRA_VARIANCE), [0.0]])
    theta = newton(design, targets, weights, penalty, np.pad(plain.coefficients, ((len(curves), 0), (0, 0))), 1e-2)
    for _ in range(_UPDATES):
        curvature = hessian(design, to_probabilities(design @ theta)[:, -outputs:], weights, penalty)
        uncertainty = np.linalg.inv(curvature).diagonal().reshape(outputs, -1)
        determined = np.bincount(column, (1 - uncertainty * penalty).sum(axis=0)[: len(column)])
        variance = (np.bincount(column, (theta[: len(column)] ** 2).sum(axis=1)) + usual) / (determined + 1)
        penalty[: len(column)] = 1 / variance[column]
        theta = newton(design, targets, weights, penalty, theta, 1e-2)
    return AdditiveClassifier(plain.seen, n_classes, theta, curves)
