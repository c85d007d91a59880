"""A campaign's history: plain events in order, and the state of each row that follows from them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Label = str | int | float | bool
Purpose = Literal["train", "audit"]
Kind = Literal[
    "asked",
    "told",
    "skipped",
    "released",
    "retracted",
    "disputed",
    "discarded",
    "charged",
    "reviewed",
    "added",
    "confirmed",
]


@dataclass(frozen=True)
class Event:
    """One thing that happened to one row.

    Attributes
    ----------
    kind : str
        Usually "asked", "told", "skipped", "released" or "retracted". The other kinds are:

        - "confirmed": someone checked the row's number, so it is used however far it lies from the others.
        - "added", with row -1: ``note["rows"]`` rows joined the pool at ``note["start"]``, and ``note["known"]``
          holds pairs of row and label.
        - "disputed": labellers' answers for the row differ.
        - "discarded": the row's answers are no longer used, and it may be asked for again.
        - "charged": the row had ``note["extra"]`` further answers, which count against the budget.
        - "reviewed": the audit keeps the row's state before a review, which is ``note["before"]`` with this ``label``.
    row : int
    label : class name or number
        What was told.
    round : int
        Of an ask: its number, from 0.
    purpose : {"train", "audit"}
        Of an ask.
    note : dict of JSON values
        Of an ask: what the strategy or the audit must remember about it, such as the chance of the draw.
    """

    kind: Kind
    row: int
    label: Label | None = None
    round: int | None = None
    purpose: Purpose | None = None
    note: Mapping[str, Any] | None = None


def added(start: int, stop: int, known: Mapping[int, Label]) -> Event:
    """The event of rows that join the pool, with those of the ``known`` labels that are theirs."""
    own = tuple((row, label) for row, label in known.items() if start <= row < stop)
    return Event("added", -1, note={"start": start, "rows": stop - start, "known": own})


class Status(IntEnum):
    FREE = 0
    PENDING = 1
    LABELLED = 2
    SKIPPED = 3
    DISPUTED = 4


STATUS_AFTER = {
    "asked": Status.PENDING,
    "told": Status.LABELLED,
    "skipped": Status.SKIPPED,
    "released": Status.FREE,
    "retracted": Status.PENDING,
    "disputed": Status.DISPUTED,
    "discarded": Status.FREE,
}


class History:
    """Where each row stands after the events so far. It needs no features, so it is quick to rebuild.

    Attributes
    ----------
    events : list of Event
    known : dict
        Labels that were known at the start, by row. They are free of the budget.
    status : int8 array of shape (rows,)
    labels : dict
        The current label of each labelled row, in the order in which they were first told.
    asks : dict
        The latest ask of each row that was ever asked for.
    rounds : int
    later_runs : list of int
        The first position of each run of rows that was added to the pool.
    extra : dict
        By row, what it costs beyond one: second answers, and discarded ones.
    confirmed : set of int
        The rows whose current number someone checked.
    """

    def __init__(self, n_rows: int, known: Mapping[int, Label] | None = None, events: Iterable[Event] = ()) -> None:
        self.known = dict(known or {})
        self.events: list[Event] = []
        self.status = np.zeros(n_rows, np.int8)
        self.status[list(self.known)] = Status.LABELLED
        self.labels = dict(self.known)
        self.asks: dict[int, Event] = {}
        self.rounds = 0
        self.later_runs: list[int] = []
        self.extra: dict[int, int] = {}
        self.confirmed: set[int] = set()
        self._for_audit: dict[int, Event] = {}
        self._charged: set[int] = set()
        self._audited: set[int] = set()
        self.extend(events)

    def extend(self, events: Iterable[Event]) -> None:
        for event in events:
            if event.kind == "added":
                self._add(event)
                continue
            self.events.append(event)
            if event.kind == "charged":
                self.extra[event.row] = (event.note or {})["extra"]
                continue
            if event.kind == "reviewed":
                self._for_audit[event.row] = Event((event.note or {})["before"], event.row, event.label)
                continue
            if event.kind == "confirmed":
                self.confirmed.add(event.row)
                continue
            self.confirmed.discard(event.row)
            self._for_audit.pop(event.row, None)
            if event.kind in ("disputed", "discarded"):
                self._for_audit[event.row] = event
            self.status[event.row] = STATUS_AFTER[event.kind]
            if event.label is not None:
                self.labels[event.row] = event.label
            else:
                self.labels.pop(event.row, None)
            if event.kind == "asked":
                self.asks[event.row] = event
                if event.purpose == "audit":
                    self._audited.add(event.row)
                self.rounds = max(self.rounds, (event.round or 0) + 1)
            if event.kind in ("released", "discarded"):
                self._charged.discard(event.row)
            elif event.kind == "asked" or event.row not in self.known or event.row in self.asks:
                self._charged.add(event.row)

    def _add(self, event: Event) -> None:
        note: Any = event.note
        if note["start"] in self.later_runs:
            return
        self.events.append(event)
        self.later_runs = sorted([*self.later_runs, note["start"]])
        if (lacking := note["start"] + note["rows"] - len(self.status)) > 0:
            self.status = np.append(self.status, np.zeros(lacking, np.int8))
        known = dict(note["known"])
        self.status[list(known)] = Status.LABELLED
        self.known |= known
        self.labels |= known

    @property
    def edges(self) -> list[int]:
        """The positions between which the pool's runs lie."""
        return [0, *self.later_runs, len(self.status)]

    @property
    def spent(self) -> int:
        """One for each answer that was asked for or given, but nothing for corrections and known labels."""
        return self.spent_rows + sum(self.extra.values())

    @property
    def spent_rows(self) -> int:
        """Distinct rows that are pending or answered, apart from those known at the start."""
        return len(self._charged)

    @property
    def reviewed(self) -> dict[int, Label | None]:
        """For each row that a review listed on the model's word, its label at that time."""
        return {row: event.label for row, event in self._for_audit.items() if event.kind in ("told", "skipped")}

    def for_audit(self) -> "History":
        """The history as evidence on the model.

        A label that was changed because the model doubted it counts as it was before: mending only the model's apparent
        errors would flatter it. A disputed row is a hard one, so it is unknown, as a skip is. Who got a row says
        nothing about it, so one with only discarded answers was as good as never drawn.
        """
        if not (others := self._for_audit):
            return self
        gone = {row for row, event in others.items() if event.kind == "discarded"}
        last = [Event("skipped", row) if event.kind == "disputed" else event for row, event in others.items()]
        return History(len(self.status), self.known, (e for e in [*self.events, *last] if e.row not in gone))

    def is_audit(self, row: int) -> bool:
        """Whether the row was drawn for the audit. If so it is never trained on, even if told after a release."""
        return row in self._audited

    def rows(self, status: Status, purpose: Purpose | None = None) -> NDArray[np.intp]:
        """The rows in a state other than free, in the pool's order."""
        rows = np.flatnonzero(self.status == status.value)
        if purpose is None:
            return rows
        if not self._audited:
            return rows if purpose == "train" else rows[:0]
        return rows[np.isin(rows, list(self._audited)) == (purpose == "audit")]

    # The methods below say what a request would add to the history. Repeating a request adds nothing.

    def to_tell(self, labels: Mapping[int, Label]) -> list[Event]:
        return [Event("told", row, label) for row, label in labels.items() if self.labels.get(row) != label]

    def to_confirm(self, rows: Iterable[int]) -> list[Event]:
        return [Event("confirmed", r) for r in dict.fromkeys(rows) if r in self.labels and r not in self.confirmed]

    def to_skip(self, rows: Iterable[int]) -> list[Event]:
        return [Event("skipped", row) for row in dict.fromkeys(rows) if self.status[row] != Status.SKIPPED]

    def to_release(self, rows: Iterable[int]) -> list[Event]:
        return [Event("released", row) for row in dict.fromkeys(rows) if self.status[row] == Status.PENDING]

    def to_retract(self, rows: Iterable[int]) -> list[Event]:
        answered = (Status.LABELLED, Status.SKIPPED, Status.DISPUTED)
        return [Event("retracted", row) for row in dict.fromkeys(rows) if self.status[row] in answered]
