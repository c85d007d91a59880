"""A model's guess at the true labels. It aims the draw and steadies the estimates, and need not be right."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.pool import Rows
from fairpick.errors import NotEnoughLabelsError
from fairpick.models.group_rule import GroupRule
from fairpick.models.logistic import Floats
from fairpick.models.training import Training

_POWERS = np.linspace(0, 1.5, 16)
_USUAL_POWER, _POWER_SPREAD = 0.7, 0.25  # models fitted on few labels are mostly too sure of themselves
_CHUNK_ROWS = 5000


def model_guess(training: Training, rows: Rows, predictor: Any = None) -> Floats | None:
    """The plain model's probabilities or numbers for the rows; None while there is no model.

    A group rule, given as ``predictor``, has a plain model of its own, which may be a better one.
    """
    try:
        model = predictor.plain if isinstance(predictor, GroupRule) else training.model
    except NotEnoughLabelsError:
        return None
    score = model.predict if training.task.regression else model.probabilities
    if len(rows) == 0:  # estimators refuse an empty table
        return np.zeros((0,) if training.task.regression else (0, len(training.task.classes)))
    parts = np.array_split(rows, len(rows) // _CHUNK_ROWS + 1)
    return np.concatenate([score(training.pool.take(part)) for part in parts])


def best_power(guess: Floats, labels: NDArray[np.intp]) -> float:
    """The power that :func:`tempered` should take, judged by some true labels."""
    rows = np.arange(len(labels))
    fit = np.array([np.log(tempered(guess, power)[rows, labels]).sum() for power in _POWERS])
    belief = fit - ((_POWERS - _USUAL_POWER) / _POWER_SPREAD) ** 2 / 2
    belief = np.exp(belief - belief.max())
    return float(_POWERS @ belief / belief.sum())


def tempered(guess: Floats, power: float) -> Floats:
    """Probabilities made less sure of themselves, by a power below 1, or more."""
    raised = guess.clip(1e-3) ** power
    return raised / raised.sum(axis=1, keepdims=True)
