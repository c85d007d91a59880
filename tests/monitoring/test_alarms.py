"""When monitoring must raise an alarm, when it must not, and which figures it cannot know."""

import io
import sys
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import precision_score

import fairpick as fp
from fairpick.cli import main
from fairpick.data.options import ColumnOptions
from fairpick.data.pool import Pool

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")
CLASSES = {"classes": ["no", "yes"], "good_outcome": "yes"}
FEATURES = ["x", "a", "b", "c", "d", "e"]


def people(n, seed):
    rng = np.random.default_rng(seed)
    table = pl.DataFrame({name: rng.normal(size=n) for name in FEATURES})
    amount = table["x"].to_numpy() + rng.normal(size=n) / 2
    return table.with_columns(
        sex=rng.choice(["F", "M"], n), age=rng.integers(5, 120, n), amount=amount, y=np.where(amount > 0, "yes", "no")
    )


def trained(pool=None, label="y", **options):
    pool = people(3000, 0) if pool is None else pool
    task = CLASSES if label == "y" else {"regression": True}
    options = {"sensitive": "sex", "fairness": None, "strategy": "random", **task, **options}
    learner = fp.ActiveLearner(pool.drop("y", "amount"), max_columns="all", **options)
    learner.tell(rows := learner.ask(300), pool[label][rows])
    return learner.model()


@pytest.fixture(scope="module")
def model():
    return trained(fairness=fp.DemographicParity(max_gap=0.1))


@pytest.fixture(scope="module")
def regressor():
    return trained(label="amount")


@pytest.fixture(scope="module")
def rows():
    return people(3000, 1)


@pytest.fixture
def command(tmp_path, monkeypatch):
    def run(model, table, *options):
        model.save("model.json")
        table.write_csv("rows.csv")
        with pytest.raises(SystemExit) as ended:
            main(["monitor", "model.json", "rows.csv", *options])
        return ended.value.code

    monkeypatch.chdir(tmp_path)
    return run


def one_in(n):
    return pl.int_range(pl.len()) % n == 0


FLIPPED = pl.col("y").replace({"no": "yes", "yes": "no"})


@pytest.mark.parametrize(
    ("labels", "status"),
    [(pl.col("y"), 0), (pl.col("y").shuffle(0), 5), (FLIPPED, 5), (pl.when(one_in(4)).then(FLIPPED).otherwise("y"), 5)],
    ids=["true", "shuffled", "flipped", "a quarter flipped"],
)
def test_a_model_that_has_become_worse_has_an_exit_status_of_its_own(command, model, rows, labels, status):
    assert command(model, rows.with_columns(y=labels), "--label", "y") == status


@pytest.mark.parametrize("rule", [fp.Rate(0.2), fp.Rate(0.2, of="no"), fp.Costs({"no": 3})])
def test_each_decision_rule_is_held_to_its_own_figure(rows, rule):
    model = trained(decision=rule)
    assert not model.monitor(rows, "y").alarm
    assert model.monitor(rows, rows["y"].shuffle(0)).degraded[0].startswith(("Precision", "Mean cost"))


def test_the_errors_of_a_number_are_compared_with_the_audit_and_with_a_constant(regressor, rows):
    assert not regressor.monitor(rows, "amount").alarm
    [noisier] = regressor.monitor(rows, rows["amount"] + rows["amount"].shuffle(0) / 2).degraded
    [shifted] = regressor.monitor(rows, rows["amount"] + 3).degraded
    assert ("was made" in noisier, "everyone" in noisier, "everyone" in shifted) == (True, False, True)


def test_a_long_tail_does_not_hide_that_a_number_is_worse_than_a_constant(rows):
    def with_tail(table):
        return table.with_columns(pl.col("amount") + 25 * one_in(150))

    model, rows = trained(with_tail(people(3000, 0)), "amount"), with_tail(rows)
    assert not model.monitor(rows, "amount").alarm
    assert "everyone" in model.monitor(rows, rows["amount"].shuffle(0)).degraded[0]


def test_a_model_without_an_audit_is_compared_with_chance(rows):
    pool = people(1000, 0)
    known = [*pool["y"][:200], *[None] * 800]
    model = fp.ActiveLearner(pool[FEATURES], labels=known, fairness=None, **CLASSES).model()
    assert not model.monitor(rows, "y").alarm
    assert "chance" in model.monitor(rows, rows["y"].shuffle(0)).degraded[-1]


