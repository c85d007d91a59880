import json

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import pdist
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression

import fairpick as fp
from fairpick.serialization import from_json, to_json
from fairpick.targets.registry import make_target


def staff(n, seed=0, effect=1.0):
    """Grade and hours differ by sex, and city by origin."""
    rng = np.random.default_rng(seed)
    man, native = rng.random(n) < 0.5, rng.random(n) < 0.6
    grade, hours, city = rng.normal(size=(3, n)) + effect * np.array([0.6 * man, 1.2 * man, native])
    tenure = rng.normal(size=n)
    frame = pl.DataFrame({"grade": grade, "hours": hours, "city": city, "tenure": tenure})
    frame = frame.with_columns(sex=np.where(man, "m", "f"), origin=np.where(native, "native", "abroad"))
    return frame, 50 + 8 * grade + 2 * hours + 3 * city + 6 * tenure + 3 * rng.normal(size=n)


POOL, PAY = staff(5000)
NEW, NEW_PAY = staff(30_000, seed=1)


def labelled(target, pool=POOL, labels=PAY, sensitive="sex", **options):
    drop = [] if "origin" in sensitive or "origin" not in pool.columns else ["origin"]
    learner = fp.ActiveLearner(pool, sensitive=sensitive, drop=drop, regression=True, fairness=target, **options)
    learner.tell(range(200), labels[:200])
    return learner


def gap(model, rows=NEW, column="sex"):
    means = rows.with_columns(p=model.predict(rows)).group_by(column).agg(pl.mean("p"))["p"]
    return means.max() - means.min()


@pytest.mark.parametrize("estimator", [None, LinearRegression(), ExtraTreesRegressor(10, random_state=0)])
def test_the_target_holds_on_new_rows_and_the_account_is_true(estimator):
    model = labelled(fp.MeanParity(max_gap=1), estimator=estimator, keep_directions=False).model()
    plain = labelled(None, estimator=estimator).model()
    assert gap(model) <= 1 < 5 < gap(plain)
    assert model.account.pool_gap == pytest.approx(gap(model, POOL))
    assert model.account.plain_gap == pytest.approx(gap(plain, POOL))
    assert model.score(NEW, NEW_PAY) > 0.5
    assert "Groups were used in fitting" in str(model.account)


def test_the_change_is_nearly_the_least_that_a_literal_quadratic_program_finds():
    model = labelled(fp.MeanParity(max_gap=1), keep_directions=False).model()
    plain = labelled(None).model().predict(POOL)
    design = np.column_stack([np.ones(len(POOL)), POOL.drop("sex", "origin").to_numpy()])
    contrast = np.where(POOL["sex"] == "m", 1 / (POOL["sex"] == "m").sum(), -1 / (POOL["sex"] == "f").sum())
    reached = {"type": "ineq", "fun": lambda w: model.account.pool_gap - contrast @ (plain + design @ w)}
    best = minimize(lambda w: np.mean((design @ w) ** 2), np.zeros(5), constraints=reached)
    assert model.account.shift == pytest.approx(np.sqrt(best.fun), rel=0.04)


def test_reversed_effects_are_named_and_can_be_forbidden():
    def rise(model):
        return np.diff(model.predict(POOL[[0, 0]].with_columns(hours=np.array([-1.0, 2.0]))))[0]

    free = labelled(fp.MeanParity(max_gap=1), keep_directions=False).model()
    assert free.account.reversed_effects == ("hours",)
    assert rise(free) < 0
    assert "reversed the effect of 'hours'" in str(free.account)
    for options in ({}, {"keep_directions": True}, {"directions": {"hours": "up"}, "keep_directions": False}):
        kept = labelled(fp.MeanParity(max_gap=1), **options).model()
        assert rise(kept) > -1e-6
        assert gap(kept) <= 1
        assert kept.account.reversed_effects == ()


def test_reading_the_group_costs_less():
    blind, reading = (labelled(fp.MeanParity(max_gap=1), sensitive_at_prediction=b).model() for b in (False, True))
    assert gap(reading) <= 1
    assert reading.account.shift < 0.7 * blind.account.shift


def test_it_holds_for_predictions_that_the_range_clips():
    model = labelled(fp.MeanParity(max_gap=0.4), labels=(PAY - 60).clip(0)).model()
    predictions = model.predict(NEW)
    assert np.mean(predictions == predictions.min()) > 0.1
    assert predictions.min() >= 0
    assert gap(model) <= 0.4 < model.account.plain_gap


def test_columns_that_differ_only_by_chance_are_not_used_to_cancel_a_gap():
    def with_noise(frame, seed):
        noise = pl.DataFrame(np.random.default_rng(seed).normal(size=(len(frame), 25)))
        return pl.concat([frame.select("grade", "sex"), noise], how="horizontal")

    new, gaps = with_noise(NEW[:10_000], 9), []
    for seed in range(4):
        pool, _ = staff(500, seed + 2)
        gaps.append(gap(labelled(fp.MeanParity(max_gap=1), with_noise(pool, seed), 8 * pool["grade"]).model(), new))
    assert np.mean(gaps) <= 1


@pytest.mark.parametrize("groups", [2, 20])
def test_nothing_is_spent_on_groups_that_are_alike(groups):
    pool, pay = staff(5000, effect=0)
    pool = pool.with_columns(sex=pl.format("g{}", pl.int_range(5000) % groups))
    fair, plain = (labelled(target, pool, pay).model() for target in (fp.MeanParity(max_gap=1), None))
    assert fair.predict(pool).tolist() == plain.predict(pool).tolist()


