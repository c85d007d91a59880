"""Regression labels so far from the rest that they are probably mistyped."""

import numpy as np
from numpy.typing import NDArray

from fairpick.models.logistic import Floats

_TRUSTED_PROPORTION, _FEWEST_TRUSTED = 0.75, 5
_FAR, _VERY_FAR = 8, 20  # in root mean square deviations of the nearer labels
# A long tail thins out gradually. Mistyped labels lie beyond a break, or are so many that they swamp the variance.
_BREAK = 2
_INFLATION, _INFLATION_WITHOUT_BREAK = 3, 30  # their sum of squares, over that of the others


def is_outlier(labels: Floats) -> NDArray[np.bool_]:
    """Forward search from the median: the first label far beyond all nearer ones, and those past it.

    They count only if they dominate the variance, so skewed labels keep their tail.
    """
    deviations = np.abs(labels - np.median(labels))
    ranked = np.sort(deviations[deviations > 0])  # a pile of equal labels, such as zeros, says nothing of the scale
    squares = (ranked / ranked.max(initial=0)) ** 2
    nearer = np.arange(1, len(ranked))
    mean_squares = np.cumsum(squares)[:-1] / nearer
    is_far = (squares[1:] > _FAR**2 * mean_squares) & (
        nearer >= max(_TRUSTED_PROPORTION * len(ranked), _FEWEST_TRUSTED)
    )
    if is_far.any():
        last = int(is_far.argmax())
        has_break = (ranked[last + 1 :] > _BREAK * ranked[last:-1]).any()
        inflation = _INFLATION if has_break else _INFLATION_WITHOUT_BREAK
        if squares[last + 1 :].sum() > max(_VERY_FAR**2, inflation * last) * mean_squares[last]:
            return deviations > ranked[last]
    return np.zeros(len(labels), bool)
