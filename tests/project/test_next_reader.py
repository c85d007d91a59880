"""Awkward columns and classes come out right for whoever reads the files next: a person, a spreadsheet or a program."""

import csv
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
from campaigns import INIT, LOANS, POOL, TRUTH, filled, label, make, run, sheet

import fairpick as fp
from fairpick.io.writing import write_table
from fairpick.serving.leases import Leases
from fairpick.simulation.config import Design
from fairpick.simulation.oracle import LabelledTable

IS_YES = (TRUTH == "yes").to_numpy()


def column(path, name):
    return [row[name] for row in csv.DictReader(Path(path).read_text().splitlines())]


@pytest.mark.parametrize("name", ["pool.csv", "pool.parquet"])
def test_columns_named_like_patterns(name):
    Path("pool.csv").write_text(POOL.write_csv().replace("income", "^.*$").replace("group", "^g$"))
    pl.read_csv("pool.csv").write_parquet("pool.parquet")
    odd, plain = make(data=name, sensitive="^g$"), make("q")
    assert label(odd, 40) == label(plain, 40)
    assert run(f"predict p {name} --out out.csv") == 0
    assert column("out.csv", "prediction") == plain.model().predict(POOL).tolist()


def test_a_repeat_of_a_column_that_is_no_feature_is_none_either():
    twice = LOANS.drop("amount").with_columns(pl.col("debt", "group", "repaid", "area").name.suffix("#"))
    Path("pool.csv").write_text(twice.write_csv().replace("#", ""))
    project = make(data="pool.csv", target="repaid", drop=["debt"])
    assert project.rows([0]).columns == ["income", "area", "area_2"]
    assert {encoding.name for encoding in project.settings.encoder.encodings} == {"income", "area", "area_2"}
    options = {"target": "repaid", "strategies": ["random"], "budget": 30, "trials": 1, "n_jobs": 1}
    repeated = fp.simulate("pool.csv", drop=["debt", "group", "area"], **options)
    write_table(LOANS.select("income", "repaid"), "clean.csv")
    clean = fp.simulate("clean.csv", **options)
    assert repeated.estimate("accuracy", "random").mean == clean.estimate("accuracy", "random").mean < 1


def test_new_rows_whose_repeated_column_went_through_pandas():
    Path("pool.csv").write_text(POOL.write_csv().replace("debt", "income"))
    label(project := make(data="pool.csv"), 40)
    pd.read_csv("pool.csv").to_csv("new.csv", index=False)
    assert run("predict p new.csv --out out.csv") == 0
    assert column("out.csv", "prediction") == project.model().predict(POOL.rename({"debt": "income_2"})).tolist()


def test_a_feature_with_no_value_at_all_is_refused():
    label(make(), 40)
    write_table(POOL.with_columns(debt=None), "new.csv")
    assert "'debt' is blank in 100% of the rows" in run("predict p new.csv --out out.csv")


def test_a_forgotten_column_of_labels_is_pointed_out():
    with pytest.warns(fp.FairpickNotice, match="'repaid', .* holds the labels.*--target"):
        make(data=LOANS.drop("amount"))


@pytest.mark.parametrize(
    ("classes", "saved"),
    [(["01", "02"], ["2", "1"]), (["0.50", "1.5"], ["1,5", "0.5"]), (["-1", "+1"], ["1", "-1.0"])],
)
def test_classes_that_a_spreadsheet_respells(classes, saved):
    project = make(classes=classes, good_outcome=None)
    rows = project.next_sheet(2, "a.csv")
    write_table(filled("a.csv", saved), "a.csv")
    project.import_sheet("a.csv")
    assert [project.labels[row] for row in rows] == classes[::-1]


def test_classes_that_are_the_same_number_are_not_guessed():
    project = make(classes=["01", "001", "1.5"], good_outcome=None)
    for typed in ("1", "1,500"):
        with pytest.raises(fp.FairpickError, match="not one of the classes"):
            project.correct(0, typed)


