"""What ``learner.audit()`` says."""

import json
import math
from collections import defaultdict

import numpy as np
import polars as pl
import pytest
from audited import CLASSES, label, people, trained
from sklearn.tree import DecisionTreeClassifier

import fairpick as fp


def test_intervals_cover_the_truth_when_audit_rows_are_mixed_in_from_the_start():
    new, new_truth, _ = people(60_000, seed=999)
    is_woman, deserving, covered = (new["sex"] == "f").to_numpy(), new_truth == "yes", defaultdict(list)
    for seed in range(60):
        frame, truth, _ = people(1200, seed)
        settings = {"sensitive": "sex", "fairness": fp.DemographicParity(max_gap=0.15), "strategy": "uncertainty"}
        learner = fp.ActiveLearner(frame, random_state=seed, **settings, **CLASSES)
        for audit_rows in (1, 2, 17, 30):
            label(learner, truth, audit_rows, "audit")
            label(learner, truth, 15)
        block = learner.pool.encoder.encode(new)
        audit, given = learner.audit(), learner.current_fit()[1].predictor.predict(block) == 1
        truths = {
            "accuracy": (given == deserving).mean(),
            "precision": deserving[given].mean(),
            "demographic_parity_gap": abs(given[is_woman].mean() - given[~is_woman].mean()),
            "equal_opportunity_gap": abs(given[is_woman & deserving].mean() - given[~is_woman & deserving].mean()),
        }
        for name, value in truths.items():
            covered[name].append(value in audit[name])
        assert audit["accuracy"].width < 0.3
    assert min(map(np.mean, covered.values())) >= 0.86
    assert np.mean(list(covered.values())) >= 0.92


def test_regression_intervals_cover_the_truth():
    new, _, values = people(60_000, seed=999)
    covered = []
    for seed in range(30):
        learner, truth = trained(300, seed, 30, regression=True)
        label(learner, truth, 40, "audit")
        audit, errors = learner.audit(), learner.model().predict(new) - values
        covered += [np.sqrt(np.mean(errors**2)) in audit["rmse"], errors.mean() in audit["mean_error"]]
        assert audit["rmse"].width < audit["rmse"].value
    assert np.mean(covered) >= 0.9


def test_with_no_audit_labels_only_the_figures_that_need_them_are_unknown():
    learner, _ = trained(strategy="uncertainty")
    audit = learner.audit()
    assert (audit["accuracy"].known, audit["accuracy"].low, audit["accuracy"].high) == (False, 0, 1)
    assert audit["demographic_parity_gap"].low > 0.1
    assert "no randomly drawn labels yet" in audit.notes[0]
    frame = people(2000)[0]
    fact = fp.metrics.demographic_parity_gap(learner.model().predict(frame), frame["sex"])
    assert audit.on_pool["demographic_parity_gap"] == pytest.approx(fact)


@pytest.mark.parametrize("how", ["skip", "release", "leave pending"])
def test_withholding_the_hard_rows_does_not_flatter_the_model(how):
    learner, truth = trained(n=5000)
    right = learner.model().predict(people(5000)[0]) == truth
    rows = learner.ask(400, purpose="audit")
    learner.tell(rows[right[rows]], truth[rows[right[rows]]])
    if how != "leave pending":
        getattr(learner, how)(rows[~right[rows]])
    audit = learner.audit()
    assert audit["accuracy"].value == 1
    assert right.mean() in audit["accuracy"]
    assert "whatever the missing labels are" in " ".join(audit.notes)


def test_rows_that_are_merely_not_back_yet_change_nothing():
    learner, truth = trained()
    label(learner, truth, 40, "audit")
    before = learner.audit()["accuracy"]
    learner.ask(30, purpose="audit")
    assert learner.audit()["accuracy"] == before
    label(learner, truth, 20, "audit")
    assert (learner.audit().counts.pending, learner.audit().counts.passed_over) == (30, 0)
    assert learner.audit()["accuracy"].width < 1.1 * before.width


def test_a_correction_takes_effect():
    learner, truth = trained()
    rows = label(learner, truth, 40, "audit")
    before = learner.audit()["accuracy"]
    learner.tell(rows, np.where(truth[rows] == "yes", "no", "yes"))
    assert learner.audit()["accuracy"].value < 0.4
    learner.tell(rows, truth[rows])
    assert learner.audit()["accuracy"] == before


