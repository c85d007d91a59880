import json

import krippendorff
import numpy as np
import polars as pl
import pytest
from campaigns import filled, run, sheet
from loans import loans

import fairpick as fp
from fairpick.io.writing import write_table
from fairpick.metrics.agreement import krippendorff_alpha

TABLE = loans(2000)
TRUTH, AMOUNT = TABLE["repaid"].to_numpy(), TABLE["amount"].to_numpy()


def labelled(answer, budget=360, **options):
    """A campaign of three, in which ``answer(who, rows, rng)`` gives the labels."""
    options = options or {"classes": ["no", "yes"], "good_outcome": "yes"}
    data, rng = TABLE.drop("repaid", "amount"), np.random.default_rng(0)
    project = fp.Project.create("p", data, sensitive="group", fairness=None, budget=budget, overlap=0.2, **options)
    while project.remaining:
        for who in ("ann", "bob", "cy"):
            rows = project.ask(40, who=who)
            project.tell(rows, answer(who, rows, rng), who=who)
    return project


def slipping(who, rows, rng):
    return np.where((TRUTH[rows] == "yes") ^ (rng.random(len(rows)) < 0.1), "yes", "no")


def flagged(project):
    return [name for name, quality in project.reliability().labellers.items() if quality.flagged]


@pytest.mark.parametrize("level", ["nominal", "interval"])
@pytest.mark.parametrize("seed", range(3))
def test_alpha_equals_the_reference(level, seed):
    rng = np.random.default_rng(seed)
    values = (rng.integers(4, size=30) + rng.integers(2, size=(4, 30))) * 1.5
    values[rng.random(values.shape) < 0.4] = np.nan
    found = krippendorff_alpha([unit[~np.isnan(unit)].tolist() for unit in values.T], interval=level == "interval")
    assert found == pytest.approx(krippendorff.alpha(values, level_of_measurement=level))


def test_alpha_is_unknown_without_two_values_to_compare():
    assert krippendorff_alpha([[1], [0]]) is krippendorff_alpha([[1, 1], [1, 1]]) is None


def test_status_names_the_random_labeller_and_discard_sets_them_aside(capsys):
    labelled(lambda who, rows, rng: rng.choice(["no", "yes"], len(rows)) if who == "cy" else TRUTH[rows])

    def printed(command):
        assert run(command) == 0
        return capsys.readouterr().out

    status = json.loads(printed("status p --json"))
    assert [name for name, quality in status["labeller_quality"].items() if quality["flagged"]] == ["cy"]
    assert status["agreement"] < 0.7
    assert printed("review p").count("  disputed  ") == status["disputed"] > 0
    assert "fairpick discard p --by cy" in printed("status p")
    printed("discard p --by cy")
    status = json.loads(printed("status p --json"))
    assert (status["disputed"], status["agreement"], status["spent"]) == (0, 1, 360)


def test_people_who_all_slip_are_not_flagged():
    assert flagged(labelled(slipping)) == []


def test_random_numbers_are_flagged_and_noisy_ones_are_not():
    def answer(who, rows, rng):
        return rng.choice(AMOUNT, len(rows)) if who == "ann" else AMOUNT[rows] + rng.normal(0, 20, len(rows))

    assert flagged(labelled(answer, regression=True)) == ["ann"]


def test_one_who_marks_a_group_down_is_named_and_the_others_are_not():
    is_b = (TABLE["group"] == "b").to_numpy()
    project = labelled(lambda who, rows, rng: AMOUNT[rows] - 120 * is_b[rows] * (who == "bob"), regression=True)
    people = project.reliability().labellers
    assert [name for name, quality in people.items() if quality.treats_differently] == ["bob"]
    assert any("b lower" in reason or "a higher" in reason for reason in people["bob"].reasons)


def test_a_review_sheet_lists_disputes_first_finds_slips_and_comes_back_as_rulings():
    project = labelled(slipping)
    found = project.review_sheet("r.xlsx", 15)
    reasons, rows = sheet("r.xlsx")["review_reason"].to_list(), [each.row for each in found]
    assert reasons == ["disputed"] * project.status(with_model=False).disputed + ["doubtful"] * 15
    assert np.mean([each.label != TRUTH[each.row] for each in found[-15:]]) > 0.5
    before = project.labels
    write_table(filled("r.xlsx", [*TRUTH[rows[:-1]], None]), "r.xlsx")
    assert project.import_sheet("r.xlsx", who="owner").settled == len(rows) - 1
    assert project.import_sheet("r.xlsx", who="owner").unchanged == len(rows) - 1
    assert [project.labels[row] for row in rows[:-1]] == TRUTH[rows[:-1]].tolist()
    assert {each.row for each in project.review(400)} & set(rows) <= {rows[-1]}
    project.correct(rows[-1], before[rows[-1]])
    assert rows[-1] not in [each.row for each in project.review(400)]
    project.unsettle(rows)
    assert (project.labels, project.remaining) == (before, 0)


@pytest.mark.parametrize("way", ["settle", "correct", "tell"])
def test_taking_the_models_word_changes_the_training_but_not_the_audits_labels(way):
    project = labelled(slipping, classes=["no", "yes"], strategy="random")
    before, accuracy = project.labels, project.audit()["accuracy"].value
    doubtful = [each for each in project.review(100) if each.reason == "doubtful"]
    for each in doubtful:
        if way == "tell":
            project.tell([each.row], [each.expected], who=each.answers[0].who)
        else:
            getattr(project, way)(each.row, each.expected)
    assert sum(project.labels[row] != before[row] for row in before) == len(doubtful) > 15
    assert project.ledger().for_audit().labels == before
    assert project.audit()["accuracy"].value == pytest.approx(accuracy, abs=0.02)


def test_held_out_rows_are_never_doubted_and_count_once_they_are_settled():
    project = labelled(slipping, classes=["no", "yes"], audit_share=0.5)
    history, found = project.ledger(), project.review(100)
    held_out = [each for each in found if history.is_audit(each.row)]
    assert {each.reason for each in held_out} == {"disputed"}
    assert held_out[0].row not in history.for_audit().labels
    project.settle(held_out[0].row, "yes")
    assert project.ledger().for_audit().labels[held_out[0].row] == "yes"


def test_a_wild_number_is_listed_and_its_correction_reaches_the_audit():
    project = labelled(lambda who, rows, rng: AMOUNT[rows], budget=120, regression=True)
    row = next(row for row, who in project.store.record.single.items() if who == "ann")
    project.tell([row], [AMOUNT[row] * 1000], who="ann")
    assert project.review()[0][:3] == (row, project.ids.of(row), "wild")
    project.settle(row, AMOUNT[row])
    assert project.ledger().for_audit().labels[row] == AMOUNT[row]
    project.export(labels="l.parquet", every_row=True)
    assert pl.read_parquet("l.parquet")["labeller"].str.contains(", ").sum() == project.reliability().rows > 0
