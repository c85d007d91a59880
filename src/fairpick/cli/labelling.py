"""``next``, ``import``, ``correct``, ``pending`` and ``release``."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fairpick.cli.options import By, Encoding, Force, Labeller, ProjectPath, ShowSensitive, Trust
from fairpick.errors import FairpickError

if TYPE_CHECKING:
    from fairpick.project.project import Project

_SHEET_HELP = "The sheet to write: .csv, .xlsx, or .json for Label Studio."
_MOST_LISTED = 50


def next_rows(
    project: ProjectPath,
    out: Annotated[Path, Option("--out", metavar="FILE", help=_SHEET_HELP)],
    n: Annotated[int, Option("-n", metavar="N", min=1, help="How many rows.")] = 20,
    who: Labeller = None,
    show_sensitive: ShowSensitive = False,
    force: Force = False,
    trust: Trust = None,
) -> None:
    """Pick the next rows to label, and write them to a sheet."""
    from fairpick.project.project import Project

    opened = Project(project, trusted=trust or ())
    rows = opened.next_sheet(n, out, who=who, show_sensitive=show_sensitive, force=force)
    _print_sheet(opened, len(rows), out)


def import_sheet(
    project: ProjectPath,
    file: Annotated[Path, Argument(metavar="FILE", help="A filled sheet, or Label Studio's export.")],
    who: By = None,
    replace: Annotated[bool, Option("--replace", help="Let the file's answers replace those that differ.")] = False,
    encoding: Encoding = None,
) -> None:
    """Store the labels in a sheet that has come back."""
    from fairpick.data.leaks import notify_of_leaks
    from fairpick.project.project import Project

    opened = Project(project)
    receipt = opened.import_sheet(file, who=who, replace=replace, encoding=encoding)
    print(f"{file}: {receipt}.")
    for row, offered, standing in receipt.conflicts[:_MOST_LISTED]:
        print(f"  Conflict on {opened.ids.of(row)}: kept {_shown(standing)}; the file has {_shown(offered)}.")
    for row in receipt.disputed[:_MOST_LISTED]:
        print(f"  Conflict on {opened.ids.of(row)}: the file gives it different labels, so none was stored.")
    if receipt.conflicts or receipt.disputed:
        take_all = ", or take all of the file's with --replace" if receipt.conflicts else ""
        print(f"Settle each with `fairpick correct`{take_all}.")
    print(f"{len(opened.held()):,} pending, {opened.remaining:,} to go.")
    if opened.settings.predictions_column is None:
        notify_of_leaks(opened.pool, opened.task, opened.labels)


def correct(
    project: ProjectPath,
    row_id: Annotated[str, Argument(metavar="ROW_ID", help="From the sheet, or from your own id column.")],
    label: Annotated[str, Argument(metavar="LABEL", help="The right label, or 'skip'.")],
    who: By = None,
) -> None:
    """Set the label of one row. The record keeps the old one."""
    from fairpick.project.project import Project

    opened = Project(project)
    row = opened.find(row_id)
    before = opened.labels.get(row)
    opened.correct(row, label, who=who)
    after = opened.labels.get(row)
    print(f"{row_id} is now {_shown(after)}" + ("." if before in (None, after) else f"; it was {_shown(before)}."))


def pending(
    project: ProjectPath,
    out: Annotated[Path | None, Option("--out", metavar="FILE", help=_SHEET_HELP)] = None,
    who: Labeller = None,
    show_sensitive: ShowSensitive = False,
    force: Force = False,
) -> None:
    """List the rows that wait for a label, or write them to a sheet again."""
    from fairpick.project.event_store import ANYONE
    from fairpick.project.project import Project

    opened = Project(project)
    if out is not None:
        rows = opened.pending_sheet(out, who=who or ANYONE, show_sensitive=show_sensitive, force=force)
        _print_sheet(opened, len(rows), out)
        return
    held = opened.held(who or ANYONE)
    lines = [f"{opened.ids.of(entry.row)}  since {entry.at[:10]}  {entry.who or ''}".rstrip() for entry in held]
    print("\n".join(lines) or "No rows are pending.")


def release(
    project: ProjectPath,
    row_ids: Annotated[list[str] | None, Argument(metavar="[ROW_ID]...", help="The rows to release.")] = None,
    who: Labeller = None,
    every_row: Annotated[bool, Option("--all", help="Every pending row.")] = False,
) -> None:
    """Give pending rows back to the pool, and their cost back to the budget."""
    from fairpick.project.event_store import ANYONE
    from fairpick.project.project import Project

    if not (row_ids or who or every_row):
        raise FairpickError("Say which rows to release: their ids, --for NAME, or --all.")
    opened = Project(project)
    rows = [opened.find(row_id) for row_id in row_ids] if row_ids else opened.pending
    released = opened.release(rows, held_by=who or ANYONE)
    print(f"{len(released):,} released. {len(opened.held()):,} pending, {opened.remaining:,} to go.")


def _print_sheet(project: "Project", count: int, out: Path) -> None:
    from fairpick.project import label_studio
    from fairpick.project.answers import skip_word

    print(f"Wrote {count:,} {'row' if count == 1 else 'rows'} to {out}. {project.remaining:,} more to go.")
    if label_studio.is_json(out):
        print(f"In Label Studio, paste {label_studio.configuration_path(out)} as the labelling interface and import")
        print(f"{out}. Export the labels as JSON, then: fairpick import {shlex.quote(project.name)} EXPORT.json")
        return
    print(f"Fill the column 'label' with {project.task.describe()}, or {skip_word(project.task)} if it cannot be told.")
    print(f"Then: fairpick import {shlex.quote(project.name)} {shlex.quote(str(out))}")


def _shown(label: object) -> str:
    return "a skip" if label is None else repr(label)
