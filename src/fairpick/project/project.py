"""A campaign on disk."""

import contextlib
import os
import threading
from collections.abc import Collection, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from fairpick.data.arguments import whole_number
from fairpick.data.history import Status
from fairpick.data.plain import from_plain, to_plain
from fairpick.data.pool import Pool, Rows
from fairpick.data.snapshot import Snapshot
from fairpick.errors import FairpickError
from fairpick.learner import ActiveLearner
from fairpick.models.fitted import Fitted
from fairpick.models.packing import unpack_estimator
from fairpick.project.batches import draw_batch
from fairpick.project.creation import create, learner_for, stored_pool
from fairpick.project.folder import ROWS
from fairpick.project.logbook import Logbook, labeller
from fairpick.project.record import Entry
from fairpick.targets.base import Target

if TYPE_CHECKING:
    from fairpick.audit import Audit
    from fairpick.models.model import Model

_SAME: Any = object()


class Project(Logbook):
    """A campaign in a folder. ``Project(path)`` opens one, and :meth:`create` makes one.

    Rows are positions in the pool, as for a learner. Sheets and commands name them by ``ids.of(row)``.
    Any number of threads and processes may use a project at once, and there is nothing to close.
    """

    def __init__(self, path: str | os.PathLike[str], *, trusted: Collection[str] = ()) -> None:
        super().__init__(path)
        self._trusted = trusted
        self._thinking = threading.RLock()
        self._fairness_in_use: Any = None

    @classmethod
    def create(cls, path: str | os.PathLike[str], data: Any, **options: Any) -> Self:
        """Make a project in the new or empty folder ``path``."""
        create(path, data, **options)
        return cls(path)

    @cached_property
    def snapshot(self) -> Snapshot:
        return Snapshot(self.path / ROWS)

    @cached_property
    def pool(self) -> Pool:
        return stored_pool(self.path, self.settings)

    def rows(self, rows: Any, *, show_sensitive: bool = False) -> pl.DataFrame:
        """What a labeller may see of the given rows. ``pool.raw`` has every column."""
        grouping = self.settings.grouping
        shown = {*self.settings.shown, *(grouping.columns if show_sensitive and grouping else ())}
        return self.snapshot.take(self._positions(rows), [c for c in self.settings.encoder.columns if c in shown])

    def ask(self, n: int = 1, *, who: str | None = None) -> Rows:
        """Positions of up to ``n`` rows for ``who`` to label, audit rows shuffled in among them.

        The picking holds no lock that labellers need, so their answers do not wait for it.
        """
        n, who = whole_number(n, "n"), labeller(who)
        while True:
            with self.learner() as learner:
                rounds = learner.ledger.rounds
                events = draw_batch(learner, n, self.settings.audit_share)
                if not events:
                    return np.zeros(0, np.intp)
                with self._writing() as new:
                    # Another process has used this round's random numbers, or the rows: pick again.
                    if self._ledger.rounds != rounds:
                        continue
                    free = [event for event in events if self._ledger.status[event.row] == Status.FREE]
                    for event in free[: max(0, self._budget - self._ledger.spent)]:
                        strategy = "audit" if event.purpose == "audit" else self.settings.strategy_name
                        new.append(Entry.of(event, who=who, strategy=strategy))
            if new:
                return np.array(sorted((entry.row for entry in new), key=self._lot), np.intp)

    @contextlib.contextmanager
    def learner(self) -> Iterator[ActiveLearner]:
        """The project's learner as of now, for one thread at a time. What it is asked or told is not stored."""
        with self._thinking:
            learner = self._learner
            learner.ledger, learner.budget = self.ledger(), self.budget
            if (fairness := self._plain_fairness()) != self._fairness_in_use:
                learner.fairness, self._fairness_in_use = from_plain(fairness), fairness
            yield learner

    @property
    def fairness(self) -> Target | None:
        """The fairness target in force."""
        return from_plain(self._plain_fairness())

    def change(self, *, budget: int | None = None, fairness: Target | None = _SAME) -> None:
        """Set another budget or target. The labels stay, and the record shows the change."""
        changes: dict[str, Any] = {}
        if budget is not None:
            changes["budget"] = whole_number(budget, "The budget", 1)
        if fairness is not _SAME:
            changes["fairness"] = to_plain(learner_for(self.pool, self.settings, fairness=fairness).fairness)
        with self._writing() as new:
            if budget is not None and budget < self._ledger.spent:
                raise FairpickError(f"{self._ledger.spent:,} rows are spent already, so the budget cannot be less.")
            if changes:
                new.append(Entry("changed", -1, note=changes))

    def audit(self) -> "Audit":
        """Intervals for the current model on new rows, and the verdict on its target."""
        with self.learner() as learner:
            return learner.audit()

    def _plain_fairness(self) -> Any:
        with self._current():
            return self._changes.get("fairness", self._stored["fairness"])

    def fitted(self) -> Fitted:
        """:meth:`model` as a plain record, which spares a command the import of scikit-learn."""
        with self.learner() as learner:
            return learner.fitted()

    def model(self) -> "Model":
        """The model that the labels so far give. It takes raw rows, and meets the target."""
        with self.learner() as learner:
            return learner.model()

    @cached_property
    def _learner(self) -> ActiveLearner:
        unpack = partial(unpack_estimator, trusted=self._trusted)
        choices = {name: from_plain(self._stored[name], unpack) for name in ("strategy", "estimator")}
        return learner_for(self.pool, self.settings, fairness=None, **choices)

    def __repr__(self) -> str:
        counts = f"{len(self.labels):,} labelled, {len(self.held()):,} pending, {self.remaining:,} to go"
        return f"Project({str(self.path)!r}: {counts})"
