"""The metric-fair learner of Cao and Lan (2022), section 5, as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from fairpick._validation import check_float, check_int
from fairpick.errors import FairpickError
from fairpick.metrics.distances import Compared, Floats, Points, Space, whitening
from fairpick.metrics.pairwise import all_tiles
from fairpick.models.fourier import Fourier


class MetricFairRegressor(RegressorMixin, BaseEstimator):
    """Least squares, with a penalty on differing predictions for close training rows.

    It minimises the mean squared error plus ``penalty`` times the mean, over all ordered pairs of training rows, of
    (difference / tolerance)² for the close ones (Eq. 19 and 20). That discourages unfair pairs and promises no share
    of them: for a promise, use :class:`fairpick.MetricFairness`. Features are taken as given, so standardise them.

    Parameters
    ----------
    radius : float
        Rows at most this far apart are close (α).
    tolerance : float
        The difference between predictions that counts as unfair (β), in the label's unit.
    penalty : float
        The weight of fairness (λ), in the label's unit squared.
    ridge : float
        A small penalty on the squared coefficients, without which few labels have no unique solution.
    distance : {"euclidean", "mahalanobis"}, array of shape (features,) or function
        An array weights each feature's difference. A function gets two arrays of equal shape, and returns a distance
        for each pair of rows.
    n_fourier : int, optional
        Fit on so many random Fourier features. Distances are still those of the given features.
    gamma : float, optional
        Of the kernel exp(−gamma·distance²) that they approximate; by default 1 / features.
    random_state : int, RandomState or None

    Attributes
    ----------
    coef_ : array of shape (features,) or (n_fourier,)
    intercept_ : float
    fourier_ : Fourier or None
    n_close_pairs_ : int

    Examples
    --------
    >>> model = MetricFairRegressor(radius=1, tolerance=1, penalty=0).fit([[0], [1], [2]], [0, 1, 2])
    >>> round(float(model.coef_[0]), 2)
    1.0
    >>> round(float(model.set_params(penalty=1.5).fit([[0], [1], [2]], [0, 1, 2]).coef_[0]), 2)
    0.5
    """

    def __init__(
        self,
        *,
        radius: float = 1.0,
        tolerance: float = 1.0,
        penalty: float = 1.0,
        ridge: float = 1e-3,
        distance: Any = "euclidean",
        n_fourier: int | None = None,
        gamma: float | None = None,
        random_state: Any = None,
    ) -> None:
        self.radius = radius
        self.tolerance = tolerance
        self.penalty = penalty
        self.ridge = ridge
        self.distance = distance
        self.n_fourier = n_fourier
        self.gamma = gamma
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, distance_scale: ArrayLike = 1.0) -> Self:
        """Solve the problem exactly.

        Parameters
        ----------
        X : array of shape (rows, features)
        y : array of shape (rows,)
        distance_scale : array of shape (features,), optional
            A factor for each feature, for distances only. The learner passes its encoder's.
        """
        radius, penalty = (self._checked(name, "high") for name in ("radius", "penalty"))
        tolerance, ridge = (self._checked(name, "low high") for name in ("tolerance", "ridge"))
        rows, labels = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        self.fourier_ = None
        if self.n_fourier is not None:
            gamma = 1 / rows.shape[1] if self.gamma is None else self._checked("gamma", "low high")
            n_fourier = check_int(self.n_fourier, "n_fourier", 1)
            self.fourier_ = Fourier.draw(rows.shape[1], n_fourier, gamma, check_random_state(self.random_state))
        features = self._features(rows)
        centre, level = features.mean(axis=0), labels.mean(dtype=np.float64)
        features = features - centre
        smoothed, self.n_close_pairs_ = _laplacian_times(features, self._space(rows * distance_scale), radius)
        # Eq. 21, with its sign and transposes put right.
        system = features.T @ (features + 2 * penalty / (len(rows) * tolerance**2) * smoothed)
        self.coef_ = np.linalg.solve(system + ridge * np.eye(len(centre)), features.T @ (labels - level))
        self.intercept_ = float(level - centre @ self.coef_)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """One number a row."""
        check_is_fitted(self)
        return self._features(validate_data(self, X, dtype=np.float64, reset=False)) @ self.coef_ + self.intercept_

    def _features(self, rows: Floats) -> Floats:
        return rows if self.fourier_ is None else self.fourier_.transform(rows)

    def _checked(self, name: str, open_ends: str) -> float:
        return check_float(getattr(self, name), name, 0, np.inf, open_ends=open_ends)

    def _space(self, rows: Floats) -> Space:
        if callable(self.distance):
            return Compared(rows, self.distance)
        rows = rows - rows.mean(axis=0)  # far from the origin, squared lengths would swamp the distances
        if isinstance(self.distance, str) and self.distance in ("euclidean", "mahalanobis"):
            return Points(rows if self.distance == "euclidean" else rows @ whitening(rows))
        weights = np.asarray(self.distance)
        if weights.shape != rows.shape[1:] or weights.dtype.kind not in "iuf" or not np.isfinite(weights).all():
            raise FairpickError(
                f"distance must be 'euclidean', 'mahalanobis', a function, or {rows.shape[1]} weights, one a feature; "
                f"got {self.distance!r}."
            )
        return Points(rows * weights)


def _laplacian_times(features: Floats, space: Space, radius: float) -> tuple[Floats, int]:
    """(D − M) @ features, where M marks the close pairs and D counts each row's; and how many pairs are close."""
    product, count = np.zeros_like(features), 0
    for tile in all_tiles(space):
        close = tile.close(radius).astype(np.float64)
        low, high = features[tile.low], features[tile.high]
        product[tile.low] += close.sum(axis=1)[:, None] * low - close @ high
        product[tile.high] += close.sum(axis=0)[:, None] * high - close.T @ low
        count += int(close.sum())
    return product, count
