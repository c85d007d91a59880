"""The decisions of thousands of nearby linear models on a block of the pool, counted by group.

A row can change its class only under a model that is far enough from the current one (Cauchy–Schwarz, in the Hessian's
norm). With rows sorted by that distance and models by theirs, most pairs are never computed.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.data.pool import Rows
from fairpick.metrics.counts import Table, decision_table
from fairpick.models.logistic import Floats, with_intercept
from fairpick.models.lookahead.solver import Solver

_TILE_ROWS = 255  # so that a count fits a byte
_BAND_ROWS = 4 * _TILE_ROWS
_TILE_CELLS = 400_000  # so that a tile's logits stay in the cache
_PART_CELLS = 250_000


def decisions(coefficients: Floats, block: Block) -> NDArray[np.uint8]:
    """Shape (models, rows), from coefficients of shape (outputs, features + 1, models). Nothing is passed over."""
    return np.concatenate([decided for _, decided in _decisions(coefficients, block)], axis=1)


def count_all(coefficients: Floats, n_groups: int, block: Block, groups: NDArray[np.int16]) -> Table:
    """Shape (groups, classes, models). Nothing is passed over."""
    order = np.argsort(groups, kind="stable")[np.count_nonzero(groups < 0) :]
    counts = np.zeros((n_groups, max(2, len(coefficients)), coefficients.shape[2]), np.int32)
    for part, decided in _decisions(coefficients, block[order]):
        for group, span in _spans(groups[order[part]]):
            counts[group] += [(decided[:, span] == k).sum(axis=1, dtype=np.int32) for k in range(counts.shape[1])]
    return counts


def _decisions(coefficients: Floats, block: Block) -> Iterator[tuple[slice, NDArray[np.uint8]]]:
    step = max(32, _PART_CELLS // max(block.width, coefficients.shape[2]))
    slopes, intercepts = coefficients[:, :-1].transpose(0, 2, 1), coefficients[:, -1, :, None]
    for start in range(0, len(block), step):
        part = slice(start, start + step)
        logits = slopes @ block[part].dense(coefficients.dtype).T
        yield part, _winners(np.add(logits, intercepts, out=logits))


def count_nearby(
    coefficients: Floats,
    distances: Floats,
    n_groups: int,
    block: Block,
    groups: NDArray[np.int16],
    current: NDArray[np.uint8],
    safety: Floats,
) -> Table:
    """Shape (groups, classes, models), for models in ascending order of their ``distances`` from the current one.

    ``current`` and ``safety`` are from :func:`standing`.
    """
    n_classes, n_models = max(2, len(coefficients)), len(distances)
    table = decision_table(current, groups, n_groups, n_classes)
    counts = np.repeat(table.astype(np.int32)[:, :, None], n_models, axis=2)
    for rows, design in _tiles(block, np.flatnonzero((safety <= distances[-1]) & (groups >= 0)), safety, groups):
        first, used = int(np.searchsorted(distances, safety[rows].min())), np.flatnonzero(design.any(axis=0))
        design, step = design[:, used], _TILE_CELLS // max(len(rows), len(used)) // len(coefficients) + 1
        spans = _spans(groups[rows])
        replaced = decision_table(current[rows], groups[rows], n_groups, n_classes).astype(np.int32)
        counts[:, 1:, first:] -= replaced[:, 1:, None]
        for start in range(first, n_models, step):
            part = slice(start, start + step)
            decided = _winners(design @ coefficients[:, used, part])
            for k in range(1, n_classes):
                is_class = decided if n_classes == 2 else (decided == k).view(np.uint8)
                for group, span in spans:
                    counts[group, k, part] += np.add.reduce(is_class[span], axis=0, dtype=np.uint8)
    counts[:, 0] = table.sum(axis=1)[:, None] - counts[:, 1:].sum(axis=1)
    return counts


def standing(solver: Solver, block: Block) -> list[tuple[NDArray[np.uint8], Floats]]:
    """Each row's current class, and its safety: how far a model must be to change that. Part by part."""
    step = max(64, _PART_CELLS // max(block.width, solver.optimum.size * solver.outputs))
    return [_standing(solver, block[start : start + step]) for start in range(0, len(block), step)]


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


def _tiles(block: Block, rows: Rows, safety: Floats, groups: NDArray[np.int16]) -> Iterator[tuple[Rows, Floats]]:
    """Runs of rows of like safety, in order of their groups, and their features with a last column of 1."""
    rows = rows[np.argsort(safety[rows])]
    for start in range(0, len(rows), _BAND_ROWS):
        band = rows[start : start + _BAND_ROWS]
        design = with_intercept(block[band].dense(np.float32))
        # Rows with rare categories go together, so that the other tiles need fewer columns.
        is_set = design != 0
        by_rarity = np.argsort(is_set.sum(axis=0), kind="stable")
        order = np.argsort(is_set[:, by_rarity].argmax(axis=1), kind="stable")
        for tile in np.split(order, range(_TILE_ROWS, len(order), _TILE_ROWS)):
            tile = tile[np.argsort(groups[band[tile]], kind="stable")]
            yield band[tile], design[tile]


def _spans(groups: NDArray[np.int16]) -> list[tuple[int, slice]]:
    """Where each group lies in ascending ``groups``."""
    edges = [0, *(np.flatnonzero(groups[1:] != groups[:-1]) + 1).tolist(), len(groups)]
    return [(int(groups[start]), slice(start, stop)) for start, stop in pairwise(edges)]


def _winners(logits: Floats) -> NDArray[np.uint8]:
    """The class that logits of shape (outputs, ...) decide on. Several times faster than ``argmax`` on that axis."""
    if len(logits) == 1:
        return (logits[0] > 0).view(np.uint8)
    best, winners = logits[0], np.zeros(logits.shape[1:], np.uint8)
    for k in range(1, len(logits)):
        np.maximum(winners, (logits[k] > best).view(np.uint8) * np.uint8(k), out=winners)
        best = np.maximum(best, logits[k])
    return winners
