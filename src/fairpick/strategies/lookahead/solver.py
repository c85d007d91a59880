"""The coefficients that L2 logistic regression would have after one more label, for thousands of rows at once.

Each refitted model is the current one plus a shift, in coordinates in which the current Hessian is the identity. There
a Newton step with that Hessian, corrected for the new row, is a few matrix products that all models share. Arrays
keep the models on their last axis. ``outputs`` is 1 for two classes, and otherwise the number of classes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.models.logistic import Floats, hessian, newton, sigmoid, to_probabilities
from fairpick.models.training import TrainingSet
from fairpick.strategies.lookahead.objective import Objective

# The length of the last step, in posterior standard deviations, at which a model counts as solved. What is left
# is far less: in single precision, about as much as one row on the boundary.
_TOLERANCE = {"float32": 2e-2, "float64": 1e-8}
_MAX_STEPS = 60  # a judgement; a model that has not settled by then is solved alone
_CACHE_CELLS = 200_000  # under 1 MB in float32, which stays in the cache


@dataclass(frozen=True, eq=False)
class Solver:
    """The labelled rows and their optimum, in the few dimensions that matter.

    A refit stays in the span of the labelled rows and the new row. So the ``design`` has a column for each vector of
    ``basis``, then one for the part of the new row that lies outside it, then the intercept.

    Attributes
    ----------
    basis : array of shape (features, rank)
    design : array of shape (labels, rank + 2)
    targets : array of shape (labels, outputs)
    weights : array of shape (labels,)
    penalty : array of shape (rank + 2,)
    optimum : array of shape (rank + 2, outputs)
    root : array of shape (outputs, rank + 2, unknowns)
        From a shift to the change in the coefficients: a square root of the inverse Hessian.
    """

    objective: Objective
    basis: Floats
    design: Floats
    targets: Floats
    weights: Floats
    penalty: Floats
    optimum: Floats
    root: Floats

    @classmethod
    def of(cls, training: TrainingSet, objective: Objective) -> "Solver":
        model = training.model
        weights = np.ones(len(training.rows)) if training.weights is None else training.weights
        features = training.block.dense()[weights > 0]
        targets = _indicators(len(model.seen))[np.searchsorted(model.seen, training.labels[weights > 0])]
        weights = weights[weights > 0]
        used = np.flatnonzero(features.any(axis=0))
        basis = np.zeros((features.shape[1], min(len(used), len(features))))
        basis[used] = np.linalg.qr(features[:, used].T)[0] if len(used) > len(features) else np.eye(len(used))
        design = np.column_stack([features @ basis, np.tile([0.0, objective.has_intercept], (len(features), 1))])
        penalty = np.append(np.full(basis.shape[1] + 1, 1 / objective.C), objective.intercept_penalty)
        outputs = targets.shape[1]
        optimum = newton(design, targets, weights, penalty)  # an estimator may stop short of it
        curvature = hessian(design, _probabilities((design @ optimum).T).T, weights, penalty)
        if outputs > 1:  # a common shift of the intercepts changes nothing: keep it small
            curvature[len(penalty) - 1 :: len(penalty), len(penalty) - 1 :: len(penalty)] += 1
        root = np.linalg.inv(np.linalg.cholesky(curvature)).T.reshape(outputs, len(penalty), -1)
        return cls(objective, basis, design, targets, weights, penalty, optimum, root)

    @property
    def outputs(self) -> int:
        return self.targets.shape[1]

    @property
    def coefficients(self) -> Floats:
        """The current model, of shape (outputs, features + 1), the intercept last."""
        return np.vstack([self.basis @ self.optimum[:-2], self.optimum[-1]]).T

    def place(self, columns: Floats) -> tuple[Floats, Floats]:
        """Rows, given as (features, rows), in the design's terms; and the unit vector of their part outside it."""
        basis = self.basis.astype(columns.dtype)
        placed = np.empty((len(self.penalty), columns.shape[1]), columns.dtype)
        if basis.shape[1] < len(self.design):  # the basis is the features that labelled rows have
            used = np.flatnonzero(basis.any(axis=1))
            placed[:-2], outside = columns[used], columns.copy()
            outside[used] = 0
        else:
            outside = columns - basis @ np.matmul(basis.T, columns, out=placed[:-2])
        placed[-2], placed[-1] = np.sqrt(_dot(outside, outside)), self.objective.has_intercept
        outside /= np.maximum(placed[-2], 1e-20)
        return placed, outside

    def slopes(self, placed: Floats) -> Floats:
        """How each row's logits change with the shift: shape (outputs, unknowns, rows)."""
        return self.root.astype(placed.dtype).transpose(0, 2, 1) @ placed

    def refit(self, block: Block, out: Floats) -> Floats:
        """Write the model for each class and row to ``out``, of shape (classes, rows, outputs, features + 1).

        Returns their distances from the current model in the Hessian's norm, of shape (classes, rows).
        """
        dtype = out.dtype
        placed, outside = self.place(np.ascontiguousarray(block.dense(dtype).T))
        indicators = _indicators(max(self.outputs, 2)).astype(dtype)
        targets = np.repeat(indicators.T, len(block), axis=1)
        logits = np.tile(self.optimum.T.astype(dtype) @ placed, len(indicators))
        slopes = np.tile(self.slopes(placed), len(indicators))
        with np.errstate(all="ignore"):  # a model that diverges is found, and solved alone
            shifts, stragglers = _solve(self._gradient, logits, slopes, targets)
        for model in stragglers:
            shifts[:, model] = self._solve_alone(placed[:, model % len(block)], targets[:, model])
        by_class = shifts.T.reshape(*out.shape[:2], -1)
        for output, (change, current) in enumerate(zip(self._change, self.coefficients.astype(dtype), strict=True)):
            coefficients = np.matmul(by_class, change.astype(dtype), out=out[:, :, output])
            coefficients += current
            coefficients[..., :-1] += by_class @ self.root[output, -2, :, None].astype(dtype) * outside.T
        return np.sqrt(_dot(shifts, shifts)).reshape(out.shape[:2])

    @cached_property
    def _change(self) -> Floats:
        """From a shift to the change in the coefficients within the basis: (outputs, unknowns, features + 1)."""
        return np.concatenate([self.basis @ self.root[:, :-2], self.root[:, -1:]], axis=1).swapaxes(1, 2)

    @cached_property
    def _gradient(self) -> "_Gradient":
        """The gradient of the current objective as a function of the shift."""
        slopes = self.design @ self.root
        weighted = (slopes * self.weights[:, None]).reshape(-1, slopes.shape[2]).T
        root = self.root.reshape(-1, slopes.shape[2])
        penalised = root.T * np.tile(self.penalty, self.outputs)
        forward = np.column_stack([slopes.reshape(-1, slopes.shape[2]), (self.design @ self.optimum).T.ravel()])
        offset = penalised @ self.optimum.T.ravel() - weighted @ self.targets.T.ravel()
        if self.outputs == 1:  # sigmoid(z) = (1 + tanh(z / 2)) / 2, with the constants folded into the matrices
            forward, weighted, offset = forward / 2, weighted / 2, offset + weighted.sum(axis=1) / 2
        backward = np.column_stack([weighted, penalised @ root, offset])
        return _Gradient(forward, backward, self.outputs)

    def _solve_alone(self, row: Floats, target: Floats) -> Floats:
        """One shift by damped Newton steps, which always converge."""
        design, targets = np.vstack([self.design, row]), np.vstack([self.targets, target])
        optimum = newton(design, targets, np.append(self.weights, 1), self.penalty, self.optimum, 1e-12)
        return np.linalg.solve(self.root.reshape(optimum.size, -1), (optimum - self.optimum).T.ravel())


