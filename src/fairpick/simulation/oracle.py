"""A table whose labels are known, checked and ready to play the oracle."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.cells import as_numbers, as_text, look_up, spellings
from fairpick.data.frames import (
    as_frame,
    coded_columns,
    column_name,
    index_of,
    one_a_row,
    with_column,
)
from fairpick.data.leaks import leak_notes
from fairpick.data.options import ColumnOptions
from fairpick.data.pool import Pool, Rows
from fairpick.data.sensitive import twin_of
from fairpick.data.task import MAX_CLASSES, Task
from fairpick.data.weights import read_weights
from fairpick.datasets.dataset import Dataset
from fairpick.errors import FairpickError, collected_notices, notify
from fairpick.io.reading import read_rows, repeats_of

MIN_ROWS = 20  # a judgement: fewer leave under ten to test on
AS_PUBLISHED: dict[str, Any] = {"person": False, "for_model": False}  # the papers use every column, value and row
_RARE_CLASS_ROWS = 10  # the usual least number of events for one coefficient
_MAX_NUMERIC_CLASSES = 20  # a judgement: more numbers are a measurement, and fewer may be codes


@dataclass(frozen=True, eq=False)
class LabelledTable:
    """Rows and their labels. Make one with :meth:`of`.

    Attributes
    ----------
    name, target, credit : str
    whole : Pool
        Every labelled row. A simulation takes from it only how the columns and the groups are read.
    labelled : int array
        The rows of ``whole`` that have a label: all of them, unless the others were kept.
    labels : array
        Their class codes or numbers.
    task : Task
    options : ColumnOptions
    notes : tuple of str
        What the user should know about the input.
    """

    name: str
    target: str
    credit: str
    whole: Pool
    labelled: Rows
    labels: NDArray[Any]
    task: Task
    options: ColumnOptions
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        data: Any,
        *,
        target: Any = None,
        sensitive: Any = None,
        regression: bool = False,
        good_outcome: Any = None,
        proxy_label: Any = None,
        keep_unlabelled: bool = False,
        **keywords: Any,
    ) -> "LabelledTable":
        """Read a path, a frame or a ``Dataset``, which brings its own roles. ``keywords`` say how columns are read."""
        name, credit = "the table", ""
        if isinstance(data, Dataset):
            if target is None or target == data.target:
                target, regression = data.target, data.classes is None
                good_outcome = data.good_outcome if good_outcome is None else good_outcome
            sensitive = data.sensitive if sensitive is None else sensitive
            name, credit, data = data.name, data.credit, data.frame
        if target is None:
            raise FairpickError("Name the column that holds the labels, with target=.")
        options = ColumnOptions(sensitive=_names(sensitive) or None, **keywords)
        if isinstance(data, str | os.PathLike):
            named = [name for name in (proxy_label, options.weights) if isinstance(name, str)]
            repeats = repeats_of(data, target, options.sensitive, options.drop, named, encoding=options.encoding)
            options = replace(options, drop=[*options.drop, *repeats])
            chunk = read_rows(data, text=options.as_text, encoding=options.encoding)
            options = replace(options, notations=chunk.notations)
            name, frame, row_numbers = Path(data).name, chunk.values, chunk.rows
        else:
            frame = as_frame(data)
            row_numbers = pl.int_range(frame.height, eager=True)

        target = column_name(frame.columns, target)
        sensitive = [column_name(frame.columns, column) for column in _names(sensitive)]
        if target in sensitive:
            raise FairpickError(f"{target!r} cannot be both the target and a sensitive column.")
        if proxy_label is not None:
            frame, proxy_label = _as_own_column(frame, proxy_label, "proxy_label", index_of(data))
            if proxy_label in (target, *sensitive):
                raise FairpickError(f"{proxy_label!r} cannot be the proxy label, and the target or sensitive too.")
        if options.weights is not None:
            frame, weights = _as_own_column(frame, options.weights, "weights", index_of(data))
            if weights == target:
                raise FairpickError(f"{target!r} cannot be both the target and the weights.")
            read_weights(frame[weights], lambda i: f"Row {row_numbers[i]} of {name}")
            options = replace(options, weights=weights)
        drop = [found for column in options.drop if (found := column_name(frame.columns, column)) != target]
        coded = [n for n in coded_columns(data) if n != target and options.transformer is None]
        roles = dict.fromkeys(coded, "category") | dict(options.roles or {})
        options = replace(options, sensitive=sensitive or None, drop=drop, roles=roles, proxy_label=proxy_label)

        with collected_notices() as notes:
            is_labelled = _labelled_rows(frame[target], name)
            column, row_numbers = frame[target].filter(is_labelled), row_numbers.filter(is_labelled)
            if regression:
                task = Task.define(None, True, good_outcome)
                labels = _numbers(column, task, lambda i: f"Row {row_numbers[i]} of {name}, column {target!r}")
            else:
                task, labels = _classes(column, good_outcome)
            if not keep_unlabelled and (blank := frame.height - len(column)):
                notify(f"Rows with no label in {target!r} are left out: {blank:,} of {frame.height:,}.")
                frame, is_labelled = frame.filter(is_labelled), is_labelled.filter(is_labelled)
            whole = Pool.of(frame[[n for n in frame.columns if n != target]], options)
            labelled = np.flatnonzero(is_labelled)
            if whole.weights is not None:
                notify(f"Models and scores are weighted by {options.weights!r}, so they stand for the population.")
            notes += leak_notes(whole, task, labelled, labels)
        for note in notes:
            notify(note)
        return cls(name, target, credit, whole, labelled, labels, task, options, tuple(notes))

    def __len__(self) -> int:
        return len(self.labels)

    def pool_of(self, rows: Rows) -> Pool:
        """Some of the rows, encoded as if there were no others."""
        # The whole table has given its notices already.
        with collected_notices():
            return Pool.of(self.whole.raw(rows), self.options)


def _names(columns: Any) -> list[Any]:
    if columns is None or isinstance(columns, list | tuple):
        return list(columns or ())
    if not isinstance(columns, str | int | np.integer):
        raise FairpickError("sensitive must name a column of the table, or list several.")
    return [columns]


def _as_own_column(frame: pl.DataFrame, given: Any, option: str, index: Any) -> tuple[pl.DataFrame, str]:
    """The table with an option's values as one of its columns, so that they are split with the rows; and that name."""
    if isinstance(given, str | int):
        return frame, column_name(frame.columns, given)
    column = one_a_row(given, option, frame.height, index)
    if option == "weights" and (twin := twin_of(frame, column)):
        return frame, twin
    return with_column(frame, column)


