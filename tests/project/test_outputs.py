"""No output replaces a file of the user's, of the project's, or of another kind."""

import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from campaigns import AMOUNTS, INIT, LOANS, POOL, REGRESSION, filled, label, make, run, sheet

import fairpick as fp
from fairpick.io.atomic import scratch_folder
from fairpick.io.outputs import Output, claim
from fairpick.io.started import one_command
from fairpick.io.writing import write_table
from fairpick.project.folder import new_folder
from fairpick.web.access import Tokens

TABLES = {
    "next": "next p -n 2 --out {}",
    "labels": "export p --labels {}",
    "history": "export p --history {}",
    "model": "export p --model {}",
    "predict": "predict p new.csv --out {}",
}
SIMULATE = "simulate loans.csv --target repaid --drop amount --strategy random --budget 20 --trials 2 --jobs 1 --out s"


@pytest.fixture
def project():
    project = make()
    label(project, 30)
    POOL.head(40).with_columns(checked=None).write_csv("new.csv")
    return project


def refused(command, path, message="--force"):
    before = Path(path).read_bytes()
    assert message in str(run(command))
    assert Path(path).read_bytes() == before


def hidden(folder="."):
    return [path.name for path in Path(folder).iterdir() if path.name.startswith(".")]


def kill_inside(imports, block):
    code = f"import os; from pathlib import Path; {imports}\nwith {block}; os._exit(9)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 9


