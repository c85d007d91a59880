"""Rows of one person are not independent. The design effect is the factor by which that raises a variance.

``people`` holds a code for each row's person, and is None if every row is a person of its own.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.pool import Pool, Rows
from fairpick.estimation.intervals import UNKNOWN_SHARE, Interval, Z, wilson
from fairpick.models.logistic import Floats

People = NDArray[Any] | None


def people_of(pool: Pool, rows: Any) -> NDArray[Any]:
    """A code for the person of each of the rows, whether or not people repeat."""
    return np.asarray(rows) if pool.people is None else pool.people[rows]


def rows_of_same_people(pool: Pool, rows: Rows) -> Rows:
    """The rows, and every other row of their people."""
    return rows if pool.people is None else np.flatnonzero(np.isin(pool.people, pool.people[rows]))


def among(people: People, chosen: Any) -> People:
    return None if people is None else people[chosen]


def totals(values: NDArray[Any], people: People) -> NDArray[Any]:
    """The sum of each person's values."""
    return values if people is None else np.bincount(np.unique(people, return_inverse=True)[1], values)


def rows_a_person(people: People, weights: Floats | None = None) -> float:
    """Kish's mean cluster size, in units of weight: the design effect if a person's rows are all alike."""
    weights = np.ones(0 if people is None else len(people)) if weights is None else weights
    return float((totals(weights, people) ** 2).sum() / weights.sum()) if len(weights) else 1.0


def design_effect(errors: Floats, people: People, weights: Floats | None = None) -> float:
    """Kish's design effect of a weighted mean whose rows miss it by ``errors``. It is at least 1.

    The cluster-robust variance alone is too low whenever the people with most rows happen to lie near the mean. So the
    correlation within a person is also applied to everyone, starting from one person whose rows are all alike.
    """
    if people is None or len(people) == 0:
        return 1.0
    weights = np.ones(len(errors)) if weights is None else weights
    codes, terms = np.unique(people, return_inverse=True)[1], weights * errors
    size, alone = np.bincount(codes, weights), terms @ terms
    pairs = (size**2 - np.bincount(codes, weights**2))[np.bincount(codes) > 1]
    if len(pairs) == 0:
        return 1.0
    shared = (np.bincount(codes, terms) ** 2).sum() - alone
    if_alike = size @ np.bincount(codes, terms * errors) - alone
    prior = pairs.mean() * (errors**2).max()
    correlation = (shared + prior) / (if_alike + prior) if alone > 0 else 1
    return float(1 + max(correlation * pairs.sum() / (weights @ weights), shared / alone if alone > 0 else 0, 0))


def variance_of_mean(values: Floats, people: People, weights: Floats | None = None) -> float:
    """The variance of the weighted mean of ``values``, as an estimate for new rows, by linearisation."""
    errors = values - np.average(values, weights=weights)
    terms = errors / len(errors) if weights is None else errors * weights / weights.sum()
    return float(terms @ terms) * design_effect(errors, people, weights)


def weighted_share(hit: NDArray[Any], missed: NDArray[Any], effect: float = 1.0, z: float = Z) -> Interval:
    """Wilson's interval at the effective sample size, from the sums of the weights and of their squares on each side.

    That size is Kish's. If the rarer side has the larger weights, as after sampling by outcome, it is the smaller size
    that the linearised variance gives. ``effect`` is the design effect of repeated people.
    """
    if not (total := hit[0] + missed[0]):
        return UNKNOWN_SHARE
    share, squares = hit[0] / total, hit[1] + missed[1]
    if 0 < share < 1:
        squares = max(squares, hit[1] * missed[0] / hit[0] + missed[1] * hit[0] / missed[0])
    size = total**2 / squares / effect
    return wilson(share * size, size, z)


def clustered_share(hits: NDArray[np.bool_], people: People, weights: Floats | None, z: float = Z) -> Interval:
    """The :func:`weighted_share` of some rows."""
    weights = np.ones(len(hits)) if weights is None else weights
    missed, hit = np.transpose([np.bincount(hits, each, 2) for each in (weights, weights**2)])
    effect = design_effect(hits - np.average(hits, weights=weights), people, weights) if len(hits) else 1
    return weighted_share(hit, missed, effect, z)
