"""Tables that are wholly labelled: ScorecardClassifier beside EBM, optbinning, fairlearn and LightGBM.

In full it takes 20 minutes, nearly all of them EBM's. A pilot: --bags 1 --tables 3 --rows 100000 --campaigns 5
"""

import multiprocessing
import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
from harness import arguments, duration, publish, table, verdict
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fairpick as fp

BOUNDS = (0.01, 0.03, 0.06)  # fairlearn's, on a group's distance from the overall rate; the first is its default
# Like fairlearn's, this model may give a rare class to almost nobody, and may reverse effects.
AS_FAIRLEARN = {"decision": fp.Costs({1: 1}), "keep_directions": False}
APPLICANTS, BOUGHT = 2000, 200


def timed(fit, *rows, **options):
    start = time.perf_counter()
    return fit(*rows, **options), time.perf_counter() - start


class Split:
    """A table at 60/40. The peers get the columns that fairpick may use."""

    def __init__(self, frame, seed):
        frame = pd.DataFrame({c.name: c.to_numpy() for c in frame[np.random.default_rng(seed).permutation(len(frame))]})
        self.rows, self.test = frame[: int(0.6 * len(frame))].copy(), frame[int(0.6 * len(frame)) :].copy()
        self.labels, self.truth = self.rows.pop("y").to_numpy(), self.test.pop("y").to_numpy()
        self.sensitive = "group" if "group" in frame else None
        encoder = self.ours(max_columns="all")[0].learner_.pool.encoder
        self.columns = [name for name in encoder.columns if name not in encoder.unused]

    def ours(self, **options):
        return timed(fp.ScorecardClassifier(sensitive=self.sensitive, **options).fit, self.rows, self.labels)

    def fairness(self, chances):
        """The expected accuracy and parity gap on the test rows, of decisions that are made with these chances."""
        rates = pd.Series(chances).groupby(self.test["group"].to_numpy()).mean()
        return np.where(self.truth, chances, 1 - chances).mean(), np.ptp(rates)


def accuracy(split, bags):
    """Three AUCs, then three times: ours, EBM's and optbinning's."""
    from interpret.glassbox import ExplainableBoostingClassifier
    from optbinning import BinningProcess, Scorecard

    rows, test = split.rows[split.columns], split.test[split.columns]
    categories = list(rows.select_dtypes(exclude=["number", "bool"]))
    binned = Scorecard(BinningProcess(split.columns, categorical_variables=categories), LogisticRegression())
    peers = (timed(peer.fit, rows, split.labels) for peer in (ExplainableBoostingClassifier(outer_bags=bags), binned))
    models, times = zip(split.ours(), *peers, strict=True)
    return [*(roc_auc_score(split.truth, model.predict_proba(test)[:, 1]) for model in models), *times]


