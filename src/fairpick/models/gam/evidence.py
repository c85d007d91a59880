"""One Bayesian fit, whose prior variances are chosen by marginal likelihood (MacKay, 1992)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.models.gam.basis import Basis
from fairpick.models.gam.laplace import Likelihood, Prior, find_mode
from fairpick.models.logistic import Floats

_SIGNAL = {False: 1.0, True: 0.3}  # the usual variance of a logit, and of what explains a standardised number
_LINEAR_SIGNAL, _PAIR_SIGNAL = 3.0, 0.1  # as multiples of that; judgements, which the labels then revise
_LEAN = 2.0  # a variance leans on the usual one as if on this many more coefficients; a judgement of a weak prior
_UPDATES = 3  # of each stage; a judgement, since more would fit the noise of few labels
_MANY_LABELS, _LABELS_A_COEFFICIENT = 1000, 10  # more than a campaign buys; the usual rule of thumb for a regression
_INTERCEPT_VARIANCE = 25.0  # a weak prior: two standard deviations reach any share above 1 in 20,000
_HINT_MEAN, _HINT_VARIANCE = 0.7, 0.16  # of a hint's multiplier: a judgement that it is positive 19 times in 20


@dataclass(frozen=True, eq=False)
class Coordinates:
    """What a fit works in: the design's columns, then the scores of ``hints``, which are guesses at the coefficients.

    If the columns from ``start`` on outnumber the labelled ``rows``, those rows' principal ``axes`` replace them.
    """

    start: int
    hints: Floats
    rows: Any = None
    axes: Floats | None = None

    @classmethod
    def of(cls, design: Any, start: int) -> "Coordinates":
        hints, rows = np.zeros((design.shape[1], 0)), design[:, start:]
        if rows.shape[1] <= rows.shape[0]:
            return cls(start, hints)
        squares, axes = np.linalg.eigh(_dense(rows @ rows.T))
        kept = squares > 1e-9 * squares[-1]
        return cls(start, hints, rows, axes[:, kept] / np.sqrt(squares[kept]))

    def __call__(self, design: Any) -> Floats:
        rest = design[:, self.start :]
        rest = _dense(rest) if self.axes is None else _dense(rest @ self.rows.T) @ self.axes
        return np.hstack([_dense(design[:, : self.start]), rest, design @ self.hints])

    def coefficients(self, theta: Floats) -> Floats:
        first, rest, hinted = np.split(theta, [self.start, len(theta) - self.hints.shape[1]])
        return np.vstack([first, rest if self.axes is None else self.rows.T @ (self.axes @ rest)]) + self.hints @ hinted


@dataclass(frozen=True, eq=False)
class Fit:
    """The Gaussian posterior N(``theta``, ``covariance``) in ``coordinates``, where the rows are ``design``."""

    coordinates: Coordinates
    design: Floats
    likelihood: Likelihood
    prior: Prior
    theta: Floats
    covariance: Floats
    groups: NDArray[np.intp]  # which variance each coefficient after the intercept has: the terms' come first
    linear_variance: float

    @property
    def log_evidence(self) -> float:
        prior, offset = self.prior, self.theta - self.prior.mean
        volume = (
            np.linalg.slogdet(self.covariance)[1] + np.linalg.slogdet(prior.dense)[1] + np.log(prior.diagonal).sum()
        )
        misfit = np.vdot(offset, prior @ offset) - _free_outputs(self.likelihood) * volume
        return float(self.likelihood.weights @ self.likelihood.log(self.design @ self.theta) - misfit / 2)

    @property
    def leading_covariance(self) -> Floats:
        """Of the coefficients before the linear features, with the hints' part in them."""
        hints = self.coordinates.hints[: self.coordinates.start]
        reading = np.hstack([np.eye(len(hints), len(self.theta) - hints.shape[1]), hints])
        return reading @ self.covariance @ reading.T

    def moments(self, design: Any) -> tuple[Floats, Floats]:
        """The mean of each row's scores, and their variance."""
        placed, start = self.coordinates(design), self.coordinates.start
        variance = np.einsum("ij,ij->i", placed @ self.covariance, placed)
        if self.coordinates.axes is not None:  # outside the labelled rows' span, the prior is all there is
            inside = placed[:, start : start + self.coordinates.axes.shape[1]]
            variance += self.linear_variance * ((design[:, start:] ** 2).sum(axis=1) - (inside**2).sum(axis=1))
        return placed @ self.theta, variance

    def left_out(self, scores: Floats, pinned: Floats) -> Floats:
        """Each row's one score without its label: a Newton step in the coefficients, then one in the log variances.

        ``pinned`` is the part of each score's variance that constraints take away.
        """
        gradient, curvature, _ = self.likelihood.derivatives(scores)
        pull = self.covariance @ self.design.T
        variance = (np.einsum("ji,ij->i", pull, self.design) - pinned).clip(0)
        kept = (1 - variance * curvature).clip(1e-9)
        residual, pull = gradient[:, 0], pull / kept
        theta = self.theta - pull * residual  # a column for each row that is left out
        members = np.zeros((self.groups.max(initial=0) + 1, len(pull)))
        members[self.groups, 1 + np.arange(len(self.groups))] = 1
        # How the left-out score, and the label's log likelihood, move with each log variance.
        pushed = self.prior @ pull
        by_score = members @ (pull * (self.prior @ theta) + pushed * theta) / 2
        by_label = residual * by_score + (residual**2 - curvature * kept) * (members @ (pull * pushed)) / 2
        # The log variances' Fisher information, and their prior covariance.
        determined = np.eye(len(pull)) - self.prior @ self.covariance
        information = members @ (determined * determined.T) @ members.T / 2
        shared = np.zeros(len(members))
        shared[self.groups[: len(self.prior.dense) - 1]] = 1
        spread = (np.eye(len(members)) + np.outer(shared, shared)) * 2 / _LEAN
        moved = np.linalg.solve(np.eye(len(members)) + spread @ information, spread @ by_label)
        return scores - (residual * variance / kept + (by_score * moved).sum(axis=0))[:, None]

    def extended(self, design: Any, likelihood: Likelihood) -> Floats:
        """The coefficients that more rows give under the same prior, found without any covariance."""
        hints, width = self.coordinates.hints, design.shape[1]
        diagonal = np.full(width - len(self.prior.dense), 1 / self.linear_variance)
        pairs = self.coordinates.start - len(self.prior.dense)
        diagonal[:pairs] = self.prior.diagonal[:pairs]
        prior = Prior(hints @ self.theta[len(self.theta) - hints.shape[1] :], self.prior.dense, diagonal)
        likelihood = replace(likelihood, noise=self.likelihood.noise)
        return find_mode(design, likelihood, prior, self.coordinates.coefficients(self.theta), None, 1e-3)


