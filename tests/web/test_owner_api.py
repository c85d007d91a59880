"""What the owner's view is told, and what its acts do to the record."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from fastapi.testclient import TestClient
from loans import loans
from serving import TABLE, here, make_desk, make_project

import fairpick as fp
from fairpick.estimation.intervals import Interval
from fairpick.project.advice import closing_steps
from fairpick.project.steps import word_outlook, word_step
from fairpick.web.access import Site, Tokens
from fairpick.web.app import make_app

TOKENS = Tokens(owner="o" * 32, labeller="l" * 32)


def owner_of(project):
    """A function that GETs, or with fields POSTs, and checks the status."""
    app = make_app(make_desk(project), here(project), TOKENS, Site(), "a link")
    client = TestClient(app, "http://127.0.0.1:8765/api/owner/", headers={"Authorization": f"Bearer {TOKENS.owner}"})

    def ask(path, body=None, status=200):
        reply = client.get(path) if body is None else client.post(path, json=body)
        assert reply.status_code == status, reply.text
        return reply.json()

    return ask


def labelled(project, n, who="Ann"):
    rows = project.ask(n, who=who)
    project.tell(rows, TABLE["amount" if project.task.regression else "repaid"].gather(rows), who=who)
    return project


def kinds(reply):
    return [step["kind"] for step in reply["steps"]]


def steps_of(project, ask):
    """The kinds of the page's steps, once it is checked that ``status`` gives the same steps in the same words."""
    steps, status = ask("findings")["steps"], project.status()
    assert steps == status.to_dict()["steps"]
    printed = " ".join(str(status).partition("What to do next:")[2].split())
    each = (f"{n}. {step['title']}. {step['detail']} {' '.join(step['commands'])}" for n, step in enumerate(steps, 1))
    assert printed == " ".join(" ".join(each).split())
    counted = ask("progress")["steps"]
    assert [step for step in steps if step in counted] == counted
    return [step["kind"] for step in steps]


def test_the_page_and_status_give_the_same_steps_through_a_campaign(tmp_path):
    table = TABLE.with_columns(known=pl.when(pl.int_range(pl.len()) < 10).then("repaid")).drop("repaid", "amount")
    project = fp.Project.create(tmp_path / "p", table, classes=["no", "yes"], target="known", fairness=None, budget=60)
    ask = owner_of(project)
    assert (steps_of(project, ask), ask("progress")["known"]) == (["invite"], 10)
    rows = project.next_sheet(40, tmp_path / "sheet.csv")
    assert steps_of(project, ask) == ["import", "label"]
    project.tell(rows, TABLE["repaid"].gather(rows))
    assert steps_of(project, ask) == ["label"]
    assert steps_of(labelled(project, 20), ask) == ["export", "more labels"]
    assert "at most 400" in ask("budget", {"budget": 10**20}, 400)["error"]
    assert kinds(ask("budget", {"budget": 400})) == steps_of(project, ask) == ["label"]


def test_a_model_no_better_than_a_constant_is_first_to_be_made_useful(tmp_path):
    rng = np.random.default_rng(1)
    pool, labels = pl.DataFrame(rng.normal(size=(1000, 3))), rng.random(1000) < 0.3
    project = fp.Project.create(tmp_path / "p", pool, classes=[False, True], fairness=None, budget=60)
    ask = owner_of(project)
    for budget, kind, outlook in ((60, "improve", "are worth buying"), (600, "rethink", "would add little")):
        project.change(budget=budget)
        rows = project.ask(project.remaining)
        project.tell(rows, labels[rows])
        found = ask("findings")
        assert kinds(found) == [kind, "report"]
        assert found["steps"][0]["budget"] == (160 if kind == "improve" else None)
        assert f"100 labels {outlook}: they should improve the accuracy" in found["outlook"]


def test_a_small_audit_does_not_show_that_no_useful_model_is_to_be_had(tmp_path):
    rng = np.random.default_rng(1)
    pool, labels = pl.DataFrame(rng.normal(size=(2000, 3))), np.full(2000, None)
    labels[:1000] = rng.random(1000) < 0.3
    table = pool.with_columns(known=pl.Series(labels.tolist()))
    project = fp.Project.create(tmp_path / "p", table, target="known", classes=[False, True], fairness=None, budget=20)
    for budget, kind in ((20, "judge"), (100, "rethink")):
        assert project.budget == budget
        rows = project.ask(project.remaining)
        project.tell(rows, rng.random(len(rows)) < 0.3)
        step = project.status().steps[0]
        assert step.kind == kind
        project.change(budget=step.figures.get("budget", budget))


