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
from fairpick.data.encoder import DROPPED, RESTATED, SENSITIVE, Encoder
from fairpick.data.frames import as_frame, coded_columns, column_name, has_names, index_of
from fairpick.data.groups import NO_GROUP, Grouping, count_by_group, notify_ungrouped
from fairpick.data.sensitive import restating_columns, sensitive_frame, sensitive_values
from fairpick.data.sparse import copies_of, is_sparse, sparse_frame
from fairpick.errors import FairpickError, notify

Rows = NDArray[np.intp]

_BLOCK_CELLS = 4_000_000  # a block, made dense, stays near 32 MB
_WIDE_BLOCK_ROWS = 16_384
_RAW_ROWS = 200_000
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
        values = (
            None if sensitive is None else sensitive_frame(frame, sensitive, index_of(table), sensitive_at_prediction)
        )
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
        return count_by_group(self.groups, self.n_groups)

    def require_dense(self, what: str) -> None:
        """Refuse a pool of very many sparse features, on behalf of ``what``."""
        self.encoded.require_dense(what)

    def take(self, rows: ArrayLike) -> Block:
        """The given rows, in the given order."""
        return self.encoded[np.asarray(rows, np.intp)]

    def column(self, name: str) -> pl.Series:
        """One column of every row, as the user gave it."""
        parts = np.array_split(np.arange(len(self)), len(self) // _RAW_ROWS + 1)
        return pl.concat(self.raw(rows)[name] for rows in parts)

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
    for option, example in ((roles, "roles={'zip': 'category'}"), (bands, "bands={'age': [25, 45, 65]}")):
        if option is not None and not isinstance(option, Mapping):
            raise FairpickError(f"Expected a dict by column, such as {example}; got {option!r}.")
    unused = {column_name(sample.columns, name): DROPPED for name in as_list(drop)}
    given = {column_name(sample.columns, name): role for name, role in (roles or {}).items()}
    if encoding.get("transformer") is None:
        given = {name: "category" for name in coded_columns(encoding.get("table")) if name in sample.columns} | given
    grouping, groups = None, np.full(n_rows, NO_GROUP, np.int16)
    if sensitive is not None:
        grouping = Grouping.fit(sensitive, bands)
        grouping.require_several()
        groups = grouping.codes(sensitive)
        notify_ungrouped(groups)
        if not sensitive_at_prediction:
            unused |= {name: SENSITIVE for name in sensitive.columns if name in sample.columns}
            others = [name for name in sample.columns if name not in unused and given.get(name) != "id"]
            restating = restating_columns(sample[others], groups[encoder_rows(n_rows, sample.width)])
            if 0 < len(restating) < len(others):
                unused |= dict.fromkeys(restating, RESTATED)
                notify(
                    f"Left out of the features, as restating the sensitive column: {', '.join(map(repr, restating))}."
                )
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
    return [names] if isinstance(names, str | int | np.integer) else [] if names is None else list(names)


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
