"""Rows on loan to the people at the labelling page, as the record has them."""

import datetime
import secrets
from collections.abc import Callable, Iterable
from typing import NamedTuple

from fairpick.errors import FairpickError
from fairpick.history import Event, Status
from fairpick.project.answers import Answer
from fairpick.project.database import StoredEvent
from fairpick.project.event_store import CORRECTION, PAGE, EventStore, ending, is_from_page
from fairpick.project.overlap import second_ask, second_asks
from fairpick.project.record import OPINION, RULING, person

MAX_LABELLERS = 200  # who hold a row at one time; a judgement, so that made-up names cannot hold the whole pool
_STOP = f"{PAGE}::stop-"  # starts the name of the request by which a server that stops gives its rows back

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


class Leases:
    """The page's reads and writes. Each is one transaction, so a key press waits for the disk once."""

    def __init__(self, store: EventStore) -> None:
        self._store = store

    def standing(self, who: str) -> Standing:
        with self._store.reading() as store:
            rows, pending = self._held().get(person(who)), len(store.record.holders)
            answered, yours = store.history.spent - pending, store.record.answer_counts[person(who)]
            return Standing(rows[-1] if rows else None, yours, answered, pending, store.choices["budget"])

    def held(self) -> dict[str, list[int]]:
        """The rows that each person holds at the page, the one to show last. Rows in sheets are not among them."""
        with self._store.reading():
            return self._held()

    def free(self, rows: Iterable[int]) -> set[int]:
        """Those of ``rows`` that nobody holds or has answered."""
        with self._store.reading() as store:
            return {row for row in rows if store.history.status[row] == Status.FREE}

    def lease(self, who: str, offers: Offers) -> None:
        """Give ``who`` a row, unless they hold one or the budget is spent: a second opinion, or one of ``offers()``."""
        with self._store.writing(_request(who)) as new:
            if person(who) not in (held := self._held()):
                if len(held) >= MAX_LABELLERS:
                    raise FairpickError(f"{MAX_LABELLERS} people are labelling, which is the limit. Try again later.")
                new += self._next(who, offers)

    def submit(self, answer: Answer, request: str | None, offers: Offers, *, correct: bool = False) -> None:
        """Store an answer for a row that the labeller holds, and lease the next.

        With ``correct``, it may also take the place of the labeller's own earlier answer.
        """
        store, record = self._store, self._store.record
        [answer] = store.checked([answer])
        row, who = answer.row, answer.who or ""
        with store.writing(request := _request(who, request)) as new:
            if request in store.requests:
                return
            store.refuse_discarded([who])
            held, lapsed = self._held().get(person(who), []), record.released_from.get(row, {}).get(person(who))
            # Back from a break: if nobody else has had the row, the work need not be wasted.
            is_late = lapsed and is_from_page(lapsed) and store.remaining
            purpose, limit = (OPINION, store.tolerance([answer])) if row in record.shared else (None, None)
            if row in held or is_late:
                new.append(store.entry(answer, purpose, PAGE, limit))
                new += self._next(who, offers) if held == [row] else []
            elif (own := record.standing(row).get(person(who))) is None or own.purpose == RULING:
                raise NotYourRowError("That row is not yours, or no longer is, so your answer was not stored.")
            elif own.label != answer.label or (correct and own.remark != answer.note):
                if not correct:
                    raise NotYourRowError("You answered that row differently before. Correct it in your history.")
                new.append(store.entry(answer, purpose, CORRECTION, limit))

    def take_back(self, who: str, request: str | None, row: int | None = None) -> int | None:
        """Undo the labeller's latest answer, after which the row is leased to them again. It must be to ``row``."""
        request = _request(who, request)
        with self._store.reading() as store:
            latest = [entry.row for entry in store.standing_answers(who)[-1:]]
            if row is not None and latest != [row] and request not in store.requests:
                raise NotYourRowError("Your answers were changed elsewhere, so nothing was undone.")
            return store.undo(who, request=request)

    def end_leases(self, people: Iterable[str], *, stopping: bool = False) -> None:
        """Return to the pool, and to the budget, the rows that these people hold at the page."""
        with self._store.writing(_STOP + secrets.token_hex(8) if stopping else _request("")) as new:
            held, holders = self._held(), self._store.record.holders
            new += [ending(holders[row, who])._replace(source=PAGE) for who in people for row in held.get(who, ())]

    def resume(self, seconds: float) -> None:
        """Lease again the rows that a server gave back when it stopped, within the last ``seconds``.

        They are still on their labellers' screens, and would otherwise be the first to go to someone else.
        """
        store, since = self._store, datetime.datetime.now(datetime.UTC) - datetime.timedelta(seconds=seconds)
        with store.writing(_request("")) as new:
            stops = (e for e in store.entries if (e.request or "").startswith(_STOP))
            ended = {(e.row, (e.note or {})["from"]): None for e in stops if (e.at or "") > since.isoformat()}
            for row, name in ended:
                holder = store.record.released_from.get(row, {}).get(name)
                if holder is None or name in store.record.discarded or len(new) >= store.remaining:
                    continue
                if store.history.status[row] != Status.FREE or any(entry.row == row for entry in new):
                    new.append(second_ask(row, holder.who, PAGE))
                elif (ask := store.history.asks.get(row)) is not None:
                    new.append(store.ask_entry(ask, holder.who, PAGE))

    def _held(self) -> dict[str, list[int]]:
        held: dict[str, list[int]] = {}
        for entry in filter(is_from_page, self._store.record.holders.values()):
            held.setdefault(person(entry.who), []).append(entry.row)
        return held

    def _next(self, who: str, offers: Offers) -> list[StoredEvent]:
        store = self._store
        store.refuse_discarded([who])
        if second := second_asks(store, who, 1, source=PAGE):
            return second
        free = (event for event in offers() if store.history.status[event.row] == Status.FREE)
        if not store.remaining or (event := next(free, None)) is None:
            return []
        return [store.ask_entry(event, who, PAGE)]


def _request(who: str, request: str | None = None) -> str:
    """The record's name for a write. Two labellers' requests never collide."""
    return f"{PAGE}:{person(who)}:{request or secrets.token_hex(8)}"
