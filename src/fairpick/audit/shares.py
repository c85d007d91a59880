"""A share from a weighted sample, helped by a model's guess for every row.

The guess is corrected by the labels, so a poor guess costs width and never validity (prediction-powered inference).
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fairpick.audit.intervals import UNKNOWN_SHARE, Interval, Z, student
from fairpick.models.logistic import Floats, sigmoid

_SHIFTS = np.sinh(np.linspace(-3.5, 3.5, 141))  # of the log odds: fine near 0, and reaching any share
_BINS = 64


class Share:
    """The share of some rows for which an event holds.

    The guessed log odds are shifted until the sample, weighted, shows as many events as they predict. The interval
    holds every shift that a score test accepts. With even weights and one guess for all, it is all but Wilson's.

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
        # The guess was tempered on these same labels, which costs a little certainty.
        z = student(z, 2 * len(weights) + 20)
        reach = z * np.sqrt(self._dispersion(seen, answered) * noise @ weights**2 + share_variance * slope**2)
        fewest, most = seen, seen + weights[~answered].sum()
        low = np.interp(fewest, np.maximum.accumulate(expected + reach), share, 0, 1)
        high = np.interp(most, np.minimum.accumulate((expected - reach)[::-1])[::-1], share, 0, 1)
        low, high = (low if fewest > 0 else 0), (1 if (self.events != 0).all() else high)
        centres = np.interp([fewest, most], expected, share, 0, 1).clip(low, high)
        return Interval(value, low, high, *centres)

    def _dispersion(self, seen: float, answered: NDArray[np.bool_]) -> float:
        """How much noisier the labels are than the guess expects, where they weigh most. It never narrows."""
        weights, chances = self.weights[answered], self._chances[:, answered]
        fitted = chances[np.abs(chances @ weights - seen).argmin()]
        found, expected = weights**2 @ (self.events[answered] - fitted) ** 2, weights**2 @ (fitted * (1 - fitted))
        one_row = weights @ weights / len(weights) / 4
        return max(1, float((found + one_row) / (expected + one_row)))


def _log_odds(chances: Floats) -> Floats:
    chances = chances.clip(1e-4, 1 - 1e-4)
    return np.log(chances / (1 - chances))
