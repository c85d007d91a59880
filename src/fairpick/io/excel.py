"""Workbooks: read as text cells, and written so that text stays text."""

import contextlib
import datetime
import decimal
import io
import itertools
import math
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from fairpick.errors import FairpickError, notify
from fairpick.io import compression, limits
from fairpick.io.header import HEAD_ROWS, find_header
from fairpick.io.limits import check_limit
from fairpick.io.names import find_column
from fairpick.io.sheet import Cells, Sheet, row_numbers

_BLOCK_CELLS = 1_000_000  # a judgement: about as many as a block of a CSV file holds
_USE_CSV = "Delete what lies outside the table, or save it as CSV."

_EXCEL_ROWS = 1_048_575  # Excel's limit, less the header
_EXCEL_CELL_CHARACTERS = 32_767  # Excel's limit
_EXCEL_DIGITS = 10**15  # Excel keeps 15 digits
_WIDEST_COLUMN = 60  # characters; a judgement, so that one long text leaves room on the screen
_TOO_LARGE = "Excel holds no more: write a .csv or .parquet file."


class Workbook(Sheet):
    """The visible sheet with the most cells, as covers and code books are smaller than the data."""

    def __init__(self, path: Path) -> None:
        import fastexcel

        super().__init__(path)
        content = compression.in_memory(path, limits.MAX_WORKBOOK_BYTES)
        try:
            _check_size(path, content)
            book = fastexcel.read_excel(content.getvalue())
            sheets = (book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names)
            tables = {sheet.name: sheet.to_polars() for sheet in sheets if sheet.visible == "visible"}
            sizes = {name: sum(column.count() for column in table) for name, table in tables.items()}
            if not any(sizes.values()):
                raise FairpickError(f"{path} is empty. It needs a row of column names, and the data below it.")
            name = max(sizes, key=sizes.__getitem__)
            numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
        except (fastexcel.FastExcelError, zipfile.BadZipFile, NotImplementedError, RuntimeError) as error:
            raise FairpickError(
                f"Cannot read {path} as a workbook: it is damaged, has a password, or is another kind of file. "
                "Open it, and save the table as .xlsx or CSV."
            ) from error
        if sum(map(bool, sizes.values())) > 1:
            notify(f"{path}: the largest sheet, {name!r}, is read. To use another, save it as a file of its own.")
        limits.check_shape(path, *numbers.shape)
        self._cells = pl.DataFrame(list(map(_as_shown, tables[name], numbers)))
        self.header = find_header(path, self._cells.head(HEAD_ROWS).fill_null("").rows())
        self._cells.columns = self.header.names

    def _grid(self) -> Iterator[Cells]:
        step = max(1, _BLOCK_CELLS // self._cells.width)
        for start in range(self.header.row, self._cells.height, step):
            frame = self._cells.slice(start, step)
            yield Cells(frame, row_numbers(start + 1, frame.height))


def _as_shown(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel rounds a number's text to nine decimals, and gives every date a time and every time a date."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers) & numbers.is_finite()
    text = numbers.cast(pl.String).zip_with(rounded.fill_null(False), text).alias(text.name)
    return text.str.replace("^([0-9]{4}-[0-9]{2}-[0-9]{2}) 00:00:00$|^1899-12-3[01] ([0-9:.]+)$", "${1}${2}")


def _check_size(path: Path, content: io.BytesIO) -> None:
    """The reader holds every cell from A1 to the farthest one in use, so a small file can take all memory."""
    if not zipfile.is_zipfile(content):
        return
    with zipfile.ZipFile(content) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        limits.check_limit(path, unpacked, limits.MAX_WORKBOOK_BYTES, "bytes when unpacked", _USE_CSV)
        for name in archive.namelist():
            if "worksheets/" in name and name.endswith(".xml"):
                with archive.open(name) as sheet:
                    corner = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', sheet.read(4096))
                if corner:
                    width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(corner[1])))
                    what = "cells up to the last one in use"
                    limits.check_limit(path, width * int(corner[2]), limits.MAX_WORKBOOK_CELLS, what, _USE_CSV)


