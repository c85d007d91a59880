import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest
from campaigns import POOL, REGRESSION, TRUTH, filled, make, sheet

import fairpick as fp
from fairpick.io.writing import write_table

IDS = ["0001234", "1234", "12E3", "12000", "1234567890123456788", "1234567890123456789"]
NOTES = ["=1+1", "<script>alert(1)</script>", "+A1", 'say "é", 中', "two\nlines", "1-2"]
AWKWARD = POOL.head(6).with_columns(
    id=pl.Series(IDS), note=pl.Series(NOTES), serial=pl.int_range(6) + 10**18, group=pl.Series(list("ababab"))
)


def test_labellers_see_no_sensitive_dropped_or_known_column_unless_the_owner_asks():
    data = POOL.with_columns(known=pl.when(pl.int_range(400) < 30).then(TRUTH))
    project = make(data=data, target="known", drop=["debt"])
    project.next_sheet(5, "a.csv")
    project.next_sheet(5, "b.csv", show_sensitive=True)
    make("q", drop=["debt"], show=["debt"], hide=["area"]).next_sheet(5, "c.csv")
    assert sheet("a.csv").columns == ["row_id", "income", "area", "note", "label"]
    assert sheet("a.csv")["label"].null_count() == 5
    assert sheet("b.csv").columns == ["row_id", "income", "area", "group", "note", "label"]
    assert sheet("c.csv").columns == ["row_id", "income", "debt", "note", "label"]


@pytest.mark.parametrize("name", ["back.csv", "back.xlsx"])
def test_a_sheet_comes_back_resorted_with_notes_and_loosely_typed_labels(name):
    project = make(classes=["no", "yes", 1])
    rows = project.next_sheet(7, name).tolist()
    back = filled(name, [" Yes", "YES", "1.0", None, " ", "Skip", "no"])
    write_table(back.reverse().with_columns(notes=pl.lit("hm")), name)
    assert str(project.import_sheet(name)) == "4 labelled, 1 skipped, 2 left blank"
    assert project.labels == {rows[0]: "yes", rows[1]: "yes", rows[2]: 1, rows[6]: "no"}
    assert project.pending.tolist() == rows[3:5]


def test_numbers_come_back_with_decimal_commas_beside_a_skip():
    project = make(**REGRESSION)
    rows = project.next_sheet(4, "s.csv").tolist()
    filled("s.csv", ["1.234,5", "-0,25", "skip", None]).write_csv("s.csv", separator=";")
    assert project.import_sheet("s.csv").skipped == 1
    assert project.labels == {rows[0]: 1234.5, rows[1]: -0.25}


def test_a_second_import_changes_nothing_and_corrections_stand():
    project = make()
    rows = project.next_sheet(3, "s.csv").tolist()
    filled("s.csv", ["yes"] * 3).write_csv("s.csv")
    project.import_sheet("s.csv")
    revision = project.revision
    assert (project.import_sheet("s.csv").unchanged, project.revision) == (3, revision)
    project.correct(rows[0], "no")
    project.correct(rows[1], "skip")
    assert project.import_sheet("s.csv").conflicts == [(rows[0], "yes", "no"), (rows[1], "yes", None)]
    assert project.labels == {rows[0]: "no", rows[2]: "yes"}
    assert project.import_sheet("s.csv", replace=True).corrected == 2


def test_a_label_replaces_a_skip_and_the_old_sheet_does_not_undo_it():
    project = make()
    [row] = project.next_sheet(1, "s.csv").tolist()
    filled("s.csv", ["skip"]).write_csv("old.csv")
    filled("s.csv", ["yes"]).write_csv("new.csv")
    for name in ("old.csv", "new.csv", "old.csv"):
        project.import_sheet(name)
    assert project.labels == {row: "yes"}


def test_a_sheet_from_a_twin_project_is_refused():
    project = make("a")
    project.ask(2)
    make("b").next_sheet(2, "s.csv")
    filled("s.csv", ["yes", "no"]).write_csv("s.csv")
    with pytest.raises(fp.FairpickError, match="another project"):
        project.import_sheet("s.csv")
    assert not project.labels


def test_faults_are_listed_by_row_and_nothing_is_imported():
    project = make()
    project.next_sheet(3, "s.csv")
    back = filled("s.csv", ["yes", "maybe", "no"])
    back.with_columns(back["row_id"].scatter(2, None)).write_csv("s.csv")
    with pytest.raises(fp.FairpickError, match=r"s.csv, row 3: 'maybe' is not one.*\n.*row 4: .* no id"):
        project.import_sheet("s.csv")
    assert not project.labels


