"""One trial's division of the table, which every strategy shares."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick._validation import check_int, positions
from fairpick.data.groups import NO_GROUP
from fairpick.data.pool import Pool, Rows
from fairpick.data.task import Task
from fairpick.errors import FairpickError
from fairpick.estimation.clusters import among
from fairpick.metrics import pairwise
from fairpick.metrics.distances import Space
from fairpick.models.decision.rules import DecisionRule, FewestErrors, rule_or_default
from fairpick.simulation.config import Design
from fairpick.simulation.oracle import LabelledTable
from fairpick.targets.base import FairnessTarget
from fairpick.targets.metric_fairness import pair_rule


@dataclass(frozen=True, eq=False)
class Split:
    """A pool to pick from, and test rows that play no part in training or in the encoding.

    Attributes
    ----------
    trial, seed : int
    task : Task
    pool, test : Pool
    pool_labels, test_labels : array
        Class codes or numbers.
    start : int array
        The pool rows whose labels every strategy starts with.
    fairness : target or None
    decision : DecisionRule
    """

    trial: int
    seed: int
    task: Task
    pool: Pool
    test: Pool
    pool_labels: NDArray[Any]
    test_labels: NDArray[Any]
    start: Rows
    fairness: FairnessTarget | None
    decision: DecisionRule = field(default_factory=FewestErrors)

    @classmethod
    def draw(cls, table: LabelledTable, design: Design, trial: int) -> "Split":
        """A random split by person, except that the pool gets at least one row of every class and every group."""
        rng = np.random.default_rng([design.seed, trial])
        order, people = rng.permutation(len(table)), table.whole.people
        if people is not None:
            order = order[np.argsort(rng.permutation(len(table))[people[order]], kind="stable")]
        kinds = [table.whole.groups] if table.task.regression else [table.whole.groups, table.labels]
        firsts = np.unique(np.concatenate([np.unique(kind[order], return_index=True)[1] for kind in kinds]))
        order = np.concatenate([order[firsts], np.delete(order, firsts)])
        pool_size, test_size = design.sizes(len(table))
        # Shuffled again, since some strategies break ties by position.
        pool_rows, test_rows = rng.permutation(order[:pool_size]), order[-test_size:]
        if people is not None:
            test_rows = test_rows[~np.isin(people[test_rows], people[pool_rows])]
            if not len(test_rows):
                raise FairpickError("The table has too few people to hold some out. Check the column for --person.")

        pool, new = table.pool_of(pool_rows), table.whole.raw(test_rows)
        groups = np.full(len(new), NO_GROUP, np.int16) if pool.grouping is None else pool.grouping.codes(new)
        test = Pool(pool.encoder, pool.grouping, groups, pool.encoder.encode(new), new.__getitem__)
        test.given_weights = among(table.whole.weights, test_rows)
        labels, seed = table.labels[pool_rows], int(rng.integers(2**32))
        start = _starting_rows(design, labels, rng)
        held_out, rule = table.labels[test_rows], rule_or_default(design.decision)
        return cls(trial, seed, table.task, pool, test, labels, held_out, start, design.fairness, rule)

    @property
    def pair_rule(self) -> Any:
        """The one of the targets that judges pairs."""
        return pair_rule(self.fairness)

    @cached_property
    def pairs(self) -> tuple[Space, float]:
        """Under metric fairness: the first test rows, placed by its distance, and their share of close pairs."""
        target = self.pair_rule
        space = target.ruler(self.pool).place(self.test.raw(np.arange(min(len(self.test), pairwise.PAIR_ROWS))))
        weights = pairwise.pair_weights(self.test.weights, slice(len(space)))
        return space, pairwise.pair_share(pairwise.close_partners(space, target.radius, weights))


def _starting_rows(design: Design, labels: NDArray[Any], rng: np.random.Generator) -> Rows:
    if callable(design.start):
        rows = np.unique(np.array(positions(design.start(labels, rng), len(labels)), np.intp))
    else:
        rows = rng.permutation(len(labels))[: check_int(design.start, "start")]
    if len(rows) > design.budget:
        raise FairpickError(f"There are {len(rows):,} starting labels, but the budget is only {design.budget:,}.")
    return rows
