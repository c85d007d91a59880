"""A question in a project: its commands, its status, its plan and its report."""

import json
from pathlib import Path

import numpy as np
import pytest
from campaigns import AMOUNTS, LOANS, POOL, REGRESSION, TRUTH, label, make, run

import fairpick as fp
from fairpick.cli.choices import parse_question
from fairpick.serving.overview import findings


def test_a_study_goes_from_a_plan_to_a_report_without_a_model(capsys):
    POOL.with_columns(POOL["group"].replace("b", "<b>")).write_csv("d.csv")
    init = "init p --data d.csv --regression --sensitive group --budget 80"
    assert "--fairness" in run(init)
    assert run(f"{init} --question gap:given=debt,area:reference=a") == 0
    project = fp.Project("p")
    planned = fp.plan(project, spread=70, width=30).answer
    label(project, 80, AMOUNTS)
    _, value, low, high = project.estimate().row(0)
    assert planned.width == pytest.approx(high - low, rel=0.25)
    needed = fp.plan(project, width=(high - low) / 2).answer.labels_needed
    assert 160 < needed < 320  # four times the labels, were the pool endless

    capsys.readouterr()
    assert run("estimate p --json") == run("report p") == run("report p") == 0
    printed = json.JSONDecoder().raw_decode(capsys.readouterr().out)[0]
    status = project.status()
    assert printed["estimates"][0]["value"] == value
    assert printed["sentence"] == status.conclusion.sentence == findings(project)["conclusion"]["sentence"]
    assert json.loads(Path("report.json").read_text())["conclusion"] == printed
    assert "lower for &lt;b&gt;" in Path("report.html").read_text()
    assert (status.audit, status.steps[0].kind) == (None, "answer")

    assert run("change p --question mean:area --fairness mean-parity --max-gap 500") == 0
    assert fp.Project("p").question == fp.Mean(by=("area",))
    assert "The average is" in str(project.status())
    assert project.status().audit is not None


def test_a_label_without_a_logarithm_stops_only_the_estimate():
    project = make(classes=None, good_outcome=None, regression=True, question=fp.Gap(log=True))
    project.tell(label(project, 20, AMOUNTS)[:1], [0])
    assert "needs labels above 0" in run("estimate p")
    assert "needs labels above 0" in project.status().conclusion.sentence
    assert len(project.ask(5)) == 5


def test_a_studys_steps_lead_past_a_label_without_a_logarithm_and_past_added_rows():
    project = make(data=POOL[:250], **REGRESSION, question=fp.Gap(log=True), budget=60)
    wrong = label(project, 60, AMOUNTS)[:1]
    project.tell(wrong, [0])
    assert [step.kind for step in project.status().steps] == ["unanswerable"]
    project.tell(wrong, AMOUNTS[wrong])
    project.add(POOL[250:])
    added, answer = project.status().steps
    assert (added.kind, answer.kind) == ("added rows", "answer")
    project.change(budget=added.figures["budget"])
    label(project, project.remaining, AMOUNTS)
    assert [step.kind for step in project.status().steps] == ["answer"]


def test_a_studys_report_says_that_a_label_may_be_mistyped(capsys):
    project = make(**REGRESSION, question=fp.Gap())
    wrong = label(project, 100, AMOUNTS)[:1]
    assert not project.conclusion().notes
    project.tell(wrong, AMOUNTS[wrong] * 1000)
    assert run("report p") == 0
    for text in capsys.readouterr().out, Path("report.html").read_text():
        assert "check that they are not mistyped" in text


def test_a_plan_goes_by_the_labels_that_were_drawn_at_random():
    project = make(question=fp.Gap(), strategy="uncertainty", audit_share=0.4, budget=150)
    while label(project, 50):
        pass
    _, _, low, high = project.estimate().row(0)
    answer = fp.plan(project).answer
    assert answer.width == pytest.approx(high - low)
    assert "held out, 40% of the budget" in answer.sentence


def test_a_project_compares_two_fixed_rules():
    data = POOL.with_columns(new=np.where(POOL["income"] - POOL["debt"] > 1.5, "yes", "no"), old=-(POOL["debt"] ** 2))
    project = make(data=data, predictions="new", proxy_label="old", decision=fp.Rate(0.25), question=fp.Improvement())
    label(project, 60, TRUTH)
    assert "model is the better" in project.status().conclusion.sentence


def test_a_simulation_measures_the_answers():
    options = {"target": "amount", "regression": True, "sensitive": "group", "drop": ["repaid"], "n_jobs": 1}
    found = fp.simulate(LOANS, **options, question=fp.Gap(), budget=240, batch_size=120, trials=1)
    assert found.strategies == ["auto", "random"]
    assert 0 < found.values("answer_error", "auto", labels=120)[0] < found.values("answer_width", "auto", labels=120)[0]
    assert found.values("answer_error", "auto")[0] == pytest.approx(0, abs=1e-6)  # the whole pool


def test_questions_on_the_command_line():
    assert parse_question('Gap: sex :given=a,"b,c":log') == fp.Gap(["sex"], ["a", "b,c"], log=True)
    assert parse_question("mean:of=yes") == fp.Mean(of="yes")
    assert parse_question("improvement") == fp.Improvement()
    for text in ("", "gaps", "mean:log", "gap:a:b", "gap:given=", "gap:log=no", "improvement:sex"):
        with pytest.raises(fp.FairpickError, match="Cannot read the question"):
            parse_question(text)
