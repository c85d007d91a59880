"""Find the table on a sheet: its header, and the rows that hold data."""

import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from fairpick.data import limits
from fairpick.data.files.guard import unguard
from fairpick.errors import FairpickError

HEAD_ROWS = 100
_NUMBER = re.compile(r"[-+]?\d[\d.,]*")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b"))


class Cells(NamedTuple):
    """Consecutive rows of a file, and the number that a spreadsheet shows beside each."""

    frame: pl.DataFrame
    rows: pl.Series


class Header(NamedTuple):
    """The header's row number, and its cells as typed."""

    row: int
    cells: list[str]

    @property
    def names(self) -> list[str]:
        """Distinct names: a second ``age`` is ``age_2``, and a nameless third column is ``column_3``."""
        typed = unguard(pl.Series(self.cells, dtype=pl.String))
        wanted = [" ".join(cell.translate(_INVISIBLE).strip().splitlines()) for cell in typed]
        taken, names = set(wanted), {}
        for position, name in enumerate(wanted, 1):
            if not name or name in names:
                stem, number = (name, 2) if name else ("column", position)
                while (name := f"{stem}_{number}") in taken:
                    number += 1
                taken.add(name)
            names[name] = position
        return list(names)

    @property
    def nameless(self) -> list[str]:
        return [name for name, cell in zip(self.names, self.cells, strict=True) if not cell.strip()]


def _filled(record: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in record if cell.strip()]


def extent(record: Sequence[str]) -> int:
    """How far a row reaches: the position of its last cell that is not blank."""
    return next((position for position in range(len(record), 0, -1) if record[position - 1].strip()), 0)


def _holds_number(record: Sequence[str]) -> bool:
    return any(_NUMBER.fullmatch(cell) for cell in _filled(record))


def find_header(path: Path, head: Sequence[Sequence[str]]) -> Header:
    """Find the header among a file's first rows, below any titles and notes."""
    used = [index for index, record in enumerate(head) if extent(record)]
    if not used:
        raise FairpickError(f"{path} is empty. It needs a row of column names, and the data below it.")
    limits.check_shape(path, 0, len(head[used[0]]))
    table = [head[index] for index in used if len(_filled(head[index])) > 1] or [head[index] for index in used]
    usual_extent = statistics.median_low(map(extent, table))
    usual_filled = statistics.median_low(len(_filled(record)) for record in table)

    def is_title(index: int, below: int) -> bool:
        record = head[index]
        if extent(record) >= usual_extent and (extent(record) == 1 or len(_filled(record)) > 1 or extent(record) == 2):
            return False
        # A header is narrow too when its last columns have no name, but then data follows it directly.
        names_below = extent(head[below]) >= usual_extent and not _holds_number(head[below])
        return 2 * len(_filled(record)) <= usual_filled or below > index + 1 or (names_below and numbers_follow(below))

    def numbers_follow(index: int) -> bool:
        return any(map(_holds_number, head[index + 1 :]))

    at = next((index for index, below in zip(used, used[1:], strict=False) if not is_title(index, below)), used[-1])
    header = Header(at + 1, list(head[at]))
    limits.check_shape(path, 0, len(header.cells))
    _refuse_data_as_header(path, header, head[at + 1 :])
    return header


def _refuse_data_as_header(path: Path, header: Header, below: Sequence[Sequence[str]]) -> None:
    if not _holds_number(header.cells):
        return
    data = [record for record in below if list(record) != header.cells]
    words_recur = any(
        cell.strip() and not _NUMBER.fullmatch(cell.strip()) and any(cell in record[at : at + 1] for record in data)
        for at, cell in enumerate(header.cells)
    )
    fractions = any(re.fullmatch(r"-?\d+[.,]\d+", cell) for cell in _filled(header.cells))
    if words_recur or (fractions and all(map(_NUMBER.fullmatch, _filled(header.cells)))):
        raise FairpickError(
            f"{path}, row {header.row} holds data ({', '.join(_filled(header.cells)[:4])}) where the column names "
            "should be. Add a first row that names each column."
        )


def data_rows(path: Path, header: Header, blocks: Iterable[Cells]) -> Iterator[Cells]:
    """The rows below the header, without empty rows and repeats of the header. Yields at least one block."""
    names, count = header.names, 0
    cells = pl.all()
    repeats = [pl.nth(at).fill_null("") == cell for at, cell in enumerate(header.cells)]
    for frame, rows in blocks:
        frame.columns = names
        keep = frame.select(pl.any_horizontal(cells.str.contains(r"\S")).fill_null(False)).to_series()
        if len(names) > 1:
            keep &= ~frame.select(pl.all_horizontal(repeats)).to_series()
        if not keep.all():
            frame, rows = frame.filter(keep), rows.filter(keep)
        if frame.height:
            count += frame.height
            limits.check_shape(path, count, frame.width)
            yield Cells(pl.DataFrame([unguard(column) for column in frame]), rows)
    if not count:
        yield Cells(pl.DataFrame(schema=dict.fromkeys(names, pl.String)), row_numbers(0, 0))


def row_numbers(first: int, count: int) -> pl.Series:
    return pl.int_range(first, first + count, eager=True).alias("row")


def check_cell_sizes(path: Path, block: Cells) -> None:
    """Refuse a cell past the limit, naming its row and column."""
    longest = block.frame.select(pl.col(pl.String).str.len_bytes().max())
    for column in longest:
        if (column.item() or 0) > limits.MAX_CELL_CHARACTERS:
            lengths = block.frame[column.name].str.len_chars()
            at = lengths.arg_max() or 0
            where = f"{path}, row {block.rows[at]}, column {column.name!r}"
            limits.check_limit(where, lengths[at], limits.MAX_CELL_CHARACTERS, "characters", "Shorten the cell.")
