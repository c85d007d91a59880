"""The order in which scorecards are tried under a target: keep effects if possible, then choose few columns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairpick.models.gam.monotone import straightened, turned_towards
from fairpick.models.gam.projection import Family, Inequalities
from fairpick.models.logistic import Floats
from fairpick.targets.refitting.adjustment import Adjustment

_USEFUL = 0.3  # of the plain model's gain over ignoring every column: with less, new rows may show no gain at all
_TRIED_ALONE = 3  # of the columns that the free solution reverses most
_MOST_GIVEN_UP = 0.05  # of that gain: the most that is given up to read fewer columns


@dataclass(frozen=True, eq=False)
class Solution:
    """The likeliest ``coefficients`` of a ``family`` that meet the targets.

    ``gain_kept`` is the share that is left of the plain model's gain over ignoring every column. ``details`` are the
    solver's own.
    """

    adjustment: Adjustment
    family: Family
    coefficients: Floats
    gain_kept: float
    details: Any


Solver = Callable[[Adjustment, Family, Floats | None], Solution | None]
"""Meets the targets within a family, starting from the given coefficients if any. None means that it cannot."""


def search(adjustment: Adjustment, solve: Solver) -> Solution | None:
    """The solution that reverses no established effect or, if none is useful and the settings allow, the fewest."""
    effects, keep = adjustment.effects, adjustment.training.settings.keep_directions
    nothing = effects[np.zeros(0, np.intp)]
    kept = _with_few_columns(adjustment, solve, nothing if keep is False else effects)
    if keep is not None or _is_useful(kept):
        return kept
    if (free := solve(adjustment, adjustment.family, None)) is None:
        return kept
    dips, tried = adjustment.reversals(free.coefficients), []
    worst = np.argsort(-dips, kind="stable")[: np.count_nonzero(dips)]
    for freed in (*worst[:_TRIED_ALONE, None], *(worst[:count] for count in range(2, len(worst) + 1)), effects.terms):
        if _is_useful(found := _with_few_columns(adjustment, solve, effects[~np.isin(effects.terms, freed)])):
            return found
        tried.append(found)
    return kept or next(filter(None, tried), None)


def _is_useful(solution: Solution | None) -> bool:
    return solution is not None and solution.gain_kept >= _USEFUL


def _with_few_columns(adjustment: Adjustment, solve: Solver, held: Inequalities) -> Solution | None:
    """Solve with every column, see which columns and directions that needs, and solve again with those alone."""
    family, turnable = adjustment.family, np.setdiff1d(adjustment.curves.terms, held.terms)
    if (first := solve(adjustment, straightened(family, adjustment.basis, turnable).under(held), None)) is None:
        return None
    curves, few = turned_towards(adjustment.curves, first.coefficients), adjustment.reduced(first.coefficients)
    second = solve(few, few.family.under(held, curves), first.coefficients)
    is_capped = isinstance(adjustment.training.settings.max_columns, int) and few is not adjustment
    if is_capped or (second is not None and (few is adjustment or second.gain_kept > first.gain_kept - _MOST_GIVEN_UP)):
        return second
    every = solve(adjustment, family.under(held, curves), first.coefficients)
    if second is None:
        return every or first
    return every if every is not None and every.gain_kept > second.gain_kept + _MOST_GIVEN_UP else second
