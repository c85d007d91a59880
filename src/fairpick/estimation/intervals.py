"""Intervals, and how those of independent parts combine (Zou and Donner's recovery of variances)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.metrics.registry import metric

Z = NormalDist().inv_cdf(0.975)  # the half-width of a 95% interval, in standard errors


@dataclass(frozen=True)
class Interval:
    """An estimate for new rows, with its 95% interval.

    Attributes
    ----------
    value : float
        NaN if nothing is known yet, or if the figure is undefined.
    low, high : float
    worst_case_low, worst_case_high : float
        The estimate if every possible bias, such as that of unanswered audit rows, went one way or the other. Chance
        adds the rest of the interval.
    """

    value: float
    low: float
    high: float
    worst_case_low: float = field(default=math.nan, repr=False, compare=False)
    worst_case_high: float = field(default=math.nan, repr=False, compare=False)

    def __post_init__(self) -> None:
        is_known = not math.isnan(self.value)
        for name, bound in (("worst_case_low", self.low), ("worst_case_high", self.high)):
            if math.isnan(getattr(self, name)):
                object.__setattr__(self, name, self.value if is_known else bound)
        for name, number in vars(self).items():
            object.__setattr__(self, name, float(number))

    @property
    def known(self) -> bool:
        return not math.isnan(self.value)

    @property
    def width(self) -> float:
        return self.high - self.low

    def __contains__(self, number: float) -> bool:
        return self.low <= number <= self.high

    def through(self, rising: Callable[[float], float]) -> "Interval":
        """The interval of an increasing function of the figure."""
        return Interval(*(rising(number) for number in vars(self).values()))

    def allowing_for(self, bias: float) -> "Interval":
        """Widened on one side, for a value that may be too high by as much as ``bias``, or if negative too low."""
        down, up = max(bias, 0), max(-bias, 0)
        return Interval(
            self.value, self.low - down, self.high + up, self.worst_case_low - down, self.worst_case_high + up
        )

    def between(self, lower: "Interval", upper: "Interval") -> "Interval":
        """Widened to hold the intervals that the least and the greatest possible missing answers would give."""
        least, most = min(lower.value, self.value), max(upper.value, self.value)
        return Interval(self.value, min(lower.low, self.low), max(upper.high, self.high), least, most)

    def subtracted_from(self, number: float) -> "Interval":
        value, low, high, least, most = (number - end for end in vars(self).values())
        return Interval(value, high, low, most, least)

    def parts(self, name: str, as_text: Callable[[float, float], str] | None = None) -> tuple[str, str]:
        """The value and the interval as text, for the metric ``name``; the second is empty if nothing is known.

        ``as_text(number, scale)`` takes the place of the metric's own format.
        """
        if not self.known or (self.low, self.high) == (0, 1):
            return "unknown", ""
        scale = max(abs(end) for end in (self.value, self.low, self.high) if math.isfinite(end))
        value, low, high = ((as_text or metric(name).format)(end, scale) for end in (self.value, self.low, self.high))
        return value, f"{low} to {high}" if math.isfinite(self.high) else f"{low} or more"

    def format(self, name: str, as_text: Callable[[float, float], str] | None = None) -> str:
        value, interval = self.parts(name, as_text)
        return f"{value} ({interval})" if interval else value

    def to_dict(self) -> dict[str, float | None]:
        """As JSON values: what is unknown or unbounded is None."""
        numbers = {"value": self.value, "low": self.low, "high": self.high}
        return {name: number if math.isfinite(number) else None for name, number in numbers.items()}


UNKNOWN_SHARE = Interval(math.nan, 0, 1)

# Each group's figure, with intervals that reach the given number of standard errors.
ByGroup = Callable[[float], Sequence[Interval]]


def wilson(hits: float, total: float, z: float = Z) -> Interval:
    """Wilson's score interval for a share."""
    if total <= 0:
        return UNKNOWN_SHARE
    reach = z * math.sqrt(hits * (total - hits) / total + z**2 / 4)
    low, high = ((hits + z**2 / 2 + side * reach) / (total + z**2) for side in (-1, 1))
    return Interval(hits / total, low if hits > 0 else 0, high if hits < total else 1)


def t_quantile(z: float, freedom: float) -> float:
    """The quantile of Student's t that matches the normal quantile ``z``."""
    from scipy.special import ndtr, stdtrit

    return -float(stdtrit(freedom, ndtr(-z)))


def share_of(part: Interval, rest: Interval) -> Interval:
    """``part / (part + rest)`` for two amounts that cannot be negative."""

    def share(part: float, rest: float, if_empty: float) -> float:
        return if_empty if part + rest == 0 else part / (part + rest)

    odds = _lowest_ratios([part, rest])
    low, high = 1 - 1 / (1 + odds[0, 1]), 1 / (1 + odds[1, 0])
    worst_case_low, worst_case_high = (
        share(part.worst_case_low, rest.worst_case_high, 0),
        share(part.worst_case_high, rest.worst_case_low, 1),
    )
    return Interval(
        share(part.value, rest.value, math.nan),
        min(low, worst_case_low),
        max(high, worst_case_high),
        worst_case_low,
        worst_case_high,
    )


