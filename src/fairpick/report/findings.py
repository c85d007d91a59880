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
from fairpick.simulation.config import CONSTANT, CONSTRAINED, EVERY_LABEL, PLAIN
from fairpick.simulation.results import Estimate, Simulation
from fairpick.simulation.scoring import SMALL_GROUPS, column_of, count_groups
from fairpick.targets.base import bounds_of, disparities_of
from fairpick.targets.partition import partition

_MOSTLY = 0.8  # of the trials; a judgement, the same as the power that a study usually asks for
_SUSPICIOUS_ACCURACY, _SUSPICIOUS_ERROR = 0.995, 0.01  # judgements: honest tables seldom do so well
_MOST_NAMED = 8  # a judgement: more names would bury the sentence


@dataclass(frozen=True)
class Findings:
    """Describes the recommended strategy's results at the full budget."""

    simulation: Simulation

    @property
    def default(self) -> str:
        """The strategy to beat. It is fixed beforehand, because the best of many owes some of its lead to luck."""
        names = self.simulation.strategies
        return "auto" if "auto" in names else next((name for name in names if name != "random"), names[0])

    @cached_property
    def recommended(self) -> str:
        """The default, unless a strategy that meets the target as often beats it in a t-test (Bonferroni-corrected)."""
        simulation, rivals = self.simulation, [name for name in self.simulation.strategies if name != self.default]

        def is_ahead(name: str) -> bool:
            gain = self.gain(name, self.default)
            if not gain.low > 0 or (self.bound and simulation.difference("target_met", name, self.default).mean < 0):
                return False
            usual, strict = stdtrit(gain.trials - 1, [0.975, 1 - 0.025 / len(rivals)])
            return gain.mean > (gain.mean - gain.low) * strict / usual

        return max(filter(is_ahead, rivals), key=lambda n: self.gain(n, self.default).mean, default=self.default)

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
        return metric(measure).format_mean(self.simulation.estimate(measure, strategy or self.recommended, model).mean)

    def times_met(self, strategy: str, labels: int | None = None) -> str:
        met = self.simulation.values("target_met", strategy, labels=labels)
        return UNDEFINED if np.isnan(met).all() else f"{int(np.nansum(met))} of {np.count_nonzero(~np.isnan(met))}"

    @property
    def tone(self) -> str:
        """Whether the outcome is good, bad or unsure; empty where there is no target to judge by."""
        if not self.bound:
            return ""
        share = self.simulation.estimate("target_met", self.recommended).mean
        is_clear = not (self._is_weak() or self._is_nearly_constant() or self.simulation.small_groups)
        return "bad" if share < 0.5 else "good" if share >= _MOSTLY and is_clear else "unsure"

    def headline(self) -> str:
        opening = f"With {self.simulation.design.budget:,} labels picked by {self.recommended}, "
        if not self.simulation.estimate(self.quality, self.recommended).trials:
            return f"{opening}no trial gave a model{' that meets the target' * bool(self.bound)}."
        quality = f"{metric(self.quality).in_text} on new rows was {self.mean(self.quality)}"
        if not self.bound:
            return f"{opening}{quality}."
        if not self.simulation.estimate("target_met", self.recommended).trials:
            return f"{opening}{quality}, but the test rows are too few to tell whether the target held."
        among = " for the larger groups" * bool(self.simulation.small_groups)
        return f"{opening}{quality}, and the target held{among} in {self.times_met(self.recommended)} trials."

    def caveats(self) -> list[str]:
        """The sentences without which the headline would mislead."""
        return list(filter(None, [self._problems(), self._coverage(), self._doubts()]))

    def details(self) -> list[str]:
        """The other findings, most important first."""
        parts = [self._target, self._baselines]
        if self.simulation.estimate(self.quality, self.recommended).trials:
            parts = [self._rule, self._target, self._cost, self._other_bounds, self._noise, self._baselines]
            parts += [self._against_random, self._why_recommended, self._side_effects, self._stops]
        return [sentence for part in (self._answers, *parts) if (sentence := part())]

    def sentences(self) -> list[str]:
        return self.caveats() + self.details()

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
        constrained, plain = (self.simulation.values(measure, self.recommended, m) for m in (CONSTRAINED, PLAIN))
        return Estimate.of(constrained - plain)

    def _is_weak(self) -> bool:
        gain = self.gain(self.recommended, CONSTANT)
        return gain.mean <= 0 or gain.low <= 0

    def _is_nearly_constant(self) -> bool:
        task = self.simulation.table.task
        return not task.regression and self.decision.threshold(task).is_nearly_constant(self._commonest_share())

    def _commonest_share(self) -> float:
        return self.simulation.estimate("commonest_share", self.recommended).mean

    def _cost(self) -> str:
        if not self.unfairness:
            return ""
        title, plain = metric(self.unfairness).in_text, self.mean(self.unfairness, model=PLAIN)
        if not self.simulation.estimate(self.unfairness, self.recommended).trials:
            return f"The {title} is undefined: no two groups have test rows of the kind that it compares."
        if not self.bound:
            return f"Its {title} was {plain}. No fairness target was set, so nothing limited it."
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
        share = percent(self.simulation.estimate("selected_share", self.recommended).mean)
        return (
            f"The decision rule is “{rule.describe()}”. It selected {share} of new rows, with a precision of "
            f"{self.mean('precision')} and a recall of {self.mean('recall')}."
        )

    def _target(self) -> str:
        target = self.simulation.design.fairness
        return "" if target is None else f"The target is {target.describe()}."

    def _coverage(self) -> str:
        simulation = self.simulation
        if not simulation.small_groups:
            return ""
        names = f"Too small to judge in at least one trial: {listed(simulation.small_groups, _MOST_NAMED)}."
        if SMALL_GROUPS not in simulation.measures:
            return names
        total = count_groups(simulation.table.whole, simulation.design.fairness)
        compared = total - simulation.values(SMALL_GROUPS, CONSTANT)
        span = " to ".join(dict.fromkeys(f"{n:.0f}" for n in (compared.min(), compared.max())))
        return f"The target and the gaps compare only {span} of the {total} groups. {names}"

    def _noise(self) -> str:
        """With few test rows even a perfectly fair model shows a gap, which must not be blamed on the model."""
        if not self.bound or not (disparity := self._disparities.get(metric(self.bound[0]).key)) or disparity.is_ratio:
            return ""
        is_often_missed = self.simulation.estimate("target_met", self.recommended).mean < _MOSTLY
        margin = gap_noise(self.simulation, disparity, self.recommended)
        if not (is_often_missed and margin >= self.bound[1] / 2):
            return ""
        return f"The test rows measure the gap only to about ±{margin:.2f}, so some misses may be due to chance."

    def _baselines(self) -> str:
        simulation, design = self.simulation, self.simulation.design
        text = f"For comparison, {self.aim.rival_phrase} gives {self.mean(self.quality, CONSTANT)}"
        if design.every_label and simulation.estimate(self.quality, EVERY_LABEL).trials:
            rows, under = design.sizes(len(simulation.table))[0], " under the same target" * bool(design.fairness)
            text += f", and all {rows:,} labels{under} give {self.mean(self.quality, EVERY_LABEL)}"
        return f"{text}."

    def _doubts(self) -> str:
        text = ""
        if self._is_weak():
            verdict = "worse" if self.gain(self.recommended, CONSTANT).high < 0 else "not clearly better"
            text += f" The model is {verdict} than {self.aim.rival_phrase}."
        if self._is_nearly_constant():
            text += f" The model gives {percent(self._commonest_share())} of rows the same answer."
        if self.simulation.design.every_label and self._is_too_good():
            text += " With every label the plain model is almost perfect: check that no column gives the label away."
        return text.strip()

    def _is_too_good(self) -> bool:
        main = self.simulation.table.task.main_metric
        best, blind = (self.simulation.estimate(main, name, PLAIN).mean for name in (EVERY_LABEL, CONSTANT))
        return best >= _SUSPICIOUS_ACCURACY > blind if main == "accuracy" else best < _SUSPICIOUS_ERROR * blind

    def _answers(self) -> str:
        if (question := (simulation := self.simulation).design.question) is None:
            return ""
        sentences = [f"The question was {question.describe()}."]
        for name in simulation.strategies:
            error, width, covered = (
                simulation.estimate(f"answer_{each}", name) for each in ("error", "width", "covered")
            )
            sentences.append(
                f"Under {name}, the answer was off by {number(error.mean, None, digits=2)} on average. Its "
                f"interval was {number(width.mean, None, digits=2)} wide, and held the truth in "
                f"{percent(covered.mean, 0)} of the trials."
                if error.trials
                else f"Under {name}, too few rows were drawn at random to answer it."
            )
        return " ".join(sentences)

    def _against_random(self) -> str:
        simulation, name = self.simulation, self.recommended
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

    def _why_recommended(self) -> str:
        if (best := self.recommended) != self.default:
            lead = self._amount(self.gain(best, self.default))
            return f"The strategy {best} is recommended, because it beat {self.default} by {lead}."
        others = set(self.simulation.strategies) - {best, "random"}
        is_compared = any(self.gain(name, best).trials > 1 for name in others)
        as_fair = " that met the target as often" * bool(self.bound)
        return f"No other strategy{as_fair} was clearly better than {best}." if is_compared else ""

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
    """The approximate 95% margin of error of a gap between the two judged groups with the fewest test rows."""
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
