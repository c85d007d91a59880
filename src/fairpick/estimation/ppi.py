"""Prediction-powered inference: means and proportions from a weighted sample, helped by auxiliary predictions.

The labels correct the predictions, so poor ones cost width and never validity.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.pool import Pool, Rows
from fairpick.data.task import Task
from fairpick.errors import NotEnoughLabelsError
from fairpick.estimation.clusters import People, among, design_effect, totals, variance_of_mean
from fairpick.estimation.intervals import Interval, Z, t_quantile
from fairpick.models.defaults import base_model
from fairpick.models.logistic import Floats, logit
from fairpick.models.training import TrainingSet

_POWERS = np.linspace(0, 1.5, 16)  # from ignoring the model to half again as sure as it is, in tenths
_USUAL_POWER, _POWER_SPREAD = 0.7, 0.25  # models fitted on few labels are mostly too sure of themselves
_CHUNK_ROWS = 5000  # 160 MB if an estimator makes 4,000 features dense

UNKNOWN_NUMBER = Interval(math.nan, -math.inf, math.inf)

_FEWEST = 3  # the least from which a variance has more than one degree of freedom
_USUAL_TAILS, _PRIOR_LABELS = 5.0, 20  # squared errors' variance over their squared mean (2 if normal), as so many rows
_MOST_EARLIER_LABELS = 100  # a judgement: training errors are unlike new ones, so they may not count for more
_LEAST_QUANTILE = 1e-3  # keeps a handful of rows from giving no bound at all
# From benchmarks/audit_stress.py: normal errors are scaled by about 1, and lognormal ones enough for 90% coverage.
_TAIL_ROWS, _TAIL_SCALE = 4, 0.7

_SHIFTS = np.sinh(np.linspace(-3.5, 3.5, 141))  # of the log odds: fine near 0, and reaching any share
_GRADIENT = np.gradient(np.eye(len(_SHIFTS)), _SHIFTS, axis=0)  # as a matrix, which is far quicker to apply
_SAMPLE_BINS = 512  # of a larger sample's log odds, which then move by under 0.02, and its sums by far less
_BINS = 64  # a judgement: within so narrow a bin, rows' chances move nearly alike


def in_chunks(predict: Callable[[Rows], NDArray[Any]], rows: Rows) -> NDArray[Any]:
    if len(rows) == 0:  # estimators refuse an empty table
        return predict(np.zeros(1, np.intp))[:0]
    return np.concatenate([predict(part) for part in np.array_split(rows, len(rows) // _CHUNK_ROWS + 1)])


def auxiliary_predictions(model: Any, pool: Pool, task: Task, rows: Rows) -> Floats:
    """An unconstrained model's probabilities or numbers for rows of the pool."""
    return in_chunks(lambda some: task.expected(model, pool.take(some)), rows)


def current_auxiliary(training: TrainingSet, rows: Rows) -> Floats | None:
    """:func:`auxiliary_predictions` of the labels so far; None while there is no model."""
    try:
        return auxiliary_predictions(base_model(training), training.pool, training.task, rows)
    except NotEnoughLabelsError:
        return None


def fit_temperature(auxiliary: Floats, labels: NDArray[np.intp]) -> float:
    """The power that :func:`temperature_scale` should take, judged by some true labels."""
    rows = np.arange(len(labels))
    fit = np.array([np.log(temperature_scale(auxiliary, power)[rows, labels]).sum() for power in _POWERS])
    belief = fit - ((_POWERS - _USUAL_POWER) / _POWER_SPREAD) ** 2 / 2
    belief = np.exp(belief - belief.max())
    return float(_POWERS @ belief / belief.sum())


def temperature_scale(auxiliary: Floats, power: float) -> Floats:
    """Probabilities made less sure of themselves, by a power below 1, or more."""
    raised = auxiliary.clip(1e-3) ** power
    return raised / np.einsum("ij->i", raised)[:, None]  # much quicker than sum() along a short axis


