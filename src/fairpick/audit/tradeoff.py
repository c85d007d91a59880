"""The trade-off curve: what each limit on a target costs, from one set of labels."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.audit.data import from_learner
from fairpick.audit.result import metrics_of
from fairpick.errors import FairpickError, TargetUnreachableError
from fairpick.history import History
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
    history: History,
    reserved: NDArray[np.bool_],
    limits: Iterable[float] | None,
) -> pl.DataFrame:
    """One row for each limit that can be met on the pool, with the figures of its account and of its audit.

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
            fitted = current() if moved == target else fit(moved, training)
        except TargetUnreachableError:
            continue
        account: Any = fitted[1].account
        evidence = from_learner(training, fitted, moved, history, reserved, cost=False)
        # The curve shows no figure of pairs, proxies or scores, which take most of an audit's time.
        evidence = replace(evidence, closeness=None, proxy=None, reserve=replace(evidence.reserve, scores=None))
        audited = {name: figure.value for name, figure in metrics_of(evidence).overall().items()}
        figures = {evidence.aim.metric: audited[evidence.aim.figure]} | audited
        figures |= vars(account.targets[0] if others else account)
        points.append({first.limit_field: float(limit), **{name: figures[name] for name in curve.columns}})
    return pl.DataFrame(points, schema=[first.limit_field, *curve.columns])
