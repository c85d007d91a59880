"""Platt scaling (Platt, 1999) of an estimator's left-out scores, with one slope for all classes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairpick.models.logistic import Floats, to_probabilities
from fairpick.models.newton import minimise

_BIAS_PRECISION = 0.25  # of the prior on the mean score's shift: a weak one, with a standard deviation of 2 logits
_TOLERANCE = 1e-10  # of the loss, well above its rounding


class Platt(NamedTuple):
    """Calibrated logits are ``slope × scores + bias``. The slope is positive, so rows keep their order."""

    slope: float
    bias: Floats

    def __call__(self, scores: Floats) -> Floats:
        return self.slope * scores + self.bias


def fit_platt(scores: Floats, labels: NDArray[Any], weights: Floats | None = None) -> Platt:
    """The posterior mode, by Newton's method. ``scores`` has shape (rows, outputs).

    The prior leaves the scores as they are while labels are few. The slope's is a gamma, so no noise can invert it.
    """
    outputs, mean = scores.shape[1], scores.mean(axis=0)
    design = np.dstack([scores - mean, np.broadcast_to(np.eye(outputs), (len(scores), outputs, outputs))])
    targets = np.eye(max(outputs, 2))[labels][:, -outputs:]
    counts = np.ones((len(scores), 1)) if weights is None else weights[:, None]

    def evaluate(theta: Floats) -> tuple[float, Floats | None]:
        if theta[0] <= 0:
            return np.inf, None
        logits = design @ theta
        normaliser = np.logaddexp.reduce(logits, axis=1, initial=0 if outputs == 1 else -np.inf)
        prior = theta[0] - np.log(theta[0]) + _BIAS_PRECISION * ((theta[1:] - mean) ** 2).sum() / 2
        return float(np.vdot(counts, normaliser) - np.vdot(counts * targets, logits) + prior), logits

    def step_from(theta: Floats, logits: Floats) -> tuple[Floats, Floats]:
        fitted = to_probabilities(logits)[:, -outputs:]
        gradient = np.tensordot(counts * (fitted - targets), design)
        gradient += np.append(1 - 1 / theta[0], _BIAS_PRECISION * (theta[1:] - mean))
        weighted = design * fitted[..., None]
        means = weighted.sum(axis=1)
        hessian = np.tensordot(counts[..., None] * weighted, design, ((0, 1), (0, 1))) - (counts * means).T @ means
        return gradient, np.linalg.solve(hessian + np.diag([theta[0] ** -2, *[_BIAS_PRECISION] * outputs]), gradient)

    start = np.append(1 / max(1, np.abs(design[..., 0]).max()), np.zeros(outputs))  # where no probability is extreme
    theta = minimise(evaluate, step_from, start, _TOLERANCE)
    return Platt(float(theta[0]), theta[1:] - theta[0] * mean)
