"""The names under which a user's estimator sees the classes: as in a fit of their own, whatever order they list."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.pipelines import is_xgboost
from fairpick.data.task import Task

_SCORES_OF_CLASS_1 = {"average_precision", "f1", "jaccard", "precision", "recall"}


def sorted_places(task: Task) -> NDArray[np.intp]:
    """The place of each class among the sorted classes."""
    keys = [(isinstance(name, str), name) for name in task.classes]
    return np.array([sorted(keys).index(key) for key in keys], np.intp)


def namings(estimator: Any, task: Task, seen: NDArray[np.intp]) -> list[dict[int, Any]]:
    """Names for the ``seen`` class codes, to try in turn: the user's own, and then 0, 1, … in sorted order.

    Some estimators take only the latter, and ensembles hand them to their members whatever they are given.
    """
    codes = seen.tolist()
    own = {code: task.classes[code] for code in codes}
    counted = dict(zip(codes, sorted_places(task)[seen].argsort().argsort().tolist(), strict=True))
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
