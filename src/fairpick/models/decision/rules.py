"""Decision rules: how scores become classes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick._validation import check_float
from fairpick.data.task import Task
from fairpick.errors import FairpickError
from fairpick.history import Label
from fairpick.serialization import storable


@storable("rate")
@dataclass(frozen=True)
class Rate:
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
        return f"{self.of} for the {100 * self.share:g}% with the highest scores"


@storable("costs")
@dataclass(frozen=True)
class Costs:
    """Decide for the least expected cost. ``Costs({})`` is the plain arg max.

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

    def by_code(self, task: Task) -> NDArray[np.float64]:
        """The cost of missing each class."""
        return np.array([dict(self.of_missing).get(name, 1.0) for name in task.classes])

    def describe(self) -> str:
        listed = ", ".join(f"{name} costs {cost:g}" for name, cost in self.of_missing)
        return f"the least cost, where missing {listed} and any other error 1" if listed else "the likeliest class"


DecisionRule = Rate | Costs


def checked_rule(rule: Any, task: Task) -> DecisionRule | None:
    """A user's rule with its classes checked. None stands for the default, the fewest errors."""
    if rule is None:
        return None
    if not isinstance(rule, DecisionRule):
        raise FairpickError(f"decision must be fp.Rate(...), fp.Costs(...) or None; got {rule!r}.")
    if not task.classes:
        raise FairpickError("A decision rule is for classes. Leave it out for regression.")
    return rule.validate(task)
