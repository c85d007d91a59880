"""A SciPy sparse matrix as one column of a frame, so that it travels as any table does."""

import sys
from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from fairpick.errors import FairpickError

MATRIX = "matrix"
_DTYPE = pl.Struct({"width": pl.Int64, "columns": pl.List(pl.Int32), "values": pl.List(pl.Float32)})
_CHUNK_ROWS = 20_000  # a judgement: some tens of megabytes at a few hundred nonzero features a row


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
    scalars = [pl.Series(str(position), matrix[:, [position]].toarray()[:, 0]) for position in sorted(apart)]
    return pl.DataFrame([*scalars, pl.concat(chunks) if chunks else pl.Series(MATRIX, [], _DTYPE)])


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
