"""Survey weights: campaigns on skewed samples of the suite's tables, judged on the whole of each table."""

import warnings
from collections import defaultdict

import numpy as np
import polars as pl
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate
from harness import arguments, publish, table, verdict
from sklearn.metrics import accuracy_score, precision_score, roc_auc_score

import fairpick as fp

LABELS, BATCH, RATE, GAP, FOLD = 300, 100, 0.2, 0.05, 3.0
MOST_RATE_ERROR, LEAST_MET, LEAST_COVERED = 0.02, 0.85, 0.92
MEASURES = {
    "selection_rate": selection_rate,
    "true_positive_rate": true_positive_rate,
    "false_positive_rate": false_positive_rate,
    "accuracy": accuracy_score,
    "precision": lambda true, predicted, **weights: precision_score(true, predicted, zero_division=0, **weights),
}


def skewed_sample(whole, size, seed):
    """Rows drawn with replacement. The chance differs threefold by group and by outcome, in each way by turns."""
    y = whole["y"].to_numpy()
    is_high = y > np.median(y) if whole["y"].n_unique() > 2 else y == 1
    is_main = (whole["group"] == whole["group"].mode().min()).to_numpy()
    chances = FOLD ** ((is_main ^ (seed % 2 == 1)) * 1 + (is_high ^ (seed % 4 >= 2)))
    rows = np.random.default_rng(seed).choice(len(whole), size, p=chances / chances.sum())
    return whole[rows].with_columns(weight=1 / chances[rows])


def campaign(sample, seed, **options):
    learner = fp.ActiveLearner(
        sample.drop("y"), sensitive="group", person=False, budget=LABELS, random_state=seed, **options
    )
    while len(rows := learner.ask(BATCH)):
        learner.tell(rows, sample["y"][rows])
    return learner


def true_figures(rows, model):
    """By the audit's names, what the model does on these rows."""
    y, predicted = rows["y"].to_numpy(), model.predict(rows, force=True)
    if not hasattr(model, "classes_"):
        errors = predicted - y
        return {"mean_prediction": predicted.mean(), "mean_error": errors.mean(), "rmse": np.sqrt(np.mean(errors**2))}
    figures = {name: measure(y, predicted) for name, measure in MEASURES.items()}
    return figures | {"auc": roc_auc_score(y, model.predict_proba(rows, force=True)[:, 1])}


def trial(whole, is_number, size, seed):
    """The errors in the rate with and without the weights, whether the target holds, and which intervals cover."""
    sample = skewed_sample(whole, size, seed)
    if is_number:
        options = {"regression": True, "fairness": fp.MeanParity(max_gap=2 * GAP)}
    else:
        options = {"classes": [0, 1], "good_outcome": 1, "decision": fp.Rate(RATE), "fairness": fp.DemographicParity()}
    learner = campaign(sample, seed, weights="weight", **options)
    model, audit = learner.model(), learner.audit()
    overall = true_figures(whole, model)
    groups = {name: true_figures(whole.filter(pl.col("group") == name), model) for name in audit.verdicts[0].compared}
    level = "mean_prediction" if is_number else "selection_rate"
    gap = np.ptp([own[level] for own in groups.values()])
    pairs = [(name, audit[name], value) for name, value in overall.items()]
    pairs += [(name, audit.groups[group][name], value) for group, own in groups.items() for name, value in own.items()]
    covered = [(name, found.low <= value <= found.high) for name, found, value in pairs if found.known]
    covered.append(("gap", audit.decisive.low <= gap <= audit.decisive.high))
    wanted = whole["y"].mean() if is_number else RATE
    blind = campaign(sample.drop("weight"), seed, **options | {"fairness": None}).model().predict(whole, force=True)
    return abs(overall[level] - wanted), abs(blind.mean() - wanted), gap <= audit.limit.limit, covered


