"""Finding which rows are one person's: by an id column, or by copies that chance cannot explain."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairpick.data.frames import column_name
from fairpick.data.inference.identifiers import holds_names, names_people, names_things
from fairpick.data.inference.roles import infer_role
from fairpick.data.people import People, Scan, first_rows, people_by_id, person_codes
from fairpick.errors import notify

_LEAST_REPEATS = 0.05  # of the rows: fewer change no interval by more than rounding does
SAME_GROUP = 0.9  # of an id's later rows are in the group of its first; a judgement, which allows for typing slips
_BEYOND_CHANCE = 4  # times the copies that chance would give; a judgement, as that estimate is rough
_PROBED_COLUMNS = 8  # a judgement: each costs a pass, and the most varied columns tell most
# Columns that visits may differ in, must share, and are searched; judgements.
_MOST_VARYING, _FEWEST_FIXED, _MOST_SEARCHED = 3, 6, 100
_ROWS_A_LEVEL = 12  # few tables have so many rows for a typical person


class Persons(NamedTuple):
    """Each row's person, the ``columns`` that tell people apart (see ``Encoder.person``), and the id column if any."""

    codes: People | None = None
    columns: tuple[str, ...] | None = None
    id_column: str | None = None


def persons_of(
    sample: pl.DataFrame, scan: Scan, groups: NDArray[np.int16], roles: Mapping[str, str], person: Any
) -> Persons:
    """Return the people of a pool by its option ``person``. A guess comes with a notice."""
    if person is False:
        return Persons(columns=())
    if person is not None:
        return Persons(people_by_id(scan, name := column_name(sample.columns, person)), (name,), name)
    if (found := find_people(sample, scan, groups, roles)) is None:
        return Persons()
    people, columns, is_id = found
    going_by = f"the column {columns[0]!r}" if is_id else "rows that are copies of each other, or nearly"
    notify(
        f"The {len(people):,} rows are counted as {people.max() + 1:,} people, going by {going_by}. "
        "If that is wrong, name the column that tells people apart with --person (person= in Python)."
    )
    return Persons(people, columns, columns[0] if is_id else None)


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
    if frequent := [(people, name) for people, name in found if _repeats_within_groups(people, groups)]:
        best, name = max(frequent, key=lambda each: each[0].max())
        return best, (name,), True
    if (copies := _find_copies(sample, scan, groups, roles, ids, however_few)) is not None:
        return *copies, False
    # A few repeats change no interval, but one person's rows must not make a value of theirs seem common.
    if rare := [(people, name) for people, name in found if people.max() + 1 > (1 - _LEAST_REPEATS) * len(people)]:
        best, name = min(rare, key=lambda each: each[0].max())
        return best, (name,), True
    return None


def holders_by_ids(sample: pl.DataFrame, ids: list[str]) -> People | None:
    """Return a code for each row's value of the id that repeats most, among ``ids`` that are mostly distinct.

    Such an id, of a case or a loan, is too weak a sign to count people by. But it does show rows that may be one
    person's, which is enough when deciding whether a value may be stored.
    """
    found = (people_by_id(lambda names: [sample[names]], name) for name in ids)
    return min(
        (codes for codes in found if codes is not None and codes.max() > len(codes) / 2), key=np.max, default=None
    )


def has_independent_rows(frame: pl.DataFrame, name: str, features: list[str], is_vouched: bool) -> bool:
    """Whether the rows of one category are different people. One person's are few, or agree in many other columns."""
    counts = frame[name].unique_counts().to_numpy()
    if len(counts) <= _ROWS_A_LEVEL or holds_names(frame[name]):
        return False
    if is_vouched or names_things(name):
        return True
    others = [other for other in features if other != name][:10]
    is_fixed = (frame[[name, other]].n_unique() <= 1.2 * len(counts) for other in others)
    return bool(np.median(counts) >= _ROWS_A_LEVEL) and 3 * sum(is_fixed) <= len(others)


def _find_copies(
    sample: pl.DataFrame,
    scan: Scan,
    groups: NDArray[np.int16],
    roles: Mapping[str, Any],
    ids: list[str],
    however_few: bool,
) -> tuple[People, tuple[str, ...]] | None:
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
    people = person_codes(pl.concat(frame.hash_rows() for frame in scan(columns)))
    if people is None or not (are_exact or _repeats_within_groups(people, groups)):
        return None
    return people, tuple(columns)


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
    without = {name: 1 + np.count_nonzero(np.diff(np.sort(total - each.to_numpy()))) for name, each in hashes.items()}
    counter = min(without, key=without.__getitem__)
    fixed = [name for name in hashes if name != counter or without[name] > 0.75 * pl.Series(total).n_unique()]
    are_copies = without[counter] <= 0.6 * frame.height and _has_unlikely_duplicates(frame[fixed], however_few)
    return fixed if are_copies else []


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
    # The commonest row does not count. It may be a placeholder that strangers share, such as -9 for "no record".
    if frame.height - len(duplicates) - (duplicates.max() - 1) < _LEAST_REPEATS * frame.height:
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
