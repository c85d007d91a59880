"""Which labels would most steady a logistic model's predictions, under its Laplace posterior.

Each row is taken as a contest between its two likeliest classes, so one covariance serves any number of classes.
"""

import numpy as np
from numpy.typing import NDArray

from fairpick.models.logistic import Floats

_INTERCEPT_PENALTY = 0.05  # keeps the posterior proper


def information(proba: Floats) -> Floats:
    """What each row's label tells about its logit; ``proba`` has shape (rows, classes). Of two, p(1 − p)."""
    second, first = np.sort(proba, axis=1)[:, -2:].T
    return first * second / (first + second)


def posterior_covariance(design: Floats, proba: Floats) -> Floats:
    """Of the coefficients, after labels on the rows of ``design``, whose last column is the intercept."""
    penalty = np.append(np.ones(design.shape[1] - 1), _INTERCEPT_PENALTY)
    return np.linalg.inv((design.T * information(proba)) @ design + np.diag(penalty))


def greedy_variance_reduction(
    design: Floats, proba: Floats, covariance: Floats, stakes: Floats, n: int
) -> NDArray[np.intp]:
    """Greedily, the ``n`` rows of ``design`` whose labels most reduce the variance of ``stakes @ coefficients``."""
    # An unsure logit teaches less than its mean suggests (MacKay, 1992).
    moderation = 1 / np.sqrt(1 + np.pi / 8 * variances(design, covariance))
    second, first = np.sort(proba, axis=1)[:, -2:].T
    odds = (second / first) ** moderation
    taught = design * (np.sqrt(moderation * odds * (first + second)) / (1 + odds))[:, None]
    reach = taught @ covariance
    shared, effects = reach @ taught.T, reach @ stakes.T
    picked = np.empty(n, np.intp)
    for turn in range(n):
        worth = (effects**2).sum(axis=1) / (1 + shared.diagonal())
        worth[picked[:turn]] = -1
        best = picked[turn] = worth.argmax()
        explained = shared[:, [best]] / (1 + shared[best, best])
        effects, shared = effects - explained * effects[best], shared - explained * shared[best]
    return picked


def variances(rows: Floats, covariance: Floats) -> Floats:
    """Of ``rows @ coefficients``."""
    return np.einsum("ij,ij->i", rows @ covariance, rows).clip(0)
