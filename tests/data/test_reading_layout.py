"""Files as people and programs save them give the same table as a clean one, or a message that names the place."""

import csv
import gzip
import io
import zipfile
from datetime import date

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from fairpick.errors import FairpickError, FairpickNotice
from fairpick.io import limits, parquet, reading
from fairpick.io.names import find_column
from fairpick.io.reading import read_rows, read_table, scan_table

CLEAN = "name,age,rate\nJosé,34,0.5\nZoë,51,1.25\nAnn Lee,28,-3.0\n"
TABLE = pl.DataFrame({"name": ["José", "Zoë", "Ann Lee"], "age": [34, 51, 28], "rate": [0.5, 1.25, -3.0]})


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without bom": CLEAN.encode("utf-16-be"),
    "gzipped utf-16": gzip.compress(CLEAN.encode("utf-16"), mtime=0),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "empty rows": "\n\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces around quotes": CLEAN.replace("Ann Lee,28", '"Ann Lee" , "28"'),
    "separator ends each row": CLEAN.replace("\n", ",\n"),
    "header again": CLEAN.replace("Zoë", "\ufeffname,age,rate\nZoë"),
}
SAME_WITH_NOTICE = {
    "Windows-1252": CLEAN.encode("cp1252"),
    "from row 3": "Customers, March\n\n" + CLEAN,
    "from row 2": "sep=;\n" + CLEAN.replace(",", ";"),
    "from row 6": "Report,,\nBy us,,\nOf them,,\nOn,2024,\n,,\n" + CLEAN,
    "totals": CLEAN + "Total,113,-1.25\n",
    "notes": CLEAN + ",,\nSource: the census,,\n",
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("way", SAME)
def test_same_as_the_clean_file(saved, way):
    assert_frame_equal(read_table(saved(SAME[way])), TABLE)


@pytest.mark.parametrize("notice", SAME_WITH_NOTICE)
def test_same_with_a_notice(saved, notice):
    with pytest.warns(FairpickNotice, match=notice):
        assert_frame_equal(read_table(saved(SAME_WITH_NOTICE[notice])), TABLE)


@pytest.mark.filterwarnings("ignore::fairpick.errors.FairpickNotice")
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_first_accent_comes_late(saved, encoding):
    text = "name,note\n" + f"Ann,{'plain ' * 40}\n" * 10_000 + "Zoë,Größe\n"
    assert read_table(saved(text.encode(encoding))).row(-1) == ("Zoë", "Größe")


def test_a_chinese_file_with_rare_letters(saved):
    with pytest.warns(FairpickNotice, match="as GB.* text, as in '姓名'"):
        table = read_table(saved("姓名,城市\n王堃,北京\n朱镕,上海\n".encode("gbk")))
    assert table["姓名"].to_list() == ["王堃", "朱镕"]


def test_utf8_symbols_are_not_taken_for_a_code_page(saved):
    assert read_table(saved("a\n§§¶¶¤¤×÷♥♥▓▓\n")).item() == "§§¶¶¤¤×÷♥♥▓▓"


def test_names_are_trimmed_and_distinct(saved):
    table = read_table(saved(', 年龄 ,a,a,a_2,*,^a.*$,"two\nlines"\n1,2,3,4,5,6,7,8\n'))
    assert table.columns == ["column_1", "年龄", "a", "a_3", "a_2", "*", "^a.*$_", "two lines"]
    assert table.row(0) == (1, 2, 3, 4, 5, 6, 7, 8)


def test_notes_in_a_nameless_column_do_not_hide_the_header(saved):
    table = read_table(saved("row_id,age,label,\n1,30,yes,sure\n2,40,no,unsure\n3,50,no,sure\n"))
    assert table.columns == ["row_id", "age", "label", "column_4"]


def test_title_above_a_sheet_with_few_labels(saved):
    with pytest.warns(FairpickNotice, match="from row 2"):
        assert read_table(saved("Batch,\nrow_id,label\n1,\n2,\n3,\n4,no\n")).columns == ["row_id", "label"]


def test_one_column_and_no_rows(saved):
    assert read_table(saved("age\n3\n\n4\n"))["age"].to_list() == [3, 4]
    assert read_table(saved("a,b\n")).shape == (0, 2)


def test_rows_are_numbered_as_in_a_spreadsheet(saved):
    chunk = read_rows(saved('a,b\n1,"two\nlines"\n\n 02 , x\n'), text=True)
    assert chunk.rows.to_list() == [2, 4]
    assert chunk.values.rows() == chunk.cells.rows() == [("1", "two\nlines"), (" 02 ", " x")]


def test_quotes_that_people_type(saved):
    table = read_table(saved('a,b\n5" nail,1\n"say \\"hi\\"",2\n"x ""y""",3\n'))
    assert table["a"].to_list() == ['5" nail', 'say "hi"', 'x "y"']


def test_empty_cells_left_off_the_end(saved):
    with pytest.warns(FairpickNotice, match="row 3 has 2 cells"):
        assert read_table(saved("id,age,label\n1,30,yes\n2,40\n")).row(1) == (2, 40, None)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('a,b\n1,"x\ny"\n2,"open\n3,z\n', "table.csv, line 4 opens a quote"),
        ('a,b\n1,"open\n2,"closed"\n', "line 2 opens a quote"),
        ("a,b\n" + "1,x\n" * 500 + '2,"open\n' + "1,x\n" * 40_000, "line 502 opens a quote"),
        ("a,b\n1,x\n2,Lee, Ann\n3,y\n", "row 3 has 3 cells, but the header has 2"),
        ("age,job,label\n1,cook,yes\n2,yes\n", "row 3 has 2 cells.*Add the missing value"),
        ("39,Private,Male\n50,Private,Female\n", "row 1 holds data"),
        ("rate\n1,5\n2,5\n", "row 2 holds data"),
        ("", "is empty"),
        ('[{"a": 1, "b": 2}]', "not a table"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "Cannot read"),
        (b"PAR1 and no more", "Cannot read"),
        (b"PK\x03\x04 and no more", "as a workbook"),
        ("a,b\n1," + "x" * 100_001, "row 2, column 'b' has more than 100,000 characters"),
        ("a,b\n1," + "x" * 200_000, "line 2 has more than 100,000 characters"),
        ("a," * 10_001, "more than 10,000 columns"),
        ("x" * 10_100_000, "characters on one line"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_refused_with_the_place(saved, content, message):
    with pytest.raises(FairpickError, match=message):
        read_table(saved(content))


def test_missing_file_and_empty_folder(tmp_path):
    with pytest.raises(FairpickError, match="There is no file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(FairpickError, match="no Parquet files"):
        read_table(tmp_path)


@pytest.mark.parametrize(("limit", "message"), [("MAX_ROWS", "2 rows"), ("MAX_UNPACKED_BYTES", "2 bytes")])
def test_limits(saved, monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(FairpickError, match=f"more than {message}"):
        read_table(saved(CLEAN))


def test_small_file_that_unpacks_to_a_huge_one(saved):
    with pytest.raises(FairpickError, match="when unpacked"):
        read_table(saved(gzip.compress(b"1,2\n" * 2**20) * 100))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    rows=st.lists(st.lists(st.text('ab ,;"\né', max_size=5).map("x{}".format), min_size=3, max_size=3), max_size=8),
    separator=st.sampled_from(",;\t"),
    block=st.integers(1, 60),
)
def test_blocks_of_any_size_agree_with_the_csv_module(tmp_path_factory, rows, separator, block):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["p", "q", "r"], *rows])
    path = tmp_path_factory.mktemp("blocks") / "table.csv"
    path.write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fairpick.io.csv.BLOCK_CHARACTERS", block)
        chunk = read_rows(path, text=True)
    assert list(map(list, chunk.cells.rows())) == rows
    assert chunk.rows.to_list() == list(range(2, 2 + len(rows)))


@pytest.mark.parametrize("held", [0, 2**20])
def test_chunks_have_the_types_of_the_whole_file(saved, monkeypatch, held):
    rows = ["1.234;7;01/02/2024"] * 8 + [";8;"] * 20 + ["2,5;007;13/02/2024"]
    path = saved("\n".join(["amount;id;day", *rows]))
    whole = read_table(path)
    monkeypatch.setattr("fairpick.io.csv.BLOCK_CHARACTERS", 30)
    monkeypatch.setattr(reading, "_HELD_BYTES", held)
    chunks = list(scan_table(path))
    assert len(chunks) > 3
    assert chunks[0].values.row(0) == (1234.0, "7", date(2024, 2, 1))
    assert chunks[0].cells.row(0) == ("1.234", "7", "01/02/2024")
    assert_frame_equal(pl.concat(chunk.values for chunk in chunks), whole)


@pytest.mark.parametrize("held", [0, 2**20])
@pytest.mark.parametrize(
    ("early", "middle", "late"),
    [
        ("7", "2.5", "1.234"),
        ("7", "1.234", "2,5"),
        ("2.5", "1.234", "2,5"),
        ("7", "$8", "90+"),
        ("7", "8", "5%"),
        ("7", "?", "many"),
        ("2024-01-02", "01/02/2024", "13/02/2024"),
    ],
)
def test_chunks_that_come_early_are_read_as_the_whole_file_is(saved, monkeypatch, held, early, middle, late):
    path = saved("\n".join(["a;b", *[f"{early};x"] * 12, *[f"{middle};y"] * 12, f"{late};z"]))
    monkeypatch.setattr("fairpick.io.csv.BLOCK_CHARACTERS", 40)
    monkeypatch.setattr(reading, "_HELD_BYTES", held)

    def outcome(tidy):
        try:
            return [row for chunk in scan_table(path, typed=["a"], tidy=tidy) for row in chunk.values.rows()]
        except FairpickError as error:
            return str(error)

    assert outcome(tidy=False) == outcome(tidy=True)


def test_plain_chunks_come_before_the_rest_of_the_file_is_read(saved, monkeypatch):
    monkeypatch.setattr("fairpick.io.csv.BLOCK_CHARACTERS", 40)
    chunks = scan_table(saved("\n".join(["a,b", *["7,x"] * 40, "many,y"])), typed=["a"], tidy=False)
    assert next(chunks).values.row(0) == (7, "x")
    with pytest.raises(FairpickError, match="row 42, column 'a'"):
        list(chunks)


def test_a_column_that_starts_blank_waits_for_its_type(saved, monkeypatch):
    monkeypatch.setattr("fairpick.io.csv.BLOCK_CHARACTERS", 40)
    chunks = scan_table(saved("\n".join(["a,b", *[",x"] * 40, "2024-01-02,y"])), typed=["a"], tidy=False)
    assert {chunk.values["a"].dtype for chunk in chunks} == {pl.Date}


def test_workbook_with_a_cover_and_a_title(tmp_path):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("cover").write(0, 0, "About")
        sheet = book.add_worksheet("people")
        sheet.write(0, 1, "Customers")
        sheet.write_row(2, 1, ["id", "rate", "day"])
        sheet.write_row(3, 1, ["0012", 1e-12])
        sheet.write_row(5, 1, ["12E3", "1,5"])
        sheet.write_datetime(3, 3, date(2024, 1, 2), book.add_format({"num_format": "dd/mm/yy"}))
    with pytest.warns(FairpickNotice):
        chunk = read_rows(path)
    assert chunk.values.rows() == [("0012", 1e-12, date(2024, 1, 2)), ("12E3", 1.5, None)]
    assert chunk.rows.to_list() == [4, 6]


def test_workbook_past_its_limits(tmp_path, monkeypatch):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD1000000", "stray")
    with pytest.raises(FairpickError, match="cells up to the last one in use"):
        read_table(path)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", " " * 10**6)
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 10**5)
    with pytest.raises(FairpickError, match="when unpacked"):
        read_table(path)


