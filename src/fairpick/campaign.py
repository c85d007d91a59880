"""A labelling campaign without a model: its pool, budget, reserve and history, and the ask/tell verbs."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fairpick import formatting
from fairpick._validation import check_float, check_int, positions
from fairpick.audit.sampling import draw, neyman_scores
from fairpick.data.frames import column_name, index_of
from fairpick.data.groups import count_by_group
from fairpick.data.labels import known_labels, label_column, told_labels
from fairpick.data.options import ColumnOptions
from fairpick.data.people import People
from fairpick.data.pool import Pool, Rows
from fairpick.data.storage import make_pool
from fairpick.data.task import Task
from fairpick.errors import FairpickError
from fairpick.history import Event, History, Label, Purpose, Status
from fairpick.targets.base import FairnessTarget
from fairpick.targets.joint import as_target

if TYPE_CHECKING:
    from fairpick.audit.data import AuditData
    from fairpick.audit.result import Audit

REQUIRED: Any = object()
_RESERVE_STREAM, _ROUND_STREAM = 0, 1
_COMPARED_ROWS = 200

Notes = Mapping[int, Mapping[str, Any] | None]  # by row


class Campaign(ABC):
    """What :class:`ActiveLearner` and :class:`Auditor` share. Its whole state is its settings and its history."""

    def __init__(
        self,
        pool: Any,
        options: ColumnOptions,
        task: Task,
        *,
        fairness: FairnessTarget | Sequence[FairnessTarget] | None,
        budget: int | None,
        labels: Any,
        reserve: float,
        history: Iterable[Event],
        random_state: int | None,
    ) -> None:
        self.task = task
        self.budget = None if budget is None else check_int(budget, "budget")
        self.reserve = check_float(reserve, "reserve", 0, 1, open_ends="high")
        fresh_seed = int(np.random.default_rng().integers(2**32))
        self.random_state = fresh_seed if random_state is None else check_int(random_state, "random_state")
        self._index = index_of(pool)
        if not isinstance(pool, Pool):
            pool = make_pool(
                pool, replace(options, drop=[*options.drop, labels]) if isinstance(labels, str) else options
            )
        elif not replace(options, sensitive_at_prediction=False).is_default:
            raise FairpickError("This pool is encoded already. Say how to read its columns where you make it.")
        self.pool: Pool = pool
        self.fairness = fairness
        self._history = History(len(pool), self._known(labels))
        self.replay(history)

    def _known(self, labels: Any) -> dict[int, Label]:
        """The labels that are known at the start. A feature that holds them is refused: a model would only copy it."""
        pool = self.pool
        if isinstance(labels, str):
            labels = pool.column(column_name(list(pool.encoder.columns), labels))
        known = known_labels(labels, len(pool), self.task, self._index)
        if 0 < len(known) < len(pool):
            rows = np.union1d(list(known)[:_COMPARED_ROWS], pool.sample(_COMPARED_ROWS))
            used = [name for name in pool.encoder.columns if name not in pool.encoder.unused]
            if name := label_column(pool.raw(rows)[used], [known.get(row) for row in rows.tolist()], self.task):
                raise FairpickError(
                    f"The pool's column {name!r} holds the labels, so the model would only copy it. "
                    f"Pass labels={name!r}, or drop the column."
                )
        return known

    def ask(self, n: int = 1, *, purpose: Purpose = "train") -> Rows:
        """Positions of up to ``n`` rows to label next; fewer, or none, at the end of the budget or the pool.

        Rows for ``purpose="audit"`` are drawn at random from the reserve, and are never trained on.
        """
        if purpose not in ("train", "audit"):
            raise FairpickError(f"purpose must be 'train' or 'audit', got {purpose!r}.")
        history = self._history
        available = (history.status == Status.FREE.value) & (self.reserved == (purpose == "audit"))
        n = min(check_int(n, "n"), self.remaining, int(np.count_nonzero(available)))
        if n == 0:
            return np.zeros(0, np.intp)
        rng = np.random.default_rng([self.random_state, _ROUND_STREAM, history.rounds])
        notes: Notes
        if purpose == "audit":
            aim = partial(neyman_scores, self.pool, self.task, self.fairness, history, self._auxiliary)
            notes = draw(history, available, n, rng, aim)
        else:
            notes = self._pick(available, n, rng)
        history.extend([Event("asked", row, None, history.rounds, purpose, note) for row, note in notes.items()])
        return np.array(list(notes), np.intp)

    def tell(self, rows: Any, labels: Any) -> None:
        """Store labels for any rows, asked for or not. Telling a row again corrects it.

        If one label is refused, none of the call is stored.
        """
        self._history.extend(self._history.to_tell(told_labels(self._positions(rows), labels, self.task, self._index)))

    def skip(self, rows: Any) -> None:
        """Mark rows whose label cannot be determined. They count against the budget, and are not offered again."""
        self._history.extend(self._history.to_skip(self._positions(rows)))

    def release(self, rows: Any) -> None:
        """Return pending rows to the pool and their cost to the budget. Other rows stay as they are."""
        self._history.extend(self._history.to_release(self._positions(rows)))

    def retract(self, rows: Any) -> None:
        """Take labels or skips back: the rows are pending again. Other rows stay as they are."""
        self._history.extend(self._history.to_retract(self._positions(rows)))

    def replay(self, events: Iterable[Event]) -> None:
        """Add events from the history of a learner with the same settings."""
        events = list(events)
        if not all(isinstance(event, Event) for event in events):
            raise FairpickError("history takes events, as another learner's history holds them.")
        self._positions([event.row for event in events])
        for event in events:
            if event.kind == "told":
                self.task.label(event.label, f"Row {event.row}")
        self._history.extend(events)

    def audit(self) -> "Audit":
        """How the current model does on new rows, with 95% intervals, and whether it meets the target.

        Figures that need labels come from the rows of ``ask(n, purpose="audit")``. Print the result for plain words.
        """
        from fairpick.audit.result import assess

        can_ask = self.remaining > 0 and (self._history.status == Status.FREE.value).any()
        return assess(self._audit_data(), provisional=bool(can_ask) or len(self.pending) > 0)

    @abstractmethod
    def _audit_data(self) -> "AuditData":
        """The predictions and labels that :meth:`audit` is made from."""

    @abstractmethod
    def _auxiliary(self, rows: Rows) -> NDArray[Any] | None:
        """What the model expects of these rows' labels, which aims the audit's draw."""

    def _pick(self, available: NDArray[np.bool_], n: int, rng: np.random.Generator) -> Notes:
        """Rows to train on."""
        return {}

    @property
    def fairness(self) -> FairnessTarget | None:
        """The target. It may be changed at any time, to a list of several too: the labels serve any target."""
        return self._fairness

    @fairness.setter
    def fairness(self, target: FairnessTarget | Sequence[FairnessTarget] | None) -> None:
        target = as_target(target)
        self._fairness = None if target is None else target.validate(self.pool, self.task)

    @property
    def history(self) -> tuple[Event, ...]:
        """Every event so far, in order."""
        return tuple(self._history.events)

    @property
    def labels(self) -> dict[int, Label]:
        """The current label of each labelled row, by position."""
        return dict(self._history.labels)

    @property
    def pending(self) -> Rows:
        """Rows that were asked for and not yet answered."""
        return self._history.rows(Status.PENDING)

    @property
    def skipped(self) -> Rows:
        return self._history.rows(Status.SKIPPED)

    @property
    def spent(self) -> int:
        """How many rows count against the budget."""
        return self._history.spent

    @property
    def remaining(self) -> int:
        """How many more rows the budget allows."""
        return max(0, (len(self.pool) - len(self._history.known) if self.budget is None else self.budget) - self.spent)

    @property
    def columns(self) -> dict[str, str]:
        """How each column of the pool is read."""
        return self.pool.encoder.describe()

    @cached_property
    def reserved(self) -> NDArray[np.bool_]:
        """True for each row that was set aside for the audit at the start. A person's rows go together."""
        return draw_reserve(len(self.pool), self.pool.people, self._history.known, self.reserve, self.random_state)

    def _positions(self, rows: Any) -> list[int]:
        return positions(rows, len(self.pool))

    def __repr__(self) -> str:
        counts = f"{len(self._history.labels):,} labelled, {len(self.pending):,} pending, {self.remaining:,} to go"
        return f"{type(self).__name__}({len(self.pool):,} rows: {counts})"

    def _repr_html_(self) -> str:
        pool, labelled = self.pool, self._history.rows(Status.LABELLED)
        facts = {
            "Predicts": self.task.describe(),
            "Target": "none" if self.fairness is None else self.fairness.describe(),
            **self._choices(),
            "Budget": f"{self.spent:,} spent" + (", no limit" if self.budget is None else f" of {self.budget:,}"),
        }
        groups = []
        if pool.grouping is not None:
            counts = pool.group_sizes, count_by_group(pool.groups[labelled], pool.n_groups)
            lines = ((name, f"{n:,}", f"{m:,}") for name, n, m in zip(pool.grouping.names, *counts, strict=True))
            groups = [formatting.html_table(["Group", "Rows", "Labelled"], lines)]
        return formatting.card(
            repr(self), formatting.html_table([], facts.items()), *groups, formatting.columns(self.columns)
        )

    def _choices(self) -> dict[str, str]:
        return {}


def draw_reserve(
    n_rows: int, people: People | None, known: Collection[int], share: float, seed: int
) -> NDArray[np.bool_]:
    """A random ``share`` of the people who have no ``known`` label, as a mask of their rows."""
    person = np.arange(n_rows) if people is None else people
    reserved = np.zeros(person.max() + 1, bool)
    others = np.delete(np.arange(len(reserved)), person[list(known)])
    rng = np.random.default_rng([seed, _RESERVE_STREAM])
    reserved[rng.choice(others, round(share * len(others)), replace=False, shuffle=False)] = True
    return reserved[person]
