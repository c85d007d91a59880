import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from audited import CLASSES, label, people, trained

import fairpick as fp
from fairpick.estimation.intervals import Interval
from fairpick.targets.base import Bound
from fairpick.workflows.report import build_report


def auditor_of(sizes, rates, fairness=None, **settings):
    """An outside model that gives "yes" to exactly these shares of these groups, and is always right."""
    group = np.repeat(list(sizes), list(sizes.values()))
    said = np.concatenate(
        [np.where(np.arange(n) < r * n, "yes", "no") for n, r in zip(sizes.values(), rates, strict=True)]
    )
    frame = pl.DataFrame({"group": group, "x": np.random.default_rng(0).normal(size=len(group))})
    fairness = fairness or fp.DemographicParity()
    auditor = fp.Auditor(frame, predictions=said, sensitive="group", fairness=fairness, **CLASSES, **settings)
    label(auditor, said, 150, "audit")
    return auditor


@pytest.mark.parametrize(("rate", "tone"), [(0.4, "good"), (0.02, "unsure")])
def test_a_model_that_refuses_nearly_everyone_is_not_green(rate, tone):
    report = build_report(auditor_of({"a": 3000, "b": 3000}, [rate, rate]))
    audit = report.audit
    assert (audit.verdict, audit.words.tone, audit.to_dict()["tone"]) == ("met", tone, tone)
    assert ("nearly a constant: 98.0% of the rows get 'no'" in audit.headline) == (tone == "unsure")
    assert "one answer for everyone would get" in audit.headline
    assert bool(re.search(r'class="(callout|badge) good"', report.html())) == (tone == "good")


def test_a_model_that_is_no_better_than_a_constant_or_unmeasured_is_not_green():
    frame, truth, _ = people(6000)
    coin = np.random.default_rng(1).choice(["no", "yes"], 6000)
    auditor = fp.Auditor(
        frame, predictions=coin, sensitive="sex", fairness=fp.DemographicParity(max_gap=0.1), **CLASSES
    )
    assert auditor.audit().words.tone == "unsure"
    label(auditor, truth, 400, "audit")
    assert (auditor.audit().verdict, auditor.audit().words.tone) == ("met", "unsure")
    assert "no better than one answer for everyone" in auditor.audit().headline


def test_a_target_changed_after_labels_gives_its_old_and_new_limits(tmp_path):
    frame, truth, _ = people(1500)
    settings = {"sensitive": "sex", "fairness": fp.DemographicParity(max_gap=0.01), "budget": 60, "strategy": "random"}
    project = fp.Project.create(tmp_path / "p", frame, **settings, **CLASSES)
    project.change(fairness=fp.DemographicParity(max_gap=0.0125))
    project.tell(rows := project.ask(60), truth[rows])
    assert not project.audit().earlier_targets
    project.change(fairness=fp.DemographicParity(max_gap=0.3))
    report = build_report(project)
    for audit in (project.audit(), project.status().audit, report.audit):
        assert (audit.words.label, audit.words.tone) == ("met (target changed)", "unsure")
        assert [each["limits"][0]["bound"] for each in audit.to_dict()["earlier_targets"]] == [0.0125]
    for text in (project.audit().headline, report.html(), " ".join(report.verdict)):
        assert re.search(r"was: parity gap limit 0\.0125 until .* now: parity gap limit 0\.300", text)


def test_small_groups_are_named_and_are_no_reference():
    report = build_report(auditor_of({"a": 4000, "b": 3980, "c": 20}, [0.4, 0.4, 0.5]))
    audit, page = report.audit, report.html()
    assert "Compared: a, b; 99.8% of rows. Too small to judge: c." in audit.headline
    assert [group["impact_ratio"].value for group in audit.groups.values()] == pytest.approx([1, 1, 1.25])
    assert (audit.decisive.value, audit["demographic_parity_gap"].value) == (0, 0)
    assert re.findall(r'<th scope="row">(Parity [^<]*)', page) == ["Parity gap (the target)", "Parity ratio"]


def test_a_miss_names_the_groups_that_clearly_differ_and_not_the_noisiest():
    audit = auditor_of({"a": 2000, "b": 2000, "c": 2000, "d": 2}, [0.5, 0.2, 0.4, 0]).audit()
    assert "Most clearly apart, in the share given 'yes': b (0.200) and a (0.500)." in audit.headline


@pytest.mark.parametrize(
    ("bound", "figure", "shown"),
    [
        (Bound("demographic_parity_gap", 0.05), (0.027, 0.005, 0.0504), "0.027 (0.005 to 0.0504), limit 0.050"),
        (Bound("demographic_parity_gap", 0.05), (0.07, 0.050002, 0.09), "0.070 (0.050002 to 0.090), limit 0.050"),
        (Bound("demographic_parity_ratio", 0.8, True), (0.9, 0.7997, 1), "0.900 (0.7997 to 1.000), minimum 0.800"),
        (Bound("mean_gap", 2000), (1200, 400, 2000.3), "1,200 (400 to 2,000.3), limit 2,000"),
        (Bound("unfair_share", 0.001), (0.0005, 0, 0.0010004), "0.05% (0% to 0.10004%), limit 0.1%"),
    ],
)
def test_a_figure_has_digits_enough_to_tell_it_from_the_limit(bound, figure, shown):
    audit = auditor_of({"a": 200, "b": 200}, [0.5, 0.5]).audit()
    verdict = replace(audit.verdicts[0], limit=bound, decisive=Interval(*figure))
    assert shown in replace(audit, verdicts=(verdict,)).headline


def test_a_uniform_draw_is_not_said_to_be_aimed():
    learner, truth = trained(400, regression=True, strategy="greedy")
    label(learner, truth, 40, "audit")
    said = " ".join(build_report(learner).labels)
    assert "drew 40 rows at random" in said
    assert "higher chance" not in said


def test_many_small_groups_are_counted_and_only_a_few_named():
    rng = np.random.default_rng(0)
    groups = [*["a", "b"] * 300, *(f"g{i}" for i in range(30) for _ in range(12))]
    pool = pl.DataFrame({"group": groups, "x": rng.normal(size=len(groups))})
    target = fp.DemographicParity(max_gap=0.3)
    learner = fp.ActiveLearner(pool, classes=[False, True], sensitive="group", fairness=target)
    rows = learner.ask(40)
    learner.tell(rows, pool["x"].gather(rows) > 0)
    for notes in (learner.account().notes, learner.audit().notes):
        [note] = [each for each in notes if "too small to judge" in each.lower()]
        assert (note.count("(12 rows)"), note.endswith(" and 24 more.")) == (6, True)
