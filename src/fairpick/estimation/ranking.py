"""The area under the ROC curve, by prediction-powered inference."""

import math

import numpy as np

from fairpick.estimation.clusters import People, among, design_effect, totals, variance_of_mean
from fairpick.estimation.intervals import UNKNOWN_SHARE, Interval, t_quantile, wilson
from fairpick.models.logistic import Floats, fit_logistic, logit, sigmoid

_C = 16.0  # the prior variance of the recalibration's slopes: weak, yet finite where the labels are perfectly ranked
_MISRANKED = 0.2  # of the other class: how many an unseen row may be ranked past. It gives 90% coverage at 60 labels.


def auc_interval(
    events: Floats,
    weights: Floats,
    scores: tuple[Floats, Floats],
    auxiliaries: tuple[Floats, Floats],
    people: tuple[People, People],
    z: float,
    all_weights: Floats | None = None,
) -> Interval:
    """The Mann-Whitney statistic. Each pair holds the sample's values, and then those of the rows that it stands for.

    ``all_weights`` are the survey weights of the latter.

    Every row's rank is known without labels, so these have only to tell the mean rank of the rows with the event. An
    unanswered row, NaN, may have gone either way. The auxiliary prediction is first recalibrated on the labels,
    with the rank beside it, so that the variance is near DeLong's however underconfident the prediction was.
    """
    from scipy.special import ndtri

    answered = ~np.isnan(events)
    if len(np.unique(events[answered])) < 2 or len(scores[1]) < 2:
        return UNKNOWN_SHARE
    all_weights = np.ones(len(scores[1])) if all_weights is None else all_weights / all_weights.mean()
    own, ranks = (mid_ranks(each, scores[1], all_weights) for each in scores)
    normal_scores = (ndtri(each.clip(0.5 / len(ranks), 1 - 0.5 / len(ranks))) for each in (own, ranks))
    sampled, everyone = (np.column_stack([logit(g), n]) for g, n in zip(auxiliaries, normal_scores, strict=True))

    def estimate(events: Floats) -> tuple[Interval, float]:
        """And the rank above which a further event would raise it."""
        some = ~np.isnan(events)
        seen, parts = events[some], weights[some] / weights[some].sum()
        theta = fit_logistic(sampled[some], seen.astype(np.intp), parts * len(parts), _C)[:, 0]
        fitted, chances = (sigmoid(features @ theta[:-1] + theta[-1]) for features in (sampled[some], everyone))
        share = (chances * all_weights).mean()
        pairs = share * (1 - share)
        expected = (chances * all_weights @ ranks / len(ranks) - share**2 / 2) / pairs
        value = float(np.clip(expected + parts @ ((own[some] - share) * (seen - fitted)) / pairs, 0, 1))
        pivot = share + value * (1 - 2 * share)
        leverage = (own[some] - pivot) / pairs
        errors = leverage * (seen - fitted)
        # A sample may lack the rare events among the lowest scores, which count most. The fit expects them.
        variance = max(parts**2 @ errors**2, parts**2 @ (leverage**2 * fitted * (1 - fitted)))
        variance *= design_effect(errors, among(people[0], some), parts)
        variance += variance_of_mean(_influence(ranks, chances, all_weights, value), people[1], all_weights)
        rarer = min(len(totals(seen[side], among(among(people[0], some), side))) for side in (seen == 0, seen == 1))
        variance += (_MISRANKED / rarer) ** 2  # a few people in perfect order do not show that all rows are
        margin = min(2 * math.sqrt(variance), 0.5)  # at an AUC of 0 or 1 the binomial variance would say nothing
        middle = min(max(value, margin), 1 - margin)
        size = middle * (1 - middle) / variance
        return wilson(value * size, size, t_quantile(z, rarer + 1)), pivot

    middle, pivot = estimate(events)
    if answered.all():
        return middle
    lower, upper = (estimate(np.where(answered, events, fill))[0] for fill in (own < pivot, own > pivot))
    return middle.between(lower, upper)


def mid_ranks(values: Floats, others: Floats, weights: Floats) -> Floats:
    """For each value, the weighted share of the ``others`` that lie below it. Those that equal it count for half."""
    tie = np.unique(others if values is others else np.append(values, others), return_inverse=True)[1]
    equal = np.bincount(tie[len(tie) - len(others) :], weights, tie.max() + 1)
    return (equal.cumsum() - equal / 2)[tie[: len(values)]] / equal.sum()


def _influence(ranks: Floats, chances: Floats, weights: Floats, auc: float) -> Floats:
    """DeLong's influence of each row on the AUC, expected under its chance of the event."""
    events_below, others_below = (mid_ranks(ranks, ranks, weights * each) for each in (chances, 1 - chances))
    share = np.average(chances, weights=weights)
    return chances * (others_below - auc) / share + (1 - chances) * (1 - events_below - auc) / (1 - share)


def macro_average(intervals: list[Interval]) -> Interval:
    """The mean of figures that may err together. One that is unknown may be anything."""
    values = [each.value for each in intervals if each.known]
    low, high = np.mean([(each.low, each.high) for each in intervals], axis=0)
    return Interval(float(np.mean(values)) if values else math.nan, low, high)
