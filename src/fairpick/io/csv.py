"""CSV and TSV files as blocks of text cells, with their text encoding and separator."""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from fairpick.errors import FairpickError, notify
from fairpick.io import compression, limits
from fairpick.io.header import HEAD_ROWS, extent, find_header, shape
from fairpick.io.sheet import Cells, Sheet, row_numbers

_SEPARATORS = ",;\t|"
_SAMPLE_LINES = 50  # a judgement: enough to outvote a title and some notes
_LETTER = re.compile(rb"[A-Za-z\x80-\xff]")
_OTHER_FORMAT = re.compile(r'\s*(\[\s*[\[{]|\{\s*"|<\?xml|<!doctype|<html|<table|%pdf)', re.IGNORECASE)

BLOCK_CHARACTERS = 8 * 2**20  # a judgement: enough for Polars' threads, in little memory
_PIECES = 64  # of a block: each then stays in the cache while it is decoded, which is three times quicker
_IRREGULAR_CELLS = 1_000_000  # some 60 MB as Python strings
_SAMPLE_CHARACTERS = 2**15  # a judgement: the sampled lines of a table of about 100 columns


def _not_a_table(path: Path) -> FairpickError:
    return FairpickError(
        f"{path} is not a table in a format and text encoding that fairpick reads. Save it as CSV UTF-8, as an Excel "
        "workbook or as Parquet."
    )


def find_encoding(path: Path, named: str | None) -> str:
    """Judge by the first block that is not ASCII, as the first accent may come late in a file."""
    blocks = compression.byte_blocks(path, limits.MAX_UNPACKED_BYTES)
    sample = next((block for block in blocks if not block.isascii() or b"\0" in block), None)
    if sample is None:
        return named or "utf_8"
    import chardet

    if b"\0" not in sample:  # The detector knows prose, so it is shown the distinct cells that are no numbers.
        sample = b",".join(dict.fromkeys(filter(_LETTER.search, re.split(rb"[,;\t\r\n]", sample))))
    web = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(sample, encoding_era=web, max_bytes=len(sample), prefer_superset=True)["encoding"] or ""
    if found.lower().startswith("utf"):  # which is no accident
        if named and codecs.lookup(named).name[:5] != found.lower()[:5]:
            raise FairpickError(f"{path} is {found.upper()} text, not {named}. Leave out the encoding.")
        return found
    if not (named or found):
        raise _not_a_table(path)
    if not named:
        word = next((word for word in sample.decode(found, "replace").split(",") if not word.isascii()), "")
        notify(f"{path} is read as {found} text, as in {word[:30]!r}. If letters look wrong, use --encoding.")
    return named or found


def find_separator(path: Path, start: str) -> str:
    """The separator of a file whose text begins with `start`."""
    if "\0" in start:
        line = start.count("\n", 0, start.index("\0")) + 1
        raise FairpickError(
            f"{path}, line {line} holds a NUL character, so the file is damaged or is not text. Save the table "
            "again as CSV UTF-8, as an Excel workbook or as Parquet."
        )
    if _OTHER_FORMAT.match(start):
        raise _not_a_table(path)
    # Quoted text says nothing of the separator, and a sample cut in the middle of it would mislead.
    unquoted = re.sub(r'"[^"]*"', "x", start).replace('"', "")
    lines = [line for line in unquoted.split("\n") if line.strip()][:_SAMPLE_LINES]
    spread = {mark: sum(mark in line for line in lines) for mark in _SEPARATORS}
    candidates = [mark for mark in _SEPARATORS if 2 * spread[mark] >= max(spread.values()) > 0]
    # CleverCSV takes as long to import as Polars, so it is asked only when there is a choice.
    if len(candidates) < 2:
        return candidates[0] if candidates else ","
    import clevercsv

    dialect = clevercsv.Detector().detect("\n".join(lines), delimiters=candidates)
    if dialect is None or dialect.delimiter not in candidates:
        raise FairpickError(
            f"Cannot tell whether {' or '.join(map(repr, candidates))} separates the columns of {path}. Save it again "
            "from a spreadsheet, or put quotes around every cell."
        )
    return dialect.delimiter


