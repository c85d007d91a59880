"""What the owner knows without true labels, checked: a proxy label, and the directions of some effects."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from fairpick.data.column_plan import PROXY
from fairpick.data.encoding.columns import NumericEncoder
from fairpick.data.encoding.encoder import Encoder
from fairpick.data.frames import aligned, as_column, column_name
from fairpick.data.labels import label_column
from fairpick.data.pool import Pool
from fairpick.data.task import Task
from fairpick.errors import FairpickError
from fairpick.models.logistic import Floats

ColumnName = str | int | np.integer

_COMPARED_ROWS = 200


def proxy_column(encoder: Encoder) -> str | None:
    return next((name for name, reason in encoder.unused.items() if reason == PROXY), None)


def proxy_labels(given: Any, pool: Pool, task: Task, index: Any) -> Floats | None:
    """Each row's proxy label as a class code or a number, NaN where blank. By default from the pool's column."""
    if given is None and (given := proxy_column(pool.encoder)) is None:
        return None
    if isinstance(given, ColumnName):
        if (name := column_name(list(pool.encoder.columns), given)) not in pool.encoder.unused:
            raise FairpickError(f"The proxy label {name!r} is a feature of this pool. Name it where you make the pool.")
        column = pool.column(name)
    else:
        column = as_column(aligned(given, index, "proxy_label"), "proxy_label")
    if len(column) != len(pool):
        raise FairpickError(f"proxy_label has {len(column):,} values for {len(pool):,} rows.")
    proxy = read_proxy(column, task)
    if np.isnan(proxy).all() or np.nanmin(proxy) == np.nanmax(proxy):
        raise FairpickError(f"The proxy label {column.name!r} is the same in every row, or blank, so it says nothing.")
    if not isinstance(given, ColumnName):
        _refuse_a_feature(proxy, pool, task)
    return proxy


def read_proxy(column: pl.Series, task: Task) -> Floats:
    """Class codes or numbers, NaN where blank."""
    blanks = [] if column.dtype.is_numeric() else [v for v in column.unique().drop_nulls() if task.is_blank(v)]
    is_blank = column.is_null() | (
        column.is_nan() if column.dtype.is_float() else column.is_in(pl.Series(blanks, dtype=column.dtype).implode())
    )
    rows, proxy = (~is_blank).arg_true(), np.full(len(column), np.nan)
    if len(rows):
        try:
            proxy[rows] = task.read(column.gather(rows), lambda i: f"The proxy label {column.name!r}, row {rows[i]:,}")
        except FairpickError as error:
            remedy = " It takes the values of a true label, so cut a score into those first." if task.classes else ""
            raise FairpickError(f"{error}{remedy}") from None
    return proxy


def _refuse_a_feature(proxy: Floats, pool: Pool, task: Task) -> None:
    rows = np.union1d(np.flatnonzero(~np.isnan(proxy))[:_COMPARED_ROWS], pool.sample(_COMPARED_ROWS))
    values = [None if np.isnan(v) else task.classes[int(v)] if task.classes else v for v in proxy[rows].tolist()]
    used = [name for name in pool.encoder.columns if name not in pool.encoder.unused]
    if name := label_column(pool.raw(rows)[used], values, task):
        raise FairpickError(
            f"The pool's column {name!r} holds the proxy label, which must be no feature. Pass proxy_label={name!r}."
        )


def checked_directions(directions: Mapping[str, str] | None, encoder: Encoder, task: Task) -> dict[str, str]:
    """The directions under the columns' own names."""
    if not isinstance(directions, Mapping | None):
        raise FairpickError(
            f"directions takes a dict, such as {{'income': 'up', 'debts': 'down'}}; got {directions!r}."
        )
    if directions and task.classes and task.good is None:
        raise FairpickError("A direction says what makes the good outcome likelier: name it (--good-outcome).")
    numbers = [encoding.name for encoding in encoder.encodings if isinstance(encoding, NumericEncoder)]
    checked = {column_name(list(encoder.columns), n): str(way).strip().lower() for n, way in (directions or {}).items()}
    for name, way in checked.items():
        if way not in ("up", "down"):
            raise FairpickError(f"The direction of {name!r} must be 'up' or 'down', got {way!r}.")
        if name not in numbers:
            raise FairpickError(f"A direction is for a number or a date, and {name!r} is {encoder.describe()[name]}.")
    return checked


def describe_directions(directions: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {way}" for name, way in directions.items())


def refuse_directions_for(estimator: Any, directions: Mapping[str, str]) -> None:
    if estimator is not None and directions:
        raise FairpickError(
            f"Directions bind the default model, and cannot bind {type(estimator).__name__}. Leave out one or the "
            "other, or use the estimator's own option, such as monotonic_cst."
        )
