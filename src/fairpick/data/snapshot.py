"""A table kept as a folder of Parquet parts, from which a few rows can be read without the rest."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from fairpick.errors import FairpickError

_PART_ROWS = 250_000
_PART_CELLS = 4_000_000
_GROUP_ROWS = 4096  # the least that is unpacked to read one row


class Snapshot:
    """The parts in ``folder``. Each is named by the position of its first row."""

    def __init__(self, folder: Path) -> None:
        self.parts: list[Any] = sorted(folder.glob("[0-9]*.parquet"))
        if not self.parts:
            raise FileNotFoundError(2, "The pool's rows are missing", str(folder))
        self._starts = np.array([int(part.stem) for part in self.parts])

    @classmethod
    def write(cls, frames: Iterable[pl.DataFrame], folder: Path) -> "Snapshot":
        """Store frames with the same columns, one after the other."""
        folder.mkdir(parents=True)
        start = 0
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
        return self._scan(0).collect_schema().names()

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

    def _run(self, reads: Iterable[Callable[[], Any]]) -> Iterator[pl.DataFrame]:
        return (read() for read in reads)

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
