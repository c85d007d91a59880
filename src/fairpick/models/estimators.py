"""Fitting a user's scikit-learn estimator, which is cloned and never changed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import has_fit_parameter

from fairpick.data.block import Block
from fairpick.data.pipelines import reads_raw_columns, seeded
from fairpick.data.pool import Pool
from fairpick.data.task import Task
from fairpick.errors import FairpickError, NotEnoughLabelsError
from fairpick.models.logistic import Floats
from fairpick.models.predictors import EstimatorClassifier, EstimatorRegressor, LinearClassifier

_FEW_LABELS = 20  # of one class: past this, a failed fit is not for want of labels


def prepare(estimator: Any, task: Task, seed: int, pool: Pool | None = None) -> Any:
    """A checked copy of ``estimator`` that gives the same model every time, and that works on class codes."""
    is_instance = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
    if (
        not is_instance
        or estimator.__sklearn_tags__().estimator_type not in (None, "regressor" if task.regression else "classifier")
        or not hasattr(estimator, "predict")
    ):
        kind = "regressor, such as Ridge()" if task.regression else "classifier, such as LogisticRegression()"
        raise FairpickError(f"estimator must be a scikit-learn {kind}; got {estimator!r}.")
    if reads_raw_columns(estimator):
        raise FairpickError(
            f"{type(estimator).__name__} reads raw columns, but an estimator is given encoded rows. Make it a Pipeline "
            "that starts with that step and pass it with the raw table, or pass that step as transformer=."
        )
    if pool is not None and not estimator.__sklearn_tags__().input_tags.sparse:
        pool.require_dense(type(estimator).__name__)
    copy = seeded(estimator, seed)
    for name, value in copy.get_params().items():
        if name.endswith("class_weight") and isinstance(value, dict):
            codes = task.encode([task.label(label, "class_weight") for label in value])
            copy.set_params(**{name: dict(zip(codes.tolist(), value.values(), strict=True))})
        elif name.endswith("decision_function_shape"):  # the same decisions, with a score a class instead of a pair
            copy.set_params(**{name: "ovr"})
    return copy


def fit_estimator(
    estimator: Any,
    task: Task,
    block: Block,
    labels: NDArray[Any],
    weights: Floats | None,
    groups: NDArray[np.int16],
    distance_scale: Floats,
) -> Any:
    """A predictor from a fresh fit. A ``fit`` that takes ``sensitive`` or ``distance_scale`` is given them."""
    options: dict[str, Any] = {}
    if weights is not None and has_fit_parameter(estimator, "sample_weight"):
        options["sample_weight"] = weights
    elif weights is not None:
        repeats = np.repeat(np.arange(len(labels)), np.ceil(weights).astype(int))
        block, labels, groups = block[repeats], labels[repeats], groups[repeats]
    if has_fit_parameter(estimator, "sensitive"):
        options["sensitive"] = groups
    if has_fit_parameter(estimator, "distance_scale"):
        options["distance_scale"] = distance_scale
    seen, counts = (
        (np.zeros(0, np.intp), np.array([len(labels)])) if task.regression else np.unique(labels, return_counts=True)
    )
    try:
        fitted = clone(estimator).fit(block.matrix(), labels, **options)
        if type(fitted) is LogisticRegression:
            return LinearClassifier(
                seen, len(task.classes), np.vstack([fitted.coef_.T, fitted.intercept_]).astype(float)
            )
        fitted.predict(block[:1].matrix())  # nearest neighbours find out only now that they have too few
    except ValueError as error:
        is_early = counts.min() < _FEW_LABELS and not isinstance(error, TypeError)
        raise (NotEnoughLabelsError if is_early else FairpickError)(
            f"{type(estimator).__name__} cannot be fitted on these {len(labels)} labels: {error}"
        ) from error
    return EstimatorRegressor(fitted) if task.regression else EstimatorClassifier(seen, len(task.classes), fitted)
