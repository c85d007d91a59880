"""Scores, points and reasons agree with each other, and with a reader who has only the table."""

import json
import re
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from applicants import applicants, by_hand, trained
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

import fairpick as fp

RELEASED = Path(__file__).parents[1] / "fixtures" / "format-1"
KINDS = ["plain", "reversed", "parity", "group read", "many", "number", "pair", "words", "linear"]


@cache
def new_rows():
    rows = applicants(60, seed=1)
    return rows.with_columns(rows["home"].scatter(0, "Houseboat"))


@pytest.mark.parametrize("kind", KINDS)
def test_the_table_alone_gives_the_score(kind):
    model, rows = trained(kind), new_rows()
    card = model.scorecard()
    assert card.columns == [
        "column",
        "value",
        "points",
        *["class"] * (kind == "many"),
        "share",
        "labels",
        "low",
        "high",
    ]
    assert (kind != "pair") or card["column"].str.contains(" × ").any()
    assert (kind != "words") or card["value"].str.contains("rarity").any()
    cards = [card.filter(pl.col("class") == name) for name in model.classes_] if kind == "many" else [card]
    found = np.array([[by_hand(own, row) for own in cards] for row in rows.iter_rows(named=True)]).squeeze()
    if kind == "number":
        low, high = re.findall(r"-?\d[\d.]*", card.filter(column="(bounds)")["value"].item())
        np.testing.assert_allclose(found.clip(float(low), float(high)), model.predict(rows), rtol=1e-5)
    else:
        np.testing.assert_allclose(found, model.decision_function(rows), atol=1e-3)


@pytest.mark.parametrize("kind", ["parity", "reversed", "pair", "linear"])
def test_a_lenders_units_are_true_to_the_odds_and_the_decisions(kind):
    model, rows = trained(kind), new_rows().head(20)
    card, good = model.scorecard(pdo=40, base_score=500, base_odds=10), model.fitted.task.good_outcome
    totals = np.array([by_hand(card, row) for row in rows.iter_rows(named=True)])
    chance = model.predict_proba(rows)[:, list(model.classes_).index(good)]
    np.testing.assert_allclose(totals, 500 + 40 * np.log2(chance / (1 - chance) / 10), atol=0.05)
    assert ((totals > card.filter(column="(threshold)")["points"].item()) == (model.predict(rows) == good)).all()


@pytest.mark.parametrize(
    ("kind", "units", "cause"),
    [
        ("many", {"pdo": 20}, "two classes"),
        ("number", {"pdo": 20}, "two classes"),
        ("plain", {"base_odds": 0}, "base_odds"),
    ],
)
def test_units_that_have_no_meaning_are_refused(kind, units, cause):
    with pytest.raises(fp.FairpickError, match=cause):
        trained(kind).scorecard(**units)


def test_values_are_written_as_in_the_pool():
    card = trained("plain").scorecard()
    assert {"Owns", "Rents a Flat", "(missing)", "(any other)"} <= set(card.filter(column="home")["value"])
    assert re.fullmatch(r"20\d\d-\d\d-\d\d or earlier", card.filter(column="joined")["value"][0])
    assert card.height < 70


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "number"] + ["forest"])
def test_scores_follow_scikit_learn(kind):
    model, rows = trained(kind), new_rows()
    scores, probabilities = model.decision_function(rows), model.predict_proba(rows)
    assert list(model.classes_) == sorted(model.classes_)
    chosen = scores.argmax(axis=1) if kind == "many" else (scores > 0).astype(int)
    assert (model.classes_[chosen] == model.predict(rows)).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    if kind != "many":
        assert (np.diff(probabilities[scores.argsort(), 1]) >= -1e-12).all()
        assert kind == "pair" or roc_auc_score(rows["repaid"] == "yes", scores) > 0.7
    assert model.decision_function(rows.clear()).shape == scores[:0].shape
    assert model.explain(rows.clear()).is_empty()


@pytest.mark.parametrize("kind", [*KINDS, "forest"])
def test_all_points_add_up_to_the_score(kind):
    model, rows = trained(kind), new_rows()
    totals = model.explain(rows, top=None).group_by("row").agg(pl.sum("points")).sort("row")["points"]
    scores = model.predict(rows) if kind == "number" else model.decision_function(rows)
    np.testing.assert_allclose(totals, scores[:, list(model.classes_).index("low")] if kind == "many" else scores)


@pytest.mark.parametrize(("kind", "income"), [("plain", 9_000.0), ("reversed", 120_000.0), ("number", 9_000.0)])
def test_the_first_reason_is_what_speaks_against_the_good_outcome(kind, income):
    row = new_rows()[1].with_columns(income=income, debt=0.3)
    reasons = trained(kind).explain(row, top=2)
    assert reasons.columns == ["row", "column", "points", "reason"]
    assert reasons.height == 2
    assert reasons["column"][0] == "income"


def test_rows_of_a_file_keep_their_positions(tmp_path):
    rows = pl.concat([new_rows()] * 2000)
    rows.write_parquet(tmp_path / "rows.parquet", row_group_size=10_000)
    assert trained("plain").explain(tmp_path / "rows.parquet", top=1)["row"].to_list() == list(range(rows.height))


def test_an_estimator_is_one_term():
    assert isinstance(trained("forest").fitted.predictor.base.estimator, RandomForestClassifier)
    assert trained("forest").scorecard()["column"].to_list() == ["(base)", "(estimator)"]


def test_intervals_cover_new_rows():
    rows = applicants(2000, seed=2)
    low, high = trained("number").predict_interval(rows, level=0.8).T
    assert 0.73 < ((low <= rows["limit"].to_numpy()) & (rows["limit"].to_numpy() <= high)).mean() < 0.87


@pytest.mark.parametrize("kind", ["parity", "number"])
def test_the_file_is_plain_json_with_nothing_of_any_one_row(kind, tmp_path):
    trained(kind).save(path := tmp_path / "model.json")
    text, pool = path.read_text(), applicants()
    assert '"is": "other"' not in text
    assert not any(name in text for name in pool["applicant"])
    numbers = set()
    json.loads(text, parse_float=lambda number: numbers.add(float(number)))
    assert not numbers & set(pool["income"].drop_nulls()) - set(range(0, 10**6, 100))
    assert fp.load_model(path).scorecard().equals(trained(kind).scorecard())


def test_released_files_give_what_they_can():
    rows = pl.read_csv(RELEASED / "new.csv")
    number, parity = (fp.load_model(RELEASED / f"{name}.model.json") for name in ("regression", "parity"))
    totals = number.explain(rows, top=None).group_by("row").agg(pl.sum("points")).sort("row")["points"]
    np.testing.assert_allclose(totals, number.predict(rows), rtol=1e-5)
    assert not hasattr(parity, "predict_proba")
    for call in (parity.scorecard, lambda: parity.decision_function(rows), lambda: number.predict_interval(rows)):
        with pytest.raises(fp.FairpickError, match="Export the model from its project again"):
            call()
