"""The pool: every row that could be labelled, encoded once and handed out in blocks."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from fairpick.data.block import Block
from fairpick.data.cells import as_keys
from fairpick.data.encoder import DROPPED, SENSITIVE, Encoder
from fairpick.data.frames import aligned, as_column, as_frame, column_name, has_names, index_of, is_pandas
from fairpick.data.groups import NO_GROUP, Grouping, notify_ungrouped
from fairpick.data.sparse import copies_of, is_sparse, sparse_frame
from fairpick.errors import FairpickError

Rows = NDArray[np.intp]

_BLOCK_CELLS = 4_000_000  # a block, made dense, stays near 32 MB
_WIDE_BLOCK_ROWS = 16_384
_ENCODER_ROWS = 200_000
_ENCODER_CELLS = 20_000_000


@dataclass(eq=False)
class Pool:
    """Encoded rows and their groups. Everything reaches the rows through :meth:`take` and :meth:`map`.

    Attributes
    ----------
    encoder : Encoder
    grouping : Grouping or None
        None if no sensitive column was named.
    groups : int16 array of shape (rows,)
        Each row's group, or ``NO_GROUP``.
    encoded : Block
    raw : callable
        Positions to the rows as the user gave them, in a Polars frame.
    sensitive_at_prediction : bool
        Whether models may read the sensitive columns.
    """

    encoder: Encoder
    grouping: Grouping | None
    groups: NDArray[np.int16]
    encoded: Block
    raw: Callable[[Rows], pl.DataFrame]
    sensitive_at_prediction: bool = False
    is_local: ClassVar[bool] = True  # only then may it be sent to other processes

    @classmethod
    def from_table(
        cls,
        table: Any,
        *,
        sensitive: Any = None,
        bands: Mapping[str, Sequence[float]] | None = None,
        drop: Sequence[Any] = (),
        roles: Mapping[Any, Any] | None = None,
        sensitive_at_prediction: bool = False,
        text_encoder: str | os.PathLike[str] | None = None,
        transformer: Any = None,
    ) -> "Pool":
        """Encode a table that is in memory. The options are those of ``ActiveLearner``."""
        frame = (
            _sparse_pool(table, sensitive, [*as_list(drop), *(roles or ())]) if is_sparse(table) else as_frame(table)
        )
        if frame.is_empty():
            raise FairpickError("The pool has no rows.")
        values = None if sensitive is None else _sensitive_frame(frame, sensitive, index_of(table))
        sample = encoder_rows(*frame.shape)
        encoder, grouping, groups = fit_reading(
            frame if len(sample) == frame.height else frame[sample],
            values,
            frame.height,
            bands=bands,
            drop=drop,
            roles=roles,
            sensitive_at_prediction=sensitive_at_prediction,
            named=has_names(table),
            text_encoder=text_encoder,
            transformer=transformer,
            table=table,
        )
        return cls(encoder, grouping, groups, encoder.encode(frame), frame.__getitem__, sensitive_at_prediction)

    def __len__(self) -> int:
        return len(self.groups)

    @property
    def width(self) -> int:
        return len(self.encoder.features)

    @property
    def block_rows(self) -> int:
        """How many rows a block of :meth:`map` has. A wide one is never made dense, so its width does not count."""
        return _WIDE_BLOCK_ROWS if self.encoded.is_wide else max(256, _BLOCK_CELLS // self.width)

    @property
    def n_groups(self) -> int:
        return len(self.grouping or ())

    @cached_property
    def group_sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.groups + 1, minlength=self.n_groups + 1)[1:]

    def require_dense(self, what: str) -> None:
        """Refuse a pool of very many sparse features, on behalf of ``what``."""
        self.encoded.require_dense(what)

    def take(self, rows: ArrayLike) -> Block:
        """The given rows, in the given order."""
        return self.encoded[np.asarray(rows, np.intp)]

    def map(self, function: Callable[..., Any], *per_row: NDArray[Any]) -> list[Any]:
        """``function(block, *slices of per_row)`` for each block in order. It may run on another machine."""
        return map_blocks(function, self.block_rows, per_row, self.encoded)

    def apply(self, function: Callable[..., NDArray[Any]], *per_row: NDArray[Any]) -> NDArray[Any]:
        """:meth:`map` for a function that returns a value for each row: all the values, joined."""
        return np.concatenate(self.map(function, *per_row))

    def sample(self, size: int) -> Rows:
        """At most ``size`` positions that stand for the whole pool, the same on every call."""
        return sample_rows(len(self), size)


def map_blocks(function: Callable[..., Any], step: int, per_row: Sequence[NDArray[Any]], rows: Block) -> list[Any]:
    """``function`` on each run of ``step`` rows."""
    parts = (slice(start, start + step) for start in range(0, len(rows), step))
    return [function(rows[part], *(values[part] for values in per_row)) for part in parts]


def fit_reading(
    sample: pl.DataFrame,
    sensitive: pl.DataFrame | None,
    n_rows: int,
    *,
    bands: Mapping[str, Sequence[float]] | None = None,
    drop: Sequence[Any] = (),
    roles: Mapping[Any, Any] | None = None,
    sensitive_at_prediction: bool = False,
    named: bool = True,
    **encoding: Any,
) -> tuple[Encoder, Grouping | None, NDArray[np.int16]]:
    """How a pool is read, and each row's group, from a sample of its rows and the whole of its sensitive columns.

    ``encoding`` goes to ``Encoder.fit``.
    """
    unused = {column_name(sample.columns, name): DROPPED for name in as_list(drop)}
    given = {column_name(sample.columns, name): role for name, role in (roles or {}).items()}
    grouping, groups = None, np.full(n_rows, NO_GROUP, np.int16)
    if sensitive is not None:
        grouping = Grouping.fit(sensitive, bands)
        grouping.require_several()
        groups = grouping.codes(sensitive)
        notify_ungrouped(groups)
        if not sensitive_at_prediction:
            unused |= {name: SENSITIVE for name in sensitive.columns if name in sample.columns}
    elif sensitive_at_prediction or bands:
        raise FairpickError("bands and sensitive_at_prediction concern the sensitive columns: name them in sensitive.")
    return Encoder.fit(sample, unused, given, named, **encoding), grouping, groups


def encoder_rows(n_rows: int, n_columns: int) -> Rows:
    """The rows that the encoding is fitted on."""
    return sample_rows(n_rows, min(_ENCODER_ROWS, max(10_000, _ENCODER_CELLS // n_columns)))


def sample_rows(total: int, size: int) -> Rows:
    """All of ``total`` positions, or a fixed random ``size`` of them, in order."""
    if total <= size:
        return np.arange(total)
    return np.sort(np.random.default_rng(0).choice(total, size, replace=False, shuffle=False))


def as_list(names: Any) -> list[Any]:
    return [names] if isinstance(names, str | int | np.integer) else list(names)


def _sparse_pool(matrix: Any, sensitive: Any, others: list[Any]) -> pl.DataFrame:
    """A sparse pool as a frame. Each column that the options name, or that ``sensitive`` copies, stands apart."""
    is_several = isinstance(sensitive, list | tuple) and len(sensitive) != matrix.shape[0]
    if is_several or isinstance(sensitive, str | int | np.integer):
        others = others + as_list(sensitive)
    elif sensitive is not None:
        others = others + [position for values in sensitive_values(sensitive) for position in copies_of(matrix, values)]
    if wrong := [name for name in others if not str(name).isdecimal()]:
        raise FairpickError(f"The columns of a sparse matrix are named by their positions from 0; got {wrong[0]!r}.")
    return sparse_frame(matrix, set(map(int, others)))


def _sensitive_frame(frame: pl.DataFrame, sensitive: Any, index: Any) -> pl.DataFrame:
    """The sensitive columns, whether they were named or given as values."""
    is_names = isinstance(sensitive, list | tuple) and (
        len(sensitive) < min(frame.height, frame.width + 1) or all(name in frame.columns for name in sensitive)
    )
    if is_names or isinstance(sensitive, str | int | np.integer):
        names = list(dict.fromkeys(column_name(frame.columns, name) for name in as_list(sensitive)))
        if not names:
            raise FairpickError("sensitive is an empty list. Name a column, or leave it out.")
        return frame[names]
    values = sensitive_values(aligned(sensitive, index, "sensitive"))
    if values.height != frame.height:
        raise FairpickError(f"sensitive has {values.height:,} values, but the pool has {frame.height:,} rows.")
    # Values that were copied from a column of the pool make that column sensitive, or it would leak in as a feature.
    names = [_twin(frame, column) or column.name for column in values.iter_columns()]
    return pl.DataFrame(dict(zip(names, values.iter_columns(), strict=True)))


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
        if column.dtype.is_nested() or not as_keys(column.head(100)).equals(head):
            continue
        if as_keys(column).equals(as_keys(values)):
            return column.name
    return None
