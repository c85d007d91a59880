"""What a simulation compares, and under which protocol."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fairpick._validation import check_float, check_int
from fairpick.data.pool import Pool
from fairpick.data.task import Task
from fairpick.errors import FairpickError, notify
from fairpick.learner import ActiveLearner
from fairpick.models.predictors import Predictor
from fairpick.models.settings import ModelSettings
from fairpick.models.training import TrainingSet
from fairpick.simulation.oracle import LabelledTable
from fairpick.strategies.lookahead.objective import Objective
from fairpick.strategies.registry import STRATEGIES, resolve
from fairpick.targets.base import FairnessTarget

PLAIN, CONSTRAINED = "plain", "constrained"
# Two baselines stand among the strategies.
CONSTANT, EVERY_LABEL = "constant", "every label"

MAX_TRIALS = 10_000  # a judgement: more would run for days, and is likelier a typing slip
MAX_TEST_ROWS = 20_000  # enough to place a share within 0.01
_CHECKPOINTS = 6  # a judgement: enough to draw a curve, and each costs a fit
_MOST_COEFFICIENTS = 1000  # a judgement of where FAL's look-ahead would outlast all the other strategies
_LOOKING_AHEAD = ("fal", "fal-nested", "fal-nested-append")


@dataclass(frozen=True)
class Method:
    """A strategy with an estimator of its own, in place of the design's."""

    strategy: Any
    estimator: Any


