"""Logistic regression under a bound on its covariance with the groups (Zafar et al., AISTATS 2017)."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, validate_data

from fairpick._validation import check_float
from fairpick.data.frames import aligned, index_of
from fairpick.data.groups import Grouping, notify_ungrouped
from fairpick.data.sensitive import sensitive_values
from fairpick.errors import FairpickError, notify
from fairpick.models.gam.projection import least_distance
from fairpick.models.logistic import Floats, fit_logistic, newton, with_intercept
from fairpick.models.logistic_estimators import LogisticClassifier


class FairLogisticRegression(LogisticClassifier):
    """L2 logistic regression under |cov(S, θᵀx)| ≤ ``max_covariance`` on the training rows.

    The bound holds for each group's indicator S and each class's logit. It concerns the training rows alone: for a
    gap that holds on new rows, give the learner a fairness target.

    Parameters
    ----------
    max_covariance : float
        0 is the strictest. A large value gives plain logistic regression.
    C : float
        The inverse strength of the penalty, which spares the intercept.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    coef_ : array of shape (1, features), or (classes, features) for more than two classes
    intercept_ : array of shape (1,) or (classes,)

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 1]
    >>> model = FairLogisticRegression().fit(X, y, sensitive=["a", "a", "b", "b"])
    >>> bool(abs(model.coef_[0, 0]) < 1e-6)  # the first feature gives the group away
    True
    """

    def __init__(self, max_covariance: float = 0.0, C: float = 1.0) -> None:
        self.max_covariance = max_covariance
        self.C = C

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, sensitive: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array of shape (rows, features)
        y : array of shape (rows,)
        sample_weight : array of shape (rows,), optional
        sensitive : one value a row, or a table of several
            A missing value, or the code -1, is no group. Without it there is no bound, and a notice says so.
        """
        bound = check_float(self.max_covariance, "max_covariance", 0, np.inf)
        strength = check_float(self.C, "C", 0, np.inf, open_ends="low high")
        index = index_of(X)
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        weights = _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
        kept = weights > 0
        X, weights, groups = X[kept], weights[kept], _group_codes(sensitive, index, len(kept))[kept]
        self.classes_, codes = np.unique(y[kept], return_inverse=True)
        if len(self.classes_) < 2:
            raise FairpickError("A model needs labels of two classes, of weight above zero; got one class or none.")
        theta = fit_logistic(X, codes, weights, strength)
        covariances = _covariances(X, groups, weights)
        if np.abs(covariances @ theta[:-1]).max(initial=0) > bound:
            basis = np.linalg.qr(X.T)[0]  # the solution lies in the span of the rows
            theta = _fit_bounded(X @ basis, codes, weights, strength, covariances @ basis, bound)
            theta = np.vstack([basis @ theta[:-1], theta[-1]])
        self.coef_, self.intercept_ = theta[:-1].T, theta[-1]
        if len(self.classes_) > 2:  # a common shift changes no probability, and is left to rounding otherwise
            self.intercept_ = self.intercept_ - self.intercept_.mean()
        return self


def _group_codes(sensitive: Any, index: Any, n_rows: int) -> NDArray[Any]:
    if sensitive is None:
        notify("FairLogisticRegression was fitted without sensitive=, so it is plain logistic regression.")
        return np.full(n_rows, -1)
    values = sensitive_values(aligned(sensitive, index, "sensitive"))
    if values.height != n_rows:
        raise FairpickError(f"sensitive has {values.height:,} values for {n_rows:,} rows.")
    if values.width == 1 and values.dtypes[0].is_integer():
        return values.to_series().cast(int).fill_null(-1).to_numpy()
    codes = Grouping.fit(values).complete().codes(values)
    notify_ungrouped(codes)
    return codes


def _covariances(features: Floats, groups: NDArray[Any], weights: Floats) -> Floats:
    """cov(S, X) among the rows that have a group, of shape (groups, features). Of two groups, one says it all."""
    grouped = groups != -1
    present = np.unique(groups[grouped])
    members = groups[grouped] == present[int(len(present) <= 2) :, None]
    shares = weights[grouped] / weights[grouped].sum()
    return (members - (members @ shares)[:, None]) * shares @ features[grouped]


def _fit_bounded(
    features: Floats, codes: NDArray[Any], weights: Floats, C: float, covariances: Floats, bound: float
) -> Floats:
    """Newton's method from 0, with each step kept within the bounds."""
    targets = np.eye(codes.max() + 1)[codes][:, int(codes.max() == 1) :]  # of two classes, only the second has a logit
    limits = np.kron(np.eye(targets.shape[1]), np.pad(np.vstack([covariances, -covariances]), ((0, 0), (0, 1))))

    def step(theta: Floats, curvature: Floats, gradient: Floats) -> Floats:
        slack = np.maximum(bound - limits @ theta.T.ravel(), 0)
        return -_bounded_step(curvature, gradient.T.ravel(), limits, slack).reshape(theta.shape[::-1]).T

    penalty = np.append(np.full(features.shape[1], 1 / C), 0)
    return newton(with_intercept(features), targets, weights, penalty, bounded_step=step)


def _bounded_step(curvature: Floats, gradient: Floats, limits: Floats, slack: Floats) -> Floats:
    """Quadratic programme: the Newton step subject to ``limits @ step <= slack``, as a least-distance problem."""
    root = cholesky(curvature, lower=True)
    free, normals = -solve_triangular(root, gradient, lower=True), solve_triangular(root, limits.T, lower=True).T
    lengths = np.linalg.norm(normals, axis=1)
    # A sliver of room keeps the problem feasible under rounding when the bound is 0.
    excess = normals @ free - slack - 1e-10 * lengths
    return solve_triangular(root.T, free + least_distance(-normals[lengths > 0], excess[lengths > 0])[0])
