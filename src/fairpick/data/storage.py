"""Pools on disk: rows as Parquet parts, and their encoding mapped into memory, so that opening is instant."""

import contextlib
import io
import mmap
import os
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, DTypeLike, NDArray

from fairpick.data.block import Block
from fairpick.data.conforming import widened
from fairpick.data.encoding.encoder import Encoder
from fairpick.data.frames import as_frame, column_name
from fairpick.data.groups import Grouping
from fairpick.data.growth import Run, is_small_run
from fairpick.data.options import ColumnOptions, as_list
from fairpick.data.pool import Pool
from fairpick.data.schema import Schema, encoder_rows, fit_schema
from fairpick.errors import FairpickError
from fairpick.io.atomic import scratch_folder
from fairpick.io.compression import first_bytes
from fairpick.io.parquet import parquet_parts, scan_parts
from fairpick.io.reading import named_faults, scan_table

_PART_ROWS = 250_000  # a judgement: reading one row of a narrow table must not unpack millions
_PART_CELLS = 4_000_000  # 32 MB of numbers
_GROUP_ROWS = 4096  # the least that is unpacked to read one row

_SPARSE = {"values": np.float32, "columns": np.int32, "counts": np.int32}
_RESIDENT_BYTES = 2**30  # numbers up to this size may stay in memory; a judgement of what a laptop can spare

_HELD_CELLS = 4_000_000  # a table up to this size, 32 MB of numbers, is simply read into memory


