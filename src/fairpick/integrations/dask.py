"""A pool of Parquet files that stays on a Dask cluster. It needs the extra ``fairpick[dask]``."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from fairpick.data.block import Block
from fairpick.data.encoding.encoder import Encoder
from fairpick.data.options import ColumnOptions
from fairpick.data.pool import Pool, map_blocks
from fairpick.data.storage import ParquetTable, fit_snapshot
from fairpick.errors import FairpickError

_PARTITIONS_A_THREAD = 4  # a judgement: enough that a slow partition leaves no worker idle for long
_MAX_PARTITION_BLOCKS = 8  # at most 128 MB, near the size that Dask advises


def parquet_pool(path: str | os.PathLike[str], client: Any = None, *, sensitive: Any = None, **options: Any) -> Pool:
    """A pool whose rows are read, encoded, held and scored by a cluster's workers. Pass it to ``ActiveLearner``.

    The picks are those of ``ActiveLearner(path)``. What a lost worker held is read again by the others.

    Parameters
    ----------
    path : path
        A Parquet file, or a folder of Parquet parts, which this process and every worker reach by the same path.
    client : distributed.Client, optional
        By default the current one.
    sensitive : column or list of columns
    **options
        ``bands``, ``person``, ``drop``, ``use``, ``roles``, ``sensitive_at_prediction``, ``text_encoder`` and
        ``transformer``, as for :class:`fairpick.ActiveLearner`.
    """
    client = client or _current_client()
    table = _ClusterTable(Path(path), client)
    columns = ColumnOptions(sensitive=sensitive, **options)
    schema = fit_snapshot(table, columns)
    pool = ClusterPool.holding(schema, schema.encoder.encode(table.take([])), table.take, columns)
    pool.load(table)
    return pool


class _ClusterTable(ParquetTable):
    def __init__(self, path: Path, client: Any) -> None:
        super().__init__(path)
        self.client = client

    def _read_all(self, reads: Iterable[Callable[[], Any]]) -> Iterable[pl.DataFrame]:
        return self.client.gather([self.client.submit(read, pure=False) for read in reads])


@dataclass(eq=False)
class ClusterPool(Pool):
    """``encoded`` has no rows here: they lie on the workers, in partitions that start at ``starts``."""

    is_local: ClassVar[bool] = False
    client: Any = field(init=False, repr=False)
    partitions: list[Any] = field(init=False, repr=False)
    starts: list[int] = field(init=False, repr=False)

    def load(self, table: _ClusterTable) -> None:
        """Have the workers encode the table, and wait for them, so that a bad cell is refused now."""
        from distributed import wait

        self.client = table.client
        # Partitions hold whole blocks of a local pool: the same sums in the same order give the same picks.
        wanted = _PARTITIONS_A_THREAD * max(1, sum(self.client.nthreads().values()))
        step = self.block_rows * min(max(len(self) // self.block_rows // wanted, 1), _MAX_PARTITION_BLOCKS)
        self.starts = list(range(0, len(self), step))
        reads = (partial(_encode, self.encoder, table.between(start, start + step)) for start in self.starts)
        self.partitions = [self.client.submit(read, pure=False) for read in reads]
        wait(self.partitions)
        self.client.gather([partition for partition in self.partitions if partition.status == "error"])

    def take(self, rows: ArrayLike) -> Block:
        wanted, order = np.unique(np.asarray(rows, np.intp), return_inverse=True)
        shares = np.split(wanted, np.searchsorted(wanted, self.starts[1:]))
        pieces = [
            self.client.submit(Block.__getitem__, partition, share - start, pure=False)
            for partition, start, share in zip(self.partitions, self.starts, shares, strict=True)
            if len(share)
        ]
        return Block.join([self.encoded, *self.client.gather(pieces)])[order]

    def map(self, function: Callable[..., Any], *per_row: NDArray[Any]) -> list[Any]:
        runs = (slice(*run) for run in pairwise([*self.starts, len(self)]))
        jobs = (partial(map_blocks, function, self.block_rows, [values[run] for values in per_row]) for run in runs)
        futures = [self.client.submit(job, part, pure=False) for job, part in zip(jobs, self.partitions, strict=True)]
        return [result for results in self.client.gather(futures) for result in results]


def _encode(encoder: Encoder, rows: pl.LazyFrame) -> Block:
    return encoder.encode(rows.collect())


def _current_client() -> Any:
    try:
        from distributed import get_client
    except ImportError:
        raise FairpickError("A pool on a cluster needs the extra: in a clone, pip install '.[dask]'.") from None
    try:
        return get_client()
    except ValueError:
        raise FairpickError("There is no Dask client. Start one with distributed.Client(), or pass one.") from None
