"""Whether new rows are written as the pool was: in its units, under its headers, and filled in.

A column is refused if it has gone blank, or if its values have left the pool's range in a way that no subgroup's do.
The range alone cannot tell. The highest earners lie outside it, while most monthly incomes lie within the range of
yearly ones. So the values must lie far beyond its tails, be the pool's times one factor, or be another column's.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.data.cells import as_text, is_scalar
from fairpick.data.encoding.columns import CategoricalEncoder
from fairpick.data.encoding.encoder import Encoder, column_of
from fairpick.data.encoding.profiles import Floats, Profile, ladder_of
from fairpick.errors import FairpickError, notify
from fairpick.formatting import count, listed

T = TypeVar("T")

_SAMPLE_ROWS = 2000  # enough to place a share within 0.02
_FEWEST_ODD = 5  # fewer odd values may be outliers
_FEWEST_SPREAD = 8  # fewer values do not show three quantiles
_FEW_ROWS = 20  # in fewer, a column may be blank or out of range by chance
_MOST_NAMED = 5  # a judgement: more faults would bury the remedy
_SWAPPED = "Columns {!r} and {!r} seem swapped: the second holds the first one's values."
# The limits below were set on subgroups and rescaled columns of real tables: see benchmarks/screening.py.
_ALMOST_ALL = 0.85
_SELDOM_BLANK = 0.25  # A column with more blanks may not apply to a whole subgroup.
_SHIFTED, _CLEARLY_SHIFTED = 0.08, 0.15  # Kolmogorov-Smirnov distances, beyond chance
_IMPLAUSIBLE = 1 / 3  # of the values, beyond the extended tails
_OUTSIDE = 1 / 5  # of the values, beyond the range
# Another unit multiplies all quantiles alike. In logarithms, their shifts differ by at most this share of the least.
_UNEVENNESS = 0.4
_FAR, _VERY_FAR = math.log10(6), math.log10(40)  # factors: a week has 7 days, and a year 52 weeks


class Screening:
    """Encodes the parts of one table of new rows, and then judges the whole by a uniform sample of it.

    ``set_aside`` gives the table's columns that the parts lack. It is called only to look for swapped headers.
    """

    def __init__(self, encoder: Encoder, set_aside: Callable[[], pl.DataFrame] = pl.DataFrame) -> None:
        self._encoder, self._set_aside = encoder, set_aside
        self._categories = [encoding for encoding in encoder.encodings if isinstance(encoding, CategoricalEncoder)]
        self._rows = self._rows_with_blanks = 0
        self._unknown: Counter[str] = Counter()
        self._blanks: Counter[str] = Counter()
        self._latest_blanks: dict[str, NDArray[np.bool_]] = {}
        self._sample, self._draws = pl.DataFrame(), np.empty(0)

    def encode(self, frame: pl.DataFrame) -> Block:
        """The features of one part."""
        block = self._encoder.encode(frame)
        for category, codes in self._encoder.categories(block):
            self._unknown[category.name] += int(np.count_nonzero(category.is_unknown(codes)))
        self._latest_blanks = {name: rows for name, rows in self._blank_cells(frame, block) if rows.any()}
        self._blanks.update({name: int(rows.sum()) for name, rows in self._latest_blanks.items()})
        self._rows_with_blanks += int(np.any(list(self._unexpected(self._latest_blanks).values()), axis=0).sum())
        if frame.height:
            self._add_to_sample(frame)
        self._rows += frame.height
        return block

    def unexpected_blanks(self) -> pl.Series | None:
        """For each row of the latest part, its blank columns that had no blank in the pool. None if no row has any."""
        if not (blanks := self._unexpected(self._latest_blanks)):
            return None
        names = (pl.when(pl.Series(rows)).then(pl.lit(name)) for name, rows in blanks.items())
        return pl.select(pl.concat_str(names, separator=", ", ignore_nulls=True).replace("", None)).to_series()

    def finish(self, force: bool = False) -> None:
        """:meth:`judge` rows that are scored, and count those with a category or a blank that the model never saw."""
        self.judge(force, "score", "scored")
        if unknown := list(self.unknown_values()):
            notify(_listed(unknown))
        if names := list(self._unexpected(self._blanks)):
            notify(
                f"{count(self._rows_with_blanks, 'row')} had a blank where the pool had none, in "
                f"{listed(list(map(repr, names)))}. The model scores such a blank as an average value, so check "
                "these rows."
            )

    def judge(self, force: bool, use: str, used: str) -> None:
        """Refuse rows that are unlike the pool, or with ``force`` only say so. ``use`` and ``used`` are a verb."""
        if not self._rows:
            return
        known = self._known()
        swapped = [*self._swapped_numbers(known), *self._swapped_categories()]
        faults, suspicions = [_SWAPPED.format(*pair) for pair in swapped], list[str]()
        for _, fault, is_sure in [*self._out_of_range(known), *self._gone_blank(known)]:
            (faults if is_sure else suspicions).append(fault)
        if faults and not force:
            raise FairpickError(
                f"The rows are unlike the pool. {_listed(faults)} Check the units and the headers. "
                f"To {use} the rows as they are, pass --force, or force=True in Python."
            )
        if faults or suspicions:
            notify(f"{_listed(faults + suspicions)} The rows are {used} as they are.")

    def in_other_units(self) -> Iterator[tuple[str, str]]:
        """Each column whose scale :meth:`judge` would refuse, and the fault in words."""
        return ((name, fault) for name, fault, is_sure in self._out_of_range(self._known()) if is_sure)

    def _blank_cells(self, frame: pl.DataFrame, block: Block) -> Iterator[tuple[str, NDArray[np.bool_]]]:
        numbers = self._encoder.numbers(frame)
        filled = {
            category.name for category, codes in self._encoder.categories(block) if category.blank_code not in codes
        }
        for name in (name for name in self._encoder.profiles if name not in filled):
            yield (
                name,
                ~np.isfinite(numbers[name])
                if name in numbers
                else as_text(column_of(frame, name)).is_null().to_numpy(),
            )

    def _unexpected(self, by_column: Mapping[str, T]) -> dict[str, T]:
        return {name: each for name, each in by_column.items() if self._encoder.profiles[name].is_never_blank}

    def _known(self) -> dict[str, Floats]:
        """The sample's numbers by column, in order and without blanks."""
        return {
            name: np.sort(values[np.isfinite(values)]) for name, values in self._encoder.numbers(self._sample).items()
        }

    def _add_to_sample(self, frame: pl.DataFrame) -> None:
        """Reservoir sampling: the rows with the least random draws stay."""
        rows = pl.concat([self._sample, frame], how="vertical_relaxed") if self._rows else frame
        draws = np.append(self._draws, np.random.default_rng(self._rows).random(frame.height))
        if len(draws) > _SAMPLE_ROWS:
            kept = np.argpartition(draws, _SAMPLE_ROWS)[:_SAMPLE_ROWS]
            rows, draws = rows[kept], draws[kept]
        self._sample, self._draws = rows, draws

    def _out_of_range(self, known: dict[str, Floats]) -> Iterator[tuple[str, str, bool]]:
        """Each column that may be in another unit, the fault in words, and whether that is sure.

        A subgroup may lie beyond the pool's range too. But it is spread differently, and differs in other columns.
        """
        profiles = self._encoder.profiles
        factors = {name: _log_factor(values, profiles[name]) for name, values in known.items()}
        for name, values in known.items():
            profile, sizes = profiles[name], np.abs(values[values != 0])
            least, greatest = profile.sizes or (0, math.inf)
            if (odd := np.count_nonzero((sizes < least) | (sizes > greatest))) > _IMPLAUSIBLE * len(sizes):
                is_sure = bool(odd >= _FEWEST_ODD)
            elif factors[name] >= _FAR:
                is_outside = len(sizes) >= _FEW_ROWS and _share_outside(sizes, profile) >= _OUTSIDE
                others = (other for other in known if factors[other] < _FAR)
                is_subgroup = any(_is_shifted(known[other], profiles[other], _CLEARLY_SHIFTED) for other in others)
                # Another unit keeps the zeros, and the subgroup of those with the most has none.
                is_subgroup |= len(sizes) == len(values) and profile.cuts[0] == 0
                is_sure = (is_outside or factors[name] >= _VERY_FAR) and not is_subgroup
            else:
                continue
            yield name, f"Column {_ranges(name, values, profile)}.", is_sure

    def _gone_blank(self, known: dict[str, Floats]) -> Iterator[tuple[str, str, bool]]:
        profiles = self._encoder.profiles
        for name, blanks in self._blanks.items():
            blank, usual = blanks / self._rows, profiles[name].blank
            if self._rows >= _FEW_ROWS and blank >= max(_ALMOST_ALL, usual + _SELDOM_BLANK):
                # The pool's own blanks may be those of one subgroup, which then differs in other columns too.
                is_subgroup = any(
                    _is_shifted(values, profiles[other]) for other, values in known.items() if other != name
                )
                fault = f"Column {name!r} is blank in {blank:.0%} of the rows, and in {usual:.0%} of the pool."
                yield name, fault, usual <= (0 if is_subgroup else _SELDOM_BLANK)

    def _swapped_numbers(self, known: dict[str, Floats]) -> Iterator[tuple[str, str]]:
        """Columns that are out of range as an honest subgroup's may be, but whose values are under another header."""
        profiles = self._encoder.profiles
        numbers = [name for name, values in known.items() if len(values) >= _FEW_ROWS and len(profiles[name].cuts) >= 5]
        for name in (name for name in numbers if _share_outside(known[name], profiles[name]) >= _OUTSIDE):
            for other in (other for other in numbers if _is_shifted(known[other], profiles[other])):
                if not (_is_shifted(known[other], profiles[name]) or _is_shifted(known[name], profiles[other])):
                    yield name, other

    def _swapped_categories(self) -> Iterator[tuple[str, str]]:
        """Most of a category's values may be new, as in a new region, unless its old ones are under another header."""
        strange = [each for each in self._categories if self._unknown[each.name] >= max(_FEWEST_ODD, self._rows / 2)]
        familiar = {column_of(self._sample, each.name).name for each in self._categories if each not in strange}
        for category in strange if self._encoder.profiles else ():
            columns = [*self._sample, *self._set_aside()]
            for other in (column for column in columns if is_scalar(column) and column.name not in familiar):
                codes = category.encode(other.filter(as_text(other).is_not_null()))[:, 0]
                held = codes[~category.is_unknown(codes)]
                if len(held) > _ALMOST_ALL * len(codes) and np.ptp(held) and category.rare_share < 1 - _ALMOST_ALL:
                    yield category.name, other.name
                    break

    def unknown_values(self) -> Iterator[str]:
        """Rare values are not stored, so they are told from new ones only by being too many."""
        for category in self._categories:
            unknown = self._unknown[category.name]
            if is_excess(unknown, self._rows, category.rare_share):
                rows = "1 row has" if unknown == 1 else f"{unknown:,} rows have"
                had, scored = ("had rarely or never", "as rare") if category.rare_share else ("did not", "without it")
                yield f"{rows} a category that the pool {had}, in {category.name!r}: scored {scored}."


