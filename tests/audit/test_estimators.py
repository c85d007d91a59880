"""The estimators and intervals, against ppi-python, statsmodels and SciPy."""

import math

import numpy as np
import pytest
from ppi_py import ppi_mean_ci, ppi_mean_pointestimate
from scipy import stats
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from fairpick.estimation.intervals import UNKNOWN_SHARE, Z, impact_ratios, lowest_ratio, t_quantile, widest_gap, wilson
from fairpick.estimation.ppi import PPIMean, PPIProportion


def aimed_sample(rng, guess, n):
    worth = 0.3 + np.abs(guess - guess.mean()) / guess.std()
    rows = rng.choice(len(guess), n, p=worth / worth.sum())
    return rows, worth.mean() / worth[rows]


def test_a_mean_is_that_of_ppi_when_the_guess_is_trusted_in_full():
    rng = np.random.default_rng(0)
    guess = rng.normal(size=20_000)
    values = 1.5 * guess + rng.normal(size=len(guess))
    rows, weights = aimed_sample(rng, guess, 500)
    ours = PPIMean.of(values[rows], weights, guess[rows], guess).value
    assert ours == pytest.approx(ppi_mean_pointestimate(values[rows], guess[rows], guess, lam=1, w=weights).item())


@pytest.mark.parametrize("is_aimed", [False, True])
@pytest.mark.parametrize("kind", ["share", "mean"])
def test_intervals_agree_with_ppi(kind, is_aimed):
    rng = np.random.default_rng(1)
    guess = rng.beta(1, 2, 50_000)
    values = (rng.random(len(guess)) < guess) * 1.0 if kind == "share" else 0.6 * guess + rng.normal(0, 0.2, len(guess))
    rows, weights = aimed_sample(rng, guess, 2000) if is_aimed else (np.arange(2000), np.ones(2000))
    ours = (PPIProportion if kind == "share" else PPIMean.of)(values[rows], weights, guess[rows], guess).interval()
    # ppi-python's weighted interval does not centre the residuals, so it is given centred numbers.
    centre, level = values.mean(), guess.mean()
    theirs = ppi_mean_ci(values[rows] - centre, guess[rows] - level, guess - level, alpha=0.05, w=weights)
    low, high = (end.item() + centre for end in theirs)
    assert (ours.low, ours.high) == pytest.approx((low, high), abs=0.1 * (high - low))


@pytest.mark.parametrize(("hits", "total"), [(0, 30), (3, 30), (17, 40), (200, 200)])
def test_with_no_guess_a_share_is_all_but_wilsons(hits, total):
    expected = proportion_confint(hits, total, method="wilson")
    assert (wilson(hits, total).low, wilson(hits, total).high) == pytest.approx(expected, abs=1e-12)
    ours = PPIProportion(
        (np.arange(total) < hits) * 1.0, np.ones(total), np.full(total, 0.7), np.full(999, 0.7)
    ).interval()
    assert ours.value == pytest.approx(hits / total, abs=1e-6)
    assert (ours.low, ours.high) == pytest.approx(expected, abs=0.01)


def test_the_gap_of_two_groups_is_newcombes():
    gap = widest_gap([lambda z: [wilson(56, 70, z), wilson(48, 80, z)]])
    assert (gap.low, gap.high) == pytest.approx(confint_proportions_2indep(56, 70, 48, 80, method="newcomb"))
    assert gap.value == pytest.approx(0.2)


def test_the_ratio_of_two_groups_is_near_the_score_interval():
    ratio = lowest_ratio(lambda z: [wilson(300, 1000, z), wilson(800, 2000, z)])
    expected = confint_proportions_2indep(300, 1000, 800, 2000, method="score", compare="ratio")
    assert (ratio.value, ratio.low, ratio.high) == pytest.approx((0.75, *expected), abs=0.002)


def test_many_equal_groups_are_seldom_found_to_differ():
    rng = np.random.default_rng(0)
    tables = rng.binomial(200, 0.3, (300, 12))
    gaps = [widest_gap([lambda z, hits=hits: [wilson(k, 200, z) for k in hits]]) for hits in tables]
    assert np.mean([gap.low > 0 for gap in gaps]) < 0.06


def test_an_unknown_group_leaves_the_gap_open():
    gap = widest_gap([lambda z: [wilson(50, 100, z), UNKNOWN_SHARE]])
    assert math.isnan(gap.value)
    assert gap.low == 0
    assert gap.high > 0.5


def test_groups_that_all_get_nothing_are_even():
    assert [(r.value, r.low, r.high) for r in impact_ratios(lambda z: [wilson(0, 50, z)] * 2)] == [(1, 0, 1)] * 2


@pytest.mark.parametrize("freedom", [1, 1.5, 2, 4, 39, 1e6])
def test_students_quantile(freedom):
    assert t_quantile(Z, freedom) == pytest.approx(stats.t.ppf(0.975, freedom))
