"""Write an Excel workbook in which text stays text."""

import contextlib
import datetime
import decimal
import io
import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from fairpick.data.limits import check_limit
from fairpick.data.names import find_column

_EXCEL_ROWS = 1_048_575
_EXCEL_CELL_CHARACTERS = 32_767
_EXCEL_DIGITS = 10**15
_WIDEST_COLUMN = 60
_USE_CSV = "Excel holds no more: write a .csv or .parquet file."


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
        check_limit(self._shown_as, self._rows + frame.height, _EXCEL_ROWS, "rows", _USE_CSV)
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
            check_limit(self._shown_as, len(text), _EXCEL_CELL_CHARACTERS, "characters in a cell", _USE_CSV)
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
