"""A pool that has grown: the rows it was made from, and the runs of rows that joined it since.

Nothing that is stored of earlier rows is written again, and their features keep their meaning.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from fairpick.data.block import Block
from fairpick.data.column_plan import DROPPED
from fairpick.data.conforming import widened
from fairpick.data.pool import Pool, Rows

SMALL_RUN = 2**22  # cells: such a run takes at most 16 MB, and is held in memory


@dataclass(frozen=True, eq=False)
class Run:
    """Rows that joined a pool together.

    Attributes
    ----------
    pool : Pool
        These rows alone, with the encoder and the groups of the whole pool from then on. ``people`` go on from those
        of earlier rows, and are None while nobody has two rows.
    recoded : dict
        For each category column whose levels changed, by its place among the codes: the new codes of all earlier rows.
    protected : tuple of str
        The columns that these rows showed to hold a protected trait or give the group away. It is not stored.
    """

    pool: Pool
    recoded: dict[int, NDArray[np.uint8]]
    protected: tuple[str, ...] = ()


class GrownPool(Pool):
    """``first`` and then the ``runs``. ``encoded`` has no rows here."""

    first: Pool
    runs: Sequence[Run]

    def __init__(self, first: Pool, runs: Sequence[Run], raw: Callable[[Rows], pl.DataFrame] | None = None) -> None:
        if isinstance(first, GrownPool):
            runs = [*first.runs, *runs]
            first = first.first
        self.first, self.runs = first, runs
        pools, latest = [first, *(run.pool for run in runs)], runs[-1].pool
        edges, people = np.cumsum([0, *map(len, pools)]), None
        if latest.people is not None:
            spans = zip(pools, pairwise(edges), strict=True)
            people = np.concatenate(
                [np.arange(*span) if p.people is None else p.people for p, span in spans], dtype=np.int32
            )
        super().__init__(
            latest.encoder,
            latest.grouping,
            np.concatenate([pool.groups for pool in pools]),
            latest.encoded[:0],
            raw or partial(_raw, [pool.raw for pool in pools], edges),
            first.sensitive_at_prediction,
            people,
            None if first.given_weights is None else np.concatenate([pool.given_weights for pool in pools]),  # type: ignore[misc]
        )
        self.is_local = first.is_local  # type: ignore[misc]
        self._recoded = {place: codes for run in runs for place, codes in run.recoded.items()}
        self._finish = partial(_finished, self.encoded.levels, list(self._recoded), self.encoder.unread_places())
        self._pieces = [first, *_merged(pools[1:])]
        self._edges = np.cumsum([0, *map(len, self._pieces)])

    def take(self, rows: ArrayLike) -> Block:
        wanted, order = np.unique(np.asarray(rows, np.intp), return_inverse=True)
        blocks = [self._pieces[piece].take(some) for piece, some in _shares(wanted, self._edges)]
        codes = (column[wanted[wanted < len(column)]] for column in self._recoded.values())
        return self._finish(Block.join([self.encoded, *blocks]), *codes)[order]

    def map(self, function: Callable[..., Any], *per_row: NDArray[Any]) -> list[Any]:
        each = partial(_on_finished, function, self._finish, len(self._recoded))
        values = [*self._recoded.values(), *per_row]
        spans = zip(self._pieces, pairwise(self._edges), strict=True)
        return [result for piece, span in spans for result in piece.map(each, *(v[slice(*span)] for v in values))]


def without_columns(pool: Pool, names: Sequence[str]) -> Pool:
    """The pool with these numbers or categories cleared, as when added rows take a column out, but with no new rows."""
    encoder = pool.encoder.without(dict.fromkeys(names, DROPPED))
    people = None if pool.people is None else pool.people[:0]
    weights = None if pool.given_weights is None else pool.given_weights[:0]
    empty = Pool(encoder, pool.grouping, pool.groups[:0], pool.encoded[:0], pool.raw, False, people, weights)
    return GrownPool(pool, [Run(empty, {})], pool.raw)


def _merged(pools: list[Pool]) -> Iterator[Pool]:
    for is_small, same in groupby(pools, lambda pool: is_small_run(pool.encoded)):
        some = list(same)
        if is_small:
            groups, block = np.concatenate([pool.groups for pool in some]), Block.join([pool.encoded for pool in some])
            some = [replace(some[-1], groups=groups, encoded=block, people=None, given_weights=None)]
        yield from some


def is_small_run(block: Block) -> bool:
    return block.numbers.size + block.codes.size <= SMALL_RUN


def _shares(rows: Rows, edges: NDArray[np.intp]) -> Iterator[tuple[int, Rows]]:
    """Each piece that holds some of the ascending ``rows``, and their positions in it."""
    shares = np.split(rows, np.searchsorted(rows, edges[1:-1]))
    return ((piece, some - edges[piece]) for piece, some in enumerate(shares) if len(some))


def _raw(readers: list[Callable[[Rows], pl.DataFrame]], edges: NDArray[np.intp], rows: Rows) -> pl.DataFrame:
    wanted, order = np.unique(np.asarray(rows, np.intp), return_inverse=True)
    none = readers[-1](wanted[:0])
    return pl.concat([none, *(widened(readers[i](some), none.schema) for i, some in _shares(wanted, edges))])[order]


def _finished(
    levels: tuple[int, ...],
    places: list[int],
    unread: tuple[list[int], list[int]],
    block: Block,
    *columns: NDArray[np.uint8],
) -> Block:
    """A stored block as the latest encoder would give it.

    Its first rows get the new codes in ``columns``, and the numbers and codes that are no longer read are cleared.
    """
    numbers, codes = block.numbers, block.codes
    if places or unread[1]:
        codes = codes.copy(order="F")
        for place, column in zip(places, columns, strict=True):
            codes[: len(column), place] = column
        codes[:, unread[1]] = [levels[place] for place in unread[1]]
    if unread[0]:
        numbers = numbers.copy(order="F")
        numbers[:, unread[0]] = 0
    return Block(numbers, codes, levels, block.sparse)


def _on_finished(
    function: Callable[..., Any], finish: Callable[..., Block], n_recoded: int, block: Block, *values: Any
) -> Any:
    return function(finish(block, *values[:n_recoded]), *values[n_recoded:])
