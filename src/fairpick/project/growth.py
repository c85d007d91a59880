"""Adding rows to a project. Their files are written first, and one transaction then makes them part of it."""

import contextlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fairpick.campaign import Campaign
from fairpick.data.conforming import read_new_rows
from fairpick.data.joining import join
from fairpick.data.leaks import notify_of_leaks
from fairpick.data.pool import Rows
from fairpick.data.repeats import NEW
from fairpick.data.reserve import draw_reserve
from fairpick.data.storage import ParquetRowStore, write_run
from fairpick.data.task import Regression, Task
from fairpick.errors import FairpickError, naming, notify
from fairpick.formatting import count
from fairpick.history import Label
from fairpick.io.names import data_column, find_column, matching_columns
from fairpick.models.proxy import Proxy
from fairpick.project.answers import LABEL, ROW_ID, saved_label
from fairpick.project.cell_text import keep_text
from fairpick.project.create import Source, audits_scores, campaign_for, still_shown
from fairpick.project.event_store import EventStore
from fairpick.project.folder import ENCODED, ROWS, Folder, new_run, one_adder
from fairpick.project.row_ids import RowIds
from fairpick.project.settings import LEARNER_CHOICES


@dataclass(frozen=True, eq=False)
class Added:
    """What became of some rows.

    Attributes
    ----------
    rows : int array
        The position in the pool of each row that was given, new or not.
    new, known : int
        How many joined the pool, and how many of those came with a label.
    untaken : int
        Labels that came with rows that the pool had already, and are not its own.
    """

    rows: Rows
    new: int = 0
    known: int = 0
    untaken: int = 0

    def __str__(self) -> str:
        added = f"Added {count(self.new, 'row')}" + (f", {self.known:,} with a known label." if self.known else ".")
        if repeats := len(self.rows) - self.new:
            added += f" The pool had {count(repeats, 'row') if self.new else 'them all'} already."
        return added + f" Not taken: {count(self.untaken, 'label')} of those rows." * bool(self.untaken)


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
        frame, cells = _read(source, folder, is_named=target is not None)
        spare = _spare(frame, folder.table.schema)
        with naming(source):
            rows, is_new, run = join(
                folder.pool,
                folder.table,
                history.edges,
                frame,
                id_column=settings.id_column,
                positions=_positions(spare, RowIds(settings.tag, settings.n_rows)),
                needed=list(filter(None, [settings.predictions_column])),
                copies=copies,
                force=force,
            )
        given = source.known if source.label_column else _unnamed_labels(spare, settings.task)
        labels = {int(rows[i]): label for i, label in given.items()}
        known = {row: label for row, label in labels.items() if row >= settings.n_rows}
        untaken = sum(row not in known and history.labels.get(row) != label for row, label in labels.items())
        if known and not source.label_column:
            # Once the rows have joined, labels can no longer come with them.
            if not force:
                raise FairpickError(
                    f"The column {LABEL!r} labels {count(len(known), 'new row')}. If it answers this project's "
                    f"question, pass --target {LABEL} (target= in Python). If not, remove it, or pass --force."
                )
            known = {}
        if untaken:
            ids = "your id column" if settings.id_column else "the row_id that `fairpick export --labels --all` gives"
            notify(
                f"Labels of rows that the pool had already are for `fairpick import`, by {ids}. "
                "In Python, tell them at the positions in the result's `rows`."
            )
        if run is None:
            return Added(rows, untaken=untaken)
        start, frame = settings.n_rows, run.pool.raw(np.arange(len(run.pool)))
        with naming(source):
            _check_predictions(folder, frame, np.flatnonzero(is_new))
        grown = replace(
            settings,
            n_rows=start + frame.height,
            later_runs=(*settings.later_runs, start),
            encoder=run.pool.encoder,
            grouping=run.pool.grouping,
            shown=still_shown(settings.shown, run.protected),
        )
        with new_run(folder.path, start) as path:
            ParquetRowStore.write([frame], path / ROWS, start)
            keep_text(cells.filter(is_new), frame, path / ROWS, start)
            write_run(run, path / ENCODED)
            if run.pool.n_groups != folder.pool.n_groups:
                _campaign(store, Folder(folder.path, grown))  # the target must suit the groups
        if settings.predictions_column is not None:
            reserved = np.ones(frame.height, bool)
        else:
            reserved = draw_reserve(
                frame.height, run.pool.people, known, settings.reserve, settings.seed, reserved, folder.pool.people
            )
        store.add_run(grown, known, reserved, f"file {Path(data).name}" if source.is_file else None)
    if known and settings.predictions_column is None:
        notify_of_leaks(run.pool, settings.task, {row - start: label for row, label in known.items()})
    return Added(rows, frame.height, len(known), untaken)


