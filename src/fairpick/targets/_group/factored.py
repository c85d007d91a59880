"""A design whose category columns are held once for each combination of levels, as in a factorised join.

Most of a design's width is levels, of which a row has one a category. So the products that the solvers repeat cost
several times less than on the dense matrix, which is never built.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fairpick.data.block import Block, join_codes
from fairpick.models.gam.basis import Basis
from fairpick.models.logistic import Floats
from fairpick.models.scorecard import Table

Indices = NDArray[np.intp]

_RUN_ROWS = 4096


class Factor(NamedTuple):
    """The design's ``columns`` hold ``table[cells]``."""

    columns: Indices
    table: Floats
    cells: Indices

    def totals(self, weights: Floats) -> Floats:
        """The weight of each of the table's rows."""
        return np.bincount(self.cells, weights, len(self.table)).astype(self.table.dtype)

    def crossed(self, other: "Factor") -> Indices:
        """Each row's place in the flattened table of both factors' cells."""
        return self.cells * len(other.table) + other.cells


@dataclass(frozen=True, eq=False)
class Factored:
    """The matrix with ``dense`` in its ``columns``, which ascend, and the ``factors`` in the others."""

    columns: Indices
    dense: Floats
    factors: tuple[Factor, ...] = ()

    __array_ufunc__ = None  # so that NumPy leaves ``weights @ self`` to this class

    @classmethod
    def of(cls, design: Any) -> Self:
        """Of any design. A dense or a sparse one has no factors."""
        if isinstance(design, cls):
            return design
        return cls(np.arange(design.shape[1]), design if isinstance(design, np.ndarray) else design.toarray())

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.dense), len(self.columns) + sum(len(factor.columns) for factor in self.factors)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.dense.dtype

    def toarray(self) -> Floats:
        matrix = np.empty(self.shape, self.dtype)
        matrix[:, self.columns] = self.dense
        for columns, table, cells in self.factors:
            matrix[:, columns] = table[cells]
        return matrix

    def map(self, function: Callable[[Floats, Indices], Floats]) -> Self:
        """With ``function(values, their columns)``, which must treat each row alike, in place of the values."""
        factors = tuple(factor._replace(table=function(factor.table, factor.columns)) for factor in self.factors)
        return replace(self, dense=function(self.dense, self.columns), factors=factors)

    def astype(self, dtype: DTypeLike) -> Self:
        return self.map(lambda values, _: values.astype(dtype, order="C"))

    def __pow__(self, power: int) -> Self:
        return self.map(lambda values, _: values**power)

    def __getitem__(self, key: Any) -> Self:
        """``[rows]``, or ``[:, columns]`` for ascending columns."""
        if not isinstance(key, tuple):
            factors = tuple(factor._replace(cells=factor.cells[key]) for factor in self.factors)
            return replace(self, dense=self.dense.take(key, axis=0), factors=factors)
        is_kept = np.zeros(self.shape[1], bool)
        is_kept[key[1]] = True
        if is_kept.all():
            return self
        return self.map(lambda values, columns: values[:, is_kept[columns]])._renumbered(
            lambda columns: (is_kept.cumsum() - 1)[columns[is_kept[columns]]]
        )

    def with_columns(self, more: Floats, first: bool = False) -> Self:
        """With further columns, last or ``first``."""
        new = np.arange(more.shape[1])
        if first:
            moved = self._renumbered(lambda columns: columns + len(new))
            return replace(moved, columns=np.append(new, moved.columns), dense=np.hstack([more, self.dense]))
        return replace(self, columns=np.append(self.columns, new + self.shape[1]), dense=np.hstack([self.dense, more]))

    def _renumbered(self, function: Callable[[Indices], Indices]) -> Self:
        factors = (factor._replace(columns=function(factor.columns)) for factor in self.factors)
        return replace(self, columns=function(self.columns), factors=tuple(f for f in factors if len(f.columns)))

    def __matmul__(self, coefficients: Floats) -> Floats:
        product = self.dense @ coefficients[self.columns]
        for columns, table, cells in self.factors:
            product += (table @ coefficients[columns]).take(cells, axis=0)
        return product

    def __rmatmul__(self, weights: Floats) -> Floats:
        """For weights of shape (rows,) or (outputs, rows)."""
        if weights.ndim > 1:
            return np.array([each @ self for each in weights])
        product = np.empty(self.shape[1], np.result_type(weights, self.dense))
        product[self.columns] = weights @ self.dense
        for factor in self.factors:
            product[factor.columns] = factor.totals(weights) @ factor.table
        return product

    def gram(self, weights: Floats) -> Floats:
        """``X.T * weights @ X``, for weights that are not negative."""
        matrix = np.empty((self.shape[1], self.shape[1]), self.dtype)
        for rows, columns, part in self._gram_parts(weights):
            matrix[rows[:, None], columns], matrix[columns[:, None], rows] = part, part.T
        return matrix

    def _gram_parts(self, weights: Floats) -> Iterator[tuple[Indices, Indices, Floats]]:
        own: Any = 0
        across: list[Any] = [0] * len(self.factors)
        for run in self._runs():
            scaled = self.dense[run] * (roots := np.sqrt(weights[run])[:, None])
            own += scaled.T @ scaled
            if self.factors:
                scaled *= roots
            for place, (_, table, cells) in enumerate(self.factors):
                across[place] += table.take(cells[run], axis=0).T @ scaled
        yield self.columns, self.columns, own
        for factor, part in zip(self.factors, across, strict=True):
            yield factor.columns, self.columns, part
            yield factor.columns, factor.columns, factor.table.T * factor.totals(weights) @ factor.table
        for one, other in combinations(self.factors, 2):
            joint = np.bincount(one.crossed(other), weights, len(one.table) * len(other.table)).astype(self.dtype)
            yield one.columns, other.columns, one.table.T @ joint.reshape(len(one.table), -1) @ other.table

    def quadratic_forms(self, matrix: Floats) -> Floats:
        """``x @ matrix @ x`` for each row x, of a symmetric matrix."""
        matrix, forms = matrix.astype(self.dtype), np.empty(len(self.dense), self.dtype)
        own = matrix[self.columns][:, self.columns]
        across = [(2 * table @ matrix[columns][:, self.columns], cells) for columns, table, cells in self.factors]
        for run in self._runs():
            halves = self.dense[run] @ own
            for part, cells in across:
                halves += part.take(cells[run], axis=0)
            forms[run] = np.einsum("ij,ij->i", halves, self.dense[run])
        for columns, table, cells in self.factors:
            forms += (table @ matrix[columns][:, columns] * table).sum(axis=1)[cells]
        for one, other in combinations(self.factors, 2):
            forms += (2 * one.table @ matrix[one.columns][:, other.columns] @ other.table.T).take(one.crossed(other))
        return forms

    def _runs(self) -> Iterator[slice]:
        """The rows in one or more runs, whose products stay in the cache."""
        return (slice(start, start + _RUN_ROWS) for start in range(0, max(len(self.dense), 1), _RUN_ROWS))


