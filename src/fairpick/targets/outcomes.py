"""Standing in for the labels that the pool lacks."""

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.errors import NotEnoughLabelsError
from fairpick.models.additive import fit_additive
from fairpick.models.group_rule import class_beliefs
from fairpick.models.logistic import Floats
from fairpick.models.predictors import LinearClassifier
from fairpick.models.training import NEGLIGIBLE_SHARE, Training
from fairpick.targets.view import View


def with_groups(block: Block, groups: NDArray[np.int16], n_groups: int) -> Block:
    """``block`` with the group as one more category."""
    codes = np.column_stack([block.codes, np.where(groups < 0, n_groups, groups).astype(np.uint8)])
    return Block(block.numbers, codes, (*block.levels, n_groups), block.sparse)


def true_class_chances(training: Training, view: View) -> Floats:
    """Each row's chance of each true class, given its features and its group; shape (classes, rows)."""
    n_groups = training.pool.n_groups
    labelled = with_groups(training.block, training.pool.groups[training.rows], n_groups)
    model = fit_additive(training, labelled)
    chances = np.ascontiguousarray(model.probabilities(with_groups(view.block, view.groups, n_groups)).T)
    in_view, in_training = labelled_places(training, view)
    chances[:, in_view] = np.eye(len(chances))[:, training.labels[in_training]]
    return chances


def beliefs_as_new(training: Training, view: View, beliefs: Floats, tie_breaker: LinearClassifier | None) -> Floats:
    """``beliefs``, with those of labelled people cross-validated: a forest knows its own rows by heart."""
    if tie_breaker is None:
        return beliefs
    people = np.arange(len(training.pool)) if training.pool.people is None else training.pool.people
    fold_of_person = np.full(len(people), -1)
    fold_of_person[people[training.rows]] = training.folds
    folds, view_folds = fold_of_person[people[training.rows]], fold_of_person[people[view.rows]]
    if np.mean(view_folds >= 0) < NEGLIGIBLE_SHARE:
        return beliefs
    beliefs = beliefs.copy()
    weights = np.ones(len(folds)) if training.weights is None else training.weights
    for fold in np.unique(view_folds[view_folds >= 0]):
        try:
            model = training.fit(training.rows[folds != fold], training.labels[folds != fold], weights[folds != fold])
        except NotEnoughLabelsError:
            continue
        left_out = np.flatnonzero(view_folds == fold)
        beliefs[:, left_out] = class_beliefs(model, tie_breaker, view.block[left_out])
    return beliefs


def labelled_places(training: Training, view: View) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where the rows that are both labelled and in the view stand in each."""
    places = np.searchsorted(view.rows, training.rows).clip(max=len(view.rows) - 1)
    found = np.flatnonzero(view.rows[places] == training.rows)
    return places[found], found
