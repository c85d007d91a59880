"""The annotation queue: it leases rows to a team one at a time, and keeps the next ones ready."""

import contextlib
import threading
import time
from collections.abc import Iterator
from typing import Any

from fairpick.errors import FairpickError
from fairpick.history import Event
from fairpick.project.answers import SKIP, Answer
from fairpick.project.event_store import labeller
from fairpick.project.folder import one_server
from fairpick.project.project import Project
from fairpick.project.record import person
from fairpick.serving.leases import Leases
from fairpick.serving.locales import without_grouping
from fairpick.serving.prefetch import PrefetchBuffer, pick_ahead
from fairpick.serving.views import RowView, row_views
from fairpick.serving.worker import Runner

LEASE_SECONDS = 600  # a judgement: longer than a row takes, and shorter than a lunch
_PRESENT_SECONDS = 120  # a judgement of how long someone who is working may be silent
_TICK_SECONDS = 1  # a judgement: a lease may end so much late unnoticed
_RETRY_SECONDS = 10  # a judgement: a fault that lasts must not keep a core busy
_VIEWS_KEPT = 1000  # five for each of the most labellers

View = dict[str, Any]


class AnnotationQueue:
    """Everything that a labeller can do. Its methods return JSON values that any labeller may see, and never fit.

    Parameters
    ----------
    project : Project
    run : Runner
        Where rows are picked.
    lease_seconds : float
        How long a labeller may be silent before their row returns to the pool.

    Attributes
    ----------
    problem : str or None
        Why rows cannot be picked just now. It is for the owner.
    """

    def __init__(self, project: Project, run: Runner, lease_seconds: float = LEASE_SECONDS) -> None:
        self.project, self.lease_seconds = project, lease_seconds
        self.problem: str | None = None
        self._run = run
        self._leases, self._buffer = Leases(project.store), PrefetchBuffer()
        self._lock = threading.RLock()
        self._wake = threading.Event()
        self._due: dict[str, float] = {}  # when each person's lease ends
        self._seen: dict[str, float] = {}  # when each person who has not left was last heard from
        self._views: dict[int, RowView] = {}
        self._exhausted = False  # the last pick found no row

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Pick rows and end leases in the background for the length of the block. All rows go back at its end."""
        with one_server(self.project.path, wait=1):
            self._leases.resume(self.lease_seconds)
            self.refill()
            closing = threading.Event()
            threading.Thread(target=self._keep, args=(closing,), daemon=True).start()
            try:
                yield
            finally:
                closing.set()
                self._wake.set()
                self._leases.end_leases(self._leases.held(), stopping=True)

    def next(self, name: str) -> View:
        """The labeller's current row, which stays the same until it is answered."""
        with self._visit(name) as who:
            self._lease(who)
        return self._view(who)

    def answer(
        self,
        name: str,
        row_id: str,
        label: Any,
        *,
        request: str | None = None,
        correct: bool = False,
        note: str | None = None,
        decimal_mark: str = ".",
        group_mark: str | None = None,
    ) -> View:
        """Store a label or ``SKIP``, and give the next row. It is on disk when this returns."""
        row, note = self.project.ids.row(row_id), (note or "").strip() or None
        label = SKIP if label is SKIP else self._label(label, decimal_mark, group_mark)
        with self._visit(name) as who:
            self._leases.submit(Answer(row, label, who, note), request, self._offers, correct=correct)
            self._buffer.take(row)
            self._lease(who)
        return {
            **self._view(who),
            "saved": {"row_id": self.project.ids.of(row), "label": self.project.task.shown(label)},
        }

    def read(self, label: Any, decimal_mark: str = ".", group_mark: str | None = None) -> Any:
        """What :meth:`answer` would store."""
        return self.project.task.shown(self._label(label, decimal_mark, group_mark))

    def undo(self, name: str, *, request: str | None = None, row_id: str | None = None) -> View:
        """Take back the labeller's latest answer, which must be to ``row_id`` if that is given.

        The row is current again, unless it has an earlier answer.
        """
        with self._visit(name) as who:
            row = self._leases.take_back(who, request, None if row_id is None else self.project.ids.row(row_id))
        return {**self._view(who), "undone": None if row is None else self.project.ids.of(row)}

    def renew(self, name: str, seconds: float | None = None) -> None:
        """Let the labeller's lease end in ``seconds``, or after the full time. 0 gives the rows back now."""
        with self._visit(name) as who:
            if seconds is not None:
                self._due[person(who)] = time.monotonic() + min(seconds, self.lease_seconds)
                del self._seen[person(who)]
            self.end_lapsed_leases()

    def history(self, name: str, offset: int, limit: int) -> View:
        """The labeller's standing answers, latest first."""
        answers = self.project.store.standing_answers(_named(name))[::-1]
        some = answers[offset : offset + limit]
        views = self._row_views([entry.row for entry in some])
        lines = [
            {
                **view,
                "label": self.project.task.shown(e.label),
                "at": e.at,
                **({"note": note} if (note := e.remark) else {}),
            }
            for view, e in zip(views, some, strict=True)
        ]
        return {"answers": lines, "total": len(answers)}

    def is_present(self, name: str) -> bool:
        """Whether someone has used the page under this name in the last minutes, and has not left it."""
        return person(labeller(name)) in self._present()

    def refill(self) -> None:
        """Pick more rows if the buffer is low. Labellers are not held up meanwhile."""
        with self._lock:
            remaining, outside = self.project.remaining, self.project.store.off_page
            n, ahead = self._buffer.order(outside, len(self._present()), remaining)
        if n:
            start = time.monotonic()
            picks = self._run(pick_ahead, n, ahead)
            with self._lock:
                # A stale buffer goes on serving while its successor is picked, so the two may share rows.
                free = self._leases.free(pick.event.row for pick in picks)
                self._buffer.add([pick for pick in picks if pick.event.row in free], outside, time.monotonic() - start)
                self._exhausted = not picks

    def end_lapsed_leases(self) -> None:
        with self._lock:
            now = time.monotonic()
            # Whoever held a row when an earlier server was killed gets the full time to come back.
            for who in self._leases.held():
                self._due.setdefault(who, now + self.lease_seconds)
            if lapsed := [who for who, due in self._due.items() if due <= now]:
                self._leases.end_leases(lapsed)
                self._due = {who: due for who, due in self._due.items() if due > now}
                self._seen = {who: at for who, at in self._seen.items() if who in self._due}
                self._exhausted = False

    def _keep(self, closing: threading.Event) -> None:
        tried_at = None
        while not closing.is_set():
            self._wake.clear()
            try:
                self.end_lapsed_leases()
                # A pick that found nothing is repeated only once something has happened.
                if not self._exhausted or tried_at != self.project.revision:
                    tried_at = self.project.revision
                    self.refill()
                self.problem = None
            except FairpickError as error:
                self.problem = str(error)
                closing.wait(_RETRY_SECONDS)
            self._wake.wait(_TICK_SECONDS)

    @contextlib.contextmanager
    def _visit(self, name: str) -> Iterator[str]:
        who = _named(name)
        with self._lock:
            self._due[person(who)] = time.monotonic() + self.lease_seconds
            self._seen[person(who)] = time.monotonic()
            yield who
            if (row := self._leases.standing(who).row) is not None and (view := self._buffer.take(row)) is not None:
                self._remember({row: view})
        self._wake.set()

    def _lease(self, who: str) -> None:
        if self._leases.standing(who).row is None and self.project.remaining:
            self._leases.lease(who, self._offers)

    def _offers(self) -> list[Event]:
        return self._buffer.events(self.project.store.off_page)

    def _present(self) -> set[str]:
        since = time.monotonic() - _PRESENT_SECONDS
        return {who for who, at in list(self._seen.items()) if at > since}

    def _view(self, who: str) -> View:
        row, yours, answered, pending, budget = self._leases.standing(who)
        if row is not None:
            state = "row"
        elif answered + pending < budget and not self._exhausted:
            state = "stuck" if self.problem else "picking"
        else:
            state = "waiting" if pending else "done"
        return {
            "state": state,
            "row": None if row is None else self._row_views([row])[0],
            "progress": {"yours": yours, "answered": answered, "pending": pending, "budget": budget},
        }

    def _label(self, value: Any, decimal_mark: str, group_mark: str | None) -> Any:
        if self.project.task.regression and isinstance(value, str):
            value = without_grouping(value, decimal_mark, group_mark)
        return self.project.task.label(value, "The label", decimal_mark)

    def _row_views(self, rows: list[int]) -> list[RowView]:
        views = {row: view for row in rows if (view := self._views.get(row)) is not None}
        if missing := [row for row in rows if row not in views]:
            views.update(zip(missing, row_views(self.project, missing), strict=True))
            self._remember(views)
        return [views[row] for row in rows]

    def _remember(self, views: dict[int, RowView]) -> None:
        with self._lock:
            self._views.update(views)
            for row in list(self._views)[:-_VIEWS_KEPT]:
                del self._views[row]


def _named(name: str) -> str:
    if (who := labeller(name)) is None:
        raise FairpickError("Give your name, so that your answers are credited to you.")
    return who
