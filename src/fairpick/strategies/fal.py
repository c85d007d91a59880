"""Fair Active Learning (Anahideh, Asudeh and Thirumuruganathan): Algorithms 2 and 3, and Equation 2's weight α."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fairpick._validation import check_float, check_int
from fairpick.data.pool import Rows
from fairpick.errors import FairpickError, notify
from fairpick.history import History
from fairpick.metrics.independence import measure_named
from fairpick.models.logistic import Floats
from fairpick.models.training import TrainingSet
from fairpick.strategies.base import Picks, State
from fairpick.strategies.batch import shortlist_size, spread
from fairpick.strategies.lookahead.measure import OPPORTUNITY, Measure, PoolMeasure
from fairpick.strategies.lookahead.outcomes import LookAhead
from fairpick.strategies.lookahead.threads import own_threads
from fairpick.strategies.uncertainty import Uncertainty, entropy
from fairpick.strategies.validation import measure_in, training_weights, validation_round

Alpha = float | str | Sequence[float] | Callable[[int, Any], float]

_ADAPTIVE = tuple(tenths / 10 for tenths in range(10, -1, -1))  # the paper's schedule

# Candidates × pool rows × features, in one round: all of 50,000 rows with up to 128 features. Wider pools get
# fewer candidates, and fewer still with many classes.
_WORK, _NARROW = 50_000**2 * 128, 128
_LEAST_SHORTLIST = 500  # a judgement: with fewer, the look-ahead has little to choose from
_BEST_CHECKED, _EXTREMES_CHECKED = 24, 12  # judgements; they set only the time, as the picks are always exact


def checked_alpha(alpha: Any) -> Alpha:
    """``alpha`` as a float, "adaptive", a tuple of floats or a function."""
    if callable(alpha) or (isinstance(alpha, str) and alpha == "adaptive"):
        return alpha
    values = list(alpha) if isinstance(alpha, Iterable) and not isinstance(alpha, str) else None
    if isinstance(alpha, str) or values == []:
        raise FairpickError(
            f"alpha must be a number, 'adaptive', a list of numbers or a function of (spent, budget); got {alpha!r}."
        )
    if values is None:
        return check_float(alpha, "alpha", 0, 1)
    return tuple(check_float(value, "Each alpha", 0, 1) for value in values)


def alpha_now(alpha: Alpha, state: State) -> float:
    """The weight of entropy in this round."""
    spent, budget = state.ledger.spent, state.budget
    if callable(alpha):
        return check_float(alpha(spent, budget), f"alpha({spent}, {budget})", 0, 1)
    if isinstance(alpha, float | int):
        return alpha
    if budget is None:
        raise FairpickError("A schedule for alpha runs over the budget: give the learner a budget.")
    values = _ADAPTIVE if isinstance(alpha, str) else alpha
    if budget < len(values):  # too few rounds for every value: still go from the first to the last
        return values[round(spent * (len(values) - 1) / max(budget - 1, 1))]
    return values[min(spent // (budget // len(values)), len(values) - 1)]


def minmax_scale(values: Floats) -> Floats:
    """Min-max scaling to [0, 1]. A term that is constant, but for rounding, is 0."""
    low, high = values.min(), values.max()
    if high - low <= 1e-15 + 16 * np.finfo(values.dtype).eps * abs(high):
        return np.zeros_like(values)
    return (values - low) / (high - low)


@dataclass(frozen=True)
class FAL:
    """The row that best combines high entropy with a low expected unfairness once it is labelled.

    Parameters
    ----------
    alpha : float, "adaptive", list of floats, or function
        The weight of entropy; fairness has the rest. "adaptive" falls from 1 to 0 in tenths over the budget, and a
        list is spread over it likewise. A function is given the budget spent so far, and the budget.
    measure : str or function
        A name that :func:`fairpick.metrics.unfairness` takes, ``measure(predictions, groups) -> float``, or
        "equal_opportunity".
    max_candidates : int, optional
        Look ahead for this many rows only: half of highest entropy, half at random. By default for every row, unless
        the pool has over 50,000 rows or is very wide; then a notice says how many.
    n_jobs : int
        Processes for an estimator that must be refitted; -1 is all cores.
    validation : int
        For equal opportunity: how many labels are bought first, at random and as many of each group, to measure it.
        They count against the budget, and are not trained on.

    Examples
    --------
    >>> FAL(alpha="adaptive", measure="rate_difference").alpha
    'adaptive'
    """

    alpha: Alpha = 0.6
    measure: Measure = "mutual_information"
    max_candidates: int | None = None
    n_jobs: int = -1
    validation: int = 100
    task: ClassVar[str] = "classes"
    needs_groups: ClassVar[bool] = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "alpha", checked_alpha(self.alpha))
        check_lookahead_options(self.measure, self.n_jobs, self.validation)
        if self.max_candidates is not None:
            check_int(self.max_candidates, "max_candidates", 1)

    def select(self, state: State, n: int) -> Rows | Picks:
        alpha, measure = alpha_now(self.alpha, state), measure_in(state, self.measure)
        if picks := validation_round(self, state, n):
            return picks
        if alpha == 1:
            return Uncertainty().select(state, n)
        with own_threads():
            return self._looking_ahead(state, n, alpha, measure)

    def _looking_ahead(self, state: State, n: int, alpha: float, measure: PoolMeasure) -> Rows:
        probabilities = state.pool.apply(state.model.probabilities)[state.available][:, state.model.seen]
        entropies = minmax_scale(entropy(probabilities))
        listed = self._shortlist(state, entropies, n)
        rows, probabilities, merit = state.candidates[listed], probabilities[listed], alpha * entropies[listed]
        lookahead = LookAhead(state.training, measure, self.n_jobs)
        expected = (probabilities * lookahead.after(rows)).sum(axis=1)
        is_exact, ranked = np.full(len(rows), lookahead.is_exact(rows)), shortlist_size(n)
        while True:
            scores = merit + (1 - alpha) * minmax_scale(-expected)
            # The picks rest on the best rows, and on the two that set the scale. They must be exact.
            deciding = np.append(_top(scores, ranked), [expected.argmin(), expected.argmax()])
            if is_exact[deciding].all():
                return spread(state, rows, scores, n)
            extremes = [_top(sign * expected, _EXTREMES_CHECKED) for sign in (1, -1)]
            contenders = np.unique(np.concatenate([deciding, _top(scores, ranked + _BEST_CHECKED), *extremes]))
            contenders = contenders[~is_exact[contenders]]
            expected[contenders] = (probabilities[contenders] * lookahead.after(rows[contenders], exact=True)).sum(1)
            is_exact[contenders] = True

    def weights(self, training: TrainingSet, ledger: History) -> Floats | None:
        return training_weights(self.measure, training, ledger)

    def _shortlist(self, state: State, entropies: Floats, n: int) -> Any:
        """An index into the candidates."""
        width = state.pool.width
        cost = len(state.pool) * (_NARROW if width <= _NARROW else width * len(state.model.seen) ** 2 // 4)
        affordable = max(_LEAST_SHORTLIST, _WORK // cost)
        size = max(self.max_candidates or affordable, n)
        if size >= len(entropies):
            return slice(None)
        if self.max_candidates is None:
            notify(
                f"The pool is large, so FAL looks ahead for only {size:,} rows a round: half with the highest entropy, "
                "and half at random. FAL(max_candidates=...) sets that number."
            )
        priority = state.rng.random(len(entropies))
        priority[_top(entropies, -(-size // 2))] = 2
        return np.sort(_top(priority, size))


def check_lookahead_options(measure: Any, n_jobs: Any, validation: Any) -> None:
    check_int(validation, "validation")
    if not callable(measure) and measure != OPPORTUNITY:
        measure_named(measure)
    if not isinstance(n_jobs, int) or n_jobs == 0:
        raise FairpickError(f"n_jobs must be a number of processes, or -1 for all cores; got {n_jobs!r}.")


def _top(values: Floats, size: int) -> NDArray[np.intp]:
    """Where the ``size`` greatest values are, ``argmax`` among them."""
    size = min(size, len(values))
    top = np.argpartition(values, -size)[-size:]
    if (best := values.argmax()) not in top:
        top[0] = best
    return top
