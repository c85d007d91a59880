"""A model on the pool as a problem for the solvers, and their coefficients as a scorecard again."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fairpick.models.gam import monotone
from fairpick.models.gam.basis import Basis
from fairpick.models.gam.bayes import outcome_contrasts
from fairpick.models.logistic import Floats
from fairpick.models.predictors import OWN_LEAD
from fairpick.models.scorecard import Pair, Weights
from fairpick.models.training import TrainingSet
from fairpick.targets._group.effects import Effects, added
from fairpick.targets._group.factored import pool_design
from fairpick.targets._group.pool_sample import StratifiedSample, scores_as_new, stratified_sample
from fairpick.targets._group.problem import Problem, beside

_SPARSE_SCALE = 3.0  # TF-IDF weights vary far less than the other design columns


@dataclass(frozen=True)
class ChangedEffects:
    """The columns that a target reversed, those of them only ``partly``, and others whose points are mostly its own."""

    reversed: tuple[str, ...] = ()
    partly: tuple[str, ...] = ()
    added: tuple[str, ...] = ()

    def fields(self) -> dict[str, Any]:
        return {"reversed_effects": self.reversed, "partly_reversed": self.partly, "added_effects": self.added}

    def notes(self) -> Iterator[str]:
        if names := [repr(name) + " (between some values)" * (name in self.partly) for name in self.reversed]:
            yield (
                f"The target reversed the effect of {', '.join(names)}, which the labels establish. "
                "keep_directions=True (--keep-directions) allows no reversal."
            )
        if self.added:
            yield f"The points of {', '.join(map(repr, self.added))} come mostly from the target, not from the labels."


@dataclass(frozen=True, eq=False)
class Adjustment:
    """The scores of a model for classes or numbers, written in the additive model's basis.

    A user's estimator, calibrated, is written as the additive model, scaled to it, plus what is left as an offset. So
    one can tell which effects a change weakens or reverses. ``carried`` holds the coefficients that it stands for.
    """

    training: TrainingSet
    model: Any
    sample: StratifiedSample
    basis: Basis
    problem: Problem
    carried: Floats

    @classmethod
    def of(cls, training: TrainingSet, model: Any) -> Self:
        pool, posterior, sample = training.pool, training.posterior, stratified_sample(training)
        basis, mean, weights = posterior.basis, posterior.mean, sample.weights
        design, terms = pool_design(basis, sample.block), basis.sources
        if pool.sensitive_at_prediction:
            design = beside(design, np.eye(pool.n_groups + 1, pool.n_groups)[sample.groups])
            mean = np.pad(mean, ((0, pool.n_groups), (0, 0)))
            terms = np.append(terms, np.full(pool.n_groups, len(basis.names)))
        sparse = [part.name for part in basis.linear if isinstance(part, Weights) and part.is_sparse]
        is_sparse = np.isin(terms, np.flatnonzero(np.isin(basis.names, sparse)))
        problem = Problem(design, weights, mean, terms, scale=np.where(is_sparse, _SPARSE_SCALE, 1.0))
        carried = np.zeros_like(mean)
        if training.estimator is not None:
            raw, platt, additive = model.scores(sample.block), training.calibration, design @ mean
            scores = platt(raw)
            centred = additive - weights @ additive
            slope = float(weights @ (centred * scores).sum(axis=1) / (weights @ (centred**2).sum(axis=1) + 1e-12))
            slope = max(slope, 0.0)
            # A trace of the additive model parts the rows that trees tie, and changes no decision of theirs.
            trace = 0.0 if training.task.regression else platt.slope * OWN_LEAD / 4 / (np.abs(additive).max() + 1e-12)
            carried, as_new = slope * mean, platt(scores_as_new(training, sample, raw))
            carried[0] -= platt.bias
            offsets = {"offset": scores - slope * additive, "offset_as_new": as_new - slope * additive}
            problem = replace(problem, coefficients=(slope + trace) * mean, **offsets)
        if len(rises := monotone.rises(basis, training.directions)):
            contrasts = outcome_contrasts(len(training.task.classes), posterior.knowledge.good)
            signs = np.einsum("rd,co->rcdo", rises, contrasts)
            problem = replace(problem, monotone=signs.reshape(-1, *signs.shape[2:]))
        return cls(training, model, sample, basis, problem, carried)

    @cached_property
    def effects(self) -> Effects:
        posterior = self.training.posterior
        return Effects.of(self.problem, posterior.mean, posterior.covariance, self.basis.terms)

    def keeping_directions(self) -> Self:
        """With no established effect free to be reversed."""
        stated = [] if self.problem.monotone is None else [self.problem.monotone]
        return replace(self, problem=replace(self.problem, monotone=np.vstack([*stated, self.effects.contrasts])))

    @property
    def takes_pairs(self) -> bool:
        """A pair could reverse an effect for some rows, and is needless where the group itself is read."""
        is_bound = self.training.settings.keep_directions or self.training.directions
        return not (is_bound or self.training.pool.sensitive_at_prediction or self.basis.linear)

    def with_pairs(self, pairs: tuple[Pair, ...]) -> Self:
        """With further terms last, at no points, if it :attr:`takes_pairs`."""
        basis, problem, more = (
            replace(self.basis, pairs=self.basis.pairs + pairs),
            self.problem,
            ((0, len(pairs)), (0, 0)),
        )
        design = beside(problem.design, np.hstack([pair(self.sample.block) for pair in pairs]))
        problem = replace(
            problem, design=design, coefficients=np.pad(problem.coefficients, more), terms=basis.sources, scale=1.0
        )
        return replace(self, basis=basis, problem=problem, carried=np.pad(self.carried, more))

    def fields(self, coefficients: Floats) -> dict[str, Any]:
        """Those of a ``Scored`` whose scores are ``design @ coefficients + offset``."""
        own, of_groups = np.split(coefficients - self.carried, [len(self.basis.sources)])
        return {
            "scorecard": self.basis.scorecard(own),
            "base": None if self.training.estimator is None else self.model,
            "gain": self.training.calibration.slope,
            "group_points": np.pad(of_groups, ((0, 1), (0, 0))) if len(of_groups) else None,
        }

    def changed_effects(self, coefficients: Floats) -> ChangedEffects:
        if coefficients is self.problem.coefficients:
            return ChangedEffects()
        names, flipped = self.basis.names, self.effects.reversed(coefficients)
        reversed_ = tuple(dict.fromkeys(names[term] for term in flipped))
        wholly = {names[term] for term, is_whole in flipped.items() if is_whole}
        new = dict.fromkeys(names[term] for term in added(self.problem, coefficients) if term < len(names))
        return ChangedEffects(
            reversed_, tuple(n for n in reversed_ if n not in wholly), tuple(n for n in new if n not in reversed_)
        )

    def use_of_groups(self, is_changed: bool) -> str:
        pool = self.training.pool
        features = set(pool.encoder.columns) - set(pool.encoder.unused)
        if pool.sensitive_at_prediction or (pool.grouping and features & set(pool.grouping.columns)):
            return (
                "Groups were used in fitting. "
                "The model reads the sensitive column, which the law restricts in many uses."
            )
        if not is_changed:
            return "Groups were used in fitting only to check the target, which changed nothing."
        return (
            "Groups were used in fitting: the points of other columns were changed to meet the target, which the "
            "law restricts in some uses. The model never reads the sensitive column."
        )
