"""Whether group targets hold on new rows, at what accuracy, and how many labels `auto` saves."""

import numpy as np
from class_tables import PROTOCOL, public_tables, run, scores, short, unseen_tables
from harness import arguments, publish, table, verdict
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

import fairpick as fp
from fairpick.simulation import Estimate, LabelledTable


def at_most(what, values, bound):
    return [what, f"at most {short(bound)}", short(np.mean(values)), verdict(np.mean(values) <= bound)]


def at_least(what, values, bound, goal=None):
    wanted = f"at least {short(bound)}" + (f" (goal {short(goal)})" if goal else "")
    return [what, wanted, short(np.mean(values)), verdict(np.mean(values) >= bound)]


def saving(found):
    """Accuracy of auto less that of random at the whole budget, at a third, a half and all of the labels."""
    random = scores(found, "accuracy", "random")
    return np.array([scores(found, "accuracy", "auto", None, labels) - random for labels in found.checkpoints])


def paired(differences):
    estimate = Estimate.of(differences)
    return f"{short(estimate.mean, '+')} ± {short(estimate.high - estimate.mean)}"


def parity_rows(tables, options):
    for name, gap, accuracy, goal in (("Adult", 0.03, 0.82, 0.826), ("COMPAS", 0.035, 0.575, 0.585)):
        labelled, budget = tables[name]
        found = run(labelled, options, strategies=["auto"], budget=budget)
        yield at_most(f"{name}, {budget} labels: gap", scores(found, "parity_gap", "auto"), gap)
        yield at_least(f"{name}: accuracy", scores(found, "accuracy", "auto"), accuracy, goal)
        runs = {"default": found}
        for kind, estimator in {
            "forest": RandomForestClassifier(),
            "boosting": HistGradientBoostingClassifier(),
        }.items():
            runs[kind] = run(labelled, options, strategies=["auto"], budget=budget, estimator=estimator)
            what = f"{name}, {kind} (accuracy {short(scores(runs[kind], 'accuracy', 'auto').mean())}): gap"
            yield at_most(what, scores(runs[kind], "parity_gap", "auto"), gap)
        for kind, one in runs.items() if name == "Adult" else ():
            yield at_least(f"Adult, {kind}: share of trials that meet .03", one.values("target_met", "auto"), 0.8)


def other_rows(adult, options):
    found = run(adult, options, strategies=["auto"], budget=300, fairness=fp.EqualOpportunity(max_gap=0.05))
    yield at_most("Adult, equal opportunity at .05: gap", scores(found, "opportunity_gap", "auto"), 0.05)
    yield at_least("Adult, equal opportunity: accuracy", scores(found, "accuracy", "auto"), 0.83)
    crossed = LabelledTable.of(fp.datasets.load_adult(), sensitive=["sex", "race"])
    found = run(crossed, options, strategies=["auto"], budget=300)
    large = np.array(crossed.whole.grouping.names)[crossed.whole.group_sizes >= 1000]
    gaps = np.ptp([found.values(f"rate: {name}", "auto") for name in large], axis=0)
    yield at_most(f"Adult, sex × race: gap among the {len(large)} groups of 1,000 rows or more", gaps, 0.05)
    yield at_least("Adult, sex × race: accuracy", scores(found, "accuracy", "auto"), 0.808)


def saving_rows(savings, public, trials):
    savings = {name: values[:, :trials] for name, values in savings.items()}
    mean = np.mean([savings[name] for name in public], axis=0)
    worst = min(savings, key=lambda name: savings[name][2].mean())
    yield at_least(f"`auto` at half the labels less `random`, {trials} splits: Adult", savings["Adult"][1], -0.003)
    yield at_least("The same, mean of the six public tables", mean[1], -0.003)
    yield at_least(f"The same at equal labels, worst table ({worst})", savings[worst][2], -0.005)


def main():
    options = arguments(__doc__, needs_data=True, trials=20, paired_trials=100, seed=0, jobs=-1)
    public = public_tables(options.data_dir)
    tables = public | unseen_tables(options.data_dir)
    savings, random = {}, {}
    for name, (data, budget) in tables.items():
        design = {"budget": budget, "checkpoints": [10 * round(budget / 30), budget // 2]}
        found = run(data, options, strategies=["auto", "random"], trials=options.paired_trials, **design)
        savings[name], random[name] = saving(found), scores(found, "accuracy", "random").mean()
    rows = [
        *parity_rows(tables, options),
        *other_rows(tables["Adult"][0], options),
        *saving_rows(savings, public, options.trials),
        *saving_rows(savings, public, options.paired_trials),
    ]
    by_table = [[name, tables[name][1], short(random[name]), *map(paired, savings[name])] for name in tables]
    mean = np.mean([savings[name] for name in public], axis=0)
    by_table.insert(len(public), ["**Mean of these six**", "", "", *map(paired, mean)])
    publish(
        "group_targets",
        f"`auto` under `DemographicParity(max_gap=0.03)`, unless stated. {PROTOCOL.format(trials=options.trials)}\n\n"
        + table(["Figure", "Target", "Measured", "Verdict"], rows)
        + "\nThe accuracy of `auto` with a share of the labels, less that of `random` with all of them, with 95% "
        f"intervals over {options.paired_trials} paired splits; with {options.trials}, chance alone moves a noisy "
        "table's figure by .01. The last two tables played no part in choosing the defaults.\n\n"
        + table(["Table", "Labels", "`random`", "A third", "Half", "All"], by_table),
    )


if __name__ == "__main__":
    main()
