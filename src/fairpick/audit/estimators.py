"""Shares and means from a weighted sample, helped by a model's guess for every row.

The guess is corrected by the labels, so a poor guess costs width and never validity (prediction-powered inference).
"""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.audit.intervals import UNKNOWN_SHARE, Interval, Z, student
from fairpick.models.logistic import Floats, sigmoid

UNKNOWN_NUMBER = Interval(math.nan, -math.inf, math.inf)

_SHIFTS = np.sinh(np.linspace(-3.5, 3.5, 141))  # of the log odds: fine near 0, and reaching any share
_BINS = 64


class Share:
    """The share of some rows for which an event holds.

    The guessed log odds are shifted until the sample, weighted, shows as many events as they predict. The interval
    holds every shift that a score test accepts. With even weights and one guess for all, it is Wilson's.

    Parameters
    ----------
    events : array of shape (sample,)
        1, 0, or NaN for an unanswered row, which may have gone either way.
    weights, guess : arrays of shape (sample,)
    everyone : array of shape (rows,)
        The guess for all the rows that the sample was drawn from.
    """

    def __init__(self, events: Floats, weights: Floats, guess: Floats, everyone: Floats) -> None:
        self.events, self.weights, self.guess, self.everyone = events, weights, guess, everyone

    @cached_property
    def _chances(self) -> Floats:
        """Shape (shifts, sample)."""
        return sigmoid(_SHIFTS[:, None] + _log_odds(self.guess))

    @cached_property
    def _curve(self) -> tuple[Floats, Floats]:
        """For each shift, the share among everyone, and its variance as an estimate for new rows."""
        odds = _log_odds(self.everyone if len(self.everyone) else self.guess)
        bins = ((odds - odds.min()) / (np.ptp(odds) + 1e-9) * _BINS).astype(np.intp)
        sizes = np.bincount(bins)
        chances = sigmoid(_SHIFTS[:, None] + np.bincount(bins, odds)[sizes > 0] / sizes[sizes > 0])
        parts = sizes[sizes > 0] / len(odds)
        share = chances @ parts
        return share, (chances - share[:, None]) ** 2 @ parts / len(odds)

    def interval(self, z: float = Z) -> Interval:
        answered = ~np.isnan(self.events)
        if not answered.any():
            return UNKNOWN_SHARE
        weights, chances, (share, share_variance) = self.weights, self._chances, self._curve
        seen, expected = weights[answered] @ self.events[answered], chances @ weights
        value = np.interp(seen, chances[:, answered] @ weights[answered], share, 0, 1)
        noise = chances * (1 - chances)
        slope = (noise @ weights) / np.maximum(np.gradient(share, _SHIFTS), 1e-12)
        reach = z * np.sqrt(noise @ weights**2 + share_variance * slope**2)
        fewest, most = seen, seen + weights[~answered].sum()
        low = np.interp(fewest, np.maximum.accumulate(expected + reach), share, 0, 1)
        high = np.interp(most, np.minimum.accumulate((expected - reach)[::-1])[::-1], share, 0, 1)
        low, high = (low if fewest > 0 else 0), (1 if (self.events != 0).all() else high)
        centres = np.interp([fewest, most], expected, share, 0, 1).clip(low, high)
        return Interval(value, low, high, *centres)


def _log_odds(chances: Floats) -> Floats:
    chances = chances.clip(1e-4, 1 - 1e-4)
    return np.log(chances / (1 - chances))


def softened(guess: Floats, labels: NDArray[np.intp]) -> float:
    """The power to which the guessed probabilities are best raised, given some true labels; below 1 if too sure."""
    powers = np.linspace(0, 1.2, 25)
    raised = guess.clip(1e-3)[None] ** powers[:, None, None]
    fit = np.log(raised[:, np.arange(len(labels)), labels] / raised.sum(axis=2)).sum(axis=1)
    belief = fit - (powers - 0.7) ** 2 / (2 * 0.25**2)
    belief = np.exp(belief - belief.max())
    return float(powers @ belief / belief.sum())


def mean(values: Floats, weights: Floats, guess: Floats, everyone: Floats, z: float = Z) -> Interval:
    """The mean of a number. The arguments are those of :class:`Share`.

    An unanswered row is taken to lie anywhere between the lowest and the highest value seen.
    """
    answered = ~np.isnan(values)
    if np.count_nonzero(answered) < 3:
        return UNKNOWN_NUMBER
    middle = _mean(values[answered], weights[answered], guess[answered], everyone, z)
    if answered.all():
        return middle
    ends = (np.nanmin(values), np.nanmax(values))
    lower, upper = (_mean(np.where(answered, values, end), weights, guess, everyone, z) for end in ends)
    least, most = min(lower.value, middle.value), max(upper.value, middle.value)
    return Interval(middle.value, min(lower.low, middle.low), max(upper.high, middle.high), least, most)


def _mean(values: Floats, weights: Floats, guess: Floats, everyone: Floats, z: float) -> Interval:
    weights, n = weights / weights.sum(), len(values)
    centred = guess - weights @ guess
    spread: Any = weights**2 @ centred**2
    trust = float(np.clip(weights**2 @ (centred * (values - weights @ values)) / spread, 0, 1)) if spread > 0 else 0
    everyone = everyone if len(everyone) else guess
    left = values - trust * guess
    value = trust * everyone.mean() + weights @ left
    terms = weights * (left - weights @ left)
    variance = terms @ terms * n / (n - 1 - (trust > 0)) + trust**2 * everyone.var() / len(everyone)
    reach = student(z, n - 1) * math.sqrt(variance)
    return Interval(value, value - reach, value + reach)


def plain_mean(values: Floats, z: float = Z) -> Interval:
    """The mean of a number that is known for a uniform sample."""
    return mean(values, np.ones(len(values)), np.zeros(len(values)), np.zeros(1), z)
