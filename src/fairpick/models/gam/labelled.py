"""Labelled rows as a likelihood. Numbers are standardised, and guarded against slips."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.models.gam.laplace import Likelihood
from fairpick.models.logistic import Floats
from fairpick.models.outliers import is_outlier


@dataclass(frozen=True, eq=False)
class Labelled:
    """Class codes, or numbers if ``n_classes`` is 0. A row of weight 2 counts as two rows."""

    block: Block
    labels: NDArray[Any]
    n_classes: int
    weights: Floats

    def __getitem__(self, rows: NDArray[Any]) -> "Labelled":
        return Labelled(self.block[rows], self.labels[rows], self.n_classes, self.weights[rows])

    @cached_property
    def is_wild(self) -> NDArray[np.bool_]:
        """The numbers that are probably mistyped. They are left out of the fit."""
        is_wild = np.zeros(len(self.labels), bool)
        if not self.n_classes:
            is_wild[self.weights > 0] = is_outlier(self.labels[self.weights > 0].astype(np.float64))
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
        """What a predicted number is clipped to: the labels' range, one gap wider, but never across zero."""
        if self.n_classes:
            return -np.inf, np.inf
        low, high = float(self.trusted.min()), float(self.trusted.max())
        gap = (high - low) / len(self.trusted)
        return max(low - gap, 0) if low >= 0 else low - gap, min(high + gap, 0) if high <= 0 else high + gap

    @cached_property
    def likelihood(self) -> Likelihood:
        if self.n_classes:
            return Likelihood(np.eye(self.n_classes)[self.labels][:, int(self.n_classes == 2) :], self.weights)
        (level, spread), weights = self.units, self.weights * ~self.is_wild
        return Likelihood((np.where(weights > 0, self.labels, level)[:, None] - level) / spread, weights, 0.5)
