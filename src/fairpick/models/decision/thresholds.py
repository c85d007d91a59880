"""A decision rule as numbers: a bias for each class, fixed on the pool and added to the scores before the arg max.

Scores and probabilities have shape (classes, rows), and row weights add up to 1.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fairpick.models.logistic import Floats

_LEAST_SHARE = 0.5  # of the rows that are expected to have a class; a judgement, so that a rare one is predicted
_PASSES = 50  # a safeguard only: the search ends at the first pass that changes nothing
NEARLY_CONSTANT = 0.95  # of the pool gets one class; a judgement of when a model hardly decides anything
# A rate counts as reached within a tenth of itself or of its complement, and at most one point. That is three standard
# errors of the 100,000 rows on which a threshold is set, for any rate from 1%.
_RATE_SHARE, _RATE_POINTS = 0.1, 0.01


@dataclass(frozen=True, eq=False)
class Rule:
    """The least expected cost: missing class k costs ``costs[k]``, and it gets ``low[k]`` to ``high[k]`` of rows."""

    costs: Floats
    low: Floats
    high: Floats

    @classmethod
    def least_cost(cls, costs: Floats) -> Self:
        """With equal costs, this is the plain arg max."""
        return cls(costs, np.zeros(len(costs)), np.ones(len(costs)))

    @classmethod
    def fewest_errors(cls, expected_shares: Floats) -> Self:
        ones = np.ones(len(expected_shares))
        return cls(ones, _LEAST_SHARE * expected_shares, ones)

    @classmethod
    def at_rate(cls, rate: float, of: int, n_classes: int) -> Self:
        is_rated = np.arange(n_classes) == of
        return cls(np.ones(n_classes), np.where(is_rated, rate, 0.0), np.where(is_rated, rate, 1.0))

    @property
    def bounded(self) -> NDArray[np.intp]:
        """The classes whose share of the rows has a bound."""
        return np.flatnonzero((self.low > 0) | (self.high < 1))

    @property
    def has_cap(self) -> bool:
        return bool((self.high < 1).any())

    def missed_rates(self, shares: NDArray[Any], one_row: float) -> list[int]:
        """The classes with a fixed rate that their ``shares`` miss noticeably, and by more than one row's share."""
        allowed = np.minimum(_RATE_SHARE * np.minimum(self.low, 1 - self.low), _RATE_POINTS).clip(one_row)
        return np.flatnonzero((self.low == self.high) & (np.abs(shares - self.low) > allowed + 1e-9)).tolist()

    def is_nearly_constant(self, shares: NDArray[Any] | float) -> bool:
        """Whether almost every row gets one class. Under a cap, it is the user's choice that few get another."""
        return bool(np.max(shares) >= (1 - 1e-9 if self.has_cap else NEARLY_CONSTANT))

    def shift(self, scores: Floats, weights: Floats) -> Floats:
        """The least further bias that brings each class within its bounds, as nearly as tied rows allow."""
        shift, bounded = np.zeros(len(scores)), self.bounded
        for _ in range(_PASSES):
            before = shift.copy()
            for k in bounded:
                lead = (
                    scores[k]
                    + shift[k]
                    - reduce(np.maximum, (scores[j] + shift[j] for j in range(len(shift)) if j != k))
                )
                share = weights @ (lead > 0)
                if self.low[k] == self.high[k] or share > self.high[k] + 1e-9:
                    shift[k] -= _threshold(lead, weights, self.high[k], at_least=False)
                elif share < self.low[k] - 1e-9:
                    shift[k] -= _threshold(lead, weights, self.low[k], at_least=True)
            if len(bounded) < 2 or (shift == before).all():
                break
        if not shift.any():
            return shift
        plain, shifted = (np.bincount(decide(one), weights, len(one)) for one in (scores, scores + shift[:, None]))
        is_empty = (plain == 0).any() and (shifted[bounded] > 0).all() and shifted.max() < 1 - 1e-9
        return shift * (
            is_empty or self.distance(shifted) < self.distance(plain)
        )  # if all rows tie, it only swaps them

    def distance(self, shares: NDArray[Any]) -> float:
        """How far the classes' shares of the rows lie outside their bounds."""
        return float(np.abs(shares - shares.clip(self.low, self.high)).sum())

    def loss(self, decisions: NDArray[Any], probabilities: Floats, weights: Floats) -> float:
        """The expected cost a row."""
        return float(self.costs @ [chances * (decisions != k) @ weights for k, chances in enumerate(probabilities)])

    def blind_shares(self, prevalence: Floats, bound_acted: NDArray[np.bool_] | bool = True) -> Floats:
        """Each class's share under the best model that ignores the rows.

        A fixed rate, or a lower bound that acted, is handed out by lot. The other rows get the class of least loss.
        """
        given = self.low * (bound_acted | (self.low == self.high))
        given[np.where(self.high < 1, -1, self.costs * prevalence).argmax()] += 1 - given.sum()
        return given

    def blind_loss(self, prevalence: Floats, bound_acted: NDArray[np.bool_]) -> float:
        """The expected cost of a row under :meth:`blind_shares`."""
        return float((self.costs * prevalence) @ (1 - self.blind_shares(prevalence, bound_acted)))


def class_scores(scores: Floats) -> Floats:
    """Shape (classes, rows), from a model's scores of shape (rows, outputs): of two classes, the second's alone."""
    return np.vstack([np.zeros(len(scores)), scores.T]) if scores.shape[1] == 1 else np.ascontiguousarray(scores.T)


def as_outputs(by_class: Floats) -> Floats:
    """The inverse of :func:`class_scores` for a bias: of two classes, the second's lead over the first."""
    return np.diff(by_class, axis=0) if len(by_class) == 2 else by_class


def decide(scores: Floats) -> NDArray[np.intp]:
    return (scores[1] > scores[0]).astype(np.intp) if len(scores) == 2 else scores.argmax(axis=0)


def _threshold(lead: Floats, weights: Floats, share: float, at_least: bool) -> float:
    """A value with ``share`` of the rows above it, midway between two rows so that rounding decides nothing."""
    if weights.min() == weights.max():  # sorting values alone is several times quicker
        lead = np.sort(lead)[::-1]
    else:
        order = np.argsort(-lead)
        lead, weights = lead[order], weights[order]
    ordered = np.concatenate([[lead[0] + 1], lead, [lead[-1] - 1]])
    cuts = np.flatnonzero(ordered[:-1] - ordered[1:] > 1e-9)
    surplus = np.append(0, weights.cumsum())[cuts] - share
    cut = cuts[np.argmax(surplus > -1e-9) if at_least else np.abs(surplus).argmin()]
    if len(cuts) > 2:  # a share is never met by choosing nobody, or everybody, while the scores part any rows
        cut = np.clip(cut, cuts[1], cuts[-1] if at_least else cuts[-2])
    return float(ordered[cut] + ordered[cut + 1]) / 2
