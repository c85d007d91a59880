"""Greedy sampling on inputs and output (iGS; Wu, Lin and Huang, 2019), which Cao and Lan call "uncertainty"."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fairpick.data.plain import storable
from fairpick.data.pool import Rows
from fairpick.strategies.base import State
from fairpick.strategies.batch import best_rows
from fairpick.strategies.novelty import Novelty, least_products

_SHORTLIST = 1024


@storable("greedy")
@dataclass(frozen=True)
class Greedy:
    """The rows least like any labelled one: by the least product of distance and |prediction − label|.

    Within a batch, and for pending rows, the prediction stands in for the label.
    """

    task: ClassVar[str] = "regression"

    def select(self, state: State, n: int) -> Rows:
        rows, novelty = state.candidates, Novelty(state)
        picked = np.zeros(0, np.intp)
        while len(picked) < n:
            # Scores only fall as rows are picked, so none outside the shortlist can win while one inside beats the bar.
            top = novelty.best(_SHORTLIST)
            current = novelty.scores[top]
            bar, start = current.min() if len(top) < len(rows) else 0, len(picked)
            space, values = novelty.placed(rows[top])
            while len(picked) < n and current[best := current.argmax()] >= bar and current[best] > 0:
                picked = np.append(picked, top[best])
                current = np.minimum(current, least_products(space, values, space[[best]], values[[best]]))
                current[best] = 0
            if len(picked) == start:  # the model is constant, or only copies are left
                rest = np.delete(rows, picked)
                return np.concatenate([rows[picked], best_rows(state, rest, state.rng.random(len(rest)), n - start)])
            novelty.add(picked[start:])
        return rows[picked]