@pytest.mark.parametrize("first", TABLES)
def test_each_output_replaces_its_own_kind_and_no_other(project, first):
    assert run(TABLES[first].format("t.csv")) == 0
    for other in TABLES.keys() - {first}:
        refused(TABLES[other].format("t.csv"), "t.csv")
    label(project, 5)
    assert run(TABLES[first].format("t.csv")) == 0
    POOL.write_csv("people.csv")
    refused(TABLES[first].format("people.csv"), "people.csv")
    assert run(TABLES[first].format("people.csv --force")) == 0
    assert Path("people.csv").read_text() != POOL.write_csv()
    assert hidden() == []


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.tsv.gz"])
def test_a_rerun_works_in_every_format(project, name):
    for kind, command in TABLES.items():
        assert [run(command.format(kind + name)) for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_exported_numbers_are_recognised_after_a_correction(name):
    project = make(**REGRESSION)
    rows = label(project, 10, AMOUNTS)
    project.export(labels=name, every_row=True)
    project.tell(rows[:1], [1.234])
    project.export(labels=name)
    project.export(labels=name)
    assert sheet(name).height == 10


def test_a_filled_sheet_outlasts_every_command_until_it_is_imported(project):
    project.next_sheet(2, "batch.xlsx")
    write_table(filled("batch.xlsx", ["yes", "no"]), "batch.xlsx")
    for command in [*TABLES.values(), "pending p --out {}"]:
        refused(command.format("batch.xlsx"), "batch.xlsx")
    project.import_sheet("batch.xlsx")
    assert run("next p --out batch.xlsx") == 0


@pytest.mark.parametrize(
    ("command", "edit"),
    [
        ("predict p new.csv --out t.csv", lambda t: t.with_columns(truth=pl.lit("yes"))),
        ("predict p new.csv --out t.csv", lambda t: t.select(pl.lit("yes").alias("truth"), pl.all())),
        ("predict p new.csv --out t.csv", lambda t: t.with_columns(checked=pl.lit("yes")).reverse()),
        ("predict p new.csv --out t.csv", lambda t: t.with_columns(prediction=pl.lit("yes"))),
        ("export p --all --labels t.csv", lambda t: t.with_columns(pl.col("label").fill_null("yes"))),
        ("export p --labels t.csv", lambda t: t.with_columns(label=pl.lit("yes"))),
        ("export p --labels t.csv", lambda t: t.with_columns(notes=pl.lit("call back"))),
        ("export p --history t.csv", lambda t: t.with_columns(note=pl.lit("call back"))),
    ],
)
def test_an_output_that_the_user_has_added_to_is_theirs(project, command, edit):
    assert run(command) == 0
    edit(sheet("t.csv")).write_csv("t.csv")
    refused(command, "t.csv")


def test_predictions_for_other_rows_replace_the_last(project):
    assert run("predict p new.csv --out t.csv") == 0
    POOL.tail(40).with_columns(checked=None).write_csv("new.csv")
    assert run("predict p new.csv --out t.csv") == 0
    refused("predict p missing.csv --out t.csv", "t.csv", "There is no file missing.csv")


@pytest.mark.parametrize("rows", [40, 100])
def test_a_table_of_another_models_predictions_is_the_users(project, rows):
    POOL.head(rows).with_columns(checked=None, prediction=pl.lit("yes")).write_csv("vendor.csv")
    refused("predict p new.csv --out vendor.csv", "vendor.csv")


def test_a_workbook_with_a_worksheet_added_is_the_users(project):
    project.export(labels="t.xlsx")
    table = sheet("t.xlsx")
    with xlsxwriter.Workbook("t.xlsx") as book:
        table.write_excel(book, "data")
        table.head(2).write_excel(book, "pivot")
    refused("export p --labels t.xlsx", "t.xlsx", "worksheets")


def test_json_files_and_what_goes_beside_them_are_told_apart(project):
    commands = ["next p -n 2 --out {}.json", "export p --model {}.json", "report p --out {}.html"]
    for number, command in enumerate(commands):
        assert [run(command.format(number)) for _ in range(2)] == [0, 0]
        for other in set(commands) - {command}:
            refused(other.format(number), f"{number}.json")
    Path("0.xml").write_text(Path("0.xml").read_text().replace("</View>", '<TextArea name="notes"/></View>'))
    refused(commands[0].format(0), "0.xml")
    Path("mine.html").write_text("<title>Fairness audit</title>")
    refused(commands[2].format("mine"), "mine.html")
    with pytest.raises(fp.FairpickError, match="force=True"):
        project.model().save("2.json")
    project.model().save("2.json", force=True)
    assert Path("2.json").read_bytes() == Path("1.json").read_bytes()


def test_folders_of_results_and_examples_are_rewritten_only_while_untouched(project):
    LOANS.write_csv("loans.csv")
    for command, path in [(SIMULATE, "s/results.csv"), ("example german-credit --out e", "e/people.csv")]:
        assert [run(command), run(command)] == [0, 0]
        sheet(path).with_columns(mine=pl.lit("x")).write_csv(path)
        refused(command, path)
    refused("report p --out s/report.html", "s/report.html")
    refused("reproduce fal --out s", "s/results.csv")
    assert run("example german-credit --out e --force") == 0


def test_not_even_force_replaces_an_input_or_a_part_of_any_project(project):
    Tokens.of(make("other").path)
    Path("link.csv").symlink_to("new.csv")
    os.link("new.csv", "hard.csv")
    Path("record.json").symlink_to("p/project.sqlite")
    for name in ("new.csv", "p/../new.csv", "link.csv", "hard.csv"):
        refused(f"predict p new.csv --force --out {name}", "new.csv", "being read")
    parts = [path for path in Path("other").rglob("*") if path.is_file()]
    for path in ["record.json", *parts]:
        refused(f"export p --force --model {path}", path, "part of the project")
    assert run("export p --labels p/labels.csv") == 0


@pytest.mark.parametrize("other", ["a.csv", "./p/../a.csv", "link.csv", "A.CSV"])
def test_two_outputs_cannot_share_a_path(project, other):
    Path("link.csv").symlink_to("a.csv")
    assert "cannot be both" in run(f"export p --force --labels a.csv --history {other}")
    assert not Path("a.csv").exists()


def test_the_second_of_two_writers_is_refused_and_asks_for_no_rows(project):
    with claim(Output("same.csv", "a sheet", bool)):
        assert "at the same time" in run("next p --force --out same.csv")
    assert len(project.pending) == 0
    with one_command():  # the other one started later, and was quicker
        other = [sys.executable, "-c", "from fairpick.cli import main; main('next p -n 3 --out same.csv'.split())"]
        subprocess.run(other, check=True, capture_output=True)
        with pytest.raises(fp.FairpickError, match="at the same time"):
            project.next_sheet(5, "same.csv")
    assert sorted(map(project.find, sheet("same.csv")["row_id"])) == sorted(project.pending)


def test_a_killed_writer_blocks_nothing_and_its_copy_goes_with_the_next_write(project):
    imports = "from fairpick.io.outputs import Output, claim; from fairpick.io.atomic import atomic"
    kill_inside(imports, "claim(Output('t.csv', '', bool)), atomic('t.csv') as t: t.write_text('private')")
    assert hidden()
    with scratch_folder(Path()) as running:
        assert run("next p --out t.csv") == 0
        assert running.exists()
    assert hidden() == []


@pytest.mark.parametrize("then", ["pass", "(f / 'project.sqlite').touch(); (f / 'rows').rename('p/rows')"])
def test_the_next_start_removes_what_a_killed_one_left(then):
    POOL.write_csv("pool.csv")
    imports = "from fairpick.project.folder import new_folder"
    kill_inside(imports, f"new_folder(Path('p')) as f: (f / 'rows').mkdir(); (f / 'rows/0').touch(); {then}")
    assert hidden("p")
    assert run(f"init p --data pool.csv {INIT}") == 0
    assert hidden("p") == []


def test_a_second_start_leaves_a_running_one_alone():
    POOL.write_csv("pool.csv")
    with new_folder(Path("p")) as folder:
        assert "Another command" in run(f"init p --data pool.csv {INIT}")
        for name in ("rows", "encoded", "project.sqlite"):
            (folder / name).touch()
    assert sorted(path.name for path in Path("p").iterdir()) == ["encoded", "project.sqlite", "rows"]