def _read(source: Source, folder: Folder, *, is_named: bool) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The source's rows, with their labels taken out, and their cells as typed, under the pool's column names.

    Only a column of labels that was named must be there.
    """
    schema, labels = folder.table.schema, source.label_column
    as_typed = [source.id_column, *source.task.text_columns(labels)]
    chunk = read_new_rows(source.data, folder.pool, schema, filter(None, as_typed), source.encoding)
    frame = chunk.values
    if labels is not None:
        with naming(source):
            found = data_column(_spare(frame, schema).columns, labels, schema)
            source.label_column = found or (find_column(frame.columns, labels) if is_named else None)
    if source.label_column is not None:
        if source.label_column not in _spare(frame, schema):
            raise FairpickError(f"The pool has the column {labels!r} among its data, so it cannot hold the labels too.")
        source.take_labels(frame[source.label_column], chunk.rows, 0)
        frame = frame[[name for name in frame.columns if name != source.label_column]]
    if source.id_column is not None and (ids := data_column(frame.columns, source.id_column, schema)):
        source.check_filled(frame[ids], chunk.rows)
    own = {name: data_column(frame.columns, name, schema) for name in schema}
    return frame, pl.DataFrame([chunk.cells[found].alias(name) for name, found in own.items() if found is not None])


def _spare(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """The columns that are not the pool's."""
    theirs = {data_column(frame.columns, name, schema) for name in schema}
    return frame[[name for name in frame.columns if name not in theirs]]


def _positions(spare: pl.DataFrame, ids: RowIds) -> Rows | None:
    """Where this project's own row ids place the rows. Any other id says nothing."""
    if not (found := matching_columns(spare.columns, ROW_ID)) or spare[found[0]].dtype != pl.String:
        return None
    cells, positions = spare[found[0]], np.full(spare.height, NEW, np.intp)
    places = cells.str.contains(f"(?i){ids.tag}").arg_true()
    for place, text in zip(places, cells.gather(places), strict=True):
        with contextlib.suppress(FairpickError):
            positions[place] = ids.row(text)
    return positions


def _unnamed_labels(spare: pl.DataFrame, task: Task) -> dict[int, Label]:
    """By line, the answers to this task in a column that is named as in sheets and exports."""
    labels = {}
    for name in matching_columns(spare.columns, LABEL):
        places = spare[name].is_not_null().arg_true()
        for place, cell in zip(places, spare[name].gather(places), strict=True):
            with contextlib.suppress(FairpickError):
                labels[place] = saved_label(cell, task, LABEL)
    return labels


def _check_predictions(folder: Folder, frame: pl.DataFrame, places: Rows) -> None:
    """Every later command reads these, so a bad one must not get in."""
    settings = folder.settings
    if (name := settings.encoder.proxy) is not None:
        Proxy.read(folder.pool.column(name), settings.task).extended(frame[name], settings.task)
    if (name := settings.predictions_column) is not None:
        task = Regression() if audits_scores(folder) else settings.task
        task.read(frame[name], lambda i: f"The prediction in column {name!r} for new row {places[i] + 1:,}")


def _campaign(store: EventStore, folder: Folder) -> Campaign:
    choices = store.read("choices")
    return campaign_for(folder, **{name: store.unpack(choices[name]) for name in LEARNER_CHOICES})
