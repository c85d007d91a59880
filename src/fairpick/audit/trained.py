"""The audit of a model that the learner trained."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.audit.clusters import rows_of_same_people
from fairpick.audit.evidence import Evidence, Scored, caution_for, reserve_rows
from fairpick.audit.guess import model_guess
from fairpick.audit.sample import Sample
from fairpick.audit.skipping import uneven_skipping
from fairpick.data.history import Ledger
from fairpick.data.pool import Rows
from fairpick.errors import NotEnoughLabelsError, TargetUnreachableError
from fairpick.models.training import NEGLIGIBLE_SHARE, Training
from fairpick.targets.base import Enforced
from fairpick.targets.metric import MetricFairness


def gather(
    training: Training, enforced: Enforced, target: Any, ledger: Ledger, reserved: NDArray[np.bool_]
) -> Evidence:
    """The evidence on the learner's current model."""
    pool, task = training.pool, training.task
    sample = Sample.of(ledger, reserved, task)
    on_pool = pool.apply(enforced.predictor.predict, pool.groups)
    rows, predicted = enforced.as_new or (np.arange(len(pool)), _cross_validated(training, on_pool, target))
    seen = rows_of_same_people(pool, sample.rows[sample.answered & ~sample.drawn])
    blind = _blind(training, target, seen)

    def scored(rows: Rows) -> Scored:
        predicted, guess = on_pool[rows], model_guess(training, rows, enforced.predictor)
        if blind is not None and guess is not None and (is_seen := np.isin(rows, seen)).any():
            again = rows[is_seen]
            predicted[is_seen] = blind[1].predict(pool.take(again), pool.groups[again])
            guess[is_seen] = model_guess(blind[0], again, blind[1])
        plain = None if target is None or guess is None else guess if task.regression else guess.argmax(axis=1)
        return Scored.of(pool, rows, predicted, guess, plain)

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
        as_new=Scored.of(pool, rows, predicted),
        reserve=scored(reserve_rows(reserved)),
        sampled=scored(sample.rows),
        sample=sample,
        caution=caution_for(len(rows_of_same_people(pool, training.rows)) / len(pool)),
        misfits=on_pool[training.rows] - training.labels if task.regression else np.zeros(0),
        uneven_skipping=uneven_skipping(training, ledger),
    )


def _blind(training: Training, target: Any, seen: Rows) -> tuple[Training, Any] | None:
    """The training and the predictor without the reserved rows that were told unasked, and so were trained on.

    Every row of those people flatters the model that knows them. Leaving them out would flatter it too, if they are the
    hard ones, so this model is judged on them in its place.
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


def _cross_validated(training: Training, on_pool: NDArray[Any], target: Any) -> NDArray[Any]:
    """``on_pool``, with each person who was trained on predicted by a model that has not seen them, if it matters."""
    if target is not None or len(rows_of_same_people(training.pool, training.rows)) < NEGLIGIBLE_SHARE * len(on_pool):
        return on_pool
    predicted, folds = on_pool.copy(), training.folds
    for fold in np.unique(folds):
        left_out = rows_of_same_people(training.pool, training.rows[folds == fold])
        if (blind := _blind(training, None, left_out)) is not None:
            predicted[left_out] = blind[1].predict(training.pool.take(left_out))
    return predicted
