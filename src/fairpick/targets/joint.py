"""Several fairness targets, met at once by one model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.pool import Pool
from fairpick.data.task import Task
from fairpick.errors import FairpickError
from fairpick.metrics.disparities import Disparity
from fairpick.models.training import TrainingSet
from fairpick.targets.base import Bound, ConstrainedFit, FairnessTarget, targets_of
from fairpick.targets.solved import solve


@dataclass(frozen=True)
class JointTarget(FairnessTarget):
    """What a list of targets becomes. All must hold."""

    uses_solver = True

    targets: tuple[Any, ...]

    @property
    def needs_labels(self) -> bool:  # type: ignore[override]
        return any(target.needs_labels for target in self.targets)

    def describe(self) -> str:
        return "; and ".join(target.describe() for target in self.targets)

    def bounds(self) -> Sequence[Bound]:
        return [bound for target in self.targets for bound in target.bounds()]

    def evaluated_groups(self, pool: Pool) -> NDArray[np.bool_]:
        return np.logical_and.reduce([target.evaluated_groups(pool) for target in self.targets])

    def validate(self, pool: Pool, task: Task) -> "JointTarget":
        for target in self.targets:
            if not target.uses_solver:
                raise FairpickError(
                    f"{type(target).__name__} has its own enforce method, so it cannot be combined with other targets. "
                    "Give it alone."
                )
        return JointTarget(tuple(target.validate(pool, task) for target in self.targets))

    def enforce(self, training: TrainingSet, model: Any) -> ConstrainedFit:
        return solve(self, training, model)

    def singles(self) -> Sequence[FairnessTarget]:
        return self.targets

    def disparities(self, task: Task) -> dict[str, Disparity]:
        return {name: own for target in self.targets for name, own in target.disparities(task).items()}

    def pair_rule(self) -> Any:
        return next(filter(None, (target.pair_rule() for target in self.targets)), None)

    def resolved(self, training: TrainingSet) -> "JointTarget":
        return JointTarget(tuple(target.resolved(training) for target in self.targets))

    def tightened(self) -> "JointTarget":
        return JointTarget(tuple(target.tightened() for target in self.targets))

    def nearby_limits(self) -> list[float]:
        return self.targets[0].nearby_limits()


def as_target(given: Any) -> FairnessTarget | None:
    """One target or None, from what a user may give as ``fairness``: a target, a list of them, or None."""
    listed = [] if given is None else given if isinstance(given, list | tuple) else [given]
    if any(isinstance(target, type) or not isinstance(target, FairnessTarget) for target in listed):
        raise FairpickError(
            "Choose a fairness target, such as fairness=fp.DemographicParity(max_gap=0.05), or a list of targets, or "
            "pass fairness=None for a model without one."
        )
    singles = [single for target in listed for single in targets_of(target)]
    singles = [single for place, single in enumerate(singles) if single not in singles[:place]]
    return JointTarget(tuple(singles)) if len(singles) > 1 else next(iter(singles), None)
