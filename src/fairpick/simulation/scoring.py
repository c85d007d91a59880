"""What is measured of a model, on a trial's test rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.pool import Pool
from fairpick.errors import notify
from fairpick.estimation.clusters import among
from fairpick.estimation.ranking import mid_ranks
from fairpick.metrics import counts, pairwise
from fairpick.metrics.adjusted import AdjustedMeans
from fairpick.metrics.disparities import worst_between
from fairpick.metrics.registry import RATE, metric
from fairpick.models.predictors import Predictor
from fairpick.models.scored import ScoredClassifier
from fairpick.simulation.splits import Split
from fairpick.targets.base import Bound, FairnessTarget, bounds_of, compared_groups, disparities_of
from fairpick.targets.partition import over_phrase, partition

BY_GROUP = ("mean_prediction: ", "rmse: ")  # in the results, each followed by a group's name
SMALL_GROUPS = "small_groups"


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

    def mean(self, values: NDArray[Any], chosen: Any = slice(None)) -> float:
        """The mean over the chosen test rows, by their survey weights if they have any. NaN if none is chosen."""
        weights = among(self.split.test.weights, chosen)
        return float(np.average(values[chosen], weights=weights)) if len(values[chosen]) else np.nan


def measure(outcome: Outcome) -> dict[str, float]:
    """Every metric that suits the task and, under a target, ``target_met`` as 1 or 0. NaN where undefined."""
    split = outcome.split
    values = _regression_metrics(outcome) if split.task.regression else _classification_metrics(outcome)
    if bounds := bounds_of(split.fairness):
        for bound in bounds:
            if bound.given:
                values[column_of(bound, split.pool)] = _conditional(outcome, bound)
            elif (column := column_of(bound, split.pool)) not in values and bound.over:
                values[column] = _gaps(outcome, bound.over).get(metric(bound.metric).column, np.nan)
        excesses = np.array([bound.excess(values.get(column_of(bound, split.pool), np.nan)) for bound in bounds])
        # One target that is missed settles it, though another cannot be measured.
        excess = np.inf if (excesses > 1e-12).any() else excesses.max()
        values["target_met"] = np.nan if np.isnan(excess) else excess < np.inf
    if (total := count_groups(split.pool, split.fairness)) > 2:
        values[SMALL_GROUPS] = total - sum(compared_in(split, over).sum() for over in {bound.over for bound in bounds})
    return {name: float(value) for name, value in values.items()}


def column_of(bound: Bound, pool: Pool) -> str:
    """The column of the results that a bound limits: "parity_gap: sex", if it is over some sensitive columns only."""
    column, sensitive = metric(bound.metric).column, pool.grouping.columns if pool.grouping else ()
    if bound.given or 0 < len(bound.over) < len(sensitive):
        return f"{column}: {over_phrase(bound.over or sensitive, bound.given).removeprefix(' by ')}"
    return column


def small_groups(split: Split) -> list[str]:
    """The groups that are too small for their target to judge."""
    overs = dict.fromkeys(bound.over for bound in bounds_of(split.fairness))
    return [name for over in overs for name in partition(split.pool, over).others(compared_in(split, over))]


def count_groups(pool: Pool, target: FairnessTarget | None) -> int:
    """How many groups the target would compare if none were too small."""
    return sum(partition(pool, over).unpooled for over in {bound.over for bound in bounds_of(target)})


def compared_in(split: Split, over: tuple[str, ...]) -> NDArray[np.bool_]:
    """The groups that the gaps compare: under a target, those that its verdict covers, and otherwise all."""
    groups = partition(split.pool, over)
    if split.fairness is None or not groups.names:
        return np.ones(len(groups.names), bool)
    if groups.judged.sum() < 2:
        notify("As the pool lacks two groups that can be judged, the gaps compare all groups.")
    return compared_groups(split.fairness, split.pool, over)


def _classification_metrics(outcome: Outcome) -> dict[str, Any]:
    split, predicted = outcome.split, outcome.predictions
    true, task, weights = split.test_labels, split.task, split.test.weights
    is_right = predicted == true
    wanted = split.decision.featured(task)
    values = {
        "accuracy": outcome.mean(is_right),
        "balanced_accuracy": np.mean([outcome.mean(is_right, true == code) for code in np.unique(true)]),
        "precision": outcome.mean(is_right, predicted == wanted),
        "recall": outcome.mean(is_right, true == wanted),
        "auc": _auc(outcome),
        "selected_share": outcome.mean(predicted == wanted),
        "commonest_share": np.bincount(predicted, weights).max() / len(predicted),
    }
    aim, n_classes = split.decision.aim(task), len(task.classes)
    values[aim.metric] = aim.value(counts.decision_table(predicted, true, n_classes, n_classes, weights))
    if not (groups := partition(split.pool)).names:
        return values
    decisions = counts.decision_table(predicted, groups.codes(split.test.groups), len(groups.names), n_classes, weights)
    parity = disparities_of(None, task)["demographic_parity_gap"]
    values |= _gaps(outcome, ()) | {"parity_gap_all_groups": parity.of(decisions[None])}
    rates = counts.rates(decisions)[:, task.featured]
    return values | {RATE + name: rate for name, rate in zip(groups.names, rates, strict=True)}


def _gaps(outcome: Outcome, over: tuple[str, ...]) -> dict[str, Any]:
    """The measures that compare the groups over these sensitive columns; by default over all."""
    split, predicted, weights = outcome.split, outcome.predictions, outcome.split.test.weights
    groups, compared = partition(split.pool, over).codes(split.test.groups), compared_in(split, over)
    if len(compared) < 2:
        return {}
    if split.task.regression:
        shifted = predicted - predicted[0]  # so that rounding errors give a constant no gap
        return {"mean_gap": worst_between([counts.means(shifted, groups, len(compared), weights)[compared]])}
    n_classes = len(split.task.classes)
    confusion = counts.confusion_table(split.test_labels, predicted, groups, len(compared), n_classes, weights)[
        :, compared
    ]
    decisions = confusion.sum(axis=0)
    with np.errstate(invalid="ignore"):
        values = {"worst_group_accuracy": np.fmin.reduce(np.einsum("kgk->g", confusion) / decisions.sum(axis=1))}
    disparities = disparities_of(split.fairness, split.task)
    return values | {metric(name).column: each.of(confusion) for name, each in disparities.items()}


def _conditional(outcome: Outcome, bound: Bound) -> float:
    """The bound's figure at equal values of its given columns."""
    split, groups, values = outcome.split, partition(outcome.split.pool, bound.over), [outcome.predictions]
    codes = groups.codes(split.test.groups)
    weights = AdjustedMeans(split.test, bound.given, codes, groups.names, split.test.weights).weights
    weights = weights[:, compared_in(split, bound.over) & weights.any(axis=0)]
    if not split.task.regression:
        values = [outcome.predictions == rate.given for rate in disparities_of(None, split.task)[bound.metric].rates]
    return worst_between((each @ weights for each in values), bound.is_floor)


