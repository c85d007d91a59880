"""Euclidean distances between rows of very many sparse features, which are never made dense."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class SparsePoints:
    """Rows of a CSR matrix as points."""

    coordinates: Any

    def __len__(self) -> int:
        return self.coordinates.shape[0]

    def __getitem__(self, rows: Any) -> "SparsePoints":
        return SparsePoints(self.coordinates[rows])

    @cached_property
    def _lengths(self) -> NDArray[np.float64]:
        return self.coordinates.power(2).sum(axis=1)

    def squared_distances(self, other: "SparsePoints") -> NDArray[np.float64]:
        products = (self.coordinates @ other.coordinates.T).toarray()
        return self._lengths[:, None] + other._lengths - 2 * products
