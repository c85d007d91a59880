"""Sample-size planning: how wide the audit's intervals will be, before any label is bought.

Each width is the textbook interval's at the expected counts. The factors on top of it are fitted to simulated
campaigns, and the audit's benchmarks check them.
"""

import math
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from fairpick._validation import check_float
from fairpick.audit.data import se_inflation_for
from fairpick.data.pool import Pool
from fairpick.data.task import Task
from fairpick.errors import FairpickError
from fairpick.estimation.clusters import rows_a_person
from fairpick.estimation.intervals import Z, wilson
from fairpick.estimation.ppi import gamma_quantile
from fairpick.formatting import count, listed, plain, text_table
from fairpick.metrics.pairwise import PAIR_ROWS
from fairpick.metrics.registry import metric
from fairpick.models.decision.rules import DecisionRule, rule_or_default
from fairpick.models.logistic import Floats
from fairpick.targets.base import Bound, bounds_of
from fairpick.targets.partition import Partition, partition

_AUXILIARY_GAIN = 0.95  # a factor on the width: from aiming the draw, and from knowing every row's decision
_LEFT_OUT_EFFICIENCY = 0.7  # of a held-out label, for one that was drawn to train the model
_NEAR_ZERO = 0.75  # a gap cannot be negative, which cuts its interval short

_USUAL_ACCURACY, _PLANNED_TAILS = 0.75, 4.5  # a judgement of an ordinary task; normal errors have tails of 2
_HARD_GOOD_SHARE, _HARD_TAILS = 0.2, 8.0  # a judgement of a hard one: a rare outcome, or long tails


@dataclass(frozen=True)
class Assumptions:
    """What is assumed of the campaign.

    Attributes
    ----------
    accuracy : float
    good_share : float
        The share of rows that deserve the good outcome.
    tails : float
        For regression, the squared errors' variance over their squared mean.
    has_auxiliary : bool
        Whether auxiliary predictions narrow the intervals as they usually do.
    """

    accuracy: float
    good_share: float
    tails: float
    has_auxiliary: bool


@dataclass(frozen=True)
class Forecast:
    """One figure's width, from the assumptions and from the audit labels or the pool rows, whichever it needs.

    ``is_relative`` marks a width that is a share of the figure itself.
    """

    width: Callable[[Assumptions, float], float]
    needs_labels: bool
    is_relative: bool = False
    is_gap: bool = False


def forecasts(task: Task, decision: DecisionRule | None, shares: Floats, training_labels: int) -> dict[str, Forecast]:
    """``shares`` holds the pool's share of each group that is large enough to judge."""
    if task.regression:
        return {
            "rmse": Forecast(_rmse, True, is_relative=True),
            "unfair_share": Forecast(_pairs, False, is_relative=True),
        }
    found = {"accuracy": Forecast(_accuracy, True)}
    rule = rule_or_default(decision).threshold(task)
    fixed_rates = {code: float(rule.low[code]) for code in np.flatnonzero(rule.low == rule.high).tolist()}
    fixed_rate = min(fixed_rates.values(), default=None)
    if fixed_rate is not None:
        found["precision"] = Forecast(lambda assumed, labels: _accuracy(assumed, labels * fixed_rate), True)
    if len(shares) < 2:
        return found
    smallest = np.sort(shares)[:2]

    def gap(rate: float, rows: float, assumed: Assumptions) -> float:
        width = math.hypot(*(wilson(rate * share * rows, share * rows).width for share in smallest))
        return width * (_NEAR_ZERO if assumed.has_auxiliary else 1)

    def parity(assumed: Assumptions, rows: float, rate: float | None = None) -> float:
        rate = rate or fixed_rate or (assumed.good_share if assumed.has_auxiliary else 0.5)
        return gap(rate, rows, assumed) * se_inflation_for(training_labels / rows)

    def among(share_of: Callable[[Assumptions], float]) -> Any:
        def width(assumed: Assumptions, labels: float) -> float:
            plain = gap(assumed.accuracy, labels * share_of(assumed), assumed)
            return min(plain * (_AUXILIARY_GAIN if assumed.has_auxiliary else 1), 1)

        return Forecast(width, True, is_gap=True)

    found["demographic_parity_gap"] = Forecast(lambda assumed, rows: min(parity(assumed, rows), 1), False, is_gap=True)
    if task.good is not None:
        good_rate = fixed_rates.get(task.good)

        def ratio(assumed: Assumptions, rows: float) -> float:
            rate = good_rate or assumed.good_share
            return min(parity(assumed, rows, rate) / rate, 1)

        found["demographic_parity_ratio"] = Forecast(ratio, False, is_gap=True)
        found["equal_opportunity_gap"] = among(lambda assumed: assumed.good_share)
    others = len(task.classes) - 1
    found["equalized_odds_gap"] = among(lambda assumed: min(assumed.good_share, (1 - assumed.good_share) / others))
    return found


