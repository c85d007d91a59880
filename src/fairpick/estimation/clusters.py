"""Rows of one person are not independent. The design effect says how many of them are worth one row that is.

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


def rows_a_person(people: People) -> float:
    """Kish's mean cluster size: the design effect if a person's rows are all alike."""
    if people is None or len(people) == 0:
        return 1.0
    return float((np.unique(people, return_counts=True)[1] ** 2).sum() / len(people))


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


def effective_rows(hits: NDArray[np.bool_], people: People, weights: Floats) -> float:
    """How many independent rows of even weight would tell the share of ``hits`` as well."""
    errors = hits - np.average(hits, weights=weights)
    return float(weights.sum() ** 2 / (weights @ weights)) / design_effect(errors, people, weights)


def clustered_share(hits: NDArray[np.bool_], people: People, weights: Floats, z: float = Z) -> Interval:
    """Wilson's interval at the effective sample size."""
    if len(hits) == 0:
        return UNKNOWN_SHARE
    size = effective_rows(hits, people, weights)
    return wilson(min(float(np.average(hits, weights=weights)), 1) * size, size, z)
