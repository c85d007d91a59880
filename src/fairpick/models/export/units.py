"""The units of a scorecard's points: the model's own, or a lender's."""

import math
from dataclasses import dataclass
from typing import Any

from fairpick._validation import check_float
from fairpick.errors import FairpickError
from fairpick.models.export.explanation import Explainer


@dataclass(frozen=True)
class Scaling:
    """``base_score`` points stand for odds of ``base_odds`` to 1, and ``pdo`` more points double the odds.

    The defaults are the customary example (Siddiqi, *Credit Risk Scorecards*, 2006).
    """

    pdo: float = 20
    base_score: float = 600
    base_odds: float = 50

    def __post_init__(self) -> None:
        for name, least in (("pdo", 0), ("base_score", -math.inf), ("base_odds", 0)):
            check_float(getattr(self, name), name, least, math.inf, open_ends="low high")

    @classmethod
    def of(cls, pdo: float | None, base_score: float | None, base_odds: float | None) -> "Scaling | None":
        """None if none is given."""
        values = {"pdo": pdo, "base_score": base_score, "base_odds": base_odds}
        given = {name: value for name, value in values.items() if value is not None}
        return cls(**given) if given else None


@dataclass(frozen=True)
class Units:
    """A total is ``threshold + factor * score``. With two classes, ``above`` is the code of the class over it."""

    factor: float = 1.0
    threshold: float = 0.0
    above: int = 1
    meaning: str = ""

    @classmethod
    def of(cls, explainer: Explainer, scaling: Scaling | None) -> "Units":
        task = explainer.fitted.task
        if scaling is None:
            return cls(above=int(explainer.order[1])) if len(task.classes) == 2 else cls()
        if len(task.classes) != 2 or task.good is None:
            raise FairpickError(
                "Points to double the odds need a model with two classes, of which one is the good outcome. "
                "Leave out pdo, base_score and base_odds."
            )
        scored: Any = explainer.scored
        if scored.calibration is None and explainer.has_remainder:
            raise FairpickError("This estimator's scores are not calibrated odds, so they have no lender's units.")
        slope, bias = (1.0, 0.0) if scored.calibration is None else scored.calibration[:, 0]
        if slope <= 0:
            raise FairpickError("This model's odds do not rise with its score, so it has no lender's units.")
        per_log_odds, sign = scaling.pdo / math.log(2), 1 if task.good else -1
        threshold = scaling.base_score + per_log_odds * (sign * bias - math.log(scaling.base_odds))
        meaning = (
            f"a total of {scaling.base_score:g} means odds of {scaling.base_odds:g} to 1 for "
            f"{str(task.good_outcome)!r}, and every {scaling.pdo:g} points more double the odds"
        )
        return cls(float(-explainer.against * slope * per_log_odds), float(threshold), task.good, meaning)


def decision_rule(explainer: Explainer, units: Units) -> str:
    """How totals become predictions, in words."""
    task = explainer.fitted.task
    if task.regression:
        return "the total is the prediction"
    if len(task.classes) > 2:
        return "the class with the highest total is predicted"
    high, low = (
        f"{str(task.classes[code])!r}{' (the good outcome)' * (code == task.good)}"
        for code in (units.above, 1 - units.above)
    )
    return f"a total above {units.threshold:.6g} predicts {high}, and one below it predicts {low}"
