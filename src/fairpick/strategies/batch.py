"""Batches: diverse and free of duplicates, from any strategy, with a cold start until there is a model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.pool import Pool, Rows
from fairpick.errors import FairpickError, NotEnoughLabelsError
from fairpick.strategies.base import Picks, State, Strategy
from fairpick.strategies.draws import cold_start

_SHORTLIST_FACTOR = 5  # a judgement: room to spread a batch, among rows that still score well
_PLACED_FEATURES = 1000  # a judgement: the other features add little to a distance


def deduplicate(pool: Pool, ranked: Rows, n: int) -> Rows:
    """The first ``n`` of ``ranked``, passing over copies of earlier rows as long as other rows are left."""
    return _distinct_first(pool, ranked, n)[0]


def _distinct_first(pool: Pool, ranked: Rows, n: int) -> tuple[Rows, bool]:
    """:func:`deduplicate`, and whether there were ``n`` distinct rows."""
    size = n
    while True:
        head = ranked[:size]
        hashes = pool.take(head).row_hashes()
        if len(head) == n and len(set(hashes.tolist())) == n:
            return head, True
        firsts = np.sort(np.unique(hashes, return_index=True)[1])
        if len(firsts) >= n:
            return head[firsts[:n]], True
        if size >= len(ranked):
            return np.concatenate([head[firsts], np.delete(head, firsts)])[:n], False
        size *= 4


def top_k(state: State, rows: Rows, scores: NDArray[Any], n: int) -> Rows:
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
    features = block.top_variance_features(_PLACED_FEATURES)
    return block.dense_columns(features) * pool.encoder.distance_scale[features]


def shortlist_size(n: int) -> int:
    """How many of the best rows :func:`spread` reads for a batch of ``n``."""
    return 1 if n == 1 else _SHORTLIST_FACTOR * n


def spread(state: State, rows: Rows, scores: NDArray[Any], n: int) -> Rows:
    """Greedy max-min diversity: the row of highest score, then high ones unlike the batch and pending rows."""
    if n == 1:
        return top_k(state, rows, scores, 1)
    shortlist = top_k(state, rows, scores, min(len(rows), shortlist_size(n)))
    if len(shortlist) <= n:
        return shortlist
    points = placed(state.pool, np.concatenate([shortlist, state.pending[:1000]]))
    points, pending = points[: len(shortlist)], points[len(shortlist) :]
    # Beyond a typical spacing, more distance earns nothing: otherwise the batch would fill with outliers.
    spacings = np.sort(_squared_lengths(points[1:] - points[:-1]))
    enough = spacings[len(spacings) // 2] / 2 + 1e-6
    lengths, merit = _squared_lengths(points), 1 - 0.5 / len(spacings) * np.arange(len(points))
    nearest = (lengths[:, None] + _squared_lengths(pending) - 2 * (points @ pending.T)).min(axis=1, initial=enough)
    # A row's gain is its merit times its squared distance from the nearest pick, which one product gives.
    gains, ones = merit * np.maximum(nearest, 0), np.ones(len(points))
    own, other = np.vstack([-2 * points.T, ones, lengths]) * merit, np.vstack([points.T, lengths, ones]).T
    picked = [0]
    for _ in range(n - 1):
        np.minimum(gains, other[picked[-1]] @ own, out=gains)
        gains[picked[-1]] = -np.inf
        picked.append(int(gains.argmax()))
    return shortlist[picked]


def _squared_lengths(points: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.einsum("ij,ij->i", points, points)


def pick(strategy: Strategy, state: State, n: int) -> dict[int, Mapping[str, Any] | None]:
    """The strategy's rows, checked, each with its note. While it lacks a model, the round explores instead."""
    try:
        picks = strategy.select(state, n)
    except NotEnoughLabelsError:
        picks = cold_start(state, n)
        if state.pool.weights is None:  # The later picks will have no chances. Under weights the fit needs these.
            picks = picks.rows
    rows = np.asarray(picks.rows if isinstance(picks, Picks) else picks)
    if rows.size == 0:
        return {}
    is_positions = rows.ndim == 1 and rows.dtype.kind in "iu" and rows.min() >= 0 and rows.max() < len(state.pool)
    if not is_positions or len(rows) > n or len(set(rows.tolist())) < len(rows) or not state.available[rows].all():
        raise FairpickError(
            f"{type(strategy).__name__}.select must return at most {n} distinct rows of state.candidates; got {rows}."
        )
    return dict(zip(rows.tolist(), picks.notes if isinstance(picks, Picks) else [None] * len(rows), strict=True))
