"""Which rows go to a second person."""

import heapq
import math

import numpy as np

from fairpick.history import Status
from fairpick.project.database import StoredEvent
from fairpick.project.event_store import EventStore
from fairpick.project.record import OPINION, person


def second_asks(store: EventStore, who: str | None, n: int, *, source: str | None = None) -> list[StoredEvent]:
    """Those of the next ``n`` rows for ``who`` that someone else has had, while the store is being written.

    They are chosen by lot, whatever their answers, so agreement on them stands for agreement on all.
    """
    share, record, n = store.choices["overlap"], store.record, min(n, store.remaining)
    if not share or not (me := person(who)):
        return []
    rows = store.history.spent_rows
    new = min(n, int(np.count_nonzero(store.history.status == Status.FREE.value)))
    due = min((share * (rows + n) - len(record.repeated)) / (1 + share), n)
    if new < n:
        due = max(due, min(share * (rows + new) - len(record.repeated), n - new))
    # Rounded at random, or else people who take turns would always meet in the same pairs.
    count = math.floor(due + int.from_bytes(store.lot(-1 - len(store.entries))) / 2**64)
    if count <= 0:
        return []
    others = (row for row, first in record.single.items() if first != me and not record.has_met(row, me))
    drawn = heapq.nsmallest(count, others, key=lambda row: store.lot(row + store.settings.n_rows))
    return [second_ask(row, who, source) for row in drawn]


def second_ask(row: int, who: str | None, source: str | None) -> StoredEvent:
    return StoredEvent("asked", row, purpose=OPINION, strategy="overlap", who=who, source=source)