def test_reserved_rows_told_unasked_do_not_flatter_a_model_that_memorises_them():
    learner, truth = trained(n=3000, estimator=DecisionTreeClassifier())
    doubtful = np.flatnonzero(np.abs(people(3000)[0]["skill"].to_numpy() - 0.9) < 0.6)
    learner.tell(doubtful, truth[doubtful])
    label(learner, truth, 150, "audit")
    new, new_truth, _ = people(20_000, seed=999)
    audit = learner.audit()
    assert audit.counts.unasked == learner.reserved[doubtful].sum() > 200
    assert (learner.model().predict(new) == new_truth).mean() in audit["accuracy"]
    assert audit["accuracy"].width < 0.15


def outside(rates, sizes, target, **settings):
    groups = np.repeat(list("abc")[: len(sizes)], sizes)
    said = np.concatenate([np.arange(size) < rate * size for rate, size in zip(rates, sizes, strict=True)])
    frame = {"group": groups, "said": np.where(said, "yes", "no")}
    return fp.Auditor(frame, predictions="said", sensitive="group", fairness=target, **CLASSES, **settings)


@pytest.mark.parametrize(
    ("rates", "sizes", "target", "verdict"),
    [
        ([0.30, 0.31], [9000, 9000], fp.DemographicParity(), "met"),
        ([0.30, 0.35], [9000, 9000], fp.DemographicParity(), "cannot tell"),
        ([0.30, 0.30], [100, 100], fp.DemographicParity(), "cannot tell"),
        ([0.30, 0.40], [9000, 9000], fp.DemographicParity(), "missed"),
        ([0.30, 0.33], [9000, 9000], fp.DemographicParity(min_ratio=0.8), "met"),
        ([0.03, 0.06], [9000, 9000], fp.DemographicParity(min_ratio=0.8), "missed"),
        ([0.30, 0.31, 0.3], [9000, 9000, 20], fp.DemographicParity(), "met for the larger groups"),
        ([0.30, 0.31, 0.3], [9000, 9000, 20], fp.DemographicParity(max_gap=0.9), "met for the larger groups"),
        ([0.30, 0.31, 0.0], [9000, 9000, 60], fp.DemographicParity(), "met for the larger groups"),
        ([0.30, 0.30], [9000, 9000], fp.EqualOpportunity(), "cannot tell"),
        ([0.30, 0.40], [9000, 9000], None, "no target"),
    ],
)
def test_verdicts(rates, sizes, target, verdict):
    assert outside(rates, sizes, target).audit().verdict == verdict


def test_a_verdict_is_provisional_until_the_budget_is_spent_and_answered():
    auditor = outside([0.3, 0.3], [9000, 9000], fp.DemographicParity(), budget=4)
    assert auditor.audit().headline.startswith("Target met (provisional)")
    rows = auditor.ask(4)
    assert auditor.audit().provisional
    auditor.tell(rows, ["no"] * 4)
    assert auditor.audit().headline.startswith("Target met:")


def test_a_group_with_no_positives_has_no_true_positive_rate():
    auditor = outside([0.3, 0.3], [200, 200], None)
    rows = auditor.ask(100)
    auditor.tell(rows, np.where(rows < 100, "yes", "no"))
    audit = auditor.audit()
    assert math.isnan(audit.groups["b"]["true_positive_rate"].value)
    assert audit.groups["a"]["true_positive_rate"].known
    assert audit.to_dict()["figures"]["equal_opportunity_gap"]["value"] is None


def test_each_column_of_an_intersection_is_reported_as_if_alone():
    frame, truth, _ = people(1500)
    said = np.where(frame["skill"] > 1, "yes", "no")
    both, alone = (
        fp.Auditor(frame, predictions=said, sensitive=sensitive, labels=truth, fairness=None, **CLASSES).audit()
        for sensitive in (["sex", "region"], "sex")
    )
    assert list(both.groups) == ["f × north", "f × south", "m × north", "m × south"]
    for name, figure in alone.groups["f"].figures.items():
        assert both.columns["sex"]["f"][name].to_dict() == pytest.approx(figure.to_dict())


def test_the_audit_prints_and_converts_with_text_kept_as_text():
    frame, truth, _ = people(400)
    frame = frame.with_columns(pl.col("sex").replace("f", "<script>"))
    audit = fp.Auditor(frame, predictions=truth, sensitive="sex", labels=truth, fairness=None, **CLASSES).audit()
    assert json.loads(audit.to_json())["figures"]["accuracy"]["value"] == 1
    assert "<script>" in str(audit)
    assert "&lt;script&gt;" in audit._repr_html_()
    assert "<script>" not in audit._repr_html_()
    with pytest.raises(KeyError, match="It has accuracy"):
        audit["rmse"]
