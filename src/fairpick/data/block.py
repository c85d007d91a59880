"""Encoded rows, kept compact: a category costs one byte, not one number a level."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fairpick.errors import FairpickError

MAX_DENSE_WIDTH = 4000  # sparse columns that may still be made dense: their covariance matrix then takes 128 MB
CACHED_CELLS = 65_536  # numbers that are worked on at a time, so as to stay in the cache

BLANK = -0.0
"""A blank number. Arithmetic reads negative zero as the column's mean, and :func:`is_blank` can still tell it apart."""


def is_blank(numbers: NDArray[np.float32]) -> NDArray[np.bool_]:
    return numbers.view(np.uint32) == np.float32(BLANK).view(np.uint32)


@dataclass(frozen=True, eq=False)
class Block:
    """Rows of the feature matrix: the numbers, then each category one-hot, then the sparse columns.

    Attributes
    ----------
    numbers : float32 array of shape (rows, numeric features)
        Standardised. A blank is :data:`BLANK`.
    codes : uint8 array of shape (rows, category columns)
        The level in each column. A code equal to the column's number of levels is no level at all.
    levels : tuple of int
        How many levels each category column has.
    sparse : CSR matrix or None
    """

    numbers: NDArray[np.float32]
    codes: NDArray[np.uint8]
    levels: tuple[int, ...] = ()
    sparse: Any = None

    @classmethod
    def join(cls, blocks: Sequence["Block"]) -> "Block":
        """The rows of one or more blocks, one after the other."""
        sparse = None
        if blocks[0].sparse is not None:
            from scipy.sparse import vstack

            sparse = vstack([block.sparse for block in blocks], format="csr")
        numbers, codes = np.concatenate([b.numbers for b in blocks]), np.concatenate([b.codes for b in blocks])
        return cls(np.asfortranarray(numbers), np.asfortranarray(codes), blocks[0].levels, sparse)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Block":
        sparse = None if self.sparse is None else self.sparse[rows]
        return Block(_rows_of(self.numbers, rows), _rows_of(self.codes, rows), self.levels, sparse)

    @property
    def width(self) -> int:
        return self.numbers.shape[1] + sum(self.levels) + (0 if self.sparse is None else self.sparse.shape[1])

    @property
    def is_wide(self) -> bool:
        """Whether there are too many sparse columns ever to be made dense."""
        return self.sparse is not None and self.sparse.shape[1] > MAX_DENSE_WIDTH

    def require_dense(self, what: str) -> None:
        """Refuse a wide block, on behalf of ``what``."""
        if self.is_wide:
            raise FairpickError(
                f"{what} needs dense rows, and the pool has {self.sparse.shape[1]:,} sparse features; the limit is "
                f"{MAX_DENSE_WIDTH:,}. Choose another, or reduce the features, as with transformer=TruncatedSVD(200)."
            )

    def __matmul__(self, weights: NDArray[Any]) -> NDArray[Any]:
        """``self.dense() @ weights``, without building the matrix, in the precision of ``weights``."""
        start = self.numbers.shape[1]
        product = _product(self.numbers, weights[:start])
        for codes, count in zip(self.codes.T, self.levels, strict=True):
            table = np.zeros((count + 1, *weights.shape[1:]), weights.dtype)
            table[:count] = weights[start : start + count]
            product += table.take(codes, axis=0)
            start += count
        if self.sparse is not None:
            product += self.sparse @ weights[start:]
        return product

    def dense(self, dtype: DTypeLike = np.float64) -> NDArray[Any]:
        """The rows as a new array of shape (rows, width)."""
        self.require_dense("This strategy, target or estimator")
        matrix = np.zeros((len(self), self.width), dtype)
        start = self.numbers.shape[1]
        matrix[:, :start] = self.numbers
        for codes, count in zip(self.codes.T, self.levels, strict=True):
            rows = np.flatnonzero(codes < count)
            matrix[rows, codes[rows].astype(np.intp) + start] = 1
            start += count
        if self.sparse is not None:
            matrix[:, start:] = self.sparse.toarray()
        return matrix

    def matrix(self) -> Any:
        """:meth:`dense`, or a CSR matrix if the block is wide."""
        if not self.is_wide:
            return self.dense()
        from scipy.sparse import csr_array, hstack

        others = csr_array(Block(self.numbers, self.codes, self.levels).dense())
        return hstack([others, self.sparse], format="csr", dtype=np.float64)

    def sums(self) -> NDArray[np.float64]:
        """``self.dense().sum(axis=0)``, without building the matrix."""
        sums = [self.numbers.sum(axis=0, dtype=np.float64), *self._level_counts()]
        return np.concatenate(sums if self.sparse is None else [*sums, self.sparse.T @ np.ones(len(self))])

    def _level_counts(self) -> list[NDArray[np.intp]]:
        return [np.bincount(codes, minlength=n + 1)[:n] for codes, n in zip(self.codes.T, self.levels, strict=True)]

    def top_variance_features(self, count: int) -> NDArray[np.intp]:
        """The positions of the ``count`` features that vary most, in order."""
        if self.width <= count:
            return np.arange(self.width)
        proportions = [counts / len(self) for counts in self._level_counts()]
        variances = [self.numbers.var(axis=0), *(p * (1 - p) for p in proportions)]
        if self.sparse is not None:
            variances.append(np.ravel(self.sparse.power(2).mean(axis=0)) - np.ravel(self.sparse.mean(axis=0)) ** 2)
        return np.sort(np.argsort(-np.concatenate(variances), kind="stable")[:count])

    def dense_columns(self, features: NDArray[np.intp]) -> NDArray[Any]:
        """``self.dense()[:, features]`` for ascending ``features``, without making every sparse column dense."""
        if len(features) == self.width:
            return self.dense()
        if self.sparse is None:
            return self.dense()[:, features]
        start = self.width - self.sparse.shape[1]
        narrow = Block(self.numbers, self.codes, self.levels, self.sparse[:, features[features >= start] - start])
        return np.delete(narrow.dense(), np.setdiff1d(np.arange(start), features), axis=1)

    def row_hashes(self) -> NDArray[np.float64]:
        """One number a row, equal exactly for rows that are copies of each other."""
        weights = np.random.default_rng(0).uniform(1, 2, self.width)
        # BLAS may sum a row in an order that depends on its position; a plain sum does not.
        numeric = np.multiply(self.numbers, weights[: self.numbers.shape[1]], order="C").sum(axis=1)
        if self.width == self.numbers.shape[1]:
            return numeric
        others = Block(self.numbers[:, :0], self.codes, self.levels, self.sparse)
        return numeric + others @ weights[self.numbers.shape[1] :]


