"""Running one round of any strategy, a user's own included."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fairpick.errors import FairpickError, NotEnoughLabelsError
from fairpick.strategies.base import Picks, State, Strategy
from fairpick.strategies.explore import explore


def pick(strategy: Strategy, state: State, n: int) -> dict[int, Mapping[str, Any] | None]:
    """The strategy's rows, checked, each with its note. While it lacks a model, the round explores instead."""
    try:
        picks = strategy.select(state, n)
    except NotEnoughLabelsError:
        picks = explore(state, n)
    rows = np.asarray(picks.rows if isinstance(picks, Picks) else picks)
    if rows.size == 0:
        return {}
    is_positions = rows.ndim == 1 and rows.dtype.kind in "iu" and rows.min() >= 0 and rows.max() < len(state.pool)
    if not is_positions or len(rows) > n or len(set(rows.tolist())) < len(rows) or not state.available[rows].all():
        raise FairpickError(
            f"{type(strategy).__name__}.select must return at most {n} distinct rows of state.candidates; got {rows}."
        )
    return dict(zip(rows.tolist(), picks.notes if isinstance(picks, Picks) else [None] * len(rows), strict=True))
