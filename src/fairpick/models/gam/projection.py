"""The likeliest coefficients under linear constraints, when their posterior is Gaussian."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fairpick.models.logistic import Floats


@dataclass(frozen=True, eq=False)
class Inequalities:
    """Each says that ``row @ coefficients @ contrast`` is at least 0.

    Attributes
    ----------
    rows : array of shape (inequalities, leading design columns)
    contrasts : array of shape (inequalities, outputs)
    terms : int array of shape (inequalities,)
        The term of the basis that each one is about.
    """

    rows: Floats
    contrasts: Floats
    terms: NDArray[np.intp]

    @classmethod
    def of(cls, rows: Floats, contrasts: Floats, term: int) -> Self:
        """For one term. A single contrast serves every row."""
        return cls(rows, np.broadcast_to(contrasts, (len(rows), contrasts.shape[-1])), np.full(len(rows), term))

    @classmethod
    def join(cls, parts: Iterable[Self], shape: tuple[int, ...]) -> Self:
        """All of ``parts``, for leading coefficients of this shape."""
        parts = [cls.of(np.zeros((0, shape[0])), np.zeros(shape[1]), 0), *parts]
        rows = [np.hstack([part.rows, np.zeros((len(part.rows), shape[0] - part.rows.shape[1]))]) for part in parts]
        return cls(np.vstack(rows), np.vstack([p.contrasts for p in parts]), np.concatenate([p.terms for p in parts]))

    def __getitem__(self, chosen: NDArray[Any]) -> Self:
        return type(self)(self.rows[chosen], self.contrasts[chosen], self.terms[chosen])

    def slack(self, coefficients: Floats) -> Floats:
        return (self.rows @ coefficients[: self.rows.shape[1]] * self.contrasts).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Family:
    """The coefficients ``mean + root @ u`` that meet the ``inequalities``. The smaller ‖u‖ is, the likelier they are.

    ``mean`` has shape (design columns, outputs). The outputs share the covariance ``root @ root.T``, and ‖u‖ is the
    Mahalanobis distance from the mean.
    """

    mean: Floats
    root: Floats
    inequalities: Inequalities

    def given(self, rows: Floats) -> Self:
        """Conditioned on ``rows @ coefficients`` being 0."""
        if not len(rows):
            return self
        along = rows @ self.root
        left, sizes, right = np.linalg.svd(along, full_matrices=False)
        kept = sizes > 1e-7 * np.abs(self.root).max()
        moves = self.root @ right[kept].T
        mean = self.mean - moves / sizes[kept] @ (left[:, kept].T @ rows @ self.mean)
        return replace(self, mean=mean, root=self.root - moves @ right[kept])

    def under(self, *more: Inequalities) -> Self:
        return replace(self, inequalities=Inequalities.join([self.inequalities, *more], self.mean.shape))

    @cached_property
    def _whitened(self) -> tuple[Floats, Floats]:
        """The inequalities as ``rows @ u ≥ bounds``. Those that no u can change are emptied."""
        own = self.inequalities
        along = own.rows @ self.root[: own.rows.shape[1]]
        is_live = np.abs(along).max(axis=1) > 1e-7 * np.abs(self.root).max()
        rows = (along[:, :, None] * own.contrasts[:, None]).reshape(len(along), along.shape[1] * self.mean.shape[1])
        return rows * is_live[:, None], -own.slack(self.mean) * is_live

    @cached_property
    def projection(self) -> tuple[Floats, NDArray[np.bool_]]:
        """The likeliest coefficients, and which inequalities bind there."""
        u, binds = least_distance(*self._whitened)
        return self.mean + self.root @ u.reshape(-1, self.mean.shape[1]), binds

    def likeliest(self, slopes: Floats, others: Floats, bounds: Floats) -> tuple[Floats, Floats]:
        """The θ and v of least ‖u‖² + ‖v‖² that also meet ``(slopes * θ).sum((1, 2)) + others @ v ≥ bounds``.

        ``slopes`` has shape (constraints, design columns, outputs). The variables v can be slacks, or nearly free.
        """
        rows, own_bounds = self._whitened
        more = np.hstack([(self.root.T @ slopes).reshape(len(slopes), -1), others])
        u = least_distance(
            np.vstack([np.pad(rows, ((0, 0), (0, others.shape[1]))), more]),
            np.append(own_bounds, bounds - np.tensordot(slopes, self.mean)),
        )[0]
        return self.mean + self.root @ u[: rows.shape[1]].reshape(-1, self.mean.shape[1]), u[rows.shape[1] :]


def least_distance(rows: Floats, bounds: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """The shortest u with ``rows @ u ≥ bounds``, and the rows that bind. Some u must meet them all.

    Its dual is a non-negative least squares problem (Lawson and Hanson, 1974, chapter 23).
    """
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows)).clip(1e-300)
    reach = (bounds / lengths).max(initial=0)
    if reach < 1e-9:
        return np.zeros(rows.shape[1]), np.zeros(len(rows), bool)
    from scipy.optimize import nnls

    system = np.vstack([rows.T, bounds / reach]) / lengths
    multipliers = nnls(system, np.append(np.zeros(rows.shape[1]), 1), maxiter=50 * len(rows))[0]
    residual = system @ multipliers
    return reach * residual[:-1] / max(1 - residual[-1], 1e-14), multipliers > 0
