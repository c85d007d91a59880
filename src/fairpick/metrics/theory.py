"""The theory of "Active Approximately Metric-Fair Learning" (Cao and Lan, 2022), with its formulas corrected."""

import math

import numpy as np
from numpy.typing import ArrayLike

from fairpick._validation import check_float
from fairpick.errors import FairpickError
from fairpick.metrics.distances import Points
from fairpick.metrics.pairwise import all_tiles


def passive_pair_bound(max_share: float, *, risk: float, complexity: float, sharpness: float) -> int:
    """How many independent close pairs a model must treat fairly, to be fair on new ones too (Theorem 3.6).

    It is (16·t·c + √(½·ln(1/δ)))² / ε². The paper omits the square.

    Parameters
    ----------
    max_share : float
        ε: the unfair share on new pairs, at the tolerance β + 1/t.
    risk : float
        δ: the chance that this fails.
    complexity : float
        c, where the models' Rademacher complexity on m rows is at most c/√m.
    sharpness : float
        t.

    Examples
    --------
    >>> passive_pair_bound(0.1, risk=0.05, complexity=1, sharpness=1)
    29667
    """
    return math.ceil((_deviation(risk, complexity, _positive(sharpness, "sharpness")) / _share(max_share)) ** 2)


def active_round_labels(coefficient: float, *, risk: float, complexity: float, tolerance: float) -> int:
    """The labels a round that halve the share of contested pairs, but for the chance ``risk`` (Theorem 4.2).

    It is 4·ξ²·(32·c/β + √(½·ln(1/δ′)))², for the :func:`counter_coefficient` ξ. The paper omits the square, and
    divides by ξ².
    """
    deviation = _deviation(risk, complexity, 2 / _positive(tolerance, "tolerance"))
    return math.ceil((2 * _positive(coefficient, "coefficient") * deviation) ** 2)


def active_label_bound(
    max_share: float, *, coefficient: float, risk: float, complexity: float, tolerance: float
) -> int:
    """The labels of all ⌈log₂(1/ε)⌉ rounds, among which ``risk`` is shared (Theorem 4.2).

    It grows only as log(1/ε) if the coefficient is bounded, which past one dimension it need not be.
    """
    rounds = math.ceil(math.log2(1 / _share(max_share)))
    each = _share(risk, "risk") / rounds
    return rounds * active_round_labels(coefficient, risk=each, complexity=complexity, tolerance=tolerance)


def uniform_unfair_share(slope: float, *, radius: float, tolerance: float, half_width: float) -> float:
    """The unfair share of the model ``slope × x``, for x uniform on [−half_width, half_width] (Eq. 13).

    With t = β/|w|, it is (α − t)/B − (α² − t²)/(4·B²) for t ≤ α ≤ 2B. The paper's formula is not this probability.

    Examples
    --------
    >>> uniform_unfair_share(2, radius=1, tolerance=0.5, half_width=5)
    0.140625
    """
    width = 2 * _positive(half_width, "half_width")
    far, tolerance = min(_positive(radius, "radius"), width), _positive(tolerance, "tolerance")
    near = min(tolerance / abs(slope), far) if slope else far
    return (far - near) * (2 * width - far - near) / width**2


def counter_coefficient(points: ArrayLike, predictions: ArrayLike, *, radius: float, tolerance: float) -> float:
    """The counter-approximation coefficient ξ of some models on a sample (Definition 4.1).

    Over all r > 0, it is the greatest ratio to r of the share of pairs that are unfair under any model whose own unfair
    share is at most r. It is 1 for lines in one dimension, 0 if every model is fair, and in more dimensions grows with
    the sample and the number of models.

    Parameters
    ----------
    points : array of shape (rows, dimensions)
        Distances between them are Euclidean, with no scaling.
    predictions : array of shape (models, rows)
    radius, tolerance : float
    """
    coordinates, values = np.asarray(points, np.float64), np.atleast_2d(np.asarray(predictions, np.float64))
    if values.ndim != 2 or values.shape[1] != len(coordinates) or not values.size:
        raise FairpickError(f"predictions must have shape (models, {len(coordinates)}), got {values.shape}.")
    space = Points((coordinates - coordinates.mean(axis=0)).reshape(len(coordinates), -1))
    radius, tolerance = _positive(radius, "radius"), _positive(tolerance, "tolerance")

    def counts(models: np.ndarray) -> np.ndarray:
        """For each model, its unfair pairs, and the pairs that are unfair under it or an earlier one."""
        totals = np.zeros((2, len(models)))
        for tile in all_tiles(space):
            low, high = tile.close_pairs(radius)
            contested = np.zeros(len(low), bool)
            for place, model in enumerate(models):
                contested |= (unfair := np.abs(model[low] - model[high]) > tolerance)
                totals[:, place] += np.count_nonzero(unfair), np.count_nonzero(contested)
        return totals

    own, contested = counts(values[np.argsort(counts(values)[0])])
    return float((contested[own > 0] / own[own > 0]).max(initial=0))


def _deviation(risk: float, complexity: float, sharpness: float) -> float:
    confidence = math.sqrt(math.log(1 / _share(risk, "risk")) / 2)
    return 16 * sharpness * check_float(complexity, "complexity", 0, math.inf, open_ends="high") + confidence


def _positive(value: float, name: str) -> float:
    return check_float(value, name, 0, math.inf, open_ends="low high")


def _share(value: float, name: str = "max_share") -> float:
    return check_float(value, name, 0, 1, open_ends="low high")
