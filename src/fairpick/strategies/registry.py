"""The strategies by name. The package's exports follow from this table."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fairpick.data.pool import Pool
from fairpick.data.task import Task
from fairpick.errors import FairpickError
from fairpick.estimation.multiframe import records_chances
from fairpick.strategies.base import State, Strategy

# By the kind of task, each name's module, class and options.
STRATEGIES: dict[str, dict[str, tuple[str, str, dict[str, Any]]]] = {
    "classes": {
        "auto": ("importance", "ImportanceSampling", {}),
        "random": ("random", "Random", {}),
        "uncertainty": ("uncertainty", "Uncertainty", {}),
        "fal": ("fal", "FAL", {}),
        "fbc": ("fbc", "FBC", {}),
        "fal-nested": ("nested", "Nested", {}),
        "fal-nested-append": ("nested", "Nested", {"append": True}),
        "falcon": ("falcon", "Falcon", {}),
        "minmax": ("minmax", "MinMax", {}),
        "decoupled": ("decoupled", "Decoupled", {}),
    },
    "regression": {
        "auto": ("importance", "ImportanceSampling", {}),
        "random": ("random", "Random", {}),
        "amf": ("amf", "AMF", {}),
        "committee": ("committee", "Committee", {}),
        "greedy": ("greedy", "Greedy", {}),
        "cluster": ("cluster", "Cluster", {}),
    },
}
EXPORTS = {module: [name] for named in STRATEGIES.values() for module, name, _ in named.values()}


@dataclass(frozen=True)
class Custom:
    """A user's function as a strategy."""

    function: Callable[[State, int], Any]

    def select(self, state: State, n: int) -> Any:
        return self.function(state, n)


def resolve(strategy: Any, pool: Pool, task: Task) -> Strategy:
    """The strategy that a name, an object or a function stands for, checked against the pool and the task."""
    kind = task.kind
    shown = strategy if isinstance(strategy, str) else type(strategy).__name__
    if isinstance(strategy, str):
        named = STRATEGIES[kind]
        if strategy not in named:
            raise FairpickError(f"There is no strategy {strategy!r} for {kind}. Choose from {', '.join(named)}.")
        module, class_name, options = named[strategy]
        strategy = getattr(importlib.import_module(f"fairpick.strategies.{module}"), class_name)(**options)
    elif callable(strategy) and not isinstance(strategy, type) and not hasattr(strategy, "select"):
        strategy = Custom(strategy)
    if isinstance(strategy, type) or not callable(getattr(strategy, "select", None)):
        raise FairpickError(
            f"strategy must be a name, a function of (state, n), or an object with a method select(state, n); "
            f"got {strategy!r}."
        )
    if getattr(strategy, "task", kind) != kind:
        raise FairpickError(f"The strategy {shown} is for {strategy.task}, not for {kind}.")
    if getattr(strategy, "needs_groups", False) and pool.grouping is None:
        raise FairpickError(f"The strategy {shown} compares groups: name the sensitive column (--sensitive).")
    is_built_in = type(strategy).__module__.startswith("fairpick.") and not isinstance(strategy, Custom)
    if pool.weights is not None and is_built_in and not records_chances(strategy):
        raise FairpickError(f"The strategy {shown} cannot allow for the rows' weights. Choose auto or random.")
    if getattr(strategy, "needs_dense", False):
        pool.require_dense(f"The strategy {shown}")
    return strategy
