"""What a rule or a target does to an estimator and to the columns' effects, and what the account says of it."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import fairpick as fp
from fairpick.history import Event

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")

PARITY, COSTS = fp.DemographicParity(), fp.Costs({"no": 5})


def applicants(rows, seed):
    """Income differs by sex. So does the job, which has no effect."""
    rng = np.random.default_rng(seed)
    is_man = rng.random(rows) < 0.5
    income, debt = rng.normal(size=rows) + 0.7 * is_man, rng.normal(size=rows)
    job = np.where(
        rng.random(rows) < 0.4, np.where(is_man, "trade", "care"), rng.choice(["trade", "care", "shop"], rows)
    )
    chances = expit(1.4 + 0.8 * income - 0.9 * debt)
    table = pl.DataFrame({"sex": np.where(is_man, "m", "f"), "income": income, "debt": debt, "job": job})
    return table, np.where(rng.random(rows) < chances, "yes", "no"), chances


NEW, _, CHANCES = applicants(5000, 99)


def learner_of(columns=("income", "debt", "job"), seed=0, rows=3000, labels=500, **options):
    table, answers, _ = applicants(rows, seed)
    known = [*answers[:labels].tolist(), *[None] * (rows - labels)]
    options = {"classes": ["no", "yes"], "good_outcome": "yes", "sensitive": "sex", "fairness": PARITY, **options}
    return fp.ActiveLearner(table.select("sex", *columns), labels=known, **options)


def true_cost(model):
    return np.where(model.predict(NEW) == "yes", 5 * (1 - CHANCES), CHANCES).mean()


def income_points(model):
    return model.scorecard().filter(pl.col("column") == "income")["points"].to_numpy()[:-1]


@pytest.mark.parametrize("fairness", [None, PARITY])
@pytest.mark.parametrize("estimator", [LinearSVC(), RidgeClassifier(), LogisticRegression(class_weight="balanced")])
def test_costs_act_on_an_estimators_calibrated_scores(estimator, fairness):
    model = learner_of(estimator=estimator, decision=COSTS, fairness=fairness).model()
    assert true_cost(model) < true_cost(learner_of(decision=COSTS, fairness=fairness).model()) + 0.02
    assert model.predict_proba(NEW)[:, 1].mean() == pytest.approx(CHANCES.mean(), abs=0.03)


def test_a_tree_does_not_claim_the_accuracy_of_the_labels_it_knows_by_heart():
    model = learner_of(estimator=DecisionTreeClassifier(), labels=2000).model()
    accuracy = np.where(model.predict(NEW) == "yes", CHANCES, 1 - CHANCES).mean()
    assert model.account.expected_accuracy == pytest.approx(accuracy, abs=0.03)


@pytest.mark.parametrize("seed", range(4))
def test_a_lottery_in_disguise_is_refused_and_a_second_column_saves_it(seed):
    with pytest.raises(fp.TargetUnreachableError, match="or a lottery"):
        learner_of(["income"], seed, labels=2000, decision=fp.Rate(0.5)).model()
    model = learner_of(["income", "job"], seed, decision=fp.Rate(0.5)).model()
    assert CHANCES[model.predict(NEW) == "yes"].mean() > CHANCES.mean() + 0.04


@pytest.mark.parametrize(
    ("options", "named"),
    [({"directions": {"income": "up"}}, "direction of 'income'"), ({"keep_directions": True}, "keep_directions")],
)
def test_a_refusal_names_the_directions_that_bound_the_model(options, named):
    with pytest.raises(fp.TargetUnreachableError, match=named):
        learner_of(["income"], labels=2000, decision=fp.Rate(0.5), **options).model()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("keep", [None, False])
def test_a_target_never_bends_a_curve(seed, keep):
    model = learner_of(seed=seed, decision=fp.Rate(0.5), keep_directions=keep).model()
    rises = np.diff(income_points(model))
    assert (rises > -1e-9).all() or (keep is False and (rises < 1e-9).all())


def test_a_target_keeps_a_linear_estimators_effect_monotone_in_a_skewed_column():
    table, answers, _ = applicants(3000, 0)
    table = table.with_columns(pl.col("income").exp())
    options = {"classes": ["no", "yes"], "sensitive": "sex", "labels": [*answers[:1000].tolist(), *[None] * 2000]}
    model = fp.ActiveLearner(table, fairness=PARITY, decision=COSTS, estimator=LogisticRegression(), **options).model()
    rows = table[[0] * 30].with_columns(income=np.quantile(table["income"], np.linspace(0.01, 0.99, 30)))
    assert model.account.pool_gap <= 0.05 < model.account.plain_gap
    assert np.diff(model.decision_function(rows, force=True)).min() > -0.02


@pytest.mark.parametrize("seed", range(3))
def test_behind_a_transformer_a_target_moves_the_points_and_not_the_threshold(seed):
    table = applicants(2000, seed)[0]
    merit = table["income"].to_numpy() - table["debt"].to_numpy() + np.random.default_rng(0).normal(size=2000) / 2
    known = [*(merit > np.median(merit))[:200].tolist(), *[None] * 1800]
    steps = make_column_transformer((StandardScaler(), ["income", "debt"]), (OneHotEncoder(), ["job"]))
    options = {"sensitive": "sex", "classes": [False, True], "labels": known, "transformer": steps}
    model = fp.ActiveLearner(table, fairness=PARITY, **options).model()
    assert model.account.pool_gap <= 0.05 < model.account.plain_gap
    assert model.predict(NEW).mean() == pytest.approx(0.5, abs=0.1)


def test_a_column_whose_points_come_from_the_target_is_named():
    account = learner_of(labels=2000, decision=fp.Rate(0.5)).model().account
    assert account.added_effects == ("job",)
    assert "The points of 'job' come mostly from the target" in str(account)


def staff(**options):
    rng = np.random.default_rng(0)
    is_man, grade = rng.random(3000) < 0.5, rng.normal(size=3000)
    team = np.where(rng.random(3000) < 0.4, np.where(is_man, "a", "b"), rng.choice(["a", "b", "c"], 3000))
    pay = 3 * (grade + is_man / 2) + (team == "a") - 6 * (team == "c") + rng.normal(size=3000)
    table = pl.DataFrame({"sex": np.where(is_man, "m", "f"), "grade": grade + is_man / 2, "team": team})
    known = [*pay[:500], *[None] * 2500]
    return fp.ActiveLearner(table, regression=True, sensitive="sex", labels=known, **options).model()


@pytest.mark.parametrize("keep", [False, True])
def test_two_levels_that_change_places_are_named_or_kept_in_order(keep):
    model = staff(fairness=fp.MeanParity(max_gap=0.3), keep_directions=keep)
    points = dict(model.scorecard().filter(pl.col("column") == "team").select("value", "points").rows())
    assert points["a"] > points["c"]
    assert (points["a"] > points["b"] - 1e-6) == keep
    assert ("'team' (between some values)" in str(model.account)) != keep


def test_several_targets_state_the_tolerance_that_the_labels_set():
    assert "will set" not in staff(fairness=[fp.MeanParity(max_gap=1), fp.MetricFairness()]).account.target


def test_a_rate_is_priced_in_precision():
    learner = learner_of(labels=2000, decision=fp.Rate(0.1, of="no"))
    model = learner.model()
    assert model.account.expected_precision == pytest.approx(1 - CHANCES[model.predict(NEW) == "no"].mean(), abs=0.04)
    assert model.account.expected_precision < model.account.plain_precision
    assert "the precision at this rate" in str(model.account)
    assert learner.tradeoff([0.05])["expected_precision"].item() == model.account.expected_precision


def drawn_learner(seed=0, **options):
    learner, answers = learner_of(labels=0, seed=seed, strategy="random", **options), applicants(3000, seed)[1]
    rows = learner.ask(1000)
    learner.tell(rows, answers[rows])
    return learner


def test_the_curve_shows_costs():
    errors = []
    for learner in (drawn_learner(seed, decision=COSTS) for seed in range(4)):
        (point,) = learner.tradeoff([0.05]).to_dicts()
        assert point["expected_cost"] == learner.model().account.expected_cost
        errors.append(point["mean_cost"] - true_cost(learner.model()))
    assert np.mean(errors) == pytest.approx(0, abs=0.05)  # one campaign's standard error is 0.045


def test_labels_that_a_review_brought_to_the_model_do_not_flatter_the_curve():
    learner = drawn_learner()
    before, said = learner.tradeoff([1.0])["accuracy"].item(), learner.model().predict(applicants(3000, 0)[0])
    doubted = [(row, label) for row, label in learner.labels.items() if label != said[row]][:60]
    for row, label in doubted:
        learner.event_log.extend(
            [Event("told", row, str(said[row])), Event("reviewed", row, label, note={"before": "told"})]
        )
    assert learner.tradeoff([1.0])["accuracy"].item() == pytest.approx(before, abs=0.015)


@pytest.mark.parametrize("seed", range(4))
def test_a_small_pool_without_ties_meets_its_rate(seed):
    learner = learner_of(seed=seed, rows=60, labels=30, decision=fp.Rate(0.25))
    assert learner.model().account.shares == pytest.approx((0.75, 0.25))
    assert "tie" not in str(learner.model().account)


def test_the_account_says_why_the_pool_is_far_inside_the_limit():
    account = learner_of(rows=2000, fairness=fp.DemographicParity(min_ratio=0.9), decision=COSTS).model().account
    assert account.pool_ratio > 0.95
    assert "meets the target with a wide margin" in str(account)


@pytest.mark.parametrize(
    ("step", "names"),
    [
        (StandardScaler(), {"income", "debt", "job"}),
        ("passthrough", {"income", "debt", "job"}),
        (PCA(1), {"pca__pca0", "job"}),
    ],
)
def test_reasons_name_the_columns_behind_a_transformer(step, names):
    transformer = make_column_transformer((step, ["income", "debt"]), (OneHotEncoder(), ["job"]))
    model, pool = learner_of(transformer=transformer).model(), applicants(3000, 0)[0]
    assert set(model.explain(pool, top=4)["column"]) == names
    lines = model.explain(pool, top=None)
    assert np.bincount(lines["row"], lines["points"]) == pytest.approx(model.decision_function(pool), abs=1e-5)
    assert lines.filter(pl.col("column") != "(base)")["points"].mean() == pytest.approx(0, abs=1e-4)
