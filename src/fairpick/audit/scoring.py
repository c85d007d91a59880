"""Rows as the audited model sees them, and as it would had it not been trained on them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.groups import Members
from fairpick.data.pool import Pool, Rows
from fairpick.errors import NotEnoughLabelsError, TargetUnreachableError
from fairpick.estimation.clusters import People, among, rows_of_same_people
from fairpick.estimation.ppi import auxiliary_predictions, in_chunks
from fairpick.models.conformal import left_out_predictions
from fairpick.models.logistic import Floats, to_probabilities, with_intercept
from fairpick.models.scored import ScoredClassifier
from fairpick.models.training import NEGLIGIBLE_SHARE, TrainingSet
from fairpick.targets.base import ConstrainedFit, fit


@dataclass(frozen=True, eq=False)
class Predictions:
    """Some rows as the audited model sees them.

    Attributes
    ----------
    rows : int array
    groups : int array
    people : int array or None
        Each row's person, if people repeat.
    predicted : array
        Class codes or numbers.
    auxiliary : array or None
        A model's probabilities or numbers for the true label, which the row's own label did not go into.
    plain : array or None
        The predictions of the model without the target, if there is one.
    scores : array of shape (rows, classes) or None
        The audited model's own probabilities, or other scores that rise with them.
    is_counted : bool array or None
        False for rows that every figure leaves out.
    weights : array or None
        The survey weights, if there are any.
    """

    rows: Rows
    groups: NDArray[np.int16]
    people: People
    predicted: NDArray[Any]
    auxiliary: Floats | None = None
    plain: NDArray[Any] | None = None
    scores: Floats | None = None
    is_counted: NDArray[np.bool_] | None = None
    weights: Floats | None = None

    @classmethod
    def of(cls, pool: Pool, rows: Rows, predicted: NDArray[Any], **others: Any) -> "Predictions":
        return cls(
            rows, pool.groups[rows], among(pool.people, rows), predicted, weights=among(pool.weights, rows), **others
        )

    def within(self, members: Members) -> NDArray[np.bool_]:
        if len(members) == 1:
            inside = self.groups == members[0]
        else:
            inside = np.isin(self.groups, members) if members else np.ones(len(self.rows), bool)
        return inside if self.is_counted is None else inside & self.is_counted

    def design(self, chosen: Any) -> tuple[People, Floats | None]:
        """The people and the survey weights of the chosen rows, as the estimators take them."""
        return among(self.people, chosen), among(self.weights, chosen)

    def overwritten(self, others: "Predictions") -> "Predictions":
        """With the predictions of ``others``, whose rows are in order, for the rows that both hold."""
        own = np.flatnonzero(np.isin(self.rows, others.rows))
        theirs, changes = np.searchsorted(others.rows, self.rows[own]), {}
        for name in ("predicted", "auxiliary", "plain", "scores"):
            if getattr(self, name) is not None and getattr(others, name) is not None:
                changes[name] = getattr(self, name).copy("K")  # NumPy is slow along a short last axis
                changes[name][own] = getattr(others, name)[theirs]
        return replace(self, **changes)


def _plain(training: TrainingSet) -> Any:
    return training.derived("plain", lambda: fit(None, training)[1].predictor)


@dataclass(frozen=True, eq=False)
class Models:
    """A learner's base model, its final one and, under a target, the final one as it would be without."""

    training: TrainingSet
    target: Any
    base: Any
    final: Any
    plain: Any
    refits_folds: bool = True  # or else cross-validates by approximate leave-one-out

    @classmethod
    def of(cls, training: TrainingSet, target: Any, fitted: tuple[Any, ConstrainedFit], cost: bool = True) -> "Models":
        """Only the target's ``cost`` needs the plain model."""
        return cls(training, target, fitted[0], fitted[1].predictor, _plain(training) if cost and target else None)

    def scored(self, rows: Rows) -> Predictions:
        pool, task = self.training.pool, self.training.task

        def each(method: Any) -> Any:
            return method and in_chunks(lambda some: method(pool.take(some), pool.groups[some]), rows)

        return Predictions.of(
            pool,
            rows,
            each(self.final.predict),
            auxiliary=auxiliary_predictions(self.base, pool, task, rows),
            plain=each(self.plain and self.plain.predict),
            scores=each(self.final.probabilities) if isinstance(self.final, ScoredClassifier) else None,
        )

    def refitted_without(self, rows: Rows) -> Predictions | None:
        """These rows, by the models that a refit without their labels gives; None if it gives no other."""
        training = self.training
        if (kept := ~np.isin(training.rows, rows)).all():
            return None
        without = training.keeping(kept)
        try:
            return Models.of(without, self.target, fit(self.target, without), self.plain is not None).scored(
                np.sort(rows)
            )
        except (NotEnoughLabelsError, TargetUnreachableError):
            return None

    def by_folds(self, scored: Predictions) -> Predictions:
        """With every row of the trained people predicted by a refit that has not seen them."""
        training = self.training
        for fold in np.unique(training.folds):
            rows = rows_of_same_people(training.pool, training.rows[training.folds == fold])
            if refitted := self.refitted_without(rows):
                scored = scored.overwritten(refitted)
        return scored

    @cached_property
    def _shifts(self) -> Floats:
        training = self.training
        return training.fold_shifts if self.refits_folds else training.left_out - self.base.scores(training.block)

    @cached_property
    def _fold_scores(self) -> Floats:
        return self.base.scores(self.training.block) + self._shifts

    @property
    def noise_share(self) -> float:
        """How much of the base scores' variance comes from the chance of the labels, by the jackknife over folds."""
        if self.training.task.regression:
            return 0.0
        noise = (len(np.unique(self.training.folds)) - 1) * self._shifts.var(axis=0).sum()
        return float(noise / max(self.base.scores(self.training.block).var(axis=0).sum(), noise, 1e-300))

    @cached_property
    def left_out(self) -> Predictions:
        """The labelled rows, each as if its person had not been labelled."""
        training = self.training
        if not training.task.regression and not isinstance(self.final, ScoredClassifier):
            return self.by_folds(self.scored(training.rows))  # a user's own target, which has no score to move
        predicted, probabilities = self._left_out(self.final)
        return Predictions.of(
            training.pool,
            training.rows,
            predicted,
            auxiliary=training.left_out[:, 0] if training.task.regression else to_probabilities(self._fold_scores),
            plain=self.plain and self._left_out(self.plain)[0],
            scores=probabilities,
        )

    def _left_out(self, predictor: Any) -> tuple[NDArray[Any], Floats | None]:
        """The labelled rows' cross-validated predictions and, for classes, their probabilities.

        A row's score moves by what its fold's labels did to the base model's. The threshold and the target's
        adjustment stay: they are fitted to the whole pool, where a label moves them far less than its own row.
        """
        training = self.training
        if training.task.regression:
            return left_out_predictions(training, self.base, predictor), None
        scores = predictor.scores(training.block, training.pool.groups[training.rows])
        scores = scores + (self._own_shifts(scores) if training.estimator is None else predictor.gain * self._shifts)
        logits = scores if predictor.calibration is None else with_intercept(scores) @ predictor.calibration
        return to_probabilities(scores).argmax(axis=1), to_probabilities(logits)

    def _own_shifts(self, scores: Floats) -> Floats:
        """What the folds do to the scorecard that gives the labelled rows these scores."""
        training, shifts = self.training, self._shifts
        if self.target and self.refits_folds and not np.allclose(scores, _plain(training).scores(training.block)):
            shifts = training.full_fold_shifts  # a target chooses its columns afresh, from all of them
        # A target that narrows the scores shrinks a label's effect less, as it removes strong effects and keeps noisy
        # ones. The root is the geometric mean of shrinking in proportion and not shrinking.
        return shifts * np.sqrt(min(scores.std() / (self.base.scores(training.block).std() or 1), 1))


def cross_validated(models: Models, on_pool: NDArray[Any]) -> NDArray[Any]:
    """``on_pool``, with each person who was trained on predicted by a model that has not seen them, if it matters.

    For classes it matters only with a user's estimator, which may have memorised its training rows.
    """
    pool, rows = models.training.pool, models.training.rows
    is_needed = models.target is None if models.training.task.regression else models.training.estimator is not None
    if not is_needed or len(rows_of_same_people(pool, rows)) < NEGLIGIBLE_SHARE * len(pool):
        return on_pool
    everyone = Predictions.of(pool, np.arange(len(pool)), on_pool)
    return (everyone.overwritten(models.left_out) if pool.people is None else models.by_folds(everyone)).predicted
