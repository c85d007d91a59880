"""Values of a sensitive column that are probably one group written in two ways, as M and Male are."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

import polars as pl

from fairpick.data.cells import spellings
from fairpick.data.encoding.anonymity import FEWEST_HOLDERS
from fairpick.data.groups import Grouping
from fairpick.data.inference.headers import words
from fairpick.data.inference.protected import meaning_of
from fairpick.errors import FairpickError
from fairpick.formatting import quoted


def refuse_split_groups(grouping: Grouping, earlier: Grouping | None = None) -> None:
    """Refuse groups that differ only in spelling, but for those that the ``earlier`` rows had already."""
    for name, groups in grouping.by_column().items():
        known = set(earlier.by_column()[name]) if earlier else set()
        if name in grouping.bands or (name in grouping.merges and earlier is None):
            continue
        if not (alike := [values for values in _alike(list(groups)) if not known.issuperset(values)]):
            continue
        found = f"In the sensitive column {name!r}, these seem to be one group each: {'; '.join(map(quoted, alike))}."
        if earlier is not None:
            raise FairpickError(
                f"{found} Write the new rows' values as the pool's are. If they are different groups, pass --force, "
                "or force=True in Python."
            )
        merged = {value: kept for values in alike for value in values if value != (kept := max(values, key=len))}
        typed = ",".join(f"{value}={kept}" for value, kept in merged.items())
        raise FairpickError(
            f"{found} Merge them with --merge '{name}:{typed}', or in Python with merge={ {name: merged} }. "
            f"If they are different groups, say so with --merge '{name}:', or merge={ {name: {}} }."
        )


def without_rare_merges(grouping: Grouping, sensitive: pl.DataFrame) -> Grouping:
    """Return the grouping as it may be stored: a merged answer that only a few people gave could identify them."""
    merges = {}
    for name, pairs in grouping.merges.items():
        rare = spellings(sensitive[name]).filter(pl.col("count") < FEWEST_HOLDERS)["key"]
        merges[name] = {key: value for key, value in pairs.items() if key not in rare or meaning_of(key)}
    return replace(grouping, merges=merges)


def _alike(values: list[str]) -> list[list[str]]:
    """Return the sets of values that have one meaning, differ only in punctuation, or are initials of the others."""
    initials = {
        value: full[0]
        for value in values
        if len(value) == 1 and value.isalpha()
        if len(full := [other for other in values if len(other) > 1 and other[0].lower() == value.lower()]) == 1
    }
    if len(initials) < 2:  # One such pair may be chance, as with the groups A, B and "Both".
        initials = {}
    has_letters = any(value[:1].isalpha() for value in values)
    found: dict[Hashable, list[str]] = defaultdict(list)
    for value in values:
        full_value = initials.get(value, value)
        # Signs matter in codes and bands, such as -1, <25 and A+.
        is_plain = all(letter.isalpha() or letter in " -_./" for letter in full_value) and full_value[-1] != "-"
        plain = words(full_value).replace(" ", "") if is_plain else full_value
        found[(meaning_of(full_value) if has_letters and (is_plain or value.isdecimal()) else None) or plain].append(
            value
        )
    return [same for same in found.values() if len(same) > 1]
