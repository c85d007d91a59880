import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from campaigns import CLASSES, INIT, POOL, TRUTH, label, make, run
from sklearn.linear_model import LogisticRegression

import fairpick as fp
from fairpick.serving.overview import findings
from fairpick.serving.prefetch import pick_ahead
from fairpick.targets.base import targets_of
from fairpick.targets.registry import make_target

OLD = pl.Series("old", [{"yes": " YES", "no": "No"}[v] if i % 7 else ("?", None)[i % 2] for i, v in enumerate(TRUTH)])
CHOICES = {
    "fairness": [fp.DemographicParity(max_gap=0.1, over="group"), fp.EqualOpportunity(max_gap=0.2, over="area")],
    "decision": fp.Rate(0.3),
    "directions": {"income": "up"},
    "keep_directions": True,
}


def purposes(project):
    return [entry.purpose for entry in project.entries() if entry.kind == "asked"]


def init(options="", data=POOL, base=INIT):
    data.write_csv("d.csv")
    return run(f"init p --data d.csv {base} {options}")


@pytest.mark.parametrize("from_the_start", [True, False])
def test_a_project_decides_as_a_learner_with_the_same_choices(from_the_start):
    data, shared = POOL.with_columns(OLD), {"sensitive": ["group", "area"], "proxy_label": "old"}
    project = make(data=data, **shared, **(CHOICES if from_the_start else {}))
    label(project, 80)
    before = project.model().predict(POOL)
    if not from_the_start:
        fp.Project("p").change(**CHOICES)
    learner = fp.ActiveLearner(data, **(CLASSES | shared | CHOICES), history=project.ledger().events)
    expected = learner.model().predict(POOL)
    assert (project.model().predict(POOL) == expected).all()
    assert (before == expected).all() == from_the_start
    assert abs((expected == "yes").mean() - 0.3) < 0.02
    with project.learner() as lent:
        assert (lent.decision, lent.directions, lent.keep_directions) == (fp.Rate(0.3, "yes"), {"income": "up"}, True)


def test_choices_are_recorded_and_can_be_taken_away():
    assert init("--rate yes=10% --direction Income=UP --keep-directions") == 0
    project = fp.Project("p")
    assert (project.decision, project.directions) == (fp.Rate(0.1, "yes"), {"income": "up"})
    assert run("change p --cost yes=5 --direction debt=down") == 0
    assert (project.decision, project.directions) == (fp.Costs({"yes": 5}), {"income": "up", "debt": "down"})
    assert run("change p --direction INCOME=none") == 0
    assert (project.directions, project.keep_directions) == ({"debt": "down"}, True)
    assert run("change p --rate none --direction none --no-keep-directions") == 0
    assert (project.decision, project.directions, project.keep_directions) == (None, None, False)
    project.export(history="h.csv")
    notes = [set(json.loads(note)) for note in pl.read_csv("h.csv")["note"]]
    assert notes == [{"decision", "directions"}, {"directions"}, {"decision", "directions", "keep_directions"}]


def test_the_models_options_reach_the_training_set_and_can_be_changed(capsys):
    def in_force():
        with fp.Project("p").learner() as learner:
            settings = learner.training_set().settings
        return settings.max_columns, settings.keep_directions

    assert init("--max-columns 2") == 0
    assert "at most 2 of the columns" in capsys.readouterr().out
    assert in_force() == (2, None)
    assert run("change p --max-columns all --no-keep-directions") == 0
    assert in_force() == ("all", False)
    assert run("change p --max-columns auto") == 0
    fp.Project("p").change(keep_directions=None)
    assert in_force() == (None, None)


@pytest.mark.parametrize("option", [{"max_columns": v} for v in (0, 2.5, True, "few")] + [{"keep_directions": "no"}])
def test_a_learner_refuses_a_bad_option_and_keeps_the_old_one(option):
    learner = fp.ActiveLearner(POOL, **CLASSES | {"fairness": None}, max_columns=3)
    [(name, value)] = option.items()
    with pytest.raises(fp.FairpickError, match=name):
        setattr(learner, name, value)
    assert (learner.max_columns, learner.keep_directions) == (3, None)


