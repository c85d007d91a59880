"""Random labelling: the baseline of both papers."""

from dataclasses import dataclass

import numpy as np

from fairpick.data.plain import storable
from fairpick.data.pool import Rows
from fairpick.strategies.base import State
from fairpick.strategies.batch import best_rows


@storable("random")
@dataclass(frozen=True)
class Random:
    """Rows drawn uniformly, but never two copies of one row in a batch."""

    def select(self, state: State, n: int) -> Rows:
        return best_rows(state, state.candidates, state.rng.random(len(state.candidates), np.float32), n)
