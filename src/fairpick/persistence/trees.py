"""scikit-learn's trees, forests and gradient boosting as plain arrays, for model files.

Its own trees load only in the release that grew them; these load in any.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.models.logistic import Floats, to_probabilities

_AVERAGED = ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees")
_DENSE_CELLS = 4_000_000  # 32 MB at a time


@dataclass(frozen=True, eq=False)
class Tree:
    """A row goes to a node's ``left`` child if its ``feature`` is at most the ``threshold``. A leaf's ``left`` is −1.

    ``values`` has shape (nodes, outputs).
    """

    left: NDArray[np.intp]
    right: NDArray[np.intp]
    feature: NDArray[np.intp]
    threshold: Floats
    values: Floats

    def __post_init__(self) -> None:
        check_links(self.left != -1, (self.left, self.right), self.feature, np.inf)

    @classmethod
    def of(cls, fitted: Any, values: Floats) -> "Tree":
        tree = fitted.tree_
        return cls(tree.children_left, tree.children_right, tree.feature, tree.threshold, values)

    def __call__(self, features: NDArray[np.float32]) -> Floats:
        nodes, rows = np.zeros(len(features), np.intp), np.arange(len(features))
        while len(rows := rows[self.left[nodes[rows]] != -1]):
            at = nodes[rows]
            nodes[rows] = np.where(
                features[rows, self.feature[at]] <= self.threshold[at], self.left[at], self.right[at]
            )
        return self.values[nodes]


@dataclass(frozen=True, eq=False)
class Trees:
    """Stands in for the fitted estimator: the mean of its trees or, with a ``start``, that plus their sum."""

    trees: tuple[Tree, ...]
    classes: NDArray[Any] | None  # None for a regressor
    start: Floats | None = None

    @classmethod
    def of(cls, estimator: Any) -> "Trees | None":
        """None for any other estimator, or one that is not fitted."""
        kind = type(estimator)
        if not kind.__module__.startswith("sklearn.") or not hasattr(estimator, "n_features_in_"):
            return None
        if not isinstance(getattr(estimator, "categorical_features", None), str | None):
            return None
        classes = getattr(estimator, "classes_", None)
        family = kind.__name__.removesuffix("Classifier").removesuffix("Regressor")
        if family in _AVERAGED:
            members = getattr(estimator, "estimators_", [estimator])
            return cls(tuple(Tree.of(member, member.tree_.value[:, 0]) for member in members), classes)
        if family != "GradientBoosting" or estimator.init is not None or estimator.loss == "exponential":
            return None
        steps = estimator.learning_rate * np.eye(estimator.estimators_.shape[1])
        stages = (zip(stage, steps, strict=True) for stage in estimator.estimators_)
        trees = tuple(Tree.of(tree, tree.tree_.value[:, 0] * step) for stage in stages for tree, step in stage)
        origin = np.zeros((1, estimator.n_features_in_), np.float32)
        score = getattr(estimator, "decision_function", estimator.predict)(origin)
        return cls(trees, classes, np.ravel(score) - sum(tree(origin)[0] for tree in trees))

    def predict(self, features: Any) -> NDArray[Any]:
        if self.classes is None:
            return self._combined(features)[:, 0]
        return self.classes[self.predict_proba(features).argmax(axis=1)]

    def predict_proba(self, features: Any) -> Floats:
        return self._combined(features) if self.start is None else to_probabilities(self._combined(features))

    def _combined(self, features: Any) -> Floats:
        if not isinstance(features, np.ndarray):
            step = max(1, _DENSE_CELLS // features.shape[1])
            parts = (features[i : i + step].toarray() for i in range(0, features.shape[0], step))
            return np.vstack([self._combined(part) for part in parts])
        features = features.astype(np.float32)
        total: Any = sum(tree(features) for tree in self.trees)
        return total / len(self.trees) if self.start is None else total + self.start


def check_links(is_split: NDArray[np.bool_], children: tuple[Any, Any], features: Any, width: float) -> None:
    """Links are followed unchecked, so a damaged tree would crash the process or never end."""
    is_sound = (features >= 0) & (features < width)
    for child in children:
        is_sound &= (child > np.arange(len(is_split))) & (child < len(is_split))
    if not len(is_split) or not is_sound[is_split].all():
        raise ValueError("a tree points outside itself")
