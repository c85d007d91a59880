"""Whether labellers skip some groups' rows more than others'. The labels that remain then misstate those groups."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.pool import Pool, Rows
from fairpick.data.task import Task
from fairpick.estimation.ppi import current_auxiliary
from fairpick.history import History, Status
from fairpick.models.fitted import ModelSummary
from fairpick.models.logistic import Floats
from fairpick.models.training import TrainingSet
from fairpick.targets.partition import partition

Mask = NDArray[np.bool_]

_FALSE_ALARMS = 0.05  # the conventional significance level


def uneven_skipping(training: TrainingSet, history: History) -> str | None:
    """:func:`find_uneven_skipping`, with the outcomes that the plain model predicts."""

    def predict(rows: Rows) -> NDArray[Any]:
        auxiliary = current_auxiliary(training, rows)
        return np.zeros(len(rows), np.intp) if auxiliary is None else training.task.decide(auxiliary)

    return find_uneven_skipping(training.pool, training.task, history, predict)


def find_uneven_skipping(
    pool: Pool, task: Task, history: History, predict: Callable[[Rows], NDArray[Any]]
) -> str | None:
    """A sentence on the group that is skipped most plainly, by exact Mantel-Haenszel tests; None if chance will do.

    A strategy picks harder rows than the audit does, and other rows in one group than in the next. So rows are compared
    only with rows that were asked for the same purpose and have the same predicted outcome.
    """
    skipped = history.rows(Status.SKIPPED)
    if len(skipped) == 0 or not partition(pool).names:
        return None
    rows = np.union1d(skipped, np.setdiff1d(history.rows(Status.LABELLED), list(history.known)))
    rows = rows[pool.groups[rows] >= 0]
    # Whoever skips a person once does so again, which is no second piece of evidence.
    rows = rows[pool.one_a_person(rows)]
    is_skipped = np.isin(rows, skipped)
    if is_skipped.all() or not is_skipped.any():
        return None
    outcomes, names = predict(rows), [f" predicted {name}" for name in task.classes]
    if task.regression:
        outcomes, names = (outcomes > np.median(outcomes)).astype(np.intp), [" predicted low", " predicted high"]
    purposes = np.array([history.is_audit(row) + (row in history.asks) for row in rows.tolist()])
    strata = 3 * outcomes.astype(np.intp) + purposes
    scopes = {"": np.ones(len(rows), bool)}
    if len(seen := np.unique(outcomes)) > 1:
        scopes |= {names[code]: outcomes == code for code in seen}
    # Each group is compared with the rest, in all the rows and among those of each predicted outcome.
    tests = list(product(_groups(pool, rows), scopes.items()))
    p_values, least_possible = np.transpose(
        [_tail(is_skipped[within], inside[within], strata[within]) for (_, inside), (_, within) in tests]
    )
    if p_values.min() > _tarone_level(least_possible):
        return None
    (group, inside), (scope, within) = tests[p_values.argmin()]
    own, others = (f"{is_skipped[side].sum():,} of {side.sum():,}" for side in (inside & within, ~inside & within))
    unit = "rows" if pool.people is None else "people"
    return (
        f"Labellers skipped unevenly: {own} {unit}{scope} in the group {group}, against {others} in the "
        "others. Estimates from the remaining labels may be biased, and so may a model that learnt from them."
    )


def qualified(account: ModelSummary, finding: str | None) -> ModelSummary:
    """The account with the finding as its first note, and with NaN for every estimate that rests on the labels."""
    if finding is None:
        return account
    withheld: dict[str, Any] = dict.fromkeys(account.from_labels(), math.nan)
    remark = ["The model's own estimates from the labels are withheld."] if withheld else []
    return replace(account, **withheld, notes=(finding, *remark, *account.notes))


def _groups(pool: Pool, rows: Rows) -> Iterator[tuple[str, Mask]]:
    """Each group and, with several sensitive columns, each value of one alone."""
    columns = pool.grouping.columns if pool.grouping else ()
    for over in [(), *((column,) for column in columns if len(columns) > 1)]:
        groups = partition(pool, over)
        for code, name in enumerate(groups.names):
            yield name + "".join(f" ({column})" for column in over), groups.codes(pool.groups[rows]) == code


def _tail(is_skipped: Mask, inside: Mask, strata: NDArray[np.intp]) -> tuple[float, float]:
    """The chance of as many skips inside, were each stratum's dealt at random; and the chance of the most possible."""
    try:  # what scipy.stats.hypergeom calls, without the half second that importing it would add to `status`
        from scipy.special._ufuncs import _hypergeom_pmf as pmf
    except ImportError:
        from scipy.stats import hypergeom

        def pmf(k: Any, marked: int, drawn: int, total: int) -> Any:
            return hypergeom.pmf(k, total, marked, drawn)

    chances, fewest = np.ones(1), 0
    for stratum in np.unique(strata[inside]):
        here = strata == stratum
        total, marked, drawn = int(here.sum()), int(is_skipped[here].sum()), int(inside[here].sum())
        k = np.arange(max(0, marked + drawn - total), min(marked, drawn) + 1)
        chances, fewest = np.convolve(chances, pmf(k, marked, drawn, total)), fewest + k[0]
    return float(chances[int(is_skipped[inside].sum()) - fewest :].sum()), float(chances[-1])


def _tarone_level(least_chances: Floats) -> float:
    """Bonferroni's level, not counting the comparisons that have too few rows ever to reach it."""
    levels = _FALSE_ALARMS / np.arange(1, len(least_chances) + 1)
    return next(float(level) for k, level in enumerate(levels, 1) if (least_chances <= level).sum() <= k)
