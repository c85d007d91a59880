import json
import subprocess
import sys
import warnings

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import random_array
from scipy.spatial.distance import pdist
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression

import fairpick as fp
from fairpick.models.scored import ScoredRegressor
from fairpick.serialization import from_json, to_json


def people(n, seed=0):
    rng = np.random.default_rng(seed)
    age, weight, smokes = rng.normal(size=n), rng.normal(size=n), rng.random(n) < 0.25
    frame = pl.DataFrame({"age": age, "weight": weight, "smokes": np.where(smokes, "yes", "no")})
    return frame, age + 0.5 * weight**2 + 6 * smokes + 0.3 * rng.normal(size=n)


def labelled(pool, labels, target, n=100, **options):
    learner = fp.ActiveLearner(pool, regression=True, fairness=target, reserve=0, **options)
    rows = np.arange(min(n, len(labels)))
    learner.tell(rows, labels[rows])
    return learner


def share_on(rows, learner):
    model = learner.model()
    numbers = {"radius": model.account.radius, "tolerance": model.account.tolerance}
    return fp.metrics.unfair_share(rows, model.predict(rows), reference=learner, **numbers)


@pytest.mark.parametrize("estimator", [None, ExtraTreesRegressor(10)])
@pytest.mark.parametrize("max_share", [0.001, 0.02])
def test_the_target_holds_on_new_rows_and_keeps_what_it_can(estimator, max_share):
    (pool, labels), (new, truth) = people(1200), people(3000, seed=1)
    learner = labelled(pool, labels, fp.MetricFairness(1, 0.3, max_share), estimator=estimator)
    model = learner.model()
    assert model.account.plain_share > 2 * max_share
    assert 0.4 * max_share < share_on(new, learner) <= max_share
    assert share_on(pool, learner) == pytest.approx(model.account.pool_share)
    # Smokers are beyond the radius from the others, so their higher price stays.
    assert model.score(new, truth) > 0.8
    assert not model.account.nearly_constant


def test_a_curved_estimator_stays_curved():
    (pool, labels), (new, truth) = people(1200), people(1000, seed=1)
    target = fp.MetricFairness(0.5, 0.8)
    forest = labelled(pool, labels, target, 300, estimator=ExtraTreesRegressor(10)).model()
    assert forest.account.shift > 0
    line = labelled(pool, labels, target, 300, estimator=LinearRegression()).model()
    assert 1 - forest.score(new, truth) < 0.6 * (1 - line.score(new, truth))


@pytest.mark.parametrize("options", [{}, {"directions": {"weight": "up"}}, {"keep_directions": True}])
def test_the_default_model_stays_one_scorecard_within_the_labels_range(options):
    (pool, labels), (new, _) = people(600), people(600, seed=1)
    learner = labelled(pool, labels, fp.MetricFairness(1, 0.3), **options)
    predictor = learner.current_fit()[1].predictor
    assert isinstance(predictor, ScoredRegressor)
    assert predictor.base is None
    assert learner.model().account.plain_share > 0.001 >= share_on(new, learner)
    far = learner.model().predict(new.with_columns(pl.col("age") * 3, pl.col("weight") * 3))
    assert labels.min() < far.min() < far.max() < labels.max()
    if "directions" in options:
        sweep = pl.DataFrame({"age": 0.0, "weight": np.linspace(-2, 2, 50), "smokes": "no"})
        assert np.diff(learner.model().predict(sweep)).min() > -1e-6


def test_many_features_do_not_overfit_the_pool():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, 80)) + rng.normal(size=(3000, 3)) @ rng.normal(size=(3, 80)) / 2
    learner = labelled(rows[:600], rows @ rng.normal(size=80), fp.MetricFairness(tolerance=2), 200)
    positions, held_out = learner.current_fit()[1].out_of_sample
    numbers = {"radius": learner.fairness.radius, "tolerance": 2}
    held_out_share = fp.metrics.unfair_share(rows[positions], held_out, reference=learner, **numbers)
    assert learner.model().account.pool_share < share_on(rows[600:], learner) <= 0.001
    assert learner.model().account.pool_share < held_out_share <= 0.001


def test_a_share_of_zero_leaves_no_unfair_pair_in_the_pool():
    pool, labels = people(5000)
    learner = labelled(pool, labels, fp.MetricFairness(0.5, 0.3, max_share=0))
    assert share_on(pool, learner) == 0
    widest = fp.metrics.worst_pairs(pool, learner.model().predict(pool), radius=0.5, n=1)["difference"][0]
    assert 0.27 < widest <= 0.3
    assert "too few to confirm" in str(learner.model().account)


def test_a_large_pool_is_sampled_and_says_so():
    pool, labels = people(60_000)
    learner = labelled(pool, labels, fp.MetricFairness(1, 0.3))
    rows, predictions = learner.current_fit()[1].out_of_sample
    assert predictions == pytest.approx(learner.model().predict(pool[rows]))
    assert share_on(pool[rows], learner) <= 0.001
    assert "4,000 random rows" in str(learner.model().account)


def test_a_model_that_is_fair_already_is_unchanged():
    pool, labels = people(300)
    fair, plain = (labelled(pool, labels, target).model() for target in (fp.MetricFairness(1, 50), None))
    assert fair.predict(pool).tolist() == plain.predict(pool).tolist()
    assert "without any adjustment" in str(fair.account)


def test_a_target_that_only_a_constant_meets_is_reported():
    pool, labels = people(300)
    account = labelled(pool, labels, fp.MetricFairness(3, 0.001)).model().account
    assert account.nearly_constant
    assert "Only a nearly constant model" in str(account)


