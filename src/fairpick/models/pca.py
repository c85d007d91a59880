"""The few directions in which rows vary most, so that a method's cost does not grow with the pool's width."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.models.logistic import Floats

_MAX_FEATURES = 1000


@dataclass(frozen=True, eq=False)
class PCA:
    """Principal axes of the features that vary most.

    Attributes
    ----------
    features : int array of shape (kept,)
    centre : array of shape (kept,)
    directions : array of shape (kept, axes)
        Scaled so that each coordinate has variance 1.
    variances : array of shape (axes,)
        Along each axis, before that scaling.
    """

    features: NDArray[np.intp]
    centre: Floats
    directions: Floats
    variances: Floats

    @classmethod
    def fit(cls, block: Block, count: int) -> "PCA":
        features = block.top_variance_features(_MAX_FEATURES)
        centred = block.dense_columns(features)
        centre = centred.mean(axis=0)
        centred -= centre
        variances, directions = np.linalg.eigh(centred.T @ centred / len(block))
        kept = np.flatnonzero(variances > 1e-9 * variances.max() + 1e-20)[-count:]
        return cls(features, centre, directions[:, kept] / np.sqrt(variances[kept]), variances[kept])

    def centred(self, block: Block) -> Floats:
        return block.dense_columns(self.features) - self.centre

    def coefficients(self, slopes: Floats, width: int) -> Floats:
        """Those of the linear model, intercept last, that has these slopes along the axes and is 0 at the centre."""
        coefficients = np.zeros(width + 1)
        coefficients[self.features] = self.directions @ slopes
        coefficients[-1] = -self.centre @ coefficients[self.features]
        return coefficients
