"""Further measures of a simulation, from which its report describes the groups."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fairpick.data.pool import Pool
from fairpick.simulation.oracle import LabelledTable
from fairpick.simulation.scoring import Outcome, compared_in
from fairpick.targets.base import FairnessTarget, bounds_of
from fairpick.targets.partition import partition

BY_GROUP = ("mean_prediction: ", "rmse: ")  # in the results, each followed by a group's name
SMALL_GROUPS = "small_groups"


def group_measures(table: LabelledTable, target: FairnessTarget | None) -> dict[str, Callable[[Outcome], float]]:
    """Each group's regression figures, and among many groups how many a trial leaves out."""
    names = partition(table.whole).names
    measures: dict[str, Callable[[Outcome], float]] = {}
    if (total := count_groups(table.whole, target)) > 2:
        measures[SMALL_GROUPS] = partial(_count_small, total)
    if table.task.regression:
        for prefix, is_error in zip(BY_GROUP, (False, True), strict=True):
            measures |= {prefix + name: partial(_in_group, is_error, name) for name in names}
    return measures


def count_groups(pool: Pool, target: FairnessTarget | None) -> int:
    """How many groups the target would compare if none were too small."""
    return sum(partition(pool, over).unpooled for over in {bound.over for bound in bounds_of(target)})


def _count_small(total: int, outcome: Outcome) -> float:
    overs = {bound.over for bound in bounds_of(outcome.split.fairness)}
    return total - sum(compared_in(outcome.split, over).sum() for over in overs)


def _in_group(is_error: bool, name: str, outcome: Outcome) -> float:
    """One group's RMSE, or its mean prediction."""
    split = outcome.split
    groups = partition(split.pool)
    if name not in groups.names:  # too small in this trial's pool to be shown by itself
        return np.nan
    values = (outcome.predictions - split.test_labels) ** 2 if is_error else outcome.predictions
    mean = outcome.mean(values, groups.codes(split.test.groups) == groups.names.index(name))
    return np.sqrt(mean) if is_error else mean
