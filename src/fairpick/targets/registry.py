"""The targets' names on the command line."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from fairpick.errors import FairpickError
from fairpick.targets.base import FairnessTarget
from fairpick.targets.group import DemographicParity, EqualizedOdds, EqualOpportunity
from fairpick.targets.joint import as_target
from fairpick.targets.metric_fairness import MetricFairness

TARGETS: dict[str, Any] = {
    "parity": DemographicParity,
    "equal-opportunity": EqualOpportunity,
    "equalized-odds": EqualizedOdds,
    "metric": MetricFairness,
    "none": None,
}


def make_target(names: str | Sequence[str], **numbers: float | None) -> FairnessTarget | None:
    """The target of a name such as ``parity``, ``parity:sex`` or ``parity:sex,race``, or of several names at once.

    Each number goes to every target that takes it, except that a ratio takes the place of a gap if another target
    has a use for the gap. A number that is None keeps its default.
    """
    names = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    given = {option: value for option, value in numbers.items() if value is not None}
    targets, used = [], set[str]()
    for word in names:
        name, _, columns = (part.strip() for part in word.partition(":"))
        if name not in TARGETS:
            raise FairpickError(f"There is no fairness target {name!r}. Choose from {', '.join(TARGETS)}.")
        kind = TARGETS[name]
        if kind is None and len(names) > 1:
            raise FairpickError("The fairness target 'none' cannot go with another. Give one or the other.")
        accepted = [field.name for field in dataclasses.fields(kind)] if kind else []
        options: dict[str, Any] = {option: value for option, value in given.items() if option in accepted}
        if "min_ratio" in options and len(names) > 1:
            options.pop("max_gap", None)
        if columns and "over" not in accepted:
            raise FairpickError(f"The fairness target {name!r} compares no groups. Leave out ':{columns}'.")
        if columns:
            options["over"] = [column.strip() for column in columns.split(",")]
        used |= set(options)
        targets += [kind(**options)] if kind else []
    for option in given:
        if option not in used:
            listed = " or ".join(map(repr, names))
            raise FairpickError(f"--{option.replace('_', '-')} does not apply to the fairness target {listed}.")
    return as_target(targets)
