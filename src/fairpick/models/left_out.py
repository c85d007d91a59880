"""A final model's predictions for its own labelled rows, each as if its person had not been labelled."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from fairpick.models.conformal import left_out_predictions
from fairpick.models.decisions import Costs
from fairpick.models.logistic import Floats, to_probabilities, with_intercept
from fairpick.models.training import TrainingSet

_SHIFTS: WeakKeyDictionary[TrainingSet, Floats] = WeakKeyDictionary()  # every model of one set of labels shares them


@dataclass(frozen=True, eq=False)
class LeftOut:
    """For each of a training set's rows: the class code or the number, and for classes the probabilities."""

    training: TrainingSet
    predicted: NDArray[Any]
    probabilities: Floats | None = None

    def figures(self) -> dict[str, float]:
        """Plain weighted estimates for new rows, to compare models by. They are NaN if no row has a recorded chance."""
        training, task = self.training, self.training.task
        labels, weights = training.labels.copy(), np.nan_to_num(training.draw_weights)
        for place in np.flatnonzero(np.isin(training.rows, list(training.uncorrected))):
            if (label := training.uncorrected[training.rows[place]]) is None:
                weights[place] = 0
            else:
                labels[place] = task.encode([label])[0]

        def mean(values: NDArray[Any], among: Any = True) -> float:
            return float(weights @ (values * among) / total) if (total := (weights * among).sum()) else np.nan

        if task.regression:
            return {"rmse": mean((self.predicted - labels) ** 2) ** 0.5}
        figures = {"accuracy": mean(right := self.predicted == labels)}
        if task.good is not None:
            figures["precision"] = mean(right, self.predicted == task.good)
            figures["true_positive_rate"] = mean(right, labels == task.good)
        if isinstance(training.decision, Costs):
            figures["mean_cost"] = mean(training.decision.by_code(task)[labels] * ~right)
        return figures


def left_out(training: TrainingSet, base: Any, predictor: Any) -> LeftOut:
    """Cross-validation of ``predictor``, which a decision rule and a target made of the model ``base``.

    A row's score moves by what its fold's labels did to the base model's. The threshold and the target's adjustment
    stay: they are fitted to the whole pool, where a label moves them far less than it moves its own row.
    """
    if training.task.regression:
        return LeftOut(training, left_out_predictions(training, base, predictor))
    scores = predictor.scores(training.block, training.pool.groups[training.rows])
    scores = scores + predictor.gain * fold_shifts(training)
    logits = scores if predictor.calibration is None else with_intercept(scores) @ predictor.calibration
    return LeftOut(training, to_probabilities(scores).argmax(axis=1), to_probabilities(logits))


def fold_shifts(training: TrainingSet) -> Floats:
    """How each labelled row's base scores change when the model is refitted without its fold.

    Leaving out single rows fails for a model that is weak or has tied scores: every row near the threshold crosses it
    against its own label, so the model seems far worse than chance (Parker, Günter and Bedo, 2007). A fold's other
    rows move the score far more than the row's own label does, which breaks that pattern.
    """
    if training not in _SHIFTS:
        _SHIFTS[training] = _refitted_shifts(training)
    return _SHIFTS[training]


def _refitted_shifts(training: TrainingSet) -> Floats:
    if training.estimator is not None:
        return training.left_out - training.model.scores(training.block)
    posterior, block = training.posterior, training.block
    whole = posterior.scorecard.scores(block)
    shifts = np.zeros_like(whole)
    for fold in training.folds == np.unique(training.folds)[:, None]:
        if posterior.labelled.weights[~fold].any():
            change = posterior.refit(~fold).scorecard.scores(block) - whole
            # A threshold that is set on the pool would follow a change in the level of all scores.
            shifts[fold] = (change - change.mean(axis=0))[fold]
    return shifts
