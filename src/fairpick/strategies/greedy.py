"""Greedy sampling on inputs and output (iGS; Wu, Lin and Huang, 2019), which Cao and Lan call "uncertainty"."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.data.pool import Rows
from fairpick.metrics.distances import Floats, Space, points
from fairpick.strategies.base import State
from fairpick.strategies.batch import top_k

_SHORTLIST = 1024  # a judgement; it sets only the time, as the picks are always exact
_TILE_PAIRS = 2**16  # half a megabyte of distances, which stays in the cache


@dataclass(frozen=True)
class Greedy:
    """The rows least like any labelled one: by the least product of distance and |prediction − label|.

    Within a batch, and for pending rows, the prediction stands in for the label.
    """

    task: ClassVar[str] = "regression"

    def select(self, state: State, n: int) -> Rows:
        rows, igs = state.candidates, IGSScores(state)
        picked = np.zeros(0, np.intp)
        while len(picked) < n:
            # Scores only fall as rows are picked, so none outside the shortlist can win while one inside beats the bar.
            top = igs.best(_SHORTLIST)
            current = igs.scores[top]
            bar, start = current.min() if len(top) < len(rows) else 0, len(picked)
            space, values = igs.placed(rows[top])
            while len(picked) < n and current[best := current.argmax()] >= bar and current[best] > 0:
                picked = np.append(picked, top[best])
                current = np.minimum(current, least_products(space, values, space[[best]], values[[best]]))
                current[best] = 0
            if len(picked) == start:  # the model is constant, or only copies are left
                rest = np.delete(rows, picked)
                return np.concatenate([rows[picked], top_k(state, rest, state.rng.random(len(rest)), n - start)])
            igs.add(picked[start:])
        return rows[picked]


class IGSScores:
    """Lazy iGS: each candidate's squared score, worked out only if the row could be among the best.

    Until then ``scores`` holds an upper bound: most predictions lie so near some label that no distance could make up
    for it. For pending rows and those passed to :meth:`add`, the prediction stands in for the label.
    """

    def __init__(self, state: State) -> None:
        self.state, training = state, state.training
        self._known = np.concatenate([training.rows, state.pending])
        block = state.pool.take(self._known)
        self._values = state.model.predict(block)
        self._values[: len(training.rows)] = training.labels
        order = np.argsort(self._values)
        apart = 2 * len(block.levels) * float(state.pool.encoder.distance_scale.max()) ** 2
        bound = partial(_upper_bound, state.model, self._values[order], _lengths(block)[order], apart)
        self.scores = state.pool.apply(bound)[state.available]
        self._is_exact = self.scores == 0

    def best(self, size: int) -> NDArray[np.intp]:
        """Where among the candidates the ``size`` highest scores are. These are exact."""
        known, step, reach = self.placed(self._known)[0], self.state.pool.block_rows, 2 * size
        while not self._is_exact[top := _top(self.scores, size)].all():
            stale = _top(self.scores, reach)
            stale = stale[~self._is_exact[stale]]
            for part in np.split(stale, range(step, len(stale), step)) if len(stale) else ():
                exact = least_products(*self.placed(self.state.candidates[part]), known, self._values)
                self.scores[part] = exact.clip(0)
            self._is_exact[stale], reach = True, 4 * reach
        return top

    def add(self, picked: NDArray[np.intp]) -> None:
        """Count the candidates at these places as labelled. Scores can only fall, so the old ones are bounds."""
        rows = self.state.candidates[picked]
        self._known = np.append(self._known, rows)
        self._values = np.append(self._values, self.placed(rows)[1])
        self.scores[picked] = 0
        self._is_exact = self.scores == 0

    def placed(self, rows: Rows) -> tuple[Space, Floats]:
        """Rows as points, and their predictions."""
        block = self.state.pool.take(rows)
        return points(block, self.state.pool.encoder.distance_scale), self.state.model.predict(block)


def least_products(space: Space, values: Floats, known: Space, known_values: Floats) -> Floats:
    least, step = np.empty(len(space)), max(64, _TILE_PAIRS // len(known))
    for start in range(0, len(space), step):
        part = slice(start, start + step)
        products = known.squared_distances(space[part])
        differences = known_values[:, None] - values[part]
        products *= differences
        products *= differences
        least[part] = products.min(axis=0)
    return least


def _upper_bound(model: Any, labels: Floats, lengths: Floats, apart: float, block: Block) -> Floats:
    """From the nearest of the ascending ``labels``, by the triangle inequality. Categories add at most ``apart``."""
    predictions = model.predict(block)
    nearest = np.searchsorted((labels[1:] + labels[:-1]) / 2, predictions)
    return 1.001 * (predictions - labels[nearest]) ** 2 * ((_lengths(block) + lengths[nearest]) ** 2 + apart)


def _lengths(block: Block) -> Floats:
    """Each row's length, without its categories."""
    squares = np.einsum("ij,ij->i", block.numbers, block.numbers).astype(np.float64)
    return np.sqrt(squares if block.sparse is None else squares + block.sparse.power(2).sum(axis=1))


def _top(scores: Floats, size: int) -> NDArray[np.intp]:
    cut = max(len(scores) - size, 0)
    return np.sort(np.argpartition(scores, cut)[cut:])
