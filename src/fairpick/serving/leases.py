"""Rows on loan to the people at the labelling page, as the record has them."""

import secrets
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from fairpick.errors import FairpickError
from fairpick.history import Event, Status
from fairpick.project.answers import SKIP, Answer
from fairpick.project.database import StoredEvent
from fairpick.project.event_store import CORRECTION, PAGE, EventStore, is_from_page

MAX_LABELLERS = 200  # who hold a row at one time

Offers = Callable[[], Iterable[Event]]


class NotYourRowError(FairpickError):
    """An answer was not stored, because the row is no longer the labeller's."""


class Standing(NamedTuple):
    """One labeller's current row and number of answers, and the counts of the whole project."""

    row: int | None
    yours: int
    answered: int
    pending: int
    budget: int


class Leases(EventStore):
    """The record, with the writes of the page. Each is one transaction, so a key press waits for the disk once.

    Attributes
    ----------
    outside : int
        How many entries so far came from elsewhere, such as the commands.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.outside = 0
        self._leases: dict[str, list[int]] = {}  # by person, the row to show last
        self._counts: Counter[str] = Counter()
        self._lapsed: dict[int, str] = {}  # who had each row that is free again

    def standing(self, who: str) -> Standing:
        with self._current():
            rows, pending = self._leases.get(person(who)), len(self._holders)
            answered = self._ledger.spent - pending
            return Standing(rows[-1] if rows else None, self._counts[person(who)], answered, pending, self._budget)

    def leases(self) -> dict[str, list[int]]:
        """The rows that each person holds at the page. Rows in sheets are not among them."""
        with self._current():
            return {who: list(rows) for who, rows in self._leases.items()}

    def free(self, rows: Iterable[int]) -> set[int]:
        """Those of ``rows`` that nobody holds or has answered."""
        with self._current():
            return {row for row in rows if self._ledger.status[row] == Status.FREE}

    def lease(self, who: str, offers: Offers) -> None:
        """Give ``who`` the first free row of ``offers()``, unless they hold one or the budget is spent."""
        with self._writing(_request(who)) as new:
            if person(who) not in self._leases:
                if len(self._leases) >= MAX_LABELLERS:
                    raise FairpickError(f"{MAX_LABELLERS} people are labelling, which is the limit. Try again later.")
                new += self._loan(who, offers)

    def submit(self, answer: Answer, request: str | None, offers: Offers, *, correct: bool = False) -> None:
        """Store an answer for a row that the labeller holds, and lend the next.

        With ``correct``, it may also take the place of the labeller's own earlier answer.
        """
        [(row, label, name)] = self._checked([answer])
        who, kind = name or "", "skipped" if label is SKIP else "told"
        with self._writing(request := _request(who, request)) as new:
            if request in self._requests:
                return
            held = self._leases.get(person(who), [])
            # Back from a break: if nobody else has had the row, the work need not be wasted.
            is_late = self._lapsed.get(row) == person(who) and self._ledger.spent < self._budget
            if row in held or is_late:
                new.append(StoredEvent(kind, row, label, who=who, source=PAGE))
                new += self._loan(who, offers) if held == [row] else []
            elif self._answerer(row) != person(who):
                raise NotYourRowError("That row is not yours, or no longer is, so your answer was not stored.")
            elif self._ledger.labels.get(row) != label:
                if not correct:
                    raise NotYourRowError("You answered that row differently before. Correct it in your history.")
                new.append(StoredEvent(kind, row, label, who=who, source=CORRECTION))

    def take_back(self, who: str, request: str | None) -> int | None:
        """:meth:`undo`, after which the row is on loan again."""
        return self.undo(who, request=_request(who, request))

    def end_leases(self, people: Iterable[str]) -> None:
        """Return to the pool, and to the budget, the rows that these people hold at the page."""
        with self._writing(_request("")) as new:
            new += [StoredEvent("released", row, source=PAGE) for who in people for row in self._leases.get(who, ())]

    def _loan(self, who: str, offers: Offers) -> list[StoredEvent]:
        free = (event for event in offers() if self._ledger.status[event.row] == Status.FREE)
        if self._ledger.spent >= self._budget or (event := next(free, None)) is None:
            return []
        strategy = "audit" if event.purpose == "audit" else self.settings.strategy_name
        return [StoredEvent.of(event, who=who, strategy=strategy, source=PAGE)]

    def _answerer(self, row: int) -> str | None:
        given = self._answers.get(row)
        return person(given[-1].who) if given else None

    def _replay(self, entries: list[StoredEvent]) -> None:
        for entry in entries:
            row, holder = entry.row, self._holders.get(entry.row)
            self._lapsed.pop(row, None)
            if holder is not None and is_from_page(holder):
                who = person(holder.who)
                self._leases[who].remove(row)
                if not self._leases[who]:
                    del self._leases[who]
                if entry.kind == "released":
                    self._lapsed[row] = who
            self._counts[self._answerer(row) or ""] -= 1
            super()._replay([entry])
            self._counts[self._answerer(row) or ""] += 1
            if not is_from_page(entry):
                self.outside += 1
            elif row in self._holders:
                self._leases.setdefault(person(entry.who), []).append(row)


def person(name: str | None) -> str:
    """What the spellings of one labeller's name have in common."""
    return (name or "").casefold()


def _request(who: str, request: str | None = None) -> str:
    """The record's name for a write. Two labellers' requests never collide."""
    return f"{PAGE}:{person(who)}:{request or secrets.token_hex(8)}"
