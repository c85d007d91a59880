"""Predictors that only older model files hold. Nothing fits them now, and they must decide as they always did."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.errors import FairpickError
from fairpick.models.fourier import Fourier
from fairpick.models.logistic import Floats, sigmoid
from fairpick.models.predictors import LinearClassifier, LinearRegressor, Predictor, ProbabilisticClassifier

_TIE_WEIGHT = 0.01  # as in format 1, whose decisions depend on it
_OWN_WEIGHT = 0.011  # of an estimator's own decision: just more than the tie-breaker has


@dataclass(frozen=True, eq=False)
class LinearSpline:
    """Runs through ``values`` at the ``knots`` of one numeric feature, and is level beyond them."""

    feature: int
    knots: Floats
    values: Floats

    def __call__(self, column: Floats) -> Floats:
        knots, values = self.knots, self.values
        if len(knots) == 2:  # in the column's own precision, as format 1 computed it
            (low, high), (first, last) = knots.tolist(), values.tolist()
            return first + ((column - low) * (1 / (high - low))).clip(0, 1) * (last - first)
        return np.interp(column, knots, values)


def with_splines(block: Block, splines: tuple[LinearSpline, ...]) -> Block:
    """``block`` with the curves as its first features."""
    if not splines:
        return block
    numbers = np.empty((len(block), len(splines) + block.numbers.shape[1]), np.float32, order="F")
    numbers[:, len(splines) :] = block.numbers
    for i, curve in enumerate(splines):
        numbers[:, i] = curve(numbers[:, len(splines) + curve.feature])
    return dataclasses.replace(block, numbers=numbers)


@dataclass(frozen=True, eq=False)
class AdditiveClassifier(LinearClassifier):
    """Logistic regression on the curves, then the features."""

    splines: tuple[LinearSpline, ...]

    def logits(self, block: Block, dtype: type = np.float64) -> Floats:
        return super().logits(with_splines(block, self.splines), dtype)


@dataclass(frozen=True, eq=False)
class GroupProxyModel:
    """A logistic model of each group against the rest. ``coefficients`` has shape (curves + features + 1, groups)."""

    splines: tuple[LinearSpline, ...]
    coefficients: Floats

    def chances(self, block: Block) -> Floats:
        """Shape (groups, rows)."""
        logits = with_splines(block, self.splines) @ self.coefficients[:-1] + self.coefficients[-1]
        chances = sigmoid(np.ascontiguousarray(logits.T)) + 1e-12
        return chances / chances.sum(axis=0)


@dataclass(frozen=True, eq=False)
class GroupPostprocessor:
    """Predicts the class k of greatest ``p[k] + bias[k] − Σ offsets[j, k, a] · p[j] · g[a]``.

    Attributes
    ----------
    base_model : classifier
        Gives p.
    tie_breaker : LinearClassifier or None
        A trace of it is mixed into p, because trees give many rows one probability and no offset could part them.
    group_model : GroupProxyModel or None
        Gives g. If None, g is the true group.
    offsets : array of shape (1 or classes, classes, groups)
        With one leading entry, the factor p[j] is left out.
    bias : array of shape (classes,)
    """

    base_model: ProbabilisticClassifier
    tie_breaker: LinearClassifier | None
    group_model: GroupProxyModel | None
    offsets: Floats
    bias: Floats

    @property
    def reads_groups(self) -> bool:
        return self.group_model is None

    def predict(self, block: Block, groups: NDArray[np.int16] | None = None) -> NDArray[np.intp]:
        if self.group_model is not None:
            chances = self.group_model.chances(block)
        elif groups is None:
            raise FairpickError("This model reads the sensitive column, and was not given it.")
        else:
            chances = (groups == np.arange(self.offsets.shape[2])[:, None]).astype(np.float64)
        proba = _deciding_probabilities(self.base_model, block)
        if self.tie_breaker is not None:
            proba = (1 - _TIE_WEIGHT) * proba + _TIE_WEIGHT * self.tie_breaker.probabilities(block)
        proba = np.ascontiguousarray(proba.T)
        scores = proba + self.bias[:, None]
        for condition, by_group in enumerate(self.offsets):
            scores -= (by_group @ chances) * (proba[condition] if len(self.offsets) > 1 else 1)
        return scores.argmax(axis=0)


def _deciding_probabilities(model: ProbabilisticClassifier, block: Block) -> Floats:
    """The probabilities, weighted so that the greatest is the model's own decision."""
    if getattr(model, "threshold", None) is None:
        return model.probabilities(block)
    proba = (1 - _OWN_WEIGHT) * model.weighted_probabilities(block)
    proba[np.arange(len(block)), model.predict(block)] += _OWN_WEIGHT
    return proba


@dataclass(frozen=True, eq=False)
class SmoothedRegressor:
    """A share of any regressor's prediction, plus a linear model, plus a linear model of Fourier features."""

    base_model: Predictor
    share: float
    linear: LinearRegressor
    fourier_features: Fourier | None
    fourier_coef: Floats

    def predict(self, block: Block, groups: NDArray[np.int16] | None = None) -> Floats:
        values = self.linear.predict(block) + self.share * self.base_model.predict(block)
        if self.fourier_features is None:
            return values
        return values + self.fourier_features.transform(block) @ self.fourier_coef