def test_outcomes_for_the_approved_give_precision_and_nothing_that_needs_the_refused(model, rows):
    decided = model.predict(rows)
    found = model.monitor(rows, np.where(decided == "yes", rows["y"], None))
    assert found.figures["precision"].value == pytest.approx(precision_score(rows["y"], decided, pos_label="yes"))
    for figures in (found.audit, found.groups["F"]):
        assert not any(figures[name].known for name in ("accuracy", "auc", "true_positive_rate", "calibration_error"))
    assert not {"constant_accuracy", "equal_opportunity_gap"} & set(found.figures)
    assert "Precision 0." in found.headline
    assert (found.alarm, "constant" in found.headline, "No label" in found.headline) == (False, False, False)
    assert model.monitor(rows, np.where(decided == "yes", rows["y"].shuffle(0), None)).degraded


def test_other_outcomes_that_came_back_selectively(model, regressor, rows):
    refused = model.monitor(rows, np.where(model.predict(rows) == "no", rows["y"], None))
    assert not {"accuracy", "auc", "precision"} & set(refused.figures)
    women = model.monitor(rows, np.where(rows["sex"] == "F", rows["y"], None))
    assert ("accuracy" in women.figures, women.groups["F"]["accuracy"].known) == (False, True)
    extremes = model.monitor(rows, np.where(rows["x"].abs() > 1, rows["y"], None))
    highest = regressor.monitor(rows, np.where(rows["x"] > 0.5, rows["amount"], np.nan))
    assert not {"accuracy", "auc", "rmse", "constant_rmse"} & {*extremes.figures, *highest.figures}
    assert not any(found.alarm for found in (refused, women, extremes, highest))


def test_a_mean_cost_needs_the_refused_too(rows):
    model = trained(decision=fp.Costs({"no": 3}))
    found = model.monitor(rows, np.where(model.predict(rows) == "yes", rows["y"], None))
    assert not {"mean_cost", "constant_cost"} & set(found.figures)
    assert not found.alarm


def test_a_target_that_cannot_be_checked_is_an_error(command, model, regressor, rows):
    for table in (rows.drop("sex"), rows.rename({"sex": "gender"})):
        assert "lack the sensitive column 'sex', so the model's target cannot be checked" in command(model, table)
    assert command(model, rows.drop("sex"), "--ignore", "sex") == 0
    assert command(regressor, rows.drop("sex")) == 0  # it has no target
    with pytest.raises(fp.FairpickError, match="cannot be checked"):
        trained(label="amount", fairness=fp.MeanParity(max_gap=0.5)).monitor(rows.drop("sex"))


@pytest.mark.parametrize(
    "sex", [pl.when(one_in(10)).then("sex"), pl.when(one_in(5)).then(pl.lit("NA")).otherwise("sex"), pl.lit(None)]
)
def test_blanks_in_a_sensitive_column_are_drift(model, rows, sex):
    found = model.monitor(rows.with_columns(sex=sex))
    assert (found.drifted, found.alarm) == (["sex"], True)
    assert "are blank here, and 0% in the pool" in found.columns[0].finding


def test_blanks_that_the_pool_had_too_are_no_drift(rows):
    sex = pl.when(one_in(3)).then("sex")
    assert not trained(people(3000, 0).with_columns(sex=sex)).monitor(rows.with_columns(sex=sex)).alarm


def test_merged_values_are_merged_in_new_rows_too_and_strange_ones_are_counted(rows):
    def respelled(table):
        return table.with_columns(sex=pl.when(one_in(2)).then(pl.col("sex").replace("M", "Male")).otherwise("sex"))

    table = respelled(people(3000, 0))
    pool = Pool.of(table.drop("y", "amount"), ColumnOptions(sensitive="sex", merge={"sex": {"Male": "M"}}))
    model = fp.ActiveLearner(pool, labels=table["y"], fairness=None, **CLASSES).model()
    found = model.monitor(respelled(rows).with_columns(sex=pl.when(one_in(3000)).then(pl.lit("M.")).otherwise("sex")))
    assert (list(found.groups), found.alarm) == (["F", "M"], False)
    assert "In 'sex', the pool rarely or never had the value of 1 row." in found.notes


