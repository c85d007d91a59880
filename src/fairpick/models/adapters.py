"""A user's scikit-learn estimator, cloned and fitted on encoded rows as it would be on their own table."""

import re
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.utils.validation import has_fit_parameter

from fairpick.data.block import Block
from fairpick.data.column_plan import SENSITIVE
from fairpick.data.encoding.columns import NumericEncoder
from fairpick.data.encoding.encoder import Encoder
from fairpick.data.encoding.pipelines import cloned, frozen_parts, is_frozen, is_xgboost, reads_raw_columns, seeded
from fairpick.data.encoding.transformer import Transformed
from fairpick.data.frames import column_name
from fairpick.data.pool import Pool
from fairpick.data.task import Task
from fairpick.data.weights import resampled
from fairpick.errors import FairpickError, NotEnoughLabelsError
from fairpick.models.logistic import Floats
from fairpick.models.predictors import EstimatorClassifier, EstimatorRegressor, LinearClassifier

_EXAMPLES = {"regressor": "regressor, such as Ridge()", "classifier": "classifier, such as LogisticRegression()"}
_FEW_LABELS = 20  # of one class: past this, a failed fit is not for want of labels
_TRIAL_ROWS = (40, 2000)  # judgements: a quick first try, and more than a usual estimator's least sample

_SCORES_OF_CLASS_1 = {"average_precision", "f1", "jaccard", "precision", "recall"}

_MONOTONE = {"mc", "monotone_constraint", "monotone_constraints", "monotonic_cst"}
_BY_COLUMN = {
    *("cat_column", "cat_feature", "cat_features", "categorical_column", "categorical_feature", "categorical_features"),
    *("embedding_features", "text_features"),
}


def prepare(estimator: Any, task: Task, seed: int, pool: Pool | None = None) -> Any:
    """A checked copy of ``estimator`` that gives the same model every time."""
    is_instance = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
    kind = estimator.__sklearn_tags__().estimator_type if is_instance else ""
    # Some, such as a stack, have predict only once fitted.
    if kind != task.estimator_type and (kind is not None or not hasattr(estimator, "predict")):
        wanted = _EXAMPLES[task.estimator_type]
        raise FairpickError(f"estimator must be a scikit-learn {wanted}; got {estimator!r}.")
    if reads_raw_columns(estimator):
        raise FairpickError(
            f"{type(estimator).__name__} reads raw columns, but an estimator is given encoded rows. Make it a Pipeline "
            "that starts with that step and pass it with the raw table, or pass that step as transformer=."
        )
    copy = seeded(estimator, seed)
    # The same decisions, with a score a class instead of a pair.
    copy.set_params(**{name: "ovr" for name in copy.get_params() if name.endswith("decision_function_shape")})
    if pool is not None:
        if not estimator.__sklearn_tags__().input_tags.sparse:
            pool.require_dense(type(estimator).__name__)
        if frozen_parts(estimator) and not isinstance(pool.encoder.encodings[0], Transformed):
            raise FairpickError(
                "A FrozenEstimator was fitted on features of its own, not on this pool's. Pass it with the raw table."
            )
        _try_out(copy, task, pool)
    return copy


def for_codes(estimator: Any, task: Task, encoder: Encoder) -> Any:
    """A copy for a library that fits it on class codes."""
    return _adapted(estimator, task, encoder, {code: code for code in range(len(task.classes))})


def fit_estimator(
    estimator: Any,
    task: Task,
    encoder: Encoder,
    block: Block,
    labels: NDArray[Any],
    weights: Floats | None,
    groups: NDArray[np.int16],
) -> Any:
    """A predictor from a fresh fit. A ``fit`` that takes ``sensitive`` or ``distance_scale`` is given them."""
    options: dict[str, Any] = {}
    if weights is not None and has_fit_parameter(estimator, "sample_weight"):
        options["sample_weight"] = weights
    elif weights is not None:
        repeats = resampled(weights, max(round(weights.sum()), len(labels)))
        block, labels, groups = block[repeats], labels[repeats], groups[repeats]
    if has_fit_parameter(estimator, "sensitive"):
        options["sensitive"] = groups
    if has_fit_parameter(estimator, "distance_scale"):
        options["distance_scale"] = encoder.distance_scale
    errors = []
    for names in [{}] if task.regression else namings(estimator, task, np.unique(labels)):
        fitted = _adapted(estimator, task, encoder, names)
        targets = np.array([names[code] for code in labels.tolist()]) if names else labels
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "X does not have valid feature names")
                fitted.fit(block.matrix(), targets, **options)
            predictor = _classifier(fitted, task, names) if names else EstimatorRegressor(fitted)
            predictor.predict(block[:1])  # nearest neighbours find out only now that they have too few
            return predictor
        except Exception as error:  # noqa: BLE001 (each library has errors of its own)
            errors.append(error)
    fewest = len(labels) if task.regression else np.bincount(labels, minlength=len(task.classes)).min()
    is_early = fewest < _FEW_LABELS and not isinstance(errors[-1], TypeError)
    raise (NotEnoughLabelsError if is_early else FairpickError)(
        f"{type(estimator).__name__} cannot be fitted on these {len(labels)} labels: {errors[-1]}"
    ) from errors[-1]


