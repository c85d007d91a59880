"""A project's SQLite file: its format version, its settings, and the append-only record."""

import contextlib
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from fairpick.errors import FairpickError
from fairpick.history import Event
from fairpick.migrations.projects import format_of, in_current_format, migrate
from fairpick.serialization import VERSION

FILE_NAME = "project.sqlite"
_APPLICATION = int.from_bytes(b"fpck")
_WAIT_SECONDS = 60  # a judgement: writes take well under a second, so a longer wait means a stuck program


class StoredEvent(NamedTuple):
    """One line of the record.

    Attributes
    ----------
    kind : str
        "asked", "told", "skipped", "released" or "retracted", as in a learner's history; "assigned" when a pending
        row passes to another labeller; "undone" when an answer is taken back from a row that has several; "doubted"
        when a review lists a row; "noted" for a note that came with no answer to store.
        With row -1: "changed", when the ``note`` sets a target or other choice; "discarded"
        and "restored", when it names a labeller; "added", when rows join the pool.
    row, label, round, purpose, note
        As in the learner's events. An answer's purpose may be "opinion" or "ruling", and its note may hold a "text".
    strategy : str
        Of an ask: what picked the row.
    who : str
        The labeller who was asked, or who answered, if named.
    source : str
        The file or the action that the entry came from.
    request : str
        The caller's name for the write, by which a retry is known.
    account : str
        The login of the process that wrote it.
    at : str
        When, in UTC and ISO 8601. The entries of one write share it.
    """

    kind: str
    row: int
    label: Any = None
    round: int | None = None
    purpose: Any = None
    note: Mapping[str, Any] | None = None
    strategy: str | None = None
    who: str | None = None
    source: str | None = None
    request: str | None = None
    account: str | None = None
    at: str = ""

    @classmethod
    def of(cls, event: Event, **more: Any) -> "StoredEvent":
        return cls(event.kind, event.row, event.label, event.round, event.purpose, event.note, **more)

    @property
    def remark(self) -> str | None:
        """What a person wrote beside an answer."""
        return (self.note or {}).get("text")

    def event(self) -> Event:
        return Event(*self[:6])  # type: ignore[arg-type]


