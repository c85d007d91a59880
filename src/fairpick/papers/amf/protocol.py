"""The experiments of "Active Approximately Metric-Fair Learning": its settings, and a simulation for each study."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from fairpick.data.pool import Pool, Rows
from fairpick.datasets.dataset import Dataset
from fairpick.datasets.papers import load_covid, load_insurance, load_life_expectancy
from fairpick.datasets.sources import DataDir
from fairpick.metrics.distances import DistanceMetric
from fairpick.metrics.pairwise import pair_share, unfair_partners
from fairpick.models.metric_fair import MetricFairRegressor
from fairpick.papers.baseline import RandomLabelling
from fairpick.simulation import Design, Method, Outcome, Simulation
from fairpick.simulation.oracle import AS_PUBLISHED, LabelledTable
from fairpick.strategies.amf import AMF
from fairpick.targets.metric_fairness import MetricFairness

SPLITS = 20  # the paper's
TEST_SHARE = 0.25  # the paper's
MAX_SHARE = 0.001  # the paper names no ε; this is ours

STRATEGIES = {
    "amf": "amf",
    "random": RandomLabelling(),
    "committee": "committee",
    "greedy": "greedy",
    "cluster": "cluster",
}
SHARE, TRAINING_SHARE, RMSE = "unfair_share", "training_unfair_share", "rmse"
QUERIES = 150  # a judgement: several times the number of features
PENALTIES = {f"λ = {value:g}": value for value in (0.01, 0.1, 1, 10, 100, 1000)}
RADII = {f"α = {value:g}": value for value in (1.5, 2, 3, 4)}
TOLERANCES = {f"β = {value:g}": value for value in (0.025, 0.05, 0.1, 0.2)}

_CHECKPOINTS = 10  # a judgement: enough points to draw a curve
_RIDGE = 1e-3  # the default of MetricFairRegressor; the paper has none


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
    settling_splits: int = SPLITS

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


INSURANCE = Setting("Insurance", load_insurance, 1e-4, 2, 0.1, 1, 1, 100, 1e-4, settling_splits=200)
LIFE = Setting("Life", load_life_expectancy, 0.01, 10, 0.2, 1, 5, 400, 1e-9)
COVID = Setting("COVID", load_covid, 100, 1.5, 0.001, 0.1, 0.5, 200, 1e-2, start_a_feature=2, settling_splits=60)


@dataclass(frozen=True)
class Study:
    """One table's results: with the paper's two models, and with ``auto`` under the target."""

    setting: Setting
    linear: Simulation
    fourier: Simulation
    default: Simulation

    @property
    def models(self) -> dict[str, Simulation]:
        return {"linear": self.linear, "Fourier": self.fourier}

    def first(self, trials: int) -> "Study":
        return Study(self.setting, *(each.first(trials) for each in (self.linear, self.fourier, self.default)))


def designs(setting: Setting, width: int, queries: int, **options: Any) -> list[Design]:
    """Those of a :class:`Study`, in its order."""
    # The Fourier features' slopes shrink with gamma, so the same small ridge must shrink with it.
    fourier = _estimator(setting, setting.fourier_penalty).set_params(
        n_fourier=setting.n_fourier, gamma=setting.gamma, ridge=2 * setting.gamma * _RIDGE
    )
    linear = _linear(setting, width, queries, STRATEGIES, **options)
    first = setting.n_fourier // 2
    return [
        linear,
        _design(setting, first, queries, strategies=STRATEGIES, estimator=fourier, batch_size=15, **options),
        Design(
            strategies=["auto"],
            fairness=setting.target,
            budget=linear.budget,
            checkpoints=linear.checkpoints,
            test_share=TEST_SHARE,
            every_label=False,
            **options,
        ),
    ]


def sensitivity_designs(setting: Setting, width: int, queries: int, **options: Any) -> list[Design]:
    """Figure 2: the penalty, on random labels; then the radius and the tolerance with which rows are picked."""
    penalised = {name: Method(RandomLabelling(), _estimator(setting, value)) for name, value in PENALTIES.items()}
    picking = {name: AMF(radius=value) for name, value in RADII.items()}
    picking |= {name: AMF(tolerance=value) for name, value in TOLERANCES.items()}
    return [
        _design(setting, 2 * width, 0, strategies=penalised, **options),
        _linear(setting, width, queries, picking, **options),
    ]


def _linear(setting: Setting, width: int, queries: int, strategies: Any, **options: Any) -> Design:
    start, estimator = setting.start_a_feature * width, _estimator(setting, setting.penalty)
    return _design(setting, start, queries, strategies=strategies, estimator=estimator, batch_size=3, **options)


def _estimator(setting: Setting, penalty: float) -> MetricFairRegressor:
    return MetricFairRegressor(radius=setting.radius, tolerance=setting.tolerance, penalty=penalty, ridge=_RIDGE)


def _design(setting: Setting, start: int, queries: int, **options: Any) -> Design:
    """The paper's learner has no target on the pool, so its unfair share is a measure of its own."""
    measures = {SHARE: partial(_test_share, setting)}
    if not queries:
        measures[TRAINING_SHARE] = partial(_training_share, setting)
    return Design(
        start=start,
        budget=start + queries,
        checkpoints=range(start, start + queries, max(1, queries // _CHECKPOINTS)),
        test_share=TEST_SHARE,
        every_label=False,
        measures=measures,
        **options,
    )


def _test_share(setting: Setting, outcome: Outcome) -> float:
    test = outcome.split.test
    return _share(setting, test, test.sample(len(test)), outcome)


def _training_share(setting: Setting, outcome: Outcome) -> float:
    return _share(setting, outcome.split.pool, outcome.split.start, outcome)


def _share(setting: Setting, pool: Pool, rows: Rows, outcome: Outcome) -> float:
    predictions = outcome.predictor.predict(pool.take(rows))
    return pair_share(
        unfair_partners(DistanceMetric.fit(pool).space(rows), predictions, setting.radius, setting.tolerance)
    )
