"""Several fairness targets, met at once by one model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fairpick.data.pool import Pool
from fairpick.data.task import Task
from fairpick.errors import FairpickError
from fairpick.models.fitted import ModelSummary
from fairpick.models.training import TrainingSet
from fairpick.serialization import storable
from fairpick.targets.base import Bound, ConstrainedFit, FairnessTarget, targets_of
from fairpick.targets.group import GroupTarget


@storable("joint summary")
@dataclass(frozen=True, kw_only=True)
class JointSummary(ModelSummary):
    """The account of a regression model under several targets; ``targets`` holds each one's."""

    targets: tuple[ModelSummary, ...]

    def figures(self) -> list[str]:
        return list(dict.fromkeys(sentence for part in self.targets for sentence in part.figures()))


@storable("joint target")
@dataclass(frozen=True)
class JointTarget(FairnessTarget):
    """What a list of targets becomes. All must hold."""

    applies_rule: ClassVar[bool] = True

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
            if not isinstance(target, GroupTarget) and not hasattr(target, "_stored_as"):
                raise FairpickError(
                    f"{type(target).__name__} enforces itself, so it cannot be met together with others. Give it alone."
                )
        return JointTarget(tuple(target.validate(pool, task) for target in self.targets))

    def enforce(self, training: TrainingSet, model: Any) -> ConstrainedFit:
        from fairpick.targets.group_fit import enforce_group_targets
        from fairpick.targets.mean_parity import enforce_together

        if not training.task.regression:
            return enforce_group_targets(self.targets, training, model)
        predictor, parts, out_of_sample = enforce_together(self.targets, training, model)
        account = JointSummary(
            labels=len(training.rows),
            target="; and ".join(part.target for part in parts),
            nearly_constant=any(part.nearly_constant for part in parts),
            notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
            targets=tuple(parts),
        )
        return ConstrainedFit(predictor, account, out_of_sample)


def as_target(given: Any) -> FairnessTarget | None:
    """One target or None, from what a user may give as ``fairness``: a target, a list of them, or None."""
    listed = [] if given is None else given if isinstance(given, list | tuple) else [given]
    if any(isinstance(target, type) or not isinstance(target, FairnessTarget) for target in listed):
        raise FairpickError(
            "Choose a fairness target, such as fairness=fp.DemographicParity(max_gap=0.05), or a list of targets, "
            "or pass fairness=None for a plain model."
        )
    singles = [single for target in listed for single in targets_of(target)]
    singles = [single for place, single in enumerate(singles) if single not in singles[:place]]
    return JointTarget(tuple(singles)) if len(singles) > 1 else next(iter(singles), None)
