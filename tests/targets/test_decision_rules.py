"""Rates, costs and the default rule, with and without a target."""

import numpy as np
import polars as pl
import pytest
from loans import loans
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import fairpick as fp

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")

POOL, NEW = loans(4000), loans(12_000, seed=1)


def learner_of(table=POOL, labels=300, **options):
    known = [*table["repaid"][:labels], *[None] * (len(table) - labels)]
    options = {"sensitive": "group", "classes": ["no", "yes"], "good_outcome": "yes", "fairness": None, **options}
    return fp.ActiveLearner(table.drop("repaid", "amount"), labels=known, **options)


def rare(table):
    """A label that is seldom the likelier one."""
    chances = 1 / (1 + np.exp(2.3 - 0.6 * table["income"].to_numpy()))
    return table.with_columns(repaid=np.where(np.random.default_rng(0).random(len(table)) < chances, "yes", "no"))


# Each floor is about two points under the precision that the estimator reaches.
@pytest.mark.parametrize(
    ("estimator", "fairness", "least_precision"),
    [
        (None, None, 0.98),
        (None, fp.DemographicParity(), 0.88),
        (RandomForestClassifier(20), None, 0.94),
        (RandomForestClassifier(20), fp.DemographicParity(), 0.86),
        (DecisionTreeClassifier(max_depth=2), None, 0.98),
        (DecisionTreeClassifier(max_depth=2), fp.DemographicParity(), 0.87),
        (LinearSVC(), None, 0.98),
        (LinearSVC(), fp.DemographicParity(), 0.90),
    ],
    ids=str,
)
def test_a_rate_holds_on_new_rows_whatever_their_batch(estimator, fairness, least_precision):
    model = learner_of(decision=fp.Rate(0.1), estimator=estimator, fairness=fairness).model()
    chosen = model.predict(NEW) == "yes"
    assert chosen.mean() == pytest.approx(0.1, abs=0.02)
    assert (NEW["repaid"].to_numpy()[chosen] == "yes").mean() > least_precision
    assert (model.predict(NEW.filter(chosen), force=True) == "yes").all()
    assert fairness is None or fp.metrics.demographic_parity_gap(chosen, NEW["group"]) <= 0.05
    assert "Decision rule: yes for the 10% whose scores favour it most" in str(model.account)


@pytest.mark.parametrize(
    "estimator", [None, LogisticRegression(), FixedThresholdClassifier(LogisticRegression(), threshold=0.8)], ids=str
)
def test_costs_threshold_the_probabilities_and_leave_them_as_they_are(estimator):
    learner = learner_of(estimator=estimator)
    chances = learner.model().predict_proba(NEW)
    learner.decision = fp.Costs({"yes": 5})
    assert learner.model().predict_proba(NEW) == pytest.approx(chances)
    assert np.mean((learner.model().predict(NEW) == "yes") == (chances[:, 1] > 1 / 6)) > 0.999


def test_rules_among_three_classes():
    table = POOL.with_columns(repaid=np.array(["c", "a", "b"])[np.digitize(POOL["amount"], [980, 1120])])
    learner = learner_of(table, classes=["c", "a", "b"], good_outcome=None, decision=fp.Costs({"a": 3}))
    model = learner.model()
    assert (model.predict(NEW) == model.classes_[(model.predict_proba(NEW) * [3, 1, 1]).argmax(axis=1)]).all()
    learner.decision, learner.fairness = fp.Rate(0.15, of="a"), fp.DemographicParity(max_gap=0.1)
    assert np.mean(learner.model().predict(table) == "a") == pytest.approx(0.15, abs=0.005)
    assert fp.metrics.demographic_parity_gap(learner.model().predict(NEW), NEW["group"]) <= 0.1


@pytest.mark.parametrize("fairness", [None, fp.DemographicParity()])
def test_the_default_rule_gives_a_rare_class_to_half_as_many_as_have_it(fairness):
    learner = learner_of(rare(POOL))
    expected = learner.model().predict_proba(POOL)[:, 1].mean()
    learner.fairness = fairness
    model = learner.model()
    assert np.mean(model.predict(POOL) == "yes") == pytest.approx(expected / 2, abs=0.002)
    assert model.account.raised_classes == ("yes",)
    assert "at least half of its estimated prevalence" in str(model.account)
    assert learner_of(fairness=fairness).model().account.raised_classes == ()


@pytest.mark.parametrize(
    "estimator", [RidgeClassifier(), FixedThresholdClassifier(LogisticRegression(), threshold=0.4)], ids=str
)
def test_an_estimator_that_decides_for_itself_is_left_alone(estimator):
    learner = learner_of(rare(POOL), estimator=estimator)
    own = learner.training_set().model.predict(learner.pool.encoded)
    assert own.mean() < 0.05
    assert ((learner.model().predict(POOL) == "yes") == own).all()


def test_an_estimator_that_ties_every_row_is_not_turned_around():
    assert np.mean(learner_of(rare(POOL), estimator=DummyClassifier()).model().predict(NEW) == "yes") < 0.15


def test_a_rate_that_ties_prevent_is_said_to_be_missed():
    table = POOL.select("group", "repaid", "amount", earns=pl.col("income") > 1)
    account = learner_of(table, decision=fp.Rate(0.25)).model().account
    assert f"could not be met, because many rows tie on one score: {table['earns'].mean():.1%}" in str(account)


def test_probabilities_under_a_target_are_calibrated():
    model = learner_of(labels=1500, fairness=fp.DemographicParity(), decision=fp.Rate(0.2)).model()
    chances, truth = model.predict_proba(NEW)[:, 1], (NEW["repaid"] == "yes").to_numpy()
    for fifth in np.array_split(chances.argsort(), 5):
        assert chances[fifth].mean() == pytest.approx(truth[fifth].mean(), abs=0.04)
    chosen = model.predict(NEW) == "yes"
    assert chances[chosen].min() > chances[~chosen].max()


def with_savings(table):
    """A column that helps a little, and tells the group well."""
    rng = np.random.default_rng(len(table))
    savings = rng.normal(size=len(table)) + 2.5 * (table["group"] == "a").to_numpy()
    is_repaid = table["amount"].to_numpy() + 25 * savings > 1110
    return table.with_columns(savings=savings, repaid=np.where(is_repaid, "yes", "no"))


@pytest.mark.parametrize("estimator", [None, LogisticRegression()], ids=str)
def test_a_reversed_effect_is_named_and_can_be_forbidden(estimator):
    pool, new = with_savings(POOL), with_savings(NEW)

    def effect(model):
        return np.mean(model.predict(new.with_columns(pl.col("savings") + 0.5)) == "yes") - np.mean(
            model.predict(new) == "yes"
        )

    options = {"labels": 1000, "fairness": fp.DemographicParity(), "estimator": estimator}
    free = learner_of(pool, **options, keep_directions=False).model()
    assert effect(free) < -0.01
    assert "savings" in free.account.reversed_effects
    assert "reversed the effect of" in str(free.account)
    stated = {"directions": {"savings": "up"}, "keep_directions": False}
    for constraint in [{}, {"keep_directions": True}] + [stated] * (estimator is None):
        kept = learner_of(pool, **options, **constraint).model()
        assert effect(kept) > -0.003
        assert "savings" not in kept.account.reversed_effects
        assert kept.account.pool_gap <= 0.05
