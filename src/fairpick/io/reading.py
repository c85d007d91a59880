"""The one reader of tables: CSV, TSV, Excel and Parquet, gzipped too, however they were saved."""

import contextlib
import itertools
import os
import warnings
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from fairpick.errors import FairpickError, FairpickNotice
from fairpick.io import compression, sheet
from fairpick.io.csv import DelimitedFile
from fairpick.io.excel import Workbook
from fairpick.io.names import find_column, matching_columns
from fairpick.io.parquet import parquet_blocks, stored_as_text
from fairpick.io.type_inference import Column, Conversion, Conversions, as_trimmed_text, passthrough_dtypes, survey

__all__ = ["Chunk", "find_column", "plain_number_types", "read_rows", "read_table", "repeats_of", "scan_table"]

# A table that takes no more memory than this is parsed once and held; a larger one is parsed twice.
_HELD_BYTES = 2**27


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of a table.

    Attributes
    ----------
    cells : polars.DataFrame
        The cells as they were typed, with null for an empty one. From Parquet, the columns as they are stored.
    values : polars.DataFrame
        The same with a type for each column: whole numbers, floats, dates, or text without stray spaces.
    rows : polars.Series
        For messages, the number that a spreadsheet shows beside each row. In Parquet, rows count from 1.
    separator : str or None
        Between the cells of a CSV file.
    notations : dict
        The decimal mark, or the order of day and month, that columns were read by.
    """

    cells: pl.DataFrame
    values: pl.DataFrame
    rows: pl.Series
    separator: str | None = None
    notations: dict[str, str] = field(default_factory=dict)


def read_table(
    path: str | os.PathLike[str], *, text: bool | Collection[str] = False, encoding: str | None = None
) -> pl.DataFrame:
    """Read a table, and give each column the type that all its cells bear out.

    Parameters
    ----------
    path : path
        A CSV, TSV, Excel or Parquet file, gzipped or not, or a folder of Parquet parts.
    text : bool or collection of str, default False
        Columns to keep as the text that was typed, such as ids and labels; True for all. Names are matched as by
        `find_column`, and those that the table lacks are ignored.
    encoding : str, optional
        The text encoding of a CSV file, such as ``"cp1250"``. By default it is detected.

    Returns
    -------
    polars.DataFrame
        With distinct column names, free of stray spaces.

    Raises
    ------
    FairpickError
        If the file is damaged, ambiguous or past a limit. The message names the place and the remedy.
    """
    return pl.concat(chunk.values for chunk in scan_table(path, text=text, encoding=encoding))


def read_rows(
    path: str | os.PathLike[str],
    *,
    text: bool | Collection[str] = False,
    typed: Collection[str] | None = None,
    blank: Collection[str] = (),
    encoding: str | None = None,
) -> Chunk:
    """The whole table as one `Chunk`, with the cells as typed and the row numbers. Options as for `scan_table`."""
    chunks = list(scan_table(path, text=text, typed=typed, blank=blank, encoding=encoding))
    cells, values, rows = zip(*((chunk.cells, chunk.values, chunk.rows) for chunk in chunks), strict=True)
    return Chunk(pl.concat(cells), pl.concat(values), pl.concat(rows), chunks[0].separator, chunks[0].notations)


def scan_table(
    path: str | os.PathLike[str],
    *,
    text: bool | Collection[str] = False,
    typed: Collection[str] | None = None,
    blank: Collection[str] = (),
    encoding: str | None = None,
    tidy: bool = True,
) -> Iterator[Chunk]:
    """Read a table in chunks, in bounded memory. A workbook is held whole.

    Parameters
    ----------
    path, text, encoding
        As for `read_table`.
    typed : collection of str, optional
        The columns known to hold numbers or dates, such as a fitted model's. Any other value in them is refused, and
        all other columns stay text, so that even a single row is read as the model's own table was. A dict also
        gives that table's `Chunk.notations`.
    blank : collection of str
        Further words that count as missing among numbers or dates, in any case.
    tidy : bool, default True
        Trim text, and check all of a CSV file before the first chunk comes, so that every chunk has the same types.
        Otherwise a file whose `typed` columns hold plain values is read once, and floats may follow whole numbers.

    Yields
    ------
    Chunk
        At least one, so that a table without rows still shows its columns.
    """
    path = Path(path).expanduser()
    with named_faults(path):
        sheet = _open_sheet(path, encoding)
        yield from _stored_chunks(path, text) if sheet is None else _typed_chunks(sheet, text, typed, blank, tidy)


def repeats_of(path: str | os.PathLike[str], *columns: object, encoding: str | None = None) -> list[str]:
    """The later columns, such as ``age_2``, whose header repeats one of `columns`: names, or lists of them.

    Whoever keeps a column from the model means these too.
    """
    listed = [name for each in columns for name in (each if isinstance(each, list | tuple) else [each])]
    names = [name for name in listed if isinstance(name, str)]
    with _glance(path, encoding) as sheet:
        if sheet is None:
            return []
        meant = _named(sheet.header.names, names)
        return [name for name, first in sheet.header.repeats.items() if first in meant and name not in meant]


def header_of(path: str | os.PathLike[str], *, encoding: str | None = None) -> list[str]:
    """The columns of a file whose types are not stored. Parquet has none."""
    with _glance(path, encoding) as sheet:
        return [] if sheet is None else sheet.header.names


def plain_number_types(path: str | os.PathLike[str], *, encoding: str | None = None) -> dict[str, pl.DataType]:
    """`passthrough_dtypes` of a file's cells. Parquet has none, since its text is meant as text."""
    with _glance(path, encoding) as sheet:
        return {} if sheet is None else passthrough_dtypes(block.frame for block in sheet.blocks())


