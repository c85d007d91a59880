"""The options that shape the model, as one record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np

from fairpick.data.encoding.columns import NumericEncoder
from fairpick.data.encoding.encoder import Encoder
from fairpick.data.frames import column_name
from fairpick.data.options import as_list
from fairpick.data.task import Task
from fairpick.errors import FairpickError
from fairpick.formatting import quoted
from fairpick.models.decision.rules import DecisionRule, checked_rule

MaxColumns = int | Literal["all"] | None


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """The options of :class:`ActiveLearner` that shape its model, and that may be changed between rounds.

    Projects and simulations pass on, check and store whatever fields this record has. Every default is None, which is
    also what a project reads for a field that it was made without.
    """

    decision: DecisionRule | None = None
    directions: Mapping[str, str] | None = None
    keep_directions: bool | None = None
    max_columns: MaxColumns = None
    reasons: Mapping[str, Sequence[str]] | None = None

    @property
    def keywords(self) -> dict[str, Any]:
        """The settings as keyword arguments of a learner."""
        return {name: getattr(self, name) for name in MODEL_SETTINGS}

    def checked(self, task: Task, encoder: Encoder, estimator: Any) -> "ModelSettings":
        """The same settings with classes and columns under their own names. Raises if one does not suit the table."""
        if not isinstance(self.keep_directions, bool | np.bool_ | None):
            raise FairpickError(f"keep_directions must be True, False or None; got {self.keep_directions!r}.")
        return ModelSettings(
            decision=checked_rule(self.decision, task),
            directions=_checked_directions(self.directions, encoder, task, estimator) or None,
            keep_directions=None if self.keep_directions is None else bool(self.keep_directions),
            max_columns=_checked_max_columns(self.max_columns, estimator),
            reasons=None if self.reasons is None else checked_reasons(self.reasons, list(encoder.columns)) or None,
        )

    def describe_constraints(self) -> list[str]:
        """A sentence for each setting that is not at its default, apart from the decision rule."""
        lines = [f"Directions: {describe_directions(self.directions)}."] if self.directions else []
        if self.keep_directions is not None:
            subject = "No target" if self.keep_directions else "A target"
            lines.append(f"{subject} may reverse an effect that the labels establish.")
        if self.max_columns == "all":
            lines.append("The model keeps every feature column.")
        elif self.max_columns is not None:
            lines.append(f"The model reads at most {self.max_columns:,} of the columns.")
        for name, columns in (self.reasons or {}).items():
            lines.append(f"The reason {name!r} stands for {quoted(columns)}.")
        return lines


MODEL_SETTINGS = tuple(field.name for field in fields(ModelSettings))


def _checked_directions(directions: Any, encoder: Encoder, task: Task, estimator: Any) -> dict[str, str]:
    """The directions under the columns' own names."""
    if not isinstance(directions, Mapping | None):
        raise FairpickError(
            f"directions takes a dict, such as {{'income': 'up', 'debts': 'down'}}; got {directions!r}."
        )
    if directions and task.classes and task.good is None:
        raise FairpickError(
            "A direction says what makes the good outcome likelier, so name that outcome (--good-outcome)."
        )
    numbers = [encoding.name for encoding in encoder.encodings if isinstance(encoding, NumericEncoder)]
    checked = {column_name(list(encoder.columns), n): str(way).strip().lower() for n, way in (directions or {}).items()}
    for name, way in checked.items():
        if way not in ("up", "down"):
            raise FairpickError(f"The direction of {name!r} must be 'up' or 'down', got {way!r}.")
        if name not in numbers:
            raise FairpickError(f"A direction is for a number or a date, and {name!r} is {encoder.describe()[name]}.")
    if estimator is not None and directions:
        raise FairpickError(
            f"Directions apply only to the default model, not to {type(estimator).__name__}. Leave out one or the "
            "other, or use the estimator's own option, such as monotonic_cst."
        )
    return checked


def describe_directions(directions: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {way}" for name, way in directions.items())


def checked_reasons(reasons: Any, columns: list[str]) -> dict[str, tuple[str, ...]]:
    """A user's groups of columns, each column spelled as in the pool."""
    if not isinstance(reasons, Mapping) or not all(isinstance(name, str) and name.strip() for name in reasons):
        raise FairpickError("reasons must give columns by name, as in {'Recent late payments': ['late_1', 'late_2']}.")
    checked = {name: tuple(column_name(columns, each) for each in as_list(own)) for name, own in reasons.items()}
    owners: dict[str, str] = {}
    for name, own in checked.items():
        if not own:
            raise FairpickError(f"The reason {name!r} has no columns. Name at least one.")
        if name in columns and name not in own:
            raise FairpickError(f"The reason {name!r} has the name of another column. Choose another name.")
        for column in own:
            if owners.setdefault(column, name) != name:
                raise FairpickError(f"Column {column!r} is in both {owners[column]!r} and {name!r}. Keep it in one.")
    return checked


def _checked_max_columns(given: Any, estimator: Any) -> MaxColumns:
    if given is None:
        return None
    if isinstance(given, str) and given == "all":
        return "all"
    if isinstance(given, bool) or not isinstance(given, int | np.integer) or given < 1:
        raise FairpickError(f"max_columns must be a whole number of at least 1, 'all' or None; got {given!r}.")
    if estimator is not None:
        raise FairpickError(
            f"max_columns applies only to the default model, not to {type(estimator).__name__}. Leave out one or the "
            "other, or drop columns yourself."
        )
    return int(given)
