"""Tiled passes over all pairs of rows, so that no matrix of all pairs is ever built."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.pool import Rows
from fairpick.metrics.distances import Floats, Space, within

PAIR_ROWS = 4000  # the most rows that are compared in pairs: eight million pairs, and the work grows with the square
_TILE_HEIGHT, _TILE_WIDTH = 128, 1024  # a tile of distances stays in the processor's cache


@dataclass(frozen=True, eq=False)
class Tile:
    """The pairs of some rows (``low``) with some of higher prediction (``high``).

    ``apart`` marks the pairs whose predictions differ by more than the gap; None stands for all.
    """

    low: Rows
    high: Rows
    squared_distances: Floats
    apart: NDArray[np.bool_] | None

    def among_apart(self, marks: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return marks if self.apart is None else marks & self.apart

    def close(self, radius: float) -> NDArray[np.bool_]:
        return self.among_apart(within(self.squared_distances, radius))

    def close_pairs(self, radius: float) -> tuple[Rows, Rows]:
        down, across = np.divmod(np.flatnonzero(self.close(radius)), len(self.high))
        return self.low[down], self.high[across]


def tiles(space: Space, predictions: Floats, gap: float) -> Iterator[Tile]:
    """Each pair whose predictions differ by more than ``gap``, once. Sorting passes over the others unmeasured."""
    order = np.argsort(predictions, kind="stable")
    values = predictions[order]
    # The slack keeps a difference of exactly the gap, such as 0.4 − 0.3 against 0.1, from counting by rounding.
    partners = np.searchsorted(values, values + gap + 4 * np.spacing(np.abs(values) + gap), side="right")
    partners = np.maximum.accumulate(partners)
    for left in range(partners[0] if len(order) else 0, len(order), _TILE_WIDTH):
        high = order[left : left + _TILE_WIDTH]
        columns, places = space[high], np.arange(left, left + len(high))
        reach = int(np.searchsorted(partners, places[-1], side="right"))
        for top in range(0, reach, _TILE_HEIGHT):
            part = slice(top, min(top + _TILE_HEIGHT, reach))
            apart = None if partners[part][-1] <= left else partners[part, None] <= places
            yield Tile(order[part], high, space[order[part]].squared_distances(columns), apart)


def all_tiles(space: Space) -> Iterator[Tile]:
    """Each pair of distinct rows, once."""
    return tiles(space, np.arange(len(space), dtype=np.float64), 0)


def unfair_partners(
    space: Space, predictions: Floats, radius: float, tolerance: float, weights: Floats | None = None
) -> NDArray[Any]:
    """For each row, how many rows within ``radius`` have a prediction more than ``tolerance`` from its own.

    With the ``weights`` of :func:`pair_weights`, a pair counts by the product of its rows'.
    """
    counts: NDArray[Any] = np.zeros(len(space), np.int64 if weights is None else np.float64)
    for tile in tiles(space, predictions, tolerance):
        if not (close := tile.close(radius)).any():
            continue
        if weights is None:
            counts[tile.low] += close.view(np.uint8).sum(axis=1, dtype=np.uint16)
            counts[tile.high] += close.view(np.uint8).sum(axis=0, dtype=np.uint8)
        else:
            counts[tile.low] += close @ weights[tile.high]
            counts[tile.high] += weights[tile.low] @ close
    return counts if weights is None else counts * weights


def close_partners(space: Space, radius: float, weights: Floats | None = None) -> NDArray[Any]:
    """For each row, how many others lie within ``radius``."""
    return unfair_partners(space, np.arange(len(space), dtype=np.float64), radius, 0, weights)


def unfair_share(
    space: Space, predictions: Floats, radius: float, tolerance: float, survey: Floats | None = None
) -> float:
    """The share of all pairs that are unfair. ``predictions`` and the ``survey`` weights may go on past the rows."""
    own = slice(len(space))
    return pair_share(unfair_partners(space, predictions[own], radius, tolerance, pair_weights(survey, own)))


def pair_weights(weights: Floats | None, rows: Any = slice(None)) -> Floats | None:
    """The survey weights of some rows, scaled so that their products over all pairs of distinct rows average 1."""
    if weights is None or len(weights := weights[rows]) < 2:
        return None
    return weights * np.sqrt(len(weights) * (len(weights) - 1) / (2 * weights[1:] @ weights.cumsum()[:-1]))


def pair_share(partners: NDArray[Any]) -> float:
    """The share of all pairs of distinct rows, from each row's count of partners."""
    return float(partners.sum() / max(len(partners) * (len(partners) - 1), 1))


def pair_share_error(partners: NDArray[Any]) -> float:
    """The standard error of :func:`pair_share`, as an estimate for the population that the rows came from.

    Pairs that share a row are not independent, so this is the jackknife over rows.
    """
    n = len(partners)
    return float(2 * partners.std() / (max(n - 2, 1) * np.sqrt(max(n - 1, 1))))


def widest_pairs(
    space: Space, predictions: Floats, radius: float, gap: float, count: int, every: int = 1
) -> tuple[Rows, Rows]:
    """Up to ``count`` close pairs whose predictions differ most, and by more than ``gap``: the lower rows, the higher.

    With ``every``, only one in so many pairs is considered, the same ones on every call.
    """
    lows, highs, held = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)], 0
    lots = np.random.default_rng(0).integers(every, size=len(space))

    def widest() -> tuple[Rows, Rows]:
        low, high = np.concatenate(lows), np.concatenate(highs)
        if len(low) <= count:
            return low, high
        keep = np.argpartition(predictions[low] - predictions[high], count)[:count]
        return low[keep], high[keep]

    for tile in tiles(space, predictions, gap):
        if predictions[tile.high[-1]] - predictions[tile.low[0]] < gap:
            continue
        low, high = tile.close_pairs(radius)
        keep = predictions[high] - predictions[low] > gap
        if every > 1:
            keep &= (lots[low] + lots[high]) % every == 0
        lows.append(low[keep])
        highs.append(high[keep])
        held += len(lows[-1])
        if held > 2 * count:
            low, high = widest()
            lows, highs, held, gap = [low], [high], count, (predictions[high] - predictions[low]).min()
    return widest()


def worst_pairs(space: Space, predictions: Floats, radius: float, tolerance: float, n: int) -> tuple[Rows, Floats]:
    """The :func:`widest_pairs`, worst first, in an array of shape (pairs, 2); and their distances."""
    pairs = np.column_stack(widest_pairs(space, predictions, radius, tolerance, n))
    pairs = pairs[np.argsort(-np.diff(predictions[pairs]).ravel(), kind="stable")]
    squared = np.array([space[pair[:1]].squared_distances(space[pair[1:]]).item() for pair in pairs], np.float64)
    return pairs, np.sqrt(squared.clip(0))
