"""A user's scikit-learn pipeline, divided into the steps that read raw columns and the estimator after them."""

from typing import Any

from fairpick.errors import FairpickError

_VECTORIZERS = {"CountVectorizer", "HashingVectorizer"}
_RAW_READERS = {"ColumnTransformer", "OneHotEncoder", "OrdinalEncoder", "TableVectorizer", *_VECTORIZERS}


def split_pipeline(transformer: Any, estimator: Any) -> tuple[Any, Any]:
    """The transformer and the estimator, with a pipeline's steps up to the last that reads raw columns moved over.

    Those are fitted once, on the pool, where they see every category and word. The rest is fitted on the labels.
    """
    steps = getattr(estimator, "steps", [])
    cut = max((i + 1 for i, (_, step) in enumerate(steps[:-1]) if reads_raw_columns(step)), default=0)
    if cut == 0:
        return transformer, estimator
    if transformer is not None:
        raise FairpickError("The estimator is a pipeline that reads raw columns itself, so leave out transformer=.")
    return estimator[:cut], estimator[cut:] if cut < len(steps) - 1 else steps[-1][1]


def reads_raw_columns(estimator: Any) -> bool:
    """Whether an estimator or any part of it picks columns, or expects categories or text."""
    return any(_is_one_of(part, _RAW_READERS) for part in _parts(estimator))


def selects_by_pandas_type(transformer: Any) -> bool:
    branches = (branch for part in _parts(transformer) for branch in getattr(part, "transformers", ()))
    return any(_is_one_of(branch[-1], {"make_column_selector"}) for branch in branches)


def first_step(transformer: Any) -> Any:
    while hasattr(transformer, "steps"):
        transformer = transformer.steps[0][1]
    return transformer


def reads_one_text(transformer: Any) -> bool:
    """Whether a transformer takes a list of texts in place of a table."""
    return _is_one_of(first_step(transformer), _VECTORIZERS)


def seeded(estimator: Any, seed: int) -> Any:
    """An unfitted copy that gives the same result every time."""
    from sklearn.base import clone

    copy = clone(estimator)
    unset = [name for name, value in copy.get_params().items() if name.endswith("random_state") and value is None]
    return copy.set_params(**dict.fromkeys(unset, seed % 2**32))


def _parts(estimator: Any) -> list[Any]:
    is_estimator = hasattr(estimator, "get_params") and not isinstance(estimator, type)
    return [estimator, *estimator.get_params().values()] if is_estimator else []


def _is_one_of(part: Any, names: set[str]) -> bool:
    # By name: importing every such class would be slow, and one is skrub's.
    return any(cls.__name__ in names for cls in type(part).__mro__)
