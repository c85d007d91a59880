"""Regression labels that lie far from the rest, and which of them are probably mistyped."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.models.logistic import Floats

Mask = NDArray[np.bool_]

# These limits leave exponential and lognormal samples of 2 to 5,000 labels alone, which a test holds.
_INLIER_SHARE, _FEWEST_INLIERS = 0.75, 5
_FAR, _VERY_FAR = 8, 20  # in root mean square deviations of the nearer labels
_INFLATION = 3  # the outliers' sum of squares, over that of the others
_ALIKE = 2  # labels within this factor of each other's distance from the median are always alike
_TAIL_LEVEL, _COLUMN_LEVEL = 0.01, 0.05  # the conventional significance levels


class Doubts(NamedTuple):
    """Two masks over the labels.

    Attributes
    ----------
    unexplained : bool array
        Outliers that nobody confirmed and no column explains. The owner is asked to check them.
    isolated : bool array
        Those of them that no other label is like. The default model leaves them out.
    """

    unexplained: Mask
    isolated: Mask


def find_doubts(block: Block, labels: Floats, is_confirmed: Mask) -> Doubts:
    """Which of the labels of the rows in ``block`` may be mistyped."""
    if not (is_far := is_outlier(labels)).any():
        return Doubts(is_far, is_far)
    deviations, reach = labels - np.median(labels), _usual_gap(labels[~is_far])
    unexplained, isolated = np.zeros((2, len(labels)), bool)
    for side in (deviations > 0, deviations < 0):
        if (far := is_far & side).any():
            unexplained[far] = ~is_confirmed[far] & ~_are_explained(block, far)
            logs, own = np.sort(np.log(np.abs(deviations[side]))), np.log(np.abs(deviations[far]))
            alike = logs.searchsorted(own + reach, "right") - logs.searchsorted(own - reach)
            isolated[far] = unexplained[far] & (alike == 1)
    # A label can be mistyped among the large ones too.
    among_far = find_doubts(block[is_far], labels[is_far], is_confirmed[is_far])
    unexplained[is_far] |= among_far.unexplained
    isolated[is_far] |= among_far.isolated
    return Doubts(unexplained, isolated)


def is_outlier(labels: Floats) -> Mask:
    """Forward search from the median: the first label far beyond all nearer ones, and those past it.

    They count only if they dominate the variance, and do not simply continue a long tail.
    """
    deviations = np.abs(labels - np.median(labels))
    ranked = np.sort(deviations[deviations > 0])  # a pile of equal labels, such as zeros, says nothing of the scale
    squares = (ranked / ranked.max(initial=0)) ** 2
    nearer = np.arange(1, len(ranked))
    mean_squares = np.cumsum(squares)[:-1] / nearer
    is_far = (squares[1:] > _FAR**2 * mean_squares) & (nearer >= max(_INLIER_SHARE * len(ranked), _FEWEST_INLIERS))
    if is_far.any():
        last = int(is_far.argmax())
        has_break = (ranked[last + 1 :] > _ALIKE * ranked[last:-1]).any()
        inflation = _INFLATION if has_break else 10 * _INFLATION
        if squares[last + 1 :].sum() > max(_VERY_FAR**2, inflation * last) * mean_squares[last]:
            return deviations > ranked[last]
    return np.zeros(len(labels), bool)


def _usual_gap(labels: Floats) -> float:
    """The widest logarithmic gap that the tail of these labels would leave between two neighbours.

    In a Pareto tail the gap below the largest value is exponential, and Hill's estimator (1975) gives its mean.
    """
    deviations = np.abs(labels - np.median(labels))
    logs = np.log(np.sort(deviations[deviations > 0]))
    tail = logs[-int(np.sqrt(len(logs))) - 1 :]
    hill = (tail[1:] - tail[0]).mean() if len(tail) > 1 else 0.0
    return float(max(np.log(_ALIKE), -np.log(_TAIL_LEVEL) * hill))


def _are_explained(block: Block, is_far: Mask) -> Mask:
    """For each outlier, whether others crowd among the rows that share a level with it, or are as extreme in a number.

    It is a binomial test for each column and side, with Bonferroni's correction.
    """
    from scipy.special import bdtrc

    def similar(column: NDArray[Any], values: NDArray[Any]) -> NDArray[np.intp]:
        below, up_to = (np.sort(column).searchsorted(values, side) for side in ("left", "right"))
        return np.array([len(column) - below, up_to] if column.dtype.kind == "f" else [up_to - below])

    p_values = [np.ones((0, np.count_nonzero(is_far)))]
    for column in (*block.codes.T, *block.numbers.T):
        own = column[is_far]
        p_values.append(bdtrc(similar(own, own) - 1, len(own), similar(column, own) / len(column)))
    tests = np.vstack(p_values)
    return tests.min(axis=0, initial=1) < _COLUMN_LEVEL / max(len(tests), 1)
