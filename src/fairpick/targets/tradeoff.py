"""The trade-off curve: what each limit on a target costs, from one set of labels."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import polars as pl

from fairpick.errors import FairpickError, TargetUnreachableError
from fairpick.models.left_out import left_out
from fairpick.models.training import TrainingSet
from fairpick.targets.base import ConstrainedFit, FairnessTarget, fit, targets_of
from fairpick.targets.group import DEFAULT_GAP, DemographicParity
from fairpick.targets.joint import as_target
from fairpick.targets.mean_parity import MeanParity
from fairpick.targets.metric_fairness import label_spread


def usual_target(training: TrainingSet) -> FairnessTarget:
    """Parity at the usual limit, for a learner that has set no target."""
    if training.pool.grouping is None:
        raise FairpickError("There is nothing to compare models by: name the sensitive column (--sensitive).")
    if not training.task.regression:
        return DemographicParity()
    return MeanParity(max_gap=float(f"{DEFAULT_GAP * (label_spread(training) or 1.0):.2g}"))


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
    usual = MeanParity(max_gap=1) if training.task.regression else DemographicParity()
    targets: Sequence[Any] = targets_of(target or usual)
    if (first := next((each for each in targets if each.curve(training)), None)) is None:
        raise FairpickError("The trade-off curve is for a group target, such as DemographicParity or MeanParity.")
    others, points = [each for each in targets if each is not first], []
    first, curve = first.validate(training.pool, training.task), first.curve(training)
    for limit in curve.limits if limits is None else limits if isinstance(limits, Iterable) else [limits]:
        try:
            moved = as_target([first.with_limit(limit), *others])
            base, found = current() if moved == target else fit(moved, training)
        except TargetUnreachableError:
            continue
        account: Any = found.account
        figures = vars(account.targets[0] if others else account) | left_out(training, base, found.predictor).figures()
        points.append({first.limit_field: float(limit), **{name: figures[name] for name in curve.columns}})
    return pl.DataFrame(points, schema=[first.limit_field, *curve.columns])
