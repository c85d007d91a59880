"""Group constraints on the pool: the band that each group's rate must lie in, given its sampling error."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fairpick.data.groups import large_enough
from fairpick.metrics.adjusted import AdjustedMeans
from fairpick.models.logistic import Floats
from fairpick.models.training import TrainingSet
from fairpick.targets.partition import partition
from fairpick.targets.refitting.pool_sample import stratified_sample

_ERRORS = 1.64  # standard errors, passed one time in twenty
# Room for an audit to confirm the target, within this share of the band. The audit needs 2 standard errors, and the
# solver falls short of a margin by up to 0.7 on the benchmark suite.
_AUDIT_ERRORS, _CHEAP_MARGIN = 2.7, 0.25
_LARGEST_MARGIN = 0.375  # of the band, at each end: to aim lower would only chase noise
_TWO_GROUPS_MARGIN = 0.25  # with one gap, and not the widest of several, less is needed
_FINE = 0.1  # errors a row: the most that is spent on meeting a limit on the pool, where the miss may be noise
_IMPUTED_MARGIN = 0.075  # about the standard error of a rate within one true class, from a few hundred labels
_ASSURED = 0.9  # the chance that a limit holds on new rows
_PRICE = 3.0  # of a unit of a judged group's rate, in errors on all its rows; a small group's is 1
_LEVEL_REACH = 10.0  # the band's level may move so many times as far as the groups are apart, for next to nothing

Linearised = tuple[Floats, Floats, Floats]
"""Slopes, others and bounds, such that ``(slopes * change in coefficients).sum((1, 2)) + others @ v ≥ bounds``."""


@dataclass(frozen=True, eq=False)
class Constraint:
    """A rate that must be alike in every group: the lowest is at least ``min_ratio`` × the highest − ``max_gap``.

    Attributes
    ----------
    name : str
        Of the target. One that compares several rates is several constraints of one name.
    groups : int array of shape (rows,)
        Negative for a row of no group.
    sizes : array of shape (groups,)
        How many independent people stand behind each group's rows.
    of : int
        The class whose rate is compared. In regression, the mean prediction is.
    among : array of shape (rows,) or None
        For a rate among one true class, each row's chance of being in it.
    adjusted : AdjustedMeans or None
        For rates at equal values of other columns.
    """

    name: str
    groups: NDArray[Any]
    sizes: Floats
    of: int = 1
    max_gap: float = 0.0
    min_ratio: float = 1.0
    among: Floats | None = None
    adjusted: AdjustedMeans | None = None

    @classmethod
    def of_target(cls, target: Any, training: TrainingSet) -> Self:
        """For a target with one bound, on the pool's stratified sample."""
        pool, sample, (bound,) = training.pool, stratified_sample(training), target.bounds()
        groups, adjusted = partition(pool, bound.over), None
        codes = groups.codes(sample.groups)
        if bound.given:
            adjusted = training.cached(
                ("adjusted means", len(pool), bound.over, bound.given),
                lambda: AdjustedMeans(pool, bound.given, codes, groups.names, sample.weights, pool.raw(sample.rows)),
            )
        gap, ratio = (0.0, bound.limit) if bound.is_floor else (bound.limit, 1.0)
        sizes = sample.sizes(codes, len(groups.names))
        return cls(target.describe(), codes, sizes, max_gap=gap, min_ratio=ratio, adjusted=adjusted)

    def on(self, weights: Floats) -> "Comparison":
        return Comparison(self, weights) if self.adjusted is None else AdjustedComparison(self, weights, self.adjusted)

    @property
    def judged(self) -> NDArray[np.bool_]:
        """The groups with people enough to be held to the limit. The others are helped where that is cheap."""
        return large_enough(self.sizes)


@dataclass(frozen=True)
class GapEstimate:
    """Judged groups' gap as expected on new rows, and their gap and ratio at worst but for one time in twenty."""

    gap: float
    worst_gap: float
    worst_ratio: float
    is_assured: bool


