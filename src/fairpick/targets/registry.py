"""The targets' names on the command line."""

import dataclasses

import fairpick.targets
from fairpick.errors import FairpickError
from fairpick.targets.base import FairnessTarget

TARGETS = {
    "parity": "DemographicParity",
    "equal-opportunity": "EqualOpportunity",
    "equalized-odds": "EqualizedOdds",
    "metric": "MetricFairness",
    "none": None,
}


def make_target(name: str, **numbers: float | None) -> FairnessTarget | None:
    """The target called ``name``. A number that is None keeps its default."""
    if name not in TARGETS:
        raise FairpickError(f"There is no fairness target {name!r}. Choose from {', '.join(TARGETS)}.")
    class_name = TARGETS[name]
    kind = getattr(fairpick.targets, class_name) if class_name else None
    accepted = [field.name for field in dataclasses.fields(kind)] if kind else []
    given = {option: value for option, value in numbers.items() if value is not None}
    for option in given:
        if option not in accepted:
            raise FairpickError(f"--{option.replace('_', '-')} does not apply to the fairness target {name!r}.")
    return kind(**given) if kind else None
