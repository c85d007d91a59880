"""The one reader of tables: CSV, TSV, Excel and Parquet, gzipped too, however they were saved."""

import contextlib
import os
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from fairpick.data.files import layout, packing
from fairpick.data.files.delimited import DelimitedFile
from fairpick.data.files.parquet import parquet_blocks
from fairpick.data.files.workbook import Workbook
from fairpick.data.names import find_column, matching_columns
from fairpick.errors import FairpickError

__all__ = ["Chunk", "find_column", "read_rows", "read_table", "scan_table"]


@dataclass(frozen=True)
class Chunk:
    cells: pl.DataFrame
    values: pl.DataFrame
    rows: pl.Series


def _typed(c: pl.Series) -> pl.Series:
    c = c.str.strip_chars()
    n = c.replace(["?", "NA", ""], None)
    for t in (pl.Int64, pl.Float64):
        if (v := n.cast(t, strict=False)).null_count() == n.null_count():
            return v
    return c


def scan_table(path, *, text=False, typed=None):
    path = Path(path)
    if path.is_dir() or path.suffix == ".parquet":
        for f, r in parquet_blocks(path):
            yield Chunk(f, f, r)
        return
    blocks = list((Workbook if path.suffix == ".xlsx" else DelimitedFile)(path).blocks())
    f = pl.concat([b.frame for b in blocks])
    keep = f.columns if text is True else [m for n in text or [] for m in matching_columns(f.columns, n)]
    keep += [c for c in f.columns if typed is not None and c not in typed]
    yield Chunk(f, pl.DataFrame([c if c.name in keep else _typed(c) for c in f]), pl.concat([b.rows for b in blocks]))


def read_rows(path, *, text=False):
    cs = list(scan_table(path, text=text))
    return Chunk(*(pl.concat([getattr(c, n) for c in cs]) for n in ("cells", "values", "rows")))


def read_table(path, *, text=False):
    return read_rows(path, text=text).values
