"""Find a table's header below any titles, and give its columns distinct names."""

import itertools
import re
import statistics
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from fairpick.errors import FairpickError, notify
from fairpick.io.csv_escape import unescape_formulas
from fairpick.io.names import JOINT, usable_name
from fairpick.io.numbers import NO_VALUE

HEAD_ROWS = 100  # a judgement: any title, and enough data below it to show each column's usual cells
_NUMBER = re.compile(r"[-+]?\d[\d.,]*")
# The last is a byte-order mark that a spreadsheet took for Windows-1252 text, and saved.
_DEBRIS = re.compile("[\ufeff\u200b]|^ï»¿")
_SURVEY_WORDS = re.compile(r'(Open-Ended )?Response|\{"ImportId".*')
_QUESTION_NUMBER = re.compile(r"(?i)(q|qid|v|var|item|question) ?\d[\w.#]*")

Record = Sequence[str]


class Header:
    """The header's last row number, its cells as typed, and the columns' names.

    A second ``age`` is named ``age_2``, and a nameless third column ``column_3``. A survey's ``second_row`` completes
    the names that need it, as in ``travel | Train``.
    """

    def __init__(self, row: int, cells: Record, second_row: Record = ()) -> None:
        self.row, self.cells = row, list(cells)
        typed = unescape_formulas(pl.DataFrame({"name": self.cells})).to_series()
        wanted = list(map(usable_name, _joined(list(map(_cleaned, typed)), list(map(_cleaned, second_row)))))
        self.names = _distinct(wanted)
        self.nameless = [name for name, cell in zip(self.names, wanted, strict=True) if not cell]
        # Each later column of a repeated name, beside the first.
        self.repeats = {name: cell for name, cell in zip(self.names, wanted, strict=True) if cell and name != cell}


def _cleaned(cell: str) -> str:
    return " ".join(_DEBRIS.sub("", cell).strip().splitlines())


def _joined(first_row: list[str], second_row: list[str]) -> list[str]:
    """Join the two cells where the first spans several columns, or is only a question's number."""
    names, question = [], ""
    for position, cell in enumerate(first_row):
        question, answer = cell or question, "".join(second_row[position : position + 1])
        is_shared = not cell or first_row.count(cell) > 1 or first_row[position + 1 : position + 2] == [""]
        says_more = answer not in ("", "-", cell) and not _SURVEY_WORDS.fullmatch(answer)
        is_joined = says_more and (is_shared or _QUESTION_NUMBER.fullmatch(cell))
        names.append(JOINT.join(filter(None, [question, answer])) if is_joined else cell)
    return names


def _distinct(wanted: list[str]) -> list[str]:
    taken, uses, names = set(wanted), dict.fromkeys(wanted, 0), []
    for position, name in enumerate(wanted, 1):
        uses[name] += 1
        if not name or uses[name] > 1:
            stem, first = (name, uses[name]) if name else ("column", position)
            name = next(free for number in itertools.count(first) if (free := f"{stem}_{number}") not in taken)
            taken.add(name)
        names.append(name)
    return names


def filled(record: Record) -> list[str]:
    return list(filter(None, map(str.strip, record)))


def extent(record: Record) -> int:
    """How far a row reaches: the position of its last cell that is not blank."""
    return next((position for position in range(len(record), 0, -1) if record[position - 1].strip()), 0)


def shape(cell: str) -> str:
    """Words as they are, and every number, date or code alike."""
    return "0" if re.fullmatch(r"[^\s\d]*\d\S*( \S+)?", cell.strip()) else cell.strip()


def _holds_number(record: Record) -> bool:
    return any(map(_NUMBER.fullmatch, filled(record)))


