"""The decision rule of every group target: the plain model's probabilities, offset by group."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.errors import FairpickError
from fairpick.models.logistic import Floats
from fairpick.models.predictors import LinearClassifier, ProbabilisticClassifier
from fairpick.serialization import storable
from fairpick.targets._group.membership import GroupProxyModel, group_indicators

_TIE_WEIGHT = 0.01


@storable("group postprocessor")
@dataclass(frozen=True, eq=False)
class GroupPostprocessor:
    """Predicts the class k of greatest ``p[k] + bias[k] − Σ offsets[j, k, a] · p[j] · g[a]``.

    Attributes
    ----------
    base_model : classifier
        Gives p.
    tie_breaker : LinearClassifier or None
        A trace of it is mixed into p, because trees give many rows one probability and no offset could part them.
    group_model : GroupProxyModel or None
        Gives g. If None, g is the true group.
    offsets : array of shape (1 or classes, classes, groups)
        With one leading entry, the factor p[j] is left out.
    bias : array of shape (classes,)
    """

    base_model: ProbabilisticClassifier
    tie_breaker: LinearClassifier | None
    group_model: GroupProxyModel | None
    offsets: Floats
    bias: Floats

    @property
    def reads_groups(self) -> bool:
        return self.group_model is None

    def predict(self, block: Block, groups: NDArray[np.int16] | None = None) -> NDArray[np.intp]:
        if self.group_model is not None:
            chances = self.group_model.chances(block)
        elif groups is None:
            raise FairpickError("This model reads the sensitive column, and was not given it.")
        else:
            chances = group_indicators(groups, self.offsets.shape[2])
        proba = decision_proba(self.base_model, self.tie_breaker, block)
        return best_class(offset_scores(proba, chances, self.offsets, self.bias))


def decision_proba(base_model: ProbabilisticClassifier, tie_breaker: LinearClassifier | None, block: Block) -> Floats:
    """The rule's p, of shape (classes, rows)."""
    proba = base_model.proba(block)
    if tie_breaker is not None:
        proba = (1 - _TIE_WEIGHT) * proba + _TIE_WEIGHT * tie_breaker.probabilities(block)
    return np.ascontiguousarray(proba.T)


def offset_scores(proba: Floats, chances: Floats, offsets: Floats, bias: Floats) -> Floats:
    """Shape (classes, rows)."""
    scores = proba + bias[:, None]
    for condition, by_group in enumerate(offsets):
        if by_group.any():
            scores -= (by_group @ chances) * proba[condition] if len(offsets) > 1 else by_group @ chances
    return scores


def best_class(scores: Floats) -> NDArray[Any]:
    # argmax over a short axis is many times slower than one comparison.
    return (scores[1] > scores[0]).astype(np.intp) if len(scores) == 2 else scores.argmax(axis=0)
