"""The share, the labels and the interval beside each line, against counts taken from the raw table."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from applicants import applicants, fit, trained

import fairpick as fp

TWO = {"classes": ["no", "yes"], "good_outcome": "yes", "max_columns": "all"}


@cache
def counted(counts):
    """The scorecard of a pool in which each team has so many labels."""
    rng = np.random.default_rng(0)
    teams = np.concatenate([np.repeat(np.arange(len(counts)), counts), rng.integers(len(counts), size=1500)])
    pool = pl.DataFrame({"team": [f"team {'abcde'[team]}" for team in teams], "skill": rng.normal(size=len(teams))})
    truth = np.where(pool["skill"] + teams % 2 + rng.normal(size=len(teams)) > 0.5, "yes", "no").tolist()
    known = truth[: sum(counts)] + [None] * 1500
    return pool, fp.ActiveLearner(pool, labels=known, budget=1, fairness=None, reserve=0, **TWO).model().scorecard()


def by_team(counts, column):
    lines = counted(counts)[1].filter(pl.col("value").str.starts_with("team"))
    return lines.sort("value")[column].to_list()


def test_shares_and_labels_are_those_of_the_table():
    pool, card = counted(counts := (40, 30, 20, 5))
    assert by_team(counts, "labels") == list(counts)
    shares = pool["team"].value_counts(normalize=True).sort("team")["proportion"]
    np.testing.assert_allclose(by_team(counts, "share"), shares, atol=0.01)
    assert card.filter(column="skill")["share"].sum() == pytest.approx(1, abs=0.01)
    widths = np.subtract(by_team(counts, "high"), by_team(counts, "low"))
    assert widths[3] > widths[0] > 0


@pytest.mark.parametrize(
    ("counts", "shown"),
    [
        ((40, 30, 20, 1), [40, 30, None, None]),
        ((40, 30, 2, 1), [40, None, None, None]),
        ((40, 30, 4, 3), [40, 30, None, None]),
        ((40, 30, 20, 0), [40, 30, 20, 0]),
    ],
)
def test_no_small_count_is_shown_or_follows_by_subtraction(counts, shown):
    assert by_team(counts, "labels") == shown


def test_intervals_take_a_lenders_units_and_stay_in_order():
    own, scaled = (
        trained("reversed").scorecard(pdo=pdo).drop_nulls("low").sort("column", "value") for pdo in (None, 20)
    )
    assert (scaled["low"] < scaled["points"]).all()
    ratios = (scaled["high"] - scaled["low"]) / (own["high"] - own["low"])
    np.testing.assert_allclose(ratios, 20 / np.log(2), rtol=1e-6)


def test_levels_that_share_their_points_are_one_line():
    table = applicants()
    spouse = pl.col("sex").replace({"f": "Wife", "m": "Husband"})
    pool = table.select("sex", "debt", role=pl.when("insured").then(spouse).otherwise(pl.lit("Single")))
    model = fit(pool, np.where(table["insured"], "no", table["repaid"]), sensitive="sex", **TWO)
    line = model.scorecard().filter(pl.col("value").str.contains("Wife|Husband"))
    assert sorted(line["value"].item().split(" | ")) == ["Husband", "Wife"]
    assert line["share"].item() == pytest.approx(table["insured"].mean(), abs=0.02)
    said = model.explain(pool.filter(role="Wife").head(1), top=None).filter(column="role")["reason"].item()
    assert said in ("role is Husband or Wife", "role is Wife or Husband")


def test_bands_are_listed_in_their_order():
    bands, picks = ["<10", "10-49", "50-99", "100-500", "500+"], np.random.default_rng(0).integers(5, size=900)
    truth = np.where(picks + np.random.default_rng(1).normal(size=900) > 2, "yes", "no")
    card = fit(pl.DataFrame({"staff": np.array(bands)[picks]}), truth, **TWO).scorecard()
    assert card.filter(column="staff")["value"].to_list()[:5] == bands


def test_an_estimator_has_no_evidence():
    card = trained("linear").scorecard()
    assert all(card[name].is_null().all() for name in ("share", "labels", "low", "high"))
