"""A row as a labeller reads it, and a number as a labeller types it."""

from typing import TYPE_CHECKING, Any

import polars as pl

from fairpick.data.files import numbers
from fairpick.errors import FairpickError

if TYPE_CHECKING:
    from fairpick.project.project import Project

Card = dict[str, Any]


def cards_of(project: "Project", rows: list[int]) -> list[Card]:
    """Each row's id, and the cells that labellers may see, as text. Nothing tells how the row was picked."""
    data = project.rows(rows)
    columns = [_texts(column) for column in data]
    return [
        {"row_id": project.ids.of(row), "cells": list(zip(data.columns, cells, strict=True))}
        for row, *cells in zip(rows, *columns, strict=True)
    ]


def _texts(column: pl.Series) -> list[str | None]:
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0").to_list()
    return [None if cell is None else str(cell) for cell in column]


def typed_number(text: str, decimal_mark: str) -> float:
    """The number that a person typed, in any spelling that a sheet may have.

    In 1,234 and 1.234 the mark may be decimal or not. It is taken only if it is the person's own ``decimal_mark``.
    """
    text = text.strip()
    cell = pl.Series("cell", [text])
    kind = cell.to_frame().select(numbers.kind(numbers.bare(pl.col("cell")))).item()
    if kind == (numbers.COMMA_UNSURE if decimal_mark == "." else numbers.POINT_UNSURE):
        mark = "," if decimal_mark == "." else "."
        whole, fraction = text.replace(mark, ""), text.replace(mark, decimal_mark)
        raise FairpickError(f"{text} can be read in two ways. Type {whole} or {fraction}.")
    if (number := numbers.parse(cell, decimal_mark).item()) is None:
        raise FairpickError(f"{text[:40]!r} is not a number. Type one such as 12 or 3{decimal_mark}5.")
    return number