@contextlib.contextmanager
def _glance(path: str | os.PathLike[str], encoding: str | None) -> Iterator[sheet.Sheet | None]:
    """A look at a file before it is read, which leaves the notices to that reading."""
    path = Path(path).expanduser()
    with named_faults(path), warnings.catch_warnings(action="ignore", category=FairpickNotice):
        yield _open_sheet(path, encoding)


def _open_sheet(path: Path, encoding: str | None) -> sheet.Sheet | None:
    """The file as a grid of text cells; None for Parquet, whose columns have types."""
    if path.is_dir() or (start := compression.first_bytes(path)).startswith(b"PAR1"):
        return None
    return Workbook(path) if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) else DelimitedFile(path, encoding)


@contextlib.contextmanager
def named_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise FairpickError(f"There is no file {path}. Check its name and its folder.") from None
    except UnicodeError as error:
        remedy = "Name the right one with --encoding, or save it again as CSV UTF-8."
        raise FairpickError(f"{path} is cut short, or not all in the text encoding used. {remedy}") from error
    except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise FairpickError(f"Cannot read {path}: {cause}. Check that it is complete and may be read.") from error


def _named(columns: list[str], wanted: bool | Collection[str]) -> set[str]:
    if isinstance(wanted, bool):
        return set(columns if wanted else ())
    names, exact = [wanted] if isinstance(wanted, str) else wanted, set(columns)
    return {match for name in names for match in ([name] if name in exact else matching_columns(columns, name))}


def _stored_chunks(path: Path, text: bool | Collection[str]) -> Iterator[Chunk]:
    for block in parquet_blocks(path):
        sheet.check_cell_sizes(path, block)
        as_text = (stored_as_text(block.frame[name]) for name in _named(block.frame.columns, text))
        yield Chunk(block.frame, block.frame.with_columns(as_text), block.rows)


def _typed_chunks(
    table: sheet.Sheet, text: bool | Collection[str], typed: Collection[str] | None, blank: Collection[str], tidy: bool
) -> Iterator[Chunk]:
    names = table.header.names
    verbatim = _named(names, text)
    required = _named(names, typed or ())
    surveyed = {name: Column() for name in names if name not in verbatim and (typed is None or name in required)}
    unused = set(table.header.nameless)
    given = typed.items() if isinstance(typed, Mapping) else ()
    expected = {match: notation for name, notation in given if notation for match in _named(names, [name])}

    def converted(blocks: Iterable[sheet.Cells]) -> Iterator[Chunk]:
        conversions = Conversions(table.path, table.separator, surveyed, required, expected)
        convert: dict[str, Conversion] = {n: as_trimmed_text if tidy and n not in verbatim else pl.lit for n in names}
        holds = conversions.holds()
        convert |= {name: conversions.choose(name, holds.get(name)) for name in surveyed}
        for frame, rows in blocks:
            cells = [column for column in frame if column.name not in unused]
            values = pl.select(convert[column.name](column).alias(column.name) for column in cells)
            yield Chunk(pl.DataFrame(cells), values, rows, table.separator, conversions.notations)

    held: list[sheet.Cells] = []
    size = done = 0
    for block in _read_ahead(table.blocks()):
        sheet.check_cell_sizes(table.path, block)
        survey(block, surveyed, blank)
        unused = {name for name in unused if not block.frame[name].str.contains(r"\S").any()}
        if tidy or size or unused or typed is None or not all(c.is_unambiguous for c in surveyed.values()):
            size += block.bytes_held
            held = [*held, block] if size <= _HELD_BYTES else []
        else:
            yield from converted([block])
            done += 1
    if held or size:
        yield from converted(held or itertools.islice(_read_ahead(table.blocks()), done, None))


def _read_ahead(blocks: Iterator[sheet.Cells]) -> Iterator[sheet.Cells]:
    """A second thread parses each block while the one before it is in use."""
    with ThreadPoolExecutor(1) as reader:
        block = next(blocks, None)
        while block is not None:
            coming = reader.submit(next, blocks, None)
            yield block
            block = coming.result()
