"""What a column of the pool looked like, in figures too coarse to be any one person's."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.encoding.anonymity import FEWEST_HOLDERS

Floats = NDArray[np.float64]

_FEWEST_VALUES = 15  # five people at either end, who are left out, and five between them
_REACH = 4.0  # standard deviations of the logarithm; a normal tail leaves 3 in 100,000 beyond
_MARGINS = (0.1, 3.0)  # honest values come close to zero more readily than they grow
_SMALL_COUNT = 30.0  # small counts may run from 1 to this, whatever the pool had; a judgement
_MOST_DIGITS = 300  # a float ends near 1e308
_LADDER = np.array([0.15, 0.5, 0.85])  # the median, and about one standard deviation to either side
_END_SHARE = 0.001  # of the values lie beyond either end of the range, or else those of five people


@dataclass(frozen=True)
class Profile:
    """A column's summary. Only numbers and dates have more than ``blank``.

    Attributes
    ----------
    blank : float
        The share of empty cells.
    cuts, shares : tuple of float
        Rounded quantiles from 5% to 95%, and the share of values up to each.
    sizes : tuple of float
        The least and the greatest absolute value that is plausible, zero aside. Empty if the pool cannot tell.
    ladder : tuple of float
        Three rounded quantiles of the logarithm of those absolute values.
    is_date : bool
    shares_below : tuple of float
        The share of values under each cut, which differs from ``shares`` where many lie on it. Older files have none.
    size : int
        About how many people it rests on; 0 if that is not stored.
    ends : tuple of float
        The range of the logarithms, without the outermost people. Older files have none.
    had_blanks : bool or None
        Whether any cell was blank, which the rounded ``blank`` may hide. Older files have None.
    """

    blank: float
    cuts: tuple[float, ...] = ()
    shares: tuple[float, ...] = ()
    sizes: tuple[float, ...] = ()
    ladder: tuple[float, ...] = ()
    is_date: bool = False
    shares_below: tuple[float, ...] = ()
    size: int = 0
    ends: tuple[float, ...] = ()
    had_blanks: bool | None = None

    @classmethod
    def of(cls, values: Floats, is_date: bool = False, weights: NDArray[Any] | None = None) -> "Profile":
        """From one value a person, NaN where blank. Survey weights enter the shares, while the cuts go by people."""
        weights, is_known = np.ones(len(values)) if weights is None else weights, np.isfinite(values)
        order = np.argsort(values[is_known])
        known, reached = values[is_known][order], np.append(0, weights[is_known][order].cumsum())
        blank = round(float(weights[~is_known].sum() / weights.sum()), 2)
        if len(known) < _FEWEST_VALUES:
            return cls(blank, is_date=is_date)
        inner = _inner(known)
        quantiles = np.quantile(known, np.linspace(0.05, 0.95, 10), method="lower").clip(inner[0], inner[-1]).tolist()
        span = quantiles[-1] - quantiles[0]
        cuts = sorted({_rounded(value, min(abs(value), span or math.inf)) for value in quantiles})
        below, shares = (
            tuple((reached[positions] / reached[-1]).round(2).tolist())
            for positions in (known.searchsorted(cuts, "left"), known.searchsorted(cuts, "right"))
        )
        size = coarse_size(round(weights.sum() ** 2 / (weights @ weights)))  # Kish's
        profile = cls(blank, tuple(cuts), shares, is_date=is_date, shares_below=below, size=size)
        if is_date or len(logs := _logs(known)) < _FEWEST_VALUES:
            return profile
        are_counts = bool((known == known.round()).all() and np.median(logs) < 2)
        ladder = tuple(ladder_of(known).round(2).tolist())
        return replace(profile, sizes=_sizes(logs, are_counts), ladder=ladder, ends=_ends(logs, are_counts))

    @property
    def is_never_blank(self) -> bool:
        return not (self.blank or self.had_blanks)

    def distance(self, ordered: Floats) -> float:
        """The Kolmogorov-Smirnov distance of sorted values from the pool's, taken at the cuts."""
        return float(np.abs(np.searchsorted(ordered, self.cuts, "right") / len(ordered) - self.shares).max())


def coarse_size(people: int) -> int:
    """Rounded down to two digits, so that shares do not give exact counts away."""
    return people - people % 10 ** max(len(str(people)) - 2, 0)


def ladder_of(values: Floats) -> Floats:
    """A low, the middle and a high quantile of the logarithms of the absolute values, zero aside."""
    logs = _logs(values)
    return logs[(_LADDER * len(logs)).astype(np.intp)]


def _inner(ordered: Floats) -> Floats:
    """Without the few people at either end."""
    ends = FEWEST_HOLDERS - 1
    return ordered[ends:-ends]


def _rounded(value: float, size: float) -> float:
    """To the second significant digit of ``size``."""
    return round(value, 1 - math.floor(math.log10(size))) if 0 < size < 10.0**_MOST_DIGITS else value


def _logs(values: Floats) -> Floats:
    return np.sort(np.log10(np.abs(values[values != 0])))


def _ends(logs: Floats, are_counts: bool) -> tuple[float, ...]:
    """Rounded outwards, so that values which pile up at an end stay inside."""
    outer = max(FEWEST_HOLDERS, int(_END_SHARE * len(logs)))
    low, high = math.floor(100 * logs[outer - 1]) / 100, math.ceil(100 * logs[-outer]) / 100
    return (min(low, 0.0), max(high, round(math.log10(_SMALL_COUNT), 2))) if are_counts else (low, high)


def _sizes(logs: Floats, are_counts: bool) -> tuple[float, ...]:
    """Log-normal tails through the median and the outermost quantiles, so a small or skewed pool gets wide limits."""
    inner = _inner(logs)
    middle, seen = np.median(inner), -NormalDist().inv_cdf(FEWEST_HOLDERS / len(logs))
    limits = middle + (inner[[0, -1]] - middle) * max(_REACH / seen, 1) + np.log10(_MARGINS)
    least, greatest = (10 ** limits.clip(-_MOST_DIGITS, _MOST_DIGITS)).tolist()
    if are_counts:
        least, greatest = min(least, 1), max(greatest, _SMALL_COUNT)
    return _rounded(least, least), _rounded(greatest, greatest)
