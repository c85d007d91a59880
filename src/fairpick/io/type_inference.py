"""Each column's type, from a count of its kinds of cell over the whole file, so that every block is read alike."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from fairpick.errors import FairpickError, StrayWordsError, notify
from fairpick.io import dates, numbers
from fairpick.io.sheet import Cells, row_numbers

WORD, LETTERED = "word", "lettered"
FORMATTED = "formatted"
MAYBE_VALUE = "[0-9０-９]|^[+-]?(?i:inf)"  # Every number and date matches it.
# Codes such as V57, E885.9 and 0001F. A number with a unit, or with a slip of the finger, has another form.
_LETTERED = r"^([A-Za-z]{1,3}-?[0-9][0-9A-Za-z.-]*|[0-9]{4,}[A-Z]{1,2})$"
_VALUES = sorted(numbers.KINDS | dates.KINDS)
_LONGEST_VALUE = 60  # a judgement: a date with its weekday, time and zone is shorter
# From this many rows on, counting column by column beats counting all cells at once.
_TALL = 5_000

Conversion = Callable[[pl.Series], pl.Expr | pl.Series]

# A column is meant as numbers or dates if nine cells in ten are, and could not serve as categories if they are many.
_MOST_STRAYS = 0.1
FEW_VALUES = 20  # a judgement: more values are a measurement, and fewer may be codes
# Up to this many numbers beside caps or ranges are bands, as years of experience from <1 to >30 are.
_MOST_BANDS = 31
_BAND = re.compile(r"[<>≤≥]|\d\s*(\+|[-–/]\s*\d|to\b|or\b|and\b)|^(under|over|less than|more than)\b", re.IGNORECASE)
OR_ROLE = " Or drop the column, or read it as categories: --role 'NAME=category' (roles= in Python)."

# Not 007, +1 or 1e5, which may be codes, and no more digits than a spreadsheet keeps.
_SIMPLE_WHOLE = r"^(0|-?[1-9][0-9]{0,14})$"
_SIMPLE_FRACTION = r"^-?(0|[1-9][0-9]{0,14})\.[0-9]+([eE][+\-]?[0-9]{1,2})?$"


class Example(NamedTuple):
    row: int
    text: str


@dataclass
class Column:
    """What a column's cells look like."""

    counts: dict[str, int] = field(default_factory=dict)  # of each kind of cell
    examples: dict[str, Example] = field(default_factory=dict)  # the first of each kind
    units: dict[str, Example] = field(default_factory=dict)  # the first number with each; "" stands for none
    distinct: int = 0  # the most distinct numbers or dates in one block
    lettered: int = 0  # the most distinct lettered codes in one block
    simple: bool = True  # a cast reads every number or date
    padded: bool = False  # some cell starts or ends with white space
    timed: bool = False  # some date has a time of day
    grouped: bool = False  # some number has two marks, as 1.234,5 does
    caps: int = 0  # cells such as 90+, which are counted under the kind of their number

    def count(self, kinds: set[str]) -> int:
        return sum(self.counts.get(kind, 0) for kind in kinds)

    @property
    def is_unambiguous(self) -> bool:
        """Whether the cells so far mean the same whatever the rest of the file holds, unless it is refused."""
        kinds = set(self.counts) - ({numbers.POINT_UNSURE} if numbers.POINT in self.counts else set())
        return self.simple and bool(kinds) and (kinds <= {numbers.WHOLE, numbers.POINT} or kinds == {dates.DATE})

    def first(self, kinds: set[str]) -> Example:
        return min(example for kind, example in self.examples.items() if kind in kinds)


