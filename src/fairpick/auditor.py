"""The ask/tell loop for a model that fairpick did not train."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fairpick.audit.data import AuditData, auxiliary_from, from_predictions
from fairpick.audit.impact import Assessed, Selection
from fairpick.audit.impact_result import ImpactRatios
from fairpick.audit.result import Audit
from fairpick.campaign import REQUIRED, Campaign
from fairpick.data.frames import column_name, one_a_row
from fairpick.data.options import ColumnOptions
from fairpick.data.pool import Pool, Rows
from fairpick.data.task import Regression, Task
from fairpick.errors import FairpickError, StrayWordsError
from fairpick.history import Event, Purpose
from fairpick.models.decision.rules import DecisionRule, checked_rule, rule_or_default
from fairpick.models.proxy import ColumnName, Proxy, proxy_labels
from fairpick.questions.base import Question
from fairpick.strategies.aiming import improvement_leverage
from fairpick.targets.base import FairnessTarget
from fairpick.targets.metric_fairness import pair_rule

_MEDIAN_CLASSES = ("not above the median", "above the median")


class Auditor(Campaign):
    """Audits any model from its predictions. Nothing is trained, so the whole budget goes to the audit.

    Use ``ask``, ``tell``, ``skip`` and ``audit`` as with :class:`ActiveLearner`.

    Parameters
    ----------
    pool : pandas or Polars frame, or 2-D array
        A random sample of the rows that the model will meet. It must not have been trained on them.
    predictions : column, or one value a row
        The model's class or number for each row.
        Given only ``scores``, the rows above their median get the good outcome, or the share that a ``Rate`` names.
    scores : column, or one value a row
        For two classes, the model's score for the good outcome (or else the second class), which adds the AUC.
        Scores from 0 to 1 are read as probabilities, and add the calibration.
    labels : one value a row
        Labels that are known already, missing elsewhere. If every row has one, there is nothing to ask for.
    proxy_label : column, or one value a row
        Another rule's labels or scores, to compare the predictions with.
    decision : Rate, Costs or another DecisionRule
        The rule by which the predictions were made. It sets the figure that they are judged by, and cuts a proxy score.
    classes, regression, good_outcome, fairness, question, budget, history, random_state
        As for :class:`ActiveLearner`. Scores alone need no classes, unless rows are to be labelled.
    **columns
        ``sensitive``, ``bands``, ``merge``, ``person``, ``weights``, ``drop`` and ``roles``, likewise.

    Examples
    --------
    >>> import fairpick as fp
    >>> people = {"sex": ["f", "m"] * 500, "age": range(1000), "hired": ["no", "yes", "no", "no"] * 250}
    >>> auditor = fp.Auditor(
    ...     people, predictions="hired", sensitive="sex", classes=["no", "yes"], fairness=fp.DemographicParity()
    ... )
    >>> auditor.audit().verdict
    'missed'
    """

    trains = False
    _per_row = ("predictions", "scores", "proxy_label")

    def __init__(
        self,
        pool: Any,
        *,
        predictions: Any = None,
        scores: Any = None,
        classes: Iterable[Any] | None = None,
        regression: bool = False,
        good_outcome: Any = None,
        fairness: FairnessTarget | None = REQUIRED,
        question: Question | None = None,
        proxy_label: Any = None,
        decision: DecisionRule | None = None,
        budget: int | None = None,
        labels: Any = None,
        history: Iterable[Event] = (),
        random_state: int | None = 0,
        **columns: Any,
    ) -> None:
        if classes is None and not regression and (predictions is None or scores is None):
            predictions, scores = None, scores if predictions is None else predictions
            classes, good_outcome = _MEDIAN_CLASSES, _MEDIAN_CLASSES[1]
        if predictions is None and scores is None:
            raise FairpickError("Give the model's predictions, or its scores.")
        task, options = Task.define(classes, regression, good_outcome), ColumnOptions(for_model=False, **columns)
        if isinstance(proxy_label, ColumnName) and not isinstance(pool, Pool):
            options = replace(options, proxy_label=proxy_label)
        is_named = isinstance(predictions, str | int)
        # The predictions are no part of a distance, which only regression has.
        if is_named and regression and not isinstance(pool, Pool):
            options = replace(options, drop=[*options.drop, predictions])
        fairness = None if question and fairness is REQUIRED else fairness
        start = partial(super().__init__, pool, task=task, fairness=fairness, budget=budget, labels=labels, reserve=0)
        try:
            start(options, random_state=random_state)
        except StrayWordsError as error:
            # A column that a target or a question names is checked where it is read. Only distances read them all.
            start(replace(options, drop=[*options.drop, *error.columns]), random_state=random_state)
            if pair_rule(self.fairness):
                raise
        self.replay(history)
        self._proxy, self.decision = (
            proxy_labels(proxy_label, self.pool, task, self._index),
            checked_rule(decision, task),
        )
        self.question = question
        self._named = {
            key: given
            for key, given in (("predictions", predictions), ("scores", scores))
            if isinstance(given, str | int)
        }
        self.predictions_column = column_name(list(self.pool.encoder.columns), predictions) if is_named else ""
        self._scores = None if scores is None else self._class_scores(self._column(scores, "scores"))
        self._is_cut = predictions is None
        if self._is_cut:
            self.predictions = self._cut(self.pool)
        else:
            column = self._column(predictions, "predictions")
            self.predictions = task.read(
                column, lambda row: f"The prediction in column {column.name!r} for position {row:,} of the pool"
            )
        if (rule := pair_rule(self.fairness)) and rule.tolerance is None:
            raise FairpickError(
                "Name the tolerance: how far apart the model's predictions for similar rows may be, in their own unit."
            )

    def _take_in(self, grown: Pool, rows: pl.DataFrame, given: Mapping[str, pl.Series]) -> None:
        columns = {key: rows[column_name(rows.columns, name)] for key, name in self._named.items()} | dict(given)
        proxy = self._extended_proxy(grown, rows, columns.pop("proxy_label", None))
        wanted = {*["predictions"] * (not self._is_cut), *["scores"] * (self._scores is not None)}
        if columns.keys() != wanted:
            raise FairpickError(f"Give the new rows' {' and '.join(sorted(wanted))}, as the pool's were given.")
        if not self._is_cut:
            added = self.task.read(columns["predictions"], lambda row: f"The prediction for new row {row:,}")
        if self._scores is not None:
            self._scores = np.vstack([self._scores, self._class_scores(columns["scores"])])
        self.predictions = self._cut(grown) if self._is_cut else np.append(self.predictions, added)
        self._proxy = proxy

    def _selection(self, pool: Pool) -> Selection:
        if self._is_cut and self._scores is not None:
            scores, featured = self._scores[:, self.task.featured], self.task.featured
            if self.decision is None or not (rule := self.decision.threshold(self.task)).has_cap:
                return Selection.of_scores(scores, pool.weights)
            cut = Proxy(scores, is_score=True).cut(rule, featured, None, pool.weights_of(np.arange(len(pool))))
            return Selection(cut == featured, "its score is among the highest, and a lottery orders ties")
        if self.task.regression:
            return Selection.of_scores(self.predictions, pool.weights)
        if self.task.good is None:
            raise FairpickError("Impact ratios compare how often groups get the good outcome. Name it in good_outcome.")
        return Selection(self.predictions == self.task.good, f"its prediction is {self.task.good_outcome}")

    @property
    def reading(self) -> str:
        """How scores became decisions, as a sentence. It is empty if the predictions were given."""
        if not self._is_cut:
            return ""
        return f"A row gets {self.task.classes[self.task.featured]} if {self._selection(self.pool).meaning}."

    def _cut(self, pool: Pool) -> np.ndarray:
        return np.where(self._selection(pool).is_selected, self.task.featured, 1 - self.task.featured)

    def impact_ratios(self, *, name_small_groups: bool = False) -> ImpactRatios:
        """The tables of ``fairpick audit``: each group's selection rate, or scoring rate, over the highest group's.

        They need no labels. Groups of under 2% and under ten people share a line, unless ``name_small_groups``.
        """
        if (pool := self.pool).grouping is None:
            raise FairpickError("Impact ratios compare groups: name the sensitive columns.")
        selection, weights = self._selection(pool), pool.weights_of(np.arange(len(pool)))
        assessed = Assessed(pool.grouping, pool.groups, selection.is_selected, weights, pool.people, name_small_groups)
        return ImpactRatios.of(assessed, selection)

    def audit(self) -> Audit:
        """As :meth:`ActiveLearner.audit`. It is final at once if no target, budget or ask calls for labels."""
        audit, needs_labels = super().audit(), self.fairness is not None and self.fairness.needs_labels
        return audit if needs_labels or self.budget or self.spent else replace(audit, provisional=False)

    def _reserve_of_run(self, earlier: np.ndarray, stop: int) -> np.ndarray:
        return np.ones(stop - len(earlier), bool)

    def _column(self, given: Any, what: str) -> pl.Series:
        if isinstance(given, str | int):
            return self.pool.column(column_name(list(self.pool.encoder.columns), given))
        return one_a_row(given, what, len(self.pool), self._index)

    def _class_scores(self, column: pl.Series) -> np.ndarray:
        if len(self.task.classes) != 2:
            raise FairpickError("scores is for two classes. Leave it out.")
        try:
            numbers = Regression().read(column, lambda row: f"The score for position {row:,} of the pool")
        except FairpickError as error:
            raise FairpickError(f"{error} If these are decisions, give them as predictions, with classes.") from None
        return np.column_stack([numbers, 1 - numbers] if self.task.good == 0 else [1 - numbers, numbers])

    def ask(self, n: int = 1, *, purpose: Purpose = "audit") -> Rows:
        """Positions of up to ``n`` rows to label next. Every row is for the audit, whatever the purpose."""
        return super().ask(n, purpose="audit" if purpose == "train" else purpose)

    def audit_data(self) -> AuditData:
        found = from_predictions(self.pool, self.task, self.fairness, self.predictions, self.event_log, self._scores)
        found = replace(found, proxy_is_converted=self._proxy is not None and self._proxy.is_score)
        return replace(found, decision=rule_or_default(self.decision), proxy=self._proxy_decisions())

    def _proxy_decisions(self) -> Any:
        if self._proxy is None or not self._proxy.is_score:
            return self._proxy and self._proxy.values
        rule = rule_or_default(self.decision).threshold(self.task)
        return self._proxy.cut(
            rule, self.task.featured, self.predictions, self.pool.weights_of(np.arange(len(self.pool)))
        )

    def _disagreement(self, rows: Rows) -> np.ndarray:
        ours, theirs, task = self.predictions[rows], self._proxy_decisions()[rows], self.task
        if task.regression:
            return np.nan_to_num(np.abs(ours - theirs))
        aim = rule_or_default(self.decision).aim(task)
        return improvement_leverage(aim, np.eye(len(task.classes))[ours], theirs, self.pool.weights_of(rows))

    def _auxiliary(self, rows: Rows) -> np.ndarray | None:
        return auxiliary_from(self.predictions[rows], self.task)
