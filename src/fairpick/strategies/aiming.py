"""How much each row's label would tell about a question: its weight in the answer, times its spread (Neyman, 1934)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fairpick.data.pool import Pool, Rows
from fairpick.errors import NotEnoughLabelsError, TargetUnreachableError
from fairpick.estimation.ppi import temperature_scale
from fairpick.models.decision.aims import Aim
from fairpick.models.decision.thresholds import class_scores
from fairpick.models.logistic import Floats, to_probabilities
from fairpick.models.scored import Scored
from fairpick.models.training import TrainingSet
from fairpick.questions.improvement import Improvement
from fairpick.questions.means import GroupQuestion

_POWER = 0.7  # tempers the probabilities, since a model of few labels is too sure of itself
_PROBIT = 1.7  # the logistic function of this times z is within 0.01 of the normal distribution function
_MOVES = 0.5  # of a score's posterior standard deviation: of 1, 0.5 and 0.25, the best in benchmarks/questions.py


def group_leverage(question: GroupQuestion, pool: Pool) -> Floats:
    """For each row of the pool, the root of its squared weights in all of the question's estimates."""
    return np.linalg.norm(question.weights(pool, pool.weights_of(np.arange(len(pool))))[1], axis=1)


def improvement_leverage(aim: Aim, ours: Floats, theirs: Floats, weights: Floats) -> Floats:
    """The root of each row's expected squared weight, where ``ours`` holds the chance of each of the model's decisions.

    ``theirs`` are the proxy label's class codes, NaN where it is blank.
    """
    is_known, decided = ~np.isnan(theirs), np.nan_to_num(theirs).astype(np.intp)
    shares = weights * is_known / (weights @ is_known or 1)
    slopes = Improvement.weights(aim, ours, ours, np.eye(ours.shape[1])[decided], shares)[1]
    return np.nan_to_num(is_known * np.sqrt((ours * np.ptp(slopes, axis=0).T[decided] ** 2).sum(axis=1)))


def final_disagreement(training: TrainingSet, current: Callable[[], Any], rows: Rows) -> Floats:
    """The leverage under a model that is still learning: each score may yet move by part of its standard deviation.

    Until there is a ``current`` predictor, the model is expected to decide as often as the proxy does, but by lot.
    """
    pool, task, n_classes = training.pool, training.task, len(training.task.classes)
    try:
        predictor, block = current(), pool.take(rows)
        on_pool, variance = pool.apply(predictor.predict, pool.groups), training.posterior.variance(block)
    except (NotEnoughLabelsError, TargetUnreachableError):
        predictor = on_pool = None
    theirs = np.asarray(training.proxy_decisions(on_pool))[rows]
    if task.regression:
        return np.nan_to_num(
            ~np.isnan(theirs) if on_pool is None else np.sqrt((on_pool[rows] - theirs) ** 2 + variance)
        )
    if on_pool is None:
        ours = np.tile([np.mean(theirs == code) for code in range(n_classes)], (len(rows), 1))
    elif isinstance(predictor, Scored):
        scores = class_scores(predictor.scores(block, pool.groups[rows]))
        ours = to_probabilities((scores * _PROBIT / (_MOVES * np.sqrt(variance + 1e-100))).T)
    else:  # a user's own target, which has no scores
        ours = np.eye(n_classes)[on_pool[rows]]
    return improvement_leverage(training.decision.aim(task), ours, theirs, pool.weights_of(rows))


def neyman_utility(leverage: Floats, probabilities: Floats | None) -> Floats:
    """``probabilities`` are a model's for the classes, if there is one. Numbers are taken to vary alike everywhere."""
    if probabilities is not None:
        leverage = leverage * np.sqrt(1 - (temperature_scale(probabilities, _POWER) ** 2).sum(axis=1))
    return leverage if leverage.any() else np.ones(len(leverage))
