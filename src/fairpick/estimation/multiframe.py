"""Multiple-frame sampling, for a pool that grows: each draw is from a span of its runs, with no chance at others.

A run's sampling fraction adds up the draws of every frame that holds it (Kalton and Anderson, 1986).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.pool import Rows
from fairpick.history import Event, History

Floats = NDArray[np.float64]

_ENOUGH_DRAWS, _ENOUGH_OF_DUE = 30, 1 / 3  # either lets late runs be spoken for: the usual least sample, or a judgement


@dataclass(frozen=True, eq=False)
class Draws:
    """Asks with recorded chances.

    Attributes
    ----------
    asks : list of Event
    edges : int array
        The pool's runs lie between these positions.
    sizes : array of shape (runs,)
        How many rows of each run the draws are to stand for.
    """

    asks: Sequence[Event]
    edges: NDArray[np.intp]
    sizes: Floats

    @classmethod
    def among(cls, asks: Sequence[Event], history: History, eligible: NDArray[np.bool_]) -> "Draws":
        edges = np.array(history.edges)
        return cls(asks, edges, np.array([np.count_nonzero(part) for part in np.split(eligible, edges[1:-1])], float))

    def runs_of(self, rows: Rows | Sequence[int]) -> NDArray[np.intp]:
        return np.searchsorted(self.edges, rows, "right") - 1

    def by_run(self, rows: Rows | Sequence[int], weights: Floats | None = None) -> NDArray[np.float64]:
        return np.bincount(self.runs_of(rows), weights, len(self.sizes))  # type: ignore[return-value]

    @cached_property
    def frames(self) -> NDArray[np.intp]:
        """For each draw, its frame's first run and the one after its last. Without a note, the pool had not grown."""
        spans = [(ask.note or {}).get("frame", self.edges[:2]) for ask in self.asks]
        return np.searchsorted(self.edges, np.array(spans, np.intp).reshape(-1, 2))

    @cached_property
    def _distinct(self) -> list[tuple[int, int, NDArray[np.bool_]]]:
        return [(a, b, (self.frames == (a, b)).all(axis=1)) for a, b in sorted(set(map(tuple, self.frames.tolist())))]

    @cached_property
    def fractions(self) -> Floats:
        """For each run, the draws that a row of it could expect."""
        fractions = np.zeros(len(self.sizes))
        for first, last, own in self._distinct:
            fractions[first:last] += np.count_nonzero(own) / max(self.sizes[first:last].sum(), 1)
        return fractions

    @cached_property
    def is_reached(self) -> NDArray[np.bool_]:
        """Which runs the draws speak for: all but those of the lowest fractions, while these have had too few."""
        order = np.argsort(self.fractions, kind="stable")
        rows, got = np.cumsum(self.sizes[order]), np.cumsum((self.sizes * self.fractions)[order])
        due = rows * (got[-1] - got) / np.maximum(rows[-1] - rows, 1)
        is_thin = (got < np.minimum(_ENOUGH_DRAWS, _ENOUGH_OF_DUE * due)) & ((due - got >= 1) | (got == 0))
        is_reached = self.sizes <= 0
        is_reached[order[np.flatnonzero(is_thin).max(initial=-1) + 1 :]] = True
        return is_reached

    def weights(self) -> Floats:
        """How many rows each draw stands for. In a run that is not reached, as many as in the others."""
        size = float(self.sizes.sum())
        notes = [ask.note or {"chance": 1 / size, "among": size} for ask in self.asks]
        chance, among = (np.array([note[key] for note in notes], np.float64) for key in ("chance", "among"))
        if len(self.sizes) == 1 or not notes:
            return lure_weights(chance, among, size)
        runs, weights = self.runs_of([ask.row for ask in self.asks]), np.zeros(len(notes))
        for first, last, own in self._distinct:
            taken = np.count_nonzero(~own & (first <= runs) & (runs < last))
            left = max(self.sizes[first:last].sum() - taken, 1)
            weights[own] = lure_weights(chance[own], among[own], left) * np.count_nonzero(own) / left
        usual = np.average(self.fractions, weights=self.sizes * self.is_reached + 1e-9)
        return weights / np.where(self.is_reached, self.fractions, usual)[runs]

    def share_before(self, rows: Rows, times: NDArray[np.intp], drawn_at: NDArray[np.intp]) -> Floats:
        """For each of ``rows``, the share of the draws with a chance at it that came before its time."""
        runs, before, every = self.runs_of(rows), np.zeros(len(rows)), np.zeros(len(rows))
        for first, last, own in self._distinct:
            inside = (first <= runs) & (runs < last)
            before += inside * np.searchsorted(np.sort(drawn_at[own]), times)
            every += inside * np.count_nonzero(own)
        return before / np.maximum(every, 1)

    def allocate(self, n: int) -> dict[int, int]:
        """Proportional allocation: by the first position of a frame that ends with the pool, its share of ``n`` draws.

        Late runs get the draws for as long as they lag by a whole one. The narrowest frame comes first.
        """
        fractions, places = self.fractions.copy(), np.zeros(len(self.sizes), np.intp)
        rows_from = np.cumsum(self.sizes[::-1])[::-1]
        for _ in range(n):
            got_from = np.cumsum((self.sizes * fractions)[::-1])[::-1]
            lag = rows_from * got_from[0] / rows_from[0] - got_from
            first = int(lag.argmax()) if lag.max() >= 1 else 0
            places[first] += 1
            fractions[first:] += 1 / rows_from[first]
        return {
            int(self.edges[run]): int(places[run]) for run in reversed(range(len(places))) if places[run] or not run
        }


def lure_weights(chance: Floats, among: Floats, size: float) -> Floats:
    """How many of ``size`` rows each draw stands for. Draws from ``among`` equally many rows are one batch.

    Each batch gives an unbiased estimate for the rows that were left at that moment, whatever aimed it. These are the
    weights of Farquhar, Gal and Rainforth's LURE, which combine those estimates and level out as the rows run out.
    """
    _, batch, counts = np.unique(among, return_inverse=True, return_counts=True)
    unseen = ((size - len(chance)) / np.maximum(among - counts[batch], 1)).clip(0, 1)
    return (1 + unseen * (1 / (chance * among) - 1)) * size / max(len(chance), 1)


def has_chance(ask: Event) -> bool:
    return {"chance", "among"} <= (ask.note or {}).keys()


def records_chances(strategy: Any) -> bool:
    """Whether a strategy says that it notes each pick's chance. A user's own need not say."""
    return getattr(strategy, "records_chances", False)
