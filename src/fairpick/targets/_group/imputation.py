"""Standing in for the labels that the pool lacks."""

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.errors import NotEnoughLabelsError
from fairpick.models.additive import fit_additive
from fairpick.models.logistic import Floats
from fairpick.models.predictors import LinearClassifier
from fairpick.models.training import NEGLIGIBLE_SHARE, TrainingSet
from fairpick.targets._group.pool_sample import StratifiedSample
from fairpick.targets._group.postprocessor import decision_proba


def with_groups(block: Block, groups: NDArray[np.int16], n_groups: int) -> Block:
    """``block`` with the group as one more category."""
    codes = np.column_stack([block.codes, np.where(groups < 0, n_groups, groups).astype(np.uint8)])
    return Block(block.numbers, codes, (*block.levels, n_groups), block.sparse)


def impute_label_proba(training: TrainingSet, view: StratifiedSample) -> Floats:
    """Each row's chance of each true class, given its features and its group; shape (classes, rows)."""
    n_groups = training.pool.n_groups
    labelled = with_groups(training.block, training.pool.groups[training.rows], n_groups)
    model = fit_additive(training, labelled)
    chances = np.ascontiguousarray(model.probabilities(with_groups(view.block, view.groups, n_groups)).T)
    in_view, in_training = labelled_places(training, view)
    chances[:, in_view] = np.eye(len(chances))[:, training.labels[in_training]]
    return chances


def proba_out_of_sample(
    training: TrainingSet, view: StratifiedSample, proba: Floats, tie_breaker: LinearClassifier | None
) -> Floats:
    """``proba``, with those of labelled people cross-validated: a forest knows its own rows by heart."""
    if tie_breaker is None:
        return proba
    people = np.arange(len(training.pool)) if training.pool.people is None else training.pool.people
    fold_of_person = np.full(len(people), -1)
    fold_of_person[people[training.rows]] = training.folds
    folds, view_folds = fold_of_person[people[training.rows]], fold_of_person[people[view.rows]]
    if np.mean(view_folds >= 0) < NEGLIGIBLE_SHARE:
        return proba
    proba = proba.copy()
    weights = np.ones(len(folds)) if training.weights is None else training.weights
    for fold in np.unique(view_folds[view_folds >= 0]):
        try:
            model = training.fit(training.rows[folds != fold], training.labels[folds != fold], weights[folds != fold])
        except NotEnoughLabelsError:
            continue
        left_out = np.flatnonzero(view_folds == fold)
        proba[:, left_out] = decision_proba(model, tie_breaker, view.block[left_out])
    return proba


def labelled_places(training: TrainingSet, view: StratifiedSample) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where the rows that are both labelled and in the view stand in each."""
    places = np.searchsorted(view.rows, training.rows).clip(max=len(view.rows) - 1)
    found = np.flatnonzero(view.rows[places] == training.rows)
    return places[found], found
