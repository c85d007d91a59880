"""The audit of a model that was trained elsewhere."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from audited import CLASSES, people
from fairlearn.metrics import demographic_parity_difference, equal_opportunity_difference, equalized_odds_difference
from sklearn.metrics import recall_score

import fairpick as fp


def test_with_every_label_the_figures_are_fairlearns():
    frame, truth, _ = people(1500)
    said = np.where(frame["skill"] + frame["height"] / 4 > 1.3, "yes", "no")
    audit = fp.Auditor(frame, predictions=said, sensitive="sex", labels=truth, fairness=None, **CLASSES).audit()
    references = {
        "demographic_parity_gap": demographic_parity_difference,
        "equal_opportunity_gap": equal_opportunity_difference,
        "equalized_odds_gap": equalized_odds_difference,
    }
    for name, reference in references.items():
        expected = reference(truth == "yes", said == "yes", sensitive_features=frame["sex"].to_numpy())
        assert audit[name].value == pytest.approx(expected, abs=1e-6)
    assert audit["accuracy"].value == pytest.approx((said == truth).mean())
    assert not audit.provisional


def test_three_classes():
    frame, _, numbers = people(900)
    truth, said = np.digitize(numbers, [0, 10]), np.digitize(frame["skill"], [0, 1])
    audit = fp.Auditor(frame, predictions=said, sensitive="sex", labels=truth, classes=[0, 1, 2], fairness=None).audit()
    assert [audit[f"recall of {k}"].value for k in range(3)] == pytest.approx(recall_score(truth, said, average=None))
    assert audit["equalized_odds_gap"].value == pytest.approx(fp.metrics.equalized_odds_gap(truth, said, frame["sex"]))


def test_regression_leaves_the_predictions_out_of_the_distance():
    frame, _, numbers = people(400)
    said, target = 10 * frame["skill"].to_numpy(), fp.MetricFairness(radius=1, tolerance=4)
    table = frame.with_columns(said=said)
    audit = fp.Auditor(table, predictions="said", regression=True, labels=numbers, fairness=target).audit()
    assert audit["rmse"].value == pytest.approx(np.sqrt(np.mean((said - numbers) ** 2)))
    expected = fp.metrics.unfair_share(frame, said, radius=1, tolerance=4)
    assert audit["unfair_share"].value == pytest.approx(expected)
    assert audit.verdict == "missed"


def test_the_whole_budget_goes_to_the_audit():
    frame, truth, _ = people(100)
    auditor = fp.Auditor(frame, predictions=truth, fairness=None, budget=90, **CLASSES)
    rows = auditor.ask(100)
    auditor.tell(rows, truth[rows])
    assert auditor.audit().counts.labelled == 90
    assert not hasattr(auditor, "model")


def test_labels_that_nobody_drew_at_random_prove_nothing_alone():
    frame, truth, _ = people(300)
    labels = [label if row < 100 else None for row, label in enumerate(truth)]
    audit = fp.Auditor(frame, predictions=truth, labels=labels, fairness=None, **CLASSES).audit()
    assert not audit["accuracy"].known


def test_predictions_are_read_like_labels_and_aligned_by_index():
    frame = pd.DataFrame({"x": [1.5, 2.5, 0.5]}, index=[7, 8, 9])
    said = pd.Series([" YES", "no", "No"], index=[9, 8, 7])
    assert fp.Auditor(frame, predictions=said, fairness=None, **CLASSES).predictions.tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("said", "settings", "message"),
    [
        (["yes", "maybe", "no"], CLASSES, "position 1.*'maybe' is not one of the classes"),
        (["yes", "no", None], CLASSES, "position 2"),
        (["yes", "no"], CLASSES, "predictions has 2 values for 3 rows"),
        ("absent", CLASSES, "absent"),
        ([1.0, float("inf"), 2.0], {"regression": True}, "position 1.*not a finite number"),
        ([1.0, 2.0, 3.0], {"regression": True, "fairness": fp.MetricFairness()}, "Name the tolerance"),
    ],
)
def test_bad_predictions_are_refused(said, settings, message):
    with pytest.raises(fp.FairpickError, match=message):
        fp.Auditor(pl.DataFrame({"x": [1.5, 2.5, 0.1]}), predictions=said, **{"fairness": None, **settings})


@pytest.mark.parametrize("is_file", [False, True])
def test_a_stray_word_is_refused_only_in_a_column_that_the_audit_reads(is_file, tmp_path):
    years = [*(str(row % 97) for row in range(399)), "oops"]
    table = pl.DataFrame({"sex": ["f", "m"] * 200, "said": [0, 1, 1, 1] * 100, "years": years, "x": np.arange(400) % 7})
    table.write_csv(tmp_path / "rows.csv")
    rows = tmp_path / "rows.csv" if is_file else table
    options = {"predictions": "said", "sensitive": "sex", "classes": [0, 1], "fairness": fp.DemographicParity()}
    assert fp.Auditor(rows, **options).audit().decisive.value == 0.5
    for reading in (
        {"fairness": fp.DemographicParity(given="years")},
        {"fairness": fp.MetricFairness(tolerance=0.5), "classes": None, "regression": True},
        {"sensitive": "years", "bands": {"years": [50]}},
        {"weights": "years"},
        {"scores": "years"},
    ):
        with pytest.raises(fp.FairpickError, match="oops"):
            fp.Auditor(rows, **options | reading)


def _salaries():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"id": [f"E{row}" for row in range(400)], "sex": ["f", "m"] * 200})
    table = table.with_columns(said=rng.normal(50, 10, 400))
    return table, table["said"].to_numpy() + rng.normal(0, 4, 400)


def test_a_table_of_groups_and_predictions_alone_is_audited_like_a_wider_one(tmp_path):
    table, truth = _salaries()
    options = {"predictions": "said", "sensitive": "sex", "regression": True, "fairness": None, "budget": 100}
    campaigns = [
        fp.Auditor(table, **options),
        fp.Auditor(table.with_columns(years=np.arange(400) % 9), **options),
        fp.Project.create(tmp_path / "project", table, **options),
    ]
    for campaign in campaigns:
        rows = campaign.ask(100)
        campaign.tell(rows, truth[rows].tolist())
    narrow, wide, stored = (campaign.audit()["rmse"] for campaign in campaigns)
    assert narrow == wide
    assert stored.low < np.sqrt(np.mean((truth - table["said"].to_numpy()) ** 2)) < stored.high


def test_pairs_are_refused_when_no_column_measures_their_distance():
    table, _ = _salaries()
    with pytest.raises(fp.FairpickError, match="how similar rows are"):
        fp.Auditor(table, predictions="said", sensitive="sex", regression=True, fairness=fp.MetricFairness(1, 3))


@pytest.mark.parametrize("target", [None, fp.MetricFairness(1, 3)])
def test_the_plan_forecasts_pairs_only_if_the_audit_compares_them(target):
    table = _salaries()[0].with_columns(years=np.arange(400) % 9)
    auditor = fp.Auditor(table, predictions="said", regression=True, fairness=target, budget=100)
    assert ("unfair_share" in fp.plan(auditor).promises) == ("Unfair share" in str(auditor.audit())) == bool(target)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_score_that_runs_against_the_labels_is_pointed_out(sign):
    frame, truth, _ = people(600)
    audit = fp.Auditor(frame, scores=sign * frame["skill"], labels=truth, fairness=None, **CLASSES).audit()
    assert ("negate a score such as a risk" in audit.headline) == (sign < 0)


def test_the_plan_gives_the_margin_that_a_gap_in_means_needs():
    table, _ = _salaries()
    options = {"predictions": "said", "sensitive": "sex", "regression": True, "budget": 100}
    auditor = fp.Auditor(table, **options, fairness=fp.MeanParity(max_gap=3))
    finding = fp.plan(auditor).findings[0]
    margin = float(re.search(r"by more than about ([\d.]+) times the standard deviation", finding)[1])
    gap = auditor.audit()["mean_gap"]
    assert margin * table["said"].std() == pytest.approx(gap.high - gap.value, rel=0.15)
