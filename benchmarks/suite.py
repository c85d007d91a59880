"""What a label buys, over a suite of real tables: the defaults beside tuned peers."""

import tempfile
import warnings
from pathlib import Path

import joblib
import numpy as np
import polars as pl
from harness import ROOT, arguments, publish, table, verdict
from matplotlib.figure import Figure
from sklearn.linear_model import RidgeCV
from sklearn.metrics import roc_auc_score
from tuned_peers import DESCRIPTION, PEERS, peer_scores

import fairpick as fp
from fairpick.data.pool import Pool
from fairpick.models.scorecard import Spline
from fairpick.papers.amf.protocol import INSURANCE, LIFE, MAX_SHARE, TEST_SHARE
from fairpick.simulation import Design, replay

BATCH, POOL_ROWS = 30, 10_000
OURS, THEIRS = (100, 150, 200, 300), (300, 600)
METRIC_FAIR_RMSE, LEAST_MET = {INSURANCE: 0.75, LIFE: 0.060}, 0.85


class Split:
    """A table at 60/40."""

    def __init__(self, frame, seed, regression=False):
        warnings.simplefilter("ignore")
        frame = frame[np.random.default_rng(seed).permutation(len(frame))]
        cut = int(0.6 * len(frame))
        self.rows, test, self.seed, self.regression = frame[:cut][:POOL_ROWS], frame[cut:], seed, regression
        sensitive = "group" if "group" in frame.columns else None
        self.pool = Pool.from_table(self.rows.drop("y", "proxy", strict=False), sensitive=sensitive)
        self.raw_test = test
        self.test, self.truth, self.labels = self.pool.encoder.encode(test), test["y"].to_numpy(), self.rows["y"]

    def measure(self, scores):
        """AUC, or RMSE over the label's standard deviation."""
        if self.regression:
            return np.sqrt(np.mean((scores - self.truth) ** 2)) / self.truth.std()
        return roc_auc_score(self.truth, scores)

    def campaign(self, sizes, **options):
        task = {"regression": True} if self.regression else {"classes": [0, 1]}
        self.learner = learner = fp.ActiveLearner(
            self.pool, fairness=None, reserve=0, random_state=self.seed, **task, **options
        )
        for size in sizes:
            while len(rows := learner.ask(min(BATCH, size - learner.spent))):
                learner.tell(rows, self.labels[rows])
            yield self.current()

    def current(self):
        try:
            model = self.learner.current_fit()[1].predictor
        except fp.NotEnoughLabelsError:
            return 0.5
        return self.measure(model.predict(self.test) if self.regression else model.scores(self.test)[:, 0])

    def shape(self):
        """The latest model's share of the columns, its curves, those that bend, and its measure with every column."""
        card = self.learner.current_fit()[1].predictor.scorecard
        rises = [np.diff(t.curve[:, 0]) for t in card.terms if isinstance(t, Spline) and len(t.knots) > 2]
        bent = sum(rise.min() < -1e-7 and rise.max() > 1e-7 for rise in rises)
        self.learner.max_columns = "all"
        return [len(card.columns) / len(self.pool.encoder.encodings), len(rises), bent, self.current()]


def classification(frame, seed, peers):
    """AUCs: ours, ours on random rows, and each peer's on random rows; and then the shape of our last model."""
    split, theirs = Split(frame, seed), []
    columns = [name for name in split.pool.encoder.columns if name not in split.pool.encoder.unused]
    order = np.random.default_rng([seed, 1]).permutation(len(split.pool))
    pool, test = (rows[columns].to_dict(as_series=False) for rows in (split.rows, split.raw_test))
    for name in PEERS:
        for rows in (order[:size] for size in THEIRS):
            theirs.append(split.measure(peers(name, pool, rows, split.labels.to_numpy()[rows], test, seed)))
    random = list(split.campaign(OURS, strategy="random"))
    return [*split.campaign(OURS), *random, *theirs, *split.shape()]


