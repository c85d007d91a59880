"""scikit-learn estimators as text and back, through skops, which builds only the types that are trusted."""

import base64
import inspect
import zipfile
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from fairpick.errors import FairpickError
from fairpick.models.trees import check_links

_TREE = "sklearn.tree._tree.Tree"
_BOOSTED_TREE = "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"
# Modules that hold the parts of scikit-learn's estimators, and ours: only numerical code, with no access to files.
_PART_MODULES = (
    "fairpick.models.fair_logistic",
    "fairpick.models.metric_fair",
    "sklearn._loss.loss",
    "sklearn.calibration",
    "sklearn.gaussian_process._gpc",
    "sklearn.gaussian_process.kernels",
    "sklearn.metrics._dist_metrics",
    "sklearn.neighbors._ball_tree",
    "sklearn.neighbors._kd_tree",
    "sklearn.neural_network._stochastic_optimizers",
)
# What everyday preprocessing refers to: imputers keep a type, and selectors a type or a score.
_PREPROCESSING_PARTS = (
    "builtins.object",
    "numpy.dtype",
    "numpy.number",
    "sklearn.compose._column_transformer.make_column_selector",
    *(f"sklearn.feature_selection._univariate_selection.{score}" for score in ("chi2", "f_classif", "f_regression")),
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
            f"The estimator needs {', '.join(foreign)}, from outside scikit-learn's estimators. If you trust the "
            f"file, pass trusted={foreign} in Python, or --trust with each name on the command line."
        )
    try:
        estimator = skops.io.loads(packed, trusted=needed)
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
    return is_class or name in (_TREE, _BOOSTED_TREE, *_PREPROCESSING_PARTS)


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
    if hasattr(part, "get_params"):
        for name, option in inspect.signature(type(part)).parameters.items():
            if option.default is not option.empty and not hasattr(part, name):
                setattr(part, name, option.default)
