import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from campaigns import AMOUNTS, INIT, POOL, TRUTH, filled, label, make, run, sheet
from loans import loans

import fairpick as fp
from fairpick.io.reading import read_table
from fairpick.io.writing import write_table

NEW = loans(50, seed=1).drop("repaid", "amount", "group")
SEMICOLONS = POOL.write_csv(separator=";", decimal_comma=True)
CLEAN = POOL.write_csv()


@pytest.fixture
def project():
    project = make(fairness=fp.DemographicParity(max_gap=0.1))
    label(project, 50, who="Ann")
    return project


def predictions(source, model="p"):
    assert run(f"predict {model} {source} --out out.csv") == 0
    return read_table("out.csv")["prediction"].to_list()


@pytest.mark.parametrize(
    "content",
    [
        SEMICOLONS.encode(),
        POOL.write_csv(separator="\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        ("Prêts accordés\n\n" + SEMICOLONS + "\n;;;\n").encode("cp1252"),
        CLEAN.replace("income,debt,area,group", " income ,debt,地区,Group ").encode(),
        *("pool.xlsx", "pool.parquet", "pool.tsv.gz"),
    ],
    ids=range(8),
)
def test_a_pool_is_the_same_however_it_was_saved(content):
    name = content if isinstance(content, str) else "pool.csv"
    write_table(POOL, name) if isinstance(content, str) else Path(name).write_bytes(content)
    assert run(f"init p --data {name} {INIT}") == 0
    pool, clean = fp.Project("p").pool, make("clean").pool
    assert pool.encoded.dense() == pytest.approx(clean.encoded.dense())
    assert (pool.groups == clean.groups).all()


def test_init_says_how_it_read_each_column(capsys):
    lines = (f"{i},{'ab'[i % 2]},{['?', 'NA', '', i % 11][min(i % 9, 3)]},{i % 7},{i % 5 or ''}\n" for i in range(60))
    Path("pool.csv").write_text("id,group,age,age,Life expectancy \n" + "".join(lines))
    options = "--sensitive group --regression --target 'Life expectancy' --fairness none --budget 5"
    assert run(f"init p --data pool.csv {options}") == 0
    said = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"id not used: an identifier", "age number", "age_2 number"} <= set(said)
    assert "Life expectancy the known labels; hidden from labellers" in said
    assert len(fp.Project("p").labels) == 48


@pytest.mark.parametrize(("cell", "message"), [("2.5", None), ("many", "row 50000"), ('"3', "line 50000")])
def test_a_surprise_on_row_50000_is_read_right_or_named(cell, message):
    lines = [f"{cell if number == 50_000 else number % 97},{'ab'[number % 2]}\n" for number in range(2, 50_100)]
    Path("pool.csv").write_text("x,group\n" + "".join(lines))
    result = run(f"init p --data pool.csv {INIT}")
    if message is None:
        assert fp.Project("p").rows([49_998]).item() == 2.5
    else:
        assert "pool.csv" in result
        assert message in result.replace("50,000", "50000")
        assert not Path("p").exists()


def test_a_regression_campaign_runs_from_the_commands_alone():
    POOL.write_csv("pool.csv")
    assert run("init p --data pool.csv --sensitive group --regression --fairness metric --budget 30") == 0
    assert run("next p -n 99 --out s.xlsx") == 0
    project = fp.Project("p")
    write_table(filled("s.xlsx", AMOUNTS[project.pending].cast(pl.String)), "s.xlsx")
    assert run("import p s.xlsx") == run("status p") == 0
    assert "budget is spent" in run("next p --out s.xlsx")
    assert (pl.Series(predictions("pool.csv")) - AMOUNTS).std() < 0.8 * AMOUNTS.std()
    assert run(f"correct p {project.ids.of(7)} -5.5") == 0
    assert project.labels[7] == -5.5


def test_status_counts_rows_by_group_and_labeller(project, capsys):
    project.skip(project.ask(5, who="Bo")[:2])
    assert run("status p --json") == 0
    status = json.loads(capsys.readouterr().out)
    counts = [status[key] for key in ("pool_rows", "budget", "labelled", "skipped", "pending", "remaining")]
    assert counts == [400, 100, 50, 2, 3, 45]
    assert status["labellers"]["Bo"] == {"labelled": 0, "skipped": 2, "pending": 3}
    assert status["groups"]["a"]["labelled"] == (POOL["group"][list(project.labels)] == "a").sum()
    assert run("status p") == 0
    words = " ".join(capsys.readouterr().out.split())
    assert project.audit().headline in words
    assert "Given yes" in words
    assert "What to do next: 1. Import 3 rows that went out in a sheet" in words


def test_pending_rows_are_listed_and_released(capsys):
    project = make()
    anns, bos = project.ask(2, who="Ann"), project.ask(2, who="Bo")
    assert run("pending p --for Bo") == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == list(map(project.ids.of, bos))
    assert "Say which" in run("release p")
    assert run("release p --for bo") == run(f"release p {project.ids.of(anns[0])}") == 0
    assert project.pending.tolist() == [anns[1]]


