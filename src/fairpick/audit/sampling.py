"""The audit's importance sample: its draw by Neyman allocation, and its LURE weights from the history."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.audit.ppi import fit_temperature, temperature_scale
from fairpick.data.pool import Pool, Rows
from fairpick.data.task import Task
from fairpick.history import Event, History, Status
from fairpick.models.logistic import Floats

_CANDIDATES = 2000  # at least; a random subset, so that a draw costs the same on a pool of any size
_EVEN_SHARE = 0.1  # of the chance, spread evenly: no row can stand for more than 1 / this times its due
_RARE = 0.02  # a smaller share of the rows earns a group no more attention
_FOCUS = {False: 0.15, True: 0.6}  # on comparing groups rather than on accuracy, by whether the target needs labels


def draw(
    ledger: History, available: NDArray[np.bool_], n: int, rng: np.random.Generator, aim: Callable[[Rows], Floats]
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


def neyman_scores(
    pool: Pool, task: Task, target: Any, ledger: History, guess: Callable[[Rows], Floats | None], rows: Rows
) -> Floats:
    """How much each row's label is expected to narrow the intervals, by Neyman's allocation."""
    doubt: Floats = np.ones(len(rows))
    deserving: Floats = np.ones(len(rows))
    if task.regression:
        return doubt
    audited = ledger.rows(Status.LABELLED, "audit")
    if (chances := guess(np.concatenate([rows, audited]))) is not None:
        labels = task.encode([ledger.labels[row] for row in audited.tolist()])
        chances = temperature_scale(chances[: len(rows)], fit_temperature(chances[len(rows) :], labels))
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
    focus = _FOCUS[target is not None and target.needs_labels]
    return np.sqrt((1 - focus) * (doubt / doubt.mean()) ** 2 + focus * (for_gaps / (for_gaps.mean() or 1)) ** 2)


@dataclass(frozen=True)
class Counts:
    """What became of the reserve.

    Attributes
    ----------
    reserve : int
        Rows set aside at the start.
    labelled, skipped, pending, released : int
        The rows that were drawn, by their state now.
    passed_over : int
        Pending or released rows that were left while later ones were answered. They are treated as skipped.
    unasked : int
        Reserved rows that were labelled or skipped without being drawn.
    """

    reserve: int
    labelled: int
    skipped: int
    pending: int
    released: int
    passed_over: int
    unasked: int


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that stand for the reserve.

    Attributes
    ----------
    rows : int array
    weights : array
        How many rows of the reserve each stands for.
    drawn : bool array
        False for a row that was answered unasked, and so stands for itself alone.
    answered : bool array
    labels : array
        Class codes or numbers; 0 where there is no answer.
    counts : Counts
    """

    rows: Rows
    weights: Floats
    drawn: NDArray[np.bool_]
    answered: NDArray[np.bool_]
    labels: NDArray[Any]
    counts: Counts

    @classmethod
    def of(cls, ledger: History, reserved: NDArray[np.bool_], task: Task) -> "Sample":
        asks = [ask for ask in ledger.asks.values() if ask.purpose == "audit"]
        counted = _counted(asks, ledger)
        touched = np.flatnonzero(reserved & (ledger.status != Status.FREE.value))
        unasked = np.setdiff1d(touched, [ask.row for ask in asks])
        size = int(np.count_nonzero(reserved))
        weights = lure_weights(counted, size - len(unasked))
        rows = np.array([*(ask.row for ask in counted), *unasked], np.intp)
        answered = ledger.status[rows] == Status.LABELLED
        told = task.encode([ledger.labels[row] for row in rows[answered].tolist()])
        labels = np.zeros(len(rows), told.dtype)
        labels[answered] = told
        states = np.bincount(ledger.status[[ask.row for ask in asks]], minlength=len(Status)).tolist()
        released, pending, labelled, skipped = states
        counts = Counts(size, labelled, skipped, pending, released, len(counted) - labelled - skipped, len(unasked))
        drawn = np.arange(len(rows)) < len(counted)
        return cls(rows, np.append(weights, np.ones(len(unasked))), drawn, answered, labels, counts)

    @property
    def is_census(self) -> bool:
        """Whether it holds every row of the reserve."""
        return len(self.rows) == self.counts.reserve


def _counted(asks: list[Event], ledger: History) -> list[Event]:
    """The draws that make the sample. Rows that are merely not back yet do not; rows that were passed over do."""

    def is_back(ask: Event) -> bool:
        return ledger.status[ask.row] in (Status.LABELLED, Status.SKIPPED)

    last = max((i for i, ask in enumerate(asks) if is_back(ask)), default=-1)
    batches = [list(batch) for _, batch in groupby(asks[: last + 1], lambda ask: ask.round)]
    return [ask for batch in batches if len(batch) == 1 or any(map(is_back, batch)) for ask in batch]


def lure_weights(asks: list[Event], size: int) -> Floats:
    """How many of ``size`` rows each draw stands for.

    Each draw gives an unbiased estimate for the rows that were left at that moment, whatever aimed it. These are the
    weights of Farquhar, Gal and Rainforth's LURE, which combine those estimates and level out as the reserve empties.
    """
    notes = [ask.note or {"chance": 1 / size, "among": size} for ask in asks]
    chance, among = (np.array([note[key] for note in notes], np.float64) for key in ("chance", "among"))
    unseen = np.minimum((size - len(asks)) / np.maximum(among - 1, 1), 1)
    return (1 + unseen * (1 / (chance * among) - 1)) * size / max(len(asks), 1)
