"""The default model: a Bayesian generalised additive model, for classes and for numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.block import Block
from fairpick.models.gam import monotone
from fairpick.models.gam.basis import Basis
from fairpick.models.gam.evidence import Coordinates, Fit, are_many, maximise_evidence
from fairpick.models.gam.labelled import Labelled
from fairpick.models.gam.laplace import Likelihood
from fairpick.models.gam.lines import share_thin_lines, weaker_twins
from fairpick.models.gam.many_labels import SAMPLED_LABELS, case_control_sample, factored_design, refined
from fairpick.models.gam.pairs import strong_pairs
from fairpick.models.gam.projection import Family, Inequalities
from fairpick.models.logistic import Floats
from fairpick.models.outliers import is_outlier
from fairpick.models.scorecard import Scorecard, Spline

_WIDE, _WIDE_LABELS = 100, 600  # with more linear features than the first, so many labels choose the priors for all
_FOLDS = 10  # the usual number for cross-validation
_HUBER = 2.0  # standard deviations of the noise; a judgement, which leaves 95% of normal residuals as they are
_FAINT = 0.05  # a proxy whose scores vary less than this is mostly noise; a judgement
# Of the usual signal, if they are of use; judgements that labels then revise.
_PROXY_MISSES, _DIRECTIONS_MISS = 0.1, 0.5
_KNOWLEDGE_ODDS = 4.0  # that what the owner knows is of use; a judgement, which the labels' evidence soon outweighs
_CONTRADICTION = 2.0  # posterior standard deviations, as in a 95% interval


@dataclass(frozen=True, eq=False)
class Knowledge:
    """What is known without true labels.

    Attributes
    ----------
    proxy : array of shape (design columns, outputs) or None
        From :func:`fit_proxy`.
    directions : dict
        For some numbers, 1 if more of it raises the label or the odds of the class ``good``, and −1 if it lowers them.
    """

    proxy: Floats | None = None
    directions: Mapping[str, int] = field(default_factory=dict)
    good: int = 1


@dataclass(frozen=True, eq=False)
class Shape:
    """What makes a scorecard sensible: thin levels share a line, no column stands twice, and curves run one way.

    Attributes
    ----------
    basis : Basis
        With the shared lines.
    equalities : array
        The rows whose products with the coefficients are 0, so that those lines score alike and twins have no points.
    family : Family
        The posterior given those equalities, under the owner's directions.
    curves : Inequalities
        The directions of the other monotone curves, which the labels chose.
    turns : Inequalities
        Where each of the remaining curves rises and falls.
    """

    basis: Basis
    equalities: Floats
    family: Family
    curves: Inequalities
    turns: Inequalities

    @cached_property
    def monotone(self) -> Family:
        return self.family.under(self.curves, self.turns)


@dataclass(frozen=True, eq=False)
class Posterior:
    """Fits with and without the owner's knowledge, averaged by evidence.

    A score is a logit or a number, one for each class if there are more than two.

    Attributes
    ----------
    basis : Basis
        The pool's, with the pairs that the labels chose.
    mode : array of shape (design columns, outputs)
        The coefficients before any constraint.
    covariance : array
        Of each output's coefficients around that mode, up to the basis's linear features.
    design : array, CSR array or linear operator
        The basis's, on the labelled rows.
    fits : tuple of Fit
        The first knows only the labels.
    shares : array of shape (fits,)
    """

    basis: Basis
    mode: Floats
    covariance: Floats
    labelled: Labelled
    design: Any
    knowledge: Knowledge
    fits: tuple[Fit, ...]
    shares: Floats

    @cached_property
    def shape(self) -> Shape:
        leading, labelled, knowledge = self.mode[: len(self.covariance)], self.labelled, self.knowledge
        contrasts = outcome_contrasts(labelled.n_classes, knowledge.good)
        stated = Inequalities.join(monotone.stated(self.basis, knowledge.directions, contrasts), leading.shape)
        family = Family(leading, np.linalg.cholesky(self.covariance), stated)
        basis, equalities = share_thin_lines(self.basis, family, labelled.block, labelled.weights)
        equalities = np.vstack([equalities, *weaker_twins(basis, family, knowledge.directions)])
        family = family.given(equalities)
        curves = monotone.likeliest_directions(basis, family, knowledge.directions)
        return Shape(basis, equalities, family, *(Inequalities.join(each, leading.shape) for each in curves))

    @cached_property
    def mean(self) -> Floats:
        """The likeliest coefficients that have the :attr:`shape`."""
        return self.levelled(np.vstack([self.shape.monotone.projection[0], self.mode[len(self.covariance) :]]))

    def levelled(self, coefficients: Floats) -> Floats:
        """With the intercept at which the labelled rows' mean prediction, once clipped, is the mode's mean score."""
        if (labelled := self.labelled).n_classes:
            return coefficients
        scores, wanted = (self.design @ np.hstack([coefficients, self.mode])).T
        shift = np.average(wanted - scores, weights=labelled.weights)
        return np.vstack([coefficients[0] + shift + labelled.clipping_shift(scores + shift), coefficients[1:]])

    @cached_property
    def scorecard(self) -> Scorecard:
        """With every column."""
        return self.shape.basis.scorecard(self.mean)

    @property
    def bounds(self) -> tuple[float, float]:
        """A predicted number is its score clipped to these."""
        return self.labelled.bounds

    @property
    def noise(self) -> float:
        """The variance of a number around its true mean, with outliers pulled in."""
        return float(self.shares @ [fit.likelihood.noise for fit in self.fits]) * self.labelled.units[1] ** 2

    def variance(self, block: Block) -> Floats:
        return self.moments(block)[1]

    def moments(self, block: Block) -> tuple[Floats, Floats]:
        """Each row's scores before any constraint, and their variance averaged over the outputs."""
        design = self.basis.design(block, compact=True)
        means, variances = map(np.array, zip(*(fit.moments(design) for fit in self.fits), strict=True))
        between = ((means - np.tensordot(self.shares, means, 1)) ** 2).mean(axis=2)
        return design @ self.mode, self.shares @ (variances + between) * self.labelled.units[1] ** 2

    def refit(self, rows: NDArray[Any]) -> "Posterior":
        """From these of the labels alone, by position or mask. Priors and pairs are chosen afresh."""
        return _fit(replace(self.basis, pairs=()), self.labelled[rows], self.knowledge)

    def left_out(self, people: NDArray[Any] | None = None) -> Floats:
        """Each labelled row's scores as if no row of its person had been labelled, within the bounds.

        One step leaves out one row, cannot unchoose a pair, and needs a covariance that many classes or many wide rows
        leave approximate. In those cases folds are refitted. With many labels, one step leaves out a whole fold.
        """
        block, (level, spread) = self.labelled.block, self.labelled.units
        scores = self.design @ self.mean
        person = np.arange(len(block)) if people is None else np.unique(people, return_inverse=True)[1]
        if are_many(person.max() + 1, self.mode.size) and not _is_wide(self.basis):
            return (scores + self._fold_steps(person % _FOLDS)).clip(*self.bounds)
        if min(len(self.fits[0].design), person.max() + 1) < len(block) or scores.shape[1] > 1 or self.basis.pairs:
            for fold in person % _FOLDS == np.unique(person % _FOLDS)[:, None]:
                has_others = self.labelled.weights[~fold].any()
                scores[fold] = self.refit(~fold).scorecard.scores(block[fold]) if has_others else level
            return scores.clip(*self.bounds)
        family = self.shape.monotone
        binding = np.vstack([self.shape.equalities, family.inequalities.rows[family.projection[1]]])
        moves = binding @ self.covariance / spread**2
        along = self.fits[0].design[:, : len(self.covariance)] @ moves.T
        pinned = (along @ np.linalg.pinv(moves @ binding.T) * along).sum(axis=1)
        fitted = np.array([fit.design @ fit.theta for fit in self.fits])
        fitted += (scores - level) / spread - np.tensordot(self.shares, fitted, 1)  # what the constraints changed
        without = np.array([fit.left_out(own, pinned) for fit, own in zip(self.fits, fitted, strict=True)])
        # Each fit's evidence loses the row's label too.
        lost = [
            fit.likelihood.weights * fit.likelihood.log(own)
            for fit, own in zip(self.fits, (without + fitted) / 2, strict=True)
        ]
        odds = np.log(self.shares + 1e-300)[:, None] - np.array(lost)
        shares = np.exp(odds - np.logaddexp.reduce(odds))
        return (level + spread * (shares[:, :, None] * without).sum(axis=0)).clip(*self.bounds)

    def _fold_steps(self, folds: NDArray[np.intp]) -> Floats:
        """How one Newton step away from the labels of a row's fold moves its scores."""
        fit, (level, spread) = self.fits[0], self.labelled.units
        likelihood = replace(self.labelled.likelihood, noise=fit.likelihood.noise)
        gradient = likelihood.derivatives((self.design @ self.mode - level) / spread)[0]
        is_own, steps = folds[:, None] == np.arange(_FOLDS), np.empty_like(gradient)
        for output in range(gradient.shape[1]):
            pulls = fit.covariance @ (self.design.T @ (is_own * gradient[:, [output]]))
            steps[:, output] = (self.design @ pulls)[is_own]
        return -spread * steps * _FOLDS / (_FOLDS - 1)

    @cached_property
    def effects(self) -> dict[str, Floats]:
        """Posterior z from the labels alone: of a number's trend, shape (1, outputs), or of each level's points."""
        fit, effects = self.fits[0], {}
        for i, term in enumerate(self.basis.terms):
            own = np.flatnonzero(self.basis.sources == i)
            contrast = np.eye(len(own))[:1] if isinstance(term, Spline) else term.values[:-1]
            variance = (contrast @ fit.covariance[np.ix_(own, own)] * contrast).sum(axis=1, keepdims=True)
            effects[term.name] = contrast @ fit.theta[own] / np.sqrt(variance + 1e-300)
        return effects

    @property
    def contradicted(self) -> list[str]:
        """The columns whose stated direction the labels speak against."""
        towards = outcome_contrasts(self.labelled.n_classes, self.knowledge.good).mean(axis=0)
        stated = self.knowledge.directions
        return [n for n, z in self.effects.items() if stated.get(n, 0) * z[0] @ towards < -_CONTRADICTION]


