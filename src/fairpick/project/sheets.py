"""Batches as files for labellers: CSV, Excel, or Label Studio tasks."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import polars as pl

from fairpick.data.names import make_room
from fairpick.data.outputs import Output, UnsavedWorkError
from fairpick.data.pool import Rows
from fairpick.data.writing import table_format, write_table
from fairpick.data.written import written_cells
from fairpick.errors import FairpickError
from fairpick.project import label_studio
from fairpick.project.answers import LABEL, ROW_ID, skip_word
from fairpick.project.exports import STATE_COLUMNS, ever_given
from fairpick.project.returns import read_lines, read_returned

if TYPE_CHECKING:
    from fairpick.project.project import Project


def write_sheet(project: "Project", rows: Rows, path: Path, show_sensitive: bool) -> None:
    row_ids, data = [project.ids.of(row) for row in rows.tolist()], project.rows(rows, show_sensitive=show_sensitive)
    if label_studio.is_json(path):
        label_studio.write_tasks(row_ids, data, project.task, path)
        return
    renamed = make_room(data.columns, [ROW_ID, LABEL, f"{LABEL}_2"])
    empty = pl.Series(LABEL, [None] * len(rows), pl.String)
    sheet = pl.DataFrame([pl.Series(ROW_ID, row_ids), *data.rename(renamed), empty])
    choices = None if project.task.regression else (LABEL, [*project.task.classes, skip_word(project.task)])
    write_table(sheet, path, choices=choices, keep_text=_fragile(sheet))


def _fragile(sheet: pl.DataFrame) -> list[str]:
    """Columns that may hold ids which a spreadsheet would round, or rob of their zeros."""
    return [column.name for column in sheet if column.dtype == pl.String or column.dtype.is_integer()]


def sheet_outputs(project: "Project", path: Path) -> list[Output]:
    """The files of a sheet. It replaces only a sheet whose answers are all stored."""
    if path.suffix.lower() == ".json":
        interface = Output(label_studio.configuration_path(path), "a labelling interface", _is_interface)
        return [Output(path, "a file of tasks", partial(_is_spent_sheet, project)), interface]
    try:
        table_format(path)
    except FairpickError:
        raise FairpickError(f"End the name {path} in .csv, .xlsx, or .json for Label Studio.") from None
    return [Output(path, "a sheet", partial(_is_spent_sheet, project))]


def naming_sheets(project: "Project", is_own: Callable[[Path], bool]) -> Callable[[Path], bool]:
    """``is_own``, with a refusal that says so if the file is a sheet that still has to be imported."""

    def check(path: Path) -> bool:
        if not (found := is_own(path)):
            _is_spent_sheet(project, path)
        return found

    return check


def _is_spent_sheet(project: "Project", path: Path) -> bool:
    if not label_studio.is_json(path):
        # Exported labels, and predictions for a sheet, have its two columns as well.
        added = set(next(written_cells(path)).columns) - set(project.settings.encoder.columns)
        if added & {*STATE_COLUMNS, "prediction"}:
            return False
    lines = list(read_lines(project, path))
    if not any(project.ids.fits(line.row_id) for line in lines):
        return False
    if not all(project.task.is_blank(line.value) for line in lines) and not _is_imported(project, path):
        raise UnsavedWorkError("holds labels that are not imported yet. Import it first.")
    return True


def _is_imported(project: "Project", path: Path) -> bool:
    try:
        returned = read_returned(project, path)
    except FairpickError:
        return False
    return not returned.disputed and {(answer.row, answer.label) for answer in returned.answers} <= ever_given(project)


def _is_interface(path: Path) -> bool:
    """A table and one control, as they were written. An owner who has added to them keeps the file."""
    try:
        view = ElementTree.fromstring(path.read_bytes())
    except ElementTree.ParseError:
        return False
    has_own_choices = all(set(choice.attrib) <= {"value", "alias"} for choice in view.iter("Choice"))
    return view.tag == "View" and [part.get("name") for part in view] == ["item", LABEL] and has_own_choices
