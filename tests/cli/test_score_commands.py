"""``predict --scores --reasons`` and ``export --scorecard``."""

import numpy as np
import polars as pl
import pytest
from applicants import FEATURES, applicants, fit, trained

import fairpick as fp
from fairpick.cli import main
from fairpick.io.reading import read_table


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FAIRPICK_CACHE", str(tmp_path / "cache"))


def run(line):
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    assert not stop.value.code


def predicted(model, rows, out="out.parquet", options="--scores --reasons 2"):
    model.save("model.json")
    rows.write_parquet("rows.parquet")
    run(f"predict model.json rows.parquet --out {out} {options}")
    return read_table(out)


@pytest.mark.parametrize("out", ["out.csv", "out.xlsx", "out.parquet"])
def test_scores_and_reasons_are_those_of_the_model(out, capsys):
    model, rows = trained("parity"), applicants(50, seed=1).select(*FEATURES, Score=pl.lit(7), reason_1=pl.lit("mine"))
    found = predicted(model, rows, out)
    added = ["prediction", "score", "probability", "reason_1", "reason_2"]
    assert found.columns == [*FEATURES, "Score (data)", "reason_1 (data)", *added]
    assert "refer to the class 'yes'" in capsys.readouterr().out
    np.testing.assert_allclose(found["score"], model.decision_function(rows))
    np.testing.assert_allclose(found["probability"], model.predict_proba(rows)[:, 1])
    second = model.explain(rows, top=2).gather_every(2, 1)
    is_refused = found["prediction"] == "no"
    assert found["reason_2"].filter(is_refused).to_list() == second["reason"].filter(is_refused).to_list()
    assert found.filter(~is_refused)["reason_1"].is_null().all()
    assert found.filter(prediction="no")["reason_1"].null_count() == 0


def test_many_classes_are_scored_for_the_good_outcome():
    model, rows = trained("many"), applicants(20, seed=1)
    found = predicted(model, rows, options="--scores --reasons 9")
    np.testing.assert_allclose(found["probability"], model.predict_proba(rows)[:, list(model.classes_).index("low")])
    assert found["reason_9"].null_count() == 20


def test_a_number_gets_its_interval():
    model, rows = trained("number"), applicants(20, seed=1)
    np.testing.assert_allclose(predicted(model, rows).select("lower", "upper"), model.predict_interval(rows))


def test_scores_take_the_decimal_mark_of_the_file():
    trained("plain").save("model.json")
    applicants(20, seed=1).select(FEATURES).write_csv("rows.csv", separator=";", decimal_comma=True)
    run("predict model.json rows.csv --out out.csv --scores")
    assert pl.read_csv("out.csv", separator=";", decimal_comma=True)["probability"].is_between(0, 1).all()


def test_no_name_or_level_becomes_a_formula():
    table = applicants(300)
    rows = table.select(pl.col("debt").alias("=1+1"), pl.col("home").replace("Owns", "@SUM(A1)"))
    model = fit(rows, table["repaid"], 200, classes=["no", "yes"], good_outcome="yes")
    predicted(model, rows, "out.csv")
    model.save_scorecard("card.csv")
    assert "'=1+1 is too high" in pl.read_csv("out.csv")["reason_1"]
    assert "'@SUM(A1)" in pl.read_csv("card.csv")["value"]


def test_a_project_exports_its_scorecard(tmp_path):
    applicants(300).select(*FEATURES, "repaid").write_csv("pool.csv")
    run("init p --data pool.csv --class no --class yes --target repaid --sensitive sex --fairness none --budget 10")
    for _ in range(2):
        for name in ("card.sql", "card.csv", "card.xlsx"):
            run(f"export p --scorecard {name}")
    card = fp.Project("p").model().scorecard()
    assert 'FROM "rows"' in (tmp_path / "card.sql").read_text()
    for name in ("card.csv", "card.xlsx"):
        assert read_table(name)["column"].equals(card["column"])
        np.testing.assert_allclose(read_table(name)["points"], card["points"], rtol=1e-5)
    (tmp_path / "card.sql").write_text("SELECT 1")
    for name, remedy in (("card.sql", "--force"), ("card.pdf", ".xlsx or .sql")):
        with pytest.raises(SystemExit, match=remedy):
            main(["export", "p", "--scorecard", name])


def test_a_lender_groups_reasons_and_chooses_units_and_a_dialect(tmp_path):
    applicants(300).select(*FEATURES, "repaid").write_csv("pool.csv")
    start = "init p --data pool.csv --class no --class yes --good-outcome yes --target repaid --sensitive sex"
    run(f"{start} --fairness none --budget 10 --reason Money=income,debt")
    for change, first in (("", "Money"), ("--reason Pay=income", "Pay"), ("--reason none", "income is too low")):
        if change:
            run(f"change p {change}")
        run("export p --model model.json")
        run("predict model.json pool.csv --out out.csv --reasons 1")
        assert pl.read_csv("out.csv")["reason_1"].drop_nulls().mode().item() == first
    run("export p --scorecard card.csv --pdo 40 --base-score 500 --base-odds 10")
    run("export p --scorecard card.sql --pdo 40 --base-score 500 --base-odds 10 --dialect mysql")
    threshold = pl.read_csv("card.csv").filter(column="(threshold)")["points"].item()
    assert threshold == pytest.approx(500 - 40 * np.log2(10), abs=0.001)  # the fewest errors are made at even odds
    assert f"A total above {threshold} predicts 'yes'" in (query := (tmp_path / "card.sql").read_text())
    assert "FROM `rows`" in query
    with pytest.raises(SystemExit, match="Add --scorecard"):
        main(["export", "p", "--model", "model.json", "--pdo", "20"])
