"""What every model under a group target guarantees, whatever solver found it: it is no worse than a constant."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.errors import TargetUnreachableError
from fairpick.models.logistic import Floats
from fairpick.targets._group.postprocessor import best_class
from fairpick.targets._group.summary import NEARLY_CONSTANT

ROUNDING = 1e-9


def expected_accuracy(proba: Floats, weights: Floats, decisions: NDArray[Any]) -> float:
    """By the probabilities ``proba``, of shape (classes, rows). The rows' ``weights`` sum to 1."""
    return float(weights @ np.take_along_axis(proba, decisions[None], 0)[0])


def constant_accuracy(proba: Floats, weights: Floats) -> float:
    """The expected accuracy of giving everyone the likeliest class."""
    return float((proba @ weights).max())


def require_no_worse_than_constant(target: str, proba: Floats, weights: Floats, decisions: NDArray[Any]) -> None:
    """Refuse decisions that the best constant beats, or that the target alone has made a constant."""
    accuracy, constant = expected_accuracy(proba, weights, decisions), constant_accuracy(proba, weights)
    if accuracy < constant - ROUNDING:
        way = f"with an expected accuracy of {accuracy:.3f}, where giving everyone the same answer has {constant:.3f}"
    elif np.ptp(decisions) == 0 and np.bincount(best_class(proba)).max() < NEARLY_CONSTANT * len(decisions):
        way = "by giving everyone the same answer"
    else:
        return
    raise TargetUnreachableError(
        f"The target ({target}) cannot be met even on the pool, except {way}. "
        "Loosen the target, merge groups, add columns or label more rows."
    )