def _columns(intervals: Sequence[Interval]) -> NDArray[np.float64]:
    return np.array([list(vars(interval).values()) for interval in intervals]).T


def _lowest_ratios(amounts: Sequence[Interval]) -> NDArray[np.float64]:
    """The low end for each amount (down) over each amount (across), by Fieller's argument."""
    _, low, high, worst_case_low, worst_case_high = _columns(amounts)
    spread, product = (low * (2 * worst_case_low - low))[:, None], np.outer(worst_case_low, worst_case_high)
    below = product + np.sqrt((product**2 - spread * high * (2 * worst_case_high - high)).clip(0))
    return spread / below.clip(1e-100)


def simultaneous(comparisons: int, alpha: float = 0.05) -> float:
    """Bonferroni's z: the chance that any of so many one-sided bounds fails is ``alpha``. An interval is two bounds."""
    return NormalDist().inv_cdf(1 - alpha / max(comparisons, 2))


def each_group(groups: Sequence[Any], figure: Callable[..., Interval]) -> ByGroup:
    """``figure(group, z)`` for each of the groups."""
    return cache(lambda z: [figure(group, z) for group in groups])


def worst_disparity(figures: Sequence[ByGroup], is_ratio: bool, is_constrained: bool, ceiling: float = 1) -> Interval:
    """The :func:`lowest_ratio` of the one figure, or else the :func:`widest_gap`."""
    if is_ratio and len(figures[0](Z)) > 1:
        return lowest_ratio(figures[0], is_constrained)
    return widest_gap(figures, ceiling, is_constrained)


def widest_gap(figures: Sequence[ByGroup], ceiling: float = 1, is_constrained: bool = False) -> Interval:
    """The greatest difference between two groups in any of the figures.

    The greatest of many noisy differences overstates the true one, so the lower end holds for all of them at once.
    The upper end needs no such allowance: it has only to hold for the pair that truly differs most. But if
    a target moved the groups together on these very rows, their noise decides which pair that is.
    """
    if len(figures[0](Z)) < 2:
        return Interval(math.nan, 0, ceiling)
    values, _, highs = np.hstack([_differences(figure(Z)) for figure in figures])
    values = values[~np.isnan(values)]
    z = simultaneous(len(values))
    _, lows, joint_highs = np.hstack([_differences(figure(z)) for figure in figures])
    high = (joint_highs if is_constrained else highs).max()
    return Interval(values.max() if len(values) else math.nan, max(lows.max(), 0), min(high, ceiling))


def _differences(intervals: Sequence[Interval]) -> NDArray[np.float64]:
    """The value, low and high of one interval less another, for each ordered pair. For Wilson's, this is Newcombe's."""
    value, low, high, worst_case_low, worst_case_high = _columns(intervals)
    a, b = np.nonzero(~np.eye(len(intervals), dtype=bool))
    with np.errstate(invalid="ignore"):  # an unbounded end has no reach of its own
        down, up = np.nan_to_num([worst_case_low - low, high - worst_case_high], posinf=np.inf)
    lows, highs = (
        worst_case_low[a] - worst_case_high[b] - np.hypot(down[a], up[b]),
        worst_case_high[a] - worst_case_low[b] + np.hypot(up[a], down[b]),
    )
    return np.array([value[a] - value[b], lows, highs])


def least_difference(first: Interval, second: Interval) -> float:
    """The low end of ``first - second``."""
    return float(_differences([first, second])[1, 0])


def impact_ratios(rates: ByGroup, comparisons: int | None = None) -> list[Interval]:
    """Each group's rate over the highest group's. The high end holds for all the ``comparisons`` at once."""
    values = _columns(rates(Z))[0]
    best = np.fmax.reduce(values)
    lowest, jointly = _lowest_ratios(rates(Z)), _lowest_ratios(rates(simultaneous(comparisons or 2 * len(values) - 2)))
    for ratios in (lowest, jointly):
        np.fill_diagonal(ratios, 1)
    ends = zip(values / best if best else values + 1, lowest.min(axis=1), 1 / jointly.max(axis=0), strict=True)
    return [Interval(*each) for each in ends]


def lowest_ratio(rates: ByGroup, is_constrained: bool = False) -> Interval:
    """The lowest group's rate over the highest's. ``is_constrained`` is as for :func:`widest_gap`."""
    pairs = len(rates(Z)) * (len(rates(Z)) - 1)
    value, low, high, _, _ = np.fmin.reduce(_columns(impact_ratios(rates, pairs)), axis=1)
    if is_constrained:
        low = min(low, _lowest_ratios(rates(simultaneous(pairs))).min())
    return Interval(value, low, high)
