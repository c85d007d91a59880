"""What every fairness target provides."""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from numpy.typing import NDArray

from fairpick.data.pool import Pool, Rows
from fairpick.data.task import Task
from fairpick.models.fitted import Account
from fairpick.models.predictors import Predictor
from fairpick.models.training import Training


@dataclass(frozen=True, eq=False)
class Enforced:
    """A model that meets a target on the pool.

    Attributes
    ----------
    predictor : Predictor
    account : Account
    as_new : (rows, predictions) or None
        Pool rows as they would be predicted had the pool not included them. A rule that was fitted to the pool looks
        fairer there than on new rows; these predictions do not.
    """

    predictor: Predictor
    account: Account
    as_new: tuple[Rows, NDArray[Any]] | None = None


@runtime_checkable
class Target(Protocol):
    def settle(self, pool: Pool, task: Task) -> "Target":
        """Refuse a pool or task that does not suit, and return the target with every number filled in."""

    def enforce(self, training: Training) -> Enforced:
        """The best model from these labels that meets the target."""

    def describe(self) -> str:
        """The target in plain words, without a full stop."""
