"""What any strategy does until there are labels enough for a model."""

import numpy as np

from fairpick.data.pool import Rows
from fairpick.strategies.base import State
from fairpick.strategies.batch import best_rows

_MANY_ROWS = 200_000


def explore(state: State, n: int) -> Rows:
    """Random rows, with every group getting its turn: half in equal parts, half by size."""
    groups = state.pool.groups + 1  # rows without a group make one more
    rows = state.candidates
    sizes = np.bincount(groups[rows], minlength=state.pool.n_groups + 1)
    shares = sizes / sizes.sum() + (sizes > 0) / np.count_nonzero(sizes)
    taken = np.bincount(groups[np.concatenate([state.training.rows, state.pending])], minlength=len(sizes))
    if len(rows) > _MANY_ROWS:  # a random part of each large group will do
        kept = max(_MANY_ROWS / len(sizes), 100 * n) / np.maximum(sizes, 1)
        rows = rows[state.rng.random(len(rows), np.float32) < kept.astype(np.float32)[groups[rows]]]
    turns, groups = np.empty(len(rows)), groups[rows]
    for group in np.flatnonzero(sizes):
        members = np.flatnonzero(groups == group)
        turns[members] = (state.rng.permutation(len(members)) + taken[group] + 0.5) / shares[group]
    return best_rows(state, rows, -turns, n)
