"""The bundled tables as the files of a practice campaign."""

from pathlib import Path

import polars as pl

from fairpick.data.writing import write_table
from fairpick.datasets.examples import load_adult, load_german_credit
from fairpick.errors import FairpickError

_LOADERS = {"adult": load_adult, "german-credit": load_german_credit}
_NEW_SHARE = 0.2


def write_example(name: str, out: Path) -> list[str]:
    """Write a pool, its true labels and some new rows into ``out``, and return lines that describe them."""
    if name not in _LOADERS:
        raise FairpickError(f"There is no example {name!r}. Choose from {', '.join(_LOADERS)}.")
    dataset = _LOADERS[name]()
    table = dataset.frame.with_row_index("id", 1)
    new, pool = table.tail(round(_NEW_SHARE * table.height)), table.head(-round(_NEW_SHARE * table.height))
    files: dict[str, tuple[pl.DataFrame, str]] = {
        "people.csv": (pool.drop(dataset.target), "rows to label"),
        "answers.csv": (pool, f"rows: the same, with their true {dataset.target}, to play the labeller with"),
        "new-people.csv": (new.drop(dataset.target), "other rows, to predict for"),
    }
    if taken := [out / file for file in files if (out / file).exists()]:
        raise FairpickError(f"{taken[0]} exists already. Choose another folder with --out.")
    lines = [f"{out / file}: {write_table(frame, out / file):,} {what}" for file, (frame, what) in files.items()]
    return [*lines, dataset.credit]
