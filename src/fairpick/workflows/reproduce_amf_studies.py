"""The experiments of "Active Approximately Metric-Fair Learning", as designs for a simulation."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from fairpick.data.pool import Pool, Rows
from fairpick.metrics.distances import Ruler
from fairpick.metrics.scan import pair_share, unfair_partners
from fairpick.models.metric_fair import MetricFairRegressor
from fairpick.simulation import Design, Method, Outcome, Simulation
from fairpick.strategies.amf import AMF
from fairpick.workflows.amf_protocol import TEST_SHARE, Setting

STRATEGIES = ["amf", "random", "committee", "greedy", "cluster"]
SHARE, TRAINING_SHARE, RMSE = "unfair_share", "training_unfair_share", "rmse"
QUERIES = 150
PENALTIES = {f"λ = {value:g}": value for value in (0.01, 0.1, 1, 10, 100, 1000)}
RADII = {f"α = {value:g}": value for value in (1.5, 2, 3, 4)}
TOLERANCES = {f"β = {value:g}": value for value in (0.025, 0.05, 0.1, 0.2)}

_CHECKPOINTS = 10
_RIDGE = 1e-3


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
    penalised = {name: Method("random", _estimator(setting, value)) for name, value in PENALTIES.items()}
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
    return pair_share(unfair_partners(Ruler.fit(pool).space(rows), predictions, setting.radius, setting.tolerance))
