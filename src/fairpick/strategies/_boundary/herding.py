"""Kernel herding (Chen, Welling and Smola, 2010): rows that make the labelled set resemble a wanted crowd."""

import numpy as np
from numpy.typing import NDArray

from fairpick.models.logistic import Floats

_BANDWIDTH = 0.5  # of the median squared distance


def herd(candidates: Floats, reference_sample: Floats, taken: Floats, n: int) -> NDArray[np.intp]:
    """The positions of ``n`` candidates: each near much of ``reference_sample``, and little of ``taken``."""
    to_crowd = _squared_distances(candidates, reference_sample)
    width = _BANDWIDTH * np.median(to_crowd[:50]) + 1e-6
    wanted = np.exp(-to_crowd / width).mean(axis=1)
    covered = np.exp(-_squared_distances(candidates, taken) / width).sum(axis=1)
    lengths = (candidates**2).sum(axis=1)
    picked = np.empty(min(n, len(candidates)), np.intp)
    for turn in range(len(picked)):
        best = picked[turn] = (wanted * (len(taken) + turn + 1) - covered).argmax()
        covered += np.exp(-(lengths + lengths[best] - 2 * candidates @ candidates[best]).clip(0) / width)
        covered[best] = np.inf
    return picked


def _squared_distances(first: Floats, second: Floats) -> Floats:
    return ((first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T).clip(0)
