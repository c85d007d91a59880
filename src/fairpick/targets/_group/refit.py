"""Meeting group constraints by refitting a linear score on the pool, by sequential quadratic programming.

Decisions are smoothed by a softmax, so that only rows near a boundary count. Each step regresses the worth of the
decisions on those rows' features, subject to the groups' hard rates, linearised. The same regression tells how each row
would be scored had it been left out. Steps are judged by those scores, and the best is kept.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.errors import TargetUnreachableError
from fairpick.models.logistic import Floats
from fairpick.models.rules import Rule, class_scores, decide
from fairpick.targets._group.constraints import Bands, Constraint, Estimate, compare
from fairpick.targets._group.effects import Effects
from fairpick.targets._group.factored import Factored
from fairpick.targets._group.problem import RIDGE, Changes, Problem, constrained_step, invert, left_out

# In standard deviations of the scores. Wide smoothing finds the region, and narrow smoothing the boundary.
_BANDWIDTHS, _REACH = (0.5, 0.15), 0.4
_PRESSURES = (0.3, 1.0, 3.0, 10.0)  # on the limits, beside the margins; it rises only while no step meets them
_MAX_STEPS, _PATIENCE, _PROGRESS = 20, 3, 2e-4
_LEAST_GAIN = 0.02  # of the plain scores, which must not be turned upside down
_FINE = 0.1  # the most loss that is spent on meeting a limit on the pool, where the miss may be noise
_OFF_RATE = 0.02  # by which tied rows may take a class further from its rate than in the plain model
_DROPPED = 3
_STRAIGHTENING_STEPS, _NEXT_TO_NOTHING = 2, 0.001  # the loss that straight effects are worth, in errors a row
LITTLE_GAIN, _LITTLE_RANKING = 0.5, 0.25  # of the plain model's gain, and of its AUC, over drawing lots
_SUREST = 0.1  # of the rows
_LEAST_RIDGE, _FEW_PEOPLE = 0.5, 10  # the ridge is whole with so few people a coefficient, and falls with more


@dataclass(frozen=True, eq=False)
class Solution:
    """A row's class is the arg max of ``class_scores(design @ coefficients + offset) + bias``.

    ``decisions_as_new`` are the pool's, had each row not helped the fit; ``plain_decisions``, with no constraint.
    Losses are a row's expected cost. ``gain_kept`` is the share left of the plain model's gain over ignoring the rows.
    ``bound_acted`` tells, for each class, whether it is held at its least share. ``estimates`` has each constraint
    that has two groups to compare.
    """

    coefficients: Floats
    bias: Floats
    decisions: NDArray[np.intp]
    decisions_as_new: NDArray[np.intp]
    plain_decisions: NDArray[np.intp]
    plain_decisions_as_new: NDArray[np.intp]
    loss: float
    plain_loss: float
    merit: float  # the loss in errors a row, with the price of missed margins
    shares: Floats
    gain_kept: float
    bound_acted: NDArray[np.bool_]
    estimates: dict[Constraint, Estimate]


def refit(
    problem: Problem,
    probabilities: Floats,
    rule: Rule,
    constraints: Sequence[Constraint],
    effects: Effects | None = None,
) -> Solution:
    """The least loss under the constraints, by ``probabilities`` of shape (classes, rows).

    If none binds, the coefficients are the very same. A refusal names targets of which each is part of the conflict.
    ``effects`` are not bent out of shape where that gains next to nothing.
    """
    if solution := _Search(problem, probabilities, rule, constraints).solve(effects):
        return solution
    names = list(dict.fromkeys(constraint.name for constraint in constraints))
    for name in names.copy():
        others = [constraint for constraint in constraints if constraint.name in set(names) - {name}]
        if others and not _Search(problem, probabilities, rule, others).solve():
            names.remove(name)
    raise unreachable(names)


def unreachable(names: Sequence[str]) -> TargetUnreachableError:
    subject = f"The target ({names[0]})" if len(names) == 1 else f"Together, the targets ({'; '.join(names)})"
    return TargetUnreachableError(
        f"{subject} cannot be met even on the pool, except by a model no better than giving everyone the same answer, "
        "or drawing lots, or by one that passes over the clearest cases. "
        "Allow a wider gap, merge groups, add columns or label more rows."
    )


@dataclass(frozen=True, eq=False)
class _Trial:
    x: Floats  # the gain that multiplies the plain scores, a bias for each class, then the changes
    scores: Floats
    left_out: Floats  # what leaving each row out would add to its scores
    shares: Floats
    bands: list[Bands]
    rank: tuple[float, float]  # how far from acceptable; then the loss, with the price of what is missed
    decisions: NDArray[np.intp]
    decisions_as_new: NDArray[np.intp]
    loss: float
    bound_acted: NDArray[np.bool_]


class _Search:
    def __init__(self, problem: Problem, probabilities: Floats, rule: Rule, constraints: Sequence[Constraint]) -> None:
        self.problem, self.probabilities, self.rule, self.weights = problem, probabilities, rule, problem.weights
        self.comparisons, self.n = compare(constraints, self.weights), len(probabilities)
        self.base = class_scores(problem.scores(as_new=True))
        self.by_heart = class_scores(problem.scores()) - self.base
        self.expected = probabilities @ self.weights
        self.worth = probabilities * rule.costs[:, None] / (rule.costs @ self.expected)
        bias = np.log(rule.costs)
        self.plain = self._try(np.append(1, bias), self.base + bias[:, None], np.zeros_like(self.base), None)

    @cached_property
    def changes(self) -> Changes:
        return Changes(self.problem)

    @cached_property
    def features(self) -> Factored:
        """A place for the plain model's lead at a boundary, a constant, then the columns that may change."""
        return (
            self.changes.features()
            .astype(np.float32)
            .with_columns(np.ones((len(self.weights), 2), np.float32), first=True)
        )

    def solve(self, effects: Effects | None = None) -> Solution | None:
        best = self._descend() if any(bands.binds for bands in self.plain.bands) else self.plain
        if best.rank[0] > 0:
            return None
        coefficients, gain_kept = self.problem.coefficients, 1.0
        if best is not self.plain:
            best = best if effects is None else self._straightened(best, effects)
            blind = self.rule.blind_loss(self.expected, best.bound_acted)
            coefficients, gain_kept = (
                self._coefficients(best),
                (blind - best.loss) / max(blind - self.plain.loss, blind - best.loss),
            )
            if gain_kept < LITTLE_GAIN and self._is_lottery(best):
                return None
        estimates = {bands.comparison.constraint: bands.estimate() for bands in best.bands}
        decisions = best.decisions, best.decisions_as_new, self.plain.decisions, self.plain.decisions_as_new
        losses = best.loss, self.plain.loss, best.rank[1]
        bias = best.x[1 : self.n + 1] / best.x[0]
        return Solution(coefficients, bias, *decisions, *losses, best.shares, gain_kept, best.bound_acted, estimates)

    def _coefficients(self, trial: _Trial) -> Floats:
        return self.problem.coefficients + self.changes.of(trial.x[self.n + 1 :] / trial.x[0])

    def _is_lottery(self, trial: _Trial) -> bool:
        """Whether the scores hardly rank the rows, or a class's surest rows get it half as often as by lot."""
        for code, chances in enumerate(self.probabilities):
            is_sure = chances >= np.quantile(chances, 1 - _SUREST, weights=self.weights, method="inverted_cdf")
            if np.average(trial.decisions_as_new == code, weights=self.weights * is_sure) < trial.shares[code] / 2:
                return True
        return self._ranking(trial) < _LITTLE_RANKING * self._ranking(self.plain)

    def _ranking(self, trial: _Trial) -> float:
        """The covariance of each class's probability with the rank of its score, which is a multiple of AUC − ½."""
        total = 0.0
        for scores, chances in zip(trial.scores - trial.scores.mean(axis=0), self.probabilities, strict=True):
            places = np.unique(scores, return_inverse=True)[1]
            masses = np.bincount(places, self.weights)
            total += float(self.weights * chances @ (masses.cumsum() - masses / 2 - 0.5)[places])
        return total

    def _straightened(self, best: _Trial, effects: Effects) -> _Trial:
        """A few more steps, with the effects that were bent held straight. They stand if they cost next to nothing."""
        if not (bent := effects.bent(self._coefficients(best))):
            return best
        self.firm.append(self.changes.keeping(effects.contrasts[np.isin(effects.terms, bent)]))
        # The first step is whole, so that it lands among the straight effects. Later ones then stay there.
        for trial in islice(self._steps(best, _BANDWIDTHS[-1], self.pressure, reach=np.inf), _STRAIGHTENING_STEPS):
            is_cheap = trial.rank <= (0, best.rank[1] + _NEXT_TO_NOTHING)
            if is_cheap and len(effects.reversed(self._coefficients(trial))) < len(
                effects.reversed(self._coefficients(best))
            ):
                return trial
        return best

    def _descend(self) -> _Trial:
        # Scores are put in the units of worth, by the slope of the one on the other at the boundary.
        near = _nearness(_smooth(self.plain.scores, _BANDWIDTHS[0])[0], self.weights)
        scores = self.plain.scores - self.plain.scores.mean(axis=0)
        scores -= (scores @ near)[:, None]
        self.gain = max(
            float((scores * self.worth).sum(axis=0) @ near / ((scores**2).sum(axis=0) @ near + 1e-30)), 1e-3
        )
        start = self.gain * np.append(self.plain.x, np.zeros(self.changes.basis.shape[1]))
        trial = self._try(start, self._scores(start), self.plain.left_out, self.plain)
        best = min([self.plain, *self._without_proxies(start)], key=lambda t: t.rank)
        pressures, self.firm = list(_PRESSURES), [(self.changes.signs, self.changes.room)]
        for bandwidth in _BANDWIDTHS:
            while True:
                for trial in self._steps(trial, bandwidth, pressures[0]):  # noqa: B020
                    best = min(best, trial, key=lambda t: t.rank)
                if (
                    not (best.rank[0] or any(one.misses[1] * one.reliability for one in best.bands))
                    or len(pressures) == 1
                ):
                    break
                del pressures[0]
            trial = trial if best is self.plain else best
        self.pressure = pressures[0]
        return best

    def _without_proxies(self, start: Floats) -> Iterator[_Trial]:
        """The plain model less a term that differs most between groups. Where many rows tie, steps miss these."""
        changes, rows = self.changes, np.arange(len(self.weights))
        terms = self.problem.terms[changes.columns]
        members = terms == np.unique(terms)[:, None]
        spreads = np.zeros(len(members))
        for comparison in self.comparisons:
            means = comparison.slopes(rows, 1.0, self.features)[:, 2:]
            points = means[:, None] * members @ self.problem.coefficients[changes.columns]
            spreads += comparison.shares @ ((points - np.average(points, 0, comparison.shares)) ** 2).sum(axis=2)
        for term in np.unique(terms)[np.argsort(-spreads, kind="stable")[:_DROPPED]]:
            if (changes.signs @ (change := changes.dropping(term)) <= changes.room + 1e-9).all():
                x = np.append(start[: self.n + 1], start[0] * change)
                yield self._try(x, self._scores(x), self.plain.left_out, self.plain)

    def _steps(self, trial: _Trial, bandwidth: float, pressure: float, reach: float = _REACH) -> Iterator[_Trial]:
        """Steps, shortened whenever one turns back, until they stop gaining. ``reach`` limits the first."""
        stale, damping, last, record = 0, 1.0, np.zeros_like(self.base), (np.inf, np.inf)
        for _ in range(_MAX_STEPS):
            soft, spread = _smooth(trial.scores, bandwidth)
            step, corrections = self._newton(trial, soft, bandwidth * spread, pressure)
            move, near = self._scores(step), _nearness(soft, self.weights)
            centred = move - move.mean(axis=0)
            damping = damping * 0.7 if (centred * last).sum(axis=0) @ near < 0 else min(1, damping * 1.1)
            length = damping * min(1, reach * spread / np.sqrt(2 * (centred**2).sum(axis=0) @ near + 1e-30))
            corrections, last, reach = trial.left_out + length * (corrections - trial.left_out), centred, _REACH
            yield (trial := self._try(trial.x + length * step, trial.scores + length * move, corrections, self.plain))
            stale = 0 if trial.rank < (0.9 * record[0], record[1] - _PROGRESS) else stale + 1
            record = min(record, trial.rank)
            if stale == _PATIENCE:
                return

    def _scores(self, x: Floats) -> Floats:
        change = self.problem.design @ self.changes.of(x[self.n + 1 :])
        return x[0] * self.base + x[1 : self.n + 1, None] + class_scores(change)

    def _try(self, x: Floats, scores: Floats, corrections: Floats, plain: _Trial | None) -> _Trial:
        rule, shift = self.rule, self.rule.shift(scores, self.weights)
        x, scores = x.copy(), scores + shift[:, None]
        x[1 : self.n + 1] += shift
        decisions, as_new = decide(scores + x[0] * self.by_heart), decide(scores + corrections)
        bands = [
            c.at(decisions == c.constraint.of, as_new == c.constraint.of, plain.bands[i] if plain else None)
            for i, c in enumerate(self.comparisons)
        ]
        shares, loss = (
            np.bincount(decide(scores), self.weights, self.n).astype(np.float64),
            rule.loss(as_new, self.probabilities, self.weights),
        )
        acted = ((shift > 0) | (plain is not None) & (shares < 1.05 * rule.low)) & (rule.low < rule.high)
        miss = sum(one.misses[0] for one in bands)
        off_rate = rule.distance(shares)
        if plain:
            blind = rule.blind_loss(self.expected, acted)
            miss += max(0.0, loss - blind) + 1e-3 * (loss > blind - 1e-9 or shares.max() > 1 - 1e-9)
            miss += max(0.0, off_rate - rule.distance(plain.shares) - _OFF_RATE)
        merit = (
            loss / (rule.costs @ self.expected)
            + sum(one.penalty + _FINE * one.reliability * (one.misses[1] > 0) for one in bands)
            + 3 * off_rate
        )
        return _Trial(x, scores, corrections, shares, bands, (miss, float(merit)), decisions, as_new, loss, acted)

    def _boundaries(self, soft: Floats, bandwidth: float) -> Iterator[tuple[Any, ...]]:
        """For each two classes: their signs, the rows between them, and those rows' kernel and features.

        Last comes the matrix that turns x into the features' coefficients, in the one class's lead over the other.
        """
        changes, n = self.changes, self.n
        outputs = class_scores(np.eye(self.problem.coefficients.shape[1]))
        basis = changes.basis.reshape(len(changes.columns), outputs.shape[1], -1)
        for j, k in combinations(range(n), 2):
            rows, sign = np.flatnonzero(soft[j] * soft[k] > 2e-3), np.eye(n)[k] - np.eye(n)[j]
            features = self.features[rows]
            features.dense[:, 0] = (sign @ self.base)[rows]
            reading = np.zeros((len(basis) + 2, n + 1 + basis.shape[2]))
            reading[0, 0], reading[1, 1 : n + 1], reading[2:, n + 1 :] = 1, sign, sign @ outputs @ basis
            yield sign, rows, soft[j, rows] * soft[k, rows] / bandwidth, features, reading

    def _newton(self, trial: _Trial, soft: Floats, bandwidth: float, pressure: float) -> tuple[Floats, Floats]:
        """The step in x, and what leaving each row out would then add to its scores."""
        n, x, people = self.n, trial.x, self.comparisons[0].person_weights
        is_change = np.arange(len(x)) > n
        person = self.weights @ people
        strength = np.clip(RIDGE * _FEW_PEOPLE * len(x) * person, _LEAST_RIDGE, RIDGE)
        ridge = np.where(is_change, strength, 1e-3) * person / bandwidth
        hessian, gradient, share_slopes = np.diag(ridge), -ridge * x * is_change, np.zeros((n, len(x)))
        slopes = [np.zeros((len(c.shares), len(x))) for c in self.comparisons]
        boundaries, residuals = list(self._boundaries(soft, bandwidth)), self.worth - trial.scores
        for sign, rows, kernel, features, reading in boundaries:
            mass = (self.weights[rows] * kernel).astype(np.float32)
            hessian += reading.T @ features.gram(mass) @ reading
            gradient += (mass * (sign @ residuals)[rows]).astype(np.float32) @ features @ reading
            share_slopes += np.outer(sign, mass @ features @ reading)
            for comparison, slope in zip(self.comparisons, slopes, strict=True):
                if towards := sign[comparison.constraint.of]:
                    slope += towards * comparison.slopes(rows, kernel, features) @ reading

        low, high, inverse = self.rule.low, self.rule.high, invert(hessian)
        signs = np.vstack([np.column_stack([-room, np.zeros((len(room), n)), own]) for own, room in self.firm])
        firm = [
            np.column_stack([-share_slopes, np.where(low > 0, (trial.shares - low).clip(0) * (low < high), 1)]),
            np.column_stack([share_slopes, high == 1]),
            np.append(-np.eye(len(x))[0], x[0] - _LEAST_GAIN * self.gain),
            np.column_stack([signs, -signs @ x]),
        ]
        step, charges, of_firm = constrained_step(inverse, gradient, trial.bands, slopes, pressure, np.vstack(firm))
        residuals += (of_firm[:n] - of_firm[n : 2 * n])[:, None]
        for comparison, charge in zip(self.comparisons, charges, strict=True):
            residuals[comparison.constraint.of] -= charge
        corrections = np.zeros_like(residuals)
        for sign, rows, kernel, features, reading in boundaries:
            remaining = (sign @ residuals)[rows] - features @ (reading @ step).astype(np.float32)
            lead = left_out(features, reading @ inverse @ reading.T, people[rows] * kernel, remaining)
            corrections[:, rows] += np.outer(sign / 2, lead)
        return step, corrections


def _smooth(scores: Floats, bandwidth: float) -> tuple[Floats, float]:
    """Smoothed decisions, and the standard deviation of one class's lead over another."""
    spread = float(np.sqrt(2 * (scores - scores.mean(axis=0)).var(axis=1).sum() / (len(scores) - 1))) + 1e-9
    odds = np.exp((scores - scores.max(axis=0)) / (bandwidth * spread))
    return odds / odds.sum(axis=0), spread


def _nearness(soft: Floats, weights: Floats) -> Floats:
    near = weights * (1 - (soft**2).sum(axis=0) + 1e-12)
    return near / near.sum()
