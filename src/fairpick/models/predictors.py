"""Fitted rules from encoded rows to class codes or numbers. They are plain records, so they can be stored."""

import warnings
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.errors import FairpickError
from fairpick.models.logistic import Floats, logit, to_probabilities

OWN_LEAD = 0.002  # the least lead of an estimator's own decision; a judgement, well above rounding
_TAIL = 0.005  # below this probability a logarithm is continued by its tangent, since trees give zeros


class Predictor(Protocol):
    def predict(self, block: Block, groups: NDArray[np.int16] | None = None) -> NDArray[Any]:
        """Class codes or numbers, one a row. Only a rule that may read the sensitive columns uses ``groups``."""


@dataclass(frozen=True, eq=False)
class ProbabilisticClassifier:
    seen: NDArray[np.intp]  # the classes that occur among the labels; the others have probability 0
    n_classes: int

    def _of_seen_classes(self, block: Block) -> Floats:
        raise NotImplementedError

    def probabilities(self, block: Block) -> Floats:
        """Shape (rows, classes)."""
        of_seen = self._of_seen_classes(block)
        if len(self.seen) == self.n_classes:
            return of_seen
        of_all = np.zeros((len(block), self.n_classes))
        of_all[:, self.seen] = of_seen
        return of_all

    @property
    def decides_itself(self) -> bool:
        """Whether it has a threshold of its own, or no probabilities. The default rule then leaves it alone."""
        return False

    def weighted_probabilities(self, block: Block) -> Floats:
        return self.probabilities(block)

    def scores(self, block: Block) -> Floats:
        """Finite logits that are highest for the model's own decision; of two classes, the second's alone."""
        logs, own = finite_log(self.weighted_probabilities(block)), self.predict(block)
        logs[np.arange(len(block)), own] = logs.max(axis=1) + OWN_LEAD
        return np.diff(logs, axis=1) if self.n_classes == 2 else logs

    def predict(self, block: Block, groups: NDArray[np.int16] | None = None) -> NDArray[np.intp]:
        return self.probabilities(block).argmax(axis=1)


@dataclass(frozen=True, eq=False)
class LinearClassifier(ProbabilisticClassifier):
    """Logistic regression. ``coefficients`` has shape (features + 1, outputs), the intercept last."""

    coefficients: Floats

    def logits(self, block: Block, dtype: Any = np.float64) -> Floats:
        coefficients = self.coefficients.astype(dtype, copy=False)
        return block @ coefficients[:-1] + coefficients[-1]

    def _of_seen_classes(self, block: Block) -> Floats:
        return to_probabilities(self.logits(block))

    def scores(self, block: Block) -> Floats:
        return self.logits(block) if len(self.seen) == self.n_classes else super().scores(block)


@dataclass(frozen=True, eq=False)
class EstimatorClassifier(ProbabilisticClassifier):
    """Any fitted scikit-learn classifier. Scores stand in for logits where it gives no probabilities.

    Attributes
    ----------
    names : array of shape (seen classes,) or None
        What the estimator calls each class of ``seen``; None if by its code. Its own columns are in sorted order.
    threshold : (method, number) or None
        The output of that method, for the later of two names, at which the estimator's decision turns.
    """

    estimator: Any
    names: NDArray[Any] | None = None
    threshold: tuple[str, float] | None = None

    @property
    def _names(self) -> NDArray[Any]:
        return self.seen if self.names is None else self.names

    def _of_seen_classes(self, block: Block) -> Floats:
        if hasattr(self.estimator, "predict_proba"):
            return self._reordered(_numbers(self.estimator, "predict_proba", block))
        if hasattr(self.estimator, "decision_function"):
            scores = _numbers(self.estimator, "decision_function", block)
            return self._reordered(to_probabilities(scores.reshape(len(block), -1)))
        return (self.predict(block)[:, None] == self.seen).astype(np.float64)

    def _reordered(self, columns: Floats) -> Floats:
        return columns[:, self._names.argsort().argsort()]

    @property
    def decides_itself(self) -> bool:
        return self.threshold is not None or not hasattr(self.estimator, "predict_proba")

    def weighted_probabilities(self, block: Block) -> Floats:
        """A threshold is a ratio of costs (Elkan, 2001), so the odds are divided by its own."""
        if self.threshold is None:
            return self.probabilities(block)
        method, turn = self.threshold
        scores = _numbers(self.estimator, method, block)
        logits = logit(scores[:, 1], 1e-9) - logit(turn, 1e-9) if method == "predict_proba" else scores - turn
        weighted = np.zeros((len(block), self.n_classes))
        weighted[:, self.seen] = self._reordered(to_probabilities(logits[:, None]))
        return weighted

    def predict(self, block: Block, groups: NDArray[np.int16] | None = None) -> NDArray[np.intp]:
        """The estimator's own decisions, which need not be the likeliest class: it may have a threshold."""
        decisions = _output(self.estimator, "predict", block).ravel().astype(self._names.dtype)
        order = self._names.argsort()
        return self.seen[order[np.searchsorted(self._names, decisions, sorter=order)]]


@dataclass(frozen=True, eq=False)
class LinearRegressor:
    """``coefficients`` has shape (features + 1,), the intercept last."""

    coefficients: Floats

    def predict(self, block: Block, groups: NDArray[np.int16] | None = None) -> Floats:
        return block @ self.coefficients[:-1] + self.coefficients[-1]

    def scores(self, block: Block) -> Floats:
        return self.predict(block)[:, None]


@dataclass(frozen=True, eq=False)
class EstimatorRegressor:
    """Any fitted scikit-learn regressor."""

    estimator: Any

    def predict(self, block: Block, groups: NDArray[np.int16] | None = None) -> Floats:
        return _numbers(self.estimator, "predict", block).ravel()

    def scores(self, block: Block) -> Floats:
        return self.predict(block)[:, None]


def finite_log(probabilities: Floats) -> Floats:
    return np.log(probabilities.clip(_TAIL)) + (probabilities / _TAIL - 1).clip(max=0)


def _output(estimator: Any, method: str, block: Block) -> NDArray[Any]:
    name = type(estimator).__name__
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")  # the encoder keeps their order
            values = np.asarray(getattr(estimator, method)(block.matrix()))
    except ValueError as error:
        raise FairpickError(f"{name} cannot predict for these rows: {error}") from error
    if values.dtype.kind == "f" and np.isnan(values).any():
        raise FairpickError(f"{name} gives NaN for some rows. Change its settings, or choose another estimator.")
    return values


def _numbers(estimator: Any, method: str, block: Block) -> Floats:
    return _output(estimator, method, block).astype(np.float64, copy=False)
