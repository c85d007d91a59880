"""Decision rules: how scores become classes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fairpick._validation import check_float
from fairpick.data.task import Task
from fairpick.errors import FairpickError
from fairpick.history import Label
from fairpick.models.decision.aims import Aim, MeanCost, Precision, RootMeanSquaredError
from fairpick.models.decision.thresholds import Rule
from fairpick.models.logistic import Floats


class DecisionRule(ABC):
    """How scores become classes. A subclass needs ``describe`` and ``threshold``, and usually ``aim``."""

    @abstractmethod
    def describe(self) -> str:
        """The rule in plain words, without a full stop."""

    @abstractmethod
    def threshold(self, task: Task) -> Rule:
        """The cost of missing each class, which defines the loss, and the share of the pool that each may get."""

    def aim(self, task: Task) -> Aim:
        """The figure that audits, simulations and reports judge the model by."""
        return RootMeanSquaredError() if task.regression else Aim()

    def featured(self, task: Task) -> int:
        """The code of the class whose precision and recall a simulation reports."""
        return task.featured

    def validate(self, task: Task) -> "DecisionRule":
        """Raise if the rule does not suit the task. Return the rule with its classes spelled as the task has them."""
        return self

    def fitted_threshold(self, task: Task, own_costs: Floats, prevalence: Floats | None) -> Rule:
        """The threshold for one fitted model.

        ``own_costs`` reproduce the model's own threshold. ``prevalence`` is its estimate of each class's share of the
        pool, or None for an estimator with a tuned threshold or without probabilities.
        """
        return self.threshold(task)

    def describe_raised(self, label: Label, share: float) -> str:
        """The account's note on a class that was raised to the least share that the rule allows."""
        return (
            f"Class {label!r} would rarely be predicted, so its threshold was lowered until {share:.1%} of rows get it."
        )

    def controls(self) -> dict[str, Any]:
        """The rule's values for the controls on the owner's page."""
        return {}


@dataclass(frozen=True)
class FewestErrors(DecisionRule):
    """The default rule, which users see as ``decision=None``. It keeps a rare class from going to nobody."""

    def describe(self) -> str:
        return "the fewest errors"

    def threshold(self, task: Task) -> Rule:
        return Rule.least_cost(np.ones(len(task.classes)))

    def fitted_threshold(self, task: Task, own_costs: Floats, prevalence: Floats | None) -> Rule:
        return replace(self.threshold(task) if prevalence is None else Rule.fewest_errors(prevalence), costs=own_costs)

    def describe_raised(self, label: Label, share: float) -> str:
        return (
            f"{super().describe_raised(label, share)} That is at least half of its estimated prevalence. To choose the "
            "threshold yourself, set a rate or costs."
        )


@dataclass(frozen=True)
class Rate(DecisionRule):
    """Give one class to a fixed share of people: those with the highest scores.

    The threshold is fixed on the pool, so a row's decision never depends on its batch.

    Parameters
    ----------
    share : float
    of : class
        By default the good outcome.
    """

    share: float
    of: Label | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "share", check_float(self.share, "A rate", 0, 1, open_ends="low high"))

    def validate(self, task: Task) -> "Rate":
        if (of := task.good_outcome if self.of is None else self.of) is None:
            raise FairpickError("Say which class the rate is of, as in Rate(0.1, of='yes') or --rate 'yes=0.1'.")
        return Rate(self.share, task.label(of, "The rate's class"))

    def describe(self) -> str:
        return f"{self.of} for the {100 * self.share:g}% whose scores favour it most"

    def threshold(self, task: Task) -> Rule:
        return Rule.at_rate(self.share, self.featured(task), len(task.classes))

    def aim(self, task: Task) -> Aim:
        return Precision(self.featured(task), "" if self.of == task.good_outcome else f" of {self.of}")

    def featured(self, task: Task) -> int:
        return task.classes.index(self.of)

    def controls(self) -> dict[str, Any]:
        return {"rate": self.share, "of": str(self.of)}


@dataclass(frozen=True)
class Costs(DecisionRule):
    """Decide for the least expected cost. ``Costs({})`` gives each row its likeliest class.

    Parameters
    ----------
    of_missing : dict
        For some classes, the cost of missing someone who has that class. Missing any other costs 1.
    """

    of_missing: Any

    def __post_init__(self) -> None:
        if not isinstance(self.of_missing, Mapping | tuple):
            raise FairpickError(f"Costs takes a dict by class, such as Costs({{'yes': 5}}); got {self.of_missing!r}.")
        # As pairs, since JSON's keys would turn a class such as 1 into text.
        pairs = dict(self.of_missing).items()
        checked = tuple((k, check_float(v, f"The cost of {k!r}", 0, np.inf, open_ends="low high")) for k, v in pairs)
        object.__setattr__(self, "of_missing", checked)

    def validate(self, task: Task) -> "Costs":
        return Costs({task.label(name, "A cost's class"): cost for name, cost in self.of_missing})

    def describe(self) -> str:
        listed = ", ".join(f"{name} costs {cost:g}" for name, cost in self.of_missing)
        return f"the least cost, where missing {listed} and any other error 1" if listed else "the likeliest class"

    def threshold(self, task: Task) -> Rule:
        return Rule.least_cost(np.array([dict(self.of_missing).get(name, 1.0) for name in task.classes]))

    def aim(self, task: Task) -> Aim:
        return MeanCost(self.threshold(task).costs) if self.of_missing else Aim()

    def controls(self) -> dict[str, Any]:
        return {"costs": {str(name): cost for name, cost in self.of_missing}}


def rule_or_default(decision: DecisionRule | None) -> DecisionRule:
    """The rule that a ``decision`` option stands for."""
    return FewestErrors() if decision is None else decision


def checked_rule(rule: Any, task: Task) -> DecisionRule | None:
    """A user's rule with its classes checked. None stands for the default, the fewest errors."""
    if rule is None:
        return None
    if not isinstance(rule, DecisionRule):
        raise FairpickError(
            f"decision must be fp.Rate(...), fp.Costs(...), another DecisionRule or None; got {rule!r}."
        )
    if not task.classes:
        raise FairpickError("A decision rule is for classes. Leave it out for regression.")
    return rule.validate(task)
