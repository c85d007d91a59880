"""What a project of an earlier format lacks, or meant otherwise. Its record of events is the same in all formats."""

import json
import sqlite3
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.groups import NO_GROUP
from fairpick.data.pool import Pool
from fairpick.data.reserve import draw_reserve
from fairpick.data.storage import ParquetRowStore
from fairpick.migrations.records import upgraded


def migrate(database: sqlite3.Connection) -> None:
    """Rewrite a project's file of format 1 or 2 as format 3, within the caller's transaction."""
    stored = {name: json.loads(value) for name, value in database.execute("SELECT * FROM settings")}
    if database.execute("PRAGMA user_version").fetchone()[0] == 1:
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


def with_partly_blank_groups(pools: list[Pool], table: ParquetRowStore) -> list[Pool]:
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