def test_a_model_that_reads_few_columns_needs_only_those(model, rows):
    fitted = replace(model.fitted, encoder=model.fitted.encoder.reading_only(["x", "a"]))
    found = fp.Classifier(fitted).monitor(rows["sex", "x", "a", "y"], "y")
    assert {each.name for each in found.columns} == {"sex", "x", "a"}
    assert (found.drifted, found.degraded) == ([], ())


def without_record(table, every, mark=-9):
    empty = [pl.when(one_in(every)).then(mark).otherwise(name).alias(name) for name in (*FEATURES, "age")]
    return table.with_columns(empty)


@pytest.mark.parametrize(("every", "mark"), [(18, -9), (22, -9), (4, 0), (7, None)])
def test_identical_rows_in_both_tables_are_no_drift(every, mark):
    table = without_record(people(6000, 2), every, mark).sample(fraction=1, shuffle=True, seed=0)
    found = trained(table[:3000]).monitor(table[3000:])
    assert not found.alarm
    assert max(each.psi for each in found.columns) < 0.03


def test_identical_rows_that_the_pool_lacked_are_drift(model, rows):
    assert "x" in model.monitor(without_record(rows, 3)).drifted


def decile_psi(pool, new):
    cuts = np.quantile(pool, np.arange(1, 10) / 10)
    p, q = (np.bincount(np.digitize(values, cuts)) / len(values) for values in (pool, new))
    return ((p - q) * np.log(p / q)).sum()


@pytest.mark.parametrize(
    ("change", "is_drift"),
    [(pl.col("a") + 0.16, False), (pl.col("a") * 1.1, False), (pl.col("a") - 0.25, False), (pl.col("a") + 0.45, True)],
)
def test_the_stability_index_is_shown_and_no_alarm_is_raised_under_a_tenth(model, change, is_drift):
    rows = people(20_000, 3).with_columns(change)
    found = model.monitor(rows)
    [column] = (each for each in found.columns if each.name == "a")
    assert column.psi == pytest.approx(decile_psi(people(3000, 0)["a"], rows["a"]), rel=0.15, abs=0.01)
    assert found.alarm == is_drift
    assert f"{column.psi:.3f}" in str(found)


def test_the_index_of_categories_is_the_textbook_sum(model, rows):
    rows = rows.with_columns(sex=pl.when(one_in(5)).then(pl.lit("F")).otherwise("sex"))
    p, q = ((table["sex"] == "F").mean() for table in (rows, people(3000, 0)))
    [column] = (each for each in model.monitor(rows).columns if each.name == "sex")
    assert column.psi == pytest.approx((p - q) * np.log(p * (1 - q) / (q * (1 - p))), abs=0.006)
    assert not column.drifted


def test_the_page_names_the_model_and_the_day_and_keeps_bands_in_order(command, rows):
    model = trained(sensitive="age", bands={"age": [9, 25, 100]})
    assert command(model, rows, "--out", "page.html") == 0
    page = Path("page.html").read_text(encoding="utf-8")
    assert f"Model: model.json, trained on 300 labels. Checked on {date.today()}." in page
    bands = ["under 9", "9 to under 25", "25 to under 100", "100 and over"]
    assert list(model.monitor(rows).groups) == bands
    assert sorted(bands[1:], key=lambda name: page.index(f"<span>{name}</span>")) == bands[1:]


def test_a_minus_sign_survives_an_ascii_terminal(command, regressor, rows, monkeypatch):
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    command(regressor, rows.with_columns(pl.col("x") - 1))
    assert b" -0." in terminal.buffer.getvalue()
    assert b"?" not in terminal.buffer.getvalue()


@pytest.mark.parametrize("size", [777, 3000])
def test_equal_predictions_have_a_gap_of_zero(rows, size):
    pool = people(3000, 0).select("sex", "x", "y", amount=pl.col("amount") * 100 + 3000)
    found = trained(pool, "amount").monitor(rows.head(size).select("sex", x=0.3))
    assert found.figures["mean_gap"].high == 0
    assert "e−" not in str(found)