class Comparison:
    """A constraint on weighted rows. Its arrays by group leave out the groups that have no weight."""

    def __init__(self, constraint: Constraint, weights: Floats) -> None:
        self.constraint, self.weights = constraint, weights
        among = 1.0 if constraint.among is None else constraint.among
        bins, count = constraint.groups.astype(np.intp).clip(-1) + 1, len(constraint.sizes) + 1
        whole, shares, squares = (np.bincount(bins, weights * among**power, count)[1:] for power in range(3))
        self.present = present = (shares > 1e-12) & (constraint.sizes > 0)
        self.codes = np.append(0, present.cumsum() * present)[bins]  # 0 stands for no group
        self.shares, self.judged = shares[present], constraint.judged[present]
        self.sizes = (constraint.sizes * shares**2)[present] / (whole * squares)[present]  # Kish's
        self.parts = weights * among / np.append(np.inf, self.shares)[self.codes]
        self._relative = weights / np.append(1, self._means(weights))[self.codes]  # to the group's typical weight
        self._is_uneven = not np.allclose(self._relative[self.codes > 0], 1)

    def _means(self, values: NDArray[Any]) -> Floats:
        return np.bincount(self.codes, self.parts * values, len(self.shares) + 1)[1:].astype(np.float64)

    def rates(self, values: NDArray[Any]) -> Floats:
        return self._means(values)

    def slopes(self, kernel: Floats | float, features: Floats, rows: Any = slice(None)) -> Floats:
        """:meth:`rates` of each column of ``features`` times ``kernel``, which are zero outside these ``rows``."""
        from scipy.sparse import csc_array

        count = len(features)
        entries = self.parts[rows] * kernel, self.codes[rows], np.arange(count + 1)
        return (csc_array(entries, (len(self.shares) + 1, count)) @ features)[1:]

    def residuals(self, values: Floats) -> Floats:
        return values - np.append(0, self.rates(values))[self.codes]

    def at(
        self, values: NDArray[Any], plain: "Bands | None", optimism: Floats | float = 0.0, variance: float | None = None
    ) -> "Bands":
        """From each row's value. New rows lack each group's ``optimism``. ``variance`` is a row's, in regression."""
        rates = (pool_rates := self.rates(values)) - optimism
        mean = float(self.sizes @ pool_rates / self.sizes.sum())
        errors = np.sqrt(
            (max(mean * (1 - mean), 0) + 1 / self.sizes.sum() if variance is None else variance) / self.sizes
        )
        if self._is_uneven:  # Kish's size is too hopeful if the rows furthest from the mean have the largest weights
            squares = self.residuals(values) ** 2 + 1e-100
            errors *= np.sqrt(self._means(self._relative * squares) / self._means(squares)).clip(1)
        heterogeneity = float((((rates - mean) / errors) ** 2).sum())  # Cochran's Q
        # James and Stein's factor, less three standard deviations of what noise gives.
        freedom = max(len(rates) - 3, 0)
        reliability = 1 - (freedom + 3 * np.sqrt(2 * freedom)) / (heterogeneity + 1e-12)
        reliability = max(float(reliability), plain.reliability if plain else 0.0)
        return Bands(self, rates, pool_rates, mean, errors, heterogeneity, reliability)


class AdjustedComparison(Comparison):
    """Groups' rates at equal values of other columns. Each is a weighted sum over the rows of every group."""

    def __init__(self, constraint: Constraint, weights: Floats, adjusted: AdjustedMeans) -> None:
        super().__init__(constraint, weights)
        self.adjusted, self.matrix = adjusted, adjusted.weights[:, self.present]
        plain = np.bincount(self.codes, self.parts**2)[1:]
        self.sizes = self.sizes * plain / adjusted.variances(1.0)[self.present]

    def rates(self, values: NDArray[Any]) -> Floats:
        return values @ self.matrix

    def slopes(self, kernel: Floats | float, features: Floats, rows: Any = slice(None)) -> Floats:
        return self.matrix[rows].T * kernel @ features

    def residuals(self, values: Floats) -> Floats:
        return self.adjusted.residuals(values)


