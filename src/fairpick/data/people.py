"""Which rows belong to one person. Such rows are not independent, so evidence is counted in people."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.cells import MISSING_MARKS
from fairpick.data.encoding.anonymity import People as People
from fairpick.data.encoding.roles import infer_role, names_people

Scan = Callable[[list[str]], Iterable[pl.DataFrame]]  # the named columns of every row, in parts

_LEAST_REPEATS = 0.05  # of the rows: fewer change no interval by more than rounding does
SAME_GROUP = 0.9  # of an id's later rows are in the group of its first, if it names one person
_BEYOND_CHANCE = 4  # times the copies that chance would give
_PROBED_COLUMNS = 8
_MOST_VARYING, _FEWEST_FIXED, _MOST_SEARCHED = 3, 6, 100  # columns, where visits of one person differ in some


def people_by_id(scan: Scan, name: str) -> People | None:
    """A code for each row's value of an id column; None if none repeats. A blank id is a person of its own."""

    def hashed(ids: pl.Series) -> pl.Series:
        text = ids.cast(pl.String).str.strip_chars().str.to_lowercase()
        return text.hash().set(text.is_in(MISSING_MARKS).fill_null(True), None)

    return _codes(pl.concat(hashed(frame.to_series()) for frame in scan([name])))


def find_people(
    sample: pl.DataFrame, scan: Scan, groups: NDArray[np.int16], roles: Mapping[str, Any], *, however_few: bool = False
) -> tuple[People, tuple[str, ...], bool] | None:
    """People by an id column whose values repeat, or by copies that chance cannot explain.

    Then the columns that tell them apart, and whether that is such an id. A few rows that are each very common are
    taken for kinds of people, unless ``however_few``.
    """
    ids = [c.name for c in sample if roles.get(c.name, "id") == "id" and names_people(c)]
    found = [(people, name) for name in ids if (people := people_by_id(scan, name)) is not None]
    # Surnames repeat among different people: those part more rows from their group, and name fewer people.
    if found := [(people, name) for people, name in found if _repeats_within_groups(people, groups)]:
        best, name = max(found, key=lambda each: each[0].max())
        return best, (name,), True
    columns, varying = [], 0
    for column in sample:
        if column.name in ids or roles.get(column.name) == "id" or column.dtype == pl.Object:
            continue
        if column.n_unique() <= (1 - _LEAST_REPEATS) * len(column):
            columns.append(column.name)
        elif column.dtype.is_nested() or column.name in roles or infer_role(column) != "id":
            varying += 1
        if varying > _MOST_VARYING:
            return None
    are_exact = bool(columns) and not varying and _has_unlikely_duplicates(sample[columns], however_few)
    if not are_exact and not (columns := _fixed_columns(sample[columns], however_few)):
        return None
    people = _codes(pl.concat(frame.hash_rows() for frame in scan(columns)))
    if people is None or not (are_exact or _repeats_within_groups(people, groups)):
        return None
    return people, tuple(columns), False


def _fixed_columns(frame: pl.DataFrame, however_few: bool) -> list[str]:
    """Leave-one-out search for duplicates: the columns that make them without dates and one more, such as a counter."""
    hashes = {
        c.name: c.to_frame().hash_rows(seed)
        for seed, c in enumerate(frame[:, :_MOST_SEARCHED])
        if not c.dtype.is_temporal()
    }
    if len(hashes) < _FEWEST_FIXED or frame.width > _MOST_SEARCHED:
        return []
    total = np.sum([each.to_numpy() for each in hashes.values()], axis=0)
    without = {name: pl.Series(total - each.to_numpy()).n_unique() for name, each in hashes.items()}
    counter = min(without, key=without.__getitem__)
    fixed = [name for name in hashes if name != counter or without[name] > 0.75 * pl.Series(total).n_unique()]
    are_copies = without[counter] <= 0.6 * frame.height and _has_unlikely_duplicates(frame[fixed], however_few)
    return fixed if are_copies else []


def first_rows(people: People) -> NDArray[np.intp]:
    """The position of each person's first row, in order."""
    return np.sort(np.unique(people, return_index=True)[1])


def _codes(keys: pl.Series) -> People | None:
    """Numbered by first appearance, so that the codes do not depend on the hash function."""
    rows = keys.to_frame("key").with_row_index("row")
    first = pl.when(pl.col("key").is_null()).then("row").otherwise(pl.col("row").min().over("key"))
    codes = rows.select(first.rank("dense") - 1).to_series().to_numpy().astype(np.int32)
    return None if codes.max() == len(codes) - 1 else codes


def _repeats_within_groups(people: People, groups: NDArray[np.int16]) -> bool:
    firsts = first_rows(people)
    repeats = len(people) - len(firsts)
    strays = np.count_nonzero(groups != groups[firsts][people])
    return bool(repeats >= _LEAST_REPEATS * len(people) and strays <= (1 - SAME_GROUP) * repeats)


def _has_unlikely_duplicates(frame: pl.DataFrame, however_few: bool) -> bool:
    """Near-miss test: whether far more rows have duplicates than chance would give.

    Where different people collide by chance, many more pairs agree in all but some columns. How often those columns
    agree on their own then tells how many full collisions are due.
    """
    duplicates = frame.hash_rows().unique_counts().to_numpy()
    if len(duplicates) > (1 - _LEAST_REPEATS) * frame.height:
        return False
    if len(duplicates) ** 2 < frame.height and not however_few:
        return False
    distinct, names = frame[frame.hash_rows().arg_unique()], frame.columns
    varied = sorted(names, key=lambda name: -distinct[name].n_unique())[:_PROBED_COLUMNS]
    # A category that was made into dummies changes several columns at once, which only the halves allow for.
    for part in filter(None, [*([name] for name in varied), names[: len(names) // 2], names[len(names) // 2 :]]):
        agreeing = _equal_pairs(frame[part]) / (frame.height * (frame.height - 1) / 2)
        rest = [name for name in names if name not in part]
        near_misses = _equal_pairs(distinct[rest]) if rest else len(duplicates) ** 2 / 2
        if np.count_nonzero(duplicates > 1) < _BEYOND_CHANCE * (near_misses + 1) * agreeing / max(1 - agreeing, 0.25):
            return False
    return True


def _equal_pairs(frame: pl.DataFrame) -> float:
    counts = frame.hash_rows().unique_counts().to_numpy().astype(np.float64)
    return float(counts @ (counts - 1) / 2)
