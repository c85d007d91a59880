"""Which rows belong to one person. Such rows are not independent, so evidence is counted in people."""

from collections.abc import Callable, Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.cells import MISSING_MARKS

People = NDArray[np.int32]
Scan = Callable[[list[str]], Iterable[pl.DataFrame]]  # the named columns of every row, in parts


def people_by_id(scan: Scan, name: str) -> People | None:
    """A code for each row's value of an id column; None if none repeats. A blank id is a person of its own."""

    def hashed(ids: pl.Series) -> pl.Series:
        text = ids.cast(pl.String).str.strip_chars().str.to_lowercase()
        return text.hash().set(text.is_in(MISSING_MARKS).fill_null(True), None)

    return person_codes(pl.concat(hashed(frame.to_series()) for frame in scan([name])))


def first_rows(people: People) -> NDArray[np.intp]:
    """The position of each person's first row, in order."""
    return np.sort(np.unique(people, return_index=True)[1])


def person_codes(keys: pl.Series) -> People | None:
    """A code for each row's key, or None if none repeats. Codes follow first appearance, not the hash function."""
    rows = keys.to_frame("key").with_row_index("row")
    first = pl.when(pl.col("key").is_null()).then("row").otherwise(pl.col("row").min().over("key"))
    codes = rows.select(first.rank("dense") - 1).to_series().to_numpy().astype(np.int32)
    return None if codes.max() == len(codes) - 1 else codes
