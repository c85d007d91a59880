"""The targets that the built-in solvers meet, alone or together."""

from dataclasses import replace
from typing import Any, Self

from fairpick.models.training import TrainingSet
from fairpick.targets.base import ConstrainedFit, FairnessTarget


class SolvedTarget(FairnessTarget):
    """A dataclass with one bound, whose limit is in the field ``limit_field``."""

    uses_solver = True

    @property
    def limit_field(self) -> str:
        return "max_gap"

    def with_limit(self, limit: float) -> Self:
        return replace(self, **{self.limit_field: limit})  # type: ignore[type-var]

    def tightened(self) -> Self:
        (bound,) = self.bounds()
        return self.with_limit((1 + bound.limit) / 2 if bound.is_floor else bound.limit / 2)

    def enforce(self, training: TrainingSet, model: Any) -> ConstrainedFit:
        """The likeliest model that meets the target on the pool, with a margin for new rows."""
        return solve(self, training, model)


def solve(target: FairnessTarget, training: TrainingSet, model: Any) -> ConstrainedFit:
    """One model under all the single targets of ``target``."""
    from fairpick.targets.group_fit import enforce_group_targets
    from fairpick.targets.regression.refit import enforce_on_numbers

    if training.task.regression:
        return ConstrainedFit(*enforce_on_numbers(target.singles(), training, model))
    return enforce_group_targets(target.singles(), training, model)
