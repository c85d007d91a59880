"""The groups that a target compares: the pool's own, or those over some of its sensitive columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.frames import column_name
from fairpick.data.groups import NO_GROUP, Grouping, Members, count_by_group
from fairpick.data.pool import Pool
from fairpick.errors import FairpickError, notify
from fairpick.formatting import quoted
from fairpick.models.logistic import Floats
from fairpick.targets._group.constraints import large_enough


@dataclass(frozen=True, eq=False)
class Partition:
    """Groups over some columns.

    Attributes
    ----------
    names : list of str
    of_group : int array of shape (the pool's groups + 1,)
        Where each of the pool's groups belongs, and last ``NO_GROUP``.
    sizes : array of shape (groups,)
        Each one's effective number of people in the pool.
    """

    names: list[str]
    of_group: NDArray[np.int16]
    sizes: Floats

    def codes(self, groups: NDArray[np.int16]) -> NDArray[np.int16]:
        """From the pool's group codes."""
        return self.of_group[groups]

    @property
    def members(self) -> list[Members]:
        return [tuple(np.flatnonzero(self.of_group == code).tolist()) for code in range(len(self.names))]

    @property
    def judged(self) -> NDArray[np.bool_]:
        """For each group, whether it is held to a target."""
        return large_enough(self.sizes)


def partition(pool: Pool, over: Sequence[str] = ()) -> Partition:
    """The groups over these sensitive columns; by default over all."""
    whole = pool.grouping or Grouping((), (), {})
    places = [place for place, name in enumerate(whole.columns) if name in over or not over]
    values = [tuple(group[place] for place in places) for group in whole.groups]
    merged = Grouping(tuple(whole.columns[place] for place in places), tuple(dict.fromkeys(values)), {})
    of_group = np.array([*map(merged.groups.index, values), NO_GROUP], np.int16)
    sizes = count_by_group(of_group[:-1], len(merged), pool.group_sizes)
    squares = count_by_group(of_group[:-1], len(merged), pool.group_sizes**2 / pool.effective_sizes.clip(1e-9))
    return Partition(merged.names, of_group, (sizes**2 / squares.clip(1)).round(6))


def as_columns(over: Any) -> tuple[Any, ...]:
    """A target's ``over``, as it is stored."""
    return () if over is None else tuple(over) if isinstance(over, list | tuple) else (over,)


def over_phrase(over: Sequence[Any]) -> str:
    return f" by {' × '.join(map(str, over))}" if over else ""


def checked_over(target: Any, pool: Pool) -> tuple[str, ...]:
    """A target's ``over`` in the pool's own names and order. It must give groups to compare."""
    kind = type(target).__name__
    if pool.grouping is None:
        raise FairpickError(f"{kind} compares groups: name the sensitive column (--sensitive).")
    columns = list(pool.grouping.columns)
    try:
        named = {column_name(columns, name) for name in target.over}
    except FairpickError as error:
        raise FairpickError(
            f"{kind} can be only over sensitive columns, which are {quoted(columns)}; "
            f"got {quoted(target.over)}. Name the column as sensitive too (--sensitive)."
        ) from error
    over = tuple(name for name in columns if name in named)
    if partition(pool, over).judged.sum() < 2:
        notify(
            "Fewer than two groups have rows enough to be held to the target, so the model may miss it. "
            "Merge groups, or add rows: they need no labels."
        )
    return over
