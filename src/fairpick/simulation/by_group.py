"""Further measures of a simulation, for its report's account of the groups."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fairpick.simulation.oracle import LabelledTable
from fairpick.simulation.scoring import Outcome, small_groups
from fairpick.targets.partition import partition

BY_GROUP = ("mean_prediction: ", "rmse: ")  # in the results, each followed by a group's name
SMALL_GROUPS = "small_groups"


def group_measures(table: LabelledTable, has_target: bool) -> dict[str, Callable[[Outcome], float]]:
    """Each group's regression figures, and among many groups how many a trial leaves out."""
    names = partition(table.whole).names
    measures: dict[str, Callable[[Outcome], float]] = {}
    if has_target and len(names) > 2:
        measures[SMALL_GROUPS] = _count_small
    if table.task.regression:
        for prefix, is_error in zip(BY_GROUP, (False, True), strict=True):
            measures |= {prefix + name: partial(_in_group, is_error, name) for name in names}
    return measures


def _count_small(outcome: Outcome) -> float:
    return len(small_groups(outcome.split))


def _in_group(is_error: bool, name: str, outcome: Outcome) -> float:
    """One group's RMSE, or its mean prediction."""
    split = outcome.split
    groups = partition(split.pool)
    if name not in groups.names:  # too small in this trial's pool to be shown by itself
        return np.nan
    values = (outcome.predictions - split.test_labels) ** 2 if is_error else outcome.predictions
    mean = outcome.mean(values, groups.codes(split.test.groups) == groups.names.index(name))
    return np.sqrt(mean) if is_error else mean
