"""Prefetching: rows that are picked ahead of need.

They are kept in memory alone, and enter the record one by one as they are shown. So they cost no budget and keep no row
from the commands, and a server that is killed leaves none behind.
"""

import math
import random
import time
from collections import deque
from typing import NamedTuple

from fairpick.history import Event, Status
from fairpick.project.batches import draw_batch
from fairpick.project.project import Project
from fairpick.serving.views import RowView, row_views

# Rows that are picked far ahead come from an older model, so the buffer is as small as the pace allows.
_LEAST, _MOST = 6, 200
_PICKS_AHEAD = 4  # the buffer lasts as long as this many picks take; a judgement, to outlast a slow one
_PACE_SECONDS = 5  # the least time over which the pace is measured; a judgement, to span a few answers


class Pick(NamedTuple):
    event: Event
    view: RowView


def pick_ahead(project: Project, n: int, ahead: list[Event]) -> list[Pick]:
    """Up to ``n`` rows to follow those ``ahead``, in the order in which to show them. Nothing is stored."""
    with project.own_campaign() as learner:
        learner.event_log.extend([event for event in ahead if learner.event_log.status[event.row] == Status.FREE])
        events = draw_batch(learner, n, project.store.read("choices"))
        rng = random.Random(f"{project.settings.seed} {learner.event_log.rounds}")
    # Audit rows take random places. Each kind keeps its order, since a recorded chance assumes the draws before it.
    places = rng.sample([event.purpose for event in events], len(events))
    by_purpose = {purpose: iter([e for e in events if e.purpose == purpose]) for purpose in set(places)}
    events = [next(by_purpose[purpose]) for purpose in places]
    return list(map(Pick, events, row_views(project, [event.row for event in events])))


class PrefetchBuffer:
    """The rows that are ready, and how many more to pick.

    ``outside`` is always the record's count of entries from elsewhere. Once it has moved, the buffer is stale: its
    training rows serve until fresh ones arrive, and its audit draws are void.
    """

    def __init__(self) -> None:
        self._picks: dict[int, Pick] = {}
        self._outside = 0
        self._pick_seconds = 0.0
        self._taken_at: deque[float] = deque(maxlen=10 * _MOST)

    def events(self, outside: int) -> list[Event]:
        """The rows that may be leased, in order."""
        events = [pick.event for pick in self._picks.values()]
        return events if outside == self._outside else [event for event in events if event.purpose != "audit"]

    def take(self, row: int) -> RowView | None:
        """Remove a row that has been leased or answered."""
        if (pick := self._picks.pop(row, None)) is None:
            return None
        self._taken_at.append(time.monotonic())
        return pick.view

    def order(self, outside: int, labellers: int, remaining: int) -> tuple[int, list[Event]]:
        """How many rows to pick now, if any, and the rows that they will follow."""
        ahead = self.events(outside) if outside == self._outside else []
        now, window = time.monotonic(), max(_PACE_SECONDS, self._pick_seconds)
        pace = sum(at > now - window for at in self._taken_at) / window
        low = min(_MOST, max(_LEAST, 2 * labellers, math.ceil(_PICKS_AHEAD * pace * self._pick_seconds)))
        return (0 if len(ahead) > low else max(0, min(low, remaining - len(ahead)))), ahead

    def add(self, picks: list[Pick], outside: int, seconds: float) -> None:
        """Add the picks that were ordered when the count stood at ``outside``."""
        if outside != self._outside:
            self._picks, self._outside = {}, outside
        self._picks.update((pick.event.row, pick) for pick in picks)
        self._pick_seconds = seconds
