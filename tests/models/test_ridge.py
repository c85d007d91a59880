import numpy as np
import pytest
from scipy.linalg import null_space

from fairpick.models.ridge import fit_ridge

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("shape", [(12, 4), (6, 20)])
def test_it_is_the_posterior_mean_by_direct_integration(shape):
    features = RNG.normal(size=shape)
    values = features[:, 0] + RNG.normal(size=len(features))
    contrasts = null_space(np.ones((1, len(values)))).T
    x, y = contrasts @ features, contrasts @ values
    chances, means = [], []
    for explained in np.linspace(0, 1, 2001)[1:-1]:
        prior = explained / (1 - explained) / features.var(axis=0).sum()
        covariance = np.eye(len(y)) + prior * x @ x.T
        solved = np.linalg.solve(covariance, y)
        chances.append(np.linalg.det(covariance) ** -0.5 * (y @ solved) ** (-len(y) / 2))
        means.append(prior * x.T @ solved)
    assert fit_ridge(features, values)[:-1] == pytest.approx(np.average(means, axis=0, weights=chances), abs=2e-3)


@pytest.mark.parametrize("unit", [1e-90, 1, 1e90])
def test_an_exact_line_is_recovered_in_any_unit(unit):
    features = RNG.normal(size=(30, 3))
    assert fit_ridge(features, (features @ [1, 2, 3] + 4) * unit) / unit == pytest.approx([1, 2, 3, 4], rel=1e-4)


def test_equal_rows_or_labels_give_the_mean():
    assert fit_ridge(np.full((3, 2), 0.1), np.array([1.0, 2.0, 6.0])).tolist() == [0, 0, 3]
    assert fit_ridge(RNG.normal(size=(3, 2)), np.full(3, 0.1)) == pytest.approx([0, 0, 0.1])
