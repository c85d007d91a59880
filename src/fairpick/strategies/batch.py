"""From one score a row to a batch of rows that differ from each other."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.pool import Pool, Rows
from fairpick.strategies.base import State

_SHORTLIST_FACTOR = 5
_PLACED_FEATURES = 1000


def without_copies(pool: Pool, ranked: Rows, n: int) -> Rows:
    """The first ``n`` of ``ranked``, passing over copies of earlier rows as long as other rows are left."""
    return _distinct_first(pool, ranked, n)[0]


def _distinct_first(pool: Pool, ranked: Rows, n: int) -> tuple[Rows, bool]:
    """:func:`without_copies`, and whether there were ``n`` distinct rows."""
    size = n
    while True:
        head = ranked[:size]
        prints = pool.take(head).fingerprints()
        if len(head) == n and len(set(prints.tolist())) == n:
            return head, True
        firsts = np.sort(np.unique(prints, return_index=True)[1])
        if len(firsts) >= n:
            return head[firsts[:n]], True
        if size >= len(ranked):
            return np.concatenate([head[firsts], np.delete(head, firsts)])[:n], False
        size *= 4


def best_rows(state: State, rows: Rows, scores: NDArray[Any], n: int) -> Rows:
    """Up to ``n`` of ``rows`` that are no copies of each other, highest score first. Ties fall at random."""
    size = 2 * n
    while True:
        cut = max(len(rows) - size, 0)
        top = np.flatnonzero(scores >= np.partition(scores, cut)[cut])
        ranked = rows[top[np.lexsort((state.rng.random(len(top)), -scores[top]))]]
        best, is_enough = _distinct_first(state.pool, ranked, n)
        if is_enough or len(top) == len(rows):
            return best
        size = 4 * len(top)


def placed(pool: Pool, rows: Rows) -> NDArray[np.float64]:
    """Rows as points, to tell which are alike. Of a wide sparse pool, only the features in which they differ most."""
    block = pool.take(rows)
    if not block.is_wide:
        return block.dense() * pool.encoder.distance_scale
    features = block.liveliest(_PLACED_FEATURES)
    return block.some(features) * pool.encoder.distance_scale[features]


def spread(state: State, rows: Rows, scores: NDArray[Any], n: int) -> Rows:
    """The row of highest score, then others of high score that are unlike the batch and the pending rows so far."""
    if n == 1:
        return best_rows(state, rows, scores, 1)
    shortlist = best_rows(state, rows, scores, min(len(rows), _SHORTLIST_FACTOR * n))
    if len(shortlist) <= n:
        return shortlist
    points = placed(state.pool, np.concatenate([shortlist, state.pending[:1000]]))
    points, pending = points[: len(shortlist)], points[len(shortlist) :]
    # Beyond a typical spacing, more distance earns nothing: otherwise the batch would fill with outliers.
    spacings = np.sort(_squared_lengths(points[1:] - points[:-1]))
    enough = spacings[len(spacings) // 2] / 2 + 1e-6
    lengths, merit = _squared_lengths(points), 1 - 0.5 / len(spacings) * np.arange(len(points))
    nearest = (lengths[:, None] + _squared_lengths(pending) - 2 * (points @ pending.T)).min(axis=1, initial=enough)
    # A row's worth is its merit times its squared distance from the nearest pick, which one product gives.
    worth, ones = merit * np.maximum(nearest, 0), np.ones(len(points))
    own, other = np.vstack([-2 * points.T, ones, lengths]) * merit, np.vstack([points.T, lengths, ones]).T
    picked = [0]
    for _ in range(n - 1):
        np.minimum(worth, other[picked[-1]] @ own, out=worth)
        worth[picked[-1]] = -np.inf
        picked.append(int(worth.argmax()))
    return shortlist[picked]


def _squared_lengths(points: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.einsum("ij,ij->i", points, points)
