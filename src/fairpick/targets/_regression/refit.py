"""One regressor under all of its targets: flatten it, equalise the groups' means, then shrink it until each holds.

Shrinking predictions towards their mean narrows every gap, of pairs and of groups. So these targets never conflict.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fairpick.data.pool import Rows
from fairpick.models.logistic import Floats
from fairpick.targets._group.adjustment import ChangedEffects
from fairpick.targets._group.constraints import Constraint
from fairpick.targets._regression.close_pairs import ClosePairs
from fairpick.targets._regression.means import GroupMeans, equalise
from fairpick.targets._regression.regressors import Regressors

_ENOUGH_UNUSED = 4000


@dataclass(frozen=True, eq=False)
class Refitted:
    """``predictor`` is the model x of ``regressors``, shrunk by ``scale``; the base model itself if that would do."""

    predictor: Any
    regressors: Regressors
    x: Floats
    scale: float
    means: list[GroupMeans]
    kept: float | None = None  # the share of the predictions' spread that group targets left; None if none acted
    out_of_sample: tuple[Rows, Floats] | None = None

    @property
    def is_changed(self) -> bool:
        return self.predictor is not self.regressors.model

    @cached_property
    def predictions(self) -> tuple[Floats, Floats]:
        """This model's and the base model's, for the pool's sample."""
        sample = self.regressors.sample
        plain = self.regressors.model.predict(sample.block)
        return self.predictor.predict(sample.block, sample.groups) if self.is_changed else plain, plain

    @cached_property
    def effects(self) -> ChangedEffects:
        if not self.is_changed:
            return ChangedEffects()
        return self.regressors.adjustment.changed_effects(self.regressors.coefficients(self.x))

    def notes(self, of_groups: bool) -> list[str]:
        """For a target ``of_groups``, how groups were used; and the effects that were changed."""
        use = self.regressors.adjustment.use_of_groups(self.is_changed and self.kept is not None)
        return [*[use] * of_groups, *self.effects.notes()]


def refit(regressors: Regressors, pairs: Sequence[ClosePairs], constraints: Sequence[Constraint]) -> Refitted:
    """The model nearest to the base one that meets every target."""
    x, flattened = regressors.plain, []
    for target in pairs:
        flattened.append(target.flatten(regressors, x))
        x = flattened[-1].x
    hessian = regressors.gram + sum(one.stiffness for one in flattened)
    x = start = regressors.nearest(x, hessian)
    scale = 1.0
    if means := [GroupMeans(constraint, regressors, x) for constraint in constraints]:
        x, scale = equalise(regressors, means, x, hessian)
    kept = None
    if x is not start or scale < 1:
        kept = scale * float(np.std(regressors.features @ x) / np.std(regressors.features @ start))
    for target, one in zip(pairs, flattened, strict=True):
        if x is not one.x:
            scale = min(scale, target.scale(regressors, x, one.held_out))
    if x is regressors.plain and scale == 1:
        return Refitted(regressors.model, regressors, x, scale, means)

    as_new = regressors.clipped(regressors.features @ x - x[0] * regressors.memorised)
    as_new -= sum(target.flattery(x) for target in means)
    places = np.arange(len(as_new))
    if pairs:
        as_new[pairs[0].places] += flattened[0].held_out
        places = np.sort(pairs[0].unused if len(pairs[0].unused) >= _ENOUGH_UNUSED else pairs[0].places)
    out_of_sample = regressors.sample.rows[places], regressors.level + scale * regressors.unit * as_new[places]
    return Refitted(regressors.predictor(x, scale), regressors, x, scale, means, kept, out_of_sample)
