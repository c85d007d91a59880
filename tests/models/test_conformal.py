import json

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import ExtraTreesRegressor

import fairpick as fp
from fairpick.data.block import Block
from fairpick.models.conformal import Conformal, fit_conformal, is_covered, left_out_predictions
from fairpick.models.gam.labelled import Labelled
from fairpick.serialization import from_json, to_json


def conformal(predictions, labels, weights=None):
    block = Block(np.zeros((len(labels), 0), np.float32), np.zeros((len(labels), 0), np.uint8))
    return Conformal.fit(predictions, Labelled(block, labels, 0, np.ones(len(labels)) if weights is None else weights))


def inside(ends, labels):
    return (ends[:, 0] <= labels) & (labels <= ends[:, 1])


def claims(n, seed):
    """Skewed labels, whose spread grows with their mean; and that mean."""
    rng = np.random.default_rng(seed)
    means = rng.uniform(1, 10, n)
    return means, means * rng.gamma(2, 0.5, n)


@pytest.mark.parametrize("level", [0.5, 0.8, 0.95])
def test_equal_weights_give_the_textbook_quantiles(level):
    labels = np.random.default_rng(0).normal(size=399)
    expected = np.quantile(labels, [(1 - level) / 2, (1 + level) / 2], method="weibull")
    assert conformal(np.zeros(399), labels).interval([0], level)[0] == pytest.approx(expected, abs=0.06)


def test_weights_undo_a_draw_that_favours_noisy_rows():
    rng = np.random.default_rng(0)
    noise = rng.choice([1.0, 5.0], 20_000)
    labels = noise * rng.normal(size=20_000)
    drawn = rng.random(20_000) < noise**2 / 100
    found = conformal(np.zeros(drawn.sum()), labels[drawn], noise[drawn] ** -2)
    assert inside(found.interval(np.zeros(20_000), 0.7), labels).mean() == pytest.approx(0.7, abs=0.025)


def test_intervals_widen_with_the_prediction_and_keep_the_labels_sign():
    found, (means, labels) = conformal(*claims(1000, 0)), claims(20_000, 1)
    ends = found.interval(means)
    for part in (means < 4, means > 7):
        assert inside(ends, labels)[part].mean() == pytest.approx(0.9, abs=0.03)
    assert found.interval(means, 0.9999).min() >= 0
    assert inside(found.interval(means, 0.05), means).all()


@pytest.mark.parametrize(("n", "level"), [(8, 0.9), (20, 0.9), (20, 0.99)])
def test_few_labels_still_cover(n, level):
    means, labels = claims(500, 999)
    covered = [inside(conformal(*claims(n, seed)).interval(means, level), labels).mean() for seed in range(100)]
    assert np.mean(covered) > level - 0.04


def test_it_stores_summaries_whose_size_does_not_grow_with_the_labels():
    few, many = conformal(*claims(50, 0)), conformal(*claims(5000, 0))
    assert few.quantiles.shape == many.quantiles.shape
    assert from_json(json.loads(json.dumps(to_json(few)))).interval([3]).tolist() == few.interval([3]).tolist()


def test_exact_predictions_get_no_width_and_bad_levels_are_named():
    exact = conformal(np.arange(30.0), np.arange(30.0))
    assert exact.interval([4.0])[0] == pytest.approx([4, 4], abs=1e-6)
    for level in (0, 1, 90):
        with pytest.raises(fp.FairpickError, match="level"):
            exact.interval([4.0], level)


def workers(n, seed):
    rng = np.random.default_rng(seed)
    is_a, (x, z, noise) = rng.random(n) < 0.5, rng.normal(size=(3, n))
    frame = pl.DataFrame({"x": x + is_a, "z": z, "group": np.where(is_a, "a", "b")})
    return frame, 2 * (x + is_a) + z + np.where(is_a, 2, 0.5) * noise


@pytest.mark.parametrize("estimator", [None, ExtraTreesRegressor(10, random_state=0)])
@pytest.mark.parametrize("target", [None, fp.MeanParity(max_gap=0.3), fp.MetricFairness(1, 1)])
def test_new_rows_are_covered_and_left_out_rows_tell_each_groups_share(estimator, target):
    (pool, labels), (new, truth) = workers(1000, 0), workers(4000, 1)
    learner = fp.ActiveLearner(pool, sensitive="group", regression=True, fairness=target, estimator=estimator)
    for _ in range(2):
        learner.tell(rows := learner.ask(200), labels[rows])
    training, (base, found) = learner.training_set(), learner.current_fit()
    covered = inside(fit_conformal(training, base, found.predictor).interval(learner.model().predict(new)), truth)
    assert 0.86 < covered.mean() < 0.94
    told = is_covered(training, left_out_predictions(training, base, found.predictor))
    for group in "ab":
        weights = training.population_weights * (pool["group"].to_numpy()[training.rows] == group)
        assert np.average(told, weights=weights) == pytest.approx(covered[new["group"] == group].mean(), abs=0.06)
