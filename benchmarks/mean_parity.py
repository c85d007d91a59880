"""Regression under targets: mean parity and intervals over the suite, and metric fairness on the paper's tables."""

import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import polars as pl
from harness import arguments, publish, table, verdict

import fairpick as fp
from fairpick.papers.amf.protocol import INSURANCE, LIFE, MAX_SHARE, TEST_SHARE
from fairpick.simulation import Design, replay

LABELS, BATCH, GAP, POOL_SHARE = 300, 50, 0.05, 0.6
COVERAGE = 0.87, 0.94
RMSE_TARGETS = {INSURANCE: 0.75, LIFE: 0.060}
LEAST_MET = 0.85


def split(path, seed):
    """For no target and for mean parity: the gap, the RMSE and the intervals' coverage on test rows."""
    warnings.simplefilter("ignore", fp.FairpickNotice)
    frame = pl.read_csv(path).sample(fraction=1, shuffle=True, seed=seed)
    labels, size = frame["y"].to_numpy() / frame["y"].std(), int(POOL_SHARE * len(frame))
    pool, test, truth = frame[:size].drop("y"), frame[size:].drop("y"), labels[size:]
    learner = fp.ActiveLearner(
        pool, sensitive="group", regression=True, fairness=None, budget=LABELS, random_state=seed
    )
    while len(rows := learner.ask(BATCH)):
        learner.tell(rows, labels[rows])
    figures = []
    for learner.fairness in (None, fp.MeanParity(max_gap=GAP)):
        model = learner.model()
        predictions = model.predict(test)
        means = test.with_columns(p=predictions).group_by("group").agg(pl.mean("p"))["p"]
        low, high = model.predict_interval(test, level=0.9).T
        rmse = np.sqrt(np.mean((predictions - truth) ** 2))
        figures.append([means.max() - means.min(), rmse, np.mean((low <= truth) & (truth <= high))])
    return figures


def suite_rows(options):
    seeds = range(options.seed, options.seed + options.splits)
    for path in sorted((options.data_dir / "suite").glob("n_*.csv.gz")):
        with ProcessPoolExecutor(options.jobs, get_context("spawn")) as workers:
            plain, fair = np.mean(list(workers.map(split, [path] * len(seeds), seeds)), axis=0)
        covers = all(COVERAGE[0] <= figures[2] <= COVERAGE[1] for figures in (plain, fair))
        gaps = f"{plain[0]:.3f}", f"{fair[0]:.3f}, {verdict(fair[0] <= GAP)}"
        coverage = f"{plain[2]:.1%}; {fair[2]:.1%}, {verdict(covers)}"
        yield [f"`{path.name.split('.')[0]}`", *gaps, f"{plain[1]:.3f}", f"{fair[1]:.3f}", coverage]


def paper_rows(options):
    for setting, limit in RMSE_TARGETS.items():
        design = Design(
            strategies=["auto", "random"],
            fairness=setting.target,
            budget=200,
            checkpoints=(50, 200),
            trials=options.splits,
            seed=options.seed,
            test_share=TEST_SHARE,
            every_label=False,
        )
        found = replay(setting.table(options.data_dir), design, n_jobs=options.jobs)
        for labels in design.checkpoints:
            share, met, rmse = (
                found.estimate(m, "auto", labels=labels).mean for m in ("unfair_share", "target_met", "rmse")
            )
            excess = rmse / found.estimate("rmse", "random", labels=labels).mean - 1
            yield [
                setting.name,
                labels,
                f"{share:.3%}, {verdict(share <= MAX_SHARE)}",
                f"{met:.0%}, {verdict(met >= LEAST_MET)}",
                f"{rmse:#.3g} ({limit:.3f}), {verdict(rmse <= limit)}",
                f"{excess:+.1%}, {verdict(excess <= 0.01)}",
            ]


def main():
    options = arguments(__doc__, needs_data=True, splits=20, seed=200, jobs=2)
    publish(
        "mean_parity",
        f"Means on test rows over {options.splits} splits at 60/40, with {LABELS} labels picked by `auto`, in standard "
        f"deviations of the label. The target is `MeanParity` at {GAP}. A constant's RMSE is 1.\n\n"
        + table(
            [
                "Table",
                "Gap, no target",
                "Gap",
                "RMSE, no target",
                "RMSE",
                "90% intervals cover (87–94%): no target; target",
            ],
            suite_rows(options),
        )
        + "\n`MetricFairness` with the paper's α, β, label scaling and encoding, at 75/25.\n\n"
        + table(
            [
                "Table",
                "Labels",
                "Unfair share (0.1%)",
                "Trials that meet it (85%)",
                "RMSE (target)",
                "Over `random`'s (1%)",
            ],
            paper_rows(options),
        ),
    )


if __name__ == "__main__":
    main()
