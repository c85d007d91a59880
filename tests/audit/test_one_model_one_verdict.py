"""A verdict follows from the model's decisions, and reads the same wherever it is shown."""

import json

import numpy as np
import polars as pl
import pytest
from audited import CLASSES, label, people, trained

import fairpick as fp
from fairpick.audit.alternatives import better_in_words
from fairpick.errors import collected_notices
from fairpick.serving.what_if import Choice, preview
from fairpick.workflows.report import build_report

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")


@pytest.mark.parametrize(
    "target", [fp.DemographicParity(max_gap=0.9), fp.DemographicParity(min_ratio=0.05), fp.EqualOpportunity(max_gap=1)]
)
def test_a_target_that_changes_no_decision_changes_no_figure(target):
    learner, _ = trained(1000, fairness=target, decision=fp.Costs({"no": 2}))
    audit, found = learner.audit(), learner.alternatives()
    assert "no target" in found["same_as"][0].split(" / ")
    assert "no target" not in found["alternative"]
    learner.fairness = None
    assert learner.audit()[audit.limit.metric] == audit.decisive


@pytest.mark.parametrize(("over", "rate"), [("sex", 0.1), ("age", 0.2), ("age", 0.5)])
def test_a_table_of_decisions_shows_what_the_model_does_on_the_pool(over, rate):
    frame, truth, _ = people(900)
    frame = frame.with_columns(age=(45 + 12 * pl.col("skill") + 9 * pl.col("height").sin()))
    bands = {"age": [45, 57]} if over == "age" else None
    target, rule = fp.DemographicParity(min_ratio=0.7), fp.Rate(rate)
    learner = fp.ActiveLearner(frame, sensitive=over, bands=bands, fairness=target, decision=rule, **CLASSES)
    label(learner, truth, 100)
    given, audit = learner.model().predict(frame) == "yes", learner.audit()
    rates = [given[learner.pool.groups == code].mean() for code in range(learner.pool.n_groups)]
    assert [group["selection_rate"].value for group in audit.groups.values()] == pytest.approx(rates)
    assert audit.decisive.value == pytest.approx(min(rates) / max(rates))


@pytest.mark.parametrize("rate", [0.15, 0.1, 0.6])
def test_a_rate_that_ties_do_not_allow_is_in_the_headline(rate):
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 3000)) < 0.5
    frame = pl.DataFrame({"sex": rng.choice(["F", "M"], 3000), "a": np.where(a, "p", "q"), "b": np.where(b, "r", "s")})
    truth = np.where(2.0 * a + b + rng.normal(size=3000) / 2 > 1.5, "yes", "no")
    target = fp.DemographicParity(max_gap=0.2)
    learner = fp.ActiveLearner(frame, sensitive="sex", fairness=target, decision=fp.Rate(rate), **CLASSES)
    label(learner, truth, 150)
    with collected_notices() as notices:
        reached, audit = np.mean(learner.model().predict(frame) == "yes"), learner.audit()
    assert any("gives nobody 'yes'" in str(notice) for notice in notices) == (not reached)
    assert (audit.verdict, audit.words.tone) == ("met", "unsure")
    assert f"The rate of {rate:.1%} was not reached: {f'{reached:.1%}' if reached else 'nobody'}" in audit.headline


def test_a_rate_that_is_reached_is_no_finding():
    learner, _ = trained(decision=fp.Rate(0.15))
    assert not learner.audit().concerns


def test_a_reversed_effect_takes_the_green():
    frame, truth, _ = people(3000)
    truth = np.where(frame["skill"] + frame["height"] / 2 > 1.3, "yes", "no")
    target = fp.DemographicParity(max_gap=0.1)
    learner = fp.ActiveLearner(frame, sensitive="sex", fairness=target, keep_directions=False, **CLASSES)
    label(learner, truth, 150)
    audit = learner.audit()
    assert [each.figures["columns"] for each in audit.findings if each.kind == "reversed effects"] == [["height"]]
    assert audit.words.tone == "unsure"
    assert "reverses what the labels show of height" in audit.headline


def test_an_alternative_that_is_better_in_every_way_is_pointed_out():
    rng, n = np.random.default_rng(0), 2000
    skill, is_man = rng.normal(size=n), rng.random(n) < 0.5
    frame = pl.DataFrame({"sex": np.where(is_man, "m", "f"), "skill": skill, "club": is_man + rng.normal(size=n) / 2})
    truth = np.where(skill > 0, "yes", "no")
    learner = fp.ActiveLearner(frame, sensitive="sex", fairness=None, **CLASSES)
    # Labels that were told unasked, and favour the club, mislead the model. The held-out ones do not.
    told = np.flatnonzero(~learner.reserved)[:200]
    learner.tell(told, np.where(skill + 2 * frame["club"].to_numpy() > 1, "yes", "no")[told])
    label(learner, truth, 150, "audit")
    found = learner.alternatives()
    better = found.filter("better")["alternative"].to_list()
    assert "without club" in better
    assert not {"current", "group read"} & set(better)
    assert "'without club'" in better_in_words(found)


def test_a_flagged_labeller_takes_the_green_wherever_the_audit_is_shown(tmp_path):
    frame, truth, _ = people(3000)
    settings = {"sensitive": "sex", "fairness": fp.DemographicParity(max_gap=0.5), "budget": 240, "strategy": "random"}
    project = fp.Project.create(tmp_path / "p", frame, **settings, **CLASSES)
    for who in ("ann", "bob"):
        project.tell(rows := project.ask(90), truth[rows], who=who)
    project.tell(project.ask(60), np.random.default_rng(0).choice(["no", "yes"], 60), who="cy")
    shown = [project.audit(), project.status().audit, build_report(project).audit]
    audits = [*(audit.to_dict() for audit in shown), preview(project, Choice([0.5]))["audit"]]
    assert len({json.dumps(audit) for audit in audits}) == 1
    assert audits[0]["tone"] == "unsure"
    assert "flagged labeller: cy" in audits[0]["headline"]
    project.discard("cy")
    assert project.audit().words.tone == "good"


@pytest.mark.parametrize(("rate", "of"), [(0.2, "yes"), (0.05, "yes"), (0.7, "no")])
def test_a_simulations_lottery_draws_its_share_by_lot(rate, of):
    frame, truth, _ = people(3000)
    settings = {"sensitive": "sex", "fairness": None, "decision": fp.Rate(rate, of), "good_outcome": "yes"}
    table = frame.with_columns(y=truth)
    found = fp.simulate(table, target="y", strategies=["random"], budget=30, trials=2, n_jobs=1, **settings)
    share, recall, accuracy = (
        found.estimate(name, "constant").mean for name in ("selected_share", "recall", "accuracy")
    )
    prevalence = np.mean(truth == of)
    assert (share, recall) == (pytest.approx(rate, abs=0.002), pytest.approx(rate, abs=0.04))
    assert accuracy == pytest.approx(rate * prevalence + (1 - rate) * (1 - prevalence), abs=0.04)
