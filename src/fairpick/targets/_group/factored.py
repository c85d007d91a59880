"""A design whose category columns are held once for each combination of levels, as in a factorised join.

Most of a design's width is levels, and a pool has far fewer combinations of them than rows. So the products that the
solver repeats at every step cost several times less than on the dense matrix.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fairpick.data.block import Block
from fairpick.models.gam.basis import Basis
from fairpick.models.logistic import Floats
from fairpick.models.scorecard import Table

_ROWS_A_CELL = 4  # with fewer, too little is saved


@dataclass(frozen=True, eq=False)
class Factored:
    """The matrix with ``shared[cells]`` in the columns that ``is_shared`` marks, and ``own`` in the others."""

    own: Floats
    shared: Floats
    cells: NDArray[np.intp]
    is_shared: NDArray[np.bool_]

    __array_ufunc__ = None  # so that NumPy leaves ``weights @ self`` to this class

    @classmethod
    def of(cls, design: Any) -> Self:
        """Of any design. A dense or a sparse one shares nothing."""
        if isinstance(design, cls):
            return design
        own = design if isinstance(design, np.ndarray) else design.toarray()
        return cls(own, np.zeros((1, 0), own.dtype), np.zeros(len(own), np.intp), np.zeros(own.shape[1], bool))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.own), len(self.is_shared)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.own.dtype

    def astype(self, dtype: DTypeLike) -> Self:
        return replace(self, own=self.own.astype(dtype, order="C"), shared=self.shared.astype(dtype, order="C"))

    def __getitem__(self, key: Any) -> Self:
        """``[rows]``, or ``[:, columns]`` for ascending columns."""
        if not isinstance(key, tuple):
            return replace(self, own=self.own.take(key, axis=0), cells=self.cells[key])
        is_kept = np.zeros_like(self.is_shared)
        is_kept[key[1]] = True
        own, shared = self.own[:, is_kept[~self.is_shared]], self.shared[:, is_kept[self.is_shared]]
        return replace(self, own=own, shared=shared, is_shared=self.is_shared[is_kept])

    def __pow__(self, power: int) -> Self:
        return replace(self, own=self.own**power, shared=self.shared**power)

    def __matmul__(self, coefficients: Floats) -> Floats:
        product = self.own @ coefficients[~self.is_shared]
        if self.shared.size:
            product += (self.shared @ coefficients[self.is_shared]).take(self.cells, axis=0)
        return product

    def __rmatmul__(self, weights: Floats) -> Floats:
        """For weights of shape (rows,) or (outputs, rows)."""
        product = np.empty((*weights.shape[:-1], self.shape[1]), np.result_type(weights, self.own))
        product[..., ~self.is_shared] = weights @ self.own
        if self.shared.size:
            product[..., self.is_shared] = self._by_cell(weights) @ self.shared
        return product

    def with_columns(self, more: Floats, at: int) -> Self:
        """With further columns before the column ``at``."""
        split = np.count_nonzero(~self.is_shared[:at])
        own = np.hstack([self.own[:, :split], more, self.own[:, split:]], dtype=self.dtype)
        return replace(self, own=own, is_shared=np.insert(self.is_shared, [at] * more.shape[1], False))

    def gram(self, weights: Floats) -> Floats:
        """``X.T * weights @ X``, for weights that are not negative."""
        matrix = _gram(self.own, weights)
        if not self.shared.size:
            return matrix
        across = self._by_cell(np.multiply(self.own.T, weights, order="C")) @ self.shared
        matrix = np.block([[matrix, across], [across.T, _gram(self.shared, self._by_cell(weights))]])
        places = np.argsort(np.argsort(self.is_shared, kind="stable"))
        return matrix[np.ix_(places, places)]

    def quadratic_forms(self, matrix: Floats) -> Floats:
        """``x @ matrix @ x`` for each row x, of a symmetric matrix."""
        of_own, of_shared = (matrix[rows].astype(self.dtype) for rows in (~self.is_shared, self.is_shared))
        halves = self.own @ of_own[:, ~self.is_shared]
        if not self.shared.size:
            return np.einsum("ij,ij->i", halves, self.own)
        halves += (self.shared @ (2 * of_shared[:, ~self.is_shared])).take(self.cells, axis=0)
        of_cells = np.einsum("ij,ij->i", self.shared @ of_shared[:, self.is_shared], self.shared)
        return np.einsum("ij,ij->i", halves, self.own) + of_cells[self.cells]

    def _by_cell(self, values: Floats) -> Floats:
        """Sums over the last axis, which is the rows'."""
        sums = [np.bincount(self.cells, each, len(self.shared)) for each in np.atleast_2d(values)]
        return np.array(sums, self.dtype).reshape(*values.shape[:-1], len(self.shared))


def _gram(rows: Floats, weights: Floats) -> Floats:
    scaled = rows * np.sqrt(weights)[:, None]
    return scaled.T @ scaled


def pool_design(basis: Basis, block: Block) -> Any:
    """``basis.design(block, compact=True)``, factored where most of its columns can be shared."""
    tables = [term for term in basis.terms if isinstance(term, Table) and block.sparse is None]
    shared: list[Table] = []
    cells = np.zeros(len(block), np.intp)
    for table in sorted(tables, key=lambda table: -len(table.values)):
        combined = cells * len(table.values) + block.codes[:, table.position]
        is_seen = np.bincount(combined) > 0
        if np.count_nonzero(is_seen) * _ROWS_A_CELL <= len(block):
            shared, cells = [*shared, table], (is_seen.cumsum() - 1)[combined]
    is_shared = np.isin(basis.sources, [basis.terms.index(table) for table in shared])
    if is_shared.mean() < 0.5:
        return basis.design(block, compact=True)
    examples = np.empty(cells.max() + 1, np.intp)
    examples[cells] = np.arange(len(block))
    own = replace(basis, terms=tuple(term for term in basis.terms if term not in shared)).design(block)
    return Factored(own, basis.design(block[examples])[:, is_shared], cells, is_shared)