# With 100 people an office, no single office differs beyond noise. Only the pattern across all of them shows the gap.
@pytest.mark.parametrize(("rows", "plain_gap"), [(5000, 7), (2000, 6)])
def test_many_small_groups_lose_the_column_that_parts_them_and_keep_the_rest(rows, plain_gap):
    def with_offices(frame):
        office = np.arange(len(frame)) % 20
        return frame.select("tenure", "city", grade=pl.col("tenure").shuffle(0) + office / 5, sex=office.astype(str))

    pool, new = with_offices(POOL[:rows]), with_offices(NEW)
    pay, truth = (2 * frame["grade"] + 6 * frame["tenure"] for frame in (pool, new))
    model = labelled(fp.MeanParity(max_gap=0.5), pool, pay).model()
    # Every office gets the same people, so that these rows add no noise of their own.
    offices = new[:20].select("sex", rise=pl.int_range(20) / 5)
    alike = NEW[:500].select("tenure", "city", grade=pl.col("tenure").shuffle(0)).join(offices, how="cross")
    assert gap(model, alike.with_columns(grade=pl.col("grade") + pl.col("rise"))) < 1
    assert model.account.plain_gap > plain_gap
    assert model.score(new, truth) > 0.7
    assert "cannot be assured" in str(model.account)
    assert "one-sided 95% bound. The audit's interval is two-sided" in " ".join(model.account.notes)


def test_targets_over_different_columns_hold_together():
    targets = [fp.MeanParity(max_gap=1, over="sex"), fp.MeanParity(max_gap=0.8, over="origin")]
    learner = labelled(targets, sensitive=["sex", "origin"])
    model = learner.model()
    assert gap(model) <= 1
    assert gap(model, column="origin") <= 0.8
    assert [part.over for part in model.account.targets] == [("sex",), ("origin",)]
    stored = from_json(json.loads(json.dumps(to_json([learner.fairness, model.account]))))
    assert stored == (learner.fairness, model.account)


@pytest.mark.parametrize("tolerance", [4, 9])
def test_it_holds_together_with_metric_fairness(tolerance):
    model = labelled([fp.MetricFairness(1, tolerance), fp.MeanParity(max_gap=1)], POOL[:2000]).model()
    rows = NEW[:2500]
    standard = rows.drop("sex", "origin").to_numpy() / POOL[:2000].drop("sex", "origin").to_numpy().std(axis=0)
    is_unfair = (pdist(standard) <= 1) & (pdist(model.predict(rows)[:, None]) > tolerance)
    assert is_unfair.mean() <= 0.001
    assert gap(model) <= 1
    assert model.score(NEW, NEW_PAY) > 0.35


def test_the_tradeoff_shows_what_each_limit_costs():
    learner = fp.ActiveLearner(POOL, sensitive="sex", regression=True, fairness=fp.MeanParity(max_gap=1))
    learner.tell(rows := learner.ask(200), PAY[rows])
    curve = learner.tradeoff([1, 3, 20])
    assert (curve["pool_gap"] <= curve["max_gap"]).all()
    assert curve["rmse"][0] > curve["rmse"][1] > curve["rmse"][2]
    assert curve["rmse"][2] == pytest.approx(3, rel=0.2)
    assert len(labelled(None).tradeoff()) > 3


def test_labels_that_are_all_equal_meet_it():
    model = labelled(fp.MeanParity(max_gap=1), labels=np.full(200, 7.0)).model()
    assert model.predict(NEW[:5]) == pytest.approx(7)
    assert model.account.nearly_constant


def test_unsuitable_settings_are_named():
    assert make_target("mean-parity", max_gap=500) == fp.MeanParity(max_gap=500)
    for bad in (None, 0, -1, np.nan, "1"):
        with pytest.raises(fp.FairpickError, match="max_gap"):
            fp.MeanParity(max_gap=bad)
    with pytest.raises(fp.FairpickError, match="for regression"):
        fp.ActiveLearner(POOL, sensitive="sex", classes=[0, 1], fairness=fp.MeanParity(max_gap=1))
    with pytest.raises(fp.FairpickError, match="compare only sensitive columns"):
        labelled(fp.MeanParity(max_gap=1, over="grade"))


def test_a_gap_of_less_than_its_noise_costs_nothing():
    pool, pay = staff(400, seed=4, effect=0)
    plain = labelled(None, pool, pay).model()
    assert gap(plain, pool) < plain.predict(pool).std() * 2 / 400**0.5
    fair = labelled(fp.MeanParity(max_gap=gap(plain, pool) / 2), pool, pay).model()
    assert np.array_equal(fair.predict(pool), plain.predict(pool))
    assert "no more than sampling noise" in str(fair.account)


def test_the_account_says_that_groups_were_used_where_the_target_only_chose_the_columns():
    pool = POOL.select("sex", "grade", "tenure")
    plain, fair = (labelled(target, pool, max_columns=1).model() for target in (None, fp.MeanParity(max_gap=1)))
    assert ("grade" in plain.scorecard()["column"], "grade" in fair.scorecard()["column"]) == (True, False)
    assert "changed to meet the target" in str(fair.account)