def _accuracy(assumed: Assumptions, labels: float) -> float:
    return wilson(assumed.accuracy * labels, labels).width * (_AUXILIARY_GAIN if assumed.has_auxiliary else 1)


def _rmse(assumed: Assumptions, labels: float) -> float:
    if labels < 3:
        return math.inf
    low = math.sqrt(gamma_quantile(-Z, assumed.tails / labels))
    return 1 / low - low


def _pairs(assumed: Assumptions, rows: float) -> float:
    # A row's number of unfair partners varies about as much as its squared error does.
    return 2 * math.sinh(min(Z * 2 * math.sqrt(assumed.tails / min(rows, PAIR_ROWS)), 5))


def required_sample_size(width_at: Callable[[float], float], wanted: float) -> int | None:
    """The least size, rounded up to two digits, at which the width is at most ``wanted``; None if there is none."""
    sizes = (lead * 10**power for power in range(9) for lead in range(10, 100))
    return next((size for size in sizes if width_at(size) <= wanted), None)


@dataclass(frozen=True)
class Spending:
    """How the budget divides, and the share of the pool that the audit may draw from.

    If ``is_left_out``, the audit's labels are the training labels themselves.
    """

    budget: int
    audit_labels: int
    training_labels: int
    audit_share: float
    reserve: float
    is_left_out: bool = False

    @property
    def unit(self) -> str:
        return "labels" if self.is_left_out else "audit labels"


@dataclass(frozen=True)
class ExpectedWidth:
    """One figure's interval, from its low end to its high end.

    Attributes
    ----------
    width, width_if_hard : float
        As the plan assumes, and if the task turns out hard. Infinite if there will be no interval.
    is_relative : bool
        Whether widths are shares of the figure itself.
    labels_needed, rows_needed : int or None
        The audit labels and the unlabelled rows that the wanted width needs; None if no number is enough.
    """

    width: float
    width_if_hard: float
    is_relative: bool
    labels_needed: int | None
    rows_needed: int | None


@dataclass(frozen=True)
class AnswerPlan:
    """The expected width of the question's widest interval, and the labels that the wanted width needs, if any do."""

    width: float
    labels_needed: int | None
    sentence: str


@dataclass(frozen=True, repr=False)
class Plan:
    """The intervals that a budget will give. Print it for plain words; ``plan["accuracy"].width`` is one of them."""

    pool_rows: int
    spending: Spending
    wanted_width: float
    promises: dict[str, ExpectedWidth]
    findings: tuple[str, ...]
    assumptions: str
    answer: AnswerPlan | None = None  # if there is a question; a study's plan has no other promises

    def __getitem__(self, name: str) -> ExpectedWidth:
        return self.promises[name]

    def to_dict(self) -> dict[str, Any]:
        """The plan as JSON values."""
        return plain(vars(self))

    def __repr__(self) -> str:
        spending = self.spending
        division = f"{count(spending.audit_labels, 'audit label')} and {spending.training_labels:,} for training"
        if spending.is_left_out:
            division = f"{count(spending.audit_labels, 'label')} that both train and audit"
        opening = f"A budget of {spending.budget:,} gives {division}, on a pool of {count(self.pool_rows, 'row')}."
        table = [["Width of the 95% interval", "Expected", "If hard", f"A width of {self.wanted_width:g} needs"]]
        for name, promise in self.promises.items():
            widths = [_width(width, promise.is_relative) for width in (promise.width, promise.width_if_hard)]
            title = metric(name).title + (", as a share of it" if promise.is_relative else "")
            table.append([title, *widths, _needs(promise, spending)])
        wrapped = partial(textwrap.fill, width=100, break_on_hyphens=False)
        parts = [wrapped(self.answer.sentence)] if self.answer else []
        if self.promises:
            parts += [opening, text_table(table), *map(wrapped, (*self.findings, self.assumptions))]
        return "\n\n".join(parts)


