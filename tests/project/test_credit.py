"""Whose an answer is, whether it is news, and that no work in a file is lost."""

import json
from collections import Counter
from pathlib import Path

import polars as pl
import pytest
from campaigns import TRUTH, filled, make, sheet

import fairpick as fp
from fairpick.io.writing import write_table


def spent(project):
    return project.budget - project.remaining


def people(project):
    return Counter(entry.who for entry in project.answers())


def fill(name, label):
    write_table(filled(name, [label] * sheet(name).height), name)


def annotated(project, name, by_user):
    """Label Studio's export of each user's rows, all answered "yes"."""
    pairs = [(user, project.ids.of(row)) for user, rows in by_user.items() for row in rows]
    if name.endswith(".csv"):
        pl.DataFrame(pairs, ["annotator", "row_id"], orient="row").with_columns(label=pl.lit("yes")).write_csv(name)
    else:
        result = [{"from_name": "label", "type": "choices", "value": {"choices": ["yes"]}}]
        tasks = [{"data": {"row_id": i}, "annotations": [{"completed_by": u, "result": result}]} for u, i in pairs]
        Path(name).write_text(json.dumps(tasks))
    return name


@pytest.fixture
def team():
    project = make(overlap=0.5, strategy="random")
    first, second = (project.next_sheet(10, f"{who}.csv", who=who).tolist() for who in ("ann", "bob"))
    assert 0 < len(set(first) & set(second)) < 10
    return project, first, second


def test_a_filled_review_is_kept_until_its_rulings_are_stored():
    project = make()
    project.tell([1, 2], ["yes", "yes"], who="ann")
    project.tell([1, 2], ["no", "no"], who="bob")
    project.review_sheet("r.csv")
    fill("r.csv", "yes")
    with pytest.raises(fp.FairpickError, match="not imported"):
        project.review_sheet("r.csv")
    project.import_sheet("r.csv")
    assert len(project.next_sheet(2, "r.csv")) == 2


def test_a_sheet_of_agreeing_second_opinions_is_kept_until_they_are_stored():
    project = make(overlap=1, strategy="random")
    project.tell(project.ask(10, who="ann"), ["yes"] * 10)
    project.next_sheet(4, "s.csv", who="bob")
    fill("s.csv", "yes")
    with pytest.raises(fp.FairpickError, match="not imported"):
        project.next_sheet(4, "s.csv", who="cy")
    assert project.import_sheet("s.csv").second == 4
    assert len(project.next_sheet(4, "s.csv", who="cy")) == 4


def test_a_nameless_fix_never_passes_for_the_second_opinion_that_is_out(team):
    project, first, second = team
    fill("ann.csv", "yes")
    project.import_sheet("ann.csv")
    row = min(set(first) & set(second))
    pl.DataFrame({"row_id": [project.ids.of(row)], "label": ["no"]}).write_csv("fix.csv")
    for fix in (lambda: project.import_sheet("fix.csv"), lambda: project.tell([row], ["no"])):
        with pytest.raises(fp.FairpickError, match=r"ann and bob.*--by"):
            fix()
    assert (people(project), len(project.held("bob"))) == ({"ann": 10}, 10)


def test_nameless_batches_go_to_the_people_who_asked_for_them(team):
    project, first, second = team
    project.tell(second, ["no"] * 10)
    project.tell(first, ["yes"] * 10)
    assert Counter((e.who, e.label) for e in project.answers()) == {("ann", "yes"): 10, ("bob", "no"): 10}


@pytest.mark.parametrize("name", ["e.json", "e.csv"])
@pytest.mark.parametrize("other", [1, 2])
def test_label_studio_users_are_the_people_whose_rows_they_answer(team, name, other):
    project, first, second = team
    project.import_sheet(annotated(project, name, {other: second}))
    assert (len(project.held("ann")), len(project.held("bob"))) == (10, 0)
    project.import_sheet(name, who="bob")
    project.import_sheet(annotated(project, name, {other: second, 1: first}))
    assert (people(project), spent(project), project.held()) == ({"ann": 10, "bob": 10}, 20, [])