@dataclass(frozen=True)
class PPIMean:
    """An estimate, with its variance and skewness, and the size of the uniform sample that its weights amount to."""

    value: float
    variance: float
    skewness: float
    size: float
    values: Floats

    @classmethod
    def of(
        cls,
        values: Floats,
        weights: Floats,
        auxiliary: Floats,
        everyone: Floats,
        people: People = None,
        all_people: People = None,
        all_weights: Floats | None = None,
    ) -> "PPIMean":
        """``auxiliary`` holds the predictions for the sample, and ``everyone`` those for all rows, of ``all_weights``.

        They count by the power-tuning weight λ, which minimises the variance (Angelopoulos, Duchi and Zrnic, 2023).
        """
        weights, n = weights / weights.sum(), len(totals(values, people))
        if not len(everyone):
            everyone, all_people, all_weights = auxiliary, people, None
        level = np.average(everyone, weights=all_weights)
        centred = auxiliary - weights @ auxiliary
        # A prediction that varies less in the sample than elsewhere is not stretched to the rest.
        spread = max(weights @ centred**2, np.average((everyone - level) ** 2, weights=all_weights))
        tuning = float(np.clip(weights @ (centred * values) / spread, 0, 1)) if spread > 0 else 0
        left = values - tuning * auxiliary
        terms = weights * (left - weights @ left)
        effect = design_effect(left - weights @ left, people, weights)
        of_auxiliary = variance_of_mean(everyone, all_people, all_weights) if tuning else 0
        variance = effect * (terms @ terms) * n / (n - 1 - (tuning > 0)) + tuning**2 * of_auxiliary
        skewness = ((totals(terms, people) / math.sqrt(variance)) ** 3).sum() if variance > 0 else 0
        size = 1 / (weights @ weights) / effect
        return cls(tuning * level + weights @ left, variance, skewness, size, values)

    def interval(self, z: float = Z, earlier: Floats | None = None) -> Interval:
        """Student's interval, stretched by Johnson's term towards a long tail, here or among ``earlier`` values.

        A sample that misses the tail has a low variance too, so on the side of their tail it takes their spread.
        """
        error = math.sqrt(self.variance)
        reach, stretch = t_quantile(z, max(self.size - 1, 1)), (2 * z**2 + 1) / 6
        tails = [(error, self.skewness)]
        if earlier is not None and len(earlier) >= _FEWEST and (spread := earlier.std()) > 0:
            skewness = (((earlier - earlier.mean()) / spread) ** 3).mean() / math.sqrt(self.size)
            tails.append((max(error, spread / math.sqrt(self.size)), skewness))
        ends = [math.copysign(scale * (reach + stretch * abs(skew)), skew) for scale, skew in tails]
        down, up = max(error * reach, -min(ends)), max(error * reach, *ends)
        return Interval(self.value, self.value - down, self.value + up)

    def interval_of_squares(self, earlier: Floats) -> Interval:
        """The interval of a mean of squared errors, by a gamma distribution.

        A small sample that misses the rare large errors has a low mean and, worse, a low variance too. So the weight
        of the tails is also taken from ``earlier`` squared errors, such as those on the training rows, and the high
        end allows for one more extreme row than the sample holds (Fay and Feuer, 1997).
        """
        if self.value <= 0:
            return Interval(0, 0, Z * math.sqrt(self.variance))
        tails, counts = [self.variance / self.value**2 * self.size, _USUAL_TAILS], [self.size, _PRIOR_LABELS]
        if earlier.any():
            tails.append(float((earlier / earlier.mean()).var()))
            counts.append(min(len(earlier), _MOST_EARLIER_LABELS))
        usual = float(np.average(tails, weights=counts))
        # A high mean may be one freak row's doing, which the sample's own tails then show.
        low = self.value * gamma_quantile(-Z, max(usual, tails[0]) / self.size)
        unseen = self.values.max() * _tail_factor(max(self.values, earlier, key=len)) / self.size
        mean, variance = self.value + unseen, self.variance + unseen**2
        high = max(self.value / gamma_quantile(-Z, usual / self.size), mean * gamma_quantile(Z, variance / mean**2))
        return Interval(self.value, low, high)


def gamma_quantile(z: float, variance: float) -> float:
    """The quantile that matches the normal ``z``, of the gamma distribution with mean 1 and this variance."""
    from scipy.special import gammaincinv, ndtr

    variance = max(variance, 1e-12)
    return max(variance * float(gammaincinv(1 / variance, ndtr(z))), _LEAST_QUANTILE)


def _tail_factor(squares: Floats) -> float:
    """How large a missed squared error may be, as a multiple of the largest seen.

    It grows with the Weibull tail coefficient (Girard, 2004): Hill's index, freed of its dependence on the sample size.
    """
    top = np.unique(squares[squares > 0])[-_TAIL_ROWS - 1 :]  # copies of a row say nothing more of the tail
    if len(top) <= _TAIL_ROWS:
        return 1.0
    hill = np.log(top[1:] / top[0]).mean()
    return math.sqrt(_TAIL_SCALE * hill * math.log(len(squares) / _TAIL_ROWS))


def mean_interval(
    values: Floats,
    weights: Floats,
    auxiliary: Floats,
    everyone: Floats,
    interval: Callable[[PPIMean], Interval],
    people: People = None,
    all_people: People = None,
    all_weights: Floats | None = None,
) -> Interval:
    """The ``interval`` of a :class:`PPIMean`. An unanswered row, NaN, may hold anything in the range seen."""
    answered = ~np.isnan(values)
    answering, others = among(people, answered), (all_people, all_weights)
    if len(totals(values[answered], answering)) < _FEWEST:
        return UNKNOWN_NUMBER
    middle = interval(
        PPIMean.of(values[answered], weights[answered], auxiliary[answered], everyone, answering, *others)
    )
    if answered.all():
        return middle
    ends = (np.nanmin(values), np.nanmax(values))
    filled = (np.where(answered, values, end) for end in ends)
    lower, upper = (interval(PPIMean.of(each, weights, auxiliary, everyone, people, *others)) for each in filled)
    return middle.between(lower, upper)