def test_the_owners_ids_and_label_column_serve_too():
    project = make(data=AWKWARD.with_columns(known=pl.lit(None, pl.String)), id_column="id", target="known")
    Path("mine.csv").write_text("id,known\n0001234,yes\n1234,no\n")
    project.import_sheet("mine.csv")
    assert project.labels == {0: "yes", 1: "no"}
    assert project.find("1234567890123456789") == 5


def test_data_called_label_and_a_class_called_skip_are_not_mistaken():
    project = make(data=POOL.rename({"area": "label", "debt": "Row ID"}), classes=["skip", "keep"], good_outcome=None)
    rows = project.next_sheet(2, "s.csv").tolist()
    assert sheet("s.csv").columns == ["row_id", "income", "Row ID (data)", "label (data)", "note", "label"]
    filled("s.csv", ["skip", "(skip)"]).write_csv("s.csv")
    assert (project.import_sheet("s.csv").skipped, project.labels) == (1, {rows[0]: "skip"})


def test_a_new_sheet_never_replaces_labels_that_are_not_stored_or_another_file():
    project = make()
    project.next_sheet(2, "s.csv")
    filled("s.csv", ["yes", None]).write_csv("s.csv")
    POOL.write_csv("pool.csv")
    for path, message in {"s.csv": "not imported", "pool.csv": "exists", "s.doc": "End the name"}.items():
        with pytest.raises(fp.FairpickError, match=message):
            project.next_sheet(2, path)
    assert project.revision == 2
    project.import_sheet("s.csv")
    assert len(project.next_sheet(2, "s.csv")) == 2


def test_rows_go_back_if_their_sheet_cannot_be_written():
    project = make(data=POOL.with_columns(essay=pl.lit("x" * 40_000)))
    with pytest.raises(fp.FairpickError, match="characters in a cell"):
        project.next_sheet(2, "s.xlsx")
    assert project.remaining == 100


def test_a_lost_sheet_is_written_again_the_same():
    project = make()
    project.next_sheet(10, "ann.csv", who="Ann")
    project.next_sheet(10, "bo.csv", who="Bo")
    fp.Project("p").pending_sheet("again.csv", who="ann")
    assert Path("again.csv").read_text() == Path("ann.csv").read_text()


