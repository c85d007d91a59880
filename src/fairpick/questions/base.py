"""What every question provides, and its answer."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from fairpick.data.pool import Pool
from fairpick.data.task import Task
from fairpick.errors import FairpickError
from fairpick.estimation.intervals import Interval
from fairpick.formatting import number, text_table

EVERYONE = "everyone"
_WIDTH = 100  # characters a line, as in a project's status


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


def _ends(found: Interval) -> list[str]:
    return [as_number(end, found) for end in (found.value, found.low, found.high)]


def as_number(end: float, found: Interval) -> str:
    """With three digits, or as many more as show the interval's width."""
    size = max(-found.low, found.high) or 1
    return number(end, None, digits=3, scale=min(size, 10 * found.width or size))


def with_interval(found: Interval, as_text: Callable[[float, Interval], str], after: str = "") -> str:
    """As in "0.31 for women (95% interval 0.27 to 0.35)"."""
    value, low, high = (as_text(end, found) for end in (found.value, found.low, found.high))
    value += after
    if (unit := low.partition(" ")[2]) and unit == high.partition(" ")[2]:  # as in "2% to 9% lower"
        low, high = (high, low) if found.high < 0 else (low, high)
        low = low.partition(" ")[0]
    return f"{value} (95% interval {low} to {high})" if found.width else f"{value} (exact)"


@dataclass(frozen=True, repr=False)
class Conclusion:
    """A question's estimates, by group.

    Attributes
    ----------
    question : str
    sentence : str
        The finding, which can be quoted alone.
    estimates : dict of Interval
    labels : int
    shown : dict
        Each estimate in words, such as "11.6% lower (95% interval 8.1% to 15.0% lower)".
    notes : tuple of str
    is_difference : bool
        Whether 0 means no difference.
    unreached : int
        How many added rows the answer leaves out, because too few of them have been drawn.
    """

    question: str
    sentence: str
    estimates: Mapping[str, Interval]
    labels: int
    shown: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    is_difference: bool = True
    unreached: int = 0

    def to_frame(self) -> pl.DataFrame:
        lines = [(group, each.value, each.low, each.high) for group, each in self.estimates.items()]
        return pl.DataFrame(lines, ["group", "value", "low", "high"], orient="row")

    def to_dict(self) -> dict[str, Any]:
        """As JSON values: what is unknown is None."""
        return vars(self) | {"estimates": [{"group": g, **each.to_dict()} for g, each in self.estimates.items()]}

    def __repr__(self) -> str:
        lines = [f"Question: {self.question}. Labels used: {self.labels:,}.", self.sentence]
        text = "\n".join(textwrap.fill(line, _WIDTH, break_on_hyphens=False) for line in (*lines, *self.notes))
        table = [[group, *_ends(each)] for group, each in self.estimates.items() if each.known]
        return text + f"\n\n{text_table([['Group', 'Estimate', 'Low', 'High'], *table])}" * bool(table)
