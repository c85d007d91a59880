"""How far apart two rows are."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from fairpick._validation import check_float
from fairpick.data.block import Block
from fairpick.data.encoding.encoder import Encoder
from fairpick.data.frames import column_name
from fairpick.data.pool import Pool, Rows
from fairpick.errors import FairpickError

Floats = NDArray[np.floating[Any]]
Distance = str | Mapping[Any, float] | Callable[[Any, Any], ArrayLike]

NAMED_DISTANCES = ("euclidean", "mahalanobis", "unscaled")
_COVARIANCE_ROWS = 10_000  # enough to place a correlation within 0.02


@dataclass(frozen=True, eq=False)
class Space(ABC):
    """Rows between which distances can be taken."""

    rows: Any

    def __len__(self) -> int:
        return self.rows.shape[0]

    def __getitem__(self, chosen: Any) -> Self:
        return replace(self, rows=self.rows[chosen])

    @abstractmethod
    def squared_distances(self, other: Any) -> Floats:
        """Shape (own rows, the other's rows). Rounding may leave an entry a hair below 0."""


class Points(Space):
    """The rows of an array as points, with the Euclidean distance."""

    @cached_property
    def lifted(self) -> Floats:
        """Each point, its squared length and 1: so that one matrix product gives squared distances."""
        lengths = np.einsum("ij,ij->i", self.rows, self.rows)
        return np.column_stack([self.rows, lengths, np.ones(len(self))])

    def squared_distances(self, other: "Points") -> Floats:
        return np.column_stack([-2 * self.rows, self.lifted[:, :-3:-1]]) @ other.lifted.T


class SparsePoints(Space):
    """The rows of a CSR matrix as points."""

    @cached_property
    def lengths(self) -> Floats:
        return self.rows.power(2).sum(axis=1)

    def squared_distances(self, other: "SparsePoints") -> Floats:
        return self.lengths[:, None] + other.lengths - 2 * (self.rows @ other.rows.T).toarray()


@dataclass(frozen=True, eq=False)
class Compared(Space):
    """Rows, as a frame or an array, and a user's function that gives a distance for each pair."""

    function: Callable[[Any, Any], ArrayLike]

    def squared_distances(self, other: "Compared") -> Floats:
        first, second = np.indices((len(self), len(other))).reshape(2, -1)
        distances = np.asarray(self.function(self.rows[first], other.rows[second]), np.float64)
        if distances.shape != first.shape or not (distances >= 0).all():
            raise FairpickError(
                "A distance function gets two tables of equal length, and must return one distance of 0 or more for "
                f"each pair of rows. For {len(first):,} pairs it gave shape {distances.shape}: {distances.ravel()[:3]}."
            )
        return distances.reshape(len(self), len(other)) ** 2


@dataclass(frozen=True, eq=False)
class DistanceMetric:
    """A distance, fitted to a pool, that measures the pool's rows and new ones alike.

    ``stretch`` is a factor for each feature, or a matrix that the features are multiplied by.
    """

    pool: Pool
    stretch: Floats
    function: Callable[[Any, Any], ArrayLike] | None = None

    @classmethod
    def fit(cls, pool: Pool, distance: Distance = "euclidean") -> "DistanceMetric":
        if not pool.width:
            raise FairpickError(
                "No column is left to measure how similar rows are. Ids, groups and predictions do not count."
            )
        scale = pool.encoder.distance_scale
        distance = checked_distance(distance)
        if callable(distance):
            return cls(pool, scale, distance)
        if isinstance(distance, Mapping):
            return cls(pool, scale * _column_weights(pool.encoder, distance))
        if distance == "mahalanobis":
            return cls(pool, whitening(pool.take(pool.sample(_COVARIANCE_ROWS)).dense()))
        if distance == "unscaled":
            scale = scale * [getattr(e, "scale", 1.0) for e in pool.encoder.encodings for _ in e.features]
        return cls(pool, scale)

    def space(self, rows: Rows) -> Space:
        """Rows of the pool, by position."""
        if self.function is not None:
            return Compared(self.pool.raw(rows), self.function)
        return self._points(self.pool.take(rows))

    def place(self, table: Any) -> Space:
        """New raw rows, in any container."""
        frame: pl.DataFrame = self.pool.encoder.frame(table)
        if self.function is not None:
            return Compared(frame, self.function)
        return self._points(self.pool.encoder.encode(frame))

    def _points(self, block: Block) -> Space:
        return points(block, self.stretch) if self.stretch.ndim == 1 else Points(block @ self.stretch)


def points(block: Block, scale: Floats) -> Space:
    """Encoded rows, with each feature multiplied by its ``scale``."""
    return SparsePoints(block.matrix().multiply(scale).tocsr()) if block.is_wide else Points(block.dense() * scale)


def checked_distance(distance: Any) -> Distance:
    if isinstance(distance, Mapping):
        return {
            name: check_float(weight, f"The weight of {name!r}", 0, np.inf, open_ends="high")
            for name, weight in distance.items()
        }
    if callable(distance) or (isinstance(distance, str) and distance in NAMED_DISTANCES):
        return distance
    raise FairpickError(
        f"distance must be {', '.join(map(repr, NAMED_DISTANCES))}, a dict of column weights or a function; "
        f"got {distance!r}."
    )


def distance_key(distance: Distance) -> Hashable:
    """What to remember a result of this distance under."""
    return tuple(distance.items()) if isinstance(distance, Mapping) else distance


def whitening(features: Floats) -> Floats:
    """The matrix that turns Mahalanobis distances into Euclidean ones. Directions that never vary are left out."""
    centred = features - features.mean(axis=0)
    variances, directions = np.linalg.eigh(centred.T @ centred / len(features))
    varies = variances > 1e-9 * variances.max() + 1e-24 * np.abs(features).max() ** 2
    return directions[:, varies] / np.sqrt(variances[varies])


def within(squared_distances: Floats, radius: float) -> NDArray[np.bool_]:
    """Which pairs are close. The slack keeps pairs at exactly the radius from falling either side by rounding."""
    return squared_distances <= radius * radius * (1 + 1e-6) + 1e-10


def _column_weights(encoder: Encoder, weights: Mapping[Any, float]) -> Floats:
    named = {column_name(list(encoder.columns), name): weight for name, weight in weights.items()}
    for name, weight in named.items():
        if weight and name in encoder.unused:
            raise FairpickError(f"Column {name!r} cannot have a weight in the distance: it is {encoder.unused[name]}.")
    return np.array([named.get(source, 1.0) for source in encoder.sources])
