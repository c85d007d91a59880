"""Numbers and dates as the owner's file has them, such as 9.5% for 0.095, kept so that labellers see the same."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from fairpick.data.storage import ParquetRowStore

_TEXT = "text"  # a folder beside the parts of the rows, with a folder for each block of rows


def plain_text(values: pl.Series) -> pl.Series:
    """How numbers and dates are shown when the file's own text was not kept."""
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String)


def keep_text(cells: pl.DataFrame, values: pl.DataFrame, folder: Path, start: int) -> None:
    """Store those columns of ``cells`` that look different as ``values``. The rows begin at position ``start``."""
    converted = [c for c in values if c.dtype != pl.String and cells.schema.get(c.name) == pl.String]
    texts = [cells[column.name].str.strip_chars().replace("", None) for column in converted]
    if kept := [text for text, column in zip(texts, converted, strict=True) if not text.equals(plain_text(column))]:
        ParquetRowStore.write([pl.DataFrame(kept)], folder / _TEXT / f"{start:010d}", start)


def kept_text(table: ParquetRowStore, rows: Sequence[int]) -> dict[int, dict[str, str | None]]:
    """By row and column, the text that :func:`keep_text` stored beside the table's parts."""
    found: dict[int, dict[str, str | None]] = {}
    folders = {part.parent / _TEXT for part in table.parts}
    blocks = sorted((int(block.name), block) for folder in folders for block in folder.glob("[0-9]*"))
    for start, block in reversed(blocks):
        if later := [row for row in rows if row >= start]:
            store, rows = ParquetRowStore(block), [row for row in rows if row < start]
            end = len(store)
            within = [row for row in later if row < end]
            found.update(zip(within, store.take(within).iter_rows(named=True), strict=True))
    return found
