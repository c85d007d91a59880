import fairlearn.metrics as reference
import numpy as np
import polars as pl
import pytest
from loans import loans
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import fairpick as fp
from fairpick.targets.refitting import pool_sample

POOL, NEW = loans(6000), loans(30_000, seed=1)


def learner_under(fairness, table=POOL, labels=400, **options):
    known = [*table["repaid"][:labels], *[None] * (len(table) - labels)]
    options = {"sensitive": "group", "classes": ["no", "yes"], "good_outcome": "yes", **options}
    return fp.ActiveLearner(table.drop("repaid", "amount"), fairness=fairness, labels=known, **options)


def measured(measure, model, table=NEW):
    truth, decisions = (table["repaid"] == "yes").to_numpy(), model.predict(table) == "yes"
    sample = {"sensitive_features": table["group"].to_numpy()[:12_000]}
    return measure(truth[:12_000], decisions[:12_000], **sample)


@pytest.mark.parametrize("reads_group", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        None,
        RandomForestClassifier(20),
        HistGradientBoostingClassifier(max_iter=20),
        LinearSVC(),
        DecisionTreeClassifier(max_depth=2),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_parity_holds_on_new_rows_with_any_classifier(estimator, reads_group):
    learner = learner_under(
        fp.DemographicParity(max_gap=0.06), estimator=estimator, sensitive_at_prediction=reads_group
    )
    model = learner.model()
    assert model.account.plain_gap > 0.15
    assert model.account.pool_gap == pytest.approx(
        fp.metrics.demographic_parity_gap(model.predict(POOL), POOL["group"])
    )
    assert (
        fp.metrics.demographic_parity_gap(model.predict(NEW), NEW["group"]) <= 0.06 + len(NEW) ** -0.5
    )  # their own noise
    assert (model.predict(NEW) == NEW["repaid"].to_numpy()).mean() > 0.69


@pytest.mark.parametrize(
    ("target", "measure", "is_met"),
    [
        (fp.DemographicParity(min_ratio=0.8), reference.demographic_parity_ratio, lambda ratio: 0.8 <= ratio < 0.95),
        (fp.EqualOpportunity(max_gap=0.06), reference.equal_opportunity_difference, lambda gap: gap <= 0.06),
        (fp.EqualizedOdds(max_gap=0.06), reference.equalized_odds_difference, lambda gap: gap <= 0.06),
    ],
)
def test_the_other_targets_hold_on_new_rows(target, measure, is_met):
    learner = learner_under(None, labels=3000)
    assert not is_met(measured(measure, learner.model()))
    learner.fairness = target
    model = learner.model()
    assert is_met(measured(measure, model))
    assert model.account.needs_audit == target.needs_labels == ("unverified until audited" in str(model.account))


def test_with_known_groups_it_is_as_accurate_as_the_best_pair_of_thresholds():
    learner = learner_under(fp.DemographicParity(max_gap=0.06), sensitive_at_prediction=True, max_columns="all")
    base, account = learner.current_fit()[0], learner.current_fit()[1].account
    chance = base.probabilities(learner.pool.encoded)[:, 1]
    gains, rates = [], []
    for group in (0, 1):
        ranked = np.sort(chance[learner.pool.groups == group])[::-1]
        gains.append(np.cumsum(2 * ranked - 1))
        rates.append(np.arange(1, len(ranked) + 1) / len(ranked))
    is_allowed = np.abs(rates[0][:, None] - rates[1]) <= account.pool_gap + 1e-9
    best = ((gains[0][:, None] + gains[1])[is_allowed].max() + (1 - chance).sum()) / len(chance)
    assert account.expected_accuracy == pytest.approx(best, abs=1e-3)


def test_the_model_reads_the_sensitive_column_only_if_allowed():
    swapped = NEW.with_columns(group=pl.col("group").replace({"a": "b", "b": "a"}))
    blind = learner_under(fp.DemographicParity()).model()
    assert (blind.predict(swapped) == blind.predict(NEW.drop("group"))).all()
    assert "Groups were used in fitting" in str(blind.account)
    aware = learner_under(fp.DemographicParity(), sensitive_at_prediction=True).model()
    assert (aware.predict(swapped) != aware.predict(NEW)).any()
    assert (aware.predict(NEW.drop("group"), sensitive=NEW["group"]) == aware.predict(NEW)).all()
    with pytest.raises(fp.FairpickError, match="'group'"):
        aware.predict(NEW.drop("group"))


def test_three_classes_and_six_intersections():
    def graded(table):
        savings = np.random.default_rng(len(table)).normal(size=len(table))  # the one column that no group sways
        grade = np.digitize(table["amount"].to_numpy() + 100 * savings, [980, 1120])
        return table.with_columns(repaid=grade, savings=savings, debt=pl.col("debt") + 0.4 * (pl.col("area") == "west"))

    options = {"sensitive": ["group", "area"], "classes": [0, 1, 2], "good_outcome": None}
    model = learner_under(fp.DemographicParity(max_gap=0.1), graded(POOL), **options).model()
    assert model.account.plain_gap > 0.25
    assert model.account.pool_gap <= 0.1
    assert fp.metrics.demographic_parity_gap(model.predict(graded(NEW)), NEW["group", "area"]) <= 0.11
    assert not model.account.nearly_constant


def test_a_tiny_group_is_named_and_cannot_force_a_constant():
    richest = pl.col("amount").rank("ordinal", descending=True) <= 12
    table = POOL.with_columns(group=pl.when(richest).then(pl.lit("tiny")).otherwise("group"))
    with_tiny, without = (learner_under(fp.DemographicParity(), t).model() for t in (table, POOL))
    assert with_tiny.account.small_groups == ("tiny",)
    assert "tiny (12 rows)" in str(with_tiny.account)
    assert (with_tiny.predict(NEW) == without.predict(NEW)).mean() > 0.97


def test_the_margin_holds_where_the_refit_could_overfit():
    rng, gaps = np.random.default_rng(0), []
    for _ in range(8):
        pool, groups = rng.normal(size=(8600, 60)), rng.integers(0, 2, 8600)
        pool[:, 0] += groups
        truth = (pool[:, 0] + pool[:, 1] > 0.5).astype(int)
        options = {"classes": [0, 1], "fairness": fp.DemographicParity(max_gap=0.1), "labels": truth[:600]}
        model = fp.ActiveLearner(pool[:600], sensitive=groups[:600], **options).model()
        assert model.account.pool_gap <= 0.1
        gaps.append(fp.metrics.demographic_parity_gap(model.predict(pool[600:]), groups[600:]))
    assert np.mean(gaps) <= 0.1


def test_a_target_that_only_a_constant_meets_is_an_error():
    table = POOL.select(
        "group", "amount", twin=pl.col("group") + "!", repaid=pl.col("group").replace({"a": "yes", "b": "no"})
    )
    with pytest.raises(fp.TargetUnreachableError, match="cannot be met even on the pool"):
        learner_under(fp.DemographicParity(), table).model()


def test_a_nearly_constant_model_says_so():
    table = POOL.with_columns(repaid=pl.when(pl.col("amount") > 780).then(pl.lit("yes")).otherwise(pl.lit("no")))
    account = learner_under(fp.DemographicParity(max_gap=0.02), table).model().account
    assert account.nearly_constant
    assert "nearly a constant" in str(account)


def test_a_sample_of_a_huge_pool_keeps_small_groups_whole():
    groups = np.repeat(np.array([-1, 0, 1], np.int16), [50, 90_000, 300])
    rows, weights = pool_sample._stratified(groups, 2000)
    assert 1500 < len(rows) <= 2000
    assert np.bincount(groups[rows] + 1)[[0, 2]].tolist() == [50, 300]
    np.testing.assert_allclose(np.bincount(groups[rows] + 1, weights), np.bincount(groups + 1) / len(groups))


def test_the_tradeoff_curve_is_that_of_the_models_one_would_get():
    learner = learner_under(None)
    curve = learner.tradeoff()
    # Each model is the likeliest for its limit, and only nearly the most accurate.
    assert (curve["expected_accuracy"].cum_max() - curve["expected_accuracy"]).max() < 0.002
    assert (curve["pool_gap"] <= curve["max_gap"]).all()
    assert curve["accuracy_cost"][-1] == 0 < curve["accuracy_cost"][0]
    learner.fairness = fp.DemographicParity(max_gap=curve["max_gap"][3])
    assert learner.model().account.pool_gap == curve["pool_gap"][3]


@pytest.mark.parametrize(
    "numbers", [{"max_gap": -0.1}, {"max_gap": 5}, {"min_ratio": 0}, {"max_gap": 0.1, "min_ratio": 0.8}]
)
def test_impossible_numbers_are_refused(numbers):
    with pytest.raises(fp.FairpickError, match=next(iter(numbers))):
        fp.DemographicParity(**numbers)


def test_under_a_ratio_the_gaps_with_and_without_the_target_are_both_of_the_good_outcome():
    table = POOL.with_columns(repaid=np.digitize(POOL["amount"].to_numpy(), [980, 1120]))
    targets = (None, fp.DemographicParity(min_ratio=0.6))
    plain, fair = (learner_under(target, table, classes=[0, 1, 2], good_outcome=2).model() for target in targets)
    before, after = (
        reference.demographic_parity_difference(good, good, sensitive_features=table["group"].to_numpy())
        for good in (plain.predict(table) == 2, fair.predict(table) == 2)
    )
    assert (fair.account.plain_gap, fair.account.pool_gap) == pytest.approx((before, after), abs=1e-3)


def test_a_model_that_the_target_left_alone_is_not_said_to_be_inside_it_on_purpose():
    account = str(learner_under(fp.DemographicParity(max_gap=0.9)).model().account)
    assert "changed nothing" in account
    assert "on purpose" not in account
