import json
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from campaigns import POOL, REGRESSION, TRUTH, filled, make, sheet
from serving import make_desk

import fairpick as fp
from fairpick.history import History, Status
from fairpick.io.writing import write_table
from fairpick.report import compliance_words


def spent(project):
    return project.budget - project.remaining


def test_two_people_who_differ_leave_a_row_disputed_until_it_is_corrected():
    project = make()
    row, other = project.ask(2, who="ann").tolist()
    project.tell([row, other], ["yes", "no"], who="ann")
    assert project.tell([row, other], ["no", "no"], who="bob").disputed == [row]
    assert (project.labels, spent(project), project.status().disputed) == ({other: "no"}, 4, 1)
    project.correct(row, "no", who="owner")
    assert (project.labels[row], spent(project)) == ("no", 4)
    assert project.undo("ann") == other
    assert project.undo("ann") is None
    assert project.undo("owner") == row
    assert project.labels == {other: "no"}
    project.tell([row], ["no"], who="Ann")
    assert (project.labels[row], spent(project)) == ("no", 4)


def test_the_report_does_not_count_a_disputed_row_as_corrected():
    project = make()
    rows = project.ask(40, who="ann")
    project.tell(rows, ["yes", "no"] * 20, who="ann")
    project.tell(rows[:1], ["no"], who="bob")
    with project.learner() as learner:
        said = " ".join(compliance_words.labels(learner, project.audit(), project))
    assert "disagree on 1 row" in said
    assert "were changed" not in said


def test_a_correction_by_the_same_person_or_with_no_name_is_no_dispute_and_is_free():
    project = make()
    for label, who in [("yes", "ann"), ("no", "ann"), ("yes", None)]:
        project.tell([3], [label], who=who)
        assert (project.labels, spent(project)) == ({3: label}, 1)


def test_numbers_that_lie_close_are_averaged_and_others_disputed_for_good():
    project = make(**REGRESSION)
    project.tell(range(20), np.arange(20.0) * 10, who="ann")
    project.tell([5, 6], [54.0, 160.0], who="bob")
    project.tell(range(20, 60), np.arange(40.0) * 1000, who="ann")
    assert fp.Project(project.path).labels[5] == 52
    assert [(each.row, each.reason) for each in project.review(0)] == [(6, "disputed")]


def test_the_overlap_goes_to_another_person_and_the_budget_counts_answers():
    project, asked = make(budget=120, overlap=0.2, strategy="random"), []
    for who in ["ann", "bob", "cy"] * 4:
        asked += [(row, who) for row in project.ask(10, who=who).tolist()]
    assert len(set(asked)) == 120
    assert Counter(Counter(row for row, _ in asked).values()) == pytest.approx({1: 80, 2: 20}, abs=2)
    assert project.remaining == 0
    assert len(project.release(project.pending, held_by="bob")) == project.remaining == 40


def test_a_lone_labeller_is_never_blocked_and_a_latecomer_catches_up():
    project = make(budget=30, overlap=1, strategy="random")
    first = {row for _ in range(3) for row in project.ask(10, who="ann").tolist()}
    assert len(first) == 30
    project.change(budget=60)
    assert set(project.ask(30, who="bob").tolist()) == first


def test_sheets_that_come_back_without_a_name_are_credited_to_whom_they_went_to():
    project = make(overlap=0.5, strategy="random")
    first, second = (project.next_sheet(10, f"{who}.csv", who=who).tolist() for who in ("ann", "bob"))
    both = sorted(set(first) & set(second))
    assert both
    write_table(filled("ann.csv", ["yes"] * 10), "ann.csv")
    write_table(filled("bob.csv", ["no"] * 10), "bob.csv")
    project.import_sheet("bob.csv")
    assert str(project.import_sheet("bob.csv")) == "0 labelled, 10 stored already"
    assert sorted(project.import_sheet("ann.csv").disputed) == both
    assert Counter((entry.who, entry.label) for entry in project.answers()) == {("ann", "yes"): 10, ("bob", "no"): 10}
    assert project.import_sheet("bob.csv", replace=True).corrected == len(both)
    assert ({project.labels[row] for row in both}, spent(project)) == ({"no"}, 20)


def test_the_page_sends_second_opinions_that_look_like_any_row():
    project = make(budget=40, overlap=1, strategy="random")
    desk, seen = make_desk(project), {"ann": [], "bob": []}
    for _ in range(20):
        for who, label in (("ann", "yes"), ("bob", "no")):
            desk.refill()
            view = desk.next(who)["row"]
            seen[who].append(view)
            desk.answer(who, view["row_id"], label)
    twice = [view for view in seen["ann"] if view in seen["bob"]]
    assert len(twice) == project.status(with_model=False).disputed >= 19
    project.settle(row := project.find(twice[-1]["row_id"]), "yes", who="bob")
    assert desk.undo("bob")["undone"] != twice[-1]["row_id"]
    assert project.labels[row] == "yes"


