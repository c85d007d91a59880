"""Equation 2 of "Fair Active Learning": entropy against fairness, weighted by α, which may follow a schedule."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from fairpick.data.arguments import number_between
from fairpick.errors import FairpickError
from fairpick.models.logistic import Floats
from fairpick.strategies.base import State

Alpha = float | str | Sequence[float] | Callable[[int, Any], float]

_ADAPTIVE = tuple(tenths / 10 for tenths in range(10, -1, -1))


def checked_alpha(alpha: Any) -> Alpha:
    """``alpha`` as a float, "adaptive", a tuple of floats or a function."""
    if callable(alpha) or (isinstance(alpha, str) and alpha == "adaptive"):
        return alpha
    values = list(alpha) if isinstance(alpha, Iterable) and not isinstance(alpha, str) else None
    if isinstance(alpha, str) or values == []:
        raise FairpickError(
            f"alpha must be a number, 'adaptive', a list of numbers or a function of (spent, budget); got {alpha!r}."
        )
    if values is None:
        return number_between(alpha, "alpha", 0, 1)
    return tuple(number_between(value, "Each alpha", 0, 1) for value in values)


def alpha_now(alpha: Alpha, state: State) -> float:
    """The weight of entropy in this round."""
    spent, budget = state.ledger.spent, state.budget
    if callable(alpha):
        return number_between(alpha(spent, budget), f"alpha({spent}, {budget})", 0, 1)
    if isinstance(alpha, float | int):
        return alpha
    if budget is None:
        raise FairpickError("A schedule for alpha runs over the budget: give the learner a budget.")
    values = _ADAPTIVE if isinstance(alpha, str) else alpha
    if budget < len(values):  # too few rounds for every value: still go from the first to the last
        return values[round(spent * (len(values) - 1) / max(budget - 1, 1))]
    return values[min(spent // (budget // len(values)), len(values) - 1)]


def scaled(values: Floats) -> Floats:
    """From 0 at the least to 1 at the greatest. A term that is constant, but for rounding, is 0."""
    low, high = values.min(), values.max()
    if high - low <= 1e-15 + 16 * np.finfo(values.dtype).eps * abs(high):
        return np.zeros_like(values)
    return (values - low) / (high - low)
