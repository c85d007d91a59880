"""L2 logistic regression by Newton's method.

It solves the problem of scikit-learn's ``LogisticRegression`` to a tight tolerance, several times faster on a few
hundred rows, and without the second that importing scikit-learn costs each command.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.models.newton import minimise

Floats = NDArray[np.floating[Any]]

_MAX_DIRECT = 400  # unknowns, beyond which conjugate gradients beat a factorisation
_TALL = 4  # rows a column; a judgement of when a preconditioner repays its factorisation


def sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def logit(probabilities: Any, least: float = 1e-4) -> Floats:
    """The log odds, of probabilities that are first kept ``least`` away from 0 and 1."""
    inside = np.clip(probabilities, least, 1 - least)
    return np.log(inside / (1 - inside))


def to_probabilities(logits: Floats) -> Floats:
    """Softmax of logits of shape (rows, classes), or the sigmoid of the second of two classes' alone, (rows, 1)."""
    if logits.shape[1] == 1:
        second = sigmoid(logits[:, 0])
        return np.stack([1 - second, second]).T
    by_class = np.ascontiguousarray(logits.T)  # NumPy is slow along a short last axis
    odds = np.exp(by_class - by_class.max(axis=0))
    return (odds / odds.sum(axis=0)).T


def with_intercept(features: Any) -> Any:
    if not isinstance(features, np.ndarray):
        from scipy.sparse import hstack

        return hstack([features, np.ones((features.shape[0], 1))], format="csr")
    return np.column_stack([features, np.ones(len(features), features.dtype)])


def hessian(design: Floats, fitted: Floats, weights: Floats, penalty: Floats) -> Floats:
    """The objective's Hessian, class by class.

    Parameters
    ----------
    design : array of shape (rows, d)
    fitted : array of shape (rows, outputs)
        The probability of each class that has coefficients: of two classes, only the second.
    weights : array of shape (rows,)
    penalty : array of shape (d,)
    """
    d, outputs = design.shape[1], fitted.shape[1]
    if outputs == 1:
        scaled = design * np.sqrt(weights * fitted[:, 0] * (1 - fitted[:, 0])).astype(design.dtype)[:, None]
        matrix = (scaled.T @ scaled).astype(np.float64, copy=False)
    else:
        scaled = ((np.sqrt(weights)[:, None] * fitted)[:, :, None] * design[:, None, :]).reshape(len(design), -1)
        matrix = -(scaled.T @ scaled)
        for k in range(outputs):
            matrix[k * d : (k + 1) * d, k * d : (k + 1) * d] += (design.T * (weights * fitted[:, k])) @ design
    # The small extra term pins the one direction that is free: a common shift of all intercepts.
    matrix.flat[:: len(matrix) + 1] += np.concatenate([penalty] * outputs) + 1e-9
    return matrix


def fit_logistic(
    features: Any,
    codes: NDArray[Any],
    weights: Floats | None = None,
    C: float = 1.0,
    intercept_penalty: float = 0.0,
    tolerance: float = 1e-8,
) -> Floats:
    """Coefficients of shape (features + 1, outputs), the intercept last.

    ``features`` is an array or a CSR matrix. ``codes`` are 0, 1, … with every class present. Two classes have one
    output, and more have one each.
    """
    is_dense = isinstance(features, np.ndarray)
    used = np.flatnonzero(features.any(axis=0)) if is_dense else np.unique(features.indices)
    reduced, basis = features[:, used], None
    if is_dense and len(used) > 1.5 * len(features):  # the solution lies in the span of the rows
        basis, triangle = np.linalg.qr(reduced.T)
        reduced = triangle.T
    count = int(codes.max()) + 1
    targets = np.eye(count)[codes][:, int(count == 2) :]
    penalty = np.append(np.full(reduced.shape[1], 1 / C), intercept_penalty)
    weights = np.ones(len(codes)) if weights is None else weights
    theta = newton(with_intercept(reduced), targets, weights, penalty, tolerance=tolerance)
    coefficients = np.zeros((features.shape[1] + 1, theta.shape[1]))
    coefficients[used] = theta[:-1] if basis is None else basis @ theta[:-1]
    coefficients[-1] = theta[-1]
    return coefficients