def test_change_takes_a_whole_target(project):
    assert "whole new target" in run("change p --max-gap 0.2")
    assert run("change p --budget 70 --fairness parity --max-gap 0.2") == 0
    assert (project.budget, project.fairness.max_gap) == (70, 0.2)


def test_an_export_of_everything_has_every_row_once_while_rows_are_pending(project):
    project.release(project.ask(5)[:2])
    assert run("export p --labels all.csv --all") == run("export p --labels some.xlsx --history log.csv") == 0
    everything, some = read_table("all.csv"), read_table("some.xlsx")
    assert everything["row_id"].to_list() == [project.ids.of(row) for row in range(400)]
    assert everything[POOL.columns].equals(POOL)
    assert dict(everything["label_status"].value_counts().rows()) == {"labelled": 50, "pending": 3, "not asked": 347}
    assert dict(some["row_id", "label"].rows()) == {project.ids.of(row): TRUTH[row] for row in project.labels}
    assert sheet("log.csv")["kind"].to_list() == [entry.kind for entry in project.entries()]
    assert project.import_sheet("all.csv").unchanged == 50


def test_an_export_that_is_refused_writes_nothing():
    make()
    assert "no labels" in run("export p --labels labels.csv --model model.json")
    assert "part of the project" in run("export p --model p/project.sqlite")
    assert [path.name for path in Path().iterdir()] == ["p"]


def test_the_project_the_file_and_python_decide_alike_however_rows_are_spelled(project):
    expected = project.model().predict(NEW).tolist()
    assert set(expected) == {"no", "yes"}
    NEW.write_csv("new.csv")
    NEW.with_columns(pl.col("area").str.to_uppercase())["area", "debt", "income"].write_csv("other.csv")
    assert run("export p --model model.json") == 0
    assert predictions("other.csv") == predictions("new.csv") == predictions("new.csv", "model.json") == expected
    assert sheet("out.csv").drop("prediction").equals(sheet("new.csv"))
    assert fp.load_model("model.json").predict(NEW).tolist() == expected


def test_unseen_categories_are_counted_and_a_missing_column_is_named(project, capsys):
    NEW.with_columns(NEW["area"].clone().scatter([0, 1, 2], "moon")).write_csv("new.csv")
    assert len(predictions("new.csv")) == 50
    assert "3 rows have a category that the pool did not, in 'area'" in capsys.readouterr().err
    NEW.drop("debt").write_csv("new.csv")
    assert "new.csv: The rows lack the column 'debt'" in run("predict p new.csv --out other.csv")
    assert not Path("other.csv").exists()


def test_truth_values_from_parquet_are_understood_in_a_csv_file():
    data = POOL.with_columns(rich=pl.col("income") > 0.5).drop("income")
    label(make(data=data), 40)
    data.write_csv("new.csv")
    assert predictions("new.csv") == fp.Project("p").model().predict(data).tolist()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("status nowhere", "no project in nowhere"),
        ("predict nothing new.csv --out out.csv", "no project or model file"),
        ("init p --data pool.csv --fairness none --budget 5", "--class"),
        (f"init p --data pool.csv {INIT}", "no file pool.csv"),
        ("example iris", "adult, german-credit"),
    ],
)
def test_a_mistake_gets_one_message(command, message):
    assert message in run(command)


@pytest.mark.parametrize(
    ("commands", "unwanted", "said"),
    [
        (
            ["next p --out s.csv", "import p s.csv", "status p", "export p --model m", "predict m new.csv --out o.csv"],
            {"sklearn", "scipy.stats", "skops", "pandas", "matplotlib"},
            "Wrote 50 predictions to o.csv.",
        ),
        (["predict first.json new.csv --out o.csv"], {"scipy"}, "Wrote 50 predictions to o.csv."),
        (["--help"], {"numpy", "scipy", "polars"}, "Usage: fairpick"),
        (["import p first.csv"], {"fairpick.learner", "fairpick.targets"}, "to go."),
    ],
)
def test_commands_import_no_more_than_they_need(project, commands, unwanted, said):
    NEW.write_csv("new.csv")
    run("next p -n 2 --out first.csv")
    run("export p --model first.json")
    script = f"""
import contextlib, sys
from fairpick.cli import main
for command in sys.argv[1:]:
    with contextlib.suppress(SystemExit):
        main(command.split())
print("loaded:", *sorted({unwanted} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", script, *commands], capture_output=True, text=True, check=True)
    assert said in done.stdout
    assert done.stdout.endswith("loaded:\n")


def test_predict_never_writes_over_the_projects_own_rows(project):
    NEW.write_csv("new.csv")
    part = next(Path("p/rows").iterdir())
    before = part.read_bytes()
    assert run(f"predict p new.csv --out {part}") != 0
    assert part.read_bytes() == before
