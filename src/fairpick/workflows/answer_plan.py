"""How wide a question's interval will be for a budget, and how many labels a width needs."""

import contextlib
import math

import numpy as np

from fairpick._validation import check_float
from fairpick.audit.conclusions import every_draw
from fairpick.audit.planning import AnswerPlan, Spending
from fairpick.campaign import Campaign
from fairpick.errors import NotEnoughLabelsError, TargetUnreachableError
from fairpick.estimation.intervals import Z
from fairpick.formatting import count, number
from fairpick.models.logistic import Floats
from fairpick.questions.means import GroupQuestion
from fairpick.strategies.importance import with_even_share
from fairpick.strategies.random import Random

_ROWS = 20_000  # enough to hold a hundred rows of a group of one in two hundred
_HAZARDS = np.geomspace(1e-7, 1e3, 200)  # from one label in ten million rows until even the least likely row is drawn
_ENOUGH_LABELS = 30  # the usual least sample from which a spread is trusted


def plan_answer(
    campaign: Campaign, spending: Spending, wanted: float, spread: float | None, good_share: float | None
) -> AnswerPlan:
    """The forecast for the campaign's question, from those of its labels that are sampled with known probabilities."""
    labels = spending.audit_labels
    check_float(wanted, "The width", 0, math.inf, open_ends="low high")
    sizes, widths, is_aimed = _forecast(campaign)

    def width_at(size: int) -> float:
        return float(np.exp(np.interp(math.log(size), np.log(sizes), np.log(widths + 1e-300)))) if size else math.inf

    sample = every_draw(campaign.event_log, campaign.reserved, campaign.task)
    so_far, drawn = math.nan, int(np.count_nonzero(sample.drawn & sample.answered))
    if spread is None and drawn >= _ENOUGH_LABELS:
        with contextlib.suppress(NotEnoughLabelsError, TargetUnreachableError):
            so_far = max(each.width for each in campaign.conclusion().estimates.values())
    if 0 < so_far < math.inf:
        spread, basis = so_far / width_at(drawn), f"This follows from its width at the {drawn:,} labels so far."
    elif spread is not None:
        spread = check_float(spread, "The spread", 0, math.inf, open_ends="low high")
        basis = f"This assumes a standard deviation of {spread:g} among rows that are alike."
    elif campaign.task.classes:
        share = check_float(good_share or 0.5, "The share of the good outcome", 0, 1, open_ends="low high")
        spread, basis = math.sqrt(share * (1 - share)), f"This assumes that {share:.0%} of rows have the class."
    else:
        spread = 1.0
        basis = (
            "Widths are in standard deviations of the label, or of its logarithm, among rows that are alike. For the "
            "answer's own unit, give your guess at that (--spread), or plan again after 30 labels."
        )
    if math.isnan(so_far) and campaign.strategy is not None and not isinstance(campaign.question, GroupQuestion):
        basis += " It will be narrower, the more the model turns out to agree with the proxy label."
    widths = widths * spread
    width, needed = width_at(labels), math.ceil(np.interp(-wanted, -widths, sizes)) if widths[-1] <= wanted else None
    expected = f"its 95% interval will be about {number(round(width, 12), None, digits=2)} wide"
    sentence = (
        f"Question: {campaign.question and campaign.question.describe()}. With {count(labels, 'label')} "
        f"{'aimed at it' if is_aimed else 'drawn at random'}, {expected if labels else 'it has no answer'}. "
        f"A width of {wanted:g} needs {f'about {needed:,} labels' if needed else 'a larger pool'}. {basis}"
    )
    if not spending.is_left_out and spending.audit_share < 1:
        sentence += f" These numbers count only the labels that are held out, {spending.audit_share:.0%} of the budget."
    return AnswerPlan(width, needed, sentence)


def _forecast(campaign: Campaign) -> tuple[Floats, Floats, bool]:
    """Rising numbers of labels, the widest interval at each if residuals have a spread of 1, and whether draws aim.

    Drawn without replacement at a hazard h, a row is labelled with the chance 1 − exp(−h). The variance is Horvitz and
    Thompson's. It ends at 0 if the answer is about the pool itself.
    """
    pool, question = campaign.pool, campaign.question
    rows, counts = pool.sample(_ROWS), pool.weights_of(np.arange(len(pool)))
    leverage = campaign.leverage(rows)
    is_aimed = not isinstance(campaign.strategy, Random) and bool(leverage.any())
    utility = (with_even_share(leverage) if is_aimed else 1) * counts[rows]
    weights, is_finite = leverage[:, None] / len(pool), False
    if isinstance(question, GroupQuestion):
        weights, is_finite = question.weights(pool, counts)[1][rows], pool.weights is None
    elif campaign.task.regression:  # the two rules are taken to differ by about as much as either errs
        weights /= np.sqrt(np.mean(leverage**2)) or 1
    chances = -np.expm1(-np.outer(_HAZARDS, utility / utility.mean()))
    variances = (1 / chances - is_finite) @ (weights * counts[rows, None]) ** 2 * len(pool) / len(rows)
    return len(pool) * chances.mean(axis=1), 2 * Z * np.sqrt(variances.max(axis=1)), is_aimed
