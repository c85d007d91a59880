"""A whole campaign on a Parquet file of ten million rows: its memory, its growth, and what sampling the pool costs."""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from harness import arguments, duration, publish, table, verdict
from pools import CLASSES, answers, made_up, peak_gigabytes, write_parquet

import fairpick as fp

BUDGET, AUDIT, BATCH, MAX_GAP = 300, 60, 20, 0.03
MAX_GIGABYTES, MAX_GROWTH = 4, 12


def label(learner, scores, budget):
    while learner.spent < budget:
        rows = learner.ask(BATCH)
        learner.tell(rows, answers(scores[rows]))


def campaign(path, shape, trials):
    """Each step's time, the peak memory, and then how further campaigns on the same pool fare on new rows."""
    import fairpick.model  # noqa: F401 - so that no step is charged with importing scikit-learn

    scores, clock = np.load(path.with_suffix(".npy")), [time.perf_counter()]
    settings = {"classes": CLASSES, "fairness": fp.DemographicParity(max_gap=MAX_GAP)}
    learner = fp.ActiveLearner(path, sensitive="group", **settings)
    clock.append(time.perf_counter())
    label(learner, scores, BUDGET)
    clock.append(time.perf_counter())
    learner.model()
    rows = learner.ask(AUDIT, purpose="audit")
    learner.tell(rows, answers(scores[rows]))
    learner.audit()
    clock.append(time.perf_counter())
    peak, quality = peak_gigabytes(), {}

    new, new_scores = made_up(200_000, *shape, seed=10**6)
    for strategy in ("auto", "uncertainty", "random") if trials else ():
        found = []
        for seed in range(trials):
            other = fp.ActiveLearner(learner.pool, strategy=strategy, random_state=seed, **settings)
            start = time.perf_counter()
            label(other, scores, BUDGET)
            spent = (time.perf_counter() - start) * BATCH / BUDGET
            decisions = other.model().predict(new)
            rates = [(decisions[new["group"] == group] == "yes").mean() for group in "ab"]
            found.append([spent, (decisions == answers(new_scores)).mean(), abs(rates[0] - rates[1])])
        quality[strategy] = np.mean(found, axis=0)
    return np.diff(clock), peak, quality


def prepare(path, rows, shape):
    np.save(path.with_suffix(".npy"), write_parquet(path, rows, *shape))


def in_new_process(function, *values):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(function, *values).result()


def main():
    options = arguments(__doc__, rows=10_000_000, numbers=14, categories=6, trials=4)
    shape, lines, totals = (options.numbers, options.categories), [], []
    for rows, trials in [(options.rows // 10, 0), (options.rows, options.trials)]:
        with tempfile.TemporaryDirectory() as name:
            in_new_process(prepare, Path(name, "pool.parquet"), rows, shape)
            steps, peak, quality = in_new_process(campaign, Path(name, "pool.parquet"), shape, trials)
        totals.append(steps.sum())
        lines.append([f"{rows:,}", *map(duration, [*steps, totals[-1]]), f"{peak:.2f} GB"])
    growth = totals[1] / totals[0]
    targets = [
        ["Peak memory", f"under {MAX_GIGABYTES} GB", f"{peak:.2f} GB", verdict(peak < MAX_GIGABYTES)],
        ["Time for ten times the rows", f"at most {MAX_GROWTH}×", f"{growth:.1f}×", verdict(growth <= MAX_GROWTH)],
    ]
    scored = {"auto": "a fresh sample", "uncertainty": "every row", "random": "none"}
    costs = [[f"`{name}`", scored[name], duration(q[0]), f"{q[1]:.3f}", f"{q[2]:.3f}"] for name, q in quality.items()]
    parts = [
        f"A made-up pool of {shape[0]} numeric and {shape[1]} category columns, {BUDGET} labels by `auto` in rounds "
        f"of {BATCH}, `max_gap={MAX_GAP}`, and {AUDIT} audit labels.\n",
        table(["Rows", "Reading", "All rounds", "Model and audit", "Total", "Peak memory"], lines),
        table(["", "Target", "Measured", ""], targets),
        f"What sampling costs at {options.rows:,} rows, as means of {options.trials} campaigns:\n",
        table(["Strategy", "Rows scored a round", "A round", "Accuracy on new rows", "Gap on new rows"], costs),
    ]
    publish("ten_million", "\n".join(parts))


if __name__ == "__main__":
    main()
