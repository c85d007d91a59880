"""A project's events, replayed: where each row stands, and every write that needs no features."""

import contextlib
import copy
import datetime
import getpass
import hashlib
import threading
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from fairpick._validation import positions
from fairpick.data.pool import Rows
from fairpick.errors import FairpickError
from fairpick.history import History, Label, Status
from fairpick.models.persistence.skops import unpack_estimator
from fairpick.project.answers import SKIP, Answer, Conflict, WriteResult
from fairpick.project.database import Database, StoredEvent, append, entries_after
from fairpick.project.folder import Folder, serving_lock
from fairpick.project.row_ids import RowIds
from fairpick.project.settings import LEARNER_CHOICES, Settings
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

    Every write is on disk when it returns, whole or not at all. One that is given a ``request`` name happens once,
    however often it is sent. The attributes below are current only inside :meth:`reading` and :meth:`writing`.

    Attributes
    ----------
    entries : list of StoredEvent
    history : History
    choices : dict
        The budget, the target and the rest of what may change, as JSON.
    holders : dict
        For each pending row, the entry that handed it over, oldest first.
    answers : dict
        Each row's answers, oldest first, without those taken back.
    answer_counts : Counter
        By person, how many rows they answered last.
    released_from : dict
        For each row that was released and is free, the entry that had handed it over.
    off_page : int
        How many entries came from elsewhere than the labelling page.
    """

    def __init__(self, path: Path, trusted: Collection[str] = ()) -> None:
        self._database, self._trusted = Database(path), trusted
        self._stored, known = self._database.load()
        self.settings: Settings = self.load("settings")
        self.folder, self.task = Folder(path, self.settings), self.settings.task
        self.ids = RowIds(self.settings.tag, self.settings.n_rows)
        self.entries: list[StoredEvent] = []
        self.history = History(self.settings.n_rows, known)
        self.choices: dict[str, Any] = {
            **{name: getattr(self.settings, name) for name in ("budget", "audit_share", "strategy_name")},
            **{name: self._stored.get(name) for name in (*LEARNER_CHOICES, "audit_share_follows_strategy")},
            "audit_share_since": [0, 0],  # the rows spent, and the audit's among them, when the share was set
        }
        self.holders: dict[int, StoredEvent] = {}
        self.answers: dict[int, list[StoredEvent]] = {}
        self.answer_counts: Counter[str] = Counter()
        self.released_from: dict[int, StoredEvent] = {}
        self.requests: dict[str, StoredEvent] = {}
        self.off_page = 0
        self._lock = threading.RLock()

    def load(self, name: str) -> Any:
        """A new copy of one of the settings that the project was made with."""
        return self.unpack(self._stored[name])

    def unpack(self, stored: Any) -> Any:
        return from_json(stored, partial(unpack_estimator, trusted=self._trusted))

    @cached_property
    def reserved(self) -> np.ndarray:
        return self._database.reserve(self.settings.n_rows)

    @property
    def remaining(self) -> int:
        return max(0, self.choices["budget"] - self.history.spent)

    @contextlib.contextmanager
    def reading(self) -> Iterator["EventStore"]:
        """Catch up with other writers, and keep this process's other threads off."""
        with self._lock:
            with self._database.reading() as connection:
                self._replay(entries_after(connection, len(self.entries)))
            yield self

    @contextlib.contextmanager
    def writing(self, request: str | None = None) -> Iterator[list[StoredEvent]]:
        """Gives a list to fill, while the state is current and no one else can write. The next read replays it."""
        new: list[StoredEvent] = []
        with self._lock, self._database.writing() as connection:
            self._replay(entries_after(connection, len(self.entries)))
            yield new
            if request not in self.requests:
                account, at = _account(), now()
                append(connection, (entry._replace(request=request, account=account, at=at) for entry in new))

    def read(self, attribute: str) -> Any:
        """A shallow copy of an attribute as of now."""
        with self.reading():
            return copy.copy(getattr(self, attribute))

    def copy_history(self) -> History:
        with self.reading():
            events = list(self.history.events)
        return History(self.settings.n_rows, self.history.known, events)

    def held(self, who: str | None = ANYONE) -> list[StoredEvent]:
        held = (entry for entry in self.read("holders").values() if _is(entry.who, who))
        return sorted(held, key=lambda entry: (entry.at, self.lot(entry.row)))

    def standing_answers(self, who: str | None = ANYONE) -> list[StoredEvent]:
        return [given[-1] for given in self.read("answers").values() if given and _is(given[-1].who, who)]

    def answerer(self, row: int) -> str | None:
        """The person whose answer to a row stands."""
        return person(given[-1].who) if (given := self.answers.get(row)) else None

    def answer(
        self, answers: Iterable[Answer], *, replace: bool = True, source: str | None = None, request: str | None = None
    ) -> WriteResult:
        checked, result = self.checked(answers), WriteResult()
        with self.writing(request) as new:
            if request in self.requests:
                return WriteResult(unchanged=len(checked))
            for row, label, who in checked:
                standing = self.history.labels.get(row)
                is_answered = self.history.status[row] in (Status.LABELLED, Status.SKIPPED)
                if is_answered and standing == label:
                    result.unchanged += 1
                elif is_answered and not replace and (standing is not SKIP or self._was_overruled(row, label)):
                    result.conflicts.append(Conflict(row, label, standing))
                else:
                    result.corrected += is_answered
                    result.skipped += not is_answered and label is SKIP
                    result.labelled += not is_answered and label is not SKIP
                    who = who or (self.holders[row].who if row in self.holders else None)
                    new.append(StoredEvent(_kind(label), row, label, who=who, source=source))
        return result

    def undo(self, who: str | None = ANYONE, *, request: str | None = None) -> int | None:
        with self.writing(request) as new:
            if request in self.requests:
                return self.requests[request].row
            standing = (given for given in reversed(self.answers.values()) if given and _is(given[-1].who, who))
            if (given := next(standing, None)) is None:
                return None
            row = given[-1].row
            if len(given) > 1:
                new.append(StoredEvent(given[-2].kind, row, given[-2].label, who=given[-2].who, source=_UNDO))
            elif row in self.history.known and row not in self.history.asks:
                new.append(StoredEvent("told", row, self.history.known[row], source=_UNDO))
            else:
                new.append(StoredEvent("retracted", row, who=given[-1].who, source=_UNDO))
        return row

    def hand_over(self, kind: str, rows: Any, who: str | None, held_by: str | None) -> Rows:
        rows = dict.fromkeys(self.positions(rows))
        with self.writing() as new:
            new += [
                StoredEvent(kind, r, who=who) for r in rows if r in self.holders and _is(self.holders[r].who, held_by)
            ]
        return np.array([entry.row for entry in new], np.intp)

    def checked(self, answers: Iterable[Answer]) -> list[Answer]:
        answers = list(answers)
        by_row: dict[int, Answer] = {}
        for row, (_, label, who) in zip(self.positions([answer.row for answer in answers]), answers, strict=True):
            label = SKIP if label is SKIP else self.task.label(label, f"Row {self.ids.of(row)}")
            if by_row.setdefault(row, Answer(row, label, labeller(who))).label != label:
                raise FairpickError(f"Row {self.ids.of(row)} is given two different answers.")
        return list(by_row.values())

    def _was_overruled(self, row: int, label: Label | None) -> bool:
        """Whether a skipped row was skipped on second thoughts: by a correction, or after it had this label."""
        given = self.answers[row]
        return given[-1].source == CORRECTION or label in (self.history.known.get(row), *(e.label for e in given))

    def positions(self, rows: Any) -> list[int]:
        return positions(rows, self.settings.n_rows)

    def lot(self, row: int) -> bytes:
        """A fixed random order of rows, which says nothing of how they were picked."""
        return hashlib.blake2b(f"{self.settings.seed} {row}".encode(), digest_size=8).digest()

    def _replay(self, entries: list[StoredEvent]) -> None:
        for entry in entries:
            self.entries.append(entry)
            self.off_page += not is_from_page(entry)
            if entry.request is not None:
                self.requests[entry.request] = entry
            if entry.kind == "changed":
                self.choices.update(entry.note or {})
                continue
            if entry.kind != "assigned":
                self.history.extend([entry.event()])
            self.released_from.pop(entry.row, None)
            if (holder := self.holders.pop(entry.row, None)) and entry.kind == "released":
                self.released_from[entry.row] = holder
            self.answer_counts[self.answerer(entry.row) or ""] -= 1
            if entry.kind in ("asked", "assigned", "retracted"):
                self.holders[entry.row] = entry
            given = self.answers.pop(entry.row, [])
            if entry.kind in _ANSWERS:
                self.answers[entry.row] = given[:-1] if entry.source == _UNDO else [*given, entry]
                if entry.source == _UNDO:  # the restored answer goes back to its place in the order of acts
                    self.answers = dict(sorted(self.answers.items(), key=lambda item: [e.at for e in item[1][-1:]]))
            self.answer_counts[self.answerer(entry.row) or ""] += 1


def labeller(name: str | None) -> str | None:
    """A labeller's name, tidied."""
    name = " ".join(str(name or "").split())
    if len(name) > MAX_NAME_CHARACTERS or not name.replace("\u200c", "").replace("\u200d", "").isprintable():
        raise FairpickError(f"A labeller's name has at most {MAX_NAME_CHARACTERS} printable characters.")
    return name or None


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="microseconds")


def _is(name: str | None, wanted: str | None) -> bool:
    return wanted is ANYONE or person(name) == person(" ".join((wanted or "").split()))


def _kind(label: Label | None) -> str:
    return "skipped" if label is SKIP else "told"


def _account() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return None


def is_from_page(entry: StoredEvent) -> bool:
    return (entry.request or "").startswith(f"{PAGE}:")


def release_orphans(store: EventStore) -> None:
    """Release the rows that were on screen when a server was killed, unless one is running again."""
    if any(map(is_from_page, store.held())):
        with serving_lock(store.folder.path, wait=0) as is_unserved:
            if is_unserved:
                store.hand_over("released", [entry.row for entry in store.held() if is_from_page(entry)], None, ANYONE)


def person(name: str | None) -> str:
    """What the spellings of one labeller's name have in common."""
    return (name or "").casefold()