def test_skipped_rows_are_to_be_labelled_before_more_are_bought(tmp_path):
    table = loans(3000)
    options = {"classes": ["no", "yes"], "good_outcome": "yes", "sensitive": "group", "budget": 400}
    target = fp.EqualOpportunity(max_gap=0.35)
    project = fp.Project.create(tmp_path / "p", table.drop("repaid", "amount"), fairness=target, **options)
    rows = project.ask(400)
    project.tell(rows[::2], table["repaid"].gather(rows[::2]))
    project.skip(rows[1::2])
    status = project.status()
    assert (status.steps[0].kind, status.steps[0].figures["rows"]) == ("skipped", 200)
    assert 0.5 < status.outlook.width_after < status.outlook.width
    project.tell(rows[1::2], table["repaid"].gather(rows[1::2]))
    assert project.status().audit.verdict == "met"


@pytest.mark.parametrize(("n_labelled", "first"), [(0, "skipping"), (10, "skipping"), (50, "label")])
def test_an_owner_whose_rows_are_mostly_skipped_is_first_to_find_out_why(tmp_path, n_labelled, first):
    options = {"classes": ["no", "yes"], "fairness": None, "budget": 60 if first == "skipping" else 200}
    project = fp.Project.create(tmp_path / "p", TABLE.drop("repaid", "amount"), **options)
    rows = project.ask(60)
    project.tell(rows[:n_labelled], TABLE["repaid"].gather(rows[:n_labelled]))
    project.skip(rows[n_labelled:])
    assert steps_of(project, owner_of(project))[0] == first


def test_no_more_labels_are_advised_once_the_reserve_is_used_up(tmp_path):
    table = loans(1500)
    options = {"classes": ["no", "yes"], "good_outcome": "yes", "sensitive": "group", "audit_share": 0.75}
    target = fp.EqualOpportunity(max_gap=0.12)
    project = fp.Project.create(tmp_path / "p", table.drop("repaid", "amount"), fairness=target, budget=400, **options)
    rows = project.ask(400)
    project.tell(rows, table["repaid"].gather(rows))
    status = project.status()
    assert status.audit.counts.labelled == status.audit.counts.reserve
    assert status.steps[0].kind == "small pool"
    assert status.outlook.width_after == status.outlook.width


def test_labels_are_not_worth_buying_for_a_gain_that_nobody_could_see(tmp_path):
    rng = np.random.default_rng(0)
    pool = pl.DataFrame(rng.normal(size=(3000, 2)))
    labels = pool["column_0"].to_numpy() + rng.normal(size=3000) > 3.7
    project = fp.Project.create(tmp_path / "p", pool, classes=[False, True], fairness=None, budget=1500)
    said = []
    while len(rows := project.ask(300)):
        project.tell(rows, labels[rows])
        said.append(word_outlook(project.status().outlook))
    invisible = [each for each in said if "next to nothing" in each]
    assert invisible
    assert not any("worth buying" in each for each in invisible)


def test_a_random_labeller_leads_the_steps_and_hides_none(tmp_path):
    table, rng = loans(1500), np.random.default_rng(0)
    options = {"classes": ["no", "yes"], "fairness": None, "budget": 300, "overlap": 0.3, "strategy": "random"}
    project = fp.Project.create(tmp_path / "p", table.drop("repaid", "amount"), **options)
    for who in ("Ann", "Bob", "Cy") * 2:
        rows = project.ask(50, who=who)
        project.tell(rows, rng.choice(["no", "yes"], 50) if who == "Cy" else table["repaid"].gather(rows), who=who)
    ask = owner_of(project)
    found = ask("findings")
    assert found["steps"][0]["title"] == "Talk to Cy, or discard their answers"
    assert steps_of(project, ask) == ["flag", "review", "export"]
    assert "flagged labeller: Cy" in found["audit"]["words"]["cautions"][-1]
    assert kinds(ask("progress")) == ["review"]
    assert ask("discard", {"labeller": "Cy", "name": "Olga"})["disputed"] == 0
    assert [entry.who for entry in project.entries() if entry.kind == "discarded"] == ["Olga"]
    assert kinds(ask("findings")) == ["export", "more labels"]
    last = ask("curve")["points"][-1]
    assert (last["spent"], last["value"]) == (300, project.audit()["accuracy"].value)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return labelled(make_project(tmp_path_factory.mktemp("finished")), 60).status()


@pytest.mark.parametrize(
    ("needs_labels", "width", "kind", "words"),
    [
        (True, 0.19, "budget", "a budget of 220 or more"),  # 60 labels × (0.19 / 0.1)²
        (True, 0.5, "small pool", "the pool's 400 rows can give. If you have no more rows"),
        (False, 0.19, "rows", "halve its interval. If you have no more rows"),
        (False, 0.09, "near limit", "so near its limit"),
        (False, 0.082, "rows", "halve its interval"),  # the interval only just crosses the limit
        (True, 0.082, "budget", "a budget of 120 or more"),
    ],
)
def test_an_open_verdict_says_whether_labels_rows_or_neither_would_help(finished, needs_labels, width, kind, words):
    summary = replace(finished, outlook=None)
    decisive = Interval(0.09, 0.02, 0.02 + width)
    found = replace(summary.audit.verdicts[0], verdict="cannot tell", needs_labels=needs_labels, decisive=decisive)
    summary.audit = replace(summary.audit, verdict="cannot tell", verdicts=(found,), findings=())
    step, last = closing_steps(summary, overlap=0, is_unreachable=False)
    assert (step.kind, last.kind) == (kind, "export")
    assert words in word_step(step, "p")["detail"]


