"""The figures for regression."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fairpick.audit.corrections import allowing_for_corrections
from fairpick.audit.data import INTERVAL_LEVEL, AuditData
from fairpick.audit.pairs import pair_figures, pool_share
from fairpick.audit.scoring import Predictions
from fairpick.data.groups import Members
from fairpick.estimation.clusters import among
from fairpick.estimation.intervals import UNKNOWN_SHARE, Interval, Z, each_group, widest_gap
from fairpick.estimation.ppi import UNKNOWN_NUMBER, PPIMean, PPIProportion, mean_interval, plain_mean
from fairpick.models.logistic import Floats

_UNKNOWN_SIZE = Interval(math.nan, 0, math.inf)
_ROUNDING_ERROR = 1e-12  # relative: a sum of a million doubles is good to about twelve digits


class RegressionMetrics:
    """Errors and mean predictions for any union of groups, and the gaps between such unions."""

    def __init__(self, evidence: AuditData) -> None:
        self.evidence, self._z = evidence, Z * evidence.label_inflation
        self.relabelled = None if (other := evidence.as_relabelled()) is None else RegressionMetrics(other)

    def overall(self) -> dict[str, Interval]:
        figures = self.rates(())
        if (plain := self.evidence.without_target()) is not None:
            figures["plain_rmse"] = RegressionMetrics(plain).rmse(())
        sample, figures["constant_rmse"] = self.evidence.sample, _UNKNOWN_SIZE
        if sample.size:
            mean = np.average(sample.labels[sample.answered], weights=sample.weights[sample.answered])
            figures["constant_rmse"] = _rmse_of(self.evidence.of_constant(mean), ())
        return figures if self.evidence.closeness is None else figures | pair_figures(self.evidence)

    def rates(self, members: Members) -> dict[str, Interval]:
        figures = {
            "rmse": self.rmse(members),
            "mean_error": self.mean_error(members),
            "mean_prediction": self.mean_prediction(members),
        }
        if self.evidence.covered is not None:
            figures["interval_coverage"] = self._coverage(self.evidence.covered, members)
        if (proxy := self.evidence.of_proxy()) is not None:
            figures["proxy_rmse"] = _rmse_of(proxy, members)
            figures["proxy_mean_error"] = RegressionMetrics(proxy).mean_error(members)
        return figures

    def calibration(self) -> list[tuple[float, Interval]]:
        return []

    def _coverage(self, covered: NDArray[np.bool_], members: Members) -> Interval:
        sample, chosen = self.evidence.sample, self.evidence.sampled.within(members)
        if not self.evidence.stands_for(chosen):
            return UNKNOWN_SHARE
        events = np.where(sample.answered, covered, np.nan)[chosen]
        auxiliary, people = np.full(len(events), INTERVAL_LEVEL), among(self.evidence.sampled.people, chosen)
        return PPIProportion(events, sample.weights[chosen], auxiliary, auxiliary[:0], people).interval(self._z)

    def compared(self) -> dict[str, list[tuple[str, Callable[..., Interval]]]]:
        return {"mean_gap": [("the mean prediction", self.mean_prediction)]}

    def gap(self, name: str, groups: Sequence[Members]) -> Interval:
        means = [each_group(groups, self.mean_prediction)]
        return self._tidy(widest_gap(means, math.inf, self.evidence.is_fitted_to_pool))

    def _tidy(self, difference: Interval) -> Interval:
        """With zero in place of what is only rounding error, as between the means of equal predictions."""
        noise = _ROUNDING_ERROR * np.abs(self.evidence.out_of_sample.predicted).max()
        return difference.through(lambda end: 0.0 if abs(end) < noise else end)

    def on_pool(self, groups: Sequence[Members]) -> dict[str, float]:
        return {} if self.evidence.closeness is None else pool_share(self.evidence)

    def mean_prediction(self, members: Members, z: float = Z) -> Interval:
        out_of_sample = self.evidence.out_of_sample
        chosen = out_of_sample.within(members)
        return plain_mean(
            out_of_sample.predicted[chosen], z * self.evidence.se_inflation, *out_of_sample.design(chosen)
        )

    @allowing_for_corrections
    def mean_error(self, members: Members) -> Interval:
        """The prediction less the true value: above 0 where the model says too much."""
        return self._mean(members, np.positive, lambda mean: mean.interval(self._z, self.evidence.train_residuals))

    @allowing_for_corrections
    def rmse(self, members: Members) -> Interval:
        # Its high end has a margin of its own, which covers the covariance between folds too.
        residuals = self.evidence.train_residuals
        unit = float(np.abs(residuals).max(initial=0)) or 1.0  # the variance of huge squares would overflow
        earlier = (residuals / unit) ** 2
        squares = self._mean(members, lambda e: (e / unit) ** 2, lambda mean: mean.interval_of_squares(earlier))
        return self._tidy(squares.through(lambda mean: unit * math.sqrt(mean))) if squares.known else _UNKNOWN_SIZE

    def _mean(
        self, members: Members, loss: Callable[[Floats], Floats], interval: Callable[[PPIMean], Interval]
    ) -> Interval:
        evidence, sample = self.evidence, self.evidence.sample
        chosen = evidence.sampled.within(members)
        if not evidence.stands_for(chosen):
            return UNKNOWN_NUMBER

        def auxiliary(scored: Predictions) -> Floats:
            errors = np.zeros(len(scored.rows)) if scored.auxiliary is None else scored.predicted - scored.auxiliary
            return loss(errors[scored.within(members)])

        losses = np.where(sample.answered, loss(evidence.sampled.predicted - sample.labels), np.nan)
        return mean_interval(
            losses[chosen],
            sample.weights[chosen],
            auxiliary(evidence.sampled),
            auxiliary(evidence.reserve),
            interval,
            among(evidence.sampled.people, chosen),
            *evidence.reserve.design(evidence.reserve.within(members)),
        )


def _rmse_of(other: AuditData, members: Members) -> Interval:
    """Of other predictions than the model's, whose errors have tails of their own."""
    chosen = other.sampled.within(()) & other.sample.answered
    errors = (other.sampled.predicted - other.sample.labels)[chosen]
    return RegressionMetrics(replace(other, train_residuals=errors)).rmse(members)
