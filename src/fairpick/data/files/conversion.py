"""Decide from a survey of all its cells how each column is read, so that every block is read alike."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import polars as pl

from fairpick.data.files import dates, numbers
from fairpick.data.files.layout import Cells, row_numbers
from fairpick.data.files.survey import LETTERED, WORD, Column, Example, survey
from fairpick.errors import FairpickError, notify

Conversion = Callable[[pl.Series], pl.Expr]

# A column is meant as numbers or dates if nine cells in ten are, and could not serve as categories if they are many.
_MOST_STRAYS = 0.1
FEW_VALUES = 20
_OR_ROLE = "To read a column as categories, add --role 'NAME=category' (in Python, roles={'NAME': 'category'})."


def as_trimmed_text(cells: pl.Series) -> pl.Expr:
    return pl.lit(cells).str.strip_chars().replace("", None)


def _trimmed(cells: pl.Series, column: Column) -> pl.Expr:
    return as_trimmed_text(cells) if column.padded else pl.lit(cells)


def _each_distinct(cells: pl.Series, parse: Callable[[pl.Series], pl.Series], dtype: pl.DataType) -> pl.Expr:
    distinct = cells.drop_nulls().unique()
    if distinct.is_empty():
        return pl.lit(cells.cast(pl.Null).cast(dtype))
    values = parse(distinct.str.strip_chars()).cast(dtype)
    return pl.lit(cells).replace_strict(distinct, values, default=None, return_dtype=dtype)


@dataclass
class Conversions:
    """The conversion of each surveyed column. The `required` ones must hold only numbers, or only dates."""

    path: Path | None
    separator: str | None
    columns: dict[str, Column]
    required: Collection[str] = ()

    @classmethod
    def of(cls, texts: Sequence[pl.Series]) -> "Conversions":
        """For text columns in memory, which are read as they would be in a file separated by commas."""
        frame, columns = pl.DataFrame(texts), {column.name: Column() for column in texts}
        survey(Cells(frame, row_numbers(0, frame.height)), columns, ())
        return cls(None, ",", columns)

    @cached_property
    def _kinds_in_file(self) -> set[str]:
        return {kind for each in self.columns.values() if not each.count({WORD, LETTERED}) for kind in each.counts}

    def holds(self) -> dict[str, str]:
        """The columns of a "number" or a "date" in each cell. Those that a few stray words spoil are refused."""
        found, faults = {}, []
        for name, column in self.columns.items():
            kinds = max(numbers.KINDS, dates.KINDS, key=column.count)
            what, others = "number" if kinds is numbers.KINDS else "date", set(column.counts) - kinds
            holds_ids = numbers.CODE in column.counts and not column.count(numbers.FRACTIONS | numbers.UNSURE)
            if (holds_ids or not column.counts) and name not in self.required:
                continue
            if not others:
                found[name] = what
                continue
            strays, values = column.count(others), column.count(kinds)
            fault = f"{self._at(name, column.first(others))} is not a {what}"
            if name in self.required:
                raise FairpickError(f"{fault}, which this column needs. Correct the cell, or empty it.")
            are_codes = what == "number" and column.lettered > 1 and column.count({LETTERED}) > column.count({WORD})
            if strays <= _MOST_STRAYS * (strays + values) and column.distinct > FEW_VALUES and not are_codes:
                faults.append(f"{fault}, as {values:,} of the column's {values + strays:,} values are.")
            elif strays < values and self.path:
                notify(f"{fault}, so the column is read as categories. If it holds {what}s, correct or empty the cell.")
        if faults:
            raise FairpickError("\n".join([*faults, f"Correct or empty such cells, or drop the column. {_OR_ROLE}"]))
        return found

    def choose(self, name: str, holds: str | None) -> Conversion:
        if holds is None:
            return partial(_trimmed, column=self.columns[name])
        return self._for_numbers(name) if holds == "number" else self._for_dates(name)

    def _at(self, name: str, example: Example) -> str:
        place = f"{self.path}, row {example.row}, column" if self.path else "Column"
        return f"{place} {name!r}: {example.text[:60]!r}"

    def _for_numbers(self, name: str) -> Conversion:
        column = self.columns[name]
        units = {unit: example for unit, example in column.units.items() if unit or "%" in column.units}
        if len(units) > 1:
            first, second = sorted(units.values())[:2]
            raise FairpickError(f"{self._at(name, second)} has another unit than {first.text!r}. Use one. {_OR_ROLE}")
        mark = self._decimal_mark(name) if column.count(numbers.UNSURE) else "."
        fractions = numbers.FRACTIONS | {numbers.CODE, numbers.POINT_UNSURE if mark == "." else numbers.COMMA_UNSURE}
        dtype = pl.Float64() if column.count(fractions) or "%" in units or not column.counts else pl.Int64()
        if column.plain and mark == ".":
            return lambda cells: _trimmed(cells, column).cast(dtype, strict=False).fill_nan(None)
        return partial(_each_distinct, parse=partial(numbers.parse, unsure_mark=mark), dtype=dtype)

    def _decimal_mark(self, name: str) -> str:
        """The mark in 1.234 and 1,234: by the column's other cells, else by the other columns and the separator."""
        column = self.columns[name]
        marks = _marks(column.counts) or _marks(self._kinds_in_file)
        unsure = set(column.counts) & numbers.UNSURE
        if self.separator in (",", None) and numbers.POINT_UNSURE in unsure:
            # Here a point is nearly always the decimal mark: a stray comma must not make it a thousand times more.
            if not _marks(column.counts) and "." in marks:
                marks = {"."}
            elif column.count(numbers.COMMA_KINDS) < column.counts[numbers.POINT_UNSURE] or self.separator is None:
                marks |= {"."}
        example = column.first(unsure)
        if not marks and unsure == {numbers.POINT_UNSURE} and self.separator != ";":
            return "."
        if not marks and unsure == {numbers.COMMA_UNSURE} and self.separator == ",":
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
        column, orders = self.columns[name], {dates.DAY_FIRST, dates.MONTH_FIRST}
        dtype = pl.Datetime("us") if column.timed else pl.Date()
        if column.plain:
            return lambda cells: dates.plain(_trimmed(cells, column)).cast(dtype)
        found = orders & set(column.counts) or orders & self._kinds_in_file
        if dates.UNSURE in column.counts and len(found) != 1:
            raise FairpickError(
                f"{self._at(name, column.examples[dates.UNSURE])} could have the day first or the month first. "
                f"Write the dates as year-month-day, such as 2024-01-31. {_OR_ROLE}"
            )
        read = pl.coalesce(["day_first", "month_first"] if dates.DAY_FIRST in found else ["month_first", "day_first"])
        return partial(_each_distinct, parse=lambda cells: dates.readings(cells).select(read).to_series(), dtype=dtype)


def _marks(kinds: Collection[str]) -> set[str]:
    """The decimal marks that cells of these kinds prove."""
    return {mark for mark, proof in ((".", numbers.POINT_KINDS), (",", numbers.COMMA_KINDS)) if proof & set(kinds)}
