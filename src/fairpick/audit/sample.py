"""From a campaign's history to the audit sample: its rows, and how many others each stands for."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.history import Event, Ledger, Status
from fairpick.data.pool import Rows
from fairpick.data.task import Task
from fairpick.models.logistic import Floats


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
    def of(cls, ledger: Ledger, reserved: NDArray[np.bool_], task: Task) -> "Sample":
        asks = [ask for ask in ledger.asks.values() if ask.purpose == "audit"]
        counted = _counted(asks, ledger)
        touched = np.flatnonzero(reserved & (ledger.status != Status.FREE.value))
        unasked = np.setdiff1d(touched, [ask.row for ask in asks])
        size = int(np.count_nonzero(reserved))
        weights = draw_weights(counted, size - len(unasked))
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


def _counted(asks: list[Event], ledger: Ledger) -> list[Event]:
    """The draws that make the sample. Rows that are merely not back yet do not; rows that were passed over do."""

    def is_back(ask: Event) -> bool:
        return ledger.status[ask.row] in (Status.LABELLED, Status.SKIPPED)

    last = max((i for i, ask in enumerate(asks) if is_back(ask)), default=-1)
    batches = [list(batch) for _, batch in groupby(asks[: last + 1], lambda ask: ask.round)]
    return [ask for batch in batches if len(batch) == 1 or any(map(is_back, batch)) for ask in batch]


def draw_weights(asks: list[Event], size: int) -> Floats:
    """How many of ``size`` rows each draw stands for.

    Each draw gives an unbiased estimate for the rows that were left at that moment, whatever aimed it. These are the
    weights of Farquhar, Gal and Rainforth's LURE, which combine those estimates and level out as the reserve empties.
    """
    notes = [ask.note or {"chance": 1 / size, "among": size} for ask in asks]
    chance, among = (np.array([note[key] for note in notes], np.float64) for key in ("chance", "among"))
    unseen = np.minimum((size - len(asks)) / np.maximum(among - 1, 1), 1)
    return (1 + unseen * (1 / (chance * among) - 1)) * size / max(len(asks), 1)
