"""The regressors that a target may choose from: a multiple of the base model, plus any scorecard."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fairpick.models.logistic import Floats
from fairpick.models.scored import ScorecardRegressor
from fairpick.models.training import TrainingSet
from fairpick.targets._group.adjustment import Adjustment
from fairpick.targets._group.problem import RIDGE, Changes, invert
from fairpick.targets._group.qp import elastic_qp

FIRM = 1e3  # a price that is never worth paying


class Regressors:
    """On a sample of the pool, the model x has the scores ``level + unit × features @ x``.

    The first of x multiplies the base model, and the others add to it. Groups get points only ``with_groups``.
    """

    def __init__(self, training: TrainingSet, model: Any, with_groups: bool) -> None:
        self.training, self.model, self.with_groups = training, model, with_groups
        free = Adjustment.of(training, model)
        self.adjustment = free.keeping_directions() if training.settings.keep_directions else free
        problem, self.sample = self.adjustment.problem, self.adjustment.sample
        may_move = with_groups | (problem.terms < len(self.adjustment.basis.names))
        self.changes = Changes(replace(problem, scale=problem.scale * may_move))
        base, (low, high) = problem.scores()[:, 0], training.posterior.bounds
        # A user's estimator may reach past the labels' range, and a target takes it no further.
        self.bounds = (low, high) if training.estimator is None else (min(low, base.min()), max(high, base.max()))
        self.level = float(np.clip(problem.weights @ base.clip(*self.bounds), *self.bounds))
        self.unit = max(float(np.sqrt(problem.weights @ (base - self.level) ** 2)), 1e-9 * abs(self.level)) or 1.0
        added, scales = self.changes.features(), self.changes.basis.diagonal()
        self.centre = problem.weights @ added * scales
        added = added.map(lambda values, columns: values * scales[columns] - self.centre[columns])
        self.features = added.with_columns((base[:, None] - self.level) / self.unit, first=True)
        self.memorised = (base - problem.scores(as_new=True)[:, 0]) / self.unit
        self.plain = np.eye(self.features.shape[1])[0]

    @cached_property
    def gram(self) -> Floats:
        """The mean squared change in the scores, as a form in x, with a ridge on what is added."""
        ridge = np.diag(1 - self.plain + 1e-9) * RIDGE / self.features.shape[0]
        return self.features.gram(self.sample.weights) + ridge

    def clipped(self, scores: Floats) -> Floats:
        """Scores in standard units, kept within the plausible range."""
        return scores.clip(*(np.array(self.bounds) - self.level) / self.unit)

    def nearest(self, x: Floats, hessian: Floats, *inequalities: Floats) -> Floats:
        """The nearest model that keeps the owner's directions, under :func:`elastic_qp`'s further ``inequalities``."""
        signs = np.column_stack([-self.changes.room / self.unit, self.changes.signs])
        if self.training.estimator is not None:
            signs = np.vstack([signs, -self.plain])
        if not inequalities and (signs @ x <= 1e-7).all():
            return x
        rows, levels, bounds, prices = inequalities or (signs[:0], np.zeros((0, 0)), np.zeros(0), np.zeros(0))
        rows, more = np.vstack([rows, signs]), (0, len(signs))
        levels, prices = np.pad(levels, (more, (0, 0))), np.pad(prices, more, constant_values=FIRM)
        return x + elastic_qp(invert(hessian), 0 * x, rows, levels, np.pad(bounds, more) - rows @ x, prices)[0]

    def coefficients(self, x: Floats) -> Floats:
        """Those of the design's columns."""
        coefficients = x[0] * self.adjustment.problem.coefficients + self.unit * self.changes.of(x[1:])
        coefficients[0] += (1 - x[0]) * self.level - self.unit * self.centre @ x[1:]
        return coefficients

    def predictor(self, x: Floats, scale: float) -> ScorecardRegressor:
        """The model x, its predictions drawn to their mean by ``scale``. The bounds are too, so every gap scales."""
        x, (low, high) = scale * x, (float(self.level + scale * (bound - self.level)) for bound in self.bounds)
        fields = self.adjustment.fields(self.coefficients(x) + (1 - x[0]) * self.adjustment.carried)
        if not self.with_groups:
            fields["group_points"] = None
        if fields["base"] is not None:
            fields["gain"] = float(x[0])
        return ScorecardRegressor(**fields, bounds=(low, high))