def newton(
    design: Floats,
    targets: Floats,
    weights: Floats,
    penalty: Floats,
    start: Floats | None = None,
    tolerance: float = 1e-8,
    bounded_step: Callable[[Floats, Floats, Floats], Floats] | None = None,
) -> Floats:
    """Minimise the weighted log loss plus ``penalty · θ² / 2``; ``targets`` has the shape of ``fitted`` above.

    Stops after the first step that promises to gain less than ``tolerance``. Under constraints,
    ``bounded_step(theta, hessian, gradient)`` gives the step to subtract.
    """
    outputs, wanted = targets.shape[1], weights[:, None] * targets

    def evaluate(theta: Floats) -> tuple[float, Floats]:
        logits = (design @ theta.astype(design.dtype, copy=False)).astype(np.float64, copy=False)
        if outputs == 1:
            normaliser = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
        else:
            top = logits.max(axis=1, keepdims=True)
            normaliser = top + np.log(np.exp(logits - top).sum(axis=1, keepdims=True))
        loss = weights @ normaliser[:, 0] - np.vdot(wanted, logits) + np.vdot(penalty[:, None] * theta, theta) / 2
        return float(loss), np.exp(logits - normaliser)

    theta = np.zeros((design.shape[1], outputs)) if start is None else start
    rows, width = design.shape
    # A preconditioner pays where conjugate gradients will run, on many rows.
    is_tall = isinstance(design, np.ndarray) and width * outputs > _MAX_DIRECT and rows >= _TALL * width
    rough = _preconditioner(design, evaluate(theta)[1], weights, penalty) if is_tall else None

    def step_from(theta: Floats, fitted: Floats) -> tuple[Floats, Floats]:
        residuals = (weights[:, None] * fitted - wanted).astype(design.dtype, copy=False)
        gradient = design.T @ residuals + penalty[:, None] * theta
        if bounded_step is not None:
            return gradient, bounded_step(theta, hessian(design, fitted, weights, penalty), gradient)
        return gradient, _newton_step(design, fitted, weights, penalty, gradient, rough)

    return minimise(evaluate, step_from, theta, tolerance, may_lengthen=bounded_step is None)


def _preconditioner(design: Floats, fitted: Floats, weights: Floats, penalty: Floats) -> Floats:
    """A square root of the inverse of the classes' mean Hessian."""
    from scipy.linalg import solve_triangular

    scaled = design * np.sqrt(weights * (fitted * (1 - fitted)).mean(axis=1)).astype(design.dtype)[:, None]
    gram = scaled.T @ scaled
    rounding = np.finfo(design.dtype).eps * gram.trace()  # which must not make the matrix indefinite
    return solve_triangular(np.linalg.cholesky(gram + np.diag(penalty + 1e-9 + rounding)).T, np.eye(len(gram)))


def _newton_step(
    design: Floats, fitted: Floats, weights: Floats, penalty: Floats, gradient: Floats, rough: Floats | None
) -> Floats:
    if gradient.size <= _MAX_DIRECT and isinstance(design, np.ndarray):
        step = np.linalg.solve(hessian(design, fitted, weights, penalty), gradient.T.ravel())
        return step.reshape(gradient.shape[::-1]).T

    def curvature(direction: Floats) -> Floats:
        change = fitted * (design @ direction.astype(design.dtype))
        change -= fitted * change.sum(axis=1, keepdims=True)
        return design.T @ (weights[:, None] * change).astype(design.dtype) + (penalty[:, None] + 1e-9) * direction

    length = float(np.linalg.norm(gradient))
    return conjugate_gradients(curvature, gradient, rough, min(0.1, length**0.5))  # more exactly as the optimum nears


def conjugate_gradients(
    multiply: Callable[[Floats], Floats], right: Floats, root: Floats | None, tolerance: float
) -> Floats:
    """Solve ``multiply(x) = right`` for a matrix x, to a relative ``tolerance``.

    ``root @ root.T`` is a rough inverse. It preconditions both sides, so the tolerance does not depend on units.
    """
    from scipy.sparse.linalg import LinearOperator, cg

    if root is not None:
        return root @ conjugate_gradients(lambda x: root.T @ multiply(root @ x), root.T @ right, None, tolerance)
    flat = LinearOperator((right.size,) * 2, lambda x: multiply(x.reshape(right.shape)).ravel(), dtype=np.float64)
    return cg(flat, right.ravel(), rtol=tolerance, atol=1e-12, maxiter=200)[0].reshape(right.shape)
