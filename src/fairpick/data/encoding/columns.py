"""How one column becomes features. Each encoding is fitted on the pool and stored with the model."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.block import BLANK
from fairpick.data.cells import as_days, as_keys, as_numbers, as_text, first_unread, look_up, spellings
from fairpick.data.encoding.anonymity import FEWEST_HOLDERS, are_personal, rows_per_person
from fairpick.data.people import People
from fairpick.data.sparse import matrix_of
from fairpick.errors import FairpickError, notify
from fairpick.io.numbers import CAP, CAPS_ARE_NUMBERS, uncapped

MAX_LEVELS = 50  # a judgement: a few hundred labels say nothing of rarer levels. A code must also fit in a byte.
MAX_TERMS = 500  # a judgement: about as many words as a campaign has labels
_TEXT_LENGTH = 2.0  # rows of length one would drown in the model's penalty
MAX_DEVIATIONS = 1e6  # keeps a wild value finite in float32
_CODE_DIGITS = 12  # a spreadsheet shows longer numbers with an exponent
_FEW_CELLS = 200  # for which Python is quicker than starting a query
TRUTH = (("0", "false", "no", "f", "n"), ("1", "true", "yes", "t", "y"))
_BITS = {word: words[0] for words in TRUTH for word in (*words, f"{words[0]},0", f"{words[0]},00")}
_WORD = r"\p{Han}|[\w&&\P{Han}]{2,}"
_LEAST_SQUARED_LENGTH = 4.0  # of a typical row: shorter rows, as TF-IDF's are, would drown in the model's penalty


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


@dataclass(frozen=True)
class Unread:
    """Keeps the place of ``width`` features whose column is not read. They are zeros, or the code of no level."""

    name: str
    part: str
    width: int
    columns: tuple[str, ...] = ()

    @property
    def features(self) -> list[str]:
        return [f"{self.name} (unused {place + 1})" for place in range(self.width)]

    def encode(self, frame: pl.DataFrame) -> Any:
        if self.part == "sparse":
            from scipy.sparse import csr_array

            return csr_array((frame.height, self.width), dtype=np.float32)
        if self.part == "codes":
            return np.full((frame.height, 1), self.width, np.uint8)
        return np.zeros((frame.height, self.width), np.float32)

    def describe(self) -> str:
        return ""  # The encoder has the reason.


def read_numbers(column: pl.Series, is_date: bool = False, notation: str = "") -> NDArray[np.float64]:
    """A column as floats, NaN where missing. A cell that holds anything else is refused."""
    if column.dtype.is_numeric() and not is_date:
        is_plain = column.dtype in (pl.Float64, pl.Int64)  # a cast has a fixed cost
        return np.asarray((column if is_plain else column.cast(pl.Float64)).to_numpy(), np.float64)
    values = (as_days if is_date else as_numbers)(column, notation)
    if not is_date and (row := first_unread(column, values)) is not None and re.match(CAP, str(column[row])):
        notify(f"Column {column.name!r} {CAPS_ARE_NUMBERS}")
        column = column.cast(pl.String).to_frame().select(uncapped(pl.first())).to_series()
        values = as_numbers(column, notation)
    if (row := first_unread(column, values)) is not None:
        wanted = "dates such as 2024-12-31" if is_date else "numbers"
        raise FairpickError(
            f"Column {column.name!r} should hold {wanted}, but has {column[row]!r}. Correct or blank it."
        )
    return values.to_numpy()


@dataclass(frozen=True)
class NumericEncoder:
    """A standardised number. A date counts in days, and true and false as 1 and 0.

    A missing value is encoded as ``BLANK``, or as the plain mean by encoders from before format 3, whose stored pools
    do not mark blanks.
    """

    part: ClassVar[str] = "numbers"
    name: str
    mean: float = 0.0
    scale: float = 1.0
    is_date: bool = False
    is_flag: bool = False
    notation: str = ""
    marks_blanks: bool = False

    @classmethod
    def fit(cls, column: pl.Series, is_date: bool = False, notation: str = "") -> "NumericEncoder":
        values = (unfitted := cls(column.name, is_date=is_date, notation=notation)).read(column)
        values = values[np.isfinite(values)]
        if len(values) == 0:
            return unfitted
        size = float(np.abs(values).max()) or 1.0  # squares of huge values would overflow
        mean, scale = float((values / size).mean()) * size, float((values / size).std()) * size or 1.0
        is_flag = not is_date and bool(((values == 0) | (values == 1)).all())
        return cls(column.name, mean, scale, is_date, is_flag, notation, marks_blanks=True)

    @property
    def features(self) -> list[str]:
        return [self.name]

    @property
    def numeric(self) -> tuple[str, ...]:
        return () if self.is_flag else (self.name,)

    def read(self, column: pl.Series) -> NDArray[np.float64]:
        if self.is_flag and column.dtype == pl.String:
            column = as_text(column).str.to_lowercase().replace(_BITS)
        return read_numbers(column.rename(self.name), self.is_date, self.notation)

    def encode(self, column: pl.Series) -> NDArray[np.float64]:
        standard = (self.read(column) - self.mean) / self.scale + 0.0  # no value but a blank is negative zero
        standard[~np.isfinite(standard)] = BLANK if self.marks_blanks else 0
        return standard.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS, out=standard)[:, None]

    def describe(self) -> str:
        return "date" if self.is_date else "number"


@dataclass(frozen=True)
class CategoricalEncoder:
    """One feature for each common level, "missing" included. Other values are not stored, so rare and new are alike.

    Attributes
    ----------
    levels : tuple of str
    rare : tuple of str
        Only in older files and in distances: the values that share the feature "other", which no new value gets.
    rare_share : float
        An upper bound on the share of rows like the pool's that have none of the levels; 0 if the pool had none.
    has_other : bool
        Whether those are enough people to share a feature.
    texts : tuple of str
        Each level as it is usually typed. Older files have none.
    spellings : tuple of str
        The levels' spellings in the pool that go beyond ASCII, which SQL could not fold by itself.
    pooled : tuple of str
        The levels that all get the code of the first among them, because apart they would reveal a group.
    """

    part: ClassVar[str] = "codes"
    name: str
    levels: tuple[str, ...]
    rare: tuple[str, ...] = ()
    rare_share: float = 0.0
    has_other: bool = False
    texts: tuple[str, ...] = ()
    spellings: tuple[str, ...] = ()
    pooled: tuple[str, ...] = ()

    @classmethod
    def of_every_value(cls, column: pl.Series) -> "CategoricalEncoder":
        keys = tuple(spellings(column)["key"])
        return cls(column.name, keys[:MAX_LEVELS], keys[MAX_LEVELS:])

    @classmethod
    def fit(
        cls, column: pl.Series, people: People | None = None, independent: bool = False, fewest: int = 0
    ) -> "CategoricalEncoder":
        """Keep the levels that enough people hold. Rows that are not known to be ``independent`` may count as one.

        ``fewest`` raises the usual threshold.
        """
        values, everyone = spellings(column), _count(people, len(column))
        keys, rows = values["key"].to_numpy(), values["count"].to_numpy()
        holders = rows
        if people is not None:
            codes = look_up(column, {key: i for i, key in enumerate(keys)}, default=0)
            pairs = pl.DataFrame({"code": codes, "person": people}).unique()
            holders = np.bincount(pairs["code"].to_numpy(), minlength=len(keys))
        is_value = keys != ""
        each = 1 if independent else rows_per_person(holders[is_value], everyone)
        is_common = is_value & (holders >= max(FEWEST_HOLDERS * each, fewest))
        if not is_common.any() or are_personal(holders[is_value], is_common[is_value]):
            return cls(column.name, ())
        kept = np.flatnonzero(is_common | ~is_value)[:MAX_LEVELS]
        others = np.delete(rows, kept).sum() if people is None else _count(people[~np.isin(codes, kept)], 0)
        bound = _upper_bound(1 - rows[kept].sum() / len(column), everyone)
        typed = as_text(column.unique()).drop_nulls().unique().sort()
        typed = typed.filter(typed.str.contains(r"[^ -~]") & as_keys(typed).is_in(keys[kept].tolist()))
        texts, has_other = tuple(values["text"].fill_null("").gather(kept)), bool(others >= FEWEST_HOLDERS)
        return cls(column.name, tuple(keys[kept]), (), bound, has_other, texts, tuple(typed))

    def pooling(self, keys: Collection[str]) -> "CategoricalEncoder":
        """With these levels read as one, together with those that are pooled already."""
        return replace(self, pooled=tuple(key for key in self.levels if key in keys or key in self.pooled))

    def profiled(self, column: pl.Series) -> "CategoricalEncoder":
        """With a ``rare_share`` that holds for ``column`` too."""
        codes = self.encode(column)[:, 0]
        proportion = float(np.mean(self.is_unknown(codes) & as_text(column).is_not_null().to_numpy()))
        return replace(self, rare_share=max(self.rare_share, _upper_bound(proportion, len(column))))

    def extended(self, column: pl.Series, people: People | None, fewest: int = 0) -> "CategoricalEncoder":
        """With the levels that enough people in ``column`` hold, after its own and while there is room."""
        found = self.fit(column, people, people is not None, fewest)
        new = [i for i, key in enumerate(found.levels) if self.codes.get(key, self.unknown_code) >= self.unknown_code]
        new = new[: MAX_LEVELS - len(self.levels)]
        return replace(
            self,
            levels=(*self.levels, *(found.levels[i] for i in new)),
            texts=self.texts and (*self.texts, *(found.texts[i] for i in new)),
            spellings=tuple(sorted({*self.spellings, *found.spellings})),
        )

    @property
    def features(self) -> list[str]:
        levels = [level or "(missing)" for level in self.levels] + ["(other)"] * (self.has_other or bool(self.rare))
        if places := [self.levels.index(key) for key in self.pooled]:
            levels[places[0]] = " or ".join(levels[place] for place in places)
        return [f"{self.name} = {level}" for level in levels]

    @cached_property
    def codes(self) -> dict[str, int]:
        """By key."""
        codes = dict.fromkeys(self.rare, len(self.levels)) | {key: i for i, key in enumerate(self.levels)}
        if self.pooled:
            codes |= dict.fromkeys(self.pooled, codes[self.pooled[0]])
        return {"": len(self.features)} | _respelled(codes) | codes

    @cached_property
    def _as_typed(self) -> dict[str | None, int]:
        return {None: self.blank_code, **{t: self.codes[key] for t, key in zip(self.texts, self.levels, strict=False)}}

    @property
    def blank_code(self) -> int:
        return self.codes[""]

    @property
    def unknown_code(self) -> int:
        return len(self.levels) + bool(self.rare)

    def encode(self, column: pl.Series) -> NDArray[np.int32]:
        """Most cells are typed as the pool's usually were, and need no cleaning."""
        if len(column) <= _FEW_CELLS and column.dtype not in (pl.String, pl.Duration):
            column = column.cast(pl.String)
        if column.dtype != pl.String or not self.texts:
            return look_up(column, self.codes, self.unknown_code)[:, None]
        if len(column) <= _FEW_CELLS:
            found = np.array([self._as_typed.get(cell, -1) for cell in column.to_list()], np.int32)
        else:
            places = column.cast(pl.Enum(self.texts), strict=False).to_physical()
            found = places.cast(pl.Int32).fill_null(-1).to_numpy(writable=True)
            if self.pooled:
                found = np.array([*(self.codes[key] for key in self.levels), -1], np.int32)[found]
        if (odd := (found < 0).nonzero()[0]).size:
            found[odd] = look_up(column.gather(odd), self.codes, self.unknown_code)
        return found[:, None]

    def is_unknown(self, codes: NDArray[np.integer]) -> NDArray[np.bool_]:
        """Which codes stand for a value that is not stored."""
        return codes >= self.unknown_code

    def describe(self) -> str:
        if self.rare:
            return f"category ({len(self.levels) + len(self.rare):,} values, the rarest {len(self.rare):,} as one)"
        pooled = f", {len(self.pooled)} of them pooled" if self.pooled else ""
        return (
            f"category ({len(self.levels):,} values{pooled}{', and the rare ones as one' if self.rare_share else ''})"
        )


