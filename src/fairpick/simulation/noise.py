"""How finely one trial's test rows can measure a gap between groups."""

import math

import numpy as np

from fairpick.metrics.counts import decision_table
from fairpick.simulation.results import Simulation


def gap_noise(simulation: Simulation, measure: str, strategy: str) -> float:
    """Roughly, the 95% margin of a gap between the two judged groups that have fewest test rows behind their rates."""
    table, grouping = simulation.table, simulation.table.whole.grouping
    judged = [name not in simulation.small_groups for name in (grouping.names if grouping else ())]
    if sum(judged) < 2:
        return math.nan
    counts = decision_table(table.labels, table.whole.groups, len(judged), len(table.task.classes))[judged]
    rows = counts * simulation.design.sizes(len(table))[1] / len(table)
    rate = 0.5  # within a true class the rate is not recorded, and a half is the worst case
    if measure == "parity_gap":
        rows, rate = rows.sum(axis=1, keepdims=True), simulation.estimate("commonest_share", strategy).mean
    elif measure == "opportunity_gap":
        rows = rows[:, table.task.good, None]
    fewest = np.sort(np.maximum(rows, 1), axis=0)[:2]
    return min(1.96 * math.sqrt(rate * (1 - rate) * (1 / fewest).sum(axis=0).max()), 1)