def _count(content: bytes, character: str) -> int:
    """Three times quicker than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord(character)))


class DelimitedFile(Sheet):
    """A CSV or TSV file.

    Polars parses each block that follows the CSV standard and has the same number of cells in every row. Any other
    block goes through the `csv` module, which is slower but takes what people type, and knows the line of a fault.
    """

    separator: str

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        super().__init__(path)
        try:
            "a".encode(encoding or "utf_8")
        except LookupError:
            raise FairpickError(
                f"{encoding!r} is not a text encoding. Name one such as utf-8, cp1250 or big5."
            ) from None
        self._encoding = find_encoding(path, encoding)
        with self._open() as stream:
            self.separator = find_separator(path, stream.read(_SAMPLE_CHARACTERS) + next(self._lines(stream), ""))
        head = []
        with self._open() as stream:
            for record, _ in itertools.islice(self._records(self._lines(stream), 0), HEAD_ROWS):
                limits.check_shape(path, 0, len(record))
                head.append(record)
        self.header = find_header(path, head)
        self._schema = pl.Schema(dict.fromkeys(self.header.names, pl.String()))

    def _open(self) -> IO[str]:
        return io.TextIOWrapper(compression.open_bytes(self.path), self._encoding)

    def _lines(self, stream: IO[str]) -> Iterator[str]:
        while line := stream.readline(limits.MAX_LINE_CHARACTERS + 1):
            what, remedy = "characters on one line", "Check that it is a table, with a line for each row."
            limits.check_limit(self.path, len(line), limits.MAX_LINE_CHARACTERS, what, remedy)
            yield line

    def _grid(self) -> Iterator[Cells]:
        with self._open() as stream:
            lines = self._lines(stream)
            row = self.header.row
            _, line = next(itertools.islice(self._records(lines, 0), row - 1, None))
            sizes = [(BLOCK_CHARACTERS + at) // _PIECES for at in range(_PIECES)]
            while content := b"".join([*(stream.read(size).encode() for size in sizes), next(lines, "").encode()]):
                content += b"" if content.endswith(b"\n") else b"\n"
                if (frame := self._parse_regular(content, n_lines := _count(content, "\n"))) is None:
                    row, line = yield from self._parse_irregular(content.decode(), lines, row, line)
                else:
                    yield Cells(frame, row_numbers(row + 1, frame.height))
                    row, line = row + frame.height, line + n_lines

    def _parse_regular(self, content: bytes, n_lines: int) -> pl.DataFrame | None:
        separator, quoted = self.separator, b'"' in content
        if content.startswith((b"\n", codecs.BOM_UTF8)):  # Polars would drop these.
            return None
        if n_lines * len(self._schema) > len(content):  # Too few cells, and padding them could fill the memory.
            return None
        if quoted:
            code = f"\\x{ord(separator):02x}"
            standard = rf'\A(?:(?:"(?:[^"]|"")*"|[^"\n{code}]*)[\n{code}])*\z'
            if not pl.Series([content.decode()]).str.contains(standard).item():
                return None
        try:
            frame = pl.read_csv(content, has_header=False, separator=separator, schema=self._schema)
        except (pl.exceptions.ComputeError, pl.exceptions.SchemaError, pl.exceptions.NoDataError):
            return None
        # Polars pads short rows in silence; a count of the separators shows whether there were any.
        between = _count(content, separator)
        if quoted:
            between -= sum(frame.select(pl.all().str.count_matches(separator, literal=True).sum()).row(0))
            frame = frame.select(pl.all().replace("", None))
        return frame if between == frame.height * (frame.width - 1) else None

    def _parse_irregular(
        self, text: str, rest: Iterator[str], row: int, line: int
    ) -> Generator[Cells, None, tuple[int, int]]:
        """Parse `text`, and as much of `rest` as its last row needs. Returns the last row and the last line read."""
        last_line, most = line + text.count("\n"), _IRREGULAR_CELLS // len(self._schema)
        records: dict[int, list[str]] = {}
        for record, reached in self._records(itertools.chain(io.StringIO(text), rest), line):
            row += 1
            if any(record):
                records[row] = record
            if records and (reached >= last_line or len(records) >= most):
                yield self._squared(records)
                records = {}
            if reached >= last_line:
                break
        return row, reached

    def _squared(self, records: dict[int, list[str]]) -> Cells:
        """The records, by row number, cut or padded to the header's width."""
        width, short = len(self._schema), {}
        for row, record in records.items():
            if len(record) > width:
                self._refuse_long(record, row)
                del record[width:]
            elif len(record) < width:
                if extent(record):
                    short[row] = len(record)
                record += [""] * (width - len(record))
        if short:
            self._check_short(records, short)
        frame = pl.DataFrame(list(zip(*records.values(), strict=True)), schema=self._schema, orient="col")
        return Cells(frame.select(pl.all().replace("", None)), pl.Series("row", list(records), pl.Int64))

    def _ragged(self, row: int, count: int) -> str:
        return f"{self.path}, row {row} has {count} cells, but the header has {len(self.header.cells)}."

    def _refuse_long(self, record: list[str], row: int) -> None:
        if extent(record) > len(self.header.cells):
            remedy = f"Put quotes around any cell that holds {self.separator!r}, or name the extra column."
            raise FairpickError(f"{self._ragged(row, extent(record))} {remedy}")

    def _check_short(self, records: dict[int, list[str]], short: dict[int, int]) -> None:
        """Some programs leave out the empty cells at the end of a row. A cell lost further left shifts the others."""
        whole = [record for row, record in records.items() if row not in short and extent(record) > 1]
        shapes = [{shape(cell) for cell in set(column)} for column in zip(*whole, strict=True)]
        for row, count in short.items() if shapes else ():
            last = shape(records[row][count - 1])
            if count > 1 and last and last in shapes[-1] and last not in shapes[count - 1]:
                remedy = f"Add the missing value, or a {self.separator!r} where it should be."
                raise FairpickError(f"{self._ragged(row, count)} {remedy}")
        row, count = next(iter(short.items()))
        self._notify_once("short", f"{self._ragged(row, count)} The last cells of such rows count as empty.")

    def _records(self, lines: Iterator[str], line: int) -> Iterator[tuple[list[str], int]]:
        """Each row's cells, with the number of the line on which it ends."""
        taken: list[str] = []

        def remembered() -> Iterator[str]:
            for text in lines:
                taken.append(text)
                yield text

        reader = csv.reader(remembered(), delimiter=self.separator, strict=True)
        spaced_quote = f'{self.separator} "'
        while True:
            try:
                record = next(reader)
            except StopIteration:
                return
            except csv.Error:
                record = self._lenient(taken, line + 1)
            if spaced_quote in taken[0] and any(cell.startswith(' "') for cell in record) and len(taken) == 1:
                record = self._lenient(taken, line + 1)
            line += len(taken)
            taken.clear()
            yield record, line

    def _lenient(self, taken: list[str], line: int) -> list[str]:
        """One line whose quotes pair up, but have spaces or text around them, or backslashes before them."""
        text, where = taken[0], f"{self.path}, line {line}"
        limits.check_cell(where, max(map(len, text.split(self.separator))))
        if len(taken) > 1 or text.replace('\\"', "").count('"') % 2:
            raise FairpickError(
                f'{where} opens a quote (") that is not closed where its cell ends. Close it or remove it. '
                'A quote inside a quoted cell is written twice ("").'
            )
        escape = "\\" if '\\"' in text else None
        try:
            return next(csv.reader([text], delimiter=self.separator, skipinitialspace=True, escapechar=escape))
        except csv.Error:  # Only a cell past the module's own limit, which lies above ours, fails here.
            limits.check_cell(where, len(text))
            raise
