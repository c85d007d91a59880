"""Distillation: the models that a target may choose, from the base regressor through smoother ones to a constant."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.models.fourier import Fourier
from fairpick.models.logistic import Floats
from fairpick.models.pca import PCA
from fairpick.models.predictors import LinearRegressor, Predictor
from fairpick.serialization import storable

_MAX_AXES = 128
_N_FOURIER = 200
_PENALTIES = np.array([1e-4, 1e-3, 1e-2, 1e-1])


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


@dataclass(frozen=True, eq=False)
class DistillationBasis:
    """A basis on some rows, whose span includes the base model.

    They are the principal axes, then for a curved base model a few ever smoother copies of its curved part, then its
    own predictions. They are few so that a fit to the pool's close pairs holds on new rows.
    """

    base_model: Predictor
    base_predictions: Floats
    features: Floats
    axes: PCA
    width: int
    fourier_features: Fourier | None
    copies: Floats  # shape (Fourier features, copies): the coefficients of each

    @classmethod
    def of(cls, base_model: Predictor, block: Block, distance_scale: Floats, seed: int) -> "DistillationBasis":
        axes, base_predictions = PCA.fit(block, _MAX_AXES), base_model.predict(block)
        features = axes.centred(block) @ axes.directions
        standard = (base_predictions - base_predictions.mean()) / (base_predictions.std() or 1)
        copies: Floats = np.zeros((0, 0))
        fourier_features = None
        # Among very many features, a few hundred Fourier features follow no curve.
        if not isinstance(base_model, LinearRegressor) and block.width <= _MAX_AXES:
            gammas = np.geomspace(0.1, 2, _N_FOURIER) / ((block.dense() * distance_scale).var(axis=0).sum() or 1)
            drawn = Fourier.draw(block.width, _N_FOURIER, gammas, np.random.default_rng(seed))
            fourier_features = Fourier(drawn.frequencies * distance_scale[:, None], drawn.phases)
            copies = _smooth_copies(features, mapped := fourier_features.transform(block), standard)
            features = np.column_stack([features, mapped @ copies])
        features = np.column_stack([features, standard])
        return cls(base_model, base_predictions, features, axes, block.width, fourier_features, copies)

    def predictor(self, slopes: Floats, intercept: float) -> Predictor:
        """The model with these slopes on the features."""
        along, of_copies = np.split(slopes[:-1], [len(self.axes.variances)])
        share = float(slopes[-1] / (self.base_predictions.std() or 1))
        coefficients = self.axes.coefficients(along, self.width)
        coefficients[-1] += intercept - share * self.base_predictions.mean()
        if isinstance(self.base_model, LinearRegressor):
            return LinearRegressor(coefficients + share * self.base_model.coefficients)
        plane = LinearRegressor(coefficients)
        return SmoothedRegressor(self.base_model, share, plane, self.fourier_features, self.copies @ of_copies)


def _smooth_copies(white: Floats, fourier_features: Floats, values: Floats) -> Floats:
    """Ridge fits, one a penalty, of Fourier features to what the whitened features ``white`` leave unexplained."""
    fourier_features = fourier_features - fourier_features.mean(axis=0)
    fourier_features -= white @ (white.T @ fourier_features / len(white))
    variances, directions = np.linalg.eigh(fourier_features.T @ fourier_features / len(white))
    along = directions.T @ (values @ fourier_features) / len(white)
    return directions @ (along[:, None] / (variances[:, None] + _PENALTIES))