def find_header(path: Path, head: Sequence[Record]) -> Header:
    """Find the header among a file's first rows."""
    used = [index for index, record in enumerate(head) if extent(record)]
    if not used:
        raise FairpickError(f"{path} is empty. It needs a row of column names, and the data below it.")
    at = _below_titles(head, used)
    header = Header(at + 1, head[at])
    _refuse_data_as_header(path, header, head[at + 1 :], titled=at != used[0])
    if at != used[0]:
        notify(f"{path}: the column names are taken from row {header.row}, and the rows above are left out as a title.")
    lines = [record for record in head[at + 1 : at + 3] if list(record) != header.cells]
    if more := len(list(itertools.takewhile(lambda line: _continues_header(line, head[at + 3 :]), lines))):
        header = Header(header.row + more, header.cells, lines[0])
        notify(f"{path}: the header is taken to go on to row {header.row}, and the data to start below it.")
    return header


def _continues_header(line: Record, data: Sequence[Record]) -> bool:
    """Whether a line holds questions or units: words that are foreign to their columns, and no usual value."""
    foreign = 0
    for cell, *cells in itertools.zip_longest(line, *data, fillvalue=""):
        cell, below = cell.strip(), [value for value in filled(cells) if value.lower() not in NO_VALUE]
        shapes = set(map(shape, below))
        if cell not in below and _SURVEY_WORDS.fullmatch(cell):
            foreign += 1
        elif shape(cell) in shapes or _NUMBER.fullmatch(cell):
            if below != [cell] * len(below) or len(below) == len(cells):  # A ticked box repeats its own heading.
                return False
        elif below and (cell == "-" or cell.lower() not in NO_VALUE):  # A dash stands for no unit.
            foreign += len(below) >= (2 if shapes == {"0"} else max(20, 4 * len(shapes)))
    return foreign > 1


def _below_titles(head: Sequence[Record], used: list[int]) -> int:
    counts = {index: len(filled(head[index])) for index in used}
    wide = [index for index in used if counts[index] > 1]
    # In a table of one column, a few cells that hold the separator make no header.
    if not wide or statistics.median_low(len(head[index]) for index in used if index >= wide[0]) == 1:
        return used[0]
    usual_extent = statistics.median_high(extent(head[index]) for index in wide)
    usual_filled = statistics.median_high(counts[index] for index in wide)
    for index, below in itertools.pairwise(used):
        record, count = head[index], counts[index]
        if extent(record) >= usual_extent and (count > 1 or usual_extent == 2):
            return index
        # A survey's first row is narrow when its last question spans several columns.
        if count > 1 and below == index + 1 and _answers_questions(head[below], record):
            return index
        # A header is narrow too when its last columns have no names, but then data follow it directly.
        names_below = not _holds_number(head[below]) and any(map(_holds_number, head[below + 1 :]))
        if 2 * count > usual_filled and below == index + 1 and not names_below:
            return index
    return used[-1]


def _answers_questions(line: Record, above: Record) -> bool:
    """Whether a line has a survey tool's own words, and leaves some column to be named by the row above."""
    leaves_one = any(name.strip() and not cell.strip() for name, cell in zip(above, line, strict=False))
    return leaves_one and any(map(_SURVEY_WORDS.fullmatch, filled(line)))


def _refuse_data_as_header(path: Path, header: Header, below: Sequence[Record], *, titled: bool) -> None:
    cells = filled(header.cells)
    if not _holds_number(cells):
        return
    data = [record for record in below if list(record) != header.cells]
    words_recur = any(
        cell.strip() and not _NUMBER.fullmatch(cell.strip()) and any(cell in record[at : at + 1] for record in data)
        for at, cell in enumerate(header.cells)
    )
    # Years and 0, 1, 2 are names; fractions are not. A number can be a name beside words that the data do not repeat.
    fractions = any(re.fullmatch(r"-?\d+[.,]\d+", cell) for cell in cells)
    only_numbers = all(map(_NUMBER.fullmatch, cells))
    if words_recur or (only_numbers and (fractions or titled)):
        raise FairpickError(
            f"{path}, row {header.row} holds data ({', '.join(cells[:4])[:80]}) where the column names should be. "
            "Start the file with a row that names every column."
        )
