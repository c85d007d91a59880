"""A project's events, replayed: where each row stands, and every write that needs no features."""

import contextlib
import copy
import datetime
import getpass
import hashlib
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache, cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from fairpick._validation import positions
from fairpick.data.pool import Rows
from fairpick.errors import FairpickError
from fairpick.history import Event, History, Label, Status, added
from fairpick.metrics.agreement import tolerance
from fairpick.migrations.records import upgraded
from fairpick.persistence.skops import pack_estimator, unpack_estimator
from fairpick.project.answers import SKIP, Answer, Conflict, WriteResult
from fairpick.project.credit import USER, Handouts
from fairpick.project.database import Database, StoredEvent, append, entries_after, store_run
from fairpick.project.folder import Folder, one_server
from fairpick.project.record import OPINION, RULING, UNDO, Record, person
from fairpick.project.row_ids import RowIds
from fairpick.project.settings import LEARNER_CHOICES, Settings
from fairpick.serialization import from_json, to_json

ANYONE: Any = object()
"""In place of a labeller's name: whoever it is. None means that no name was given."""

MAX_NAME_CHARACTERS, MAX_NOTE_CHARACTERS = 100, 2000  # judgements: any real name, and about a page
CORRECTION, REVIEW = "correction", "review"  # sources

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
    record : Record
    off_page : int
        How many entries came from elsewhere than the labelling page.
    """

    def __init__(self, path: Path, trusted: Collection[str] = ()) -> None:
        self._database, self._trusted = Database(path), trusted
        runs, known = self._load_pool()
        self.task = self.settings.task
        self.entries: list[StoredEvent] = []
        self.history = History(self.settings.n_rows, known, runs)
        self.record = Record(self.history)
        self.choices: dict[str, Any] = {
            "overlap": self._stored.get("overlap", 0.0),
            "guide": self._stored.get("guide"),
            **{name: getattr(self.settings, name) for name in ("budget", "audit_share", "strategy_name")},
            **{name: self._stored.get(name) for name in (*LEARNER_CHOICES, "audit_share_follows_strategy")},
            "audit_share_since": [0, 0],  # the rows spent, and the audit's among them, when the share was set
        }
        self.requests: dict[str, StoredEvent] = {}
        self.off_page = 0
        self._lock = threading.RLock()

    def _load_pool(self) -> tuple[list[Event], dict[int, Label]]:
        """Open the pool as it is now. Gives an event for each run that was added, and the known labels."""
        self._stored, known = self._database.load()
        self.settings: Settings = self.load("settings")
        self.folder = Folder(self._database.path.parent, self.settings)
        self.ids = RowIds(self.settings.tag, self.settings.n_rows)
        vars(self).pop("reserved", None)
        rows, edges = list(known), [*self.settings.later_runs, self.settings.n_rows]
        spans = zip(pairwise(edges), pairwise(np.searchsorted(rows, edges)), strict=True)
        return [added(*span, {row: known[row] for row in rows[slice(*own)]}) for span, own in spans], known

    def add_run(self, settings: Settings, known: dict[int, Label], reserved: np.ndarray, source: str | None) -> None:
        """Make rows whose files are written part of the pool."""
        start, stored = settings.later_runs[-1], {"settings": to_json(settings, pack_estimator)}
        note = {"start": start, "rows": len(reserved)}
        with self._database.writing() as connection:
            store_run(connection, start, stored, known, reserved)
            append(connection, [StoredEvent("added", -1, note=note, source=source, account=login(), at=now())])

    def state(self) -> tuple[Folder, np.ndarray, History]:
        """The pool, its reserve and a copy of its history, all of one moment."""
        with self._lock:
            history = self.copy_history()  # first, since it catches up with any rows that were added
            return self.folder, self.reserved, history

    def current(self) -> "EventStore":
        """This store, once it knows of the rows that others have added."""
        with self.reading():
            return self

    def load(self, name: str) -> Any:
        """A new copy of one of the settings that the project was made with."""
        return self.unpack(self._stored[name])

    def unpack(self, stored: Any) -> Any:
        # The record is never rewritten, so a change in it may still name a strategy as an earlier format did.
        return from_json(upgraded(stored), partial(unpack_estimator, trusted=self._trusted))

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
                account, at = login(), now()
                append(connection, (entry._replace(request=request, account=account, at=at) for entry in new))

    def read(self, attribute: str) -> Any:
        """A shallow copy of an attribute as of now."""
        with self.reading():
            return copy.copy(getattr(self, attribute))

    def copy_history(self) -> History:
        with self.reading():
            n_rows, known, events = self.settings.n_rows, dict(self.history.known), list(self.history.events)
        return History(n_rows, known, events)

    def held(self, who: str | None = ANYONE) -> list[StoredEvent]:
        with self.reading():
            held = [entry for entry in self.record.holders.values() if _is(entry.who, who)]
        return sorted(held, key=lambda entry: (entry.at, self.lot(entry.row)))

    def standing_answers(self, who: str | None = ANYONE, *, rulings: bool = False) -> list[StoredEvent]:
        """Oldest first. The last is what :meth:`undo` takes back."""
        with self.reading():
            return list(self._latest_first(who, rulings))[::-1]

    def _latest_first(self, who: str | None, rulings: bool) -> Iterator[StoredEvent]:
        return (e for e in self.record.latest_first() if _is(e.who, who) and (rulings or e.purpose != RULING))

    def answer(
        self,
        answers: Iterable[Answer],
        *,
        replace: bool = True,
        overrule: bool = False,
        source: str | None = None,
        request: str | None = None,
        users: Mapping[tuple[int, str], str] | None = None,
    ) -> WriteResult:
        """With ``replace``, an answer may correct the same person's. With ``overrule``, it may overrule anyone's.

        ``users`` has, by row and person, what a file called them.
        """
        checked, result = self.checked(answers), WriteResult()
        counts = Counter(answer.row for answer in checked)
        with self.writing(request) as new:
            if request in self.requests:
                return WriteResult(unchanged=len(checked))
            limit, started = self.tolerance(checked), set[int]()
            nameless = {answer.row for answer in checked if not answer.who}
            handouts = cache(partial(Handouts, self.record, self.entries))
            for answer in checked:
                is_sole = counts[answer.row] == 1
                if not answer.who:
                    answer = answer._replace(who=self._presumed(answer, overrule, source, nameless, handouts))
                user = (users or {}).get((answer.row, person(answer.who)))
                for purpose in self._purposes(answer, replace, overrule and is_sole, answer.row in started, result):
                    entry = self.entry(answer, purpose, source, limit)
                    new.append(entry._replace(note={**(entry.note or {}), USER: user}) if user else entry)
                started.add(answer.row)
            self.refuse_discarded(entry.who for entry in new)
        with self.reading():
            result.disputed = [row for row in counts if self.history.status[row] == Status.DISPUTED]
        return result

    def _presumed(
        self, answer: Answer, overrule: bool, source: str | None, rows: set[int], handouts: Callable[[], Handouts]
    ) -> str | None:
        """Who gave an answer that has no name: the row's holder, unless the owner speaks, or a file comes again."""
        given = self.record.given(answer.row)
        is_again = source is not None and any((e.source, e.label) == (source, answer.label) for e in given)
        if is_again or (overrule and self.record.standing(answer.row)):
            return None
        held = self.record.held_by(answer.row)
        if held and answer.row in self.record.repeated and source != CORRECTION:
            return handouts().holder(answer.row, rows)
        return next((entry.who for entry in held.values()), None)

    def remarks(self) -> set[tuple[int, str]]:
        """Each row and note in the record."""
        with self.reading():
            return {(entry.row, entry.remark) for entry in self.entries if entry.remark}

    def keep_notes(self, notes: list[Answer], source: str) -> list[int]:
        """Store those of some checked notes that no answer has brought into the record, and return their rows."""
        kept = self.remarks() if notes else set()
        if not (notes := [each for each in notes if (each.row, each.note) not in kept]):
            return []
        with self.writing() as new:
            for row, _, who, text in notes:
                holders = [entry.who for entry in self.record.held_by(row).values()]
                who = who or (holders[0] if len(holders) == 1 else None)
                new.append(StoredEvent("noted", row, note={"text": text}, who=who, source=source))
        return list(dict.fromkeys(each.row for each in notes))

    def _purposes(
        self, answer: Answer, replace: bool, overrule: bool, is_started: bool, result: WriteResult
    ) -> list[str | None]:
        """The purposes under which to store an answer, if any. It is counted in ``result``."""
        record, (row, label, who, note) = self.record, answer
        me, annotations, ruling = person(who), record.annotations(row), record.ruling(row)
        own, status, current = annotations.get(me), self.history.status[row], self.history.labels.get(row)
        is_answered = status not in (Status.FREE, Status.PENDING)
        is_current = is_answered and status != Status.DISPUTED and current == label
        beside = OPINION if row in record.shared or is_started else None
        if not is_answered and own is None and not is_started:
            result.skipped += label is SKIP
            result.labelled += label is not SKIP
            return [beside]
        # Without a name on both answers, nothing says that they are two people's.
        has_ruled = ruling is not None and person(ruling.who) == me
        is_another = me and (is_started or me in record.held_by(row) or (annotations.keys() - {""} and not has_ruled))
        if own is None and is_another and (me in record.held_by(row) or not overrule):
            result.second += 1
            return [OPINION, RULING] if overrule and not is_current else [OPINION]
        is_repeat = own is not None and own.label == label and bool(me) and not has_ruled
        if (is_current and (overrule or own is None or not me or has_ruled)) or (is_repeat and not overrule):
            result.unchanged += 1
            return [beside] if is_repeat and own and note and note != own.remark else []
        standing = own.label if own is not None and me and not has_ruled else current
        if not replace and (standing is not SKIP or status == Status.DISPUTED or self._was_overruled(row, label)):
            result.conflicts.append(Conflict(row, label, standing))
            return []
        result.corrected += 1
        is_alone = ruling is None and annotations.keys() <= {me}
        is_own = is_alone or (own is not None and me and not overrule and not has_ruled)
        return [beside if is_own else RULING]

    def entry(self, answer: Answer, purpose: str | None, source: str | None, limit: float | None) -> StoredEvent:
        """An answer as it is stored. An opinion keeps the tolerance of its time, so that disputes never come and go."""
        note: dict[str, Any] = {"text": answer.note} if answer.note else {}
        note |= {"tolerance": limit} if purpose == OPINION and limit is not None else {}
        kind = "skipped" if answer.label is SKIP else "told"
        return StoredEvent(kind, answer.row, answer.label, None, purpose, note or None, who=answer.who, source=source)

    def ask_entry(self, event: Event, who: str | None, source: str | None = None) -> StoredEvent:
        """A learner's ask as it is stored."""
        strategy = "audit" if event.purpose == "audit" else self.choices["strategy_name"]
        return StoredEvent.of(event, who=who, strategy=strategy, source=source)

    def tolerance(self, coming: list[Answer]) -> float | None:
        """For numbers, by the labels so far and those ``coming``."""
        if not self.task.regression:
            return None
        return tolerance([*self.history.labels.values(), *(a.label for a in coming if a.label is not SKIP)])

    def settle(self, answers: Iterable[Answer], *, replace: bool = True, source: str = REVIEW) -> WriteResult:
        """Rule on rows. To confirm a label is a ruling too. Without ``replace``, an earlier ruling stands."""
        checked, result = self.checked(answers), WriteResult()
        with self.writing() as new:
            for answer in checked:
                row, ruling = answer.row, self.record.ruling(answer.row)
                if self.history.status[row] in (Status.FREE, Status.PENDING):
                    raise FairpickError(f"Row {self.ids.of(row)} has no answer in use, so there is nothing to settle.")
                if ruling is not None and ruling.label == answer.label:
                    result.unchanged += 1
                elif ruling is not None and not replace:
                    result.conflicts.append(Conflict(row, answer.label, ruling.label))
                else:
                    result.settled += 1
                    new.append(self.entry(answer._replace(who=answer.who or login()), RULING, source, None))
            self.refuse_discarded(entry.who for entry in new)
        return result

    def unsettle(self, rows: Any, who: str | None) -> Rows:
        rows, note = dict.fromkeys(self.positions(rows)), {"by": labeller(who) or login()}
        with self.writing() as new:
            new += [_undoing(ruling)._replace(note=note) for ruling in filter(None, map(self.record.ruling, rows))]
        return np.array([entry.row for entry in new], np.intp)

    def discard(self, name: str, who: str | None, undo: bool) -> int:
        """Take a labeller's answers out of use, or put them back, and return how many rows they answered."""
        me, who = person(labeller(name)), labeller(who) or login()
        with self.writing() as new:
            given = [entry for row in self.record.answers for entry in self.record.given(row) if entry.who]
            if not (own := [entry for entry in given if person(entry.who) == me]):
                names = ", ".join(sorted({repr(entry.who) for entry in given})) or "nobody"
                raise FairpickError(f"No answer is by {name!r}. So far they are by {names}.")
            if undo == (me in self.record.discarded):
                new.append(StoredEvent("restored" if undo else "discarded", -1, note={"labeller": own[0].who}, who=who))
                new += [ending(entry) for entry in self.record.holders.values() if person(entry.who) == me]
        return len({entry.row for entry in own})

    def refuse_discarded(self, names: Iterable[str | None]) -> None:
        for name in names:
            if person(name) in self.record.discarded:
                raise FairpickError(
                    f"The answers of {name} were discarded, so no more are accepted. The project's owner can change "
                    "that with `fairpick discard --undo`."
                )

    def undo(self, who: str | None = ANYONE, *, request: str | None = None, rulings: bool = False) -> int | None:
        with self.writing(request) as new:
            if request in self.requests:
                return self.requests[request].row
            if (latest := next(self._latest_first(who, rulings), None)) is None:
                return None
            row, given = latest.row, self.record.given(latest.row)
            if row in self.record.shared:
                new.append(_undoing(latest))
            elif len(given) > 1:
                new.append(StoredEvent(given[-2].kind, row, given[-2].label, who=given[-2].who, source=UNDO))
            elif row in self.history.known and row not in self.history.asks:
                new.append(StoredEvent("told", row, self.history.known[row], source=UNDO))
            else:
                new.append(StoredEvent("retracted", row, who=latest.who, source=UNDO))
        return row

    def hand_over(self, kind: str, rows: Any, who: str | None, held_by: str | None) -> Rows:
        rows = dict.fromkeys(self.positions(rows))
        with self.writing() as new:
            self.refuse_discarded([who])
            for row in rows:
                held = [entry for entry in self.record.held_by(row).values() if _is(entry.who, held_by)]
                if kind == "assigned":  # nobody gives their own second opinion
                    is_theirs = person(who) in (*self.record.annotations(row), *self.record.held_by(row))
                    held = [entry for entry in held if not is_theirs or _is(entry.who, who)][:1]
                new += [ending(entry)._replace(kind=kind, who=who) for entry in held]
        return np.array([entry.row for entry in new], np.intp)

    def checked(self, answers: Iterable[Answer]) -> list[Answer]:
        """One answer a row and person."""
        answers = list(answers)
        found: dict[tuple[int, str], Answer] = {}
        for row, (_, label, who, note) in zip(self.positions([a.row for a in answers]), answers, strict=True):
            label = SKIP if label is SKIP else self.task.label(label, f"Row {self.ids.of(row)}")
            if len(note := str(note or "").strip()) > MAX_NOTE_CHARACTERS:
                raise FairpickError(f"Row {self.ids.of(row)}: shorten the note to {MAX_NOTE_CHARACTERS:,} characters.")
            answer = Answer(row, label, labeller(who), note or None)
            if found.setdefault((row, person(answer.who)), answer).label != label:
                raise FairpickError(f"Row {self.ids.of(row)} is given two different answers.")
        return list(found.values())

    def _was_overruled(self, row: int, label: Label | None) -> bool:
        """Whether a skipped row was skipped on second thoughts: by a correction, or after it had this label."""
        given = self.record.given(row)
        is_ruled = given[-1].source == CORRECTION or self.record.ruling(row) is not None
        return is_ruled or label in (self.history.known.get(row), *(e.label for e in given))

    def positions(self, rows: Any) -> list[int]:
        rows = list(rows) if isinstance(rows, Iterator) else rows
        with contextlib.suppress(FairpickError):
            return positions(rows, self.settings.n_rows)
        return positions(rows, self.current().settings.n_rows)

    def lot(self, row: int) -> bytes:
        """A fixed random order of rows, which says nothing of how they were picked."""
        return hashlib.blake2b(f"{self.settings.seed} {row}".encode(), digest_size=8).digest()

    def _replay(self, entries: list[StoredEvent]) -> None:
        for entry in entries:
            self.entries.append(entry)
            self.off_page += not is_from_page(entry) and entry.kind not in ("doubted", "noted")
            if entry.request is not None:
                self.requests[entry.request] = entry
            if entry.kind == "changed":
                self.choices.update(note := entry.note or {})
                if "weights" in note:
                    self.settings = self.settings.weighted_by(note["weights"])
                    self.folder = Folder(self.folder.path, self.settings)
            elif entry.kind == "added":
                if (entry.note or {})["start"] >= self.settings.n_rows:
                    self.history.extend(self._load_pool()[0])
            else:
                self.record.add(len(self.entries), entry)


def ending(holder: StoredEvent) -> StoredEvent:
    """The entry that takes a row from one of its holders."""
    return StoredEvent("released", holder.row, note={"from": person(holder.who)})


def _undoing(answer: StoredEvent) -> StoredEvent:
    return StoredEvent("undone", answer.row, purpose=answer.purpose, who=answer.who, source=UNDO)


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


def login() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return None


def is_from_page(entry: StoredEvent) -> bool:
    return (entry.request or "").startswith(f"{PAGE}:")


def release_orphans(store: EventStore) -> None:
    """Release the rows that were on screen when a server was killed, unless one is running again."""
    if any(map(is_from_page, store.held())):
        with contextlib.suppress(FairpickError), one_server(store.folder.path, wait=0), store.writing() as new:
            new += map(ending, filter(is_from_page, store.record.holders.values()))
