"""``auto``: a random draw with known chances, tilted towards the rows whose labels teach most."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fairpick.data.pool import Rows
from fairpick.data.weights import quantiles
from fairpick.errors import NotEnoughLabelsError
from fairpick.estimation.clusters import among
from fairpick.models.decision.thresholds import class_scores
from fairpick.models.logistic import Floats, to_probabilities
from fairpick.strategies.base import Picks, State
from fairpick.strategies.draws import balance, candidate_count, cold_start, draw
from fairpick.targets.base import evaluated_groups

_EVEN_SHARE = 0.25  # of the chance, spread evenly, which bounds the weights
_EVEN_BESIDE_QUESTION = 0.1  # as in the audit's draw: no row stands for more than ten times its due
_AIMED_CANDIDATES = 5  # times the usual number, since a question may rest on a few rows in a hundred
_OUTLYING = 0.95  # the quantile of variance past which a row gains no utility; a judgement, not to chase outliers


@dataclass(frozen=True)
class ImportanceSampling:
    """Rows drawn at random with recorded chances, so that every label both trains and audits.

    A quarter of the chance is spread evenly. The rest goes to rows whose score the default model is unsure of and, for
    classes, whose decision is close. It steers by that model whatever the estimator.

    If the campaign has a question, a tenth is spread evenly, and the rest goes to the rows that tell most about it.
    """

    records_chances: ClassVar[bool] = True

    def select(self, state: State, n: int) -> Picks:
        if state.aim is not None:
            utility = with_even_share(state.aim(rows := state.sample(_AIMED_CANDIDATES * candidate_count(n))))
            order = np.lexsort((utility, state.pool.groups[rows]))
            return draw(state, n, rows, state.pool.take(rows).row_hashes(), utility, order)
        try:
            posterior = state.training.posterior
        except NotEnoughLabelsError:
            return cold_start(state, n)
        block = state.pool.take(rows := state.sample(candidate_count(n)))
        scores, variance = posterior.moments(block)
        variance = variance.clip(1e-100)
        utility = np.minimum(variance / np.quantile(variance, _OUTLYING), 1) ** 2
        if state.task.classes:
            utility *= _impurity(scores) * _impurity(_decisive(state, rows, scores))
        if state.target is not None and state.target.needs_labels:
            utility = _for_error_rates(state, rows, scores, variance, utility)
        utility = _EVEN_SHARE + (1 - _EVEN_SHARE) * utility / utility.mean()
        return draw(
            state, n, rows, block.row_hashes(), utility, np.lexsort((scores.max(axis=1), scores.argmax(axis=1)))
        )


def with_even_share(aimed: Floats) -> Floats:
    return _EVEN_BESIDE_QUESTION + (1 - _EVEN_BESIDE_QUESTION) * aimed / aimed.mean()


def _impurity(scores: Floats) -> Floats:
    """Gini's, which is greatest where the classes tie."""
    return 1 + 1e-9 - (to_probabilities(scores) ** 2).sum(axis=1)


def _decisive(state: State, rows: Rows, scores: Floats) -> Floats:
    """The scores, moved so that the greatest is the decision rule's choice."""
    rule, weights = state.training.decision.threshold(state.task), among(state.pool.weights, rows)
    scores = class_scores(scores).T + np.log(rule.costs)
    for k in rule.bounded:
        lead = scores[:, k] - np.delete(scores, k, axis=1).max(axis=1)
        if not rule.low[k] < (share := np.average(lead > 0, weights=weights)) < rule.high[k]:
            scores[:, k] -= quantiles(lead, 1 - np.clip(share, rule.low[k], rule.high[k]), weights)
    return scores


def _for_error_rates(state: State, rows: Rows, scores: Floats, variance: Floats, utility: Floats) -> Floats:
    """Only a group's own labels tell its error rates, so a small group that the target judges gets more.

    Half of the utility goes by how far a label may move its group's rate, which rows far from the threshold do too.
    """
    pool = state.pool
    sizes, groups = pool.weighted_terms[0, :-1] * evaluated_groups(state.target, pool), pool.groups[rows]
    if not (is_judged := np.append(sizes > 0, False)[groups]).any():
        return utility
    utility = utility * np.append(np.where(sizes > 0, balance(sizes), 0.5), 0.5)[groups]
    if not state.task.classes:
        return utility
    rarest = np.min(
        [np.bincount(groups + 1, chances) for chances in to_probabilities(scores).T * pool.weights_of(rows)], axis=0
    )
    influence = is_judged * _impurity(scores) * np.sqrt(variance) / (rarest[groups + 1] + 1)
    return utility / utility.mean() + influence / influence.mean()
