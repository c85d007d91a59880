"""Monotone constraints: a column's whole effect, pair terms included, may run only one way."""

from collections.abc import Mapping
from itertools import product

import numpy as np

from fairpick.models.gam.basis import Basis
from fairpick.models.logistic import Floats
from fairpick.models.scorecard import Spline


def rises(basis: Basis, directions: Mapping[str, int]) -> Floats:
    """Rows that turn coefficients into each rise between knots that must not be negative.

    A rise is linear in the factor that it is paired with, so it is enough to check that factor's two extremes.
    """
    width, rows = basis.linear_start, []
    for i, term in enumerate(basis.terms):
        if not isinstance(term, Spline) or term.name not in directions:
            continue
        own = np.zeros((len(term.knots) - 1, width))
        own[:, np.flatnonzero(basis.sources == i)] = np.diff(term.values, axis=0)
        extremes = [
            [
                np.diff(mine.values, axis=0) * end * (np.arange(width) == j)
                for end in (other.values.min(), other.values.max())
            ]
            for j, pair in enumerate(basis.pairs, width - len(basis.pairs))
            for mine, other in ((pair.first, pair.second), (pair.second, pair.first))
            if mine.name == term.name
        ]
        rows += [directions[term.name] * (own + sum(corner)) for corner in product(*extremes)]
    return np.vstack([np.zeros((0, width)), *rows])


def project(mean: Floats, covariance: Floats, rows: Floats, contrasts: Floats) -> tuple[Floats, Floats]:
    """The likeliest coefficients with ``rows @ coefficients @ contrasts.T`` ≥ 0, and the rows that bind.

    Lawson and Hanson's active set method, on the dual.
    """
    moves = rows @ covariance
    gram, overlap = moves @ rows.T, contrasts @ contrasts.T
    active, forces, result = np.zeros((0, 2), np.intp), np.zeros(0), mean
    for _ in range(10 * len(rows) * len(contrasts)):
        slack = rows @ result @ contrasts.T
        if slack.min() > -1e-10:
            break
        active, forces = np.vstack([active, np.unravel_index(slack.argmin(), slack.shape)]), np.append(forces, 0)
        while True:
            row, contrast = active.T
            system = gram[np.ix_(row, row)] * overlap[np.ix_(contrast, contrast)]
            system += 1e-12 * np.diag(system.diagonal())
            wanted = np.linalg.solve(system, -(rows[row] @ mean * contrasts[contrast]).sum(axis=1))
            if (wanted >= 0).all():
                break
            lengths = np.divide(forces, forces - wanted, out=np.full(len(forces), np.inf), where=wanted < 0)
            kept = np.arange(len(forces)) != lengths.argmin()
            active, forces = active[kept], (forces + lengths.min() * (wanted - forces))[kept]
        forces, result = wanted, mean + moves[row].T * wanted @ contrasts[contrast]
    return result, rows[np.unique(active[:, 0])]