@dataclass(frozen=True, eq=False)
class _Gradient:
    """Two matrix products with the link function between them, on as many models as fit the cache."""

    forward: Floats
    backward: Floats
    outputs: int

    def __call__(self, shifts: Floats) -> Floats:
        gradient, cut = np.empty_like(shifts), len(self.forward)
        forward, backward = self.forward.astype(shifts.dtype), self.backward.astype(shifts.dtype)
        size = min(shifts.shape[1], max(128, _CACHE_CELLS // self.backward.shape[1]))
        buffer = np.empty(self.backward.shape[1] * size, shifts.dtype)
        for start in range(0, shifts.shape[1], size):
            part = shifts[:, start : start + size]
            stacked = buffer[: self.backward.shape[1] * part.shape[1]].reshape(-1, part.shape[1])
            stacked[cut:-1], stacked[-1] = part, 1
            logits = np.matmul(forward, stacked[cut:], out=stacked[:cut])
            if self.outputs == 1:
                np.tanh(logits, out=logits)
            else:
                logits[:] = _probabilities(logits.reshape(self.outputs, -1)).reshape(logits.shape)
            np.matmul(backward, stacked, out=gradient[:, start : start + size])
        return gradient


def _solve(gradient: _Gradient, logits: Floats, slopes: Floats, targets: Floats) -> tuple[Floats, NDArray[np.intp]]:
    """The shift of each model, whose new row has these logits, slopes and targets; and the models left unsolved."""
    leverage = np.einsum("apm,bpm->abm", slopes, slopes)
    shifts = _along(slopes, _first_pull(logits, leverage, targets))
    solved, active = np.empty_like(shifts), np.arange(shifts.shape[1])
    tolerance = _TOLERANCE[shifts.dtype.name] ** 2
    last_step: Floats | None = None
    last_reached: Floats | None = None
    for _ in range(_MAX_STEPS):
        step = gradient(shifts)
        fitted = _probabilities(logits + np.einsum("apm,pm->am", slopes, shifts))
        change = np.einsum("apm,pm->am", slopes, step)
        step += _along(slopes, _pull(fitted, leverage, fitted - targets, change))
        length = _dot(step, step)
        shifts = reached = shifts - step
        if last_step is not None and last_reached is not None:  # Anderson mixing: a secant for the changed Hessian
            last_step -= step
            last_reached -= reached
            last_reached *= np.clip(_dot(step, last_step) / (_dot(last_step, last_step) + 1e-30), -0.9, 4) * -1
            shifts = np.add(reached, last_reached, out=last_reached)
        last_step, last_reached = step, reached
        is_done = length < tolerance
        if 4 * np.count_nonzero(is_done) >= len(active):  # dropping models costs a copy of the rest
            solved[:, slice(None) if len(active) == solved.shape[1] else active] = shifts  # a slice is far quicker
            kept = np.flatnonzero(~is_done)
            if not len(kept):
                return solved, kept
            active = active[kept]
            shifts, last_step, last_reached, logits, slopes, targets, leverage = (
                values.take(kept, axis=-1) for values in (shifts, step, reached, logits, slopes, targets, leverage)
            )
    return solved, active


def _first_pull(logits: Floats, leverage: Floats, targets: Floats) -> Floats:
    """The new row's residual if the other rows' loss were quadratic: r = target − p(logits + leverage · r).

    Newton's method starts from even odds, the inflection of the curve, from where it cannot overshoot.
    """
    reached = np.zeros_like(logits)
    for _ in range(5):
        fitted = _probabilities(reached)
        pull = _pull(fitted, leverage, targets - fitted, logits - reached)
        reached = logits + _times(leverage, pull)
    return pull


def _pull(fitted: Floats, leverage: Floats, residual: Floats, change: Floats) -> Floats:
    """(I + S · leverage)⁻¹ (residual − S · change), where S is the curvature of the new row's loss."""
    if len(fitted) == 1:
        curvature = fitted * (1 - fitted)
        return (residual - curvature * change) / (1 + curvature * leverage[0])
    identity = np.eye(len(fitted))  # in double precision, or a great leverage would swallow it
    curvature = fitted[:, None] * (identity[:, :, None] - fitted)
    matrices = np.nan_to_num(np.einsum("abm,bcm->mac", curvature, leverage)) + identity
    return np.linalg.solve(matrices, (residual - _times(curvature, change)).T[:, :, None])[:, :, 0].T.astype(
        fitted.dtype
    )


def _indicators(n_classes: int) -> Floats:
    return np.eye(n_classes)[:, int(n_classes == 2) :]


def _probabilities(logits: Floats) -> Floats:
    """Softmax along the first axis, or the sigmoid of a single output."""
    return sigmoid(logits) if len(logits) == 1 else to_probabilities(logits.T).T


def _dot(left: Floats, right: Floats) -> Floats:
    return np.einsum("pm,pm->m", left, right)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("abm,bm->am", matrices, vectors)


def _along(slopes: Floats, pull: Floats) -> Floats:
    return slopes[0] * pull if len(pull) == 1 else np.einsum("apm,am->pm", slopes, np.ascontiguousarray(pull))
