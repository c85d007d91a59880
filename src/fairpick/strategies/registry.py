"""The strategies' names."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import fairpick.strategies
from fairpick.data.pool import Pool
from fairpick.data.task import Task
from fairpick.errors import FairpickError
from fairpick.strategies.base import State, Strategy

# name: (class in fairpick.strategies, its options)
FOR_CLASSES: dict[str, tuple[str, dict[str, Any]]] = {
    "auto": ("BoundaryDesign", {}),
    "random": ("Random", {}),
    "uncertainty": ("Uncertainty", {}),
    "fal": ("FAL", {}),
    "fbc": ("FBC", {}),
    "fal-nested": ("Nested", {}),
    "fal-nested-append": ("Nested", {"append": True}),
    "falcon": ("Falcon", {}),
    "minmax": ("MinMax", {}),
    "decoupled": ("Decoupled", {}),
}
FOR_REGRESSION: dict[str, tuple[str, dict[str, Any]]] = {
    "auto": ("RobustDesign", {}),
    "random": ("Random", {}),
    "amf": ("AMF", {}),
    "committee": ("Committee", {}),
    "greedy": ("Greedy", {}),
    "cluster": ("Cluster", {}),
}


@dataclass(frozen=True)
class Custom:
    """A user's function as a strategy."""

    function: Callable[[State, int], Any]

    def select(self, state: State, n: int) -> Any:
        return self.function(state, n)


def strategy_names(regression: bool) -> list[str]:
    return list(FOR_REGRESSION if regression else FOR_CLASSES)


def resolve(strategy: Any, pool: Pool, task: Task) -> Strategy:
    """The strategy that a name, an object or a function stands for, checked against the pool and the task."""
    kind = "regression" if task.regression else "classes"
    shown = strategy if isinstance(strategy, str) else type(strategy).__name__
    if isinstance(strategy, str):
        named = FOR_REGRESSION if task.regression else FOR_CLASSES
        if strategy not in named:
            raise FairpickError(f"There is no strategy {strategy!r} for {kind}. Choose from {', '.join(named)}.")
        class_name, options = named[strategy]
        strategy = getattr(fairpick.strategies, class_name)(**options)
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
    if getattr(strategy, "needs_dense", False):
        pool.require_dense(f"The strategy {shown}")
    return strategy
