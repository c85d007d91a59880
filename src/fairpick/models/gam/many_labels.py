"""Fitting more labels than a dense design can hold: a sample of them chooses the priors, and all choose the points."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.models.gam.basis import Basis
from fairpick.models.gam.evidence import Fit
from fairpick.models.gam.labelled import Labelled
from fairpick.models.gam.laplace import Likelihood, find_mode
from fairpick.models.logistic import Floats
from fairpick.models.scorecard import ROWS_AT_ONCE, Pair, Spline, Table, Weights

SAMPLED_LABELS = 20_000  # 50 for each coefficient of the widest basis, and a design of at most 64 MB


def case_control_sample(labelled: Labelled) -> tuple[NDArray[np.intp], Floats]:
    """The positions of about equally many labels of each class, and how many labels each stands for.

    Sampling by class changes only the intercept of a logistic model (Prentice and Pyke, 1979), and keeps a rare class.
    """
    used = np.flatnonzero(labelled.likelihood.weights)
    strata = labelled.labels[used] if labelled.n_classes else np.zeros(len(used), np.intp)
    sizes = np.bincount(strata)
    chances = np.minimum(SAMPLED_LABELS / len(sizes) / sizes[strata], 1)
    kept = np.random.default_rng(0).random(len(used)) < chances
    return used[kept], 1 / chances[kept]


def refined(fit: Fit, stands_for: Floats, design: Any, whole: Likelihood) -> Fit:
    """The sample's ``fit``, moved to the mode of all labels. Its covariance is the sample's, scaled up to them all."""
    prior, scaled = fit.prior, replace(fit.likelihood, weights=fit.likelihood.weights * stands_for)
    # A gain of one for each coefficient is the size of the sampling error. The last step leaves a thousandth of that.
    tolerance, root = fit.theta.size, np.linalg.cholesky(fit.covariance)
    theta = find_mode(fit.design, scaled, prior, fit.theta, root, tolerance)
    root = prior.posterior_root(scaled.information(fit.design, theta))
    theta = find_mode(design, replace(whole, noise=scaled.noise), prior, theta, root, tolerance)
    return replace(fit, theta=theta, covariance=root @ root.T)


def factored_design(basis: Basis, block: Block) -> Any:
    """``basis.design(block)`` as a linear operator that holds two numbers for each curve and row, however it bends.

    It is the product of a sparse matrix, which places each row on the lines of each term, and of those lines' values.
    """
    from scipy.sparse import block_diag, csr_array, eye_array, hstack
    from scipy.sparse.linalg import LinearOperator

    terms = [term for term in (*basis.terms, *basis.pairs, *basis.linear) if not isinstance(term, Weights)]
    starts = np.cumsum([1, *(len(term.values) for term in terms)])
    shape = len(block), 1 + len(terms) + sum(isinstance(term, Spline) for term in terms)
    lines, shares = np.zeros(shape, np.int32), np.ones(shape)
    for first in range(0, len(block), ROWS_AT_ONCE):
        part = block[rows := slice(first, first + ROWS_AT_ONCE)]
        placed = [
            (s + line, share) for term, s in zip(terms, starts, strict=False) for line, share in _lines(term, part)
        ]
        if placed:
            own_lines, own_shares = zip(*placed, strict=True)
            lines[rows, 1:], shares[rows, 1:] = np.array(own_lines, np.int32).T, np.array(own_shares).T
    offsets = np.arange(0, lines.size + 1, shape[1], dtype=np.int32 if lines.size < 2**31 else np.int64)
    places = csr_array((shares.ravel(), lines.ravel(), offsets), (len(block), starts[-1]))
    if features := [csr_array(term.features(block)) for term in basis.linear if isinstance(term, Weights)]:
        places = hstack([places, *features], format="csr")
    values = block_diag([[[1.0]], *(term.values for term in terms), eye_array(places.shape[1] - starts[-1])], "csr")

    def forward(coefficients: Floats) -> Floats:
        return places @ (values @ coefficients)

    def backward(by_row: Floats) -> Floats:
        return values.T @ (places.T @ by_row)

    return LinearOperator((len(block), values.shape[1]), forward, backward, forward, np.float64, backward)


def _lines(term: Spline | Table | Pair, block: Block) -> list[tuple[NDArray[Any], Floats]]:
    """The rows of a term's ``values`` that give each row its points, and the weight of each."""
    if isinstance(term, Pair):
        return [(np.zeros(len(block), np.intp), (term.first(block) * term.second(block))[:, 0])]
    if isinstance(term, Table):
        return [(term.locate(block), np.ones(len(block)))]
    knots = term.encoded_knots
    numbers = block.numbers[:, term.position].astype(np.float64).clip(knots[0], knots[-1])
    below = (numbers > knots[1:-1, None]).sum(axis=0, dtype=np.uint8).astype(np.intp)
    beyond = (numbers - knots[below]) / np.diff(knots, append=np.inf)[below]
    above = below + (len(knots) > 1)
    rows, specials = term.is_special(block).nonzero()
    below[rows], beyond[rows] = len(knots) + specials, 0
    return [(below, 1 - beyond), (above, beyond)]
