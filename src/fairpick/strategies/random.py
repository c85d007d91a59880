"""Random labelling, with recorded chances."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fairpick.strategies.base import Picks, State
from fairpick.strategies.draws import candidate_count, draw


@dataclass(frozen=True)
class Random:
    """Rows drawn uniformly, but that copies of one row share a place in a batch. Every label also audits."""

    records_chances: ClassVar[bool] = True

    def select(self, state: State, n: int) -> Picks:
        rows = state.sample(candidate_count(n))
        return draw(state, n, rows, state.pool.take(rows).row_hashes(), np.ones(len(rows)), np.arange(len(rows)))
