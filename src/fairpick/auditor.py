"""The ask/tell loop for a model that fairpick did not train."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fairpick.audit.data import AuditData, auxiliary_from, from_predictions, read_predictions
from fairpick.data.frames import aligned, as_column, as_frame, column_name, index_of
from fairpick.data.pool import Pool, Rows
from fairpick.errors import FairpickError
from fairpick.history import Event, Purpose
from fairpick.learner import ActiveLearner
from fairpick.targets.base import ConstrainedFit
from fairpick.targets.metric_fairness import MetricFairness


class Auditor(ActiveLearner):
    """Audits any model from its predictions. Nothing is trained, so the whole budget goes to the audit.

    Use ``ask``, ``tell``, ``skip`` and ``audit`` as with :class:`ActiveLearner`.

    Parameters
    ----------
    pool : pandas or Polars frame, or 2-D array
        A random sample of the rows that the model will meet. It must not have been trained on them.
    predictions : column, or one value a row
        The model's class or number for each row.
    labels : one value a row
        Labels that are known already, missing elsewhere. If every row has one, there is nothing to ask for.
    **settings
        ``sensitive``, ``classes`` or ``regression``, ``good_outcome``, ``fairness``, ``budget``, ``bands``, ``drop``,
        ``roles``, ``person``, ``use``, ``history`` and ``random_state``, as for :class:`ActiveLearner`.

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

    def __init__(
        self,
        pool: Any,
        *,
        predictions: Any,
        bands: Mapping[str, Sequence[float]] | None = None,
        drop: Iterable[Any] = (),
        **settings: Any,
    ) -> None:
        index, name = index_of(pool), ""
        if isinstance(pool, Pool) and isinstance(predictions, str | int):
            name = column_name(list(pool.encoder.columns), predictions)
            parts = np.array_split(np.arange(len(pool)), len(pool) // 200_000 + 1)
            columns = [pool.raw(rows)[name] for rows in parts]
        elif isinstance(predictions, str | int):
            frame = as_frame(pool)
            name = column_name(frame.columns, predictions)
            columns = [frame[name]]
            drop = [drop] if isinstance(drop, str) else list(drop)
            # The predictions are no part of a distance. For classes they may be all that the table has.
            drop += [name] if settings.get("regression") else []
        else:
            columns = [as_column(aligned(predictions, index, "predictions"), "predictions")]
        super().__init__(pool, bands=bands, drop=drop, **{**settings, "strategy": "random"})  # type: ignore[arg-type]
        self.predictions_column = name
        self.predictions = read_predictions(columns, len(self.pool), self.task)
        if isinstance(self.fairness, MetricFairness) and self.fairness.tolerance is None:
            raise FairpickError(
                "Name the tolerance: how far apart the model's predictions for similar rows may be, in their own unit."
            )

    def propose(self, n: int = 1, *, purpose: Purpose = "audit") -> list[Event]:
        """The events that ``ask`` would add. Every row is for the audit, whatever the purpose."""
        return super().propose(n, purpose="audit" if purpose == "train" else purpose)

    def enforced(self) -> ConstrainedFit:
        raise FairpickError("This is an audit of another model's predictions, so there is no model to give.")

    def evidence(self) -> AuditData:
        return from_predictions(self.pool, self.task, self.fairness, self.predictions, self.ledger)

    @cached_property
    def reserved(self) -> np.ndarray:
        return np.ones(len(self.pool), bool)

    def _guess(self, rows: Rows) -> np.ndarray | None:
        return auxiliary_from(self.predictions[rows], self.task)

    def __repr__(self) -> str:
        return super().__repr__().replace("ActiveLearner", "Auditor", 1)