@dataclass(frozen=True, kw_only=True)
class Design(ModelSettings):
    """The settings of a simulation.

    Attributes
    ----------
    strategies : list or dict
        Names, objects or :class:`Method`; a dict gives each the name to show. By default, all that suit the table.
    fairness : target, list of targets, or None
    question, decision, directions, keep_directions, max_columns
        As for ``ActiveLearner``.
    estimator : scikit-learn estimator or None
    budget : int
        Labels a campaign, starting labels included.
    batch_size : int
    checkpoints : list of int
        The numbers of labels at which models are measured, besides the budget. By default a few, evenly spaced.
    trials : int
    test_share : float
    max_pool_rows : int or None
    start : int or callable
        How many random labels every strategy starts with, or ``(pool labels, generator) -> rows``.
    every_label : bool
        Whether to add the models that the labels of the whole pool give.
    models : dict
        Further models from the same labels: name to ``(learner) -> predictor``.
    measures : dict
        Further measures: name to ``(Outcome) -> float``.
    seed : int
        With the table, ``test_share`` and ``max_pool_rows``, it alone decides each trial's split.
    """

    strategies: Any = None
    fairness: FairnessTarget | None = None
    question: Any = None
    estimator: Any = None
    budget: int = 200
    batch_size: int = 10
    checkpoints: Sequence[int] | None = None
    trials: int = 10
    test_share: float = 0.4
    max_pool_rows: int | None = 10_000
    start: int | Callable[..., Any] = 0
    every_label: bool = True
    models: Mapping[str, Callable[[ActiveLearner], Predictor]] = field(default_factory=dict)
    measures: Mapping[str, Callable[..., float]] = field(default_factory=dict)
    seed: int = 0

    def __post_init__(self) -> None:
        check_int(self.budget, "The budget", 2)
        check_int(self.batch_size, "The batch size", 1)
        check_int(self.seed, "The seed")
        check_float(check_int(self.trials, "The number of trials", 1), "The number of trials", 1, MAX_TRIALS)
        check_float(self.test_share, "The test share", 0, 1, open_ends="low high")
        if self.max_pool_rows is not None:
            check_int(self.max_pool_rows, "The cap on the pool's rows", 10)

    def sizes(self, rows: int) -> tuple[int, int]:
        """How many of a table's rows make a trial's pool, and how many its test rows."""
        test = round(rows * self.test_share)
        if test < 2 or rows - test < 5:
            raise FairpickError(
                f"A test share of {self.test_share:g} splits {rows:,} rows into {rows - test:,} to pick from and "
                f"{test:,} to test on. Choose a share nearer to a half."
            )
        return min(rows - test, self.max_pool_rows or rows), min(test, MAX_TEST_ROWS)

    def settle(self, table: LabelledTable) -> "Design":
        """The design checked against a table, with named strategies, a budget that fits and every checkpoint."""
        budget = min(self.budget, self.sizes(len(table))[0])
        if budget < self.budget:
            notify(f"The pool has only {budget:,} rows, so the budget is {budget:,} labels, not {self.budget:,}.")
        step = self.batch_size * math.ceil(budget / (_CHECKPOINTS * self.batch_size))
        wanted = range(step, budget, step) if self.checkpoints is None else self.checkpoints
        checkpoints = sorted({min(check_int(n, "A checkpoint", 1), budget) for n in wanted} | {budget})
        # Faults of the choices or the estimator show here, before any work.
        learner = learner_for(table.whole, table.task, estimator=self.estimator, **self.choices)
        checked: dict[str, Any] = learner.settings.keywords | {"fairness": _fixed(learner.fairness, table)}
        checked["question"] = learner.question
        return dataclasses.replace(
            self, strategies=self._methods(table), budget=budget, checkpoints=checkpoints, **checked
        )

    @property
    def choices(self) -> dict[str, Any]:
        """The keywords that every learner of the simulation gets."""
        return {"fairness": self.fairness, "question": self.question, **self.keywords}

    def _without_refits(self, names: list[str], task: Task) -> list[str]:
        """Refitting any other estimator for each candidate takes hours, so the user must ask for it by name."""
        refitting = [name for name in names if name in _LOOKING_AHEAD]
        if not refitting or Objective.of(self.estimator, len(task.classes)) is not None:
            return names
        notify(
            "These strategies run only if you name them, since they refit this estimator for every candidate: "
            f"{', '.join(refitting)}."
        )
        return [name for name in names if name not in refitting]

    def _without_slow_fal(self, names: list[str], table: LabelledTable) -> list[str]:
        """FAL looks ahead from every candidate and class, which takes hours with many classes of words."""
        classes, features = len(table.task.classes), table.whole.width
        if "fal" not in names or (1 if classes == 2 else classes) * features <= _MOST_COEFFICIENTS:
            return names
        notify(
            f"The strategy fal runs only if you name it, since it is slow with {features:,} features and {classes} "
            "classes."
        )
        return [name for name in names if name != "fal"]

    def _methods(self, table: LabelledTable) -> dict[str, Method]:
        given = ["auto", "random"] if self.strategies is None and self.question else self.strategies
        if given is None:
            given = [name for name in STRATEGIES[table.task.kind] if _suits(name, table)]
            given = self._without_slow_fal(self._without_refits(given, table.task), table)
        if not isinstance(given, Mapping):
            given = _named(given if isinstance(given, list | tuple) else [given])
        if not given or {CONSTANT, EVERY_LABEL} & set(given):
            raise FairpickError(f"Give at least one strategy, and call none {CONSTANT!r} or {EVERY_LABEL!r}.")
        methods = {str(name): m if isinstance(m, Method) else Method(m, self.estimator) for name, m in given.items()}
        for method in methods.values():
            resolve(method.strategy, table.whole, table.task)
        return methods


def learner_for(pool: Pool, task: Task, **settings: Any) -> ActiveLearner:
    """A learner with no reserve, since the test rows do the audit's job."""
    return ActiveLearner(pool, reserve=0, **task.keywords, **settings)


def _fixed(target: FairnessTarget | None, table: LabelledTable) -> FairnessTarget | None:
    """The target with every number fixed, so that all trials and strategies are held to the same one."""
    everything = TrainingSet(table.whole, table.task, None, np.arange(len(table)), table.labels, table.whole.weights)
    return None if target is None else target.resolved(everything)


def _suits(name: str, table: LabelledTable) -> bool:
    try:
        resolve(name, table.whole, table.task)
    except FairpickError:
        return False
    return True


def _named(strategies: Sequence[Any]) -> dict[str, Any]:
    named = {}
    for number, strategy in enumerate(strategies, 1):
        if isinstance(strategy, str):
            named[strategy] = strategy
        else:
            name = type(strategy).__name__
            is_ambiguous = sum(type(other).__name__ == name for other in strategies) > 1
            named[f"{name} {number}" if is_ambiguous else name] = strategy
    return named
