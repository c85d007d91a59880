"""A user's own scikit-learn transformer as the encoding of a whole table."""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.cells import as_keys
from fairpick.data.encoding.columns import read_numbers
from fairpick.data.encoding.pipelines import first_step, reads_one_text, seeded, selects_by_pandas_type
from fairpick.data.frames import as_column, as_frame, has_names, is_pandas
from fairpick.data.sparse import MATRIX, is_sparse, matrix_of
from fairpick.errors import FairpickError, notify
from fairpick.io.names import usable_name

_NAME = "transformer"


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
    categories : dict
        The pool's categories, in their order, of each pandas categorical and Polars ``Enum`` that is read.
    ordered : tuple of str
        Those whose order is a ranking.
    """

    container: str
    names: tuple[str, ...]
    types: dict[str, str]
    numeric: tuple[str, ...]
    categories: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    ordered: tuple[str, ...] = ()

    @classmethod
    def of(cls, table: Any, frame: pl.DataFrame, hidden: Collection[str], transformer: Any) -> "Layout":
        container = "polars" if table is None or has_names(table) else "sparse" if is_sparse(table) else "array"
        types, categories, ordered = {}, {}, []
        if is_pandas(table, "DataFrame"):
            container = "pandas"
            for name, kind in zip((usable_name(str(name)) for name in table.columns), table.dtypes, strict=True):
                types[name] = str(kind)
                if types[name] == "category":
                    categories[name] = _storable(as_column(kind.categories.to_series()))
                    ordered += [name] * bool(kind.ordered)
        elif container == "polars":
            container = "pandas" if selects_by_pandas_type(transformer) else container
            categories = {
                name: tuple(kind.categories) for name, kind in frame.schema.items() if isinstance(kind, pl.Enum)
            }
            ordered = list(categories)
            types = {name: "Categorical" for name, kind in frame.schema.items() if kind == pl.Categorical}
        read = {name: types.get(name, "") for name in frame.columns if name not in hidden}
        if reads_one_text(transformer):
            container = "texts"
            if len(read) != 1:
                raise FairpickError(
                    f"{type(first_step(transformer)).__name__} reads one column of text, and the pool has {len(read)} "
                    "columns. Drop the others, or name the column in a ColumnTransformer."
                )
        numeric = tuple(name for name in read if frame[name].dtype.is_numeric())
        return cls(container, tuple(frame.columns), read, numeric, categories, tuple(ordered)).without(hidden)

    def without(self, names: Collection[str]) -> "Layout":
        """This layout, with more columns unread."""
        types = {name: kind for name, kind in self.types.items() if name not in names}
        return replace(self, types=types, categories={n: levels for n, levels in self.categories.items() if n in types})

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

        return pd.DataFrame({column.name: self._in_pandas(column) for column in columns})

    def _typed(self, column: pl.Series) -> pl.Series:
        name = column.name
        if name in self.numeric and not column.dtype.is_numeric():
            column = pl.Series(name, read_numbers(column))
        if self.container != "polars":
            return column
        if name in self.categories:
            levels = self.categories[name]
            return pl.Series(name, [*levels, None], pl.Enum(levels)).gather(self._codes(column))
        return column.cast(pl.String).cast(pl.Categorical) if self.types[name] == "Categorical" else column

    def _in_pandas(self, column: pl.Series) -> Any:
        import pandas as pd

        name = column.name
        if name in self.categories:
            return pd.Categorical.from_codes(self._codes(column), list(self.categories[name]), name in self.ordered)
        values = pd.Series(column.to_numpy())
        # Imputers look for NaN, not None.
        values = values.where(values.notna(), np.nan) if values.dtype == object else values
        kind = self.types.get(name)
        return values.astype(kind) if kind in ("category", "object", "string") else values

    def _codes(self, column: pl.Series) -> NDArray[np.int64]:
        """Each cell's place among the pool's categories, by its very spelling or else by its key; −1 if it has none."""
        levels = pl.Series(self.categories[column.name], strict=False)
        codes = np.full(len(column), -1, np.int64)
        for spell in (as_keys, lambda cells: cells.cast(pl.String)):
            places = {text: place for place, text in enumerate(spell(levels)) if text or spell is not as_keys}
            found = spell(column).replace_strict(places, default=-1, return_dtype=pl.Int64).to_numpy()
            codes = np.where(found < 0, codes, found)
        if ((codes < 0) & (as_keys(column).fill_null("") != "").to_numpy()).any():
            notify(
                f"Column {column.name!r} has a category that the pool did not: the transformer gets a missing value."
            )
        return codes


def _storable(levels: pl.Series) -> tuple[Any, ...]:
    return tuple(levels.cast(pl.String) if levels.dtype.is_temporal() else levels)


@dataclass(frozen=True, eq=False)
class Transformed:
    """The transformer's output as it is, but that a missing value is the pool's mean, or 0 in a sparse output.

    Of the ``width`` columns of a sparse output, only those ``used`` on the pool are kept: hashing makes a million.
    An output column of named categories, as skrub leaves for boosters, becomes a feature for each of its ``levels``.
    """

    name: ClassVar[str] = _NAME
    transformer: Any
    layout: Layout
    width: int
    used: NDArray[np.intp]
    names: tuple[str, ...]
    means: NDArray[np.float32] | None
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @classmethod
    def fit(cls, transformer: Any, table: Any, frame: pl.DataFrame, hidden: Collection[str]) -> "Transformed":
        """Fit a copy on ``frame``, a sample of the user's ``table``. No label is known yet, and none is used."""
        if isinstance(transformer, type) or not all(hasattr(transformer, name) for name in ("transform", "get_params")):
            raise FairpickError(f"transformer must be a scikit-learn transformer or pipeline, got {transformer!r}.")
        layout = Layout.of(table, frame, hidden, transformer)
        advice = (
            "It is fitted without labels, and sensitive and dropped columns reach it as zeros. So do identifiers, "
            "unless use= names them."
        )
        with _named_faults("cannot be fitted on the pool", advice):
            transformer = seeded(transformer, 0)
            fit = getattr(transformer, "fit_transform", transformer.transform)  # a frozen one needs no fit
            table = fit(layout.table(frame[list(layout.types)]))
            levels = _levels(table)
            output = _as_features(table := _one_hot(table, levels))
        if layout.container != "sparse":
            layout = layout.without(_ignored(first_step(transformer), layout.names))
        used = np.unique(output.indices) if is_sparse(output) else np.arange(output.shape[1])
        try:
            names = tuple(map(str, np.asarray(table.columns if levels else transformer.get_feature_names_out())[used]))
        except (AttributeError, ValueError):
            names = tuple(f"{_NAME} {position}" for position in used)
        means = None if is_sparse(output) else np.ma.masked_invalid(output).mean(axis=0).filled(0)
        return cls(transformer, layout, output.shape[1], used, names, means, levels)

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
            output: Any = np.zeros((0, self.width), np.float32)
            if frame.height:
                output = _as_features(_one_hot(self.transformer.transform(self.layout.table(frame)), self.levels))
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


def _levels(output: Any) -> dict[str, tuple[str, ...]]:
    kinds = enumerate(getattr(output, "dtypes", ()))
    places = [place for place, kind in kinds if str(kind).lower().startswith(("categor", "enum"))]
    named = [column for column in as_frame(output)[:, places] if not column.dtype.is_numeric()] if places else []
    return {column.name: tuple(column.cast(pl.String).drop_nulls().unique().sort()) for column in named}


def _one_hot(output: Any, levels: dict[str, tuple[str, ...]]) -> Any:
    if not levels:
        return output
    frame, features = as_frame(output), []
    for column in frame:
        if column.name in levels:
            text = column.cast(pl.String)
            features += [text.eq_missing(level).rename(f"{column.name} = {level}") for level in levels[column.name]]
        else:
            features.append(column)
    return pl.DataFrame(features).cast(pl.Float32)


def _as_features(output: Any) -> Any:
    return output.tocsr().astype(np.float32) if is_sparse(output) else np.asarray(output, np.float32)


def _ignored(step: Any, names: tuple[str, ...]) -> set[str]:
    """The columns that a fitted ``ColumnTransformer`` leaves out: new rows need not have them."""
    for name, action, columns in step.transformers_ if hasattr(step, "named_transformers_") else ():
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
