"""The pool rows on which a group target is enforced."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.data.pool import Pool, Rows
from fairpick.data.schema import sample_rows
from fairpick.models.logistic import Floats
from fairpick.models.training import TrainingSet
from fairpick.targets._group.membership import GroupProxyModel, fit_group_proxy, group_indicators

MAX_ROWS = 200_000
_MEMBERSHIP_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class StratifiedSample:
    """The whole pool or, past a size, a sample in which small groups stay whole.

    Attributes
    ----------
    rows, block, groups
        Positions in the pool, features and group codes.
    weights : array of shape (rows,)
        Each row's share of the pool.
    membership : GroupProxyModel or None
        None if the model may read the true groups.
    chances, group_proba_out_of_sample : arrays of shape (groups, rows)
        Each row's estimated group, and the estimate had its person not helped to fit ``membership``.
    """

    rows: Rows
    block: Block
    groups: NDArray[np.int16]
    weights: Floats
    membership: GroupProxyModel | None
    chances: Floats
    group_proba_out_of_sample: Floats

    @property
    def tells_groups(self) -> bool:
        """Whether the estimated groups of new rows beat the groups' shares, by log loss."""
        rows = np.flatnonzero(self.groups >= 0)
        groups, weights = self.groups[rows], self.weights[rows]
        shares = np.bincount(groups, weights) / weights.sum()
        return bool(weights @ np.log(self.group_proba_out_of_sample[groups, rows] / shares[groups]) > 0)


def stratified_sample(training: TrainingSet, size: int = MAX_ROWS) -> StratifiedSample:
    return training.cached(("view", size), lambda: _build(training.pool, size))


def _build(pool: Pool, size: int) -> StratifiedSample:
    rows, weights = _stratified(pool.groups, size)
    block, groups = pool.take(rows), pool.groups[rows]
    if pool.sensitive_at_prediction:
        chances = group_indicators(groups, pool.n_groups)
        return StratifiedSample(rows, block, groups, weights, None, chances, chances)
    part, part_weights = _stratified(groups, _MEMBERSHIP_ROWS)
    people = part if pool.people is None else pool.people[rows[part]]
    membership, part_shifts = fit_group_proxy(
        block[part], groups[part], pool.n_groups, weights[part] * part_weights, np.bincount(people)[people]
    )
    shifts = np.zeros((pool.n_groups, len(rows)))
    shifts[:, part] = part_shifts
    return StratifiedSample(
        rows, block, groups, weights, membership, membership.chances(block), membership.chances(block, shifts)
    )


def _stratified(groups: NDArray[np.int16], size: int) -> tuple[Rows, Floats]:
    """About ``size`` positions at most, the largest groups cut down first, and the share that each stands for."""
    counts = np.bincount(groups + 1)
    caps = np.unique(np.geomspace(1, size, 200).astype(int))
    fitting = caps[np.minimum(counts, caps[:, None]).sum(axis=1) <= size]
    cap = len(groups) if len(groups) <= size else fitting.max(initial=1)
    members = (np.flatnonzero(groups == group - 1) for group in np.flatnonzero(counts))
    rows = np.sort(np.concatenate([of_group[sample_rows(len(of_group), cap)] for of_group in members]))
    return rows, np.maximum(counts / cap, 1)[groups[rows] + 1] / len(groups)
