"""Labelled rows as a likelihood. Numbers are standardised, and guarded against slips."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.models.gam.laplace import Likelihood
from fairpick.models.logistic import Floats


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
        """The few numbers that a gap wider than the others' range sets apart. They are left out of the fit."""
        if self.n_classes:
            return np.zeros(len(self.labels), bool)
        counted = self.labels[self.weights > 0].astype(np.float64)
        return (self.labels > _ceiling(counted)) | (self.labels < -_ceiling(-counted))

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


def _ceiling(values: Floats) -> float:
    """The greatest value that is not wild. A long tail has no such gap, and neither has a mass of zeros."""
    ordered, varied = np.sort(values), len(values) - np.unique(values, return_counts=True)[1].max()
    few = int(np.sqrt(varied) / 2)
    top, low = ordered[-1 - few :], ordered[few]
    is_cut = (np.diff(top) > top[:-1] - low) & (top[:-1] > low)
    return float(top[np.append(is_cut, True).argmax()])
