"""The audit's importance sample: the held-out rows, drawn by Neyman allocation, or the rows drawn for training."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.pool import Pool, Rows
from fairpick.data.schema import sample_rows
from fairpick.data.task import Task
from fairpick.estimation.multiframe import Draws, has_chance
from fairpick.estimation.ppi import fit_temperature, temperature_scale
from fairpick.history import Event, History, Status
from fairpick.models.logistic import Floats

_CANDIDATES = 2000  # at least; a random subset, so that a draw costs the same on a pool of any size
_EVEN_SHARE = 0.1  # of the chance, spread evenly: no row can stand for more than 1 / this times its due
_RARE = 0.02  # a smaller share of the rows earns a group no more attention; a judgement, which bounds the weights
ENOUGH_HELD_OUT, _ENOUGH_SHARE = 30, 0.1  # the usual least sample for a rate; the tenth is a judgement
_FOCUS = {False: 0.15, True: 0.6}  # on gaps rather than accuracy, by whether the target needs labels; a judgement


def draw(
    history: History,
    available: NDArray[np.bool_],
    n: int,
    rng: np.random.Generator,
    aim: Callable[[Rows], Floats],
    weights: Floats | None = None,
) -> dict[int, Any]:
    """``n`` of the available rows, each with a note of its ``chance`` and of how many rows it was drawn ``among``.

    The chances are in proportion to the survey ``weights``, as Neyman's allocation for a weighted mean is.
    Released audit rows come first, under their old notes. Replacing them would let labellers choose the sample.
    """
    notes = {row: ask.note for row, ask in history.asks.items() if ask.purpose == "audit" and available[row]}
    if len(notes) >= n:
        return dict(list(notes.items())[:n])
    fresh = np.flatnonzero(available)
    fresh = np.delete(fresh, np.searchsorted(fresh, list(notes)))
    n -= len(notes)
    candidates = rng.choice(fresh, min(len(fresh), max(_CANDIDATES, 20 * n)), replace=False)
    utility = aim(candidates)
    utility = _EVEN_SHARE + (1 - _EVEN_SHARE) * utility / utility.mean()
    utility *= 1 if weights is None else weights[candidates]
    # Sorting exponential waiting times draws one row after another, each in proportion to its utility.
    order = np.argsort(rng.exponential(size=len(utility)) / utility)[:n]
    left = np.delete(utility, order).sum() + np.cumsum(utility[order][::-1])[::-1]
    for i, position in enumerate(order):
        among = len(fresh) - i
        chance = utility[position] / left[i] * (len(candidates) - i) / among
        notes[int(candidates[position])] = {"chance": float(f"{chance:.8g}"), "among": among}
    return notes


def neyman_scores(
    pool: Pool, task: Task, target: Any, history: History, auxiliary: Callable[[Rows], Floats | None], rows: Rows
) -> Floats:
    """How much each row's label is expected to narrow the intervals, by Neyman's allocation."""
    doubt: Floats = np.ones(len(rows))
    deserving: Floats = np.ones(len(rows))
    if task.regression:
        return doubt
    audited = history.rows(Status.LABELLED, "audit")
    if (chances := auxiliary(np.concatenate([rows, audited]))) is not None:
        labels = task.encode([history.labels[row] for row in audited.tolist()])
        chances = temperature_scale(chances[: len(rows)], fit_temperature(chances[len(rows) :], labels))
        doubt = np.sqrt(1 - (chances**2).sum(axis=1))
        if task.good is not None:
            deserving = chances[:, task.good]
    if pool.n_groups == 0:
        return doubt
    # A label moves its group's rate in inverse proportion to the rows that the rate is taken over.
    groups, deserving = pool.groups[rows] + 1, deserving * pool.weights_of(rows)
    leverage = 1 / np.maximum(np.bincount(groups, deserving) / deserving.sum(), _RARE)
    leverage[0] = 0
    for_gaps = doubt * leverage[groups]
    focus = _FOCUS[target is not None and target.needs_labels]
    return np.sqrt((1 - focus) * (doubt / doubt.mean()) ** 2 + focus * (for_gaps / (for_gaps.mean() or 1)) ** 2)


@dataclass(frozen=True)
class Counts:
    """What became of the rows that the audit rests on.

    Attributes
    ----------
    reserve : int
        The rows that were drawn from: those set aside at the start or, for left-out evidence, all the others.
    labelled, skipped, pending, released : int
        The rows that were drawn, by their state now.
    passed_over : int
        Pending or released rows that were left while later ones were answered. They are treated as skipped.
    unasked : int
        Rows among them that were labelled or skipped without being drawn at random.
    """

    reserve: int
    labelled: int
    skipped: int
    pending: int
    released: int
    passed_over: int
    unasked: int

    @property
    def unanswered_share(self) -> float:
        """The width that unanswered rows add to a rate's interval, whatever the size of the sample."""
        unanswered = self.skipped + self.passed_over
        return unanswered / max(self.labelled + unanswered, 1)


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
    is_census : bool
        Whether it holds every row that could be drawn.
    unreached : tuple of ranges
        The runs of the pool that it does not speak for, since too few draws had a chance at them.
    """

    rows: Rows
    weights: Floats
    drawn: NDArray[np.bool_]
    answered: NDArray[np.bool_]
    labels: NDArray[Any]
    counts: Counts
    is_census: bool
    unreached: tuple[range, ...] = ()

    @classmethod
    def held_out(cls, history: History, reserved: NDArray[np.bool_], task: Task) -> "Sample":
        """The rows that were asked for the audit. They stand for the reserve."""
        asks = [ask for ask in history.asks.values() if ask.purpose == "audit"]
        draws, unasked = Draws.among(_counted(asks, history), history, reserved), _others(history, reserved, asks)
        draws = replace(draws, sizes=draws.sizes - draws.by_run(unasked))
        weights = np.append(draws.weights(), np.ones(len(unasked)))
        return cls._of(history, task, asks, draws, unasked, weights, int(reserved.sum()))

    @classmethod
    def left_out(cls, history: History, reserved: NDArray[np.bool_], task: Task) -> "Sample":
        """The rows that a strategy drew with recorded chances, and its other labels. They stand for the pool."""
        asks = [ask for ask in history.asks.values() if ask.purpose == "train" and has_chance(ask)]
        # Training reaches the reserve only once it has had every other row, and those speak for the pool alone.
        asks = sorted((ask for ask in asks if not reserved[ask.row]), key=lambda ask: ask.round or 0)
        # A batch is in random order, so its first part is a sample too. Nobody is offered the rest again.
        counted = [
            ask for batch in _batches(_counted(asks, history)) for ask in _up_to_last_answer(batch, history) or batch
        ]
        others, size = _others(history, ~reserved, asks), int(np.count_nonzero(~reserved))
        # A row that was taken out in another way is missing only from the draws after it: the earlier stand for it.
        first = {event.row: i for i, event in reversed(list(enumerate(history.events))) if event.row >= 0}
        times = np.full(len(reserved), -1)
        times[list(first)] = list(first.values())
        draws = Draws.among(counted, history, ~reserved)
        own = 1 - draws.share_before(others, times[others], np.array([first[ask.row] for ask in counted], np.intp))
        draws = replace(draws, sizes=draws.sizes - draws.by_run(others, own))
        weights = np.append(draws.weights(), own)
        if len(weights) == size:
            weights[:] = 1
        # The reserve is a random part of the rows that had no label at the start, so the rest speak for it too.
        is_known = np.append(np.zeros(len(counted), bool), np.isin(others, list(history.known)))
        weights[~is_known] *= (len(reserved) - is_known.sum()) / max(size - is_known.sum(), 1)
        return cls._of(history, task, asks, draws, others, weights, size)

    @classmethod
    def _of(
        cls,
        history: History,
        task: Task,
        asks: list[Event],
        draws: Draws,
        others: Rows,
        weights: Floats,
        size: int,
    ) -> "Sample":
        counted = draws.asks
        rows = np.append(np.array([ask.row for ask in counted], np.intp), others)
        rows = rows[kept := np.flatnonzero((weights > 0) & draws.is_reached[draws.runs_of(rows)])]
        ends = np.flatnonzero(np.diff(draws.is_reached, prepend=True, append=True))
        unreached = tuple(range(*span) for span in draws.edges[ends].reshape(-1, 2).tolist())
        answered, labels = answers_of(rows, history, task)
        states = np.bincount(history.status[[ask.row for ask in asks]], minlength=len(Status)).tolist()
        released, pending, labelled, skipped = (
            states[state] for state in (Status.FREE, Status.PENDING, Status.LABELLED, Status.SKIPPED)
        )
        counts = Counts(size, labelled, skipped, pending, released, len(counted) - labelled - skipped, len(others))
        return cls(rows, weights[kept], kept < len(counted), answered, labels, counts, len(rows) == size, unreached)

    def weighted(self, pool: Pool) -> "Sample":
        """With each draw's weight multiplied by its row's survey weight, so that it stands for the population."""
        return replace(self, weights=self.weights * pool.weights_of(self.rows))

    def thinned(self, most: int) -> "Sample":
        """With a uniform sample of ``most`` of the rows that were not drawn, which stand for the others too."""
        if len(others := np.flatnonzero(~self.drawn)) <= most:
            return self
        kept = np.append(np.flatnonzero(self.drawn), others[sample_rows(len(others), most)])
        weights = self.weights * np.where(self.drawn, 1, len(others) / most)
        parts = {name: getattr(self, name)[kept] for name in ("rows", "drawn", "answered", "labels")}
        return replace(self, weights=weights[kept], **parts)

    def spoken_for(self, rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The mask ``rows``, without the runs that are not reached."""
        rows = rows.copy()
        for run in self.unreached:
            rows[run.start : run.stop] = False
        return rows

    @property
    def size(self) -> int:
        """How many of its labels speak for other rows."""
        return int(np.count_nonzero(self.answered & (self.drawn | self.is_census)))


