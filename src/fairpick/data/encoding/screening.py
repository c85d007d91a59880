"""Whether new rows are written as the pool was: in its units, under its headers, and filled in.

A subgroup, or a later year, may lie anywhere in the pool's range and somewhat beyond it. So no shift counts by itself:
only values of another order of magnitude, two columns that each look like the other, or a column that has gone blank.
"""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import polars as pl

from fairpick.data.block import Block
from fairpick.data.cells import as_text
from fairpick.data.encoding.columns import CategoricalEncoder
from fairpick.data.encoding.encoder import Encoder, column_of
from fairpick.data.encoding.profiles import Floats, Profile, ladder_of
from fairpick.errors import FairpickError, notify

_SAMPLE_ROWS = 2000
_FEWEST_ODD = 5  # fewer odd values may be outliers
_FEW_ROWS = 20  # in fewer, a column may be blank by chance
_ALMOST_ALL = 0.85
_SELDOM_BLANK = 0.25  # a column with more blanks may not apply to a whole subgroup
_SHIFTED, _SLIGHTLY_SHIFTED = 0.2, 0.08
_MOST_SHIFTED = 4  # a subgroup shifts many columns, and a swap two
_MOST_NAMED = 5


class Screening:
    """Encodes the parts of one table of new rows, and then judges the whole by a uniform sample of it."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._categories = [encoding for encoding in encoder.encodings if isinstance(encoding, CategoricalEncoder)]
        self._rows = 0
        self._unknown: Counter[str] = Counter()
        self._filled: Counter[str] = Counter()
        self._sample, self._draws = pl.DataFrame(), np.empty(0)

    def encode(self, frame: pl.DataFrame) -> Block:
        """The features of one part."""
        block = self._encoder.encode(frame)
        for category, codes in self._encoder.categories(block):
            self._unknown[category.name] += int(np.count_nonzero(category.is_unknown(codes)))
            self._filled[category.name] += int(np.count_nonzero(category.is_filled(codes)))
        if frame.height:
            self._add_to_sample(frame)
        self._rows += frame.height
        return block

    def finish(self, force: bool = False) -> None:
        """:meth:`judge` rows that are scored, and name the categories that the model does not know."""
        self.judge(force, "score", "scored")
        if unknown := list(self.unknown_values()):
            notify(_listed(unknown))

    def judge(self, force: bool, use: str, used: str) -> None:
        """Refuse rows that are unlike the pool, or with ``force`` only say so. ``use`` and ``used`` are a verb."""
        if not self._rows:
            return
        known = self._known()
        shifts = self._shifts(known, _SHIFTED)
        faults = [*self._swapped_numbers(known, shifts), *self._swapped_categories()]
        suspicions: list[str] = []
        for fault, is_sure in [*self._out_of_scale(known), *self._blank(known, self._shifts(known, _SLIGHTLY_SHIFTED))]:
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
        for name, values in self._known().items():
            yield from ((name, fault) for fault, is_sure in self._out_of_scale({name: values}) if is_sure)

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

    def _out_of_scale(self, known: dict[str, Floats]) -> Iterator[tuple[str, bool]]:
        for name, values in known.items():
            profile = self._encoder.profiles[name]
            is_odd = profile.implausible(values)
            odd = len(is_odd) if profile.is_rescaled(values) else int(np.count_nonzero(is_odd))
            if odd > len(is_odd) / 3:
                yield f"Column {_ranges(name, values, profile)}.", odd >= _FEWEST_ODD

    def _shifts(self, known: dict[str, Floats], least: float) -> dict[str, float]:
        """The columns that are clearly not distributed as in the pool, with their distances."""
        profiles = self._encoder.profiles
        evaluated = {name: values for name, values in known.items() if len(values) >= _FEW_ROWS and profiles[name].cuts}
        distances = {name: profiles[name].distance(values) for name, values in evaluated.items()}
        return {name: far for name, far in distances.items() if far > least + _noise(known[name]) / 2}

    def _blank(self, known: dict[str, Floats], shifts: dict[str, float]) -> Iterator[tuple[str, bool]]:
        if self._rows < _FEW_ROWS:
            return
        for name, profile in self._encoder.profiles.items():
            if self._filled[name] > (1 - _ALMOST_ALL) * self._rows:
                continue
            filled = len(known[name]) if name in known else as_text(column_of(self._sample, name)).count()
            blank = 1 - filled / self._sample.height
            if blank >= max(_ALMOST_ALL, profile.blank + _SELDOM_BLANK):
                fault = f"Column {name!r} is blank in {blank:.0%} of the rows, and in {profile.blank:.0%} of the pool."
                # The pool's own blanks may be those of one subgroup, which then differs in other columns too.
                yield fault, profile.blank <= (0 if shifts.keys() - {name} else _SELDOM_BLANK)

    def _swapped_numbers(self, known: dict[str, Floats], shifts: dict[str, float]) -> Iterator[str]:
        profiles = self._encoder.profiles
        for a, b in combinations(shifts if len(shifts) <= _MOST_SHIFTED else (), 2):
            # Two columns of a few codes each, such as dummies, change places in many a subgroup.
            if max(len(profiles[a].cuts), len(profiles[b].cuts)) >= 5 and all(
                profiles[other].distance(known[name]) < min(shifts[name] / 3, 0.05 + _noise(known[name]))
                for name, other in ((a, b), (b, a))
            ):
                ranges = "; ".join(_ranges(name, known[name], profiles[name]) for name in (a, b))
                yield f"Columns {a!r} and {b!r} seem swapped: {ranges}."

    def _swapped_categories(self) -> Iterator[str]:
        if not self._encoder.profiles or self._unknown.total() < _FEWEST_ODD:
            return
        features = {column_of(self._sample, category.name).name: category for category in self._categories}
        named: set[str] = set()
        for name, category in features.items():
            if name in named or self._unknown[category.name] < max(_FEWEST_ODD, _SHIFTED * self._rows):
                continue
            column = self._sample[name]
            strange = _strange(category, column)
            for other in self._sample.select(pl.exclude(pl.Object, pl.Binary)):
                if other.name == name or other.dtype.is_nested() or strange < _SHIFTED:
                    continue
                if twin := features.get(other.name):
                    before, after = _strange(twin, other), _strange(twin, column)
                    # A value that is rare in one column may be common in another with the same answers.
                    is_telling = before >= _SHIFTED or not category.rare_share
                else:
                    before, after, is_telling = 0, 0, strange >= _ALMOST_ALL and not category.rare_share
                is_swapped = is_telling and after + _strange(category, other) < (before + strange) / 5
                if is_swapped and len(set(category.encode(other)[:, 0]) - {category.blank_code}) > (twin is None):
                    named.add(other.name)
                    here = as_text(column).drop_nulls().unique(maintain_order=True).head(3).to_list()
                    there = [level for level in category.levels if level][:3]
                    yield (
                        f"Columns {name!r} and {other.name!r} seem swapped: {name!r} holds "
                        f"{', '.join(map(repr, here))} here, and {', '.join(map(repr, there))} in the pool."
                    )
                    break

    def unknown_values(self) -> Iterator[str]:
        """Rare values are not stored, so they are told from new ones only by being too many."""
        for category in self._categories:
            count = self._unknown[category.name]
            if is_excess(count, self._rows, category.rare_share):
                rows = "1 row has" if count == 1 else f"{count:,} rows have"
                had, scored = ("had rarely or never", "as rare") if category.rare_share else ("did not", "without it")
                yield f"{rows} a category that the pool {had}, in {category.name!r}: scored {scored}."


def _noise(values: Floats) -> float:
    """The Kolmogorov-Smirnov distance that chance exceeds once in twenty times."""
    return 1.36 / math.sqrt(len(values))


def _strange(category: CategoricalEncoder, column: pl.Series) -> float:
    """The proportion of cells that hold none of the category's levels, beyond that in the pool."""
    codes = category.encode(column)[:, 0]
    blank = as_text(column).is_null().to_numpy()
    return max(float((category.is_unknown(codes) & ~blank).mean()) - category.rare_share, 0)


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
