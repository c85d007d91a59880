"""Ordinary columns are features, while restatements, names and repeated people are found in their usual disguises."""

import datetime
import json

import numpy as np
import polars as pl
import pytest

import fairpick as fp
from fairpick.data.pool import Pool
from fairpick.serialization import to_json

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")
RNG, N = np.random.default_rng(0), 3000
TABLE = pl.DataFrame({"x": RNG.normal(size=N), "sex": RNG.choice(["F", "M"], N), "u": RNG.random(N)})
WORDS = np.array([f"Zq{a}{b}" for a in "abcdefghijklmnopqrst" for b in "abcdefghijklmnopqrst"])


def encoder(options=None, **columns):
    return Pool.from_table(TABLE.with_columns(**columns), sensitive="sex", **options or {}).encoder


@pytest.mark.parametrize(
    ("values", "neutral"),
    [(("Ms", "Mr"), None), (("Ms", "Mr"), "Dr"), (("f", "m"), "?"), ((0, 1), 9), ((0.0, 1.0), np.nan)],
)
def test_blanks_and_a_neutral_value_hide_no_restatement(values, neutral):
    said = pl.col("sex").replace_strict(["F", "M"], values)
    title = pl.when(pl.col("u") < 0.2).then(pl.lit(neutral)).when(pl.col("u") < 0.9).then(said)
    assert "restates" in encoder(title=title).describe()["title"]


@pytest.mark.parametrize(
    ("name", "values", "options"),
    [("job", 150, {}), ("ward_id", 300, {}), ("job", 300, {"use": ["job"]}), ("job", 300, {"person": False})],
)
def test_a_category_may_have_many_values(name, values, options):
    column = pl.Series(WORDS[np.random.default_rng(1).integers(values, size=N)])
    assert encoder(options, **{name: column}).describe()[name].startswith("category (50 values")


@pytest.mark.parametrize("lower", [False, True])
def test_the_surnames_of_people_with_many_rows_are_no_words_of_a_note(lower):
    names = pl.Series(WORDS[np.arange(N) % 100])
    note = "Spoke with " + names + " about the late payment on day " + pl.int_range(N, eager=True).cast(pl.String)
    fitted = encoder(note=note.str.to_lowercase(), surname=names) if lower else encoder(note=note)
    assert "note: payment" in fitted.features
    assert "zq" not in json.dumps(to_json(fitted)).lower()


def test_ranks_and_ages_are_numbers_though_none_repeats():
    order = pl.Series(np.random.default_rng(1).permutation(N))
    read = encoder(class_rank=order.sort(), seniority=order, record=order, n=order.sort()).describe()
    assert [read[name] == "number" for name in ("class_rank", "seniority", "record", "n")] == [True, True, False, False]


@pytest.mark.parametrize("more", [[], ["pulse", "day"], ["respondent"]])
def test_visits_of_one_person_are_found(more):
    people = fp.datasets.load_adult().pool.unique(maintain_order=True).head(200)
    row = pl.int_range(2000, eager=True)
    columns = {"pulse": TABLE["x"].head(2000), "day": (row // 7).cast(pl.Date), "respondent": row % 200 + 1001}
    table = pl.concat([people] * 10).with_columns(visit=row // 200, **{name: columns[name] for name in more})
    assert Pool.from_table(table, sensitive="sex").people.tolist() == list(range(200)) * 10


def test_people_who_share_their_area_s_figures_are_not_one_person():
    area = np.random.default_rng(1).integers(200, size=N)
    figures = {f"area {i}": np.random.default_rng(i).random(200)[area] for i in range(8)}
    assert Pool.from_table(TABLE.with_columns(**figures), sensitive="sex").people is None


@pytest.mark.parametrize("separator", [None, ";", ","])
def test_a_row_reads_alone_as_it_did_in_the_pool(tmp_path, separator):
    pay = np.random.default_rng(1).integers(1000, 9000, 200)
    days = [datetime.date(2021, 1, 1) + datetime.timedelta(int(n) % 365) for n in pay[::-1]]
    pays = [f"{n:,}".replace(",", ".") + ",50" * (i % 3 > 0) for i, n in enumerate(pay)]
    table = pl.DataFrame({"pay": ["7.250", *pays[1:]], "day": ["11/10/2021", *(f"{d:%d/%m/%Y}" for d in days[1:])]})

    def given(rows):
        if separator is None:
            return rows
        rows.write_csv(tmp_path / "rows.csv", separator=separator)
        return tmp_path / "rows.csv"

    labels = pay + np.array([day.toordinal() % 1000 for day in days])
    fp.ActiveLearner(given(table), regression=True, fairness=None, labels=labels).model().save(tmp_path / "m.json")
    model = fp.load_model(tmp_path / "m.json")
    meant = model.predict({"pay": 7250, "day": datetime.date(2021, 10, 11)})
    assert model.predict(given(table.head(1))) == model.predict(table.head(1)) == meant
    assert model.predict(given(table))[0] == pytest.approx(meant[0])
    assert model.predict(given(pl.DataFrame({"pay": ["7250.0"], "day": ["2021-10-11"]}))) == meant


def test_the_subgroup_that_lacks_a_value_is_scored_but_a_wiped_column_is_not():
    pool = TABLE.with_columns(test=pl.when(pl.col("u") + 0.06 * pl.col("x") > 0.17).then(pl.col("u"))).drop("u")
    model = fp.ActiveLearner(pool, regression=True, fairness=None, labels=pool["x"], max_columns="all").model()
    with pytest.warns(fp.FairpickNotice, match="'test' is blank"):
        model.predict(pool.filter(pl.col("test").is_null()))
    with pytest.raises(fp.FairpickError, match="'test' is blank"):
        model.predict(pool.with_columns(test=None))
