"""From held-out labels: do the intervals cover, are they narrower than the textbook's, and are verdicts right?"""

import time
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from audit_campaigns import intervals_of, populations
from harness import arguments, publish, table, verdict

import fairpick as fp
from fairpick.audit.result import judge
from fairpick.estimation.intervals import Interval, Z, t_quantile, widest_gap, wilson
from fairpick.metrics.registry import metric

SIZES = (40, 200)
TEXTBOOK_SAMPLES = 5
COVERAGE_HEADER = ["Table", "Audit labels", "Intervals", "Mean coverage", "Lowest coverage"]
PLANNED = ("accuracy", "demographic_parity_gap", "equal_opportunity_gap", "equalized_odds_gap", "rmse", "unfair_share")
WIDTH_GOALS = {("Adult", "accuracy"): 0.88, ("Adult", "equal_opportunity_gap"): 0.75}


def textbook(population, predicted, rows):
    """Wilson's, Newcombe's and Student's intervals, from a uniform sample."""
    true, predicted, groups = population.codes[rows], predicted[rows], population.everyone.groups[rows]
    if population.task.regression:
        squares = (true - predicted) ** 2
        middle, reach = squares.mean(), t_quantile(Z, len(rows) - 1) * squares.std(ddof=1) / np.sqrt(len(rows))
        return {"rmse": Interval(middle, max(middle - reach, 0), middle + reach).through(np.sqrt)}
    good = population.task.good
    found = [predicted[(groups == code) & (true == good)] == good for code in range(population.everyone.n_groups)]
    return {
        "accuracy": wilson((true == predicted).sum(), len(rows)),
        "equal_opportunity_gap": widest_gap([lambda z: [wilson(hits.sum(), len(hits), z) for hits in found]]),
    }


@dataclass
class Results:
    """Of many campaigns with one size of audit: a list for each interval, each figure's width, and each verdict."""

    covered: dict = field(default_factory=lambda: defaultdict(list))
    beside_textbook: dict = field(default_factory=lambda: defaultdict(list))
    widths: dict = field(default_factory=lambda: defaultdict(list))
    verdicts: dict = field(default_factory=lambda: defaultdict(list))
    rates: list = field(default_factory=list)
    learner: object = None


def measure(population, seeds):
    results = {size: Results() for size in SIZES}
    for seed in seeds:
        rng, truth = np.random.default_rng([seed, 2]), None
        for (size, found), learner in zip(results.items(), population.campaign(seed, SIZES), strict=True):
            audit, found.learner = learner.audit(), learner
            assert audit.counts.labelled + audit.counts.skipped == size
            if truth is None:
                truth, predicted = population.truth(learner), population.predictions(learner.current_fit()[1].predictor)
            for name, interval in intervals_of(audit).items():
                if not np.isnan(truth.get(name, np.nan)):  # pooled groups differ from one pool to the next
                    found.covered[name].append(interval.low - 1e-12 <= truth[name] <= interval.high + 1e-12)
            for name in PLANNED:
                if name in audit and (scale := truth[name] if population.task.regression else 1):
                    found.widths[name].append(audit[name].width / scale)
            found.rates.append(truth.get("accuracy"))
            if audit.limit is None:
                continue
            found.verdicts[audit.verdict].append(truth[audit.limit.metric] <= audit.limit.limit)
            for rows in rng.integers(len(predicted), size=(TEXTBOOK_SAMPLES, size)):
                for name, usual in textbook(population, predicted, rows).items():
                    widths = (audit[name].width, usual.width, truth[name] in usual)
                    found.beside_textbook[type(learner.fairness).__name__, name].append(widths)
    return results


def coverage_line(population, size, found):
    shares, campaigns = {name: np.mean(hits) for name, hits in found.covered.items()}, len(found.rates)
    worst = min(shares, key=shares.get)
    name = metric(worst).title if isinstance(worst, str) else f"{metric(worst[1]).title}, {worst[0]}"
    wrong = found.verdicts["met"].count(False)
    return [
        population.name,
        size,
        len(shares),
        f"{np.mean(list(shares.values())):.1%}",
        f"{shares[worst]:.1%} ({name})",
        verdict(shares[worst] >= 0.92),
        f"{wrong / campaigns:.1%} ({wrong} of {len(found.verdicts['met'])} said)",
        verdict(wrong <= 0.05 * campaigns) if found.verdicts["met"] else "untested",
    ]


