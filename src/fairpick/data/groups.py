"""Sensitive columns to groups: one for each combination of values that occurs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.cells import as_keys, as_numbers, is_scalar, look_up, spellings
from fairpick.data.encoding.columns import NumericEncoder
from fairpick.data.frames import column_name
from fairpick.errors import FairpickError, notify
from fairpick.formatting import quoted

Members = tuple[int, ...]  # the codes of the groups that are taken together; () is everyone, ungrouped rows too

NO_GROUP = -1  # as an index, it picks the last place of an array with one more than there are groups
MAX_GROUPS = 200  # about the number of countries, the longest list of groups in common use
MAX_NUMERIC_VALUES = 20  # a judgement: more numbers are a measurement, and fewer may be codes
UNKNOWN = "(unknown)"  # how a blank sensitive value is shown

# No smaller group is named in anything that leaves the project. Ten is a usual threshold of disclosure control.
FEWEST_PEOPLE = 10
# With 200 people a rate's standard error is at most 0.035. With fewer, meeting a gap of 0.05 would chase noise.
ENOUGH_PEOPLE = 200
_FEWEST_JUDGED = 30  # the usual least sample for the normal approximation


@dataclass(frozen=True, eq=False)
class Grouping:
    """Which group a row is in.

    Attributes
    ----------
    columns : tuple of str
    groups : tuple of tuples
        Each group's value in each column. A group's code is its position here. With several columns, a value may be
        "" for a blank, so that those rows still count in comparisons by the other columns.
    bands : dict
        The cut points of each numeric column that is cut into bands.
    merges : dict
        For each column whose values are merged, the value that each key is read as.
    """

    columns: tuple[str, ...]
    groups: tuple[tuple[str, ...], ...]
    bands: dict[str, tuple[float, ...]]
    merges: dict[str, dict[str, str]] = field(default_factory=dict)

    @classmethod
    def fit(
        cls,
        sensitive: pl.DataFrame,
        bands: Mapping[str, Sequence[float]] | None = None,
        merge: Mapping[str, Mapping[Any, Any]] | None = None,
    ) -> "Grouping":
        """The groups in ``sensitive``, a frame of the sensitive columns alone."""
        cuts = {column_name(sensitive.columns, n): _cut_points(n, points) for n, points in (bands or {}).items()}
        merges = {column_name(sensitive.columns, n): _by_key(pairs) for n, pairs in (merge or {}).items()}
        values, codes = [], []
        for column in sensitive.iter_columns():
            if not is_scalar(column):
                raise FairpickError(f"The sensitive column {column.name!r} holds {column.dtype}. Give one value a row.")
            column = _merged(_banded(column, cuts.get(column.name)), merges.get(column.name))
            found = spellings(column).drop_nulls("text")
            found = found.with_columns(number=as_numbers(found["text"])).sort("number", "key")
            _check_size(column.name, found)
            values.append([*found["text"], ""])
            codes.append(look_up(column, {key: i for i, key in enumerate(found["key"])}, len(found)))
        seen = pl.DataFrame(codes, orient="col").unique().sort(pl.all())
        groups = tuple(tuple(names[i] for names, i in zip(values, row, strict=True)) for row in seen.iter_rows())
        complete, partial = [g for g in groups if all(g)], [g for g in groups if any(g) and not all(g)]
        _check_count(sensitive.columns, len(complete))
        return cls(tuple(sensitive.columns), (*complete, *partial), cuts, merges)

    def extended(self, sensitive: pl.DataFrame) -> "Grouping":
        """With the new groups in ``sensitive`` after its own, whose codes and spellings stay."""
        found, respelled = self.fit(sensitive, self.bands, self.merges).groups, []
        for i in range(len(self.columns)):
            values = pl.Series([group[i] for group in (*found, *self.groups)], dtype=pl.String)
            spelling = dict(zip(keys := as_keys(values), values, strict=True))
            respelled.append([spelling[key] for key in keys[: len(found)]])
        groups = tuple(dict.fromkeys([*self.groups, *zip(*respelled, strict=True)]))
        _check_count(self.columns, sum(map(all, groups)))
        return replace(self, groups=groups)

    def alone(self, name: str, values: Sequence[str] = ()) -> "Grouping":
        """The grouping by one of the columns, with a group for each of the ``values``."""
        bands = {column: cuts for column, cuts in self.bands.items() if column == name}
        return Grouping((name,), tuple((value,) for value in values), bands)

    def __len__(self) -> int:
        return len(self.groups)

    @property
    def is_complete(self) -> NDArray[np.bool_]:
        """For each group, whether it has a value in every column."""
        return np.array([all(group) for group in self.groups], bool)

    def keeping(self, kept: NDArray[np.bool_]) -> "Grouping":
        """Only the ``kept`` groups, numbered anew. The rows of the others are then in no group."""
        return replace(self, groups=tuple(compress(self.groups, kept)))

    def complete(self) -> "Grouping":
        """Without the groups that have a blank."""
        return self.keeping(self.is_complete)

    @property
    def names(self) -> list[str]:
        """A distinct name for each group, to show to people."""
        return [" × ".join(repr(v) if "×" in v and len(g) > 1 else v or UNKNOWN for v in g) for g in self.groups]

    def codes(self, frame: pl.DataFrame) -> NDArray[np.int16]:
        """Each row's group, or ``NO_GROUP`` where every value is missing or the combination is new."""
        # Narrow down a column at a time, so that no table of all combinations is built.
        rows, groups = np.zeros(frame.height, np.int32), np.zeros(len(self), np.int32)
        for i, name in enumerate(self.columns):
            keys = as_keys(pl.Series([group[i] for group in self.groups], dtype=pl.String))
            level = {key: code for code, key in enumerate(keys)}
            table = np.full((len(self) + 1, len(self) + 1), NO_GROUP, np.int32)
            own = np.array([level[key] for key in keys], np.int32)
            table[groups, own] = np.arange(len(self))
            column = _banded(frame[column_name(frame.columns, name)], self.bands.get(name))
            column = _merged(column, self.merges.get(name))
            rows, groups = table[rows, look_up(column, level, NO_GROUP)], table[groups, own]
        return rows.astype(np.int16)

    def by_column(self) -> dict[str, dict[str, Members]]:
        """For each sensitive column, the groups that share each of its values."""
        found: dict[str, dict[str, Members]] = {column: {} for column in self.columns}
        for code, group in enumerate(self.groups):
            for values, value in zip(found.values(), group, strict=True):
                if value:
                    values[value] = (*values.get(value, ()), code)
        return found

    def require_several(self) -> None:
        if len(names := self.complete().names) < 2:
            found = f"only one group, {names[0]!r}" if names else "no group at all"
            raise FairpickError(
                f"The sensitive column {quoted(self.columns)} holds {found}. Fairness compares two or more."
            )


