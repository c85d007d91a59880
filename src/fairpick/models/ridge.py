"""Ridge regression, its penalty chosen by marginal likelihood."""

import numpy as np

from fairpick.models.logistic import Floats

_PENALTIES = np.logspace(-3, 4, 57)


def fit_ridge(features: Floats, values: Floats, weights: Floats | None = None) -> Floats:
    """Coefficients of shape (features + 1,), the unpenalised intercept last."""
    weights = np.ones(len(values)) if weights is None else weights
    centre, level = np.average(features, axis=0, weights=weights), np.average(values, weights=weights)
    root = np.sqrt(weights)
    left, singular, right = np.linalg.svd((features - centre) * root[:, None], full_matrices=False)
    centred = (values - level) * root
    along = left.T @ centred
    shrunk = singular**2 / (singular**2 + _PENALTIES[:, None])
    misfit = np.maximum(centred @ centred - shrunk @ along**2, 1e-300)
    penalty = _PENALTIES[np.argmin((len(values) - 1) * np.log(misfit) - np.log1p(-shrunk).sum(axis=1))]
    slopes = right.T @ (singular / (singular**2 + penalty) * along)
    return np.append(slopes, level - centre @ slopes)
