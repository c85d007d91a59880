"""Sheets for labellers (CSV, Excel or Label Studio tasks): writing them, and reading the answers that come back."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl

from fairpick.data.cells import as_keys
from fairpick.data.names import find_column, make_room, matching_columns
from fairpick.data.outputs import Output, UnsavedWorkError, written_cells
from fairpick.data.pool import Rows
from fairpick.data.reading import read_rows
from fairpick.data.writing import table_format, write_table
from fairpick.errors import FairpickError
from fairpick.project import label_studio
from fairpick.project.answers import LABEL, ROW_ID, SKIP, Answer, Line, means_skip, skip_word, typed_label
from fairpick.project.event_store import EventStore
from fairpick.project.export import STATE_COLUMNS, ever_given
from fairpick.project.folder import own_ids
from fairpick.project.record import person
from fairpick.project.review import ReviewRow

_GUIDE, _REASON, _ANSWERS, _EXPECTED = "instructions", "review_reason", "answers", "model_expects"
_MOST_FAULTS = 10

_MOST_ROWS = 20_000  # a longer file was not labelled in a spreadsheet
_MOST_COLUMNS = 12


def write_sheet(store: EventStore, rows: Rows, path: Path, show_sensitive: bool) -> None:
    _write(store, rows, path, show_sensitive, {})


def write_review(store: EventStore, found: list[ReviewRow], path: Path, show_sensitive: bool) -> None:
    expected = (each.expected for each in found)
    about: dict[str, list[Any]] = {
        _REASON: [each.reason for each in found],
        _ANSWERS: [each.answers_text for each in found],
        _EXPECTED: [f"{value:.6g}" if isinstance(value, float) else value for value in expected],
    }
    _write(store, np.array([each.row for each in found]), path, show_sensitive, about)


def _write(store: EventStore, rows: Rows, path: Path, show_sensitive: bool, about: dict[str, list[Any]]) -> None:
    row_ids, data = [store.ids.of(row) for row in rows.tolist()], store.folder.shown(rows, show_sensitive)
    guide = store.read("choices")["guide"]
    if label_studio.is_json(path):
        label_studio.write_tasks(row_ids, data, store.task, path, guide)
        return
    blank: list[Any] = [None] * len(rows)
    own = {**({_GUIDE: [guide, *blank[1:]]} if guide else {}), **about, _note_column(store): blank, LABEL: blank}
    renamed = make_room(data.columns, [ROW_ID, f"{LABEL}_2", _REASON, *own])
    added = (pl.Series(name, [None if v is None else str(v) for v in cells], pl.String) for name, cells in own.items())
    sheet = pl.DataFrame([pl.Series(ROW_ID, row_ids), *data.rename(renamed), *added])
    choices = None if store.task.regression else (LABEL, [*store.task.classes, skip_word(store.task)])
    write_table(sheet, path, choices=choices, keep_text=_fragile(sheet))


def _note_column(store: EventStore) -> str:
    """A column of the owner's own table is never read as labellers' notes."""
    name = "note"
    while matching_columns(list(store.settings.encoder.columns), name):
        name = f"{LABEL}_{name}"
    return name


def _fragile(sheet: pl.DataFrame) -> list[str]:
    """Columns that may hold ids which a spreadsheet would round, or rob of their zeros."""
    return [column.name for column in sheet if column.dtype == pl.String or column.dtype.is_integer()]


def sheet_outputs(store: EventStore, path: Path) -> list[Output]:
    """The files of a sheet. It replaces only a sheet whose answers are all stored."""
    if path.suffix.lower() == ".json":
        interface = Output(label_studio.configuration_path(path), "a labelling interface", _is_interface)
        return [Output(path, "a file of tasks", partial(_is_spent_sheet, store)), interface]
    try:
        table_format(path)
    except FairpickError:
        raise FairpickError(f"End the name {path} in .csv, .xlsx, or .json for Label Studio.") from None
    return [Output(path, "a sheet", partial(_is_spent_sheet, store))]


def naming_sheets(store: EventStore, is_own: Callable[[Path], bool]) -> Callable[[Path], bool]:
    """``is_own``, with a refusal that says so if the file is a sheet that still has to be imported."""

    def check(path: Path) -> bool:
        if not (found := is_own(path)):
            _is_spent_sheet(store, path)
        return found

    return check


def _is_spent_sheet(store: EventStore, path: Path) -> bool:
    if not label_studio.is_json(path):
        # Exported labels, and predictions for a sheet, have its two columns as well.
        added = set(next(written_cells(path)).columns) - set(store.settings.encoder.columns)
        if added & {*STATE_COLUMNS, "prediction"}:
            return False
    lines = list(read_lines(store, path))
    if not any(store.ids.fits(line.row_id) for line in lines):
        return False
    if not all(store.task.is_blank(line.value) for line in lines) and not _is_imported(store, path):
        raise UnsavedWorkError("holds labels that are not imported yet. Import it first.")
    return True


def _is_imported(store: EventStore, path: Path) -> bool:
    try:
        returned = read_sheet(store, path)
    except FairpickError:
        return False
    return not returned.ambiguous and {(answer.row, answer.label) for answer in returned.answers} <= ever_given(store)


def _is_interface(path: Path) -> bool:
    """A table and one control, as they were written. An owner who has added to them keeps the file."""
    try:
        view = ElementTree.fromstring(path.read_bytes())
    except ElementTree.ParseError:
        return False
    names = [part.get("name") for part in view]
    has_own_choices = all(set(choice.attrib) <= {"value", "alias"} for choice in view.iter("Choice"))
    return view.tag == "View" and names in (["item", LABEL], ["guide", "item", LABEL]) and has_own_choices


@dataclass
class Returned:
    """A file's answers, one a row and person; how many rows it leaves blank; and those that it answers in two ways."""

    answers: list[Answer]
    blank: int
    ambiguous: list[int]
    is_review: bool = False


