"""A pool from whatever a user passes: a table in memory, or a file or a query that may be larger than memory."""

import contextlib
import os
import weakref
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from fairpick.data.files.packing import first_bytes
from fairpick.data.files.scratch import scratch_folder
from fairpick.data.frames import as_frame
from fairpick.data.options import ColumnOptions
from fairpick.data.parquet_table import ParquetTable
from fairpick.data.pool import Pool
from fairpick.data.pool_store import fit_snapshot, open_pool, write_pool
from fairpick.data.reading import named_faults, scan_table
from fairpick.data.snapshot import Snapshot, part_rows
from fairpick.errors import FairpickError

_HELD_CELLS = 4_000_000  # a table up to this size is simply read into memory


def is_streamed(data: Any) -> bool:
    return isinstance(data, str | os.PathLike | pl.LazyFrame)


def stream(data: Any, numeric: Sequence[str]) -> Iterator[pl.DataFrame]:
    """New rows from a file or a query, in at least one part. In a text file only ``numeric`` columns are typed."""
    if isinstance(data, pl.LazyFrame):
        return chain(_batches(data), [data.clear().collect()])
    return (chunk.values for chunk in scan_table(data, typed=numeric))


def make_pool(data: Any, options: ColumnOptions) -> Pool:
    """The pool of a table, a path or a ``LazyFrame``.

    A large file or query is encoded part by part into a temporary folder, which goes when the pool does.
    """
    if not is_streamed(data):
        return Pool.of(data, options)
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(scratch_folder())
        snapshot = _snapshot(data, folder / "rows", options)
        schema = fit_snapshot(snapshot, options)
        if len(snapshot) * len(snapshot.columns) <= _HELD_CELLS:
            frame = pl.concat(snapshot.frames())
            return Pool.holding(schema, schema.encoder.encode(frame), frame.__getitem__, options)
        write_pool(snapshot, folder / "encoded", schema)
        pool = open_pool(snapshot, folder / "encoded", schema.encoder, schema.grouping, options.sensitive_at_prediction)
        weakref.finalize(pool, stack.pop_all().close)
        return pool


def _snapshot(data: Any, folder: Path, options: ColumnOptions) -> Snapshot:
    if isinstance(data, pl.LazyFrame):
        # A query is run once and kept: a second run may give its rows in another order.
        return _kept(_batches(data), folder)
    path = Path(data).expanduser()
    with named_faults(path):
        is_parquet = path.is_dir() or (first_bytes(path).startswith(b"PAR1") and path.suffix.lower() != ".gz")
    if is_parquet:
        return ParquetTable(path)
    chunks = scan_table(path, text=options.as_text, encoding=options.encoding)
    return _kept((chunk.values for chunk in chunks), folder)


def _batches(query: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    try:
        yield from map(as_frame, query.collect_batches(chunk_size=part_rows(len(query.collect_schema()))))
    except pl.exceptions.PolarsError as error:
        raise FairpickError(f"The query failed: {error}") from error


def _kept(frames: Iterable[pl.DataFrame], folder: Path) -> Snapshot:
    try:
        return Snapshot.write(frames, folder)
    except FileNotFoundError:
        if folder.is_dir() and not any(folder.iterdir()):
            raise FairpickError("The pool has no rows.") from None
        raise