def _adapted(estimator: Any, task: Task, encoder: Encoder, names: dict[int, Any]) -> Any:
    options = feature_options(estimator, encoder) | (renamed_options(estimator, task, names) if names else {})
    copy = cloned(estimator)
    copy.set_params(**options)
    return copy


def _try_out(estimator: Any, task: Task, pool: Pool) -> None:
    """Fit on made-up labels, so that a setting that can never work is refused before any label is bought."""
    n_classes = len(task.classes)
    for size in _TRIAL_ROWS:  # many rows only for an estimator that fails on few
        size = max(size, 10 * n_classes)
        rows = np.resize(pool.sample(size), size)
        block = pool.take(rows)
        ranks = (block @ np.random.default_rng(0).normal(size=pool.width)).argsort().argsort()
        labels = 1 + ranks / size if task.regression else task.sorted_places.argsort()[ranks * n_classes // size]
        try:
            with warnings.catch_warnings(action="ignore"):
                fit_estimator(estimator, task, pool.encoder, block, labels, None, pool.groups[rows])
            return
        except FairpickError as error:
            if (cause := error.__cause__) is None:
                raise
    raise FairpickError(
        f"{type(estimator).__name__} cannot be fitted on this pool, even on made-up labels: {str(cause).rstrip('.')}. "
        "Change its settings, or choose another estimator."
    ) from cause


def _classifier(fitted: Any, task: Task, names: dict[int, Any]) -> EstimatorClassifier | LinearClassifier:
    if frozen_parts(fitted) and hasattr(fitted, "classes_"):  # it knows classes that no label has yet
        names = {task.classes.index(task.label(name, "The frozen estimator")): name for name in fitted.classes_}
    seen = np.array(sorted(names), np.intp)
    called = np.array([names[code] for code in seen.tolist()])
    if type(fitted) is not LogisticRegression:
        return EstimatorClassifier(seen, len(task.classes), fitted, called, _threshold(fitted))
    coefficients, places = np.vstack([fitted.coef_.T, fitted.intercept_]).astype(float), called.argsort().argsort()
    return LinearClassifier(
        seen, len(task.classes), coefficients * np.diff(places) if len(seen) == 2 else coefficients[:, places]
    )


def _threshold(fitted: Any) -> tuple[str, float] | None:
    """``EstimatorClassifier.threshold``, of the part that decides."""
    if is_frozen(fitted):
        return _threshold(fitted.estimator)
    if hasattr(fitted, "steps") or hasattr(fitted, "best_estimator_"):
        return _threshold(fitted.steps[-1][1] if hasattr(fitted, "steps") else fitted.best_estimator_)
    if isinstance(fitted, FixedThresholdClassifier) and fitted.threshold != "auto":
        turn, positive = fitted.threshold, fitted.pos_label
    elif isinstance(fitted, TunedThresholdClassifierCV):
        # scikit-learn has no public name for the class that the threshold was tuned for.
        turn, positive = fitted.best_threshold_, fitted._curve_scorer._get_pos_label()  # noqa: SLF001
    else:
        return None
    is_first = positive is not None and positive == fitted.classes_[0]
    if fitted.response_method != "decision_function" and hasattr(fitted, "predict_proba"):
        return "predict_proba", float(1 - turn if is_first else turn)
    return "decision_function", float(-turn if is_first else turn)


def namings(estimator: Any, task: Task, seen: NDArray[np.intp]) -> list[dict[int, Any]]:
    """Names for the ``seen`` class codes, to try in turn: the user's own, and then 0, 1, … in sorted order.

    Some estimators take only the latter, and ensembles hand them to their members whatever they are given.
    """
    codes = seen.tolist()
    own = {code: task.classes[code] for code in codes}
    counted = dict(zip(codes, task.sorted_places[seen].argsort().argsort().tolist(), strict=True))
    is_plain = set(map(type, task.classes)) in ({str}, {int}, {bool})
    return [own, counted] if is_plain and own != counted and not _counts_from_zero(estimator, task) else [counted]


def renamed_options(estimator: Any, task: Task, names: dict[int, Any]) -> dict[str, Any]:
    """The options that name classes, in ``names``, which is by code. A class that it lacks loses its weight."""

    def code(label: Any, option: str) -> int:
        return task.classes.index(task.label(label, option))

    options: dict[str, Any] = {}
    for option, value in estimator.get_params().items():
        if option.endswith(("class_weight", "class_weights")) and isinstance(value, dict):
            by_code = {code(label, option): weight for label, weight in value.items()}
            options[option] = {name: by_code.get(c, 1.0) for c, name in names.items()}
        elif option.endswith("pos_label") and value is not None and not _is_a_place(value, task):
            options[option] = names.get(code(value, option), value)
    return options


def _counts_from_zero(estimator: Any, task: Task) -> bool:
    """Whether the user's names could fail unseen, as in a search: XGBoost, or an option for a class 1 that is none."""
    if is_xgboost(estimator):
        return True
    for option, value in estimator.get_params().items():
        if option.endswith("pos_label") and _is_a_place(value, task):
            return True
        scores = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else [value]
        if option.endswith("scoring") and _SCORES_OF_CLASS_1 & set(map(str, scores)) and 1 not in task.classes:
            return True
    return False


def _is_a_place(label: Any, task: Task) -> bool:
    return isinstance(label, int) and label in (0, 1) and label not in task.classes and str(label) not in task.classes


def feature_options(estimator: Any, encoder: Encoder) -> dict[str, Any]:
    """Monotone constraints, moved from columns to features. Options that cannot be moved are refused."""
    options = {}
    is_transformed = isinstance(encoder.encodings[0], Transformed)
    for option, value in estimator.get_params().items():
        name = option.rpartition("__")[2]
        if value is None or name not in _MONOTONE | _BY_COLUMN:
            continue
        if name in _MONOTONE:
            signs = _signs(name, value, encoder, is_transformed)
            options[option] = tuple(signs) if is_xgboost(estimator) else signs
        elif not is_transformed and str(value) not in ("auto", "from_dtype", "[]"):
            raise FairpickError(
                f"{name}={value!r} names raw columns, but the estimator is given numbers, with categories and text "
                "encoded already. Leave it out; roles= says which columns are categories or text."
            )
    return options


def _signs(option: str, given: Any, encoder: Encoder, is_transformed: bool) -> list[int]:
    """A sign for each feature, from a sign for each column or a dict of some. A transformer's output has its own."""
    if isinstance(given, str) and ":" not in given:
        given = [int(sign) for sign in re.findall(r"-?\d", given)]
    elif isinstance(given, str):  # CatBoost's "name:1,other:-1"
        given = {name.strip(): int(sign) for name, sign in re.findall(r"([^,:]+):\s*(-?\d)", given)}
    features = encoder.features
    if is_transformed:
        places = {name: place for place, name in enumerate(features)}
        layouts = [features]
    else:
        places = {e.name: encoder.sources.index(e.name) for e in encoder.encodings if isinstance(e, NumericEncoder)}
        layouts = [
            list(encoder.columns),
            [name for name in encoder.columns if encoder.unused.get(name) != SENSITIVE],
            [name for name in encoder.columns if name not in encoder.unused],
        ]
    if not isinstance(given, dict):
        columns = next((names for names in layouts if len(names) == len(given)), None)
        if columns is None and len(given) == len(features):
            return list(given)
        if columns is None:
            raise FairpickError(
                f"{option} has {len(given)} signs for {len(layouts[0])} columns. Give one each, or a dict by column."
            )
        given = dict(zip(columns, given, strict=True))
    signs = [0] * len(features)
    for wanted, sign in given.items():
        name = column_name(layouts[0], wanted)
        if name in places:
            signs[places[name]] = int(sign)
        elif sign and name not in encoder.unused:
            raise FairpickError(
                f"{option} constrains {name!r}, which is read as neither a number nor a date. Give it 0."
            )
    return signs