class ParquetRowStore:
    """The parts in ``folders``. Each is named by the position of its first row, and the last has the widest types."""

    def __init__(self, *folders: Path) -> None:
        self.parts: list[Any] = []
        for folder in folders:
            if not (parts := sorted(folder.glob("[0-9]*.parquet"))):
                raise FileNotFoundError(2, "The pool's rows are missing", str(folder))
            self.parts += parts
        self._starts = np.array([int(part.stem) for part in self.parts])

    @classmethod
    def write(cls, frames: Iterable[pl.DataFrame], folder: Path, start: int = 0) -> "ParquetRowStore":
        """Store frames with the same columns, one after the other."""
        folder.mkdir(parents=True)
        for frame in frames:
            for part in frame.iter_slices(part_rows(frame.width)):
                # Packed in memory, so that a full disk is an OSError of our own write.
                part.write_parquet(
                    content := io.BytesIO(), compression="lz4", row_group_size=_GROUP_ROWS, statistics=False
                )
                (folder / f"{start:010d}.parquet").write_bytes(content.getbuffer())
                start += part.height
        return cls(folder)

    def __len__(self) -> int:
        return int(self._starts[-1]) + self._scan(-1).select(pl.len()).collect().item()

    @property
    def columns(self) -> list[str]:
        return self.schema.names()

    def frames(self, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        """Every row in order, a part at a time."""
        return self._run(self._scan(part, columns).collect for part in range(len(self.parts)))

    def take(self, rows: ArrayLike, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """The rows at the given positions, in the given order."""
        wanted, order = np.unique(np.asarray(rows, np.intp), return_inverse=True)
        reads: list[Callable[[], Any]] = [] if len(wanted) else [self._scan(0, columns).head(0).collect]
        for part, within in enumerate(np.split(wanted, np.searchsorted(wanted, self._starts[1:]))):
            if len(within):
                first, length = int(within[0] - self._starts[part]), int(within[-1] - within[0]) + 1
                reads.append(partial(_gather, self._scan(part, columns).slice(first, length), within - within[0]))
        return pl.concat(self._run(reads), rechunk=True)[order]

    @cached_property
    def schema(self) -> pl.Schema:
        return self._scan(-1).collect_schema()

    def _run(self, reads: Iterable[Callable[[], Any]]) -> Iterator[pl.DataFrame]:
        return (widened(read(), self.schema) for read in reads)

    def _open(self, part: int) -> pl.LazyFrame:
        table = pl.scan_parquet(self.parts[part], glob=False, hive_partitioning=False)
        try:
            table.collect_schema()
        except pl.exceptions.PolarsError as error:
            raise damaged(self.parts[part]) from error
        return table

    def _scan(self, part: int, columns: Sequence[str] | None = None) -> pl.LazyFrame:
        table = self._open(part)
        if columns is None:
            return table
        # By position, since Polars takes a name such as "^a$" or "*" for a pattern.
        names = {name: position for position, name in enumerate(table.collect_schema().names())}
        return table.select(pl.nth([names[name] for name in columns]))


def damaged(path: Path) -> FairpickError:
    return FairpickError(f"{path} is damaged or cut short. Restore it from a copy of the project.")


def part_rows(n_columns: int) -> int:
    """How many rows are read at a time."""
    return min(_PART_ROWS, max(1, _PART_CELLS // max(1, n_columns)))


def _gather(table: pl.LazyFrame, rows: NDArray[np.intp]) -> pl.DataFrame:
    return table.collect()[rows]


class ParquetTable(ParquetRowStore):
    """A snapshot without the copy: its parts are slices of the files, which must therefore stay as they are."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        with named_faults(self.path):
            self._files = parquet_parts(self.path) if self.path.is_dir() else [self.path]
            self._stamps = self._stamp()
            files, heights = scan_parts(self.path, self._files)
            step = part_rows(len(files[0].collect_schema()))
        slices = [(f, at, min(step, n - at)) for f, n in zip(files, heights, strict=True) for at in range(0, n, step)]
        if not slices:
            raise FairpickError(f"{path} has no rows.")
        self.parts = [file.slice(start, length) for file, start, length in slices]
        self._ends = np.cumsum([length for _, _, length in slices])
        self._starts = np.append(0, self._ends[:-1])

    def __len__(self) -> int:
        return int(self._ends[-1])

    def between(self, start: int, stop: int) -> pl.LazyFrame:
        """A run of rows, whichever files it spans."""
        touched = np.flatnonzero((self._ends > start) & (self._starts < stop)).tolist()
        offsets = [(part, int(self._starts[part])) for part in touched]
        return pl.concat([self.parts[part].slice(max(start - at, 0), stop - max(start, at)) for part, at in offsets])

    def require_unchanged(self) -> None:
        with named_faults(self.path):
            if self._stamp() != self._stamps:
                raise FairpickError(f"{self.path} has changed since the pool was made from it. Start a new learner.")

    def _stamp(self) -> list[tuple[int, int]]:
        return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, self._files)]

    def _open(self, part: int) -> pl.LazyFrame:
        return self.parts[part]

    def _run(self, reads: Iterable[Callable[[], Any]]) -> Iterator[pl.DataFrame]:
        self.require_unchanged()
        with named_faults(self.path):
            yield from self._read_all(reads)

    def _read_all(self, reads: Iterable[Callable[[], Any]]) -> Iterable[pl.DataFrame]:
        return super()._run(reads)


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
        if (mapping := _mapping_of(self.encoded.numbers)) is not None and hasattr(mmap, "MADV_DONTNEED"):
            mapping.madvise(mmap.MADV_DONTNEED)


def _mapping_of(array: Any) -> mmap.mmap | None:
    while isinstance(array, np.ndarray):
        array = array.base
    return array if isinstance(array, mmap.mmap) else None


def fit_snapshot(snapshot: ParquetRowStore, options: ColumnOptions, table: Any = None) -> Schema:
    """``fit_schema`` for a table on disk."""
    columns, sensitive = snapshot.columns, options.sensitive
    is_several = isinstance(sensitive, list | tuple) and 0 < len(sensitive) <= len(columns)
    if not (sensitive is None or is_several or isinstance(sensitive, str | int | np.integer)):
        raise FairpickError("When the pool is a file or a LazyFrame, sensitive must name one or more of its columns.")
    names = list(dict.fromkeys(column_name(columns, name) for name in as_list(sensitive)))
    sample = snapshot.take(encoder_rows(n_rows := len(snapshot), len(columns)))
    values = pl.concat(snapshot.frames(names)) if names else None
    return fit_schema(sample, snapshot.frames, n_rows, values, options, table)


def write_pool(snapshot: ParquetRowStore, folder: Path, schema: Schema) -> None:
    """Encode a snapshot into ``folder``, exactly as ``Pool.of`` would."""
    _write_arrays(map(schema.encoder.encode, snapshot.frames()), schema, folder)


def write_run(run: Run, folder: Path) -> None:
    _write_arrays([run.pool.encoded], run.pool, folder)
    for place, codes in run.recoded.items():
        np.save(folder / f"recoded-{place}.npy", codes)


def _write_arrays(blocks: Iterable[Block], rows: Schema | Pool, folder: Path) -> None:
    folder.mkdir(parents=True)
    np.save(folder / "groups.npy", rows.groups)
    if rows.people is not None:
        np.save(folder / "people.npy", rows.people)
    # Plain writes, not a writable map: that would count as memory, and crash on a full disk.
    start, n_rows = 0, len(rows.groups)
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


def open_run(pool: Pool, folder: Path) -> Run:
    """The run that :func:`write_run` stored, given its :func:`open_pool`."""
    if is_small_run(pool.encoded):  # each map keeps a file open, and there may be thousands of runs
        people = None if pool.people is None else pool.people.copy()
        pool = replace(pool, groups=pool.groups.copy(), encoded=pool.take(np.arange(len(pool))), people=people)
    return Run(pool, {int(path.stem.partition("-")[2]): _mapped(path) for path in folder.glob("recoded-*.npy")})


def open_pool(
    snapshot: ParquetRowStore, folder: Path, encoder: Encoder, grouping: Grouping | None, sensitive_at_prediction: bool
) -> Pool:
    """The pool that :func:`write_pool` stored, without its survey weights."""
    numbers, codes, groups = (_mapped(folder / f"{name}.npy") for name in ("numbers", "codes", "groups"))
    people = _mapped(path) if (path := folder / "people.npy").exists() else None
    levels = tuple(len(encoding.features) for encoding in encoder.encodings if encoding.part == "codes")
    sparse_width = len(encoder.features) - numbers.shape[1] - sum(levels)
    block = Block(numbers, codes, levels, _open_sparse(folder, sparse_width) if sparse_width else None)
    kind = LargePool if numbers.nbytes > _RESIDENT_BYTES else Pool
    return kind(encoder, grouping, groups, block, snapshot.take, sensitive_at_prediction, people)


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


def is_streamed(data: Any) -> bool:
    return isinstance(data, str | os.PathLike | pl.LazyFrame)


def stream(data: Any, numeric: Collection[str]) -> Iterator[pl.DataFrame]:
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
        snapshot, notations = _snapshot(data, folder / "rows", options)
        schema = fit_snapshot(snapshot, replace(options, notations=notations))
        if len(snapshot) * len(snapshot.columns) <= _HELD_CELLS:
            frame = pl.concat(snapshot.frames())
            return Pool.holding(schema, schema.encoder.encode(frame), frame.__getitem__, options)
        write_pool(snapshot, folder / "encoded", schema)
        pool = open_pool(snapshot, folder / "encoded", schema.encoder, schema.grouping, options.sensitive_at_prediction)
        pool.given_weights = schema.given_weights
        _after_unmapping(pool, stack.pop_all().close)
        return pool


def _after_unmapping(pool: Pool, clean_up: Callable[[], None]) -> None:
    """Call ``clean_up`` once the pool and all its maps are gone: Windows cannot delete a file that is still mapped."""
    block = pool.encoded
    sparse = () if block.sparse is None else (block.sparse.data, block.sparse.indices)
    maps = map(_mapping_of, (pool.groups, pool.people, block.numbers, block.codes, *sparse))
    users = [pool, *(each for each in maps if each is not None)]
    alive = set(map(id, users))

    def forget(user: int) -> None:
        alive.discard(user)
        if not alive:
            clean_up()

    for user in users:
        weakref.finalize(user, forget, id(user))


def _snapshot(data: Any, folder: Path, options: ColumnOptions) -> tuple[ParquetRowStore, dict[str, str]]:
    if isinstance(data, pl.LazyFrame):
        # A query is run once and kept: a second run may give its rows in another order.
        return _kept(_batches(data), folder), {}
    path = Path(data).expanduser()
    with named_faults(path):
        is_parquet = path.is_dir() or (first_bytes(path).startswith(b"PAR1") and path.suffix.lower() != ".gz")
    if is_parquet:
        return ParquetTable(path), {}
    chunks = scan_table(path, text=options.as_text, encoding=options.encoding)
    first = next(chunks)
    return _kept((chunk.values for chunk in chain([first], chunks)), folder), first.notations


def _batches(query: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    try:
        yield from map(as_frame, query.collect_batches(chunk_size=part_rows(len(query.collect_schema()))))
    except pl.exceptions.PolarsError as error:
        raise FairpickError(f"The query failed: {error}") from error


def _kept(frames: Iterable[pl.DataFrame], folder: Path) -> ParquetRowStore:
    try:
        return ParquetRowStore.write(frames, folder)
    except FileNotFoundError:
        if folder.is_dir() and not any(folder.iterdir()):
            raise FairpickError("The pool has no rows.") from None
        raise
