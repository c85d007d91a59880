"""Find columns by the names that people type."""

import difflib
import re
import unicodedata
from collections.abc import Container, Iterable
from functools import lru_cache
from itertools import islice

from fairpick.errors import FairpickError
from fairpick.formatting import listed

JOINT = " | "  # between the two rows of a survey's header
_MOST_LISTED = 20  # a judgement: more names would bury the message
_REMEMBERED = 2**16  # names: each of a wide table's columns is looked for among them all


@lru_cache(_REMEMBERED)
def _spaced(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).split())


@lru_cache(_REMEMBERED)
def _folded(name: str) -> str:
    return _spaced(name.replace("_", " ").replace("-", " ")).casefold()


def usable_name(name: str) -> str:
    """Polars takes a name such as ``^a$`` for a pattern, so it becomes ``^a$_``. The name as typed still finds it."""
    return f"{name}_" if name.startswith("^") and name.endswith("$") else name


def matching_columns(columns: Iterable[str], name: str) -> list[str]:
    """The columns that `name` fits best: exactly, else but for spacing, else but for case, ``_`` and ``-``."""
    columns = list(columns)
    if name in columns:
        return [name]
    for simplify in (_spaced, _folded):
        wanted = simplify(name)
        if matches := [column for column in columns if simplify(column) == wanted]:
            return matches
    # A second "age" is "age_2" to our reader, and "age.1" once pandas has saved the table.
    repeat = re.fullmatch(r"(.+)_([2-9])", name)
    if repeat and repeat[1] in columns and (saved := f"{repeat[1]}.{int(repeat[2]) - 1}") in columns:
        return [saved]
    # A name from two header rows is also found by its first row alone, or by its position if that cell was blank.
    joined = {position: column for position, column in enumerate(columns, 1) if JOINT in column}
    found = (c for at, c in joined.items() if name == f"column_{at}" or _folded(c.partition(JOINT)[0]) == _folded(name))
    return list(islice(found, 1))


def find_column(columns: Iterable[str], name: str) -> str:
    """Find the column that a user means by `name`.

    Parameters
    ----------
    columns : iterable of str
        The table's column names.
    name : str
        The name as typed. Stray spaces, case, and ``_`` or ``-`` for a space do not matter.

    Returns
    -------
    str
        The name as it stands in `columns`.

    Raises
    ------
    FairpickError
        If no column fits, or several do. The message lists the near matches.

    Examples
    --------
    >>> find_column(["Country", "Life expectancy "], "life expectancy")
    'Life expectancy '
    """
    columns = list(columns)
    matches = matching_columns(columns, name)
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise FairpickError(f"{name!r} could mean {' or '.join(map(repr, matches))}. Type the name exactly.")
    by_folded = {_folded(column): column for column in columns}
    near = [repr(by_folded[match]) for match in difflib.get_close_matches(_folded(name), by_folded)]
    hint = f" Did you mean {' or '.join(near)}?" if near else ""
    known = listed(list(map(repr, columns)), _MOST_LISTED)
    raise FairpickError(f"There is no column {name!r}.{hint} The columns are {known}.")


def data_column(columns: Iterable[str], name: str, others: Container[str]) -> str | None:
    """The column that holds the data of `name`, though `make_room` has moved it. `others` are names of their own."""
    columns, moved = list(columns), f"{name} (data)"
    while moved in others:
        moved += " (data)"
    for wanted in (moved, name):
        if matching_columns(columns, wanted):
            return find_column(columns, wanted)
    return None


def make_room(columns: Iterable[str], wanted: Iterable[str]) -> dict[str, str]:
    """New names, such as "label (data)", for those of `columns` that could be taken for one of `wanted`."""
    columns, reserved = list(columns), set(map(_folded, wanted))
    renamed: dict[str, str] = {}
    for column in columns:
        if _folded(column) in reserved:
            name = f"{column} (data)"
            while name in columns or name in renamed.values():
                name += " (data)"
            renamed[column] = name
    return renamed
