"""Sheets for labellers (CSV, Excel or Label Studio tasks): writing them, and reading the answers that come back."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

import numpy as np
import polars as pl

from fairpick.data.cells import as_keys
from fairpick.data.pool import Rows
from fairpick.errors import FairpickError
from fairpick.history import Status
from fairpick.io.names import find_column, make_room, matching_columns
from fairpick.io.outputs import Output, UnsavedWorkError, written_cells
from fairpick.io.reading import read_rows
from fairpick.io.writing import table_format, write_table
from fairpick.project import label_studio
from fairpick.project.answers import (
    LABEL,
    ROW_ID,
    SKIP,
    Answer,
    Conflict,
    Line,
    WriteResult,
    means_skip,
    skip_word,
    typed_label,
)
from fairpick.project.credit import Handouts
from fairpick.project.event_store import EventStore, labeller
from fairpick.project.folder import own_ids
from fairpick.project.record import ANSWERS, RULING, person
from fairpick.project.tables import STATE_COLUMNS, ever_given

if TYPE_CHECKING:
    from fairpick.project.review import ReviewRow

_GUIDE, _REASON, _ANSWERS, _EXPECTED = "instructions", "review_reason", "answers", "model_expects"
_ANNOTATOR = "annotator"  # in Label Studio's CSV export
_MOST_FAULTS = 10  # a judgement: more faults would bury the remedy

_MOST_ROWS = 20_000  # a longer file was not labelled in a spreadsheet
_MOST_COLUMNS = 12  # a judgement: enough to outvote a few edited columns


def write_review(store: EventStore, found: "list[ReviewRow]", path: Path, show_sensitive: bool) -> None:
    expected = (each.expected for each in found)
    about: dict[str, list[Any]] = {
        _REASON: [each.reason for each in found],
        _ANSWERS: [each.answers_text for each in found],
        _EXPECTED: [f"{value:.6g}" if isinstance(value, float) else value for value in expected],
    }
    write_sheet(store, np.array([each.row for each in found]), path, show_sensitive, **about)


def write_sheet(store: EventStore, rows: Rows, path: Path, show_sensitive: bool, **about: list[Any]) -> None:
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
    if not all(store.task.is_blank(line.value) and not line.note for line in lines) and not _is_imported(store, path):
        what = "notes" if all(store.task.is_blank(line.value) for line in lines) else "labels"
        raise UnsavedWorkError(f"holds {what} that are not imported yet. Import it first.")
    return True


def _is_imported(store: EventStore, path: Path) -> bool:
    """An answer that equals someone else's is still news: as a ruling, or from a person who holds the row."""
    try:
        returned = read_sheet(store, path)
    except FairpickError:
        return False
    with store.reading():
        if returned.is_review:
            stored = {(e.row, e.label) for e in store.entries if e.kind in ANSWERS and e.purpose == RULING}
        else:
            stored, record = ever_given(store), store.record
            for row, _, who, _ in returned.answers:
                held = record.held_by(row)
                if row in record.repeated and (person(who) in held if who else held):
                    return False
    has_notes = {(each.row, each.note) for each in returned.notes} <= store.remarks()
    return has_notes and not returned.ambiguous and {(each.row, each.label) for each in returned.answers} <= stored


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
    """What a file holds.

    Attributes
    ----------
    answers : list of Answer
        One a row and person.
    blank : int
    ambiguous : list of int
        Rows that one person answers in two ways.
    notes : list of Answer
        Every note, with a label beside it or not.
    users : dict
        By row and person, what the file calls them, if that is another name.
    exported : set of int
        Rows that the project's own export lists as labelled.
    """

    answers: list[Answer] = field(default_factory=list)
    blank: int = 0
    ambiguous: list[int] = field(default_factory=list)
    notes: list[Answer] = field(default_factory=list)
    users: dict[tuple[int, str], str] = field(default_factory=dict)
    exported: set[int] = field(default_factory=set)
    is_review: bool = False