def survey(block: Cells, columns: dict[str, Column], blank: Collection[str]) -> None:
    """Add a block's cells to the account of each of `columns`. The words in `blank` count as missing."""
    if not columns:
        return
    names = list(columns)
    cells = _distinct_cells(block, names)
    for position in cells.filter("padded")["column"].unique():
        columns[names[position]].padded = True
    summary = (
        _classify(cells, [*numbers.NO_VALUE, *(word.strip().lower() for word in blank)])
        .group_by("column", "kind", "unit")
        .agg(
            pl.col("count").sum(),
            pl.col("row").min(),
            pl.col("text").get(pl.col("row").arg_min()),
            pl.col("simple").all(),
            pl.col("timed").any(),
            grouped=(~pl.col("simple") & pl.col("text").str.contains(r"[.,]\d+[.,]\d")).any(),
            distinct=(~pl.col("capped")).sum(),
            caps=pl.col("count").filter("capped").sum(),
        )
        .with_columns(pl.col("distinct").sum().over("column", pl.col("kind").replace(_VALUES, "value")))
        .sort("row")
    )
    for position, kind, unit, count, row, text, simple, timed, grouped, distinct, caps in summary.iter_rows():
        column = columns[names[position]]
        column.counts[kind] = column.counts.get(kind, 0) + count
        column.examples.setdefault(kind, Example(row, text))
        column.distinct = max(column.distinct, distinct * (kind in _VALUES))
        column.lettered = max(column.lettered, distinct * (kind == LETTERED))
        column.caps += caps * (kind in numbers.KINDS)
        column.timed |= timed
        column.simple &= simple
        if kind in numbers.KINDS:
            column.grouped |= grouped
            column.units.setdefault(unit, Example(row, text))


