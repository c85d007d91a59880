"""Rows as the pages show them."""

from typing import Any

import polars as pl

from fairpick.project.cell_text import kept_text, plain_text
from fairpick.project.project import Project

RowView = dict[str, Any]


def row_views(project: Project, rows: list[int]) -> list[RowView]:
    """Each row's id, and the cells that labellers may see, as text. Nothing tells how the row was picked."""
    data = project.rows(rows)
    columns, kept = {column.name: _texts(column) for column in data}, kept_text(project.store.folder.table, rows)
    return [
        {
            "row_id": project.ids.of(row),
            "cells": [(name, kept.get(row, {}).get(name, texts[place])) for name, texts in columns.items()],
        }
        for place, row in enumerate(rows)
    ]


def _texts(column: pl.Series) -> list[str | None]:
    if column.dtype.is_float():
        return plain_text(column).to_list()
    return [None if cell is None else str(cell) for cell in column]
