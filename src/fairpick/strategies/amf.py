"""Algorithm 1 of "Active Approximately Metric-Fair Learning" (Cao and Lan, 2022)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fairpick.data.pool import Rows
from fairpick.errors import FairpickError
from fairpick.metrics.distances import DistanceMetric, Floats, Space, distance_key, within
from fairpick.metrics.pairwise import pair_share, unfair_partners
from fairpick.models.predictors import LinearRegressor
from fairpick.strategies.base import State
from fairpick.strategies.batch import deduplicate
from fairpick.targets.individual.summary import NEARLY_CONSTANT
from fairpick.targets.metric_fairness import MetricFairness, pair_rule

_SAMPLE_ROWS = 4000  # eight million pairs, as in an audit: the work grows with the square
_FIRST_TRY = 512  # a judgement: it finds a small batch if one row in a hundred qualifies
_TILE_PAIRS = 2**17  # 1 MB of distances, which stays in the cache


@dataclass(frozen=True)
class AMF:
    """Random rows among those that are close to a labelled row, yet predicted far from it (Eq. 8).

    Where too few qualify, other random rows fill the batch. The predictions are those of the learner's estimator:
    with :class:`fairpick.models.MetricFairRegressor` this is the paper's method.

    Parameters
    ----------
    pair_with : {"labelled", "unlabelled"}
        The rows among which a partner is sought. Of the unlabelled, at most 4,000 are drawn each round.
    stop : bool
        Whether to ask for no more rows once the estimator's own unfair share on the pool is at most the target's
        ``max_share``. A constant meets any target, so it stops only once the model is not constant, and there are
        more labels than features.
    radius, tolerance : float, optional
        By default those of the learner's target, or else of its estimator, or else derived from the data.
    """

    task: ClassVar[str] = "regression"
    pair_with: str = "labelled"
    stop: bool = False
    radius: float | None = None
    tolerance: float | None = None

    def __post_init__(self) -> None:
        if self.pair_with not in ("labelled", "unlabelled"):
            raise FairpickError(f"pair_with must be 'labelled' or 'unlabelled', got {self.pair_with!r}.")
        MetricFairness(self.radius, self.tolerance)  # checks both

    def select(self, state: State, n: int) -> Rows:
        pool, model, target = state.pool, state.model, self._target(state)
        radius, tolerance = target.resolved_parameters(state.training)
        distance = state.training.cached(("ruler", distance_key(target.distance)), lambda: target.ruler(pool))

        if self.stop and len(state.training.rows) > pool.width:
            rows = pool.sample(_SAMPLE_ROWS)
            values = model.predict(pool.take(rows))
            share = pair_share(unfair_partners(distance.space(rows), values, radius, tolerance))
            if share <= target.max_share and values.std() > NEARLY_CONSTANT * state.training.labels.std():
                return np.zeros(0, np.intp)
        rows = state.training.rows if self.pair_with == "labelled" else state.sample(_SAMPLE_ROWS)
        rule = _Rule(distance, distance.space(rows), model.predict(pool.take(rows)), radius, tolerance)
        found = np.zeros(0, np.intp) if _is_too_flat(model, rule) else _search(state, rule, n)
        if len(found) < 2 * n:
            others = state.sample(_FIRST_TRY + 4 * n)
            found = np.concatenate([found, others[~np.isin(others, found)]])
        return deduplicate(pool, found, n)

    def _target(self, state: State) -> MetricFairness:
        training = state.training
        given = pair_rule(state.target) or MetricFairness()
        radius, tolerance = (
            getattr(self, name) or getattr(given, name) or _setting(training.estimator, name)
            for name in ("radius", "tolerance")
        )
        # A learner's own target always has its radius, so this one is the same for the learner's life.
        radius = radius or training.cached("default radius", lambda: given.validate(state.pool, state.task).radius)
        return MetricFairness(radius, tolerance, given.max_share, given.distance)


def _setting(estimator: object, name: str) -> float | None:
    """A metric-fair estimator's radius or tolerance. In others, such as nearest neighbours, a radius is no α."""
    return getattr(estimator, name) or None if {"radius", "tolerance"} <= set(dir(estimator)) else None


@dataclass(frozen=True, eq=False)
class _Rule:
    """Eq. 8, for given partners and their predictions."""

    distance: DistanceMetric
    partners: Space
    values: Floats
    radius: float
    tolerance: float

    def qualifying(self, rows: Rows, values: Floats) -> Rows:
        """Those of ``rows``, whose predictions are ``values``, that satisfy it."""
        lows, highs = self.values[:, None] - self.tolerance, self.values[:, None] + self.tolerance
        possible = np.flatnonzero((values > highs.min()) | (values < lows.max()))
        found, step = [possible[:0]], max(256, _TILE_PAIRS // len(self.values))
        for start in range(0, len(possible), step):
            part = possible[start : start + step]
            close = within(self.partners.squared_distances(self.distance.space(rows[part])), self.radius)
            near = close.any(axis=0)
            own = values[part[near]]
            found.append(part[near][(close[:, near] & ((own > highs) | (own < lows))).any(axis=0)])
        return rows[np.concatenate(found)]


def _search(state: State, rule: _Rule, n: int) -> Rows:
    """Rows that satisfy the rule, in random order: at least ``n`` that are no copies of each other, or else all.

    Those of a random sample are a random sample of all, so the whole pool is scanned only if few do.
    """
    pool, found, tried, size = state.pool, np.zeros(0, np.intp), 0, max(_FIRST_TRY, 4 * n)
    while tried + size < len(state.candidates) // 4:
        rows = np.sort(state.sample(size))
        found = np.union1d(found, rule.qualifying(rows, state.model.predict(pool.take(rows))))
        if len(found) >= n and len(np.unique(pool.take(found).row_hashes())) >= n:
            return state.rng.permutation(found)
        tried += size
        size = max(size, tried // 2)
    return state.rng.permutation(rule.qualifying(state.candidates, pool.apply(state.model.predict)[state.available]))


def _is_too_flat(model: object, rule: _Rule) -> bool:
    """Whether this is a linear model that cannot change by the tolerance within the radius, so no row qualifies."""
    stretch = rule.distance.stretch
    if not isinstance(model, LinearRegressor) or rule.distance.function or stretch.ndim > 1 or not stretch.all():
        return False
    return bool(np.linalg.norm(model.coefficients[:-1] / stretch) * rule.radius < rule.tolerance)
