"""``auto`` for regression: an optimal design that does not trust the model to be right.

A classical optimal design labels extreme rows, which is best if the truth is linear and worse than random if it is
not. Here the truth is a linear part, plus a random curved part, plus noise, and each row is the one that most lowers
the ridge model's expected error over the pool (the all-bias idea of Box and Draper, 1959). With few labels noise
dominates and the rows spread out; with many, curvature does and they come to mirror the pool.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fairpick._validation import check_float
from fairpick.data.block import Block
from fairpick.data.pool import Pool, Rows
from fairpick.history import History
from fairpick.models.logistic import Floats
from fairpick.models.pca import PCA
from fairpick.models.training import TrainingSet
from fairpick.serialization import storable
from fairpick.strategies.base import State
from fairpick.strategies.batch import deduplicate
from fairpick.strategies.random import Random

_REFERENCE_ROWS = 4000
_CANDIDATES = 600
_PICKS_A_DRAW = 20
_MAX_AXES = 48
_BENDS = 192
_SIGNAL = 1.5  # the variance of the linear part that the ridge penalty suits, where that of the noise is 1
_ROUGH = 0.3
_EXTREME = 6  # standard deviations


@storable("robust design")
@dataclass(frozen=True)
class RobustDesign:
    """The rows that most lower the expected error over the pool, allowing for a curved response.

    It reads no label, so one large batch is as good as many small ones. Each pick is the best of some hundreds of
    random candidates, so its cost does not grow with the pool.

    Parameters
    ----------
    curvature : float
        The variance of the curved part of the response, as a multiple of the noise's. 0 is V-optimal design.
    """

    task: ClassVar[str] = "regression"
    curvature: float = 1.0

    def __post_init__(self) -> None:
        check_float(self.curvature, "curvature", 0, np.inf, open_ends="high")

    def select(self, state: State, n: int) -> Rows:
        pool, training = state.pool, state.training
        basis = training.cached(self, lambda: _Basis.fit(pool, self.curvature, training.seed))
        errors = _Errors(basis, pool, np.concatenate([training.rows, state.pending]))
        draws = -(-n // _PICKS_A_DRAW)
        shuffled = deduplicate(pool, state.sample(draws * _CANDIDATES), draws * _CANDIDATES)
        distinct = len(np.unique(pool.take(shuffled).row_hashes()))
        if distinct <= n:
            return Random().select(state, n)
        picked = []
        for draw in range(draws):
            candidates = shuffled[draw:distinct:draws]
            picked.append(candidates[errors.pick(pool.take(candidates), len(range(draw, n, draws)))])
        return np.concatenate(picked)

    def weights(self, training: TrainingSet, ledger: History) -> Floats | None:
        """Rows with an extreme number count only by their share of the pool, or a few would bend the whole fit."""
        low, high, pool_share = training.cached("extremes", lambda: _extremes(training.pool))
        numbers = training.block.numbers
        is_extreme = ((numbers < low) | (numbers > high)).any(axis=1)
        if not is_extreme.any() or is_extreme.mean() <= pool_share:
            return None
        return np.where(is_extreme, pool_share / is_extreme.mean(), 1)


def _extremes(pool: Pool) -> tuple[Floats, Floats, float]:
    """The bounds past which each number is extreme, and the share of rows past any. A rare flag is no outlier."""
    numbers = pool.take(pool.sample(_REFERENCE_ROWS)).numbers
    is_flag = ((numbers == numbers.min(axis=0)) | (numbers == numbers.max(axis=0))).all(axis=0)
    centre, reach = numbers.mean(axis=0), np.where(is_flag, np.inf, _EXTREME * numbers.std(axis=0))
    count = int(np.count_nonzero((np.abs(numbers - centre) > reach).any(axis=1)))
    return centre - reach, centre + reach, max(count, 1) / len(numbers)


@dataclass(frozen=True, eq=False)
class _Basis:
    """The linear features and the curved ones, of which no linear model of the pool explains any part."""

    axes: PCA
    prior: Floats  # the ridge penalty along each axis, and next to none for the intercept
    doubt: float  # how much larger than the penalty assumes the true slopes' variance may be
    bends: Floats
    offsets: Floats
    explained: Floats
    sizes: Floats

    @classmethod
    def fit(cls, pool: Pool, curvature: float, seed: int) -> "_Basis":
        rng = np.random.default_rng(seed)
        block = pool.take(pool.sample(_REFERENCE_ROWS))
        axes = PCA.fit(block, _MAX_AXES)
        features = axes.centred(block)
        prior = np.append(axes.variances.sum() / _SIGNAL / axes.variances, 1e-2)

        # Real responses bend along one column or a few, so most bends involve only those.
        chances = features.var(axis=0) + 1e-12
        columns = rng.choice(len(chances), (3, _BENDS), p=chances / chances.sum())
        bends = np.zeros((len(chances), _BENDS))
        bends[columns, np.arange(_BENDS)] = rng.normal(size=columns.shape) * (
            rng.random(columns.shape) < [[1], [0.6], [0.3]]
        )
        bends /= (features @ bends).std(axis=0) + 1e-9
        offsets = rng.normal(size=_BENDS) * 0.7
        linear, curved = _with_ones(features @ axes.directions), _bent(features @ bends + offsets)
        explained = linear.T @ curved / len(features)
        variances = (curved - linear @ explained).var(axis=0)
        sizes = 1 / np.sqrt(variances + 0.05)
        sizes *= np.sqrt(curvature / (variances @ sizes**2 + 1e-3))
        # Without enough doubt, a rare kind of row would look too unpredictable ever to be worth its first label.
        return cls(axes, prior, 1 + 2 * curvature, bends, offsets, explained, sizes)

    def __call__(self, block: Block) -> tuple[Floats, Floats, Floats]:
        """Each row's linear features, its curved ones, and the variance of its noise."""
        features = self.axes.centred(block)
        linear, curved = _with_ones(features @ self.axes.directions), _bent(features @ self.bends + self.offsets)
        curved = (curved - linear @ self.explained) * self.sizes
        # Where the response may bend most, it is also least predictable.
        return linear, curved, 1 + _ROUGH * np.einsum("ij,ij->i", curved, curved)


