"""The share of pairs that are close yet predicted far apart, for new rows. It needs no labels."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.audit.data import AuditData
from fairpick.data.pool import Rows
from fairpick.data.schema import sample_rows
from fairpick.estimation.clusters import People, among, design_effect, people_of, rows_a_person, totals
from fairpick.estimation.intervals import UNKNOWN_SHARE, Interval, Z, t_quantile
from fairpick.metrics import pairwise
from fairpick.metrics.pairwise import PAIR_ROWS

_UNSEEN_ROWS = 3.69  # a kind of row that is expected this often can still be absent, one time in 40


def pair_figures(evidence: AuditData) -> dict[str, Interval]:
    """The unfair share of all pairs, and of the close pairs."""
    closeness: Any = evidence.closeness
    chosen = sample_rows(len(evidence.out_of_sample.rows), PAIR_ROWS)
    space = closeness.ruler(evidence.pool).space(evidence.out_of_sample.rows[chosen])
    predicted, people = evidence.out_of_sample.predicted[chosen], among(evidence.out_of_sample.people, chosen)
    weights = pairwise.pair_weights(evidence.pool.weights, evidence.out_of_sample.rows[chosen])
    radius, tolerance, n = closeness.radius, closeness.tolerance, len(chosen) / rows_a_person(people, weights)
    unfair = _of_others(
        lambda some: pairwise.unfair_partners(space[some], predicted[some], radius, tolerance, among(weights, some)),
        people,
    )
    close = _of_others(lambda some: pairwise.close_partners(space[some], radius, among(weights, some)), people)
    share, close_share = pairwise.pair_share(unfair), pairwise.pair_share(close)
    if n < 4 or close_share == 0:
        unseen = min(2 * _UNSEEN_ROWS / n * 2 / n, 1)
        return {"unfair_share": Interval(share, 0, 1 if n < 4 else unseen), "unfair_share_of_close": UNKNOWN_SHARE}
    # An unseen kind of row could be treated unlike all its neighbours.
    unseen = 2 * _UNSEEN_ROWS / n
    of_close = share / close_share
    return {
        "unfair_share": _skewed(share, _error(unfair, people), unseen * close_share, totals(unfair, people)),
        "unfair_share_of_close": _skewed(
            of_close, _error(unfair - of_close * close, people) / close_share, unseen, totals(unfair, people)
        ),
    }


def _of_others(count: Callable[[Any], NDArray[Any]], people: People) -> NDArray[Any]:
    """Each row's ``count`` of partners, as if every other row were another person's: two new rows are two people."""
    partners = count(slice(None))
    if people is None:
        return partners
    partners, n = partners.astype(np.float64), len(people)
    for person in np.unique(people[partners > 0]):
        if len(own := np.flatnonzero(people == person)) > 1:
            partners[own] = (partners[own] - count(own)).clip(0) * (n - 1) / max(n - len(own), 1)
    return partners


def _error(partners: NDArray[Any], people: People) -> float:
    return pairwise.pair_share_error(partners) * math.sqrt(design_effect(partners - partners.mean(), people))


def pool_share(evidence: AuditData) -> dict[str, float]:
    """The exact share on the pool, if that is small enough to check every pair quickly."""
    closeness: Any = evidence.closeness
    if len(evidence.pool) > PAIR_ROWS:
        return {}
    space = closeness.ruler(evidence.pool).space(np.arange(len(evidence.pool)))
    share = pairwise.unfair_share(space, evidence.on_pool, closeness.radius, closeness.tolerance, evidence.pool.weights)
    return {"unfair_share": share}


def _skewed(share: float, error: float, unseen: float, partners: Any) -> Interval:
    """An interval on the log scale: a few rows make most of the unfair pairs, so more are likelier than fewer."""
    if share == 0:
        return Interval(0, 0, min(unseen, 1))
    involved = partners.sum() ** 2 / (partners**2).sum()
    factor = math.exp(min(t_quantile(Z, involved) * error / share, 5))
    return Interval(share, share / factor, min(share + math.hypot(share * (factor - 1), unseen), 1))


def worst_pairs(evidence: AuditData, n: int) -> list[tuple[Rows, float]]:
    """The unfair pairs whose predictions differ most, with their distances. No person is in two pairs."""
    closeness: Any = evidence.closeness
    rows = evidence.pool.sample(PAIR_ROWS)
    space, predicted = closeness.ruler(evidence.pool).space(rows), evidence.on_pool[rows]
    pairs, distances = pairwise.worst_pairs(space, predicted, closeness.radius, closeness.tolerance, 50 * n)
    found: list[tuple[Rows, float]] = []
    shown: set[int] = set()
    for pair, distance in zip(rows[pairs], distances.tolist(), strict=True):
        if len(found) < n and shown.isdisjoint(people := people_of(evidence.pool, pair).tolist()):
            shown.update(people)
            found.append((pair, distance))
    return found
