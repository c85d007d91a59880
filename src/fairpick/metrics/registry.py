"""The one table of metrics: what each is called in an audit and in a simulation's results, and how it reads."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from fairpick.formatting import number, percent, share

RATE = "rate: "  # in a simulation's results, followed by a group's name


@dataclass(frozen=True)
class Metric:
    """One metric.

    Attributes
    ----------
    key, column : str
        Its name in an audit, and in ``results.csv`` if that is shorter.
    unit : {"proportion", "pairs", "label"}
        A share of pairs is tiny, and the label's unit may have any size.
    in_percent : int or None
        The decimals with which a simulation shows it as a percentage.
    """

    key: str
    title: str
    meaning: str = ""
    column: str = ""
    higher_is_better: bool = False
    unit: Literal["proportion", "pairs", "label"] = "proportion"
    in_percent: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "column", self.column or self.key)

    @property
    def in_text(self) -> str:
        """The title, for the middle of a sentence."""
        return self.title if self.title.isupper() else self.title.lower()

    def format(self, value: float, scale: float | None = None) -> str:
        """As an audit shows it. ``scale`` is the size of the values that it stands beside."""
        if not math.isfinite(value):
            return "unknown"
        if self.unit == "label":
            return number(value, None, digits=3, scale=scale or abs(value) or 1)
        return share(value) if self.unit == "pairs" else number(value)

    def format_mean(self, value: float) -> str:
        """As a simulation shows it."""
        if self.in_percent is not None:
            return percent(value, self.in_percent)
        return number(value, None if self.unit == "label" else 3)


def _accuracy(key: str, title: str, meaning: str) -> Metric:
    return Metric(key, title, meaning, higher_is_better=True, in_percent=1)


_WIDEST = "The widest difference between two groups in"
_TABLE = (
    _accuracy("accuracy", "Accuracy", "The share of rows that get their true class."),
    _accuracy("balanced_accuracy", "Balanced accuracy", "Accuracy within each class, averaged over the classes."),
    _accuracy("worst_group_accuracy", "Worst group's accuracy", "Accuracy in the group that is served worst."),
    Metric("accuracy_cost", "Accuracy given up for the target"),
    Metric("constant_accuracy", "Accuracy of a constant"),
    Metric("constant_precision", "Precision of a lottery"),
    Metric("answer_error", "Error of the answer", unit="label"),
    Metric("answer_width", "Width of the answer's interval", unit="label"),
    Metric("answer_covered", "Intervals that hold the truth", higher_is_better=True, in_percent=0),
    Metric("mean_cost", "Mean cost", unit="label"),
    Metric("constant_cost", "Mean cost of a constant", unit="label"),
    Metric("auc", "AUC", "How often a row with the outcome scores above a row without it.", higher_is_better=True),
    Metric(
        "precision",
        "Precision",
        "Of the rows that are given the outcome, the share that have it.",
        higher_is_better=True,
    ),
    Metric("proxy_error", "Proxy label wrong"),
    Metric(
        "true_positive_rate",
        "True-positive rate",
        "Of the rows that have the outcome, the share that are given it.",
        "recall",
        higher_is_better=True,
    ),
    Metric("false_positive_rate", "False-positive rate"),
    Metric("demographic_parity_gap", "Parity gap", f"{_WIDEST} how often they get a decision.", "parity_gap"),
    Metric(
        "demographic_parity_ratio",
        "Parity ratio",
        "The lowest group's rate of the good outcome over the highest's. 1 is even.",
        "parity_ratio",
        higher_is_better=True,
    ),
    Metric(
        "equal_opportunity_gap",
        "Equal-opportunity gap",
        f"{_WIDEST} how often people who deserve the good outcome get it.",
        "opportunity_gap",
    ),
    Metric(
        "equalized_odds_gap",
        "Equalized-odds gap",
        f"{_WIDEST} decisions on people with the same true outcome.",
        "odds_gap",
    ),
    Metric("predictive_parity_gap", "Precision gap", f"{_WIDEST} how often people given the good outcome deserved it."),
    Metric("accuracy_gap", "Accuracy gap", f"{_WIDEST} how often the model is right."),
    Metric("parity_gap_all_groups", "Parity gap, all groups", "The parity gap with the smallest groups counted too."),
    Metric("rmse", "RMSE", "The root of the mean squared error, in the label's units.", unit="label"),
    Metric("plain_rmse", "RMSE without the target", unit="label"),
    Metric("constant_rmse", "RMSE of a constant", unit="label"),
    Metric("proxy_rmse", "Proxy label's RMSE", unit="label"),
    Metric("proxy_mean_error", "Proxy label's mean error", unit="label"),
    Metric("interval_coverage", "Coverage of 90% intervals"),
    Metric("mae", "Mean absolute error", "The average size of an error, in the label's units.", unit="label"),
    Metric("mean_error", "Mean error", unit="label"),
    Metric("mean_prediction", "Mean prediction", unit="label"),
    Metric("mean_gap", "Mean prediction gap", f"{_WIDEST} their average predictions.", unit="label"),
    Metric(
        "unfair_share",
        "Unfair share of pairs",
        "Of all pairs of people, the share who are similar yet get predictions far apart.",
        unit="pairs",
        in_percent=3,
    ),
    Metric(
        "unfair_share_of_close",
        "Unfair share of close pairs",
        "The same, as a share of the similar pairs alone.",
        "unfair_close_share",
        unit="pairs",
        in_percent=2,
    ),
)
METRICS = {name: each for each in _TABLE for name in (each.key, each.column)}


def metric(name: str) -> Metric:
    """The metric with this key or column. Any other, such as the recall of one class, is a proportion of that name.

    A metric over some of the sensitive columns names them after a colon, as in "parity_gap: sex".
    """
    whole, _, over = name.partition(": ")
    if over and whole in METRICS:
        return replace(METRICS[whole], key=name, column=name, title=f"{METRICS[whole].title} by {over}")
    title = name[0].upper() + (name[1:] if " " in name else name[1:].replace("_", " "))
    higher_is_better, in_percent = (
        name.startswith(("precision of ", "recall of ")),
        1 if name.startswith(RATE) else None,
    )
    return METRICS.get(name) or Metric(name, title, higher_is_better=higher_is_better, in_percent=in_percent)


def compares_groups(name: str) -> bool:
    return name.endswith(("_gap", "_ratio"))
