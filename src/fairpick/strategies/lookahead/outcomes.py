"""The pool's unfairness under the model that each possible label of each candidate would give."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.pool import Rows
from fairpick.errors import notify
from fairpick.models.logistic import Floats
from fairpick.models.training import TrainingSet
from fairpick.strategies.lookahead.counting import count_all, count_nearby, decisions, standing
from fairpick.strategies.lookahead.measure import PoolMeasure
from fairpick.strategies.lookahead.objective import Objective
from fairpick.strategies.lookahead.solver import Solver
from fairpick.strategies.lookahead.threads import in_threads

_MAX_UNKNOWNS = 4000  # beyond which the Hessian takes too much memory
_FEW_ROWS = 64  # which are solved exactly at once
_PASS_CELLS = 16_000_000  # of the coefficients, counts or decisions that one pass over the pool holds
_SOLVE_CELLS = 400_000  # a judgement: a few megabytes a thread
_WEAK_PENALTY = 10  # a C beyond which the curvature varies too much for single precision
_MANY_REFITS = 2000  # a judgement of when a round is slow enough to warn of
_REFITS_A_JOB = 16  # a judgement: fewer do not repay sending the pool to a process


@dataclass(frozen=True, eq=False)
class LookAhead:
    """Looks one label ahead of ``training``: by algebra for L2 logistic regression, and otherwise by refits."""

    training: TrainingSet
    measure: PoolMeasure
    n_jobs: int | None = -1

    @cached_property
    def solver(self) -> Solver | None:
        training, n_classes = self.training, len(self.training.model.seen)
        objective = Objective.of(training.estimator, n_classes)
        unknowns = min(len(training.rows), training.pool.width) * (1 if n_classes == 2 else n_classes)
        if objective is None or unknowns > _MAX_UNKNOWNS or training.block.is_wide:
            return None
        return Solver.of(training, objective)

    def now(self) -> float:
        """The current model's unfairness, with the model solved as exactly as those to come."""
        if self.solver is None:
            return self.measure.of_model(self.training.model)
        return float(self._measure_all(self.solver.coefficients[None])[0])

    def is_exact(self, rows: Rows) -> bool:
        """Whether :meth:`after` is exact for so many rows even if not told to be."""
        return self.solver is None or len(rows) <= _FEW_ROWS

    def after(self, rows: Rows, *, exact: bool = False) -> Floats:
        """Shape (rows, classes that the model has seen): the unfairness if the row got that label.

        Unless ``exact``, many rows are solved in single precision, and a pool row that lies on a model's boundary may
        be counted on the wrong side.
        """
        if self.solver is None:
            return self.by_refits(rows, self.training.model.seen)
        pool, n_classes = self.training.pool, len(self.training.model.seen)
        exact = exact or self.is_exact(rows)
        _, firsts, copies = np.unique(pool.take(rows).row_hashes(), return_index=True, return_inverse=True)
        tallies = pool.n_groups * len(self.training.task.classes) * 8
        cells = n_classes * (self.solver.outputs * pool.width + tallies)
        passes = [self._solved(self.solver, part, exact) for part in _parts(rows[firsts], _PASS_CELLS // cells)]
        return np.concatenate(passes)[copies]

    def by_refits(self, rows: Rows, classes: NDArray[np.intp]) -> Floats:
        """Shape (rows, classes), by fitting the estimator for each pair."""
        from joblib import Parallel, delayed, effective_n_jobs

        if (fits := len(rows) * len(classes)) > _MANY_REFITS:
            notify(
                "The model is refitted for every candidate and class, thousands of times a round: the fast look-ahead "
                "needs L2 logistic regression and at most a few thousand features. To save time, set max_candidates, "
                "or use the strategy fal-nested."
            )
        training = replace(self.training, memo={})  # without caches, which workers would have to be sent
        processes = effective_n_jobs(self.n_jobs) if training.pool.is_local else 1
        jobs = min(processes, -(-fits // _REFITS_A_JOB), len(rows))
        work = (delayed(_refits)(training, self.measure, part, classes) for part in np.array_split(rows, jobs))
        return np.concatenate(Parallel(n_jobs=jobs)(work))

    def _solved(self, solver: Solver, rows: Rows, exact: bool) -> Floats:
        pool, n_classes = self.training.pool, max(2, solver.outputs)
        dtype = np.float64 if exact or solver.objective.C > _WEAK_PENALTY else np.float32
        size = _SOLVE_CELLS // (n_classes * solver.outputs * max(solver.optimum.size, pool.width // 4))
        block, parts = pool.take(rows), _parts(np.arange(len(rows)), max(size, 16))
        coefficients: Floats = np.empty((n_classes, len(rows), solver.outputs, pool.width + 1), dtype)
        spans = [slice(part[0], part[-1] + 1) for part in parts]
        distances = np.hstack(in_threads(lambda span: solver.refit(block[span], coefficients[:, span]), spans)).ravel()
        coefficients = coefficients.reshape(-1, *coefficients.shape[2:])
        is_pruned = self.measure.takes_counts and (len(rows) > _FEW_ROWS or "_standing" in vars(self))
        values = self._measure_nearby(coefficients, distances) if is_pruned else self._measure_all(coefficients)
        return values.reshape(n_classes, -1).T

    def _measure_all(self, coefficients: Floats) -> Floats:
        """The unfairness of each model along the first axis, from its decision on every row."""
        pool, seen = self.training.pool, self.training.model.seen
        if self.measure.takes_counts:
            count = partial(count_all, coefficients, pool.n_groups)
            return self._of_counts(sum(pool.map(count, self.measure.groups)))
        parts = _parts(np.arange(len(coefficients)), _PASS_CELLS // len(pool))
        decided = (np.hstack(pool.map(partial(decisions, coefficients[part]))) for part in parts)
        return np.array([self.measure.of_decisions(seen[codes]) for part in decided for codes in part])

    def _measure_nearby(self, coefficients: Floats, distances: Floats) -> Floats:
        """The same, from the rows whose decision could change."""
        pool = self.training.pool
        count = partial(count_nearby, coefficients, distances, pool.n_groups)
        return self._of_counts(sum(pool.map(count, self.measure.groups, *self._standing)))

    @cached_property
    def _standing(self) -> list[NDArray[Any]]:
        assert self.solver is not None
        parts = chain.from_iterable(self.training.pool.map(partial(standing, self.solver)))
        return [np.concatenate(values) for values in zip(*parts, strict=True)]

    def _of_counts(self, counts: Any) -> Floats:
        """From counts of shape (groups, classes seen, models)."""
        tables = np.zeros((len(counts), len(self.training.task.classes), counts.shape[2]))
        tables[:, self.training.model.seen] = counts
        return self.measure.of_counts(tables.transpose(2, 0, 1))


def one_more(training: TrainingSet, row: int, label: int) -> TrainingSet:
    """``training`` as it would be with one more label."""
    place = np.searchsorted(training.rows, row)  # some estimators depend on the order of their rows
    weights = None if training.weights is None else np.insert(training.weights, place, 1)
    rows, labels = np.insert(training.rows, place, row), np.insert(training.labels, place, label)
    return replace(training, rows=rows, labels=labels, weights=weights)


def _refits(training: TrainingSet, measure: PoolMeasure, rows: Rows, classes: NDArray[np.intp]) -> Floats:
    return np.array([[measure.of_model(one_more(training, row, label).model) for label in classes] for row in rows])


def _parts(values: NDArray[np.intp], size: int) -> list[NDArray[np.intp]]:
    """Equal runs of at most ``size``."""
    return np.array_split(values, -(-len(values) // max(size, 1)))
