"""Estimating a row's group from its other columns, for rules that may not read the group itself."""

import dataclasses
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.data.plain import storable
from fairpick.models.logistic import Floats, hessian, newton, sigmoid, with_intercept

MAX_FEATURES = 400
_FEWEST_ROWS = 10
_KNOTS = (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99)  # quantiles
_MAX_CURVED = 30  # numeric features; more than this are an embedding or already dummy-coded
_NEVER = -30.0  # the logit of a group too rare to model


@storable("membership")
@dataclass(frozen=True, eq=False)
class Membership:
    """A logistic model of each group against the rest, piecewise linear in each number.

    The pool has rows to spare for curves, and the better the estimate, the less accuracy a target costs.

    Attributes
    ----------
    ramps : array of shape (ramps, 3)
        A numeric feature's position, and the values between which an added feature rises from 0 to 1.
    coefficients : array of shape (ramps + features + 1, groups)
    """

    ramps: Floats
    coefficients: Floats

    def chances(self, block: Block, shift: Floats | float = 0.0) -> Floats:
        """Shape (groups, rows), summing to 1 for each row. ``shift`` is added to the logits."""
        logits = _with_ramps(block, self.ramps) @ self.coefficients[:-1] + self.coefficients[-1]
        logits = np.ascontiguousarray(logits.T)
        chances = sigmoid(logits + shift) + 1e-12
        return chances / chances.sum(axis=0)


def fit_membership(
    block: Block, groups: NDArray[np.int16], n_groups: int, weights: Floats
) -> tuple[Membership, Floats]:
    """The model, and how each row's logits, of shape (groups, rows), would shift had it been left out of the fit.

    The shift is one Newton step (Rad and Maleki, 2020). Rows with no group count for nothing.
    """
    ramps = _ramps(block)
    block = _with_ramps(block, ramps)
    features = block.liveliest(MAX_FEATURES)
    design = with_intercept(block.some(features, np.float32))
    weights = weights * (groups >= 0) / weights.mean()
    penalty = np.append(np.ones(len(features)), 0.0)
    coefficients, shifts = np.zeros((block.width + 1, n_groups)), np.zeros((n_groups, len(block)))
    for group in range(1 if n_groups == 2 else n_groups):
        member = (groups == group).astype(np.float64)
        if n_groups > 2 and member.sum() < _FEWEST_ROWS:
            coefficients[-1, group] = _NEVER
            continue
        start = np.zeros((design.shape[1], 1))
        start[-1] = np.log((weights @ member + 1) / (weights @ (1 - member) + 1))
        theta = newton(design, member[:, None], weights, penalty, start, tolerance=0.5)
        coefficients[np.append(features, -1), group] = theta[:, 0]
        fitted = sigmoid(design @ theta.astype(np.float32)).astype(np.float64)
        covariance = np.linalg.inv(hessian(design, fitted, weights, penalty)).astype(np.float32)
        pull = weights * np.einsum("ij,ij->i", design @ covariance, design)
        shifts[group] = pull * (fitted[:, 0] - member) / np.maximum(1 - pull * (fitted * (1 - fitted))[:, 0], 0.05)
    if n_groups == 2:
        coefficients[:, 1], shifts[1] = -coefficients[:, 0], -shifts[0]
    return Membership(ramps, coefficients), shifts


def known_membership(groups: NDArray[np.int16], n_groups: int) -> Floats:
    """True groups in the shape of :meth:`Membership.chances`; all zeros for a row with none."""
    return (groups == np.arange(n_groups)[:, None]).astype(np.float64)


def _ramps(block: Block) -> Floats:
    if not 0 < block.numbers.shape[1] <= _MAX_CURVED:
        return np.zeros((0, 3))
    knots = [np.unique(column) for column in np.quantile(block.numbers, _KNOTS, axis=0, method="nearest").T]
    return np.array([(i, *ends) for i, k in enumerate(knots) if len(k) > 2 for ends in pairwise(k)], float).reshape(
        -1, 3
    )


def _with_ramps(block: Block, ramps: Floats) -> Block:
    if len(ramps) == 0:
        return block
    feature, low, high = ramps.astype(np.float32).T
    risen = ((block.numbers[:, feature.astype(np.intp)] - low) / (high - low)).clip(0, 1)
    return dataclasses.replace(block, numbers=np.hstack([risen, block.numbers]))