@pytest.mark.filterwarnings("ignore:.*apostrophe")
@pytest.mark.parametrize("name", ["s.csv", "s.xlsx"])
def test_the_guide_goes_out_and_notes_come_back_as_text(name):
    guide = "# Rules\n\nrow_id,label\n- Say **yes**; é, =1+1"
    Path("guide.md").write_text(guide, encoding="utf-16")
    project = make(
        guide="guide.md", data=POOL.with_columns(note=pl.lit("the table's own")), drop=["note"], show=["note"]
    )
    rows = project.next_sheet(3, name, who="ann")
    assert sheet(name)["instructions"][0] == project.guide == guide
    write_table(filled(name, TRUTH[rows]).with_columns(label_note=pl.Series(["=2+2", "007", None])), name)
    project.import_sheet(name)
    project.skip([0], who="bob", note="torn\npage")
    assert [entry.remark for entry in project.answers()] == ["=2+2", "007", None, "torn\npage"]
    for _ in range(2):
        project.export(history="h.csv")
    assert sheet("h.csv")["note"].tail(4).to_list() == ["=2+2", "007", None, "torn\npage"]
    project.next_sheet(1, "tasks.json")
    assert json.loads(Path("tasks.json").read_text(encoding="utf-8"))[0]["data"]["guide"] == guide
    with pytest.raises(fp.FairpickError, match="no file"):
        project.change(guide="lost.md")


def test_discarding_frees_rows_keeps_the_spending_and_can_be_undone():
    project = make()
    project.tell([1, 2], ["yes", "yes"], who="ann")
    project.tell([2, 3], ["no", "no"], who="bob")
    project.ask(2, who="bob")
    assert project.discard("BOB", who="owner") == 2
    assert (project.labels, spent(project), len(project.pending)) == ({1: "yes", 2: "yes"}, 4, 0)
    assert project.ledger().status[3] == Status.FREE
    with pytest.raises(fp.FairpickError, match="were discarded"):
        project.tell([4], ["no"], who="bob")
    with pytest.raises(fp.FairpickError, match="'ann', 'bob'"):
        project.discard("rob")
    project.discard("bob", undo=True)
    assert (project.labels, spent(project)) == ({1: "yes", 3: "no"}, 4)


@pytest.mark.parametrize("seed", range(3))
def test_random_acts_replay_to_what_a_plain_account_of_them_gives(seed):
    rng, project = np.random.default_rng(seed), make(budget=1000)
    acts, out = [], set()  # (row, who, label), where the owner's are rulings

    def labels_of(row):
        own = [(who, label) for at, who, label in acts if at == row and who not in out]
        return {dict(own)["owner"]} if "owner" in dict(own) else set(dict(own).values())

    for _ in range(70):
        row, who = int(rng.integers(4)), str(rng.choice(["ann", "bob", "cy"]))
        label = ["yes", "no", None][rng.choice(3, p=[0.45, 0.45, 0.1])]
        mine, ruled = [act for act in acts if act[1] == who], {act[0] for act in acts if act[1] == "owner"}
        match rng.choice(["answer", "undo", "settle", "unsettle", "discard"], p=[0.5, 0.2, 0.1, 0.1, 0.1]):
            case "answer" if who not in out:
                project.answer([fp.project.Answer(row, label, who)])
                if [act for act in mine if act[0] == row][-1:] != [(row, who, label)]:
                    acts.append((row, who, label))
            case "undo":
                places = [i for i, act in enumerate(acts) if act[1] == who and act[0] not in ruled and who not in out]
                assert project.undo(who) == (acts.pop(places[-1])[0] if places else None)
                project.release(project.pending)
            case "settle" if labels_of(row) and row not in ruled:
                project.settle(row, label or "skip", who="owner")
                acts.append((row, "owner", label))
            case "unsettle":
                project.unsettle([row])
                acts = [act for act in acts if act[:2] != (row, "owner")]
            case "discard" if mine:
                project.discard(who, undo=who in out)
                out ^= {who}
        told = {row: labels_of(row) - {None} for row in range(4)}
        live = project.ledger()
        for history in (live, History(len(POOL), {}, live.events), fp.Project(project.path).ledger()):
            assert history.labels == {row: min(labels) for row, labels in told.items() if len(labels) == 1}
            assert history.rows(Status.DISPUTED).tolist() == [row for row in told if len(told[row]) > 1]
            assert history.spent == len({act[:2] for act in acts if act[1] != "owner"})