def regression(frame, seed):
    split = Split(frame, seed, regression=True)
    rows = np.random.default_rng([seed, 1]).permutation(len(split.pool))[:200]
    ridge = RidgeCV(np.logspace(-2, 4, 25)).fit(split.pool.take(rows).dense(), split.labels[rows])
    ours = [*split.campaign((100, 200)), *split.campaign((100, 200), strategy="random")]
    return [*ours, split.measure(ridge.predict(split.test.dense()))]


def with_proxy(frame, seed):
    split = Split(frame, seed)
    proxy = split.rows["proxy"].cast(int)
    return [auc for p in (None, proxy, proxy.shuffle(seed)) for auc in split.campaign((50, 150), proxy_label=p)]


def proxy_tables(tables, data_dir):
    compas = pl.read_csv(data_dir / "compas-scores-two-years.csv.gz")
    compas = compas.filter(pl.col("race").is_in(["African-American", "Caucasian"]))
    features = tables["compas"].drop("y", "group").columns
    visits = ["visits", "nvisits", "ovisits", "novisits", "emergency", "hospital"]
    wealth, grade = pl.col("nettfa"), pl.col("zgpa")
    return {
        "COMPAS; a decile score of 5 or more": compas.select(
            *features, group="race", y="two_year_recid", proxy=pl.col("decile_score") >= 5
        ),
        "Poor health; a hospital stay": tables["poor_health"].with_columns(proxy=pl.col("hospital") > 0).drop(visits),
        "Pension; the top quarter by assets": tables["pension"]
        .with_columns(proxy=wealth > wealth.quantile(0.75))
        .drop("nettfa"),
        "Bar exam, at admission; the lowest 11% of grades": tables["bar_exam"]
        .with_columns(proxy=grade < grade.quantile(0.11))
        .drop("zgpa", "zfygpa", "decile1b", "decile3"),
    }


def means(job, tables, options, *more):
    """For each table, the mean over its splits; and last, the mean of those."""
    seeds = range(options.seed, options.seed + options.splits)
    jobs = (joblib.delayed(job)(frame, seed, *more) for frame in tables.values() for seed in seeds)
    found = np.reshape(joblib.Parallel(options.jobs)(jobs), (len(tables), len(seeds), -1)).mean(axis=1)
    return dict(zip(tables, found, strict=True)) | {"Mean": found.mean(axis=0)}


def shown(title, header, found):
    return table([title, *header], [[name, *(f"{value:.3f}" for value in row)] for name, row in found.items()])


def judged(name, value, limit, at_least=True):
    target = f"at {'least' if at_least else 'most'} {limit:.4f}"
    return [name, target, f"{value:.4f}", verdict(value >= limit if at_least else value <= limit)]


def draw(auc, n_tables):
    """The README's picture, from the mean row of the table of AUCs."""
    axes = Figure(figsize=(7, 3.8), layout="constrained").subplots()
    ours, theirs = auc[: 2 * len(OURS)].reshape(2, -1), auc[2 * len(OURS) :].reshape(len(PEERS), -1)
    axes.plot(OURS, ours[0], "o-", color="#0b5cad", linewidth=2.5, label="fairpick")
    axes.plot(OURS, ours[1], "o--", color="#0b5cad", label="Its model, on random rows")
    for name, values, marker in zip(PEERS, theirs, "sD^v", strict=True):
        axes.plot(THEIRS, values, marker=marker, color="#777777", linewidth=1, label=name)
    axes.set(xlabel="Labels", ylabel=f"Mean AUC over {n_tables} tables", xticks=sorted({*OURS, *THEIRS}))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right", fontsize="small")
    axes.figure.savefig(ROOT / "docs" / "images" / "suite.png", dpi=130)


def metric_fair_targets(options):
    for setting, limit in METRIC_FAIR_RMSE.items():
        design = {"budget": 50, "checkpoints": [], "every_label": False, "test_share": TEST_SHARE}
        design = Design(
            strategies=["auto"], fairness=setting.target, trials=options.splits, seed=options.seed, **design
        )
        found = replay(setting.table(options.data_dir), design, n_jobs=options.jobs)
        share, met, rmse = (found.estimate(m, "auto").mean for m in ("unfair_share", "target_met", "rmse"))
        name = f"{setting.name}, metric-fair with 50 labels"
        yield judged(f"{name}: RMSE", rmse, limit, at_least=False)
        yield judged(f"{name}: unfair share", share, MAX_SHARE, at_least=False)
        yield judged(f"{name}: trials that meet it", met, LEAST_MET)


