"""The models among which a target may choose, given the plain regressor: it, a constant, and smoother ones between."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.data.plain import storable
from fairpick.models.fourier import Fourier
from fairpick.models.logistic import Floats
from fairpick.models.predictors import LinearRegressor, Predictor

_WAVES = 200
_PENALTIES = np.array([1e-4, 1e-3, 1e-2, 1e-1])


@storable("smoothed regressor")
@dataclass(frozen=True, eq=False)
class SmoothedRegressor:
    """A share of any regressor's prediction, plus a linear model, plus smooth waves."""

    teacher: Predictor
    share: float
    linear: LinearRegressor
    waves: Fourier
    heights: Floats

    def predict(self, block: Block, groups: NDArray[np.int16] | None = None) -> Floats:
        smooth = self.linear.predict(block) + self.waves.transform(block) @ self.heights
        return smooth + self.share * self.teacher.predict(block)


@dataclass(frozen=True, eq=False)
class Student:
    """Features whose linear models include the teacher.

    For a linear teacher they are the pool's own. Any other adds its prediction, and a few ever smoother copies of its
    curved part. They are few so that a fit to the pool's close pairs holds on new rows.
    """

    teacher: Predictor
    waves: Fourier | None = None
    copies: Any = None  # shape (waves, copies): the heights of the waves in each
    level: float = 0.0
    unit: float = 1.0

    @classmethod
    def of(cls, teacher: Predictor, block: Block, distance_scale: Floats, seed: int) -> "Student":
        if isinstance(teacher, LinearRegressor):
            return cls(teacher)
        linear, values = block.dense(), teacher.predict(block)
        level, unit = float(values.mean()), float(values.std()) or 1.0
        variance = (linear * distance_scale).var(axis=0).sum() or 1.0
        drawn = Fourier.draw(block.width, _WAVES, np.geomspace(0.1, 2, _WAVES) / variance, np.random.default_rng(seed))
        waves = Fourier(drawn.frequencies * distance_scale[:, None], drawn.phases)
        curved = np.column_stack([waves.transform(block), (values - level) / unit])
        linear = np.column_stack([linear, np.ones(len(block))])
        curved -= linear @ np.linalg.lstsq(linear.T @ linear, linear.T @ curved, rcond=1e-10)[0]
        moments = curved.T @ curved / len(block)
        variances, directions = np.linalg.eigh(moments[:-1, :-1])
        along = directions.T @ moments[:-1, -1]
        return cls(teacher, waves, directions @ (along[:, None] / (variances[:, None] + _PENALTIES)), level, unit)

    def features(self, block: Block) -> Floats:
        if self.waves is None:
            return block.dense()
        taught = (self.teacher.predict(block) - self.level) / self.unit
        return np.column_stack([block.dense(), self.waves.transform(block) @ self.copies, taught])

    def predictor(self, slopes: Floats, intercept: float) -> Predictor:
        """The model with these slopes on :meth:`features`."""
        if self.waves is None:
            return LinearRegressor(np.append(slopes, intercept))
        linear, copies, share = (
            slopes[: -len(_PENALTIES) - 1],
            slopes[-len(_PENALTIES) - 1 : -1],
            slopes[-1] / self.unit,
        )
        plane = LinearRegressor(np.append(linear, intercept - share * self.level))
        return SmoothedRegressor(self.teacher, float(share), plane, self.waves, self.copies @ copies)
