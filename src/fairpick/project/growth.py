"""Adding rows to a project. Their files are written first, and one transaction then makes them part of it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fairpick.campaign import Campaign, draw_later_reserve
from fairpick.data.conforming import read_new_rows
from fairpick.data.joining import join
from fairpick.data.names import data_column, find_column
from fairpick.data.pool import Rows
from fairpick.data.storage import ParquetRowStore, write_run
from fairpick.errors import FairpickError, naming, notify
from fairpick.formatting import count
from fairpick.models.knowledge import proxy_column, read_proxy
from fairpick.project.create import Source, campaign_for
from fairpick.project.event_store import EventStore
from fairpick.project.folder import ENCODED, ROWS, Folder, new_run, one_adder
from fairpick.project.settings import LEARNER_CHOICES, Settings


@dataclass(frozen=True, eq=False)
class Added:
    """What became of some rows.

    Attributes
    ----------
    rows : int array
        The position in the pool of each row that was given, new or not.
    new, known : int
        How many joined the pool, and how many of those came with a label.
    """

    rows: Rows
    new: int = 0
    known: int = 0

    def __str__(self) -> str:
        added = f"Added {count(self.new, 'row')}" + (f", {self.known:,} with a known label." if self.known else ".")
        repeats = len(self.rows) - self.new
        return added + (
            f" The pool had {count(repeats, 'row') if self.new else 'them all'} already." if repeats else ""
        )


def add(store: EventStore, data: Any, target: str | None, encoding: str | None, *, copies: bool, force: bool) -> Added:
    """What ``Project.add`` documents."""
    with one_adder(store.folder.path):
        folder, reserved, history = store.state()
        settings = folder.settings
        if copies and settings.id_column is not None:
            raise FairpickError(f"The column {settings.id_column!r} tells which rows are new, so leave out --copies.")
        source = Source(
            data, settings.task, target or settings.target_column, settings.id_column, (), encoding=encoding
        )
        frame = _read(source, folder, is_named=target is not None)
        with naming(source):
            rows, is_new, run = join(
                folder.pool,
                folder.table,
                history.edges,
                frame,
                id_column=settings.id_column,
                needed=list(filter(None, [settings.predictions_column])),
                copies=copies,
                force=force,
            )
        labels = {int(rows[i]): label for i, label in source.known.items()}
        known = {row: label for row, label in labels.items() if row >= settings.n_rows}
        if untaken := sum(row not in known and history.labels.get(row) != label for row, label in labels.items()):
            notify(
                f"Not taken: {count(untaken, 'label')} of rows that the pool had already. "
                "`fairpick import` takes those, by row_id or your id column."
            )
        if run is None:
            return Added(rows)
        start, frame = settings.n_rows, run.pool.raw(np.arange(len(run.pool)))
        with naming(source):
            _check_predictions(settings, frame, np.flatnonzero(is_new))
        grown = replace(
            settings,
            n_rows=start + frame.height,
            later_runs=(*settings.later_runs, start),
            encoder=run.pool.encoder,
            grouping=run.pool.grouping,
        )
        with new_run(folder.path, start) as path:
            ParquetRowStore.write([frame], path / ROWS, start)
            write_run(run, path / ENCODED)
            if run.pool.n_groups != folder.pool.n_groups:
                _campaign(store, Folder(folder.path, grown))  # the target must suit the groups
        if settings.predictions_column is not None:
            reserved = np.ones(frame.height, bool)
        else:
            reserved = draw_later_reserve(
                reserved, folder.pool.people, frame.height, run.pool.people, known, settings.reserve, settings.seed
            )
        store.add_run(grown, known, reserved, f"file {Path(data).name}" if source.is_file else None)
    return Added(rows, frame.height, len(known))


def _read(source: Source, folder: Folder, *, is_named: bool) -> pl.DataFrame:
    """The source's rows, with their labels taken out. Only a column of labels that was named must be there."""
    schema, labels = folder.table.schema, source.label_column
    as_typed = [source.id_column, None if source.task.regression else labels]
    chunk = read_new_rows(source.data, folder.pool, schema, filter(None, as_typed), source.encoding)
    frame = chunk.values
    if labels is not None:
        with naming(source):
            found = data_column(frame.columns, labels, schema)
            source.label_column = found or (find_column(frame.columns, labels) if is_named else None)
    if source.label_column is not None:
        if source.label_column in schema:
            raise FairpickError(f"The pool has the column {labels!r} among its data, so it cannot hold the labels too.")
        source.take_labels(frame[source.label_column], chunk.rows, 0)
        frame = frame[[name for name in frame.columns if name != source.label_column]]
    if source.id_column is not None and (ids := data_column(frame.columns, source.id_column, schema)):
        source.check_filled(frame[ids], chunk.rows)
    return frame


def _check_predictions(settings: Settings, frame: pl.DataFrame, places: Rows) -> None:
    """Every later command reads these, so a bad one must not get in."""
    if (name := proxy_column(settings.encoder)) is not None:
        read_proxy(frame[name], settings.task)
    if (name := settings.predictions_column) is not None:
        settings.task.read(frame[name], lambda i: f"The prediction in column {name!r} for new row {places[i] + 1:,}")


def _campaign(store: EventStore, folder: Folder) -> Campaign:
    choices = store.read("choices")
    return campaign_for(folder, **{name: store.unpack(choices[name]) for name in LEARNER_CHOICES})
