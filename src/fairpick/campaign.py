"""A labelling campaign without a model: its pool, budget, reserve and history, and the ask/tell verbs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick import formatting
from fairpick._validation import check_float, check_int, positions
from fairpick.audit.sampling import draw, neyman_scores
from fairpick.data.conforming import read_new_rows
from fairpick.data.frames import column_name, index_of, one_a_row
from fairpick.data.groups import count_by_group
from fairpick.data.growth import GrownPool
from fairpick.data.joining import PoolTable, join
from fairpick.data.labels import known_labels, label_column, told_labels
from fairpick.data.options import ColumnOptions
from fairpick.data.pool import Pool, Rows
from fairpick.data.reserve import draw_reserve
from fairpick.data.sensitive import named_values
from fairpick.data.storage import make_pool
from fairpick.data.task import Task
from fairpick.errors import FairpickError
from fairpick.estimation.multiframe import Draws, has_chance, records_chances
from fairpick.history import Event, History, Label, Purpose, Status, added
from fairpick.io.names import data_column
from fairpick.models.fitted import Fitted, ModelSummary
from fairpick.models.proxy import Proxy
from fairpick.models.training import TrainingSet
from fairpick.questions.base import Conclusion, Question, checked_question
from fairpick.questions.improvement import Improvement
from fairpick.questions.means import GroupQuestion
from fairpick.strategies.aiming import group_leverage, neyman_utility
from fairpick.targets.base import FairnessTarget
from fairpick.targets.joint import as_target

if TYPE_CHECKING:
    from fairpick.audit.data import AuditData
    from fairpick.audit.result import Audit

REQUIRED: Any = object()
_ROUND_STREAM = 1  # of the seed's random numbers; the reserve has 0
_COMPARED_ROWS = 200  # a judgement: two columns that agree on so many rows are taken to be the same

Notes = Mapping[int, Mapping[str, Any] | None]  # by row


class Campaign(ABC):
    """What :class:`ActiveLearner` and :class:`Auditor` share. Its whole state is its settings and its history."""

    trains: ClassVar[bool] = True  # False if the model came from elsewhere
    decision: Any
    strategy: Any = None  # an auditor has none, since it draws only for the audit
    strategy_name = ""
    source = ""  # the file that a command read the pool from, for the report
    predictions_column = ""  # of an auditor that was given one
    _per_row: tuple[str, ...]  # what else :meth:`extend` takes
    _proxy: Proxy | None = None
    _question: Question | None = None
    _leverage: NDArray[Any] = np.zeros(0)  # of each row of the pool, for a question about groups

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
        self._label_column = labels if isinstance(labels, str) else None
        self.event_log = History(len(pool), self._known(labels))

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
        history = self.event_log
        available = (history.status == Status.FREE.value) & (self.reserved == (purpose == "audit"))
        n = min(check_int(n, "n"), self.remaining, int(np.count_nonzero(available)))
        if n == 0:
            return np.zeros(0, np.intp)
        rng = np.random.default_rng([self.random_state, _ROUND_STREAM, history.rounds])
        pick: Callable[[NDArray[np.bool_], int, np.random.Generator], Notes] = self._pick
        if purpose == "audit":
            aim = partial(neyman_scores, self.pool, self.task, self.fairness, history, self._auxiliary)
            pick = partial(draw, history, aim=self._aim if self.question else aim, weights=self.pool.weights)
        if history.later_runs and (purpose == "audit" or records_chances(self.strategy)):
            notes = self._pick_by_frame(pick, available, n, rng, purpose)
        else:
            notes = pick(available, n, rng)
        history.extend([Event("asked", row, None, history.rounds, purpose, note) for row, note in notes.items()])
        return np.array(list(notes), np.intp)

    def _pick_by_frame(
        self,
        pick: Callable[..., Notes],
        available: NDArray[np.bool_],
        n: int,
        rng: np.random.Generator,
        purpose: Purpose,
    ) -> Notes:
        """Rows that joined late are drawn from alone until they have had their share. Each draw notes its frame."""
        history, notes, due = self.event_log, dict[int, Mapping[str, Any] | None](), 0
        asks = [a for a in history.asks.values() if a.purpose == purpose and has_chance(a) and not available[a.row]]
        eligible = available.copy()
        eligible[[ask.row for ask in asks]] = True
        for start, places in Draws.among(asks, history, eligible).allocate(n).items():
            frame, due = available.copy(), due + places
            frame[:start] = frame[list(notes)] = False
            if wanted := min(due - len(notes), int(np.count_nonzero(frame))):
                for row, note in pick(frame, wanted, rng).items():
                    is_as_before = note is None or (row in history.asks and note is history.asks[row].note)
                    notes[row] = note if is_as_before else {**(note or {}), "frame": [start, len(frame)]}
        return notes

    def extend(
        self,
        rows: Any,
        *,
        labels: Any = None,
        sensitive: Any = None,
        weights: Any = None,
        copies: bool = False,
        force: bool = False,
        **per_row: Any,
    ) -> Rows:
        """Add rows to the pool, and return the position of each. Labels, positions and the reserve stay.

        New rows follow the pool's. One that the pool has already is not added again, and keeps its position.
        Nothing changes unless all is accepted.

        Parameters
        ----------
        rows : table or path
            With the pool's columns. Others are left out.
        labels : column, or one value a row
            Labels that are known already. By default from the column that held the pool's.
        sensitive, weights, **per_row : one value a row
            Only where the pool's were given so. The others are a learner's ``proxy_label``,
            and an auditor's ``predictions`` and ``scores``.
        copies : bool
            Add every row, even one that equals a row of the pool.
        force : bool
            Add rows though they are unlike the pool.
        """
        if unknown := per_row.keys() - self._per_row:
            raise TypeError(f"{type(self).__name__}.extend() takes no {formatting.quoted(sorted(unknown))}.")
        pool, index = self.pool, index_of(rows)
        schema, name = pool.raw(np.zeros(0, np.intp)).schema, labels if isinstance(labels, str) else self._label_column
        frame = read_new_rows(rows, pool, schema, self.task.text_columns(name), None).values
        if isinstance(labels, str) or (labels is None and name and data_column(frame.columns, name, schema)):
            labels = frame[name := data_column(frame.columns, str(name), schema) or column_name(frame.columns, name)]
            if name in schema and name not in pool.encoder.unused:
                raise FairpickError(f"The model reads the column {name!r}, so it cannot hold the labels too.")
            frame = frame if name in schema else frame.drop(name)
        given = known_labels(labels, frame.height, self.task, index)
        names = pool.grouping.columns if pool.grouping else ()
        values = None if sensitive is None else named_values(sensitive, names, frame.height, index)
        per_row = {key: values for key, values in (per_row | {"weights": weights}).items() if values is not None}
        columns = {key: one_a_row(values, key, frame.height, index) for key, values in per_row.items()}
        if values is None and pool.grouping is not None and not set(pool.grouping.columns) <= set(schema):
            raise FairpickError("The pool's groups were given as values, so give the new rows' too, in sensitive.")
        edges, weights = self.event_log.edges, columns.pop("weights", None)
        places, is_new, run = join(
            pool, PoolTable(pool), edges, frame, sensitive=values, weights=weights, copies=copies, force=force
        )
        if run is None:
            return places
        known = {int(places[i]): label for i, label in given.items() if is_new[i]}
        grown, earlier = GrownPool(pool, [run]), self.reserved
        target = None if self.fairness is None else self.fairness.validate(grown, self.task)
        self._take_in(grown, run.pool.raw(np.arange(len(run.pool))), {k: c.filter(is_new) for k, c in columns.items()})
        self.pool, self._fairness = grown, target
        self.event_log.extend([added(len(pool), len(grown), known)])
        self.reserved = np.append(earlier, self._reserve_of_run(earlier, len(grown)))
        if self._index is not None:
            import pandas as pd

            self._index = self._index.append(pd.Index(places[is_new]) if index is None else index[is_new])
        return places

    def _extended_proxy(self, grown: Pool, rows: pl.DataFrame, given: pl.Series | None) -> Proxy | None:
        """The proxy label with that of the new ``rows``, which is blank unless they hold it or it is ``given``."""
        if self._proxy is None and given is not None:
            raise FairpickError("There is no proxy label, so give the new rows none.")
        own = rows[grown.encoder.proxy] if grown.encoder.proxy else pl.repeat(None, rows.height, eager=True)
        return self._proxy and self._proxy.extended(own if given is None else given, self.task)

    @abstractmethod
    def _take_in(self, grown: Pool, rows: pl.DataFrame, given: Mapping[str, pl.Series]) -> None:
        """Refuse the new ``rows`` and the values ``given`` for them, or else get ready for the ``grown`` pool."""

    def tell(self, rows: Any, labels: Any) -> None:
        """Store labels for any rows, asked for or not. Telling a row again corrects it.

        If one label is refused, none of the call is stored.
        """
        self.event_log.extend(
            self.event_log.to_tell(told_labels(self._positions(rows), labels, self.task, self._index))
        )

    def confirm(self, rows: Any) -> None:
        """Mark numbers as checked, so that they count however far they lie from the others."""
        self.event_log.extend(self.event_log.to_confirm(self._positions(rows)))

    def skip(self, rows: Any) -> None:
        """Mark rows whose label cannot be determined. They count against the budget, and are not offered again."""
        self.event_log.extend(self.event_log.to_skip(self._positions(rows)))

    def release(self, rows: Any) -> None:
        """Return pending rows to the pool and their cost to the budget. Other rows stay as they are."""
        self.event_log.extend(self.event_log.to_release(self._positions(rows)))

    def retract(self, rows: Any) -> None:
        """Take labels or skips back: the rows are pending again. Other rows stay as they are."""
        self.event_log.extend(self.event_log.to_retract(self._positions(rows)))

    def replay(self, events: Iterable[Event]) -> None:
        """Add events from the history of a learner with the same settings."""
        events = list(events)
        if not all(isinstance(event, Event) for event in events):
            raise FairpickError("history takes events, as another learner's history holds them.")
        runs: list[Any] = [event.note for event in events if event.kind == "added"]
        if (n_rows := max((run["start"] + run["rows"] for run in runs), default=0)) > len(self.pool):
            raise FairpickError(
                f"The history is of a pool that grew to {n_rows:,} rows, and this one has {len(self.pool):,}. "
                "Give all the rows, or extend the pool first."
            )
        self._positions([event.row for event in events if event.kind != "added"])
        for event in events:
            if event.kind == "told":
                self.task.label(event.label, f"Row {event.row}")
        self.event_log.extend(events)
        if runs:
            vars(self).pop("reserved", None)

    def audit(self) -> "Audit":
        """How the current model does on new rows, with 95% intervals, and whether it meets the target.

        Figures that need labels use the rows that "auto" or "random" drew, by cross-validation, or the held-out rows of
        ``ask(n, purpose="audit")`` if there are enough. Print the result for a summary.
        """
        from fairpick.audit.result import assess

        return assess(self.audit_data(), provisional=self.labels_to_come > 0)

    def estimate(self, question: Question | None = None) -> pl.DataFrame:
        """The answer to ``question``, by default the campaign's own: ``group``, ``value``, ``low`` and ``high``.

        The last two are the ends of a 95% interval. Any question can be answered from any rows that were drawn with
        known chances, wherever they were aimed. While those are too few, the value is NaN.
        """
        return self.conclusion(question).to_frame()

    def conclusion(self, question: Question | None = None) -> Conclusion:
        """:meth:`estimate`, with a sentence that states the finding. Print it for plain words."""
        from fairpick.audit.conclusions import group_conclusion, improvement_conclusion

        asked = checked_question(question, self.pool, self.task, self._proxy is not None) or self.question
        if isinstance(asked, Improvement):
            return improvement_conclusion(asked, self.audit_data())
        if not isinstance(asked, GroupQuestion):
            raise FairpickError("There is no question to answer. Name one, such as fp.Gap() or fp.Mean().")
        return group_conclusion(
            asked, self.pool, self.task, self.event_log, self.reserved, self._cross_fitted(), self._proxy
        )

    def training_set(self) -> TrainingSet | None:
        """The labels to train on, if the campaign trains a model."""
        return None

    def fitted(self) -> Fitted:
        raise _only_audits("there is no model to give")

    def account(self, name_of: Callable[[int], str] | None = None) -> ModelSummary:
        raise _only_audits("there is no account of a model")

    def tradeoff(self, limits: Iterable[float] | None = None) -> pl.DataFrame:
        raise _only_audits("there is no trade-off to choose from")

    def alternatives(self) -> pl.DataFrame:
        raise _only_audits("there are no alternatives")

    def impute(self) -> pl.DataFrame:
        raise _only_audits("there is no model to impute labels with")

    def leverage(self, rows: Rows) -> NDArray[Any]:
        """The size of each of these rows' weights in the question's answer. For fairpick's own packages."""
        if not isinstance(self.question, GroupQuestion):
            return self._disagreement(rows)
        if len(self._leverage) != len(self.pool):
            self._leverage = group_leverage(self.question, self.pool)
        return self._leverage[rows]

    def _aim(self, rows: Rows) -> NDArray[Any]:
        return neyman_utility(self.leverage(rows), self._auxiliary(rows) if self.task.classes else None)

    @abstractmethod
    def _disagreement(self, rows: Rows) -> NDArray[Any]:
        """How much weight each row is expected to have in the comparison of the model with the proxy label."""

    def _cross_fitted(self) -> NDArray[Any] | None:
        """:meth:`_auxiliary` for the whole pool, where no row's own label went into its prediction."""
        return self._auxiliary(np.arange(len(self.pool)))

    @abstractmethod
    def audit_data(self) -> "AuditData":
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
    def question(self) -> Question | None:
        """What the draws are aimed at, if anything. It may be changed between rounds."""
        return self._question

    @question.setter
    def question(self, question: Question | None) -> None:
        self._question = checked_question(question, self.pool, self.task, self._proxy is not None)
        self._leverage = np.zeros(0)

    @property
    def is_study(self) -> bool:
        """Whether it only asks about the labels. Its status and its report then leave the model out."""
        return False

    @property
    def reading(self) -> str:
        """How another model's scores became decisions, as a sentence. It is empty if there are none."""
        return ""

    @property
    def history(self) -> tuple[Event, ...]:
        """Every event so far, in order."""
        return tuple(self.event_log.events)

    @property
    def labels(self) -> dict[int, Label]:
        """The current label of each labelled row, by position."""
        return dict(self.event_log.labels)

    @property
    def pending(self) -> Rows:
        """Rows that were asked for and not yet answered."""
        return self.event_log.rows(Status.PENDING)

    @property
    def skipped(self) -> Rows:
        return self.event_log.rows(Status.SKIPPED)

    @property
    def spent(self) -> int:
        """How many rows count against the budget."""
        return self.event_log.spent

    @property
    def remaining(self) -> int:
        """How many more rows the budget allows."""
        return max(0, (len(self.pool) - len(self.event_log.known) if self.budget is None else self.budget) - self.spent)

    @property
    def labels_to_come(self) -> int:
        """The pending rows, and as many more as both the budget and the pool allow."""
        return len(self.pending) + min(self.remaining, int((self.event_log.status == Status.FREE.value).sum()))

    @property
    def columns(self) -> dict[str, str]:
        """How each column of the pool is read."""
        return self.pool.encoder.describe()

    @cached_property
    def reserved(self) -> NDArray[np.bool_]:
        """True for each row that was set aside for the audit as it joined the pool. A person's rows go together."""
        reserved = np.zeros(0, bool)
        for stop in self.event_log.edges[1:]:
            reserved = np.append(reserved, self._reserve_of_run(reserved, stop))
        return reserved

    def _reserve_of_run(self, earlier: NDArray[np.bool_], stop: int) -> NDArray[np.bool_]:
        start, people = len(earlier), self.pool.people
        known = [row for row in self.event_log.known if start <= row < stop]
        before, own = (None, None) if people is None else (people[:start], people[start:stop])
        return draw_reserve(stop - start, own, known, self.reserve, self.random_state, earlier, before)

    def _positions(self, rows: Any) -> list[int]:
        return positions(rows, len(self.pool))

    def __repr__(self) -> str:
        counts = f"{len(self.event_log.labels):,} labelled, {len(self.pending):,} pending, {self.remaining:,} to go"
        return f"{type(self).__name__}({len(self.pool):,} rows: {counts})"

    def _repr_html_(self) -> str:
        pool, labelled = self.pool, self.event_log.rows(Status.LABELLED)
        facts = {
            "Predicts": self.task.describe(),
            "Target": "none" if self.fairness is None else self.fairness.describe(),
            **({"Question": self.question.describe()} if self.question else {}),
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


def _only_audits(consequence: str) -> FairpickError:
    return FairpickError(f"This is an audit of another model's predictions, so {consequence}.")
