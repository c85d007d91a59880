"""The decision rule of every group target: the plain model's probabilities, offset by group."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.data.plain import storable
from fairpick.errors import FairpickError
from fairpick.models.logistic import Floats
from fairpick.models.membership import Membership, known_membership
from fairpick.models.predictors import LinearClassifier, PlainClassifier

_TIE_WEIGHT = 0.01


@storable("group rule")
@dataclass(frozen=True, eq=False)
class GroupRule:
    """Predicts the class k of greatest ``p[k] + bias[k] − Σ offsets[j, k, a] · p[j] · g[a]``.

    Attributes
    ----------
    plain : classifier
        Gives p.
    tie_breaker : LinearClassifier or None
        A trace of it is mixed into p, because trees give many rows one probability and no offset could part them.
    membership : Membership or None
        Gives g. If None, g is the true group.
    offsets : array of shape (1 or classes, classes, groups)
        With one leading entry, the factor p[j] is left out.
    bias : array of shape (classes,)
    """

    plain: PlainClassifier
    tie_breaker: LinearClassifier | None
    membership: Membership | None
    offsets: Floats
    bias: Floats

    @property
    def reads_groups(self) -> bool:
        return self.membership is None

    def predict(self, block: Block, groups: NDArray[np.int16] | None = None) -> NDArray[np.intp]:
        if self.membership is not None:
            chances = self.membership.chances(block)
        elif groups is None:
            raise FairpickError("This model reads the sensitive column, and was not given it.")
        else:
            chances = known_membership(groups, self.offsets.shape[2])
        beliefs = class_beliefs(self.plain, self.tie_breaker, block)
        return best_class(offset_scores(beliefs, chances, self.offsets, self.bias))


def class_beliefs(plain: PlainClassifier, tie_breaker: LinearClassifier | None, block: Block) -> Floats:
    """The rule's p, of shape (classes, rows)."""
    beliefs = plain.beliefs(block)
    if tie_breaker is not None:
        beliefs = (1 - _TIE_WEIGHT) * beliefs + _TIE_WEIGHT * tie_breaker.probabilities(block)
    return np.ascontiguousarray(beliefs.T)


def offset_scores(beliefs: Floats, chances: Floats, offsets: Floats, bias: Floats) -> Floats:
    """Shape (classes, rows)."""
    scores = beliefs + bias[:, None]
    for condition, by_group in enumerate(offsets):
        if by_group.any():
            scores -= (by_group @ chances) * beliefs[condition] if len(offsets) > 1 else by_group @ chances
    return scores


def best_class(scores: Floats) -> NDArray[Any]:
    # argmax over a short axis is many times slower than one comparison.
    return (scores[1] > scores[0]).astype(np.intp) if len(scores) == 2 else scores.argmax(axis=0)
