"""How a batch is shared between training and the audit's hold-out, and stored."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.campaign import Campaign
from fairpick.estimation.multiframe import records_chances
from fairpick.history import Event, History, Status
from fairpick.project.event_store import EventStore, is_from_page

_HELD_OUT_SHARE = 0.2  # the customary fifth


def usual_audit_share(strategy: Any) -> float:
    """Labels that are drawn with recorded chances audit the model themselves. Other strategies need a hold-out."""
    return 0.0 if records_chances(strategy) else _HELD_OUT_SHARE


def audited(history: History) -> int:
    """How many audit rows count against the budget."""
    return sum(history.is_audit(row) and bool(history.status[row] != Status.FREE) for row in history.asks)


def reserve_in_force(reserved: NDArray[np.bool_], history: History) -> NDArray[np.bool_]:
    """A copy of the reserve, which is empty once training has had to draw on it."""
    is_opened = any(reserved[row] and ask.purpose == "train" for row, ask in history.asks.items())
    return reserved & (not is_opened)


def draw_batch(learner: Campaign, n: int, choices: Mapping[str, Any]) -> list[Event]:
    """Ask the learner for up to ``n`` rows, and return the events.

    The audit's share is counted over all batches since it was set, so that batches of one row keep it too.
    """
    history, start = learner.event_log, len(learner.event_log.events)
    learner.reserved = reserve_in_force(learner.reserved, history)
    n, share = min(n, learner.remaining), choices["audit_share"]
    lacking = n - int(np.count_nonzero((history.status == Status.FREE.value) & ~learner.reserved))
    if share or any(map(history.is_audit, history.asks)):
        spent_before, audited_before = choices["audit_share_since"]
        due = math.floor(share * (history.spent_rows + n - spent_before) + 0.5) - (audited(history) - audited_before)
        # When either side has run out of rows, the other fills the batch.
        n -= len(learner.ask(min(n, max(due, lacking, 0)), purpose="audit"))
    elif lacking > 0:
        # An unused reserve is kept whole for as long as other rows last, in case a hold-out is wanted later.
        n -= len(learner.ask(n))
        learner.reserved = np.zeros_like(learner.reserved)
    learner.ask(n)
    return history.events[start:]


def store_asks(store: EventStore, events: list[Event], who: str | None, seen: int) -> list[int]:
    """Store those of a batch's asks that still stand, after what followed the first ``seen`` entries."""
    with store.writing() as new:
        # Another batch has used this round's random numbers. The page asks all the time, and would starve us.
        if any(entry.round is not None and not is_from_page(entry) for entry in store.entries[seen:]):
            return []
        free = [event for event in events if store.history.status[event.row] == Status.FREE]
        new += [store.ask_entry(event, who) for event in free[: store.remaining]]
    return [entry.row for entry in new]
