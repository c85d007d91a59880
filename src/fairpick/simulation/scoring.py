"""What is measured of a model, on a trial's test rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.task import Task
from fairpick.errors import notify
from fairpick.metrics import counts, pairwise
from fairpick.models.predictors import Predictor
from fairpick.simulation.splits import Split
from fairpick.targets.group import GroupTarget
from fairpick.targets.metric_fairness import MetricFairness

RATE = "rate: "  # followed by a group's name


@dataclass(frozen=True)
class Measure:
    """How a column of the results is shown and read."""

    title: str
    meaning: str
    higher_is_better: bool = False
    highest: float = 1.0


MEASURES = {
    "accuracy": Measure("Accuracy", "The share of rows that get their true class.", True),
    "balanced_accuracy": Measure("Balanced accuracy", "Accuracy within each class, averaged over the classes.", True),
    "worst_group_accuracy": Measure("Worst group's accuracy", "Accuracy in the group that is served worst.", True),
    "parity_gap": Measure("Parity gap", "The widest difference between two groups in how often they get a decision."),
    "parity_ratio": Measure(
        "Parity ratio", "The lowest group's rate of the good outcome over the highest's. Four fifths is 0.8.", True
    ),
    "opportunity_gap": Measure(
        "Equal-opportunity gap", "The parity gap among the rows whose true class is the good outcome."
    ),
    "odds_gap": Measure("Equalized-odds gap", "The widest parity gap among the rows of any one true class."),
    "parity_gap_all_groups": Measure("Parity gap, all groups", "The parity gap with the smallest groups counted too."),
    "rmse": Measure("RMSE", "The root of the mean squared error, in the label's units.", highest=np.inf),
    "mae": Measure("Mean absolute error", "The average size of an error, in the label's units.", highest=np.inf),
    "unfair_share": Measure("Unfair share", "The share of all pairs that are similar, yet predicted far apart."),
    "unfair_close_share": Measure("Unfair share of similar pairs", "The same, among the similar pairs alone."),
}


@dataclass(frozen=True, eq=False)
class Outcome:
    """One model of one trial: what a measure is given.

    Attributes
    ----------
    split : Split
    predictor : Predictor
    seconds : float
        The CPU time that picking its rows took.
    """

    split: Split
    predictor: Predictor
    seconds: float = 0.0

    @cached_property
    def predictions(self) -> NDArray[Any]:
        """Class codes or numbers for the test rows."""
        return self.split.test.apply(self.predictor.predict, self.split.test.groups)

    @cached_property
    def pool_predictions(self) -> NDArray[Any]:
        return self.split.pool.apply(self.predictor.predict, self.split.pool.groups)


def measure(outcome: Outcome) -> dict[str, float]:
    """Every measure that suits the task and, under a target, ``target_met`` as 1 or 0. NaN where undefined."""
    split = outcome.split
    values = _of_numbers(outcome) if split.task.regression else _of_classes(outcome)
    if (bound := target_bound(split.fairness)) is not None:
        name, limit = bound
        excess = limit - values[name] if MEASURES[name].higher_is_better else values[name] - limit
        values["target_met"] = np.nan if np.isnan(excess) else excess <= 1e-12
    return {name: float(value) for name, value in values.items()}


def target_bound(target: Any) -> tuple[str, float] | None:
    """The measure that a target limits, and the limit; None for no target, or for a user's own."""
    if isinstance(target, MetricFairness):
        return "unfair_share", target.max_share
    if not isinstance(target, GroupTarget):
        return None
    if target.ratio is not None:
        return "parity_ratio", target.ratio
    gaps = {"parity": "parity_gap", "equal-opportunity": "opportunity_gap", "equalized-odds": "odds_gap"}
    return (gaps[target.name], target.max_gap or 0.0) if target.name in gaps else None


def rated_class(task: Task) -> int:
    """The class whose rate is given for each group: the good outcome, or else the last."""
    return len(task.classes) - 1 if task.good is None else task.good


def evaluated_groups(split: Split) -> NDArray[np.bool_]:
    """The groups that the gaps compare: those that the target finds large enough to judge, if it finds two."""
    if isinstance(split.fairness, GroupTarget):
        if (evaluated := split.fairness.evaluated(split.pool)).sum() >= 2:
            return evaluated
        notify("As the pool lacks two groups that can be judged, the gaps compare all groups.")
    return np.ones(split.pool.n_groups, bool)


def _of_classes(outcome: Outcome) -> dict[str, Any]:
    split, predicted = outcome.split, outcome.predictions
    true, good, n_classes = split.test_labels, split.task.good, len(split.task.classes)
    is_right = predicted == true
    values = {
        "accuracy": is_right.mean(),
        "balanced_accuracy": np.mean([is_right[true == code].mean() for code in np.unique(true)]),
        "commonest_share": np.bincount(predicted).max() / len(predicted),
    }
    if split.pool.grouping is None:
        return values
    whole = counts.confusion_table(true, predicted, split.test.groups, split.pool.n_groups, n_classes)
    confusion = whole[:, evaluated_groups(split)]
    decisions = confusion.sum(axis=0)
    with np.errstate(invalid="ignore"):
        values["worst_group_accuracy"] = np.fmin.reduce(np.einsum("kgk->g", confusion) / decisions.sum(axis=1))
    values["parity_gap"] = counts.parity_gap(decisions)
    if good is not None:
        values["parity_ratio"] = counts.parity_ratio(decisions, good)
        values["opportunity_gap"] = counts.opportunity_gap(confusion, good)
    values["odds_gap"] = counts.odds_gap(confusion)
    values["parity_gap_all_groups"] = counts.parity_gap(whole.sum(axis=0))
    rates = counts.rates(whole.sum(axis=0))[:, rated_class(split.task)]
    return values | {RATE + name: rate for name, rate in zip(split.pool.grouping.names, rates, strict=True)}


def _of_numbers(outcome: Outcome) -> dict[str, Any]:
    errors = outcome.predictions - outcome.split.test_labels
    values = {"rmse": np.sqrt(np.mean(errors**2)), "mae": np.abs(errors).mean()}
    target = outcome.split.fairness
    if isinstance(target, MetricFairness):
        space, close = outcome.split.pairs
        numbers: Any = (target.radius, target.tolerance)
        unfair = pairwise.pair_share(pairwise.unfair_partners(space, outcome.predictions[: len(space)], *numbers))
        values |= {"unfair_share": unfair, "unfair_close_share": unfair / close if close else np.nan}
    return values