def main():
    cache = Path(tempfile.gettempdir(), "fairpick-peers")
    options = arguments(__doc__, needs_data=True, splits=8, seed=700, jobs=-1, cache=cache)
    warnings.simplefilter("ignore")
    paths = sorted(path for kind in ("suite", "messy") for path in (options.data_dir / kind).glob("*.csv.gz"))
    tables = {path.name.removesuffix(".csv.gz"): pl.read_csv(path, infer_schema_length=None) for path in paths}
    numeric = {name: frame for name, frame in tables.items() if name.startswith("n_")}
    peers = joblib.Memory(options.cache, verbose=0).cache(peer_scores)
    auc = means(classification, {name: t for name, t in tables.items() if name not in numeric}, options, peers)
    columns, curves, bent, with_all = auc["Mean"][-4:]
    auc = {name: row[:-4] for name, row in auc.items()}
    rmse, proxies = (
        means(regression, numeric, options),
        means(with_proxy, proxy_tables(tables, options.data_dir), options),
    )

    auto, best = dict(zip(OURS, auc["Mean"], strict=False)), auc["Mean"][2 * len(OURS) :].reshape(-1, 2).max(axis=0)
    lags = np.array([row[2 * len(OURS) :: 2] - row[len(OURS) - 1] for row in auc.values()])
    trails, trails_any = lags[:, lags[-1].argmax()].max(), lags.max()
    behind = {n: max(row[len(OURS) + i] - row[i] for row in auc.values()) for i, n in enumerate(OURS)}
    _, alone, helped, _, _, shuffled = proxies["Mean"]
    targets = [
        judged("AUC with 300 labels, against the best peer's with 300 and .005 more", auto[300], best[0] + 0.005),
        judged("The most that a table trails that peer", trails, 0.02, False),
        judged("The most that a table trails the best peer for that table", trails_any, 0.02, False),
        judged("AUC on `home_equity` with 300", auc["home_equity"][len(OURS) - 1], 0.875),
        judged("Goal: with 150, against the best peer's with 300", auto[150], best[0]),
        judged("Goal: with 300, against its with 600", auto[300], best[1]),
        judged("The share of columns that a model uses", columns, 0.7, False),
        judged("The AUC that this costs", with_all - auto[300], 0.003, False),
        judged("The share of curves that bend", bent / curves, 0.05, False),
        *(judged(f"The most that a table trails `random` at {n}", behind[n], 0.005, False) for n in (150, 300)),
        judged("RMSE with 100 labels, against ridge's with 200", rmse["Mean"][0], rmse["Mean"][-1], False),
        judged("RMSE on `n_charges` with 200", rmse["n_charges"][1], 0.45, False),
        judged("AUC with a proxy and 50 labels, against 150 alone", helped, alone),
        judged("What a shuffled proxy costs at 150", alone - shuffled, 0.005, False),
        *metric_fair_targets(options),
    ]

    def at(names, sizes):
        return [f"{name} {size}" for name in names for size in sizes]

    parts = [
        f"Means on test rows over {options.splits} splits at 60/40, from seed {options.seed}, on which nothing was "
        f"tuned. Pools of at most {POOL_ROWS:,} rows, batches of {BATCH}, and no target unless one is named. The peers "
        f"get random rows, and the columns that fairpick may use. {DESCRIPTION} `random` is fairpick's model on random "
        "rows.\n",
        table(["", "Target", "Measured", ""], targets),
        shown("AUC, by labels", [*at(["`auto`", "`random`"], OURS), *at(PEERS, THEIRS)], auc),
        shown("RMSE over the label's spread", [*at(["`auto`", "`random`"], (100, 200)), "Ridge 200"], rmse),
        shown("AUC; the proxy label", at(["Alone", "Proxy and", "Shuffled and"], (50, 150)), proxies),
    ]
    draw(auc["Mean"], len(auc) - 1)
    publish("suite", "\n".join(parts))


if __name__ == "__main__":
    main()
