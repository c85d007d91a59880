"""The bundled tables as the files of a practice campaign."""

from functools import partial
from pathlib import Path

import polars as pl

from fairpick.datasets.dataset import Dataset
from fairpick.datasets.examples import load_adult, load_german_credit
from fairpick.errors import FairpickError
from fairpick.io.outputs import Output, claim, written_cells
from fairpick.io.reading import read_table
from fairpick.io.writing import write_table
from fairpick.project.answers import LABEL

_LOADERS = {"adult": load_adult, "german-credit": load_german_credit}
_NEW_SHARE = 0.2  # the customary fifth


def write_example(name: str, out: Path, *, force: bool = False) -> list[str]:
    """Write a pool, its true labels and some new rows into ``out``, and return lines that describe them."""
    dataset, table = _load(name)
    new, pool = table.tail(round(_NEW_SHARE * table.height)), table.head(-round(_NEW_SHARE * table.height))
    files: dict[str, tuple[pl.DataFrame, str]] = {
        "people.csv": (pool.drop(dataset.target), "rows to label"),
        "answers.csv": (pool, f"rows: the same, with their true {dataset.target}"),
        "new-people.csv": (new.drop(dataset.target), "other rows, to predict for"),
    }
    outputs = (Output(out / file, "this example's table", partial(_holds, frame)) for file, (frame, _) in files.items())
    with claim(*outputs, force=force):
        lines = [f"{out / file}: {write_table(frame, out / file):,} {what}" for file, (frame, what) in files.items()]
    return [*lines, dataset.credit]


def fill_sheet(name: str, path: Path, *, force: bool = False) -> int:
    """Put the true labels into the blanks of a sheet of the example's rows, and return their number."""
    dataset, table = _load(name)
    sheet = read_table(path, text=True)
    # Matching on every column keeps these labels out of a real project's sheet.
    shared = [column for column in sheet.columns if column in table.columns]
    known = sheet.join(table.cast(pl.String), on=shared, maintain_order="left") if {"id"} < set(shared) else None
    if known is None or known.height != sheet.height or LABEL not in sheet.columns:
        raise FairpickError(f"{path} is not a sheet of rows from the example {name!r}, so it is left as it is.")
    with claim(Output(path, "a sheet", lambda old: next(written_cells(old)).width == sheet.width), force=force):
        write_table(sheet.with_columns(sheet[LABEL].fill_null(known[dataset.target])), path)
    return sheet[LABEL].null_count()


def _holds(table: pl.DataFrame, path: Path) -> bool:
    return pl.concat(written_cells(path)).equals(table.cast(pl.String))


def _load(name: str) -> tuple[Dataset, pl.DataFrame]:
    """An example, and its table with an id for each row."""
    if name not in _LOADERS:
        raise FairpickError(f"There is no example {name!r}. Choose from {', '.join(_LOADERS)}.")
    dataset = _LOADERS[name]()
    return dataset, dataset.frame.with_row_index("id", 1)
