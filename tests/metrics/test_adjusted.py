"""Adjusted means, against NumPy's least squares."""

import numpy as np
import polars as pl
import pytest

from fairpick.data.pool import Pool
from fairpick.errors import FairpickError
from fairpick.metrics.adjusted import AdjustedMeans

rng = np.random.default_rng(0)
CODES = rng.choice(3, 400, p=[0.6, 0.3, 0.1])
TABLE = pl.DataFrame(
    {
        "team": np.array(["a", "b", "c"])[CODES],
        "years": np.where(rng.random(400) < 0.1, np.nan, rng.normal(10 + 2 * CODES, 3)),
        "site": np.array(["north", "south", "east", "west"])[(CODES + rng.integers(0, 3, 400)) % 4],
        "badge": np.array(["red", "green", "blue"])[CODES],
    }
)
Y = rng.normal(CODES + np.nan_to_num(TABLE["years"]))


@pytest.fixture(scope="module")
def pool():
    return Pool.from_table(TABLE, sensitive="team", drop=["site", "badge"])


def test_differences_are_the_coefficients_of_weighted_least_squares(pool):
    weights, years = rng.uniform(1, 5, 400), TABLE["years"].to_numpy()
    codes = np.where(np.arange(400) < 20, -1, CODES)
    design = np.column_stack(
        [CODES == 1, CODES == 2, np.nan_to_num(years), np.isnan(years), TABLE["site"].to_dummies().to_numpy()]
    )
    root = np.sqrt(weights * (codes >= 0))
    expected = np.linalg.lstsq(design * root[:, None], Y * root)[0][:2]
    means = Y @ AdjustedMeans(pool, ["years", "site"], codes, "abc", weights).weights
    assert means[1:] - means[0] == pytest.approx(expected, rel=1e-5)
    assert means @ np.bincount(CODES, root**2) == pytest.approx(Y @ root**2)


def test_with_nothing_given_they_are_plain_means_and_an_empty_group_has_no_weight(pool):
    means = Y @ AdjustedMeans(pool, [], CODES, "abcd").weights
    assert means == pytest.approx([*(Y[code == CODES].mean() for code in range(3)), 0])


@pytest.mark.parametrize("column", ["team", "badge"])
def test_a_column_that_restates_the_group_is_refused(pool, column):
    with pytest.raises(FairpickError, match="cannot be compared at equal"):
        AdjustedMeans(pool, ["years", column], CODES, "abc")