class _Errors:
    """The error of the ridge coefficients, as it changes with each labelled row."""

    def __init__(self, basis: _Basis, pool: Pool, rows: Rows) -> None:
        gram, scatter, bias = np.diag(basis.prior), np.diag(basis.doubt * basis.prior), np.zeros_like(basis.explained)
        for start in range(0, len(rows), _REFERENCE_ROWS):
            linear, curved, noise = basis(pool.take(rows[start : start + _REFERENCE_ROWS]))
            gram += linear.T @ linear
            scatter += linear.T * noise @ linear
            bias += linear.T @ curved
        self.basis = basis
        self.inverse = np.linalg.inv(gram)
        self.bias = self.inverse @ bias  # the error that each curved feature causes
        self.covariance = self.inverse @ scatter @ self.inverse + self.bias @ self.bias.T

    def pick(self, block: Block, n: int) -> list[int]:
        """The best ``n`` rows of ``block``, one after another, each taken into the design."""
        linear, curved, noise = self.basis(block)
        own = noise + np.einsum("ij,ij->i", curved, curved)
        picked: list[int] = []
        for _ in range(n):
            # A new label moves the coefficients by gain × surprise.
            pull = linear @ self.inverse
            gain = pull / (1 + _dots(pull, linear))[:, None]
            foreseen = curved @ self.bias.T
            with_error = foreseen - linear @ self.covariance
            surprise = own - _dots(linear, foreseen + with_error)
            change = 2 * _dots(gain, with_error) + surprise * _dots(gain, gain)
            change[picked] = np.inf
            picked.append(best := int(change.argmin()))
            cross = np.outer(gain[best], with_error[best] + surprise[best] / 2 * gain[best])
            self.covariance += cross + cross.T
            self.bias += np.outer(gain[best], curved[best] - linear[best] @ self.bias)
            self.inverse -= np.outer(gain[best], pull[best])
        return picked


def _bent(values: Floats) -> Floats:
    """A quarter each of the columns saturated, kinked, squared, and falling back to 0 as after a typing slip."""
    saturated, kinked, squared, wild = np.array_split(values, 4, axis=1)
    curves = np.tanh(2 * saturated), np.abs(kinked), squared**2 / np.sqrt(1 + squared**2 / 25)
    return np.column_stack([*curves, 3 * wild / (1 + np.square(np.square(wild / 4)))])


def _with_ones(features: Floats) -> Floats:
    return np.column_stack([features, np.ones(len(features))])


def _dots(first: Floats, second: Floats) -> Floats:
    return np.einsum("ij,ij->i", first, second)