def read_sheet(store: EventStore, path: Path, who: str | None = None, *, encoding: str | None = None) -> Returned:
    """Check every line of a sheet or a Label Studio export. One fault refuses the whole file."""
    by_row: dict[int, list[Answer]] = {}
    faults = []
    lines = list(read_lines(store, path, aligned=True, encoding=encoding))
    find = row_finder(store, [line.row_id for line in lines if line.row_id])
    for line in lines:
        is_blank = store.task.is_blank(line.value)
        if is_blank and not line.row_id:
            continue
        try:
            if not line.row_id:
                raise FairpickError(f"The label {line.value!r} has no id beside it.")
            row = find(line.row_id)
            given = by_row.setdefault(row, [])
            if not is_blank:
                given.append(Answer(row, typed_label(line.value, store.task, "The label"), line.who, line.note))
        except FairpickError as error:
            if store.ids.is_foreign(line.row_id or ""):
                raise FairpickError(f"{path}, {line.place}: {error} Nothing was imported.") from None
            faults.append(f"{path}, {line.place}: {str(error).replace('The label: ', '')}")
    if faults:
        more = [f"And {len(faults) - _MOST_FAULTS:,} more."] if len(faults) > _MOST_FAULTS else []
        remedy = f"Nothing was imported. Correct this, or type {skip_word(store.task)!r} where there is no answer."
        raise FairpickError("\n".join([*faults[:_MOST_FAULTS], *more, remedy]))
    is_review = any(line.is_review for line in lines)
    return replace(
        _one_each(by_row, who or (None if is_review else _addressee(store, by_row)), bool(who)), is_review=is_review
    )


def read_lines(store: EventStore, path: Path, *, aligned: bool = False, encoding: str | None = None) -> Iterable[Line]:
    """A file's answers as they stand. With ``aligned``, a sheet whose data have parted from their ids is refused."""
    if label_studio.is_json(path):
        return label_studio.read_export(path, store.task)
    return _table_lines(store, path, aligned, encoding)


def row_finder(store: EventStore, texts: list[str]) -> Callable[[str], int]:
    """A function from each of ``texts``, a row id or one of the owner's own ids, to its row."""
    own: dict[str, int] = {}
    name = store.current().settings.id_column
    if name is not None and (wanted := [text.strip() for text in texts if not store.ids.fits(text)]):
        ids = own_ids(store.folder.table, name)
        rows = ids.is_in(wanted).arg_true()
        own = dict(zip(ids.gather(rows), rows, strict=True))

    def find(text: str) -> int:
        if name is None or store.ids.fits(text):
            return store.ids.row(text)
        if text.strip() not in own:
            raise FairpickError(f"{text[:60]!r} is neither a row id of this project nor in its column {name!r}.")
        return own[text.strip()]

    return find