@pytest.mark.parametrize("suffix", [".parquet", ".xlsx"])
def test_numbers_stay_numbers_in_files_with_types(suffix):
    extra = {"truth": IS_YES.astype(int), "share": np.arange(400) / 8, "zip": [f"{i * 40:05}" for i in range(400)]}
    POOL.with_columns(**{name: pl.Series(values) for name, values in extra.items()}).write_csv("pool.csv")
    options = "--class 0 --class 1 --fairness none --budget 60 --drop truth --drop share --drop zip"
    assert run(f"init p --data pool.csv {options}") == 0
    label(fp.Project("p"), 40, extra["truth"])
    assert run(f"predict p pool.csv --out out{suffix}") == run(f"export p --labels labels{suffix} --all") == 0
    read = pl.read_parquet if suffix == ".parquet" else lambda path: pl.read_excel(path, infer_schema_length=None)
    predicted, exported = read(f"out{suffix}"), read(f"labels{suffix}")
    for table in (predicted, exported):
        assert {name: table[name].to_list() for name in extra} == {name: list(each) for name, each in extra.items()}
    assert (predicted["prediction"] == predicted["truth"]).mean() > 0.7
    assert (exported["label"] == exported["truth"]).sum() == 40


def test_signed_classes_are_written_as_they_are():
    project = make(classes=["-ve", "+ve"], good_outcome=None)
    label(project, 40, np.where(IS_YES, "+ve", "-ve"))
    write_table(POOL, "pool.csv")
    assert run("predict p pool.csv --out out.csv") == run("export p --labels labels.csv") == 0
    assert set(column("out.csv", "prediction")) == set(column("labels.csv", "label")) == {"-ve", "+ve"}


def test_export_spares_a_sheet_that_is_not_imported():
    project = make(data=POOL.with_columns(known=pl.when(pl.int_range(400) < 9).then(TRUTH)), target="known")
    project.next_sheet(2, "a.csv")
    write_table(filled("a.csv", ["yes", "no"]), "a.csv")
    assert "not imported yet" in run("export p --labels a.csv")
    assert run("import p a.csv") == run("export p --labels a.csv --force") == run("export p --labels a.csv") == 0
    assert sheet("a.csv").height == 11
    write_table(POOL, "pool.csv")
    assert run(f"init q --data pool.csv {INIT}") == run("export q --labels a.csv") == 0


def test_label_studio_takes_no_class_for_a_variable():
    make(classes=["under $50", "more"], good_outcome=None).next_sheet(1, "tasks.json")
    choices = [choice.attrib for choice in ElementTree.parse("tasks.xml").iter("Choice")]
    assert choices == [{"value": "under \N{FULLWIDTH DOLLAR SIGN}50", "alias": "under $50"}, {"value": "more"}]


def test_status_asks_for_no_sheet_of_rows_that_were_on_screen():
    project = make(budget=2)
    with project.learner() as learner:
        learner.ask(2)
        offers = list(learner.event_log.events)
    page = Leases(project.store)
    page.lease("desk-1", lambda: offers)
    assert project.status().next_step.startswith("1. Keep labelling")
    page.lease("desk-2", lambda: offers)
    assert project.status().next_step.startswith("1. Wait for 2 rows on the labelling page")


def test_fal_is_no_default_on_words_with_many_classes():
    random = np.random.default_rng(0)
    texts = [" ".join(f"word{n}" for n in random.integers(300, size=12)) for _ in range(200)]
    table = pl.DataFrame({"text": texts, "group": list("ab") * 100, "topic": list("vwxyz") * 40})
    with pytest.warns(fp.FairpickNotice, match="fal runs only if .* slow with .* features and 5 classes"):
        names = Design(budget=20).settle(LabelledTable.of(table, target="topic", sensitive="group")).strategies
    assert "fal" not in names
    assert "fal-nested" in names
