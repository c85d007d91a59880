"""Fitted rules from encoded rows to class codes or numbers. They are plain records, so they can be stored."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.data.plain import storable
from fairpick.errors import FairpickError
from fairpick.models.logistic import Floats, to_probabilities


class Predictor(Protocol):
    def predict(self, block: Block, groups: NDArray[np.int16] | None = None) -> NDArray[Any]:
        """Class codes or numbers, one a row. Only a rule that may read the sensitive columns uses ``groups``."""


@dataclass(frozen=True, eq=False)
class PlainClassifier:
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

    def predict(self, block: Block, groups: NDArray[np.int16] | None = None) -> NDArray[np.intp]:
        return self.probabilities(block).argmax(axis=1)


@storable("linear classifier")
@dataclass(frozen=True, eq=False)
class LinearClassifier(PlainClassifier):
    """Logistic regression. ``coefficients`` has shape (features + 1, outputs), the intercept last."""

    coefficients: Floats

    def logits(self, block: Block, dtype: Any = np.float64) -> Floats:
        coefficients = self.coefficients.astype(dtype, copy=False)
        return block @ coefficients[:-1] + coefficients[-1]

    def _of_seen_classes(self, block: Block) -> Floats:
        return to_probabilities(self.logits(block))


@storable("estimator classifier")
@dataclass(frozen=True, eq=False)
class EstimatorClassifier(PlainClassifier):
    """Any fitted scikit-learn classifier. Scores stand in for logits where it gives no probabilities."""

    estimator: Any

    def _of_seen_classes(self, block: Block) -> Floats:
        if hasattr(self.estimator, "predict_proba"):
            return _output(self.estimator, "predict_proba", block)
        if hasattr(self.estimator, "decision_function"):
            return to_probabilities(_output(self.estimator, "decision_function", block).reshape(len(block), -1))
        return (self.predict(block)[:, None] == self.seen).astype(np.float64)

    def predict(self, block: Block, groups: NDArray[np.int16] | None = None) -> NDArray[np.intp]:
        """The estimator's own decisions, which need not be the likeliest class: it may have a threshold."""
        return _output(self.estimator, "predict", block).ravel().astype(np.intp)


@storable("linear regressor")
@dataclass(frozen=True, eq=False)
class LinearRegressor:
    """``coefficients`` has shape (features + 1,), the intercept last."""

    coefficients: Floats

    def predict(self, block: Block, groups: NDArray[np.int16] | None = None) -> Floats:
        return block @ self.coefficients[:-1] + self.coefficients[-1]


@storable("estimator regressor")
@dataclass(frozen=True, eq=False)
class EstimatorRegressor:
    """Any fitted scikit-learn regressor."""

    estimator: Any

    def predict(self, block: Block, groups: NDArray[np.int16] | None = None) -> Floats:
        return _output(self.estimator, "predict", block).ravel()


def _output(estimator: Any, method: str, block: Block) -> Floats:
    features, name = block.matrix(), type(estimator).__name__
    try:
        values = np.asarray(getattr(estimator, method)(features), np.float64)
    except ValueError as error:
        raise FairpickError(f"{name} cannot predict for these rows: {error}") from error
    if np.isnan(values).any():
        raise FairpickError(f"{name} gives NaN for some rows. Change its settings, or choose another estimator.")
    return values
