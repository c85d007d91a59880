"""The figures for regression."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from fairpick.audit.clusters import among
from fairpick.audit.data import AuditData, Scored, each_group
from fairpick.audit.intervals import Interval, Z, widest_gap
from fairpick.audit.pairs import pair_figures, pool_share
from fairpick.audit.ppi import UNKNOWN_NUMBER, PPIMean, mean_interval, plain_mean
from fairpick.data.groups import Members
from fairpick.models.logistic import Floats


class RegressionMetrics:
    """Errors and mean predictions for any union of groups, and the gaps between such unions."""

    def __init__(self, evidence: AuditData) -> None:
        self.evidence = evidence

    def overall(self) -> dict[str, Interval]:
        figures = self.rates(())
        if (plain := self.evidence.without_target()) is not None:
            figures["plain_rmse"] = RegressionMetrics(plain).rmse(())
        return figures if self.evidence.closeness is None else figures | pair_figures(self.evidence)

    def rates(self, members: Members) -> dict[str, Interval]:
        return {
            "rmse": self.rmse(members),
            "mean_error": self.mean_error(members),
            "mean_prediction": self.mean_prediction(members),
        }

    def by_group(self, groups: Sequence[Members]) -> list[dict[str, Interval]]:
        return [self.rates(members) for members in groups]

    def gaps(self, groups: Sequence[Members]) -> dict[str, Callable[[], Interval]]:
        return {"mean_prediction_gap": partial(widest_gap, [each_group(groups, self.mean_prediction)], math.inf)}

    def on_pool(self) -> dict[str, float]:
        return {} if self.evidence.closeness is None else pool_share(self.evidence)

    def mean_prediction(self, members: Members, z: float = Z) -> Interval:
        out_of_sample = self.evidence.out_of_sample
        chosen = out_of_sample.within(members)
        return plain_mean(
            out_of_sample.predicted[chosen], z * self.evidence.se_inflation, among(out_of_sample.people, chosen)
        )

    def mean_error(self, members: Members) -> Interval:
        """The prediction less the true value: above 0 where the model says too much."""
        return self._mean(members, np.positive, lambda mean: mean.interval(Z, self.evidence.train_residuals))

    def rmse(self, members: Members) -> Interval:
        squares = self._mean(
            members, np.square, lambda mean: mean.interval_of_squares(self.evidence.train_residuals**2)
        )
        return squares.through(math.sqrt) if squares.known else Interval(math.nan, 0, math.inf)

    def _mean(
        self, members: Members, loss: Callable[[Floats], Floats], interval: Callable[[PPIMean], Interval]
    ) -> Interval:
        evidence, sample = self.evidence, self.evidence.sample
        chosen = evidence.sampled.within(members)
        if not evidence.stands_for(chosen):
            return UNKNOWN_NUMBER

        def guess(scored: Scored) -> Floats:
            errors = np.zeros(len(scored.rows)) if scored.guess is None else scored.predicted - scored.guess
            return loss(errors[scored.within(members)])

        losses = np.where(sample.answered, loss(evidence.sampled.predicted - sample.labels), np.nan)
        people = (among(scored.people, scored.within(members)) for scored in (evidence.sampled, evidence.reserve))
        return mean_interval(
            losses[chosen], sample.weights[chosen], guess(evidence.sampled), guess(evidence.reserve), interval, *people
        )
