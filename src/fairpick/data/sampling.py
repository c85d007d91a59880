"""Fixed random samples of a table's rows."""

import numpy as np
from numpy.typing import NDArray


def sample_rows(total: int, size: int) -> NDArray[np.intp]:
    """All of ``total`` positions, or a fixed random ``size`` of them, in order."""
    if total <= size:
        return np.arange(total)
    return np.sort(np.random.default_rng(0).choice(total, size, replace=False, shuffle=False))
