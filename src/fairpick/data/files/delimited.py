"""Read CSV and TSV files as blocks of text cells."""

import csv
import io
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import polars as pl

from fairpick.data import limits
from fairpick.data.files import layout, packing
from fairpick.data.files.layout import Cells
from fairpick.errors import FairpickError

BLOCK_CHARACTERS = 8 * 2**20
_SAMPLE_BYTES = 2**16
_SEPARATORS = ",;\t|"
# Left to choose among all encodings, the detector mistakes short Western text for rarer code pages.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "gb18030"]


def _encoding(path: Path) -> str:
    """Judge by the first block that is not ASCII, as the first accent may come late in a file."""
    blocks = packing.byte_blocks(path, limits.MAX_UNPACKED_BYTES)
    sample = next((block for block in blocks if not block.isascii() or b"\0" in block), None)
    if sample is None:
        return "utf_8"
    import charset_normalizer

    best = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS).best()
    if best is None:
        raise FairpickError(f"{path} is not a table in a known format or text encoding. Save it as CSV UTF-8.")
    return "utf_8_sig" if best.encoding == "utf_8" else best.encoding


def _separator(sample: str) -> str:
    try:
        return csv.Sniffer().sniff(sample, _SEPARATORS).delimiter
    except csv.Error:
        return ","


class DelimitedFile:
    """A CSV or TSV file.

    Polars parses each block that follows the CSV standard and has the same number of cells in every row. Any other
    block goes through the `csv` module, which is slower but takes what people type, and knows the line of a fault.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._encoding = _encoding(path)
        with self._open() as stream:
            self.separator = _separator(stream.read(_SAMPLE_BYTES))
        with self._open() as stream:
            head = [record for record, _ in itertools.islice(self._records(self._lines(stream), 0), layout.HEAD_ROWS)]
        self.header = layout.find_header(path, head)

    def blocks(self) -> Iterator[Cells]:
        return layout.data_rows(self.path, self.header, self._blocks())

    def _open(self) -> IO[str]:
        return io.TextIOWrapper(packing.open_bytes(self.path), self._encoding)

    def _lines(self, stream: IO[str]) -> Iterator[str]:
        while line := stream.readline(limits.MAX_LINE_CHARACTERS + 1):
            what, remedy = "characters on one line", "Check that it is a table, with a line for each row."
            limits.check_limit(self.path, len(line), limits.MAX_LINE_CHARACTERS, what, remedy)
            yield line

    def _blocks(self) -> Iterator[Cells]:
        with self._open() as stream:
            lines = self._lines(stream)
            row = self.header.row
            _, line = next(itertools.islice(self._records(lines, 0), row - 1, None))
            while text := stream.read(BLOCK_CHARACTERS) + next(lines, ""):
                text += "" if text.endswith("\n") else "\n"
                last_line = line + text.count("\n")
                frame = self._parse_regular(text)
                if frame is None:
                    frame, last_line = self._parse_irregular(text, lines, row, line)
                block = Cells(frame, layout.row_numbers(row + 1, frame.height))
                row, line = row + frame.height, last_line
                yield block

    @property
    def _schema(self) -> pl.Schema:
        return pl.Schema(dict.fromkeys(self.header.names, pl.String()))

    def _parse_regular(self, text: str) -> pl.DataFrame | None:
        separator, quoted = self.separator, '"' in text
        if quoted:
            code = f"\\x{ord(separator):02x}"
            standard = rf'\A(?:(?:"(?:[^"]|"")*"|[^"\n{code}]*)[\n{code}])*\z'
            if not pl.Series([text]).str.contains(standard).item():
                return None
        try:
            frame = pl.read_csv(text.encode(), has_header=False, separator=separator, schema=self._schema)
        except (pl.exceptions.ComputeError, pl.exceptions.SchemaError, pl.exceptions.NoDataError):
            return None
        # Polars pads short rows in silence; a count of the separators shows whether there were any.
        between = text.count(separator)
        if quoted:
            between -= sum(frame.select(pl.all().str.count_matches(separator, literal=True).sum()).row(0))
            frame = frame.select(pl.all().replace("", None))
        return frame if between == frame.height * (frame.width - 1) else None

    def _parse_irregular(self, text: str, rest: Iterator[str], row: int, line: int) -> tuple[pl.DataFrame, int]:
        """Parse `text`, and as much of `rest` as its last row needs. Returns the last line read, too."""
        last_line, width = line + text.count("\n"), len(self.header.cells)
        records: list[list[str]] = []
        for record, reached in self._records(itertools.chain(io.StringIO(text), rest), line):
            records.append(record if len(record) == width else self._fit(record, row + len(records) + 1))
            if reached >= last_line:
                break
        frame = pl.DataFrame(list(zip(*records, strict=True)), schema=self._schema, orient="col")
        return frame.select(pl.all().replace("", None)), reached

    def _fit(self, record: list[str], row: int) -> list[str]:
        width = len(self.header.cells)
        if layout.extent(record) > width:
            raise FairpickError(
                f"{self.path}, row {row} has {layout.extent(record)} cells, but the header has {width}. Put quotes "
                f"around any cell that holds {self.separator!r}, or name the extra column."
            )
        return record[:width] + [""] * (width - len(record))

    def _records(self, lines: Iterator[str], line: int) -> Iterator[tuple[list[str], int]]:
        """Each row's cells, with the number of the line on which it ends."""
        taken: list[str] = []

        def remembered() -> Iterator[str]:
            for text in lines:
                taken.append(text)
                yield text

        reader = csv.reader(remembered(), delimiter=self.separator, strict=True)
        while True:
            try:
                record = next(reader)
            except StopIteration:
                return
            except csv.Error:
                raise FairpickError(
                    f'{self.path}, line {line + 1} opens a quote (") that is not closed. Close it or remove it.'
                ) from None
            line += len(taken)
            taken.clear()
            yield record, line
