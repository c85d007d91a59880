"""The baseline of both papers."""

from dataclasses import dataclass

import numpy as np

from fairpick.data.pool import Rows
from fairpick.strategies.base import State
from fairpick.strategies.batch import top_k


@dataclass(frozen=True)
class RandomLabelling:
    """The candidates of highest random key: the very draws that the published figures rest on."""

    def select(self, state: State, n: int) -> Rows:
        return top_k(state, state.candidates, state.rng.random(len(state.candidates), np.float32), n)
