"""The random draw of audit rows, aimed at those whose labels tell most."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.audit.guess import best_power, tempered
from fairpick.data.history import Ledger, Status
from fairpick.data.pool import Pool, Rows
from fairpick.data.task import Task
from fairpick.models.logistic import Floats

_CANDIDATES = 2000  # at least; a random subset, so that a draw costs the same on a pool of any size
_EVEN_SHARE = 0.1  # of the chance, spread evenly: no row can stand for more than 1 / this times its due
_RARE = 0.02  # a smaller share of the rows earns a group no more attention
_FOCUS = {False: 0.15, True: 0.6}  # on comparing groups rather than on accuracy, by whether the target needs labels


def draw(
    ledger: Ledger, available: NDArray[np.bool_], n: int, rng: np.random.Generator, aim: Callable[[Rows], Floats]
) -> dict[int, Any]:
    """``n`` of the available rows, each with a note of its ``chance`` and of how many rows it was drawn ``among``.

    Released audit rows come first, under their old notes. Replacing them would let labellers choose the sample.
    """
    notes = {row: ask.note for row, ask in ledger.asks.items() if ask.purpose == "audit" and available[row]}
    if len(notes) >= n:
        return dict(list(notes.items())[:n])
    fresh = np.flatnonzero(available)
    fresh = np.delete(fresh, np.searchsorted(fresh, list(notes)))
    n -= len(notes)
    candidates = rng.choice(fresh, min(len(fresh), max(_CANDIDATES, 20 * n)), replace=False)
    worth = aim(candidates)
    worth = _EVEN_SHARE + (1 - _EVEN_SHARE) * worth / worth.mean()
    # Sorting exponential waiting times draws one row after another, each in proportion to its worth.
    order = np.argsort(rng.exponential(size=len(worth)) / worth)[:n]
    left = worth.sum() - np.cumsum(worth[order]) + worth[order]
    for i, position in enumerate(order):
        among = len(fresh) - i
        chance = worth[position] / left[i] * (len(candidates) - i) / among
        notes[int(candidates[position])] = {"chance": float(f"{chance:.8g}"), "among": among}
    return notes


def worth_of(
    pool: Pool, task: Task, target: Any, ledger: Ledger, guess: Callable[[Rows], Floats | None], rows: Rows
) -> Floats:
    """How much each row's label is expected to narrow the intervals, by Neyman's allocation."""
    doubt: Floats = np.ones(len(rows))
    deserving: Floats = np.ones(len(rows))
    if task.regression:
        return doubt
    audited = ledger.rows(Status.LABELLED, "audit")
    if (chances := guess(np.concatenate([rows, audited]))) is not None:
        labels = task.encode([ledger.labels[row] for row in audited.tolist()])
        chances = tempered(chances[: len(rows)], best_power(chances[len(rows) :], labels))
        doubt = np.sqrt(1 - (chances**2).sum(axis=1))
        if task.good is not None:
            deserving = chances[:, task.good]
    if pool.n_groups == 0:
        return doubt
    # A label moves its group's rate in inverse proportion to the rows that the rate is taken over.
    groups = pool.groups[rows] + 1
    leverage = 1 / np.maximum(np.bincount(groups, deserving) / deserving.sum(), _RARE)
    leverage[0] = 0
    for_gaps = doubt * leverage[groups]
    focus = _FOCUS[bool(getattr(target, "needs_labels", False))]
    return np.sqrt((1 - focus) * (doubt / doubt.mean()) ** 2 + focus * (for_gaps / (for_gaps.mean() or 1)) ** 2)
