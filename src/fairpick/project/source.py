"""The table that a project is made from: a file, read in chunks, or a frame."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from fairpick.data.cells import as_numbers, first_unread
from fairpick.data.files.layout import row_numbers
from fairpick.data.frames import as_frame, column_name
from fairpick.data.limits import check_shape
from fairpick.data.reading import Chunk, scan_table
from fairpick.data.snapshot import Snapshot
from fairpick.data.task import Label, Task
from fairpick.errors import FairpickError
from fairpick.project.answers import saved_label


@dataclass
class Source:
    """The table that a project is made from. Reading its frames takes the known labels out, into ``known``."""

    data: Any
    task: Task
    target: str | None
    id_column: str | None
    text: Sequence[str]
    known: dict[int, Label] = field(default_factory=dict)
    encoding: str | None = None

    @property
    def is_file(self) -> bool:
        return isinstance(self.data, str | os.PathLike)

    def __str__(self) -> str:
        return str(self.data) if self.is_file else "The table"

    def frames(self) -> Iterator[pl.DataFrame]:
        start = 0
        for chunk in self._chunks():
            frame = chunk.values
            if self.target is not None:
                self.target = self._column(frame.columns, self.target)
                self._take_labels(frame[self.target], chunk.rows, start)
                frame = frame[[name for name in frame.columns if name != self.target]]
            if self.id_column is not None:
                self._check_filled(frame[self.feature(frame.columns, self.id_column)], chunk.rows)
            if frame.width:
                yield frame
            start += frame.height
        if not start:
            raise FairpickError(f"{self} has no rows to label.")

    def feature(self, columns: list[str], name: str) -> str:
        """The one of the snapshot's ``columns`` that ``name`` means."""
        if self._column([*columns, self.target] if self.target else columns, name) == self.target:
            raise FairpickError(f"The column {self.target!r} holds the labels, so it cannot have another use too.")
        return self._column(columns, name)

    def _column(self, columns: list[str], name: str) -> str:
        try:
            return column_name(columns, name)
        except FairpickError as error:
            raise FairpickError(f"{self}: {error}") from None

    def check_distinct(self, snapshot: Snapshot, name: str) -> None:
        """Refuse a column of the owner's ids in which one is repeated."""
        ids = own_ids(snapshot, name)
        if ids.n_unique() < len(ids):
            raise FairpickError(
                f"{self}: the id column {name!r} has {ids.filter(ids.is_duplicated())[0]!r} more than once. "
                "Make the ids distinct, or name no id column."
            )

    def _check_filled(self, ids: pl.Series, rows: pl.Series) -> None:
        blank = (ids.str.strip_chars() == "").fill_null(True) if ids.dtype == pl.String else ids.is_null()
        if blank.any():
            raise FairpickError(
                f"{self}, row {rows.filter(blank)[0]}: the id column {ids.name!r} is blank. "
                "Fill it, remove the row, or name no id column."
            )

    def _chunks(self) -> Iterator[Chunk]:
        if self.is_file:
            as_typed = [self.id_column, None if self.task.regression else self.target, *self.text]
            yield from scan_table(
                self.data, text=[name for name in as_typed if name is not None], encoding=self.encoding
            )
        else:
            frame = as_frame(self.data)
            check_shape(Path(str(self)), *frame.shape)
            yield Chunk(frame, frame, row_numbers(0, frame.height))

    def _take_labels(self, labels: pl.Series, rows: pl.Series, start: int) -> None:
        if self.task.regression and labels.dtype == pl.String:
            # As a whole column, whose other cells show what 1,500 means. A cell that is no number is named below.
            numbers = as_numbers(labels)
            labels = numbers if first_unread(labels, numbers) is None else labels
        filled = labels.is_not_null().arg_true()
        read: dict[Any, Label | None] = {}
        for position, value, row in zip(filled, labels.gather(filled), rows.gather(filled), strict=True):
            if value not in read:
                where = f"{self}, row {row}, column {self.target!r}"
                read[value] = None if self.task.is_blank(value) else saved_label(value, self.task, where)
            if (label := read[value]) is not None:
                self.known[start + position] = label


def own_ids(snapshot: Snapshot, name: str) -> pl.Series:
    """The owner's id of each row, as a person would type it."""
    return pl.concat(frame.to_series().cast(pl.String).str.strip_chars() for frame in snapshot.frames([name]))