def _upper_bound(proportion: float, people: int) -> float:
    return float(f"{min(proportion + 3 * np.sqrt(proportion / people), 1):.2g}")


def _respelled(codes: dict[str, int]) -> dict[str, int]:
    """What other programs make of these keys: more or fewer leading zeros, and other words for true and false."""
    meanings: dict[tuple[str, ...], list[int]] = {}
    is_flag = all(key in _BITS for key in codes if key)
    for key, code in codes.items():
        if is_flag and key:
            meanings.setdefault(tuple(word for word, bit in _BITS.items() if bit == _BITS[key]), []).append(code)
        elif key.isdecimal():
            digits = key.lstrip("0") or "0"
            meanings.setdefault(tuple(digits.zfill(width) for width in range(_CODE_DIGITS + 1)), []).append(code)
    return {key: found[0] for keys, found in meanings.items() if len(found) == 1 for key in keys}


def _count(people: People | None, rows: int) -> int:
    return rows if people is None else pl.Series(people).n_unique()


@dataclass(frozen=True, eq=False)
class TfidfEncoder:
    """TF-IDF over the commonest words that enough people use, each row of the same ``length``."""

    part: ClassVar[str] = "sparse"
    name: str
    terms: tuple[str, ...]
    idf: NDArray[np.float64]
    length: float = 1.0

    @classmethod
    def fit(
        cls, column: pl.Series, people: People | None = None, independent: bool = False, ids: Collection[pl.Series] = ()
    ) -> "TfidfEncoder":
        common = common_words(column, people, independent, ids).head(MAX_TERMS)
        idf = np.log((1 + len(column)) / (1 + common["rows"].to_numpy())) + 1
        return cls(column.name, tuple(common["word"]), idf, _TEXT_LENGTH)

    @property
    def features(self) -> list[str]:
        return [f"{self.name}: {term}" for term in self.terms]

    def encode(self, column: pl.Series) -> Any:
        from scipy.sparse import csr_array

        words = words_of(as_text(column).str.to_lowercase())
        words = words.with_columns(pl.col("word").cast(pl.Enum(self.terms), strict=False)).drop_nulls()
        rows, terms = words["row"].to_numpy(), words["word"].to_physical().to_numpy().astype(np.int32)
        matrix = csr_array((self.idf[terms], (rows, terms)), shape=(len(column), len(self.terms)))
        matrix.data /= np.repeat(np.sqrt(matrix.power(2).sum(axis=1)) / self.length, np.diff(matrix.indptr))
        return matrix.astype(np.float32)

    def describe(self) -> str:
        return f"text (TF-IDF of {len(self.terms):,} words)"


