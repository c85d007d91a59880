import json

import numpy as np
import polars as pl
import pytest
from loans import loans
from sklearn.linear_model import LogisticRegression

import fairpick as fp
from fairpick.audit.alternatives import shown
from fairpick.cli import main

TABLE = loans(3000)
POOL = TABLE.drop("repaid", "amount")
CLASSES = {"classes": ["no", "yes"], "good_outcome": "yes", "sensitive": "group", "budget": 150}


def labelled(truth="repaid", **options):
    learner = fp.ActiveLearner(POOL, **options)
    while len(rows := learner.ask(50)):
        learner.tell(rows, TABLE[truth][rows])
    return learner


def by_name(learner):
    rows = learner.alternatives().to_dicts()
    return {name: row for row in rows for name in [row["alternative"], *(row["same_as"] or "").split(" / ")]}


def test_a_column_of_the_table_has_one_precision():
    figures = {"rmse": [12.34, 9.876], "rmse_low": [11.0, None], "rmse_high": [13.5, None], "mean_gap": [5.17e-5, 665]}
    remarks = dict.fromkeys(["verdict", "reversed_effects", "same_as"], "")
    lines = shown(pl.DataFrame({"alternative": ["current", "no target"], **figures, **remarks}))
    assert [line[1:3] for line in lines[1:]] == [["12.3 (11.0 to 13.5)", "0"], ["9.9", "665"]]


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
def test_each_alternative_is_the_model_that_its_settings_give(estimator):
    options = CLASSES | {
        "fairness": fp.DemographicParity(max_gap=0.1),
        "decision": fp.Rate(0.3),
        "estimator": estimator,
    }
    learner = labelled(**options)
    found = by_name(learner)
    for name, changes in {
        "current": {},
        "no target": {"fairness": None},
        "tighter limits": {"fairness": fp.DemographicParity(max_gap=0.05)},
        "directions kept": {"keep_directions": True},
        "without income": {"drop": ["income"]},
        "without income; no target": {"drop": ["income"], "fairness": None},
    }.items():
        audit = fp.ActiveLearner(POOL, history=learner.history, **options | changes).audit()
        assert found[name]["precision"] == pytest.approx(audit["precision"].value), name
        assert found[name]["demographic_parity_gap"] == pytest.approx(audit["demographic_parity_gap"].value), name
    assert found["no target"]["verdict"] == "missed"
    assert found["group read"]["precision"] > found["without income"]["precision"] > found["a lottery"]["precision"]


def test_the_search_leaves_the_learner_as_it_was():
    learner = labelled(**CLASSES, fairness=fp.DemographicParity())
    twin = fp.ActiveLearner(POOL, **CLASSES, fairness=fp.DemographicParity(), history=learner.history)
    learner.alternatives()
    assert np.array_equal(learner.model().decision_function(POOL), twin.model().decision_function(POOL))


def test_a_number_with_no_target_is_held_to_equal_means():
    found = by_name(labelled("amount", regression=True, sensitive="group", fairness=None, budget=100))
    assert found["parity"]["mean_gap"] < found["current"]["mean_gap"] / 5
    assert found["current"]["rmse"] < found["parity"]["rmse"] < found["one answer for everyone"]["rmse"]


def test_without_groups_or_a_target_there_is_nothing_to_compare():
    with pytest.raises(fp.FairpickError, match="name the sensitive column"):
        labelled(classes=["no", "yes"], fairness=None, budget=50).alternatives()


def test_the_command_prints_a_table_and_json(tmp_path, capsys):
    project = fp.Project.create(tmp_path / "loans", POOL, **CLASSES, fairness=fp.DemographicParity(over="group"))
    rows = project.ask(100)
    project.tell(rows, TABLE["repaid"][rows])

    def printed(*options):
        with pytest.raises(SystemExit, match="0"):
            main(["alternatives", str(project.path), *options])
        return capsys.readouterr().out

    assert pl.DataFrame(json.loads(printed("--json"))).equals(project.alternatives())
    assert "missed" in next(line for line in printed().splitlines() if line.startswith("no target"))


def test_labels_that_nobody_drew_leave_quality_unknown_and_say_why():
    learner = fp.ActiveLearner(POOL, **CLASSES, fairness=None)
    learner.tell(range(100), TABLE["repaid"][:100])
    with pytest.warns(fp.FairpickNotice, match="drawn at random"):
        assert learner.alternatives()["accuracy"].is_null().all()
