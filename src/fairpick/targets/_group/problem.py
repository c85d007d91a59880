"""A linear score on the pool, and the ways in which a target may change it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.models.logistic import Floats
from fairpick.targets._group.constraints import Bands
from fairpick.targets._group.qp import elastic_qp

RIDGE = 3.0  # on the changes, in people
_MAX_CHANGES = 400
_FIRM = 1e3  # a price that is never worth paying
_ESTABLISHED = 1.64  # posterior standard deviations


@dataclass(frozen=True, eq=False)
class Problem:
    """The pool, on which the plain model's scores are ``design @ coefficients + offset``.

    Attributes
    ----------
    design : array or CSR array of shape (rows, columns)
    weights : array of shape (rows,)
        Positive, and adding up to 1.
    coefficients : array of shape (columns, outputs)
        Two classes have one output, as a number does.
    terms : int array of shape (columns,)
        The term that each column belongs to; −1 for the intercept.
    offset, offset_as_new : arrays of shape (rows, outputs)
        An estimator's finite logits and, if it may know labelled rows by heart, those with theirs cross-validated.
    scale : array of shape (columns,)
        The prior scale of each coefficient's change. One of scale 0 stays as it is.
    kept : collection of int
        Terms that may only be multiplied by a number that is not negative.
    monotone : array of shape (inequalities, columns, outputs)
        Each one's products with the coefficients have a sum that is not negative, and stays so.
    """

    design: Any
    weights: Floats
    coefficients: Floats
    terms: NDArray[np.intp]
    offset: Floats | float = 0.0
    offset_as_new: Floats | None = None
    scale: Floats | float = 1.0
    kept: Collection[int] = ()
    monotone: Floats | None = None

    def scores(self, as_new: bool = False) -> Floats:
        offset = self.offset if self.offset_as_new is None or not as_new else self.offset_as_new
        return self.design @ self.coefficients + offset

    def established(self, covariance: Floats) -> dict[int, Floats]:
        """The terms whose effect the labels establish, each with the gradient of its covariance with that effect."""
        found = {}
        for term in np.unique(self.terms[: len(covariance)]).tolist():
            own = np.flatnonzero(self.terms == term)
            points = self.design[:, own] @ self.coefficients[own]
            along = self.design[:, own].T @ (self.weights[:, None] * (points - self.weights @ points))
            variance = np.vdot(along, covariance[np.ix_(own, own)] @ along)
            if term >= 0 and np.vdot(along, self.coefficients[own]) > _ESTABLISHED * np.sqrt(variance):
                found[term] = along
        return found

    def reversed(self, covariance: Floats, refitted: Floats) -> list[int]:
        """The established terms whose points, with these coefficients, fall where the plain model's rise."""
        least = -1e-6 * self.coefficients
        effects = self.established(covariance).items()
        return [term for term, along in effects if np.vdot(along, (refitted - least)[self.terms == term]) < 0]


class Changes:
    """Coefficients move by ``basis @ x`` in ``columns``, with ``signs @ x ≤ room``. The basis is orthogonal.

    Of very many columns, those that vary most may move.
    """

    def __init__(self, problem: Problem) -> None:
        design, (width, outputs) = problem.design, problem.coefficients.shape
        scale = np.broadcast_to(problem.scale, width)
        self.problem, self.columns = problem, np.flatnonzero(scale)
        if len(self.columns) * outputs > _MAX_CHANGES:
            variances = (problem.weights @ design**2 - (problem.weights @ design) ** 2) * scale**2
            self.columns = np.sort(np.argsort(-variances, kind="stable")[: _MAX_CHANGES // outputs])
        part = design if len(self.columns) == width else design[:, self.columns]
        self.features = (part if isinstance(part, np.ndarray) else part.toarray()).astype(np.float32)
        plain, terms = problem.coefficients[self.columns].ravel(), problem.terms[self.columns].repeat(outputs)
        scale, fixed = scale[self.columns].repeat(outputs), np.delete(problem.terms, self.columns)
        whole = (plain * (terms == term) for term in np.setdiff1d(list(problem.kept), fixed))
        kept = np.array([term for term in whole if term.any()]).reshape(-1, len(plain))
        self.room = np.linalg.norm(kept / scale, axis=1)
        self.basis = np.vstack([kept / self.room[:, None], np.diag(scale)[~np.isin(terms, list(problem.kept))]]).T
        self.signs = -np.eye(len(kept), self.basis.shape[1])
        if problem.monotone is not None:
            rises = problem.monotone[:, self.columns].reshape(-1, len(plain))
            self.signs = np.vstack([self.signs, -rises @ self.basis])
            self.room = np.append(self.room, np.tensordot(problem.monotone, problem.coefficients))

    def of(self, x: Floats) -> Floats:
        change = np.zeros_like(self.problem.coefficients)
        change[self.columns] = (self.basis @ x).reshape(len(self.columns), -1)
        return change

    def dropping(self, term: int) -> Floats:
        """The x that takes a term out."""
        plain = (self.problem.coefficients * (self.problem.terms == term)[:, None])[self.columns].ravel()
        return -plain @ self.basis / (self.basis**2).sum(axis=0)


def constrained_step(
    inverse: Floats,
    gradient: Floats,
    bands: Sequence[Bands],
    slopes: Sequence[Floats],
    pressure: float,
    firm: Floats,
    unit: float = 1.0,
) -> tuple[Floats, list[Floats], Floats]:
    """Newton's step under linearised ``bands``, and under ``firm[:, :-1] @ step ≤ firm[:, -1]``.

    Also returns what each band charges each row for a unit of its value, and the multipliers of ``firm``. ``unit`` is
    the size of the values.
    """
    signs, levels, bounds, prices = zip(*(one.inequalities(pressure) for one in bands), strict=True)
    apart = np.vstack([np.kron(own, level) for own, level in zip(np.eye(len(bands)), levels, strict=True)])
    step, multipliers = elastic_qp(
        inverse * unit,
        gradient / unit,
        np.vstack([*(sign @ slope / unit for sign, slope in zip(signs, slopes, strict=True)), firm[:, :-1]]),
        np.pad(apart, ((0, len(firm)), (0, 0))),
        np.concatenate([*(bound / unit for bound in bounds), firm[:, -1]]),
        np.concatenate([*prices, np.full(len(firm), _FIRM)]),
    )
    *of_bands, of_firm = np.split(multipliers, np.cumsum([len(part) for part in signs]))
    nets = zip((one.comparison for one in bands), map(np.matmul, of_bands, signs), strict=True)
    return step, [np.append(0, net)[c.codes] * c.parts / c.weights for c, net in nets], of_firm


def left_out(features: Floats, inverse: Floats, weights: Floats, residuals: Floats) -> Floats:
    """What leaving out each row's person would add to its fitted value, in a weighted least-squares fit."""
    leverages = (weights * np.einsum("ij,ij->i", features @ inverse.astype(features.dtype), features)).clip(0, 0.9)
    return -leverages / (1 - leverages) * residuals


def invert(hessian: Floats) -> Floats:
    """The inverse, damped by more than single precision's rounding."""
    inverse = np.linalg.inv(hessian + 1e-5 * np.diag(hessian.diagonal()))
    return (inverse + inverse.T) / 2


def beside(design: Any, more: Floats) -> Any:
    """A dense or sparse design with more columns."""
    if isinstance(design, np.ndarray):
        return np.hstack([design, more])
    from scipy.sparse import csr_array, hstack

    return hstack([design, csr_array(more)], format="csr")
