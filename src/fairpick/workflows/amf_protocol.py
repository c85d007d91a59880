"""The tables and settings of "Active Approximately Metric-Fair Learning" (Cao and Lan, 2022), section 6."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from fairpick.datasets.dataset import Dataset
from fairpick.datasets.papers import load_covid, load_insurance, load_life_expectancy
from fairpick.datasets.sources import DataDir
from fairpick.simulation.table import AS_PUBLISHED, LabelledTable
from fairpick.targets.metric import MetricFairness

TEST_SHARE = 0.25
MAX_SHARE = 0.001  # the paper names no ε; this is ours


@dataclass(frozen=True)
class Setting:
    """One table's numbers. ``penalty`` is λ for the linear model, and ``fourier_penalty`` for the other."""

    name: str
    load: Callable[[DataDir], Dataset]
    label_factor: float
    radius: float
    tolerance: float
    penalty: float
    fourier_penalty: float
    n_fourier: int
    gamma: float
    start_a_feature: int = 1

    @property
    def target(self) -> MetricFairness:
        return MetricFairness(self.radius, self.tolerance, MAX_SHARE)

    def table(self, data_dir: DataDir) -> LabelledTable:
        """Labels rescaled, a 0/1 column for each level but the first, and the mean for a missing number.

        The sensitive column is a feature like any other. Each split then standardises every column on its pool.
        """
        dataset = self.load(data_dir)
        columns = [(dataset.labels * self.label_factor).alias(dataset.target)]
        for column in dataset.pool.iter_columns():
            if column.dtype.is_numeric():
                columns.append(column.cast(pl.Float64).fill_null(strategy="mean"))
            else:
                levels = column.unique().sort()[1:]
                columns += [(column == level).cast(pl.Float64).alias(f"{column.name} {level}") for level in levels]
        table = Dataset(self.name, pl.DataFrame(columns), dataset.target, [], credit=dataset.credit)
        return LabelledTable.of(table, **AS_PUBLISHED)


INSURANCE = Setting("Insurance", load_insurance, 1e-4, 2, 0.1, 1, 1, 100, 1e-4)
LIFE = Setting("Life", load_life_expectancy, 0.01, 10, 0.2, 1, 5, 400, 1e-9)
COVID = Setting("COVID", load_covid, 100, 1.5, 0.001, 0.1, 0.5, 200, 1e-2, start_a_feature=2)
