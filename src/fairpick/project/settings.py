"""What is fixed when a project is made, or when rows join it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick._validation import check_int
from fairpick.data.column_plan import DROPPED, WEIGHT
from fairpick.data.encoding.encoder import Encoder
from fairpick.data.groups import Grouping
from fairpick.data.people import People
from fairpick.data.reserve import draw_reserve
from fairpick.data.task import Task
from fairpick.data.weights import weight_column
from fairpick.errors import FairpickError
from fairpick.models.settings import MODEL_SETTINGS, ModelSettings
from fairpick.serialization import from_json

_MOST_BUDGET = 10**9  # ten answers for each of the most rows

LEARNER_CHOICES = ("fairness", "question", *MODEL_SETTINGS, "strategy")
"""The learner's settings that a project may change."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Settings:
    """A project's settings, but for its learner's choices, which are loaded only to pick or to fit.

    Attributes
    ----------
    tag : str
        Starts each row id.
    source : str
        The name of the file that the pool came from.
    budget, audit_share, strategy_name
        At the start; ``Project`` has the current ones.
    id_column, target_column : str or None
        The owner's own ids, and the column that held the known labels. The snapshot lacks the latter.
    predictions_column : str or None
        Another model's predictions, in a project that only audits them.
    shown : tuple of str
        The columns that labellers see.
    later_runs : tuple of int
        The first position of each run of rows that was added.
    """

    tag: str
    source: str
    created: str
    n_rows: int
    task: Task
    budget: int
    audit_share: float
    reserve: float
    seed: int
    strategy_name: str
    id_column: str | None
    target_column: str | None
    predictions_column: str | None
    shown: tuple[str, ...]
    encoder: Encoder
    grouping: Grouping | None
    sensitive_at_prediction: bool
    later_runs: tuple[int, ...] = ()

    def weighted_by(self, name: str | None) -> "Settings":
        """With the survey weights in this column, which is then no feature and is hidden. An earlier one is dropped."""
        if (earlier := weight_column(self.encoder)) == name:
            return self
        encoder = self.encoder.without({key: why for key, why in ((earlier, DROPPED), (name, WEIGHT)) if key})
        return replace(self, encoder=encoder, shown=tuple(each for each in self.shown if each != name))

    def describe_columns(self) -> dict[str, str]:
        """How each column of the owner's table is read, and whether labellers see it."""
        readings, shown = self.encoder.describe(), set(self.shown)
        if self.predictions_column is not None:
            readings[self.predictions_column] = "the predictions to audit"
        if self.target_column is not None:
            readings[self.target_column] = "the known labels"
        return {name: text + ("" if name in shown else "; hidden from labellers") for name, text in readings.items()}


def stored_model_settings(choices: Mapping[str, Any]) -> ModelSettings:
    """The record from a project's choices. Its fields are stored one by one, so that a change names only its own."""
    return ModelSettings(**{name: from_json(choices[name]) for name in MODEL_SETTINGS})


def checked_budget(budget: Any) -> int:
    """It may exceed the pool, which may grow."""
    if (checked := check_int(budget, "The budget", 1)) > _MOST_BUDGET:
        raise FairpickError(f"The budget is a number of answers, at most {_MOST_BUDGET:,}; got {checked:,}.")
    return checked


def reserve_of(settings: Settings, people: People | None, known: Collection[int]) -> NDArray[np.bool_]:
    """The rows that a new project sets aside: all of them, if it only audits."""
    if settings.predictions_column is not None:
        return np.ones(settings.n_rows, bool)
    return draw_reserve(settings.n_rows, people, known, settings.reserve, settings.seed)
