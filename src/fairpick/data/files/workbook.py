"""Read a spreadsheet workbook as text cells."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from fairpick.data import limits
from fairpick.data.files import packing
from fairpick.data.files.header import HEAD_ROWS, find_header
from fairpick.data.files.layout import Cells, Sheet, row_numbers
from fairpick.errors import FairpickError, notify

_BLOCK_CELLS = 1_000_000
_USE_CSV = "Delete what lies outside the table, or save it as CSV."


class Workbook(Sheet):
    """The visible sheet with the most cells, as covers and code books are smaller than the data."""

    def __init__(self, path: Path) -> None:
        import fastexcel

        super().__init__(path)
        content = packing.in_memory(path, limits.MAX_WORKBOOK_BYTES)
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