def join_codes(first: NDArray[Any], second: NDArray[Any], levels: int) -> tuple[NDArray[np.intp], ...]:
    """Each row's code among the pairs that occur, and each pair's two codes. ``second`` has so many ``levels``."""
    pairs = first * levels + second
    occurs = np.bincount(pairs) > 0
    return (occurs.cumsum() - 1)[pairs], *np.divmod(np.flatnonzero(occurs), levels)


def _rows_of(array: NDArray[Any], rows: slice | NDArray[Any]) -> NDArray[Any]:
    """``array[rows]``. A column-major array is read a column at a time, which is several times quicker."""
    if isinstance(rows, slice) or not array.flags.f_contiguous:
        return array[rows]
    rows = np.asarray(rows)
    return array.T.take(np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp, copy=False), axis=1).T


def _product(numbers: NDArray[np.float32], weights: NDArray[Any]) -> NDArray[Any]:
    """``numbers @ weights``. Rows that must be widened to double precision go a few at a time, within the cache."""
    if weights.dtype == numbers.dtype or numbers.size <= CACHED_CELLS:
        return numbers @ weights
    product = np.empty((len(numbers), *weights.shape[1:]))
    step = max(256, CACHED_CELLS // numbers.shape[1])
    for start in range(0, len(numbers), step):
        np.matmul(numbers[start : start + step].astype(np.float64), weights, out=product[start : start + step])
    return product
