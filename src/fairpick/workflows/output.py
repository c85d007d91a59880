"""The folder that ``demo``, ``simulate`` and ``reproduce`` write: ``results.csv`` and ``report.html``."""

import os
from pathlib import Path

import polars as pl

from fairpick.data.writing import atomic, write_table
from fairpick.errors import FairpickError

RESULTS, REPORT = "results.csv", "report.html"

Folder = str | os.PathLike[str]


def check_folder(out: Folder, keep: str | os.PathLike[str] | None = None) -> None:
    """Before long work, refuse a folder that cannot be written, or whose files would replace the file ``keep``."""
    folder = Path(out).expanduser().absolute()
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        cause = "you may not write in" if nearest.is_dir() else "there is a file called"
        raise FairpickError(f"Cannot write to the folder {out}: {cause} {nearest}. Choose another with --out.")
    for path in (folder / RESULTS, folder / REPORT):
        if path.is_dir():
            raise FairpickError(f"Cannot write {path}: it is a folder. Choose another with --out.")
        if keep is not None and path.exists() and path.samefile(Path(keep).expanduser()):
            raise FairpickError(f"The results would replace your file {keep}. Choose another folder with --out.")


def write_output(out: Folder, results: pl.DataFrame, page: str) -> Path:
    """Write both files, and return the report's path."""
    folder = Path(out).expanduser()
    write_table(results, folder / RESULTS)
    with atomic(folder / REPORT) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")
    return folder / REPORT
