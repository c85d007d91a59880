"""The decisions of thousands of nearby linear models on a block of the pool, counted by group.

A row can change its class only under a model that is far enough from the current one (Cauchy–Schwarz, in the Hessian's
norm). With rows sorted by that distance and models by theirs, most pairs are never computed. Copies of a row
are computed once.

Coefficients have the shape (models, outputs, features + 1), the intercept last.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.metrics.counts import Table
from fairpick.models.logistic import Floats
from fairpick.strategies.lookahead.lookup import Lookup, Tables
from fairpick.strategies.lookahead.solver import Solver
from fairpick.strategies.lookahead.threads import in_threads

_TILE_LOGITS = 512  # of one row: 2 kB in float32, so that a tile stays in a second-level cache of 512 kB
_TILE_CELLS = 255 * _TILE_LOGITS  # a count fits a byte, and threads seldom wait for the interpreter
_PART_CELLS = 250_000  # 1 MB in float32, which stays in the cache


def decisions(coefficients: Floats, block: Block) -> NDArray[np.uint8]:
    """Shape (models, rows). Nothing is passed over."""
    lookup = Lookup.of(block, np.zeros(len(block)), coefficients.dtype)
    tables = lookup.tables(_by_feature(coefficients), 0)
    return np.concatenate([decided for _, decided in _decided(tables, coefficients.shape[1], 0, len(block))]).T


def count_all(coefficients: Floats, n_groups: int, block: Block, groups: NDArray[np.int16]) -> Table:
    """Shape (groups, classes, models). Nothing is passed over."""
    unsafe = np.zeros(len(block), np.uint8), np.zeros(len(block))
    return count_nearby(coefficients, np.zeros(len(coefficients)), n_groups, block, groups, *unsafe)


def count_nearby(
    coefficients: Floats,
    distances: Floats,
    n_groups: int,
    block: Block,
    groups: NDArray[np.int16],
    current: NDArray[np.uint8],
    safety: Floats,
) -> Table:
    """Shape (groups, classes, models), for models at these ``distances`` from the current one.

    ``current`` and ``safety`` are from :func:`standing`.
    """
    outputs = coefficients.shape[1]
    rows, copies, runs = _distinct(block, groups, safety)
    edges, safety = np.searchsorted(runs, np.arange(2 * n_groups + 1)), safety[rows]
    lookup, weights = Lookup.of(block[rows], safety, coefficients.dtype), copies.astype(np.float32)
    so_far = np.zeros((max(2, outputs), len(rows) + 1), np.int32)
    np.cumsum(copies * (current[rows] == np.arange(len(so_far))[:, None]), axis=1, out=so_far[:, 1:])
    counts = np.zeros((n_groups, len(so_far), len(distances)), np.int32)

    def count(models: NDArray[np.intp]) -> None:
        tables = lookup.tables(_by_feature(coefficients[models]), distances[models[0]])
        found = np.zeros((*counts.shape[:2], len(models)), np.int32)
        for run, (start, stop) in enumerate(pairwise(edges)):
            group, has_copies = divmod(run, 2)
            reach = start + np.searchsorted(safety[start:stop], distances[models[0]], side="right")
            found[group, 1:] += (so_far[1:, stop] - so_far[1:, reach])[:, None]
            for tile, decided in _decided(tables, outputs, start, reach):
                for k in range(1, len(so_far)):
                    is_class = decided if outputs == 1 else (decided == k).view(np.uint8)
                    found[group, k] += _total(is_class, weights[tile] if has_copies else None)
        counts[:, :, models] = found

    # Every model of a run pays for its farthest, and the few farthest of all lie well beyond the rest.
    step = max(1, _TILE_LOGITS // outputs)
    cuts = [cut for cut in (step // 8, step // 2, *range(step, len(distances), step)) if 0 < cut < len(distances)]
    in_threads(count, np.split(np.argsort(-distances), cuts))
    counts[:, 0] = np.diff(so_far[:, edges[::2]].sum(axis=0))[:, None] - counts[:, 1:].sum(axis=1)
    return counts


def _distinct(block: Block, groups: NDArray[np.int16], safety: Floats) -> tuple[NDArray[np.intp], ...]:
    """One row for all its copies, their number, and its run: twice its group, and one more if it has copies.

    Rows are in the order of their runs, and then of their safety.
    """
    rows = np.argsort(safety)
    rows = rows[np.argsort(groups[rows], kind="stable")]
    is_first = (np.diff(block.row_hashes()[rows], prepend=np.nan) != 0) | (np.diff(groups[rows], prepend=0) != 0)
    rows, copies = rows[is_first], np.diff(np.flatnonzero(is_first), append=len(rows))
    runs = 2 * groups[rows] + (copies > 1)
    order = np.argsort(runs, kind="stable")
    return rows[order], copies[order], runs[order]


def _total(flags: NDArray[np.uint8], weights: Floats | None) -> NDArray[Any]:
    """The sum along the first axis. Bytes add up quickest."""
    if weights is not None:
        return (weights @ flags.astype(np.float32)).astype(np.int32)
    return np.add.reduce(flags, axis=0, dtype=np.uint8 if len(flags) < 256 else np.int32)


def standing(solver: Solver, block: Block) -> list[tuple[NDArray[np.uint8], Floats]]:
    """Each row's current class, and its safety: how far a model must be to change that. Part by part."""
    step = max(64, _PART_CELLS // max(block.width, solver.optimum.size * solver.outputs))
    return in_threads(lambda start: _standing(solver, block[start : start + step]), range(0, len(block), step))


def _standing(solver: Solver, block: Block) -> tuple[NDArray[np.uint8], Floats]:
    placed, _ = solver.place(np.ascontiguousarray(block.dense(np.float32).T))
    logits, slopes = solver.optimum.T @ placed, solver.slopes(placed)
    current = _winners(logits)
    if solver.outputs > 1:
        rows = np.arange(len(block))
        logits, slopes = logits - logits[current, rows], slopes - slopes[current, :, rows].T
        logits[current, rows] = np.inf
    lengths = np.sqrt(np.einsum("apm,apm->am", slopes, slopes))
    return current, (np.abs(logits) / (1.001 * lengths + 1e-20)).min(axis=0)


def _by_feature(coefficients: Floats) -> Floats:
    """Shape (features + 1, outputs × models)."""
    return coefficients.T.reshape(coefficients.shape[2], -1)


def _decided(tables: Tables, outputs: int, start: int, stop: int) -> Iterator[tuple[slice, NDArray[np.uint8]]]:
    """The decisions on a run of rows, in tiles of shape (rows, models)."""
    step = max(32, _TILE_CELLS // tables.numbers.shape[1])
    for first in range(start, stop, step):
        scores, thresholds = tables.sides(tile := slice(first, min(first + step, stop)))
        if outputs == 1:
            yield tile, (scores > thresholds).view(np.uint8)
        else:
            scores -= thresholds
            yield tile, _winners(scores.reshape(len(scores), outputs, -1).swapaxes(0, 1))


def _winners(logits: Floats) -> NDArray[np.uint8]:
    """The class that logits of shape (outputs, ...) decide on. Several times faster than ``argmax`` on that axis."""
    if len(logits) == 1:
        return (logits[0] > 0).view(np.uint8)
    best, winners = logits[0], np.zeros(logits.shape[1:], np.uint8)
    for k in range(1, len(logits)):
        np.maximum(winners, (logits[k] > best).view(np.uint8) * np.uint8(k), out=winners)
        best = np.maximum(best, logits[k])
    return winners
