"""The likeliest scorecard whose mean predictions are equal by group, and shrinkage for what noise leaves.

The objective is that of :mod:`fairpick.targets.classification.solver`. Means are linear in the coefficients, so one
least-distance problem meets them, but for predictions that are clipped to the labels' range.

Over a pool, every column's mean differs a little between groups by chance. A fit that cancels a real gap against
such differences cancels nothing on new rows, so they are first shrunk by James and Stein's factor.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fairpick.models.gam.projection import Family
from fairpick.models.logistic import Floats
from fairpick.targets.refitting.constraints import (
    Bands,
    Constraint,
    GapEstimate,
    Linearised,
    beside_each_other,
)
from fairpick.targets.regression.regressors import Regressors

_ERRORS = 2.0  # standard errors: an audit's margin, and a little over the mean noise of a batch a third of the pool
_MOST_NOISE = 2.5  # limits: noise alone always leaves two fifths of the predictions' spread
_AIMS = (0.0, 0.0, 0.25, 0.45, 0.7, 0.95, 1.5, 3.0)  # in limits; each starts from what clipping did to the last
_INSIDE = 0.999  # of the limit, so that rounding cannot carry a gap over it
_HARD_PENALTY = 1e6  # times the labels: a price at which a judged group gets no slack to speak of


class GroupMeans:
    """One target's groups, with their means as linear functions of the model, in standard units.

    ``start`` is the model that the target is to change.
    """

    def __init__(self, constraint: Constraint, regressors: Regressors, start: Floats) -> None:
        self.regressors, self.limit = regressors, constraint.max_gap / regressors.unit
        self.comparison = replace(constraint, max_gap=self.limit).on(regressors.sample.weights)
        self.slopes = self.comparison.slopes(1.0, regressors.features)
        self.optimism = np.zeros_like(self.slopes)  # the part of the slopes that new rows will not share
        self.plain = self.bands(start)
        self.room = self.plain.limits[1][1]  # how far each group may stray on the pool by noise alone
        self.is_noisy = bool(self.room[self.comparison.judged].any())  # many groups, and small for the limit
        patterns = self._patterns() if self.is_noisy and self.plain.binds else None
        self.rank = 0 if patterns is None else int(np.linalg.matrix_rank(patterns))
        self.optimism = self._chance_slopes() if patterns is None else self.slopes - patterns

    def _patterns(self) -> Floats | None:
        """The slopes less the singular vectors that noise gives (Marchenko and Pastur); None if all are such."""
        gram, roots = self.regressors.gram, np.sqrt(self.comparison.sizes)[:, None]
        vectors, values, _ = np.linalg.svd(
            roots * self.slopes @ np.linalg.inv(np.linalg.cholesky(gram)).T, full_matrices=False
        )
        kept = vectors[:, values > np.sqrt(len(roots)) + np.sqrt(len(gram)) + 1]
        return kept @ kept.T @ (roots * self.slopes) / roots if kept.size else None

    def _chance_slopes(self) -> Floats:
        """What each group's slopes owe to chance. The base model was not fitted to the groups."""
        comparison, features, gram = self.comparison, self.regressors.features, self.regressors.gram
        along = gram[0] / gram[0, 0]
        inverse = np.linalg.inv(gram)
        inverse[0, 0] -= inverse[0] @ gram[0] / gram[0, 0]  # of the other features, given the base model
        leverages = np.einsum("ij,ij->i", features @ inverse, features)
        signal = np.einsum("ij,ij->i", self.slopes @ inverse, self.slopes).clip(1e-12)
        noise = (
            (comparison.rates(leverages) - signal).clip(0) * (1 - comparison.shares) / (comparison.sizes - 1).clip(1e-9)
        )
        is_real = signal > noise * (1 + 2 * np.sqrt(2 / max(float(comparison.weights @ leverages), 1)))  # by chi-square
        return np.where(is_real, noise / signal, 1)[:, None] * (self.slopes - np.outer(self.slopes[:, 0], along))

    def bands(self, x: Floats, scale: float = 1.0) -> Bands:
        """The groups' means of the clipped predictions, on the pool and as expected on new rows."""
        comparison, values = self.comparison, scale * self.regressors.clipped(self.regressors.features @ x)
        within = comparison.residuals(values)
        optimism = scale * (x[0] * comparison.rates(self.regressors.in_sample_optimism) + self.optimism @ x)
        return comparison.at(values, None, optimism, float(comparison.weights @ within**2) + 1e-24)

    def estimate(self, x: Floats, scale: float) -> GapEstimate:
        """The gap among new people. Patterns that were cancelled keep their share of the groups' noise."""
        bands = self.bands(x, scale)
        found, errors = bands.estimate(), bands.errors[self.comparison.judged]
        if not self.rank:
            return found
        rng = np.random.default_rng(0)
        draws = np.ptp(errors * rng.standard_normal((1000, len(errors))), axis=1)
        # Each pattern is missed by one normal error that all groups share, so the misses do not average out.
        gaps = np.hypot(found.gap, draws * np.sqrt(rng.chisquare(self.rank, len(draws)) / len(bands.errors)))
        worst = max(found.worst_gap, float(np.quantile(gaps, 0.95)))
        return replace(found, gap=float(gaps.mean()), worst_gap=worst, is_assured=worst <= self.limit)

    def optimism_by_row(self, x: Floats) -> Floats:
        """For each row, how much of its group's mean comes from the fit to this very pool."""
        return np.append(0, self.optimism @ x)[self.comparison.codes]

    def load(self, bands: Bands) -> float:
        """The gap with its margin, in limits. It shrinks in proportion with the predictions."""
        judged, room = self.comparison.judged, self.room[self.comparison.judged]
        pool_rates, rates = bands.pool_rates[judged], bands.rates[judged]
        pool_gap, gaps = float(np.ptp(pool_rates)), np.abs(rates - rates[:, None])
        if self.is_noisy:
            is_within = (pool_rates - room).max() - (pool_rates + room).min() <= self.limit
            return max(0.0 if is_within else pool_gap, 2 * gaps.max()) / self.limit if self.plain.binds else 0.0
        if max(self.plain.heterogeneity, bands.heterogeneity) <= len(bands.rates) - 1:
            return 0.0  # alike groups would differ by as much, so shrinking would buy nothing
        if not self.plain.binds:
            return pool_gap / self.limit
        noise, plain_noise = (_ERRORS * np.hypot(b.errors[judged], b.errors[judged, None]) for b in (bands, self.plain))
        # The mean gap of new batches is always held. Nearly every pool's is too, if it is large enough to allow that.
        mean = np.hypot(gaps, noise * (_MOST_NOISE * self.limit / plain_noise).clip(0, 1))
        worst = gaps + noise * (2 - plain_noise / self.limit).clip(0, 1)
        return max(pool_gap, np.maximum(mean, worst)[np.triu_indices(len(gaps), 1)].max(initial=0)) / self.limit

    def inequalities(self, bands: Bands, aim: float) -> Iterator[Linearised]:
        """On new rows the means are within ``aim`` limits of each other, and on the pool within the limit."""
        judged, labels = self.comparison.judged, len(self.regressors.training.rows)
        # A small group is helped where that is cheap.
        softness = 1 / np.sqrt(labels * np.where(judged, _HARD_PENALTY, self.comparison.shares))
        if self.plain.binds:
            margins = np.full(len(judged), (1 - aim) * self.limit / 2)
            yield bands.inequalities((self.slopes - self.optimism)[..., None], margins, softness)
        if self.plain.binds or not self.is_noisy:
            margins = (1 - max(aim, 0.95)) * self.limit / 2 - self.room
            yield replace(bands, rates=bands.pool_rates).inequalities(self.slopes[..., None], margins, softness)


def equalise(regressors: Regressors, targets: Sequence[GroupMeans], family: Family) -> tuple[Floats, float]:
    """The model, and the scale to shrink it by, that meet every target. Of several aims, the one of least loss wins."""
    start, gram = family.projection[0][:, 0], regressors.gram

    def trial(x: Floats, bands: Sequence[Bands]) -> tuple[float, Floats, float]:
        load = max(target.load(own) for target, own in zip(targets, bands, strict=True))
        scale = 1.0 if load <= 1 else _INSIDE / load
        return float((scale * x - start) @ gram @ (scale * x - start)), x, scale

    x, bands = start, [target.bands(start) for target in targets]
    trials = [trial(x, bands)]
    for aim in _AIMS if trials[0][2] < 1 else ():
        parts = [part for target, own in zip(targets, bands, strict=True) for part in target.inequalities(own, aim)]
        slopes, others, bounds = beside_each_other(parts)
        x = family.likeliest(slopes, others, bounds + slopes[..., 0] @ x)[0][:, 0]
        trials.append(trial(x, bands := [target.bands(x) for target in targets]))
    return min(trials, key=lambda found: found[0])[1:]
