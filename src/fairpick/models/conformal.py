"""Prediction intervals from the residuals of labelled rows, each predicted as if it had been left out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fairpick._validation import check_float
from fairpick.data.schema import sample_rows
from fairpick.models.gam.labelled import Labelled
from fairpick.models.gam.many_labels import SAMPLED_LABELS
from fairpick.models.logistic import Floats, logit
from fairpick.models.scored import ScoredRegressor
from fairpick.models.training import TrainingSet

_LOG_ODDS = np.sinh(np.linspace(-4.4, 4.4, 89))  # of the quantiles that are kept; as far as a float below 1 goes
_LEAST_SPREAD = 0.25  # of the mean spread; a judgement, so that a noisy slope leaves no interval empty
_ENOUGH_DRAWN = 50  # with so many rows of known chance, one without counts for half; a judgement


@dataclass(frozen=True, eq=False)
class Conformal:
    """Weighted, locally scaled conformal prediction from left-out residuals (Tibshirani et al. 2019; Lei et al. 2018).

    Attributes
    ----------
    knots, spreads : arrays of shape (2,)
        The size of a residual at a low and at a high prediction: linear between them, and level beyond.
    quantiles : array
        Of the residuals over their spreads, at fixed probabilities.
    bounds : (low, high)
        The labels' plausible range.
    size : float
        Kish's effective number of labels.
    """

    knots: Floats
    spreads: Floats
    quantiles: Floats
    bounds: tuple[float, float]
    size: float

    @classmethod
    def fit(cls, predictions: Floats, labelled: Labelled) -> "Conformal":
        """From left-out predictions of the labelled rows."""
        weights, residuals = (
            labelled.weights / labelled.weights.sum(),
            labelled.labels.clip(*labelled.bounds) - predictions,
        )
        size = float(1 / (weights @ weights))
        knots = np.quantile(predictions, [0.05, 0.95])
        spreads = _spreads(np.interp(predictions, knots, [0, 1]), np.abs(residuals), weights * ~labelled.is_wild)
        spreads = spreads.clip(1e-9 * labelled.units[1])
        # The model file holds the extreme residuals, so they are rounded, to give no row's label away.
        scaled = np.array([float(f"{each:.2g}") for each in residuals / np.interp(predictions, knots, spreads)])
        order = np.argsort(scaled, kind="stable")
        # With equal weights the i-th of n stands at i / (n + 1), which leaves a new row its place.
        below = (size * (weights[order].cumsum() - weights[order] / 2) + 0.5) / (size + 1)
        log_odds = logit(below, 1e-16)
        tails = _LOG_ODDS - _LOG_ODDS.clip(log_odds[0], log_odds[-1])  # exponential, past the last residual
        return cls(knots, spreads, np.interp(_LOG_ODDS, log_odds, scaled[order]) + tails, labelled.bounds, size)

    def interval(self, predictions: ArrayLike, level: float = 0.9) -> Floats:
        """Shape (rows, 2): ends between which a share ``level`` of the labels of rows like the pool's lie."""
        level = check_float(level, "level", 0, 1, open_ends="low high")
        predictions = np.asarray(predictions, np.float64)[:, None]
        # The tails are equal, unless that would leave the prediction itself outside.
        at_zero = 1 / (1 + np.exp(-np.interp(0, self.quantiles, _LOG_ODDS)))
        start = np.clip((1 - level) / 2, at_zero - level, at_zero)
        lower, upper = np.interp(logit(start + np.array([0, level]), 1e-16), _LOG_ODDS, self.quantiles)
        ends = predictions + np.interp(predictions, self.knots, self.spreads) * [min(lower, 0), max(upper, 0)]
        # The range of n labels misses one row in n + 1 at each end, so a higher level must reach past it.
        low, high = self.bounds
        reach = (high - low) / 2 * max(-np.log((1 - level) / 2 * (self.size + 1)), 0)
        ends = ends.clip(np.minimum(low - reach, predictions), np.maximum(high + reach, predictions))
        return ends.clip(0 if low >= 0 else -np.inf, 0 if high <= 0 else np.inf)


def fit_conformal(training: TrainingSet, base: Any, predictor: Any) -> Conformal:
    """The intervals of ``predictor``, which a target may have made of the model ``base``."""
    sampled = training.rows[sample_rows(len(training.rows), SAMPLED_LABELS)]
    training = training.judged_on(np.append(sampled, list(training.drawn)))
    return Conformal.fit(left_out_predictions(training, base, predictor), _weighted(training))


def left_out_predictions(training: TrainingSet, base: Any, predictor: Any) -> Floats:
    """For each labelled row, the number that ``predictor`` would give had its person not been labelled."""
    block, left_out = training.block, training.left_out[:, 0]
    if not isinstance(predictor, ScoredRegressor):
        return left_out + predictor.predict(block) - base.predict(block)
    scores = predictor.scores(block, training.pool.groups[training.rows])[:, 0]
    return (scores + predictor.gain * (left_out - base.predict(block))).clip(*predictor.bounds)


def is_covered(training: TrainingSet, left_out: Floats, level: float = 0.9) -> NDArray[np.bool_]:
    """Whether each label lies in the interval that the other folds give, around its left-out prediction."""
    labelled, covered = _weighted(training), np.zeros(len(left_out), bool)
    for fold in training.folds == np.unique(training.folds)[:, None]:
        if not fold.all():
            low, high = Conformal.fit(left_out[~fold], labelled[~fold]).interval(left_out[fold], level).T
            covered[fold] = (low <= training.labels[fold]) & (training.labels[fold] <= high)
    return covered


def _weighted(training: TrainingSet) -> Labelled:
    """Drawn rows weigh as many as they stand for. The others may be unlike the pool, so they give way to those."""
    drawn = np.nan_to_num(training.population_weights)
    weights = drawn * drawn.sum() / (drawn @ drawn or 1)  # they add up to Kish's effective size
    own = np.ones(len(drawn)) if training.pool.weights is None or training.weights is None else training.weights
    weights[drawn == 0] = own[drawn == 0] / (1 + np.count_nonzero(drawn) / _ENOUGH_DRAWN)
    return Labelled(training.block, training.labels, 0, weights, training.is_confirmed)


def _spreads(places: Floats, sizes: Floats, weights: Floats) -> Floats:
    """The residuals' size at the places 0 and 1, on a line whose slope is shrunk by its own noise."""
    weights = weights / weights.sum()
    mean, centre = float(weights @ sizes), float(weights @ places)
    pulls = weights * (places - centre) * (sizes - mean)
    shrunk = pulls.sum() * max(1 - (pulls @ pulls) / (pulls.sum() ** 2 or 1), 0)
    slope = shrunk / max(weights @ (places - centre) ** 2, 1e-12)
    return (mean + slope * (np.array([0, 1]) - centre)).clip(_LEAST_SPREAD * mean)