# Rows join the pool in runs. Each keeps its own reserve, as packed bits, so that later rows never change it.
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {VERSION};
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE known (row INTEGER PRIMARY KEY, label TEXT NOT NULL);
CREATE TABLE runs (start INTEGER PRIMARY KEY, n_rows INTEGER NOT NULL, reserved BLOB NOT NULL);
CREATE TABLE record (
    number INTEGER PRIMARY KEY, kind TEXT NOT NULL, row INTEGER NOT NULL, label TEXT, round INTEGER, purpose TEXT,
    note TEXT, strategy TEXT, who TEXT, source TEXT, request TEXT, account TEXT, at TEXT NOT NULL
);
CREATE TRIGGER no_update BEFORE UPDATE ON record BEGIN SELECT RAISE(ABORT, 'the record is append-only'); END;
CREATE TRIGGER no_delete BEFORE DELETE ON record BEGIN SELECT RAISE(ABORT, 'the record is append-only'); END;
"""
_COLUMNS = ", ".join(StoredEvent._fields)


class Database:
    """The file in ``folder``. Each use has a connection of its own, so threads and forks need no care.

    It keeps SQLite's rollback journal: unlike a write-ahead log, that lets a project be read on a full or read-only
    disk, and leaves everything in the one file.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder.absolute() / FILE_NAME

    def create(self, settings: Mapping[str, Any], known: Mapping[int, Any], reserved: NDArray[np.bool_]) -> None:
        self.path.touch()
        with self.reading() as database:
            database.executescript(f"BEGIN; {_SCHEMA} COMMIT;")
        with self.writing() as database:
            store_run(database, 0, settings, known, reserved)

    def load(self) -> tuple[dict[str, Any], dict[int, Any]]:
        """The settings and the labels that were known at the start. An older file is migrated, if it can be written."""
        with self.reading() as database:
            if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
                raise FairpickError(f"{self.path} is not the record of a fairpick project. Restore it from a copy.")
            if not 1 <= (version := format_of(database)) <= VERSION:
                raise FairpickError(
                    f"{self.path.parent} is a project of format {version}, and this release reads format {VERSION}. "
                    "Upgrade fairpick."
                )
        if version < VERSION:
            with contextlib.suppress(FairpickError), self.writing():
                pass
        with self.reading() as file, in_current_format(file) as database:
            settings = {name: json.loads(value) for name, value in database.execute("SELECT * FROM settings")}
            known = database.execute("SELECT * FROM known ORDER BY row").fetchall()
        labels = json.loads(f"[{','.join(label for _, label in known)}]")
        return settings, dict(zip((row for row, _ in known), labels, strict=True))

    def reserve(self, n_rows: int) -> NDArray[np.bool_]:
        """For each of the pool's first ``n_rows`` rows, whether it is set aside for the audit."""
        with self.reading() as file, in_current_format(file) as database:
            runs = database.execute("SELECT n_rows, reserved FROM runs ORDER BY start").fetchall()
        return np.concatenate([np.unpackbits(np.frombuffer(bits, np.uint8), count=n) for n, bits in runs])[:n_rows] > 0

    @contextlib.contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        try:
            database = sqlite3.connect(_uri(self.path), timeout=_WAIT_SECONDS, isolation_level=None, uri=True)
            with contextlib.closing(database):
                yield database
        except sqlite3.Error as error:
            raise FairpickError(f"Cannot use {self.path}: {error}. {_remedy(error)}") from error

    @contextlib.contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction that no other writer overlaps. Once the block ends it is on disk; on an error, none of it."""
        with self.reading() as database:
            database.executescript("PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; BEGIN IMMEDIATE;")
            if format_of(database) < VERSION:
                migrate(database)
            yield database
            database.execute("COMMIT")


def store_run(
    database: sqlite3.Connection,
    start: int,
    settings: Mapping[str, Any],
    known: Mapping[int, Any],
    reserved: NDArray[np.bool_],
) -> None:
    """Enter a run of rows, with the settings that hold from then on."""
    for table, values in (("settings", settings), ("known", known)):
        pairs = ((key, json.dumps(value)) for key, value in values.items())
        database.executemany(f"REPLACE INTO {table} VALUES (?, ?)", pairs)
    database.execute("INSERT INTO runs VALUES (?, ?, ?)", (start, len(reserved), np.packbits(reserved).tobytes()))


def _uri(path: PurePath) -> str:
    """All of the path is escaped: SQLite would take the server of a Windows share for a host, and refuse it."""
    return f"file:{quote(os.fsencode(path), safe='')}?mode=rw"


def entries_after(database: sqlite3.Connection, count: int) -> list[StoredEvent]:
    found = database.execute(f"SELECT {_COLUMNS} FROM record WHERE number > ? ORDER BY number", [count])
    return [_converted(StoredEvent(*fields), json.loads) for fields in found]


def append(database: sqlite3.Connection, entries: Iterable[StoredEvent]) -> None:
    statement = f"INSERT INTO record ({_COLUMNS}) VALUES ({', '.join('?' * len(StoredEvent._fields))})"
    database.executemany(statement, (_converted(entry, _as_json) for entry in entries))


def _as_json(value: Any) -> str:
    return json.dumps(value, default=lambda array: array.tolist())


def _converted(entry: StoredEvent, convert: Any) -> StoredEvent:
    label, note = (None if value is None else convert(value) for value in (entry.label, entry.note))
    return entry._replace(label=label, note=note)


def _remedy(error: sqlite3.Error) -> str:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return "The file is damaged: restore it from a copy."
    if name.startswith("SQLITE_BUSY"):
        return "Nothing was changed. Close the program that holds the file, and try again."
    return "Nothing was changed. Check that the disk has room and that you may write there, and try again."
