"""What is written reads back the same, stays text in a spreadsheet, and never half replaces a file."""

import csv
import shutil
import subprocess
import sys
import zipfile
from datetime import date, datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from fairpick.errors import FairpickError, FairpickNotice
from fairpick.io.reading import read_table
from fairpick.io.writing import atomic, write_table

pytestmark = pytest.mark.filterwarnings("ignore:.*start with an apostrophe")

SUFFIXES = [".csv", ".tsv", ".csv.gz", ".xlsx", ".parquet"]
TABLE = pl.DataFrame(
    {
        "id": ["0001234", "12E3", "1234567890123456788", "1234567890123456789"],
        "=note": ["=1+1", "<r><script></r>", "'@home", '年龄, "é"'],
        "count": [-5, 0, None, 12],
        "rate": [0.1 + 0.2, -1e-12, None, 1.234],
        "day": [date(2024, 1, 2), None, date(1850, 5, 6), date(1999, 12, 31)],
        "moment": [datetime(2024, 1, 2, 3, 4, 5), None, None, datetime(2020, 1, 1)],
        "label": pl.Series([None] * 4, dtype=pl.String),
    }
)


@pytest.mark.filterwarnings("error:(?!.*start with an apostrophe)")
@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("chunked", [False, True])
def test_reads_back_the_same(tmp_path, suffix, chunked):
    path = tmp_path / f"table{suffix}"
    table = TABLE.iter_slices(3) if chunked else TABLE
    assert write_table(table, path, choices=("label", ["a, b", "=c"]), keep_text=["id"]) == 4
    assert_frame_equal(read_table(path), TABLE, check_exact=True)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@settings(derandomize=True, max_examples=25, deadline=None)
@given(cells=st.lists(st.text("=+-@'\" \t\n,.01eé", min_size=1, max_size=5), min_size=1, max_size=20))
def test_any_text_reads_back(tmp_path_factory, suffix, cells):
    table = pl.DataFrame({"key": "k", "id": cells, "text": cells})
    path = tmp_path_factory.mktemp("text") / f"table{suffix}"
    write_table(table, path, keep_text=["id"])
    assert_frame_equal(read_table(path, text=True), table)


def test_csv_guards_formulas_and_leaves_numbers(tmp_path):
    cells = ["=1+1", "+A1", "-2+3", "@SUM(1)", "\t=1", "-5", "-1,5", "-", "007"]
    with pytest.warns(FairpickNotice, match="start with an apostrophe, in 'a'"):
        write_table(pl.DataFrame({"a": cells}), tmp_path / "t.csv")
    written = [row[0] for row in csv.reader((tmp_path / "t.csv").read_text().splitlines())]
    assert written == ["a", "'=1+1", "'+A1", "'-2+3", "'@SUM(1)", "'\t=1", "-5", "-1,5", "-", "007"]


def test_times_are_written_as_people_read_them(tmp_path):
    times = [datetime(2024, 1, 2, 3, 4, 5), datetime(2024, 1, 2, 3, 4, 5, 250_000)]
    write_table(pl.DataFrame({"at": times}), path := tmp_path / "t.csv")
    assert path.read_text() == "at\n2024-01-02 03:04:05\n2024-01-02 03:04:05.250\n"


def test_excel_is_told_the_encoding_when_it_matters(tmp_path):
    path = tmp_path / "t.csv"
    write_table(pl.DataFrame({"a": ["x"]}), path)
    assert path.read_bytes() == b"a\nx\n"
    write_table([pl.DataFrame({"a": ["x"]}), pl.DataFrame({"a": ["é"]})], path)
    assert path.read_bytes() == "a\nx\né\n".encode("utf-8-sig")


def test_workbook_has_a_drop_down_and_no_formula(tmp_path):
    write_table(TABLE, tmp_path / "t.xlsx", choices=("label", ["yes", "no"]))
    sheet = zipfile.ZipFile(tmp_path / "t.xlsx").read("xl/worksheets/sheet1.xml").decode()
    assert 'sqref="G2:G5"><formula1>choices!$A$1:$A$2' in sheet
    assert "<f>" not in sheet


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_types_that_a_sheet_lacks(tmp_path, suffix):
    table = pl.DataFrame({"big": [2**62 + 1], "list": [[1, 2]], "kind": pl.Series(["=a"], dtype=pl.Categorical)})
    write_table(table, tmp_path / f"t{suffix}")
    assert read_table(tmp_path / f"t{suffix}").row(0) == (str(2**62 + 1), "[1, 2]", "=a")


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_a_trip_through_libreoffice(tmp_path):
    table = TABLE.select("id", "=note", "count", "label")
    files = [tmp_path / "sheet.xlsx", tmp_path / "text.csv"]
    for path in files:
        write_table(table, path, choices=("label", ["yes", "no"]), keep_text=["id"])
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", tmp_path / "saved", *files]
    subprocess.run(command, check=True, capture_output=True)
    assert_frame_equal(read_table(tmp_path / "saved" / "sheet.xlsx"), table)
    # Without its import dialog, LibreOffice may take UTF-8 for Windows-1252, which garbles the last note.
    from_csv = read_table(tmp_path / "saved" / "text.xlsx")
    assert_frame_equal(from_csv.drop("=note"), table.drop("=note"))
    assert from_csv["=note"][:3].equals(table["=note"][:3])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failure_leaves_the_old_file(tmp_path, suffix):
    def chunks():
        yield TABLE
        raise FairpickError("bad row")

    path = tmp_path / f"table{suffix}"
    path.write_text("old")
    with pytest.raises(FairpickError, match="bad row"):
        write_table(chunks(), path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


FULL_DISK = """
import resource, sys
import polars as pl
from fairpick.io.writing import write_table
from fairpick.errors import FairpickError

resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
table = pl.select(a=pl.int_range(20_000).hash())
for path in sys.argv[1:]:
    for chunks in (table, table.iter_slices(1000)):
        try:
            write_table(chunks, path)
        except FairpickError as error:
            print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_leaves_the_old_file(tmp_path):
    paths = {tmp_path / f"table{suffix}" for suffix in SUFFIXES}
    for path in paths:
        path.write_text("old")
    done = subprocess.run([sys.executable, "-B", "-c", FULL_DISK, *paths], capture_output=True, text=True)
    assert (done.stdout.count("Cannot write"), done.stderr) == (2 * len(paths), "")
    assert {path: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(paths, "old")


def test_atomic_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / "private.txt", tmp_path / "link.txt"
    target.touch(0o600)
    link.symlink_to(target)
    with atomic(link) as temporary:
        temporary.write_text("new")
        assert target.read_text() == ""
    assert (target.read_text(), target.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o600, True)


def test_refusals(tmp_path):
    with pytest.raises(FairpickError, match="End its name in"):
        write_table(TABLE, tmp_path / "table.xls")
    with pytest.raises(FairpickError, match="Excel holds no more"):
        write_table(pl.select(pl.int_range(2**20)), tmp_path / "table.xlsx")
    with pytest.raises(FairpickError, match="Excel holds no more"):
        write_table(pl.DataFrame({"a": ["x" * 40_000]}), tmp_path / "table.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "text"), [("t.csv", b'a;b\n"x;y";1,5\n'), ("t.tsv", b"a\tb\nx;y\t1,5\n")])
def test_a_csv_file_takes_the_given_separator(tmp_path, name, text):
    write_table(pl.DataFrame({"a": ["x;y"], "b": ["1,5"]}), tmp_path / name, separator=";")
    assert (tmp_path / name).read_bytes() == text
