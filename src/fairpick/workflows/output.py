"""The folder that ``demo``, ``simulate`` and ``reproduce`` write: ``results.csv`` and ``report.html``."""

import os
import re
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

import polars as pl

from fairpick.errors import FairpickError
from fairpick.io.atomic import write_text
from fairpick.io.outputs import Output, claim, json_of, start_of, written_cells
from fairpick.io.writing import write_table

RESULTS, REPORT = "results.csv", "report.html"
AUDIT_TITLE = "Fairness audit"
_KEYS = ["trial", "strategy", "model", "labels"]

Folder = str | os.PathLike[str]


def claim_folder(out: Folder, *, inputs: Iterable[object] = (), force: bool = False) -> AbstractContextManager[None]:
    """`claim` both files, around the long work that ends in :func:`write_output`."""
    results = Output(Path(out) / RESULTS, "a simulation's results", _is_results)
    return claim(results, Output(Path(out) / REPORT, "a simulation's report", _is_page), inputs=inputs, force=force)


def write_output(out: Folder, results: pl.DataFrame, page: str) -> Path:
    """Write both files, and return the report's path."""
    folder = Path(out).expanduser()
    write_table(results, folder / RESULTS)
    write_text(folder / REPORT, page)
    return folder / REPORT


def page_title(path: Path) -> str:
    """The title of one of fairpick's pages; empty for any other file."""
    found = re.search("<title>(.*) · fairpick</title>", start_of(path).decode(errors="replace"))
    return found[1] if found else ""


def page_or_json(out: Path | None, kind: str, json_format: str, title: str) -> list[Output]:
    """What to `claim` for an optional report, which is a page or JSON by its suffix."""
    if out is None:
        return []
    if out.suffix.lower() == ".json":
        return [Output(out, kind, json_of(json_format))]
    if out.suffix.lower() in (".html", ".htm"):
        return [Output(out, kind, lambda path: page_title(path) == title)]
    raise FairpickError(f"Cannot write {out}: name a .html or a .json file.")


def _is_page(path: Path) -> bool:
    return bool(title := page_title(path)) and not title.startswith(AUDIT_TITLE)


def _is_results(path: Path) -> bool:
    cells = next(written_cells(path))
    if not set(_KEYS) < set(cells.columns) or cells.columns[-1] != "problem":
        return False
    # The measures depend on the run, but all are numbers.
    measures = cells.drop(*_KEYS, "problem", "data", "study", strict=False)
    return all(column.cast(pl.Float64, strict=False).count() == column.count() for column in measures)
