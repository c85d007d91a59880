"""Reading back a table that fairpick may have written, to see whether its user has added to it."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from fairpick.data.outputs import UnsavedWorkError
from fairpick.data.reading import scan_table
from fairpick.data.writing import table_format


def written_cells(path: Path) -> Iterator[pl.DataFrame]:
    """The file's cells, in at least one chunk."""
    chunks = scan_table(path, typed=())
    first = next(chunks)
    if table_format(path) == ".xlsx":
        import fastexcel

        if len(set(fastexcel.read_excel(path.read_bytes()).sheet_names) - {"choices"}) > 1:
            raise UnsavedWorkError("has worksheets that fairpick did not write.")
    yield first.cells
    yield from (chunk.cells for chunk in chunks)
