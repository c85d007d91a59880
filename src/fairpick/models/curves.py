"""Extra features that let a linear model bend: piecewise linear functions of the numeric features."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fairpick.data.block import Block
from fairpick.data.plain import storable
from fairpick.models.logistic import Floats

_MAX_NUMBERS = 30  # more numeric features than this are an embedding, or dummy-coded already
_LONG = 5000
_RAMP_QUANTILES = (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99)
_RANK_QUANTILES = np.linspace(0, 1, 41)


@storable("curve")
@dataclass(frozen=True, eq=False)
class Curve:
    """Runs through ``values`` at the ``knots`` of one numeric feature, and is level beyond them."""

    feature: int
    knots: Floats
    values: Floats

    def __call__(self, column: Floats) -> Floats:
        """``np.interp``, whose branching search is several times slower on long columns."""
        knots, values = self.knots, self.values
        if len(knots) == 2:
            (low, high), (first, last) = knots.tolist(), values.tolist()
            return first + ((column - low) * (1 / (high - low))).clip(0, 1) * (last - first)
        if len(column) < _LONG:
            return np.interp(column, knots, values)
        column, passed = column.clip(*knots[[0, -1]].tolist()), np.zeros(len(column), np.uint8)
        for knot in knots[1:-1].tolist():
            passed += (column >= knot).view(np.uint8)
        piece = passed.astype(np.intp)
        return values.take(piece) + (column - knots.take(piece)) * (np.diff(values) / np.diff(knots)).take(piece)


def with_curves(block: Block, curves: tuple[Curve, ...]) -> Block:
    """``block`` with the curves as its first features."""
    if not curves:
        return block
    numbers = np.empty((len(block), len(curves) + block.numbers.shape[1]), np.float32, order="F")
    numbers[:, len(curves) :] = block.numbers
    for i, curve in enumerate(curves):
        numbers[:, i] = curve(numbers[:, len(curves) + curve.feature])
    return dataclasses.replace(block, numbers=numbers)


def ramps(block: Block) -> tuple[Curve, ...]:
    """Several for each number, from 0 to 1 between neighbouring quantiles: for a model with rows to spare."""
    found = _knots(block, _RAMP_QUANTILES)
    return tuple(Curve(i, np.array(ends), np.array([0.0, 1.0])) for i, _, knots in found for ends in pairwise(knots))


def bends(block: Block) -> tuple[Curve, ...]:
    """One for each number, its rank less the straight line through it: for a model with few labels."""
    curves = []
    for feature, column, knots in _knots(block, _RANK_QUANTILES):
        if len(np.unique(column)) < 5:
            continue
        column = np.sort(column)
        ranks = (np.searchsorted(column, knots) + np.searchsorted(column, knots, "right")).astype(np.float64)
        ranks /= np.interp(column, knots, ranks).std()
        values = ranks - np.polyval(np.polyfit(column, np.interp(column, knots, ranks), 1), knots)
        if (size := np.interp(column, knots, values).std()) > 0.1:
            curves.append(Curve(feature, knots, values / max(size, 0.5)))
    return tuple(curves)


def _knots(block: Block, quantiles: Floats | tuple[float, ...]) -> Iterator[tuple[int, Floats, Floats]]:
    if block.numbers.shape[1] <= _MAX_NUMBERS:
        for feature, column in enumerate(block.numbers.T.astype(np.float64)):
            if len(knots := np.unique(np.quantile(column, quantiles, method="nearest"))) > 2:
                yield feature, column, knots
