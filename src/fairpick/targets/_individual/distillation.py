"""The metric-fair regressor of older model files. No new model is one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.models.fourier import Fourier
from fairpick.models.logistic import Floats
from fairpick.models.predictors import LinearRegressor, Predictor
from fairpick.serialization import storable


@storable("smoothed regressor")
@dataclass(frozen=True, eq=False)
class SmoothedRegressor:
    """A share of any regressor's prediction, plus a linear model, plus a linear model of Fourier features."""

    base_model: Predictor
    share: float
    linear: LinearRegressor
    fourier_features: Fourier | None
    fourier_coef: Floats

    def predict(self, block: Block, groups: NDArray[np.int16] | None = None) -> Floats:
        values = self.linear.predict(block) + self.share * self.base_model.predict(block)
        if self.fourier_features is None:
            return values
        return values + self.fourier_features.transform(block) @ self.fourier_coef
