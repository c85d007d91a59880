"""Columns that restate the group, and the runs test that finds them."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.groups import Grouping

_ROWS_A_CODE = 200
_LEAST_CHANGES = 10  # by chance: with fewer, any column may seem to follow the codes
_ROWS_A_GROUP = 15
_FEW_VALUES = 20
_PURE_SHARE = 0.95  # a few may hold a title such as Dr
_SLACK = 0.15  # of the changes that chance would give


def restating_columns(frame: pl.DataFrame, groups: NDArray[np.int16], grouping: Grouping) -> list[str]:
    """The columns from which a sensitive value follows, such as a title, or that follow from the group, as a dummy."""
    rows, known = balanced_rows(groups), np.flatnonzero(groups >= 0)
    by_column = [np.unique(values, return_inverse=True)[1][groups] for values in zip(*grouping.groups, strict=True)]
    n_groups = len(np.unique(groups[rows]))

    def restates(column: pl.Series) -> bool:
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
            return False
        column = column.to_physical() if column.dtype.is_temporal() else column
        some = column.gather(rows)
        is_ordered = column.dtype.is_numeric() and some.n_unique() > _FEW_VALUES
        values = (some if is_ordered else some.cast(pl.String).rank("dense")).to_numpy().astype(np.float64)
        # The runs test on a few rows is quick. A column that passes it is then checked on all.
        for codes in (codes for codes in by_column if determines(values, codes[rows], is_ordered, _SLACK)):
            if is_ordered:
                return determines(column.gather(known).to_numpy().astype(np.float64), codes[known], True, 0)
            if _pure_share(column.gather(known), codes[known]) >= _PURE_SHARE:
                return True
        if len(known) < _ROWS_A_GROUP * n_groups or not 1 < some.n_unique() <= n_groups:
            return False
        return pl.DataFrame({"group": groups[known], "value": column.gather(known)}).n_unique() == n_groups

    return [column.name for column in frame if restates(column)]


def _pure_share(column: pl.Series, codes: NDArray[Any]) -> float:
    """The share of rows whose value goes with one code alone."""
    is_pure = pl.col("code").n_unique().over("value") == 1
    return pl.DataFrame({"value": column, "code": codes}).select(is_pure.mean()).item()


def balanced_rows(codes: NDArray[Any]) -> NDArray[np.intp]:
    """Some rows of each code from 0 up, shuffled: a table that is sorted by its codes must not seem to hold them."""
    rng = np.random.default_rng(0)
    some = [rng.permutation(np.flatnonzero(codes == code))[:_ROWS_A_CODE] for code in np.unique(codes[codes >= 0])]
    return rng.permutation(np.concatenate([np.zeros(0, np.intp), *some]))


def determines(values: NDArray[Any], codes: NDArray[Any], is_ordered: bool, slack: float) -> bool:
    """A runs test: whether, in the order of ``values``, the code changes hardly more often than it must."""
    order = np.argsort(values, kind="stable")
    values, codes = np.nan_to_num(values[order], nan=np.inf), codes[order]
    neighbours = np.flatnonzero(is_ordered | (values[1:] == values[:-1]))
    if len(neighbours) <= len(codes) / 2:
        return False
    shares = np.bincount(codes[neighbours]) / len(neighbours)
    by_chance = len(neighbours) * (1 - shares @ shares)
    changes = np.count_nonzero(codes[neighbours] != codes[neighbours + 1])
    needed = np.count_nonzero(shares) - 1 if is_ordered else 0
    return bool(by_chance >= _LEAST_CHANGES + 2 * needed and changes <= needed + slack * by_chance)
