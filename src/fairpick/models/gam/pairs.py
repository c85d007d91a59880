"""Pair terms: products of two columns, taken only on strong evidence."""

from dataclasses import replace

import numpy as np

from fairpick.data.block import Block
from fairpick.models.gam.basis import Basis
from fairpick.models.gam.evidence import Fit
from fairpick.models.scorecard import Pair, Spline, Table

_COLUMNS, _MAX_PAIRS = 10, 4  # the strongest columns are tried; judgements, to keep a scorecard short
_VARIANCE = 0.05  # of a real pair's coefficient; a judgement that pairs add little beside their columns
_ODDS = 3.0  # against there being any pair at all; a judgement, since a pair makes a scorecard harder to read


def strong_pairs(basis: Basis, block: Block, fit: Fit) -> tuple[Pair, ...]:
    """Forward selection by Bayes factor, from score tests, among the pairs of the columns that matter most."""
    factors = _factors(basis, fit)
    if len(factors) < 2:
        return ()
    first, second = np.triu_indices(len(factors), 1)
    values = np.hstack([factor(block) for factor in factors])
    products = values[:, first] * values[:, second]
    gradient, curvature, _ = fit.likelihood.derivatives(fit.design @ fit.theta)
    outputs = max(gradient.shape[1] - 1, 1)
    weighted = products * curvature[:, None]
    fresh = products - fit.design @ (fit.covariance @ (fit.design.T @ weighted))
    score, information = products.T @ gradient, weighted.T @ fresh
    # Where the noise is uneven a few rows can fake a pair, so the larger of two variances counts.
    excess = ((gradient**2).sum(axis=1) @ fresh**2 / outputs / (information.diagonal() + 1e-9)).clip(1)
    chosen: list[int] = []
    while len(chosen) < _MAX_PAIRS:
        known = information.diagonal().clip(0) + 1 / _VARIANCE
        log_factor = ((score**2).sum(axis=1) / known / excess - outputs * np.log(known * _VARIANCE)) / 2
        log_factor[chosen] = -np.inf
        if log_factor[best := int(log_factor.argmax())] < np.log(_ODDS * len(first)):
            break
        chosen.append(best)
        share = information[:, [best]] / known[best]
        score, information = score - share * score[best], information - share * information[best]
    return tuple(Pair(factors[first[i]], factors[second[i]], np.ones((1, 1))) for i in chosen)


def _factors(basis: Basis, fit: Fit) -> list[Spline | Table]:
    """Of the strongest columns, a number's trend or a category's fitted effect, bounded and of a size near 1."""
    parts = basis.slices[: len(basis.terms)]
    if not parts:
        return []
    strengths = np.array([fit.design[:, part] @ fit.theta[part] for part in parts]).var(axis=1)
    factors = []
    for i in np.argsort(-strengths.sum(axis=1), kind="stable")[:_COLUMNS].tolist():
        term, output = basis.terms[i], [strengths[i].argmax()]
        values = term.values[:, :1]
        if isinstance(term, Table) and not term.bands:
            values = term.values @ fit.theta[parts[i]][:, output] / np.sqrt(strengths[i].max() + 1e-12)
        factors.append(replace(term, values=values.clip(-2, 2)))
    return factors
