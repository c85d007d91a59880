"""Reading the answers in a file that has come back from labellers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from fairpick.data.names import find_column, matching_columns
from fairpick.data.reading import read_rows
from fairpick.errors import FairpickError
from fairpick.project import label_studio
from fairpick.project.alignment import check_alignment
from fairpick.project.answers import LABEL, ROW_ID, SKIP, Answer, Line, means_skip, skip_word, typed_label
from fairpick.project.source import own_ids

if TYPE_CHECKING:
    from fairpick.project.project import Project

_MOST_FAULTS = 10


@dataclass
class Returned:
    """A file's answers, one a row; how many rows it leaves blank; and the rows that it answers in two ways."""

    answers: list[Answer]
    blank: int
    disputed: list[int]


def read_returned(project: "Project", path: Path, who: str | None = None, *, encoding: str | None = None) -> Returned:
    """Check every line of a sheet or a Label Studio export. One fault refuses the whole file."""
    by_row: dict[int, list[Answer]] = {}
    faults = []
    lines = list(read_lines(project, path, aligned=True, encoding=encoding))
    find = row_finder(project, [line.row_id for line in lines if line.row_id])
    for line in lines:
        is_blank = project.task.is_blank(line.value)
        if is_blank and not line.row_id:
            continue
        try:
            if not line.row_id:
                raise FairpickError(f"The label {line.value!r} has no id beside it.")
            row = find(line.row_id)
            given = by_row.setdefault(row, [])
            if not is_blank:
                given.append(Answer(row, typed_label(line.value, project.task, "The label"), who or line.who))
        except FairpickError as error:
            if project.ids.is_foreign(line.row_id or ""):
                raise FairpickError(f"{path}, {line.place}: {error} Nothing was imported.") from None
            faults.append(f"{path}, {line.place}: {str(error).replace('The label: ', '')}")
    if faults:
        more = [f"And {len(faults) - _MOST_FAULTS:,} more."] if len(faults) > _MOST_FAULTS else []
        remedy = f"Nothing was imported. Correct this, or type {skip_word(project.task)!r} where there is no answer."
        raise FairpickError("\n".join([*faults[:_MOST_FAULTS], *more, remedy]))
    return _settled(by_row)


def read_lines(project: "Project", path: Path, *, aligned: bool = False, encoding: str | None = None) -> Iterable[Line]:
    """A file's answers as they stand. With ``aligned``, a sheet whose data have parted from their ids is refused."""
    if label_studio.is_json(path):
        return label_studio.read_export(path, project.task)
    return _table_lines(project, path, aligned, encoding)


def row_finder(project: "Project", texts: list[str]) -> Callable[[str], int]:
    """A function from each of ``texts``, a row id or one of the owner's own ids, to its row."""
    own: dict[str, int] = {}
    name = project.settings.id_column
    if name is not None and (wanted := [text.strip() for text in texts if not project.ids.fits(text)]):
        ids = own_ids(project.snapshot, name)
        rows = ids.is_in(wanted).arg_true()
        own = dict(zip(ids.gather(rows), rows, strict=True))

    def find(text: str) -> int:
        if name is None or project.ids.fits(text):
            return project.ids.row(text)
        if text.strip() not in own:
            raise FairpickError(f"{text[:60]!r} is neither a row id of this project nor in its column {name!r}.")
        return own[text.strip()]

    return find


def _table_lines(project: "Project", path: Path, aligned: bool, encoding: str | None) -> Iterator[Line]:
    settings, skip = project.settings, skip_word(project.task)
    id_names, label_names = [ROW_ID, settings.id_column], [LABEL, settings.target_column]
    numeric = [name for name in label_names if name and project.task.regression]
    read = partial(read_rows, path, text=[name for name in id_names if name], encoding=encoding)
    try:
        table = read(typed=numeric, blank=[skip])
    except FairpickError:
        # Label Studio's CSV export wraps each number in JSON. Its cells are then read one by one.
        table = read(typed=[])
        if not any(map(label_studio.unwrapped, table.cells[_column(path, table.cells.columns, label_names)].cast(str))):
            raise
    ids, labels = (_column(path, table.cells.columns, names) for names in (id_names, label_names))
    row_ids = table.values[ids].cast(pl.String)
    if aligned:
        check_alignment(project, path, row_ids, table.cells)
    columns = (table.rows, row_ids, table.cells[labels], table.values[labels])
    for number, row_id, cell, value in zip(*columns, strict=True):
        if numeric and (inner := label_studio.unwrapped(str(cell))) is not None:
            cell = value = inner
        yield Line(f"row {number}", (row_id or "").strip(), cell if means_skip(cell, project.task) else value)


def _column(path: Path, columns: list[str], names: list[str | None]) -> str:
    """The first of ``names`` that the file has."""
    present = [name for name in names if name and matching_columns(columns, name)]
    try:
        name = find_column(columns, present[0] if present else str(names[0]))
    except FairpickError as error:
        raise FairpickError(f"{path}: {error} A sheet needs the columns {ROW_ID!r} and {LABEL!r}.") from None
    # This is how the reader renames a second column of the same name.
    if f"{name}_2" in columns and name == LABEL:
        raise FairpickError(f"{path} has two columns called {name!r}, or a {name}_2. Rename the one that is not meant.")
    return name


def _settled(by_row: dict[int, list[Answer]]) -> Returned:
    """One answer a row. A label outweighs another labeller's skip."""
    returned = Returned([], 0, [])
    for row, given in by_row.items():
        decisive = [answer for answer in given if answer.label is not SKIP] or given
        if not decisive:
            returned.blank += 1
        elif len({answer.label for answer in decisive}) > 1:
            returned.disputed.append(row)
        else:
            returned.answers.append(decisive[0])
    return returned