def maximise_evidence(
    basis: Basis, coordinates: Coordinates, design: Floats, likelihood: Likelihood, missed: float = 1.0
) -> Fit:
    """First one variance for all the terms, then one for each, which leans on it.

    The updates stop early on purpose: with few labels the likeliest variances fit the noise. ``missed`` is the share of
    the usual signal that the hints are expected to leave.
    """
    signal, outputs = _SIGNAL[bool(likelihood.noise)], likelihood.targets.shape[1]
    count, dense, hinted = len(basis.terms), len(basis.precision) + 1, coordinates.hints.shape[1]
    free = design.shape[1] - hinted
    # Each coefficient's group: its term, its pair, or the one of all the linear features.
    group = np.append(basis.sources[1 : coordinates.start], np.full(free - coordinates.start, count + len(basis.pairs)))
    linear = _LINEAR_SIGNAL / (design[:, coordinates.start : free].var(axis=0).sum() or 1)
    usual = signal * np.array([1] * count + [_PAIR_SIGNAL] * len(basis.pairs) + [linear]) * missed
    mean = np.zeros((design.shape[1], outputs))
    mean[free:] = _HINT_MEAN * np.sqrt(signal) * np.tile(np.eye(outputs), (hinted // outputs, 1))

    def prior_of(variances: Floats, intercept: float) -> Prior:
        sizes, precision = np.sqrt(variances[group]), np.zeros((dense, dense))
        precision[0, 0] = 1 / intercept
        precision[1:, 1:] = basis.precision / np.outer(sizes[: dense - 1], sizes[: dense - 1])
        hint_precision = np.full(hinted, outputs / (_HINT_VARIANCE * signal))
        return Prior(mean, precision, np.append(sizes[dense - 1 :] ** -2, hint_precision))

    variances, intercept = usual, _INTERCEPT_VARIANCE
    theta: Floats = mean
    prior = earlier = prior_of(variances, intercept)
    information: Floats = likelihood.information(design, theta) / 2
    root = prior.posterior_root(information)
    for update in range(2 * _UPDATES):
        if update in (0, _UPDATES + 1) or not are_many(len(design), theta.size):
            theta = find_mode(design, likelihood, prior, theta, root, 1.0)
            root = prior.posterior_root(information := likelihood.information(design, theta))
        else:  # The likelihood is nearly quadratic, so the mode follows the prior without a pass over the labels.
            root = prior.posterior_root(information)
            theta = theta + root @ (root.T @ (earlier @ (theta - mean) - prior @ (theta - mean)))
        covariance = root @ root.T
        determined = 1 - np.append(
            (covariance[:dense, :dense] * prior.dense).sum(axis=1), covariance.diagonal()[dense:] * prior.diagonal
        )
        squares = variances * np.bincount(group, (theta * (prior @ theta)).sum(axis=1)[1:free], len(usual))
        counts = _free_outputs(likelihood) * np.bincount(group, determined[1:free], len(usual))
        if update < _UPDATES:
            squares[:count], counts[:count] = squares[:count].sum(), counts[:count].sum()
        variances = (squares.clip(0) + _LEAN * usual) / (counts.clip(0) + _LEAN)
        if update == _UPDATES - 1:
            usual = np.append(variances[:count], usual[count:])
        if likelihood.noise:
            misfit = likelihood.weights @ (likelihood.targets - design @ theta)[:, 0] ** 2
            spare = max(likelihood.weights.sum() - determined.sum(), 0)
            likelihood = replace(likelihood, noise=float(misfit + 1 - signal) / (spare + 1))
        if outputs > 1:  # classes that prove about equally common share that evidence
            intercept = (theta[0] @ theta[0] + 0.01) / ((outputs - 1) * determined[0] + 0.01)
        earlier, prior = prior, prior_of(variances, intercept)
    # Laplace's approximation understates the variances, the more so the more classes there are.
    prior = prior_of(variances := variances * np.sqrt(_free_outputs(likelihood)), intercept)
    theta = find_mode(design, likelihood, prior, theta, root, 1e-4)
    root = prior.posterior_root(likelihood.information(design, theta))
    return Fit(coordinates, design, likelihood, prior, theta, root @ root.T, group, variances[-1])


def are_many(labels: int, coefficients: int) -> bool:
    """Whether a small change in the labels or the prior moves the fit so little that one Newton step follows it."""
    return labels >= max(_MANY_LABELS, _LABELS_A_COEFFICIENT * coefficients)


def _free_outputs(likelihood: Likelihood) -> int:
    return max(likelihood.targets.shape[1] - 1, 1)


def _dense(matrix: Any) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
