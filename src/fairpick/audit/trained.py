"""The audit of a model that the learner trained."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.audit.draw import guesses
from fairpick.audit.evidence import Evidence, Scored, reserve_rows
from fairpick.audit.sample import Sample
from fairpick.data.history import Ledger
from fairpick.data.pool import Rows
from fairpick.errors import NotEnoughLabelsError, TargetUnreachableError
from fairpick.models.training import Training
from fairpick.targets.base import Enforced
from fairpick.targets.metric import MetricFairness


def gather(
    training: Training, enforced: Enforced, target: Any, ledger: Ledger, reserved: NDArray[np.bool_]
) -> Evidence:
    """The evidence on the learner's current model."""
    pool, task = training.pool, training.task
    sample = Sample.of(ledger, reserved, task)
    on_pool = pool.apply(enforced.predictor.predict, pool.groups)
    rows, predicted = enforced.as_new or (np.arange(len(pool)), on_pool)
    seen = sample.rows[sample.answered & ~sample.drawn]
    blind = _blind(training, target, seen)

    def scored(rows: Rows) -> Scored:
        predicted, guess = on_pool[rows], guesses(training, rows)
        if blind is not None and guess is not None and (is_seen := np.isin(rows, seen)).any():
            again = rows[is_seen]
            predicted[is_seen] = blind[1].predict(pool.take(again), pool.groups[again])
            guess[is_seen] = guesses(blind[0], again)
        plain = None if target is None or guess is None else guess if task.regression else guess.argmax(axis=1)
        return Scored(rows, pool.groups[rows], predicted, guess, plain)

    closeness = None
    if task.regression and len(pool) > 1:
        closeness = target if isinstance(target, MetricFairness) else MetricFairness()
        radius, tolerance = closeness.in_force(training)
        closeness = dataclasses.replace(closeness, radius=radius, tolerance=tolerance)
    return Evidence(
        pool=pool,
        task=task,
        target=closeness if isinstance(target, MetricFairness) else target,
        closeness=closeness,
        on_pool=on_pool,
        as_new=Scored(rows, pool.groups[rows], predicted),
        reserve=scored(reserve_rows(reserved)),
        sampled=scored(sample.rows),
        sample=sample,
    )


def _blind(training: Training, target: Any, seen: Rows) -> tuple[Training, Any] | None:
    """The training and the predictor without the reserved rows that were told unasked, and so were trained on.

    Those rows flatter the model that knows their labels. Leaving them out would flatter it too, if they are the hard
    ones, so this model is judged on them in its place.
    """
    kept = ~np.isin(training.rows, seen)
    if kept.all():
        return None
    weights = None if training.weights is None else training.weights[kept]
    without = dataclasses.replace(training, rows=training.rows[kept], labels=training.labels[kept], weights=weights)
    try:
        return without, without.model if target is None else target.enforce(without).predictor
    except (NotEnoughLabelsError, TargetUnreachableError):
        return None
