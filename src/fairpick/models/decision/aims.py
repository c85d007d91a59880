"""The figure that a decision rule aims at, and the baseline that it is compared with."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fairpick.models.decision.thresholds import Rule
from fairpick.models.logistic import Floats


class Aim:
    """A figure of a model's quality. This base class is accuracy.

    Attributes
    ----------
    metric : str
        Its name in a simulation's results and on the trade-off curve.
    baseline : str
        The audit's name for the same figure of a model that ignores every column.
    rival, rival_label, rival_phrase : str
        What that model is called in an audit, in a simulation's tables, and in a simulation's sentences.
    account_field : str or None
        The account gives the figure in ``expected_<field>`` and ``plain_<field>``. It always gives the accuracy.
    """

    metric, baseline = "accuracy", "constant_accuracy"
    rival, rival_label = "one answer for everyone", "majority class"
    rival_phrase = "always predicting the majority class"
    account_field: str | None = None

    @property
    def figure(self) -> str:
        """Its name in an audit."""
        return self.metric

    def value(self, confusion: Floats) -> float:
        """The figure from a table of counts or weights, by true and predicted class. NaN if no row counts."""
        return _quotient(confusion.trace(), confusion.sum())

    def estimates(self, measures: Any) -> tuple[Any, Any]:
        """Intervals for the figure and for its baseline, from the audit's ``ClassificationMetrics``."""
        return measures.accuracy(()), measures.constant_accuracy()

    def baseline_shares(self, rule: Rule, prevalence: Floats) -> Floats:
        """The share of the rows that a simulation's baseline gives to each class, by lot."""
        return rule.blind_shares(prevalence)


@dataclass(frozen=True)
class Precision(Aim):
    """Of the rows that are given the class ``code``, the share that have it. ``suffix`` names the class if needed."""

    metric, baseline, account_field = "precision", "constant_precision", "precision"
    rival, rival_label, rival_phrase = "a lottery", "lottery", "a lottery"

    code: int
    suffix: str = ""

    @property
    def figure(self) -> str:
        return self.metric + self.suffix

    def value(self, confusion: Floats) -> float:
        return _quotient(confusion[self.code, self.code], confusion[:, self.code].sum())

    def estimates(self, measures: Any) -> tuple[Any, Any]:
        return measures.precision(self.code, ()), measures.prevalence(self.code)

    def baseline_shares(self, rule: Rule, prevalence: Floats) -> Floats:
        # A lottery has a precision only if it draws some rows, so it draws as many as the rule allows.
        low = np.where(np.arange(len(prevalence)) == self.code, rule.high, rule.low)
        return replace(rule, low=low).blind_shares(prevalence)


@dataclass(frozen=True, eq=False)
class MeanCost(Aim):
    """The mean cost of a row, where missing class k costs ``costs[k]``."""

    metric, baseline, account_field = "mean_cost", "constant_cost", "cost"
    rival_label, rival_phrase = "cheapest class", "always predicting the cheapest class"

    costs: Floats

    def value(self, confusion: Floats) -> float:
        return _quotient(self.costs @ (confusion.sum(axis=1) - confusion.diagonal()), confusion.sum())

    def estimates(self, measures: Any) -> tuple[Any, Any]:
        shares = [measures.prevalence(code).value for code in range(len(self.costs))]
        cheapest = np.nan_to_num(self.costs * shares).argmax()
        return measures.mean_cost(self.costs), measures.mean_cost(self.costs, cheapest)


class RootMeanSquaredError(Aim):
    """The names of regression's aim. Regression has no confusion table, and computes the figure itself."""

    metric, baseline = "rmse", "constant_rmse"
    rival_label, rival_phrase = "always the mean", "always predicting the mean"


def _quotient(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan
