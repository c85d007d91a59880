"""A simulation's findings in plain words and as a short table, for the page and the terminal alike."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import stdtrit

from fairpick.formatting import UNDEFINED, listed, number, percent
from fairpick.metrics.counts import decision_table
from fairpick.metrics.disparities import Disparity
from fairpick.metrics.registry import metric
from fairpick.models.decision.aims import Aim
from fairpick.models.decision.rules import DecisionRule, rule_or_default
from fairpick.simulation.by_group import SMALL_GROUPS
from fairpick.simulation.config import CONSTANT, CONSTRAINED, EVERY_LABEL, PLAIN
from fairpick.simulation.results import Estimate, Simulation
from fairpick.simulation.scoring import column_of
from fairpick.targets.base import bounds_of, disparities_of
from fairpick.targets.partition import partition

_MOSTLY = 0.8
_SUSPICIOUS_ACCURACY, _SUSPICIOUS_ERROR = 0.995, 0.01
_MOST_NAMED = 8


@dataclass(frozen=True)
class Findings:
    """Reads a simulation at its whole budget."""

    simulation: Simulation

    @property
    def featured(self) -> str:
        """The strategy that the summary follows. It is fixed beforehand: the best of many is flattered by luck."""
        names = self.simulation.strategies
        return "auto" if "auto" in names else next((name for name in names if name != "random"), names[0])

    @cached_property
    def recommended(self) -> str:
        """The featured strategy, unless one that meets the target as often beats it, by Bonferroni's t-test."""
        simulation, rivals = self.simulation, [name for name in self.simulation.strategies if name != self.featured]

        def is_ahead(name: str) -> bool:
            gain = self.gain(name, self.featured)
            if not gain.low > 0 or (self.bound and simulation.difference("target_met", name, self.featured).mean < 0):
                return False
            usual, strict = stdtrit(gain.trials - 1, [0.975, 1 - 0.025 / len(rivals)])
            return gain.mean > (gain.mean - gain.low) * strict / usual

        return max(filter(is_ahead, rivals), key=lambda n: self.gain(n, self.featured).mean, default=self.featured)

    @property
    def decision(self) -> DecisionRule:
        return rule_or_default(self.simulation.design.decision)

    @property
    def aim(self) -> Aim:
        return self.decision.aim(self.simulation.table.task)

    @property
    def quality(self) -> str:
        """The measure that the decision rule aims at."""
        return self.aim.metric

    @property
    def bounds(self) -> list[tuple[str, float]]:
        """Each column of the results that a target limits, and the limit."""
        pool = self.simulation.table.whole
        return [(column_of(each, pool), each.limit) for each in bounds_of(self.simulation.design.fairness)]

    @property
    def _disparities(self) -> dict[str, Disparity]:
        return disparities_of(self.simulation.design.fairness, self.simulation.table.task)

    @property
    def bound(self) -> tuple[str, float] | None:
        return next(iter(self.bounds), None)

    @property
    def unfairness(self) -> str | None:
        """The measure that the target limits or, without a target, the usual one."""
        return self.bound[0] if self.bound else "parity_gap" if "parity_gap" in self.simulation.measures else None

    @property
    def key_measures(self) -> list[str]:
        return list(dict.fromkeys([self.quality, *filter(None, [self.unfairness]), *dict(self.bounds)]))

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys([PLAIN, self.simulation.final_model]))

    @property
    def rows(self) -> list[str]:
        """The strategies, and then the baselines."""
        return [*self.simulation.strategies, *[EVERY_LABEL] * self.simulation.design.every_label, CONSTANT]

    def name(self, strategy: str) -> str:
        return self.aim.rival_label if strategy == CONSTANT else strategy

    def mean(self, measure: str, strategy: str | None = None, model: str | None = None) -> str:
        return metric(measure).format_mean(self.simulation.estimate(measure, strategy or self.featured, model).mean)

    def times_met(self, strategy: str, labels: int | None = None) -> str:
        met = self.simulation.values("target_met", strategy, labels=labels)
        return UNDEFINED if np.isnan(met).all() else f"{int(np.nansum(met))} of {np.count_nonzero(~np.isnan(met))}"

    @property
    def tone(self) -> str:
        """Whether the outcome is good, bad or unsure; empty where there is no target to judge by."""
        if not self.bound:
            return ""
        share = self.simulation.estimate("target_met", self.featured).mean
        is_clear = not (self._is_weak() or self._is_nearly_constant() or self.simulation.small_groups)
        return "bad" if share < 0.5 else "good" if share >= _MOSTLY and is_clear else "unsure"

    def headline(self) -> str:
        opening = f"With {self.simulation.design.budget:,} labels picked by {self.featured}, "
        if not self.simulation.estimate(self.quality, self.featured).trials:
            return f"{opening}no trial gave a model{' that meets the target' * bool(self.bound)}."
        quality = f"{metric(self.quality).in_text} on new rows was {self.mean(self.quality)}"
        if not self.bound:
            return f"{opening}{quality}."
        if not self.simulation.estimate("target_met", self.featured).trials:
            return f"{opening}{quality}, but the test rows are too few to tell whether the target held."
        among = " for the larger groups" * bool(self.simulation.small_groups)
        return f"{opening}{quality}, and the target held{among} in {self.times_met(self.featured)} trials."

    def sentences(self) -> list[str]:
        """What a reader should take away, most important first."""
        parts = [self._problems, self._target, self._scale]
        if self.simulation.estimate(self.quality, self.featured).trials:
            parts = [self._problems, self._rule, self._target, self._cost, self._other_bounds, self._noise]
            parts += [self._scale, self._against_random, self._best, self._side_effects, self._stops]
        return [sentence for part in parts if (sentence := part())]

    def table(self) -> list[list[str]]:
        """The key measures of each strategy and model, under one or two rows of headings."""
        columns = [(measure, model) for model in self.models for measure in self.key_measures]
        if len(self.bounds) > 1:  # too wide for a terminal otherwise, and the sentences give the plain model's gaps
            columns = [(measure, model) for measure, model in columns if model != PLAIN or measure == self.quality]
        rows = [["", *(model for _, model in columns), *["target"] * bool(self.bound)]] * (len(self.models) > 1)
        rows.append(["strategy", *(metric(measure).in_text for measure, _ in columns), *["met"] * bool(self.bound)])
        for name in self.rows:
            met = [self.times_met(name)] if self.bound else []
            rows.append([self.name(name), *(self.mean(measure, name, model) for measure, model in columns), *met])
        return rows

    def gain(self, strategy: str, other: str) -> Estimate:
        """By how much ``strategy`` is better than ``other`` in quality, on paired splits."""
        pair = (strategy, other) if metric(self.quality).higher_is_better else (other, strategy)
        return self.simulation.difference(self.quality, *pair)

    def _amount(self, change: Estimate) -> str:
        """The size of a change in quality, with its interval."""
        sign = -1 if change.mean < 0 else 1
        is_share = metric(self.quality).unit == "proportion"
        mean, low, high = (
            number(100 * value, 1) if is_share else number(value, None)
            for value in (sign * change.mean, *sorted([sign * change.low, sign * change.high]))
        )
        interval = "" if math.isnan(change.low) else f" (95% interval {low} to {high})"
        return f"{mean} {'points of' if is_share else 'in'} {metric(self.quality).in_text}{interval}"

    def _effect_of_target(self, measure: str) -> Estimate:
        constrained, plain = (self.simulation.values(measure, self.featured, m) for m in (CONSTRAINED, PLAIN))
        return Estimate.of(constrained - plain)

    def _is_weak(self) -> bool:
        gain = self.gain(self.featured, CONSTANT)
        return gain.mean <= 0 or gain.low <= 0

    def _is_nearly_constant(self) -> bool:
        task = self.simulation.table.task
        return not task.regression and self.decision.threshold(task).is_nearly_constant(self._commonest_share())

    def _commonest_share(self) -> float:
        return self.simulation.estimate("commonest_share", self.featured).mean

    def _cost(self) -> str:
        if not self.unfairness:
            return ""
        title, plain = metric(self.unfairness).in_text, self.mean(self.unfairness, model=PLAIN)
        if not self.simulation.estimate(self.unfairness, self.featured).trials:
            return f"The {title} is undefined: no two groups have test rows of the kind that it compares."
        if not self.bound:
            return f"Its {title} was {plain}. No target was set, so nothing held that in check."
        limit = metric(self.bound[0]).format_mean(self.bound[1])
        change = self._effect_of_target(self.quality)
        if change.mean == 0 and self._effect_of_target(self.unfairness).mean == 0:
            return f"The target changed nothing: the plain model's {title} was {plain}, against a limit of {limit}."
        is_worse = change.mean == 0 or (change.mean < 0) == metric(self.quality).higher_is_better
        return (
            f"The target moved the {title} from {plain} to {self.mean(self.unfairness)}, against a limit of {limit}. "
            f"The constrained model was {'behind' if is_worse else 'ahead of'} the plain one by {self._amount(change)}."
        )

    def _other_bounds(self) -> str:
        return " ".join(
            f"The {metric(name).in_text} went from {self.mean(name, model=PLAIN)} to {self.mean(name)}, "
            f"against a limit of {metric(name).format_mean(limit)}."
            for name, limit in self.bounds[1:]
        )

    def _rule(self) -> str:
        if (rule := self.simulation.design.decision) is None:
            return ""
        return (
            f"The decision rule: {rule.describe()}. It selected {self.mean_share('selected_share')} of new rows, with "
            f"a precision of {self.mean_share('precision')} and a recall of {self.mean_share('recall')}."
        )

    def mean_share(self, measure: str) -> str:
        return percent(self.simulation.estimate(measure, self.featured).mean, 1)

    def _target(self) -> str:
        target, small = self.simulation.design.fairness, self.simulation.small_groups
        if target is None:
            return ""
        text, names = f"The target: {target.describe()}.", listed(small, _MOST_NAMED)
        if not small:
            return text
        if SMALL_GROUPS in self.simulation.measures:
            counts = self.simulation.values(SMALL_GROUPS, CONSTANT)
            fewest, most = int(counts.min()), int(counts.max())
            if fewest == len(small):
                return f"{text} Too small to judge in every trial, so left out of it and of the gaps: {names}."
            text += (
                f" Each trial left out {f'{fewest} to ' * (fewest < most)}{most} of the groups as too small to judge."
            )
        return f"{text} Left out of it and of the gaps in at least one trial: {names}."

    def _noise(self) -> str:
        """With few test rows even a perfectly fair model shows a gap, which must not be blamed on the model."""
        if not self.bound or not (disparity := self._disparities.get(metric(self.bound[0]).key)) or disparity.is_ratio:
            return ""
        is_often_missed = self.simulation.estimate("target_met", self.featured).mean < _MOSTLY
        margin = gap_noise(self.simulation, disparity, self.featured)
        if not (is_often_missed and margin >= self.bound[1] / 2):
            return ""
        return f"So few test rows measure the gap only to about ±{margin:.2f}: some misses may be that noise alone."

    def _scale(self) -> str:
        simulation, design = self.simulation, self.simulation.design
        text = f"For scale, {self.aim.rival_phrase} gives {self.mean(self.quality, CONSTANT)}"
        if design.every_label and simulation.estimate(self.quality, EVERY_LABEL).trials:
            rows, under = design.sizes(len(simulation.table))[0], " under the same target" * bool(design.fairness)
            text += f", and all {rows:,} labels{under} give {self.mean(self.quality, EVERY_LABEL)}"
        text += "."
        if self._is_weak():
            verdict = "worse" if self.gain(self.featured, CONSTANT).high < 0 else "not clearly better"
            text += f" So this model is {verdict} than a constant."
        if self._is_nearly_constant():
            text += f" It gives {percent(self._commonest_share())} of rows the same answer."
        if design.every_label and self._is_too_good():
            text += " With every label the plain model is almost perfect: check that no column gives the label away."
        return text

    def _is_too_good(self) -> bool:
        main = self.simulation.table.task.main_metric
        best, blind = (self.simulation.estimate(main, name, PLAIN).mean for name in (EVERY_LABEL, CONSTANT))
        return best >= _SUSPICIOUS_ACCURACY > blind if main == "accuracy" else best < _SUSPICIOUS_ERROR * blind

    def _against_random(self) -> str:
        simulation, name = self.simulation, self.featured
        if "random" not in simulation.strategies or name == "random" or not (gain := self.gain(name, "random")).trials:
            return ""
        if gain.mean == 0:
            return f"Labelling at random did just as well as {name}."
        text = (
            f"Against labelling at random, {name} was {'better' if gain.mean >= 0 else 'worse'} by {self._amount(gain)}"
        )
        if not (gain.low > 0 or gain.high < 0):
            return f"{text}, which could be chance."
        sign = 1 if metric(self.quality).higher_is_better else -1
        goal, enough = simulation.estimate(self.quality, "random").mean, None
        for labels in reversed(simulation.checkpoints[:-1]):
            reached = simulation.estimate(self.quality, name, labels=labels)
            if gain.mean < 0 or reached.trials < gain.trials or sign * (reached.mean - goal) < 0:
                break
            enough = labels
        budget = simulation.design.budget
        return f"{text}." + (f" With {enough:,} labels it did as well as random with {budget:,}." if enough else "")

    def _best(self) -> str:
        """The same choice as the report recommends."""
        if (best := self.recommended) != self.featured:
            return f"The strategy {best} beat {self.featured} by {self._amount(self.gain(best, self.featured))}."
        others = set(self.simulation.strategies) - {self.featured, "random"}
        is_compared = any(self.gain(name, self.featured).trials > 1 for name in others)
        as_fair = " that met the target as often" * bool(self.bound)
        return f"No other strategy{as_fair} was clearly better than {self.featured}." if is_compared else ""

    def _side_effects(self) -> str:
        gaps = [metric(name).column for name, each in self._disparities.items() if not each.is_ratio]
        measures = [name for name in gaps if name in self.simulation.measures and self.bound]
        worse = [
            f"the {metric(name).in_text} rose from {self.mean(name, model=PLAIN)} to {self.mean(name)}"
            for name in measures
            if name not in dict(self.bounds) and self._effect_of_target(name).low > 0
        ]
        return f"Meeting one measure can worsen another: {', and '.join(worse)}." if worse else ""

    def _stops(self) -> str:
        budget = self.simulation.design.budget
        used = {name: self.simulation.estimate("labels_used", name).mean for name in self.simulation.strategies}
        early = [f"{name} ({labels:,.0f} on average)" for name, labels in used.items() if labels < budget]
        return f"Some strategies stopped short of {budget:,} labels: {', '.join(early)}." if early else ""

    def _problems(self) -> str:
        simulation = self.simulation
        failed = simulation.results.filter(
            pl.col("problem").is_not_null(),
            pl.col("strategy").is_in(simulation.strategies),
            model=simulation.final_model,
            labels=simulation.design.budget,
        )
        if failed.is_empty():
            return ""
        causes = ", ".join(f"{cause} in {n:,}" for cause, n in failed["problem"].value_counts().sort("problem").rows())
        runs = simulation.design.trials * len(simulation.strategies)
        return (
            f"Of {runs:,} campaigns, {failed.height:,} ended without a model: {causes}. They are left out of the "
            f"means{', and count as missing the target' * bool(self.bound)}. Try more labels or a looser target."
        )


def gap_noise(simulation: Simulation, disparity: Disparity, strategy: str) -> float:
    """Roughly, the 95% margin of a gap between the two judged groups that have fewest test rows behind their rates."""
    table, groups = simulation.table, partition(simulation.table.whole)
    evaluated = [name not in simulation.small_groups for name in groups.names]
    if sum(evaluated) < 2:
        return math.nan
    codes = groups.codes(table.whole.groups)
    counts = decision_table(table.labels, codes, len(evaluated), len(table.task.classes))[evaluated]
    rows = counts * simulation.design.sizes(len(table))[1] / len(table)
    rate = 0.5  # within a true class the rate is not recorded, and a half is the worst case
    if disparity.needs_labels:
        rows = rows[:, [each.true for each in disparity.rates if each.true is not None]]
    else:
        rows, rate = rows.sum(axis=1, keepdims=True), simulation.estimate("commonest_share", strategy).mean
    fewest = np.sort(np.maximum(rows, 1), axis=0)[:2]
    return min(1.96 * math.sqrt(rate * (1 - rate) * (1 / fewest).sum(axis=0).max()), 1)
