"""The predictors that a campaign ends with: one scorecard for everyone, alone or added to a user's estimator."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.errors import FairpickError
from fairpick.models.logistic import Floats, to_probabilities, with_intercept
from fairpick.models.scorecard import Scorecard

Groups = NDArray[np.int16] | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Scored:
    """A score: the scorecard's points, plus an estimator's output times ``gain``, plus points for the group.

    Attributes
    ----------
    base : predictor or None
        A user's fitted estimator, which adds its logits or its predicted numbers.
    group_points : array of shape (groups + 1, outputs) or None
        Only with ``sensitive_at_prediction``. The last row is for no group.
    """

    scorecard: Scorecard
    base: Any = None
    gain: float = 1.0
    group_points: Floats | None = None

    @property
    def reads_groups(self) -> bool:
        return self.group_points is not None

    def scores(self, block: Block, groups: Groups = None) -> Floats:
        """Shape (rows, outputs). Two classes have one output, the second's, and so has a number."""
        scores = self.scorecard.scores(block)
        if self.base is not None:
            scores += self.gain * self._of_base(block)
        if self.group_points is not None:
            if groups is None:
                raise FairpickError("This model reads the sensitive column, and was not given it.")
            scores += self.group_points[groups]
        return scores

    def _of_base(self, block: Block) -> Floats:
        return self.base.scores(block)


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoredClassifier(Scored):
    """The class of highest score; of two, the second if its score is above 0. The intercept holds the decision rule.

    ``calibration``, of shape (outputs + 1, outputs), turns scores into logits; None if they are logits already, or
    if the estimator's own probabilities stand, as in older files.
    """

    calibration: Floats | None = None

    def predict(self, block: Block, groups: Groups = None) -> NDArray[np.intp]:
        scores = self.scores(block, groups)
        return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(axis=1)

    def probabilities(self, block: Block, groups: Groups = None) -> Floats:
        """Shape (rows, classes)."""
        if self.calibration is None and self.base is not None:
            return self.base.probabilities(block)
        scores = self.scores(block, groups)
        return to_probabilities(scores if self.calibration is None else with_intercept(scores) @ self.calibration)


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoredRegressor(Scored):
    """The score, kept within ``bounds``."""

    bounds: tuple[float, float] = (-np.inf, np.inf)

    def _of_base(self, block: Block) -> Floats:
        return self.base.predict(block)[:, None]

    def predict(self, block: Block, groups: Groups = None) -> Floats:
        return self.scores(block, groups)[:, 0].clip(*self.bounds)
