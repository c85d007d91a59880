"""Whether the model does better than the proxy label."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fairpick.data.pool import Pool
from fairpick.data.task import Task
from fairpick.errors import FairpickError
from fairpick.estimation.intervals import Interval
from fairpick.metrics.registry import metric
from fairpick.models.decision.aims import Aim
from fairpick.models.logistic import Floats
from fairpick.questions.base import Question, as_number, with_interval

_STEP = 1e-8  # of the finite differences, in shares of the rows: about the root of the rounding error


@dataclass(frozen=True)
class Improvement(Question):
    """How much better the model does than the proxy label on new rows, in the figure that the decision rule aims at.

    That is precision under a rate, mean cost under costs, accuracy for other classes and RMSE for numbers. A value
    above 0 always means that the model is better. Rows with a blank proxy label are left out.
    """

    def validate(self, pool: Pool, task: Task, has_proxy: bool) -> "Improvement":
        if not has_proxy:
            raise FairpickError(
                "An improvement compares the model with today's rule: name that rule's column (--proxy-label)."
            )
        return self

    def describe(self) -> str:
        return "how much better the model does than the proxy label"

    @staticmethod
    def weights(aim: Aim, truth: Floats, ours: Floats, theirs: Floats, shares: Floats) -> tuple[float, Floats]:
        """The improvement if the classes had the probabilities ``truth``, and what each row adds to it by its class.

        ``ours`` and ``theirs`` hold the chance of each decision, and ``shares`` the rows' weights, which add up to 1.
        The second result is the derivative by true class, our decision and their decision. It is exact for precision,
        accuracy and cost, which are linear in the labels.
        """
        sign = 1 if metric(aim.metric).higher_is_better else -1
        (own, own_slopes), (other, other_slopes) = (
            _linearised(aim, (truth * shares[:, None]).T @ decisions) for decisions in (ours, theirs)
        )
        slopes = own_slopes[:, :, None] - other_slopes[:, None, :]
        return sign * (own - other), sign * slopes

    def sentence(self, found: Interval, aim: Aim) -> str:
        verdict = "the labels do not show which is better"
        if 0 not in found:
            verdict = f"the {'model' if found.low > 0 else 'proxy label'} is the better of the two"
        amount = with_interval(found, partial(self.word, aim), " than the proxy label's")
        return f"The model's {metric(aim.metric).in_text} is {amount}, so {verdict}."

    def word(self, aim: Aim, end: float, found: Interval) -> str:
        """An estimate, or an end of its interval, in words."""
        is_share = metric(aim.metric).unit == "proportion"
        amount = f"{100 * abs(end):.1f} percentage points" if is_share else as_number(abs(end), found)
        return f"{amount} {'worse' if end < 0 else 'better'}"


def _linearised(aim: Aim, confusion: Floats) -> tuple[float, Floats]:
    """The figure, and its derivative by each cell of the table of true class by decision."""
    value, cells = aim.value(confusion), np.arange(confusion.size).reshape(confusion.shape)
    moved = np.array([aim.value(confusion + _STEP * (cells == cell)) for cell in cells.flat])
    return value, ((moved - value) / _STEP)[cells]
