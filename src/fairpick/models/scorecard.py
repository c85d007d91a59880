"""A fitted additive model as a scorecard: one term a column, a few pair terms, and an intercept."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import BLANK, Block
from fairpick.models.logistic import Floats

ROWS_AT_ONCE = 8192  # NumPy's buffer size: shorter rows are copied when broadcast, and longer ones leave the cache


@dataclass(frozen=True, eq=False)
class Spline:
    """Linear spline of ``block.numbers[:, position]``, level beyond its knots.

    ``knots`` are in the column's own units, of which the block holds (value − mean) / scale. ``specials`` are values
    that have points of their own instead, such as 999, and NaN for a blank. A blank that is not among them counts as
    the mean. ``values`` has a row for each knot and then for each special value, and a column for each output.
    """

    name: str
    position: int
    values: Floats
    knots: Floats
    mean: float
    scale: float
    specials: tuple[float, ...] = ()

    @property
    def curve(self) -> Floats:
        """The points at the knots."""
        return self.values[: len(self.knots)]

    @cached_property
    def encoded_knots(self) -> Floats:
        return (self.knots - self.mean) / self.scale

    @cached_property
    def _hinges(self) -> tuple[Floats, Floats, Floats]:
        """Up to its last knot, the curve is Σ bend · max(x, knot) + level. A bend is the change of slope at a knot."""
        knots = self.encoded_knots[:, None]
        bends = np.diff(np.diff(self.curve, axis=0) / np.diff(knots, axis=0), axis=0, prepend=0)
        return knots[:-1], bends.T, self.values[0] - knots[:-1, 0] @ bends

    @cached_property
    def _encoded_specials(self) -> NDArray[np.float32]:
        return np.nan_to_num((np.array(self.specials) - self.mean) / self.scale + 0.0, nan=BLANK).astype(np.float32)

    def is_special(self, block: Block) -> NDArray[np.bool_]:
        """Shape (rows, specials): whether the row holds that value."""
        # Bits are compared, since a blank differs from the mean only in its sign.
        return (block.numbers[:, self.position].view(np.uint32) == self._encoded_specials.view(np.uint32)[:, None]).T

    def locate(self, block: Block) -> NDArray[np.intp]:
        """For each row, the row of ``values`` that stands for it: its special value, or else the nearest knot."""
        knots = self.encoded_knots
        # Counting the few midpoints below each value is several times quicker than a binary search.
        is_above = block.numbers[:, self.position].astype(np.float64) > (knots[1:] + knots[:-1])[:, None] / 2
        places = is_above.sum(axis=0, dtype=np.int16).astype(np.intp)
        rows, specials = self.is_special(block).nonzero()
        places[rows] = len(knots) + specials
        return places

    @cached_property
    def _jumps(self) -> Floats:
        """What each special value adds to the points that the curve alone gives it."""
        return self.values[len(self.knots) :] - self._on_curve(self._encoded_specials)

    def _on_curve(self, encoded: NDArray[np.float32]) -> Floats:
        knots, bends, level = self._hinges
        return (bends @ np.maximum(np.minimum(encoded, self.encoded_knots[-1]), knots)).T + level

    def __call__(self, block: Block) -> Floats:
        points = self._on_curve(block.numbers[:, self.position])
        return points + np.dot(self.is_special(block), self._jumps) if self.specials else points


@dataclass(frozen=True, eq=False)
class Table:
    """Points for each level of ``block.codes[:, position]``: shape (levels + 1, outputs), an unseen level last.

    ``lines`` gives the line of the scorecard that each level is on; if it is empty, each has its own. The first
    ``bands`` lines are ranges of a number, from the lowest to the highest.
    """

    name: str
    position: int
    values: Floats
    lines: tuple[int, ...] = ()
    bands: int = 0

    @property
    def is_ordered(self) -> bool:
        return self.bands > 0

    def locate(self, block: Block) -> NDArray[np.intp]:
        """For each row, its row of ``values``."""
        return block.codes[:, self.position].astype(np.intp)

    def __call__(self, block: Block) -> Floats:
        return self.values.take(block.codes[:, self.position], axis=0)


@dataclass(frozen=True, eq=False)
class Weights:
    """Weights of shape (features, outputs) for a run of the block's numbers, or of its sparse columns."""

    name: str
    position: int
    values: Floats
    is_sparse: bool

    def features(self, block: Block) -> Any:
        whole = block.sparse if self.is_sparse else block.numbers
        return whole if whole.shape[1] == len(self.values) else whole[:, self.position :][:, : len(self.values)]

    def __call__(self, block: Block) -> Floats:
        return self.features(block) @ self.values


@dataclass(frozen=True, eq=False)
class Pair:
    """The product of two columns' terms, which have one output each, times ``values`` of shape (1, outputs)."""

    first: Spline | Table
    second: Spline | Table
    values: Floats

    @property
    def name(self) -> str:
        return f"{self.first.name} × {self.second.name}"

    def __call__(self, block: Block) -> Floats:
        return self.first(block) * self.second(block) * self.values


Term = Spline | Table | Weights


WITHHELD = -1  # in place of a count of labels that could give a label away


@dataclass(frozen=True, eq=False)
class Evidence:
    """For each row of a term's ``values``: its share of the pool, its labels, and each output's standard error."""

    shares: Floats
    labels: NDArray[np.intp]
    errors: Floats


@dataclass(frozen=True, eq=False)
class Scorecard:
    """Generalised additive model: the score is ``intercept``, of shape (outputs,), plus every term and pair."""

    intercept: Floats
    terms: tuple[Term, ...]
    pairs: tuple[Pair, ...] = ()
    evidence: dict[str, Evidence] = field(default_factory=dict)  # by column; older files have none

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(term.name for term in self.terms))

    def scores(self, block: Block) -> Floats:
        """Shape (rows, outputs)."""
        scores = np.full((len(block), len(self.intercept)), self.intercept, np.float64)
        for start in range(0, len(block), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            part, total = block if len(block) <= ROWS_AT_ONCE else block[rows], scores[rows]
            for term in self.terms:
                total += term(part)
            for pair in self.pairs:
                total += pair(part)
        return scores
