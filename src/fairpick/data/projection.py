"""A pool without some of its columns, made with no second encoding."""

from collections.abc import Callable, Collection
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fairpick.data.block import Block
from fairpick.data.column_plan import DROPPED
from fairpick.data.pool import Pool


class ProjectedPool(Pool):
    """``whole`` without the features of the ``dropped`` columns, which hold numbers or categories."""

    is_local = False

    def __init__(self, whole: Pool, dropped: Collection[str]) -> None:
        super().__init__(**{field.name: getattr(whole, field.name) for field in fields(Pool)})
        encodings = whole.encoder.encodings
        numbers = [e.name not in dropped for e in encodings if e.part == "numbers" for _ in e.features]
        codes = [e.name not in dropped for e in encodings if e.part == "codes"]
        self._whole, self._project = whole, partial(_project, np.flatnonzero(numbers), np.flatnonzero(codes))
        self.encoded = self._project(whole.encoded[:0])
        self.encoder = replace(
            whole.encoder,
            encodings=tuple(encoding for encoding in encodings if encoding.name not in dropped),
            unused=whole.encoder.unused | dict.fromkeys(dropped, DROPPED),
        )

    def take(self, rows: ArrayLike) -> Block:
        return self._project(self._whole.take(rows))

    def map(self, function: Callable[..., Any], *per_row: NDArray[Any]) -> list[Any]:
        return self._whole.map(partial(_on_projection, self._project, function), *per_row)


def _project(numbers: NDArray[np.intp], codes: NDArray[np.intp], block: Block) -> Block:
    return Block(block.numbers[:, numbers], block.codes[:, codes], tuple(block.levels[i] for i in codes), block.sparse)


def _on_projection(project: Callable[[Block], Block], function: Callable[..., Any], block: Block, *others: Any) -> Any:
    return function(project(block), *others)
