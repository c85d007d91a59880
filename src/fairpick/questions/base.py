"""What every question provides, and its answer."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from fairpick.data.pool import Pool
from fairpick.data.task import Task
from fairpick.errors import FairpickError
from fairpick.estimation.intervals import Interval
from fairpick.formatting import count, number

EVERYONE = "everyone"


class Question(ABC):
    """Something to find out about the true labels, at which a campaign may aim its draws."""

    @abstractmethod
    def validate(self, pool: Pool, task: Task, has_proxy: bool) -> "Question":
        """Raise if the question cannot be asked here. Return it with its defaults filled in and its names checked."""

    @abstractmethod
    def describe(self) -> str:
        """The question in plain words, without a full stop."""


def checked_question(question: Any, pool: Pool, task: Task, has_proxy: bool) -> Question | None:
    if not isinstance(question, Question | None):
        raise FairpickError(f"A question is fp.Mean(...), fp.Gap(...) or fp.Improvement(); got {question!r}.")
    return question and question.validate(pool, task, has_proxy)


def with_interval(found: Interval, as_text: Any = None) -> str:
    """As in "0.31 (95% interval 0.27 to 0.35)"."""
    scale = max(abs(found.low), abs(found.high)) or 1
    value, low, high = (
        as_text(end) if as_text else number(end, None, digits=3, scale=scale)
        for end in (found.value, found.low, found.high)
    )
    return f"{value} (95% interval {low} to {high})" if found.width else f"{value} (exact)"


@dataclass(frozen=True)
class Conclusion:
    """A question's estimates, by group.

    Attributes
    ----------
    question : str
    sentence : str
        The finding, which can be quoted alone.
    estimates : dict of Interval
    labels : int
    notes : tuple of str
    is_difference : bool
        Whether 0 means no difference.
    """

    question: str
    sentence: str
    estimates: Mapping[str, Interval]
    labels: int
    notes: tuple[str, ...] = ()
    is_difference: bool = True

    @property
    def is_known(self) -> bool:
        return any(each.known for each in self.estimates.values())

    @property
    def lines(self) -> list[str]:
        source = f" It rests on {count(self.labels, 'label')}." * self.is_known
        return [f"Question: {self.question}.{source}", self.sentence, *self.notes]

    def to_frame(self) -> pl.DataFrame:
        lines = [(group, each.value, each.low, each.high) for group, each in self.estimates.items()]
        return pl.DataFrame(lines, ["group", "value", "low", "high"], orient="row")

    def to_dict(self) -> dict[str, Any]:
        """As JSON values: what is unknown is None."""
        return vars(self) | {"estimates": [{"group": g, **each.to_dict()} for g, each in self.estimates.items()]}