def _labelled_rows(column: pl.Series, table: str) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        raise FairpickError(f"Column {column.name!r} holds {column.dtype}, not one label a row.")
    is_labelled = as_text(column).is_not_null()
    count = int(is_labelled.sum())
    if count < MIN_ROWS:
        raise FairpickError(
            f"A model needs at least {MIN_ROWS} rows with a label in {column.name!r}, and {table} has {count}. "
            "To label a table, start a campaign with `fairpick init`."
        )
    return is_labelled


def _numbers(column: pl.Series, task: Task, where: Callable[[int], str]) -> NDArray[Any]:
    if np.ptp(numbers := task.read(column, where)) == 0:
        raise FairpickError(f"Column {column.name!r} must hold at least two different numbers. Check the target.")
    return numbers


def _classes(column: pl.Series, good_outcome: Any) -> tuple[Task, NDArray[np.intp]]:
    found = spellings(column)
    found = found.with_columns(number=as_numbers(found["text"])).sort("number", "key")
    is_numeric = not found["number"].has_nulls()
    if len(found) > (_MAX_NUMERIC_CLASSES if is_numeric else MAX_CLASSES):
        raise FairpickError(
            f"Column {column.name!r} has {len(found):,} different values: too many for classes. "
            "If it is a number to predict, add --regression (regression=True in Python)."
        )
    if len(found) < 2:
        raise FairpickError(f"Every label in {column.name!r} is {found['text'][0]!r}. A model needs two classes.")
    codes = look_up(column, {key: code for code, key in enumerate(found["key"])}, 0).astype(np.intp)
    is_native = column.dtype.is_numeric() or column.dtype == pl.Boolean
    names = column.gather(np.unique(codes, return_index=True)[1]) if is_native else found["text"]
    task = Task.define(names.to_list(), False, good_outcome)
    rare = [f"{name!r} ({n})" for name, n in zip(task.classes, found["count"], strict=True) if n < _RARE_CLASS_ROWS]
    if rare:
        notify(f"Some classes have too few rows to learn or to judge: {', '.join(rare)}. Check them for typing errors.")
    return task, codes
