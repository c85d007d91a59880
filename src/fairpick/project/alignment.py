"""Finding out a sheet that was sorted without its ids, in which every label would go to the wrong row."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from fairpick.data.cells import as_keys
from fairpick.errors import FairpickError
from fairpick.project.answers import LABEL, ROW_ID

if TYPE_CHECKING:
    from fairpick.project.project import Project

_MOST_ROWS = 20_000  # a longer file was not labelled in a spreadsheet
_MOST_COLUMNS = 12


def check_alignment(project: "Project", path: Path, row_ids: pl.Series, cells: pl.DataFrame) -> None:
    """Refuse a sheet in which most columns hold the values that were sent out, but beside other ids.

    A column whose values were edited or respelled says nothing either way.
    """
    names = [name for name in project.settings.shown if name in cells.columns and name not in (ROW_ID, LABEL)]
    if not names or len(row_ids) > _MOST_ROWS:
        return
    rows: dict[int, int] = {}
    for line, text in enumerate(row_ids):
        with contextlib.suppress(FairpickError):
            rows[line] = project.ids.row(text or "")
    if len(rows) < 2:
        return
    moved: list[str] = []
    stayed: list[str] = []
    for column in project.snapshot.take(list(rows.values()), names[:_MOST_COLUMNS]):
        returned = cells[column.name]
        if returned.dtype != pl.String or not (column.dtype == pl.String or column.dtype.is_numeric()):
            continue
        sent, back = as_keys(column).to_list(), as_keys(returned.gather(list(rows))).to_list()
        if sorted(sent) == sorted(back) and len(set(sent)) > 1:
            (stayed if sent == back else moved).append(column.name)
    if len(moved) > len(stayed):
        raise FairpickError(
            f"{path}: the values of {', '.join(map(repr, moved[:3]))} stand beside the wrong ids, as when a sheet is "
            f"sorted without its column {ROW_ID!r}. Nothing was imported. Undo the sort, or copy the labels into "
            "a fresh sheet from `fairpick pending`."
        )
