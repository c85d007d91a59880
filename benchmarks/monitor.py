"""Monitoring over the suite: how often it raises a false alarm, and how often it names a shift or a doubled gap."""

import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import polars as pl
from harness import arguments, publish, table, verdict
from scipy.optimize import brentq
from scipy.stats import norm

import fairpick as fp

LABELS, GAP, POOL_SHARE, POOL_ROWS = 300, 0.05, 0.6, 10_000
FRESH, CHANGED = (500, 20_000), 5000
MOST_FALSE, LEAST_NAMED = 0.05, 0.9


def draw(frame, size, rng, chances=None):
    """Independent people, with the table as the population."""
    return frame[rng.choice(len(frame), size, p=chances)].with_columns(person=np.arange(size))


def means(values, groups, weights):
    return np.bincount(groups, weights * values) / np.bincount(groups, weights)


def doubling(values, groups):
    """Each row's chance, exponentially tilted so that the gap is twice the limit while the groups keep their sizes."""
    plain = means(values, groups, np.ones(len(values)))
    side = (groups == plain.argmax()).astype(float) - (groups == plain.argmin())

    def chances(tilt):
        weights = np.exp(tilt * side * values)
        return weights * (np.bincount(groups) / np.bincount(groups, weights))[groups] / len(values)

    def excess(tilt):
        tilted = means(values, groups, chances(tilt))
        return tilted[plain.argmax()] - tilted[plain.argmin()] - 2 * GAP

    return chances(brentq(excess, -20, 20))


def best_power(values, groups, chances):
    """Of a z-test at the verdict's level, which knows the two groups that differ most."""
    first, second = means(values, groups, chances), means(values**2, groups, chances)
    variances = (second - first**2) / (CHANGED * np.bincount(groups, chances))
    return norm.cdf(GAP / np.sqrt(variances[[first.argmax(), first.argmin()]].sum()) - norm.ppf(0.975))


def campaign(path, runs, seed):
    """For one pool and its model, the share of runs with each outcome."""
    warnings.simplefilter("ignore", fp.FairpickNotice)
    frame, rng = pl.read_csv(path, infer_schema_length=None).drop("proxy", strict=False), np.random.default_rng(seed)
    task = {"classes": [0, 1], "fairness": fp.DemographicParity(max_gap=GAP)}
    if path.name.startswith("n_"):
        frame = frame.with_columns(pl.col("y") / pl.col("y").std())
        task = {"regression": True, "fairness": fp.MeanParity(max_gap=GAP)}
    pool = draw(frame, min(int(POOL_SHARE * len(frame)), POOL_ROWS), rng)
    labels = [*pool["y"][:LABELS], *[None] * (len(pool) - LABELS)]
    model = fp.ActiveLearner(pool.drop("y"), sensitive="group", person="person", labels=labels, **task).model()
    values, groups = model.predict(frame).astype(float), np.unique(frame["group"], return_inverse=True)[1]
    is_met = np.ptp(means(values, groups, np.ones(len(values)))) <= GAP
    numbers = [name for name, reading in model.fitted.encoder.describe().items() if reading == "number"]
    chances, outcomes = doubling(values, groups), []
    for _ in range(runs):
        fresh = [model.monitor(draw(frame, size, rng)) for size in FRESH]
        name = str(rng.choice(numbers))
        shifted = draw(frame, CHANGED, rng).with_columns(pl.col(name) + rng.choice([-0.5, 0.5]) * frame[name].std())
        outcomes.append(
            [
                *(found.alarm if is_met else found.has_drift for found in fresh),
                name in model.monitor(shifted).drifted,
                model.monitor(draw(frame, CHANGED, rng, chances)).verdict == "missed",
            ]
        )
    return [*np.mean(outcomes, axis=0), best_power(values, groups, chances)]


def line(name, figures):
    *false, shift, gap, best = figures
    cells = [f"{share:.1%}, {verdict(share <= MOST_FALSE)}" for share in false]
    return [name, *cells, *(f"{s:.0%}, {verdict(s >= LEAST_NAMED)}" for s in (shift, gap)), f"{best:.0%}"]


def main():
    options = arguments(__doc__, needs_data=True, pools=8, runs=3, seed=100, jobs=2)
    seeds, found = range(options.seed, options.seed + options.pools), {}
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as workers:
        for path in sorted((options.data_dir / "suite").glob("*.csv.gz")):
            figures = workers.map(partial(campaign, path, options.runs), seeds)
            found[f"`{path.name.split('.')[0]}`"] = np.mean(list(figures), axis=0)
    found["All"] = np.mean(list(found.values()), axis=0)
    head = [f"False alarms at {size:,} rows (5%)" for size in FRESH]
    publish(
        "monitor",
        f"Each table is the population of {options.pools} pools, and of {options.runs} runs on each. The model has "
        f"{LABELS} labels and a limit of {GAP} on the parity gap, or on the gap in means in the label's standard "
        "deviations. An alarm on fresh rows is false unless the model misses its target on the population. The shift "
        f"is half a standard deviation in a random numeric column; it and the gap of {2 * GAP} are sought in "
        f"{CHANGED:,} rows. The last column is the power of a z-test of that gap at the same level.\n\n"
        + table(
            ["Table", *head, "Shift named (90%)", "Doubled gap named (90%)", "A z-test's power"],
            (line(name, figures) for name, figures in found.items()),
        ),
    )


if __name__ == "__main__":
    main()
