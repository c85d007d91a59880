"""A generalised additive model: L2 logistic regression on linear splines, with one penalty a column.

A fairness target cancels much of the strongest signal, so decisions come to rest on finer effects. Marginal likelihood
(MacKay, 1992) shrinks the columns and the bends that show no effect, and only those.
"""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fairpick.data.block import Block
from fairpick.models.logistic import Floats, hessian, newton, to_probabilities, with_intercept
from fairpick.models.predictors import LinearClassifier
from fairpick.models.training import TrainingSet, fit_default_classifier
from fairpick.serialization import storable

_MAX_NUMBERS = 30  # more numeric features than this are an embedding, or dummy-coded already
_LONG = 5000
_RAMP_QUANTILES = (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99)
_RANK_QUANTILES = np.linspace(0, 1, 41)

_UPDATES = 4
_MAX_COEFFICIENTS = 600
_CURVE_ROWS = 10_000
# Each column's variance leans on one of these, as if on one more coefficient.
_BEND_VARIANCE, _NUMBER_VARIANCE, _LEVEL_VARIANCE, _EXTRA_VARIANCE = 0.05, 0.1, 0.3, 1.0


@storable("linear spline")
@dataclass(frozen=True, eq=False)
class LinearSpline:
    """Runs through ``values`` at the ``knots`` of one numeric feature, and is level beyond them."""

    feature: int
    knots: Floats
    values: Floats

    def __call__(self, column: Floats) -> Floats:
        """``np.interp``, whose branching search is several times slower on long columns."""
        knots, values = self.knots, self.values
        if len(knots) == 2:
            (low, high), (first, last) = knots.tolist(), values.tolist()
            return first + ((column - low) * (1 / (high - low))).clip(0, 1) * (last - first)
        if len(column) < _LONG:
            return np.interp(column, knots, values)
        column, passed = column.clip(*knots[[0, -1]].tolist()), np.zeros(len(column), np.uint8)
        for knot in knots[1:-1].tolist():
            passed += (column >= knot).view(np.uint8)
        piece = passed.astype(np.intp)
        return values.take(piece) + (column - knots.take(piece)) * (np.diff(values) / np.diff(knots)).take(piece)


def with_splines(block: Block, splines: tuple[LinearSpline, ...]) -> Block:
    """``block`` with the curves as its first features."""
    if not splines:
        return block
    numbers = np.empty((len(block), len(splines) + block.numbers.shape[1]), np.float32, order="F")
    numbers[:, len(splines) :] = block.numbers
    for i, curve in enumerate(splines):
        numbers[:, i] = curve(numbers[:, len(splines) + curve.feature])
    return dataclasses.replace(block, numbers=numbers)


def ramp_basis(block: Block) -> tuple[LinearSpline, ...]:
    """Several for each number, from 0 to 1 between neighbouring quantiles: for a model with rows to spare."""
    found = _knots(block, _RAMP_QUANTILES)
    return tuple(
        LinearSpline(i, np.array(ends), np.array([0.0, 1.0])) for i, _, knots in found for ends in pairwise(knots)
    )


def rank_basis(block: Block) -> tuple[LinearSpline, ...]:
    """One for each number, its rank less the straight line through it: for a model with few labels."""
    splines = []
    for feature, column, knots in _knots(block, _RANK_QUANTILES):
        if len(np.unique(column)) < 5:
            continue
        column = np.sort(column)
        ranks = (np.searchsorted(column, knots) + np.searchsorted(column, knots, "right")).astype(np.float64)
        ranks /= np.interp(column, knots, ranks).std()
        values = ranks - np.polyval(np.polyfit(column, np.interp(column, knots, ranks), 1), knots)
        if (size := np.interp(column, knots, values).std()) > 0.1:
            splines.append(LinearSpline(feature, knots, values / max(size, 0.5)))
    return tuple(splines)


def _knots(block: Block, quantiles: Floats | tuple[float, ...]) -> Iterator[tuple[int, Floats, Floats]]:
    if block.numbers.shape[1] <= _MAX_NUMBERS:
        for feature, column in enumerate(block.numbers.T.astype(np.float64)):
            if len(knots := np.unique(np.quantile(column, quantiles, method="nearest"))) > 2:
                yield feature, column, knots


@storable("additive classifier")
@dataclass(frozen=True, eq=False)
class AdditiveClassifier(LinearClassifier):
    """Logistic regression on the curves, then the features."""

    splines: tuple[LinearSpline, ...]

    def logits(self, block: Block, dtype: type = np.float64) -> Floats:
        return super().logits(with_splines(block, self.splines), dtype)


def fit_additive(training: TrainingSet, block: Block | None = None) -> AdditiveClassifier:
    """Fit to the labels. ``block`` may be the labelled rows with one more category, which is never shrunk away.

    With very many coefficients, the result is plain L2 logistic regression.
    """
    pool, n_classes = training.pool, len(training.task.classes)
    plain = training.model if block is None and training.estimator is None else None
    block = training.block if block is None else block
    plain = plain or fit_default_classifier(block, training.labels, n_classes, training.weights)
    if plain.coefficients.size > _MAX_COEFFICIENTS or block.sparse is not None:
        return AdditiveClassifier(plain.seen, n_classes, plain.coefficients, ())

    splines = training.cached("bends", lambda: rank_basis(pool.take(pool.sample(_CURVE_ROWS))))
    outputs, extra = plain.coefficients.shape[1], block.width - pool.width
    design = with_intercept(with_splines(block, splines).dense())
    targets = (training.labels[:, None] == plain.seen[-outputs:]).astype(np.float64)
    weights = np.ones(len(design)) if training.weights is None else training.weights
    _, firsts, sources = np.unique(pool.encoder.sources, return_index=True, return_inverse=True)
    column = np.concatenate([len(firsts) + np.arange(len(splines)), sources])
    usual = np.where(firsts < block.numbers.shape[1], _NUMBER_VARIANCE, _LEVEL_VARIANCE)
    usual = np.append(usual, np.full(len(splines), _BEND_VARIANCE))

    penalty = np.concatenate([np.ones(len(column)), np.full(extra, 1 / _EXTRA_VARIANCE), [0.0]])
    theta = newton(design, targets, weights, penalty, np.pad(plain.coefficients, ((len(splines), 0), (0, 0))), 1e-2)
    for _ in range(_UPDATES):
        curvature = hessian(design, to_probabilities(design @ theta)[:, -outputs:], weights, penalty)
        uncertainty = np.linalg.inv(curvature).diagonal().reshape(outputs, -1)
        determined = np.bincount(column, (1 - uncertainty * penalty).sum(axis=0)[: len(column)])
        variance = (np.bincount(column, (theta[: len(column)] ** 2).sum(axis=1)) + usual) / (determined + 1)
        penalty[: len(column)] = 1 / variance[column]
        theta = newton(design, targets, weights, penalty, theta, 1e-2)
    return AdditiveClassifier(plain.seen, n_classes, theta, splines)
