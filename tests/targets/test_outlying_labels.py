import numpy as np
import pytest

import fairpick as fp
from fairpick.models.outliers import is_outlier

RNG = np.random.default_rng(0)
ROWS = np.column_stack([RNG.normal(size=(600, 3)), RNG.random(600) < 0.2])
COSTS = np.exp(9 + 0.4 * ROWS[:, 0] + 1.3 * ROWS[:, 3] + 0.3 * RNG.normal(size=600))
MISTYPED = [3, 20, 41, 77, 98]


def account_of(factor, fairness):
    labels = COSTS[:100] * np.where(np.isin(np.arange(100), MISTYPED), factor, 1)
    return fp.ActiveLearner(ROWS, regression=True, fairness=fairness, labels=[*labels, *[None] * 500]).model().account


@pytest.mark.parametrize("factor", [100, -100, 1e6])
def test_mistyped_labels_do_not_move_the_derived_tolerance(factor):
    clean, mistyped = (account_of(each, fp.MetricFairness()) for each in (1, factor))
    assert clean.label_spread == pytest.approx(COSTS.std(), rel=0.25)
    assert mistyped.tolerance == pytest.approx(clean.tolerance, rel=0.1)


@pytest.mark.parametrize("size", [2, 10, 100, 5000])
def test_skewed_labels_and_piles_of_zeros_keep_their_tail(size):
    rng = np.random.default_rng(1)
    tail = rng.exponential(size=size)
    for labels in (tail, rng.lognormal(size=size), tail * (rng.random(size) < 0.1), np.zeros(size)):
        assert not is_outlier(labels).any()
