"""Rows that join a pool, put under its column names and into its types."""

import os
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import polars as pl

from fairpick.data.cells import DAY_MICROSECONDS, as_days, as_keys, as_numbers, as_text, first_unread
from fairpick.data.encoding.columns import TRUTH
from fairpick.data.pool import Pool
from fairpick.data.weights import weight_column
from fairpick.errors import FairpickError, notify
from fairpick.formatting import listed
from fairpick.io.names import data_column
from fairpick.io.reading import Chunk, header_of, read_rows
from fairpick.io.sheet import row_numbers

_MOST_LISTED = 10  # a judgement: more names would bury the message


def read_new_rows(data: Any, pool: Pool, schema: pl.Schema, text: Iterable[str], encoding: str | None) -> Chunk:
    """A table in any container, or a file, read by the types and notations of the pool, whose ``schema`` is given."""
    encoder = pool.encoder
    if not isinstance(data, str | os.PathLike):
        frame = encoder.frame(data)
        return Chunk(frame, frame, row_numbers(0, frame.height))
    header = header_of(data, encoding=encoding)
    others = (*(pool.grouping.bands if pool.grouping else ()), weight_column(encoder))
    numeric = [name for name in (*encoder.numeric, *others) if name and name in schema]
    found = {name: data_column(header, name, schema) for name in numeric if schema[name] != pl.String}
    typed = {own: encoder.notations.get(name, "") for name, own in found.items() if own is not None}
    return read_rows(data, text=list(text), typed=typed, encoding=encoding)


def conform(
    frame: pl.DataFrame, schema: pl.Schema, needed: Collection[str], notations: Mapping[str, str]
) -> pl.DataFrame:
    """``frame`` with the pool's columns, in their order. One that is not ``needed`` may be missing, and is then blank.

    A column keeps the pool's type if that holds its values, and else gets a wider one, which holds the pool's too.
    """
    own = {name: found for name in schema if (found := data_column(frame.columns, name, schema)) is not None}
    if lacking := [name for name in schema if name in needed and name not in own]:
        raise FairpickError(
            f"The rows lack {_listed(lacking)}, which the pool has and needs. They have {_listed(frame.columns)}."
        )
    if lacking := [name for name in schema if name not in own]:
        notify(f"The new rows lack these columns, which are left blank: {_listed(lacking)}.")
    if extra := [name for name in frame.columns if name not in own.values()]:
        notify(f"The pool has no such columns, so these are left out: {_listed(extra)}.")
    blank = pl.repeat(None, frame.height, eager=True)
    return pl.DataFrame(
        _converted((frame[own[name]] if name in own else blank).alias(name), dtype, notations.get(name, ""))
        for name, dtype in schema.items()
    )


def widened(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """Earlier rows in the types of later ones."""
    return frame.with_columns(c.cast(schema[c.name]) for c in frame if c.dtype != schema[c.name])


def _listed(names: list[str]) -> str:
    return listed(list(map(repr, names)), _MOST_LISTED)


def _converted(column: pl.Series, dtype: pl.DataType, notation: str) -> pl.Series:
    if column.dtype == dtype or dtype == pl.Null:
        return column
    try:
        if dtype.is_nested() or column.null_count() == len(column):
            return column.cast(dtype)
        if (typed := _typed(column, dtype, notation)) is not None:
            return typed.alias(column.name)
        if not column.dtype.is_float():
            return column.cast(pl.String)
        return as_text(column).str.replace(".", ",", literal=True) if notation == ".," else as_text(column)
    except pl.exceptions.PolarsError:
        raise FairpickError(
            f"Column {column.name!r} holds {column.dtype} here, and {dtype} in the pool. Give it as the pool's was."
        ) from None


def _typed(column: pl.Series, dtype: pl.DataType, notation: str) -> pl.Series | None:
    """None where only text holds both."""
    if dtype.is_numeric() or dtype == pl.Duration:
        values = _numbers(column, dtype, notation)
    elif dtype in (pl.Date, pl.Datetime):
        times = ((days := as_days(column, notation)) * DAY_MICROSECONDS).round().cast(pl.Int64).cast(pl.Datetime("us"))
        values = times if dtype == pl.Date and (days % 1).max() else times.cast(dtype)
    elif dtype == pl.Boolean:
        meanings = {word: bool(bit) for bit, words in enumerate(TRUTH) for word in words}
        values = as_keys(column).replace_strict(meanings, default=None, return_dtype=pl.Boolean)
    else:
        return None
    return values if first_unread(column, values) is None else None


def _numbers(column: pl.Series, dtype: pl.DataType, notation: str) -> pl.Series:
    values = as_numbers(column, notation)
    if dtype == pl.Duration:
        return (values * DAY_MICROSECONDS).round().cast(pl.Int64).cast(pl.Duration("us")).cast(dtype)
    if not dtype.is_integer():
        return values.cast(dtype) if dtype.is_float() else values
    for whole in (dtype, pl.Int64):
        for source in (column, values):  # the column itself first: a float drops the last digits of a long id
            if (cast := source.cast(whole, strict=False)).cast(pl.Float64).equals(values):
                return cast
    return values
