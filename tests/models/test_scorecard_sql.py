"""The exported query decides as the model does, in SQLite and in DuckDB."""

import contextlib
import datetime
import sqlite3
import unicodedata
from functools import cache

import duckdb
import numpy as np
import polars as pl
import pytest
from applicants import FEATURES, applicants, fit, trained

import fairpick as fp

TYPES = {pl.Float64: "DOUBLE", pl.Int64: "BIGINT", pl.Boolean: "BOOLEAN", pl.Date: "DATE", pl.Datetime: "TIMESTAMP"}
TWO = {"classes": ["no", "yes"], "good_outcome": "yes"}


@pytest.fixture(params=[sqlite3, duckdb], ids=["sqlite", "duckdb"])
def query(request, tmp_path):
    def run(model, rows):
        model.save_scorecard(tmp_path / "card.sql")
        names = [name.replace('"', '""') for name in rows.columns]
        kinds = [TYPES.get(kind.base_type(), "VARCHAR") for kind in rows.dtypes]
        with contextlib.closing(request.param.connect(":memory:")) as database:
            database.execute(f"""CREATE TABLE "rows" ({", ".join(map('"{}" {}'.format, names, kinds))})""")
            cells = rows.with_columns(pl.selectors.temporal().cast(pl.String))
            if request.param is duckdb:
                cells.write_parquet(tmp_path / "rows.parquet")
                database.execute('INSERT INTO "rows" SELECT * FROM read_parquet(?)', [str(tmp_path / "rows.parquet")])
            else:
                database.executemany(f'INSERT INTO "rows" VALUES ({",".join("?" * rows.width)})', cells.rows())
                database.setlimit(sqlite3.SQLITE_LIMIT_EXPR_DEPTH, 200)  # a fifth of the usual, to need fewer columns
            cursor = database.execute((tmp_path / "card.sql").read_bytes().decode())
            return dict(zip((c[0] for c in cursor.description), zip(*cursor.fetchall(), strict=True), strict=True))

    return run


def check(query, model, rows):
    found, expected = query(model, rows), model.predict(rows, force=True)
    if not hasattr(model, "classes_"):
        np.testing.assert_allclose(found["prediction"], expected, rtol=1e-5)
        return found
    assert list(found["prediction"]) == expected.tolist()
    scores = model.decision_function(rows, force=True)
    own = found["score"] if scores.ndim == 1 else np.array([found[f"score_{name}"] for name in model.classes_]).T
    np.testing.assert_allclose(own, scores, atol=1e-4)
    return found


@pytest.mark.parametrize("kind", ["plain", "reversed", "parity", "group read", "many", "number", "pair"])
def test_every_kind_of_model(query, kind):
    rows = pl.concat([applicants(), applicants(200, seed=1)]).select(FEATURES)
    rows = rows.with_columns(
        rows["home"].scatter(0, "Houseboat"),
        rows["branch"].scatter([1, 2], [99, None]),
        rows["insured"].scatter(3, None),
        rows["sex"].scatter([4, 5], [None, "x"]),
        rows["debt"].scatter([6, 7, 8, 9], [np.nan, np.inf, -1e9, 1e9]),
    )
    found = check(query, trained(kind), rows)
    assert list(found["applicant"]) == rows["applicant"].to_list()
    assert kind == "many" or set(found) == {*FEATURES, "score", "prediction"}


def test_cells_in_other_spellings_and_types(query):
    homes = [
        " OWNS\t",
        "rents   a\xa0flat\r\n",
        "ÉLÈVE D’ÉTAT",
        unicodedata.normalize("NFD", "élève d'état"),
        "N/A",
        "",
    ]
    homes += ["rentsaflat", "?", "0"]
    rows = applicants(9, seed=1).select(FEATURES)
    check(query, trained("plain"), rows.with_columns(pl.col("branch").cast(pl.Float64), pl.col("insured").cast(int)))
    texts = rows.cast(pl.String).with_columns(
        home=pl.Series(homes),
        income=pl.Series(["", " ", "NA", "-", " 25000 ", "3e4", "31000.5", "?", None]),
        insured=pl.Series(["TRUE", "no", "Y", "0", "1.0", "", "f", "1", "0.00"]),
        branch=pl.Series(["007", "7.0", "000", "0.0", "10", "1", "", "120.000", "70"]),
        joined=pl.Series(
            ["2016-02-29", "20200301", "", "2019-12-31T23:30:00", "2018-01-31 06:00:10", "NA", *["1999-01-01"] * 3]
        ),
    )
    check(query, trained("plain"), texts)


