"""Encoded rows, kept compact: a category costs one byte, not one number a level."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


@dataclass(frozen=True, eq=False)
class Block:
    """Rows of the feature matrix: the numbers, then each category one-hot, then the sparse columns.

    Attributes
    ----------
    numbers : float32 array of shape (rows, numeric features)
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

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Block":
        sparse = None if self.sparse is None else self.sparse[rows]
        return Block(self.numbers[rows], self.codes[rows], self.levels, sparse)

    @property
    def width(self) -> int:
        return self.numbers.shape[1] + sum(self.levels) + (0 if self.sparse is None else self.sparse.shape[1])

    def __matmul__(self, weights: NDArray[Any]) -> NDArray[Any]:
        """``self.dense() @ weights``, without building the matrix, in the precision of ``weights``."""
        start = self.numbers.shape[1]
        product = self.numbers @ weights[:start]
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

    def liveliest(self, count: int) -> NDArray[np.intp]:
        """The positions of the ``count`` features that vary most, in order."""
        if self.width <= count:
            return np.arange(self.width)
        shares = [
            np.bincount(c, minlength=n + 1)[:n] / len(self) for c, n in zip(self.codes.T, self.levels, strict=True)
        ]
        variances = [self.numbers.var(axis=0), *(share * (1 - share) for share in shares)]
        if self.sparse is not None:
            variances.append(np.ravel(self.sparse.power(2).mean(axis=0)) - np.ravel(self.sparse.mean(axis=0)) ** 2)
        return np.sort(np.argsort(-np.concatenate(variances), kind="stable")[:count])

    def some(self, features: NDArray[np.intp], dtype: DTypeLike = np.float64) -> NDArray[Any]:
        """``self.dense()[:, features]`` for ascending ``features``, without making every sparse column dense."""
        if len(features) == self.width:
            return self.dense(dtype)
        if self.sparse is None:
            return self.dense(dtype)[:, features]
        start = self.width - self.sparse.shape[1]
        narrow = Block(self.numbers, self.codes, self.levels, self.sparse[:, features[features >= start] - start])
        return np.delete(narrow.dense(dtype), np.setdiff1d(np.arange(start), features), axis=1)

    def fingerprints(self) -> NDArray[np.float64]:
        """One number a row, equal exactly for rows that are copies of each other."""
        weights = np.random.default_rng(0).uniform(1, 2, self.width)
        # BLAS may sum a row in an order that depends on its position; a plain sum does not.
        numeric = (self.numbers * weights[: self.numbers.shape[1]]).sum(axis=1)
        return (
            numeric
            + Block(self.numbers[:, :0], self.codes, self.levels, self.sparse) @ weights[self.numbers.shape[1] :]
        )
