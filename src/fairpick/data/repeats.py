"""Record linkage: which of some new rows a pool holds already.

An id settles it. Without one, a row that equals one of the pool's may be that row again or someone alike, and the rule
is whether chance explains the likeness.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from fairpick.data.cells import MISSING_MARKS, as_keys
from fairpick.data.conforming import widened
from fairpick.data.inference.screening import is_excess
from fairpick.data.pool import Rows
from fairpick.errors import FairpickError

NEW = -1  # in place of a position in the pool

_PROBES, _PROBES_A_ROW = 2000, 4  # rows of the pool whose twins are counted: 2,000 place a share within 0.02
_SHORTEST_STRETCH, _LONGEST_STRETCH = 8, 64  # rows; judgements, which bound the length that chance calls for
_MOST_SIEVES = 4  # a judgement: each is a column to read in full, and a few tell most rows apart

Hashes = NDArray[np.uint64]


class Table(Protocol):
    """A pool's rows as they were given."""

    def __len__(self) -> int: ...

    def frames(self, columns: Sequence[str], /) -> Iterable[pl.DataFrame]: ...

    def take(self, rows: ArrayLike, columns: Sequence[str] | None = None, /) -> pl.DataFrame: ...


class Repeats(NamedTuple):
    """Each new row's position in the pool, or ``NEW``; and how many have a known id with other values."""

    rows: Rows
    changed: int = 0


def hashes(frame: pl.DataFrame) -> Hashes:
    """One number a row, which saving the table again does not change."""
    return pl.DataFrame([_plain(column) for column in frame]).hash_rows().to_numpy()


