"""The targets' names on the command line."""

import dataclasses
from typing import Any

from fairpick.errors import FairpickError
from fairpick.targets.base import FairnessTarget
from fairpick.targets.group import DemographicParity, EqualizedOdds, EqualOpportunity
from fairpick.targets.metric_fairness import MetricFairness

TARGETS: dict[str, Any] = {
    "parity": DemographicParity,
    "equal-opportunity": EqualOpportunity,
    "equalized-odds": EqualizedOdds,
    "metric": MetricFairness,
    "none": None,
}


def make_target(name: str, **numbers: float | None) -> FairnessTarget | None:
    """The target called ``name``. A number that is None keeps its default."""
    if name not in TARGETS:
        raise FairpickError(f"There is no fairness target {name!r}. Choose from {', '.join(TARGETS)}.")
    kind = TARGETS[name]
    accepted = [field.name for field in dataclasses.fields(kind)] if kind else []
    given = {option: value for option, value in numbers.items() if value is not None}
    for option in given:
        if option not in accepted:
            raise FairpickError(f"--{option.replace('_', '-')} does not apply to the fairness target {name!r}.")
    return kind(**given) if kind else None
