"""What any strategy does until there are labels enough for a model."""

import numpy as np

from fairpick.data.pool import Rows
from fairpick.strategies.base import State
from fairpick.strategies.batch import best_rows


def explore(state: State, n: int) -> Rows:
    """Random rows, with every group getting its turn: half in equal parts, half by size."""
    groups = state.pool.groups + 1  # rows without a group make one more
    rows = state.candidates
    sizes = np.bincount(groups[rows], minlength=state.pool.n_groups + 1)
    shares = sizes / sizes.sum() + (sizes > 0) / np.count_nonzero(sizes)
    taken = np.bincount(groups[np.concatenate([state.training.rows, state.pending])], minlength=len(sizes))
    turns = np.empty(len(rows))
    for group in np.flatnonzero(sizes):
        places = state.rng.permutation(sizes[group]) + taken[group] + 0.5
        turns[groups[rows] == group] = places / shares[group]
    return best_rows(state, rows, -turns, n)
