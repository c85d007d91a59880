"""Do the audit's intervals cover the truth, are they narrower than the textbook's, and are its verdicts right?"""

import time
from collections import defaultdict

import numpy as np
from audit_campaigns import intervals_of, populations
from harness import arguments, publish, table, verdict

import fairpick as fp
from fairpick.audit import wording
from fairpick.audit.intervals import Interval, Z, student, widest_gap, wilson

SIZES = (40, 200)
TEXTBOOK_SAMPLES = 5
WIDTH_GOALS = {("Adult", "accuracy"): 0.88, ("Adult", "equal_opportunity_gap"): 0.75}


def textbook(population, predicted, rows):
    """Wilson's, Newcombe's and Student's intervals, from a uniform sample."""
    true, predicted, groups = population.codes[rows], predicted[rows], population.everyone.groups[rows]
    if population.task.regression:
        squares = (true - predicted) ** 2
        middle, reach = squares.mean(), student(Z, len(rows) - 1) * squares.std(ddof=1) / np.sqrt(len(rows))
        return {"rmse": Interval(middle, max(middle - reach, 0), middle + reach).through(np.sqrt)}
    good = population.task.good
    found = [predicted[(groups == code) & (true == good)] == good for code in range(population.everyone.n_groups)]
    return {
        "accuracy": wilson((true == predicted).sum(), len(rows)),
        "equal_opportunity_gap": widest_gap([lambda z: [wilson(hits.sum(), len(hits), z) for hits in found]]),
    }


def measure(population, seeds):
    """By audit size: whether each interval covered, widths beside the textbook's, and the verdicts."""
    covered, widths, verdicts = ({size: defaultdict(list) for size in SIZES} for _ in range(3))
    for seed in seeds:
        rng, truth = np.random.default_rng([seed, 2]), None
        for size, learner in zip(SIZES, population.campaign(seed, SIZES), strict=True):
            audit = learner.audit()
            assert audit.counts.labelled == size
            if truth is None:
                truth, predicted = population.truth(learner), population.predictions(learner.enforced().predictor)
            for name, interval in intervals_of(audit).items():
                if not np.isnan(truth[name]):
                    covered[size][name].append(interval.low - 1e-12 <= truth[name] <= interval.high + 1e-12)
            for rows in rng.integers(len(predicted), size=(TEXTBOOK_SAMPLES, size)):
                for name, usual in textbook(population, predicted, rows).items():
                    widths[size][learner.fairness.name, name].append(
                        (audit[name].width, usual.width, truth[name] in usual)
                    )
            verdicts[size][audit.verdict].append(truth[audit.limit.measure] <= audit.limit.bound)
    return covered, widths, verdicts


def coverage_line(population, size, covered, verdicts, campaigns):
    shares = {name: np.mean(hits) for name, hits in covered.items()}
    worst = min(shares, key=shares.get)
    name = wording.title(worst) if isinstance(worst, str) else f"{wording.title(worst[1])}, {worst[0]}"
    wrong = verdicts["met"].count(False)
    return [
        population.name,
        size,
        len(shares),
        f"{np.mean(list(shares.values())):.1%}",
        f"{shares[worst]:.1%} ({name})",
        verdict(shares[worst] >= 0.92),
        f"{wrong / campaigns:.1%} ({wrong} of {len(verdicts['met'])} said)",
        verdict(wrong <= 0.05 * campaigns),
    ]


def width_lines(population, size, widths):
    for (target, name), found in widths.items():
        ours, usual, usual_coverage = np.mean(found, axis=0)
        goal = WIDTH_GOALS.get((population.name, name), 1.05)
        yield [
            population.name,
            target,
            size,
            wording.title(name),
            wording.number(name, ours),
            f"{wording.number(name, usual)} ({usual_coverage:.0%})",
            f"{ours / usual:.2f}×",
            f"{goal}×",
            verdict(ours / usual <= goal),
        ]


def power_lines(adult, seeds):
    """Verdicts on two fixed models against a target of 0.05, each time on a new pool."""
    learner = next(adult.campaign(seeds[0], SIZES[:1]))
    chances = adult.everyone.apply(learner.training().model.probabilities)[:, adult.task.good]
    women = adult.everyone.groups == 0
    plain = chances > 0.5
    adjusted = np.where(women, chances > np.quantile(chances[women], 1 - (plain[~women].mean() - 0.02)), plain)
    for name, accepted, wanted in (("Thresholds set by sex", adjusted, "met"), ("Plain", plain, "missed")):
        said = []
        for seed in seeds:
            members, pool = adult.draw_pool(seed)
            predictions = np.array(adult.task.classes)[
                np.where(accepted[members], adult.task.good, 1 - adult.task.good)
            ]
            auditor = fp.Auditor(pool, predictions=predictions, **adult.settings, fairness=fp.DemographicParity())
            said.append(auditor.audit().verdict == wanted)
        gap = abs(accepted[women].mean() - accepted[~women].mean())
        yield [
            name,
            f"{gap:.3f}",
            f'"{wanted}" at least 80% of the time',
            f"{np.mean(said):.1%}",
            verdict(np.mean(said) >= 0.8),
        ]


def main():
    options = arguments(__doc__, campaigns=500, first_seed=0)
    seeds = range(options.first_seed, options.first_seed + options.campaigns)
    everyone, coverage, width = populations(options.data_dir), [], []
    for population in everyone:
        covered, widths, verdicts = measure(population, seeds)
        for size in SIZES:
            coverage.append(coverage_line(population, size, covered[size], verdicts[size], len(seeds)))
            width.extend(width_lines(population, size, widths[size]))
        print(f"{population.name}: done after {time.process_time():.0f} s of CPU", flush=True)
    coverage_header = ["Table", "Audit labels", "Intervals", "Mean coverage", "Lowest coverage", "At least 92%"]
    width_header = [
        "Table",
        "Target",
        "Audit labels",
        "Figure",
        "Width",
        "Textbook (its coverage)",
        "Ratio",
        "Goal",
        "",
    ]
    parts = [
        f"Coverage and wrong verdicts, over {len(seeds)} campaigns a line:",
        table([*coverage_header, 'Wrongly "met"', "At most 5%"], coverage),
        "Mean widths, beside the textbook interval from a uniform sample of the same size:",
        table(width_header, width),
        "Verdicts on Adult against a parity gap of 0.05:",
        table(["Model", "True gap", "Goal", "Measured", ""], power_lines(everyone[0], seeds)),
    ]
    publish("audit_coverage", "\n\n".join(part.rstrip() for part in parts))


if __name__ == "__main__":
    main()