@pytest.mark.parametrize("option", [{"max_columns": 2}, {"directions": {"income": "up"}}])
def test_a_project_with_an_estimator_refuses_options_of_the_default_model(option):
    project = make(estimator=LogisticRegression())
    with pytest.raises(fp.FairpickError, match="default model"):
        project.change(**option)
    assert not project.entries()


@pytest.mark.parametrize(("stored", "opened"), [(False, None), (True, True)])
def test_the_old_default_of_keep_directions_opens_as_the_new_default(stored, opened):
    make(keep_directions=stored)
    assert fp.Project("p").keep_directions is stored
    with closing(sqlite3.connect("p/project.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    assert [fp.Project("p").keep_directions for _ in range(2)] == [opened, opened]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--rate yes=10", "0.1 or 10%"),
        ("--rate yes", "should end in a number"),
        ("--rate maybe=0.1", "not one of the classes"),
        ("--rate yes=0.1 --cost yes=2", "not both"),
        ("--cost yes=-1", "cost of 'yes'"),
        ("--cost yes=2 --cost yes=3", "Give it once"),
        ("--direction income=more", "'up' or 'down'"),
        ("--direction area=up", "for a number or a date"),
        ("--direction income=none", "no direction to take away"),
        ("--fairness parity:area", "not among the sensitive columns"),
        ("--fairness parity:group=0.1", "parity:sex:max-gap=0.03"),
        ("--fairness parity:radius=1", "does not apply"),
        ("--fairness parity --fairness none", "cannot go with another"),
        ("--strategy amf", "no strategy"),
        ("--audit-share 2", "audit share"),
    ],
)
def test_a_bad_choice_changes_nothing(options, message):
    project = make()
    assert message in run(f"change p --budget 90 {options}")
    assert project.entries() == []


def test_names_may_hold_the_marks_of_the_options():
    data = POOL.rename({"group": "q:a=b,c", "income": "pay=net"})
    base = "--class '<=50K' --class '>50K' --budget 9 --good-outcome '>50K' --sensitive q:a=b,c --sensitive area"
    assert init("--fairness parity:q:a=b,c:max-gap=3% --rate '<=50K=0.25' --direction pay=net=up", data, base) == 0
    project = fp.Project("p")
    assert project.fairness == fp.DemographicParity(max_gap=0.03, over="q:a=b,c")
    assert (project.decision, project.directions) == (fp.Rate(0.25, "<=50K"), {"pay=net": "up"})


def test_a_shared_limit_goes_to_the_targets_without_their_own():
    texts = ["parity:sex", "parity:age,sex:max-gap=0.2", "equal-opportunity:age"]
    assert targets_of(make_target(texts, ["sex", "age"], min_ratio=0.8, max_gap=0.1)) == (
        fp.DemographicParity(min_ratio=0.8, over="sex"),
        fp.DemographicParity(max_gap=0.2, over=["age", "sex"]),
        fp.EqualOpportunity(max_gap=0.1, over="age"),
    )


def test_an_audit_of_another_model_takes_no_choices_of_a_learner():
    data = POOL.with_columns(OLD, theirs=TRUTH)
    with pytest.raises(fp.FairpickError, match="trains nothing"):
        make(data=data, predictions="theirs", max_columns=3)
    make(data=data, predictions="theirs")
    assert "trains nothing" in run("change p --max-columns 2")
    assert "every row is drawn for the audit" in run("change p --strategy random")


def test_labellers_never_see_the_proxy_label():
    assert init("--proxy-label OLD", POOL.with_columns(OLD)) == 0
    for name in ("a.csv", "a.json"):
        assert run(f"next p -n 20 --show-sensitive --out {name}") == 0
    for text in (
        *(Path(name).read_text() for name in ("a.csv", "a.json")),
        str(pick_ahead(fp.Project("p"), 9, [])),
    ):
        assert "income" in text
        assert "old" not in text
        assert "YES" not in text


@pytest.mark.parametrize("option", ["--show", "--sensitive", "--id", "--target"])
def test_the_proxy_label_has_no_other_use(option):
    assert "'old'" in init(f"--proxy-label old {option} old", POOL.with_columns(old=TRUTH))
    assert not Path("p/project.sqlite").exists()