def write_workbook(
    frames: Iterator[pl.DataFrame], path: Path, choices: tuple[str, Sequence[object]] | None, *, shown_as: str
) -> None:
    """Write the frames to one sheet, with a drop-down on the column that `choices` names."""
    import xlsxwriter

    first = next(frames)
    # Packed in memory, so that a full disk is met by our own write and not inside the library's clean-up.
    content = io.BytesIO()
    options = {"constant_memory": True, "tmpdir": path.parent, "remove_timezone": True}
    book = xlsxwriter.Workbook(content, options)
    try:
        sheet = _Sheet(book, first, shown_as)
        for frame in itertools.chain([first], frames):
            sheet.append(frame)
        if choices is not None:
            sheet.add_drop_down(first.columns.index(find_column(first.columns, choices[0])), choices[1])
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise OSError(str(error)) from error
    finally:
        # Only a finished workbook closes its sheets' scratch files.
        for worksheet in book.worksheets():
            with contextlib.suppress(OSError):
                worksheet.row_data_fh.close()
    path.write_bytes(content.getbuffer())


class _EveryDigit(float):
    """XlsxWriter formats numbers to 16 digits, and a float can need 17."""

    def __format__(self, spec: str) -> str:
        return repr(self)


class _Sheet:
    def __init__(self, book: Any, first: pl.DataFrame, shown_as: str) -> None:
        self._book, self._shown_as, self._rows = book, shown_as, 0
        self._sheet = book.add_worksheet("data")
        self._text = book.add_format({"num_format": "@"})
        self._date = book.add_format({"num_format": "yyyy-mm-dd"})
        self._moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        bold = book.add_format({"bold": True, "bottom": 1, "num_format": "@"})
        for position, column in enumerate(first.head(100)):
            longest = max(len(str(value)) for value in [column.name, "at least", *column])
            self._sheet.set_column(position, position, min(longest + 2, _WIDEST_COLUMN))
            self._sheet.write_string(0, position, column.name, bold)
        self._sheet.freeze_panes(1, 0)

    def append(self, frame: pl.DataFrame) -> None:
        check_limit(self._shown_as, self._rows + frame.height, _EXCEL_ROWS, "rows", _TOO_LARGE)
        for record in frame.iter_rows():
            self._rows += 1
            for position, value in enumerate(record):
                if value is not None and value == value:
                    self._write(position, value)

    def _write(self, position: int, value: object) -> None:
        sheet, row = self._sheet, self._rows
        if isinstance(value, bool):
            sheet.write_boolean(row, position, value)
        elif isinstance(value, int | decimal.Decimal) and abs(int(value)) < _EXCEL_DIGITS:
            sheet.write_number(row, position, value)
        elif isinstance(value, float) and math.isfinite(value):
            sheet.write_number(row, position, _EveryDigit(value))
        elif isinstance(value, datetime.date) and value.year > 1900:
            style = self._moment if isinstance(value, datetime.datetime) else self._date
            sheet.write_datetime(row, position, value, style)
        elif text := str(value):
            check_limit(self._shown_as, len(text), _EXCEL_CELL_CHARACTERS, "characters in a cell", _TOO_LARGE)
            sheet.write_string(row, position, text, self._text)

    def add_drop_down(self, position: int, choices: Sequence[object]) -> None:
        # A list inside the rule could hold no comma and only 255 characters, so it lies on a hidden sheet.
        listed = self._book.add_worksheet("choices")
        listed.hide()
        for row, choice in enumerate(choices):
            listed.write_string(row, 0, str(choice), self._text)
        # As text, so that choosing "=1", "-" or "01" enters just that.
        self._sheet.set_column(position, position, max(12, *(len(str(choice)) + 4 for choice in choices)), self._text)
        rule = {
            "validate": "list",
            "source": f"=choices!$A$1:$A${len(choices)}",
            "error_message": "Choose one from the list, or leave the cell empty.",
        }
        self._sheet.data_validation(1, position, max(self._rows, 1), position, rule)
