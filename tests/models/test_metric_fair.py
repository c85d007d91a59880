import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import rbf_kernel

import fairpick as fp
from fairpick.models import MetricFairRegressor

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 3)) + 5
Y = X @ [1, -2, 0.5] + RNG.normal(size=150)


@pytest.mark.parametrize(
    ("distance", "distances"),
    [
        ("euclidean", cdist(X, X)),
        ([2, 1, 0], cdist(X * [2, 1, 0], X * [2, 1, 0])),
        ("mahalanobis", cdist(X, X, "mahalanobis", VI=np.linalg.inv(np.cov(X.T, bias=True)))),
        (lambda a, b: np.abs(a - b).sum(axis=1), cdist(X, X, "cityblock")),
    ],
)
def test_it_solves_equation_19(distance, distances):
    def objective(w):
        h = X @ w[:-1] + w[-1]
        return np.mean((h - Y) ** 2) + 0.7 * np.mean((distances <= 1.5) * (h[:, None] - h) ** 2) / 0.3**2

    model = MetricFairRegressor(radius=1.5, tolerance=0.3, penalty=0.7, ridge=1e-9, distance=distance).fit(X, Y)
    assert [*model.coef_, model.intercept_] == pytest.approx(minimize(objective, np.zeros(4)).x, abs=1e-3)
    assert model.n_close_pairs_ == np.triu(distances <= 1.5, 1).sum()


def test_fourier_features_approximate_the_kernel_and_fit_a_curve():
    curve = np.sin(2 * X[:, 0])
    model = MetricFairRegressor(penalty=0, n_fourier=1000, gamma=0.5, random_state=0).fit(X, curve)
    features = model.fourier_.transform(X)
    assert np.abs(features @ features.T - rbf_kernel(X, gamma=0.5)).mean() < 0.03
    assert model.score(X, curve) > 0.99
    assert model.n_close_pairs_ == MetricFairRegressor().fit(X, curve).n_close_pairs_


def test_more_features_than_rows_gives_finite_coefficients():
    assert np.isfinite(MetricFairRegressor().fit(RNG.normal(size=(3, 30)), [1, 2, 3]).coef_).all()


def test_as_the_learners_estimator_a_changed_category_counts_as_two():
    def close_pairs(radius):
        estimator = MetricFairRegressor(radius=radius)
        pool, labels = {"town": ["a", "a", "b", "b"] * 5}, [1, 1, 5, 5, *[None] * 16]
        learner = fp.ActiveLearner(pool, regression=True, fairness=None, estimator=estimator, labels=labels)
        return learner.training_set().model.estimator.n_close_pairs_

    assert (close_pairs(1.9), close_pairs(2)) == (2, 6)


@pytest.mark.parametrize("option", [{"tolerance": 0}, {"penalty": -1}, {"n_fourier": 0}, {"distance": [1, 2]}])
def test_bad_options_are_named(option):
    with pytest.raises(fp.FairpickError, match=next(iter(option))):
        MetricFairRegressor(**option).fit(X, Y)
