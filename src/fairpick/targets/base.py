"""What every fairness target provides."""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from numpy.typing import NDArray

from fairpick.data.pool import Pool, Rows
from fairpick.data.task import Task
from fairpick.models.defaults import TrainingSet
from fairpick.models.fitted import ModelSummary
from fairpick.models.predictors import Predictor


@dataclass(frozen=True, eq=False)
class ConstrainedFit:
    """A model that meets a target on the pool.

    Attributes
    ----------
    predictor : Predictor
    account : ModelSummary
    out_of_sample : (rows, predictions) or None
        Pool rows as they would be predicted had the pool not included them. A rule that was fitted to the pool looks
        fairer there than on new rows; these predictions do not.
    """

    predictor: Predictor
    account: ModelSummary
    out_of_sample: tuple[Rows, NDArray[Any]] | None = None


@runtime_checkable
class FairnessTarget(Protocol):
    def settle(self, pool: Pool, task: Task) -> "FairnessTarget":
        """Refuse a pool or task that does not suit, and return the target with every number filled in."""

    def enforce(self, training: TrainingSet) -> ConstrainedFit:
        """The best model from these labels that meets the target."""

    def describe(self) -> str:
        """The target in plain words, without a full stop."""