def make_plan(
    pool: Pool,
    task: Task,
    target: Any,
    decision: DecisionRule | None,
    spending: Spending,
    width: float,
    accuracy: float | None,
    good_share: float | None,
) -> Plan:
    """The plan for a campaign. ``accuracy`` and ``good_share`` are the user's guesses, if any."""
    width = check_float(width, "The width", 0, 1, open_ends="low")
    for name, guess in (("The accuracy", accuracy), ("The share of the good outcome", good_share)):
        if guess is not None and task.regression:
            raise FairpickError(f"{name} is a guess for classes. Leave it out for regression.")
        if guess is not None:
            check_float(guess, name, 0, 1, open_ends="low high")
    even = 1 / max(len(task.classes), 2)
    usual = Assumptions(accuracy or _USUAL_ACCURACY, good_share or even, _PLANNED_TAILS, has_auxiliary=True)
    hard = Assumptions(0.5, good_share or min(_HARD_GOOD_SHARE, even), _HARD_TAILS, has_auxiliary=False)
    repeats = rows_a_person(pool.people)
    rows_each = rows_a_person(pool.people, pool.weights)  # how many rows tell as much as one person of even weight
    people = len(pool) / rows_each
    # The table is over the first target's groups, and each finding over its own target's.
    groups = {bound: partition(pool, bound.over) for bound in bounds_of(target)}
    main = next(iter(groups.values()), None) or partition(pool)

    def over(compared: Partition) -> dict[str, Forecast]:
        # A group's share of the effective rows tells its rate, but its labels go by its share of the population.
        shares = [compared.sizes / people] * 2
        if pool.weights is not None:
            shares[1] = np.array([pool.weighted_terms[0, list(own)].sum() for own in compared.members]) / len(pool)
        found = [forecasts(task, decision, each[compared.judged], spending.training_labels) for each in shares]
        return {name: found[each.needs_labels][name] for name, each in found[0].items()}

    # The more of the reserve is labelled, the more often a draw meets a person again.
    drawn_share = min(spending.audit_labels / max(spending.reserve * len(pool), 1), 1)
    each = _LEFT_OUT_EFFICIENCY if spending.is_left_out else 1
    effective_labels = each * spending.audit_labels / (1 + (repeats - 1) * drawn_share)

    def promise(forecast: Forecast, wanted: float) -> ExpectedWidth:
        size = effective_labels if forecast.needs_labels else people
        needed = required_sample_size(partial(forecast.width, usual), wanted)
        labels: int | None = 0
        rows = needed and math.ceil(needed * rows_each)
        if forecast.needs_labels:
            # For a reserve of as many people as labels.
            labels = needed and math.ceil(needed * (2 - 1 / repeats) / each)
            rows = math.ceil(labels * repeats / spending.reserve) if labels and spending.reserve else None
        widths = (forecast.width(assumed, size) if size else math.inf for assumed in (usual, hard))
        return ExpectedWidth(next(widths), next(widths), forecast.is_relative, labels, rows)

    findings = []
    for limit, compared in groups.items():
        room = 1 - limit.limit if limit.is_floor else limit.limit
        if (forecast := over(compared).get(limit.metric)) is not None:
            findings.append(_on_target(limit, room, forecast, promise(forecast, room), spending))
        elif limit.metric == "mean_gap":
            findings.append(_on_mean_gap(limit, compared))
    if not spending.audit_labels and not spending.audit_share:
        findings.append("No label would audit. Choose the strategy 'auto' or 'random', or an audit share.")
    if not spending.is_left_out and spending.audit_labels < round(spending.audit_share * spending.budget):
        findings.append("The reserve is too small for the audit's share of the budget. Lower that share, or add rows.")
    small = [name for each in (main, *groups.values()) for name in compress(each.names, ~each.judged)]
    if names := listed(list(dict.fromkeys(small))):
        findings.append(f"Too small to judge on any budget, and left out of these widths: {names}.")
    if pool.people is not None:
        findings.append(
            f"The widths count people, not rows: if a person's rows are alike, the {len(pool):,} rows are worth about "
            f"{people:,.0f}. Further rows help only if they are of new people."
        )
    if pool.weights is not None:
        findings.append(f"The widths allow for the weights, which give an effective sample size of {people:,.0f}.")
    assumptions = (
        "The expected widths assume a few large errors, and the hard case assumes many."
        if task.regression
        else (
            f"The expected widths assume an accuracy of {usual.accuracy:.0%}, and that {usual.good_share:.0%} of rows "
            f"deserve the good outcome. The hard case assumes 50% and {hard.good_share:.0%}. For a closer plan, give "
            "your own guesses."
        )
    )
    promises = {name: promise(forecast, width) for name, forecast in over(main).items()}
    return Plan(
        len(pool), spending, width, promises, tuple(findings), assumptions + " Skipped rows widen the intervals."
    )


