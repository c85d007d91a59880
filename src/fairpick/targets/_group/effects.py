"""The effects that the labels establish, as linear inequalities, and what a refitted score does to them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fairpick.models.logistic import Floats
from fairpick.models.scorecard import Spline, Table
from fairpick.targets._group.problem import Problem

_ESTABLISHED = 1.64  # posterior standard deviations
# In standard deviations of the score:
_DIP = 0.01  # a smaller reversal between two values is rounding on a scorecard
_MATERIAL = 0.125  # a term that reaches less far is seldom anyone's reason


@dataclass(frozen=True, eq=False)
class Effects:
    """Contrasts of a term's points that are positive in the plain model: its whole effect, or between two values.

    Attributes
    ----------
    contrasts : array of shape (effects, leading columns, outputs)
    terms, is_whole, tolerances : arrays of shape (effects,)
    """

    contrasts: Floats
    terms: NDArray[np.intp]
    is_whole: NDArray[np.bool_]
    tolerances: Floats

    @classmethod
    def of(cls, problem: Problem, mean: Floats, covariance: Floats, parts: tuple[Spline | Table, ...] = ()) -> Self:
        """From the posterior of the leading columns' coefficients. ``parts`` are the first terms' basis functions."""
        found, weights, score = [], problem.weights, np.zeros((len(problem.weights), mean.shape[1]))
        for term, own in _runs(problem.terms[: len(covariance)]):
            design, spread = problem.design[:, own], covariance[own, own]
            score += (points := _centred(design @ mean[own], weights))
            along = ((weights * points.T) @ design).T / (_size(points, weights) + 1e-300)
            is_clear = np.vdot(along, mean[own]) > _ESTABLISHED * np.sqrt(np.vdot(along, spread @ along))
            found += [(term, own, along, True)] * bool(is_clear)
            if term < len(parts):
                found += [(term, own, each, False) for each in _between_values(parts[term], mean[own], spread)]
        contrasts = np.zeros((len(found), len(covariance), mean.shape[1]))
        for row, (_, own, contrast, _) in zip(contrasts, found, strict=True):
            row[own] = contrast
        terms, is_whole = np.array([each[0] for each in found], np.intp), np.array([each[3] for each in found], bool)
        return cls(contrasts, terms, is_whole, np.where(is_whole, 1e-6, _DIP) * _size(score, weights))

    def reversed(self, coefficients: Floats) -> dict[int, bool]:
        """The terms that these coefficients reverse, and whether as a whole or only between some values."""
        is_reversed = np.tensordot(self.contrasts, coefficients[: self.contrasts.shape[1]]) < -self.tolerances
        terms = self.terms[is_reversed]
        return {term: bool(self.is_whole[is_reversed][terms == term].any()) for term in terms.tolist()}

    def bent(self, coefficients: Floats) -> list[int]:
        """The terms that are reversed only between some values."""
        return [term for term, is_whole in self.reversed(coefficients).items() if not is_whole]


def added(problem: Problem, coefficients: Floats) -> Iterator[int]:
    """The terms whose points matter, and come more from the change to these coefficients than from the plain model."""
    weights, plain = problem.weights, problem.coefficients
    before, after = (
        _size(_centred(problem.design @ each + problem.offset, weights), weights) for each in (plain, coefficients)
    )
    for term, own in _runs(problem.terms):
        both = _centred(problem.design[:, own] @ np.hstack([plain[own], coefficients[own]]), weights)
        old, new = np.hsplit(both, 2)
        multiple = weights @ (old * new).sum(axis=1) / (_size(old, weights) ** 2 + 1e-300)
        kept = old * np.clip(multiple, 0, max(1, after / (before + 1e-12)))  # the whole score may have been stretched
        if _reach(new - kept, weights) > max(_reach(kept, weights), _MATERIAL * after):
            yield term


def _between_values(part: Spline | Table, mean: Floats, covariance: Floats) -> Floats:
    """The established differences between two knots or levels, less those that follow from others."""
    values = part.values if isinstance(part, Spline) else part.values[:-1]
    points, moments = values @ mean, values @ covariance @ values.T
    rises = points - points[:, None]
    sizes, variances = np.linalg.norm(rises, axis=2), moments.diagonal() + moments.diagonal()[:, None] - 2 * moments
    is_clear = sizes > _ESTABLISHED * np.sqrt(variances.clip(0)) + 1e-12
    if isinstance(part, Spline) and np.linalg.norm(mean[0]) > _ESTABLISHED * np.sqrt(covariance[0, 0]):
        is_clear |= (rises @ mean[0]) * (values[:, 0] - values[:, :1]) > 0  # a clear trend speaks for each stretch
    low, high = np.nonzero(np.triu(is_clear, 1))
    if mean.shape[1] == 1:
        is_above = (is_clear & (rises[..., 0] > 0)).astype(np.float32)
        low, high = np.nonzero(is_above * (is_above @ is_above == 0))
    elif len(low) > len(values):  # among many classes none follows from others, so the clearest stand for them
        clearest = np.argsort(variances[low, high] / sizes[low, high] ** 2, kind="stable")[: len(values)]
        low, high = low[clearest], high[clearest]
    return (values[high] - values[low])[:, :, None] * (rises[low, high] / sizes[low, high, None])[:, None]


def _runs(terms: NDArray[np.intp]) -> Iterator[tuple[int, slice]]:
    """Each term but the intercept, with its columns."""
    for term, start, count in zip(*np.unique(terms, return_index=True, return_counts=True), strict=True):
        if term >= 0:
            yield int(term), slice(start, start + count)


def _centred(points: Any, weights: Floats) -> Floats:
    return points - weights @ points


def _reach(centred: Floats, weights: Floats) -> float:
    """The 4-norm, which heeds many points for a few rows as a standard deviation does not."""
    size = _size(centred, weights) or 1.0  # a fourth power of large amounts would overflow
    return size * float(weights @ np.square(np.square(centred / size).sum(axis=1))) ** 0.25


def _size(centred: Floats, weights: Floats) -> float:
    return float(np.sqrt((weights @ centred**2).sum()))
