"""What a label can be for: steadier decisions, or a better estimate of the gap in error rates.

An aim looks at a sample of the pool. It gives each row a ``worth``, and for a crowd drawn in proportion to that, the
``stakes``: a matrix R such that the variance of ``R @ coefficients`` is what it wants reduced.
"""

import numpy as np
from numpy.typing import NDArray

from fairpick.models.logistic import Floats
from fairpick.strategies._boundary.laplace import information, variances
from fairpick.targets._group.membership import group_indicators

_WIDTH = 0.5  # of the boundary, in probability


class DecisionVariance:
    """Accuracy: lose as little as possible to close decisions that go the wrong way.

    Parameters
    ----------
    proba, scores : arrays of shape (rows, classes)
        Probabilities, and the scores whose greatest decides.
    constraint_features : array of shape (rows, any)
        Features by which the fairness target shifts the scores. Errors along them cost nothing, since meeting the
        target undoes them.
    """

    proposals = 4  # for each row asked; given more, the variance rule chases rows where the model is wrong

    def __init__(self, proba: Floats, scores: Floats, constraint_features: Floats) -> None:
        self._information, self._constraint_features = information(proba), constraint_features
        self._lead = np.diff(np.sort(scores, axis=1)[:, -2:])[:, 0]
        self.worth = self._information * np.exp(-0.5 * (self._lead / _WIDTH) ** 2) + 1e-12

    def extend(self, design: Floats, groups: NDArray[np.int16]) -> Floats:
        return design

    def stakes(self, reference_sample: NDArray[np.intp], design: Floats, covariance: Floats) -> Floats:
        slopes = 2 * self._information[reference_sample, None] * design
        spread = np.sqrt(variances(slopes, covariance)) + 1e-3
        at_risk = np.sqrt(np.exp(-0.5 * (self._lead[reference_sample] / spread) ** 2) / spread)[:, None]
        stakes, undone = slopes * at_risk, self._constraint_features[reference_sample] * at_risk
        return stakes - undone @ (np.linalg.pinv(undone.T @ undone, 1e-10) @ (undone.T @ stakes))


class GapVariance:
    """Fairness: learn how many deserving people each group has among those turned down, and the reverse.

    Parameters
    ----------
    proba, scores : arrays of shape (rows, classes)
    groups : array of shape (rows,)
    evaluated : bool array of shape (groups,)
    compared : dict
        The predicted classes whose rates the target compares, for each true class.
    """

    proposals = 16

    def __init__(
        self,
        proba: Floats,
        scores: Floats,
        groups: NDArray[np.int16],
        evaluated: NDArray[np.bool_],
        compared: dict[int | None, list[int]],
    ) -> None:
        self._evaluated = np.flatnonzero(evaluated)
        self._members = members = group_indicators(groups, len(evaluated))[evaluated]
        decisions, influence = scores.argmax(axis=1), []
        for true_class, classes in compared.items():
            mass = members * proba[:, true_class]
            sizes = mass.sum(axis=1) + 1e-9
            for gets_it in (decisions == predicted for predicted in classes):
                influence.append((gets_it - mass @ gets_it / sizes @ members) * (1 / sizes @ members))
        self.worth = np.linalg.norm(influence, axis=0) * np.sqrt(information(proba)) + 1e-12
        self._slopes = np.array(influence) * information(proba) / self.worth

    def extend(self, design: Floats, groups: NDArray[np.int16]) -> Floats:
        """Error rates are estimated by a model that knows the group."""
        return np.hstack([groups[:, None] == self._evaluated, design])

    def stakes(self, reference_sample: NDArray[np.intp], design: Floats, covariance: Floats) -> Floats:
        by_group = (self._slopes[:, None, reference_sample] * self._members[:, reference_sample]) @ design
        return (by_group - by_group.mean(axis=1, keepdims=True)).reshape(-1, design.shape[1])