def test_a_proxy_label_that_is_no_label_is_named():
    assert "'north' is not one of the classes" in init("--proxy-label area", POOL.sort("area"))


@pytest.mark.parametrize(("strategy", "held_out"), [("auto", 0), ("random", 0), ("uncertainty", 10)])
def test_labels_are_held_out_only_where_they_cannot_audit(strategy, held_out):
    project = make(strategy=strategy)
    label(project, 50)
    assert purposes(project).count("audit") == held_out
    with project.learner() as learner:
        assert len(learner.ask(5, purpose="audit")) == 5


@pytest.mark.parametrize(("share", "held_out"), [(None, [0, 4, 0]), (0, [0, 0, 0]), (0.5, [10, 10, 10])])
def test_the_audit_share_follows_the_strategy_unless_it_was_chosen(share, held_out):
    project = make(audit_share=share)
    for strategy, expected in zip(["auto", "uncertainty", "random"], held_out, strict=True):
        assert run(f"change p --strategy {strategy}") == 0
        label(project, 20)
        assert purposes(project)[-20:].count("audit") == expected
        assert {entry.strategy for entry in project.entries()[-40:-20]} - {"audit"} == {strategy}


def test_a_released_project_keeps_its_share():
    [database, *_] = sorted((Path(__file__).parents[1] / "fixtures" / "format-1").rglob("project.sqlite"))
    project = fp.Project(shutil.copytree(database.parent, "p"))
    share = project.audit_share
    project.change(strategy="random")
    assert project.audit_share == share > 0


@pytest.mark.parametrize("size", [1, 7, 40])
def test_an_unused_reserve_is_trained_on_once_the_other_rows_run_out(size):
    make(data=POOL.head(30))
    while label(fp.Project("p"), size):
        pass
    project = fp.Project("p")
    assert purposes(project) == ["train"] * 30
    assert project.model().account.labels == 30
    assert "No rows are left in reserve" in run("change p --audit-share 0.2")


def test_a_project_keeps_the_notation_of_its_file():
    rng = np.random.default_rng(0)
    sums, days, months = rng.uniform(0, 3, 200).round(2), rng.integers(1, 29, 200), rng.integers(1, 13, 200)
    lines = [f"{str(s).replace('.', ',')};{d:02}/{m:02}/2020" for s, d, m in zip(sums, days, months, strict=True)]
    Path("d.csv").write_text("\n".join(["sum;day", *lines]))
    project = fp.Project.create("p", "d.csv", regression=True, fairness=None, budget=100)
    label(project, 100, 100 * sums + 10 * months)
    # Alone, this row could mean 1500 on the 11th of February.
    Path("new.csv").write_text("sum;day\n1,500;02/11/2020\n")
    assert run("predict p new.csv --out out.parquet") == 0
    assert pl.read_parquet("out.parquet")["prediction"][0] == pytest.approx(260, abs=10)


def test_the_owner_sees_a_verdict_for_each_target():
    project = make(sensitive=["group", "area"], **CHOICES)
    label(project, 80)
    words = findings(project)["audit"]["words"]
    assert [each["title"] for each in words["targets"]] == ["Parity gap by group", "Equal-opportunity gap by area"]
    assert [each["label"] for each in words["targets"]] == [each.verdict for each in project.audit().verdicts]


def test_a_change_names_who_made_it_and_an_absurd_budget_is_refused(tmp_path):
    table, options = {"x": [0.5, 1.5, 4.0, 2.5] * 5}, {"classes": ["no", "yes"], "fairness": None}
    with pytest.raises(fp.FairpickError, match="at most 1,000,000,000"):
        fp.Project.create(tmp_path / "p", table, budget=10**20, **options)
    project = fp.Project.create(tmp_path / "p", table, budget=5, **options)
    with pytest.raises(fp.FairpickError, match="at most 1,000,000,000"):
        project.change(budget=10**20)
    project.change(budget=9, who=" Ann ")
    assert [(entry.note, entry.who) for entry in project.entries()] == [({"budget": 9}, "Ann")]
