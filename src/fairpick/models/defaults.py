"""Which model a campaign ends with, before any decision rule or target acts on it."""

from typing import Any

from fairpick.models.scored import ScoredClassifier, ScoredRegressor
from fairpick.models.training import TrainingSet


def base_model(training: TrainingSet) -> Any:
    """The user's estimator, or else the additive model's scorecard."""
    if training.estimator is not None:
        return training.model
    posterior = training.posterior
    if training.task.regression:
        return ScoredRegressor(scorecard=posterior.scorecard, bounds=posterior.bounds)
    return ScoredClassifier(scorecard=posterior.scorecard)
