"""What an audit is made from."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.audit.clusters import People, among
from fairpick.audit.intervals import ByGroup, Interval
from fairpick.audit.sample import Sample
from fairpick.data.groups import Grouping
from fairpick.data.pool import Pool, Rows, sample_rows
from fairpick.data.task import Task
from fairpick.models.logistic import Floats
from fairpick.targets.metric import MetricFairness

Members = tuple[int, ...]  # the codes of the groups that are taken together; () is everyone, ungrouped rows too

_RESERVE_ROWS = 20_000  # enough that the labels, not these, limit the precision


@dataclass(frozen=True, eq=False)
class Scored:
    """Some rows as the audited model sees them.

    Attributes
    ----------
    rows : int array
    groups : int array
    people : int array or None
        Each row's person, if people repeat.
    predicted : array
        Class codes or numbers.
    guess : array or None
        A model's probabilities or numbers for the true label, which no audit label went into.
    plain : array or None
        The predictions of the model without the target, if there is one.
    """

    rows: Rows
    groups: NDArray[np.int16]
    people: People
    predicted: NDArray[Any]
    guess: Floats | None = None
    plain: NDArray[Any] | None = None

    @classmethod
    def of(
        cls, pool: Pool, rows: Rows, predicted: NDArray[Any], guess: Floats | None = None, plain: Any = None
    ) -> "Scored":
        return cls(rows, pool.groups[rows], among(pool.people, rows), predicted, guess, plain)

    def within(self, members: Members) -> NDArray[np.bool_]:
        if len(members) == 1:
            return self.groups == members[0]
        return np.isin(self.groups, members) if members else np.ones(len(self.rows), bool)


@dataclass(frozen=True, eq=False)
class Evidence:
    """A model's predictions, and the labels to judge them by.

    Attributes
    ----------
    pool : Pool
    task : Task
    target : Target or None
    closeness : MetricFairness or None
        For regression, the radius and the tolerance by which pairs are judged, even if they are no target.
    on_pool : array of shape (pool rows,)
        The model's actual predictions.
    as_new : Scored
        The rows whose predictions are like those of new rows. They give the figures that need no labels.
    reserve : Scored
        The reserve, or of a large one a uniform sample.
    sampled : Scored
        The rows of ``sample``.
    sample : Sample
    caution : float
        A factor on the width of intervals from ``as_new``; see :func:`caution_for`.
    misfits : array
        For regression, the errors on the training rows. They show how heavy the tails are, and nothing else.
    uneven_skipping : str or None
        In plain words, if labellers skipped one group more than chance explains.
    """

    pool: Pool
    task: Task
    target: Any
    closeness: MetricFairness | None
    on_pool: NDArray[Any]
    as_new: Scored
    reserve: Scored
    sampled: Scored
    sample: Sample
    caution: float = 1.0
    misfits: Floats = field(default_factory=lambda: np.zeros(0))
    uneven_skipping: str | None = None

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        """The pool's rows in each group, and last those in none."""
        return np.roll(np.bincount(self.pool.groups + 1, minlength=self.pool.n_groups + 1), -1)

    @cached_property
    def group_weights(self) -> Floats:
        """How many pool rows a row of ``as_new`` stands for, in the order of :attr:`sizes`."""
        taken = np.roll(np.bincount(self.as_new.groups + 1, minlength=self.pool.n_groups + 1), -1)
        return self.sizes / np.maximum(taken, 1)

    def without_target(self) -> "Evidence | None":
        """The same labels as evidence on the plain model. Only its figures that need labels are meaningful."""
        if self.reserve.plain is None or self.sampled.plain is None:
            return None
        reserve = replace(self.reserve, predicted=self.reserve.plain)
        return replace(self, reserve=reserve, sampled=replace(self.sampled, predicted=self.sampled.plain))

    def stands_for(self, chosen: NDArray[np.bool_]) -> bool:
        """Whether the chosen rows of the sample speak for their like. Rows that nobody drew at random do not."""
        return bool((chosen & self.sample.answered & (self.sample.drawn | self.sample.is_census)).any())


def reserve_rows(reserved: NDArray[np.bool_]) -> Rows:
    """The rows for :attr:`Evidence.reserve`."""
    rows = np.flatnonzero(reserved)
    return rows[sample_rows(len(rows), _RESERVE_ROWS)]


def each_group(groups: Sequence[Members], figure: Callable[..., Interval], *options: Any) -> ByGroup:
    """``figure(*options, members, z)`` for each of the groups."""
    return cache(lambda z: [figure(*options, members, z) for members in groups])


def by_column(grouping: Grouping) -> dict[str, dict[str, Members]]:
    """For each sensitive column, the groups that share each of its values."""
    found: dict[str, dict[str, Members]] = {column: {} for column in grouping.columns}
    for code, group in enumerate(grouping.groups):
        for values, value in zip(found.values(), group, strict=True):
            values[value] = (*values.get(value, ()), code)
    return found


def caution_for(trained_share: float) -> float:
    """How much wider than the textbook's an interval must be, if it needs no labels and uses the whole pool.

    A training row is not quite new even when cross-validated: it was picked for the model's sake, and has moved the
    model. Counting its variance three times restores the coverage on small pools.
    """
    return math.sqrt(1 + 2 * trained_share)
