"""A pool on disk: encoded part by part, and mapped into memory, so that opening it is instant at any size."""

import mmap
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, DTypeLike, NDArray

from fairpick.data.block import Block
from fairpick.data.encoder import Encoder
from fairpick.data.frames import column_name
from fairpick.data.groups import Grouping
from fairpick.data.options import ColumnOptions, as_list
from fairpick.data.pool import Pool
from fairpick.data.schema import Schema, encoder_rows, fit_schema
from fairpick.data.snapshot import Snapshot, damaged
from fairpick.errors import FairpickError

_SPARSE = {"values": np.float32, "columns": np.int32, "counts": np.int32}
_RESIDENT_BYTES = 2**30  # numbers up to this size may stay in memory once they have been read


class LargePool(Pool):
    """A mapped pool that lets go of the pages it has read, so that a pass over it does not fill the memory."""

    def take(self, rows: ArrayLike) -> Block:
        rows, stored = np.asarray(rows, np.intp), self.encoded
        numbers = np.empty((len(rows), stored.numbers.shape[1]), np.float32, order="F")
        for position, column in enumerate(stored.numbers.T):
            numbers[:, position] = column[rows]
            self._let_go()
        return Block(numbers, stored.codes[rows], stored.levels, None if stored.sparse is None else stored.sparse[rows])

    def map(self, function: Callable[..., Any], *per_row: NDArray[Any]) -> list[Any]:
        def and_let_go(*block: Any) -> Any:
            result = function(*block)
            self._let_go()
            return result

        return super().map(and_let_go, *per_row)

    def _let_go(self) -> None:
        mapping: Any = self.encoded.numbers
        while isinstance(mapping, np.ndarray):
            mapping = mapping.base
        if isinstance(mapping, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            mapping.madvise(mmap.MADV_DONTNEED)


def fit_snapshot(snapshot: Snapshot, options: ColumnOptions, table: Any = None) -> Schema:
    """``fit_schema`` for a table on disk."""
    columns, sensitive = snapshot.columns, options.sensitive
    is_several = isinstance(sensitive, list | tuple) and 0 < len(sensitive) <= len(columns)
    if not (sensitive is None or is_several or isinstance(sensitive, str | int | np.integer)):
        raise FairpickError("When the pool is a file or a LazyFrame, sensitive must name one or more of its columns.")
    names = list(dict.fromkeys(column_name(columns, name) for name in as_list(sensitive)))
    sample = snapshot.take(encoder_rows(n_rows := len(snapshot), len(columns)))
    values = pl.concat(snapshot.frames(names)) if names else None
    return fit_schema(sample, snapshot.frames, n_rows, values, options, table)


def write_pool(snapshot: Snapshot, folder: Path, schema: Schema) -> None:
    """Encode a snapshot into ``folder``, exactly as ``Pool.of`` would."""
    folder.mkdir(parents=True)
    np.save(folder / "groups.npy", schema.groups)
    if schema.people is not None:
        np.save(folder / "people.npy", schema.people)
    _write_blocks(map(schema.encoder.encode, snapshot.frames()), len(schema.groups), folder)


def open_pool(
    snapshot: Snapshot, folder: Path, encoder: Encoder, grouping: Grouping | None, sensitive_at_prediction: bool
) -> Pool:
    """The pool that :func:`write_pool` stored."""
    numbers, codes, groups = (_mapped(folder / f"{name}.npy") for name in ("numbers", "codes", "groups"))
    people = _mapped(path) if (path := folder / "people.npy").exists() else None
    levels = tuple(len(encoding.features) for encoding in encoder.encodings if encoding.part == "codes")
    sparse_width = len(encoder.features) - numbers.shape[1] - sum(levels)
    block = Block(numbers, codes, levels, _open_sparse(folder, sparse_width) if sparse_width else None)
    kind = LargePool if numbers.nbytes > _RESIDENT_BYTES else Pool
    return kind(encoder, grouping, groups, block, snapshot.take, sensitive_at_prediction, people)


def _write_blocks(blocks: Iterable[Block], n_rows: int, folder: Path) -> None:
    """Plain writes, not a writable map: that would count as memory, and crash on a full disk."""
    start = 0
    for block in blocks:
        _write_rows(folder / "numbers.npy", block.numbers, start, n_rows)
        _write_rows(folder / "codes.npy", block.codes, start, n_rows)
        if (sparse := block.sparse) is not None:
            for (name, dtype), array in zip(
                _SPARSE.items(), (sparse.data, sparse.indices, np.diff(sparse.indptr)), strict=True
            ):
                with (folder / f"sparse-{name}.bin").open("ab") as file:
                    file.write(array.astype(dtype).tobytes())
        start += len(block)


def _write_rows(path: Path, rows: NDArray[Any], start: int, n_rows: int) -> None:
    """Put ``rows`` into a column-major array of ``n_rows`` rows."""
    with path.open("r+b" if start else "wb") as file:
        header = {"descr": rows.dtype.str, "fortran_order": True, "shape": (n_rows, rows.shape[1])}
        np.lib.format.write_array_header_1_0(file, header)
        origin = file.tell()
        for position, column in enumerate(rows.T):
            file.seek(origin + (position * n_rows + start) * rows.itemsize)
            file.write(column.tobytes())


def _mapped(path: Path) -> NDArray[Any]:
    try:
        return np.asarray(np.load(path, mmap_mode="r"))
    except (ValueError, EOFError) as error:
        raise damaged(path) from error


def _mapped_raw(path: Path, dtype: DTypeLike) -> NDArray[Any]:
    return np.asarray(np.memmap(path, dtype, "r")) if path.stat().st_size else np.zeros(0, dtype)


def _open_sparse(folder: Path, width: int) -> Any:
    from scipy.sparse import csr_array

    values, columns, counts = (_mapped_raw(folder / f"sparse-{name}.bin", dtype) for name, dtype in _SPARSE.items())
    # Offsets of the columns' own type, or SciPy would copy the columns to match them.
    offsets = np.zeros(len(counts) + 1, np.int32 if len(values) < 2**31 else np.int64)
    np.cumsum(counts, out=offsets[1:])
    return csr_array((values, columns, offsets), shape=(len(counts), width))
