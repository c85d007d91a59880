"""Generalised linear models with a Gaussian prior: the posterior's mode, and Laplace's approximation around it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fairpick.models.logistic import Floats, conjugate_gradients, sigmoid, to_probabilities
from fairpick.models.newton import minimise

_RESIDUAL = 1e-3**0.5  # of the gradient: such a step gains about 99.9% of what an exact one would


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Gaussian with variance ``noise``, or if that is 0, logistic. ``targets`` has shape (rows, outputs)."""

    targets: Floats
    weights: Floats
    noise: float = 0.0

    def log(self, scores: Floats) -> Floats:
        """Each row's log likelihood, unweighted."""
        if self.noise:
            return -((self.targets - scores)[:, 0] ** 2 / self.noise + np.log(self.noise)) / 2
        if scores.shape[1] == 1:
            return (self.targets * scores - np.logaddexp(0, scores))[:, 0]
        scores = scores - scores.max(axis=1, keepdims=True)
        return (self.targets * scores).sum(axis=1) - np.log(np.exp(scores).sum(axis=1))

    def derivatives(self, scores: Floats) -> tuple[Floats, Floats, Callable[[Floats], Floats]]:
        """By score: the gradient, each row's curvature averaged over the outputs, and the exact curvature's product."""
        weights, outputs = self.weights[:, None], scores.shape[1]
        if outputs > 1:
            p = to_probabilities(scores)
            mean = self.weights * (1 - (p**2).sum(axis=1)) / (outputs - 1)
            return weights * (self.targets - p), mean, lambda v: weights * p * (v - (p * v).sum(axis=1, keepdims=True))
        if self.noise:
            gradient, curvature = weights * (self.targets - scores) / self.noise, weights / self.noise
        else:
            p = sigmoid(scores)
            gradient, curvature = weights * (self.targets - p), weights * p * (1 - p)
        return gradient, curvature[:, 0], lambda v: curvature * v

    def information(self, design: Floats, theta: Floats) -> Floats:
        """Fisher's, about the coefficients of one output."""
        scaled = design * np.sqrt(self.derivatives(design @ theta)[1])[:, None]
        return scaled.T @ scaled


@dataclass(frozen=True, eq=False)
class Prior:
    """Gaussian. Its precision is ``dense`` for the first coefficients and ``diagonal`` for the others."""

    mean: Floats
    dense: Floats
    diagonal: Floats

    def __matmul__(self, values: Floats) -> Floats:
        """The precision times ``values``."""
        if not len(self.diagonal):
            return self.dense @ values
        return np.vstack([self.dense @ values[: len(self.dense)], self.diagonal[:, None] * values[len(self.dense) :]])

    def posterior_root(self, information: Floats) -> Floats:
        """R such that R Rᵀ is the posterior's covariance, given the labels' information. Outputs share it."""
        precision, count = information.copy(), len(self.dense)
        precision[:count, :count] += self.dense
        np.einsum("ii->i", precision)[count:] += self.diagonal
        return np.linalg.inv(np.linalg.cholesky(precision).T)


def find_mode(
    design: Any, likelihood: Likelihood, prior: Prior, start: Floats, root: Floats | None, tolerance: float
) -> Floats:
    """Newton's method, until a step promises less than ``tolerance``. A rough posterior ``root`` only speeds it up."""

    def evaluate(theta: Floats) -> tuple[float, Floats]:
        scores, offset = design @ theta, theta - prior.mean
        return np.vdot(offset, prior @ offset) / 2 - likelihood.weights @ likelihood.log(scores), scores

    def curvature(curve: Callable[[Floats], Floats], direction: Floats) -> Floats:
        return design.T @ curve(design @ direction) + prior @ direction

    def step_from(theta: Floats, scores: Floats) -> tuple[Floats, Floats]:
        by_score, _, curve = likelihood.derivatives(scores)
        gradient = prior @ (theta - prior.mean) - design.T @ by_score
        return gradient, conjugate_gradients(partial(curvature, curve), gradient, root, _RESIDUAL)

    return minimise(evaluate, step_from, start, tolerance)