def _table_lines(store: EventStore, path: Path, aligned: bool, encoding: str | None) -> Iterator[Line]:
    settings, skip = store.settings, skip_word(store.task)
    id_names, label_names = [ROW_ID, settings.id_column], [LABEL, settings.target_column]
    numeric = [name for name in label_names if name and store.task.regression]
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
        check_alignment(store, path, row_ids, table.cells)
    noted = matching_columns(table.cells.columns, _note_column(store))
    notes = table.cells[noted[0]].cast(pl.String) if noted else [None] * len(row_ids)
    is_review = any(name not in settings.encoder.columns for name in matching_columns(table.cells.columns, _REASON))
    is_review |= f"{_REASON} (data)" in table.cells.columns and _REASON in table.cells.columns
    columns = (table.rows, row_ids, table.cells[labels], table.values[labels], notes)
    for number, row_id, cell, value, remark in zip(*columns, strict=True):
        if numeric and (inner := label_studio.unwrapped(str(cell))) is not None:
            cell = value = inner
        value = cell if means_skip(cell, store.task) else value
        yield Line(f"row {number}", (row_id or "").strip(), value, None, remark, is_review)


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


def _addressee(store: EventStore, rows: Iterable[int]) -> str | None:
    """The one person who was handed all of a sheet's rows, if some went to two people."""
    rows = set(rows)
    handed: dict[str, set[int]] = {}
    names: dict[str, str | None] = {}
    with store.reading():
        if not rows & store.record.shared:
            return None
        for entry in store.entries:
            if entry.kind in ("asked", "assigned") and entry.who:
                handed.setdefault(person(entry.who), set()).add(entry.row)
                names[person(entry.who)] = entry.who
        people = [who for who, theirs in handed.items() if rows <= theirs]
        waiting = [who for who in people if any((row, who) in store.record.holders for row in rows)]
    if len(waiting) > 1:
        both = " and ".join(str(names[who]) for who in waiting)
        raise FairpickError(f"These rows went to {both}. Say whose answers they are: --by NAME.")
    return names[found[0]] if len(found := waiting or people) == 1 else None


def _one_each(by_row: dict[int, list[Answer]], who: str | None, is_named: bool) -> Returned:
    """One answer a row and person, whose label outweighs their skip.

    A name that the owner gave holds for the whole file, unless the file names several people itself.
    """
    is_team = len({answer.who for given in by_row.values() for answer in given}) > 1
    returned = Returned([], 0, [])
    for row, given in by_row.items():
        returned.blank += not given
        for name in dict.fromkeys(answer.who for answer in sorted(given, key=lambda answer: answer.label is SKIP)):
            own = [answer for answer in given if answer.who == name]
            own = [answer for answer in own if answer.label is not SKIP] or own
            if len({answer.label for answer in own}) > 1:
                returned.ambiguous.append(row)
            else:
                returned.answers.append(own[0]._replace(who=who if is_named and not is_team else name or who))
    return returned


def check_alignment(store: EventStore, path: Path, row_ids: pl.Series, cells: pl.DataFrame) -> None:
    """Refuse a sheet in which most columns hold the values that were sent out, but beside other ids.

    A column whose values were edited or respelled says nothing either way.
    """
    names = [name for name in store.current().settings.shown if name in cells.columns and name not in (ROW_ID, LABEL)]
    if not names or len(row_ids) > _MOST_ROWS:
        return
    rows: dict[int, int] = {}
    for line, text in enumerate(row_ids):
        with contextlib.suppress(FairpickError):
            rows[line] = store.ids.row(text or "")
    if len(rows) < 2:
        return
    moved: list[str] = []
    stayed: list[str] = []
    for column in store.folder.table.take(list(rows.values()), names[:_MOST_COLUMNS]):
        returned = cells[column.name]
        if returned.dtype != pl.String or not (column.dtype == pl.String or column.dtype.is_numeric()):
            continue
        sent, back = as_keys(column).to_list(), as_keys(returned.gather(list(rows))).to_list()
        if sorted(sent) == sorted(back) and len(set(sent)) > 1:
            (stayed if sent == back else moved).append(column.name)
    if len(moved) > len(stayed):
        raise FairpickError(
            f"{path}: the values of {', '.join(map(repr, moved[:3]))} stand beside the wrong ids, as when a sheet is "
            f"sorted without its column {ROW_ID!r}. Nothing was imported. Undo the sort, or copy the labels into "
            "a fresh sheet from `fairpick pending`."
        )
