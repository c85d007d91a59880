"""What is measured of a model, on a trial's test rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.task import Task
from fairpick.errors import notify
from fairpick.metrics import counts, pairwise
from fairpick.metrics.registry import RATE, metric
from fairpick.models.predictors import Predictor
from fairpick.simulation.splits import Split
from fairpick.targets.base import bounds_of
from fairpick.targets.metric_fairness import pair_rule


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
    """Every metric that suits the task and, under a target, ``target_met`` as 1 or 0. NaN where undefined."""
    split = outcome.split
    values = _regression_metrics(outcome) if split.task.regression else _classification_metrics(outcome)
    if bounds := bounds_of(split.fairness):
        excess = np.max([bound.excess(values.get(metric(bound.metric).column, np.nan)) for bound in bounds])
        values["target_met"] = np.nan if np.isnan(excess) else excess <= 1e-12
    return {name: float(value) for name, value in values.items()}


def rated_class(task: Task) -> int:
    """The class whose rate is given for each group: the good outcome, or else the last."""
    return len(task.classes) - 1 if task.good is None else task.good


def evaluated_groups(split: Split) -> NDArray[np.bool_]:
    """The groups that the gaps compare: those that the target finds large enough to judge, if it finds two."""
    if split.fairness is not None and split.pool.n_groups:
        if (evaluated := split.fairness.evaluated_groups(split.pool)).sum() >= 2:
            return evaluated
        notify("As the pool lacks two groups that can be judged, the gaps compare all groups.")
    return np.ones(split.pool.n_groups, bool)


def _classification_metrics(outcome: Outcome) -> dict[str, Any]:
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


def _regression_metrics(outcome: Outcome) -> dict[str, Any]:
    errors = outcome.predictions - outcome.split.test_labels
    values = {"rmse": np.sqrt(np.mean(errors**2)), "mae": np.abs(errors).mean()}
    if target := pair_rule(outcome.split.fairness):
        space, close = outcome.split.pairs
        numbers: Any = (target.radius, target.tolerance)
        unfair = pairwise.pair_share(pairwise.unfair_partners(space, outcome.predictions[: len(space)], *numbers))
        values |= {"unfair_share": unfair, "unfair_close_share": unfair / close if close else np.nan}
    return values
