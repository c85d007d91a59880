"""A quick sketch of the model that a campaign will end with, to steer by."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.models.additive import AdditiveClassifier, fit_additive, with_splines
from fairpick.models.logistic import Floats, with_intercept
from fairpick.strategies.base import State
from fairpick.targets._group.membership import group_indicators
from fairpick.targets._group.pool_sample import StratifiedSample
from fairpick.targets._group.postprocessor import offset_scores
from fairpick.targets.group import rough_offsets

_BEND_SCALE = 0.5  # bends are expected to matter less than features


@dataclass(frozen=True, eq=False)
class Surrogate:
    """The default model on the labels so far, and roughly the offsets that a group target will add to it."""

    model: AdditiveClassifier
    view: StratifiedSample | None = None
    offsets: Floats | None = None

    @classmethod
    def of(cls, state: State) -> "Surrogate":
        training = state.training
        if training.estimator is not None:
            training = dataclasses.replace(training, estimator=None)
        model = fit_additive(training)
        return cls(model, *(rough_offsets(state.target, training, model) or ()))

    def read(self, block: Block, groups: NDArray[np.int16]) -> tuple[Floats, Floats, Floats]:
        """Probabilities and scores, of shape (rows, classes), and the features by which the target shifts scores."""
        proba, view = self.model.probabilities(block), self.view
        if view is None or self.offsets is None:
            return proba, proba, np.zeros((len(block), 0))
        chances = view.membership.chances(block) if view.membership else group_indicators(groups, len(view.chances))
        scores = offset_scores(proba.T, chances, self.offsets, np.zeros(proba.shape[1])).T
        relative = chances.T / (view.chances @ view.weights + 1e-9)
        return proba, scores, relative[:, 1:] - relative[:, :1]

    def design(self, block: Block, features: NDArray[np.intp]) -> Floats:
        """The rows as the model sees them: its bends, the given features, and a 1."""
        bends = with_splines(block, self.model.splines).numbers[:, : len(self.model.splines)]
        return with_intercept(np.hstack([_BEND_SCALE * bends, block.dense_columns(features, np.float32)]))
