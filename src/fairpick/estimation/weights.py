"""The weights that undo an adaptive random draw."""

import numpy as np
from numpy.typing import NDArray


def lure_weights(chance: NDArray[np.float64], among: NDArray[np.float64], size: float) -> NDArray[np.float64]:
    """How many of ``size`` rows each draw stands for. Draws from ``among`` equally many rows are one batch.

    Each batch gives an unbiased estimate for the rows that were left at that moment, whatever aimed it. These are the
    weights of Farquhar, Gal and Rainforth's LURE, which combine those estimates and level out as the rows run out.
    """
    _, batch, counts = np.unique(among, return_inverse=True, return_counts=True)
    unseen = ((size - len(chance)) / np.maximum(among - counts[batch], 1)).clip(0, 1)
    return (1 + unseen * (1 / (chance * among) - 1)) * size / max(len(chance), 1)
