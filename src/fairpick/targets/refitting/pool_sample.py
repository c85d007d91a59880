"""The pool rows on which decision rules are fixed and group targets are enforced."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.data.pool import Pool, Rows
from fairpick.data.schema import sample_rows
from fairpick.data.weights import NEGLIGIBLE, kish_terms
from fairpick.models.logistic import Floats
from fairpick.models.training import NEGLIGIBLE_SHARE, TrainingSet

_MAX_ROWS = 100_000  # enough to place a rate within 0.003
_SKETCH_ROWS = 6000  # with more, a slope would steer no better


@dataclass(frozen=True, eq=False)
class StratifiedSample:
    """The whole pool or, past a size, a sample in which small groups stay whole.

    Attributes
    ----------
    rows, block, groups, people
        Positions in the pool, features, group codes, and each row's person.
    weights : array of shape (rows,)
        Each row's share of the population, which is the pool unless it has survey weights.
    """

    rows: Rows
    block: Block
    groups: NDArray[np.int16]
    people: NDArray[Any]
    weights: Floats

    @cached_property
    def sketch(self) -> tuple[Rows, Floats]:
        """Fewer of its positions, for slopes and covariances, and how many positions each stands for."""
        places, shares = _stratified(self.groups, _SKETCH_ROWS)
        return places, shares * len(self.groups)

    def sizes(self, codes: NDArray[np.int16], n_groups: int) -> Floats:
        """Kish's effective number of people in each group."""
        weights = self.weights * (self.weights > NEGLIGIBLE)
        totals, squares = kish_terms(codes, n_groups, self.people, weights / weights[weights > 0].min())[:, :-1]
        return totals**2 / squares.clip(1)


def stratified_sample(training: TrainingSet) -> StratifiedSample:
    return training.cached("stratified sample", lambda: _build(training.pool))


def out_of_sample_scores(training: TrainingSet, sample: StratifiedSample, scores: Floats) -> Floats:
    """An estimator's ``scores``, with all rows of labelled people cross-validated, against in-sample optimism."""
    people = np.arange(len(training.pool)) if training.pool.people is None else training.pool.people
    fold_of_person = np.full(len(people), -1)
    fold_of_person[people[training.rows]] = training.folds
    sample_folds = fold_of_person[sample.people]
    if training.estimator is None or np.mean(sample_folds >= 0) < NEGLIGIBLE_SHARE:
        return scores
    scores = scores.copy()
    for fold in np.unique(sample_folds[sample_folds >= 0]):
        if (model := training.fold_models[fold]) is not None:
            left_out = np.flatnonzero(sample_folds == fold)
            scores[left_out] = model.scores(sample.block[left_out])
    return scores


def _build(pool: Pool) -> StratifiedSample:
    rows, weights = _stratified(pool.groups, _MAX_ROWS)
    if pool.weights is not None:
        weights = weights * pool.weights[rows] / (weights @ pool.weights[rows])
    people = rows if pool.people is None else pool.people[rows]
    return StratifiedSample(rows, pool.take(rows), pool.groups[rows], people, weights)


def _stratified(groups: NDArray[np.int16], size: int) -> tuple[Rows, Floats]:
    """About ``size`` positions at most, the largest groups cut down first, and the share that each stands for."""
    counts = np.bincount(groups + 1)
    caps = np.unique(np.geomspace(1, size, 200).astype(int))
    fitting = caps[np.minimum(counts, caps[:, None]).sum(axis=1) <= size]
    cap = len(groups) if len(groups) <= size else fitting.max(initial=1)
    members = (np.flatnonzero(groups == group - 1) for group in np.flatnonzero(counts))
    rows = np.sort(np.concatenate([of_group[sample_rows(len(of_group), cap)] for of_group in members]))
    return rows, np.maximum(counts / cap, 1)[groups[rows] + 1] / len(groups)