def fit(
    basis: Basis,
    block: Block,
    labels: NDArray[Any],
    n_classes: int,
    weights: Floats | None = None,
    knowledge: Knowledge | None = None,
    confirmed: NDArray[np.bool_] | None = None,
) -> Posterior:
    """The posterior from class codes, or from numbers if ``n_classes`` is 0. Some weight must be positive."""
    weights = np.ones(len(labels)) if weights is None else weights
    return _fit(basis, Labelled(block, labels, n_classes, weights, confirmed), knowledge or Knowledge())


def fit_proxy(basis: Basis, block: Block, proxy: NDArray[Any], n_classes: int) -> Floats | None:
    """The coefficients that predict a proxy label on rows of the pool, scaled so that their scores vary by 1.

    None if the columns say next to nothing of it.
    """
    labelled = Labelled(block, proxy, n_classes, np.ones(len(proxy)))
    mean = _fit(basis, labelled, Knowledge(), with_pairs=False).mode / labelled.units[1]
    scores = basis.scorecard(mean).scores(block)
    mean[0] -= scores.mean(axis=0)
    variance = scores.var(axis=0).mean()
    return mean / np.sqrt(variance + _FAINT) if variance > _FAINT else None


def _fit(basis: Basis, labelled: Labelled, knowledge: Knowledge, with_pairs: bool = True) -> Posterior:
    whole, block, likelihood = labelled.likelihood, labelled.block, labelled.likelihood
    some, stands_for = None, None
    if len(block) > _WIDE_LABELS and _is_wide(basis):
        some = np.random.default_rng(0).permutation(np.flatnonzero(whole.weights))[:_WIDE_LABELS]
    elif len(block) > SAMPLED_LABELS:
        some, stands_for = case_control_sample(labelled)
    if some is not None:
        block, likelihood = block[some], Likelihood(whole.targets[some], whole.weights[some], whole.noise)

    def alone(basis: Basis) -> tuple[Any, Fit]:
        design = basis.design(block, compact=True)
        coordinates = Coordinates.of(design, basis.linear_start)
        return design, maximise_evidence(basis, coordinates, coordinates(design), likelihood)

    design, first = alone(basis)
    if with_pairs and (pairs := strong_pairs(basis, block, first)):
        design, first = alone(basis := replace(basis, pairs=pairs))
    if likelihood.noise:
        first = maximise_evidence(basis, first.coordinates, first.design, likelihood := _winsorised(first))
    contrasts, start = outcome_contrasts(labelled.n_classes, knowledge.good), first.coordinates.start
    fits: tuple[Fit, ...] = (first,)
    for hints, missed in _hints(basis, knowledge, contrasts.mean(axis=0)) if stands_for is None else ():
        hinted = replace(first.coordinates, hints=hints)
        fits += (maximise_evidence(basis, hinted, hinted(design), likelihood, missed),)
    odds = np.array([0.0, *(fit.log_evidence - first.log_evidence + np.log(_KNOWLEDGE_ODDS) for fit in fits[1:])])
    shares = np.exp(odds - np.logaddexp.reduce(odds))

    if some is not None:
        is_tall = len(labelled.block) > SAMPLED_LABELS
        design = factored_design(basis, labelled.block) if is_tall else basis.design(labelled.block, compact=True)
    if stands_for is not None:
        fits = (refined(first, stands_for, design, whole),)
    if some is None or stands_for is not None:
        means = np.array([fit.coordinates.coefficients(fit.theta) for fit in fits])
    else:
        means = np.array([fit.extended(design, whole) for fit in fits])
    mean, covariance = np.tensordot(shares, means, 1), np.zeros((start, start))
    for share, fit, offset in zip(shares, fits, (means - mean)[:, :start], strict=True):
        covariance += share * (fit.leading_covariance + offset @ offset.T / offset.shape[1])
    level, spread = labelled.units
    mean *= spread
    mean[0] += level
    return Posterior(basis, mean, covariance * spread**2, labelled, design, knowledge, fits, shares)


