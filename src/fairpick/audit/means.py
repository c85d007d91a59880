"""A mean from a weighted sample, helped by a model's guess for every row (prediction-powered inference)."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fairpick.audit.clusters import People, among, design_effect, totals
from fairpick.audit.intervals import Interval, Z, student
from fairpick.models.logistic import Floats

UNKNOWN_NUMBER = Interval(math.nan, -math.inf, math.inf)

_FEWEST = 3
_USUAL_TAILS, _USUAL_WORTH = 5.0, 20  # squared errors' variance over their squared mean (2 if normal), as so many rows
_MOST_WORTH = 100


@dataclass(frozen=True)
class Mean:
    """An estimate, with its variance and skewness, and the size of the uniform sample that its weights amount to."""

    value: float
    variance: float
    skewness: float
    size: float

    @classmethod
    def of(
        cls,
        values: Floats,
        weights: Floats,
        guess: Floats,
        everyone: Floats,
        people: People = None,
        all_people: People = None,
    ) -> "Mean":
        """``guess`` is for the sample, and ``everyone`` the same for all rows. It is trusted as far as it helps."""
        weights, n = weights / weights.sum(), len(totals(values, people))
        everyone, all_people = (everyone, all_people) if len(everyone) else (guess, people)
        centred = guess - weights @ guess
        # A guess that varies less in the sample than elsewhere is not stretched to the rest.
        spread = max(weights @ centred**2, everyone.var())
        trust = float(np.clip(weights @ (centred * values) / spread, 0, 1)) if spread > 0 else 0
        left = values - trust * guess
        terms = weights * (left - weights @ left)
        effect = design_effect(left - weights @ left, people, weights)
        of_guess = everyone.var() * design_effect(everyone - everyone.mean(), all_people if trust else None)
        variance = effect * (terms @ terms) * n / (n - 1 - (trust > 0)) + trust**2 * of_guess / len(everyone)
        skewness = ((totals(terms, people) / math.sqrt(variance)) ** 3).sum() if variance > 0 else 0
        return cls(trust * everyone.mean() + weights @ left, variance, skewness, 1 / (weights @ weights) / effect)

    def interval(self, z: float = Z, earlier: Floats | None = None) -> Interval:
        """Student's interval, stretched by Johnson's term towards a long tail, here or among ``earlier`` values."""
        skews = [0, self.skewness]
        if earlier is not None and len(earlier) >= _FEWEST and earlier.std() > 0:
            skews.append((((earlier - earlier.mean()) / earlier.std()) ** 3).mean() / math.sqrt(self.size))
        reach, stretch = student(z, max(self.size - 1, 1)), (2 * z**2 + 1) / 6
        down, up = (math.sqrt(self.variance) * (reach + stretch * skew) for skew in (-min(skews), max(skews)))
        return Interval(self.value, self.value - down, self.value + up)

    def interval_of_squares(self, earlier: Floats) -> Interval:
        """The interval of a mean of squared errors, by a gamma distribution.

        A small sample that misses the rare large errors has a low mean and, worse, a low variance too. So the weight
        of the tails is also taken from ``earlier`` squared errors, such as those on the training rows.
        """
        if self.value <= 0:
            return Interval(0, 0, Z * math.sqrt(self.variance))
        tails, worth = [self.variance / self.value**2 * self.size, _USUAL_TAILS], [self.size, _USUAL_WORTH]
        if earlier.any():
            tails.append(float((earlier / earlier.mean()).var()))
            worth.append(min(len(earlier), _MOST_WORTH))
        usual = float(np.average(tails, weights=worth))
        # A high mean may be one freak row's doing, which the sample's own tails then show.
        return self.gamma_interval(max(usual, tails[0]), usual)

    def gamma_interval(self, tails_for_low: float, tails_for_high: float) -> Interval:
        above = _gamma_quantile(student(Z, max(self.size / 2, 1)), tails_for_low / self.size)
        return Interval(
            self.value, self.value / max(above, 1), self.value / _gamma_quantile(-Z, tails_for_high / self.size)
        )


def _gamma_quantile(z: float, variance: float) -> float:
    """For a mean of 1, by Wilson and Hilferty's cube. The floor keeps a handful of rows from giving no bound at all."""
    return max(1 - variance / 9 + z * math.sqrt(variance / 9), 0.1) ** 3


def mean_interval(
    values: Floats,
    weights: Floats,
    guess: Floats,
    everyone: Floats,
    interval: Callable[[Mean], Interval],
    people: People = None,
    all_people: People = None,
) -> Interval:
    """The ``interval`` of a :class:`Mean`. An unanswered row, NaN, may hold anything within the range that was seen."""
    answered = ~np.isnan(values)
    answering = among(people, answered)
    if len(totals(values[answered], answering)) < _FEWEST:
        return UNKNOWN_NUMBER
    middle = interval(Mean.of(values[answered], weights[answered], guess[answered], everyone, answering, all_people))
    if answered.all():
        return middle
    ends = (np.nanmin(values), np.nanmax(values))
    filled = (np.where(answered, values, end) for end in ends)
    lower, upper = (interval(Mean.of(each, weights, guess, everyone, people, all_people)) for each in filled)
    least, most = min(lower.value, middle.value), max(upper.value, middle.value)
    return Interval(middle.value, min(lower.low, middle.low), max(upper.high, middle.high), least, most)


def plain_mean(values: Floats, z: float = Z, people: People = None) -> Interval:
    """The mean of a number that is known for a uniform sample."""
    nothing = np.zeros(len(values))
    return mean_interval(values, nothing + 1, nothing, nothing, lambda mean: mean.interval(z), people)
