"""A user's own scikit-learn transformer as the encoding of a whole table."""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.columns import read_numbers
from fairpick.data.frames import has_names, is_pandas
from fairpick.data.pipelines import first_step, reads_one_text, seeded, selects_by_pandas_type
from fairpick.data.plain import storable
from fairpick.data.sparse import MATRIX, is_sparse, matrix_of
from fairpick.errors import FairpickError

_NAME = "transformer"


@storable("transformer input")
@dataclass(frozen=True, eq=False)
class Layout:
    """The table that a transformer is handed: the pool's own kind, with every column in its place.

    Attributes
    ----------
    container : {"pandas", "polars", "array", "sparse", "texts"}
    names : tuple of str
    types : dict
        The type in the pool of each column that is read. All others are handed over as zeros, so that no sensitive
        column leaks in, and the positions and names by which a pipeline picks columns still hold.
    numeric : tuple of str
        Those that hold numbers.
    """

    container: str
    names: tuple[str, ...]
    types: dict[str, str]
    numeric: tuple[str, ...]

    @classmethod
    def of(cls, table: Any, frame: pl.DataFrame, hidden: Collection[str], transformer: Any) -> "Layout":
        container = "polars" if table is None or has_names(table) else "sparse" if is_sparse(table) else "array"
        types = {}
        if is_pandas(table, "DataFrame"):
            container, types = "pandas", {str(name): str(kind) for name, kind in table.dtypes.items()}
        elif container == "polars" and selects_by_pandas_type(transformer):
            container = "pandas"
        read = {name: types.get(name, "") for name in frame.columns if name not in hidden}
        if reads_one_text(transformer):
            container = "texts"
            if len(read) != 1:
                raise FairpickError(
                    f"{type(first_step(transformer)).__name__} reads one column of text, and the pool has {len(read)} "
                    "columns. Drop the others, or name the column in a ColumnTransformer."
                )
        return cls(container, tuple(frame.columns), read, tuple(n for n in read if frame[n].dtype.is_numeric()))

    def table(self, frame: pl.DataFrame) -> Any:
        if self.container == "texts":
            return frame.to_series().cast(pl.String).fill_null("").to_list()
        if self.container == "sparse":
            matrix = matrix_of(frame[MATRIX])
            matrix.data[np.isin(matrix.indices, [int(n) for n in self.names if n not in self.types])] = 0
            return matrix
        zeros = pl.zeros(frame.height, pl.Float64, eager=True)
        columns = [self._typed(frame[name]) if name in self.types else zeros.rename(name) for name in self.names]
        if self.container == "polars":
            return pl.DataFrame(columns)
        if self.container == "array":
            return np.column_stack([column.to_numpy() for column in columns])
        import pandas as pd

        return pd.DataFrame({column.name: self._in_pandas(pd.Series(column.to_numpy()), column) for column in columns})

    def _typed(self, column: pl.Series) -> pl.Series:
        is_misread = column.name in self.numeric and not column.dtype.is_numeric()
        return pl.Series(column.name, read_numbers(column)) if is_misread else column

    def _in_pandas(self, values: Any, column: pl.Series) -> Any:
        # Imputers look for NaN, not None.
        values = values.where(values.notna(), np.nan) if values.dtype == object else values
        kind = self.types.get(column.name)
        return values.astype(kind) if kind in ("category", "object", "string") else values


@storable("transformed")
@dataclass(frozen=True, eq=False)
class Transformed:
    """The transformer's output as it is, but that a missing value is the pool's mean, or 0 in a sparse output.

    Of the ``width`` columns of a sparse output, only those ``used`` on the pool are kept: hashing makes a million.
    """

    name: ClassVar[str] = _NAME
    transformer: Any
    layout: Layout
    width: int
    used: NDArray[np.intp]
    names: tuple[str, ...]
    means: NDArray[np.float32] | None

    @classmethod
    def fit(cls, transformer: Any, table: Any, frame: pl.DataFrame, hidden: Collection[str]) -> "Transformed":
        """Fit a copy on ``frame``, a sample of the user's ``table``. No label is known yet, and none is used."""
        if isinstance(transformer, type) or not all(hasattr(transformer, name) for name in ("transform", "get_params")):
            raise FairpickError(f"transformer must be a scikit-learn transformer or pipeline, got {transformer!r}.")
        layout = Layout.of(table, frame, hidden, transformer)
        advice = "It is fitted without labels, and sensitive and dropped columns reach it as zeros."
        with _named_faults("cannot be fitted on the pool", advice):
            transformer = seeded(transformer, 0)
            output = _as_features(transformer.fit_transform(layout.table(frame[list(layout.types)])))
        if layout.container != "sparse":
            ignored = _ignored(first_step(transformer), layout.names)
            layout = replace(layout, types={name: kind for name, kind in layout.types.items() if name not in ignored})
        used = np.unique(output.indices) if is_sparse(output) else np.arange(output.shape[1])
        try:
            names = tuple(map(str, np.asarray(transformer.get_feature_names_out())[used]))
        except (AttributeError, ValueError):
            names = tuple(f"{_NAME} {position}" for position in used)
        means = None if is_sparse(output) else np.ma.masked_invalid(output).mean(axis=0).filled(0)
        return cls(transformer, layout, output.shape[1], used, names, means)

    @property
    def part(self) -> str:
        return "sparse" if self.means is None else "numbers"

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.layout.types)

    @property
    def numeric(self) -> tuple[str, ...]:
        return self.layout.numeric

    @property
    def features(self) -> list[str]:
        return list(self.names)

    def encode(self, frame: pl.DataFrame) -> Any:
        with _named_faults("failed on these rows", "Check that their columns are like the pool's."):
            empty: Any = np.zeros((0, self.width), np.float32)
            output = _as_features(self.transformer.transform(self.layout.table(frame))) if frame.height else empty
            if output.shape != (frame.height, self.width):
                raise ValueError(f"it gave the shape {output.shape} for {(frame.height, self.width)}")
        if self.means is not None:
            output = output.toarray() if is_sparse(output) else output
            return np.where(np.isfinite(output), output, self.means)
        from scipy.sparse import csr_array

        output = csr_array(output)[:, self.used]
        np.nan_to_num(output.data, copy=False, posinf=0, neginf=0)
        return output

    def describe(self) -> str:
        return f"read by the transformer ({len(self.names):,} features in all)"


def _as_features(output: Any) -> Any:
    return output.tocsr().astype(np.float32) if is_sparse(output) else np.asarray(output, np.float32)


def _ignored(step: Any, names: tuple[str, ...]) -> set[str]:
    """The columns that a fitted ``ColumnTransformer`` leaves out: new rows need not have them."""
    for name, action, columns in getattr(step, "transformers_", ()):
        if name == "remainder" and isinstance(action, str) and action == "drop":
            if np.asarray(columns).dtype == bool:
                columns = np.flatnonzero(columns)
            return {column if isinstance(column, str) else names[column] for column in columns}
    return set()


@contextlib.contextmanager
def _named_faults(problem: str, advice: str) -> Iterator[None]:
    try:
        yield
    except FairpickError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise FairpickError(f"The transformer {problem}: {str(error).rstrip('.')}. {advice}") from error