def _is_wide(basis: Basis) -> bool:
    return len(basis.sources) - basis.linear_start > _WIDE


def _winsorised(fit: Fit) -> Likelihood:
    """Huber's pseudo-labels: no residual counts for more than a few deviations, though the mean stays what it was.

    Outliers that were not left out are taken as true, and count in full: spread over all rows, they would swamp them.
    """
    likelihood, reach = fit.likelihood, _HUBER * np.sqrt(fit.likelihood.noise)
    residuals = likelihood.targets - fit.design @ fit.theta
    excess = (residuals - residuals.clip(-reach, reach)) * ~is_outlier(likelihood.targets[:, 0])[:, None]
    return replace(likelihood, targets=likelihood.targets - excess + np.average(excess, 0, likelihood.weights))


def outcome_contrasts(n_classes: int, good: int) -> Floats:
    """From the outputs to what a direction speaks of: the number, or the good class's log odds over each other's."""
    if n_classes > 2:
        return np.eye(n_classes)[good] - np.delete(np.eye(n_classes), good, axis=0)
    return np.array([[-1.0 if n_classes and good == 0 else 1.0]])


def _hints(basis: Basis, knowledge: Knowledge, towards: Floats) -> list[tuple[Floats, float]]:
    """Guesses at the coefficients, from the proxy and from the directions, each with the share that it misses."""
    hints = []
    if knowledge.proxy is not None:
        at_pairs = [1 + len(basis.precision)] * len(basis.pairs)
        hints.append((np.insert(knowledge.proxy, at_pairs, 0, axis=0), _PROXY_MISSES))
    signs = np.zeros(len(basis.sources))
    for i, term in enumerate(basis.terms):
        if term.name in knowledge.directions:
            signs[np.searchsorted(basis.sources, i)] = knowledge.directions[term.name]
    if signs.any():
        hints.append((np.outer(signs / np.linalg.norm(signs), towards), _DIRECTIONS_MISS))
    return hints
