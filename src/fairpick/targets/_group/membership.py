"""Estimating a row's group from its other columns, for rules that may not read the group itself."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.models.additive import LinearSpline, ramp_basis, with_splines
from fairpick.models.logistic import Floats, hessian, newton, sigmoid, with_intercept
from fairpick.serialization import storable

MAX_FEATURES = 400
_FEWEST_ROWS = 10
_NEVER = -30.0  # the logit of a group too rare to model


@storable("group proxy model")
@dataclass(frozen=True, eq=False)
class GroupProxyModel:
    """A logistic model of each group against the rest, piecewise linear in each number.

    The pool has rows to spare for curves, and the better the estimate, the less accuracy a target costs.

    ``coefficients`` has shape (curves + features + 1, groups).
    """

    splines: tuple[LinearSpline, ...]
    coefficients: Floats

    def chances(self, block: Block, shift: Floats | float = 0.0) -> Floats:
        """Shape (groups, rows), summing to 1 for each row. ``shift`` is added to the logits."""
        logits = with_splines(block, self.splines) @ self.coefficients[:-1] + self.coefficients[-1]
        logits = np.ascontiguousarray(logits.T)
        chances = sigmoid(logits + shift) + 1e-12
        return chances / chances.sum(axis=0)


def fit_group_proxy(
    block: Block, groups: NDArray[np.int16], n_groups: int, weights: Floats, repeats: NDArray[np.intp] | int = 1
) -> tuple[GroupProxyModel, Floats]:
    """The model, and how each row's logits, of shape (groups, rows), would shift had it been left out of the fit.

    The shift is one Newton step (Rad and Maleki, 2020). Rows with no group count for nothing. A row whose person has
    ``repeats`` rows is left out with the others, as if they were its copies.
    """
    splines = ramp_basis(block)
    block = with_splines(block, splines)
    features = block.top_variance_features(MAX_FEATURES)
    design = with_intercept(block.dense_columns(features, np.float32))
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
        pull = repeats * weights * np.einsum("ij,ij->i", design @ covariance, design)
        shifts[group] = pull * (fitted[:, 0] - member) / np.maximum(1 - pull * (fitted * (1 - fitted))[:, 0], 0.05)
    if n_groups == 2:
        coefficients[:, 1], shifts[1] = -coefficients[:, 0], -shifts[0]
    return GroupProxyModel(splines, coefficients), shifts


def group_indicators(groups: NDArray[np.int16], n_groups: int) -> Floats:
    """True groups in the shape of :meth:`GroupProxyModel.chances`; all zeros for a row with none."""
    return (groups == np.arange(n_groups)[:, None]).astype(np.float64)