@pytest.mark.parametrize(("by", "name"), [("ann", "ann"), (None, "Label Studio user 1")])
def test_a_label_studio_user_keeps_their_name_in_later_exports(by, name):
    project = make()
    project.import_sheet(annotated(project, "a.json", {1: [1, 2]}), who=by)
    assert project.import_sheet("a.json", who="ann").unchanged == 2
    fp.Project(project.path).import_sheet(annotated(project, "b.json", {1: [1, 2, 3], 2: [3]}))
    assert (people(project), spent(project)) == ({name: 3, "Label Studio user 2": 1}, 4)


def test_label_studios_table_keeps_every_annotators_answer():
    project = make()
    ids = [project.ids.of(row) for row in project.ask(2, who="desk").repeat(2)]
    pl.DataFrame({"annotator": [1, 2, 1, 2], "row_id": ids, "label": ["yes", "no", "yes", "yes"]}).write_csv("e.csv")
    result = project.import_sheet("e.csv")
    assert (result.labelled, result.second, len(result.disputed), result.ambiguous) == (2, 2, 1, [])


def test_only_a_dispute_by_lot_takes_a_doubted_row_from_the_audit():
    project = make(budget=400, strategy="random")
    rows = project.ask(120, who="ann")
    project.tell(rows, [{"yes": "no", "no": "yes"}[x] if i < 12 else x for i, x in enumerate(TRUTH[rows])])
    before, (one, *others) = project.labels, project.review()
    assert project.tell([one.row], [one.expected], who="owner").disputed == [one.row]
    assert project.ledger().for_audit().labels == before
    project.change(overlap=1)
    assert others[0].row in project.ask(120, who="bob")
    project.tell([others[0].row], [others[0].expected], who="bob")
    assert before.keys() - project.ledger().for_audit().labels.keys() == {others[0].row}


@pytest.mark.parametrize("name", ["e.csv", "e.parquet"])
def test_an_export_that_comes_back_holds_no_new_answers(team, name):
    project, first, _ = team
    project.tell(first, ["yes"] * 10)
    project.export(labels=name)
    revision = project.revision
    assert [project.import_sheet(name, who=who).unchanged for who in ("owner", "bob", None)] == [10] * 3
    assert project.revision == revision
    project.correct(first[0], "no")
    assert project.import_sheet(name, who="owner").conflicts == [(first[0], "yes", "no")]
    assert project.import_sheet(name, who="owner", replace=True).corrected == 1
    assert (project.labels[first[0]], spent(project)) == ("yes", 20)


@pytest.mark.parametrize("label", [None, "yes"])
def test_a_note_with_no_new_label_is_kept(label):
    project = make()
    rows = project.next_sheet(2, "s.csv", who="ann").tolist()
    write_table(filled("s.csv", [label] * 2), "s.csv")
    project.import_sheet("s.csv")
    write_table(sheet("s.csv").with_columns(note=pl.Series(["Not sure", None])), "s.csv")
    with pytest.raises(fp.FairpickError, match="not imported"):
        project.next_sheet(2, "s.csv")
    assert [project.import_sheet("s.csv").noted for _ in range(2)] == [rows[:1], []]
    project.export(history="h.csv")
    assert sheet("h.csv")["note"][-1] == "Not sure"
    assert len(fp.Project(project.path).pending) == (0 if label else 2)
    assert len(project.next_sheet(2, "s.csv")) == 2


def test_a_ruling_leaves_each_persons_count_as_it_was():
    project = make()
    project.tell([1, 2], ["yes", "yes"], who="ann")
    project.tell([1], ["no"], who="bob")
    project.settle(1, "no", who="owner")
    counted = project.status(with_model=False).labellers
    assert {who: counts["labelled"] for who, counts in counted.items()} == {"ann": 2, "bob": 1}
    assert project.store.record.answer_counts == Counter(ann=2, bob=1)


def test_the_owners_correction_stands_when_the_holders_answer_comes(team):
    project = team[0]
    row = int(project.ask(1, who="dee")[0])
    project.correct(row, "no", who="owner")
    project.tell([row], ["yes"], who="dee")
    assert project.labels[row] == "no"


def test_a_note_on_a_confirmed_label_is_kept(team):
    project = team[0]
    row = int(project.ask(1, who="dee")[0])
    project.tell([row], ["yes"], who="dee")
    project.correct(row, "yes", who="owner", note="checked")
    assert project.entries()[-1].remark == "checked"