def _auc(outcome: Outcome) -> float:
    """The Mann-Whitney statistic; of more than two classes, the mean for each against the rest."""
    split, predictor = outcome.split, outcome.predictor
    if not isinstance(predictor, ScoredClassifier):
        return np.nan
    is_binary = len(split.task.classes) == 2
    scores = split.test.apply(predictor.scores if is_binary else predictor.probabilities, split.test.groups)
    areas = []
    for code, score in enumerate(scores.T, int(is_binary)):
        if (own := split.test_labels == code).any() and not own.all():
            areas.append(outcome.mean(mid_ranks(score, score[~own], split.test.weights_of()[~own]), own))
    return float(np.mean(areas)) if areas else np.nan


def _regression_metrics(outcome: Outcome) -> dict[str, Any]:
    errors = outcome.predictions - outcome.split.test_labels
    values = {"rmse": np.sqrt(outcome.mean(errors**2)), "mae": outcome.mean(np.abs(errors))}
    if outcome.split.pool.grouping is not None:
        groups = partition(outcome.split.pool)
        rows = [groups.codes(outcome.split.test.groups) == code for code in range(len(groups.names))]
        means = [outcome.mean(outcome.predictions, own) for own in rows]
        sizes = [np.sqrt(outcome.mean(errors**2, own)) for own in rows]
        names = [prefix + name for prefix in BY_GROUP for name in groups.names]
        values |= _gaps(outcome, ()) | dict(zip(names, means + sizes, strict=True))
    if target := outcome.split.pair_rule:
        space, close = outcome.split.pairs
        weights = outcome.split.test.weights
        unfair = pairwise.unfair_share(space, outcome.predictions, target.radius, target.tolerance, weights)
        values |= {"unfair_share": unfair, "unfair_close_share": unfair / close if close else np.nan}
    return values
