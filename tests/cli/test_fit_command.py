"""``fairpick fit``: from a labelled file to a model file and a report."""

import json

import numpy as np
import polars as pl
import pytest
from loans import loans

import fairpick as fp
from fairpick.cli import main

pytestmark = pytest.mark.filterwarnings("default::fairpick.FairpickNotice")

TABLE = loans(400).drop("amount")
FIT = ["fit", "loans.csv", "--target", "repaid", "--sensitive", "group"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.write_csv("loans.csv")


def fit(*more):
    with pytest.raises(SystemExit) as ending:
        main([*FIT, *more])
    return ending.value.code


def test_it_writes_the_estimators_model_and_a_cross_validated_report(tmp_path):
    assert fit("--fairness", "parity", "--rate", "yes=30%", "--report", "report.html") == 0
    card = fp.ScorecardClassifier(fairness=fp.DemographicParity(), decision=fp.Rate(0.3, "yes"), sensitive="group")
    card.fit(TABLE.drop("repaid"), TABLE["repaid"])
    assert np.array_equal(fp.load_model("model.json").predict_proba(TABLE), card.predict_proba(TABLE))
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["audit"]["evidence"], report["subject"]["Data"]) == ("left out", "400 rows from loans.csv")


def test_export_writes_the_scorecard_of_the_model_file():
    assert fit("--good-outcome", "yes") == 0
    with pytest.raises(SystemExit) as ending:
        main(["export", "model.json", "--scorecard", "card.csv", "--pdo", "20"])
    assert ending.value.code == 0
    expected = fp.load_model("model.json").scorecard(pdo=20)["points"].to_list()
    assert pl.read_csv("card.csv")["points"].to_list() == pytest.approx(expected, rel=1e-5)


def test_labels_of_the_approved_alone_are_pointed_out(capsys):
    TABLE.with_columns(repaid=pl.when(pl.col("debt") < 0).then("repaid")).write_csv("loans.csv")
    assert fit() == 0
    assert "differ from the others, most of all in 'debt'" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--out", "loans.csv", "--force"], "loans.csv"),
        (["--report", "model.html"], "model.json cannot be both a model file and a report's JSON file"),
        (["--max-gap", "0.1"], "--fairness"),
    ],
)
def test_refusals_come_before_anything_is_written(tmp_path, more, message):
    assert message in fit(*more)
    assert [path.name for path in tmp_path.glob("*.*") if not path.name.startswith(".")] == ["loans.csv"]
    assert pl.read_csv("loans.csv").equals(TABLE)


def test_it_answers_a_question_and_names_a_doubtful_row(capsys):
    table = loans(400).drop("repaid")
    table.with_columns(table["amount"].scatter(6, 1e7)).write_csv("amounts.csv")
    with pytest.raises(SystemExit):
        main(["fit", "amounts.csv", "--target", "amount", "--regression", "--sensitive", "group", "--question", "gap"])
    printed = " ".join(capsys.readouterr().out.split())
    assert "Correct or confirm row 7 of the data (10,000,000)" in printed
    assert "Question: " in printed
