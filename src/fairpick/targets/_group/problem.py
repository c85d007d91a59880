"""A linear score on the pool, and the ways in which a target may change it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.models.logistic import Floats
from fairpick.targets._group.constraints import Bands
from fairpick.targets._group.factored import Factored
from fairpick.targets._group.qp import elastic_qp

RIDGE = 3.0  # on the changes, in people
_MAX_CHANGES = 400
_FIRM = 1e3  # a price that is never worth paying


@dataclass(frozen=True, eq=False)
class Problem:
    """The pool, on which the plain model's scores are ``design @ coefficients + offset``.

    Attributes
    ----------
    design : array, CSR array or Factored, of shape (rows, columns)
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
    monotone : array of shape (inequalities, leading columns, outputs)
        Each one's products with the coefficients have a sum that is not negative, and stays so.
    """

    design: Any
    weights: Floats
    coefficients: Floats
    terms: NDArray[np.intp]
    offset: Floats | float = 0.0
    offset_as_new: Floats | None = None
    scale: Floats | float = 1.0
    monotone: Floats | None = None

    def scores(self, as_new: bool = False) -> Floats:
        offset = self.offset if self.offset_as_new is None or not as_new else self.offset_as_new
        return self.design @ self.coefficients + offset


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
        self.basis = np.diag(scale[self.columns].repeat(outputs))
        monotone = np.zeros((0, 0, outputs)) if problem.monotone is None else problem.monotone
        self.signs, self.room = self.keeping(monotone)

    def features(self) -> Factored:
        """The design's ``columns``."""
        design = self.problem.design
        return Factored.of(design if len(self.columns) == design.shape[1] else design[:, self.columns])

    def keeping(self, contrasts: Floats) -> tuple[Floats, Floats]:
        """The ``signs`` and ``room`` that keep these contrasts of the leading coefficients from being negative."""
        moving = contrasts[:, self.columns[self.columns < contrasts.shape[1]]]
        count = moving.shape[1] * moving.shape[2]
        room = np.tensordot(contrasts, self.problem.coefficients[: contrasts.shape[1]])
        return -moving.reshape(len(moving), count) @ self.basis[:count], room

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
    apart = np.vstack(
        [
            (own[:, None] * level[:, None]).reshape(len(level), -1)
            for own, level in zip(np.eye(len(bands)), levels, strict=True)
        ]
    )
    step, multipliers = elastic_qp(
        inverse * unit,
        gradient / unit,
        np.vstack([*(sign @ slope / unit for sign, slope in zip(signs, slopes, strict=True)), firm[:, :-1]]),
        np.vstack([apart, np.zeros((len(firm), apart.shape[1]))]),
        np.concatenate([*(bound / unit for bound in bounds), firm[:, -1]]),
        np.concatenate([*prices, np.full(len(firm), _FIRM)]),
    )
    *of_bands, of_firm = np.split(multipliers, np.cumsum([len(part) for part in signs]))
    nets = zip((one.comparison for one in bands), map(np.matmul, of_bands, signs), strict=True)
    return step, [np.append(0, net)[c.codes] * c.parts / c.weights for c, net in nets], of_firm


def left_out(features: Factored, inverse: Floats, weights: Floats, residuals: Floats) -> Floats:
    """What leaving out each row's person would add to its fitted value, in a weighted least-squares fit."""
    leverages = (weights * features.quadratic_forms(inverse)).clip(0, 0.9)
    return -leverages / (1 - leverages) * residuals


def invert(hessian: Floats) -> Floats:
    """The inverse, damped by more than single precision's rounding."""
    inverse = np.linalg.inv(hessian + 1e-5 * np.diag(hessian.diagonal()))
    return (inverse + inverse.T) / 2


def beside(design: Any, more: Floats) -> Any:
    """A design with more columns."""
    if isinstance(design, Factored):
        return design.with_columns(more)
    if isinstance(design, np.ndarray):
        return np.hstack([design, more])
    from scipy.sparse import csr_array, hstack

    return hstack([design, csr_array(more)], format="csr")
