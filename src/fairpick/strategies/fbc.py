"""Fair active learning by covariance (Anahideh, Asudeh and Thirumuruganathan): Equations 4 and 5."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.data.pool import Pool, Rows
from fairpick.models.logistic import Floats, to_probabilities
from fairpick.models.predictors import LinearClassifier
from fairpick.models.training import TrainingSet
from fairpick.strategies.base import State
from fairpick.strategies.batch import spread
from fairpick.strategies.fal import Alpha, alpha_now, checked_alpha, minmax_scale


@dataclass(frozen=True)
class FBC:
    """FAL without the look-ahead: prefers rows that lower the label's covariance with features that predict the group.

    Parameters
    ----------
    alpha : float, "adaptive", list of floats, or function
        The weight of entropy, as in :class:`FAL`.
    """

    alpha: Alpha = 0.6
    task: ClassVar[str] = "classes"
    needs_groups: ClassVar[bool] = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "alpha", checked_alpha(self.alpha))

    def select(self, state: State, n: int) -> Rows:
        alpha = alpha_now(self.alpha, state)
        terms = state.pool.map(partial(_terms, state.model, CovarianceGain.of(state.training)))
        entropies, gains = (np.concatenate(term)[state.available] for term in zip(*terms, strict=True))
        return spread(state, state.candidates, alpha * minmax_scale(entropies) + (1 - alpha) * minmax_scale(gains), n)


@dataclass(frozen=True, eq=False)
class CovarianceGain:
    """How far a new row lowers Σᵢ |θᵢ · cov(S, xᵢ)| · |cov(xᵢ, y)|, the second covariance being over the labels.

    If the row gets class k, term i of output c becomes |``levels[k, c, i]`` + ``slopes[k, c, i]`` · xᵢ|.
    """

    now: float
    levels: Floats
    slopes: Floats

    @classmethod
    def of(cls, training: TrainingSet) -> "CovarianceGain":
        seen, features = training.model.seen, training.block.matrix()
        weights = np.ones(len(training.rows)) if training.weights is None else training.weights
        total, outputs = weights.sum(), seen[int(len(seen) == 2) :]
        indicators = (training.labels == outputs[:, None]) * weights / total
        centre, shares = weights @ features / total, indicators.sum(axis=1)
        covariances = indicators @ features - shares[:, None] * centre
        importance = np.abs(linear_slopes(training).T) * np.abs(group_covariances(training)).mean(0)
        surprise = (seen[:, None] == outputs) - shares
        slopes = total / (total + 1) ** 2 * surprise[:, :, None] * importance
        levels = total / (total + 1) * covariances * importance - slopes * centre
        return cls(float(np.abs(covariances * importance).sum()), levels, slopes)

    def expected(self, block: Block, probabilities: Floats) -> Floats:
        """Each row's gain, averaged over the probabilities, of shape (seen classes, rows)."""
        numeric, coded = block.numbers.shape[1], block.numbers.shape[1] + sum(block.levels)
        levels, slopes = self.levels.astype(np.float32), self.slopes.astype(np.float32)
        at_zero = np.abs(levels).sum(axis=1)
        # A category is 0 or 1, so its term is linear in it, and takes one look-up.
        steps = (np.abs(levels + slopes).sum(axis=1) - at_zero)[:, numeric:coded]
        after = (Block(block.numbers[:, :0], block.codes, block.levels) @ steps.T).T.copy()
        after += at_zero[:, numeric:].sum(axis=1)[:, None]
        numbers = np.ascontiguousarray(block.numbers.T)
        for k, c in np.ndindex(levels.shape[:2]):
            terms = numbers * slopes[k, c, :numeric, None]
            terms += levels[k, c, :numeric, None]
            after[k] += np.abs(terms, out=terms).sum(axis=0)
            if block.sparse is not None:
                cells = block.sparse.tocoo()
                level, slope = levels[k, c, coded + cells.col], slopes[k, c, coded + cells.col]
                after[k] += np.bincount(cells.row, np.abs(level + slope * cells.data) - np.abs(level), len(block))
        return (probabilities * (np.float32(self.now) - after)).sum(axis=0)


def linear_slopes(training: TrainingSet) -> Floats:
    """θ, of shape (features, outputs). A model that is not linear is stood in for by logistic regression."""
    model = training.model
    if isinstance(model, LinearClassifier):
        return model.coefficients[:-1]
    is_linear = hasattr(model.estimator, "coef_") and not hasattr(model.estimator, "kernel")  # an SVC's are by pair
    if is_linear:
        slopes = np.atleast_2d(model.estimator.coef_).T
        return slopes if slopes.shape[1] == 1 or model.names is None else slopes[:, model.names.argsort().argsort()]
    return replace(training, estimator=None).model.coefficients[:-1]


def group_covariances(training: TrainingSet) -> Floats:
    """cov(S, X) on the pool, of shape (groups, features), for each group's indicator."""
    return training.cached("group covariances", partial(_group_covariances, training.pool))


def _group_covariances(pool: Pool) -> Floats:
    sums = sum(pool.map(partial(_group_sums, pool.n_groups), pool.groups))
    sizes = np.bincount(pool.groups[pool.groups >= 0], minlength=pool.n_groups)
    return (sums - np.outer(sizes / sizes.sum(), np.sum(sums, axis=0))) / sizes.sum()


def _group_sums(n_groups: int, block: Block, groups: NDArray[np.int16]) -> Floats:
    return np.array([block[groups == group].sums() for group in range(n_groups)])


def _terms(model: Any, gain: CovarianceGain, block: Block) -> tuple[Floats, Floats]:
    if isinstance(model, LinearClassifier):
        probabilities = to_probabilities(model.logits(block, np.float32)).T
    else:
        probabilities = model.probabilities(block).T[model.seen]
    return -(probabilities * np.log(probabilities + 1e-30)).sum(axis=0), gain.expected(block, probabilities)
