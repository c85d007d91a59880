"""Accuracy against the gap, from one set of labels."""

import dataclasses
from collections.abc import Iterable

import polars as pl

from fairpick.errors import FairpickError, TargetUnreachableError
from fairpick.models.training import Training
from fairpick.targets.base import Target
from fairpick.targets.group import GroupTarget
from fairpick.targets.parity import DemographicParity

_GAPS = (0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 1.0)
_RATIOS = (0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.3, 0.01)
_FIGURES = ("pool_gap", "pool_ratio", "expected_accuracy", "accuracy_cost", "nearly_constant")


def tradeoff(training: Training, target: Target | None, limits: Iterable[float] | None) -> pl.DataFrame:
    """One row for each limit that can be met on the pool. With no target, the curve is that of parity."""
    target = target or DemographicParity()
    if training.task.regression or not isinstance(target, GroupTarget):
        raise FairpickError("The trade-off curve is for classes under a group target.")
    target.settle(training.pool, training.task)
    option, usual = ("max_gap", _GAPS) if target.ratio is None else ("min_ratio", _RATIOS)
    points = []
    for limit in usual if limits is None else limits if isinstance(limits, Iterable) else [limits]:
        try:
            account = dataclasses.replace(target, **{option: limit}).enforce(training).account
        except TargetUnreachableError:
            continue
        points.append({option: float(limit), **{name: getattr(account, name) for name in _FIGURES}})
    return pl.DataFrame(points, schema=[option, *_FIGURES])
