"""Which model a campaign ends with, before any target acts on it."""

from typing import Any

from fairpick.models.additive import fit_additive
from fairpick.models.training import TrainingSet


def base_model(training: TrainingSet, *, is_constrained: bool) -> Any:
    """The user's estimator; else the additive model for classes under a target, and the linear one otherwise."""
    if is_constrained and training.estimator is None and not training.task.regression:
        return fit_additive(training)
    return training.model
