"""A final model's predictions for its own labelled rows, each as if its person had not been labelled."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.metrics.counts import decision_table, rates
from fairpick.models.conformal import left_out_predictions
from fairpick.models.decision.aims import Aim, Precision
from fairpick.models.logistic import Floats, to_probabilities, with_intercept
from fairpick.models.training import TrainingSet


@dataclass(frozen=True, eq=False)
class LeftOut:
    """For each of a training set's rows: the class code or the number, and for classes the probabilities."""

    training: TrainingSet
    predicted: NDArray[Any]
    probabilities: Floats | None = None

    def figures(self) -> dict[str, float]:
        """Plain weighted estimates for new rows, to compare models by. They are NaN if no row has a recorded chance."""
        training, task = self.training, self.training.task
        labels, weights = training.labels.copy(), np.nan_to_num(training.population_weights)
        for place in np.flatnonzero(np.isin(training.rows, list(training.uncorrected))):
            if (label := training.uncorrected[training.rows[place]]) is None:
                weights[place] = 0
            else:
                labels[place] = task.encode([label])[0]

        if task.regression:
            squares = np.average((self.predicted - labels) ** 2, weights=weights) if weights.any() else np.nan
            return {"rmse": float(squares**0.5)}
        n_classes, aim = len(task.classes), training.decision.aim(task)
        table = decision_table(self.predicted, labels, n_classes, n_classes, weights)
        figures = {"accuracy": Aim().value(table)}
        if task.good is not None:
            figures["precision"] = Precision(task.good).value(table)
            figures["true_positive_rate"] = float(rates(table)[task.good, task.good])
        figures.setdefault(aim.metric, aim.value(table))
        return figures


def left_out(training: TrainingSet, base: Any, predictor: Any, shifts: Floats | None = None) -> LeftOut:
    """Cross-validation of ``predictor``, which a decision rule and a target made of the model ``base``.

    A row's score moves by what its fold's labels did to the base model's. The threshold and the target's adjustment
    stay: they are fitted to the whole pool, where a label moves them far less than it moves its own row. Other
    ``shifts`` of the base scores may take the place of the folds'.
    """
    if training.task.regression:
        return LeftOut(training, left_out_predictions(training, base, predictor))
    scores = predictor.scores(training.block, training.pool.groups[training.rows])
    gain = predictor.gain
    if training.estimator is None:  # a target may have shrunk all of the scores, and a label's effect with them
        gain = min(float(scores.std() / (base.scores(training.block).std() or 1)), 1)
    scores = scores + gain * (training.fold_shifts if shifts is None else shifts)
    logits = scores if predictor.calibration is None else with_intercept(scores) @ predictor.calibration
    return LeftOut(training, to_probabilities(scores).argmax(axis=1), to_probabilities(logits))
