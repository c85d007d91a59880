"""One regressor under all of its targets: flatten it, equalise the groups' means, then shrink it until each holds.

Shrinking predictions towards their mean narrows every gap, of pairs and of groups. So these targets never conflict.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fairpick.data.pool import Rows
from fairpick.metrics.pairwise import PAIR_ROWS
from fairpick.models.fitted import ModelSummary
from fairpick.models.gam.projection import Family
from fairpick.models.logistic import Floats
from fairpick.models.scored import ScoredRegressor
from fairpick.models.training import TrainingSet
from fairpick.targets.refitting.adjustment import Adjustment
from fairpick.targets.refitting.constraints import Constraint
from fairpick.targets.refitting.effects import ChangedEffects
from fairpick.targets.refitting.search import Solution, search
from fairpick.targets.regression.close_pairs import ClosePairs
from fairpick.targets.regression.means import GroupMeans, equalise
from fairpick.targets.regression.regressors import Regressors
from fairpick.targets.regression.summary import JointSummary


@dataclass(frozen=True, eq=False)
class Refitted:
    """The model x of ``regressors``, shrunk by ``scale``. ``plain`` is the model without a target."""

    plain: Any
    regressors: Regressors
    x: Floats
    scale: float
    means: list[GroupMeans]
    kept: float | None  # the share of the predictions' spread that group targets left; None if none acted
    held_out: Floats | float  # what the first metric target's rows would gain, had they not helped the fit
    is_changed: bool
    is_changed_by_groups: bool = False  # in its points, or in the choice of its columns

    @cached_property
    def predictor(self) -> Any:
        return self.regressors.predictor(self.x, self.scale) if self.is_changed else self.plain

    @cached_property
    def predictions(self) -> tuple[Floats, Floats]:
        """This model's and the plain model's, for the pool's sample."""
        sample = self.regressors.sample
        plain = self.plain.predict(sample.block)
        return self.predictor.predict(sample.block, sample.groups) if self.is_changed else plain, plain

    @cached_property
    def effects(self) -> ChangedEffects:
        if not self.is_changed:
            return ChangedEffects()
        return self.regressors.adjustment.changed_effects(self.regressors.coefficients(self.x))

    def out_of_sample(self, pairs: Sequence[ClosePairs]) -> tuple[Rows, Floats] | None:
        """Pool rows, with the predictions that they would get had they not helped the fit."""
        if not self.is_changed:
            return None
        regressors, x = self.regressors, self.x
        scores = regressors.clipped(regressors.features @ x - x[0] * regressors.in_sample_optimism)
        scores -= sum(target.optimism_by_row(x) for target in self.means)
        places = np.arange(len(scores))
        if pairs:
            scores[pairs[0].places] += self.held_out
            places = np.sort(pairs[0].unused if len(pairs[0].unused) >= PAIR_ROWS else pairs[0].places)
        return regressors.sample.rows[places], regressors.level + self.scale * regressors.unit * scores[places]


def plain_regressor(adjustment: Adjustment) -> Any:
    """The model without a target: a user's estimator, or the scorecard of few columns."""
    if adjustment.training.estimator is not None:
        return adjustment.model
    return ScoredRegressor(**adjustment.fields(adjustment.start), bounds=adjustment.training.posterior.bounds)


def enforce_on_numbers(targets: Sequence[Any], training: TrainingSet, model: Any) -> tuple[Any, ModelSummary, Any]:
    """The fields of a ``ConstrainedFit`` for one regressor under all the targets.

    Each target's ``constrain`` adds what it asks to the two lists, and returns the function that writes its account.
    """
    pairs, constraints = list[ClosePairs](), list[Constraint]()
    accounts = [target.constrain(training, pairs, constraints) for target in targets]
    found = refit(training, model, pairs, constraints)
    return found.predictor, JointSummary.of([account(found) for account in accounts]), found.out_of_sample(pairs)


def refit(
    training: TrainingSet, model: Any, pairs: Sequence[ClosePairs], constraints: Sequence[Constraint]
) -> Refitted:
    """The likeliest model that meets every target. Group targets choose its columns, or else the plain model does."""
    whole = Adjustment.of(training, model)
    if not constraints:  # groups get points only from a target on groups
        whole = replace(whole, reads_groups=False)
    few = whole.reduced()
    plain = plain_regressor(few)

    def solve(adjustment: Adjustment, family: Family, start: Floats | None = None) -> Solution:
        regressors = Regressors(adjustment, family)
        found = _meet(plain, regressors, (), constraints)
        change = found.scale * found.x - regressors.plain
        gain_kept = 1 - float(change @ regressors.gram @ change)
        return Solution(adjustment, family, regressors.coefficients(found.x), gain_kept, found)

    held = [few.curves, *[few.effects] * (training.settings.keep_directions is not False)]
    solution = solve(few, few.family.under(*held))
    if groups_bind := solution.details.kept is not None:
        solution = search(whole, solve) or solution
    found = _meet(plain, solution.details.regressors, pairs, constraints) if pairs else solution.details
    is_changed = found.is_changed or solution.adjustment is not few
    by_groups = is_changed and (groups_bind or found.kept is not None)
    return replace(found, is_changed=is_changed, is_changed_by_groups=by_groups)


def _meet(
    plain: Any, regressors: Regressors, pairs: Sequence[ClosePairs], constraints: Sequence[Constraint]
) -> Refitted:
    x, flattened = regressors.plain, []
    for target in pairs:
        flattened.append(target.flatten(regressors, x))
        x = flattened[-1].x
    family = regressors.around(x, sum(one.stiffness for one in flattened))
    start, kept = family.projection[0][:, 0], None
    means = [GroupMeans(constraint, regressors, start) for constraint in constraints]
    x, scale = equalise(regressors, means, family) if means else (start, 1.0)
    if scale < 1 or not np.array_equal(x, start):
        kept = scale * float(np.std(regressors.features @ x) / (np.std(regressors.features @ start) or 1))
    for target, one in zip(pairs, flattened, strict=True):
        if not np.array_equal(x, one.x):
            scale = min(scale, target.scale(regressors, x, one.held_out))
    is_changed = scale < 1 or not np.allclose(x, regressors.plain, rtol=0, atol=1e-9)
    return Refitted(plain, regressors, x, scale, means, kept, flattened[0].held_out if pairs else 0.0, is_changed)
