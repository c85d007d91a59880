"""A measure of unfairness, named or a user's own, applied to decisions on the pool."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.pool import Pool
from fairpick.data.task import Task
from fairpick.errors import FairpickError
from fairpick.metrics.counts import Table, decision_table, gap, rates
from fairpick.metrics.independence import NEED_GOOD_OUTCOME, measure_named
from fairpick.models.logistic import Floats

OPPORTUNITY = "equal_opportunity"

Measure = str | Callable[[Any, Any], float]


@dataclass(frozen=True, eq=False)
class PoolMeasure:
    """Unfairness over the rows of the pool to which ``groups`` gives one, labelled or not.

    For equal opportunity, it gives one only to rows known to have the good outcome.
    """

    measure: Measure
    pool: Pool
    task: Task
    groups: NDArray[np.int16]

    def __post_init__(self) -> None:
        if self.measure in (*NEED_GOOD_OUTCOME, OPPORTUNITY) and self.task.good is None:
            raise FairpickError(f"The measure {self.measure} needs good_outcome: the class that a person would want.")

    @property
    def takes_counts(self) -> bool:
        return isinstance(self.measure, str)

    def of_counts(self, tables: Table) -> Floats:
        """For tables of shape (..., groups, classes)."""
        if self.measure == OPPORTUNITY:
            return np.nan_to_num(gap(rates(tables)[..., self.task.good]))
        return measure_named(self.measure)(tables, self.task.good)

    def of_decisions(self, codes: NDArray[Any]) -> float:
        """For one class code for each row of the pool."""
        if isinstance(self.measure, str):
            table = decision_table(codes, self.groups, self.pool.n_groups, len(self.task.classes))
            return float(self.of_counts(table))
        value = self.measure(self.task.decode(codes[self._grouped]), self._group_names)
        if not isinstance(value, Real) or not np.isfinite(float(value)):
            raise FairpickError(
                f"measure(predictions, groups) must return a finite number, also for constant predictions; got "
                f"{value!r}. The groups are {np.unique(self._group_names).tolist()}."
            )
        return float(value)

    def of_model(self, model: Any) -> float:
        return self.of_decisions(self.pool.apply(model.predict))

    @cached_property
    def _grouped(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.groups >= 0)

    @cached_property
    def _group_names(self) -> NDArray[Any]:
        assert self.pool.grouping is not None
        names = self.pool.grouping.names
        is_numbered = all(name.removeprefix("-").isdecimal() and str(int(name)) == name for name in names)
        by_row = np.array([int(name) for name in names] if is_numbered else names)[self.groups[self._grouped]]
        by_row.flags.writeable = False
        return by_row
