"""Logistic regression with one L2 penalty a column, chosen by marginal likelihood (MacKay, 1992).

A fairness target cancels much of the strongest signal, so decisions come to rest on small coefficients. Shrinking the
columns that show no effect, and only those, keeps noise out of them.
"""

import dataclasses

import numpy as np

from fairpick.models.logistic import hessian, newton, to_probabilities, with_intercept
from fairpick.models.predictors import LinearClassifier
from fairpick.models.training import Training

_UPDATES = 4
_MAX_COEFFICIENTS = 600
# Each column's variance leans on these as if on one more coefficient.
_NUMBER_VARIANCE, _LEVEL_VARIANCE = 0.1, 0.3


def with_column_penalties(training: Training) -> LinearClassifier:
    """The default model, refitted; as it is where there are too many coefficients."""
    model: LinearClassifier = training.model
    if model.coefficients.size > _MAX_COEFFICIENTS:
        return model
    block, theta = training.block, model.coefficients
    design, outputs = with_intercept(block.dense()), theta.shape[1]
    targets = (training.labels[:, None] == model.seen[-outputs:]).astype(np.float64)
    weights = np.ones(len(design)) if training.weights is None else training.weights
    _, firsts, column = np.unique(training.pool.encoder.sources, return_index=True, return_inverse=True)
    usual = np.where(firsts < block.numbers.shape[1], _NUMBER_VARIANCE, _LEVEL_VARIANCE)
    penalty = np.append(np.ones(block.width), 0.0)
    for _ in range(_UPDATES):
        curvature = hessian(design, to_probabilities(design @ theta)[:, -outputs:], weights, penalty)
        uncertainty = np.linalg.inv(curvature).diagonal().reshape(outputs, -1)
        determined = np.bincount(column, (1 - uncertainty * penalty).sum(axis=0)[:-1])
        variance = (np.bincount(column, (theta[:-1] ** 2).sum(axis=1)) + usual) / (determined + 1)
        penalty = np.append(1 / variance[column], 0.0)
        theta = newton(design, targets, weights, penalty, theta, tolerance=1e-4)
    return dataclasses.replace(model, coefficients=theta)