def answers_of(rows: Rows, history: History, task: Task) -> tuple[NDArray[np.bool_], NDArray[Any]]:
    """Which of the rows have a label, and the labels as class codes or numbers, with 0 where there is none."""
    answered = history.status[rows] == Status.LABELLED
    told = task.encode([history.labels[row] for row in rows[answered].tolist()])
    labels = np.zeros(len(rows), told.dtype)
    labels[answered] = told
    return answered, labels


def is_enough(held_out: int, left_out: int) -> bool:
    """Whether so many held-out labels make the audit alone, beside so many that could each be left out.

    They do, unless they are both few and far fewer. Only their numbers decide, never what they say.
    """
    return held_out >= min(ENOUGH_HELD_OUT, _ENOUGH_SHARE * left_out)


def _others(history: History, frame: NDArray[np.bool_], asks: list[Event]) -> Rows:
    """The rows of the frame that were answered without one of these asks."""
    is_other = frame & (history.status >= Status.LABELLED.value)
    is_other[[ask.row for ask in asks]] = False
    return np.flatnonzero(is_other)


def _batches(asks: list[Event]) -> list[list[Event]]:
    return [list(batch) for _, batch in groupby(asks, lambda ask: ask.round)]


def _up_to_last_answer(asks: list[Event], history: History) -> list[Event]:
    states = history.status[[ask.row for ask in asks]]
    back = np.flatnonzero((states == Status.LABELLED.value) | (states == Status.SKIPPED.value))
    return asks[: back.max(initial=-1) + 1]


def _counted(asks: list[Event], history: History) -> list[Event]:
    """The draws that make the sample. Rows that are merely not back yet do not; rows that were passed over do."""
    batches = _batches(_up_to_last_answer(asks, history))
    return [ask for batch in batches if len(batch) == 1 or _up_to_last_answer(batch, history) for ask in batch]
