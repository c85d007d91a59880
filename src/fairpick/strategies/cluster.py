"""The clustering baseline of "Active Approximately Metric-Fair Learning" (Cao and Lan, 2022)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fairpick._validation import check_float
from fairpick.data.pool import Rows
from fairpick.metrics.distances import Points
from fairpick.strategies.base import State
from fairpick.strategies.batch import placed, top_k
from fairpick.strategies.greedy import IGSScores

_LEAST_SHORTLIST = 10  # the paper's


@dataclass(frozen=True)
class Cluster:
    """Of the rows that :class:`Greedy` scores highest, the one nearest each k-means centre.

    Parameters
    ----------
    breadth : float
        How many rows are clustered for each one picked, and never fewer than 10. The paper picks 3 of 10.
    """

    task: ClassVar[str] = "regression"
    breadth: float = 10 / 3

    def __post_init__(self) -> None:
        check_float(self.breadth, "breadth", 1, np.inf, open_ends="high")

    def select(self, state: State, n: int) -> Rows:
        from sklearn.cluster import KMeans

        size = min(max(round(self.breadth * n), _LEAST_SHORTLIST), len(state.candidates))
        igs, reach = IGSScores(state), 4 * size
        while True:  # further down only if the best rows are copies of each other
            top = igs.best(reach)
            shortlist = top_k(state, state.candidates[top], igs.scores[top], size)
            distinct = len(np.unique(state.pool.take(shortlist).row_hashes()))
            if distinct == size or reach >= len(state.candidates):
                break
            reach *= 8
        if distinct <= n:
            return shortlist[:n]
        points = placed(state.pool, shortlist[:distinct])
        clusters = KMeans(n, n_init=1, random_state=int(state.rng.integers(2**31))).fit(points)
        picked: list[int] = []
        for distances in Points(clusters.cluster_centers_).squared_distances(Points(points)):
            distances[picked] = np.inf
            picked.append(int(distances.argmin()))
        return shortlist[picked]
