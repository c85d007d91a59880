"""Run every strategy on every split, in parallel."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import joblib
import polars as pl

from fairpick.errors import FairpickError, notify
from fairpick.simulation.campaign import Record, campaign, yardsticks
from fairpick.simulation.design import Design
from fairpick.simulation.measures import judged_groups
from fairpick.simulation.notices import collected_notices
from fairpick.simulation.results import Simulation
from fairpick.simulation.splits import Split
from fairpick.simulation.table import LabelledTable

Progress = Callable[[int, int], Any]


def replay(table: LabelledTable, design: Design, *, n_jobs: int = -1, progress: Progress | None = None) -> Simulation:
    """Run the design's campaigns, with the table's labels as the answers.

    Parameters
    ----------
    table : LabelledTable
    design : Design
    n_jobs : int, default -1
        Campaigns at a time; -1 for one a core. They run on joblib's active backend, and the results do not depend
        on it.
    progress : callable, optional
        Called with the jobs done and their total.
    """
    if n_jobs == 0:
        raise FairpickError("The number of jobs must be at least 1, or -1 for one a core.")
    with collected_notices() as notes:
        design = design.settle(table)
    for note in notes:
        notify(note)
    names = [*design.strategies, None]

    def jobs() -> Iterator[Any]:
        # Drawn as they are needed, so that only a few splits are in memory at once.
        for trial in range(design.trials):
            split = Split.draw(table, design, trial)
            yield from (joblib.delayed(_job)(split, design, name) for name in names)

    records: list[Record] = []
    small_groups: dict[str, None] = {}
    later: dict[str, None] = {}
    parallel = joblib.Parallel(n_jobs, return_as="generator", batch_size=1, max_nbytes=None)
    for done, (found, small, notices) in enumerate(parallel(jobs()), 1):
        records += found
        small_groups |= dict.fromkeys(small)
        later |= dict.fromkeys(notice for notice in notices if notice not in notes)
        if progress is not None:
            progress(done, design.trials * len(names))
    for note in later:
        notify(note)
    results = _tidy(records) if small_groups else _tidy(records).drop("parity_gap_all_groups", strict=False)
    return Simulation(table, design, results, tuple(small_groups), (*table.notes, *notes, *later))


def _job(split: Split, design: Design, name: str | None) -> tuple[list[Record], list[str], list[str]]:
    """A strategy's records or, with no name, the yardsticks'; the groups that they leave out; and any notices."""
    with collected_notices() as notices:
        records = list(yardsticks(split, design) if name is None else campaign(split, design, name))
        groups = split.pool.grouping.names if split.pool.grouping else []
        return records, list(itertools.compress(groups, ~judged_groups(split))), notices


def _tidy(records: list[Record]) -> pl.DataFrame:
    # The record with most measures gives the columns their order.
    names = dict.fromkeys(name for record in (max(records, key=len), *records) for name in record if name != "problem")
    frame = pl.DataFrame({name: [record.get(name) for record in records] for name in names})
    problems = pl.Series("problem", [record.get("problem") for record in records], pl.String)
    return frame.with_columns(pl.col(pl.Float64).fill_nan(None), problems)
