"""The active learner: a campaign with a strategy and a model."""

import copy
import dataclasses
import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from operator import is_
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.audit.skipping import qualified, uneven_skipping
from fairpick.campaign import REQUIRED, Campaign, Notes
from fairpick.data.encoding.encoder import Encoder
from fairpick.data.encoding.pipelines import split_pipeline
from fairpick.data.groups import FEWEST_PEOPLE
from fairpick.data.inference.protected import AGE
from fairpick.data.leaks import leak_notes
from fairpick.data.options import ColumnOptions
from fairpick.data.pool import Pool, Rows
from fairpick.data.selection_bias import selection_notes
from fairpick.data.task import Task
from fairpick.errors import notify
from fairpick.estimation.ppi import current_auxiliary
from fairpick.formatting import quoted
from fairpick.history import Event, Status
from fairpick.models.decision.rules import Costs, DecisionRule, rule_or_default
from fairpick.models.fitted import Fitted, ModelSummary
from fairpick.models.instability import instability
from fairpick.models.logistic import to_probabilities
from fairpick.models.notes import knowledge_notes, outlier_notes
from fairpick.models.proxy import ColumnName, proxy_labels
from fairpick.models.scored import Scored, ScoredClassifier
from fairpick.models.settings import MaxColumns, ModelSettings
from fairpick.models.training import TrainingSet
from fairpick.questions.base import Question
from fairpick.questions.means import GroupQuestion
from fairpick.strategies.aiming import final_disagreement
from fairpick.strategies.base import State, Strategy
from fairpick.strategies.batch import pick
from fairpick.strategies.draws import draw_weights, label_weights
from fairpick.strategies.registry import resolve
from fairpick.targets.base import ConstrainedFit, FairnessTarget, fit
from fairpick.targets.metric_fairness import pair_rule

if TYPE_CHECKING:
    from fairpick.audit.data import AuditData
    from fairpick.model import Model

_SELDOM = 0.2  # of a class's share of the labels; a judgement of when too few rows get it