def test_a_radius_that_any_model_passes_is_reported_before_any_label():
    pool, labels = people(300)
    copies = pl.concat([pool, *[pool.head(1)] * 100])  # close to each other, but no model can treat them unfairly
    with pytest.warns(fp.FairpickNotice, match="any model would meet"):
        learner = labelled(copies, labels, fp.MetricFairness(0.01, 0.1))
    assert "any model would pass" in str(learner.model().account)


def test_missing_numbers_are_derived_and_shown():
    pool, labels = people(800)
    numeric = pool.drop("smokes").to_numpy()
    learner = labelled(numeric, labels, fp.MetricFairness())
    distances = pdist(numeric / numeric.std(axis=0))
    assert learner.fairness.radius == pytest.approx(np.quantile(distances, 0.02), abs=0.01)
    assert learner.fairness.tolerance is None
    account = learner.model().account
    assert account.tolerance == pytest.approx(2 * labels.std() * account.radius / np.median(distances), rel=0.15)
    assert f"{account.tolerance:g} apart" in account.target
    assert "moves as more arrive" in str(account)
    in_cents = labelled(numeric, labels * 100, fp.MetricFairness()).model()
    assert in_cents.predict(numeric) == pytest.approx(100 * learner.model().predict(numeric))


def test_extreme_labelled_rows_do_not_loosen_a_derived_tolerance():
    rows = np.random.default_rng(0).normal(size=(1000, 2))
    rows = rows[np.argsort(-np.abs(rows[:, 0]))]
    account = labelled(rows, rows[:, 0], fp.MetricFairness(), 30).model().account
    assert account.label_spread == pytest.approx(rows[:, 0].std(), rel=0.02)


@pytest.mark.parametrize("distance", ["mahalanobis", {"smokes": 0}, lambda a, b: (a["age"] - b["age"]).abs()])
def test_other_distances_are_enforced(distance):
    (pool, labels), (new, _) = people(500), people(1000, seed=1)
    learner = labelled(pool, labels, fp.MetricFairness(0.5, 0.3, 0.005, distance))
    assert learner.model().account.plain_share > 0.005 >= share_on(new, learner) > 0


def test_the_sensitive_column_cannot_be_weighted_into_the_distance():
    with pytest.raises(fp.FairpickError, match="'smokes' cannot have a weight"):
        labelled(*people(50), fp.MetricFairness(distance={"smokes": 1}), sensitive="smokes")


def test_wide_sparse_pools_work():
    rows = random_array((300, 6000), density=0.01, format="csr", rng=0)
    learner = labelled(rows, rows @ np.random.default_rng(0).normal(size=6000), fp.MetricFairness(tolerance=0.5))
    assert learner.model().account.plain_share > 0.001 >= share_on(rows, learner)


def test_target_and_model_survive_storage():
    pool, labels = people(300)
    learner = labelled(pool, labels, fp.MetricFairness(1, 0.3, distance={"age": 2}))
    target, fitted = from_json(json.loads(json.dumps(to_json([learner.fairness, learner.fitted()]))))
    assert (target, fitted.account) == (learner.fairness, learner.model().account)
    assert fitted.predictor.predict(learner.pool.encoded).tolist() == learner.model().predict(pool).tolist()


@pytest.mark.parametrize("option", [{"radius": 0}, {"tolerance": np.nan}, {"max_share": 5}, {"distance": 3}])
def test_bad_numbers_are_named(option):
    with pytest.raises(fp.FairpickError, match=next(iter(option))):
        fp.MetricFairness(**option)


def test_classes_are_refused():
    with pytest.raises(fp.FairpickError, match="for regression"):
        fp.ActiveLearner(people(50)[0], classes=[0, 1], fairness=fp.MetricFairness())


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    seed=st.integers(0, 1000),
    n=st.sampled_from([2, 3, 12, 45, 200]),
    width=st.integers(1, 6),
    kind=st.sampled_from(["normal", "cauchy", "rare", "grid"]),
    unit=st.sampled_from([0, 1e-12, 1, 1e12, 1e90]),
    radius=st.sampled_from([None, 0.01, 1, 100]),
    tolerance=st.sampled_from([None, 1e-9, 0.1]),
    max_share=st.sampled_from([0, 0.001, 0.3, 0.99]),
)
def test_any_target_is_met_on_any_pool(seed, n, width, kind, unit, radius, tolerance, max_share):
    rng, shape = np.random.default_rng(seed), (n, width)
    rows = {
        "normal": rng.normal(size=shape),
        "cauchy": rng.standard_cauchy(shape),
        "rare": np.zeros(shape),
        "grid": rng.integers(3, size=shape) / 2,
    }[kind]
    rows[-1, 0] += 1.25
    labels = (np.tanh(rows).sum(axis=1) + rng.normal(size=n)) * unit
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", fp.FairpickNotice)
        learner = labelled(rows, labels, fp.MetricFairness(radius, tolerance, max_share), 30)
        assert share_on(rows, learner) <= max_share
        assert str(learner.model().account)


def test_the_default_path_does_not_import_scikit_learn():
    script = """
import sys, numpy as np, fairpick as fp
rows = np.random.default_rng(0).normal(size=(200, 3))
learner = fp.ActiveLearner(rows, regression=True, fairness=fp.MetricFairness(tolerance=0.1))
learner.tell(asked := learner.ask(20), rows[asked, 0])
learner.fitted()
print({"sklearn"} & set(sys.modules))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
