"""Active sampling for min-max fairness (Abernethy et al., ICML 2022)."""

from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fairpick._validation import check_float
from fairpick.data.pool import Rows
from fairpick.errors import NotEnoughLabelsError
from fairpick.models.logistic import Floats
from fairpick.strategies.base import State
from fairpick.strategies.batch import deduplicate, top_k

_FOLDS = 5  # the usual number for cross-validation when each fold costs a refit
_LEAST_PROBABILITY = 1e-3  # a tree's 0 would make one mistake outweigh all others


@dataclass(frozen=True)
class MinMax:
    """Random rows of the group on which the model does worst.

    Parameters
    ----------
    explore : float
        The chance that a row is drawn from everyone instead. The authors' code has 0.
    """

    explore: float = 0.5
    task: ClassVar[str] = "classes"
    needs_groups: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_float(self.explore, "explore", 0, 1)

    def select(self, state: State, n: int) -> Rows:
        rows, rng = state.candidates, state.rng
        ranks = np.lexsort((rng.random(state.pool.n_groups), group_losses(state))).argsort()
        # Should the worst group run out of rows, the next worst follows.
        aimed = top_k(state, rows, np.append(ranks, -1)[state.pool.groups[rows]] + rng.random(len(rows)), n)
        anyone = top_k(state, rows, rng.random(len(rows)), n)
        n_aimed = rng.binomial(n, 1 - self.explore)
        ranked = np.concatenate([aimed[:n_aimed], anyone[~np.isin(anyone, aimed[:n_aimed])]])
        return deduplicate(state.pool, ranked, n)


def group_losses(state: State) -> Floats:
    """Each group's log loss by cross-validation, which is sound because its rows were drawn at random.

    A group with no label yet counts as the worst.
    """
    training, model = state.training, state.model
    probabilities = model.probabilities(training.block)
    folds = state.rng.permutation(len(training.rows)) % _FOLDS
    for fold in np.unique(folds):
        with suppress(NotEnoughLabelsError):  # then the training loss stands in
            others = training.fit(training.rows[folds != fold], training.labels[folds != fold])
            probabilities[folds == fold] = others.probabilities(training.block[folds == fold])
    losses = -np.log(np.maximum(probabilities[np.arange(len(folds)), training.labels], _LEAST_PROBABILITY))
    groups, size = state.pool.groups[training.rows] + 1, state.pool.n_groups + 1
    counts = np.bincount(groups, minlength=size)
    return np.where(counts > 0, np.bincount(groups, losses, size) / np.maximum(counts, 1), np.inf)[1:]
