"""Equal mean predictions by group: least squares under linear constraints, then shrinkage for what noise leaves.

Over a pool, every column's mean differs a little between groups by chance. A fit that cancels a real gap against
such differences cancels nothing on new rows, so they are first shrunk by James and Stein's factor.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fairpick.models.logistic import Floats
from fairpick.targets._group.constraints import Bands, Comparison, Constraint
from fairpick.targets._group.problem import invert
from fairpick.targets._regression.regressors import FIRM, Regressors

_ERRORS = 1.64  # standard errors of a gap; also about the mean size of its noise in a new batch a third of the pool
_MOST_NOISE = 2.0  # limits: noise alone never takes more than half of the predictions' spread
_AIMS = (0.0, 0.0, 0.25, 0.5, 0.75, 0.95, 1.5, 3.0)  # in limits; each starts from what clipping did to the last
_INSIDE = 0.999


class GroupMeans:
    """One target's groups, with their means as linear functions of the model, in standard units.

    ``start`` is the model that the target is to change.
    """

    def __init__(self, constraint: Constraint, regressors: Regressors, start: Floats) -> None:
        self.regressors, self.limit = regressors, constraint.max_gap / regressors.unit
        self.comparison = Comparison(replace(constraint, max_gap=self.limit), regressors.sample.weights)
        self.slopes = self.comparison.slopes(np.arange(len(regressors.features)), 1.0, regressors.features)
        self.optimism = self._optimism()
        self.plain = self.bands(start)

    def _optimism(self) -> Floats:
        """The part of ``slopes`` that new rows will not share. The base model was not fitted to the groups."""
        comparison, features, gram = self.comparison, self.regressors.features, self.regressors.gram
        along = gram[0] / gram[0, 0]
        inverse = invert(gram)
        inverse[0, 0] -= inverse[0] @ gram[0] / gram[0, 0]  # of the other features, given the base model
        leverages = np.einsum("ij,ij->i", features @ inverse, features)
        signal = np.einsum("ij,ij->i", self.slopes @ inverse, self.slopes).clip(1e-12)
        noise = (
            (comparison.rates(leverages) - signal).clip(0) * (1 - comparison.shares) / (comparison.sizes - 1).clip(1e-9)
        )
        is_real = signal > noise * (1 + 2 * np.sqrt(2 / max(comparison.weights @ leverages, 1)))  # by chi-square
        return np.where(is_real, noise / signal, 1)[:, None] * (self.slopes - np.outer(self.slopes[:, 0], along))

    def bands(self, x: Floats, scale: float = 1.0) -> Bands:
        """The groups' means of the clipped predictions, on the pool and as expected on new rows."""
        comparison, values = self.comparison, scale * self.regressors.clipped(self.regressors.features @ x)
        within = values - np.append(0, comparison.rates(values))[comparison.codes]
        as_new = values - scale * (x[0] * self.regressors.memorised + self.flattery(x))
        return comparison.at(values, as_new, None, float(comparison.weights @ within**2) + 1e-24)

    def flattery(self, x: Floats) -> Floats:
        """For each row, how much of its group's mean comes from the fit to this very pool."""
        return np.append(0, self.optimism @ x)[self.comparison.codes]

    @property
    def room(self) -> Floats:
        """How far each group may stray by noise alone; 0 unless there are four or more."""
        return self.plain.limits[1][1]

    def load(self, bands: Bands) -> float:
        """The gap with its margin, in limits. It shrinks in proportion with the predictions."""
        judged, room = self.comparison.judged, self.room[self.comparison.judged]
        pool_rates, rates = bands.pool_rates[judged], bands.rates[judged]
        pool_gap, gaps = float(np.ptp(pool_rates)), np.abs(rates - rates[:, None])
        if room.any():
            is_within = all((r - room).max() - (r + room).min() <= self.limit for r in (rates, pool_rates))
            return 0.0 if is_within or not self.plain.binds else max(pool_gap, gaps.max()) / self.limit
        if not self.plain.binds:
            return pool_gap / self.limit
        noise, plain_noise = (_ERRORS * np.hypot(b.errors[judged], b.errors[judged, None]) for b in (bands, self.plain))
        # The mean gap of new batches is always held. Nearly every pool's is too, if it is large enough to allow that.
        mean = np.hypot(gaps, noise * (_MOST_NOISE * self.limit / plain_noise).clip(0, 1))
        worst = gaps + noise * (2 - plain_noise / self.limit).clip(0, 1)
        return max(pool_gap, np.maximum(mean, worst)[np.triu_indices(len(gaps), 1)].max(initial=0)) / self.limit

    def inequalities(self, x: Floats, bands: Bands, aim: float) -> list[tuple[Floats, Floats, Floats, Floats]]:
        """As new and on the pool, each mean lies under a common level, and within a width of it. Linearised at x."""
        judged, loose = self.comparison.judged, max(aim, 0.95)
        prices = np.where(judged, FIRM, self.comparison.shares)  # a small group is helped where that is cheap
        tiers = [(self.slopes - self.optimism, bands.rates, aim, np.ones_like(judged))] if self.plain.binds else []
        if self.plain.binds or not self.room[judged].any():
            tiers.append((self.slopes, bands.pool_rates, loose, judged))
        found = []
        for slopes, rates, width, chosen in tiers:
            clipping, signs = rates - slopes @ x, np.repeat([1.0, -1.0], chosen.sum())[:, None]
            bounds = [(self.room - clipping)[chosen], (self.room + clipping + width * self.limit)[chosen]]
            found.append(
                (signs * np.tile(slopes[chosen], (2, 1)), -signs, np.hstack(bounds), np.tile(prices[chosen], 2))
            )
        return found


def equalise(
    regressors: Regressors, targets: Sequence[GroupMeans], start: Floats, hessian: Floats
) -> tuple[Floats, float]:
    """The model, and the scale to shrink it by, that meet every target nearest to ``start``."""

    def trial(x: Floats, bands: Sequence[Bands]) -> tuple[float, Floats, float]:
        load = max(target.load(own) for target, own in zip(targets, bands, strict=True))
        scale = 1.0 if load <= 1 else _INSIDE / load
        return float((scale * x - start) @ hessian @ (scale * x - start)), x, scale

    x, bands = start, [target.plain for target in targets]
    trials = [trial(x, bands)]
    for aim in _AIMS if trials[0][2] < 1 else ():
        tiers = [tier for target, own in zip(targets, bands, strict=True) for tier in target.inequalities(x, own, aim)]
        rows, signs, bounds, prices = zip(*tiers, strict=True)
        levels = np.vstack([np.kron(own, sign) for own, sign in zip(np.eye(len(tiers)), signs, strict=True)])
        x = regressors.nearest(start, hessian, np.vstack(rows), levels, np.hstack(bounds), np.hstack(prices))
        trials.append(trial(x, bands := [target.bands(x) for target in targets]))
    return min(trials, key=lambda found: found[0])[1:]
