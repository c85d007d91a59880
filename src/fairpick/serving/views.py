"""Rows as the pages show them."""

from typing import Any

import polars as pl

from fairpick.project.project import Project

RowView = dict[str, Any]


def row_views(project: Project, rows: list[int]) -> list[RowView]:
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