class _Setting:
    """An attribute of a learner that reads and replaces the field of the same name in its ``settings``."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, learner: "ActiveLearner | None", owner: type) -> Any:
        return self if learner is None else copy.copy(getattr(learner.settings, self.name))

    def __set__(self, learner: "ActiveLearner", value: Any) -> None:
        learner.settings = dataclasses.replace(learner.settings, **{self.name: value})


class ActiveLearner(Campaign):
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
    fairness : target, list of targets, or None
        Required unless there is a question, as no one target suits every use. None gives a model without a target.
    question : Mean, Gap or Improvement
        What the labels are to find out. The strategy "auto" then aims at it, and :meth:`estimate` answers it.
    decision : Rate, Costs or another DecisionRule
        How scores become classes. By default, the rule minimises the number of errors.
    strategy : name, object or function
    estimator : scikit-learn estimator
        By default a Bayesian additive model. A pipeline may start with a ``ColumnTransformer``.
    budget : int
        The most rows to ask for, audit rows included. By default there is no limit.
    labels : column, or one value a row
        Labels that are known already, missing elsewhere. They do not count against the budget.
    proxy_label : column, or one value a row
        A cheap and doubtful label, such as a past decision, or a score that rises with the chance of the good outcome.
        It is a prior that true labels correct, and the audit compares the model with it.
        It is a feature only if ``use`` names it too.
    directions : dict
        For some numeric columns, "up" if higher values make the good outcome likelier or the label larger, and "down"
        for the reverse. They constrain the default model, so they cannot be combined with ``estimator``.
    keep_directions : bool or None
        Whether a target may reverse an effect that the labels establish. By default only if no useful model meets
        the target otherwise. True never allows it, and False allows it freely.
    max_columns : int, "all" or None
        The most columns that the default model may read. By default, the fewest that lose almost no accuracy.
    reasons : dict
        Columns that count, and are named, together as one reason: ``{"Recent late payments": ["late_1", "late_2"]}``.
    reserve : float
        The share of the other rows, or of their people, that is set aside for the audit.
    sensitive_at_prediction : bool
        Whether the model may read the sensitive columns.
    bands : dict
        Cut points for a numeric sensitive column, such as ``{"age": [25, 45, 65]}``.
    merge : dict
        Values of a sensitive column to read as one group, such as ``{"sex": {"M": "Male", "F": "Female"}}``. Values
        that look like one group are refused without it, and ``{"sex": {}}`` keeps them apart.
    person : column
        Identifies people, whose rows are then treated as one cluster in intervals, folds and the reserve. By default,
        repeated people are detected from an id column or from identical rows. False treats each row as a person.
    weights : column, or one value a row
        How many people each row stands for, such as a survey's weights. Rates, targets, the model and the audit then
        speak for that population. The column is never a feature.
    drop : list of columns
        Columns that the model must not read.
    use : list of columns
        Columns to read although they are left out by default: protected traits, ids, or those that reveal the group.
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

    decision = _Setting()
    """The decision rule; None for the fewest errors. It may be changed at any time."""
    directions = _Setting()
    """What is known of some columns' effects. It may be changed at any time."""
    keep_directions = _Setting()
    """Whether established effects must keep their direction under a target. It may be changed at any time."""
    max_columns = _Setting()
    """The most columns that the default model may read. It may be changed at any time."""
    reasons = _Setting()
    """The columns that are reported together as one reason. It may be changed at any time."""

    _per_row = ("proxy_label",)
    _estimator: Any = None

    def __init__(
        self,
        pool: Any,
        *,
        sensitive: Any = None,
        classes: Iterable[Any] | None = None,
        regression: bool = False,
        good_outcome: Any = None,
        fairness: FairnessTarget | Sequence[FairnessTarget] | None = REQUIRED,
        question: Question | None = None,
        decision: DecisionRule | None = None,
        strategy: Any = "auto",
        estimator: Any = None,
        budget: int | None = None,
        labels: Any = None,
        proxy_label: Any = None,
        directions: Mapping[str, str] | None = None,
        keep_directions: bool | None = None,
        max_columns: MaxColumns = None,
        reasons: Mapping[str, Sequence[str]] | None = None,
        reserve: float = 0.2,
        sensitive_at_prediction: bool = False,
        bands: Mapping[str, Sequence[float]] | None = None,
        merge: Mapping[str, Mapping[Any, Any]] | None = None,
        person: Any = None,
        weights: Any = None,
        drop: Sequence[Any] = (),
        use: Sequence[Any] = (),
        roles: Mapping[Any, Any] | None = None,
        text_encoder: str | os.PathLike[str] | None = None,
        transformer: Any = None,
        encoding: str | None = None,
        history: Iterable[Event] = (),
        random_state: int | None = 0,
    ) -> None:
        task = Task.define(classes, regression, good_outcome)
        if not isinstance(pool, Pool):
            transformer, estimator = split_pipeline(transformer, estimator)
        options = ColumnOptions(
            sensitive=sensitive,
            bands=bands,
            merge=merge,
            sensitive_at_prediction=sensitive_at_prediction,
            person=person,
            weights=weights,
            drop=drop,
            proxy_label=proxy_label if isinstance(proxy_label, ColumnName) and not isinstance(pool, Pool) else None,
            use=use,
            roles=roles,
            text_encoder=text_encoder,
            transformer=transformer,
            encoding=encoding,
        )
        super().__init__(
            pool,
            options,
            task,
            fairness=None if question and fairness is REQUIRED else fairness,
            budget=budget,
            labels=labels,
            reserve=reserve,
            random_state=random_state,
        )
        for note in () if isinstance(pool, Pool) else selection_notes(self.pool, self.event_log.known):
            notify(note)
        self.replay(history)
        self.settings = ModelSettings(
            decision=decision,
            directions=directions,
            keep_directions=keep_directions,
            max_columns=max_columns,
            reasons=reasons,
        )
        self._proxy = proxy_labels(proxy_label, self.pool, task, self._index)
        self.question = question
        self.strategy = strategy
        self.estimator = estimator

    def _take_in(self, grown: Pool, rows: pl.DataFrame, given: Mapping[str, pl.Series]) -> None:
        self._proxy = self._extended_proxy(grown, rows, given.get("proxy_label"))
        self._forget_fits()

    @property
    def is_study(self) -> bool:
        return isinstance(self.question, GroupQuestion) and self.fairness is None and self.decision is None

    def model(self) -> "Model":
        """A fitted scikit-learn estimator that takes raw rows and meets the target. Later labels do not change it."""
        from fairpick.model import as_estimator

        fitted, rule = self.fitted(), rule_or_default(self.decision)
        for code, share in enumerate(getattr(fitted.account, "shares", ())):
            if not share and rule.threshold(self.task).low[code]:
                name = self.task.classes[code]
                notify(f"This model gives nobody {name!r}: too many rows tie on the top score. Choose a higher rate.")
        return as_estimator(fitted)

    def tradeoff(self, limits: Iterable[float] | None = None) -> pl.DataFrame:
        """Accuracy against the gap, from the labels so far, to choose a target by. Set :attr:`fairness` to the choice.

        There is a row for each of ``limits`` (gaps, or ratios under a ratio target) that the pool can meet, with the
        figures of the model's account, and the audit's estimates of its quality.
        """
        from fairpick.audit.tradeoff import tradeoff

        if finding := uneven_skipping(self.training_set(), self.event_log):
            notify(finding)
        return tradeoff(self.training_set(), self.fairness, self.current_fit, self.event_log, self.reserved, limits)

    def impute(self) -> pl.DataFrame:
        """The best label for each row of the pool, from the true labels, the proxy label and the columns.

        The frame has ``label``, the ``probability`` that this label is the true one (blank for a number), and its
        ``source``: "labelled" or "estimated". No decision rule or fairness target acts on the estimates.
        """
        from fairpick.models.imputation import impute

        return impute(self.training_set(), self.labels)

    def alternatives(self) -> pl.DataFrame:
        """Other models from the same labels, each with what it achieves, its gaps, and the verdict on your target.

        They are the model with no target, with tighter limits, with directions kept, without the group's strongest
        proxies, and reading the group. With no target set, they are held to parity.
        """
        from fairpick.audit.alternatives import alternatives

        if finding := uneven_skipping(self.training_set(), self.event_log):
            notify(finding)
        return alternatives(self.training_set(), self.fairness, self.current_fit, self.event_log, self.reserved)

    @property
    def settings(self) -> ModelSettings:
        """The model's options as one record."""
        return self._settings

    @settings.setter
    def settings(self, settings: ModelSettings) -> None:
        self._settings = settings.checked(self.task, self.pool.encoder, self._estimator)

    @property
    def strategy(self) -> Strategy:
        """What picks the rows. It may be changed between rounds."""
        return self._strategy

    @strategy.setter
    def strategy(self, strategy: Any) -> None:
        self._strategy, self.strategy_name = resolve(strategy, self.pool, self.task), name_of_strategy(strategy)

    @property
    def estimator(self) -> Any:
        """A copy of the user's estimator, or None. It may be changed at any time."""
        return self._estimator

    @estimator.setter
    def estimator(self, estimator: Any) -> None:
        self.settings.checked(self.task, self.pool.encoder, estimator)
        if estimator is not None:
            from fairpick.models.adapters import prepare

            estimator = prepare(estimator, self.task, self.random_state, self.pool)
        self._estimator = estimator
        self._forget_fits()

    @property
    def doubtful(self) -> NDArray[np.intp]:
        """Rows whose numbers lie far from the rest, and that no column explains. Correct or :meth:`confirm` them."""
        training = self.training_set()
        return training.rows[training.doubts.unexplained]

    def _forget_fits(self) -> None:
        self._latest: TrainingSet | None = None
        self._moment: tuple[Any, ...] = ()
        self._events_seen = 0
        self._latest_fit: tuple[TrainingSet, Any, tuple[Any, ConstrainedFit]] | None = None
        self._memo: dict[Hashable, Any] = {}

    def _pick(self, available: NDArray[np.bool_], n: int, rng: np.random.Generator) -> Notes:
        aim = self._aim if self.question else None
        state = State(self.training_set(), self.event_log, available, self.fairness, self.budget, rng, aim)
        return pick(self.strategy, state, n)

    def training_set(self) -> TrainingSet:
        """The labels to train on. The same object, with its fitted model, is returned until they change."""
        moment = self.event_log, self.settings, self.strategy
        if self._latest and self._events_seen == len(self.event_log.events) and all(map(is_, moment, self._moment)):
            return self._latest
        rows = self.event_log.rows(Status.LABELLED, "train")
        labels = self.task.encode([self.event_log.labels[row] for row in rows.tolist()])
        training = TrainingSet(
            self.pool,
            self.task,
            self.estimator,
            rows,
            labels,
            label_weights(self.pool, self.event_log, rows),
            seed=self.random_state,
            memo=self._memo,
            settings=self.settings,
            proxy=self._proxy,
            drawn=draw_weights(self.event_log, rows, self.reserved),
            confirmed=frozenset(self.event_log.confirmed),
        )
        if (
            hasattr(self.strategy, "weights")
            and (weights := self.strategy.weights(training, self.event_log)) is not None
        ):
            weights = np.asarray(weights, np.float64) * (1 if training.weights is None else training.weights)
            training = dataclasses.replace(training, weights=weights)
        if self._latest is None or not self._latest.is_same(training):
            self._latest = training
        self._moment, self._events_seen = moment, len(self.event_log.events)
        return self._latest

    def current_fit(self) -> tuple[Any, ConstrainedFit]:
        """The current model on encoded rows: without the target, and with it."""
        training, latest = self.training_set(), self._latest_fit
        if latest is None or latest[0] is not training or latest[1] is not self.fairness:
            latest = self._latest_fit = (training, self.fairness, fit(self.fairness, training))
        return latest[2]

    def fitted(self) -> Fitted:
        """:meth:`model` as a plain record, which spares a command the import of scikit-learn."""
        from fairpick.audit.data import from_learner
        from fairpick.models.conformal import fit_conformal
        from fairpick.models.export.explanation import centred
        from fairpick.monitoring.reference import summarise

        (base, enforced), training = self.current_fit(), self.training_set()
        grouping = self.pool.grouping if getattr(enforced.predictor, "reads_groups", False) else None
        conformal = fit_conformal(training, base, enforced.predictor) if self.task.regression else None
        fitted = Fitted(self.task, self._encoder(), enforced.predictor, self.account(), grouping, conformal)
        fitted = centred(dataclasses.replace(fitted, reasons=dict(self.reasons or {})), self.pool)
        errors = from_learner(
            training, self.current_fit(), self.fairness, self.event_log, self.reserved, errors_only=True
        )
        fitted = dataclasses.replace(fitted, reference=summarise(fitted, training, self.fairness, errors))
        return fitted.naming_only(self.pool.effective_sizes.round(6) >= FEWEST_PEOPLE)

    def _encoder(self) -> Encoder:
        """The pool's encoder, less the columns that the model does without. Close pairs are told by all of them."""
        predictor, encoder = self.current_fit()[1].predictor, self.pool.encoder
        if not isinstance(predictor, Scored) or predictor.base is not None or pair_rule(self.fairness):
            return encoder
        return encoder.reading_only(predictor.scorecard.columns)

    def account(self, name_of: Callable[[int], str] | None = None) -> ModelSummary:
        """With ``name_of``, for the owner's eyes alone, it names the rows whose labels are to be checked."""
        final, training = self.current_fit()[1], self.training_set()
        account, predictor = final.account, final.predictor
        if isinstance(predictor, ScoredClassifier):
            account = dataclasses.replace(account, instability=instability(training, predictor))
        account = dataclasses.replace(
            account, notes=(*account.notes, *outlier_notes(training, name_of), *self._notes(training))
        )
        return qualified(account, uneven_skipping(training, self.event_log))

    def _notes(self, training: TrainingSet) -> Iterator[str]:
        """What a reader must know of any model, whatever its target."""
        yield from knowledge_notes(training)
        if unseen := training.unseen_classes(training.labels):
            yield f"No label so far is {unseen}, so the model has not learned to predict it."
        yield from leak_notes(self.pool, self.task, training.rows, training.labels)
        yield from selection_notes(self.pool, self.event_log.known)
        encoder, groups = self._encoder(), self.pool.grouping.columns if self.pool.grouping else ()
        read = {*encoder.columns} - {*encoder.unused}
        read.update(groups if getattr(self.current_fit()[1].predictor, "reads_groups", False) else ())
        if restricted := read & {*groups, *(name for name, trait in self.pool.traits.items() if trait != AGE)}:
            yield f"The model reads {quoted(sorted(restricted))}, which the law restricts in many uses."

    def audit_data(self) -> "AuditData":
        from fairpick.audit.data import from_learner

        return from_learner(self.training_set(), self.current_fit(), self.fairness, self.event_log, self.reserved)

    def _auxiliary(self, rows: Rows) -> NDArray[Any] | None:
        return current_auxiliary(self.training_set(), rows)

    def _cross_fitted(self) -> NDArray[Any] | None:
        if (auxiliary := super()._cross_fitted()) is not None:
            training = self.training_set()
            scores = training.calibration(training.left_out)
            auxiliary[training.rows] = scores[:, 0] if self.task.regression else to_probabilities(scores)
        return auxiliary

    def _disagreement(self, rows: Rows) -> NDArray[Any]:
        return final_disagreement(self.training_set(), lambda: self.current_fit()[1].predictor, rows)

    def _choices(self) -> dict[str, str]:
        return {"Strategy": self.strategy_name}


def name_of_strategy(strategy: Any) -> str:
    return strategy if isinstance(strategy, str) else type(strategy).__name__


def learner_of_labels(rows: Any, labels: Any, **options: Any) -> ActiveLearner:
    """A learner that asks for nothing. A row without a label is skipped, so the audit allows for any label there.

    Without a decision rule it predicts the likeliest class, as scikit-learn's classifiers do.
    """
    if is_likeliest := options.get("decision") is None and not options.get("regression"):
        options["decision"] = Costs({})
    learner = ActiveLearner(rows, labels=labels, reserve=0, **options)
    learner.skip(np.flatnonzero(learner.event_log.status == Status.FREE.value))
    if is_likeliest:
        training, shares = learner.training_set(), getattr(learner.current_fit()[1].account, "shares", ())
        counts = np.bincount(training.labels, learner.pool.weights_of(training.rows))
        for name, share, usual in zip(learner.task.classes, shares, counts / counts.sum(), strict=False):
            if share < _SELDOM * usual:
                notify(
                    f"Each row gets its likeliest class, so {share:.1%} of rows get {name!r}, although {usual:.1%} of "
                    "the labels have it. To predict it more often, set --rate or --cost (decision= in Python)."
                )
    return learner
