"""``fairpick plan`` and ``fairpick report``."""

import hashlib
import json
import re

import numpy as np
import polars as pl
import pytest
from audited import CLASSES, label, people, trained

import fairpick as fp
from fairpick.cli import main


def run(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    return stopped.value.code


@pytest.fixture
def project(tmp_path):
    frame, truth, _ = people(3000)
    frame = frame.with_columns(pl.col("region").replace("north", "<script>x</script>"))
    settings = {"sensitive": ["sex", "region"], "fairness": fp.DemographicParity(max_gap=0.2), "budget": 150}
    made = fp.Project.create(tmp_path / "hiring", frame, **settings, **CLASSES, audit_share=0.2)
    while len(rows := made.ask(75)):
        made.tell(rows, truth[rows])
    return made


def test_a_projects_plan_counts_the_reserve_once_the_other_rows_run_out(tmp_path):
    frame, truth, _ = people(150)
    made = fp.Project.create(tmp_path / "small", frame, fairness=None, budget=1000, **CLASSES)
    planned = fp.plan(made).spending.audit_labels
    while len(rows := made.ask(75)):
        made.tell(rows, truth[rows])
    assert planned == made.audit().labels == 150


def test_the_plans_widths_are_those_that_come():
    found = []
    for seed in range(6):
        learner, truth = trained(4000, seed, 100, budget=250)
        label(learner, truth, 150, "audit")
        found.append(learner.audit())
    guesses = {"accuracy": np.mean([audit["accuracy"].value for audit in found]), "good_share": np.mean(truth == "yes")}
    plan = fp.plan(learner, audit_share=0.6, **guesses)
    for name in ("accuracy", "demographic_parity_gap", "equal_opportunity_gap"):
        real = np.mean([audit[name].width for audit in found])
        assert plan[name].width == pytest.approx(real, rel=0.15 if name == "accuracy" else 0.35)
        assert real < plan[name].width_if_hard


def test_the_plan_counts_every_label_that_was_drawn():
    widths = []
    for seed in range(6):
        learner, truth = trained(4000, seed, 100, budget=300, strategy="auto")
        label(learner, truth, 200)
        widths.append(learner.audit()["accuracy"].width)
    plan = fp.plan(learner, accuracy=0.82)
    assert plan["accuracy"].width == pytest.approx(np.mean(widths), rel=0.15)
    assert "300 labels that both train and audit" in str(plan)
    learner.strategy = "uncertainty"
    assert fp.plan(learner).spending.audit_labels == 60
    assert "No label would audit" in fp.plan(learner, audit_share=0).findings[0]


@pytest.mark.parametrize(("share", "budget_a_label"), [(0.2, 5), (0, 1)])
def test_the_labels_that_the_plan_asks_for_give_the_wanted_width(share, budget_a_label):
    learner, _ = trained(20_000, labels=0, budget=100)
    needed = fp.plan(learner, width=0.08, audit_share=share)["accuracy"].labels_needed
    plans = (fp.plan(learner, budget=budget_a_label * n, audit_share=share) for n in (needed, needed - 20))
    enough, fewer = (plan["accuracy"].width for plan in plans)
    assert enough <= 0.08 < fewer


@pytest.mark.parametrize(
    ("rows", "target", "finding"),
    [
        (20_000, fp.DemographicParity(), "can be proved from this pool"),
        (300, fp.DemographicParity(), "cannot be proved from this pool"),
        (20_000, fp.EqualOpportunity(), "cannot be proved from these labels"),
    ],
)
def test_the_plan_says_what_cannot_be_proved(rows, target, finding):
    assert finding in fp.plan(trained(rows, labels=0, budget=200, fairness=target)[0]).findings[0]


def test_the_plan_follows_the_rate_and_each_targets_own_columns():
    targets = [fp.DemographicParity(over="sex"), fp.EqualOpportunity(over="region")]
    both, _ = trained(900, labels=0, budget=300, sensitive=["sex", "region"], fairness=targets, decision=fp.Rate(0.1))
    alone, _ = trained(900, labels=0, budget=300, fairness=fp.DemographicParity(), decision=fp.Rate(0.1))
    plan = fp.plan(both)
    assert plan["demographic_parity_gap"] == fp.plan(alone)["demographic_parity_gap"]
    assert plan["precision"].width > 2 * plan["accuracy"].width
    assert len(plan.findings) == 2
    assert "gap by region" in plan.findings[1]


def test_the_plan_command(project, capsys):
    assert run("plan", project.path, "--json", "--audit-share", 0) == 0
    assert json.loads(capsys.readouterr().out)["spending"]["audit_labels"] == 150
    assert run("plan", project.path) == 0
    assert "30 audit labels and 120 for training" in capsys.readouterr().out
    assert "The width must be" in run("plan", project.path, "--width", 0)


def test_the_page_and_its_json_say_the_same(project, tmp_path):
    assert run("report", project.path, "--out", tmp_path / "r.html") == 0
    page, data = (tmp_path / "r.html").read_text("utf-8"), json.loads((tmp_path / "r.json").read_text("utf-8"))
    assert data["audit"] == project.audit().to_dict()
    assert page.index(data["verdict"][0]) < page.index("<h2>")
    assert f"{data['audit']['groups']['f × south']['figures']['impact_ratio']['low']:.3f}" in page
    assert "<script" not in page
    assert "&lt;script&gt;x" in page
    assert not re.search(r"(src|href)=(?!\"data:)|url\(", page)
    assert next(iter(data["proxies"]["sex"]["alone"])) == "height"
    assert data["proxies"]["region"]["together"] == pytest.approx(0.5, abs=0.06)
    project.export(model=tmp_path / "model.json")
    assert hashlib.sha256((tmp_path / "model.json").read_bytes()).hexdigest() in page


def test_a_changed_target_and_changed_answers_are_disclosed(project, tmp_path):
    row = next(row for row in project.labels if project.ledger().is_audit(row))
    project.correct(row, "skip")
    project.change(fairness=fp.DemographicParity(max_gap=0.3))
    report = fp.write_report(project, tmp_path / "r.json")
    assert any("target was changed" in line for line in report.limits)
    assert any("skipped or disagreed on 1 audit row" in line for line in report.limits)
    assert "1 audit row" in report.labels[-1]


def test_other_files_are_not_overwritten(project, tmp_path):
    project.export(model=tmp_path / "model.json")
    before = (tmp_path / "model.json").read_bytes()
    assert "is not a report" in run("report", project.path, "--out", tmp_path / "model.html")
    assert "name a .html" in run("report", project.path, "--out", tmp_path / "report.pdf")
    assert (tmp_path / "model.json").read_bytes() == before
    assert not (tmp_path / "model.html").exists()


def test_the_worst_pair_of_a_regression_is_the_worst(tmp_path):
    target = fp.MetricFairness(radius=1, tolerance=4, max_share=0.01)
    learner, _ = trained(400, regression=True, fairness=target)
    report, frame = fp.write_report(learner, tmp_path / "r.html"), people(400)[0]
    worst = fp.metrics.worst_pairs(frame, learner.model().predict(frame), radius=1, n=1, drop=["sex"])
    assert report.worst_pairs[0]["rows"] == worst["row"].to_list()


def test_a_missed_four_fifths_rule_is_said_at_the_top(tmp_path):
    frame = people(2000)[0].with_columns(said=pl.when(pl.col("skill") > 1).then(pl.lit("yes")).otherwise(pl.lit("no")))
    settings = {"sensitive": "sex", "fairness": None, "budget": 10, "predictions": "said"}
    report = fp.write_report(fp.Project.create(tmp_path / "vendor", frame, **settings, **CLASSES), tmp_path / "r.html")
    assert any(line.startswith("The four-fifths rule is missed for f (sex) at 0.") for line in report.verdict)
    assert "said" not in report.proxies["sex"].alone


@pytest.mark.parametrize("settings", [{"reserve": 0}, {"reserve": 0, "regression": True}, {"sensitive": None}])
def test_a_report_with_little_to_go_on_says_so(settings, tmp_path):
    report = fp.write_report(
        trained(300, strategy="greedy" if "regression" in settings else "uncertainty", **settings)[0],
        tmp_path / "r.html",
    )
    assert "The audit has no randomly drawn labels" in report.limits[0]