def test_a_sheet_survives_libreoffice(tmp_path):
    if (office := shutil.which("soffice")) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("LibreOffice is not installed")
    project = make(data=AWKWARD, id_column="id")
    rows = project.ask(6).tolist()
    for name in ("a.csv", "b.xlsx"):
        project.pending_sheet(name)
    # Labels are typed into the written bytes, so that LibreOffice meets everything else just as it was written.
    Path("a.csv").write_text(Path("a.csv").read_text("utf-8").replace(",\n", ",yes\n"), "utf-8")
    command = [office, f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless", "--convert-to", "xlsx"]
    # Without its dialog, LibreOffice ignores the byte-order mark: 44, 34 and 76 say comma, quote and UTF-8.
    for source in (["--infilter=CSV:44,34,76", "a.csv"], ["b.xlsx"]):
        subprocess.run([*command, "--outdir", "back", *source], check=True, capture_output=True, timeout=300)
    for name in ("back/a.xlsx", "back/b.xlsx"):
        back = sheet(name)
        assert [project.ids.row(row_id) for row_id in back["row_id"]] == rows
        assert back["id", "note", "serial"].equals(AWKWARD[rows]["id", "note", "serial"].cast(pl.String))
    with zipfile.ZipFile("back/b.xlsx") as book:
        assert b"choices!$A$1:$A$3" in book.read("xl/worksheets/sheet1.xml")
    assert project.import_sheet("back/b.xlsx").blank == 6
    assert project.import_sheet("back/a.xlsx").labelled == 6


def annotation(value, by=1, at="10", cancelled=False):
    kind, value = ("choices", [value]) if isinstance(value, str) else ("number", value)
    result = [{"from_name": "label", "to_name": "item", "type": kind, "value": {kind: value}}]
    stamp = f"2026-01-01T{at}:00:00Z"
    return {"result": [] if cancelled else result, "was_cancelled": cancelled, "completed_by": by, "updated_at": stamp}


def export(annotations):
    tasks = json.loads(Path("tasks.json").read_text("utf-8"))
    done = [
        {**task, "id": i, "annotations": each} for i, (task, each) in enumerate(zip(tasks, annotations, strict=True))
    ]
    Path("export.json").write_text(json.dumps(done))
    return "export.json"


def test_label_studio_gets_text_cells_and_a_matching_configuration():
    project = make(data=AWKWARD, classes=["<=5", '"a" & b'], good_outcome=None)
    rows = project.next_sheet(6, "tasks.json").tolist()
    items = [task["data"]["item"] for task in json.loads(Path("tasks.json").read_text("utf-8"))]
    assert items == AWKWARD[rows].drop("group").cast(pl.String).to_dicts()
    view = ElementTree.parse("tasks.xml")
    assert view.find("Table").get("value") == "$item"
    assert [choice.get("value") for choice in view.iter("Choice")] == ["<=5", '"a" & b']


def test_label_studios_export_comes_back():
    project = make()
    rows = project.next_sheet(6, "tasks.json").tolist()
    annotations = [
        [annotation("yes", by={"id": 1, "email": "ann@example.org"})],
        [annotation("no", at="12"), annotation("yes", at="11")],
        [annotation("yes"), annotation("no", by=2)],
        [annotation("no", cancelled=True)],
        [annotation("no", cancelled=True), annotation("yes", by=2)],
        [],
    ]
    receipt = project.import_sheet(export(annotations))
    assert project.labels == {rows[0]: "yes", rows[1]: "no", rows[4]: "yes"}
    assert (receipt.disputed, receipt.skipped, receipt.blank) == ([rows[2]], 1, 1)
    assert project.answers()[0].who == "ann@example.org"


def test_label_studio_gives_numbers_in_both_kinds_of_export():
    project = make(**REGRESSION)
    rows = project.next_sheet(2, "tasks.json").tolist()
    assert ElementTree.parse("tasks.xml").find("TextArea").get("rows") == "1"
    project.import_sheet(export([[annotation(0)], []]))
    Path("min.json").write_text(json.dumps([{"row_id": project.ids.of(rows[1]), "label": [{"number": 2.5}]}]))
    project.import_sheet("min.json")
    assert project.labels == {rows[0]: 0, rows[1]: 2.5}


@pytest.mark.parametrize("content", ["", "[1]", '[{"data": {}}]', "[" * 100_000], ids=range(4))
def test_other_json_is_refused(content):
    Path("x.json").write_text(content)
    with pytest.raises(fp.FairpickError, match=r"x\.json.*Export"):
        make().import_sheet("x.json")


def test_a_sheet_sorted_without_its_ids_is_refused_but_an_edited_one_is_not():
    project = make()
    rows = project.next_sheet(12, "a.csv")
    done = filled("a.csv", TRUTH[rows])
    write_table(done.sort("income").with_columns(done["row_id"]), "sorted.xlsx")
    with pytest.raises(fp.FairpickError, match="beside the wrong ids"):
        project.import_sheet("sorted.xlsx")
    assert project.labels == {}
    write_table(done.sort("income").with_columns(debt=pl.lit("checked")), "edited.csv")
    project.import_sheet("edited.csv")
    assert project.labels == dict(zip(rows.tolist(), TRUTH[rows], strict=True))


def test_a_correction_may_have_a_decimal_comma():
    project = make(**REGRESSION)
    project.correct(0, "-1,5")
    assert project.labels == {0: -1.5}
    with pytest.raises(fp.FairpickError, match="'1,500'"):
        project.correct(0, "1,500")


def test_numbers_typed_into_label_studio_are_read_as_typed():
    project = make(**REGRESSION)
    rows = project.next_sheet(4, "tasks.json").tolist()
    assert b"\r" not in Path("tasks.json").read_bytes() + Path("tasks.xml").read_bytes()
    results = [
        {"from_name": "label", "type": "textarea", "value": {"text": [t]}} for t in ("0.05", "$1,200.50", "skip")
    ]
    project.import_sheet(export([*([{"result": [result]}] for result in results), []]))
    Path("min.json").write_text(json.dumps([{"row_id": project.ids.of(rows[3]), "label": "-0,5"}]))
    project.import_sheet("min.json")
    assert project.labels == {rows[0]: 0.05, rows[1]: 1200.5, rows[3]: -0.5}


def test_label_studios_csv_export_gives_numbers():
    project = make(**REGRESSION)
    rows = project.next_sheet(4, "tasks.json").tolist()
    cells = ['[{"number":12.75}]', '[{"number":0}]', "0.05", None]
    pl.DataFrame({"annotator": 1, "label": cells, "row_id": map(project.ids.of, rows)}).write_csv("export.csv")
    assert project.import_sheet("export.csv").blank == 1
    assert project.labels == {rows[0]: 12.75, rows[1]: 0, rows[2]: 0.05}