def width_lines(population, size, found):
    for (target, name), widths in found.beside_textbook.items():
        ours, usual, usual_coverage = np.mean(widths, axis=0)
        goal = WIDTH_GOALS.get((population.name.partition(",")[0], name), 1.05)
        shown = [metric(name).format(ours), f"{metric(name).format(usual)} ({usual_coverage:.0%})"]
        ratio = [f"{ours / usual:.3f}×", f"{goal}×", verdict(ours / usual <= goal)]
        yield [population.name, target, size, metric(name).title, *shown, *ratio]


def plan_lines(population, size, found):
    """The plan's widths, with no guesses and with right ones, beside the mean of those that came."""
    budget = population.training_labels + size
    guesses = {}
    if not population.task.regression:
        guesses = {"accuracy": np.mean(found.rates), "good_share": np.mean(population.codes == population.task.good)}
    blind, informed = (fp.plan(found.learner, budget=budget, audit_share=size / budget, **g) for g in ({}, guesses))
    for name, widths in found.widths.items():
        if size == SIZES[0] or blind[name].labels_needed != 0:
            numbers = (blind[name].width, informed[name].width, np.mean(widths), blind[name].width_if_hard)
            labels = size if blind[name].labels_needed != 0 else "none needed"
            yield [population.name, labels, metric(name).title, *(f"{number:.3f}" for number in numbers)]


def power_lines(adult, seeds):
    """Verdicts against a parity gap of 0.05, each time on a new pool with a new plain model."""
    women, good, said, gaps = adult.everyone.groups == 0, adult.task.good, defaultdict(list), defaultdict(list)
    [limit] = fp.DemographicParity(max_gap=0.05).bounds()
    for seed in seeds:
        learner = next(adult.campaign(seed, (0,)))
        learner.fairness = None
        chances = adult.everyone.apply(learner.current_fit()[0].probabilities)[:, good]
        plain = chances > 0.5
        cut = np.quantile(chances[women], min(1 - (plain[~women].mean() - 0.02), 1))
        adjusted = np.where(women, chances > cut, plain)
        members, pool = adult.draw_pool(seed)
        predictions = np.array(adult.task.classes)[np.where(adjusted[members], good, 1 - good)]
        auditor = fp.Auditor(pool, predictions=predictions, **adult.settings, fairness=None)
        for wanted, accepted, audited in (("met", adjusted, auditor), ("missed", plain, learner)):
            said[wanted].append(judge(limit, audited.audit()[limit.metric]) == wanted)
            gaps[wanted].append(abs(accepted[women].mean() - accepted[~women].mean()))
    for name, wanted in (("With a threshold for each sex", "met"), ("Plain", "missed")):
        share, goal = np.mean(said[wanted]), f'"{wanted}" at least 80% of the time'
        yield [name, f"{np.mean(gaps[wanted]):.3f}", goal, f"{share:.1%}", verdict(share >= 0.8)]


def main():
    options = arguments(__doc__, needs_data=True, campaigns=500, first_seed=0, strategy="uncertainty")
    seeds = range(options.first_seed, options.first_seed + options.campaigns)
    usual, lines = populations(options.data_dir), defaultdict(list)
    for population in usual:
        if not population.task.regression:
            population.options["strategy"] = options.strategy
        for size, found in measure(population, seeds).items():
            lines["coverage"].append(coverage_line(population, size, found))
            lines["widths"].extend(width_lines(population, size, found))
            lines["plan"].extend(plan_lines(population, size, found))
        print(f"{population.name}: done after {time.process_time():.0f} s of CPU", flush=True)
    widths = ["Table", "Target", "Audit labels", "Figure", "Width", "Textbook (its coverage)", "Ratio", "Goal", ""]
    plan = ["Table", "Audit labels", "Figure", "Planned", "Planned with right guesses", "Real", "Planned if hard"]
    parts = [
        f"Coverage and wrong verdicts, over {len(seeds)} campaigns a line (`{options.strategy}` for classes):",
        table([*COVERAGE_HEADER, "At least 92%", 'Wrongly "met"', "At most 5%"], lines["coverage"]),
        "Mean widths, beside the textbook interval from a uniform sample of the same size:",
        table(widths, lines["widths"]),
        "Verdicts on Adult against a parity gap of 0.05:",
        table(["Model", "Mean true gap", "Goal", "Measured", ""], power_lines(usual[0], seeds)),
        "The plan's widths beside the real mean. For regression they are shares of the figure:",
        table(plan, lines["plan"]),
    ]
    publish("audit_holdout", "\n\n".join(part.rstrip() for part in parts))


if __name__ == "__main__":
    main()
