"""Quadratic programs with elastic constraints, by a primal-dual interior-point method."""

import numpy as np

from fairpick.models.logistic import Floats

_STEPS = 60


def elastic_qp(
    inverse: Floats, gradient: Floats, rows: Floats, levels: Floats, bounds: Floats, prices: Floats
) -> tuple[Floats, Floats]:
    """Minimise ``x·Hx/2 − gradient·x + prices · max(0, rows @ x + levels @ v − bounds)`` over x and a free v.

    ``inverse`` is that of H. Returns x and the multipliers, each between 0 and its price.
    """
    free = inverse @ gradient
    # Only the span of the rows matters, and in a whitened basis of it H is the identity.
    root = np.linalg.cholesky(inverse)
    span, reduced = np.linalg.qr((rows @ root).T)
    matrix, bounds = np.hstack([reduced.T, levels]), bounds - rows @ free
    curvature = np.append(np.ones(len(reduced)), np.full(levels.shape[1], 1e-9))
    x, multipliers = np.zeros(len(curvature)), np.minimum(prices / 2, 1)
    slack, excess = 1 + bounds.clip(0), (1 + (-bounds).clip(0)) * multipliers / (prices - multipliers)
    for _ in range(_STEPS):
        room = prices - multipliers
        gap = (multipliers @ slack + room @ excess) / (2 * len(prices))
        if gap < 1e-12:
            break
        weights = 1 / (slack / multipliers + excess / room)
        miss = matrix @ x - bounds + 0.15 * gap * (1 / multipliers - 1 / room)
        scaled = matrix * np.sqrt(weights)[:, None]
        system = scaled.T @ scaled
        system.flat[:: len(x) + 1] += curvature + 1e-14 * system.diagonal()
        step = np.linalg.solve(system, -curvature * x - matrix.T @ (multipliers + weights * miss))
        rise = weights * (miss + matrix @ step)
        to_slack = (0.15 * gap - slack * rise) / multipliers - slack
        to_excess = (0.15 * gap + excess * rise) / room - excess
        fall = np.concatenate([-rise / multipliers, rise / room, -to_slack / slack, -to_excess / excess]).max()
        length = 0.99 / max(fall, 0.99)
        x, multipliers = x + length * step, multipliers + length * rise
        slack, excess = slack + length * to_slack, excess + length * to_excess
    return free + root @ (span @ x[: len(reduced)]), multipliers
