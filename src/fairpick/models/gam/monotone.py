"""Shape constraints: a column's whole effect, pair terms included, runs one way unless the labels show a turn."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from fairpick.models.gam.basis import Basis
from fairpick.models.gam.projection import Family, Inequalities, least_distance
from fairpick.models.gam.terms import ordered_lines
from fairpick.models.logistic import Floats
from fairpick.models.scorecard import Spline

_BEND = 4.0  # the squared Mahalanobis distance, two standard deviations, from which the labels are said to show a turn


def stated(basis: Basis, directions: Mapping[str, int], contrasts: Floats) -> Iterator[Inequalities]:
    """The owner's directions, for each of the ``contrasts`` of the outputs. They cover codes such as 999 too."""
    for i, term in enumerate(basis.terms):
        if term.name in directions:
            rows = directions[term.name] * _rises(basis, i, ordered_lines(term, with_codes=True))
            yield from (Inequalities.of(rows, contrast, i) for contrast in contrasts)


def likeliest_directions(
    basis: Basis, family: Family, directions: Mapping[str, int]
) -> tuple[list[Inequalities], list[Inequalities]]:
    """For each other curve and each output, the direction that is nearer to the posterior, unless both are far.

    A spike at the end of a curve, such as many zeros, keeps to its direction too, unless the labels part them. The
    second list has the curves that are far from both directions, each with no more turns than the labels show.
    """
    monotone, turning = [], []
    for i, term in enumerate(basis.terms if basis.bends else ()):
        if term.name in directions or len(order := ordered_lines(term)) < 3:
            continue
        chains = [order]
        if isinstance(term, Spline) and 2 < len(term.knots) < len(order):
            chains.append(order[order < len(term.knots)])
        for contrast in np.eye(family.mean.shape[1]):
            for rows in (_rises(basis, i, chain) for chain in chains):
                if sign := _direction(rows @ family.root, rows @ family.mean @ contrast):
                    monotone.append(Inequalities.of(sign * rows, contrast, i))
                    break
            else:
                rows = np.diff(basis.line_rows(i)[chains[-1]], axis=0)
                signs = _fewest_turns(rows @ family.root, rows @ family.mean @ contrast)
                turning.append(Inequalities.of(signs[:, None] * rows, contrast, i))
    return monotone, turning


def straightened(family: Family, basis: Basis, terms: NDArray[np.intp]) -> Family:
    """The family in which these curves have no bends, so that they are monotone whichever way they run."""
    bends = [
        basis.slices[i].start + 1 + bend
        for i in terms
        for bend in range(min(basis.bends, len(ordered_lines(basis.terms[i])) - 2))
    ]
    return family.given(np.eye(len(family.mean))[bends])


def turned_towards(curves: Inequalities, coefficients: Floats) -> Inequalities:
    """The same curves, each held to the direction in which these coefficients take it. A level one stays as it is."""
    curve = curves.terms * curves.contrasts.shape[1] + curves.contrasts.argmax(axis=1)
    falls = np.bincount(curve, curves.slack(coefficients)) < -1e-7 * np.abs(coefficients[1:]).max(initial=0)
    return replace(curves, rows=np.where(falls[curve, None], -curves.rows, curves.rows))


def _direction(spread: Floats, rises: Floats) -> int:
    """1 or −1, or 0 for a bend. The rises are Gaussian: ``rises + spread @ u``, for a standard normal u."""
    if (rises >= 0).all() or (rises <= 0).all():
        return 1 if rises.sum() >= 0 else -1
    up, down = (_distance(spread, rises, np.full(len(rises), sign)) for sign in (1, -1))
    return 0 if min(up, down) > _BEND else 1 if up <= down else -1


def _fewest_turns(spread: Floats, rises: Floats) -> Floats:
    """The sign of each rise, by backward elimination: a stretch joins its neighbours until every turn has evidence."""

    def cost(signs: Floats) -> float:
        return _distance(spread, rises, signs) + _BEND * np.count_nonzero(np.diff(signs))

    path = [np.where(rises < 0, -1.0, 1.0)]
    while (stretches := np.append(0, np.diff(path[-1]) != 0).cumsum()).any():
        path.append(min((np.where(stretches == each, -path[-1], path[-1]) for each in np.unique(stretches)), key=cost))
    return min(path, key=cost)


def _distance(spread: Floats, rises: Floats, signs: Floats) -> float:
    """The squared Mahalanobis distance to the nearest curve whose rises have these signs."""
    return float(np.sum(least_distance(signs[:, None] * spread, -signs * rises)[0] ** 2))


def _rises(basis: Basis, i: int, order: NDArray[np.intp]) -> Floats:
    """Rows that turn coefficients into each rise of term i between neighbours in ``order``.

    A rise is linear in the factor that it is paired with, so it is enough to check that factor's two extremes.
    """
    width, name = basis.linear_start, basis.terms[i].name
    own = np.diff(basis.line_rows(i)[order], axis=0)
    extremes = [
        [
            np.diff(mine.values[order], axis=0) * end * (np.arange(width) == j)
            for end in (other.values.min(), other.values.max())
        ]
        for j, pair in enumerate(basis.pairs, width - len(basis.pairs))
        for mine, other in ((pair.first, pair.second), (pair.second, pair.first))
        if mine.name == name
    ]
    return np.vstack([own + sum(corner) for corner in product(*extremes)])
