"""A user's Parquet file or folder, read where it lies."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fairpick.data.files.parquet import parquet_parts, scan_parts
from fairpick.data.reading import named_faults
from fairpick.data.snapshot import Snapshot, part_rows
from fairpick.errors import FairpickError


class ParquetTable(Snapshot):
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
