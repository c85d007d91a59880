"""Disagreement between one model a group: D-FA²L (Cao and Lan)."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from fairpick.data.block import Block
from fairpick.data.pool import Rows
from fairpick.errors import NotEnoughLabelsError
from fairpick.models.logistic import Floats
from fairpick.serialization import storable
from fairpick.strategies.base import State
from fairpick.strategies.batch import spread


@storable("decoupled")
@dataclass(frozen=True)
class Decoupled:
    """The rows on which the groups' own models differ most. Until two groups have a model, it explores."""

    task: ClassVar[str] = "classes"
    needs_groups: ClassVar[bool] = True

    def select(self, state: State, n: int) -> Rows:
        training, models = state.training, []
        for group in range(state.pool.n_groups):
            own = state.pool.groups[training.rows] == group
            with suppress(NotEnoughLabelsError):
                models.append(training.fit(training.rows[own], training.labels[own]))
        if len(models) < 2:
            raise NotEnoughLabelsError("Two groups need a model each.")
        return spread(state, state.candidates, state.pool.apply(partial(_disagreement, models))[state.available], n)


def _disagreement(models: list[Any], block: Block) -> Floats:
    """The widest difference between two models' probabilities of any class."""
    low = high = models[0].probabilities(block)
    for model in models[1:]:
        probabilities = model.probabilities(block)
        low, high = np.minimum(low, probabilities), np.maximum(high, probabilities)
    return (high - low).max(axis=1)
