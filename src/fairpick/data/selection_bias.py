"""Whether the rows whose labels were known at the start differ from the others, as approved applicants do."""

from collections.abc import Collection

import numpy as np

from fairpick.data.block import Block
from fairpick.data.pool import Pool
from fairpick.data.schema import sample_rows
from fairpick.formatting import listed

_ROWS = 2000  # of each kind: a standardised difference is then known to about 0.03
_MATERIAL = 0.25  # the standardised difference beyond which regression adjustment is not trusted (Stuart, 2010)
_FALSE_ALARMS = 0.01  # over all columns; a judgement: random labels should seldom get the notice
_NAMED = 3  # a judgement: more columns would bury the advice


def selection_notes(pool: Pool, known: Collection[int]) -> list[str]:
    """A warning, if the mean of some number, or the share of some level or group, differs plainly between the two."""
    if not 0 < len(known) < len(pool):
        return []
    from scipy.special import stdtrit

    is_known, features = np.zeros(len(pool), bool), []
    is_known[list(known)] = True
    for rows in map(np.flatnonzero, (is_known, ~is_known)):
        rows = rows[pool.one_a_person(rows)]
        block = pool.take(rows := rows[sample_rows(len(rows), _ROWS)])
        tabular = Block(block.numbers, block.codes, block.levels).dense()
        features.append(np.hstack([tabular, pool.groups[rows, None] == np.arange(pool.n_groups)]))
    names = pool.encoder.sources[: tabular.shape[1]]
    names += [" and ".join(pool.grouping.columns)] * pool.n_groups if pool.grouping else []
    (first, second), spread = features, np.vstack(features).std(axis=0)
    differences = np.abs(first.mean(axis=0) - second.mean(axis=0)) / spread.clip(1e-9)
    # Bonferroni's correction. The smaller sample gives the degrees of freedom, so a handful of rows raises no alarm.
    t = stdtrit(min(len(first), len(second)), 1 - _FALSE_ALARMS / 2 / max(len(names), 1))
    limit = max(_MATERIAL, t * np.sqrt(1 / len(first) + 1 / len(second)))
    unlike = list(dict.fromkeys(repr(names[i]) for i in np.argsort(-differences) if differences[i] > limit))
    warning = (
        f"The rows that came with a label differ from the others, most of all in {listed(unlike[:_NAMED])}. They "
        "may be only those that an earlier rule approved, so their labels alone cannot show how the model does on "
        "everyone. The labels that a campaign asks for are drawn from the other rows, and its audit covers both."
    )
    return [warning] if unlike else []