def _log_factor(values: Floats, profile: Profile) -> float:
    """The size of the logarithm of the one factor by which ``values`` are the pool's; 0 if there is no such factor."""
    if not profile.ladder or np.count_nonzero(values) < _FEWEST_SPREAD:
        return 0.0
    steps = ladder_of(values) - profile.ladder
    least = float(np.abs(steps).min())
    return least if np.ptp(steps) <= _UNEVENNESS * least else 0.0


def _share_outside(values: Floats, profile: Profile) -> float:
    logs, (low, high) = np.log10(np.abs(values[values != 0])), profile.ends or (-math.inf, math.inf)
    return np.count_nonzero((logs < low) | (logs > high)) / max(len(logs), 1)


def _is_shifted(ordered: Floats, profile: Profile, least: float = _SHIFTED) -> bool:
    if len(ordered) < _FEW_ROWS or not profile.cuts:
        return False
    # Chance gives a Kolmogorov-Smirnov distance of 1.36 / sqrt(n) once in twenty times, and half of that often.
    return profile.distance(ordered) > least + 0.68 / math.sqrt(len(ordered))


def is_excess(count: int, rows: int, proportion: float) -> bool:
    """Chernoff bound: whether the probability of so many is under 1%."""
    expected = rows * proportion
    return count > expected and (
        not proportion or count * math.log(count / expected) - count + expected > math.log(100)
    )


def _ranges(name: str, ordered: Floats, profile: Profile) -> str:
    def shown(value: float) -> str:
        if profile.is_date:
            return str(np.datetime64(int(value), "D"))
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.3g}"

    here, there = np.quantile(ordered, [0.05, 0.95], method="nearest"), np.array(profile.cuts)[[0, -1]]
    if there[0] == there[1] == 0 and profile.ladder and ordered.any():
        here, there = 10 ** ladder_of(ordered)[[0, -1]], 10 ** np.array(profile.ladder)[[0, -1]]
    spans = [" to ".join(dict.fromkeys(map(shown, ends))) for ends in (here, there)]
    return f"{name!r} is mostly {spans[0]} here, and {spans[1]} in the pool"


def _listed(faults: list[str]) -> str:
    more = len(faults) - _MOST_NAMED
    return " ".join(faults[:_MOST_NAMED]) + (f" And {more:,} more." if more > 0 else "")
