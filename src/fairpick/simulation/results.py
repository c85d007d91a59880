"""A simulation's results, and their means with intervals."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from fairpick.errors import FairpickError
from fairpick.metrics.registry import METRICS, RATE, metric
from fairpick.simulation.config import CONSTANT, CONSTRAINED, EVERY_LABEL, PLAIN, Design
from fairpick.simulation.oracle import LabelledTable

KEYS = ("strategy", "model", "labels")


@dataclass(frozen=True)
class Estimate:
    """A mean over trials, and its 95% interval by Student's t. One trial gives no interval: the ends are NaN."""

    mean: float
    low: float
    high: float
    trials: int

    @classmethod
    def of(cls, values: ArrayLike, lowest: float = -math.inf, highest: float = math.inf) -> "Estimate":
        """From one value a trial; NaN is left out. The interval is cut to the values that are possible."""
        from scipy.special import stdtrit

        known = np.asarray(values, np.float64)
        known = known[~np.isnan(known)]
        mean = float(known.mean()) if len(known) else math.nan
        if len(known) < 2:
            return cls(mean, math.nan, math.nan, len(known))
        margin = float(stdtrit(len(known) - 1, 0.975) * known.std(ddof=1) / math.sqrt(len(known)))
        return cls(mean, max(mean - margin, lowest), min(mean + margin, highest), len(known))


@dataclass(frozen=True, eq=False)
class Simulation:
    """What a simulation found.

    Attributes
    ----------
    results : polars.DataFrame
        A row for each ``trial``, ``strategy``, ``model`` and number of ``labels``, and a column for each measure on
        the test rows. ``labels_used`` is lower if the strategy stopped early. Where there is no model, ``problem``
        says why.
    table : LabelledTable
    design : Design
    small_groups : tuple of str
        Groups that the target found too small to judge, in at least one trial. That trial's gaps leave them out.
    notes : tuple of str
    """

    table: LabelledTable
    design: Design
    results: pl.DataFrame
    small_groups: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def strategies(self) -> list[str]:
        """The strategies' names, without the two baselines."""
        return list(self.design.strategies)

    @property
    def checkpoints(self) -> list[int]:
        """The numbers of labels at which the strategies were measured."""
        return sorted({labels for strategy, _, labels in self._cells if strategy in self.design.strategies})

    @property
    def measures(self) -> list[str]:
        return [name for name in self.results.columns if name not in ("trial", *KEYS, "problem")]

    @property
    def final_model(self) -> str:
        """The model that a campaign would hand over: "constrained" under a target, else "plain"."""
        return PLAIN if self.design.fairness is None else CONSTRAINED

    def values(self, measure: str, strategy: str, model: str | None = None, labels: int | None = None) -> Any:
        """One value a trial, NaN where there is none. By default, of the final model at the whole budget."""
        if measure not in self.measures:
            raise FairpickError(f"There is no measure {measure!r}. Choose from {', '.join(self.measures)}.")
        key = (strategy, model or self.final_model, self.design.budget if labels is None else labels)
        if strategy == CONSTANT:
            key = (strategy, PLAIN, 0)
        elif strategy == EVERY_LABEL:
            key = (*key[:2], self.design.sizes(len(self.table))[0])
        if key not in self._cells:
            raise FairpickError(f"The results hold no {key[1]} model of {strategy!r} at {key[2]} labels.")
        return self._cells[key][measure].cast(pl.Float64).to_numpy()

    def estimate(self, measure: str, strategy: str, model: str | None = None, labels: int | None = None) -> Estimate:
        """The mean of :meth:`values`, with its interval."""
        values = self.values(measure, strategy, model, labels)
        if measure.partition(": ")[0] in METRICS.keys() - {"mean_prediction"}:  # the only one that may be negative
            return Estimate.of(values, 0, math.inf if metric(measure).unit == "label" else 1)
        is_share = measure in ("target_met", "selected_share", "commonest_share") or measure.startswith(RATE)
        return Estimate.of(values, 0, 1) if is_share else Estimate.of(values)

    def difference(
        self, measure: str, strategy: str, other: str, model: str | None = None, labels: int | None = None
    ) -> Estimate:
        """The paired difference, ``strategy`` minus ``other``, which is more precise than comparing intervals."""
        return Estimate.of(self.values(measure, strategy, model, labels) - self.values(measure, other, model, labels))

    def first(self, trials: int) -> "Simulation":
        """The simulation with only its first trials."""
        design = replace(self.design, trials=min(trials, self.design.trials))
        return replace(self, design=design, results=self.results.filter(pl.col("trial") < trials))

    def summary(self) -> pl.DataFrame:
        """A row for each strategy, model, number of labels and measure: ``mean``, ``low``, ``high`` and ``trials``."""
        rows = [
            {**dict(zip(KEYS, key, strict=True)), "measure": measure, **vars(self.estimate(measure, *key))}
            for key in self._cells
            for measure in self.measures
        ]
        return pl.DataFrame(rows).with_columns(pl.col(pl.Float64).fill_nan(None))

    @cached_property
    def _cells(self) -> dict[Any, pl.DataFrame]:
        return self.results.partition_by(KEYS, as_dict=True)

    def __repr__(self) -> str:
        return (
            f"Simulation({self.table.name}: {', '.join(self.strategies)}; "
            f"{self.design.budget:,} labels, {self.design.trials:,} trials)"
        )
