"""Embeddings: vectors that the user brings, or that a sentence encoder makes of text."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.cells import as_text
from fairpick.data.encoding.columns import MAX_DEVIATIONS, read_numbers
from fairpick.data.encoding.sentence_encoder import SentenceEncoder
from fairpick.errors import FairpickError

Vectors = NDArray[np.float32]

_TOTAL_VARIANCE = 3.0  # as much as three standardised columns
_STRETCHED = 48  # directions; a judgement of how many a few hundred labels can learn
_FIT_ROWS = 20_000  # a judgement: some 50 rows a dimension of a small sentence encoder
_FEWEST_COLUMNS = 32  # a judgement: common embeddings are wider, and few tables have so many numbered columns
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_TYPED_VECTOR = rf"^\[\s*(?:{_NUMBER}[\s,]+){{7,}}{_NUMBER}\s*\]$"


@dataclass(frozen=True, eq=False)
class Embedding:
    """Centred, stretched along the directions in which the pool varies most, and scaled as a whole.

    Standardising each dimension would give hundreds of them the weight of a whole column each, and a model of a few
    hundred labels would fit their noise. No dimension is lost, and a missing value is the mean.

    Attributes
    ----------
    stretch : array of shape (dimensions, directions)
        A centred vector x becomes (x + x · stretch · stretchᵀ) / scale.
    columns : tuple of str
        Set if each dimension is a column of its own.
    """

    part: ClassVar[str] = "numbers"
    name: str
    centre: Vectors
    stretch: Vectors
    scale: float
    columns: tuple[str, ...] = ()

    @classmethod
    def fit(cls, data: pl.Series | pl.DataFrame) -> "Embedding":
        vectors = _vectors(_thinned(data))
        if isinstance(data, pl.Series):
            return cls.of(data.name, vectors)
        return cls.of(f"{data.columns[0]} to {data.columns[-1]}", vectors, tuple(data.columns))

    @classmethod
    def of(cls, name: str, vectors: Vectors, columns: tuple[str, ...] = ()) -> "Embedding":
        is_known = np.isfinite(vectors)
        centre = vectors.sum(axis=0, dtype=np.float64, where=is_known) / np.maximum(is_known.sum(axis=0), 1)
        centred = np.where(is_known, vectors - centre, 0)
        variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
        count = min(_STRETCHED, int((variances > 1e-9 * variances.max(initial=0)).sum()) // 4)
        gains = np.ones(len(variances))
        if count:
            gains[-count:] = (variances[-count:] / variances[-count - 1]) ** 0.25
        stretch = (directions * np.sqrt(gains - 1))[:, len(gains) - count :]
        scale = float(np.sqrt(variances.clip(0) @ gains**2 / _TOTAL_VARIANCE))
        return cls(name, centre.astype(np.float32), stretch.astype(np.float32), scale or 1.0, columns)

    @property
    def features(self) -> list[str]:
        return list(self.columns) or [f"{self.name}[{i}]" for i in range(len(self.centre))]

    @property
    def numeric(self) -> tuple[str, ...]:
        return self.columns

    def encode(self, data: pl.Series | pl.DataFrame) -> Vectors:
        return self.placed(_vectors(data, len(self.centre)))

    def placed(self, vectors: Vectors) -> Vectors:
        placed = vectors - self.centre
        placed /= np.float32(self.scale)
        placed[~np.isfinite(placed)] = 0
        placed.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS, out=placed)
        for start in range(0, len(placed), _FIT_ROWS):
            some = placed[start : start + _FIT_ROWS]
            some += some @ self.stretch @ self.stretch.T
        return placed

    def describe(self) -> str:
        return f"{'part of an ' if self.columns else ''}embedding ({len(self.centre):,} dimensions)"


@dataclass(frozen=True, eq=False)
class Sentences:
    """Text as the embedding that a pretrained encoder gives."""

    part: ClassVar[str] = "numbers"
    encoder: SentenceEncoder
    embedding: Embedding

    @classmethod
    def fit(cls, column: pl.Series, encoder: SentenceEncoder) -> "Sentences":
        texts = as_text(_thinned(column)).drop_nulls().to_list()
        return cls(encoder, Embedding.of(column.name, encoder.embed(texts or [""])))

    @property
    def name(self) -> str:
        return self.embedding.name

    @property
    def features(self) -> list[str]:
        return self.embedding.features

    def encode(self, column: pl.Series) -> Vectors:
        texts = as_text(column)
        rows = texts.is_not_null().arg_true().to_numpy()
        vectors = np.zeros((len(column), len(self.embedding.centre)), np.float32)
        for start in range(0, len(rows), _FIT_ROWS):
            some = rows[start : start + _FIT_ROWS]
            vectors[some] = self.embedding.placed(self.encoder.embed(texts.gather(some).to_list()))
        return vectors

    def describe(self) -> str:
        return f"text (encoded by {self.encoder.source})"


def holds_vectors(column: pl.Series) -> bool:
    """Whether each cell is a list of numbers, or the text of a long one, as a CSV file would hold it."""
    if isinstance(column.dtype, pl.List | pl.Array):
        return column.dtype.inner.is_numeric()
    if column.dtype != pl.String or not column.count():
        return False
    return column.drop_nulls().head(20).str.strip_chars().str.contains(_TYPED_VECTOR).all()


def looks_like_one_embedding(frame: pl.DataFrame, names: list[str]) -> list[str]:
    """Those of the float columns ``names`` that are an embedding: many, alike in name, and every row of length one."""
    families: dict[str, list[str]] = {}
    for name in names:
        families.setdefault(name.rstrip("0123456789"), []).append(name)
    family = max(families.values(), key=len, default=[])
    if len(family) < _FEWEST_COLUMNS:
        return []
    lengths = np.linalg.norm(frame[family].head(1000).to_numpy().astype(np.float64), axis=1)
    lengths = lengths[lengths > 0]  # nor NaN
    return family if len(lengths) >= 10 and np.allclose(lengths, 1, atol=0.01) else []


def _thinned(data: Any) -> Any:
    return data.gather_every(-(-len(data) // _FIT_ROWS))


def _vectors(data: pl.Series | pl.DataFrame, size: int | None = None) -> Vectors:
    """Shape (rows, size), NaN where missing."""
    if isinstance(data, pl.DataFrame):
        return np.array([read_numbers(column).astype(np.float32) for column in data]).T
    if isinstance(data.dtype, pl.Array) and size in (None, data.dtype.size) and data.dtype.inner.is_numeric():
        return data.cast(pl.Array(pl.Float32, data.dtype.size)).to_numpy()
    if not data.dtype.is_nested():
        data = as_text(data).str.extract_all(_NUMBER)
    elif not holds_vectors(data):
        raise FairpickError(f"Column {data.name!r} should hold lists of numbers, but holds {data.dtype}.")
    lists = data.cast(pl.List(pl.Float32))
    sizes = lists.list.len().fill_null(0).to_numpy()
    size = size or int(sizes.max(initial=0))
    if len(odd := sizes[(sizes != size) & (sizes > 0)]):
        raise FairpickError(
            f"Column {data.name!r} should hold lists of {size:,} numbers, but has one of {odd[0]:,}. "
            "Make them equally long, or drop the column."
        )
    vectors = np.full((len(data), size), np.nan, np.float32)
    if sizes.any():
        vectors[sizes > 0] = lists.filter(sizes > 0).explode().to_numpy().reshape(-1, size)
    return vectors
