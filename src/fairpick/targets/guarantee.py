"""What every model under a group target guarantees, whatever solver found it: it is no worse than a constant."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.errors import TargetUnreachableError
from fairpick.models.group_rule import best_class
from fairpick.models.logistic import Floats
from fairpick.targets.group_account import NEARLY_CONSTANT

ROUNDING = 1e-9


def expected_accuracy(beliefs: Floats, weights: Floats, decisions: NDArray[Any]) -> float:
    """By the probabilities ``beliefs``, of shape (classes, rows). The rows' ``weights`` sum to 1."""
    return float(weights @ np.take_along_axis(beliefs, decisions[None], 0)[0])


def constant_accuracy(beliefs: Floats, weights: Floats) -> float:
    """The expected accuracy of giving everyone the likeliest class."""
    return float((beliefs @ weights).max())


def require_no_worse_than_constant(target: str, beliefs: Floats, weights: Floats, decisions: NDArray[Any]) -> None:
    """Refuse decisions that the best constant beats, or that the target alone has made a constant."""
    accuracy, constant = expected_accuracy(beliefs, weights, decisions), constant_accuracy(beliefs, weights)
    if accuracy < constant - ROUNDING:
        way = f"with an expected accuracy of {accuracy:.3f}, where giving everyone the same answer has {constant:.3f}"
    elif np.ptp(decisions) == 0 and np.bincount(best_class(beliefs)).max() < NEARLY_CONSTANT * len(decisions):
        way = "by giving everyone the same answer"
    else:
        return
    raise TargetUnreachableError(
        f"The target ({target}) cannot be met even on the pool, except {way}. "
        "Loosen the target, merge groups, add columns or label more rows."
    )
