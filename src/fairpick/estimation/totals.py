"""Weighted totals of the labels over the pool, by active statistical inference (Zrnic and Candès, 2024).

A total is Σ wᵢ·yᵢ, where y holds a row's outcomes: one number, or indicators of its class. It is estimated by the same
total of auxiliary predictions, which the weighted mean of the sample's residuals then corrects.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.pool import Rows
from fairpick.estimation.clusters import People, among
from fairpick.estimation.intervals import Interval, Z
from fairpick.estimation.ppi import UNKNOWN_NUMBER, PPIMean
from fairpick.models.logistic import Floats
from fairpick.models.ridge import fit_ridge

_FOLDS = 5  # the usual number for cross-fitting
_FEWEST_DRAWS = 5  # one for each fold
_LEAST_CHANCE = 0.01  # of a class: a few hundred labels cannot show that it is rarer


@dataclass(frozen=True, eq=False)
class Observed:
    """A sample, with the auxiliary predictions that it corrects.

    Attributes
    ----------
    at : int array of shape (sample,)
        Where each row of the sample is in ``expected``.
    outcomes : array of shape (sample, outcomes)
        NaN for a row without an answer.
    weights : array of shape (sample,)
        How many rows each stands for, times its survey weight.
    is_drawn : bool array of shape (sample,)
    people : int array of shape (sample,) or None
    expected : array of shape (rows, outcomes)
        No row's own label went into its prediction.
    is_classes : bool
    """

    at: Rows
    outcomes: Floats
    weights: Floats
    is_drawn: NDArray[np.bool_]
    people: People
    expected: Floats
    is_classes: bool

    @property
    def answered(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.outcomes[:, 0])

    def refined(self, covariates: Any) -> "Observed":
        """With the predictions improved by ridge regression of their errors on themselves and on sparse ``covariates``.

        It is cross-fitted by person. It also sets the weight of the predictions, as power tuning does.
        """
        from scipy import sparse

        at, answered = self.at[self.answered], self.answered
        person = np.unique(at if self.people is None else self.people[answered], return_inverse=True)[1]
        if len(np.unique(person)) < _FEWEST_DRAWS:
            return self
        spread = self.expected.std(axis=0)
        own = (self.expected - self.expected.mean(axis=0)) / np.where(spread > 0, spread, 1)
        design = sparse.hstack([own, covariates, np.ones((len(own), 1))], format="csr")
        design = design[:, np.unique(design[at].indices)]
        features, errors = design[at].toarray(), self.outcomes[answered] - self.expected[at]
        folds = person % _FOLDS
        fits = np.array(
            [[fit_ridge(features[folds != k, :-1], e[folds != k]) for e in errors.T] for k in range(_FOLDS)]
        )
        expected = self.expected + design @ fits.mean(axis=0).T
        expected[at] = self.expected[at] + np.einsum("if,iof->io", features, fits[folds])
        return replace(self, expected=expected.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE) if self.is_classes else expected)


def leverage(weights: Floats) -> Floats:
    """How far a row's label can move the total, for each unit of a number or between two classes."""
    return weights.max(axis=-1, initial=0) - weights.min(axis=-1, initial=0)


def estimate_total(
    weights: Floats, counts: Floats, sample: Observed, pool_variance: float | None = None, z: float = Z
) -> tuple[Interval, Interval]:
    """The total with its interval: if unanswered rows may hold anything, and if they are like the answered ones.

    ``weights`` has the shape of ``sample.expected``, and a row counts in the total ``counts`` times. The interval is
    for the pool itself, so it closes as the rows run out. Given the variance of the pool's total, it is for new rows.
    """
    reach, expected = leverage(weights), (weights * sample.expected).sum(axis=1)
    level, size = counts @ expected, counts @ reach
    is_used = reach[sample.at] > 0
    at, answered, people = sample.at[is_used], sample.answered[is_used], among(sample.people, is_used)
    unit, stands_for = weights[at] / reach[at, None], sample.weights[is_used]
    predicted = expected[at] / reach[at]
    residuals = (unit * sample.outcomes[is_used]).sum(axis=1) - predicted
    is_census = np.count_nonzero(counts[at[answered]]) == np.count_nonzero(counts * reach)
    if is_census and (pool_variance is None or not size):
        return (Interval(*[level + (counts * reach)[at[answered]] @ residuals[answered]] * 3),) * 2
    seen = sample.outcomes[is_used][answered & sample.is_drawn[is_used]]
    if len(seen) < _FEWEST_DRAWS or not (sample.is_classes or np.ptp(seen)):  # equal numbers show no spread
        return UNKNOWN_NUMBER, UNKNOWN_NUMBER
    binomial = (unit**2 * sample.expected[at]).sum(axis=1) - predicted**2 if sample.is_classes else 0 * predicted

    def interval(values: Floats, rows: NDArray[np.bool_]) -> Interval:
        parts, nothing = (stands_for * reach[at])[rows], np.zeros(np.count_nonzero(rows))
        mean = PPIMean.of(values[rows], parts, nothing, nothing, among(people, rows))
        # The finite-population correction. The answered rows stand for the unanswered ones too.
        unsampled = (1 - rows.mean() / stands_for[rows]).clip(0) if pool_variance is None else 1
        squares, found = (parts / parts.sum()) ** 2, (values[rows] - mean.value) ** 2
        # A sample may lack a rare class, and then shows too little variance. The predictions expect that class, and
        # two more rows of each class are allowed for, as in Agresti and Coull's interval.
        least = binomial[rows] + 2 * (1 - 4 * binomial[rows]) / (mean.size + 4) * sample.is_classes
        variance = max(
            mean.variance * (squares * unsampled) @ found / (squares @ found or 1),
            (squares * unsampled) @ least,
        )
        mean = replace(mean, variance=variance + (pool_variance or 0) / size**2)
        return mean.interval(z).through(lambda residual: level + size * residual)

    middle = interval(residuals, answered)
    if answered.all():
        return middle, middle
    if sample.is_classes:
        ends = unit.min(axis=1, initial=0) - predicted, unit.max(axis=1, initial=0) - predicted
    else:
        ends = np.nanmin(residuals), np.nanmax(residuals)
    lower, upper = (interval(np.where(answered, residuals, end), np.ones(len(at), bool)) for end in ends)
    return middle.between(lower, upper), middle
