"""Read a spreadsheet workbook as text cells."""

from collections.abc import Iterator
from pathlib import Path

from fairpick.data import limits
from fairpick.data.files import layout, packing
from fairpick.data.files.layout import Cells


class Workbook:
    """The first visible sheet of a workbook that holds a table."""

    separator = None

    def __init__(self, path: Path) -> None:
        import fastexcel

        self.path = path
        book = fastexcel.read_excel(packing.in_memory(path, limits.MAX_WORKBOOK_BYTES).getvalue())
        self._cells = book.load_sheet(0, header_row=None, skip_rows=0, dtypes="string").to_polars()
        self.header = layout.find_header(path, self._cells.head(layout.HEAD_ROWS).fill_null("").rows())

    def blocks(self) -> Iterator[Cells]:
        frame = self._cells.slice(self.header.row)
        rows = layout.row_numbers(self.header.row + 1, frame.height)
        return layout.data_rows(self.path, self.header, [Cells(frame, rows)])