def test_what_cannot_be_read_is_not_decided(query):
    rows = applicants(2, seed=1).select(FEATURES).cast(pl.String)
    rows = rows.with_columns(rows["income"].scatter(0, "$25,000"), rows["joined"].scatter(1, "31/01/2020"))
    assert query(trained("plain"), rows)["prediction"] == (None, None)


def test_names_levels_and_classes_stay_text(query):
    rng = np.random.default_rng(0)
    levels = ["it's", 'say "no"', "a; -- b", "50%_\\", "Москва", "İzmir", "izmir", "ＡＢ １", "x\ny", "m²", "-3", "1.5"]
    picks = rng.integers(len(levels), size=900)
    rows = pl.DataFrame(
        {
            'the "kind"; --': np.array(levels)[picks],
            "score": rng.integers(0, 9, 900),
            "Prediction": rng.normal(size=900),
            "select\nfrom": rng.normal(size=900) * 1e-9,
            "seen": [datetime.datetime(1899, 1, 1) + datetime.timedelta(hours=h) for h in rng.random(900) * 2e4],
        }
    )
    labels = np.where(picks % 3 + rows["score"] / 4 + rows["Prediction"] > 2, "it's so", "'); --")
    model = fit(rows, labels, classes=["it's so", "'); --"], roles={rows.columns[0]: "category"})
    check(query, model, pl.concat([rows, rows.with_columns(pl.first().str.to_uppercase())]))


@pytest.mark.parametrize("classes", [[1, 0], [False, True], [3, 1, 2]])
def test_classes_keep_their_type(query, classes):
    rows = applicants(300)
    labels = np.array(classes)[(rows["debt"] * 0.999 * len(classes)).cast(int)]
    check(query, fit(rows.select("debt", "home"), labels, 100, classes=classes), rows)


def test_points_for_groups_of_several_columns(query):
    table = applicants()
    options = {"sensitive": ["insured", "income"], "bands": {"income": [35_000]}, "sensitive_at_prediction": True}
    model = fit(table.select(FEATURES), table["repaid"], fairness=fp.DemographicParity(max_gap=0.1), **TWO, **options)
    assert "insured × income (group)" in model.scorecard()["column"]
    check(query, model, table.with_columns(table["income"].scatter(0, 35_000)))


@cache
def wide():
    rows = pl.DataFrame(np.random.default_rng(0).integers(0, 2, (200, 220)), [f"c{i}" for i in range(220)])
    return fit(rows, np.where(rows["c0"] + rows["c1"] > 0, "yes", "no"), 40, **TWO), rows.head(20)


def test_hundreds_of_columns(query):
    check(query, *wide())


@pytest.mark.parametrize("name", ["adult", "german_credit"])
def test_bundled_tables(query, name):
    data = getattr(fp.datasets, f"load_{name}")()
    options = {"classes": data.classes, "good_outcome": data.good_outcome, "sensitive": data.sensitive}
    model = fit(data.pool.head(5000), data.labels, 300, fairness=fp.DemographicParity(max_gap=0.05), **options)
    check(query, model, data.pool.head(6000))


@pytest.mark.parametrize(("kind", "cause"), [("forest", "estimator"), ("words", "'note' as text")])
def test_what_sql_cannot_hold_is_refused(kind, cause, tmp_path):
    with pytest.raises(fp.FairpickError, match=cause):
        trained(kind).save_scorecard(tmp_path / "card.sql")
    assert not (tmp_path / "card.sql").exists()