def plain_mean(values: Floats, z: float = Z, people: People = None, weights: Floats | None = None) -> Interval:
    """The mean of a number that is known for every row of a sample."""
    nothing = np.zeros(len(values))
    weights = nothing + 1 if weights is None else weights
    return mean_interval(values, weights, nothing, nothing, lambda mean: mean.interval(z), people)


class PPIProportion:
    """The share of some rows for which an event holds.

    The auxiliary log odds are shifted until the sample, weighted, shows as many events as they predict. The interval
    holds every shift that a score test accepts. With even weights and one prediction, it is all but Wilson's.

    Parameters
    ----------
    events : array of shape (sample,)
        1, 0, or NaN for an unanswered row, which may have gone either way. At least one is answered.
    weights, auxiliary : arrays of shape (sample,)
    everyone : array of shape (rows,)
        The auxiliary prediction for all the rows that the sample was drawn from.
    people, all_people : int arrays or None
        The person of each row of the sample, and of ``everyone``.
    all_weights : array of shape (rows,) or None
        The survey weights of ``everyone``. Those of the sample are a factor of ``weights``.
    """

    def __init__(
        self,
        events: Floats,
        weights: Floats,
        auxiliary: Floats,
        everyone: Floats,
        people: People = None,
        all_people: People = None,
        all_weights: Floats | None = None,
    ) -> None:
        answered = ~np.isnan(events)
        odds = logit(auxiliary)
        bins = np.arange(len(odds)) if len(odds) <= _SAMPLE_BINS else _bins_of(odds, _SAMPLE_BINS)
        chances = _shifted(np.bincount(bins, odds) / np.bincount(bins).clip(1))
        noise, mass = chances * (1 - chances), np.bincount(bins, weights)
        seen, expected_seen = (
            float(weights[answered] @ events[answered]),
            chances @ np.bincount(bins, weights * answered),
        )
        fitted = chances[np.abs(expected_seen - seen).argmin(), bins[answered]]
        # For each shift: the share among everyone, and the mean and variance of the sample's weighted events.
        self._share, share_variance = _shares(everyone, all_weights) if len(everyone) else _shares(auxiliary, None)
        self._expected = chances @ mass
        slope = (noise @ mass) / np.maximum(_GRADIENT @ self._share, 1e-12)
        dispersion = _dispersion(events[answered], weights[answered], fitted)
        effect = design_effect(events[answered] - fitted, among(people, answered), weights[answered])
        if all_people is not None and len(everyone):
            share_variance *= design_effect(
                everyone - np.average(everyone, weights=all_weights), all_people, all_weights
            )
        self._variance = effect * dispersion * (noise @ np.bincount(bins, weights**2)) + share_variance * slope**2
        self._value = self._share_at(seen, expected_seen)
        self._fewest, self._most = seen, seen + float(weights[~answered].sum())
        self._may_be_all, self._size = bool((events != 0).all()), len(events) / effect

    def interval(self, z: float = Z) -> Interval:
        # The auxiliary prediction was tempered on these same labels, which costs a little certainty.
        reach = t_quantile(z, 2 * self._size + 20) * np.sqrt(self._variance)
        ceiling = np.maximum.accumulate(self._expected + reach)
        floor = np.minimum.accumulate((self._expected - reach)[::-1])[::-1]
        low = self._share_at(self._fewest, ceiling) if self._fewest > 0 else 0
        high = 1 if self._may_be_all else self._share_at(self._most, floor)
        least, most = (min(max(self._share_at(n, self._expected), low), high) for n in (self._fewest, self._most))
        return Interval(self._value, low, high, least, most)

    def _share_at(self, events: float, by_shift: Floats) -> float:
        return float(np.interp(events, by_shift, self._share, 0, 1))


def _bins_of(values: Floats, count: int) -> NDArray[np.intp]:
    return ((values - values.min()) / (np.ptp(values) + 1e-9) * count).astype(np.intp)


def _shifted(log_odds: Floats) -> Floats:
    """Probabilities of shape (shifts, rows). Multiplying odds spares an exponential in every cell."""
    odds = np.outer(np.exp(_SHIFTS), np.exp(log_odds))
    return odds / (1 + odds)


def _shares(auxiliary: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """For each shift, the share among these rows, and its variance as an estimate for new rows."""
    odds = logit(auxiliary)
    bins = _bins_of(odds, _BINS)
    parts = np.full(len(odds), 1 / len(odds)) if weights is None else weights / weights.sum()
    sums = np.array([np.bincount(bins, each) for each in (parts, parts**2, parts * odds)])
    sizes, squares, total_odds = sums[:, sums[0] > 0]
    chances = _shifted(total_odds / sizes)
    share = chances @ sizes
    return share, (chances - share[:, None]) ** 2 @ squares


def _dispersion(events: Floats, weights: Floats, fitted: Floats) -> float:
    """How much noisier the labels are than predicted, where they weigh most. It never narrows."""
    found, expected = weights**2 @ (events - fitted) ** 2, weights**2 @ (fitted * (1 - fitted))
    one_row = weights @ weights / len(weights) / 4
    return max(1, float((found + one_row) / (expected + one_row)))
