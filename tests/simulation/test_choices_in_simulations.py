import fairlearn.metrics as reference
import numpy as np
import polars as pl
import pytest
from loans import ROLES, loans
from sklearn import metrics

import fairpick as fp
from fairpick.report.findings import Findings
from fairpick.simulation import Design, LabelledTable, Split, replay

QUICK = {"strategies": ["random"], "budget": 60, "checkpoints": [60], "trials": 1}
LOANS = loans(1500)
BOTH = ROLES | {"sensitive": ["group", "area"]}


def last_outcome(table, **design):
    """The results of the final model, and its outcome."""
    seen = []
    measures = {"seen": lambda outcome: seen.append(outcome) or len(seen)}
    found = replay(table, Design(**QUICK, **design, measures=measures), n_jobs=1)
    row = found.results.filter(strategy="random", model=found.final_model).row(0, named=True)
    outcome = seen[int(row["seen"]) - 1]
    return row, outcome, outcome.split.test.raw(np.arange(len(outcome.predictions)))


def test_each_target_is_scored_over_its_own_columns_at_the_rate():
    targets = [fp.DemographicParity(max_gap=0.1, over="group"), fp.EqualOpportunity(max_gap=0.2, over="area")]
    row, outcome, new = last_outcome(LabelledTable.of(LOANS, **BOTH), fairness=targets, decision=fp.Rate(0.2))
    true, given, test = outcome.split.test_labels, outcome.predictions, outcome.split.test
    gap = reference.demographic_parity_difference(true, given, sensitive_features=new["group"].to_numpy())
    other = reference.true_positive_rate_difference(true, given, sensitive_features=new["area"].to_numpy())
    expected = {
        "parity_gap: group": gap,
        "opportunity_gap: area": other,
        "target_met": float(gap <= 0.1 and other <= 0.2),
        "precision": metrics.precision_score(true, given),
        "recall": metrics.recall_score(true, given),
        "auc": metrics.roc_auc_score(true, test.apply(outcome.predictor.scores, test.groups)[:, 0]),
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected)
    assert row["selected_share"] == pytest.approx(0.2, abs=0.05)


def test_the_auc_of_many_classes_is_each_against_the_rest():
    graded = LOANS.with_columns(repaid=np.array(["no", "late", "yes"])[np.digitize(LOANS["amount"], [1000, 1100])])
    row, outcome, _ = last_outcome(LabelledTable.of(graded, **ROLES), decision=fp.Costs({"late": 3}))
    true, test = outcome.split.test_labels, outcome.split.test
    chances = test.apply(outcome.predictor.probabilities, test.groups)
    assert row["auc"] == pytest.approx(metrics.roc_auc_score(true, chances, multi_class="ovr"))
    costs = np.where(outcome.split.task.decode(true) == "late", 3, 1)
    assert row["mean_cost"] == pytest.approx(np.mean(costs * (true != outcome.predictions)))


def test_mean_parity_is_scored_beside_metric_fairness():
    table = LabelledTable.of(LOANS.drop("repaid"), target="amount", regression=True, sensitive=["group", "area"])
    row, outcome, new = last_outcome(table, fairness=[fp.MeanParity(max_gap=30, over="group"), fp.MetricFairness()])
    means = new.with_columns(given=outcome.predictions).group_by("group").agg(pl.mean("given"))["given"]
    assert row["mean_gap: group"] == pytest.approx(means.max() - means.min())
    assert row["target_met"] == (row["mean_gap: group"] <= 30 and row["unfair_share"] <= fp.MetricFairness().max_share)


@pytest.mark.parametrize("is_column", [True, False])
def test_the_proxy_label_is_split_with_the_rows_and_is_no_feature(is_column):
    data = LOANS.with_columns(old=pl.col("repaid").str.to_uppercase()) if is_column else LOANS
    table = LabelledTable.of(data, **ROLES, proxy_label="old" if is_column else LOANS["repaid"].to_numpy())
    split = Split.draw(table, Design(), 0)
    learner = fp.ActiveLearner(split.pool, **split.task.keywords, fairness=None)
    assert (learner.training_set().proxy.values == split.pool_labels).all()
    assert split.pool.width == Split.draw(LabelledTable.of(LOANS, **ROLES), Design(), 0).pool.width


@pytest.mark.parametrize(("rule", "aim"), [(fp.Rate(0.1), "precision"), (fp.Costs({"yes": 5}), "mean cost")])
def test_the_summary_follows_the_rule_and_every_target(tmp_path, rule, aim):
    targets = [fp.DemographicParity(over="group"), fp.DemographicParity(min_ratio=0.8, over="area")]
    options = {"fairness": targets, "decision": rule, "directions": {"debt": "down"}, "keep_directions": True}
    findings = Findings(fp.simulate(LOANS, **BOTH, **QUICK, **options, n_jobs=1, out=tmp_path))
    assert f"{aim} on new rows" in findings.headline()
    assert findings.table()[1][2:5] == [aim, "parity gap by group", "parity ratio by area"]
    assert findings.gain("random", "constant").mean > 0
    assert "Parity ratio by area" in (tmp_path / "report.html").read_text()