def _distinct_cells(block: Cells, names: Sequence[str]) -> pl.DataFrame:
    """All columns' distinct cells in one long frame, so that each pattern runs once however wide the table is."""
    frame, rows = block
    if frame.height < _TALL:
        cell, height = pl.int_range(frame.height * len(names), eager=True), max(1, frame.height)
        stacked = {"text": pl.concat(frame[name] for name in names), "column": cell // height}
        cells = pl.DataFrame(stacked | {"row": rows.gather(cell % height)})
        distinct = cells.group_by("text", "column").agg(pl.col("row").min(), count=pl.len())
    else:
        each = (pl.LazyFrame({"text": frame[name], "row": rows}).group_by("text") for name in names)
        parts = (cells.agg(pl.col("row").min(), count=pl.len(), column=pl.lit(at)) for at, cells in enumerate(each))
        distinct = pl.concat(pl.collect_all(parts))
    text = pl.col("text").str.strip_chars()
    return distinct.drop_nulls("text").rechunk().with_columns(text, padded=text != pl.col("text"))


def _classify(cells: pl.DataFrame, no_value: list[str]) -> pl.DataFrame:
    """Add each cell's kind, and drop the missing ones. Each stage sees only what the cheaper ones left over."""
    text, kind = pl.col("text"), pl.col("kind")
    moment = dates.simple(text)
    simple_kind = pl.when(moment.is_null()).then(numbers.kind(text, only_simple=True)).otherwise(pl.lit(dates.DATE))
    cells = cells.with_columns(
        kind=simple_kind, unit=pl.lit(""), simple=True, capped=False, timed=dates.is_timed(moment)
    )
    done = [cells.filter(kind.is_not_null())]
    cells = cells.filter(kind.is_null()).with_columns(kind=pl.lit(WORD), simple=False)

    short = text.str.len_bytes() <= _LONGEST_VALUE
    done.append(cells.filter(~short))
    cells = cells.filter(short).filter(~text.str.to_lowercase().is_in(no_value))
    maybe_value = text.str.contains(MAYBE_VALUE)
    done.append(cells.filter(~maybe_value))
    if (cells := cells.filter(maybe_value)).height:
        cells = cells.with_columns(
            kind=numbers.uncapped(text), unit=text.str.extract(f"({numbers.UNIT})").fill_null("")
        )
        cells = cells.with_columns(kind=numbers.bare(kind), capped=kind != text).with_columns(kind=numbers.kind(kind))
    maybe_date = kind.is_null() & text.str.contains(dates.ROUGH_SHAPE)
    done.append(cells.filter(~maybe_date))
    if (cells := cells.filter(maybe_date)).height:
        done.append(cells.with_columns(dates.kinds(cells["text"])))
    lettered = pl.when(text.str.contains(_LETTERED)).then(pl.lit(LETTERED))
    return pl.concat(done).with_columns(pl.coalesce(kind, lettered, pl.lit(WORD)))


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
    """The conversion of each surveyed column. The `required` ones must hold only numbers, or only dates.

    A notation settles cells with two readings. It is the order of day and month, or a column's marks with the decimal
    one last, such as ".," for 1.234,5. `expected` has the pool's, and `notations` gains each one that is chosen.
    Any other column that a plain cast would not read, such as $10, has `FORMATTED`, before its decimal mark if any.
    """

    path: Path | None
    separator: str | None
    columns: dict[str, Column]
    required: Collection[str] = ()
    expected: Mapping[str, str] = field(default_factory=dict)
    notations: dict[str, str] = field(default_factory=dict)
    _capped: set[str] = field(default_factory=set, init=False)  # the columns whose caps `holds` took for numbers

    @classmethod
    def of(cls, texts: Sequence[pl.Series], notation: str = "") -> "Conversions":
        """For text columns in memory, which are read as they would be in a file separated by commas."""
        frame, columns = pl.DataFrame(texts), {column.name: Column() for column in texts}
        survey(Cells(frame, row_numbers(0, frame.height)), columns, ())
        return cls(None, ",", columns, expected=dict.fromkeys(columns, notation))

    @cached_property
    def _kinds_in_file(self) -> set[str]:
        """Dates in their pool's order say nothing new of other columns."""
        typed = {name: each for name, each in self.columns.items() if not each.count({WORD, LETTERED})}
        return {kind for name, each in typed.items() for kind in each.counts if kind != self.expected.get(name)}

    def holds(self) -> dict[str, str]:
        """The columns of a "number" or a "date" in each cell. Those that a few stray words spoil are refused."""
        found, faults = {}, {}
        for name, column in self.columns.items():
            kinds = max(numbers.KINDS, dates.KINDS, key=column.count)
            what, others = "number" if kinds is numbers.KINDS else "date", set(column.counts) - kinds
            holds_ids = numbers.CODE in column.counts and not column.count(numbers.FRACTIONS | numbers.UNSURE)
            if (holds_ids or not column.counts) and name not in self.required:
                continue
            if what == "number" and name not in self.required and _holds_bands(column, others):
                continue
            if not others:
                found[name] = what
                if column.caps:
                    self._capped.add(name)
                    notify(f"Column {name!r} {numbers.CAPS_ARE_NUMBERS}")
                continue
            strays, values = column.count(others), column.count(kinds)
            fault = f"{self._at(name, column.first(others))} is not a {what}"
            if name in self.required:
                raise FairpickError(f"{fault}, which this column needs. Correct the cell, or empty it.")
            are_codes = what == "number" and column.lettered > 1 and column.count({LETTERED}) > column.count({WORD})
            if strays <= _MOST_STRAYS * (strays + values) and column.distinct > FEW_VALUES and not are_codes:
                faults[name] = f"{fault}, as {values:,} of the column's {values + strays:,} values are."
            elif strays < values and self.path:
                notify(f"{fault}, so the column is read as categories. If it holds {what}s, correct or empty the cell.")
        if faults:
            raise StrayWordsError("\n".join([*faults.values(), f"Correct or empty such cells.{OR_ROLE}"]), (*faults,))
        return found

    def choose(self, name: str, holds: str | None) -> Conversion:
        if holds is None:
            return partial(_trimmed, column=self.columns[name])
        return self._for_numbers(name) if holds == "number" else self._for_dates(name)

    @property
    def _or_role(self) -> str:
        return "" if self.required else OR_ROLE

    def _at(self, name: str, example: Example) -> str:
        place = f"{self.path}, row {example.row}, column" if self.path else "Column"
        return f"{place} {name!r}: {example.text[:60]!r}"

    def _for_numbers(self, name: str) -> Conversion:
        column = self.columns[name]
        units = {unit: example for unit, example in column.units.items() if unit or "%" in column.units}
        if len(units) > 1:
            first, second = sorted(units.values())[:2]
            raise FairpickError(
                f"{self._at(name, second)} has a different unit from {first.text!r}. Use one unit in the "
                f"column.{self._or_role}"
            )
        mark = self._decimal_mark(name) if column.count(numbers.UNSURE) else min(_marks(column.counts), default="")
        other, as_thousands = (".", numbers.POINT_UNSURE) if mark == "," else (",", numbers.COMMA_UNSURE)
        notation = other * (column.grouped or as_thousands in column.counts) + mark
        if notation and (notation != "." or self.separator == ";"):
            self.notations[name] = notation
        if self.notations.get(name, ".") == "." and not column.simple and not column.count({numbers.EXPONENT}):
            self.notations[name] = FORMATTED + self.notations.get(name, "")
        mark = mark or "."
        fractions = numbers.FRACTIONS | {numbers.CODE, numbers.POINT_UNSURE if mark == "." else numbers.COMMA_UNSURE}
        dtype = pl.Float64() if column.count(fractions) or "%" in units or not column.counts else pl.Int64()
        if column.simple and mark == ".":
            # In one expression with the cast, `fill_nan` would evaluate it three times.
            return lambda cells: pl.select(_trimmed(cells, column).cast(dtype, strict=False)).to_series().fill_nan(None)
        parse = partial(numbers.parse, unsure_mark=mark, read_caps=name in self._capped)
        return partial(_each_distinct, parse=parse, dtype=dtype)

    def _decimal_mark(self, name: str) -> str:
        """The mark in 1.234 and 1,234: by the column's other cells, else its pool, the other columns, the separator."""
        column = self.columns[name]
        marks = _marks(column.counts) or _marks(self._kinds_in_file)
        unsure = set(column.counts) & numbers.UNSURE
        expected = self.expected.get(name, "")
        is_familiar = all(("." if kind == numbers.POINT_UNSURE else ",") in expected for kind in unsure)
        # A spreadsheet that saves with semicolons gives all columns its own marks.
        if is_familiar and (marks if self.separator == ";" else _marks(column.counts)) <= {expected[-1]}:
            return expected[-1]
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
        if column.simple:
            return lambda cells: dates.simple(_trimmed(cells, column)).cast(dtype)
        found = orders & set(column.counts) or orders & self._kinds_in_file or orders & {self.expected.get(name, "")}
        self.notations[name] = min(found) if len(found) == 1 else FORMATTED
        if dates.UNSURE in column.counts and len(found) != 1:
            raise FairpickError(
                f"{self._at(name, column.examples[dates.UNSURE])} could have the day first or the month first. "
                f"Write the dates as year-month-day, such as 2024-01-31.{self._or_role}"
            )
        read = pl.coalesce(["day_first", "month_first"] if dates.DAY_FIRST in found else ["month_first", "day_first"])
        return partial(_each_distinct, parse=lambda cells: dates.readings(cells).select(read).to_series(), dtype=dtype)


def _holds_bands(column: Column, other_kinds: set[str]) -> bool:
    """Whether a column's numbers are some of its bands, beside others such as >20 or 50-99."""
    has_bands = column.caps or any(_BAND.search(column.examples[kind].text) for kind in other_kinds)
    return bool(has_bands) and (column.distinct <= _MOST_BANDS or 2 * column.caps > column.count(numbers.KINDS))


def _marks(kinds: Collection[str]) -> set[str]:
    """The decimal marks that cells of these kinds prove."""
    return {mark for mark, proof in ((".", numbers.POINT_KINDS), (",", numbers.COMMA_KINDS)) if proof & set(kinds)}


def passthrough_dtypes(frames: Iterable[pl.DataFrame]) -> dict[str, pl.DataType]:
    """The type of each text column whose every filled cell, in all `frames`, is a plainly written number."""
    types: dict[str, pl.DataType] = {}
    wordy: set[str] = set()
    for frame in frames:
        for column in frame:
            if column.dtype != pl.String or column.name in wordy or (cells := column.drop_nulls()).is_empty():
                continue
            fractions = cells.filter(~cells.str.contains(_SIMPLE_WHOLE))
            if not fractions.str.contains(_SIMPLE_FRACTION).all():
                wordy.add(column.name)
            elif len(fractions) or column.name not in types:
                types[column.name] = pl.Float64() if len(fractions) else pl.Int64()
    return {name: dtype for name, dtype in types.items() if name not in wordy}


def with_types(frame: pl.DataFrame, types: dict[str, pl.DataType]) -> pl.DataFrame:
    """The frame with the columns in `types` cast."""
    return frame.with_columns(c.cast(types[c.name]) for c in frame if c.name in types and c.dtype == pl.String)
