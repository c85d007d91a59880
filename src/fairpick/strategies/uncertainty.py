"""Uncertainty sampling (Lewis and Gale, 1994): Algorithm 1 of "Fair Active Learning"."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from fairpick.data.block import Block
from fairpick.data.pool import Rows
from fairpick.models.logistic import Floats, to_probabilities
from fairpick.models.predictors import LinearClassifier
from fairpick.strategies.base import State
from fairpick.strategies.batch import spread


@dataclass(frozen=True)
class Uncertainty:
    """The rows whose predicted class has the highest entropy."""

    task: ClassVar[str] = "classes"

    def select(self, state: State, n: int) -> Rows:
        return spread(state, state.candidates, uncertainty_scores(state), n)


def entropy(probabilities: Floats) -> Floats:
    """Shannon entropy in nats, along the last axis."""
    return -(probabilities * np.log(np.maximum(probabilities, 1e-300))).sum(axis=-1)


def uncertainty_scores(state: State) -> Floats:
    """A score for each candidate that ranks them as entropy does."""
    return state.pool.apply(partial(_uncertainty, state.model))[state.available]


def _uncertainty(model: Any, block: Block) -> Floats:
    if not isinstance(model, LinearClassifier):
        return entropy(model.probabilities(block))
    logits = model.logits(block, np.float32)
    return -np.abs(logits[:, 0]) if len(model.seen) == 2 else entropy(to_probabilities(logits.astype(np.float64)))
