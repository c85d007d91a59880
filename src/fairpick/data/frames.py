"""Users' containers (pandas, Polars, NumPy, lists) as Polars, without ever pairing rows wrongly."""

import contextlib
import datetime
import sys
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from fairpick.data.block import MAX_DENSE_WIDTH
from fairpick.data.sparse import is_sparse, sparse_frame
from fairpick.errors import FairpickError
from fairpick.io.names import find_column, usable_name

_STRIP_ROWS = 512  # a strip of 100 columns then takes 400 kB, which fits a processor's cache


def is_pandas(data: Any, kind: str) -> bool:
    """Whether ``data`` is a pandas ``kind``. pandas is no dependency: if it is not loaded, nothing is."""
    return "pandas" in sys.modules and isinstance(data, getattr(sys.modules["pandas"], kind))


def index_of(data: Any) -> Any:
    """The pandas index of ``data``, or None."""
    return data.index if is_pandas(data, "DataFrame") or is_pandas(data, "Series") else None


def has_names(data: Any) -> bool:
    """Whether the columns of ``data`` have names, and not just positions."""
    is_records = isinstance(data, list) and bool(data) and isinstance(data[0], dict)
    is_columns = isinstance(data, dict) and not is_sparse(data)  # SciPy's DOK format is a dict too
    return is_records or is_columns or isinstance(data, pl.DataFrame | pl.LazyFrame) or is_pandas(data, "DataFrame")


def as_frame(data: Any) -> pl.DataFrame:
    """A table as a Polars frame. Columns without names are called "0", "1", and so on."""
    frame = _converted(data)
    renamed = {name: usable for name in frame.columns if (usable := usable_name(name)) != name}
    return frame.rename(renamed) if renamed else frame


def _converted(data: Any) -> pl.DataFrame:
    if isinstance(data, pl.DataFrame):
        return data
    if isinstance(data, pl.LazyFrame):
        return data.collect()
    if is_sparse(data):
        return sparse_frame(data)
    if is_pandas(data, "DataFrame"):
        names = [str(name) for name in data.columns]
        if sum(type(kind).__name__ == "SparseDtype" for kind in data.dtypes) > MAX_DENSE_WIDTH:
            raise FairpickError(
                "The frame has thousands of sparse columns. Pass them as a matrix: frame.sparse.to_coo()."
            )
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise FairpickError(f"Two columns are called {repeated[0]!r}. Rename or drop one.")
        return pl.DataFrame(
            [_table_column(column, name) for name, (_, column) in zip(names, data.items(), strict=True)]
        )
    if has_names(data):
        if isinstance(data, dict) and not any(isinstance(c, Iterable) and not np.isscalar(c) for c in data.values()):
            data = [data]  # one row
        if isinstance(data, list):
            data = {name: [row.get(name) for row in data] for name in dict.fromkeys(k for row in data for k in row)}
        columns = [_table_column(values, str(name)) for name, values in data.items()]
        if len({len(column) for column in columns}) > 1:
            raise FairpickError("The columns differ in length. Give one value a row in each.")
        return pl.DataFrame(columns)
    array = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
    if array.ndim == 1 and any(isinstance(cell, str) for cell in array[:100]):
        return as_column(array, "0").to_frame()  # texts
    if array.ndim != 2:
        raise FairpickError(
            f"Expected a pandas or Polars frame or a 2-D array, got a {type(data).__name__} of shape {array.shape}."
        )
    if array.dtype.kind in "iuf" and array.dtype.itemsize <= 8 and array.dtype != np.float16:
        return pl.DataFrame({str(i): column for i, column in enumerate(_transposed(array))})
    if array.dtype.kind == "b":
        return pl.from_numpy(array, schema=[str(i) for i in range(array.shape[1])], orient="row")
    return pl.DataFrame([as_column(array[:, i], str(i)) for i in range(array.shape[1])])


def _transposed(array: np.ndarray) -> np.ndarray:
    """A copy with contiguous columns. A strip of rows at a time stays in the cache, which is several times quicker."""
    columns = np.empty(array.shape[::-1], array.dtype.newbyteorder("="))
    for start in range(0, len(array), _STRIP_ROWS):
        columns[:, start : start + _STRIP_ROWS] = array[start : start + _STRIP_ROWS].T
    return columns


def _table_column(values: Any, name: str) -> pl.Series:
    """:func:`as_column`, where a cell may also be a vector of numbers."""
    if isinstance(values, np.ndarray) and values.ndim == 2 and values.dtype.kind in "iuf":
        return pl.Series(name, values.astype(np.float32))
    if isinstance(values, list | tuple) or getattr(getattr(values, "dtype", None), "kind", "") == "O":
        first = next((cell for cell in values if not is_missing(cell)), None)
        if isinstance(first, list | tuple | np.ndarray) and np.asarray(first).dtype.kind in "iuf" and len(first):
            try:
                blank = np.full(len(first), np.nan)
                return pl.Series(name, np.array([blank if is_missing(c) else c for c in values], np.float32))
            except (TypeError, ValueError):
                raise FairpickError(
                    f"Column {name!r} holds lists, so each must be {len(first)} numbers, as its first is. "
                    "Correct the others or drop the column."
                ) from None
    return as_column(values, name)


