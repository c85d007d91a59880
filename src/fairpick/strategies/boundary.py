"""The default for classes: typical rows near the fair model's boundary, and of those the most informative."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from fairpick.data.plain import storable
from fairpick.data.pool import Rows
from fairpick.models.logistic import Floats, with_intercept
from fairpick.strategies.base import State
from fairpick.strategies.batch import without_copies
from fairpick.strategies.guide import Guide
from fairpick.strategies.herding import herd
from fairpick.strategies.variance import decision_stakes, information, lead, most_steadying, posterior_covariance

_SAMPLE, _CROWD = 4000, 500  # rows that are scored for a slice, and that stand for the boundary
_SLICE = 25  # a larger batch is picked in slices
_PROPOSALS = 4  # for each row asked; given more, the variance rule chases rows where the model is wrong
_WIDTH = 0.5  # of the boundary, in probability
_MAX_TAKEN, _MAX_FEATURES = 1000, 500


@storable("boundary design")
@dataclass(frozen=True)
class BoundaryDesign:
    """Spends labels where the model that meets the target is unsure, without chasing outliers.

    Each round it scores a fresh sample of 4,000 rows, and draws from it a crowd that leans towards close decisions.
    Herding proposes rows that make the labelled set resemble that crowd; of those, it asks for the ones that most
    reduce the posterior variance of the close decisions. Where labels are noisy nearly every decision is close, and
    the picks approach a balanced random sample. It steers by logistic regression, whatever the estimator.
    """

    task: ClassVar[str] = "classes"

    def select(self, state: State, n: int) -> Rows:
        guide, picked = Guide.of(state), np.zeros(0, np.intp)
        while len(picked) < n:
            picked = np.append(picked, _slice(state, guide, picked, min(_SLICE, n - len(picked))))
        if len(np.unique(state.pool.take(picked).fingerprints())) == n:
            return picked
        others = state.rng.permutation(np.setdiff1d(state.candidates, picked, assume_unique=True))
        return without_copies(state.pool, np.append(picked, others), n)


def _slice(state: State, guide: Guide, picked: Rows, n: int) -> Rows:
    pool, rng = state.pool, state.rng
    free = state.sample(_SAMPLE + len(picked))
    free = free[~np.isin(free, picked)]
    taken = rng.permutation(np.concatenate([state.training.rows, state.pending, picked]))[:_MAX_TAKEN]
    # Taken rows get their share of the sample, so that it stands for the whole pool.
    rows = np.append(free, taken[: len(taken) * len(free) // len(state.candidates)])
    block = pool.take(rows)
    beliefs, scores, levers = guide.read(block, pool.groups[rows])
    closeness = information(beliefs) * np.exp(-0.5 * (lead(scores) / _WIDTH) ** 2) + 1e-12
    crowd = _draw(closeness, _CROWD, rng)
    near = np.argsort(-closeness[: len(free)] / rng.exponential(size=len(free)))[:_CROWD]
    near = near[np.sort(np.unique(block[near].fingerprints(), return_index=True)[1])]
    if len(near) <= n:
        return rows[np.append(near, np.setdiff1d(np.arange(len(free)), near))[:n]]

    features = state.training.remember("steering", lambda: pool.take(pool.sample(_SAMPLE)).liveliest(_MAX_FEATURES))
    scale, taken_block = pool.encoder.distance_scale[features].astype(np.float32), pool.take(taken)
    at_near, at_crowd, at_taken = (part.some(features, np.float32) for part in (block[near], block[crowd], taken_block))
    proposed = herd(at_near * scale, at_crowd * scale, at_taken * scale, _PROPOSALS * n)
    covariance = posterior_covariance(with_intercept(at_taken), guide.model.probabilities(taken_block))
    stakes = decision_stakes(with_intercept(at_crowd), beliefs[crowd], scores[crowd], levers[crowd], covariance)
    best = most_steadying(with_intercept(at_near[proposed]), beliefs[near[proposed]], covariance, stakes, n)
    return rows[near[proposed[best]]]


def _draw(weights: Floats, size: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Positions in proportion to their weights, by systematic sampling."""
    ends = np.cumsum(weights)
    return np.searchsorted(ends, (np.arange(size) + rng.random()) / size * ends[-1]).clip(max=len(ends) - 1)
