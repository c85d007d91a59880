"""Lagrangian search for group offsets under which the hard predictions meet a target.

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
from fairpick.models.logistic import Floats
from fairpick.targets._group.guarantee import ROUNDING, constant_accuracy, expected_accuracy
from fairpick.targets._group.pool_sample import StratifiedSample
from fairpick.targets._group.postprocessor import best_class, offset_scores

# The margin is a share of the allowed gap, at least ¾ of a standard error, at most what an audit needs to say "met".
# However noisy the rates, it leaves some of the gap: to aim lower would only chase noise.
_MARGIN_SHARE, _LARGEST_SHARE = 0.5, 0.75
_LEAST_ERRORS, _AUDIT_ERRORS = 0.75, 2.05
_SAMPLED_ERRORS = 3.5  # on a sample of a huge pool, all of which must meet the target too
_SMALL_GROUP_AIM = 0.8
# The most accuracy that a unit of margin is worth. Where the columns hardly tell the group, no offset gains the margin,
# and at any price the offsets would grow until they alone decide.
_MARGIN_PRICE = 1.5
_PRECAUTION = 0.01  # accuracy to spend on a gap that may be noise, if the groups are known to differ in the columns
_FIRST_STEP, _GROW, _SHRINK = 0.02, 1.3, 0.5
_MAX_STEPS, _PATIENCE = 400, 25
_NEGLIGIBLE = 5e-4  # of a margin: two constraints that pull against each other may never be met exactly

_CERTAIN = 3.09  # standard errors: one pool in a thousand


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
        How many people stand behind each group's rate.
    """

    classes: list[int]
    true_class: int | None
    stakes: Floats | None
    evidence: Floats


@dataclass(frozen=True, eq=False)
class Iterate:
    """One setting of the offsets, and how it fares."""

    offsets: Floats
    bias: Floats
    decisions: NDArray[Any]
    decisions_out_of_sample: NDArray[Any]
    violations: Floats  # shape (rates, groups, groups)
    excess: float  # by how much the pool misses the target
    shortfall: float  # by how much new rows miss the margins
    accuracy: float
    worth: float  # accuracy on new rows, less the price of the shortfall and of small groups' violations
    is_useless: bool  # no better than a constant

    @property
    def rank(self) -> tuple[bool, float, float]:
        return self.is_useless, self.excess, -self.worth