def _on_target(limit: Bound, room: float, forecast: Forecast, promise: ExpectedWidth, spending: Spending) -> str:
    """A target can be shown to be met if the whole interval fits in the ``room`` that it allows."""
    name, bound = metric(limit.metric).in_text + limit.scope, metric(limit.metric).format(limit.limit)
    if not forecast.is_gap:
        if room == 0:
            return "No sample can prove that there is no unfair pair at all. Allow a small share."
        clear = metric(limit.metric).format(limit.limit / (1 + promise.width / 2))
        return f"The target needs no labels to check. It will be proved if the {name} comes out below about {clear}."
    opening = f"The target ({name} {bound})"
    source = f"these {spending.unit}" if forecast.needs_labels else "this pool"
    if promise.width <= room:
        return f"{opening} can be proved from {source}, if the model meets it with some room."
    doubt = "may not" if promise.width <= 2 * room else "cannot"
    remedy = f"To prove it takes about {_needs(promise, spending)}"
    if promise.labels_needed and 0 < spending.audit_share < 1 and not spending.is_left_out:
        remedy += f": a budget of {math.ceil(promise.labels_needed / spending.audit_share):,} at this audit share"
    if promise.rows_needed is None and not promise.labels_needed:
        remedy = "No sample is large enough"
    return f'{opening} {doubt} be proved from {source}: even a fair model may get "cannot tell". {remedy}.'


def _on_mean_gap(limit: Bound, compared: Partition) -> str:
    """No predictions exist yet, so the margin is given in their standard deviations."""
    margin = Z * math.sqrt((1 / np.sort(compared.sizes[compared.judged])[:2]).sum())
    return (
        f"The target on the {metric(limit.metric).in_text}{limit.scope} needs no labels to check. It will be proved if "
        f"the gap is below its limit by more than about {margin:.2g} times the standard deviation of the predictions."
    )


def _width(width: float, is_relative: bool) -> str:
    return "none" if width == math.inf else f"{width:.0%}" if is_relative else f"{width:.3f}"


def _needs(promise: ExpectedWidth, spending: Spending) -> str:
    if promise.labels_needed:
        rows = f" and {promise.rows_needed:,} rows" if promise.rows_needed else ", and a reserve"
        return f"{promise.labels_needed:,} {spending.unit}{rows}"
    return f"{promise.rows_needed:,} unlabelled rows" if promise.rows_needed else "out of reach"
