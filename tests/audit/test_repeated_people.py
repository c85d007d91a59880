import numpy as np
import polars as pl
import pytest
from audited import CLASSES, label, people

import fairpick as fp
from fairpick.estimation.clusters import design_effect
from fairpick.estimation.ppi import PPIMean, PPIProportion


def repeated(n, copies, seed=0):
    frame, classes, numbers = people(n, seed)
    rows = np.repeat(np.arange(n), copies)
    return frame[rows].with_columns(who=rows), classes[rows], numbers[rows]


def ends(figure):
    return figure.value, figure.low, figure.high


def test_copies_are_worth_one_row_and_unrelated_rows_one_each():
    rng, who = np.random.default_rng(0), np.repeat(np.arange(2000), 5)
    own, noise = rng.normal(size=2000)[who], rng.normal(size=len(who))
    assert design_effect(own, who) == pytest.approx(5)
    assert design_effect(np.zeros(len(who)), who) == pytest.approx(5)
    assert design_effect(noise, who) == pytest.approx(1, abs=0.1)
    assert design_effect(own + noise, who) == pytest.approx(1 + 4 * 0.5, abs=0.1)


@pytest.mark.parametrize("estimator", [PPIProportion, PPIMean.of])
def test_intervals_cover_with_uneven_visits_that_differ(estimator):
    rng, covered = np.random.default_rng(1), []
    for _ in range(300):
        who = np.repeat(np.arange(60), rng.geometric(0.15, 60))
        events, half = 1.0 * (rng.normal(size=60)[who] + 0.5 * rng.normal(size=len(who)) > 0), np.full(len(who), 0.5)
        covered.append(0.5 in estimator(events, half, half, half, who, who).interval())
    assert 0.92 <= np.mean(covered) <= 0.99


@pytest.mark.parametrize("person", ["who", None])
def test_an_auditor_is_no_surer_for_ten_copies(person):
    def audit(copies):
        frame, truth, _ = repeated(300, copies)
        predictions = np.where(frame["skill"] > 0.9, "yes", "no")
        frame = frame if person else frame.drop("who")
        settings = {**CLASSES, "sensitive": "sex", "fairness": None, "person": person}
        return fp.Auditor(frame, predictions=predictions, labels=truth, **settings).audit()

    once, tenfold = audit(1), audit(10)
    for name in ("selection_rate", "demographic_parity_gap", "demographic_parity_ratio"):
        assert ends(tenfold[name]) == pytest.approx(ends(once[name]))
    for name in ("accuracy", "true_positive_rate", "equal_opportunity_gap"):
        assert ends(tenfold[name]) == pytest.approx(ends(once[name]), abs=0.005)
    assert any("3,000 rows are of 300 people" in note for note in tenfold.notes)
    assert not any("people" in note for note in once.notes)


def test_regression_figures_are_no_surer_for_copies_and_pair_only_different_people():
    def audit(copies):
        frame, _, truth = repeated(200, copies)
        settings = {"regression": True, "sensitive": "sex", "fairness": fp.MetricFairness(radius=1, tolerance=3)}
        return fp.Auditor(frame, predictions=10 * frame["skill"], labels=truth, person="who", **settings).audit()

    once, fivefold = audit(1), audit(5)
    for name in ("rmse", "mean_error", "mean_gap", "unfair_share", "unfair_share_of_close"):
        assert ends(fivefold[name]) == pytest.approx(ends(once[name]), rel=0.02), name


def test_the_plan_counts_people():
    def plan(copies):
        frame = repeated(400, copies)[0]
        return fp.plan(fp.ActiveLearner(frame, **CLASSES, sensitive="sex", person="who", fairness=None, budget=200))

    once, tenfold = plan(1), plan(10)
    assert tenfold["demographic_parity_gap"].width == pytest.approx(once["demographic_parity_gap"].width)
    assert tenfold["demographic_parity_gap"].rows_needed == 10 * once["demographic_parity_gap"].rows_needed
    assert tenfold["accuracy"].width > 1.1 * once["accuracy"].width
    assert "count people" in " ".join(tenfold.findings)


@pytest.fixture
def memoriser():
    """Labels are coin flips, so the model is right on more than half only where it knows the person."""
    from sklearn.tree import DecisionTreeClassifier

    frame = repeated(500, 6)[0]
    truth = np.random.default_rng(3).choice(["no", "yes"], 500)[frame["who"]]
    settings = {"sensitive": "sex", "person": "who", "fairness": None, "strategy": "random"}
    learner = fp.ActiveLearner(frame, **CLASSES, **settings, estimator=DecisionTreeClassifier())
    label(learner, truth, 150)
    return learner, truth


def test_a_reserved_person_told_unasked_does_not_flatter_the_audit(memoriser):
    learner, truth = memoriser
    one_row_each = np.flatnonzero(learner.reserved)[::6]
    learner.tell(one_row_each, truth[one_row_each])
    label(learner, truth, 300, "audit")
    assert 0.5 in learner.audit()["accuracy"]


def test_a_person_who_was_trained_on_is_new_on_none_of_their_rows(memoriser):
    learner, truth = memoriser
    evidence, who = learner.audit_data(), learner.pool.people
    theirs = pl.Series(who).is_in(who[learner.training_set().rows].tolist()).to_numpy()
    right = learner.task.encode(truth.tolist())[theirs]
    assert (evidence.on_pool[theirs] == right).all()
    assert (evidence.out_of_sample.predicted[theirs] == right).mean() < 0.65
