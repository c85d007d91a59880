"""Pair terms that help a scorecard meet a target: products of the columns that differ most between groups."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from fairpick.data.groups import count_by_group
from fairpick.models.gam.basis import Basis
from fairpick.models.scorecard import Pair, Spline
from fairpick.targets._group.pool_sample import StratifiedSample

_COLUMNS = 4


def proxy_pairs(basis: Basis, sample: StratifiedSample) -> tuple[Pair, ...]:
    """Each column enters by its trend, or by its most telling level. Pairs that the basis has are left out."""
    groups, weights, count, found = sample.groups, sample.weights, sample.groups.max() + 1, []
    shares = count_by_group(groups, count, weights).clip(1e-12)
    for term in basis.terms:
        term = replace(term, values=term.values[:, :1]) if isinstance(term, Spline) else term
        values = term(sample.block)
        between = np.array([(count_by_group(groups, count, weights * x) ** 2 / shares).sum() for x in values.T])
        explained = between / (weights @ values**2 + 1e-9)
        found.append((explained.max(), replace(term, values=term.values[:, [explained.argmax()]])))
    factors = [factor for _, factor in sorted(found, key=lambda item: -item[0])[:_COLUMNS]]
    known = [{pair.first.name, pair.second.name} for pair in basis.pairs]
    return tuple(Pair(a, b, np.ones((1, 1))) for a, b in combinations(factors, 2) if {a.name, b.name} not in known)
