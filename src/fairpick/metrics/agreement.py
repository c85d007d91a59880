"""Agreement between labellers."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

_IQR_OF_NORMAL = 1.349  # in standard deviations
_TOLERANCE = 0.5  # in standard deviations of the labels: a medium difference, by Cohen's convention


def krippendorff_alpha(units: Iterable[Sequence[float]], *, interval: bool = False) -> float | None:
    """Krippendorff's alpha: 1 for full agreement, 0 for that of chance; None if nothing can be compared.

    Each unit holds the values that different people gave one row: class codes, or with ``interval`` numbers.
    """

    def disagreement(values: Sequence[float]) -> float:
        """Summed over ordered pairs, and divided by the partners that a value has."""
        n = len(values)
        total = 2 * n**2 * np.var(values) if interval else n**2 - (np.unique(values, return_counts=True)[1] ** 2).sum()
        return float(total / (n - 1))

    paired = [unit for unit in units if len(unit) > 1]
    values = [value for unit in paired for value in unit]
    if len(set(values)) < 2:
        return None
    return 1 - sum(map(disagreement, paired)) / disagreement(values)


def tolerance(labels: Sequence[Any]) -> float:
    """How far apart two people's numbers may lie without a dispute. Quartiles keep wild numbers from widening it."""
    if not labels:
        return 0.0
    low, high = np.percentile(labels, [25, 75], method="nearest")
    return _TOLERANCE * float(high - low) / _IQR_OF_NORMAL
