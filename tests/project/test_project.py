import contextlib
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from campaigns import AMOUNTS, CLASSES, POOL, REGRESSION, TRUTH, label, make

import fairpick as fp
from fairpick.project import batches
from fairpick.project.row_ids import RowIds

PARITY = {"fairness": fp.DemographicParity(max_gap=0.1)}


def audit_rows(project):
    return {entry.row for entry in project.entries() if entry.purpose == "audit"}


@pytest.mark.parametrize(
    "options",
    [
        PARITY,
        {**PARITY, "strategy": "falcon"},
        {"strategy": fp.strategies.FAL(alpha=0.6)},
        {**REGRESSION, "fairness": fp.MetricFairness()},
    ],
)
def test_a_resumed_campaign_picks_the_rows_of_an_unbroken_one(options):
    truth = AMOUNTS if options.get("regression") else TRUTH
    unbroken = make("a", **options)
    make("b", **options)
    for _ in range(4):
        assert label(unbroken, 8, truth) == label(fp.Project("b"), 8, truth)


def test_a_project_picks_and_decides_as_a_learner_in_memory_does():
    known = [value if row < 10 else None for row, value in enumerate(TRUTH)]
    project = make(data=POOL.with_columns(known=pl.Series(known)), target="known", audit_share=0, **PARITY)
    learner = fp.ActiveLearner(POOL, labels=known, **{**CLASSES, **PARITY})
    for _ in range(3):
        rows = learner.ask(10)
        learner.tell(rows, TRUTH[rows])
        assert sorted(label(project, 10)) == sorted(rows)
    assert project.remaining == 70
    assert (project.model().predict(POOL) == learner.model().predict(POOL)).all()


@pytest.mark.parametrize("size", [1, 3])
def test_the_audit_share_holds_over_small_batches(size):
    project = make(audit_share=0.2, strategy="random")
    for asked in range(size, 22, size):
        label(project, size)
        assert abs(len(audit_rows(project)) - 0.2 * asked) <= 0.5


def test_audit_rows_have_no_fixed_place_in_a_batch():
    project = make(strategy="uncertainty", budget=200)
    rows = project.ask(200).tolist()
    places = [rows.index(row) for row in audit_rows(project)]
    assert len(places) == 40
    assert 70 < np.mean(places) < 130
    assert project.pending.tolist() == rows


def test_a_budget_past_the_pool_gets_every_row_once():
    project = make(data=POOL.head(30), audit_share=0)
    assert sorted(label(project, 20) + label(project, 20)) == list(range(30))
    assert len(project.ask(5)) == 0


def test_the_record_says_who_when_and_by_which_strategy():
    project = make(strategy="uncertainty")
    [row] = project.ask(1, who="Ann")
    project.tell(row, "yes")
    project.correct(row, "no", who="Bo")
    asked, told, corrected = fp.Project("p").entries()
    assert (asked.kind, asked.who, asked.strategy) == ("asked", "Ann", "uncertainty")
    assert [(entry.label, entry.who) for entry in (told, corrected)] == [("yes", "Ann"), ("no", "Bo")]
    assert project.settings.created < asked.at < told.at < corrected.at


@pytest.mark.parametrize("statement", ["DELETE FROM record", "UPDATE record SET who = 'x'"])
def test_the_record_cannot_be_rewritten(statement):
    label(make(), 1)
    database = sqlite3.connect("p/project.sqlite")
    with contextlib.closing(database), pytest.raises(sqlite3.IntegrityError, match="append-only"):
        database.execute(statement)


def test_a_retry_never_counts_twice_nor_undoes_a_later_correction():
    project = make()
    project.tell([1], ["yes"], who="Ann", request="first")
    project.tell([1], ["no"], who="Ann")
    project.tell([2], ["no"], who="Ann")
    fp.Project("p").tell([1], ["yes"], who="Ann", request="first")
    assert [project.undo("Ann", request="undo") for _ in range(2)] == [2, 2]
    assert project.labels == {1: "no"}


def test_undo_walks_back_through_one_labellers_answers():
    project = make()
    project.tell([1], ["yes"], who="Ann")
    project.tell([2], ["yes"], who="Bo")
    project.skip([1], who="Ann")
    assert (project.undo("ann"), project.labels) == (1, {1: "yes", 2: "yes"})
    assert (project.undo("ann"), project.labels) == (1, {2: "yes"})
    assert project.undo("ann") is None
    assert [entry.row for entry in project.held("Ann")] == [1]


def test_undoing_a_correction_restores_a_known_label():
    project = make(data=POOL.with_columns(TRUTH), target="repaid")
    project.correct(0, "skip")
    project.undo()
    assert (project.labels[0], project.remaining) == (TRUTH[0], 100)


def test_rows_pass_only_from_the_labeller_who_holds_them():
    project = make()
    anns, bos = project.ask(2, who="Ann").tolist(), project.ask(2, who="Bo").tolist()
    assert project.assign(anns + bos, "Cy", held_by="Ann").tolist() == anns
    assert project.release(anns + bos, held_by="Bo").tolist() == bos
    assert [entry.who for entry in fp.Project("p").held()] == ["Cy", "Cy"]
    assert project.remaining == 98