def test_parquet_in_blocks_and_gzipped(saved, monkeypatch):
    monkeypatch.setattr(parquet, "BLOCK_CELLS", 6)
    content = io.BytesIO()
    TABLE.write_parquet(content)
    path = saved(gzip.compress(content.getvalue()), "[a].parquet.gz")
    assert [chunk.rows.to_list() for chunk in scan_table(path)] == [[1, 2], [3]]
    assert_frame_equal(read_table(path, text=["Age"]), TABLE.cast({"age": pl.String}))


def test_folder_of_parquet_parts(tmp_path):
    pl.DataFrame({"a": [1], "b": ["x"]}).write_parquet(tmp_path / "part.2.parquet")
    pl.DataFrame({"b": ["y"], "a": [2.5]}).write_parquet(tmp_path / "part.10.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert read_table(tmp_path).rows() == [(1.0, "x"), (2.5, "y")]
    pl.DataFrame({"a": [3]}).write_parquet(tmp_path / "part.11.parquet")
    with pytest.raises(FairpickError, match=r"part\.11\.parquet has the column 'b'"):
        read_table(tmp_path)


def test_partition_folders_become_columns(tmp_path):
    for year, city in [(2023, "New%20York"), (2024, "Rome")]:
        pl.DataFrame({"a": [1]}).write_parquet(tmp_path / f"year={year}/city={city}/0.parquet", mkdir=True)
    assert read_table(tmp_path).rows() == [(1, 2023, "New York"), (1, 2024, "Rome")]


def test_find_column():
    columns = ["Life expectancy ", "hours-per-week", "Age", "age", "年龄"]
    assert find_column(columns, "life  expectancy") == "Life expectancy "
    assert find_column(columns, "hours_per_week") == "hours-per-week"
    assert find_column(columns, "Age ") == "Age"
    with pytest.raises(FairpickError, match="could mean 'Age' or 'age'"):
        find_column(columns, "AGE")
    with pytest.raises(FairpickError, match="Did you mean 'Life expectancy '"):
        find_column(columns, "life expectency")


ANSWERS = "".join(
    f"{row},{'FM'[row % 2]},{'Bus' * (row % 3 == 0)},{'Train' * (row % 4 == 0)},{'yn'[row % 5 == 0]},{20 + row}\n"
    for row in range(1, 31)
)


@pytest.mark.parametrize(
    "more",
    [
        ",Response,Bus,Train,Response,\n",
        ",,,,yes or no,years\n",
        "-,,,,,-\n",
        "Your id,What is your sex?,By bus?,By train?,Are you content?,How old are you?\n",
        "Id,Sex?,Bus?,Train?,Content?,Age?\n" + ",".join(f'"{{""ImportId"":""QID{n}""}}"' for n in range(6)) + "\n",
    ],
)
def test_further_lines_of_a_header_are_left_out(saved, more):
    names = "id,sex,travel,,content,age\n"
    with pytest.warns(FairpickNotice, match=f"go on to row {1 + more.count(chr(10))},"):
        table = read_table(saved(names + more + ANSWERS))
    assert table.rows() == read_table(saved(names + ANSWERS)).rows()


@pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")
@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("id,sex,travel,,content,age\n,Response,Bus,Train,Response,\n", ["sex", "travel | Bus", "travel | Train"]),
        (
            "id,sex,travel,travel,content,age\n,Response,Bus,Train,Response,\n",
            ["sex", "travel | Bus", "travel | Train"],
        ),
        ("id,Q1,Q2_1,Q2_2,Q3,Q4\nId,Sex?,Bus?,Train?,Content?,Age?\n", ["Q1 | Sex?", "Q2_1 | Bus?", "Q2_2 | Train?"]),
    ],
)
def test_a_surveys_two_header_rows_are_joined(saved, header, names):
    columns = read_table(saved(header + ANSWERS)).columns
    assert columns[1:4] == names
    # Older models, and people who type an option, know a column by the first row alone.
    assert [find_column(columns, name) for name in (header.split(",")[2], "column_4")] == names[1:]


def test_a_surveys_first_row_is_no_title_when_its_last_question_spans_columns(saved):
    answers = "".join(f"{100 + i},{'FM'[i % 2]},{i % 5},{i % 3},{i % 4}\n" for i in range(30))
    with pytest.warns(FairpickNotice, match="go on to row 2"):
        table = read_table(saved("id,sex,Rate us,,\n,Response,Speed,Price,Staff\n" + answers))
    assert table.columns == ["id", "sex", "Rate us | Speed", "Rate us | Price", "Rate us | Staff"]
    with pytest.warns(FairpickNotice, match="left out as a title"):
        table = read_table(saved("Exported,today\nid,Response,Speed,Price,Staff\n" + answers))
    assert table.columns == ["id", "Response", "Speed", "Price", "Staff"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("first", ["0,X,Car,,maybe,19\n", ",F,Car,Tram,y,\n", "NA,NA,NA,NA,NA,NA\n"])
def test_an_unusual_first_row_is_kept(saved, first):
    assert read_table(saved("id,sex,travel,,content,age\n" + first + ANSWERS)).height == 31