@dataclass(frozen=True, eq=False)
class Bands:
    """Groups' rates under one model. Each must lie between a common level and ``min_ratio`` × that − ``max_gap``."""

    comparison: Comparison
    rates: Floats
    pool_rates: Floats
    mean: float
    errors: Floats
    heterogeneity: float
    reliability: float  # the share of the differences between groups that is not noise, here or in the plain model

    @cached_property
    def width(self) -> float:
        constraint = self.comparison.constraint
        return constraint.max_gap + 2 * self.mean * (1 - constraint.min_ratio) / (1 + constraint.min_ratio)

    @cached_property
    def margins(self) -> Floats:
        """How far inside the band each group is aimed. Among many groups, none is pressed within its own noise."""
        errors, count = self.errors, len(self.errors)
        least, second = np.sort(errors)[:2]
        shares = np.hypot(errors.clip(second), least) - np.hypot(second, least) / 2  # of a gap's standard error
        margins = np.maximum(_ERRORS * shares, np.minimum(_AUDIT_ERRORS * shares, _CHEAP_MARGIN * self.width))
        if self.comparison.constraint.among is not None:  # imputed labels are far less sure than the pool's size says
            margins = np.full(count, min(_LARGEST_MARGIN * self.width, _IMPUTED_MARGIN))
        else:
            margins = margins.clip(0, (_TWO_GROUPS_MARGIN if count == 2 else _LARGEST_MARGIN) * self.width)
        return np.minimum(margins, self.width / 2 - errors * max(count - 3, 0) / (count - 1))

    @cached_property
    def prices(self) -> Floats:
        judged, shares = self.comparison.judged, self.comparison.shares
        evened = (shares + shares @ judged / max(judged.sum(), 1)) / 2
        # Small groups weigh as the others do, once together they are the whole pool.
        prices = np.where(judged, _PRICE * evened, shares * (1 + (_PRICE - 1) * shares @ ~judged))
        return prices * max(self.reliability, 1e-3)

    @cached_property
    def limits(self) -> list[tuple[Floats, Floats]]:
        """Rates, and how far outside the band each may be: on new rows, beyond doubt; on the pool, by chance."""
        extreme = np.sqrt(2 * np.log(max(self.comparison.judged.sum() - 2, 1)))
        room = (extreme * self.errors - self.width / 2).clip(0)
        return [(self.rates, room + _ERRORS * self.errors / np.sqrt(2)), (self.pool_rates, room)]

    @cached_property
    def misses(self) -> list[float]:
        """By how much the judged groups miss each of ``limits``."""
        constraint, out = self.comparison.constraint, np.where(self.comparison.judged, 0, np.inf)
        gaps = (constraint.min_ratio * (r - room - out).max() - (r + room + out).min() for r, room in self.limits)
        return [max(0.0, float(gap) - constraint.max_gap * (1 - 1e-6) - 1e-12) for gap in gaps]

    @cached_property
    def penalty(self) -> float:
        """The price of the margins that are missed at the best level, and of a miss on the pool."""
        constraint = self.comparison.constraint
        tops, bottoms = self.rates + self.margins, self.rates - self.margins + constraint.max_gap
        levels = np.append(tops, bottoms / constraint.min_ratio)[:, None]
        outside = (tops - levels).clip(0) + (constraint.min_ratio * levels - bottoms).clip(0)
        return float((outside @ self.prices).min()) + self.reliability * (self.misses[1] + _FINE * (self.misses[1] > 0))

    @property
    def binds(self) -> bool:
        """Whether a limit is missed, or a margin is and the groups differ by more than noise, by Cochran's Q test."""
        from scipy.special import chdtrc

        is_real = chdtrc(len(self.rates) - 1, self.heterogeneity) < 0.05
        return self.misses[0] > 0 or (self.reliability > 0 and self.penalty > 1e-12 and (is_real or self.misses[1] > 0))

    def inequalities(self, slopes: Floats, margins: Floats, softness: Floats) -> Linearised:
        """That each rate, which has these ``slopes``, ends up its margin inside the band.

        The other variables are the band's level, which is nearly free, then each group's slack above the band, and then
        below it. A slack is in units of ``softness``.
        """
        constraint, count = self.comparison.constraint, len(self.rates)
        level, reach = self.mean + self.width / 2, _LEVEL_REACH * (self.width + np.ptp(self.rates))
        levels = np.repeat([reach, -constraint.min_ratio * reach], count)
        tops, bottoms = (
            self.rates + margins - level,
            constraint.min_ratio * level - constraint.max_gap + margins - self.rates,
        )
        others = np.column_stack([levels, np.diag(np.tile(softness, 2))])
        return np.concatenate([-slopes, slopes]), others, np.append(tops, bottoms)

    def estimate(self) -> GapEstimate:
        """From posterior draws of the true rates, in a normal hierarchical model with a flat prior on their spread."""
        constraint, judged, rng = self.comparison.constraint, self.comparison.judged, np.random.default_rng(0)
        judged = judged if judged.sum() > 1 else np.ones_like(judged)
        rates, noise = self.rates[judged], self.errors[judged] ** 2
        spreads = (np.ptp(rates) + self.errors.max()) * np.geomspace(0.01, 30, 100)[:, None]
        weights = 1 / (noise + spreads**2)
        means = (weights @ rates / weights.sum(axis=1))[:, None]
        logs = (np.log(weights) - weights * (rates - means) ** 2).sum(axis=1) - np.log(weights.sum(axis=1))
        chances = np.exp((logs - logs.max()) / 2) * spreads[:, 0]
        drawn = rng.choice(len(spreads), 1000, p=chances / chances.sum())
        kept = (weights * spreads**2)[drawn] if len(rates) > 3 else np.ones((len(drawn), len(rates)))
        draws = kept * rates + (1 - kept) * means[drawn] + np.sqrt(kept * noise) * rng.standard_normal(kept.shape)
        high, low = draws.max(axis=1), draws.min(axis=1)
        gaps, ratios = high - low, low.clip(1e-12) / high.clip(1e-12)
        holds = np.mean(constraint.min_ratio * high - low <= constraint.max_gap) >= _ASSURED
        worst_gap, worst_ratio = float(np.quantile(gaps, 0.95)), float(np.quantile(ratios, 0.05))
        return GapEstimate(float(gaps.mean()), worst_gap, worst_ratio, bool(holds) and constraint.among is None)


def beside_each_other(parts: Sequence[Linearised]) -> Linearised:
    """All of the inequalities, each part with other variables of its own."""
    slopes, others, bounds = zip(*parts, strict=True)
    diagonal, row, column = np.zeros(np.sum([each.shape for each in others], axis=0)), 0, 0
    for each in others:  # SciPy's block_diag takes a tenth of a solver's step on a small pool
        diagonal[row : (row := row + each.shape[0]), column : (column := column + each.shape[1])] = each
    return np.concatenate(slopes), diagonal, np.concatenate(bounds)


def compare(constraints: Sequence[Constraint], weights: Floats) -> list[Comparison]:
    """Of the constraints that have two groups to compare."""
    return [found for constraint in constraints if len((found := constraint.on(weights)).shares) > 1]
