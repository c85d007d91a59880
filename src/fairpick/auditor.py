"""The ask/tell loop for a model that fairpick did not train."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fairpick.audit.data import AuditData, auxiliary_from, from_predictions
from fairpick.campaign import REQUIRED, Campaign
from fairpick.data.frames import aligned, as_column, column_name
from fairpick.data.options import ColumnOptions
from fairpick.data.pool import Pool, Rows
from fairpick.data.task import Task
from fairpick.errors import FairpickError
from fairpick.history import Event, Purpose
from fairpick.targets.base import FairnessTarget
from fairpick.targets.metric_fairness import pair_rule


class Auditor(Campaign):
    """Audits any model from its predictions. Nothing is trained, so the whole budget goes to the audit.

    Use ``ask``, ``tell``, ``skip`` and ``audit`` as with :class:`ActiveLearner`.

    Parameters
    ----------
    pool : pandas or Polars frame, or 2-D array
        A random sample of the rows that the model will meet. It must not have been trained on them.
    predictions : column, or one value a row
        The model's class or number for each row.
    scores : column, or one value a row
        For two classes, the model's score for the good outcome (or else the second class), which adds the AUC.
        Scores from 0 to 1 are read as probabilities, and add the calibration.
    labels : one value a row
        Labels that are known already, missing elsewhere. If every row has one, there is nothing to ask for.
    classes, regression, good_outcome, fairness, budget, history, random_state
        As for :class:`ActiveLearner`.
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

    _per_row = ("predictions", "scores")

    def __init__(
        self,
        pool: Any,
        *,
        predictions: Any,
        scores: Any = None,
        classes: Iterable[Any] | None = None,
        regression: bool = False,
        good_outcome: Any = None,
        fairness: FairnessTarget | None = REQUIRED,
        budget: int | None = None,
        labels: Any = None,
        history: Iterable[Event] = (),
        random_state: int | None = 0,
        **columns: Any,
    ) -> None:
        task, options = Task.define(classes, regression, good_outcome), ColumnOptions(for_model=False, **columns)
        is_named = isinstance(predictions, str | int)
        # The predictions are no part of a distance. For classes they may be all that the table has.
        if is_named and regression and not isinstance(pool, Pool):
            options = replace(options, drop=[*options.drop, predictions])
        super().__init__(
            pool,
            options,
            task,
            fairness=fairness,
            budget=budget,
            labels=labels,
            reserve=0,
            random_state=random_state,
        )
        self.replay(history)
        self._named = {
            key: given
            for key, given in (("predictions", predictions), ("scores", scores))
            if isinstance(given, str | int)
        }
        self.predictions_column = column_name(list(self.pool.encoder.columns), predictions) if is_named else ""
        column = self._column(predictions, "predictions")
        self._scores = None if scores is None else self._class_scores(self._column(scores, "scores"))
        self.predictions = task.read(
            column, lambda row: f"The prediction in column {column.name!r} for position {row:,} of the pool"
        )
        if (rule := pair_rule(self.fairness)) and rule.tolerance is None:
            raise FairpickError(
                "Name the tolerance: how far apart the model's predictions for similar rows may be, in their own unit."
            )

    def _take_in(self, grown: Pool, rows: pl.DataFrame, given: Mapping[str, pl.Series]) -> None:
        columns = {key: rows[column_name(rows.columns, name)] for key, name in self._named.items()} | dict(given)
        if columns.keys() != (wanted := {"predictions"} | (set() if self._scores is None else {"scores"})):
            raise FairpickError(f"Give the new rows' {' and '.join(sorted(wanted))}, as the pool's were given.")
        predictions = self.task.read(columns["predictions"], lambda row: f"The prediction for new row {row:,}")
        if self._scores is not None:
            self._scores = np.vstack([self._scores, self._class_scores(columns["scores"])])
        self.predictions = np.append(self.predictions, predictions)

    def _reserve_of_run(self, earlier: np.ndarray, stop: int) -> np.ndarray:
        return np.ones(stop - len(earlier), bool)

    def _column(self, given: Any, what: str) -> pl.Series:
        if isinstance(given, str | int):
            return self.pool.column(column_name(list(self.pool.encoder.columns), given))
        if len(column := as_column(aligned(given, self._index, what), what)) != len(self.pool):
            raise FairpickError(f"There are {len(column):,} {what} for {len(self.pool):,} rows. Give one a row.")
        return column

    def _class_scores(self, column: pl.Series) -> np.ndarray:
        if len(self.task.classes) != 2:
            raise FairpickError("scores is for two classes. Leave it out.")
        numbers = Task.define(None, True, None).read(column, lambda row: f"The score for position {row:,} of the pool")
        return np.column_stack([numbers, 1 - numbers] if self.task.good == 0 else [1 - numbers, numbers])

    def ask(self, n: int = 1, *, purpose: Purpose = "audit") -> Rows:
        """Positions of up to ``n`` rows to label next. Every row is for the audit, whatever the purpose."""
        return super().ask(n, purpose="audit" if purpose == "train" else purpose)

    def audit_data(self) -> AuditData:
        return from_predictions(self.pool, self.task, self.fairness, self.predictions, self.event_log, self._scores)

    def _auxiliary(self, rows: Rows) -> np.ndarray | None:
        return auxiliary_from(self.predictions[rows], self.task)
