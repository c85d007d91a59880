"""What the owner knows of the directions of some effects, checked."""

from collections.abc import Mapping
from typing import Any

from fairpick.data.encoding.columns import NumericEncoder
from fairpick.data.encoding.encoder import Encoder
from fairpick.data.frames import column_name
from fairpick.data.task import Task
from fairpick.errors import FairpickError


def checked_directions(directions: Mapping[str, str] | None, encoder: Encoder, task: Task) -> dict[str, str]:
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
    return checked


def describe_directions(directions: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {way}" for name, way in directions.items())


def refuse_directions_for(estimator: Any, directions: Mapping[str, str]) -> None:
    if estimator is not None and directions:
        raise FairpickError(
            f"Directions apply only to the default model, not to {type(estimator).__name__}. Leave out one or the "
            "other, or use the estimator's own option, such as monotonic_cst."
        )
