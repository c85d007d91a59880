"""Reasons are true sentences, measured from the pool's average, and may group columns."""

import datetime
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from applicants import FEATURES, applicants, fit, trained, with_specials
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC

import fairpick as fp


@cache
def rows():
    return applicants(40, seed=1)


def said(model, column, values):
    some = rows()[[0] * len(values)].with_columns(pl.Series(column, values))
    return model.explain(some, top=None, force=True).filter(column=column)["reason"].to_list()


@pytest.mark.parametrize(
    ("kind", "column", "values", "sentences"),
    [
        ("plain", "income", [9e3, 2e5], ["income is too low", None]),
        ("reversed", "income", [9e3, 2e5], [None, "income is too high"]),
        ("number", "income", [9e3, 2e5], ["income is low", None]),
        ("many", "debt", [0.99, 0.01], ["debt is too high", None]),
        ("linear", "debt", [0.99], ["debt is too high"]),
        ("plain", "joined", [datetime.date(2023, 1, 1)], ["joined is too recent"]),
        ("plain", "insured", [False, True], ["insured is no", None]),
        ("plain", "home", [" rents a flat", "Owns"], ["home is Rents a Flat", None]),
    ],
)
def test_a_sentence_says_what_is_wrong_with_the_value(kind, column, values, sentences):
    assert said(trained(kind), column, values) == sentences


def test_special_values_have_their_own_lines_and_sentences():
    model = with_specials()
    assert said(model, "debt", [0.0, None, 999.0, 998.0]) == [
        "debt is 0",
        "debt is missing",
        "debt is 999",
        "debt is too high",
    ]
    lines = model.scorecard().filter(pl.col("value").str.contains("exactly|missing"), column="debt")
    assert lines["value"].to_list() == ["exactly 0", "exactly 999", "(missing)"]
    assert lines["points"].to_list() == pytest.approx([-3, -5, -4], abs=0.05)
    ends = model.scorecard().filter(pl.col("value").str.contains(" or "), column="debt")["value"]
    assert [text.partition(" ")[2] for text in ends] == ["or less, except 0", "or more, except 999"]


def test_if_only_the_least_value_is_good_then_any_other_is_too_high():
    fitted = with_specials().fitted
    card = fitted.predictor.scorecard
    debt = next(term for term in card.terms if term.name == "debt")
    values = np.vstack([np.full((len(debt.knots), 1), -2.0), [[1]]])
    card = replace(card, terms=(replace(debt, values=values, specials=(-1.0,)),))
    model = fp.Classifier(replace(fitted, predictor=replace(fitted.predictor, scorecard=card), centres={}))
    assert said(model, "debt", [-1.0, 0.1, 0.9]) == [None, "debt is too high", "debt is too high"]
    assert model.scorecard()["value"][1] == "exactly -1"


def test_a_bent_curve_is_too_low_on_one_side_and_too_high_on_the_other():
    pool = pl.DataFrame({"dose": np.random.default_rng(0).normal(size=800)})
    model = fit(pool, np.where(pool["dose"].abs() < 0.7, "ok", "ill"), 600, classes=["ok", "ill"], good_outcome="ok")
    found = model.explain(pl.DataFrame({"dose": [-2.0, 0, 2]}), force=True)
    assert found["reason"].to_list() == ["dose is too low", None, "dose is too high"]


@pytest.mark.parametrize("kind", ["parity", "group read", "many", "pair", "words", "linear", "number"])
def test_every_term_is_centred_on_the_pool(kind):
    lines = trained(kind).explain(applicants(), top=None).filter(~pl.col("column").is_in(["(base)", "(bounds)"]))
    means = lines.group_by("column").agg(pl.mean("points") / (pl.std("points") + 1e-9))["points"]
    assert means.abs().max() < 1e-3


def test_columns_of_one_reason_count_together(tmp_path):
    model, groups = trained("plain"), {"Money": ["income", "debt"]}
    apart, together = (model.explain(rows(), top=None, reasons=each) for each in (None, groups))
    summed = apart.filter(pl.col("column").is_in(["income", "debt"])).group_by("row").agg(pl.sum("points")).sort("row")
    np.testing.assert_allclose(together.filter(column="Money")["points"], summed["points"])
    assert set(together.filter(column="Money")["reason"]) == {"Money", None}
    assert not {"income", "debt"} & set(together["column"])
    trained("linear").save(tmp_path / "model.json")
    stored = fp.load_model(tmp_path / "model.json")
    assert "Means" in stored.explain(rows())["reason"]
    assert "income" in stored.explain(rows(), reasons={})["column"]


@pytest.mark.parametrize(
    ("reasons", "cause"),
    [
        ({"A": ["incme"]}, "incme"),
        ({"A": ["debt"], "B": "debt"}, "in both"),
        ({"income": ["debt"]}, "name of another column"),
        ({"A": []}, "no columns"),
        (["debt"], "by name"),
    ],
)
def test_groups_that_cannot_be_meant_are_refused(reasons, cause):
    with pytest.raises(fp.FairpickError, match=cause):
        trained("plain").explain(rows(), reasons=reasons)


@pytest.mark.parametrize(
    ("estimator", "label", "options"),
    [
        (LinearSVC(), "repaid", {"classes": ["yes", "no"], "good_outcome": "yes"}),
        (LinearDiscriminantAnalysis(), "risk", {"classes": ["medium", "low", "high"], "good_outcome": "low"}),
        (GridSearchCV(Ridge(), {"alpha": [1, 2]}, cv=2), "limit", {"regression": True}),
    ],
)
def test_a_linear_estimators_reasons_name_its_columns(estimator, label, options):
    model = fit(applicants().select("income", "debt", "home"), applicants()[label], 200, estimator=estimator, **options)
    poor = rows()[0].with_columns(income=9e3, debt=0.5)
    assert model.explain(poor, top=1)["reason"].item() in ("income is too low", "income is low")
    assert set(model.explain(rows(), top=9)["column"]) == {"income", "debt", "home"}
    scores = model.predict(rows()) if label == "limit" else model.decision_function(rows())
    lines = model.explain(rows(), top=None)
    np.testing.assert_allclose(
        np.bincount(lines["row"], lines["points"]), scores[:, 1] if label == "risk" else scores, 1e-5
    )


def test_any_other_estimator_says_that_it_has_no_reasons():
    with pytest.warns(fp.FairpickNotice, match="gives no reasons"):
        assert trained("forest").explain(rows().select(FEATURES)).is_empty()
