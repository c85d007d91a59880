"""A SciPy sparse matrix as one column of a frame, so that it travels as any table does, and its encoding."""

import sys
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.plain import storable
from fairpick.errors import FairpickError

MATRIX = "matrix"
_DTYPE = pl.Struct({"width": pl.Int64, "columns": pl.List(pl.Int32), "values": pl.List(pl.Float32)})
_CHUNK_ROWS = 20_000
_LEAST_SQUARED_LENGTH = 4.0  # of a typical row: shorter rows, as TF-IDF's are, would drown in the model's penalty


def is_sparse(data: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(data)


def holds_matrix(column: pl.Series) -> bool:
    return column.dtype == _DTYPE


def sparse_frame(matrix: Any, apart: Collection[int] = ()) -> pl.DataFrame:
    """The column ``MATRIX``, after a plain column, named by its position, for each of those ``apart``."""
    from scipy.sparse import csr_array

    if matrix.ndim != 2 or matrix.dtype.kind not in "iufb":
        raise FairpickError(f"Expected a 2-D matrix of numbers, got {matrix.dtype} of shape {matrix.shape}.")
    matrix = csr_array(matrix)
    if outside := [position for position in apart if not 0 <= position < matrix.shape[1]]:
        raise FairpickError(f"There is no column {outside[0]}: positions run from 0 to {matrix.shape[1] - 1}.")
    chunks = [_listed(matrix[start : start + _CHUNK_ROWS]) for start in range(0, matrix.shape[0], _CHUNK_ROWS)]
    plain = [pl.Series(str(position), matrix[:, [position]].toarray()[:, 0]) for position in sorted(apart)]
    return pl.DataFrame([*plain, pl.concat(chunks) if chunks else pl.Series(MATRIX, [], _DTYPE)])


def _listed(matrix: Any) -> pl.Series:
    cells = matrix.tocoo()
    cells.sum_duplicates()
    flat = pl.DataFrame({"row": cells.row, "columns": cells.col.astype(np.int32), "values": cells.data})
    lists = flat.cast({"row": pl.Int64, "values": pl.Float32}).group_by("row").agg(pl.all())
    every = pl.DataFrame({"row": np.arange(matrix.shape[0])}).join(lists, on="row", how="left", maintain_order="left")
    width = pl.lit(matrix.shape[1], pl.Int64).alias("width")
    return every.select(pl.struct(width, "columns", "values").alias(MATRIX)).to_series()


def matrix_of(column: pl.Series, width: int | None = None) -> Any:
    """The CSR matrix that a column holds, a value that is not finite as 0. It must have the given ``width``."""
    from scipy.sparse import csr_array

    if not holds_matrix(column):
        raise FairpickError(
            f"Column {column.name!r} should hold a sparse matrix. Pass the rows as the pool was passed."
        )
    widths, columns, values = column.struct.unnest()
    found = widths[0] if len(widths) else width
    if width is not None and found != width:
        raise FairpickError(f"The rows have {found:,} columns, but the pool had {width:,}.")
    offsets = np.append(0, np.cumsum(columns.list.len().fill_null(0).to_numpy(), dtype=np.int64))
    data = np.nan_to_num(values.explode().drop_nulls().to_numpy(), posinf=0, neginf=0)
    indices = columns.explode().drop_nulls().to_numpy(writable=True)
    return csr_array((data, indices, offsets.astype(np.int32) if len(data) < 2**31 else offsets), (len(column), found))


def copies_of(matrix: Any, values: pl.Series) -> list[int]:
    """The positions of the columns that equal ``values``."""
    if not (values.dtype.is_numeric() or values.dtype == pl.Boolean) or len(values) != matrix.shape[0]:
        return []
    probe = np.random.default_rng(0).uniform(1, 2, len(values))
    wanted = probe @ values.cast(pl.Float64).to_numpy()
    return np.flatnonzero(np.isclose(matrix.T @ probe, wanted, rtol=1e-12, atol=0)).tolist()


@storable("sparse matrix")
@dataclass(frozen=True, eq=False)
class Matrix:
    """The columns that the pool uses, times a factor each. Zeros stay zeros, and signs stay as they are.

    A column of large values is brought down to a size of about 1, and then all are raised alike if rows are short.
    """

    part: ClassVar[str] = "sparse"
    name: str
    width: int
    used: NDArray[np.intp]
    factors: NDArray[np.float32]

    @classmethod
    def fit(cls, column: pl.Series, apart: Collection[int] = ()) -> "Matrix":
        matrix = matrix_of(column)
        width = matrix.shape[1]
        counts = np.bincount(matrix.indices[matrix.data != 0], minlength=width)
        used = np.setdiff1d(np.flatnonzero(counts), list(apart))
        squares = np.bincount(matrix.indices, matrix.data.astype(np.float64) ** 2, width)[used]
        factors = 1 / np.sqrt(np.maximum(squares / counts[used], 1))
        squared_length = squares @ factors**2 / len(column)
        factors *= np.sqrt(max(_LEAST_SQUARED_LENGTH / (squared_length or 1), 1))
        return cls(column.name, width, used, factors.astype(np.float32))

    @property
    def features(self) -> list[str]:
        return list(map(str, self.used.tolist()))

    def encode(self, column: pl.Series) -> Any:
        matrix = matrix_of(column, self.width)[:, self.used]
        matrix.data *= self.factors[matrix.indices]
        return matrix

    def describe(self) -> str:
        return f"sparse matrix ({len(self.used):,} of {self.width:,} columns in use)"
