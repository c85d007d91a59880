"""What a strategy sees, and what it returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fairpick.data.pool import Pool, Rows
from fairpick.data.task import Task
from fairpick.history import History, Status
from fairpick.models.training import TrainingSet
from fairpick.targets.base import FairnessTarget


@dataclass(frozen=True, eq=False)
class State:
    """One round of a campaign. A strategy only reads it.

    Attributes
    ----------
    training : TrainingSet
        The labelled ``rows`` and their ``labels``, the plain ``model``, and ``fit`` for other labels.
    ledger : History
        The history (``events``), each row's ask (``asks``) and the budget ``spent``. It holds audit rows too
        (``is_audit``), whose labels a strategy must not use.
    available : bool array of shape (pool rows,)
        The rows that may be picked.
    target : FairnessTarget or None
    budget : int or None
    rng : numpy.random.Generator
        From the seed and the round's number.
    aim : function or None
        If the campaign has a question, how much the label of each of some rows would tell about it.
    """

    training: TrainingSet
    ledger: History
    available: NDArray[np.bool_]
    target: FairnessTarget | None
    budget: int | None
    rng: np.random.Generator
    aim: Callable[[Rows], NDArray[Any]] | None = None

    @property
    def pool(self) -> Pool:
        return self.training.pool

    @property
    def task(self) -> Task:
        return self.training.task

    @property
    def model(self) -> Any:
        """The model without a target. If there are too few labels for one, the round's rows are drawn at random."""
        return self.training.model

    @cached_property
    def candidates(self) -> Rows:
        """The rows that may be picked, in the pool's order."""
        return np.flatnonzero(self.available)

    @cached_property
    def pending(self) -> Rows:
        """Training rows that were asked for and not yet answered."""
        return self.ledger.rows(Status.PENDING, "train")

    def sample(self, size: int) -> Rows:
        """At most ``size`` candidates, in random order."""
        return self.rng.choice(self.candidates, min(size, len(self.candidates)), replace=False)


@dataclass(frozen=True, eq=False)
class Picks:
    """Rows, each with a note of JSON values that the history keeps for the strategy."""

    rows: ArrayLike
    notes: Sequence[Mapping[str, Any] | None]


class Strategy(Protocol):
    """Picks rows. Any object with ``select`` will do.

    It may also have ``task`` ("classes" or "regression"), ``needs_groups``, and ``weights(training, ledger)``, which
    returns a weight for each of ``training.rows``, or None. It keeps nothing between calls, so that a campaign can
    be resumed from its history.
    """

    def select(self, state: State, n: int) -> ArrayLike | Picks:
        """``n`` distinct candidates; there are always that many. Fewer only if the strategy wants to stop."""


def notes_on(ledger: History, rows: Rows) -> list[Mapping[str, Any]]:
    """The note of each row's latest ask; empty for a row that has none, or was never asked for."""
    return [getattr(ledger.asks.get(row), "note", None) or {} for row in rows.tolist()]