def as_column(values: Any, name: str = "") -> pl.Series:
    """One value a row as a Polars series. None, NaN and pandas' NA all become missing."""
    name = usable_name(name)
    if isinstance(values, pl.Series):
        return values.rename(name)
    kind = type(getattr(values, "dtype", None)).__name__
    if is_pandas(values, "Series"):
        if kind == "CategoricalDtype":
            categories = as_column(values.cat.categories.to_series(), name)
            return categories.extend_constant(None, 1).gather(values.array.codes.astype(np.int64))
        if kind in ("StringDtype", "ObjectDType"):
            # Most such columns hold only text, perhaps with gaps, and Polars checks that quicker than Python.
            with contextlib.suppress(TypeError, ValueError):
                return pl.Series(name, np.asarray(values.array).tolist(), pl.String)
            with contextlib.suppress(TypeError, ValueError):
                return pl.Series(name, values.to_numpy(object, na_value=None).tolist(), pl.String)
        elif isinstance(values.dtype, np.dtype):
            values = values.to_numpy()
    if kind == "PeriodDtype":
        values = getattr(values, "dt", values).to_timestamp()
    if is_pandas(values, "Series") and not (isinstance(values.dtype, np.dtype) and values.dtype.kind in "iufbMm"):
        values = values.astype(object).to_numpy(dtype=object, na_value=None)
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim != 1:
        raise FairpickError(f"Expected one value a row{f' for {name!r}' if name else ''}, got shape {array.shape}.")
    if array.dtype.kind in "Mm":
        return pl.Series(name, array.astype(f"{array.dtype.kind}8[us]"))
    if array.dtype.kind in "iufb":
        return pl.Series(name, array)
    cells = array.tolist()
    kinds = set(map(type, cells)) - {type(None)}
    if kinds != {str}:
        cells = [None if is_missing(cell) else plain_value(cell) for cell in cells]
        kinds = set(map(type, cells)) - {type(None)}
        if kinds == {bool} or (kinds and kinds <= {int, float}) or kinds in ({datetime.date}, {datetime.datetime}):
            return pl.Series(name, cells, strict=False)
        cells = [None if cell is None else str(cell) for cell in cells]
    return pl.Series(name, cells, dtype=pl.String)


def coded_columns(data: Any) -> list[str]:
    """The columns of a pandas frame that hold numbers, yet are declared to be categories without an order."""
    kinds = data.dtypes.items() if is_pandas(data, "DataFrame") else ()
    unordered = ((name, kind) for name, kind in kinds if not getattr(kind, "ordered", True))
    return [usable_name(str(name)) for name, kind in unordered if kind.categories.dtype.kind in "iuf"]


def plain_value(cell: Any) -> Any:
    """A NumPy scalar as its Python value."""
    return cell.item() if isinstance(cell, np.generic) else cell


def is_missing(cell: Any) -> bool:
    """Whether a Python value stands for no value."""
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(cell, float | np.floating) and bool(np.isnan(cell))


def aligned(values: Any, index: Any, what: str, *, partial: bool = False) -> Any:
    """``values`` in the order of ``index``, where both come from pandas; otherwise as they are.

    With ``partial``, rows that ``values`` leaves out become missing.
    """
    own = index_of(values)
    if own is None or index is None or own.equals(index):
        return values
    if own.is_unique and index.is_unique and own.isin(index).all() and (partial or len(own) == len(index)):
        return values.astype(object).reindex(index) if partial else values.reindex(index)
    raise FairpickError(
        f"The index of {what} does not match that of the rows. Give it the same index, "
        "or pass .to_numpy() to pair them by position."
    )


def one_a_row(values: Any, what: str, n_rows: int, index: Any, *, partial: bool = False) -> pl.Series:
    """The values of the option ``what`` as a column of that name, :func:`aligned` with the rows and as long."""
    if len(column := as_column(aligned(values, index, what, partial=partial), what)) != n_rows:
        raise FairpickError(f"{what} has {len(column):,} values for {n_rows:,} rows. Give one a row.")
    return column


def with_column(frame: pl.DataFrame, column: pl.Series) -> tuple[pl.DataFrame, str]:
    """The frame with one more column, and the name that this takes in order to replace no other."""
    name = column.name.replace("_", " ")
    while name in frame.columns:
        name += "_"
    return frame.with_columns(column.alias(name)), name


def column_name(columns: list[str], wanted: Any) -> str:
    """The column that a user means, by name or by position."""
    if getattr(wanted, "shape", ()):
        raise FairpickError(f"Expected the name of a column, got a {type(wanted).__name__} of values.")
    is_position = isinstance(wanted, int | np.integer) and -len(columns) <= wanted < len(columns)
    return columns[wanted] if is_position and str(wanted) not in columns else find_column(columns, str(wanted))
