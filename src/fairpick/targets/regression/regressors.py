"""The regressors that a target may choose from: a multiple of the plain model, plus a change within a family."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from fairpick.models.gam.projection import Family
from fairpick.models.logistic import Floats
from fairpick.models.scored import ScoredRegressor
from fairpick.targets.refitting.adjustment import Adjustment

_RIDGE = 3.0  # rows of the pool, so that a change that moves no prediction still has a size


class Regressors:
    """On the pool's sample, the model x has the scores ``level + unit × features @ x``.

    The first of x multiplies the plain model. The others are the family's coordinates, in which the posterior has
    the same standard deviation, ``deviation``, in every direction.
    """

    def __init__(self, adjustment: Adjustment, family: Family) -> None:
        self.adjustment, self.family = adjustment, family
        self.training, self.sample = training, sample = adjustment.training, adjustment.sample
        out_of_sample, (low, high) = adjustment.design @ family.mean[:, 0], training.posterior.bounds
        base = out_of_sample if training.estimator is None else adjustment.estimator_scores[:, 0]
        # A user's estimator may reach past the labels' range, and a target takes it no further.
        self.bounds = (low, high) if training.estimator is None else (min(low, base.min()), max(high, base.max()))
        self.level = float(np.clip(sample.weights @ base.clip(*self.bounds), *self.bounds))
        self.unit = max(float(np.sqrt(sample.weights @ (base - self.level) ** 2)), 1e-9 * abs(self.level)) or 1.0
        self.in_sample_optimism = (base - out_of_sample) / self.unit

        axes, sizes, _ = np.linalg.svd(family.root, full_matrices=False)
        self._root = (axes * sizes)[:, sizes > 1e-7 * sizes[0]]
        # The features may take hundreds of megabytes, so they are built in place. Column 0 is filled last.
        self.features = features = adjustment.design @ np.pad(self._root, ((0, 0), (1, 0)))
        features -= (centre := sample.weights @ features)
        self._centre, variances = centre[1:], np.einsum("i,ij,ij->j", sample.weights, features, features)
        self.deviation = float(np.sqrt(variances.max())) / self.unit or 1.0
        features /= self.deviation * self.unit
        features[:, 0] = (base - self.level) / self.unit
        self.plain = np.eye(self.features.shape[1])[0]

    @cached_property
    def gram(self) -> Floats:
        """The mean squared change in the scores, as a quadratic form in x."""
        ridge = np.diag(1 - self.plain + 1e-9) * _RIDGE / len(self.features)
        weighted = self.features * np.sqrt(self.sample.weights)[:, None]
        return weighted.T @ weighted + ridge

    def clipped(self, scores: Floats) -> Floats:
        """Scores in standard units, kept within the plausible range."""
        return scores.clip(*(np.array(self.bounds) - self.level) / self.unit)

    def around(self, x: Floats, stiffness: Floats | float = 0.0) -> Family:
        """The family in these coordinates, centred on x. A change also pays ``stiffness``, in the units of ``gram``."""
        labels = len(self.training.rows) * self.unit**2 / self.training.posterior.noise
        sizes, axes = np.linalg.eigh(np.broadcast_to(stiffness, (len(x), len(x)))[1:, 1:])
        root = np.pad(axes / np.sqrt(1 / self.deviation**2 + labels * sizes.clip(0)), ((1, 0), (0, 0)))
        own, to_coefficients = self.family.inequalities, np.hstack([self.family.mean, self._root / self.deviation])
        return Family(x[:, None], root, replace(own, rows=own.rows @ to_coefficients[: own.rows.shape[1]] / self.unit))

    def coefficients(self, x: Floats) -> Floats:
        """Those of the adjustment's design."""
        u = x[1:] / self.deviation
        coefficients = x[0] * self.family.mean + (self._root @ u)[:, None]
        coefficients[0] += (1 - x[0]) * self.level - self._centre @ u
        return coefficients

    def predictor(self, x: Floats, scale: float) -> ScoredRegressor:
        """The model x, its predictions drawn to their mean by ``scale``. The bounds are too, so every gap scales."""
        low, high = (float(self.level + scale * (bound - self.level)) for bound in self.bounds)
        return ScoredRegressor(**self.adjustment.fields(self.coefficients(scale * x)), bounds=(low, high))
