"""The one writer of tables: CSV, TSV, Excel and Parquet, safe to open in a spreadsheet."""

import codecs
import gzip
import itertools
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import polars as pl

from fairpick.errors import FairpickError, notify
from fairpick.io.atomic import atomic
from fairpick.io.csv_escape import escape_formulas
from fairpick.io.excel import write_workbook
from fairpick.io.parquet import stored_as_text

__all__ = ["has_types", "table_format", "write_table"]

_FORMATS = (".csv", ".tsv", ".xlsx", ".parquet", ".csv.gz", ".tsv.gz")
_MOST_NAMED = 5  # a judgement: more names would bury the message


def table_format(path: str | os.PathLike[str]) -> str:
    """The suffix that decides how `write_table` writes `path`. Call it before long work, to refuse a bad name early."""
    name = Path(path).name.lower()
    for suffix in _FORMATS:
        if name.endswith(suffix):
            return suffix
    raise FairpickError(f"Cannot tell in which format to write {path}. End its name in one of {', '.join(_FORMATS)}.")


def has_types(path: str | os.PathLike[str]) -> bool:
    """Whether the format of `path` tells a number from its text."""
    return table_format(path) in (".parquet", ".xlsx")


def write_table(
    table: pl.DataFrame | Iterable[pl.DataFrame],
    path: str | os.PathLike[str],
    *,
    choices: tuple[str, Sequence[object]] | None = None,
    keep_text: Collection[str] = (),
    answers: str | None = None,
    separator: str | None = None,
) -> int:
    """Write a table in the format that the suffix of `path` names. A failure leaves the old file as it was.

    Parameters
    ----------
    table : polars.DataFrame or iterable of polars.DataFrame
        One frame, or chunks with the same columns, which are written as they come.
    path : path
        Ends in ``.csv``, ``.tsv``, ``.xlsx``, ``.parquet``, ``.csv.gz`` or ``.tsv.gz``.
    choices : (str, sequence), optional
        A column, and the values that its drop-down offers. Only workbooks have one.
    keep_text : collection of str
        Columns of ids in a CSV file that a spreadsheet will open and save. An id that it would change, such as
        ``0001234``, gets a leading apostrophe, which `read_table` takes off. Workbooks keep all text anyway.
    answers : str, optional
        The column of labels or predictions. A class such as ``-ve`` gets no apostrophe there.
    separator : str, optional
        The character between the cells of a CSV file, in place of the comma. A TSV file always has tabs.

    Returns
    -------
    int
        The number of rows written.
    """
    suffix = table_format(path)
    chunks = iter([table] if isinstance(table, pl.DataFrame) else table)
    first = next(chunks, None)
    if first is None:
        raise FairpickError(f"There is no table to write to {path}.")
    heights: list[int] = []
    guarded: dict[str, None] = {}

    def frames() -> Iterator[pl.DataFrame]:
        for frame in itertools.chain([first], chunks):
            if frame.columns != first.columns:
                raise FairpickError(f"Cannot write {path}: the columns change after row {sum(heights):,}.")
            heights.append(frame.height)
            yield frame

    def for_sheet(frame: pl.DataFrame) -> pl.DataFrame:
        sheet, changed = _for_sheet(frame, keep_text, answers, is_workbook=suffix == ".xlsx")
        guarded.update(dict.fromkeys(changed))
        return sheet

    with atomic(path) as temporary:
        if suffix == ".parquet":
            _write_parquet(frames(), temporary)
        elif suffix == ".xlsx":
            write_workbook(map(for_sheet, frames()), temporary, choices, shown_as=str(path))
        else:
            between = "\t" if suffix.startswith(".tsv") else separator or ","
            _write_delimited(frames(), for_sheet, temporary, between, packed=suffix.endswith(".gz"))
    if guarded and suffix != ".xlsx":
        notify(
            f"In {path}, cells that a spreadsheet would alter or run start with an apostrophe, in "
            f"{', '.join(map(repr, list(guarded)[:_MOST_NAMED]))}{' and more' * (len(guarded) > _MOST_NAMED)}. "
            "fairpick takes it off again. For the exact text in another program, write .xlsx or .parquet."
        )
    return sum(heights)


def _for_sheet(
    frame: pl.DataFrame, keep_text: Collection[str], answers: str | None, *, is_workbook: bool
) -> tuple[pl.DataFrame, list[str]]:
    """What a sheet's cells cannot hold becomes text, and text is guarded. A workbook's cells have a type for that.

    Also returns the columns that the guard changed.
    """
    texts = (pl.String, pl.Categorical, pl.Enum, pl.Binary, pl.Duration, pl.Null)
    kept = () if is_workbook else keep_text
    as_text = [stored_as_text(c) for c in frame if c.dtype in texts or c.dtype.is_nested() or c.name in kept]
    safe = [
        escape_formulas(c, formulas=not is_workbook, ids=c.name in kept, classes=c.name == answers) for c in as_text
    ]
    frame = frame.with_columns(safe)
    frame.columns = escape_formulas(pl.Series(frame.columns, dtype=pl.String), formulas=not is_workbook).to_list()
    return frame, [old.name for old, new in zip(as_text, safe, strict=True) if new is not old and not old.equals(new)]


def _write_delimited(
    frames: Iterator[pl.DataFrame], guard: Callable[..., pl.DataFrame], path: Path, separator: str, *, packed: bool
) -> None:
    """A second thread writes each chunk while the next one is being made."""
    # Spreadsheets and people read a space, not a T, and need no fraction where there is none.
    local = pl.selectors.datetime(time_zone=None).dt.to_string("%Y-%m-%d %H:%M:%S%.f")

    def write(frame: pl.DataFrame, is_first: bool) -> None:
        guard(frame).with_columns(local).write_csv(stream, separator=separator, include_header=is_first)
        if not is_first:  # The disk then works meanwhile, and little is left for `atomic` to wait for.
            os.fsync(stream.fileno())

    stream: Any = gzip.open(path, "wb", compresslevel=4) if packed else path.open("wb")  # noqa: SIM115
    with stream, ThreadPoolExecutor(1) as writer:
        writing = writer.submit(write, next(frames), True)
        for frame in frames:
            writing.result()
            writing = writer.submit(write, frame, False)
        writing.result()
    # Excel needs the mark to read UTF-8, but it trips up many scripts, so plain ASCII goes without.
    if not packed and not _is_ascii(path):
        with path.open("rb") as unmarked, (marked := path.with_name(".marked")).open("wb") as stream:
            stream.write(codecs.BOM_UTF8)
            shutil.copyfileobj(unmarked, stream)
        shutil.copyfile(marked, path)


def _is_ascii(path: Path) -> bool:
    with path.open("rb") as stream:
        return all(block.isascii() for block in iter(lambda: stream.read(2**20), b""))


def _write_parquet(frames: Iterator[pl.DataFrame], path: Path) -> None:
    """Polars cannot append to a Parquet file, so chunks go to parts that are then streamed into one."""
    parts: list[Path] = []
    try:
        for frame in frames:
            parts.append(path.with_name(f".part{len(parts)}"))
            frame.write_parquet(parts[-1])
        pl.scan_parquet(parts, glob=False, hive_partitioning=False).sink_parquet(path)
    except pl.exceptions.PolarsError as error:  # as which it reports a full disk
        raise OSError(str(error).partition("\n")[0]) from error
