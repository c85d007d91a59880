"""Platt scaling of a refitted score, to the plain model's probabilities on the pool."""

import numpy as np

from fairpick.models.logistic import Floats, newton, with_intercept


def calibrate(scores: Floats, probabilities: Floats, weights: Floats) -> Floats:
    """The matrix with which ``to_probabilities(with_intercept(scores) @ matrix)`` is calibrated.

    ``scores`` has shape (rows, outputs), and ``probabilities`` (classes, rows). With two classes the result rises.
    """
    outputs, mean = scores.shape[1], weights @ scores
    spread = np.sqrt(weights @ (scores - mean) ** 2) + 1e-12
    design, targets = with_intercept((scores - mean) / spread), probabilities[-outputs:].T
    matrix = newton(design, targets, weights, np.append(np.full(outputs, 1e-7), 0))
    if outputs == 1 and matrix[0, 0] < 1e-3:
        share = weights @ targets[:, 0]
        matrix = np.array([[1e-3], [np.log(share / (1 - share))]])
    return np.vstack([matrix[:-1] / spread[:, None], matrix[-1] - mean / spread @ matrix[:-1]])