def pool_design(basis: Basis, block: Block) -> Any:
    """``basis.design(block, compact=True)``, factored if it is mostly levels."""
    tables = {
        table: np.flatnonzero(basis.sources == place)
        for place, table in enumerate((*basis.terms, *basis.pairs, *basis.linear))
        if isinstance(table, Table)
    }
    if block.sparse is not None or 2 * sum(map(len, tables.values())) < len(basis.sources):
        return basis.design(block, compact=True)
    factors: list[Factor] = []
    for table in sorted(tables, key=lambda table: -len(table.values)):
        new = Factor(tables[table], table.values, block.codes[:, table.position].astype(np.intp))
        # Categories share a factor while a table of two factors' cells stays about as large as the pool.
        for place, factor in enumerate(factors):
            cells, first, second = join_codes(factor.cells, new.cells, len(new.table))
            if len(first) ** 2 <= 4 * len(block):
                values = np.hstack([factor.table[first], new.table[second]])
                factors[place] = Factor(np.append(factor.columns, new.columns), values, cells)
                break
        else:
            factors.append(new)
    terms, linear = (tuple(term for term in part if term not in tables) for part in (basis.terms, basis.linear))
    others = np.delete(np.arange(len(basis.sources)), np.concatenate(list(tables.values())))
    return Factored(others, replace(basis, terms=terms, linear=linear).design(block), tuple(factors))  # type: ignore[arg-type]