def count_by_group(codes: NDArray[np.int16], n_groups: int, weights: NDArray[Any] | None = None) -> NDArray[Any]:
    """The number of rows in each group, or their total weight. Rows with no group are left out."""
    return np.bincount(codes + 1, weights, n_groups + 1)[1:]


def large_enough(sizes: NDArray[np.floating]) -> NDArray[np.bool_]:
    """For each group, whether it has people enough to be held to a target.

    In a small pool a fifth of the people is enough. The two largest groups need less, so that something is compared.
    """
    second_largest = np.sort(sizes)[-2:].min(initial=sizes.max(initial=0))
    is_main = (sizes >= second_largest) & (sizes >= min(_FEWEST_JUDGED, sizes.sum() / 10))
    return (sizes >= min(ENOUGH_PEOPLE, sizes.sum() / 5)) | is_main


def notify_ungrouped(codes: NDArray[np.int16]) -> None:
    if count := int((codes == NO_GROUP).sum()):
        rows = "1 row has" if count == 1 else f"{count:,} rows have"
        notify(f"{rows} no sensitive value (blank, ? or NA): kept, but not compared with the groups.")


def _check_count(columns: Sequence[str], n_groups: int) -> None:
    if n_groups > MAX_GROUPS:
        raise FairpickError(
            f"{quoted(columns)} make {n_groups:,} groups, and the limit is {MAX_GROUPS}. "
            "Use fewer sensitive columns, or merge values."
        )


def _check_size(name: str, found: pl.DataFrame) -> None:
    if len(found) > MAX_NUMERIC_VALUES and found["number"].null_count() == 0:
        raise FairpickError(
            f"The sensitive column {name!r} is numeric, with {len(found):,} different values. Cut it into bands, "
            f"such as bands={{{name!r}: [25, 45, 65]}} in Python or --bands '{name}=25,45,65' on the command line."
        )
    if len(found) > MAX_GROUPS:
        raise FairpickError(
            f"The sensitive column {name!r} has {len(found):,} different values, and the limit is {MAX_GROUPS}. "
            "Merge them into fewer groups."
        )


def _cut_points(name: str, points: Sequence[float]) -> tuple[float, ...]:
    try:
        cuts = tuple(sorted({float(point) for point in points}))
    except (TypeError, ValueError):
        cuts = ()
    if isinstance(points, str) or not cuts or not np.isfinite(cuts).all():
        raise FairpickError(f"The bands of {name!r} must be a list of cut points, such as [25, 45, 65].")
    return cuts


def _by_key(pairs: Mapping[Any, Any]) -> dict[str, str]:
    keys = as_keys(pl.Series(list(map(str, pairs)), dtype=pl.String))
    return {key: "" if value is None else str(value) for key, value in zip(keys, pairs.values(), strict=True)}


def _merged(column: pl.Series, merges: dict[str, str] | None) -> pl.Series:
    return as_keys(column).replace_strict(merges, default=column.cast(pl.String)) if merges else column


def _banded(column: pl.Series, cuts: tuple[float, ...] | None) -> pl.Series:
    if cuts is None:
        return column
    names = [
        f"under {cuts[0]:.10g}",
        *(f"{a:.10g} to under {b:.10g}" for a, b in pairwise(cuts)),
        f"{cuts[-1]:.10g} and over",
        "",
    ]
    values = NumericEncoder(column.name).read(column)
    return pl.Series(column.name, names).gather(np.where(np.isnan(values), len(cuts) + 1, np.digitize(values, cuts)))
