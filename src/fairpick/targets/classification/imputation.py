"""Standing in for the labels that the pool lacks, where a rate is taken among one true class."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.models.logistic import Floats, newton, to_probabilities

_PENALTY = 0.5  # a weak prior, with a variance of 2 for each coefficient; a judgement


def impute(
    design: Floats,
    groups: NDArray[Any],
    labels: NDArray[Any],
    n_classes: int,
    new_design: Floats,
    new_groups: NDArray[Any],
    weights: Floats | None = None,
) -> Floats:
    """Each new row's chance of each class, shape (classes, rows), by logistic regression on the design and the group.

    It is penalised lightly, unlike the model that predicts. Shrunken chances put too many of a class among the low
    scores of the group that has fewest, so the gap would be overstated, and closing it would open the opposite one.
    """
    seen, width = np.unique(groups[groups >= 0]), design.shape[1]
    known = np.eye(n_classes)[labels][:, int(n_classes == 2) :]
    # The more groups, the more of their differences in few labels are noise.
    penalty = np.append(np.full(width, _PENALTY), np.full(len(seen), _PENALTY * max(len(seen) - 1, 1) ** 2))
    weights = np.ones(len(labels)) if weights is None else weights
    theta = newton(np.hstack([design, groups[:, None] == seen]), known, weights, penalty)
    scores = new_design @ theta[:width] + (new_groups[:, None] == seen) @ theta[width:]
    return np.ascontiguousarray(to_probabilities(scores).T)
