"""The trade-off curve: what each limit on a target costs, from one set of labels."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import polars as pl

from fairpick.errors import FairpickError, TargetUnreachableError
from fairpick.models.decision.rules import Rate
from fairpick.models.left_out import left_out
from fairpick.models.training import TrainingSet
from fairpick.targets.base import ConstrainedFit, FairnessTarget, fit, targets_of
from fairpick.targets.group import DEFAULT_GAP, DemographicParity, GroupTarget
from fairpick.targets.joint import as_target
from fairpick.targets.mean_parity import MeanParity
from fairpick.targets.metric_fairness import MetricFairness, label_spread

_GAPS = (0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 1.0)
_RATIOS = (0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.3, 0.01)
_COLUMNS = ("pool_gap", "pool_ratio", "expected_accuracy", "accuracy_cost", "nearly_constant")
_ACHIEVED = ("accuracy", "precision", "true_positive_rate")  # from the labels, each left out
_MEAN_GAPS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)  # in standard deviations of the label
_MEAN_COLUMNS = ("pool_gap", "expected_gap", "shift", "nearly_constant")
_NO_CURVE = "The trade-off curve is for a group target, such as DemographicParity or MeanParity."


def nearby_limits(target: FairnessTarget | None) -> list[float]:
    """A group target's own limit among some usual ones, for :func:`tradeoff`; empty for any other target."""
    if not isinstance(first := next(iter(targets_of(target)), None), GroupTarget):
        return []
    (bound,) = first.bounds()
    return sorted({bound.limit, *((0.5, 0.7, 0.8, 0.9) if bound.is_floor else (0.02, 0.05, 0.1, 0.2))})


def usual_target(training: TrainingSet) -> FairnessTarget:
    """Parity at the usual limit, for a learner that has set no target."""
    if training.pool.grouping is None:
        raise FairpickError("There is nothing to compare models by: name the sensitive column (--sensitive).")
    if not training.task.regression:
        return DemographicParity()
    return MeanParity(max_gap=float(f"{DEFAULT_GAP * (label_spread(training) or 1.0):.2g}"))


def tightened(target: FairnessTarget) -> FairnessTarget | None:
    """Every limit halfway to perfect fairness; None for a user's own target."""
    singles: list[FairnessTarget] = []
    for single in targets_of(target):
        if isinstance(single, MetricFairness):
            singles.append(replace(single, max_share=single.max_share / 2))
        elif isinstance(single, DemographicParity) and single.min_ratio is not None:
            singles.append(replace(single, min_ratio=(1 + single.min_ratio) / 2))
        elif isinstance(single, GroupTarget | MeanParity):
            singles.append(replace(single, max_gap=(single.max_gap or 0) / 2))
        else:
            return None
    return as_target(singles)


def tradeoff(
    training: TrainingSet,
    target: FairnessTarget | None,
    current: Callable[[], tuple[Any, ConstrainedFit]],
    limits: Iterable[float] | None,
) -> pl.DataFrame:
    """One row for each limit that can be met on the pool, at the decision rule.

    Of several targets the first one's limit moves, and the others hold. With none, the curve is that of parity.
    ``current`` gives the fit under ``target``, which the caller may have already.
    """
    if training.task.regression:
        return _of_means(training, target, limits)
    first, *others = targets_of(target or DemographicParity())
    if not isinstance(first, GroupTarget):
        raise FairpickError(_NO_CURVE)
    first.validate(training.pool, training.task)
    option, usual = ("max_gap", _GAPS) if first.ratio is None else ("min_ratio", _RATIOS)
    points, columns, achieved = [], [*_COLUMNS], [*_ACHIEVED[: 1 if training.task.good is None else None]]
    if isinstance(training.decision, Rate):
        columns.append("expected_precision")
    elif training.decision is not None and training.decision.of_missing:
        columns, achieved = [*columns, "expected_cost"], [*achieved, "mean_cost"]
    for limit in _listed(limits, usual):
        try:
            moved = as_target([replace(first, **{option: limit}), *others])
            base, found = current() if moved == target else fit(moved, training)
        except TargetUnreachableError:
            continue
        figures = {name: getattr(found.account, name) for name in columns}
        points.append({option: float(limit), **figures, **left_out(training, base, found.predictor).figures()})
    return pl.DataFrame(points, schema=[option, *columns, *achieved])


def _of_means(training: TrainingSet, target: FairnessTarget | None, limits: Iterable[float] | None) -> pl.DataFrame:
    """The curve of the first ``MeanParity``. ``rmse`` comes from the labels, each left out, if they have chances."""
    targets = targets_of(target or MeanParity(max_gap=1))
    if (first := next((each for each in targets if isinstance(each, MeanParity)), None)) is None:
        raise FairpickError(_NO_CURVE)
    others, points = [each for each in targets if each is not first], []
    first, spread = first.validate(training.pool, training.task), label_spread(training) or 1.0
    for limit in _listed(limits, [float(f"{gap * spread:.2g}") for gap in _MEAN_GAPS]):
        base, found = fit(as_target([replace(first, max_gap=limit), *others]), training)
        account = getattr(found.account, "targets", [found.account])[0]
        figures = {name: getattr(account, name) for name in _MEAN_COLUMNS}
        points.append({"max_gap": float(limit), **left_out(training, base, found.predictor).figures(), **figures})
    return pl.DataFrame(points, schema=["max_gap", "rmse", *_MEAN_COLUMNS])


def _listed(limits: Iterable[float] | float | None, usual: Iterable[float]) -> Iterable[float]:
    return usual if limits is None else limits if isinstance(limits, Iterable) else [limits]
