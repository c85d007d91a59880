"""Which columns are sensitive: named, given as values, named for a protected trait, or restating the group."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.cells import as_keys
from fairpick.data.frames import aligned, as_column, as_frame, column_name, has_names, is_pandas
from fairpick.data.groups import Grouping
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
_PURE_SHARE = 0.95  # a few may hold a title such as Dr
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
        if not _is_plain(column) or not as_keys(column.head(100)).equals(head):
            continue
        if as_keys(column).equals(as_keys(values)):
            return column.name
    return None


def protected_columns(names: Iterable[str]) -> list[str]:
    """Those of ``names`` that are named for race, ethnicity, sex, gender, religion or disability."""
    return [name for name in names if _PROTECTED.search(_WORD_BREAK.sub(" ", name).casefold().strip())]


def _is_plain(column: pl.Series) -> bool:
    return not column.dtype.is_nested() and column.dtype not in (pl.Object, pl.Binary)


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
