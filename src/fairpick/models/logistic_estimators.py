"""Logistic regression by our own solver, as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fairpick.models.logistic import Floats, fit_logistic, to_probabilities


class LogisticClassifier(ClassifierMixin, BaseEstimator):
    """Predictions from the coefficients that a subclass fits."""

    classes_: NDArray[Any]
    coef_: Floats
    intercept_: Floats

    def decision_function(self, X: Any) -> Floats:
        """The logits: of shape (rows,) for two classes, and otherwise (rows, classes)."""
        check_is_fitted(self)
        logits = validate_data(self, X, dtype=np.float64, reset=False) @ self.coef_.T + self.intercept_
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def predict_proba(self, X: Any) -> Floats:
        """Shape (rows, classes)."""
        logits = self.decision_function(X)
        return to_probabilities(logits.reshape(len(logits), -1))

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each row."""
        logits = self.decision_function(X)
        return self.classes_[(logits > 0).astype(int) if logits.ndim == 1 else logits.argmax(axis=1)]


class PenalisedInterceptLogistic(LogisticClassifier):
    """L2 logistic regression with C = 1 that penalises its intercept too: for two classes, liblinear's problem."""

    def fit(self, X: Any, y: Any, sample_weight: Floats | None = None) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64)
        self.classes_, codes = np.unique(y, return_inverse=True)
        theta = fit_logistic(X, codes, sample_weight, intercept_penalty=1.0)
        self.coef_, self.intercept_ = theta[:-1].T, theta[-1]
        return self
