"""The pool: every row that could be labelled, encoded once and handed out in blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from fairpick.data.block import Block
from fairpick.data.encoding.encoder import Encoder
from fairpick.data.frames import as_frame, index_of
from fairpick.data.groups import Grouping, count_by_group
from fairpick.data.options import ColumnOptions, as_list
from fairpick.data.people import People, first_rows
from fairpick.data.schema import Schema, encoder_rows, fit_schema, sample_rows
from fairpick.data.sensitive import sensitive_frame, sensitive_values
from fairpick.data.sparse import copies_of, is_sparse, sparse_frame
from fairpick.data.weights import NEGLIGIBLE, Weights, kish_terms, relative, resampled
from fairpick.errors import FairpickError

Rows = NDArray[np.intp]

_BLOCK_CELLS = 4_000_000  # a block, made dense, stays near 32 MB
_WIDE_BLOCK_ROWS = 16_384  # a judgement: some tens of megabytes at a few hundred nonzero features a row
_RAW_ROWS = 200_000  # a judgement: tens of megabytes of a usual table at a time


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
    people : int32 array of shape (rows,) or None
        Each row's person, numbered from 0. None if every row is another person.
    given_weights : array of shape (rows,) or None
        The survey weights as the user gave them. Read them as :attr:`weights`.
    """

    encoder: Encoder
    grouping: Grouping | None
    groups: NDArray[np.int16]
    encoded: Block
    raw: Callable[[Rows], pl.DataFrame]
    sensitive_at_prediction: bool = False
    people: People | None = None
    given_weights: Weights | None = None
    is_local: ClassVar[bool] = True  # only then may it be sent to other processes

    @classmethod
    def from_table(cls, table: Any, **keywords: Any) -> "Pool":
        """:meth:`of`, with the keywords of ``ColumnOptions``."""
        return cls.of(table, ColumnOptions(**keywords))

    @classmethod
    def of(cls, table: Any, options: ColumnOptions) -> "Pool":
        """Encode a table that is in memory."""
        frame, sensitive = _sparse_pool(table, options) if is_sparse(table) else as_frame(table), options.sensitive
        if frame.is_empty():
            raise FairpickError("The pool has no rows.")
        if sensitive is not None:
            sensitive = sensitive_frame(frame, sensitive, index_of(table), options.sensitive_at_prediction)
        rows = encoder_rows(*frame.shape)
        sample = frame if len(rows) == frame.height else frame[rows]
        schema = fit_schema(sample, lambda names: [frame[names]], frame.height, sensitive, options, table)
        return cls.holding(schema, schema.encoder.encode(frame), frame.__getitem__, options)

    @classmethod
    def holding(
        cls, schema: Schema, encoded: Block, raw: Callable[[Rows], pl.DataFrame], options: ColumnOptions
    ) -> Self:
        at_prediction, per_row = options.sensitive_at_prediction, (schema.people, schema.given_weights)
        return cls(schema.encoder, schema.grouping, schema.groups, encoded, raw, at_prediction, *per_row)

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

    @property
    def traits(self) -> dict[str, str]:
        """The protected trait of each column that holds one, whether or not it is a feature. Age is among them."""
        return self.encoder.traits or {}

    @cached_property
    def group_sizes(self) -> NDArray[np.intp]:
        return count_by_group(self.groups, self.n_groups)

    @cached_property
    def weights(self) -> Weights | None:
        """How much of the population each row stands for, scaled to a mean of 1. None if all rows count equally."""
        return relative(self.given_weights)

    def weights_of(self, rows: Rows | slice = slice(None)) -> Weights:
        """The :attr:`weights` of these rows, which are ones if the pool has none."""
        return np.ones(len(self.groups[rows])) if self.weights is None else self.weights[rows]

    @cached_property
    def weighted_terms(self) -> Weights:
        """The ``kish_terms`` of the groups, for their shares of the population and their standard errors."""
        if self.weights is None:
            return self.people_terms
        return kish_terms(self.groups, self.n_groups, self.people, self.weights * (self.weights > NEGLIGIBLE))

    @cached_property
    def people_terms(self) -> Weights:
        """The same with every row counted once, as privacy thresholds need. A row of weight 0 hides nobody."""
        counted = None if self.weights is None else (self.weights > NEGLIGIBLE).astype(np.float64)
        return kish_terms(self.groups, self.n_groups, self.people, counted)

    @cached_property
    def effective_sizes(self) -> NDArray[np.float64]:
        """Each group's effective number of people, whatever their weights. It is never more than their number."""
        rows, squares = self.people_terms[:, :-1]
        return rows**2 / np.maximum(squares, 1)

    def one_a_person(self, rows: Rows) -> NDArray[np.intp]:
        """Where among ``rows`` each person first appears."""
        return np.arange(len(rows)) if self.people is None else first_rows(self.people[rows])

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
        """At most ``size`` distinct positions, drawn uniformly, the same on every call."""
        return sample_rows(len(self), size)

    def resample(self, size: int) -> Rows:
        """Positions whose plain mean stands for the population: :meth:`sample` or, under weights, some repeated."""
        return self.sample(size) if self.weights is None else resampled(self.weights, size)


def map_blocks(function: Callable[..., Any], step: int, per_row: Sequence[NDArray[Any]], rows: Block) -> list[Any]:
    """``function`` on each run of ``step`` rows."""
    parts = (slice(start, start + step) for start in range(0, len(rows), step))
    return [function(rows[part], *(values[part] for values in per_row)) for part in parts]


def _sparse_pool(matrix: Any, options: ColumnOptions) -> pl.DataFrame:
    """A sparse pool as a frame. Each column that the options name, or that ``sensitive`` copies, stands apart."""
    sensitive, others = options.sensitive, [*options.drop, *options.person_column, *(options.roles or ())]
    others += [options.weights] * isinstance(options.weights, str | int | np.integer)
    is_several = isinstance(sensitive, list | tuple) and len(sensitive) != matrix.shape[0]
    if is_several or isinstance(sensitive, str | int | np.integer):
        others = others + as_list(sensitive)
    elif sensitive is not None:
        others = others + [position for values in sensitive_values(sensitive) for position in copies_of(matrix, values)]
    if wrong := [name for name in others if not str(name).isdecimal()]:
        raise FairpickError(f"The columns of a sparse matrix are named by their positions from 0; got {wrong[0]!r}.")
    return sparse_frame(matrix, set(map(int, others)))
