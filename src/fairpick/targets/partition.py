"""The groups that a target compares: the pool's own, or those over some of its sensitive columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.frames import column_name
from fairpick.data.groups import FEWEST_PEOPLE, NO_GROUP, UNKNOWN, Grouping, Members, count_by_group, large_enough
from fairpick.data.pool import Pool
from fairpick.errors import FairpickError, notify
from fairpick.formatting import quoted
from fairpick.metrics.adjusted import AdjustedMeans, given_columns
from fairpick.models.logistic import Floats

POOLED = "(small groups together)"


@dataclass(frozen=True, eq=False)
class Partition:
    """Groups over some columns, as they may be shown outside the project: none has fewer than ten people.

    Attributes
    ----------
    names : list of str
    of_group : int array of shape (the pool's groups + 1,)
        Where each of the pool's groups belongs, or ``NO_GROUP``. The last entry is for the rows of no group.
    sizes : array of shape (groups,)
        Each one's effective number of people in the pool, which uneven weights make smaller.
    unknown : tuple of int
        The pool's group codes, ``NO_GROUP`` included, of the rows with a blank in one of the columns. It is empty if
        they are too few to show.
    has_withheld : bool
        Whether some people have no line, because their groups hold fewer than ten people even together.
    unpooled : int
        How many groups there are before the small ones are pooled.
    """

    names: list[str]
    of_group: NDArray[np.int16]
    sizes: Floats
    unknown: Members = ()
    has_withheld: bool = False
    unpooled: int = 0

    def codes(self, groups: NDArray[np.int16]) -> NDArray[np.int16]:
        """From the pool's group codes."""
        return self.of_group[groups]

    @property
    def members(self) -> list[Members]:
        return [tuple(np.flatnonzero(self.of_group == code).tolist()) for code in range(len(self.names))]

    @property
    def lines(self) -> dict[str, Members]:
        """The lines of a table: each group's members by name, and then the people whose value is unknown."""
        return dict(zip(self.names, self.members, strict=True)) | ({UNKNOWN: self.unknown} if self.unknown else {})

    @property
    def judged(self) -> NDArray[np.bool_]:
        """For each group, whether it is held to a target."""
        return large_enough(self.sizes)

    @property
    def compared(self) -> NDArray[np.bool_]:
        """The groups that every gap and ratio covers: those that are judged or, if fewer than two are, all."""
        return self.judged | (self.judged.sum() < 2)

    def others(self, compared: NDArray[np.bool_]) -> list[str]:
        """The names of the groups that a figure over the ``compared`` ones leaves out."""
        return [*compress(self.names, ~compared), *[POOLED] * self.has_withheld]


def partition(pool: Pool, over: Sequence[str] = ()) -> Partition:
    """The groups over these sensitive columns; by default over all. Groups of under ten people are pooled."""
    whole = pool.grouping or Grouping((), (), {})
    places = [place for place, name in enumerate(whole.columns) if name in over or not over]
    values = [tuple(group[place] for place in places) for group in whole.groups]
    codes = {value: code for code, value in enumerate(dict.fromkeys(filter(all, values)))}
    names = Grouping(tuple(whole.columns[place] for place in places), tuple(codes), {}).names
    of_group = np.array([*(codes.get(value, NO_GROUP) for value in values), NO_GROUP], np.int16)

    unknown = (*np.flatnonzero(of_group[:-1] == NO_GROUP).tolist(), NO_GROUP)
    is_unknown = np.where(of_group == NO_GROUP, 0, NO_GROUP).astype(np.int16)
    if not names or _effective_sizes(pool.people_terms, is_unknown, 1)[0] < FEWEST_PEOPLE:
        unknown = ()

    is_pooled, has_withheld = _pooled(_effective_sizes(pool.people_terms, of_group, len(names))), False
    if is_pooled.any():
        names = [*compress(names, ~is_pooled), POOLED]
        of_group = np.append(np.where(is_pooled, len(names) - 1, np.cumsum(~is_pooled) - 1), NO_GROUP)[of_group]
        if (together := _effective_sizes(pool.people_terms, of_group, len(names))[-1]) < FEWEST_PEOPLE:
            has_withheld = bool(together) or pool.weights is None  # rows of weight 0 stand for nobody
            names.pop()
            of_group[of_group == len(names)] = NO_GROUP
    sizes = _effective_sizes(pool.weighted_terms, of_group, len(names))
    return Partition(names, of_group.astype(np.int16), sizes, unknown, has_withheld, len(codes))


def _pooled(sizes: Floats) -> NDArray[np.bool_]:
    """Which groups go together. If they are still too few, the next smallest joins them, unless it is judged."""
    is_pooled = sizes < FEWEST_PEOPLE
    spare = np.flatnonzero(~is_pooled & ~large_enough(sizes))
    if 0 < sizes[is_pooled].sum() < FEWEST_PEOPLE and len(spare) and np.count_nonzero(~is_pooled) > 2:
        is_pooled[spare[sizes[spare].argmin()]] = True
    return is_pooled


def _effective_sizes(terms: Floats, of_group: NDArray[Any], n_groups: int) -> Floats:
    """Kish's effective size of each union of the pool's groups, from the ``terms`` of those."""
    totals, squares = (count_by_group(of_group, n_groups, each) for each in terms)
    return (totals**2 / np.where(squares > 0, squares, 1)).round(6)


def over_phrase(over: Sequence[Any], given: Sequence[Any] = ()) -> str:
    return f" by {' × '.join(map(str, over))}" * bool(over) + f" given {' and '.join(map(str, given))}" * bool(given)


def adjusted_means(pool: Pool, over: Sequence[str], given: Sequence[str]) -> AdjustedMeans:
    """For the whole pool's groups over some sensitive columns."""
    groups = partition(pool, over)
    return AdjustedMeans(pool, given, groups.codes(pool.groups), groups.names, pool.weights)


def with_checked_columns(target: Any, pool: Pool) -> Any:
    """A target with its ``over`` and ``given`` in the pool's own names.

    The first must give groups to compare, and the second must not restate them.
    """
    kind = type(target).__name__
    if pool.grouping is None:
        raise FairpickError(f"{kind} compares groups: name the sensitive column (--sensitive).")
    columns = list(pool.grouping.columns)
    try:
        named = {column_name(columns, name) for name in target.over}
    except FairpickError as error:
        raise FairpickError(
            f"{kind} can compare only sensitive columns, which are {quoted(columns)}; got {quoted(target.over)}. Name "
            "the column as sensitive too (--sensitive)."
        ) from error
    over = tuple(name for name in columns if name in named)
    if partition(pool, over).judged.sum() < 2:
        notify(
            "Fewer than two groups have enough rows to be held to the target, so the model may miss it. Merge groups, "
            "or add rows: they need no labels."
        )
    if not (given := given_columns(pool, target.bounds()[0].given)):
        return target if over == target.over else replace(target, over=over)
    adjusted_means(pool, over, given)
    return replace(target, over=over, given=given)
