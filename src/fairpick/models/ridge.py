"""Ridge regression, its penalty chosen by marginal likelihood."""

from typing import Any

import numpy as np

from fairpick.models.logistic import Floats

_PENALTIES = np.logspace(-8, 4, 97)  # times the features' total variance: eight a decade, from no penalty to a constant
_MAX_SPANNED_ROWS = 3000  # a judgement: the eigenvectors of more take over several seconds


def fit_ridge(features: Any, values: Floats, weights: Floats | None = None) -> Floats:
    """Coefficients of shape (features + 1,), the unpenalised intercept last.

    They are the mean over all penalties, each weighted by its evidence, with any share of explained variance equally
    likely beforehand. With few labels, the single likeliest penalty often gives a constant or fits the noise.
    """
    weights = np.ones(len(values)) if weights is None else weights
    if not isinstance(features, np.ndarray):
        return _fit_sparse(features, values, weights)
    centre, level = np.average(features, axis=0, weights=weights), np.average(values, weights=weights)
    root, unit = np.sqrt(weights), np.abs(values - level).max()
    left, singular, right = np.linalg.svd((features - centre) * root[:, None], full_matrices=False)
    # Rounding leaves a trace of spread in equal rows or labels; it is nothing to fit.
    if unit <= 1e-14 * abs(level) or singular[0] <= 1e-12 * np.linalg.norm(centre):
        return np.append(np.zeros_like(centre), level)
    centred = (values - level) / unit * root
    along = left.T @ centred
    penalties = _PENALTIES[:, None] * (singular @ singular) / weights.sum()
    unfitted = penalties / (singular**2 + penalties)
    misfit = np.sum((centred - left @ along) ** 2) + unfitted @ along**2
    log_evidence = (np.log(unfitted).sum(axis=1) - (len(values) - 1) * np.log(misfit)) / 2
    chances = np.exp(log_evidence - log_evidence.max()) * _PENALTIES / (1 + _PENALTIES) ** 2
    slopes = unit * right.T @ (np.average(singular / (singular**2 + penalties), axis=0, weights=chances) * along)
    return np.append(slopes, level - centre @ slopes)


def _fit_sparse(features: Any, values: Floats, weights: Floats) -> Floats:
    """The same fit for a CSR matrix, in the span of its rows. Past some thousands of rows, with a penalty of 1."""
    if len(values) > _MAX_SPANNED_ROWS:
        from sklearn.linear_model import Ridge

        ridge = Ridge(solver="lsqr").fit(features, values, weights)
        return np.append(ridge.coef_, ridge.intercept_)
    squares, directions = np.linalg.eigh((features @ features.T).toarray())
    kept = squares > 1e-12 * squares[-1]
    if not kept.any():
        return np.append(np.zeros(features.shape[1]), np.average(values, weights=weights))
    lengths, directions = np.sqrt(squares[kept]), directions[:, kept]
    spanned = fit_ridge(directions * lengths, values, weights)
    return np.append(features.T @ (directions @ (spanned[:-1] / lengths)), spanned[-1])
