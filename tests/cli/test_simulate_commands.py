import json
from dataclasses import replace

import polars as pl
import pytest
from loans import ROLES, loans
from polars.testing import assert_frame_equal

import fairpick as fp
from fairpick.cli import main
from fairpick.cli.options import parse_bands, parse_roles
from fairpick.strategies.registry import STRATEGIES
from fairpick.workflows import demo

QUICK = "--budget 20 --trials 2 --jobs 1"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loans(300).write_csv("loans.csv")
    return tmp_path


def run(command):
    """The exit status: 0, or the message."""
    with pytest.raises(SystemExit) as stop:
        main(command.split())
    return stop.value.code


def test_the_command_does_what_the_function_does(folder, capsys):
    roles = "--target repaid --sensitive group --good-outcome yes --drop amount"
    assert run(f"simulate loans.csv {roles} --min-ratio 0.8 --strategy fal --seed 3 --out here {QUICK}") == 0
    target = fp.DemographicParity(min_ratio=0.8)
    found = fp.simulate(
        loans(300), **ROLES, fairness=target, strategies="fal", random_state=3, budget=20, trials=2, n_jobs=1
    )
    assert_frame_equal(pl.read_csv("here/results.csv"), found.results)
    assert f"{100 * found.estimate('accuracy', 'fal').mean:.1f}%" in capsys.readouterr().out
    assert "Parity ratio" in (folder / "here" / "report.html").read_text(encoding="utf-8")


def test_regression_runs_every_strategy_under_metric_fairness():
    assert run(f"simulate loans.csv --target amount --regression --drop repaid {QUICK}") == 0
    results = pl.read_csv("fairpick-simulation/results.csv")
    assert set(results["strategy"]) == {*STRATEGIES["regression"], "constant", "every label"}
    assert results["unfair_share"].null_count() == 0


def test_without_groups_there_is_no_target_and_no_group_strategy():
    assert run("simulate loans.csv --target repaid --budget 20 --trials 1 --jobs 1") == 0
    results = pl.read_csv("fairpick-simulation/results.csv")
    assert "fal" not in results["strategy"]
    assert set(results["model"]) == {"plain"}


def test_demo(folder, capsys, monkeypatch):
    monkeypatch.setattr(demo, "_DESIGN", replace(demo._DESIGN, checkpoints=(60,)))  # one point fewer on each curve
    assert run("demo --trials 1 --jobs 1") == 0
    assert capsys.readouterr().out.rstrip().endswith("report.html")
    page = (folder / "fairpick-demo" / "report.html").read_text(encoding="utf-8")
    audit = json.loads((folder / "fairpick-demo" / "audit.json").read_text(encoding="utf-8"))["audit"]
    assert audit["labels"] == 300
    for text in (
        "Becker and Kohavi",
        audit["headline"],
        'href="audit.html"',
        "Not selected",
        "RandomForestClassifier()",
    ):
        assert text in page
    assert "How the model decides" in (folder / "fairpick-demo" / "audit.html").read_text(encoding="utf-8")
    final = pl.read_csv("fairpick-demo/results.csv").filter(labels=300)
    assert {"auto", "random", "uncertainty", "logistic, random", "forest, random"} <= set(final["strategy"])
    ratios = dict(final.group_by("model").agg(pl.mean("parity_ratio")).rows())
    assert ratios["plain"] < 0.8 < ratios["constrained"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("simulate absent.csv --target repaid", "no file absent.csv"),
        ("simulate loans.csv --target repaid --max-gap 0.1", "name the sensitive column"),
        ("simulate loans.csv --target repaid --sensitive group --radius 1", "--radius does not apply"),
        ("simulate loans.csv --target repaid --sensitive group --fairness equal-opportunity", "good outcome"),
        ("simulate loans.csv --target repaid --sensitive income", "--bands"),
        ("simulate loans.csv --target repaid --bands income", "should give a name and a value"),
        ("simulate loans.csv --target area --regression", "Row 2 of loans.csv, column 'area'"),
        ("simulate loans.csv --target repaid --out loans.csv/deeper", "there is a file called"),
        ("reproduce fal --data-dir .", "no RecidivismData_Normalized.csv"),
        ("reproduce fal --trials 0", "number of trials"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(folder, arguments, message):
    assert message in run(arguments)
    assert [path.name for path in folder.iterdir()] == ["loans.csv"]


def test_the_input_is_never_replaced_by_the_results(folder):
    (folder / "loans.csv").rename("results.csv")
    assert "would replace your file" in run("simulate results.csv --target repaid --out .")


def test_bands_and_roles():
    assert parse_bands(["a=b = 25, 45.5"]) == {"a=b": [25, 45.5]}
    assert parse_roles(["zip=Category"]) == {"zip": "category"}
    with pytest.raises(fp.FairpickError, match="must be numbers"):
        parse_bands(["age=young"])
