"""The likeliest scorecard for classes that meets group targets on the pool.

With θ̂ and Σ the mean and the covariance of the posterior, it solves

    minimise    (θ − θ̂)ᵀ Σ⁻¹ (θ − θ̂)
    subject to  each group's rate on the pool lies in the target's band, less a margin for new rows,
                each class gets the share of the pool that the decision rule asks for,
                A θ ≥ 0, which keeps curves monotone and effects in their established directions, and
                cov(xᵀθ, xᵀθ̂) ≥ ½ var(xᵀθ̂) over the pool's rows x.

The last condition is there because decisions do not depend on the scale of θ. Without it, the cheapest way to meet a
strict target is to shrink the strong effects until the noise in the weak ones decides.

Rates are steps in θ. So each iteration takes the exact rates, linearises them with a kernel at the threshold, solves
that least-distance problem, and moves part of the way. Of the iterates that meet the targets, the one of least
expected loss is kept. A margin may be missed at a price, so that small groups cannot drive the model to a constant.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fairpick.models.decision.thresholds import Rule, as_outputs, class_scores, decide
from fairpick.models.gam.projection import Family
from fairpick.models.logistic import Floats
from fairpick.targets.refitting.adjustment import Adjustment
from fairpick.targets.refitting.constraints import Bands, Comparison, beside_each_other
from fairpick.targets.refitting.search import Solution

# These were chosen on the benchmark suite.
_BANDWIDTHS = (0.3, 0.18)  # of the logistic kernel, in the scores' standard deviations: at first, and then
_DEAREST = 3.0  # times the usual price: the most that is paid for a miss that may be noise
_STEP, _MAX_STEPS = 0.7, 30  # judgements: full steps of a linearised problem overshoot, and each costs a pass
_LEAST_SLOPE = 0.5  # of the new scores on the plain ones; a judgement, so that a target keeps their order
# A step that moves the scores by less than this share of their spread ends the search: the first, and the second.
_SETTLED = 0.05, 0.02
# What an error a row costs in the objective, for each label. With more groups, more of a missed margin is noise.
_TWO_GROUPS_PRICE, _LEAST_PRICE = 5.0, 2.0

_FREE = 10.0  # the prior standard deviation of a threshold that follows a rate, in logits
_OFF_RATE = 0.02  # by which tied rows may take a class further from its rate than in the plain model
LITTLE_GAIN = 0.5  # of the plain model's gain over drawing lots; a judgement of when a user must be told
_SUREST = 0.1  # of the rows; a judgement of who plainly deserves a class


@dataclass(frozen=True, eq=False)
class Trial:
    """One scorecard on the pool. The decision rule's ``shift`` of each class is in the coefficients' intercept."""

    coefficients: Floats
    shift: Floats
    scores: Floats
    decisions: NDArray[np.intp]
    shares: Floats
    bands: list[Bands]
    loss: float
    is_raised: NDArray[np.bool_]  # for each class, whether it is held at the least share that the rule allows
    miss: float  # how far it is from acceptable: within the limits, better than a constant, and true to the rule
    merit: float  # its errors a row, with the price of the margins that it misses


class ClassSolver:
    """``probabilities`` of shape (classes, rows) stand in for the pool's labels. ``plain`` is the untargeted model."""

    def __init__(self, plain: Adjustment, probabilities: Floats, rule: Rule, comparisons: Sequence[Comparison]) -> None:
        self.probabilities, self.rule, self.comparisons = probabilities, rule, comparisons
        self.weights, self.prevalence = plain.sample.weights, probabilities @ plain.sample.weights
        self.plain = self._trial(plain.design, plain.start, None)
        self.is_pinned = (self.plain.shift != 0) | (rule.low == rule.high)

    @property
    def binds(self) -> bool:
        """Whether the plain model needs any change."""
        return any(bands.binds for bands in self.plain.bands)

    def __call__(self, adjustment: Adjustment, family: Family, start: Floats | None) -> Solution | None:
        best = self._descend(adjustment, family, start)
        if best.miss > 0:
            return None
        blind = self.rule.blind_loss(self.prevalence, best.is_raised)
        gain_kept = (blind - best.loss) / max(blind - self.plain.loss, blind - best.loss)
        if gain_kept < LITTLE_GAIN and self._passes_over(best):
            return None
        return Solution(adjustment, family, best.coefficients, gain_kept, best)

    def _descend(self, adjustment: Adjustment, family: Family, start: Floats | None) -> Trial:
        """The best iterate."""
        design, rows = adjustment.design, adjustment.sample.sketch[0]
        price = float(len(adjustment.training.rows))
        trial, best = self._trial(design, family.mean if start is None else start, self.plain), None
        length = _STEP if start is None else 1.0  # a start need not be in the family, so it is left altogether
        for step in range(_MAX_STEPS):
            some = trial.scores.take(rows, axis=1)
            spread = 2 * float(np.sqrt((some - some.mean(axis=0)).var(axis=1).mean())) + 1e-9
            bandwidth = spread * _BANDWIDTHS[step > 1 or start is not None]
            aim, optimism = self._linearised(trial, adjustment, family, bandwidth, price)
            last, before = trial, (bands.pool_rates - bands.rates for bands in trial.bands)
            optimism = [old + length * (new - old) for old, new in zip(before, optimism, strict=True)]
            trial = self._trial(design, last.coefficients + length * (aim - last.coefficients), self.plain, optimism)
            if best is None or (trial.miss, trial.merit) < (best.miss, best.merit):
                best, length = trial, min(length, _STEP)
            else:
                length *= _STEP
            if np.diff(trial.scores.take(rows, axis=1) - some, axis=0).std() < _SETTLED[start is not None] * spread:
                is_met = not any(bands.misses[1] * bands.reliability for bands in best.bands)
                if not best.miss and (is_met or price >= _DEAREST * len(adjustment.training.rows)):
                    break
                price, length = 3 * price, _STEP  # a limit is still missed, so its price was too low
        return best or trial

    def _trial(
        self, design: Floats, coefficients: Floats, plain: Trial | None, optimism: Sequence[Floats] = ()
    ) -> Trial:
        rule = self.rule
        scores = class_scores(design @ coefficients) + np.log(rule.costs)[:, None]
        # The rule only raises a class to its least share. One that the plain model holds there starts below it.
        shift = np.zeros(len(scores)) if plain is None else -np.maximum(plain.shift, 0) * (rule.low < rule.high)
        shift += rule.shift(scores + shift[:, None], self.weights)
        scores += shift[:, None]
        decisions = decide(scores)
        shares = np.bincount(decisions, self.weights, len(scores)).astype(np.float64)
        bands = [
            c.at(decisions == c.constraint.of, plain.bands[i] if plain else None, optimism[i] if optimism else 0.0)
            for i, c in enumerate(self.comparisons)
        ]
        is_raised = ((shift > 0) | (plain is not None) & (shares < 1.05 * rule.low)) & (rule.low < rule.high)
        loss = rule.loss(decisions, self.probabilities, self.weights)
        off_rate, miss = rule.distance(shares), sum(each.misses[0] for each in bands)
        if plain:
            lead = rule.blind_loss(self.prevalence, is_raised) - loss
            miss += max(0.0, -lead) + 1e-3 * (lead < 1e-9 or shares.max() > 1 - 1e-9)
            miss += max(0.0, off_rate - rule.distance(plain.shares) - _OFF_RATE)
        merit = loss / (rule.costs @ self.prevalence) + sum(each.penalty for each in bands) + 3 * off_rate
        shifted = np.vstack([coefficients[0] + as_outputs(shift), coefficients[1:]])
        return Trial(shifted, shift, scores, decisions, shares, bands, loss, is_raised, miss, float(merit))

    def _linearised(
        self, trial: Trial, adjustment: Adjustment, family: Family, bandwidth: float, price: float
    ) -> tuple[Floats, list[Floats]]:
        """The likeliest coefficients were the rates linear around the trial's, and the optimism of each group's rate.

        A row helps to choose the direction of the change, and so moves further along it than a new row would. That
        optimism is the constraint's multiplier times the sampling variance of its slope. ``price`` scales what a missed
        margin costs.
        """
        design, (rows, counts) = adjustment.sketch, adjustment.sample.sketch
        scores = trial.scores.take(rows, axis=1)  # unlike indexing, this keeps each class's scores contiguous
        soft = np.exp((scores - scores.max(axis=0)) / bandwidth)
        soft /= soft.sum(axis=0)
        classes, outputs = np.arange(len(soft)), np.arange(len(soft))[-family.mean.shape[1] :]

        def kernels(k: int) -> Floats:
            """How each row's chance of class k moves with each output's score."""
            return soft[k] * ((outputs == k)[:, None] - soft[outputs]) / bandwidth

        parts, scales = [], []
        for bands in trial.bands:
            comparison, own = bands.comparison, kernels(bands.comparison.constraint.of)
            slopes = np.stack([comparison.slopes(counts * kernel, design, rows) for kernel in own], axis=2)
            prices = bands.prices * price * max(2 * _TWO_GROUPS_PRICE / len(bands.rates), _LEAST_PRICE)
            softness = np.sqrt(bands.errors / prices)
            parts.append(bands.inequalities(slopes, bands.margins, softness))
            squares = comparison.slopes(counts * adjustment.leverages, (own**2).sum(axis=0)[:, None], rows)[:, 0]
            scales.append(squares / comparison.sizes / softness)
        for k in classes[self.is_pinned | ((self.rule.low > 0) & (trial.shares < 2 * self.rule.low))]:
            slope = (kernels(k) * self.weights[rows] * counts @ design).T
            signs = np.array([1.0, -1.0][: 1 + self.is_pinned[k]])
            wanted = self.plain.shares[k] if self.is_pinned[k] else self.rule.low[k]
            bounds = signs * (wanted - trial.shares[k])
            parts.append((np.multiply.outer(signs, slope), 1e-5 * np.eye(len(signs)), bounds))
        least = _LEAST_SLOPE - np.vdot(adjustment.slope, trial.coefficients)
        parts.append((adjustment.slope[None], np.zeros((1, 0)), np.array([least])))
        slopes, others, bounds = beside_each_other(parts)
        thresholds = _FREE * as_outputs(np.eye(len(soft))[self.is_pinned].T)  # shape (outputs, pinned classes)
        found, free = family.likeliest(
            slopes, np.hstack([slopes[:, 0] @ thresholds, others]), bounds + np.tensordot(slopes, trial.coefficients)
        )
        found[0] += thresholds @ free[: thresholds.shape[1]]
        optimism, variables = [], free[thresholds.shape[1] :]
        for bands, plain, scale in zip(trial.bands, self.plain.bands, scales, strict=True):
            (_,), above, below, variables = np.split(variables, [1, 1 + len(scale), 1 + 2 * len(scale)])
            # To cancel more than this would be to chase noise, the sooner the more groups there are.
            most = bands.errors * max(4 / len(scale), 1) * bands.comparison.judged
            # Nor can more of a change be optimism than all of it.
            most = np.minimum(most, np.abs(bands.pool_rates - bands.mean - plain.pool_rates + plain.mean))
            optimism.append((scale * (below - above)).clip(-most, most))
        return found, optimism

    def _passes_over(self, trial: Trial) -> bool:
        """Whether the tenth of rows most likely to have a class are given it at less than half of its overall rate."""
        for code, chances in enumerate(self.probabilities):
            is_sure = chances >= np.quantile(chances, 1 - _SUREST, weights=self.weights, method="inverted_cdf")
            if np.average(trial.decisions == code, weights=self.weights * is_sure) < trial.shares[code] / 2:
                return True
        return False