def common_words(
    column: pl.Series, people: People | None, independent: bool, ids: Collection[pl.Series]
) -> pl.DataFrame:
    """Each ``word`` that enough people use, commonest first, with its number of ``rows``.

    Words that mostly repeat their row's cell in a column of ``ids``, as names do, are left out.
    """
    words = words_of(as_text(column).str.replace_all(r"[\w.+\-]+@[\w\-]+\.[\w.\-]+", " "))  # no email addresses
    person = pl.col("row") if people is None else pl.lit(pl.Series(people)).gather(pl.col("row"))
    key = pl.struct("row", pl.col("word").str.to_lowercase()).hash()
    own = [words_of(cells.cast(pl.String)).select(key).to_series() for cells in ids]
    is_own = key.is_in(pl.concat(own).implode()) if own else pl.lit(False)
    counts = (
        words.with_columns(person=person, is_name=pl.col("word").str.contains(r"^\p{Lu}|\d"), is_own=is_own)
        .group_by(pl.col("word").str.to_lowercase())
        .agg(rows=pl.n_unique("row"), holders=pl.n_unique("person"), is_name=pl.all("is_name"), own=pl.mean("is_own"))
        .filter(pl.col("own") < 0.5)
    )
    # Names and numbers are judged apart, and without those used once: among so many, their spread would not show.
    everyone, holders = _count(people, len(column)), counts["holders"].to_numpy()
    is_name = counts["is_name"].to_numpy()
    for_names = rows_per_person(holders[is_name & (holders > 1)], everyone, are_names=not independent)
    each = np.where(is_name, for_names, rows_per_person(holders[~is_name], everyone))
    counts = counts.filter(holders >= FEWEST_HOLDERS * each)
    return counts.sort(["rows", "word"], descending=[True, False])


