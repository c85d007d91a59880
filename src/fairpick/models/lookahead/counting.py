"""The decisions of thousands of nearby linear models on a block of the pool, counted by group.

A row can change its class only under a model that is far enough from the current one (Cauchy–Schwarz, in the Hessian's
norm). With rows sorted by that distance and models by theirs, most pairs are never computed.

Coefficients have the shape (models, outputs, features + 1), the intercept last.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.metrics.counts import Table
from fairpick.models.logistic import Floats
from fairpick.models.lookahead.lookup import Lookup
from fairpick.models.lookahead.solver import Solver
from fairpick.models.lookahead.threads import in_threads

_TILE_LOGITS = 512  # of one row
_TILE_CELLS = 65_000  # so that a tile's logits stay in the cache
_PART_CELLS = 250_000


def decisions(coefficients: Floats, block: Block) -> NDArray[np.uint8]:
    """Shape (models, rows). Nothing is passed over."""
    lookup = Lookup.of(block, np.zeros(len(block)), coefficients.dtype)
    tables = lookup.tables(_by_feature(coefficients), 0)
    return np.concatenate(list(_decided(lookup, tables, coefficients.shape[1], 0, len(block)))).T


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
    rows = np.argsort(safety)
    rows = rows[np.argsort(groups[rows], kind="stable")]
    edges, safety = np.searchsorted(groups[rows], np.arange(n_groups + 1)), safety[rows]
    lookup = Lookup.of(block[rows], safety, coefficients.dtype)
    so_far = np.zeros((max(2, outputs), len(rows) + 1), np.int32)
    np.cumsum(current[rows] == np.arange(len(so_far))[:, None], axis=1, out=so_far[:, 1:])
    counts = np.empty((n_groups, len(so_far), len(distances)), np.int32)

    def count(models: NDArray[np.intp]) -> None:
        tables = lookup.tables(_by_feature(coefficients[models]), distances[models[-1]])
        for group, (start, stop) in enumerate(pairwise(edges)):
            reach = start + np.searchsorted(safety[start:stop], distances[models[-1]], side="right")
            table = np.repeat((so_far[:, stop] - so_far[:, reach])[:, None], len(models), axis=1)
            for decided in _decided(lookup, tables, outputs, start, reach):
                for k in range(1, len(table)):
                    is_class = decided if outputs == 1 else (decided == k).view(np.uint8)
                    table[k] += np.add.reduce(is_class, axis=0, dtype=np.uint8 if len(decided) < 256 else np.int32)
            table[0] = stop - start - table[1:].sum(axis=0)
            counts[group][:, models] = table

    step = max(1, _TILE_LOGITS // outputs)
    in_threads(count, np.split(np.argsort(distances), range(step, len(distances), step))[::-1])
    return counts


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


def _decided(lookup: Lookup, tables: list[Floats], outputs: int, start: int, stop: int) -> Iterator[NDArray[np.uint8]]:
    """The decisions on a run of rows, in tiles of shape (rows, models)."""
    step = max(32, _TILE_CELLS // tables[0].shape[1])
    for first in range(start, stop, step):
        logits = lookup.logits(tables, slice(first, min(first + step, stop)))
        yield _winners(logits.reshape(len(logits), outputs, -1).swapaxes(0, 1))


def _winners(logits: Floats) -> NDArray[np.uint8]:
    """The class that logits of shape (outputs, ...) decide on. Several times faster than ``argmax`` on that axis."""
    if len(logits) == 1:
        return (logits[0] > 0).view(np.uint8)
    best, winners = logits[0], np.zeros(logits.shape[1:], np.uint8)
    for k in range(1, len(logits)):
        np.maximum(winners, (logits[k] > best).view(np.uint8) * np.uint8(k), out=winners)
        best = np.maximum(best, logits[k])
    return winners
