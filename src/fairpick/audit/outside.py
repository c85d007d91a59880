"""The evidence on a model that is known only by its predictions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.audit.evidence import Evidence, Scored, reserve_rows
from fairpick.audit.sample import Sample
from fairpick.audit.skipping import find_uneven_skipping
from fairpick.data.cells import as_numbers
from fairpick.data.history import Ledger
from fairpick.data.pool import Pool, Rows
from fairpick.data.task import MAX_MAGNITUDE, Task
from fairpick.errors import FairpickError
from fairpick.models.logistic import Floats
from fairpick.targets.metric import MetricFairness

_TRUST = 0.8  # how often a model's class is presumed right, until labels say otherwise


def read_predictions(parts: Sequence[pl.Series], n_rows: int, task: Task) -> NDArray[Any]:
    """A column of predictions, in parts, as class codes or numbers."""
    column = pl.concat(parts)
    if len(column) != n_rows:
        raise FairpickError(f"There are {len(column):,} predictions for {n_rows:,} rows. Give one a row.")

    def check(row: int) -> Any:
        return task.label(column[row], f"The prediction in column {column.name!r} for position {row:,} of the pool")

    if task.regression:
        values = as_numbers(column).cast(pl.Float64).to_numpy()
        for row in np.flatnonzero(~(np.abs(values) <= MAX_MAGNITUDE))[:1].tolist():
            check(row)
        return values
    firsts = column.arg_unique()
    codes = task.encode([check(row) for row in firsts])
    text = column.cast(pl.String)
    return text.replace_strict(text.gather(firsts), pl.Series(codes)).to_numpy()


def guess_from(predicted: NDArray[Any], task: Task) -> Floats | None:
    """What the predictions alone suggest of the labels."""
    if task.regression:
        return None
    n_classes = len(task.classes)
    return np.where(predicted[:, None] == np.arange(n_classes), _TRUST, (1 - _TRUST) / (n_classes - 1))


def gather(pool: Pool, task: Task, target: Any, predictions: NDArray[Any], ledger: Ledger) -> Evidence:
    """The evidence on ``predictions``. The model has seen none of the pool, so all of it is reserve."""
    reserved = np.ones(len(pool), bool)
    sample = Sample.of(ledger, reserved, task)

    def scored(rows: Rows) -> Scored:
        return Scored.of(pool, rows, predictions[rows], guess_from(predictions[rows], task))

    return Evidence(
        pool=pool,
        task=task,
        target=target,
        closeness=target if isinstance(target, MetricFairness) else None,
        on_pool=predictions,
        as_new=Scored(np.arange(len(pool)), pool.groups, pool.people, predictions),
        reserve=scored(reserve_rows(reserved)),
        sampled=scored(sample.rows),
        sample=sample,
        uneven_skipping=find_uneven_skipping(pool, task, ledger, predictions.__getitem__),
    )
