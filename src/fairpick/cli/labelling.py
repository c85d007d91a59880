"""``next``, ``import``, ``correct``, ``pending`` and ``release``."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fairpick.cli.options import By, Encoding, Force, Labeller, Opened, OpenedToFit, ShowSensitive
from fairpick.errors import FairpickError

if TYPE_CHECKING:
    from fairpick.project.project import Project

_SHEET_HELP = "The sheet to write: .csv, .xlsx, or .json for Label Studio."
_MOST_LISTED = 50  # about one screen of a terminal


def next_rows(
    project: OpenedToFit,
    out: Annotated[Path, Option("--out", metavar="FILE", help=_SHEET_HELP)],
    n: Annotated[int, Option("-n", metavar="N", min=1, help="How many rows.")] = 20,
    who: Labeller = None,
    show_sensitive: ShowSensitive = False,
    force: Force = False,
) -> None:
    """Pick the next rows to label, and write them to a sheet."""
    rows = project.next_sheet(n, out, who=who, show_sensitive=show_sensitive, force=force)
    _print_sheet(project, len(rows), out, who)


def import_sheet(
    project: Opened,
    file: Annotated[Path, Argument(metavar="FILE", help="A filled sheet, or Label Studio's export.")],
    who: By = None,
    replace: Annotated[bool, Option("--replace", help="Let the file's answers replace those that differ.")] = False,
    encoding: Encoding = None,
) -> None:
    """Store the labels in a sheet that has come back."""
    from fairpick.data.leaks import notify_of_leaks

    result = project.import_sheet(file, who=who, replace=replace, encoding=encoding)
    print(f"{file}: {result}.")
    for row, offered, standing in result.conflicts[:_MOST_LISTED]:
        print(f"  Conflict on {project.ids.of(row)}: kept {_shown(standing)}; the file has {_shown(offered)}.")
    for row in result.ambiguous[:_MOST_LISTED]:
        print(f"  Conflict on {project.ids.of(row)}: the file gives it different labels, so none was stored.")
    if result.conflicts or result.ambiguous:
        take_all = ", or take all of the file's with --replace" if result.conflicts else ""
        print(f"Settle each with `fairpick correct`{take_all}.")
    if result.noted:
        named = ", ".join(map(project.ids.of, result.noted[:_MOST_LISTED]))
        command = f"fairpick export {shlex.quote(project.name)} --history history.csv"
        print(f"Notes on {named} came with no new label. To read them: {command}")
    if result.disputed:
        named = ", ".join(map(project.ids.of, result.disputed[:_MOST_LISTED]))
        print(f"Labellers disagree on {named}. To settle disputes: fairpick review {shlex.quote(project.name)}")
    print(f"{len(project.held()):,} pending, {project.remaining:,} to go.")
    if project.settings.predictions_column is None:
        notify_of_leaks(project.pool, project.task, project.labels)


def correct(
    project: Opened,
    row_id: Annotated[str, Argument(metavar="ROW_ID", help="The row's id in the sheet, or in your own id column.")],
    label: Annotated[str, Argument(metavar="LABEL", help="The right label, or 'skip'.")],
    who: By = None,
    note: Annotated[str | None, Option(metavar="TEXT", help="Why, for the record.")] = None,
) -> None:
    """Set the label of one row. The old label stays in the history."""
    row = project.find(row_id)
    before = project.labels.get(row)
    project.correct(row, label, who=who, note=note)
    after = project.labels.get(row)
    print(f"{row_id} is now {_shown(after)}" + ("." if before in (None, after) else f"; it was {_shown(before)}."))


def pending(
    project: Opened,
    out: Annotated[Path | None, Option(metavar="FILE", help=_SHEET_HELP)] = None,
    who: Labeller = None,
    show_sensitive: ShowSensitive = False,
    force: Force = False,
) -> None:
    """List the rows that wait for a label, or write them to a sheet again."""
    from fairpick.project.event_store import ANYONE

    if out is not None:
        rows = project.pending_sheet(out, who=who or ANYONE, show_sensitive=show_sensitive, force=force)
        _print_sheet(project, len(rows), out, who)
        return
    held = project.held(who or ANYONE)
    lines = [f"{project.ids.of(entry.row)}  since {entry.at[:10]}  {entry.who or ''}".rstrip() for entry in held]
    print("\n".join(lines) or "No rows are pending.")


def release(
    project: Opened,
    row_ids: Annotated[list[str] | None, Argument(metavar="[ROW_ID]...", help="The rows to release.")] = None,
    who: Labeller = None,
    every_row: Annotated[bool, Option("--all", help="Every pending row.")] = False,
) -> None:
    """Return pending rows to the pool, and refund them to the budget."""
    from fairpick.project.event_store import ANYONE

    if not (row_ids or who or every_row):
        raise FairpickError("Say which rows to release: their ids, --for NAME, or --all.")
    rows = [project.find(row_id) for row_id in row_ids] if row_ids else project.pending
    released = project.release(rows, held_by=who or ANYONE)
    print(f"{len(released):,} released. {len(project.held()):,} pending, {project.remaining:,} to go.")


def _print_sheet(project: "Project", count: int, out: Path, who: str | None) -> None:
    from fairpick.project import label_studio
    from fairpick.project.answers import skip_word

    # Where rows go to two people, a file may not show whose it is.
    by = f" --by {shlex.quote(who)}" if who and project.overlap else ""
    print(f"Wrote {count:,} {'row' if count == 1 else 'rows'} to {out}. {project.remaining:,} more to go.")
    if label_studio.is_json(out):
        print(f"In Label Studio, paste {label_studio.configuration_path(out)} as the labelling interface and import")
        print(f"{out}. Export the labels as JSON, then: fairpick import {shlex.quote(project.name)} EXPORT.json{by}")
        return
    print(f"Fill the column 'label' with {project.task.describe()}, or {skip_word(project.task)} if it cannot be told.")
    print(f"Then: fairpick import {shlex.quote(project.name)} {shlex.quote(str(out))}{by}")


def _shown(label: object) -> str:
    return "a skip" if label is None else repr(label)
