"""Scores, points and reasons agree with each other, and with a reader who has only the table."""

import datetime
import json
import re
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from applicants import applicants, trained
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

import fairpick as fp

RELEASED = Path(__file__).parents[1] / "fixtures" / "format-1"
KINDS = ["plain", "reversed", "parity", "group read", "many", "number", "pair", "words"]


def by_hand(card, row):
    """The score as the manual tells it."""

    def points(lines, cell):
        other = lines.get("(any other)", lines.get("(any other, or missing)"))
        if cell is None:
            return lines.get("(missing)", other)
        if other is not None:
            return lines.get(str(cell).lower() if isinstance(cell, bool) else str(cell), other)
        if isinstance(cell, datetime.date):
            place, cell = lambda text: np.datetime64(text, "s").astype(float), str(cell)
        else:
            place = float
        knots = {place(re.sub(" or .*", "", text)): value for text, value in lines.items() if text != "(missing)"}
        return np.interp(place(cell), list(knots), list(knots.values()))

    total = 0
    for (name,), part in card.group_by("column"):
        lines = {text: value for texts, value in part.select("value", "points").rows() for text in texts.split(" | ")}
        total += lines.pop("(every row)", 0)
        if name in ("(base)", "(bounds)"):
            total += part["points"].item()
        elif name.endswith(" (group)"):
            total += points(lines, row[name.removesuffix(" (group)")])
        elif " × " in name:
            factors = []
            for column in name.split(" × "):
                start = f"factor for {column}: "
                own = {text.removeprefix(start): value for text, value in lines.items() if text.startswith(start)}
                factors.append(points(own, row[column]))
            total += np.prod(factors)
        elif "(none of these words)" in lines:
            listed = [(re.fullmatch(r"(\w+) \(rarity (.*)\)", text), value) for text, value in lines.items()][:-1]
            weights = np.array([row[name].lower().split().count(m[1]) * float(m[2]) for m, _ in listed])
            total += weights @ [value for _, value in listed] / (np.linalg.norm(weights) or 1)
        else:
            total += points(lines, row[name])
    return total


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
