"""Decide from a whole file's survey how each column is read, so that every block is read alike."""

from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

import polars as pl

from fairpick.data.files import dates, numbers
from fairpick.data.files.survey import WORD, Column, Example
from fairpick.errors import FairpickError, notify

Conversion = Callable[[pl.Series], pl.Expr]

# A column is meant as numbers or dates if nine cells in ten are, and could not serve as categories if they are many.
_MOST_STRAYS = 0.1
_MOST_CATEGORIES = 20
_UNSURE_NUMBERS = {numbers.POINT_UNSURE, numbers.COMMA_UNSURE}


def as_trimmed_text(cells: pl.Series) -> pl.Expr:
    return pl.lit(cells).str.strip_chars().replace("", None)


def _trimmed(cells: pl.Series, column: Column) -> pl.Expr:
    return as_trimmed_text(cells) if column.padded else pl.lit(cells)


def _plain_numbers(cells: pl.Series, column: Column, dtype: pl.DataType) -> pl.Expr:
    values = _trimmed(cells, column).cast(dtype, strict=False)
    return values.fill_nan(None) if dtype.is_float() else values


def _each_distinct(cells: pl.Series, parse: Callable[[pl.Series], pl.Series], dtype: pl.DataType) -> pl.Expr:
    distinct = cells.drop_nulls().unique()
    if distinct.is_empty():
        return pl.lit(cells.cast(pl.Null).cast(dtype))
    values = parse(distinct.str.strip_chars()).cast(dtype)
    return pl.lit(cells).replace_strict(distinct, values, default=None, return_dtype=dtype)


class Conversions:
    """The conversion of each surveyed column.

    Parameters
    ----------
    path : Path
        The file, for messages.
    separator : str or None
        Between its cells; None for a workbook.
    columns : dict
        The survey.
    required : collection of str
        Columns that must hold only numbers, or only dates.
    """

    def __init__(self, path: Path, separator: str | None, columns: dict[str, Column], required: Collection[str]):
        self._path, self._separator, self._columns, self._required = path, separator, columns, required
        self._kinds_in_file = {
            kind for column in columns.values() if WORD not in column.counts for kind in column.counts
        }

    def choose(self, name: str) -> Conversion:
        column = self._columns[name]
        kinds = max(numbers.KINDS, dates.KINDS, key=column.count)
        others = set(column.counts) - kinds
        holds_ids = numbers.CODE in column.counts and not column.count(numbers.FRACTIONS | _UNSURE_NUMBERS)
        if (holds_ids or not column.counts) and name not in self._required:
            return partial(_trimmed, column=column)
        if others:
            self._report_strays(name, kinds, others)
            return partial(_trimmed, column=column)
        return self._for_numbers(name) if kinds is numbers.KINDS else self._for_dates(name)

    def _at(self, name: str, example: Example) -> str:
        return f"{self._path}, row {example.row}, column {name!r}: {example.text[:60]!r}"

    def _report_strays(self, name: str, kinds: set[str], others: set[str]) -> None:
        column, what = self._columns[name], "number" if kinds is numbers.KINDS else "date"
        strays, values = column.count(others), column.count(kinds)
        fault = f"{self._at(name, column.first(others))} is not a {what}"
        if name in self._required:
            raise FairpickError(f"{fault}, which this column needs. Correct the cell, or empty it.")
        if strays <= _MOST_STRAYS * (strays + values) and column.distinct > _MOST_CATEGORIES:
            raise FairpickError(
                f"{fault}, as {values:,} of the column's {values + strays:,} values are. Correct the cell or empty "
                "it, or leave the column out."
            )
        if strays < values:
            notify(f"{fault}, so the column is read as categories. If it holds {what}s, correct the cell or empty it.")

    def _for_numbers(self, name: str) -> Conversion:
        column = self._columns[name]
        units = {unit: example for unit, example in column.units.items() if unit or "%" in column.units}
        if len(units) > 1:
            first, second = sorted(units.values())[:2]
            raise FairpickError(
                f"{self._at(name, second)} has another unit than {first.text!r} in row {first.row}. "
                "Write the whole column in one unit."
            )
        mark = self._decimal_mark(name) if column.count(_UNSURE_NUMBERS) else "."
        fractions = numbers.FRACTIONS | {numbers.CODE, numbers.POINT_UNSURE if mark == "." else numbers.COMMA_UNSURE}
        dtype = pl.Float64() if column.count(fractions) or "%" in units or not column.counts else pl.Int64()
        if column.plain and mark == ".":
            return partial(_plain_numbers, column=column, dtype=dtype)
        return partial(_each_distinct, parse=partial(numbers.parse, unsure_mark=mark), dtype=dtype)

    def _decimal_mark(self, name: str) -> str:
        """The mark in 1.234 and 1,234: by the column's other cells, else by the other columns and the separator."""
        column = self._columns[name]
        marks = _marks(column.counts) or _marks(self._kinds_in_file)
        unsure = set(column.counts) & _UNSURE_NUMBERS
        if self._separator in (",", None) and numbers.POINT_UNSURE in unsure:
            # Here a point is nearly always the decimal mark: a stray comma must not make it a thousand times more.
            if not _marks(column.counts) and "." in marks:
                marks = {"."}
            elif column.count(numbers.COMMA_KINDS) < column.counts[numbers.POINT_UNSURE] or self._separator is None:
                marks |= {"."}
        example = column.first(unsure)
        if not marks and unsure == {numbers.POINT_UNSURE} and self._separator != ";":
            return "."
        if not marks and unsure == {numbers.COMMA_UNSURE} and self._separator == ",":
            notify(f"{self._at(name, example)} is read with a thousands separator. For a fraction, write a point.")
            return "."
        if len(marks) != 1:
            digits = "".join(filter(str.isdigit, example.text))
            raise FairpickError(
                f"{self._at(name, example)} could mean {digits} or {digits[:-3]}.{digits[-3:]}0. Save the column with "
                "no thousands separator, with one kind of decimal mark, and with more or fewer than three decimals."
            )
        return marks.pop()

    def _for_dates(self, name: str) -> Conversion:
        column, orders = self._columns[name], {dates.DAY_FIRST, dates.MONTH_FIRST}
        dtype = pl.Datetime("us") if column.timed else pl.Date()
        if column.plain:
            return lambda cells: dates.plain(_trimmed(cells, column)).cast(dtype)
        found = orders & set(column.counts) or orders & self._kinds_in_file
        if dates.UNSURE in column.counts and len(found) != 1:
            raise FairpickError(
                f"{self._at(name, column.examples[dates.UNSURE])} could have the day first or the month first. "
                "Write the dates as year-month-day, such as 2024-01-31."
            )
        order = ["day_first", "month_first"] if dates.DAY_FIRST in found else ["month_first", "day_first"]

        def parse(cells: pl.Series) -> pl.Series:
            return dates.readings(cells).select(pl.coalesce(order)).to_series()

        return partial(_each_distinct, parse=parse, dtype=dtype)


def _marks(kinds: Collection[str]) -> set[str]:
    """The decimal marks that cells of these kinds prove."""
    proofs = {".": numbers.POINT_KINDS, ",": numbers.COMMA_KINDS}
    return {mark for mark, proof in proofs.items() if not proof.isdisjoint(kinds)}
