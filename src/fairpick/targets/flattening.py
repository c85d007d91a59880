"""The linear model nearest to given predictions that keeps close rows' predictions together.

Predictions are in units of the tolerance here. The penalty on a close pair is the squared excess of its difference
over a knee just below 1, and its weight is searched until the unfair share, with its margin, meets the target. Few
pairs ever matter, so they are found as needed (cutting planes).
"""

from dataclasses import dataclass

import numpy as np

from fairpick.data.pool import Rows
from fairpick.metrics.distances import Floats, Space
from fairpick.metrics.scan import pair_share, pair_share_error, widest_pairs

# New rows differ from the population as the pool does. For a batch a third the size of the pool, the two errors add up
# to twice the pool's, and 1.65 of those is passed one time in twenty.
_MARGIN = 3.3
_KNEE = 0.8
_COUNTED_PAIRS = 1500  # of the unfair pairs that the target allows; more would add cost and no precision
_PAIRS_A_ROUND = 15_000
_CURVATURE_PAIRS = 1500
_LOG_WEIGHTS = (-22.0, 10.0)
_BISECTIONS = 11


@dataclass(frozen=True, eq=False)
class Flattening:
    """One such problem.

    Attributes
    ----------
    features : array of shape (rows, features)
        Centred, uncorrelated and of variance 1, so that the distance between two models is that of their slopes.
    space : Space
        The same rows, in random order.
    wanted : array of shape (features,)
        The slopes of the plain model.
    radius, max_share : float
    """

    features: Floats
    space: Space
    wanted: Floats
    radius: float
    max_share: float

    def solve(self, stages: list[int]) -> Floats:
        """Slopes that meet the target on the first so many rows, for each of the growing ``stages``."""
        slopes, pairs = self.wanted, np.zeros((2, 0), np.intp)
        for n in stages:
            every = max(1, int(self.max_share * n * (n - 1) / 2 / _COUNTED_PAIRS))
            while True:
                predictions = self.features[:n] @ slopes
                found = widest_pairs(self.space[:n], predictions, self.radius, 0.6, _PAIRS_A_ROUND, every)
                keys = np.union1d(pairs[0] * n + pairs[1], np.minimum(*found) * n + np.maximum(*found))
                pairs = np.array(np.divmod(keys, n))
                if self._bound(predictions, pairs, every) <= self.max_share:
                    break
                slopes = self._search(self.features[:n], pairs, every)
        return slopes

    def _bound(self, predictions: Floats, pairs: Rows, every: int) -> float:
        """The unfair share that new rows are unlikely to pass, if all unfair pairs are among ``pairs``."""
        unfair = pairs[:, np.abs(predictions[pairs[0]] - predictions[pairs[1]]) > 1]
        partners = np.bincount(unfair.ravel(), minlength=len(predictions))
        return every * (pair_share(partners) + _MARGIN * pair_share_error(partners))

    def _search(self, features: Floats, pairs: Rows, every: int) -> Floats:
        """The least penalised slopes that meet the target on these pairs. A constant always does."""
        best = slopes = np.zeros_like(self.wanted)
        low, high = np.array(_LOG_WEIGHTS) + np.log1p(np.linalg.norm(self.wanted))
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            slopes = _minimise(features, pairs, self.wanted, np.exp(middle), slopes)
            # A little to spare, or each round would be undone by the few pairs that it has not seen yet.
            if self._bound(features @ slopes, pairs, every) <= 0.98 * self.max_share:
                best, high = slopes, middle
            else:
                low = middle
        return best


def _minimise(features: Floats, pairs: Rows, wanted: Floats, weight: float, slopes: Floats) -> Floats:
    """Newton's method, from ``slopes``, on |slopes − wanted|² + weight · Σ max(0, |difference| − knee)²."""
    first, second = pairs

    def differences_of(slopes: Floats) -> Floats:
        predictions = features @ slopes
        return predictions.take(first) - predictions.take(second)

    def loss(slopes: Floats, differences: Floats) -> float:
        excess = differences - differences.clip(-_KNEE, _KNEE)
        return float((slopes - wanted) @ (slopes - wanted) + weight * (excess @ excess))

    differences = differences_of(slopes)
    current = loss(slopes, differences)
    for _ in range(50):
        active = np.flatnonzero(np.abs(differences) > _KNEE)
        excess = differences[active] - np.copysign(_KNEE, differences[active])
        pulls = np.bincount(first[active], excess, len(features)) - np.bincount(second[active], excess, len(features))
        gradient = slopes - wanted + weight * (pulls @ features)
        stride = 1 + len(active) // _CURVATURE_PAIRS
        spans = features[first[active[::stride]]] - features[second[active[::stride]]]
        step = -np.linalg.solve(np.eye(len(slopes)) + weight * stride * (spans.T @ spans), gradient)
        change = differences_of(step)
        if np.abs(change).max() < 2e-3:
            return slopes + step
        size = 1.0
        while (tried := loss(slopes + size * step, differences + size * change)) > current and size > 1e-12:
            size /= 3
        slopes, differences, current = slopes + size * step, differences + size * change, tried
    return slopes
