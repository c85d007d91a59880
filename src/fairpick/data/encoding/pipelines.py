"""A user's scikit-learn pipeline, divided into the steps that read raw columns and the estimator after them."""

from copy import deepcopy
from typing import Any

from fairpick.errors import FairpickError

_VECTORIZERS = {"CountVectorizer", "HashingVectorizer"}
_RAW_READERS = {"ColumnTransformer", "OneHotEncoder", "OrdinalEncoder", "TableVectorizer", *_VECTORIZERS}
_RAW_READERS |= {"ApplyToCols", "Cleaner", "DropCols", "SelectCols"}  # skrub's, like TableVectorizer


def split_pipeline(transformer: Any, estimator: Any) -> tuple[Any, Any]:
    """The transformer and the estimator, with a pipeline's steps up to the last that reads raw columns moved over.

    Those are fitted once, on the pool, where they see every category and word. The rest is fitted on the labels.
    """
    if is_frozen(estimator) and hasattr(estimator, "steps"):
        from sklearn.frozen import FrozenEstimator
        from sklearn.pipeline import make_pipeline

        whole = estimator.estimator
        estimator = (
            make_pipeline(FrozenEstimator(whole[:-1]), FrozenEstimator(whole[-1]))
            if len(whole) > 1
            else FrozenEstimator(whole[0])
        )
    steps = getattr(estimator, "steps", [])
    cut = max(
        (i + 1 for i, (_, step) in enumerate(steps[:-1]) if reads_raw_columns(step) or is_frozen(step)), default=0
    )
    if frozen := frozen_parts(steps[-1][1] if steps else estimator):
        # It was fitted on the user's own features, and fairpick's would mean something else to it.
        if len(steps) < 2:
            return _on_columns_of(frozen[0], "passthrough") if transformer is None else transformer, estimator
        cut = len(steps) - 1
    if cut == 0:
        return transformer, estimator
    if transformer is not None:
        raise FairpickError("The estimator is a pipeline that reads raw columns itself, so leave out transformer=.")
    head, (name, first) = estimator[:cut], steps[0]
    if is_frozen(first) and hasattr(first, "feature_names_in_") and not reads_raw_columns(first):
        head.steps[0] = name, _on_columns_of(first, first)
    return head, estimator[cut:] if cut < len(steps) - 1 else steps[-1][1]


def _on_columns_of(fitted: Any, step: Any) -> Any:
    """``step``, applied to the columns that ``fitted`` knows by name, or else to all."""
    from sklearn.compose import make_column_transformer

    return make_column_transformer((step, list(getattr(fitted, "feature_names_in_", ())) or slice(None)))


def reads_raw_columns(estimator: Any) -> bool:
    """Whether an estimator or any part of it picks columns, or expects categories or text."""
    return any(_is_one_of(part, _RAW_READERS) for part in _parts(estimator))


def is_xgboost(estimator: Any) -> bool:
    """Whether an estimator or any part of it is XGBoost's."""
    return any(_is_one_of(part, {"XGBModel"}) for part in _parts(estimator))


def is_frozen(estimator: Any) -> bool:
    return _is_one_of(estimator, {"FrozenEstimator"})


def frozen_parts(estimator: Any) -> list[Any]:
    return [part for part in _parts(estimator) if is_frozen(part)]


def selects_by_pandas_type(transformer: Any) -> bool:
    branches = (branch for part in _parts(transformer) for branch in getattr(part, "transformers", ()))
    return any(_is_one_of(branch[-1], {"make_column_selector"}) for branch in branches)


def first_step(transformer: Any) -> Any:
    while is_frozen(transformer) or hasattr(transformer, "steps"):
        transformer = transformer.estimator if is_frozen(transformer) else transformer.steps[0][1]
    return transformer


def reads_one_text(transformer: Any) -> bool:
    """Whether a transformer takes a list of texts in place of a table."""
    return _is_one_of(first_step(transformer), _VECTORIZERS)


def seeded(estimator: Any, seed: int) -> Any:
    """An unfitted copy that gives the same result every time."""
    copy = cloned(estimator)
    unset = [name for name, value in copy.get_params().items() if name.endswith("random_state") and value is None]
    copy.set_params(**dict.fromkeys(unset, seed % 2**32))
    for splitter in copy.get_params().values():
        if hasattr(splitter, "get_n_splits") and getattr(splitter, "random_state", 0) is None:
            splitter.random_state = seed % 2**32
    return copy


def cloned(estimator: Any) -> Any:
    from sklearn.base import clone

    try:
        return clone(estimator)
    except RuntimeError:  # CatBoost copies the lists among its options, which clone forbids
        return deepcopy(estimator)


def _parts(estimator: Any) -> list[Any]:
    """An estimator and all its options, those of the estimators inside it too."""
    if not hasattr(estimator, "get_params") or isinstance(estimator, type):
        return []
    parts = [estimator, *estimator.get_params().values()]
    return [*parts, *(inner for part in parts if is_frozen(part) for inner in _parts(part.estimator))]


def _is_one_of(part: Any, names: set[str]) -> bool:
    # By name: importing every such class would be slow, and one is skrub's.
    return any(cls.__name__ in names for cls in type(part).__mro__)
