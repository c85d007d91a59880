"""A project's labels and record as tables."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fairpick.data.column_plan import IMPUTED_COLUMNS, STATE_COLUMNS
from fairpick.data.storage import part_rows
from fairpick.history import History, Status
from fairpick.io.names import make_room
from fairpick.io.outputs import UnsavedWorkError, written_cells
from fairpick.io.type_inference import passthrough_dtypes, with_types
from fairpick.project.answers import LABEL, ROW_ID, typed_label
from fairpick.project.database import StoredEvent
from fairpick.project.event_store import EventStore
from fairpick.project.record import ANSWERS

_HISTORY_COLUMNS = ["at", "kind", ROW_ID, "answer", "who", "account", "source", "strategy", "purpose", "round", "note"]
_STATES = {status: status.name.lower() for status in Status} | {Status.FREE: "not asked"}
_SHEETS = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".xlsx", ".xls", ".ods")


def label_frames(store: EventStore, every_row: bool = False, typed: bool = False) -> Iterator[pl.DataFrame]:
    """The labelled rows, or every row once, in the pool's order: the id, the data, the label and its story.

    With ``typed``, the columns that were kept as a sheet's text are numbers again if they hold nothing else.
    """
    settings = store.settings
    unused = list(settings.encoder.unused) if typed and settings.source.lower().endswith(_SHEETS) else []
    types = passthrough_dtypes(store.folder.table.frames(unused)) if unused else {}
    history, latest = store.copy_history(), _deciding(store)
    wanted = np.arange(len(history.status)) if every_row else history.rows(Status.LABELLED)
    step = part_rows(len(settings.encoder.columns))
    for start in range(0, len(wanted) or 1, step):
        rows = wanted[start : start + step].tolist()
        yield _beside(store, rows, with_types(store.folder.table.take(rows), types), history, latest)


def with_estimates(frames: Iterable[pl.DataFrame], imputed: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Every row's frames with the imputed labels. These get columns of their own, so none is imported as true."""
    imputed, start = imputed.rename(dict(zip(imputed.columns, IMPUTED_COLUMNS, strict=True))), 0
    for frame in frames:
        yield frame.rename(make_room(frame.columns, IMPUTED_COLUMNS)).hstack(imputed.slice(start, frame.height))
        start += frame.height


def history_frame(store: EventStore) -> pl.DataFrame:
    """The whole record, a line an entry."""
    entries = store.read("entries")

    def text(name: str) -> pl.Series:
        return pl.Series(name, [getattr(entry, name) for entry in entries], pl.String)

    return pl.DataFrame(
        [
            *map(text, ("at", "kind")),
            pl.Series(ROW_ID, [store.ids.of(e.row) if e.row >= 0 else None for e in entries], pl.String),
            store.task.column([entry.label for entry in entries], "answer"),
            *map(text, ("who", "account", "source", "strategy", "purpose")),
            pl.Series("round", [entry.round for entry in entries], pl.Int64),
            pl.Series("note", list(map(_note, entries)), pl.String),
        ]
    )


def _note(entry: StoredEvent) -> str | None:
    """A person's words as they wrote them, and anything else as JSON."""
    return entry.remark or (json.dumps(entry.note) if entry.note and entry.kind not in ANSWERS else None)


def _deciding(store: EventStore) -> dict[int, StoredEvent]:
    """By row, the latest answer that stands, under the names of all who gave one; or else the entry that holds it."""
    found: dict[int, StoredEvent] = {}
    for entry in store.standing_answers(rulings=True):
        earlier = found[entry.row].who if entry.row in found else None
        found[entry.row] = entry._replace(who=", ".join(filter(None, [earlier, entry.who])) or None)
    return {entry.row: entry for entry in store.held()} | found


def is_label_export(store: EventStore, path: Path) -> bool:
    """Whether a file is what :func:`label_frames` gave, for any project on this table, with no label typed in since."""
    data = store.folder.table.take([0])
    columns, given = _beside(store, [0], data, store.copy_history(), {}).columns, ever_given(store)
    for cells in written_cells(path):
        if cells.columns not in (columns, [*columns, *IMPUTED_COLUMNS]):
            return False
        filled = cells.filter(pl.col(LABEL).is_not_null()).select(ROW_ID, LABEL, STATE_COLUMNS[0])
        for row_id, cell, status in filled.iter_rows():
            if status != _STATES[Status.LABELLED] or not _was_given(store, str(row_id), cell, given):
                raise UnsavedWorkError("holds labels that are not imported yet. Import it first.")
    return True


def is_history_export(store: EventStore, path: Path) -> bool:
    """Whether a file is what :func:`history_frame` gave, with no note typed in since."""
    remarks = {" ".join(entry.remark.split()) for entry in store.read("entries") if entry.remark}
    return all(
        cells.columns == _HISTORY_COLUMNS
        and all(note.startswith("{") or " ".join(note.split()) in remarks for note in cells["note"].drop_nulls())
        for cells in written_cells(path)
    )


def ever_given(store: EventStore) -> set[tuple[int, Any]]:
    """Each row and answer in the record, corrected ones too. A skip is None."""
    given = {(entry.row, entry.label) for entry in store.read("entries") if entry.kind in ("told", "skipped")}
    history = store.copy_history()
    return given | set(history.known.items()) | set(history.labels.items())


def _was_given(store: EventStore, row_id: str, cell: Any, given: set[tuple[int, Any]]) -> bool:
    if store.ids.is_foreign(row_id):
        return True
    label = typed_label(cell, store.task, "The label")
    return (store.ids.row(row_id), label) in given


def _beside(
    store: EventStore, rows: Any, data: pl.DataFrame, history: History, latest: dict[int, StoredEvent]
) -> pl.DataFrame:
    states = [_state(row, history, latest.get(row)) for row in rows]
    return pl.DataFrame(
        [
            pl.Series(ROW_ID, [store.ids.of(row) for row in rows], pl.String),
            *data.rename(make_room(data.columns, [ROW_ID, LABEL, f"{LABEL}_2", *STATE_COLUMNS])),
            store.task.column([history.labels.get(row) for row in rows], LABEL),
            *pl.DataFrame(states, dict.fromkeys(STATE_COLUMNS, pl.String), orient="row"),
        ]
    )


def _state(row: int, history: History, entry: StoredEvent | None) -> tuple[str | None, ...]:
    if entry is None and row not in history.known:
        return _STATES[Status.FREE], None, None, None
    status = Status(history.status[row])
    if status == Status.FREE:
        return _STATES[status], None, None, None
    use = "audit" if history.is_audit(row) else "training"
    return (_STATES[status], use, entry.who, entry.at) if entry else (_STATES[status], use, None, None)
