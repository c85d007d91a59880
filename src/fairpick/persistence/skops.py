"""scikit-learn estimators as text and back, through skops, which builds only the types that are trusted."""

import base64
import inspect
import re
import zipfile
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from fairpick.errors import FairpickError
from fairpick.persistence.trees import check_links

_TREE = "sklearn.tree._tree.Tree"
_BOOSTED_TREE = "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"
# Modules whose classes hold only numerical code: they run no text as code, and open no file when loaded.
_PART_MODULES = (
    *(f"fairpick.models.{name}" for name in ("fair_logistic", "fourier", "metric_fair")),
    "lightgbm.sklearn",
    "polars.datatypes.classes",
    "sklearn._loss.link",
    "sklearn._loss.loss",
    "sklearn.calibration",
    "sklearn.gaussian_process._gpc",
    "sklearn.gaussian_process.kernels",
    "sklearn.metrics._dist_metrics",
    "sklearn.metrics._scorer",
    "sklearn.model_selection._split",
    "sklearn.neighbors._ball_tree",
    "sklearn.neighbors._kd_tree",
    "sklearn.neural_network._stochastic_optimizers",
    "sklearn.utils._metadata_requests",
    *(
        f"skrub._{name}"
        for name in ("apply_to_cols", "apply_to_each_col", "check_input", "select_cols", "table_vectorizer")
    ),
    *(
        f"skrub._{name}"
        for name in ("clean_categories", "clean_null_strings", "drop_uninformative", "squashing_scaler")
    ),
    *(f"skrub._{name}_encoder" for name in ("datetime", "gap", "minhash", "string")),
    *(f"skrub._{name}" for name in ("duration_to_float", "to_categorical", "to_datetime", "to_float", "to_str")),
    "skrub.selectors._base",
    "xgboost.sklearn",
)
_SCORE = re.compile(
    r"sklearn\.metrics\._(classification|ranking|regression)\.([a-z]\w+_(score|error|loss)|matthews_corrcoef)"
)
# What they refer to: imputers keep a type, selectors a type or a test, and boosters their trees.
_PARTS = (
    _TREE,
    _BOOSTED_TREE,
    "builtins.object",
    "catboost.core.CatBoostClassifier",
    "catboost.core.CatBoostRegressor",
    "collections.OrderedDict",
    "functools.partial",
    "lightgbm.basic.Booster",
    "numpy.dtype",
    "numpy.number",
    "scipy._lib.array_api_compat.numpy._aliases.asarray",
    "scipy.interpolate._bsplines.BSpline",
    "sklearn.compose._column_transformer.make_column_selector",
    *(f"sklearn.feature_selection._univariate_selection.{score}" for score in ("chi2", "f_classif", "f_regression")),
    *(f"sklearn.feature_selection._mutual_info.mutual_info_{kind}" for kind in ("classif", "regression")),
    "sklearn.multiclass._ConstantPredictor",
    "sklearn.utils._bunch.Bunch",
    "sklearn.utils.validation.check_array",
    *(f"skrub._dataframe._common.is_{kind}" for kind in ("any_date", "categorical", "duration", "numeric")),
    "skrub._table_vectorizer._created_by_predicate",
    "skrub.selectors._selectors._cardinality_below",
    "xgboost.core.Booster",
)


def pack_estimator(estimator: Any) -> str:
    """A fitted or unfitted estimator as ASCII text."""
    if not hasattr(estimator, "get_params"):
        raise FairpickError(
            f"{estimator!r} cannot be stored in a file, which holds no code. Use a built-in choice in its place."
        )
    import skops.io

    return base64.b64encode(skops.io.dumps(estimator, compression=zipfile.ZIP_DEFLATED)).decode()


def unpack_estimator(text: str, trusted: Collection[str] = ()) -> Any:
    """The inverse of :func:`pack_estimator`. ``trusted`` names further types that may be built."""
    import skops.io

    packed = base64.b64decode(text)
    try:
        needed = skops.io.get_untrusted_types(data=packed)
    except zipfile.BadZipFile as error:
        raise ValueError("its estimator cannot be unpacked") from error
    if foreign := [name for name in needed if name not in trusted and not _is_part(name)]:
        raise FairpickError(
            f"The estimator needs {', '.join(foreign)}, which fairpick does not know to be safe. If you trust the "
            f"file, pass trusted={foreign} in Python, or --trust with each name on the command line."
        )
    try:
        estimator = skops.io.loads(packed, trusted=needed)
    except ImportError as error:
        raise FairpickError(f"The stored estimator needs the package {error.name}. Install it.") from error
    except (TypeError, AttributeError) as error:
        raise FairpickError(
            f"This release of scikit-learn cannot build the stored estimator ({error}). Install the release that "
            "saved it, or export the model from its project again."
        ) from error
    for part in _parts(estimator, set()):
        _check_tree(part)
        _add_new_options(part)
    return estimator


def _is_part(name: str) -> bool:
    module, _, member = name.rpartition(".")
    is_class = module in _PART_MODULES and member.lstrip("_")[:1].isupper()
    return is_class or name in _PARTS or _SCORE.fullmatch(name) is not None


def _parts(value: Any, seen: set[int]) -> Iterator[Any]:
    if id(value) in seen or isinstance(value, type):
        return
    seen.add(id(value))
    yield value
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.dtype == object):
        inner: Any = value.flat if isinstance(value, np.ndarray) else value
    else:
        inner = (value if isinstance(value, dict) else getattr(value, "__dict__", {})).values()
    for item in inner:
        yield from _parts(item, seen)


def _check_tree(tree: Any) -> None:
    kind = f"{type(tree).__module__}.{type(tree).__name__}"
    if kind == _TREE:
        nodes = tree.__getstate__()["nodes"]
        is_split, children = nodes["left_child"] != -1, (nodes["left_child"], nodes["right_child"])
        features, width = nodes["feature"], tree.n_features
    elif kind == _BOOSTED_TREE:
        nodes = tree.nodes
        is_split, children = nodes["is_leaf"] == 0, (nodes["left"], nodes["right"])
        features, width = nodes["feature_idx"], np.inf
    else:
        return
    check_links(is_split, children, features, width)


def _add_new_options(part: Any) -> None:
    """Options that scikit-learn has gained since an estimator was stored take their defaults."""
    if hasattr(part, "get_params") and not type(part).__module__.startswith("catboost."):  # which keeps them in a dict
        for name, option in inspect.signature(type(part)).parameters.items():
            if option.default is not option.empty and not hasattr(part, name):
                setattr(part, name, option.default)
