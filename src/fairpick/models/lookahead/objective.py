"""Which L2 logistic problem an estimator solves, if any."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Objective:
    """The weighted log loss, plus ``(|slopes|² / C + intercept_penalty · intercept²) / 2``."""

    C: float = 1.0
    has_intercept: bool = True
    intercept_penalty: float = 0.0

    @classmethod
    def of(cls, estimator: Any, n_classes: int) -> "Objective | None":
        """The estimator's objective, or None if it has another."""
        if estimator is None:
            return cls()
        from sklearn.linear_model import LogisticRegression

        if type(estimator) is not LogisticRegression:
            return None
        # Releases of scikit-learn differ in which of penalty, l1_ratio and multi_class they have.
        options = estimator.get_params()
        penalty = options.get("penalty", "deprecated")
        is_l2 = penalty == "l2" or (penalty in ("deprecated", "elasticnet") and not options["l1_ratio"])
        is_liblinear = estimator.solver == "liblinear"
        is_one_model = options.get("multi_class", "auto") in ("auto", "deprecated") and (
            n_classes == 2 or not is_liblinear
        )
        if not (is_l2 and is_one_model and np.isfinite(estimator.C) and estimator.class_weight is None):
            return None
        if not estimator.fit_intercept:
            return cls(estimator.C, False, 1.0)
        return cls(estimator.C, True, 1 / (estimator.C * estimator.intercept_scaling**2) if is_liblinear else 0.0)
