"""Which columns are sensitive: named, given as values, named for a protected trait, or restating the group."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.cells import as_keys
from fairpick.data.frames import aligned, as_column, as_frame, column_name, has_names, is_pandas
from fairpick.data.groups import NO_GROUP, Grouping
from fairpick.errors import FairpickError

_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+")
# A trait anywhere in the name, but one of its values only as the whole name: white_cells is a blood count.
_PROTECTED = re.compile(
    r"\b(races?|racial|sex|sexe|sexo|geschlecht|género|disabled|handicap(ped)?)\b|gender|ethnic|religio|disabilit"
    r"|性别|性別|民族|^(is )?(female|male|woman|man|black|white|nonwhite|asian|hispanic|latino)$"
)

_ROWS_A_CODE = 200
_LEAST_CHANGES = 10  # by chance: with fewer, any column may seem to follow the codes
_ROWS_A_GROUP = 15
_FEW_VALUES = 20
_LEAST_PURITY = 0.95  # a few may hold a title such as Dr
_SLACK = 0.15  # of the changes that chance would give


def sensitive_frame(frame: pl.DataFrame, sensitive: Any, index: Any, at_prediction: bool) -> pl.DataFrame:
    """The sensitive columns, whether they were named or given as values."""
    if (given := _names(frame, sensitive)) is not None:
        if not given:
            raise FairpickError("sensitive is an empty list. Name a column, or leave it out.")
        return frame[list(dict.fromkeys(column_name(frame.columns, name) for name in given))]
    values = sensitive_values(aligned(sensitive, index, "sensitive"))
    if values.height != frame.height:
        raise FairpickError(f"sensitive has {values.height:,} values, but the pool has {frame.height:,} rows.")
    # Values that were copied from a column of the pool, or derived from it and so bear its name, make that column
    # sensitive, or it would leak in as a feature. But a model must not look for derived values in that column.
    derived = {name: f"sensitive {name}" for name in values.columns if at_prediction and name in frame.columns}
    names = [_twin(frame, column) or derived.get(column.name, column.name) for column in values.iter_columns()]
    return pl.DataFrame(dict(zip(names, values.iter_columns(), strict=True)))


def _names(frame: pl.DataFrame, sensitive: Any) -> list[Any] | None:
    """The columns that ``sensitive`` names, or None if it holds values."""
    if isinstance(sensitive, set | pl.Expr):
        raise FairpickError("Give sensitive as a column's name, a list of names, or one value a row.")
    if isinstance(sensitive, str | int | np.integer):
        return [sensitive]
    is_list = isinstance(sensitive, list | tuple)
    if (
        not is_list
        and not is_pandas(sensitive, "Index")
        and not (isinstance(sensitive, np.ndarray) and sensitive.ndim == 1)
    ):
        return None
    is_few = len(sensitive) < min(frame.height, frame.width + 1)
    return (
        list(sensitive)
        if (is_list and is_few) or all(isinstance(n, str) and n in frame.columns for n in sensitive)
        else None
    )


def sensitive_values(sensitive: Any) -> pl.DataFrame:
    """One sensitive value a row, or several, as a frame."""
    if has_names(sensitive):
        return as_frame(sensitive)
    is_series = isinstance(sensitive, pl.Series) or is_pandas(sensitive, "Series")
    if is_series or np.asarray(sensitive, dtype=object if isinstance(sensitive, list) else None).ndim < 2:
        return as_column(sensitive, str(getattr(sensitive, "name", None) or "sensitive")).to_frame()
    return as_frame(sensitive).rename(lambda name: f"sensitive {name}")


def _twin(frame: pl.DataFrame, values: pl.Series) -> str | None:
    head = as_keys(values.head(100))
    for column in frame.iter_columns():
        if not _is_scalar(column) or not as_keys(column.head(100)).equals(head):
            continue
        if as_keys(column).equals(as_keys(values)):
            return column.name
    return None


def protected_columns(names: Iterable[str]) -> list[str]:
    """Those of ``names`` that are named for race, ethnicity, sex, gender, religion or disability."""
    return [name for name in names if _PROTECTED.search(_WORD_BREAK.sub(" ", name).casefold().strip())]


def _is_scalar(column: pl.Series) -> bool:
    return not column.dtype.is_nested() and column.dtype not in (pl.Object, pl.Binary)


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

    samples = ((column, _comparable(column.gather(rows))) for column in frame if _is_scalar(column))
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
    return len(np.unique(groups)) == n_groups == pl.DataFrame({"group": groups, "value": values}).n_unique()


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
