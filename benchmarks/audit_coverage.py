"""With every label both training and auditing, do the intervals cover the truth, and how wide are they?

A table is the whole population, and each pool is drawn from it with replacement, so a model's true figures are exact.
A pool is at most 60% of its table's size, and its repeated rows are independent draws.
"""

import warnings
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import polars as pl
from audit_campaigns import Population, intervals_of
from harness import arguments, publish, table, verdict
from joblib import Parallel, delayed

import fairpick as fp
from fairpick.metrics.registry import metric

LABELS, ROUNDS, MOST_ROWS = 300, 5, 5000
RELEASED_WIDTH = 0.196  # of accuracy, from 60 held-out labels of 300
GAPS = (
    "demographic_parity_gap",
    "equal_opportunity_gap",
    "equalized_odds_gap",
    "predictive_parity_gap",
    "accuracy_gap",
)
FIGURES = ("accuracy", "precision", "true_positive_rate", "auc", *GAPS, "calibration_error", "rmse", "mean_gap")


def population_of(path):
    frame = pl.read_csv(path, infer_schema_length=None)
    name = path.name.partition(".")[0]
    classes, good = (None, None) if name.startswith("n_") else ([0, 1], 1)
    dataset = SimpleNamespace(
        name=name, pool=frame.drop("y"), labels=frame["y"], sensitive="group", classes=classes, good_outcome=good
    )
    return Population(dataset, min(MOST_ROWS, int(0.6 * frame.height)), LABELS, [None])


def campaign(population, seed):
    """One campaign's audit and truth, without a target and with one. Every other campaign for classes has a rate."""
    members, pool = population.draw_pool(seed)
    regression, labels = population.task.regression, population.labels
    rule = None if regression or seed % 2 else fp.Rate(float(labels.mean()))
    target = fp.MeanParity(max_gap=0.05 * labels.std()) if regression else fp.DemographicParity(max_gap=0.05)
    learner = fp.ActiveLearner(pool, **population.settings, fairness=None, decision=rule, random_state=seed)
    for _ in range(ROUNDS):
        rows = learner.ask(LABELS // ROUNDS)
        learner.tell(rows, labels[members[rows]])
    for learner.fairness in (None, target):
        try:
            yield learner.fairness is not None, learner.audit(), population.truth(learner)
        except fp.TargetUnreachableError:
            continue


def measure(path, seeds):
    """A record for each interval."""
    warnings.simplefilter("ignore")
    population, records = population_of(path), []
    for seed in seeds:
        for has_target, audit, truth in campaign(population, seed):
            for name, found in intervals_of(audit).items():
                if not np.isnan(true := truth.get(name, np.nan)):
                    figure = name if isinstance(name, str) else f"{name[1]} by group"
                    record = (found.low - 1e-12 <= true <= found.high + 1e-12, found.width, found.value - true)
                    records.append((population.name, has_target, figure, *map(float, record)))
    return records


def lines(records):
    found = defaultdict(lambda: defaultdict(list))
    for name, has_target, figure, *record in records:
        found[figure, has_target][name].append(record)
    for figure in (*FIGURES, *(f"{name} by group" for name in (*FIGURES, "interval_coverage"))):
        for has_target in (False, True):
            if tables := {name: np.nanmean(each, axis=0) for name, each in found[figure, has_target].items()}:
                covers, width, bias = np.nanmean(list(tables.values()), axis=0)
                lowest, worst = min((means[0], name) for name, means in tables.items())
                name, by, _ = figure.partition(" by group")
                sizes = ["", ""] if metric(name).unit == "label" else [f"{width:.3f}", f"{bias:+.3f}"]
                coverage = [f"{covers:.1%}", verdict(covers >= 0.93), f"{lowest:.0%} ({worst})", verdict(lowest >= 0.9)]
                yield [metric(name).title + by, "yes" if has_target else "no", *coverage, *sizes]


def main():
    options = arguments(__doc__, needs_data=True, campaigns=100, first_seed=1000, jobs=2, tables="*")
    seeds = range(options.first_seed, options.first_seed + options.campaigns)
    paths = sorted((options.data_dir / "suite").glob(f"{options.tables}.csv.gz"))
    records = [r for part in Parallel(options.jobs)(delayed(measure)(path, seeds) for path in paths) for r in part]
    header = ["Figure", "Target", "Coverage", "At least 93%", "Worst table", "At least 90%", "Width", "Bias"]
    parts = [f"{LABELS} labels by `auto`, none set aside; {len(seeds)} campaigns on each of {len(paths)} tables:"]
    parts.append(table(header, lines(records)).rstrip())
    if widths := [record[4] for record in records if record[2] == "accuracy"]:
        parts.append(
            f"Accuracy's interval is {np.mean(widths):.3f} wide, against {RELEASED_WIDTH} from 60 held-out labels. "
            f"At most half: {verdict(np.mean(widths) <= RELEASED_WIDTH / 2)}."
        )
    publish("audit_coverage", "\n\n".join(parts))


if __name__ == "__main__":
    main()
