"""`auto` under metric fairness: on the paper's tables and settings, and against `random` on curved tables."""

import numpy as np
from harness import arguments, publish, table, verdict
from regression_tables import judging_tables
from sklearn.ensemble import RandomForestRegressor

import fairpick as fp
from fairpick.papers.amf.protocol import INSURANCE, LIFE, MAX_SHARE, TEST_SHARE
from fairpick.simulation import Design, Estimate, replay

RMSE_TARGETS = {INSURANCE: 0.75, LIFE: 0.060}
LEAST_MET, MOST_EXCESS = 0.85, 0.01


def run(labelled, target, options, checkpoints=(50, 200), **design):
    design = {"strategies": ["auto", "random"], "every_label": False, "budget": max(checkpoints)} | design
    design = Design(
        fairness=target,
        checkpoints=checkpoints,
        trials=options.trials,
        seed=options.seed,
        test_share=TEST_SHARE,
        **design,
    )
    return replay(labelled, design, n_jobs=options.jobs)


def figures(simulation, strategy, labels=None):
    return [simulation.estimate(m, strategy, labels=labels).mean for m in ("unfair_share", "target_met", "rmse")]


def paper_rows(setting, simulation, forest):
    def row(name, labels, found, judged=""):
        share, met, rmse = found
        return [setting.name, name, labels, f"{share:.3%}", f"{met:.0%}", f"{rmse:#.3g}", judged]

    rows, limit = [], RMSE_TARGETS[setting]
    for labels, kind in ((30, "goal"), (50, "target")):
        share, met, rmse = found = figures(simulation, "auto", labels)
        is_met = share <= MAX_SHARE and met >= LEAST_MET and rmse <= limit
        rows.append(row("`auto`", labels, found, f"{kind}, RMSE {limit:.3f}: {verdict(is_met)}"))
    return [
        *rows,
        row("`random`", 50, figures(simulation, "random", 50)),
        row("`auto`", 200, figures(simulation, "auto", 200)),
        row("`auto`, random forest", 200, figures(forest, "auto")),
        row("every label", "all", figures(simulation, "every label")),
        row("a constant", "all", figures(simulation, "constant")),
    ]


def paired_row(name, simulation):
    cells, excesses = [], []
    for labels in (50, 200):
        auto, random = (simulation.values("rmse", strategy, labels=labels) for strategy in ("auto", "random"))
        excess = Estimate.of((auto - random) / random.mean())
        cells.append(f"{excess.mean:+.1%} ± {excess.high - excess.mean:.1%}")
        excesses.append(excess.mean)
    met = np.mean([simulation.values("target_met", "auto", labels=labels) for labels in (50, 200)])
    return [name, *cells, verdict(max(excesses) <= MOST_EXCESS), f"{met:.0%}"]


def main():
    options = arguments(__doc__, needs_data=True, trials=20, seed=0, jobs=-1)
    on_paper, paired = [], []
    for setting in RMSE_TARGETS:
        labelled = setting.table(options.data_dir)
        simulation = run(labelled, setting.target, options, (30, 50, 200), every_label=True)
        forest = run(
            labelled, setting.target, options, (200,), strategies=["auto"], estimator=RandomForestRegressor(30)
        )
        on_paper += paper_rows(setting, simulation, forest)
        paired.append(paired_row(setting.name, simulation))
    for name, labelled in judging_tables(options.data_dir).items():
        paired.append(paired_row(name, run(labelled, fp.MetricFairness(), options)))
    publish(
        "regression_quality",
        f"Means on test rows over {options.trials} splits at 75/25, with no starting labels and batches of 10. The "
        "paper's α, β, label scaling and encoding, and `max_share=0.001`. Targets: an unfair share of at most "
        f"{MAX_SHARE:.1%}, met in {LEAST_MET:.0%} of single trials, and the RMSE shown.\n\n"
        + table(["Table", "Strategy", "Labels", "Unfair share", "Trials that meet it", "RMSE", ""], on_paper)
        + "\n`auto`'s RMSE against `random`'s on the same splits and under the same target, with 95% intervals; it "
        f"must be at most {MOST_EXCESS:.0%} above. After the first two, the target is `MetricFairness()`, and the "
        "tables played no part in tuning unless marked.\n\n"
        + table(["Table", "50 labels", "200 labels", "", "Trials that meet the fairness target"], paired),
    )


if __name__ == "__main__":
    main()
