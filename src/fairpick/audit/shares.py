"""A share from a weighted sample, helped by a model's guess for every row.

The guess is corrected by the labels, so a poor guess costs width and never validity (prediction-powered inference).
"""

import numpy as np

from fairpick.audit.clusters import People, among, design_effect
from fairpick.audit.intervals import Interval, Z, student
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
        1, 0, or NaN for an unanswered row, which may have gone either way. At least one is answered.
    weights, guess : arrays of shape (sample,)
    everyone : array of shape (rows,)
        The guess for all the rows that the sample was drawn from.
    people, all_people : int arrays or None
        The person of each row of the sample, and of ``everyone``.
    """

    def __init__(
        self,
        events: Floats,
        weights: Floats,
        guess: Floats,
        everyone: Floats,
        people: People = None,
        all_people: People = None,
    ) -> None:
        answered = ~np.isnan(events)
        chances = sigmoid(_SHIFTS[:, None] + _log_odds(guess))
        noise = chances * (1 - chances)
        seen, expected_seen = float(weights[answered] @ events[answered]), chances[:, answered] @ weights[answered]
        fitted = chances[np.abs(expected_seen - seen).argmin(), answered]
        # For each shift: the share among everyone, and the mean and variance of the sample's weighted events.
        self._share, share_variance = _shares(everyone if len(everyone) else guess)
        self._expected = chances @ weights
        slope = (noise @ weights) / np.maximum(np.gradient(self._share, _SHIFTS), 1e-12)
        dispersion = _dispersion(events[answered], weights[answered], fitted)
        effect = design_effect(events[answered] - fitted, among(people, answered), weights[answered])
        if all_people is not None and len(everyone):
            share_variance *= design_effect(everyone - everyone.mean(), all_people)
        self._variance = effect * dispersion * (noise @ weights**2) + share_variance * slope**2
        self._value = self._share_at(seen, expected_seen)
        self._fewest, self._most = seen, seen + float(weights[~answered].sum())
        self._may_be_all, self._size = bool((events != 0).all()), len(events) / effect

    def interval(self, z: float = Z) -> Interval:
        # The guess was tempered on these same labels, which costs a little certainty.
        reach = student(z, 2 * self._size + 20) * np.sqrt(self._variance)
        ceiling = np.maximum.accumulate(self._expected + reach)
        floor = np.minimum.accumulate((self._expected - reach)[::-1])[::-1]
        low = self._share_at(self._fewest, ceiling) if self._fewest > 0 else 0
        high = 1 if self._may_be_all else self._share_at(self._most, floor)
        least, most = (min(max(self._share_at(n, self._expected), low), high) for n in (self._fewest, self._most))
        return Interval(self._value, low, high, least, most)

    def _share_at(self, events: float, by_shift: Floats) -> float:
        return float(np.interp(events, by_shift, self._share, 0, 1))


def _shares(guess: Floats) -> tuple[Floats, Floats]:
    """For each shift, the share among these rows, and its variance as an estimate for new rows."""
    odds = _log_odds(guess)
    bins = ((odds - odds.min()) / (np.ptp(odds) + 1e-9) * _BINS).astype(np.intp)
    sizes = np.bincount(bins)
    chances = sigmoid(_SHIFTS[:, None] + np.bincount(bins, odds)[sizes > 0] / sizes[sizes > 0])
    parts = sizes[sizes > 0] / len(odds)
    share = chances @ parts
    return share, (chances - share[:, None]) ** 2 @ parts / len(odds)


def _dispersion(events: Floats, weights: Floats, fitted: Floats) -> float:
    """How much noisier the labels are than the guess expects, where they weigh most. It never narrows."""
    found, expected = weights**2 @ (events - fitted) ** 2, weights**2 @ (fitted * (1 - fitted))
    one_row = weights @ weights / len(weights) / 4
    return max(1, float((found + one_row) / (expected + one_row)))


def _log_odds(chances: Floats) -> Floats:
    chances = chances.clip(1e-4, 1 - 1e-4)
    return np.log(chances / (1 - chances))
