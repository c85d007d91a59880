"""The decisions of thousands of nearby linear models on a block of the pool, counted by group.

A row can change its class only under a model that is far enough from the current one (Cauchy–Schwarz, in the Hessian's
norm). With rows sorted by that distance and models by theirs, most pairs are never computed.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.metrics.counts import Table, decision_table
from fairpick.models.logistic import Floats
from fairpick.models.lookahead.solver import Solver

_TILE_ROWS = 255  # so that a count fits a byte
_TILE_MODELS = 768  # so that a tile's logits fit the cache
_PART_CELLS = 250_000


def decisions(coefficients: Floats, block: Block) -> NDArray[np.uint8]:
    """Shape (models, rows), from coefficients of shape (outputs, features + 1, models). Nothing is passed over."""
    step = max(1, _PART_CELLS // max(block.width, coefficients.shape[2]))
    slopes, intercepts = coefficients[:, :-1].transpose(0, 2, 1), coefficients[:, -1, :, None]
    parts = (block[start : start + step].dense(coefficients.dtype).T for start in range(0, len(block), step))
    return np.concatenate([_winners(slopes @ columns + intercepts) for columns in parts], axis=1)


def count_all(coefficients: Floats, n_groups: int, block: Block, groups: NDArray[np.int16]) -> Table:
    """Shape (groups, classes, models), for a few models."""
    order = np.argsort(groups, kind="stable")
    starts = np.searchsorted(groups[order], np.arange(n_groups + 1))
    decided = decisions(coefficients, block[order])
    return np.array(
        [
            [(decided[:, starts[g] : starts[g + 1]] == k).sum(axis=1) for k in range(max(2, len(coefficients)))]
            for g in range(n_groups)
        ]
    )


def count_nearby(
    solver: Solver, coefficients: Floats, distances: Floats, n_groups: int, block: Block, groups: NDArray[np.int16]
) -> Table:
    """Shape (groups, classes, models), for models in ascending order of their ``distances`` from the current one."""
    step = max(1, _PART_CELLS // (block.width * solver.outputs**2))
    parts = [_standing(solver, block[start : start + step]) for start in range(0, len(block), step)]
    current, safety = (np.concatenate(values) for values in zip(*parts, strict=True))
    n_classes, n_models = max(2, solver.outputs), len(distances)
    table = decision_table(current, groups, n_groups, n_classes)
    counts = np.repeat(table.astype(np.int32)[:, :, None], n_models, axis=2)
    for rows in _tiles(np.flatnonzero(safety <= distances[-1]), safety, groups, n_groups):
        first = int(np.searchsorted(distances, safety[rows].min()))
        design = np.column_stack([block[rows].dense(np.float32), np.ones(len(rows), np.float32)])
        used = np.flatnonzero(design.any(axis=0))
        design, tally = design[:, used], counts[groups[rows[0]], 1:]
        tally[:, first:] -= np.bincount(current[rows], minlength=n_classes)[1:, None].astype(np.int32)
        for start in range(first, n_models, _TILE_MODELS):
            part = slice(start, start + _TILE_MODELS)
            decided = _winners(design @ coefficients[:, used, part])
            for k in range(1, n_classes):
                is_class = decided if n_classes == 2 else (decided == k).view(np.uint8)
                tally[k - 1, part] += np.add.reduce(is_class, axis=0, dtype=np.uint8)
    counts[:, 0] = table.sum(axis=1)[:, None] - counts[:, 1:].sum(axis=1)
    return counts


def _standing(solver: Solver, block: Block) -> tuple[NDArray[np.uint8], Floats]:
    """Each row's current class, and how far a model must be from the current one to change it."""
    placed, _ = solver.place(np.ascontiguousarray(block.dense(np.float32).T))
    logits, slopes = solver.optimum.T @ placed, solver.slopes(placed)
    current = _winners(logits)
    if solver.outputs > 1:
        rows = np.arange(len(block))
        logits, slopes = logits - logits[current, rows], slopes - slopes[current, :, rows].T
        logits[current, rows] = np.inf
    lengths = np.sqrt(np.einsum("apm,apm->am", slopes, slopes))
    return current, (np.abs(logits) / (1.001 * lengths + 1e-20)).min(axis=0)


def _tiles(rows: NDArray[np.intp], safety: Floats, groups: NDArray[np.int16], n_groups: int) -> Iterator[Any]:
    """Runs of rows of one group and of like safety."""
    rows = rows[np.argsort(safety[rows])]
    for group in range(n_groups):
        members = rows[groups[rows] == group]
        for start in range(0, len(members), _TILE_ROWS):
            yield members[start : start + _TILE_ROWS]


def _winners(logits: Floats) -> NDArray[np.uint8]:
    """The class that logits of shape (outputs, ...) decide on. Several times faster than ``argmax`` on that axis."""
    if len(logits) == 1:
        return (logits[0] > 0).view(np.uint8)
    best, winners = logits[0], np.zeros(logits.shape[1:], np.uint8)
    for k in range(1, len(logits)):
        np.maximum(winners, (logits[k] > best).view(np.uint8) * np.uint8(k), out=winners)
        best = np.maximum(best, logits[k])
    return winners