def parity(split):
    """Accuracy, gap and time: ours by default, ours as free as fairlearn, and fairlearn's at each of its bounds."""
    from fairlearn.reductions import DemographicParity, ExponentiatedGradient

    found = []
    for options in ({}, AS_FAIRLEARN):
        model, seconds = split.ours(fairness=fp.DemographicParity(), **options)
        found.append([*split.fairness(model.predict(split.test)), seconds])
    encoder = make_column_transformer(
        (
            make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    rows, encoding = timed(encoder.fit_transform, split.rows[split.columns])
    for bound in BOUNDS:
        peer = ExponentiatedGradient(LogisticRegression(max_iter=1000), DemographicParity(difference_bound=bound))
        seconds = timed(peer.fit, rows, split.labels, sensitive_features=split.rows["group"])[1]
        chances = peer._pmf_predict(encoder.transform(split.test[split.columns]))[:, 1]
        found.append([*split.fairness(chances), encoding + seconds])
    return found


def is_deterministic(split):
    first, second = (split.ours(fairness=fp.DemographicParity())[0].decision_function(split.test) for _ in range(2))
    return np.array_equal(first, second)


def tall(name, n_rows, seed):
    """The seconds, the peak gigabytes of the whole process, and the AUC on 20 columns with curves and one pair."""
    from lightgbm import LGBMClassifier

    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(n_rows + 50_000, 20))
    logits = np.sin(rows[:, :10]).sum(axis=1) + (rows[:, 10] * rows[:, 11] + rows[:, 12] ** 2) / 2
    labels = (logits + rng.logistic(size=len(rows)) > 0.5).astype(int)
    model = fp.ScorecardClassifier() if name == "fairpick" else LGBMClassifier(verbose=-1)
    model.fit(rows[:500], labels[:500])  # imports are not timed
    seconds = timed(model.fit, rows[:n_rows], labels[:n_rows])[1]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return seconds, peak, roc_auc_score(labels[n_rows:], model.predict_proba(rows[n_rows:])[:, 1])


def in_own_process(*job):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(tall, *job).result()


def after_an_old_rule(frame, seed):
    """Whether the audit covers the accuracy on new applicants, whether the notice was given, and the interval's width.

    The old rule approved the half with the lowest risk by 300 other labels. Every other one also knew something of the
    outcome that no column holds.
    """
    rng = np.random.default_rng(seed)
    frame = frame[rng.permutation(len(frame))].drop("group", strict=False)
    earlier, rows, new = frame[:300], frame[300:][:APPLICANTS], frame[300 + APPLICANTS :]
    labels = rows["y"].to_numpy()
    # A few rows may lack the rare word that makes a column of digits a category.
    roles = {column.name: "category" for column in frame if column.dtype == pl.String}
    old = fp.ScorecardClassifier(roles=roles).fit(earlier.drop("y"), earlier["y"])
    risk = old.decision_function(rows, force=True)
    risk = risk / risk.std() + seed % 2 * (labels + rng.normal(scale=0.5, size=len(rows)))
    known = np.where(risk.argsort().argsort() < len(rows) / 2, labels, None)
    learner = fp.ActiveLearner(
        rows.drop("y"), classes=[0, 1], fairness=None, labels=known, roles=roles, budget=BOUGHT, random_state=seed
    )
    while len(asked := learner.ask(50)):
        learner.tell(asked, labels[asked])
    interval, model = learner.audit()["accuracy"], learner.model()
    truth = (model.predict(new, force=True) == new["y"].to_numpy()).mean()
    return interval.low <= truth <= interval.high, "differ from the others" in str(model.account), interval.width


def judged(name, value, limit, at_least=True, digits=".4f"):
    target = f"at {'least' if at_least else 'most'} {limit:{digits}}"
    return [name, target, f"{value:{digits}}", verdict(value >= limit if at_least else value <= limit)]


def main():
    options = arguments(__doc__, needs_data=True, seed=900, bags=14, tables=99, splits=3, rows=1_000_000, campaigns=25)
    warnings.simplefilter("ignore")
    paths = sorted(path for kind in ("suite", "messy") for path in (options.data_dir / kind).glob("*.csv.gz"))
    paths = [path for path in paths if not path.name.startswith("n_")][::-1][: options.tables]
    tables = {path.name.removesuffix(".csv.gz"): pl.read_csv(path, infer_schema_length=None) for path in paths}

    seeds = range(options.seed, options.seed + options.campaigns)
    long = [frame for frame in tables.values() if len(frame) > 2.5 * APPLICANTS]
    covered, noticed, width = np.mean([after_an_old_rule(frame, seed) for frame in long for seed in seeds], axis=0)
    plain = np.array([accuracy(Split(frame, options.seed), options.bags) for frame in tables.values()])
    seeds = range(options.seed, options.seed + options.splits)
    splits = [Split(frame, seed) for frame in tables.values() if "group" in frame.columns for seed in seeds]
    fair = np.array([parity(split) for split in splits])
    sizes = [("fairpick", options.rows // 4), ("fairpick", options.rows), ("LightGBM", options.rows)]
    quarter, ours, theirs = large = [in_own_process(name, rows, options.seed) for name, rows in sizes]

    auc, speed, means = plain[:, :3].mean(axis=0), np.median(plain[:, 4] / plain[:, 3]), fair.mean(axis=0)
    at_our_gap = np.interp(means[:2, 1], means[2:, 1], means[2:, 0])
    times = np.median(fair[:, :, 2], axis=0)
    targets = [
        judged("Mean AUC, against EBM's less .003", auc[0], auc[1] - 0.003),
        judged("Goal: against EBM's", auc[0], auc[1]),
        judged("Against optbinning's and .008 more", auc[0], auc[2] + 0.008),
        judged("EBM's time over ours, on the median table", speed, 10, digits=".0f"),
        judged("Goal: the same", speed, 30, digits=".0f"),
        judged("Accuracy under parity, against fairlearn's at the same mean gap", means[0, 0], at_our_gap[0]),
        judged("The same with fairlearn's freedom: equal costs, and any direction", means[1, 0], at_our_gap[1]),
        judged(
            "fairlearn's time at its default bound over ours, median",
            np.median(fair[:, 2, 2] / fair[:, 0, 2]),
            3,
            digits=".1f",
        ),
        [
            "Two fits give the same scores",
            "yes",
            *(["yes", verdict(True)] if is_deterministic(splits[0]) else ["no", verdict(False)]),
        ],
        judged(f"Gigabytes for {options.rows:,} rows", ours[1], 2, False, ".2f"),
        judged("Seconds for them, against LightGBM's", ours[0], theirs[0], False, ".1f"),
        judged("That time over the time for a quarter of the rows", ours[0] / quarter[0], 4, False, ".1f"),
        judged(
            f"Audits that cover accuracy after an old rule, with {BOUGHT} labels bought", covered, 0.92, digits=".3f"
        ),
    ]
    by_table = [[n, *(f"{x:.4f}" for x in r[:3]), *map(duration, r[3:])] for n, r in zip(tables, plain, strict=True)]
    methods = ["fairpick", "fairpick, as free as fairlearn", *(f"fairlearn, bound {bound}" for bound in BOUNDS)]
    by_method = [[n, f"{r[0]:.4f}", f"{r[1]:.4f}", duration(t)] for n, r, t in zip(methods, means, times, strict=True)]
    by_size = [
        [n, f"{k:,}", duration(r[0]), f"{r[1]:.2f}", f"{r[2]:.4f}"] for (n, k), r in zip(sizes, large, strict=True)
    ]
    parts = [
        f"Test rows of splits at 60/40, from seed {options.seed}, on which nothing was tuned. EBM has {options.bags} "
        "bags and its other defaults, and optbinning's scorecard has its defaults. fairlearn is its "
        f"`ExponentiatedGradient` with logistic regression, over {options.splits} splits of each table with groups.\n",
        table(["", "Target", "Measured", ""], targets),
        table(["AUC, and time", *["fairpick", "EBM", "optbinning"] * 2], by_table),
        table(["Under parity", "Mean accuracy", "Mean gap", "Median time"], by_method),
        table(["20 columns", "Rows", "Time", "Peak gigabytes", "AUC"], by_size),
        f"In {len(long) * options.campaigns} campaigns on {APPLICANTS:,} applicants, the outcomes of the half that "
        f"a rule approved were known. The difference was pointed out in {noticed:.0%} of them, and accuracy's "
        f"interval was {width:.3f} wide on average.\n",
    ]
    publish("fit", "\n".join(parts))


if __name__ == "__main__":
    main()
