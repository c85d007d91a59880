"""The default for classes: typical rows near the fair model's boundary, and of those the most informative."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from fairpick.data.pool import Rows
from fairpick.models.logistic import Floats
from fairpick.serialization import storable
from fairpick.strategies._boundary.herding import herd
from fairpick.strategies._boundary.laplace import greedy_variance_reduction, posterior_covariance
from fairpick.strategies._boundary.objectives import DecisionVariance, GapVariance
from fairpick.strategies._boundary.surrogate import Surrogate
from fairpick.strategies.base import State
from fairpick.strategies.batch import deduplicate
from fairpick.targets.base import evaluated_groups
from fairpick.targets.group import compared_error_rates

_SAMPLE, _CROWD = 4000, 500  # rows that are scored for a slice, and that stand for the aim
_SLICE = 25  # a larger batch is picked in slices
_MAX_TAKEN, _MAX_FEATURES = 1000, 500


@storable("boundary design")
@dataclass(frozen=True)
class BoundaryDesign:
    """Spends labels where the model that meets the target is unsure, without chasing outliers.

    Each round it scores a fresh sample of 4,000 rows, and draws from it a crowd that leans towards close decisions.
    Herding proposes rows that make the labelled set resemble that crowd; of those, it asks for the ones that most
    reduce the posterior variance of the close decisions. Where labels are noisy nearly every decision is close, and
    the picks approach a balanced random sample. Under a target on error rates, half the labels go in the same way to
    estimating the gap. It steers by the default model, whatever the estimator.
    """

    task: ClassVar[str] = "classes"

    def select(self, state: State, n: int) -> Rows:
        guide, picked, target = Surrogate.of(state), np.zeros(0, np.intp), state.target
        plan: list[tuple[int, dict[int | None, list[int]]]] = [(n, {})]
        if (rates := compared_error_rates(target, state.task)) and evaluated_groups(target, state.pool).sum() > 1:
            plan = [((n + state.ledger.rounds % 2) // 2, {}), (n, rates)]
        for total, gap_of in plan:
            while len(picked) < total:
                picked = np.append(picked, _slice(state, guide, picked, min(_SLICE, total - len(picked)), gap_of))
        if len(np.unique(state.pool.take(picked).row_hashes())) == n:
            return picked
        others = state.rng.permutation(np.setdiff1d(state.candidates, picked, assume_unique=True))
        return deduplicate(state.pool, np.append(picked, others), n)


def _slice(state: State, guide: Surrogate, picked: Rows, n: int, gap_of: dict[int | None, list[int]]) -> Rows:
    """``n`` more rows, for accuracy or else for the gap of a target."""
    pool, rng = state.pool, state.rng
    free = state.sample(_SAMPLE + len(picked))
    free = free[~np.isin(free, picked)]
    taken = rng.permutation(np.concatenate([state.training.rows, state.pending, picked]))[:_MAX_TAKEN]
    rows = np.concatenate([free, taken])
    block, groups = pool.take(rows), pool.groups[rows]
    # Taken rows get their share of the sample, so that it stands for the whole pool.
    sampled, done = len(free) + len(taken) * len(free) // len(state.candidates), np.arange(len(free), len(rows))

    proba, scores, constraint_features = guide.read(block, groups)
    aim = (
        DecisionVariance(proba, scores, constraint_features)
        if not gap_of
        else GapVariance(proba, scores, groups, evaluated_groups(state.target, pool), gap_of)
    )
    reference_sample = _draw(aim.worth[:sampled], _CROWD, rng)
    near = np.argsort(rng.exponential(size=len(free)) / aim.worth[: len(free)])[:_CROWD]
    near = near[np.sort(np.unique(block[near].row_hashes(), return_index=True)[1])]
    if len(near) <= n:
        return free[np.append(near, np.setdiff1d(np.arange(len(free)), near))[:n]]

    features = state.training.cached(
        "steering", lambda: pool.take(pool.sample(_SAMPLE)).top_variance_features(_MAX_FEATURES)
    )

    def points(part: NDArray[np.intp]) -> Floats:
        return block[part].dense_columns(features, np.float32) * pool.encoder.distance_scale[features].astype(
            np.float32
        )

    def design(part: NDArray[np.intp]) -> Floats:
        return aim.extend(guide.design(block[part], features), groups[part])

    proposed = near[herd(points(near), points(reference_sample), points(done), aim.proposals * n)]
    covariance = posterior_covariance(design(done), proba[done])
    stakes = aim.stakes(reference_sample, design(reference_sample), covariance)
    return rows[proposed[greedy_variance_reduction(design(proposed), proba[proposed], covariance, stakes, n)]]


def _draw(weights: Floats, size: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Positions in proportion to their weights, by systematic sampling."""
    ends = np.cumsum(weights)
    return np.searchsorted(ends, (np.arange(size) + rng.random()) / size * ends[-1]).clip(max=len(ends) - 1)
