"""The figures for classes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.audit.corrections import allowing_for_corrections
from fairpick.audit.data import AuditData
from fairpick.audit.scoring import Predictions
from fairpick.data.groups import Members
from fairpick.data.weights import quantiles
from fairpick.estimation.clusters import among, clustered_share, design_effect, rows_a_person, weighted_share
from fairpick.estimation.intervals import UNKNOWN_SHARE, Interval, Z, each_group, share_of, widest_gap, worst_disparity
from fairpick.estimation.ppi import PPIProportion, fit_temperature, mean_interval, temperature_scale
from fairpick.estimation.ranking import auc_interval, macro_average
from fairpick.metrics import counts
from fairpick.metrics.disparities import GroupRate
from fairpick.models.logistic import Floats
from fairpick.targets.base import disparities_of

Mask = NDArray[np.bool_]

_CALIBRATION_BINS = 5  # a judgement: finer bins would hold too few of a few hundred labels


class ClassificationMetrics:
    """Rates for any union of groups, and the gaps between such unions."""

    def __init__(self, evidence: AuditData) -> None:
        self.evidence = evidence
        self.n_classes, self.good = len(evidence.task.classes), evidence.task.good
        # Of two classes, the figures for the good outcome say it all.
        self._listed_classes = list(enumerate(evidence.task.classes)) if self.good is None or self.n_classes > 2 else []
        sample, auxiliary = evidence.sample, evidence.sampled.auxiliary
        self._power = (
            0.0 if auxiliary is None else fit_temperature(auxiliary[sample.answered], sample.labels[sample.answered])
        )
        self._labels = self._table(sample.labels[sample.answered], evidence.sampled.groups[sample.answered])
        self._disparities = disparities_of(evidence.target, evidence.task)
        self._chances = cache(self._chances_of)
        self._share = cache(self._share_of)
        self._effect = cache(self._effect_on_selection)
        self.relabelled = None if (other := evidence.as_relabelled()) is None else ClassificationMetrics(other)
        proxy = evidence.of_proxy()
        self._proxy = None if proxy is None else ClassificationMetrics(replace(proxy, proxy=None))

    def overall(self) -> dict[str, Interval]:
        figures = self.rates(())
        if (plain := self.evidence.without_target()) is not None:
            figures["accuracy_cost"] = self._cost(ClassificationMetrics(replace(plain, proxy=None)))
        figures["constant_accuracy"], aim = self.constant_accuracy(), self.evidence.aim
        figures[aim.figure], figures[aim.baseline] = aim.estimates(self)
        return figures

    def constant_accuracy(self) -> Interval:
        """The accuracy of giving everyone the commonest class."""
        shares = map(self.prevalence, range(self.n_classes))
        return Interval(*np.max([(share.value, share.low, share.high) for share in shares], axis=0))

    def rates(self, members: Members) -> dict[str, Interval]:
        """The figures of one group or, without ``members``, of all rows."""
        figures = {"accuracy": self.accuracy(members)}
        if self.good is not None:
            figures["selection_rate"] = self.selection(self.good, members)
            figures["true_positive_rate"] = self.error_rate(self.good, True, self.good, members)
            figures["false_positive_rate"] = self.error_rate(self.good, False, self.good, members)
            figures["precision"] = self.precision(self.good, members)
        for code, name in self._listed_classes:
            figures[f"recall of {name}"] = self.error_rate(code, True, code, members)
        if self.evidence.reserve.scores is not None:
            figures["auc"] = self.auc(members)
            if self.evidence.has_probabilities:
                mean, found = self._calibration(*(s.within(members) for s in self._both))
                figures["calibration_error"] = found.subtracted_from(mean) if found.known else Interval(math.nan, -1, 1)
        if self._proxy is not None:
            figures["proxy_error"] = self._proxy.accuracy(members).subtracted_from(1)
        if members:
            figures |= {f"predicted {name}": self.selection(code, members) for code, name in self._listed_classes}
        return figures

    @allowing_for_corrections
    def auc(self, members: Members) -> Interval:
        """Of more than two classes, the mean for each against the rest."""
        evidence, sample = self.evidence, self.evidence.sample
        own, everyone = (scored.within(members) for scored in self._both)
        if not evidence.stands_for(own):
            return UNKNOWN_SHARE

        def of_class(code: int) -> Interval:
            scores: Any = evidence.sampled.scores, evidence.reserve.scores
            return auc_interval(
                np.where(sample.answered, sample.labels == code, np.nan)[own],
                sample.weights[own],
                (scores[0][own, code], scores[1][everyone, code]),
                (self._chances(evidence.sampled)[own, code], self._chances(evidence.reserve)[everyone, code]),
                (among(evidence.sampled.people, own), among(evidence.reserve.people, everyone)),
                Z * evidence.label_inflation,
                among(evidence.reserve.weights, everyone),
            )

        return macro_average([of_class(code) for code in ([1] if self.n_classes == 2 else range(self.n_classes))])

    def calibration(self) -> list[tuple[float, Interval]]:
        """For each fifth of the rows by probability: its mean, and how often the outcome then came."""
        if self.evidence.reserve.scores is None or not self.evidence.has_probabilities or not self.evidence.sample.size:
            return []
        own, everyone = map(self._probability, self._both)
        cuts = quantiles(everyone, np.arange(1, _CALIBRATION_BINS) / _CALIBRATION_BINS, self.evidence.reserve.weights)
        sampled, parts = cuts.searchsorted(own), cuts.searchsorted(everyone)
        return [self._calibration(sampled == part, parts == part) for part in np.unique(parts)]

    @property
    def _both(self) -> tuple[Predictions, Predictions]:
        return self.evidence.sampled, self.evidence.reserve

    def _probability(self, scored: Predictions) -> Floats:
        """The model's probability of the good outcome or, if there is none, of the class that it gives."""
        scores: Any = scored.scores
        return scores[np.arange(len(scores)), scored.predicted if self.good is None else self.good]

    def _calibration(self, in_sample: Mask, in_reserve: Mask) -> tuple[float, Interval]:
        if not in_reserve.any():
            return math.nan, UNKNOWN_SHARE
        reserve = self.evidence.reserve
        mean = np.average(self._probability(reserve)[in_reserve], weights=among(reserve.weights, in_reserve))
        return float(mean), self._frequency(in_sample, in_reserve)

    @allowing_for_corrections
    def _frequency(self, in_sample: Mask, in_reserve: Mask) -> Interval:
        return self._widened(self.share_among(in_sample, in_reserve, self.good, True))

    @allowing_for_corrections
    def prevalence(self, code: int) -> Interval:
        return self._interval((), None, True, code, True, Z)[0]

    @allowing_for_corrections
    def mean_cost(self, costs: Floats, constant: int | None = None) -> Interval:
        """Of the model, or of giving everyone the class ``constant``."""
        evidence = self.evidence if constant is None else self.evidence.of_constant(constant)
        sample, sampled, reserve = evidence.sample, evidence.sampled, evidence.reserve
        unknown = Interval(math.nan, 0, costs.max())
        if not evidence.stands_for(sampled.within(())):
            return unknown
        losses = np.where(sample.answered, costs[sample.labels] * (sample.labels != sampled.predicted), np.nan)
        auxiliary, everyone = (
            (self._chances(ours) * (theirs.predicted[:, None] != np.arange(self.n_classes))) @ costs
            for ours, theirs in zip(self._both, (sampled, reserve), strict=True)
        )
        z, design = Z * evidence.label_inflation, (sampled.people, reserve.people, reserve.weights)
        found = mean_interval(losses, sample.weights, auxiliary, everyone, lambda mean: mean.interval(z), *design)
        return found.through(lambda cost: min(max(cost, 0), costs.max())) if found.known else unknown

    def _widened(self, share: PPIProportion | None, z: float = Z) -> Interval:
        return UNKNOWN_SHARE if share is None else share.interval(z * self.evidence.label_inflation)

    def compared(self) -> dict[str, list[tuple[str, Callable[..., Interval]]]]:
        """For each measure between groups, what it compares: in words, and as functions of a group and z."""
        found = {name: list(map(self._rate, each.rates)) for name, each in self._disparities.items()}
        if self.good is not None:
            found["predictive_parity_gap"] = [("precision", partial(self.precision, self.good))]
        return found | {"accuracy_gap": [("accuracy", self.accuracy)]}

    def _rate(self, rate: GroupRate) -> tuple[str, Callable[..., Interval]]:
        classes, (given, true) = self.evidence.task.classes, rate
        if true is None:
            return f"the share given {classes[given]!r}", partial(self.selection, given)
        return f"the share of true {classes[true]!r} given {classes[given]!r}", partial(
            self.error_rate, true, True, given
        )

    def gap(self, name: str, groups: Sequence[Members]) -> Interval:
        """One of the measures of :meth:`compared`, between these groups."""
        figures = [each_group(groups, figure) for _, figure in self.compared()[name]]
        if (disparity := self._disparities.get(name)) is None:
            return widest_gap(figures)
        labelled = {
            true: [g for g in groups if true is None or self._has_labels(true, True, g)]
            for true in {rate.true for rate in disparity.rates}
        }
        if disparity.is_ratio or len(figures) == 1 or all(len(some) == len(groups) for some in labelled.values()):
            is_constrained = self.evidence.is_fitted_to_pool and not disparity.needs_labels
            return worst_disparity(figures, disparity.is_ratio, is_constrained)
        # A group with no label of some class leaves the high end at 1. Then only the confusions that were seen matter,
        # which with many classes are few. With two classes, that of the second stands for both.
        seen = set(zip(self.evidence.sampled.predicted.tolist(), self.evidence.sample.labels.tolist(), strict=True))
        figures = [
            each_group(labelled[rate.true], self._rate(rate)[1])
            for rate in disparity.rates
            if len(labelled[rate.true]) > 1 and (1 if self.n_classes == 2 else rate.given, rate.true) in seen
        ]
        gap = widest_gap(figures) if figures else UNKNOWN_SHARE
        return Interval(gap.value, gap.low, 1)

    def on_pool(self, groups: Sequence[Members]) -> dict[str, float]:
        """The measures between the groups that need no labels, on the pool itself."""
        if len(groups) < 2:
            return {}
        by_code = self._table(self.evidence.on_pool, self.evidence.pool.groups, self.evidence.pool.weights)
        table = np.array([by_code[list(members)].sum(axis=0) for members in groups])
        return {name: each.of(table[None]) for name, each in self._disparities.items() if not each.needs_labels}

    def selection(self, predicted: int, members: Members, z: float = Z) -> Interval:
        """The share of the pool that is given a class, with an interval for new rows. It needs no labels."""
        sums = self._decisions[:, list(members) or slice(None)].sum(axis=1)
        hit, missed = sums[:, predicted], np.delete(sums, predicted, axis=1).sum(axis=1)
        share = weighted_share(hit, missed, self._effect(predicted, members), z * self.evidence.se_inflation)
        return share.allowing_for(self.evidence.optimism_of(predicted, members)).through(
            lambda end: min(max(end, 0), 1)
        )

    @cached_property
    def _decisions(self) -> counts.Table:
        """The sums of the weights, and of their squares, by group and class."""
        rows = self.evidence.out_of_sample
        sums = self._table(rows.predicted, rows.groups, rows.weights).astype(np.float64)
        return np.array(
            [sums, sums if rows.weights is None else self._table(rows.predicted, rows.groups, rows.weights**2)]
        )

    def _effect_on_selection(self, predicted: int, members: Members) -> float:
        out_of_sample = self.evidence.out_of_sample
        if out_of_sample.people is None or not (chosen := out_of_sample.within(members)).any():
            return 1
        hits, (people, weights) = out_of_sample.predicted[chosen] == predicted, out_of_sample.design(chosen)
        return design_effect(hits - np.average(hits, weights=weights), people, weights)

    @allowing_for_corrections
    def accuracy(self, members: Members, z: float = Z) -> Interval:
        return self._interval(members, None, True, None, True, z)[0]

    @allowing_for_corrections
    def precision(self, predicted: int, members: Members, z: float = Z) -> Interval:
        return self._interval(members, predicted, True, predicted, True, z)[0]

    @allowing_for_corrections
    def error_rate(self, true: int, is_true: bool, predicted: int, members: Members, z: float = Z) -> Interval:
        """Among the rows whose label is ``true`` (or is not), the share that is given the class ``predicted``.

        How many rows get each decision is known without labels; these only have to say how many of each qualify.
        """
        if not self._has_labels(true, is_true, members):
            return UNKNOWN_SHARE
        sides = [self._interval(members, predicted, given, true, is_true, z) for given in (True, False)]
        return share_of(*(_amount(*side, z) for side in sides))

    def _has_labels(self, true: int, is_true: bool, members: Members) -> bool:
        seen = self._labels[list(members) or slice(None)].sum(axis=0)
        return bool(seen[true] if is_true else seen.sum() - seen[true])

    def _cost(self, plain: "ClassificationMetrics") -> Interval:
        """The plain model's accuracy less this one's. Only the rows on which they differ count."""
        in_sample, in_reserve = (
            np.asarray(s.plain != s.predicted) for s in (self.evidence.sampled, self.evidence.reserve)
        )
        shares = (figures.share_among(in_sample, in_reserve, None, True) for figures in (plain, self))
        theirs, ours = map(self._widened, shares)
        # One model is right only where the other is wrong, so their errors add up in full.
        value, low, high = theirs.value - ours.value, theirs.low - ours.high, theirs.high - ours.low
        differ = clustered_share(in_reserve, self.evidence.reserve.people, self.evidence.reserve.weights)
        if not differ.value > 0:
            return Interval(differ.value, -differ.high, differ.high)
        if math.isnan(value):
            return Interval(value, -differ.high, differ.high)
        chance = value * differ.width / 2
        down, up = (math.hypot(side * differ.value, chance) for side in (value - low, high - value))
        return Interval(value * differ.value, value * differ.value - down, value * differ.value + up)

    def _interval(self, *which: Any) -> tuple[Interval, float, float]:
        share, rows, effect = self._share(*which[:-1])
        return self._widened(share, which[-1]), rows, effect

    def _share_of(
        self, members: Members, predicted: int | None, given: bool, true: int | None, is_true: bool
    ) -> tuple[PPIProportion | None, float, float]:
        """Of the members ``given`` the class ``predicted`` (or not), the share whose label is ``true`` (or not).

        Returns the proportion, the rows' total weight, and the mean weight of a person.
        ``predicted=None`` takes all the members, and ``true=None`` stands for each row's own prediction.
        """
        in_sample, in_reserve = (
            scored.within(members) & (predicted is None or (scored.predicted == predicted) == given)
            for scored in (self.evidence.sampled, self.evidence.reserve)
        )
        reserve = self.evidence.reserve
        rows = float(np.count_nonzero(in_reserve) if reserve.weights is None else reserve.weights @ in_reserve)
        effect = rows_a_person(*reserve.design(in_reserve if rows else slice(None)))
        return self.share_among(in_sample, in_reserve, true, is_true), rows, effect

    def share_among(self, in_sample: Mask, in_reserve: Mask, true: int | None, is_true: bool) -> PPIProportion | None:
        evidence, sample = self.evidence, self.evidence.sample
        if not evidence.stands_for(in_sample):
            return None

        def auxiliary(scored: Predictions, chosen: Mask) -> Floats:
            chances = self._chances(scored)[chosen, scored.predicted[chosen] if true is None else true]
            return chances if is_true else 1 - chances

        events = (sample.labels == (evidence.sampled.predicted if true is None else true)) == is_true
        events = np.where(sample.answered, events, np.nan)[in_sample]
        return PPIProportion(
            events,
            sample.weights[in_sample],
            auxiliary(evidence.sampled, in_sample),
            auxiliary(evidence.reserve, in_reserve),
            among(evidence.sampled.people, in_sample),
            *evidence.reserve.design(in_reserve),
        )

    def _chances_of(self, scored: Predictions) -> Floats:
        if scored.auxiliary is None:
            return np.full((len(scored.rows), self.n_classes), 1 / self.n_classes)
        return temperature_scale(scored.auxiliary, self._power)

    def _table(self, predicted: NDArray[Any], groups: NDArray[np.int16], weights: Floats | None = None) -> counts.Table:
        """Counts, or total weights, by group and class; the last row holds those of no group."""
        n_groups = self.evidence.pool.n_groups
        return np.roll(counts.decision_table(predicted, groups + 1, n_groups + 1, self.n_classes, weights), -1, axis=0)


def _amount(share: Interval, rows: float, effect: float, z: float) -> Interval:
    """A share of so many rows. Their number is a matter of chance too, by Poisson's score interval."""
    fewer, more = (effect * (z * math.sqrt(rows / effect + z**2 / 4) + side * z**2 / 2) for side in (-1, 1))
    least, most = share.worst_case_low * rows, share.worst_case_high * rows
    low = least - math.hypot((share.worst_case_low - share.low) * rows, share.worst_case_low * fewer)
    high = most + math.hypot((share.high - share.worst_case_high) * rows, (share.worst_case_high if rows else 1) * more)
    return Interval(share.value * rows if rows else 0, max(low, 0), high, least, most)
