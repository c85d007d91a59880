"""Random Fourier features (Rahimi and Recht, 2007): a linear model on them is a Gaussian-kernel model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fairpick.models.logistic import Floats


@dataclass(frozen=True, eq=False)
class Fourier:
    """``frequencies`` has shape (features, waves), and ``phases`` shape (waves,)."""

    frequencies: Floats
    phases: Floats

    @classmethod
    def draw(cls, n_features: int, n_waves: int, gamma: Any, rng: Any) -> "Fourier":
        """Features whose inner product is about exp(−gamma·distance²). ``gamma`` may differ from wave to wave."""
        return cls(rng.normal(size=(n_features, n_waves)) * np.sqrt(2 * gamma), rng.uniform(0, 2 * np.pi, n_waves))

    def transform(self, features: Any) -> Floats:
        """Of an array or a block."""
        return np.cos(features @ self.frequencies + self.phases) * np.sqrt(2 / len(self.phases))