def _plain(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():  # a spreadsheet keeps fewer digits
        values = column.fill_nan(None).cast(pl.Float64)
        return values.zip_with((values % 1 == 0).fill_null(True), values.cast(pl.Float32).cast(pl.Float64))
    if column.dtype == pl.Datetime:
        return column.dt.round("1s")
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        # Most ids need no more cleaning than this, and there may be millions.
        text = column.cast(pl.String).str.to_lowercase()
        if len(odd := text.str.contains(r"[^!-~]|\.0+$").arg_true()):
            text = text.scatter(odd, as_keys(text.gather(odd)))
        return text.str.strip_chars_start("0").set(text.is_in(["", *MISSING_MARKS]).fill_null(True), None)
    return column


def rows_like(table: Table, wanted: pl.DataFrame) -> tuple[Rows, Hashes]:
    """The rows of the table that equal one of ``wanted`` in its columns, and their `hashes`.

    Only the few columns that tell most rows apart are read whole.
    """
    own, sieves = hashes(wanted), list[str]()
    distinct = len(np.unique(own))
    for name in sorted(wanted.columns, key=lambda n: (-wanted[n].n_unique(), not wanted[n].dtype.is_numeric())):
        sieves.append(name)
        if len(sieves) == _MOST_SIEVES or wanted[sieves].n_unique() >= 0.9 * distinct:
            break
    sought = pl.Series(hashes(wanted[sieves])).implode()
    passed = (pl.Series(hashes(widened(part, wanted.schema))).is_in(sought) for part in table.frames(sieves))
    rows = pl.concat(passed).arg_true().to_numpy().astype(np.intp)
    found = hashes(widened(table.take(rows, wanted.columns), wanted.schema))
    return rows[is_wanted := np.isin(found, own)], found[is_wanted]


def by_id(table: Table, frame: pl.DataFrame, id_column: str, compared: list[str]) -> Repeats:
    """An id that has lost its leading zeros counts too, if the row's ``compared`` columns agree."""

    def described(rows: pl.DataFrame, positions: Rows) -> pl.DataFrame:
        ids, cells = rows[id_column].cast(pl.String).str.strip_chars(), hashes(rows[compared or [id_column]])
        return pl.DataFrame({"key": hashes(rows[[id_column]]), "id": ids, "cells": cells, "row": positions})

    new = described(frame, np.arange(frame.height))
    if (twice := new["id"].filter(new["id"].is_duplicated())).len():
        raise FairpickError(f"The id column {id_column!r} has {twice[0]!r} more than once. Make the ids distinct.")
    rows, _ = rows_like(table, frame[[id_column]])
    pairs = new.join(described(widened(table.take(rows), frame.schema), rows), on="key")
    pairs = pairs.with_columns(
        is_exact=pl.col("id") == pl.col("id_right"), agrees=pl.col("cells") == pl.col("cells_right")
    )
    pairs = pairs.filter(pl.col("is_exact") | pl.col("agrees")).sort("is_exact").unique("row", keep="last")
    found = np.full(frame.height, NEW, np.intp)
    found[pairs["row"].to_numpy()] = pairs["row_right"].to_numpy()
    return Repeats(found, int((~pairs["agrees"]).sum()))


def by_position(table: Table, frame: pl.DataFrame, positions: Rows, edges: Sequence[int]) -> Repeats:
    """Rows that say where in the pool they came from are repeats. Those that say ``NEW`` go `by_values`."""
    found, is_placed, changed = positions.copy(), positions != NEW, 0
    if is_placed.any():
        theirs = widened(table.take(positions[is_placed], frame.columns), frame.schema)
        changed = int(np.count_nonzero(hashes(theirs) != hashes(frame.filter(is_placed))))
    if not is_placed.all():
        found[~is_placed] = by_values(table, frame.filter(~is_placed), edges)
    return Repeats(found, changed)


def by_values(table: Table, frame: pl.DataFrame, edges: Sequence[int]) -> Rows:
    """Rows are repeats if they follow each other as in the pool, make up one of its runs, or are too many for chance.

    Each row of the pool accounts for one new row at most. The pool's runs lie between the ``edges``.
    """
    n_rows, own = len(table), hashes(frame)
    last = np.arange(max(n_rows - max(_PROBES, _PROBES_A_ROW * len(own)), 0), n_rows)
    probes = widened(table.take(last, frame.columns), frame.schema)
    rows, theirs = rows_like(table, pl.concat([frame, probes]))
    found = _in_stretches(own, rows, theirs, n_rows)
    left, is_free = np.flatnonzero(found == NEW), ~np.isin(rows, found)
    pairs = _numbered(own[left], left).join(_numbered(theirs[is_free], rows[is_free]), on=("hash", "copy"))
    # Good and Turing's estimate: a new row has a twin in the pool as often as one of the pool's own has.
    values, counts = np.unique(theirs, return_counts=True)
    if chance := float(np.isin(theirs[rows >= last[0]], values[counts > 1]).mean()):
        chance = max(chance, float(np.mean(pl.Series(own[left]).is_duplicated().to_numpy())) if len(left) else 0)
    if not chance or is_excess(pairs.height, len(left), min(2 * chance, (1 + chance) / 2)):
        found[pairs["row"].to_numpy()] = pairs["row_right"].to_numpy()
        return found
    for new in (np.arange(len(own)), left):
        for start, stop in pairwise(edges):
            run = theirs[slice(*np.searchsorted(rows, [start, stop]))]
            if stop - start == len(new) and np.array_equal(np.sort(run), np.sort(own[new])):
                found[new[np.argsort(own[new], kind="stable")]] = start + np.argsort(run, kind="stable")
                return found
    return found


def _numbered(keys: Hashes, rows: Rows) -> pl.DataFrame:
    return pl.DataFrame({"hash": keys, "row": rows}).with_columns(copy=pl.int_range(pl.len()).over("hash"))


def _in_stretches(own: Hashes, rows: Rows, theirs: Hashes, n_rows: int) -> Rows:
    """Shingling: the positions of new rows that lie in a stretch of the pool's, too long for chance to repeat it."""
    found = np.full(len(own), NEW, np.intp)
    counts = np.unique(theirs, return_counts=True)[1].astype(np.float64)
    collision = min(float(counts @ counts) / len(theirs) / n_rows, 0.9)
    length = math.ceil(math.log(1000 * len(own) * n_rows) / -math.log(collision))
    length = min(max(length, _SHORTEST_STRETCH), _LONGEST_STRETCH)
    if length > min(len(own), len(rows)):
        return found

    def shingles(keys: Hashes, positions: Rows) -> pl.DataFrame:
        count, total = len(keys) - length + 1, np.zeros(len(keys) - length + 1, np.uint64)
        for step in range(length):
            total = total * np.uint64(0x9E3779B97F4A7C15) + keys[step : step + count]
        # In sorted tables, stretches of one row repeated are no sign of anything.
        changes = np.append(0, np.cumsum(keys[1:] != keys[:-1]))
        is_telling = changes[length - 1 :] - changes[:count] >= length // 2
        is_unbroken = positions[length - 1 :] - positions[:count] == length - 1
        return pl.DataFrame({"hash": total, "row": positions[:count]}).filter(is_telling & is_unbroken)

    pairs = shingles(own, np.arange(len(own))).join(shingles(theirs, rows).unique("hash", keep="first"), on="hash")
    for step in range(length):
        found[pairs["row"].to_numpy() + step] = pairs["row_right"].to_numpy() + step
    return found
