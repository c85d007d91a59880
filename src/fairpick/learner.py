"""The ask/tell loop."""

import dataclasses
import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from fairpick import formatting
from fairpick._validation import check_float, check_int, positions
from fairpick.audit.ppi import auxiliary_predictions
from fairpick.audit.sampling import draw, neyman_scores
from fairpick.audit.skipping import qualified, uneven_skipping
from fairpick.data.encoding.pipelines import split_pipeline
from fairpick.data.frames import column_name, index_of
from fairpick.data.groups import count_by_group
from fairpick.data.labels import known_labels, label_column, told_labels
from fairpick.data.leaks import leak_notes
from fairpick.data.options import ColumnOptions, as_list
from fairpick.data.pool import Pool, Rows
from fairpick.data.sensitive import protected_columns
from fairpick.data.storage import make_pool
from fairpick.data.task import Task
from fairpick.errors import FairpickError, notify
from fairpick.history import Event, History, Label, Purpose, Status
from fairpick.models.defaults import TrainingSet
from fairpick.models.fitted import Fitted, ModelSummary
from fairpick.models.outliers import outlier_notes
from fairpick.strategies.base import State, Strategy
from fairpick.strategies.batch import pick
from fairpick.strategies.registry import resolve
from fairpick.targets.base import ConstrainedFit, FairnessTarget
from fairpick.targets.group import tradeoff

if TYPE_CHECKING:
    from fairpick.audit.data import AuditData
    from fairpick.audit.result import Audit
    from fairpick.models.model import Model

_REQUIRED: Any = object()
_RESERVE_STREAM, _ROUND_STREAM = 0, 1
_COMPARED_ROWS = 200


