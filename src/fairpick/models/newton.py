"""Newton's method with a backtracking line search (Nocedal and Wright, 2006, chapter 3)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Point = NDArray[np.floating[Any]]

_MAX_STEPS = 100  # convergence is quadratic, so this is reached only if there is no minimum
_LENGTHS = [0.5**halvings for halvings in range(30)]  # down to a billionth of the step
_ARMIJO = 1e-4  # the textbook's constant for a sufficient decrease
_LONGER, _FALLS_SHORT = 1.5, 0.55  # a full step on a quadratic loss gains half of the Newton decrement


def minimise(
    evaluate: Callable[[Point], tuple[float, Any]],
    newton_step: Callable[[Point, Any], tuple[Point, Point]],
    start: Point,
    tolerance: float,
    may_lengthen: bool = False,
) -> Point:
    """The minimum of a convex loss. The search ends after the first step that promises less than ``tolerance``.

    Parameters
    ----------
    evaluate : callable
        Gives the loss at a point, and whatever ``newton_step`` can reuse of its work.
    newton_step : callable
        Given a point and that work, gives the gradient and the step to subtract.
    may_lengthen : bool
        Try longer steps where a full one falls short, as it does far from the optimum of a log loss.
    """
    point, (loss, work) = start, evaluate(start)
    for _ in range(_MAX_STEPS):
        gradient, step = newton_step(point, work)
        gain = float(np.vdot(gradient, step))
        if gain < tolerance:
            return point - step
        for length in _LENGTHS:
            reached, work = evaluate(point - length * step)
            if reached <= loss - _ARMIJO * length * gain:
                break
        else:
            break  # rounding hides any further gain
        if may_lengthen and length == 1 and loss - reached > _FALLS_SHORT * gain:
            while (further := evaluate(point - _LONGER * length * step))[0] < reached:
                length, (reached, work) = _LONGER * length, further
        point, loss = point - length * step, reached
    return point
