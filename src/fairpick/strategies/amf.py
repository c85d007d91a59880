"""Algorithm 1 of "Active Approximately Metric-Fair Learning" (Cao and Lan, 2022)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from fairpick.data.plain import storable
from fairpick.data.pool import Rows
from fairpick.errors import FairpickError
from fairpick.metrics.distances import Floats, Space, within
from fairpick.metrics.scan import pair_share, unfair_partners
from fairpick.strategies.base import State
from fairpick.strategies.batch import without_copies
from fairpick.targets.metric import MetricFairness
from fairpick.targets.metric_account import NEARLY_CONSTANT

_SAMPLE_ROWS = 4000
_FIRST_TRY = 512
_SCAN_ROWS = 8192
_TILE_PAIRS = 2**17


@storable("amf")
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
        ``max_share``. A constant meets any target, so this waits for a model that is none, and for more labels than
        features.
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
        radius, tolerance = target.in_force(state.training)
        ruler = state.training.remember(("ruler", repr(target.distance)), lambda: target.ruler(pool))

        def placed(rows: Rows) -> tuple[Space, Floats]:
            return ruler.space(rows), model.predict(pool.take(rows))

        if self.stop and len(state.training.rows) > pool.width:
            space, values = placed(pool.sample(_SAMPLE_ROWS))
            is_flat = values.std() <= NEARLY_CONSTANT * state.training.labels.std()
            if not is_flat and pair_share(unfair_partners(space, values, radius, tolerance)) <= target.max_share:
                return np.zeros(0, np.intp)
        partners = placed(state.training.rows if self.pair_with == "labelled" else state.sample(_SAMPLE_ROWS))

        def qualifying(rows: Rows) -> Rows:
            return rows[_has_unfair_partner(*placed(rows), *partners, radius, tolerance)]

        # The qualifying rows of a random sample are a random sample of all that qualify: mostly a small one will do.
        size = max(_FIRST_TRY, 4 * n)
        while size < len(state.candidates) // 16:
            if len(found := qualifying(state.sample(size))) >= 2 * n:
                return without_copies(pool, found, n)
            size *= 8
        step = min(pool.block_rows, _SCAN_ROWS)
        parts = [qualifying(state.candidates[i : i + step]) for i in range(0, len(state.candidates), step)]
        found, others = state.rng.permutation(np.concatenate(parts)), state.sample(size)
        return without_copies(pool, np.concatenate([found, others[~np.isin(others, found)]]), n)

    def _target(self, state: State) -> MetricFairness:
        training = state.training
        given = state.target if isinstance(state.target, MetricFairness) else MetricFairness()
        radius, tolerance = (
            getattr(self, name) or getattr(given, name) or _setting(training.estimator, name)
            for name in ("radius", "tolerance")
        )
        target = MetricFairness(radius, tolerance, given.max_share, given.distance)
        return target if radius else training.remember(repr(target), lambda: target.settle(state.pool, state.task))


def _setting(estimator: object, name: str) -> float | None:
    """A metric-fair estimator's radius or tolerance. In others, such as nearest neighbours, a radius is no α."""
    return getattr(estimator, name) or None if {"radius", "tolerance"} <= set(dir(estimator)) else None


def _has_unfair_partner(
    space: Space, values: Floats, partners: Space, partner_values: Floats, radius: float, tolerance: float
) -> NDArray[np.bool_]:
    has = np.zeros(len(values), bool)
    possible = np.flatnonzero((values > partner_values.min() + tolerance) | (values < partner_values.max() - tolerance))
    step = max(1, _TILE_PAIRS // len(partners))
    for start in range(0, len(possible), step):
        rows = possible[start : start + step]
        close = within(space[rows].squared_distances(partners), radius)
        own, others = values[rows, None], partner_values
        has[rows] = (close & ((own > others + tolerance) | (own < others - tolerance))).any(axis=1)
    return has
