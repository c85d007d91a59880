"""What a project of an earlier format lacks, or meant otherwise. Its record of events is the same in all formats."""

import contextlib
import json
import sqlite3
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.column_plan import PERSON
from fairpick.data.groups import NO_GROUP
from fairpick.data.inference.protected import protected_traits
from fairpick.data.pool import Pool
from fairpick.data.reserve import draw_reserve
from fairpick.data.schema import sample_rows
from fairpick.data.storage import ParquetRowStore
from fairpick.migrations.records import upgraded
from fairpick.serialization import VERSION

_TRAIT_ROWS = 2000  # enough to show a column's common values


def format_of(database: sqlite3.Connection) -> int:
    return database.execute("PRAGMA user_version").fetchone()[0]


@contextlib.contextmanager
def in_current_format(database: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    """The file at one moment. An older one, which could not be written, is migrated in memory."""
    database.execute("BEGIN")
    with contextlib.closing(sqlite3.connect(":memory:")) as copy:
        if is_older := format_of(database) < VERSION:
            database.backup(copy)
            migrate(copy)
        yield copy if is_older else database


def migrate(database: sqlite3.Connection) -> None:
    """Rewrite a project's file of format 1 or 2 as format 3, within the caller's transaction."""
    stored = {name: json.loads(value) for name, value in database.execute("SELECT * FROM settings")}
    if format_of(database) == 1:
        stored = {"decision": None} | {name: upgraded(value) for name, value in stored.items()}
        reserved = _first_reserve(stored["settings"], [row for (row,) in database.execute("SELECT row FROM known")])
        database.execute(
            "CREATE TABLE runs (start INTEGER PRIMARY KEY, n_rows INTEGER NOT NULL, reserved BLOB NOT NULL)"
        )
        database.execute("INSERT INTO runs VALUES (0, ?, ?)", (len(reserved), np.packbits(reserved).tobytes()))
    # False was the default then, so it does not stand for a choice.
    stored["keep_directions"] = stored.get("keep_directions") or None
    database.executemany("REPLACE INTO settings VALUES (?, ?)", [(name, json.dumps(v)) for name, v in stored.items()])
    database.execute("PRAGMA user_version = 3")


def _first_reserve(settings: dict[str, Any], known: Collection[int]) -> NDArray[np.bool_]:
    """The reserve of a project of format 1, which did not store it, but drew it from the seed at every opening."""
    if settings["predictions_column"] is not None:
        return np.ones(settings["n_rows"], bool)
    return draw_reserve(settings["n_rows"], None, known, settings["reserve"], settings["seed"])


def completed(pools: list[Pool], table: ParquetRowStore) -> list[Pool]:
    """The runs of a project's pool, with what an earlier format did not store of its columns and groups."""
    encoder = pools[0].encoder
    if encoder.traits is None:
        encoder = replace(encoder, traits=protected_traits(table.take(sample_rows(len(table), _TRAIT_ROWS))))
    ids = tuple(name for name, reason in encoder.unused.items() if reason == PERSON)
    if encoder.person is None and (ids or pools[-1].people is not None):  # Without an id, people were found as copies.
        encoder = replace(encoder, person=ids or tuple(name for name in encoder.columns if name not in encoder.unused))
    return [replace(pool, encoder=encoder) for pool in _with_partly_blank_groups(pools, table)]


def _with_partly_blank_groups(pools: list[Pool], table: ParquetRowStore) -> list[Pool]:
    """Formats 1 and 2 stored a row as of no group if any sensitive column was blank. Give such rows their groups."""
    grouping, groups = pools[0].grouping, [pool.groups for pool in pools]
    if grouping is None or len(grouping.columns) == 1 or not any((each == NO_GROUP).any() for each in groups):
        return pools
    codes = np.concatenate(groups)
    values = table.take(rows := np.flatnonzero(codes == NO_GROUP), list(grouping.columns))
    grouping = grouping.extended(values)
    codes[rows] = grouping.codes(values)
    parts = np.split(codes, np.cumsum(list(map(len, pools)))[:-1])
    return [replace(pool, grouping=grouping, groups=part) for pool, part in zip(pools, parts, strict=True)]
