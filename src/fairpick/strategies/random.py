"""Random labelling: the baseline of both papers."""

from dataclasses import dataclass

import numpy as np

from fairpick.data.pool import Rows
from fairpick.serialization import storable
from fairpick.strategies.base import State
from fairpick.strategies.batch import top_k


@storable("random")
@dataclass(frozen=True)
class Random:
    """Rows drawn uniformly, but never two copies of one row in a batch."""

    def select(self, state: State, n: int) -> Rows:
        return top_k(state, state.candidates, state.rng.random(len(state.candidates), np.float32), n)