@dataclass(frozen=True, eq=False)
class LagrangianSolver:
    """The problem: the most accurate offsets under which each rate is within the allowed gap.

    Attributes
    ----------
    view : StratifiedSample
    proba, proba_out_of_sample : arrays of shape (classes, rows)
    rates : list of Rates
    max_gap, min_ratio : float
        A higher rate may exceed a lower one by ``max_gap + (1 − min_ratio) · higher``.
    evaluated : bool array of shape (groups,)
        Groups that must meet the target. The others are brought towards it only while that costs no more than
        changing their own rows would, so they cannot drive the model to a constant.
    people : array of shape (groups,)
        How many independent people the view has of each group.
    is_sample : bool
        Whether the view is only part of the pool.
    """

    view: StratifiedSample
    proba: Floats
    proba_out_of_sample: Floats
    rates: list[Rates]
    max_gap: float
    min_ratio: float
    evaluated: NDArray[np.bool_]
    people: Floats
    is_sample: bool

    def best(self) -> Iterate:
        """The worthiest trial that meets the target on the pool; or the plain model, if its gaps are only noise."""
        worth_spending = self._worth_spending()
        if worth_spending == 0:
            return self.plain
        best = self.solve()
        if best.excess > 0 or best.shortfall > _NEGLIGIBLE:
            # Among many groups, growing steps overshoot and never return.
            best = min(best, self.solve(_MAX_STEPS // 4, growth=1), key=lambda trial: trial.rank)
            starts = [trial for trial in dict.fromkeys([best, self.plain]) if trial.excess > 0]
            retreats = [self._shift_to_feasible(trial, k) for trial in starts for k in range(len(self.proba))]
            best = min([best, *retreats], key=lambda trial: (trial.excess, trial.rank))
        return self.plain if self.plain.accuracy - best.accuracy > worth_spending else best

    @cached_property
    def plain(self) -> Iterate:
        return self._try(self._offsets(np.zeros(self._caps.shape)))

    def solve(self, max_steps: int = _MAX_STEPS, growth: float = _GROW) -> Iterate:
        multipliers = np.zeros(self._caps.shape)
        steps, signs = _FIRST_STEP * self._pair_shares, multipliers
        smallest = steps * 1e-3
        best = trial = self.plain
        stale = 0
        for _ in range(max_steps):
            new_signs = np.where(trial.violations > 0, 1.0 * (multipliers < self._caps), -1.0 * (multipliers > 0))
            steps = np.minimum(steps * np.choose((signs * new_signs).astype(int) + 1, [_SHRINK, 1, growth]), 1)
            steps = np.maximum(steps, smallest)
            is_settled = not (new_signs * (steps > smallest)).any() or stale > _PATIENCE
            if not new_signs.any() or (is_settled and best.excess == 0 and best.shortfall < _NEGLIGIBLE):
                break
            multipliers, signs = np.clip(multipliers + new_signs * steps, 0, self._caps), new_signs
            trial = self._try(self._offsets(multipliers))
            is_gain = trial.rank[:2] < best.rank[:2] or (trial.rank < best.rank and trial.worth > best.worth + 1e-5)
            best, stale = min(best, trial, key=lambda t: t.rank), 0 if is_gain else stale + 1
        return best

    def _worth_spending(self) -> float:
        """The most accuracy to give for closing the plain model's gaps: any, unless they may be sampling noise."""
        # Where the columns do not tell the groups, error rates can differ only by what the labels say of each.
        tells_groups = self.view.tells_groups
        sizes = self._sizes if tells_groups else np.minimum(self._sizes, self._evidence)
        rates = shrunk_rates(self.measured(self.plain.decisions), sizes * self._is_hard.any(axis=2))
        if rates is None:
            return np.inf
        real = (self._gaps(rates) - (1 - _MARGIN_SHARE) * self._allowed(rates)).max(initial=0, where=self._is_hard)
        return _MARGIN_PRICE * float(real) + _PRECAUTION * tells_groups

    def _shift_to_feasible(self, trial: Iterate, towards: int) -> Iterate:
        """Favour one class by as little as makes the pool meet the target; at worst everyone gets that class."""
        unit = np.eye(len(self.proba))[towards]
        low, high = 0.0, 2 + 2 * float(np.abs(trial.offsets).sum(axis=(0, 1)).max())
        best = self._try(trial.offsets, high * unit)
        for _ in range(20):
            middle = (low + high) / 2
            if (attempt := self._try(trial.offsets, middle * unit)).excess == 0:
                best, high = attempt, middle
            else:
                low = middle
        return best

    def measured(self, decisions: NDArray[Any]) -> Floats:
        """Each rate in each group, shape (rates, groups)."""
        sizes = len(self.evaluated), len(self.proba)
        tables = [decision_table(decisions, self.view.groups, *sizes, rates.stakes) for rates in self.rates]
        return np.concatenate(
            [t[:, r.classes].T / (t.sum(axis=1) + 1e-300) for t, r in zip(tables, self.rates, strict=True)]
        )

    def gap(self, decisions: NDArray[Any]) -> float:
        """The widest gap in any rate between judged groups."""
        return float(np.fmax.reduce(gap(np.where(self._is_hard.any(axis=2), self.measured(decisions), np.nan))))

    def worst_case(self, trial: Iterate) -> float:
        """The gap, or under a target on ratios the ratio, that new rows might show one time in twenty."""
        on_new = self.measured(trial.decisions_out_of_sample)
        is_pair = self._is_hard & ~np.eye(len(self.evaluated), dtype=bool)
        if self.min_ratio == 1:
            return float((self._gaps(on_new) + 1.64 * self._standard_errors(on_new)).max(initial=0, where=is_pair))
        # Katz's interval, on the logarithm.
        rates = (on_new * self._evidence + 0.5) / (self._evidence + 0.5)
        variances = (1 - rates) / (rates * (self._evidence + 0.5))
        bounds = self._gaps(np.log(rates)) + 1.64 * np.sqrt(variances[:, :, None] + variances[:, None, :])
        return float(np.exp(-bounds.max(initial=0, where=is_pair)))

    def _standard_errors(self, measured: Floats) -> Floats:
        """Of each difference between two groups, shape (rates, groups, groups)."""
        smoothed = (measured * self._evidence + 1) / (self._evidence + 2)
        variances = smoothed * (1 - smoothed) / np.maximum(self._evidence, 1)
        return np.sqrt(variances[:, :, None] + variances[:, None, :])

    def _try(self, offsets: Floats, bias: Floats | None = None) -> Iterate:
        bias = np.zeros(len(self.proba)) if bias is None else bias
        decisions = best_class(offset_scores(self.proba, self.view.chances, offsets, bias))
        out_of_sample = best_class(
            offset_scores(self.proba_out_of_sample, self.view.group_proba_out_of_sample, offsets, bias)
        )
        on_pool, on_new = self.measured(decisions), self.measured(out_of_sample)
        excess = self._gaps(on_pool) - self._allowed(on_pool)
        allowed = self._allowed(on_new)
        errors = self._standard_errors(on_new)
        margin = np.clip(
            _MARGIN_SHARE * allowed,
            _LEAST_ERRORS * errors,
            (_SAMPLED_ERRORS if self.is_sample else _AUDIT_ERRORS) * errors,
        )
        aim = allowed - np.minimum(margin, _LARGEST_SHARE * allowed)
        shortfall = self._gaps(on_new) - np.where(self._is_hard, aim, _SMALL_GROUP_AIM * allowed)
        violations = np.maximum(excess, shortfall)
        worst_excess, worst_shortfall = (float(v.max(initial=0, where=self._is_hard)) for v in (excess, shortfall))
        price = (np.where(self._is_hard, 0, self._caps) * violations.clip(0)).sum() + _MARGIN_PRICE * worst_shortfall
        worth = float(expected_accuracy(self.proba_out_of_sample, self.view.weights, out_of_sample) - price)
        accuracy = expected_accuracy(self.proba, self.view.weights, decisions)
        is_useless = accuracy < constant_accuracy(self.proba, self.view.weights) + ROUNDING
        return Iterate(
            offsets,
            bias,
            decisions,
            out_of_sample,
            violations,
            worst_excess,
            worst_shortfall,
            accuracy,
            worth,
            is_useless,
        )

    @staticmethod
    def _gaps(measured: Floats) -> Floats:
        return measured[:, :, None] - measured[:, None, :]

    def _allowed(self, measured: Floats) -> Floats:
        return self.max_gap + (1 - self.min_ratio) * measured[:, :, None]

    def _offsets(self, multipliers: Floats) -> Floats:
        net = (self.min_ratio * multipliers.sum(axis=2) - multipliers.sum(axis=1)) / np.maximum(self._shares, 1e-12)
        n_classes = len(self.proba)
        offsets = np.zeros((1 if self.rates[0].true_class is None else n_classes, n_classes, len(self.evaluated)))
        cells = [(rates.true_class or 0, k) for rates in self.rates for k in rates.classes]
        offsets[tuple(zip(*cells, strict=True))] = net
        return offsets

    @cached_property
    def _shares(self) -> Floats:
        """The share of the pool that each rate in each group is taken over."""
        view = self.view
        weights = (view.weights * (1 if rates.stakes is None else rates.stakes) for rates in self.rates)
        totals = [count_by_group(view.groups, len(self.evaluated), weight) for weight in weights]
        return np.array([total for total, rates in zip(totals, self.rates, strict=True) for _ in rates.classes])

    @cached_property
    def _sizes(self) -> Floats:
        """Kish's effective number of the pool's people behind each rate in each group."""
        groups, n_groups = self.view.groups, len(self.evaluated)
        sizes = []
        for rates in self.rates:
            stakes = np.ones(len(groups)) if rates.stakes is None else rates.stakes
            rows, total, squares = (count_by_group(groups, n_groups, stakes**power) for power in range(3))
            sizes += [self.people * total**2 / np.maximum(rows * squares, 1e-300)] * len(rates.classes)
        return np.array(sizes)

    @cached_property
    def _pair_shares(self) -> Floats:
        return np.minimum(self._shares[:, :, None], self._shares[:, None, :])

    @cached_property
    def _evidence(self) -> Floats:
        return np.array([rates.evidence for rates in self.rates for _ in rates.classes])

    @cached_property
    def _is_hard(self) -> NDArray[np.bool_]:
        return self.evaluated[:, None] & self.evaluated & (self._pair_shares > 1e-9)

    @cached_property
    def _caps(self) -> Floats:
        # A small group is compared with the judged ones, or with the largest if there are none.
        anchors = self.evaluated | (self._shares[0] == self._shares[0].max())
        soft = (anchors[:, None] | anchors) * self._pair_shares / anchors.sum()
        return np.where(self._is_hard, np.inf, soft)


def shrunk_rates(rates: Floats, sizes: Floats) -> Floats | None:
    """Empirical Bayes estimates of the true rates; None if Pearson's test shows that the groups differ.

    Both arrays have shape (rates, groups). A group of size 0 is left out, and gets the pooled rate.
    """
    pooled = (rates * sizes).sum(axis=1, keepdims=True) / np.maximum(sizes.sum(axis=1, keepdims=True), 1e-12)
    deviations = np.where(sizes > 0, rates - pooled, 0)
    statistic = (sizes * deviations**2 / np.maximum(pooled * (1 - pooled), 1e-12)).sum(axis=1)
    freedom = np.maximum(np.count_nonzero(sizes, axis=1) - 1, 1)
    variance = 2 / (9 * freedom)  # of the cube root of chi-squared over its freedom (Wilson and Hilferty, 1931)
    if (np.cbrt(statistic / freedom) > 1 - variance + _CERTAIN * np.sqrt(variance)).any():
        return None
    return pooled + (1 - freedom / np.maximum(statistic, freedom))[:, None] * deviations
