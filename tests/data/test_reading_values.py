"""Numbers, ids and dates in every spelling: read right, or refused with the row."""

from datetime import date, datetime

import polars as pl
import pytest

from fairpick.errors import FairpickError, FairpickNotice
from fairpick.io.reading import read_rows, read_table, scan_table

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def column_file(tmp_path):
    def save(cells, separator=";", beside="x"):
        path = tmp_path / "table.csv"
        path.write_text(f"v{separator}w\n" + "".join(f'"{cell}"{separator}"{beside}"\n' for cell in cells), "utf-8")
        return path

    return save


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", " 2 ", "?", "NA", "", "#DIV/0!", "-"], [1, 2, None, None, None, None, None]),
        (["1.5", "NaN", "1e-05", ".5", "+2"], [1.5, None, 0.00001, 0.5, 2.0]),
        (["1.5", "2e3"], [1.5, 2000.0]),
        (["1,234", "1,234,567", "950"], [1234, 1234567, 950]),
        (["1,234", "12,34,567.5"], [1234.0, 1234567.5]),
        (["1.234", "1.234,5"], [1234.0, 1234.5]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1\u202f234,5", "1'000"], [1234.5, 1000.0]),
        (["$1,200.50", "($3)", "-$4", "−5", "6-"], [1200.5, -3.0, -4.0, -5.0, -6.0]),
        (["12,5 €", "3 €"], [12.5, 3.0]),
        (["7%", "12.3 %"], [0.07, 0.123]),
        (["１２"], [12]),
        (["2024-01-31", "?"], [date(2024, 1, 31), None]),
        (["2024-01-31", "2024-02-01 09:30:00"], [datetime(2024, 1, 31), datetime(2024, 2, 1, 9, 30)]),
        (["2024-01-31T23:00:00.5-01:30"], [datetime(2024, 2, 1, 0, 30, 0, 500_000)]),
        (["01/02/2024", "13/02/2024"], [date(2024, 2, 1), date(2024, 2, 13)]),
        (["1/2/55 12:05 AM", "2/13/24 1:00 PM"], [datetime(1955, 1, 2, 0, 5), datetime(2024, 2, 13, 13)]),
        (["01.02.2024", "1 Feb 2024", "February 1, 2024", "01-Feb-24", "2024年2月1日"], [date(2024, 2, 1)] * 5),
    ],
)
def test_spellings(column_file, cells, values):
    read = read_table(column_file(cells))["v"]
    assert read.to_list() == values
    assert read.dtype == pl.Series(values).dtype


@pytest.mark.parametrize(
    "cells",
    [
        ["0001234", "1234"],
        ["12E3", "12000"],
        ["1234567890123456788", "1234567890123456789"],
        ["1.2.10", "1.3.11"],
        ["18-24", "25-34", "65+"],
        ["NA", "none", "DE"],
        ["?"],
    ],
)
def test_ids_and_categories_stay_text(column_file, cells):
    assert read_table(column_file(cells))["v"].to_list() == cells


@pytest.mark.parametrize(
    ("separator", "cell", "beside", "value"),
    [
        (",", "1.234", "x", 1.234),
        ("\t", "1.234", "x", 1.234),
        (";", "1.234", "0.5", 1.234),
        (";", "1.234", "0,5", 1234),
        (";", "1,234", "0,5", 1.234),
        (",", "1,234", "0.5", 1234),
    ],
)
def test_the_rest_of_the_file_settles_the_decimal_mark(column_file, separator, cell, beside, value):
    assert read_table(column_file([cell], separator, beside))["v"].item() == value


def test_thousands_in_a_comma_separated_file(column_file):
    with pytest.warns(FairpickNotice, match="row 2.*thousands"):
        assert read_table(column_file(["52,000", "900"], ","))["v"].to_list() == [52000, 900]


@pytest.mark.parametrize(
    ("separator", "cells", "message"),
    [
        (";", ["5", "1.234"], r"row 3, column 'v': '1.234' could mean 1234 or 1.2340"),
        (",", ["1.234", "2.345", "1,5"], "row 2.*could mean"),
        (";", ["1.5", "1,5", "1,234"], "row 4.*could mean"),
        (";", ["01/02/2024"], "row 2.*day first or the month first"),
        (";", ["$5", "€5"], "row 3.*different unit"),
        (";", ["5%", "5"], "row 3.*different unit"),
    ],
)
def test_ambiguous_values_are_refused_unless_kept_as_text(column_file, separator, cells, message):
    path = column_file(cells, separator)
    with pytest.raises(FairpickError, match=message):
        read_table(path)
    assert read_table(path, text=["V", "absent"])["v"].to_list() == cells


def test_first_decimal_or_word_on_row_50000(column_file):
    cells = [row % 90 for row in range(49_998)]
    assert read_table(column_file([*cells, "2.5"]))["v"][-1] == 2.5
    with pytest.raises(FairpickError, match="row 50000, column 'v': 'ten' is not a number"):
        read_table(column_file([*cells, "ten"]))


def test_a_few_numbers_and_a_word_are_categories(column_file):
    with pytest.warns(FairpickNotice, match="row 5.*categories"):
        assert read_table(column_file(["0", "1", "2", "many"]))["v"].to_list() == ["0", "1", "2", "many"]


def test_one_new_row_is_read_with_known_types(column_file):
    (chunk,) = scan_table(column_file(["007"], beside="1.50"), typed=["v"])
    assert chunk.values.row(0) == (7, "1.50")
    with pytest.raises(FairpickError, match="row 2, column 'v': 'old' is not a number"):
        next(scan_table(column_file(["old"]), typed=["v"]))


def test_further_words_for_no_value(column_file):
    chunk = read_rows(column_file(["1,5", " Skip"]), typed=["V"], blank=["skip"])
    assert (chunk.values["v"].to_list(), chunk.cells["v"].to_list()) == ([1.5, None], ["1,5", " Skip"])
    assert read_rows(column_file(["skip"]), typed=["v"], blank=["skip"]).values["v"].to_list() == [None]
