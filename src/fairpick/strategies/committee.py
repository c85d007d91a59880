"""Query by committee for regression (Burbidge, Rowland and King, 2007), as Cao and Lan run it."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from fairpick._validation import check_int
from fairpick.data.block import Block
from fairpick.data.pool import Rows
from fairpick.errors import NotEnoughLabelsError
from fairpick.models.logistic import Floats
from fairpick.strategies.base import State
from fairpick.strategies.batch import spread


@dataclass(frozen=True)
class Committee:
    """The rows on which several models disagree most.

    Parameters
    ----------
    members : int
        Each is fitted on a bootstrap sample of one in ``members`` of the labels.
    """

    task: ClassVar[str] = "regression"
    members: int = 5

    def __post_init__(self) -> None:
        check_int(self.members, "members", 2)

    def select(self, state: State, n: int) -> Rows:
        training = state.training
        if len(training.rows) < 2:
            raise NotEnoughLabelsError("A committee needs at least 2 labels.")
        draws = state.rng.integers(len(training.rows), size=(self.members, max(2, len(training.rows) // self.members)))
        models = [training.fit(training.rows[draw], training.labels[draw]) for draw in draws]
        return spread(state, state.candidates, state.pool.apply(partial(_variance, models))[state.available], n)


def _variance(models: list[Any], block: Block) -> Floats:
    return np.var([model.predict(block) for model in models], axis=0)
