"""New rows in other units or under other headers are refused; other spellings and subgroups are scored."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fairpick as fp
from fairpick.data.encoding.columns import CategoricalEncoder
from fairpick.data.inference.screening import Screening
from fairpick.model import as_estimator
from fairpick.workflows.predict import predict_file


def applicants(rows, seed):
    rng = np.random.default_rng(seed)
    columns = {
        "rate": rng.uniform(0.02, 0.25, rows).round(4),
        "income": rng.lognormal(10.5, 0.6, rows).round(2),
        "gains": (rng.lognormal(8, 1.2, rows) * (rng.random(rows) < 0.1)).round(),
        "age": rng.integers(18, 80, rows),
        "hours": rng.normal(38, 4, rows).round(),
        "joined": np.datetime64("2020-01-01") + rng.integers(0, 1000, rows),
        "job": rng.choice(["clerk", "nurse", "cook"], rows),
        "area": rng.choice(["north", "south"], rows),
        "postcode": rng.choice(["01234", "00501", "90210"], rows),
        "owner": rng.choice(["true", "false"], rows),
        "insured": rng.random(rows) < 0.5,
        "married": rng.integers(0, 2, rows),
    }
    return pl.DataFrame(columns)


POOL, NEW = applicants(1500, 0), applicants(400, 1)


def trained(**task):
    terms = [pl.col("rate") * 8, pl.col("postcode") == "01234", pl.col("owner") == "true", "insured", "married"]
    score = POOL.select(pl.sum_horizontal(terms)).to_series().to_numpy()
    learner = fp.ActiveLearner(POOL, fairness=None, strategy="random", max_columns="all", **task)
    rows = learner.ask(200)
    learner.tell(rows, score[rows] > 3 if "classes" in task else score[rows])
    return learner.model()


@pytest.fixture(scope="module")
def model():
    return trained(classes=[False, True])


def swapped(a, b):
    return NEW.rename({a: b, b: a})


def blanked(name):
    return NEW.with_columns(pl.when(pl.int_range(pl.len()) < 15).then(name).alias(name))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (NEW.with_columns(pl.col("rate") * 100), r"'rate' is mostly 3.* to 2\d.* here, and 0.03\d to 0.24 in the pool"),
        (NEW.head(5).with_columns(pl.col("rate") * 100), "'rate' is mostly"),
        (NEW.with_columns(pl.col("income") * 100), "'income' is mostly"),
        (NEW.with_columns(pl.col("income") * 12), "'income' is mostly"),
        (NEW.with_columns(pl.col("income") / 12), "'income' is mostly"),
        (NEW.with_columns(pl.col("age") * 12), "'age' is mostly"),
        (NEW.with_columns(pl.col("hours") * 52), "'hours' is mostly"),
        (NEW.with_columns(pl.col("income") / 1000), "'income' is mostly"),
        (NEW.with_columns(pl.col("gains") * 100), "'gains' is mostly"),
        (swapped("age", "income"), "'income' and 'age' seem swapped"),
        (swapped("age", "hours"), "'hours' and 'age' seem swapped"),
        (swapped("job", "area"), "'job' and 'area' seem swapped"),
        (blanked("income"), "'income' is blank in 96% of the rows, and in 0% of the pool"),
        (blanked("job"), "'job' is blank in 96%"),
        (blanked("joined"), "'joined' is blank in 96%"),
    ],
)
def test_rows_unlike_the_pool_are_refused_unless_forced(model, rows, message, tmp_path):
    source, out = tmp_path / "new.csv", tmp_path / "out.csv"
    rows.write_csv(source)
    model.save(tmp_path / "model.json")
    for score in (model.predict, model.predict_proba, fp.load_model(tmp_path / "model.json").predict):
        with pytest.raises(fp.FairpickError, match=message):
            score(rows)
    with pytest.raises(fp.FairpickError, match=f"new.csv: .*{message}.*--force"):
        predict_file(model.fitted, source, out)
    assert {path.name for path in tmp_path.iterdir()} == {"new.csv", "model.json"}
    with pytest.warns(fp.FairpickNotice):
        assert predict_file(model.fitted, source, out, force=True) == len(rows)
    with pytest.warns(fp.FairpickNotice, match=message):
        assert model.predict(rows, force=True).tolist() == pl.read_csv(out)["prediction"].to_list()


def test_columns_of_pandas_that_are_not_read_still_show_a_swap(model):
    def in_pandas(rows):
        return pd.DataFrame(rows.to_dict(as_series=False))

    fewer = as_estimator(replace(model.fitted, encoder=model.fitted.encoder.without({"area": "not needed"})))
    assert fewer.decision_function(in_pandas(NEW)).tolist() == fewer.decision_function(NEW).tolist()
    with pytest.raises(fp.FairpickError, match="'job' and 'area' seem swapped"):
        fewer.predict(in_pandas(swapped("job", "area")))
    with pytest.raises(fp.FairpickError, match="lack the column"):
        fewer.predict(in_pandas(NEW["area",]))


def test_a_lone_odd_row_is_scored_with_a_notice(model):
    with pytest.warns(fp.FairpickNotice, match="'rate' is mostly 12.5 here"):
        score = model.decision_function(NEW.head(1).with_columns(rate=12.5))
    assert score == pytest.approx(model.decision_function(NEW.head(1).with_columns(rate=0.26)))  # as the highest rates


def test_samples_subgroups_and_drift_are_scored_in_silence_and_as_in_the_whole(model):
    whole, rows = model.predict(NEW), NEW.with_row_index()
    parts = [rows.sample(size, seed=seed) for size in (1, 2, 5, 20, 100) for seed in range(8)]
    parts += [end for name in NEW.columns for end in (rows.sort(name).head(25), rows.sort(name).tail(25))]
    with warnings.catch_warnings(action="error"):
        for part in parts:
            assert (model.predict(part) == whole[part["index"].to_numpy()]).all()
        model.predict(NEW.with_columns(pl.col("income") * 1.5, pl.col("joined").dt.offset_by("10y")))


@pytest.mark.parametrize("spread", [0.4, 0.7, 1.0])
def test_a_monthly_income_is_not_added_to_yearly_ones_but_high_earners_are(spread):
    incomes = pl.DataFrame({"income": np.random.default_rng(0).lognormal(10.5, spread, 23_000)})
    learner, new = fp.ActiveLearner(incomes[:3000], classes=[0, 1], fairness=None), incomes[3000:]
    for factor in (12, 1 / 12):
        with pytest.raises(fp.FairpickError, match="'income' is mostly"):
            learner.extend(new[:500] * factor)
    assert len(learner.extend(new.top_k(50, by="income"))) == 50


@pytest.mark.parametrize("names", [["income"], ["job"], ["income", "joined"]])
@pytest.mark.parametrize("chunk_rows", [400, 100])
def test_blanks_where_the_pool_had_none_are_counted_and_marked(model, names, chunk_rows, tmp_path):
    rows = NEW.with_columns(NEW[name].scatter([250, 399], None) for name in names)
    (tmp_path / "new").mkdir()
    for part, some in enumerate(rows.iter_slices(chunk_rows)):
        some.write_parquet(tmp_path / "new" / f"{part}.parquet")
    notice = f"2 rows had a blank where the pool had none, in '{names[0]}'"
    with pytest.warns(fp.FairpickNotice, match=notice):
        model.predict(rows)
    with pytest.warns(fp.FairpickNotice, match=notice):
        assert predict_file(model.fitted, tmp_path / "new", tmp_path / "out.csv") == 400
    marks = pl.read_csv(tmp_path / "out.csv")["unexpected_blanks"]
    assert (marks.is_not_null().arg_true().to_list(), marks[250]) == ([250, 399], ", ".join(names))


def test_a_stream_is_judged_as_a_whole(model):
    def screen(parts):
        screening = Screening(model.fitted.encoder)
        for part in parts:
            screening.encode(part)
        screening.finish()

    screen([blanked("income")] + [NEW] * 9)
    with pytest.raises(fp.FairpickError, match="'income'"):
        screen([NEW] + [NEW.with_columns(pl.col("income") * 100)] * 9)


def test_a_model_without_profiles_is_not_checked(model):
    older = as_estimator(replace(model.fitted, encoder=replace(model.fitted.encoder, profiles={})))
    with warnings.catch_warnings(action="error"):
        decisions = older.predict(NEW.with_columns(pl.col("rate") * 100))
    assert (decisions == older.predict(NEW.with_columns(rate=0.26))).all()


@pytest.mark.parametrize(
    "respelled",
    [
        pl.col("postcode").cast(pl.Int64),
        pl.col("postcode").cast(pl.Float64),
        pl.col("postcode").str.zfill(7),
        (pl.col("owner") == "true").cast(pl.Int8),
        (pl.col("owner") == "true").cast(pl.Float64),
        pl.col("owner").replace({"true": "Yes", "false": "No"}),
        pl.col("insured").cast(pl.Float64),
        pl.col("married").cast(pl.Boolean),
        pl.col("married").cast(pl.Boolean).cast(pl.String).str.to_uppercase(),
    ],
)
def test_codes_and_truth_values_decide_alike_however_they_are_spelled(model, respelled, tmp_path):
    rows = NEW.with_columns(respelled)
    rows.write_csv(tmp_path / "new.csv")
    with warnings.catch_warnings(action="error"):
        for source in (rows, tmp_path / "new.csv"):
            assert (model.predict_proba(source) == model.predict_proba(NEW)).all()


def test_codes_that_differ_only_in_zeros_stay_apart():
    category = CategoricalEncoder("code", ("01", "1", "007"))
    assert category.encode(pl.Series(["01", "1", "001", "7"]))[:, 0].tolist() == [0, 1, 3, 2]


@pytest.mark.parametrize(("separator", "has_commas"), [(";", True), (";", False), (",", False), ("\t", False)])
def test_a_file_comes_out_with_its_own_separator_and_decimal_mark(separator, has_commas, tmp_path):
    model = trained(regression=True)
    NEW.write_csv(tmp_path / "new.csv", separator=separator, decimal_comma=has_commas)
    predict_file(model.fitted, tmp_path / "new.csv", tmp_path / "out.csv")
    out = pl.read_csv(tmp_path / "out.csv", separator=separator, decimal_comma=has_commas)
    assert out.columns == [*NEW.columns, "prediction"]
    np.testing.assert_allclose(out["prediction"], model.predict(NEW), rtol=1e-5)


@pytest.mark.parametrize("rows", [3, 400])
@pytest.mark.parametrize("kind", ["str", "object", "category"])
def test_text_from_pandas_is_read_alike_however_long_and_untidy(model, kind, rows):
    tidy = NEW.with_columns(NEW["job"].scatter([0, 1], ["nurse", None])).head(rows)
    untidy = pd.DataFrame(tidy.to_dict(as_series=False))
    untidy.loc[0, "job"] = " NURSE "
    untidy = untidy.astype({"job": kind, "area": kind})
    np.testing.assert_allclose(model.decision_function(untidy), model.decision_function(tidy))