def words_of(text: pl.Series) -> pl.DataFrame:
    """Every ``word`` of a text column, beside its ``row``."""
    return pl.DataFrame({"word": text.str.extract_all(_WORD)}).with_row_index("row").explode("word").drop_nulls()


@dataclass(frozen=True, eq=False)
class Matrix:
    """The columns that the pool uses, times a factor each. Zeros stay zeros, and signs stay as they are.

    A column of large values is brought down to a size of about 1, and then all are raised alike if rows are short.
    """

    part: ClassVar[str] = "sparse"
    name: str
    width: int
    used: NDArray[np.intp]
    factors: NDArray[np.float32]

    @classmethod
    def fit(cls, column: pl.Series, apart: Collection[int] = ()) -> "Matrix":
        matrix = matrix_of(column)
        width = matrix.shape[1]
        counts = np.bincount(matrix.indices[matrix.data != 0], minlength=width)
        used = np.setdiff1d(np.flatnonzero(counts), list(apart))
        squares = np.bincount(matrix.indices, matrix.data.astype(np.float64) ** 2, width)[used]
        factors = 1 / np.sqrt(np.maximum(squares / counts[used], 1))
        squared_length = squares @ factors**2 / len(column)
        factors *= np.sqrt(max(_LEAST_SQUARED_LENGTH / (squared_length or 1), 1))
        return cls(column.name, width, used, factors.astype(np.float32))

    @property
    def features(self) -> list[str]:
        return list(map(str, self.used.tolist()))

    def encode(self, column: pl.Series) -> Any:
        matrix = matrix_of(column, self.width)[:, self.used]
        matrix.data *= self.factors[matrix.indices]
        return matrix

    def describe(self) -> str:
        return f"sparse matrix ({len(self.used):,} of {self.width:,} columns in use)"
