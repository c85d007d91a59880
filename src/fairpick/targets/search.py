"""Searching the group offsets until the hard predictions meet a target.

There is a multiplier for each rate and ordered pair of groups. Each moves the way its violation points, by a step of
its own that grows while the sign repeats and halves when it flips. The best iterate is kept.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.data.groups import count_by_group
from fairpick.metrics.counts import decision_table, gap
from fairpick.models.group_rule import best_class, offset_scores
from fairpick.models.logistic import Floats
from fairpick.targets.view import View

# The margin is a share of the allowed gap, at least ¾ of a standard error, at most what an audit needs to say "met".
# However noisy the rates, it leaves some of the gap: to aim lower would only chase noise.
_MARGIN_SHARE, _LARGEST_SHARE = 0.5, 0.75
_LEAST_ERRORS, _AUDIT_ERRORS = 0.75, 2.05
_SAMPLED_ERRORS = 3.5  # on a sample of a huge pool, all of which must meet the target too
_SMALL_GROUP_AIM = 0.8
_FIRST_STEP, _GROW, _SHRINK = 0.02, 1.3, 0.5
_MAX_STEPS, _PATIENCE = 400, 25
_NEGLIGIBLE = 5e-4  # of a margin: two constraints that pull against each other may never be met exactly


@dataclass(frozen=True, eq=False)
class Rates:
    """Rates that must be alike in every group: of each of ``classes``, among the rows of one true class or all.

    Attributes
    ----------
    classes : list of int
    true_class : int or None
    stakes : array of shape (rows,) or None
        Each row's chance of being in ``true_class``.
    evidence : array of shape (groups,)
        How many observations stand behind each group's rate.
    """

    classes: list[int]
    true_class: int | None
    stakes: Floats | None
    evidence: Floats


@dataclass(frozen=True, eq=False)
class Trial:
    """One setting of the offsets, and how it fares."""

    offsets: Floats
    bias: Floats
    decisions: NDArray[Any]
    decisions_as_new: NDArray[Any]
    violations: Floats  # shape (rates, groups, groups)
    excess: float  # by how much the pool misses the target
    shortfall: float  # by how much new rows miss the margins
    worth: float  # expected accuracy, less the price of small groups' violations

    @property
    def rank(self) -> tuple[float, float, float]:
        return self.excess, self.shortfall, -self.worth


@dataclass(frozen=True, eq=False)
class Search:
    """The problem: the most accurate offsets under which each rate is within the allowed gap.

    Attributes
    ----------
    view : View
    beliefs, beliefs_as_new : arrays of shape (classes, rows)
    rates : list of Rates
    max_gap, min_ratio : float
        A higher rate may exceed a lower one by ``max_gap + (1 − min_ratio) · higher``.
    judged : bool array of shape (groups,)
        Groups that must meet the target. The others are brought towards it only while that costs no more than
        changing their own rows would, so they cannot drive the model to a constant.
    is_sample : bool
        Whether the view is only part of the pool.
    """

    view: View
    beliefs: Floats
    beliefs_as_new: Floats
    rates: list[Rates]
    max_gap: float
    min_ratio: float
    judged: NDArray[np.bool_]
    is_sample: bool

    def solve(self, max_steps: int = _MAX_STEPS) -> Trial:
        multipliers = np.zeros(self._caps.shape)
        steps, signs = _FIRST_STEP * self._pair_shares, multipliers
        smallest = steps * 1e-3
        best = trial = self._try(self._offsets(multipliers))
        stale = 0
        for _ in range(max_steps):
            new_signs = np.where(trial.violations > 0, 1.0 * (multipliers < self._caps), -1.0 * (multipliers > 0))
            steps = np.minimum(steps * np.choose((signs * new_signs).astype(int) + 1, [_SHRINK, 1, _GROW]), 1)
            steps = np.maximum(steps, smallest)
            is_settled = not (new_signs * (steps > smallest)).any() or stale > _PATIENCE
            if not new_signs.any() or (is_settled and best.excess == 0 and best.shortfall < _NEGLIGIBLE):
                break
            multipliers, signs = np.clip(multipliers + new_signs * steps, 0, self._caps), new_signs
            trial = self._try(self._offsets(multipliers))
            is_gain = trial.rank[:2] < best.rank[:2] or (trial.rank < best.rank and trial.worth > best.worth + 1e-5)
            best, stale = min(best, trial, key=lambda t: t.rank), 0 if is_gain else stale + 1
        return best

    def retreat(self, trial: Trial, towards: int) -> Trial:
        """Favour one class by as little as makes the pool meet the target; at worst everyone gets that class."""
        unit = np.eye(len(self.beliefs))[towards]
        low, high = 0.0, 2 + 2 * float(np.abs(trial.offsets).sum(axis=(0, 1)).max())
        best = self._try(trial.offsets, high * unit)
        for _ in range(30):
            middle = (low + high) / 2
            if (attempt := self._try(trial.offsets, middle * unit)).excess == 0:
                best, high = attempt, middle
            else:
                low = middle
        return best

    def measured(self, decisions: NDArray[Any]) -> Floats:
        """Each rate in each group, shape (rates, groups)."""
        sizes = len(self.judged), len(self.beliefs)
        tables = [decision_table(decisions, self.view.groups, *sizes, rates.stakes) for rates in self.rates]
        return np.concatenate(
            [t[:, r.classes].T / (t.sum(axis=1) + 1e-300) for t, r in zip(tables, self.rates, strict=True)]
        )

    def gap(self, decisions: NDArray[Any]) -> float:
        """The widest gap in any rate between judged groups."""
        return float(np.fmax.reduce(gap(np.where(self._firm.any(axis=2), self.measured(decisions), np.nan))))

    def doubt(self, trial: Trial) -> float:
        """By how much new rows might miss the target, one time in twenty."""
        on_new = self.measured(trial.decisions_as_new)
        misses = self._gaps(on_new) + 1.64 * self._standard_errors(on_new) - self._allowed(on_new)
        return round(float(misses.max(initial=0, where=self._firm & ~np.eye(len(self.judged), dtype=bool))), 3)

    def _standard_errors(self, measured: Floats) -> Floats:
        """Of each difference between two groups, shape (rates, groups, groups)."""
        smoothed = (measured * self._evidence + 1) / (self._evidence + 2)
        variances = smoothed * (1 - smoothed) / np.maximum(self._evidence, 1)
        return np.sqrt(variances[:, :, None] + variances[:, None, :])

    def _try(self, offsets: Floats, bias: Floats | None = None) -> Trial:
        bias = np.zeros(len(self.beliefs)) if bias is None else bias
        decisions = best_class(offset_scores(self.beliefs, self.view.chances, offsets, bias))
        as_new = best_class(offset_scores(self.beliefs_as_new, self.view.chances_as_new, offsets, bias))
        on_pool, on_new = self.measured(decisions), self.measured(as_new)
        excess = self._gaps(on_pool) - self._allowed(on_pool)
        allowed = self._allowed(on_new)
        errors = self._standard_errors(on_new)
        margin = np.clip(
            _MARGIN_SHARE * allowed,
            _LEAST_ERRORS * errors,
            (_SAMPLED_ERRORS if self.is_sample else _AUDIT_ERRORS) * errors,
        )
        aim = allowed - np.minimum(margin, _LARGEST_SHARE * allowed)
        shortfall = self._gaps(on_new) - np.where(self._firm, aim, _SMALL_GROUP_AIM * allowed)
        violations = np.maximum(excess, shortfall)
        accuracy = self.view.weights @ np.take_along_axis(self.beliefs_as_new, as_new[None], 0)[0]
        price = (np.where(self._firm, 0, self._caps) * violations.clip(0)).sum()
        worst = (float(values.max(initial=0, where=self._firm)) for values in (excess, shortfall))
        return Trial(offsets, bias, decisions, as_new, violations, next(worst), next(worst), float(accuracy - price))

    @staticmethod
    def _gaps(measured: Floats) -> Floats:
        return measured[:, :, None] - measured[:, None, :]

    def _allowed(self, measured: Floats) -> Floats:
        return self.max_gap + (1 - self.min_ratio) * measured[:, :, None]

    def _offsets(self, multipliers: Floats) -> Floats:
        net = (self.min_ratio * multipliers.sum(axis=2) - multipliers.sum(axis=1)) / np.maximum(self._shares, 1e-12)
        n_classes = len(self.beliefs)
        offsets = np.zeros((1 if self.rates[0].true_class is None else n_classes, n_classes, len(self.judged)))
        cells = [(rates.true_class or 0, k) for rates in self.rates for k in rates.classes]
        offsets[tuple(zip(*cells, strict=True))] = net
        return offsets

    @cached_property
    def _shares(self) -> Floats:
        """The share of the pool that each rate in each group is taken over."""
        view = self.view
        weights = (view.weights * (1 if rates.stakes is None else rates.stakes) for rates in self.rates)
        totals = [count_by_group(view.groups, len(self.judged), weight) for weight in weights]
        return np.array([total for total, rates in zip(totals, self.rates, strict=True) for _ in rates.classes])

    @cached_property
    def _pair_shares(self) -> Floats:
        return np.minimum(self._shares[:, :, None], self._shares[:, None, :])

    @cached_property
    def _evidence(self) -> Floats:
        return np.array([rates.evidence for rates in self.rates for _ in rates.classes])

    @cached_property
    def _firm(self) -> NDArray[np.bool_]:
        return self.judged[:, None] & self.judged & (self._pair_shares > 1e-9)

    @cached_property
    def _caps(self) -> Floats:
        # A small group is compared with the judged ones, or with the largest if there are none.
        anchors = self.judged | (self._shares[0] == self._shares[0].max())
        soft = (anchors[:, None] | anchors) * self._pair_shares / anchors.sum()
        return np.where(self._firm, np.inf, soft)
