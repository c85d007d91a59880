"""How wide the audit's intervals will be, before any label is bought.

Each width is the textbook interval's at the expected counts. The factors on top of it are fitted to simulated
campaigns, and ``benchmarks/audit_coverage.py`` checks them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairpick.audit.evidence import caution_for
from fairpick.audit.intervals import Z, wilson
from fairpick.audit.means import Mean
from fairpick.audit.pairs import PAIR_ROWS
from fairpick.data.task import Task
from fairpick.models.logistic import Floats

_HELP = 0.95  # from aiming the draw, and from knowing every row's decision
_NEAR_ZERO = 0.75  # a gap cannot be negative, which cuts its interval short


@dataclass(frozen=True)
class Outlook:
    """What is assumed of the campaign.

    Attributes
    ----------
    accuracy : float
    good_share : float
        The share of rows that deserve the good outcome.
    tails : float
        For regression, the squared errors' variance over their squared mean.
    is_helped : bool
        Whether the model's guesses help as they usually do.
    """

    accuracy: float
    good_share: float
    tails: float
    is_helped: bool


@dataclass(frozen=True)
class Forecast:
    """One figure's width, as a function of the outlook and of the audit labels or the pool rows, whichever it needs.

    ``is_relative`` marks a width that is a share of the figure itself.
    """

    width: Callable[[Outlook, float], float]
    needs_labels: bool
    is_relative: bool = False
    is_gap: bool = False


def forecasts(task: Task, shares: Floats, training_labels: int) -> dict[str, Forecast]:
    """``shares`` holds the pool's share of each group that is large enough to judge."""
    if task.regression:
        return {
            "rmse": Forecast(_rmse, True, is_relative=True),
            "unfair_share": Forecast(_pairs, False, is_relative=True),
        }
    found = {"accuracy": Forecast(_accuracy, True)}
    if len(shares) < 2:
        return found
    smallest = np.sort(shares)[:2]

    def gap(rate: float, rows: float, outlook: Outlook) -> float:
        width = math.hypot(*(wilson(rate * share * rows, share * rows).width for share in smallest))
        return width * (_NEAR_ZERO if outlook.is_helped else 1)

    def parity(outlook: Outlook, rows: float, rate: float | None = None) -> float:
        rate = rate or (outlook.good_share if outlook.is_helped else 0.5)
        return gap(rate, rows, outlook) * caution_for(min(training_labels / rows, 1))

    def among(share_of: Callable[[Outlook], float]) -> Any:
        def width(outlook: Outlook, labels: float) -> float:
            plain = gap(outlook.accuracy, labels * share_of(outlook), outlook)
            return min(plain * (_HELP if outlook.is_helped else 1), 1)

        return Forecast(width, True, is_gap=True)

    found["demographic_parity_gap"] = Forecast(lambda outlook, rows: min(parity(outlook, rows), 1), False, is_gap=True)
    if task.good is not None:
        found["demographic_parity_ratio"] = Forecast(
            lambda outlook, rows: min(parity(outlook, rows, outlook.good_share) / outlook.good_share, 1),
            False,
            is_gap=True,
        )
        found["equal_opportunity_gap"] = among(lambda outlook: outlook.good_share)
    others = len(task.classes) - 1
    found["equalized_odds_gap"] = among(lambda outlook: min(outlook.good_share, (1 - outlook.good_share) / others))
    return found


def _accuracy(outlook: Outlook, labels: float) -> float:
    return wilson(outlook.accuracy * labels, labels).width * (_HELP if outlook.is_helped else 1)


def _rmse(outlook: Outlook, labels: float) -> float:
    if labels < 3:
        return math.inf
    return Mean(1, 0, 0, labels).gamma_interval(outlook.tails, outlook.tails).through(math.sqrt).width


def _pairs(outlook: Outlook, rows: float) -> float:
    # A row's number of unfair partners varies about as much as its squared error does.
    return 2 * math.sinh(min(Z * 2 * math.sqrt(outlook.tails / min(rows, PAIR_ROWS)), 5))


def enough(width_at: Callable[[float], float], wanted: float) -> int | None:
    """The least size, rounded up to two digits, at which the width is at most ``wanted``; None if there is none."""
    sizes = (lead * 10**power for power in range(9) for lead in range(10, 100))
    return next((size for size in sizes if width_at(size) <= wanted), None)
