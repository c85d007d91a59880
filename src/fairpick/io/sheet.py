"""The rows of a sheet that hold data, whatever else lies among and below them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl

from fairpick.errors import notify
from fairpick.io import limits
from fairpick.io.csv_escape import unescape_formulas
from fairpick.io.header import Header, filled

_FOOTER_ROWS = 10  # a judgement: totals and notes take fewer
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|合计|总计):?", re.IGNORECASE)
_NOTE = re.compile(r"# |```|(sources?|notes?):|(generated|exported|printed) (on|by|at) |\(?\d+ rows", re.IGNORECASE)


class Cells(NamedTuple):
    """Consecutive rows of a file, and the number that a spreadsheet shows beside each."""

    frame: pl.DataFrame
    rows: pl.Series

    @property
    def bytes_held(self) -> int:
        return int(self.frame.estimated_size()) + 16 * self.frame.height * self.frame.width


def row_numbers(first: int, count: int) -> pl.Series:
    return pl.int_range(first, first + count, eager=True).alias("row")


def check_cell_sizes(path: Path, block: Cells) -> None:
    """Refuse a cell past the limit, naming its row and column."""
    for column in block.frame.select(pl.col(pl.String).str.len_bytes().max()):
        if (column.item() or 0) > limits.MAX_CELL_CHARACTERS:
            lengths = block.frame[column.name].str.len_chars()
            at = lengths.arg_max() or 0
            limits.check_cell(f"{path}, row {block.rows[at]}, column {column.name!r}", lengths[at])


class Sheet(ABC):
    """A grid of text cells with a header: a CSV file, or a sheet of a workbook."""

    header: Header
    separator: str | None = None

    def __init__(self, path: Path) -> None:
        self.path = path
        self._noticed: set[str] = set()

    @abstractmethod
    def _grid(self) -> Iterator[Cells]:
        """Every row below the header, under the header's names."""

    def blocks(self) -> Iterator[Cells]:
        """The rows of data, without empty rows, repeats of the header and footers. Yields at least one block."""
        last, count = None, 0
        for block in map(self._without_filler, self._grid()):
            if block.frame.height:
                count += block.frame.height
                limits.check_shape(self.path, count, block.frame.width)
                if last is not None:
                    yield last
                last = block
        if last is None:
            yield Cells(pl.DataFrame(schema=dict.fromkeys(self.header.names, pl.String)), row_numbers(0, 0))
        else:
            yield self._without_footer(last)

    def _notify_once(self, topic: str, message: str) -> None:
        if topic not in self._noticed:
            self._noticed.add(topic)
            notify(message)

    def _without_filler(self, block: Cells) -> Cells:
        frame, rows = block
        # The first column rules out nearly every row, so the others are seldom looked at.
        first = frame.to_series().fill_null("").str.strip_chars()
        suspect = (first == "") | (first.str.strip_prefix("\ufeff") == self.header.cells[0].strip())
        if suspect.any():
            cells = frame.filter(suspect).select(pl.all().fill_null("").str.strip_chars().str.strip_prefix("\ufeff"))
            empty = pl.all_horizontal(pl.all() == "")
            repeat = pl.all_horizontal(pl.nth(at) == cell.strip() for at, cell in enumerate(self.header.cells))
            filler = cells.select(empty | repeat if frame.width > 1 else empty).to_series()
            keep = ~suspect.clone().scatter(suspect.arg_true(), filler)
            frame, rows = frame.filter(keep), rows.filter(keep)
        return Cells(unescape_formulas(frame), rows)

    def _without_footer(self, block: Cells) -> Cells:
        frame, rows = block
        end = frame.height
        for at in range(frame.height - 1, max(0, frame.height - 1 - _FOOTER_ROWS), -1):
            record = [cell or "" for cell in frame.row(at)]
            first, *others = filled(record) or [""]
            if others:
                is_total = _TOTAL.fullmatch(first) and not any(map(str.isalpha, "".join(others)))
                if not is_total or (frame.to_series([cell.strip() for cell in record].index(first)) == first).sum() > 1:
                    break
                end = at
            elif frame.width == 1 or first != record[0].strip():
                break
            elif _NOTE.match(first) or (frame.width > 2 and " " in first and rows[at] > rows[at - 1] + 1):
                end = at
        if end < frame.height:
            self._notify_once(
                "footer", f"{self.path}: from row {rows[end]} on, the rows are left out as totals or notes."
            )
        return Cells(frame.head(end), rows.head(end))
