"""Which columns give the group away, as a title gives away the sex."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.cells import as_keys, is_scalar
from fairpick.data.groups import NO_GROUP, Grouping

_ROWS_A_CODE = 200  # enough to place a share within 0.07, for a first test that all rows then confirm
_LEAST_CHANGES = 10  # by chance: with fewer, any column may seem to follow the codes
_ROWS_A_GROUP = 15  # a judgement: with fewer, a column may be constant in each group by chance
_FEW_VALUES = 20  # a judgement: more numbers are a measurement, and fewer may be codes
_LEAST_PURITY = 0.95  # a few may hold a title such as Dr
_SLACK = 0.15  # of the changes that chance would give; a judgement, loose because all rows then confirm it


def restating_columns(frame: pl.DataFrame, groups: NDArray[np.int16], grouping: Grouping) -> list[str]:
    """The columns from which a sensitive value follows, such as a title, or that follow from the group, as a dummy."""
    groups = np.where(np.append(grouping.is_complete, False)[groups], groups, NO_GROUP)
    rows, known = balanced_rows(groups), np.flatnonzero(groups >= 0)
    by_column = [np.unique(values, return_inverse=True)[1][groups] for values in zip(*grouping.groups, strict=True)]
    n_groups = len(np.unique(groups[rows]))

    def restates(column: pl.Series, some: NDArray[np.float64], ignored: list[float]) -> bool:
        is_kept, distinct = ~np.isin(some, ignored), len(np.setdiff1d(some, ignored))
        is_ordered = (column.dtype.is_numeric() or column.dtype.is_temporal()) and distinct > _FEW_VALUES
        # The runs test on a few rows is quick. A column that passes it is then checked on all.
        passed = [codes for codes in by_column if determines(some[is_kept], codes[rows[is_kept]], is_ordered, _SLACK)]
        is_dummy = 1 < distinct <= n_groups and _follows(some[is_kept], groups[rows[is_kept]], n_groups)
        if not passed and not is_dummy:
            return False
        values = _comparable(column.gather(known))
        values, at = values[is_kept := ~np.isin(values, ignored)], known[is_kept]
        return (is_dummy and len(at) >= _ROWS_A_GROUP * n_groups and _follows(values, groups[at], n_groups)) or any(
            determines(values, codes[at], True, 0) if is_ordered else _purity(values, codes[at]) >= _LEAST_PURITY
            for codes in passed
        )

    samples = ((column, _comparable(column.gather(rows))) for column in frame if is_scalar(column))
    return [c.name for c, some in samples if any(restates(c, some, each) for each in _neutral(some, groups[rows]))]


def _comparable(column: pl.Series) -> NDArray[np.float64]:
    """Numbers in their order, other values as hashes, and blanks as infinity."""
    if not (column.dtype.is_numeric() or column.dtype.is_temporal()):
        column = ((keys := as_keys(column)).hash() // 2**12).set(keys == "", None)
    values = column.to_physical() if column.dtype.is_temporal() else column
    return np.nan_to_num(values.cast(pl.Float64).to_numpy(), nan=np.inf, posinf=np.inf)


def _neutral(values: NDArray[np.float64], groups: NDArray[np.int16]) -> Iterator[list[float]]:
    """What may say nothing of the group: no value, blanks, and also the one value that most groups hold."""
    yield []
    if not (is_filled := values < np.inf).all():
        yield [np.inf]
    levels, codes, counts = np.unique(values[is_filled], return_inverse=True, return_counts=True)
    if 2 < len(levels) <= len(values) / 2:
        pairs = np.unique(codes * 2**15 + groups[is_filled])
        widest = np.lexsort((counts, np.bincount(pairs // 2**15)))[-1]
        if counts[widest] <= counts.sum() / 2:
            yield [np.inf, levels[widest]]


def _follows(values: NDArray[np.float64], groups: NDArray[np.int16], n_groups: int) -> bool:
    """Whether each of the groups has one value."""
    _, firsts, places = np.unique(groups, return_index=True, return_inverse=True)
    return len(firsts) == n_groups and bool((values == values[firsts][places]).all())


def _purity(values: NDArray[np.float64], codes: NDArray[Any]) -> float:
    """The proportion of rows whose value goes with one code alone."""
    is_pure = pl.col("code").n_unique().over("value") == 1
    return pl.DataFrame({"value": values, "code": codes}).select(is_pure.mean()).item()


def balanced_rows(codes: NDArray[Any]) -> NDArray[np.intp]:
    """Stratified sample of the codes from 0 up, shuffled: a table sorted by its codes must not seem to hold them."""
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
    proportions = np.bincount(codes[neighbours]) / len(neighbours)
    by_chance = len(neighbours) * (1 - proportions @ proportions)
    changes = np.count_nonzero(codes[neighbours] != codes[neighbours + 1])
    needed = np.count_nonzero(proportions) - 1 if is_ordered else 0
    return bool(by_chance >= _LEAST_CHANGES + 2 * needed and changes <= needed + slack * by_chance)
