"""Read a Parquet file, or a folder of Parquet parts, in blocks."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from fairpick.data import limits
from fairpick.data.files import layout, packing
from fairpick.data.files.layout import Cells
from fairpick.errors import FairpickError

BLOCK_CELLS = 4_000_000


def parquet_parts(folder: Path) -> list[Path]:
    """The parts under `folder` in the order of their numbers, without the hidden files that writers leave."""
    import re

    def is_part(file: Path) -> bool:
        hidden = any(name.startswith((".", "_")) for name in file.relative_to(folder).parts)
        return file.suffix.lower() in (".parquet", ".pq", ".parq") and not hidden and file.is_file()

    parts = [file for file in folder.rglob("*") if is_part(file)]
    if not parts:
        raise FairpickError(f"{folder} is a folder with no Parquet files in it. Name the file to read.")
    return sorted(parts, key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), str(file)))


def parquet_blocks(path: Path) -> Iterator[Cells]:
    """Blocks of the columns as stored. Rows count from 1. Yields at least one block."""
    with contextlib.ExitStack() as stack:
        if path.is_dir():
            parts = [pl.scan_parquet(part, glob=False, hive_partitioning=False) for part in parquet_parts(path)]
        elif packing.is_gzipped(path):
            unpacked = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "table.parquet"
            with unpacked.open("wb") as stream:
                stream.writelines(packing.byte_blocks(path, limits.MAX_UNPACKED_BYTES))
            parts = [pl.scan_parquet(unpacked, glob=False)]
        else:
            parts = [pl.scan_parquet(path, glob=False)]
        schema = parts[0].collect_schema()
        heights = [part.select(pl.len()).collect().item() for part in parts]
        limits.check_shape(path, sum(heights), len(schema))
        step, row = max(1, BLOCK_CELLS // max(1, len(schema))), 1
        for part, height in zip(parts, heights, strict=True):
            for start in range(0, height, step):
                frame = part.slice(start, step).collect()
                yield Cells(frame, layout.row_numbers(row, frame.height))
                row += frame.height
        if row == 1:
            yield Cells(pl.DataFrame(schema=schema), layout.row_numbers(0, 0))
