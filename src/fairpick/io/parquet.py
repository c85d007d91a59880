"""Read a Parquet file, or a folder of Parquet parts, in blocks."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from fairpick.errors import FairpickError
from fairpick.io import compression, limits, sheet
from fairpick.io.atomic import scratch_folder
from fairpick.io.names import usable_name
from fairpick.io.sheet import Cells

BLOCK_CELLS = 4_000_000  # 32 MB of numbers
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def parquet_parts(folder: Path) -> list[Path]:
    """The parts under `folder` in the order of their numbers, without the hidden files that writers leave."""

    def is_part(file: Path) -> bool:
        hidden = any(name.startswith((".", "_")) for name in file.relative_to(folder).parts)
        return file.suffix.lower() in (".parquet", ".pq", ".parq") and not hidden and file.is_file()

    parts = [file for file in folder.rglob("*") if is_part(file)]
    if not parts:
        raise FairpickError(f"{folder} is a folder with no Parquet files in it. Name the file to read.")
    return sorted(parts, key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), str(file)))


def _alike(folder: Path, files: list[Path], parts: list[pl.LazyFrame]) -> list[pl.LazyFrame]:
    """The parts with the same columns and types, and with the columns that folders such as ``year=2024`` stand for."""
    keys = [dict(name.split("=", 1) for name in file.relative_to(folder).parent.parts if "=" in name) for file in files]
    if any(keys):
        values = pl.DataFrame(keys, infer_schema_length=None)
        for column in values:
            text = pl.Series(column.name, [cell and unquote(cell) for cell in column]).replace(_HIVE_NULL, None)
            is_whole = text.str.contains("^(0|-?[1-9][0-9]{0,14})$").all()
            values = values.with_columns(text.cast(pl.Int64) if is_whole else text)
        parts = [
            part.with_columns(
                pl.lit(column[at], column.dtype).alias(column.name)
                for column in values
                if column.name not in part.collect_schema()
            )
            for at, part in enumerate(parts)
        ]
    schemas = [part.collect_schema() for part in parts]
    names = schemas[0].names()
    for file, schema in zip(files, schemas, strict=True):
        if odd := set(names) ^ set(schema):
            raise FairpickError(
                f"Only one of {files[0]} and {file} has the column {min(odd)!r}. Give all parts the same columns."
            )
    common = pl.concat(
        [pl.DataFrame(schema={name: schema[name] for name in names}) for schema in schemas], how="vertical_relaxed"
    ).schema
    return [part.cast(common).select(pl.selectors.by_name(names)) for part in parts]


def stored_as_text(column: pl.Series) -> pl.Series:
    """A column of any Parquet type as text: lists and structures as JSON, bytes in hexadecimal."""
    if column.dtype.is_nested():
        cells = [
            None if cell is None else json.dumps(cell, ensure_ascii=False, default=str) for cell in column.to_list()
        ]
        return pl.Series(column.name, cells, pl.String)
    if column.dtype == pl.Duration:
        return column.dt.to_string("iso")
    return column.bin.encode("hex") if column.dtype == pl.Binary else column.cast(pl.String)


def _scan(file: Path) -> pl.LazyFrame:
    part = pl.scan_parquet(file, glob=False, hive_partitioning=False)
    renamed = {name: usable_name(name) for name in part.collect_schema() if usable_name(name) != name}
    return part.rename(renamed) if renamed else part


def scan_parts(path: Path, files: list[Path]) -> tuple[list[pl.LazyFrame], list[int]]:
    """The `files` of the table at `path`, all with the same columns, and the number of rows in each."""
    parts = [_scan(file) for file in files]
    if path.is_dir():
        parts = _alike(path, files, parts)
    heights = [part.select(pl.len()).collect().item() for part in parts]
    limits.check_shape(path, sum(heights), len(parts[0].collect_schema()))
    return parts, heights


def parquet_blocks(path: Path) -> Iterator[Cells]:
    """Blocks of the columns as stored. Rows count from 1. Yields at least one block."""
    with contextlib.ExitStack() as stack:
        files = parquet_parts(path) if path.is_dir() else [path]
        if files == [path] and compression.is_gzipped(path):
            files = [stack.enter_context(scratch_folder()) / "table.parquet"]
            with files[0].open("wb") as stream:
                stream.writelines(compression.byte_blocks(path, limits.MAX_UNPACKED_BYTES))
        parts, heights = scan_parts(path, files)
        schema = parts[0].collect_schema()
        step, row = max(1, BLOCK_CELLS // max(1, len(schema))), 1
        for part, height in zip(parts, heights, strict=True):
            for start in range(0, height, step):
                frame = part.slice(start, step).collect()
                yield Cells(frame, sheet.row_numbers(row, frame.height))
                row += frame.height
        if row == 1:
            yield Cells(pl.DataFrame(schema=schema), sheet.row_numbers(0, 0))