def difference_from_fairlearn(whole, size, seed):
    """The largest difference in a group's selection rate, for predictions that are right four times in five."""
    sample = skewed_sample(whole, size, seed)
    y, weights = sample["y"].to_numpy(), sample["weight"].to_numpy()
    predicted = y ^ (np.random.default_rng(seed).random(size) < 0.2)
    options = {"classes": [0, 1], "good_outcome": 1, "fairness": None, "person": False}
    audit = fp.Auditor(sample.drop("y"), predictions=predicted, sensitive="group", weights="weight", **options).audit()
    theirs = MetricFrame(
        metrics=selection_rate,
        y_true=y,
        y_pred=predicted,
        sensitive_features=sample["group"].to_list(),
        sample_params={"sample_weight": weights},
    ).by_group
    return max(
        abs(audit.groups[name]["selection_rate"].value - theirs[name]) for name in theirs.index if name in audit.groups
    )


def main():
    options = arguments(__doc__, needs_data=True, trials=20, seed=200, rows=4000, tables="*")
    warnings.simplefilter("ignore", fp.FairpickNotice)
    lines, errors, met, covered, differences = [], [], [], defaultdict(list), [0.0]
    for path in sorted((options.data_dir / "suite").glob(f"{options.tables}.csv.gz")):
        whole = pl.read_csv(path, schema_overrides={"group": pl.String}, infer_schema_length=None)
        if is_number := path.name.startswith("n_"):
            whole = whole.with_columns(pl.col("y") / pl.col("y").std())
        else:
            differences.append(difference_from_fairlearn(whole, options.rows, options.seed))
        seeds = range(options.seed, options.seed + options.trials)
        own, blind, holds, covers = zip(*(trial(whole, is_number, options.rows, seed) for seed in seeds), strict=True)
        covers = [pair for some in covers for pair in some]
        for name, is_covered in covers:
            covered[name].append(is_covered)
        errors += own * (not is_number)
        met += holds
        shares = f"{np.mean(holds):.0%}", f"{np.mean([is_covered for _, is_covered in covers]):.0%}"
        lines.append([f"`{path.name.split('.')[0]}`", f"{np.mean(own):.3f}", f"{np.mean(blind):.3f}", *shares])
    error, most, coverage = np.mean(errors or [0]), max(differences), np.mean(np.concatenate([*covered.values()]))
    summary = [
        ["Mean error in the rate", f"{error:.3f}", f"{MOST_RATE_ERROR}, {verdict(error <= MOST_RATE_ERROR)}"],
        ["Trials whose rate is within 0.02", f"{np.mean(np.array(errors or [0]) <= MOST_RATE_ERROR):.0%}", ""],
        ["Trials in which the target holds", f"{np.mean(met):.0%}", f"85%, {verdict(np.mean(met) >= LEAST_MET)}"],
        ["Intervals that cover", f"{coverage:.1%}", f"92%, {verdict(coverage >= LEAST_COVERED)}"],
        *([f"… of `{name}`", f"{np.mean(own):.1%} of {len(own)}", ""] for name, own in covered.items()),
        ["Largest difference from fairlearn's weighted rates", f"{most:.0e}", f"1e-9, {verdict(most <= 1e-9)}"],
    ]
    publish(
        "weights",
        f"Each table is a population. From it, {options.trials} samples of {options.rows:,} rows are drawn with "
        "replacement, with chances that differ threefold by group and again threefold by outcome. A campaign buys "
        f"{LABELS} labels, under `Rate({RATE})` and a parity gap of {GAP}. For numbers the target is `MeanParity` at "
        f"{2 * GAP} standard deviations, and the error is that of the mean prediction. The model and its audit are "
        "judged on the whole table.\n\n"
        + table(["Figure", "Measured", "Target"], summary)
        + "\n"
        + table(["Table", "Error in the rate", "Without the weights", "Target holds", "Intervals cover"], lines),
    )


if __name__ == "__main__":
    main()
