"""Projection by cutting planes: the nearest linear model that keeps close rows' predictions together.

Predictions are in units of the tolerance here. The penalty on a close pair is the squared excess of its difference
over a knee just below 1, and its weight is searched until the unfair share meets the target. Few pairs ever matter, so
they are found as needed (cutting planes). A fit to the pool's pairs flatters the pool, the more so the more features
there are: so the model is then damped until rows that are held out of the fit meet the target too.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fairpick.data.pool import Rows
from fairpick.metrics.distances import Floats, Space
from fairpick.metrics.pairwise import pair_share, pair_share_error, pair_weights, widest_pairs
from fairpick.models.newton import minimise

# New rows differ from the population as the pool does. For a batch a third the size of the pool, the two errors add up
# to twice the pool's, and two of those are passed about one time in forty.
_MARGIN = 4
_KNEE = 0.8  # of the tolerance; a judgement, so that the penalty acts before a pair is unfair
_FOLDS = 10  # the usual number for cross-validation
_COUNTED_PAIRS = 1500  # of the unfair pairs that the target allows; more would add cost and no precision
_PAIRS_A_ROUND = 15_000  # ten times the counted pairs, so that few rounds are needed
_CURVATURE_PAIRS = 1500  # a judgement: about ten for each of the most axes, as a step needs only a rough Hessian
_SPARE = 0.97  # or each round would be undone by the few pairs that it has not seen yet
_TOLERANCE = 1e-6  # of the loss: a smaller gain moves a typical prediction by under a thousandth of the tolerance

FEWEST_PAIRS = 10  # a share that allows fewer unfair pairs than this cannot be told from chance


@dataclass(frozen=True, eq=False)
class PairwiseProjection:
    """The projection of one base model.

    A set of ``models`` is an array of slopes, of shape (features, 1 + folds): the model, then its refits without each
    fold of the rows.

    Attributes
    ----------
    features : array of shape (rows, features)
        Centred, uncorrelated and of variance 1, so that the distance between two models is that of their slopes.
    space : Space
        The same rows, in random order.
    wanted : array of shape (features,)
        The slopes of the base model.
    radius, max_share : float
    survey : array of shape (rows,) or None
        The rows' survey weights.
    """

    features: Floats
    space: Space
    wanted: Floats
    radius: float
    max_share: float
    survey: Floats | None = None

    def solve(self, stages: list[int]) -> tuple[Floats, Floats] | None:
        """Slopes that meet the target, and each row's prediction when it is held out; None if the base model does.

        It is met on the first so many rows, for each of the growing ``stages``.
        """
        models, pairs = self.wanted[:, None], np.zeros((2, 0), np.intp)
        for n in stages:
            every = _thinning(n, self.max_share)
            while True:
                pairs = _with_widest(pairs, self.space[:n], _predictions(self.features[:n], models), self.radius, every)
                if _meets(_predictions(self.features[:n], models), pairs, self.max_share / every, self.survey):
                    break
                models = self._search(self.features[:n], pairs, _SPARE * self.max_share / every)
        return None if models.shape[1] == 1 else (models[:, 0], _predictions(self.features, models)[1])

    def _search(self, features: Floats, pairs: Rows, limit: float) -> Floats:
        """The least changed models whose unfair share among ``pairs`` is within the limit. A constant's always is."""
        slopes = np.zeros_like(self.wanted)

        def is_heavy_enough(weight: float) -> bool:
            nonlocal slopes
            slopes = _minimise(features, pairs, self.wanted, weight, slopes)
            return _meets([features @ slopes], pairs, limit, self.survey)

        size = 1 + float(np.linalg.norm(self.wanted))
        weight, _ = _bracket(is_heavy_enough, 1e-9 * size, 1e3 * size, 8)
        slopes = _minimise(features, pairs, self.wanted, weight, slopes)
        kept = [pairs[:, (pairs % _FOLDS != fold).all(axis=0)] for fold in range(_FOLDS)]
        heavier = weight * (_FOLDS / (_FOLDS - 1)) ** 2
        models = np.column_stack([slopes, *(_minimise(features, some, self.wanted, heavier, slopes) for some in kept)])

        # Damping spares the directions in which close rows do not differ, such as a category beyond the radius.
        some = pairs[:, :: 1 + pairs.shape[1] // _PAIRS_A_ROUND]
        spans = features[some[0]] - features[some[1]]
        stiffness, directions = np.linalg.eigh(spans.T @ spans)
        stiffness = stiffness.clip(0)[:, None] / (stiffness.max() or 1) + 1e-7
        along = directions.T @ models

        def damped(strength: float) -> Floats:
            return directions @ (along / (1 + strength * stiffness))

        def is_strong_enough(strength: float) -> bool:
            return _meets(_predictions(features, damped(strength)), pairs, limit, self.survey)

        return damped(_bracket(is_strong_enough, 1e-4, 1e12 * size, 11)[1])


def largest_scale(
    space: Space, predictions: list[Floats], radius: float, max_share: float, survey: Floats | None
) -> float:
    """The greatest factor, up to 1, at which a model meets the target: as fitted and, if given, as held out."""
    every = _thinning(len(space), max_share)
    pairs = _with_widest(np.zeros((2, 0), np.intp), space, predictions, radius, every)

    def is_enough(divisor: float) -> bool:
        return _meets([values / divisor for values in predictions], pairs, max_share / every, survey)

    return 1.0 if is_enough(1) else 1 / _bracket(is_enough, 1, 2 * np.ptp(predictions), 16)[1]


def _thinning(n: int, max_share: float) -> int:
    """One pair in so many is counted."""
    return max(1, int(max_share * n * (n - 1) / 2 / _COUNTED_PAIRS))


def _with_widest(pairs: Rows, space: Space, predictions: list[Floats], radius: float, every: int) -> Rows:
    """``pairs``, and the close pairs whose predictions differ most."""
    for values in predictions:
        found, n = widest_pairs(space, values, radius, 0.6, _PAIRS_A_ROUND, every), len(space)
        pairs = np.array(np.divmod(np.union1d(pairs[0] * n + pairs[1], np.minimum(*found) * n + np.maximum(*found)), n))
    return pairs


def _predictions(features: Floats, models: Floats) -> list[Floats]:
    """Those of the model and, if it was fitted to the pairs, each row's by the refit that left it out."""
    values, rows = features @ models, np.arange(len(features))
    return [values[:, 0]] if models.shape[1] == 1 else [values[:, 0].copy(), values[rows, 1 + rows % _FOLDS]]


def _meets(predictions: list[Floats], pairs: Rows, limit: float, survey: Floats | None) -> bool:
    """Whether new rows are likely to keep within the limit, if all unfair pairs are among ``pairs``."""
    n = len(predictions[0])
    weights = pair_weights(survey, slice(n))
    for values, allowed in zip(predictions, (limit, max(limit, 4 * FEWEST_PAIRS / n**2)), strict=False):
        unfair = pairs[:, np.abs(values.take(pairs[0]) - values.take(pairs[1])) > 1]
        partners = np.bincount(unfair.ravel(), None if weights is None else np.tile(weights[unfair].prod(axis=0), 2), n)
        if pair_share(partners) + _MARGIN * pair_share_error(partners) > allowed:
            return False
    return True


def _bracket(is_enough: Callable[[float], bool], low: float, high: float, steps: int) -> tuple[float, float]:
    """Bisection on a logarithmic scale: a value that is too small, and one that is enough."""
    for _ in range(steps):
        middle = np.sqrt(low) * np.sqrt(high)
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return low, high


def _minimise(features: Floats, pairs: Rows, wanted: Floats, weight: float, slopes: Floats) -> Floats:
    """Newton's method, from ``slopes``, on |slopes − wanted|² + weight · Σ max(0, |difference| − knee)², halved."""
    first, second = pairs

    def evaluate(slopes: Floats) -> tuple[float, Floats]:
        predictions = features @ slopes
        differences = predictions.take(first) - predictions.take(second)
        excess = differences - differences.clip(-_KNEE, _KNEE)
        return float((slopes - wanted) @ (slopes - wanted) + weight * (excess @ excess)) / 2, excess

    def step_from(slopes: Floats, excess: Floats) -> tuple[Floats, Floats]:
        active, rows = np.flatnonzero(excess), len(features)
        pulls = np.bincount(first[active], excess[active], rows) - np.bincount(second[active], excess[active], rows)
        gradient = slopes - wanted + weight * (pulls @ features)
        stride = 1 + len(active) // _CURVATURE_PAIRS
        spans = features[first[active[::stride]]] - features[second[active[::stride]]]
        curvature = weight * stride * (spans.T @ spans)
        return gradient, np.linalg.solve(curvature + (1 + 1e-13 * curvature.trace()) * np.eye(len(slopes)), gradient)

    return minimise(evaluate, step_from, slopes, _TOLERANCE)