def test_the_curve_holds_the_audits_that_the_campaign_had(tmp_path):
    project, had = make_project(tmp_path / "p"), []
    ask = owner_of(project)
    assert ask("curve")["points"] == []
    for spent in (20, 40, 60):
        had.append((spent, labelled(project, 20).audit()["accuracy"].to_dict()))
        ask("curve")
    for reply in (ask("curve"), owner_of(fp.Project(project.path))("curve")):
        assert [(p["spent"], {end: p[end] for end in ("value", "low", "high")}) for p in reply["points"]] == had


AUDIT_ONLY = {"predictions": "area", "classes": sorted(set(TABLE["area"])), "fairness": fp.DemographicParity()}


@pytest.mark.parametrize(
    ("options", "choice"),
    [
        ({}, {"limits": [0.3], "rate": 0.25, "of": "yes"}),
        ({"fairness": [fp.DemographicParity(min_ratio=0.8), fp.EqualOpportunity()]}, {"limits": [0.6, 0.2]}),
        ({"classes": ["no", "yes"]}, {"limits": [], "costs": {"yes": 4}}),
        ({"regression": True, "fairness": fp.MeanParity(max_gap=1)}, {"limits": [0.5]}),
        ({"regression": True, "fairness": fp.MetricFairness()}, {"limits": [0.02]}),
        (AUDIT_ONLY, {"limits": [0.2]}),
    ],
)
def test_a_preview_stores_nothing_and_is_what_applying_gives(tmp_path, options, choice):
    project = make_project(tmp_path / "p", **options)
    ask = owner_of(project if options is AUDIT_ONLY else labelled(project, 50))
    before = ask("findings")
    preview = ask("preview", choice)
    assert ask("findings") == before
    ask("choice", choice)
    after = ask("findings")
    assert preview == {"audit": after["audit"], "selection": after["selection"]}
    assert after["controls"]["choice"] == {"rate": None, "of": None, "costs": None} | choice
    if choice["limits"]:
        assert "target changed" in after["audit"]["words"]["label"]
        assert after["audit"]["words"]["tone"] != "good"
    predicted = TABLE["area"].to_numpy() if options is AUDIT_ONLY else project.model().predict(TABLE)
    assert len(after["selection"]) == 2
    for found in after["selection"]:
        own = predicted[(TABLE["group"] == found["group"]).to_numpy()]
        if project.task.regression:
            assert found["mean"] == pytest.approx(own.mean())
        else:
            assert found["given"] == [(own == name).sum() for name in project.task.classes]


def test_a_bad_choice_is_refused_and_an_unchanged_one_is_not_recorded(tmp_path):
    project = labelled(make_project(tmp_path / "p"), 30)
    ask, before = owner_of(project), project.revision
    for bad in ({"limits": []}, {"limits": [2]}, {"rate": 1}, {"rate": 0.2, "of": "maybe"}, {"rate": 0.2, "costs": {}}):
        for route in ("preview", "choice"):
            ask(route, {"limits": [0.1]} | bad, 400)
    ask("choice", {"limits": [0.1]})
    assert project.revision == before


def test_a_model_that_refuses_nearly_everyone_is_not_green(tmp_path):
    ask = owner_of(labelled(make_project(tmp_path / "p", decision=fp.Costs({"no": 500})), 60))
    found = ask("findings")
    assert sum(group["given"][1] for group in found["selection"]) <= 8
    assert (found["audit"]["verdict"], found["audit"]["words"]["tone"]) == ("met", "unsure")
    assert "nearly a constant" in found["steps"][kinds(found).index("check")]["detail"]


def test_a_wild_number_is_corrected_under_the_owners_name_and_undone(tmp_path):
    project = labelled(make_project(tmp_path / "p", regression=True), 40)
    row, ask = next(iter(project.labels)), owner_of(project)
    project.tell([row], [1e9], who="Ann")
    assert kinds(ask("findings")) == ["numbers", "label"]
    assert not any(entry.kind == "doubted" for entry in project.entries())
    first = ask("review", {})["rows"][0]
    assert (first["row_id"], first["reason"], first["expected"]) == (project.ids.of(row), "wild", None)
    act = {"row_id": first["row_id"], "name": "Olga"}
    ask("settle", act | {"label": "1200-"}, 400)
    [ruling] = ask("settle", act | {"label": "1.200", "decimal_mark": ",", "group_mark": "."})["rulings"]
    assert (ruling["name"], ruling["label"], project.labels[row]) == ("Olga", 1200, 1200)
    assert make_desk(project).undo("Olga")["undone"] is None
    assert ask("settle", act | {"label": None})["rulings"][0]["label"] is None
    assert ask("unsettle", act)["rulings"][0]["label"] == 1200
    assert (ask("unsettle", act)["rulings"], project.labels[row]) == ([], 1e9)
