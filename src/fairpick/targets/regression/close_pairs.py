"""One metric target on a sample of the pool: flattening or shrinking a model until it holds."""

from dataclasses import dataclass

import numpy as np

from fairpick.data.pool import Rows
from fairpick.metrics.distances import Floats, Space, whitening
from fairpick.metrics.pairwise import widest_pairs
from fairpick.targets.individual.solver import PairwiseProjection, largest_scale
from fairpick.targets.regression.regressors import Regressors

_MAX_AXES = 128  # few, so that a fit to the pool's close pairs holds on new rows
_FAINTEST_AXIS = 1e-4  # of the widest one's variance; a judgement, since whitening would blow up fainter ones
_STIFF_PAIRS = 3000  # a judgement: some twenty for each of the most axes


@dataclass(frozen=True, eq=False)
class Flattened:
    """The model ``x``, and in standard units what each row's prediction would gain had it not helped the fit.

    ``stiffness`` is the curvature of the penalty on close pairs: a later change should pay it too.
    """

    x: Floats
    held_out: Floats | float = 0.0
    stiffness: Floats | float = 0.0


@dataclass(frozen=True, eq=False)
class ClosePairs:
    """``places`` in the pool's sample, in random order, and their ``space``. The target is met on each stage of them.

    ``unused`` are some other places, which no fit sees. ``survey`` holds the survey weights of ``places``.
    """

    places: Rows
    unused: Rows
    space: Space
    stages: list[int]
    radius: float
    tolerance: float
    max_share: float
    survey: Floats | None

    def scale(self, regressors: Regressors, x: Floats, held_out: Floats | float = 0.0) -> float:
        """By how much the model x must be shrunk to meet the target."""
        scores = regressors.features[self.places] @ x
        both = [scores, scores + held_out] if np.any(held_out) else [scores]
        predictions = [regressors.clipped(one) * (regressors.unit / self.tolerance) for one in both]
        return largest_scale(self.space, predictions, self.radius, self.max_share, self.survey)

    def flatten(self, regressors: Regressors, x: Floats) -> Flattened:
        """The model nearest to x that meets the target, with a margin for new rows."""
        if self.scale(regressors, x) == 1:
            return Flattened(x)
        features, ratio = regressors.features[self.places], regressors.unit / self.tolerance
        centred = features - features.mean(axis=0)
        axes = _axes(centred)
        axes = axes @ whitening(centred @ axes)
        white = centred @ axes
        wanted = white.T @ (centred @ x) * (ratio / len(white))
        projection = PairwiseProjection(white, self.space, wanted, self.radius, self.max_share, self.survey)
        if (solution := projection.solve(self.stages)) is None:
            return Flattened(x)
        flat, values = axes @ solution[0] / ratio, white @ solution[0]
        low, high = widest_pairs(self.space, values, self.radius, 0.6, _STIFF_PAIRS)
        spans = features[high] - features[low]
        # At the optimum, the penalty's pull on the model balances that of the distance from x.
        weight = max(float((x - flat) @ regressors.gram @ flat), 0) / (np.sum((spans @ flat) ** 2) or np.inf)
        return Flattened(flat, (solution[1] - values) / ratio, weight * spans.T @ spans)


def _axes(centred: Floats) -> Floats:
    """The first feature, which is the base model, and the principal axes of what the others add to it."""
    covariance = centred.T @ centred / len(centred)
    first = np.eye(len(covariance))[:, :1]
    beside = (np.eye(len(covariance)) - first * covariance[0] / (covariance[0, 0] or 1))[:, 1:]
    variances, directions = np.linalg.eigh(beside.T @ covariance @ beside)
    kept = np.flatnonzero(variances > _FAINTEST_AXIS * max(variances.max(initial=0), 1e-6))[-_MAX_AXES:]
    return np.hstack([first, beside @ directions[:, kept] / np.sqrt(variances[kept])])