def test_rows_that_are_answered_while_a_batch_is_picked_are_not_asked_for(monkeypatch):
    project, draw, taken = make(budget=12), batches.draw_batch, []

    def draw_while_another_writes(*arguments):
        events = draw(*arguments)
        if not taken:
            taken.extend(event.row for event in events[:4])
            fp.Project("p").skip(taken)
        return events

    monkeypatch.setattr(batches, "draw_batch", draw_while_another_writes)
    rows = project.ask(10).tolist()
    assert len(rows) == 8
    assert not set(rows) & set(taken)


def test_threads_share_one_project():
    project = make(budget=45, strategy="random")
    with ThreadPoolExecutor(4) as threads:
        batches = list(threads.map(lambda number: label(project, 4, who=f"t{number}"), range(12)))
    rows = [row for batch in batches for row in batch]
    assert len(rows) == len(set(rows)) == len(fp.Project("p").labels) == 45


def test_the_budget_and_the_target_can_change():
    project = make(budget=60)
    label(project, 60)
    assert project.fitted().account.target == "none"
    fp.Project("p").change(budget=61, **PARITY)
    assert project.fitted().account.pool_gap <= 0.1
    assert len(project.ask(5)) == 1
    with pytest.raises(fp.FairpickError, match="61 rows are spent"):
        project.change(budget=10)


def test_a_project_outlives_its_source_and_can_be_moved():
    POOL.write_csv("pool.csv")
    rows = label(make(data="pool.csv"), 20)
    Path("pool.csv").unlink()
    moved = fp.Project(shutil.move("p", "what? 100% #1 [é]"))
    assert sorted(moved.labels) == sorted(rows)
    assert moved.rows(rows).equals(POOL[rows].drop("group"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sensitive": "grup"}, "Did you mean 'group'"),
        ({"id_column": "area"}, "more than once"),
        ({"target": "area"}, "is not one of the classes"),
        ({"data": POOL.with_columns(TRUTH), "target": "repaid", "sensitive": "repaid"}, "holds the labels"),
        ({"data": POOL.head(0)}, "no rows"),
        ({"hide": ["income", "debt", "area"]}, "no column at all"),
        ({"strategy": "amf"}, "no strategy"),
        ({"strategy": fp.strategies.FAL(measure=lambda table: 0)}, "cannot be stored"),
        ({"budget": 0}, "at least 1"),
    ],
)
def test_a_refused_start_leaves_nothing(options, message):
    with pytest.raises(fp.FairpickError, match=message):
        make("new/p", **options)
    assert not list(Path().iterdir())


def test_a_start_never_overwrites():
    label(make(), 3)
    for path in ("p", "."):
        with pytest.raises(fp.FairpickError, match="Choose another name"):
            make(path)
    assert len(fp.Project("p").labels) == 3


def test_a_later_format_and_a_damaged_record_are_named():
    make()
    with contextlib.closing(sqlite3.connect("p/project.sqlite")) as database:
        database.execute("PRAGMA user_version = 4")
    with pytest.raises(fp.FairpickError, match=r"format 4.*Upgrade"):
        fp.Project("p")
    Path("p/project.sqlite").write_text("something else" * 100)
    with pytest.raises(fp.FairpickError, match="damaged"):
        fp.Project("p")


def test_any_one_wrong_digit_in_a_row_id_is_caught():
    ids = RowIds("bcdfgh", 10**6)
    text = ids.of(123456)
    assert ids.row(f" {text.upper()} ") == 123456
    for place in range(7, 13):
        for digit in set("0123456789") - {text[place]}:
            with pytest.raises(fp.FairpickError, match="not a row id"):
                ids.row(text[:place] + digit + text[place + 1 :])


def test_a_project_can_audit_another_models_predictions():
    project = make(data=POOL.with_columns(guess=TRUTH), predictions="guess", show=["guess"], **PARITY)
    rows = label(project, 30)
    assert "guess" not in project.rows(rows).columns
    assert audit_rows(project) == set(rows)
    assert project.status().audit["accuracy"].value == pytest.approx(1)
    with pytest.raises(fp.FairpickError, match="no model"):
        project.export(model="model.json")


@pytest.mark.parametrize("name", ["encoded/numbers.npy", "rows/0000000000.parquet"])
def test_a_copy_that_was_cut_short_names_the_file_and_keeps_the_labels(name):
    label(make(), 3)
    Path("p", name).write_bytes(Path("p", name).read_bytes()[:300])
    project = fp.Project("p")
    with pytest.raises(fp.FairpickError, match="cut short"):
        project.next_sheet(2, "s.csv")
    project.export(history="history.csv")
    assert Path("history.csv").read_text().count(",told,") == 3


def test_undo_follows_the_order_of_acts_past_a_correction():
    project = make()
    for row in range(4):
        project.tell(row, "yes")
    project.correct(0, "no")
    assert [project.undo() for _ in range(5)] == [0, 3, 2, 1, 0]
