"""Disagreement between one model a group: D-FA²L (Cao and Lan)."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from fairpick._validation import check_float
from fairpick.data.block import Block
from fairpick.data.pool import Rows
from fairpick.errors import NotEnoughLabelsError
from fairpick.models.logistic import Floats
from fairpick.strategies.base import State
from fairpick.strategies.batch import top_k


@dataclass(frozen=True)
class Decoupled:
    """Random rows among those on which the groups' own models disagree, or among all until two groups have a model.

    Parameters
    ----------
    threshold : float
        Two models disagree on a row if their probabilities of a class differ by more than this. Where too few rows
        pass, other random rows fill the batch.
    """

    threshold: float = 0.3
    task: ClassVar[str] = "classes"
    needs_groups: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_float(self.threshold, "threshold", 0, 1)

    def select(self, state: State, n: int) -> Rows:
        training, models = state.training, []
        for group in range(state.pool.n_groups):
            own = state.pool.groups[training.rows] == group
            with suppress(NotEnoughLabelsError):
                models.append(training.fit(training.rows[own], training.labels[own]))
        if len(models) < 2:
            raise NotEnoughLabelsError("Two groups need a model each.")
        passes = state.pool.apply(partial(_disagreement, models))[state.available] > self.threshold
        return top_k(state, state.candidates, passes + state.rng.random(len(passes)), n)


def _disagreement(models: list[Any], block: Block) -> Floats:
    """The widest difference between two models' probabilities of any class."""
    low = high = models[0].probabilities(block)
    for model in models[1:]:
        probabilities = model.probabilities(block)
        low, high = np.minimum(low, probabilities), np.maximum(high, probabilities)
    return (high - low).max(axis=1)
