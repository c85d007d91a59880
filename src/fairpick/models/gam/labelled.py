"""Labelled rows as a likelihood. Numbers are standardised, and guarded against slips."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.models.gam.laplace import Likelihood
from fairpick.models.logistic import Floats
from fairpick.models.outliers import find_doubts

_FEWEST_STEPS = 5  # of rounding, across the labels' range: so a bound moves by a fifth of the range at most


@dataclass(frozen=True, eq=False)
class Labelled:
    """Class codes, or numbers if ``n_classes`` is 0. A row of weight 2 counts as two rows.

    ``confirmed`` marks the numbers that someone checked, which always count.
    """

    block: Block
    labels: NDArray[Any]
    n_classes: int
    weights: Floats
    confirmed: NDArray[np.bool_] | None = None

    def __getitem__(self, rows: NDArray[Any]) -> "Labelled":
        confirmed = None if self.confirmed is None else self.confirmed[rows]
        return Labelled(self.block[rows], self.labels[rows], self.n_classes, self.weights[rows], confirmed)

    @cached_property
    def is_wild(self) -> NDArray[np.bool_]:
        """The numbers that are probably mistyped. They are left out of the fit."""
        is_wild = np.zeros(len(self.labels), bool)
        if not self.n_classes:
            used, confirmed = self.weights > 0, is_wild if self.confirmed is None else self.confirmed
            is_wild[used] = find_doubts(self.block[used], self.labels[used].astype(float), confirmed[used]).isolated
        return is_wild

    @cached_property
    def trusted(self) -> Floats:
        return self.labels[(self.weights > 0) & ~self.is_wild].astype(np.float64)

    @cached_property
    def units(self) -> tuple[float, float]:
        """The level and the spread that standardise the labels."""
        if self.n_classes:
            return 0.0, 1.0
        level = float(self.trusted.mean())
        return level, max(float(self.trusted.std()), 1e-9 * abs(level)) or 1.0

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """What a predicted number is clipped to: the labels' range, one gap wider, but never across zero.

        The model file holds these, so they are rounded outwards, to give no row's label away.
        """
        if self.n_classes:
            return -np.inf, np.inf
        low, high = float(self.trusted.min()), float(self.trusted.max())
        if low == high:
            return low, high
        gap, digits = (high - low) / len(self.trusted), -math.floor(math.log10((high - low) / _FEWEST_STEPS))
        below = round(math.floor((low - gap) * 10.0**digits) / 10.0**digits, digits)
        above = round(math.ceil((high + gap) * 10.0**digits) / 10.0**digits, digits)
        return max(below, 0.0) if low >= 0 else below, min(above, 0.0) if high <= 0 else above

    def clipping_shift(self, scores: Floats) -> float:
        """What to add to the labelled rows' scores so that clipping them to the bounds leaves their mean as it is.

        With many zeros and a long tail, an additive model scores some rows below 0, and clipping would inflate totals.
        """
        (low, high), mean = self.bounds, np.average(scores, weights=self.weights)
        if not low < mean < high or low <= scores.min() <= scores.max() <= high:
            return 0.0
        from scipy.optimize import brentq

        def excess(shift: float) -> float:
            return float(np.average((scores + shift).clip(low, high), weights=self.weights) - mean)

        return float(brentq(excess, low - scores.max(), high - scores.min(), xtol=1e-9 * (high - low)))

    @cached_property
    def likelihood(self) -> Likelihood:
        if self.n_classes:
            return Likelihood(np.eye(self.n_classes)[self.labels][:, int(self.n_classes == 2) :], self.weights)
        (level, spread), weights = self.units, self.weights * ~self.is_wild
        return Likelihood((np.where(weights > 0, self.labels, level)[:, None] - level) / spread, weights, 0.5)
