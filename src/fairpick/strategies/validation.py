"""The labelled sample on which FAL and Nested measure equal opportunity. It is bought first, from the budget."""

from dataclasses import replace
from typing import Any

import numpy as np

from fairpick.data.groups import NO_GROUP, count_by_group
from fairpick.data.pool import Rows
from fairpick.history import History
from fairpick.models.logistic import Floats
from fairpick.models.training import TrainingSet
from fairpick.strategies.base import Picks, State, notes_on
from fairpick.strategies.batch import pick
from fairpick.strategies.lookahead.measure import OPPORTUNITY, Measure, PoolMeasure

NOTE = "validation"


def is_validation(ledger: History, rows: Rows) -> Any:
    """Whether each row was asked for to measure a gap, and not to be trained on."""
    return np.array([NOTE in note for note in notes_on(ledger, rows)], bool)


def training_weights(measure: Measure, training: TrainingSet, ledger: History) -> Floats | None:
    return 1.0 - is_validation(ledger, training.rows) if measure == OPPORTUNITY else None


def measure_in(state: State, measure: Measure) -> PoolMeasure:
    """Equal opportunity counts the validation rows that have the good outcome; any other measure, the whole pool."""
    groups, training = state.pool.groups, state.training
    if measure == OPPORTUNITY:
        rows = training.rows[is_validation(state.ledger, training.rows) & (training.labels == state.task.good)]
        groups = np.full_like(groups, NO_GROUP)
        groups[rows] = state.pool.groups[rows]
    return PoolMeasure(measure, state.pool, state.task, groups)


def validation_round(strategy: Any, state: State, n: int) -> Picks | None:
    """While the strategy's sample is short: random rows, as many of each group, then its own picks to make ``n``."""
    if strategy.measure != OPPORTUNITY:
        return None
    asked, groups = np.concatenate([state.training.rows, state.pending]), state.pool.groups
    held = asked[is_validation(state.ledger, asked)]
    rows = state.candidates[groups[state.candidates] >= 0]
    if len(held) >= strategy.validation or not len(rows):
        return None
    rows, turns = state.rng.permutation(rows), np.empty(len(rows), np.intp)
    for group, count in enumerate(count_by_group(groups[held], state.pool.n_groups)):
        members = np.flatnonzero(groups[rows] == group)
        turns[members] = count + np.arange(len(members))
    rows = rows[np.argsort(turns, kind="stable")[: min(n, strategy.validation - len(held))]]
    picks: dict[int, Any] = {row: {NOTE: True} for row in rows.tolist()}
    if len(rows) < n:
        available = state.available.copy()
        available[rows] = False
        picks |= pick(replace(strategy, validation=0), replace(state, available=available), n - len(rows))
    return Picks(list(picks), list(picks.values()))
