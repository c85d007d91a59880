"""Which L2 logistic problem an estimator solves, if any."""

from dataclasses import dataclass
from typing import Any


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

        from fairpick.models.logistic_estimators import PenalisedInterceptLogistic

        if type(estimator) is PenalisedInterceptLogistic:
            return cls(intercept_penalty=1.0)
        if type(estimator) is not LogisticRegression:
            return None
        # Releases of scikit-learn differ in their options: penalty gives way to l1_ratio, and C to alpha.
        options = {name: value for name, value in estimator.get_params().items() if value != "deprecated"}
        penalty = options.get("penalty", "elasticnet")
        is_l2 = penalty == "l2" or (penalty == "elasticnet" and not options["l1_ratio"])
        strength = 1 / options["C"] if "C" in options else options["alpha"]
        is_liblinear = estimator.solver == "liblinear"
        if not is_l2 or strength <= 0 or estimator.class_weight is not None or (is_liblinear and n_classes > 2):
            return None
        if not estimator.fit_intercept:
            return cls(1 / strength, False, 1.0)
        return cls(1 / strength, True, strength / options.get("intercept_scaling", 1) ** 2 if is_liblinear else 0.0)