class ActiveLearner:
    """Picks rows to label, keeps the answers, and gives a model that meets a fairness target.

    Its whole state is its settings and its :attr:`history`.

    Parameters
    ----------
    pool : pandas or Polars frame, 2-D array, sparse matrix, LazyFrame or path
        The raw rows, without the label. It is never changed. A file or a LazyFrame may be larger than memory.
    sensitive : column, list of columns, or one value a row
        Several columns make their intersections the groups.
    classes : list
        Every possible label. Give this or ``regression=True``.
    regression : bool
    good_outcome : class
        The class that a person would want. Ratios and equal opportunity need it.
    fairness : target or None
        Required, since the choice is yours. None gives a plain model.
    strategy : name, object or function
    estimator : scikit-learn estimator
        By default L2 logistic regression or ridge regression. A pipeline may start with a ``ColumnTransformer``.
    budget : int
        The most rows to ask for, audit rows included. By default there is no limit.
    labels : column, or one value a row
        Labels that are known already, missing elsewhere. They are free of the budget.
    reserve : float
        The share of the other rows, or of their people, that is set aside for the audit.
    sensitive_at_prediction : bool
        Whether the model may read the sensitive columns.
    bands : dict
        Cut points for a numeric sensitive column, such as ``{"age": [25, 45, 65]}``.
    person : column
        Rows that share its value are one person's: they count once as evidence, and stay on one side of the audit. By
        default, an id column whose values repeat, or copies of rows that chance cannot explain; False for neither.
    drop : list of columns
        Columns that are no features.
    use : list of columns
        Features that would be left out: those named for a protected trait, ids, or ones that restate the group.
    roles : dict
        "number", "date", "category", "text", "embedding" or "id", for columns that :attr:`columns` shows misread.
    text_encoder : name on Hugging Face, or folder
        A sentence encoder for the text columns, such as ``"Xenova/all-MiniLM-L6-v2"``, in place of TF-IDF.
    transformer : scikit-learn transformer
        Fitted on the pool, in place of fairpick's own encoding. Sensitive and dropped columns reach it as zeros.
    encoding : str
        The text encoding of a CSV file, such as ``"cp1250"``. By default it is detected.
    history : list of Event
        The history of a learner with the same settings, to carry on from.
    random_state : int

    Examples
    --------
    >>> import fairpick as fp
    >>> adult = fp.datasets.load_adult().frame
    >>> learner = fp.ActiveLearner(adult.drop("income"), classes=["<=50K", ">50K"], fairness=None, budget=60)
    >>> while len(rows := learner.ask(20)):
    ...     learner.tell(rows, adult["income"][rows])
    >>> learner.model().predict(adult.head(3)).shape
    (3,)
    """

    _latest: tuple[TrainingSet | None, ConstrainedFit | None]  # the current labels, and the model once it is asked for

    def __init__(
        self,
        pool: Any,
        *,
        sensitive: Any = None,
        classes: Iterable[Any] | None = None,
        regression: bool = False,
        good_outcome: Any = None,
        fairness: FairnessTarget | None = _REQUIRED,
        strategy: Any = "auto",
        estimator: Any = None,
        budget: int | None = None,
        labels: Any = None,
        reserve: float = 0.2,
        sensitive_at_prediction: bool = False,
        bands: Mapping[str, Sequence[float]] | None = None,
        person: Any = None,
        drop: Sequence[Any] = (),
        use: Sequence[Any] = (),
        roles: Mapping[Any, Any] | None = None,
        text_encoder: str | os.PathLike[str] | None = None,
        transformer: Any = None,
        encoding: str | None = None,
        history: Iterable[Event] = (),
        random_state: int | None = 0,
    ) -> None:
        self.task = Task.define(classes, regression, good_outcome)
        self.budget = None if budget is None else check_int(budget, "budget")
        self.reserve = check_float(reserve, "reserve", 0, 1, open_ends="high")
        fresh_seed = int(np.random.default_rng().integers(2**32))
        self.random_state = fresh_seed if random_state is None else check_int(random_state, "random_state")
        self._index = index_of(pool)
        if not isinstance(pool, Pool):
            transformer, estimator = split_pipeline(transformer, estimator)
            drop = [*as_list(drop), labels] if isinstance(labels, str) else drop
        options = ColumnOptions(
            sensitive=sensitive,
            bands=bands,
            sensitive_at_prediction=sensitive_at_prediction and not isinstance(pool, Pool),
            person=person,
            drop=drop,
            use=use,
            roles=roles,
            text_encoder=text_encoder,
            transformer=transformer,
            encoding=encoding,
        )
        if not isinstance(pool, Pool):
            pool = make_pool(pool, options)
        elif not options.is_default:
            raise FairpickError("This pool is encoded already. Say how to read its columns where you make it.")
        self.pool: Pool = pool
        self.fairness = fairness
        self.strategy = strategy
        self.estimator = estimator
        self.ledger = History(len(pool), self._known(labels))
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
        events = self.propose(n, purpose=purpose)
        self.ledger.extend(events)
        return np.array([event.row for event in events], np.intp)

    def propose(self, n: int = 1, *, purpose: Purpose = "train") -> list[Event]:
        """The events that :meth:`ask` would add, without adding them."""
        if purpose not in ("train", "audit"):
            raise FairpickError(f"purpose must be 'train' or 'audit', got {purpose!r}.")
        available = (self.ledger.status == Status.FREE.value) & (self.reserved == (purpose == "audit"))
        n = min(check_int(n, "n"), self.remaining, int(np.count_nonzero(available)))
        if n == 0:
            return []
        rng = np.random.default_rng([self.random_state, _ROUND_STREAM, self.ledger.rounds])
        if purpose == "audit":
            aim = partial(neyman_scores, self.pool, self.task, self.fairness, self.ledger, self._guess)
            notes = draw(self.ledger, available, n, rng, aim)
        else:
            state = State(self.training(), self.ledger, available, self.fairness, self.budget, rng)
            notes = pick(self.strategy, state, n)
        return [Event("asked", row, None, self.ledger.rounds, purpose, note) for row, note in notes.items()]

    def tell(self, rows: Any, labels: Any) -> None:
        """Store labels for any rows, asked for or not. Telling a row again corrects it.

        If one label is refused, none of the call is stored.
        """
        self.ledger.extend(self.ledger.to_tell(told_labels(self._positions(rows), labels, self.task, self._index)))

    def skip(self, rows: Any) -> None:
        """Mark rows whose label cannot be determined. They count against the budget, and are not offered again."""
        self.ledger.extend(self.ledger.to_skip(self._positions(rows)))

    def release(self, rows: Any) -> None:
        """Return pending rows to the pool and their cost to the budget. Other rows stay as they are."""
        self.ledger.extend(self.ledger.to_release(self._positions(rows)))

    def retract(self, rows: Any) -> None:
        """Take labels or skips back: the rows are pending again. Other rows stay as they are."""
        self.ledger.extend(self.ledger.to_retract(self._positions(rows)))

    def replay(self, events: Iterable[Event]) -> None:
        """Add events from the history of a learner with the same settings."""
        events = list(events)
        if not all(isinstance(event, Event) for event in events):
            raise FairpickError("history takes events, as another learner's history holds them.")
        self._positions([event.row for event in events])
        for event in events:
            if event.kind == "told":
                self.task.label(event.label, f"Row {event.row}")
        self.ledger.extend(events)

    def model(self) -> "Model":
        """A fitted scikit-learn estimator that takes raw rows and meets the target. Later labels do not change it."""
        from fairpick.models.model import as_estimator

        return as_estimator(self.fitted())

    def fitted(self) -> Fitted:
        """:meth:`model` as a plain record, which spares a command the import of scikit-learn."""
        enforced, training = self.enforced(), self.training()
        account = dataclasses.replace(enforced.account, notes=(*enforced.account.notes, *self._notes(training)))
        account = qualified(account, uneven_skipping(training, self.ledger))
        reads_groups = getattr(enforced.predictor, "reads_groups", False)
        return Fitted(
            self.task, self.pool.encoder, enforced.predictor, account, self.pool.grouping if reads_groups else None
        )

    def _notes(self, training: TrainingSet) -> Iterator[str]:
        """What a reader must know of any model, whatever its target."""
        yield from outlier_notes(training)
        if unseen := training.unseen_classes(training.labels):
            yield f"No label so far is {unseen}, so the model never predicts it."
        yield from leak_notes(self.pool, self.task, training.rows, training.labels)
        encoder = self.pool.encoder
        if read := [name for name in protected_columns(encoder.columns) if name not in encoder.unused]:
            yield f"The model reads {' and '.join(map(repr, read))}, which the law restricts in many uses."

    def tradeoff(self, limits: Iterable[float] | None = None) -> pl.DataFrame:
        """Accuracy against the gap, from the labels so far, to choose a target by. Set :attr:`fairness` to the choice.

        There is a row for each of ``limits`` (gaps, or ratios under a ratio target) that the pool can meet, with the
        figures of the model's account.
        """
        if finding := uneven_skipping(self.training(), self.ledger):
            notify(finding)
        return tradeoff(self.training(), self.fairness, limits)

    def audit(self) -> "Audit":
        """How the current model does on new rows, with 95% intervals, and whether it meets the target.

        Figures that need labels come from the rows of ``ask(n, purpose="audit")``. Print the result for plain words.
        """
        from fairpick.audit.result import assess

        can_ask = self.remaining > 0 and (self.ledger.status == Status.FREE.value).any()
        return assess(self.evidence(), provisional=bool(can_ask) or len(self.pending) > 0)

    def evidence(self) -> "AuditData":
        """The predictions and labels that :meth:`audit` is made from."""
        from fairpick.audit.data import from_learner

        return from_learner(self.training(), self.enforced(), self.fairness, self.ledger, self.reserved)

    def _guess(self, rows: Rows) -> np.ndarray | None:
        return auxiliary_predictions(self.training(), rows)

    def training(self) -> TrainingSet:
        """The labels to train on. The same object, with its fitted model, is returned until they change."""
        rows = self.ledger.rows(Status.LABELLED, "train")
        labels = self.task.encode([self.ledger.labels[row] for row in rows.tolist()])
        training = TrainingSet(self.pool, self.task, self.estimator, rows, labels, None, self.random_state, self._memo)
        if hasattr(self.strategy, "weights") and (weights := self.strategy.weights(training, self.ledger)) is not None:
            training = dataclasses.replace(training, weights=np.asarray(weights, np.float64))
        latest = self._latest[0]
        if latest is not None and latest.is_same(training):
            return latest
        self._latest = (training, None)
        return training

    def enforced(self) -> ConstrainedFit:
        """The current model on encoded rows."""
        training = self.training()
        enforced = self._latest[1]
        if enforced is None:
            plain = ConstrainedFit(training.model, ModelSummary(labels=len(training.rows)))
            enforced = plain if self.fairness is None else self.fairness.enforce(training)
            self._latest = (training, enforced)
        return enforced

    @property
    def fairness(self) -> FairnessTarget | None:
        """The target. It may be changed at any time: the labels serve any target."""
        return self._fairness

    @fairness.setter
    def fairness(self, target: FairnessTarget | None) -> None:
        if target is not None and (isinstance(target, type) or not isinstance(target, FairnessTarget)):
            raise FairpickError(
                "Choose a fairness target, such as fairness=fp.DemographicParity(max_gap=0.05), "
                "or pass fairness=None for a plain model."
            )
        self._fairness = None if target is None else target.settle(self.pool, self.task)
        self._latest = (None, None)

    @property
    def strategy(self) -> Strategy:
        """What picks the rows. It may be changed between rounds."""
        return self._strategy

    @strategy.setter
    def strategy(self, strategy: Any) -> None:
        self._strategy = resolve(strategy, self.pool, self.task)

    @property
    def estimator(self) -> Any:
        """A copy of the user's estimator, or None. It may be changed at any time."""
        return self._estimator

    @estimator.setter
    def estimator(self, estimator: Any) -> None:
        if estimator is not None:
            from fairpick.models.adapters import prepare

            estimator = prepare(estimator, self.task, self.random_state, self.pool)
        self._estimator, self._latest = estimator, (None, None)
        self._memo: dict[Hashable, Any] = {}

    @property
    def history(self) -> tuple[Event, ...]:
        """Every event so far, in order."""
        return tuple(self.ledger.events)

    @property
    def labels(self) -> dict[int, Label]:
        """The current label of each labelled row, by position."""
        return dict(self.ledger.labels)

    @property
    def pending(self) -> Rows:
        """Rows that were asked for and not yet answered."""
        return self.ledger.rows(Status.PENDING)

    @property
    def skipped(self) -> Rows:
        return self.ledger.rows(Status.SKIPPED)

    @property
    def spent(self) -> int:
        """How many rows count against the budget."""
        return self.ledger.spent

    @property
    def remaining(self) -> int:
        """How many more rows the budget allows."""
        return max(0, (len(self.pool) - len(self.ledger.known) if self.budget is None else self.budget) - self.spent)

    @property
    def columns(self) -> dict[str, str]:
        """How each column of the pool is read."""
        return self.pool.encoder.describe()

    @cached_property
    def reserved(self) -> np.ndarray:
        """True for each row that was set aside for the audit at the start. A person's rows go together."""
        people = np.arange(len(self.pool)) if self.pool.people is None else self.pool.people
        reserved = np.zeros(people.max() + 1, bool)
        others = np.delete(np.arange(len(reserved)), people[list(self.ledger.known)])
        rng = np.random.default_rng([self.random_state, _RESERVE_STREAM])
        reserved[rng.choice(others, round(self.reserve * len(others)), replace=False, shuffle=False)] = True
        return reserved[people]

    def _positions(self, rows: Any) -> list[int]:
        return positions(rows, len(self.pool))

    def __repr__(self) -> str:
        counts = f"{len(self.ledger.labels):,} labelled, {len(self.pending):,} pending, {self.remaining:,} to go"
        return f"{type(self).__name__}({len(self.pool):,} rows: {counts})"

    def _repr_html_(self) -> str:
        pool, labelled = self.pool, self.ledger.rows(Status.LABELLED)
        facts = {
            "Predicts": "a number" if self.task.regression else ", ".join(map(str, self.task.classes)),
            "Target": "none" if self.fairness is None else self.fairness.describe(),
            "Strategy": type(self.strategy).__name__,
            "Budget": f"{self.spent:,} spent" + (", no limit" if self.budget is None else f" of {self.budget:,}"),
        }
        groups = []
        if pool.grouping is not None:
            counts = pool.group_sizes, count_by_group(pool.groups[labelled], pool.n_groups)
            lines = ((name, f"{n:,}", f"{m:,}") for name, n, m in zip(pool.grouping.names, *counts, strict=True))
            groups = [formatting.table(["Group", "Rows", "Labelled"], lines)]
        return formatting.card(
            repr(self), formatting.table([], facts.items()), *groups, formatting.columns(self.columns)
        )
