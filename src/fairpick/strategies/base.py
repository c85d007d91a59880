"""What a strategy sees, and what it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fairpick.data.history import Ledger, Status
from fairpick.data.pool import Pool, Rows
from fairpick.data.task import Task
from fairpick.models.training import Training
from fairpick.targets.base import Target


@dataclass(frozen=True, eq=False)
class State:
    """One round of a campaign. A strategy only reads it.

    Attributes
    ----------
    training : Training
        The labelled ``rows`` and their ``labels``, the plain ``model``, and ``fit`` for other labels.
    ledger : Ledger
        The history (``events``), each row's ask (``asks``) and the budget ``spent``. It holds audit rows too
        (``is_audit``), whose labels a strategy must not use.
    available : bool array of shape (pool rows,)
        The rows that may be picked.
    target : Target or None
    budget : int or None
    rng : numpy.random.Generator
        From the seed and the round's number.
    """

    training: Training
    ledger: Ledger
    available: NDArray[np.bool_]
    target: Target | None
    budget: int | None
    rng: np.random.Generator

    @property
    def pool(self) -> Pool:
        return self.training.pool

    @property
    def task(self) -> Task:
        return self.training.task

    @property
    def model(self) -> Any:
        """The plain model. Reading it with too few labels hands the round over to exploring."""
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
