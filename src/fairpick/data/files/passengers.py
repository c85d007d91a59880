"""Columns that were read as text only because nothing is learned from them, and pass through to a file with types."""

from collections.abc import Iterable

import polars as pl

# Not 007, +1 or 1e5, which may be codes, and no more digits than a spreadsheet keeps.
_WHOLE = r"^(0|-?[1-9][0-9]{0,14})$"
_FRACTION = r"^-?(0|[1-9][0-9]{0,14})\.[0-9]+([eE][+\-]?[0-9]{1,2})?$"


def number_types(frames: Iterable[pl.DataFrame]) -> dict[str, pl.DataType]:
    """The type of each text column whose every filled cell, in all `frames`, is a plainly written number."""
    types: dict[str, pl.DataType] = {}
    wordy: set[str] = set()
    for frame in frames:
        for column in frame:
            if column.dtype != pl.String or column.name in wordy or (cells := column.drop_nulls()).is_empty():
                continue
            fractions = cells.filter(~cells.str.contains(_WHOLE))
            if not fractions.str.contains(_FRACTION).all():
                wordy.add(column.name)
            elif len(fractions) or column.name not in types:
                types[column.name] = pl.Float64() if len(fractions) else pl.Int64()
    return {name: dtype for name, dtype in types.items() if name not in wordy}


def with_types(frame: pl.DataFrame, types: dict[str, pl.DataType]) -> pl.DataFrame:
    """The frame with the columns in `types` cast."""
    return frame.with_columns(c.cast(types[c.name]) for c in frame if c.name in types and c.dtype == pl.String)
