"""The exported query decides as the model does, in SQLite, DuckDB, PostgreSQL and MariaDB."""

import contextlib
import datetime
import os
import unicodedata
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
import sqlglot
from applicants import FEATURES, applicants, fit, trained, with_specials
from databases import CONNECT, ERRORS, Database

import fairpick as fp
from fairpick.errors import collected_notices
from fairpick.workflows.predict import predict_file

TWO = {"classes": ["no", "yes"], "good_outcome": "yes"}
OWN = [(name, name) for name in CONNECT]
STANDARD = [(name, None) for name in ("sqlite", "duckdb", "postgres")]


def only(*pairs):
    return pytest.mark.parametrize("query", pairs, indirect=True, ids=str)


@pytest.fixture(scope="session")
def database(tmp_path_factory):
    """Each is started when it is first asked for."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    with contextlib.ExitStack() as stack:
        yield cache(lambda name: Database(name, stack.enter_context(CONNECT[name](shared))))


@pytest.fixture(params=OWN + STANDARD, ids=str)
def query(request, database, tmp_path):
    name, dialect = request.param

    def run(model, rows, types=None, **units):
        model.save_scorecard(tmp_path / "card.sql", dialect=dialect, **units)
        database(name).load(rows, types)
        return database(name).select((tmp_path / "card.sql").read_bytes().decode())

    run.name = name
    return run


def check(query, model, rows, stored=None, types=None):
    """``stored`` are the rows as the database holds them, if not as ``predict`` is given them."""
    found, expected = query(model, rows if stored is None else stored, types), model.predict(rows, force=True)
    if not hasattr(model, "classes_"):
        np.testing.assert_allclose(found["prediction"], expected, rtol=1e-5)
        return found
    assert (found.get("fairpick_prediction") or found["prediction"]) == expected.tolist()
    scores, score = model.decision_function(rows, force=True), found.get("fairpick_score") or found["score"]
    own = score if scores.ndim == 1 else np.array([found[f"score_{name}"] for name in model.classes_]).T
    np.testing.assert_allclose(own, scores, atol=1e-4)
    return found


def decisions(query, model, rows, types=None):
    """A query that fails gives none."""
    try:
        return [each for each in query(model, rows, types)["prediction"] if each is not None]
    except ERRORS:
        return []


@cache
def awkward_rows():
    rows = applicants(200, seed=1).select(FEATURES)
    return rows.with_columns(
        rows["home"].scatter(0, "Houseboat"),
        rows["branch"].scatter([1, 2], [99, None]),
        rows["insured"].scatter(3, None),
        rows["sex"].scatter([4, 5], [None, "x"]),
        rows["debt"].scatter([6, 7, 8, 9, 10, 11, 12], [np.nan, np.inf, -1e9, 1e9, 0, 999, 998.99]),
    )


@only(*OWN, ("postgres", None))
@pytest.mark.parametrize("kind", ["reversed", "group read", "many", "number", "pair", "specials", "linear"])
def test_every_kind_of_model_with_its_reasons(query, kind, tmp_path):
    model, rows = with_specials() if kind == "specials" else trained(kind), awkward_rows()
    if kind == "linear":  # a straight line has no bounds, so there float32 would show
        rows = rows.filter(pl.col("debt").abs().fill_nan(0) < 2)
    found = check(query, model, rows)
    assert found["applicant"] == rows["applicant"].to_list()
    if kind != "number":
        rows.with_columns(pl.col("debt").replace(np.inf, None)).write_parquet(tmp_path / "rows.parquet")
        predict_file(model.fitted, tmp_path / "rows.parquet", tmp_path / "out.parquet", reasons=4, force=True)
        expected = pl.read_parquet(tmp_path / "out.parquet").select("^reason_.$").rows()
        given = list(zip(*(found[f"reason_{i}"] for i in range(1, 5)), strict=True))
        assert given == expected


@only(("sqlite", "sqlite"))
def test_the_best_number_is_no_reason_even_where_blanks_score_better(query):
    rng = np.random.default_rng(0)
    late, income = rng.choice([0, 0, 0, 1, 2, 3, np.nan, np.nan], 2000), rng.normal(size=2000)
    is_repaid = income + np.nan_to_num(-0.5 * late, nan=4) + rng.logistic(size=2000) > 0
    model = fp.ScorecardClassifier(good_outcome=1).fit(pl.DataFrame({"late": late, "income": income}), 1 * is_repaid)
    rows = pl.DataFrame({"late": [0.0, 3.0], "income": [-1.0, -1.0]})
    late = model.explain(rows).filter(pl.col("column") == "late")
    assert (late["points"] < 0).all()
    assert late["reason"].to_list() == [None, "late is too high"]
    found = query(model, rows)
    assert found["reason_1"] == ["income is too low", "late is too high"]
    assert found["reason_2"] == [None, "income is too low"]


@only(*OWN)
@pytest.mark.parametrize("kind", ["parity", "reversed"])
def test_a_lenders_units(query, kind):
    model, rows = trained(kind), awkward_rows()
    found = query(model, rows, pdo=40, base_score=500, base_odds=10)
    good = model.predict_proba(rows, force=True)[:, list(model.classes_).index(model.fitted.task.good_outcome)]
    np.testing.assert_allclose(found["score"], 500 + 40 * np.log2(good / (1 - good) / 10), atol=0.01)
    assert found["prediction"] == model.predict(rows, force=True).tolist()
    assert found["reason_1"] == query(model, rows)["reason_1"]


def test_categories_in_other_spellings_and_types(query):
    homes = [" OWNS\t", "rents   a\xa0flat\r\n", "ÉLÈVE D’ÉTAT", unicodedata.normalize("NFD", "élève d'état")]
    homes += ["N/A", "", "eleve d'etat", "?", "0"]
    model, rows = trained("plain"), applicants(9, seed=1).select(FEATURES)
    check(query, model, rows.with_columns(pl.col("branch").cast(pl.Float64), pl.col("insured").cast(int)))
    texts = rows.with_columns(
        home=pl.Series(homes),
        insured=pl.Series(["TRUE", "no", "Y", "0", "1.0", "", "f", "1", "0.00"]),
        branch=pl.Series(["007", "7.0", "000", "0.0", "10", "1", "", "120.000", "70"]),
    )
    check(query, model, texts)


@only(*STANDARD[:2])
def test_plain_text_still_counts_as_numbers_and_dates(query):
    moments = ["2016-02-29", "20200301", "", "2019-12-31T23:30:00", "2018-01-31 06:00:10", "NA"]
    texts = (
        applicants(9, seed=1)
        .select(FEATURES)
        .cast(pl.String)
        .with_columns(
            income=pl.Series(["", " ", "NA", "-", " 25000 ", "3e4", "31000.5", "?", None]),
            joined=pl.Series([*moments, "2019-01-01T23:30+05:30", "2019-01-01T10:00:00Z", "2019-01-01 01:00:00-08"]),
        )
    )
    check(query, trained("plain"), texts)


def test_text_that_cannot_be_read_is_never_decided(query):
    row = applicants(1, seed=1).select(FEATURES)
    cells = {
        "income": ["12.50-", "$10", "1,200", "1-2", "%", "36:00:00", "1.2.3"],
        "joined": ["31/01/2024", "01/02/24", "2024-31-01", "2020-01-01 03:00 pm", "2020-02-30", "tomorrow"],
        "insured": ["maybe", "1-"],
    }
    for name, texts in cells.items():
        rows = pl.concat([row] * len(texts)).with_columns(pl.Series(name, texts))
        # One cell would fail the whole query in the databases that refuse a cast.
        for some in rows.iter_slices(1) if query.name == "duckdb" else [rows]:
            assert decisions(query, trained("plain"), some) == [], some[name]


@cache
def from_file(folder):
    rng = np.random.default_rng(0)
    values = pl.DataFrame(rng.integers(1000, 9000, (300, 6)), ["plain", "cost", "owed", "rate", "euros", "day"])
    values = values.with_columns(pl.col("day").cast(pl.Date), pl.col("owed") / -100, pl.col("rate") / 1e4)
    texts = values.with_columns(
        cost=pl.format("${}", "cost"),
        owed=pl.format("{}-", -pl.col("owed")),
        rate=pl.format("{}%", (100 * pl.col("rate")).round(2)),
        euros=pl.Series([f"{value:,}".replace(",", ".") + ",00" * (value % 2) for value in values["euros"]]),
        day=pl.col("day").dt.strftime("%d/%m/%Y"),
    )
    texts.write_csv(folder / "pool.csv")
    total = values.select(pl.sum_horizontal(pl.all().rank())).to_series()
    return fit(folder / "pool.csv", np.where(total > 900, "yes", "no"), 250, max_columns="all", **TWO), values


def test_export_names_each_column_to_convert(query, tmp_path_factory):
    model, values = from_file(tmp_path_factory.getbasetemp())
    with collected_notices() as notices:
        check(query, model, values)
    (notice,) = (each for each in notices if each.startswith("Convert"))
    assert {name for name in values.columns if repr(name) in notice} == set(values.columns) - {"plain"}
    assert decisions(query, model, values.with_columns(euros=pl.lit("1.234"))) == []


def test_a_duration_is_named_and_counts_in_days(query, tmp_path):
    days = pl.DataFrame({"wait": np.random.default_rng(0).integers(1, 80, 200) / 4})
    rows = days.select(wait=pl.duration(hours=(24 * pl.col("wait")).cast(int)))
    model = fit(rows, np.where(days["wait"] > 9, "yes", "no"), 60, **TWO)
    with pytest.warns(fp.FairpickNotice, match="Convert 'wait' first"):
        check(query, model, rows, days)
    assert "Convert 'wait' first" in (head := (tmp_path / "card.sql").read_text())
    assert "--   'wait': a number" in head
    kind = {"mariadb": "TIME", "sqlite": "TEXT"}.get(query.name, "INTERVAL")
    assert decisions(query, model, pl.DataFrame({"wait": ["36:00:00"]}), {"wait": kind}) == []


@cache
def by_level(levels):
    picks = np.random.default_rng(0).integers(len(levels), size=600)
    rows = pl.DataFrame({"level": pl.Series(levels).gather(picks)})
    return fit(rows, np.where(picks % 2, "yes", "no"), 300, roles={"level": "category"}, **TWO), rows.unique()


@pytest.mark.parametrize(
    ("levels", "kind"),
    [
        ((1e-7, 1e-5, 0.25, 3.0, 1e21), "DOUBLE PRECISION"),
        ((0.1, 1.5, 2.0, 7.25), "DECIMAL(6, 3)"),
        ((0.1, 0.3), "FLOAT4"),
    ],
)
def test_levels_that_are_numbers_count_by_value(query, levels, kind):
    model, rows = by_level(levels)
    assert set(check(query, model, rows, types={"level": kind})["prediction"]) == {"no", "yes"}


@only(("postgres", None), ("postgres", "postgres"), ("mariadb", "mysql"), ("duckdb", "duckdb"), ("sqlite", "sqlite"))
def test_no_collation_changes_a_decision(query):
    model, rows = by_level(
        ("PRIVATE", "Izmir", "İzmir", "Résumé", "Resume", "ΟΔΟΣ", "Straße", "Strasse", "ılık", "ÉTÉ")
    )
    collations = {
        "postgres": ['"tr-x-icu"', '"lt-x-icu"', '"en-x-icu"', '"C"'],
        "mariadb": ["utf8mb4_turkish_ci", "utf8mb4_unicode_ci", "utf8mb4_bin"],
        "duckdb": ["NOACCENT", "NOCASE"],
        "sqlite": ["NOCASE"],
    }
    for collation in collations[query.name]:
        check(query, model, rows, types={"level": f"TEXT COLLATE {collation}"})


@cache
def by_hour():
    hours = np.random.default_rng(0).random(300) * 48
    start = datetime.datetime(2024, 3, 9, 12, tzinfo=datetime.UTC)  # New York's clocks change the next morning
    rows = pl.DataFrame({"seen": [start + datetime.timedelta(seconds=round(3600 * hour)) for hour in hours]})
    return fit(rows, np.where(hours > 24, "yes", "no"), 100, **TWO), rows


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata", None])
def test_the_sessions_zone_changes_no_decision(query, zone):
    model, rows = by_hour()
    moments = pl.col("seen").dt.convert_time_zone(zone) if zone else pl.col("seen").dt.replace_time_zone(None)
    check(query, model, rows.select(moments))


@cache
def awkward_names():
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
    options = {"classes": ["it's so", "'); --"], "good_outcome": "it's so", "roles": {rows.columns[0]: "category"}}
    model = fit(rows, labels, max_columns="all", reasons={"\\'; :native_0 {x}": ["seen"]}, **options)
    return model, pl.concat([rows, rows.with_columns(pl.first().str.to_uppercase())]).gather_every(9)


def test_names_levels_and_classes_stay_text(query):
    check(query, *awkward_names())


@pytest.mark.parametrize(
    "dialect", ["bigquery", "clickhouse", "databricks", "redshift", "snowflake", "spark", "trino", "tsql"]
)
def test_other_dialects_are_parsed_and_say_so(dialect, tmp_path):
    with pytest.warns(fp.FairpickNotice, match="only parsed"):
        awkward_names()[0].save_scorecard(tmp_path / "card.sql", dialect=dialect)
    (statement,) = sqlglot.parse((tmp_path / "card.sql").read_text(encoding="utf-8"), dialect)
    assert "'); --" in {each.name for each in statement.find_all(sqlglot.exp.Literal)}


@only(*OWN)
@pytest.mark.parametrize("classes", [[1, 0], [False, True], [3, 1, 2]])
def test_classes_keep_their_type(query, classes):
    rows = applicants(300)
    labels = np.array(classes)[(rows["debt"] * 0.999 * len(classes)).cast(int)]
    check(query, fit(rows.select("debt", "home"), labels, 100, classes=classes), rows)


@only(*OWN)
def test_points_for_groups_of_several_columns(query):
    table = applicants()
    options = {"sensitive": ["insured", "income"], "bands": {"income": [35_000]}, "sensitive_at_prediction": True}
    model = fit(table.select(FEATURES), table["repaid"], fairness=fp.DemographicParity(max_gap=0.1), **TWO, **options)
    assert "insured × income (group)" in model.scorecard()["column"]
    check(query, model, table.with_columns(table["income"].scatter(0, 35_000)).head(200))


@only(*OWN)
def test_merged_and_blank_sensitive_values(query):
    table = applicants()
    rows = table.select("income", "debt", "insured", "sex")
    rows = rows.with_columns(rows["insured"].scatter(range(0, 900, 7), None))
    options = {"sensitive": ["sex", "insured"], "sensitive_at_prediction": True}
    model = fit(rows, table["repaid"], 200, fairness=fp.DemographicParity(max_gap=0.05, over="sex"), **TWO, **options)
    assert "sex × insured (group)" in model.scorecard()["column"]
    merged = replace(model.fitted, grouping=replace(model.fitted.grouping, merges={"sex": {"male": "m"}}))
    check(query, fp.Classifier(merged), rows.head(100).with_columns(pl.col("sex").replace("m", "Male")))


@cache
def wide():
    rows = pl.DataFrame(np.random.default_rng(0).integers(0, 2, (200, 220)), [f"c{i}" for i in range(220)])
    return fit(rows, np.where(rows["c0"] + rows["c1"] > 0, "yes", "no"), 40, max_columns="all", **TWO), rows.head(20)


@only(("sqlite", None), ("duckdb", None), ("postgres", None))
def test_hundreds_of_columns(query):
    check(query, *wide())


@cache
def bundled(name):
    data = getattr(fp.datasets, f"load_{name}")()
    options = {"classes": data.classes, "good_outcome": data.good_outcome, "sensitive": data.sensitive}
    model = fit(data.pool.head(5000), data.labels, 300, fairness=fp.DemographicParity(max_gap=0.05), **options)
    return model, data.pool.tail(500)


@only(*OWN)
@pytest.mark.parametrize("name", ["adult", "german_credit"])
def test_bundled_tables(query, name):
    check(query, *bundled(name))


@pytest.mark.parametrize(("kind", "cause"), [("forest", "estimator"), ("words", "'note' as text")])
def test_what_sql_cannot_hold_is_refused(kind, cause, tmp_path):
    with pytest.raises(fp.FairpickError, match=cause):
        trained(kind).save_scorecard(tmp_path / "card.sql")
    assert not (tmp_path / "card.sql").exists()


@pytest.mark.parametrize(
    ("name", "dialect", "cause"), [("c.sql", "dbase", "Choose from"), ("c.csv", "mysql", "in .sql")]
)
def test_a_dialect_that_cannot_be_meant_is_refused(name, dialect, cause, tmp_path):
    with pytest.raises(fp.FairpickError, match=cause):
        trained("plain").save_scorecard(tmp_path / name, dialect=dialect)
