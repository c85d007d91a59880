"""Count the kinds of cell in each column of a file, block by block, in bounded memory."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from fairpick.data.files import dates, numbers
from fairpick.data.files.layout import Cells

WORD, LETTERED = "word", "lettered"
# Codes such as V57, E885.9 and 0001F. A number with a unit, or with a slip of the finger, has another form.
_LETTERED = r"^([A-Za-z]{1,3}-?[0-9][0-9A-Za-z.-]*|[0-9]{4,}[A-Z]{1,2})$"
_VALUES = sorted(numbers.KINDS | dates.KINDS)
_LONGEST_VALUE = 60
# From this many rows on, counting column by column beats counting all cells at once.
_TALL = 5_000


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
    plain: bool = True  # a cast reads every number or date
    padded: bool = False  # some cell starts or ends with white space
    timed: bool = False  # some date has a time of day

    def count(self, kinds: set[str]) -> int:
        return sum(self.counts.get(kind, 0) for kind in kinds)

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
            pl.col("plain").all(),
            pl.col("timed").any(),
            distinct=pl.len(),
        )
        .with_columns(pl.col("distinct").sum().over("column", pl.col("kind").replace(_VALUES, "value")))
        .sort("row")
    )
    for position, kind, unit, count, row, text, plain, timed, distinct in summary.iter_rows():
        column = columns[names[position]]
        column.counts[kind] = column.counts.get(kind, 0) + count
        column.examples.setdefault(kind, Example(row, text))
        column.distinct = max(column.distinct, distinct * (kind in _VALUES))
        column.lettered = max(column.lettered, distinct * (kind == LETTERED))
        column.timed |= timed
        column.plain &= plain
        if kind in numbers.KINDS:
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
        parts = []
        for position, name in enumerate(names):
            first = frame[name].arg_unique()
            part = {"text": frame[name].gather(first), "row": rows.gather(first), "count": frame[name].unique_counts()}
            parts.append(pl.DataFrame(part | {"column": position}))
        distinct = pl.concat(parts)
    text = pl.col("text").str.strip_chars()
    return distinct.drop_nulls("text").rechunk().with_columns(text, padded=text != pl.col("text"))


def _classify(cells: pl.DataFrame, no_value: list[str]) -> pl.DataFrame:
    """Add each cell's kind, and drop the missing ones. Each stage sees only what the cheaper ones left over."""
    text, kind = pl.col("text"), pl.col("kind")
    moment = dates.plain(text)
    plain_kind = pl.when(moment.is_null()).then(numbers.kind(text, only_plain=True)).otherwise(pl.lit(dates.DATE))
    cells = cells.with_columns(kind=plain_kind, unit=pl.lit(""), plain=True, timed=dates.is_timed(moment))
    done = [cells.filter(kind.is_not_null())]
    cells = cells.filter(kind.is_null()).with_columns(kind=pl.lit(WORD), plain=False)

    short = text.str.len_bytes() <= _LONGEST_VALUE
    done.append(cells.filter(~short))
    cells = cells.filter(short).filter(~text.str.to_lowercase().is_in(no_value))
    maybe_value = text.str.contains("[0-9０-９]|^[+-]?(?i:inf)")
    done.append(cells.filter(~maybe_value))
    if (cells := cells.filter(maybe_value)).height:
        cells = cells.with_columns(kind=numbers.bare(text), unit=text.str.extract(f"({numbers.UNIT})").fill_null(""))
        cells = cells.with_columns(kind=numbers.kind(kind))
    maybe_date = kind.is_null() & text.str.contains(dates.ROUGH_SHAPE)
    done.append(cells.filter(~maybe_date))
    if (cells := cells.filter(maybe_date)).height:
        done.append(cells.with_columns(dates.kinds(cells["text"])))
    lettered = pl.when(text.str.contains(_LETTERED)).then(pl.lit(LETTERED))
    return pl.concat(done).with_columns(pl.coalesce(kind, lettered, pl.lit(WORD)))
