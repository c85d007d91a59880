"""Greedy sampling on inputs and output (iGS; Wu, Lin and Huang, 2019), which Cao and Lan call "uncertainty"."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from fairpick.data.block import Block
from fairpick.data.plain import storable
from fairpick.data.pool import Rows
from fairpick.metrics.distances import Floats, Space, points
from fairpick.strategies.base import State
from fairpick.strategies.batch import best_rows

_TILE_PAIRS = 2**16
_SHORTLIST = 1024


@storable("greedy")
@dataclass(frozen=True)
class Greedy:
    """The rows least like any labelled one: by the least product of distance and |prediction − label|.

    Within a batch, and for pending rows, the prediction stands in for the label.
    """

    task: ClassVar[str] = "regression"

    def select(self, state: State, n: int) -> Rows:
        rows, scores = state.candidates, novelty(state)
        picked = np.zeros(0, np.intp)
        while len(picked) < n:
            # Scores only fall as rows are picked, so none outside the shortlist can win while one inside beats the bar.
            cut = max(len(rows) - _SHORTLIST, 0)
            top = np.argpartition(scores, cut)[cut:]
            bar, start = scores[top].min() if cut else 0, len(picked)
            space, values = _placed(state.model, state.pool.encoder.distance_scale, state.pool.take(rows[top]))
            current = scores[top]
            while len(picked) < n and current[best := current.argmax()] >= bar and current[best] > 0:
                picked = np.append(picked, top[best])
                current = np.minimum(current, _least_products(space, values, space[[best]], values[[best]]))
                current[best] = 0
            if len(picked) == start:  # the model is constant, or only copies are left
                rest = np.delete(rows, picked)
                return np.concatenate([rows[picked], best_rows(state, rest, state.rng.random(len(rest)), n - start)])
            if len(picked) < n:
                new = rows[picked[start:]]
                scores = np.minimum(scores, _novelty_from(state, new, state.model.predict(state.pool.take(new))))
                scores[picked] = 0
        return rows[picked]


def novelty(state: State) -> Floats:
    """Each candidate's score, squared."""
    rows = np.concatenate([state.training.rows, state.pending])
    values = state.model.predict(state.pool.take(rows))
    values[: len(state.training.rows)] = state.training.labels
    return _novelty_from(state, rows, values)


def _novelty_from(state: State, rows: Rows, values: Floats) -> Floats:
    scale = state.pool.encoder.distance_scale
    known = points(state.pool.take(rows), scale)
    return state.pool.apply(partial(_block_novelty, state.model, scale, known, values))[state.available]


def _block_novelty(model: Any, scale: Floats, known: Space, known_values: Floats, block: Block) -> Floats:
    return _least_products(*_placed(model, scale, block), known, known_values)


def _placed(model: Any, scale: Floats, block: Block) -> tuple[Space, Floats]:
    return points(block, scale), model.predict(block)


def _least_products(space: Space, values: Floats, known: Space, known_values: Floats) -> Floats:
    least, step = np.empty(len(space)), max(64, _TILE_PAIRS // len(known))
    for start in range(0, len(space), step):
        part = slice(start, start + step)
        products = known.squared_distances(space[part])
        differences = known_values[:, None] - values[part]
        products *= differences
        products *= differences
        least[part] = products.min(axis=0)
    return least
