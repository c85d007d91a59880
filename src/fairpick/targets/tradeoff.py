"""The trade-off curve: what each limit on a target costs, from one set of labels."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from fairpick.errors import FairpickError, TargetUnreachableError
from fairpick.models.training import TrainingSet
from fairpick.targets.base import FairnessTarget, fit, targets_of
from fairpick.targets.group import DemographicParity, GroupTarget
from fairpick.targets.joint import as_target

_GAPS = (0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 1.0)
_RATIOS = (0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.3, 0.01)
_COLUMNS = ("pool_gap", "pool_ratio", "expected_accuracy", "accuracy_cost", "nearly_constant")


def nearby_limits(target: FairnessTarget | None) -> list[float]:
    """A group target's own limit among some usual ones, for :func:`tradeoff`; empty for any other target."""
    if not isinstance(first := next(iter(targets_of(target)), None), GroupTarget):
        return []
    (bound,) = first.bounds()
    return sorted({bound.limit, *((0.5, 0.7, 0.8, 0.9) if bound.is_floor else (0.02, 0.05, 0.1, 0.2))})


def tradeoff(training: TrainingSet, target: FairnessTarget | None, limits: Iterable[float] | None) -> pl.DataFrame:
    """One row for each limit that can be met on the pool, at the decision rule.

    Of several targets the first one's limit moves, and the others hold. With none, the curve is that of parity.
    """
    first, *others = targets_of(target or DemographicParity())
    if training.task.regression or not isinstance(first, GroupTarget):
        raise FairpickError("The trade-off curve is for classes under a group target.")
    first.validate(training.pool, training.task)
    option, usual = ("max_gap", _GAPS) if first.ratio is None else ("min_ratio", _RATIOS)
    points = []
    for limit in usual if limits is None else limits if isinstance(limits, Iterable) else [limits]:
        try:
            account = fit(as_target([replace(first, **{option: limit}), *others]), training)[1].account
        except TargetUnreachableError:
            continue
        points.append({option: float(limit), **{name: getattr(account, name) for name in _COLUMNS}})
    return pl.DataFrame(points, schema=[option, *_COLUMNS])
