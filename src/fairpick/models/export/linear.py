"""A user's linear estimator as a scorecard, so that its reasons can name columns."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from fairpick.data.encoding.encoder import Encoder
from fairpick.models.logistic import Floats
from fairpick.models.predictors import EstimatorClassifier, EstimatorRegressor, LinearClassifier, LinearRegressor
from fairpick.models.scorecard import Scorecard, Table, Term, Weights

_PROBES = 20  # random rows, of which one is nearly always enough to show that a function is not linear
_TOLERANCE = 1e-5  # relative: a hundred times the precision of an estimator that computes in float32
_PROBE_CELLS = 4_000_000  # at a time, which is 32 MB


class Linear(NamedTuple):
    """``is_exact`` is false if the model's score is not the linear function itself, but only rises with it."""

    scorecard: Scorecard
    is_exact: bool


def linear_form(predictor: Any, encoder: Encoder) -> Linear | None:
    """None unless the predictor is linear in the features."""
    if isinstance(predictor, LinearRegressor):
        return Linear(_scorecard(encoder, predictor.coefficients[:, None]), True)
    if isinstance(predictor, EstimatorRegressor):
        found = _coefficients(predictor.estimator.predict, len(encoder.features))
        return None if found is None else Linear(_scorecard(encoder, found), True)
    if not isinstance(predictor, LinearClassifier | EstimatorClassifier) or len(predictor.seen) < predictor.n_classes:
        return None
    if isinstance(predictor, LinearClassifier):
        return Linear(_scorecard(encoder, predictor.coefficients), True)
    if not hasattr(predictor.estimator, "decision_function"):
        return None
    if (found := _coefficients(predictor.estimator.decision_function, len(encoder.features))) is None:
        return None
    places = (predictor.seen if predictor.names is None else predictor.names).argsort().argsort()
    return Linear(_scorecard(encoder, found * np.diff(places) if len(places) == 2 else found[:, places]), False)


def _coefficients(function: Any, width: int) -> Floats | None:
    """Shape (features + 1, outputs), the intercept last; None if ``function`` is not linear.

    Calling it sees through pipelines, searches and other wrappers, which reading ``coef_`` would not.
    """

    from scipy.sparse import eye_array

    def output(rows: Any) -> Floats:
        with warnings.catch_warnings(action="ignore"):
            return np.asarray(function(rows), np.float64).reshape(rows.shape[0], -1)

    probes = np.random.default_rng(0).normal(size=(_PROBES, width))
    try:
        intercept, values, doubled = output(np.zeros((1, width))), output(probes), output(2 * probes)
    except (ValueError, TypeError):  # it takes only some inputs, such as counts, so it is no plain linear function
        return None
    slack = _TOLERANCE * np.abs(doubled).max()
    if not np.allclose(doubled - values, values - intercept, 0, slack):
        return None
    try:
        slopes = output(eye_array(width, format="csr")) - intercept
    except (ValueError, TypeError):  # it takes no sparse rows, so the features are few enough to be dense
        step = max(_PROBE_CELLS // width, 1)
        units = (np.eye(min(step, width - start), width, start) for start in range(0, width, step))
        slopes = np.vstack([output(rows) for rows in units]) - intercept
    is_linear = slopes.any() and np.allclose(probes @ slopes + intercept, values, 0, slack * np.sqrt(width))
    return np.vstack([slopes, intercept]) if is_linear else None


def _scorecard(encoder: Encoder, coefficients: Floats) -> Scorecard:
    *parts, intercept = np.split(coefficients, np.cumsum([len(e.features) for e in encoder.encodings]))
    terms: list[Term] = []
    filled = {"numbers": 0, "codes": 0, "sparse": 0}
    for encoding, values in zip(encoder.encodings, parts, strict=True):
        position = filled[encoding.part]
        filled[encoding.part] += 1 if encoding.part == "codes" else len(values)
        if encoding.part == "codes":
            terms.append(Table(encoding.name, position, np.pad(values, ((0, 1), (0, 0)))))
        else:
            terms.append(Weights(encoding.name, position, values, encoding.part == "sparse"))
    return Scorecard(intercept[0], tuple(terms))
