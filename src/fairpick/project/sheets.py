"""Batches as files for labellers: CSV, Excel, or Label Studio tasks."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from fairpick.data.names import make_room
from fairpick.data.pool import Rows
from fairpick.data.writing import table_format, write_table
from fairpick.errors import FairpickError
from fairpick.project import label_studio
from fairpick.project.answers import LABEL, ROW_ID, Line, skip_word
from fairpick.project.folder import check_outside
from fairpick.project.returns import read_lines, read_returned

if TYPE_CHECKING:
    from fairpick.project.project import Project

_LARGEST_SHEET_BYTES = 10**7  # a larger file is an earlier export, and slow to read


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


def check_sheet_path(project: "Project", path: Path) -> None:
    """Refuse, before any row is asked for, a place where a sheet cannot be written or would destroy work."""
    if path.suffix.lower() != ".json":
        try:
            table_format(path)
        except FairpickError:
            raise FairpickError(f"End the name {path} in .csv, .xlsx, or .json for Label Studio.") from None
    check_outside(project.path, path)
    try:
        tempfile.TemporaryFile(dir=next(folder for folder in path.absolute().parents if folder.exists())).close()
    except OSError as error:
        raise FairpickError(f"Cannot write {path}: {error.strerror}. Choose another folder.") from error
    if path.is_dir():
        raise FairpickError(f"{path} is a folder. Name a file.")
    if path.exists() and path.stat().st_size:
        if not (lines := _sheet_lines(project, path)):
            raise FairpickError(f"{path} exists, and cannot be read as a sheet. Choose another name, or delete it.")
        _check_spent(project, path, lines)


def check_export_path(project: "Project", path: Path) -> None:
    """Refuse to write over the project, or over one of its sheets whose answers are not all stored."""
    check_outside(project.path, path)
    if path.is_file() and path.stat().st_size <= _LARGEST_SHEET_BYTES:
        lines = _sheet_lines(project, path)
        _check_spent(project, path, [line for line in lines if not project.ids.is_foreign(line.row_id)])


def _sheet_lines(project: "Project", path: Path) -> list[Line]:
    """The lines of the file, if it is a sheet of any project."""
    try:
        lines = list(read_lines(project, path))
    except FairpickError:
        return []
    return lines if any(project.ids.fits(line.row_id) for line in lines) else []


def _check_spent(project: "Project", path: Path, lines: list[Line]) -> None:
    if not _is_spent(project, path, lines):
        raise FairpickError(f"{path} holds labels that are not imported yet. Import it first, or choose another name.")


def _is_spent(project: "Project", path: Path, lines: list[Line]) -> bool:
    """Whether the sheet has no answer that the record lacks."""
    if all(project.task.is_blank(line.value) for line in lines):
        return True
    try:
        returned = read_returned(project, path)
    except FairpickError:
        return False
    stored = {(entry.row, entry.label) for entry in project.entries() if entry.kind in ("told", "skipped")}
    stored |= project.ledger().known.items()
    return not returned.disputed and all((answer.row, answer.label) in stored for answer in returned.answers)
