"""``add``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fairpick.cli.options import Encoding, OpenedToFit
from fairpick.cli.progress import progress_bar


def add(
    project: OpenedToFit,
    file: Annotated[Path, Argument(metavar="FILE", help="More rows, with the columns of the project's table.")],
    target: Annotated[
        str | None, Option(metavar="COL", help="A column of labels already known. By default the one named at init.")
    ] = None,
    copies: Annotated[bool, Option("--copies", help="Add every row, even one that equals a row of the pool.")] = False,
    force: Annotated[
        bool, Option("--force", help="Add the rows even if their columns look unlike the pool's.")
    ] = False,
    encoding: Encoding = None,
) -> None:
    """Add rows to a project's pool. Those that it has already are left out."""
    with progress_bar(f"Reading {file.name}"):
        added = project.add(file, target=target, encoding=encoding, copies=copies, force=force)
    print(f"{added} It has {project.settings.n_rows:,} rows now.")
    if added.new > added.known and not project.remaining:
        print("The budget is spent. To label some of the new rows, raise it with `fairpick change --budget`.")
