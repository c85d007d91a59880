"""A project's events, replayed: where each row stands, and every write that needs no features."""

import contextlib
import datetime
import getpass
import hashlib
import os
import threading
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fairpick._validation import positions
from fairpick.data.labels import told_labels
from fairpick.data.pool import Rows
from fairpick.errors import FairpickError
from fairpick.history import History, Label, Status
from fairpick.models.persistence.skops import unpack_estimator
from fairpick.project.answers import SKIP, Answer, Conflict, WriteResult
from fairpick.project.database import Database, StoredEvent, append, entries_after
from fairpick.project.folder import serving_lock
from fairpick.project.row_ids import RowIds
from fairpick.project.settings import Settings
from fairpick.serialization import from_json

ANYONE: Any = object()
"""In place of a labeller's name: whoever it is. None means that no name was given."""

MAX_NAME_CHARACTERS = 100
CORRECTION, _UNDO = "correction", "undo"  # sources
_ANSWERS = ("told", "skipped")

PAGE = "page"
"""The source of the entries that the page writes, and the start of their request names."""


class EventStore:
    """A project's record, replayed. Any number of threads and processes may use one project at once.

    Every read first catches up with other writers. Every write is on disk when it returns, whole or not at all.
    A write that is given a ``request`` name happens once, however often it is sent.
    """

    def __init__(self, path: str | os.PathLike[str], *, trusted: Collection[str] = ()) -> None:
        self.name = os.fspath(path)
        self.path = Path(path).expanduser().absolute()
        self._record = Database(self.path)
        if not self._record.path.is_file():
            raise FairpickError(f"There is no project in {path}. Name its folder, or make one with `fairpick init`.")
        self._stored, known = self._record.load()
        self._trusted = trusted
        self.settings: Settings = self._load("settings")
        self.task = self.settings.task
        self.ids = RowIds(self.settings.tag, self.settings.n_rows)
        self._lock = threading.RLock()
        self._entries: list[StoredEvent] = []
        self._ledger = History(self.settings.n_rows, known)
        self._changes: dict[str, Any] = {}  # to the settings
        self._holders: dict[int, StoredEvent] = {}  # of each pending row
        self._answers: dict[int, list[StoredEvent]] = {}  # of each row, oldest first, without those taken back
        self._requests: dict[str, StoredEvent] = {}

    @property
    def revision(self) -> int:
        """The length of the record. It changes exactly when something has happened."""
        with self._current():
            return len(self._entries)

    @property
    def budget(self) -> int:
        with self._current():
            return self._budget

    @property
    def remaining(self) -> int:
        """How many more rows the budget allows."""
        with self._current():
            return max(0, self._budget - self._ledger.spent)

    @property
    def labels(self) -> dict[int, Label]:
        """The current label of each labelled row, by position."""
        with self._current():
            return dict(self._ledger.labels)

    @property
    def pending(self) -> Rows:
        """Rows that were asked for and not yet answered, in the order in which to show them."""
        return np.array([entry.row for entry in self.held()], np.intp)

    def entries(self) -> list[StoredEvent]:
        """The whole record, in order."""
        with self._current():
            return list(self._entries)

    def ledger(self) -> History:
        """A copy of where each row stands now."""
        with self._current():
            events = list(self._ledger.events)
        return History(self.settings.n_rows, self._ledger.known, events)

    def held(self, who: str | None = ANYONE) -> list[StoredEvent]:
        """For each pending row of ``who``, the entry that handed it over: oldest batch first, shuffled within it."""
        with self._current():
            held = [entry for entry in self._holders.values() if _is(entry.who, who)]
        return sorted(held, key=lambda entry: (entry.at, self._lot(entry.row)))

    def answers(self, who: str | None = ANYONE) -> list[StoredEvent]:
        """The standing answer of each row that ``who`` answered last, oldest first. A skip has the label None."""
        with self._current():
            return [given[-1] for given in self._answers.values() if given and _is(given[-1].who, who)]

    def tell(self, rows: Any, labels: Any, *, who: str | None = None, request: str | None = None) -> WriteResult:
        """Store labels for any rows. Telling a row again corrects it. If one label is refused, none is stored."""
        told = told_labels(self._positions(rows), labels, self.task, None)
        return self.answer([Answer(row, label, who) for row, label in told.items()], request=request)

    def skip(self, rows: Any, *, who: str | None = None, request: str | None = None) -> WriteResult:
        """Mark rows whose label cannot be determined. They count against the budget, and are not offered again."""
        return self.answer([Answer(row, SKIP, who) for row in self._positions(rows)], request=request)

    def answer(
        self, answers: Iterable[Answer], *, replace: bool = True, source: str | None = None, request: str | None = None
    ) -> WriteResult:
        """Store labels and skips in one write. An answer with no name is credited to the row's holder.

        Without ``replace``, an answer that differs from the standing one is only listed. A label still takes the
        place of a skip, unless the skip came on second thoughts.
        """
        checked, receipt = self._checked(answers), WriteResult()
        with self._writing(request) as new:
            if request in self._requests:
                return WriteResult(unchanged=len(checked))
            for row, label, who in checked:
                standing = self._ledger.labels.get(row)
                is_answered = self._ledger.status[row] in (Status.LABELLED, Status.SKIPPED)
                if is_answered and standing == label:
                    receipt.unchanged += 1
                elif is_answered and not replace and (standing is not SKIP or self._was_overruled(row, label)):
                    receipt.conflicts.append(Conflict(row, label, standing))
                else:
                    receipt.corrected += is_answered
                    receipt.skipped += not is_answered and label is SKIP
                    receipt.labelled += not is_answered and label is not SKIP
                    who = who or (self._holders[row].who if row in self._holders else None)
                    new.append(StoredEvent(_kind(label), row, label, who=who, source=source))
        return receipt

    def retract(self, rows: Any, *, who: str | None = None, request: str | None = None) -> None:
        """Take labels or skips back: the rows are pending again, held by ``who``."""
        rows, who = self._positions(rows), labeller(who)
        with self._writing(request) as new:
            new += [StoredEvent.of(event, who=who) for event in self._ledger.to_retract(rows)]

    def undo(self, who: str | None = ANYONE, *, request: str | None = None) -> int | None:
        """Take back the latest standing answer of ``who``, and return its row; None if there is none.

        The row gets its earlier answer again, or else is pending and held by the same labeller.
        """
        with self._writing(request) as new:
            if request in self._requests:
                return self._requests[request].row
            standing = (given for given in reversed(self._answers.values()) if given and _is(given[-1].who, who))
            if (given := next(standing, None)) is None:
                return None
            row = given[-1].row
            if len(given) > 1:
                new.append(StoredEvent(given[-2].kind, row, given[-2].label, who=given[-2].who, source=_UNDO))
            elif row in self._ledger.known and row not in self._ledger.asks:
                new.append(StoredEvent("told", row, self._ledger.known[row], source=_UNDO))
            else:
                new.append(StoredEvent("retracted", row, who=given[-1].who, source=_UNDO))
        return row

    def assign(self, rows: Any, who: str | None, *, held_by: str | None = ANYONE) -> Rows:
        """Hand to ``who`` those of ``rows`` that are pending and held by ``held_by``, and return them."""
        return self._hand_over("assigned", rows, labeller(who), held_by)

    def release(self, rows: Any, *, held_by: str | None = ANYONE) -> Rows:
        """Return to the pool, and to the budget, those of ``rows`` that are pending and held by ``held_by``."""
        return self._hand_over("released", rows, None, held_by)

    @property
    def _budget(self) -> int:
        return self._changes.get("budget", self.settings.budget)

    def _load(self, name: str) -> Any:
        return from_json(self._stored[name], partial(unpack_estimator, trusted=self._trusted))

    def _hand_over(self, kind: str, rows: Any, who: str | None, held_by: str | None) -> Rows:
        rows = dict.fromkeys(self._positions(rows))
        with self._writing() as new:
            new += [
                StoredEvent(kind, r, who=who) for r in rows if r in self._holders and _is(self._holders[r].who, held_by)
            ]
        return np.array([entry.row for entry in new], np.intp)

    def _checked(self, answers: Iterable[Answer]) -> list[Answer]:
        answers = list(answers)
        by_row: dict[int, Answer] = {}
        for row, (_, label, who) in zip(self._positions([answer.row for answer in answers]), answers, strict=True):
            label = SKIP if label is SKIP else self.task.label(label, f"Row {self.ids.of(row)}")
            if by_row.setdefault(row, Answer(row, label, labeller(who))).label != label:
                raise FairpickError(f"Row {self.ids.of(row)} is given two different answers.")
        return list(by_row.values())

    def _was_overruled(self, row: int, label: Label | None) -> bool:
        """Whether a skipped row was skipped on second thoughts: by a correction, or after it had this label."""
        given = self._answers[row]
        return given[-1].source == CORRECTION or label in (self._ledger.known.get(row), *(e.label for e in given))

    def _positions(self, rows: Any) -> list[int]:
        return positions(rows, self.settings.n_rows)

    def _lot(self, row: int) -> bytes:
        """A fixed random order of rows, which says nothing of how they were picked."""
        return hashlib.blake2b(f"{self.settings.seed} {row}".encode(), digest_size=8).digest()

    @contextlib.contextmanager
    def _current(self) -> Iterator[None]:
        with self._lock:
            with self._record.reading() as database:
                self._replay(entries_after(database, len(self._entries)))
            yield

    @contextlib.contextmanager
    def _writing(self, request: str | None = None) -> Iterator[list[StoredEvent]]:
        """Gives a list to fill, while the state is current and no one else can write. The next read replays it."""
        new: list[StoredEvent] = []
        with self._lock, self._record.writing() as database:
            self._replay(entries_after(database, len(self._entries)))
            yield new
            if request not in self._requests:
                account, at = _account(), now()
                append(database, (entry._replace(request=request, account=account, at=at) for entry in new))

    def _replay(self, entries: list[StoredEvent]) -> None:
        for entry in entries:
            self._entries.append(entry)
            if entry.request is not None:
                self._requests[entry.request] = entry
            if entry.kind == "changed":
                self._changes.update(entry.note or {})
                continue
            if entry.kind != "assigned":
                self._ledger.extend([entry.event()])
            self._holders.pop(entry.row, None)
            if entry.kind in ("asked", "assigned", "retracted"):
                self._holders[entry.row] = entry
            given = self._answers.pop(entry.row, [])
            if entry.kind in _ANSWERS:
                self._answers[entry.row] = given[:-1] if entry.source == _UNDO else [*given, entry]


def labeller(name: str | None) -> str | None:
    """A labeller's name, tidied."""
    name = " ".join(str(name or "").split())
    if len(name) > MAX_NAME_CHARACTERS or not name.replace("\u200c", "").replace("\u200d", "").isprintable():
        raise FairpickError(f"A labeller's name has at most {MAX_NAME_CHARACTERS} printable characters.")
    return name or None


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="microseconds")


def _is(name: str | None, wanted: str | None) -> bool:
    return wanted is ANYONE or (name or "").casefold() == " ".join((wanted or "").split()).casefold()


def _kind(label: Label | None) -> str:
    return "skipped" if label is SKIP else "told"


def _account() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return None


def is_from_page(entry: StoredEvent) -> bool:
    return (entry.request or "").startswith(f"{PAGE}:")


def release_orphans(logbook: EventStore) -> None:
    """Release the rows that were on screen when a server was killed, unless one is running again."""
    if any(map(is_from_page, logbook.held())):
        with serving_lock(logbook.path, wait=0) as is_unserved:
            if is_unserved:
                logbook.release([entry.row for entry in logbook.held() if is_from_page(entry)])