def import_sheet(store: EventStore, path: Path, who: str | None, replace: bool, encoding: str | None) -> WriteResult:
    returned, source = read_sheet(store, path, who, encoding=encoding), f"file {path.name}"
    answers, same, conflicts = [], 0, []
    with store.reading():
        # An export's labels are nobody's second opinion. One that was edited is a correction, which takes ``replace``.
        for answer in returned.answers:
            current = store.history.labels.get(answer.row)
            given = store.record.given(answer.row) if answer.row in returned.exported else []
            if answer.row not in returned.exported or (current is None and not given):
                answers.append(answer)
            elif current is not None and current == answer.label:
                same += 1
            elif replace:
                answers.append(answer)
            elif store.history.status[answer.row] in (Status.LABELLED, Status.SKIPPED):
                conflicts.append(Conflict(answer.row, answer.label, current))
            elif any(entry.label == answer.label for entry in given):  # since disputed or discarded
                same += 1
            else:
                answers.append(answer)
    if returned.is_review:
        result = store.settle(answers, replace=replace, source=source)
    else:
        result = store.answer(answers, replace=replace, overrule=replace, source=source, users=returned.users)
    result.unchanged += same
    result.conflicts += conflicts
    result.blank, result.ambiguous = returned.blank, returned.ambiguous
    result.noted = store.keep_notes(returned.notes, source)
    return result


def read_sheet(store: EventStore, path: Path, who: str | None = None, *, encoding: str | None = None) -> Returned:
    """Check every line of a sheet or a Label Studio export. One fault refuses the whole file."""
    by_row: dict[int, list[Answer]] = {}
    faults, notes, exported = [], [], set()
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
            if line.note:
                notes += store.checked([Answer(row, SKIP, line.who, line.note)])
            if line.is_exported:
                exported.add(row)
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
    returned, who = _one_each(by_row), labeller(who)
    returned.is_review, returned.exported = any(line.is_review for line in lines), exported
    with store.reading():
        if any(answer.who for answer in returned.answers):
            names = Handouts(store.record, store.entries).credited(returned.answers, who)
        else:
            if not (who or returned.is_review or exported) and by_row.keys() & store.record.shared:
                who = Handouts(store.record, store.entries).addressee(by_row)
            names = [who] * len(returned.answers)
    named = list(zip(returned.answers, names, strict=True))
    returned.users = {(a.row, person(name)): a.who for a, name in named if a.who and person(a.who) != person(name)}
    returned.answers = [answer._replace(who=name) for answer, name in named]
    returned.notes = [note._replace(who=note.who or who) for note in notes]
    return returned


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

    def beside(name: str, is_ours: bool) -> Iterable[Any]:
        found = matching_columns(table.cells.columns, name) if is_ours else []
        return table.cells[found[0]].cast(pl.String) if found else [None] * len(row_ids)

    def is_added(name: str) -> bool:
        """Whether the file has a column that is not the owner's own, which would have made room for it."""
        found = matching_columns(table.cells.columns, name)
        return any(each not in settings.encoder.columns or f"{each} (data)" in table.cells.columns for each in found)

    is_review = is_added(_REASON)
    notes, states = beside(_note_column(store), True), beside(STATE_COLUMNS[0], is_added(STATE_COLUMNS[0]))
    users = beside(_ANNOTATOR, is_added(_ANNOTATOR) or is_added("annotation_id"))
    columns = (table.rows, row_ids, table.cells[labels], table.values[labels], notes, states, users)
    for number, row_id, cell, value, remark, state, user in zip(*columns, strict=True):
        if numeric and (inner := label_studio.unwrapped(str(cell))) is not None:
            cell = value = inner
        value = cell if means_skip(cell, store.task) else value
        who, remark = label_studio.user_name(user), (remark or "").strip() or None
        yield Line(f"row {number}", (row_id or "").strip(), value, who, remark, is_review, state == "labelled")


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


def _one_each(by_row: dict[int, list[Answer]]) -> Returned:
    """One answer a row and person, whose label outweighs their skip."""
    returned = Returned()
    for row, given in by_row.items():
        returned.blank += not given
        for name in dict.fromkeys(answer.who for answer in sorted(given, key=lambda answer: answer.label is SKIP)):
            own = [answer for answer in given if answer.who == name]
            own = [answer for answer in own if answer.label is not SKIP] or own
            if len({answer.label for answer in own}) > 1:
                returned.ambiguous.append(row)
            else:
                returned.answers.append(own[0])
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
