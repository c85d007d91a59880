"""How one column becomes features. Each encoding is fitted on the pool and stored with the model."""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.cells import as_days, as_numbers, as_text, first_unread, look_up, spellings
from fairpick.data.plain import storable
from fairpick.errors import FairpickError

MAX_LEVELS = 50
MAX_TERMS = 500
_TEXT_LENGTH = 2.0  # rows of length one would drown in the model's penalty
MAX_DEVIATIONS = 1e6  # keeps a wild value finite in float32


class Encoding(Protocol):
    """One column's features. One that reads several columns lists them in ``columns``, and encodes a frame of them."""

    @property
    def part(self) -> str:
        """Where in a block the features lie: "numbers", "codes" or "sparse"."""

    @property
    def name(self) -> str: ...

    @property
    def features(self) -> list[str]: ...

    def encode(self, column: Any) -> Any: ...

    def describe(self) -> str: ...


def read_numbers(column: pl.Series, is_date: bool = False) -> NDArray[np.float64]:
    """A column as floats, NaN where missing. A cell that holds anything else is refused."""
    if column.dtype.is_numeric() and not is_date:
        return column.cast(pl.Float64).to_numpy()
    values = as_days(column) if is_date else as_numbers(column)
    if (row := first_unread(column, values)) is not None:
        wanted = "dates such as 2024-12-31" if is_date else "numbers"
        raise FairpickError(
            f"Column {column.name!r} should hold {wanted}, but has {column[row]!r}. Correct or blank it."
        )
    return values.to_numpy()


@storable("number")
@dataclass(frozen=True)
class Number:
    """Standardised; a missing value is the mean. A date counts in days, and true and false as 1 and 0."""

    part: ClassVar[str] = "numbers"
    name: str
    mean: float = 0.0
    scale: float = 1.0
    is_date: bool = False
    is_flag: bool = False

    @classmethod
    def fit(cls, column: pl.Series, is_date: bool = False) -> "Number":
        values = cls(column.name, is_date=is_date).read(column)
        values = values[np.isfinite(values)]
        if len(values) == 0:
            return cls(column.name, is_date=is_date)
        size = float(np.abs(values).max()) or 1.0  # squares of huge values would overflow
        mean, scale = float((values / size).mean()) * size, float((values / size).std()) * size or 1.0
        return cls(column.name, mean, scale, is_date, column.dtype == pl.Boolean)

    @property
    def features(self) -> list[str]:
        return [self.name]

    @property
    def numeric(self) -> tuple[str, ...]:
        return () if self.is_flag else (self.name,)

    def read(self, column: pl.Series) -> NDArray[np.float64]:
        if self.is_flag and column.dtype == pl.String:
            column = as_text(column).str.to_lowercase().replace({"true": "1", "false": "0"})
        return read_numbers(column.rename(self.name), self.is_date)

    def encode(self, column: pl.Series) -> NDArray[np.float64]:
        standard = (self.read(column) - self.mean) / self.scale
        standard[~np.isfinite(standard)] = 0
        return standard.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS, out=standard)[:, None]

    def describe(self) -> str:
        return "date" if self.is_date else "number"


@storable("category")
@dataclass(frozen=True)
class Category:
    """One feature a level, "missing" included. Levels past the commonest share one; an unseen level has none."""

    part: ClassVar[str] = "codes"
    name: str
    levels: tuple[str, ...]
    rare: tuple[str, ...] = ()

    @classmethod
    def fit(cls, column: pl.Series) -> "Category":
        keys = tuple(spellings(column)["key"])
        return cls(column.name, keys[:MAX_LEVELS], keys[MAX_LEVELS:])

    @property
    def features(self) -> list[str]:
        levels = [level or "(missing)" for level in self.levels] + ["(other)"] * bool(self.rare)
        return [f"{self.name} = {level}" for level in levels]

    def encode(self, column: pl.Series) -> NDArray[np.int32]:
        codes = dict.fromkeys(self.rare, len(self.levels)) | {key: i for i, key in enumerate(self.levels)}
        return look_up(column, codes, default=len(self.features))[:, None]

    def describe(self) -> str:
        pooled = f", the rarest {len(self.rare):,} as one" if self.rare else ""
        return f"category ({len(self.levels) + len(self.rare):,} values{pooled})"


@storable("tfidf")
@dataclass(frozen=True, eq=False)
class Words:
    """TF-IDF over the commonest words, each row of the same ``length``."""

    part: ClassVar[str] = "sparse"
    name: str
    terms: tuple[str, ...]
    idf: NDArray[np.float64]
    length: float = 1.0

    @classmethod
    def fit(cls, column: pl.Series) -> "Words":
        counts = _words(column).unique()["word"].value_counts(name="rows").filter(pl.col("rows") > 1)
        common = counts.sort(["rows", "word"], descending=[True, False]).head(MAX_TERMS)
        idf = np.log((1 + len(column)) / (1 + common["rows"].to_numpy())) + 1
        return cls(column.name, tuple(common["word"]), idf, _TEXT_LENGTH)

    @property
    def features(self) -> list[str]:
        return [f"{self.name}: {term}" for term in self.terms]

    def encode(self, column: pl.Series) -> Any:
        from scipy.sparse import csr_array

        words = _words(column).with_columns(pl.col("word").cast(pl.Enum(self.terms), strict=False)).drop_nulls()
        rows, terms = words["row"].to_numpy(), words["word"].to_physical().to_numpy().astype(np.int32)
        matrix = csr_array((self.idf[terms], (rows, terms)), shape=(len(column), len(self.terms)))
        matrix.data /= np.repeat(np.sqrt(matrix.power(2).sum(axis=1)) / self.length, np.diff(matrix.indptr))
        return matrix.astype(np.float32)

    def describe(self) -> str:
        return f"text (TF-IDF of {len(self.terms):,} words)"


def _words(column: pl.Series) -> pl.DataFrame:
    """Every ``word`` of a text column, beside its ``row``."""
    words = as_text(column).str.to_lowercase().str.extract_all(r"\p{Han}|[\w&&\P{Han}]{2,}")
    return pl.DataFrame({"word": words}).with_row_index("row").explode("word").drop_nulls()
