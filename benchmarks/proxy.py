"""What a proxy label is worth: imputed labels beside the proxy and the model, and the model beside its best column."""

import warnings

import numpy as np
import polars as pl
from harness import arguments, publish, table, verdict

import fairpick as fp

LABELS, BATCH, POOL_ROWS = 300, 50, 6000
WRONG, BIASED = 0.11, 0.5  # the share of proxy labels that are wrong, and the most of those errors that are bias
RATE, WORST_LOSS = 0.1, 0.02
PRIOR_ROWS = 20  # shrink a level's rate, lest a column of rare levels seem the best by chance


def split(frame, seed):
    """A pool and test rows, at 60/40."""
    frame = frame[np.random.default_rng(seed).permutation(len(frame))]
    cut = min(int(0.6 * len(frame)), POOL_ROWS)
    return frame[:cut], frame[cut:]


def campaign(rows, seed, **options):
    task = {"sensitive": "group", "classes": [0, 1], "good_outcome": 1, "fairness": None, "reserve": 0}
    learner = fp.ActiveLearner(rows.drop("y"), budget=LABELS, random_state=seed, **task, **options)
    while len(asked := learner.ask(BATCH)):
        learner.tell(asked, rows["y"][asked])
    return learner


def biased_proxy(truth, is_wronged, rng):
    """Up to half of the errors deny class 1 to the wronged group, which loses at most half of its cases that way."""
    errors, cases = round(WRONG * len(truth)), np.flatnonzero(is_wronged & (truth == 1))
    denied = rng.choice(cases, min(int(BIASED * errors), len(cases) // 2), replace=False)
    others = np.setdiff1d(np.arange(len(truth)), denied)
    return truth ^ np.isin(np.arange(len(truth)), [*denied, *rng.choice(others, errors - len(denied), replace=False)])


def imputed(frame, seed):
    """On the rows that nobody labelled: the accuracy of the proxy, of the model and of the imputed labels."""
    rows = split(frame, seed)[0]
    truth, smaller = rows["y"].to_numpy(), rows["group"].value_counts(sort=True)["group"][1]
    proxy = biased_proxy(truth, (rows["group"] == smaller).fill_null(False).to_numpy(), np.random.default_rng(seed))
    learner = campaign(rows, seed, proxy_label=proxy)
    found = learner.impute()
    is_estimated = (found["source"] == "estimated").to_numpy()
    guesses = proxy, learner.model().predict(rows), found["label"].to_numpy()
    return [np.mean((guess == truth)[is_estimated]) for guess in guesses]


def precision(scores, truth):
    """Among the tenth with the highest scores. Tied rows share the last places equally."""
    places = RATE * len(scores)
    cut = np.sort(scores)[-int(np.ceil(places))]
    return (truth[scores > cut].sum() + (places - (scores > cut).sum()) * truth[scores == cut].mean()) / places


def column_scores(pool, rows):
    """Each column as a score of ``rows``: a number up or down, and a category by its rate of class 1 in the pool."""
    for column in pool.drop("y", "group"):
        if column.dtype.is_numeric():
            for sign in (1, -1):
                yield column.name, sign * rows[column.name].fill_null(column.median()).cast(pl.Float64).to_numpy()
        elif column.n_unique() < len(pool) / PRIOR_ROWS:  # others are names
            rates = pool.group_by(column.name).agg(
                rate=(pl.col("y").sum() + PRIOR_ROWS * pool["y"].mean()) / (pl.len() + PRIOR_ROWS)
            )
            found = rows.join(rates, column.name, "left", nulls_equal=True, maintain_order="left")
            yield column.name, found["rate"].fill_null(pool["y"].mean()).to_numpy()


def beside_best_column(frame, seed):
    """On test rows: the precision of the column that is best by all of the pool's labels, and of two models."""
    pool, test = split(frame, seed)
    candidates = zip(column_scores(pool, pool), column_scores(pool, test), strict=True)
    (name, score), (_, test_score) = max(candidates, key=lambda pair: precision(pair[0][1], pool["y"].to_numpy()))
    rule, truth = fp.Rate(RATE), test["y"].to_numpy()
    plain = campaign(pool, seed, decision=rule).model().predict_proba(test)[:, 1]
    pool, test = (rows.drop(name).with_columns(today=own) for rows, own in ((pool, score), (test, test_score)))
    model = campaign(pool, seed, decision=rule, proxy_label="today", use=["today"]).model()
    return [precision(scores, truth) for scores in (test_score, plain, model.predict_proba(test, force=True)[:, 1])]


def means(job, tables, options):
    seeds = range(options.seed, options.seed + options.splits)
    return np.array([np.mean([job(frame, seed) for seed in seeds], axis=0) for frame in tables.values()])


def shown(header, names, found):
    lines = zip([*names, "Mean"], [*found, found.mean(axis=0)], strict=True)
    return table(["Table", *header], [[name, *(f"{value:.3f}" for value in row)] for name, row in lines])


def main():
    warnings.simplefilter("ignore")
    options = arguments(__doc__, needs_data=True, splits=10, seed=100)
    paths = sorted(path for path in (options.data_dir / "suite").glob("*.csv.gz") if not path.name.startswith("n_"))
    tables = {path.name.split(".")[0]: pl.read_csv(path, infer_schema_length=None) for path in paths}
    accuracy, precisions = means(imputed, tables, options), means(beside_best_column, tables, options)
    over_proxy, over_model = (accuracy[:, 2:] - accuracy[:, :2]).T
    gain = precisions[:, 2] - precisions[:, 0]

    def lead(values):
        return f"{values.mean():+.3f} on average, and ahead on {(values > 0).sum()} of {len(values)} tables"

    goals = [
        ["`impute` is more accurate than the proxy", lead(over_proxy), verdict(over_proxy.mean() > 0)],
        ["`impute` is more accurate than the model", lead(over_model), verdict(over_model.mean() > 0)],
        ["Precision is on average no worse than the best column's", lead(gain), verdict(gain.mean() >= 0)],
        [f"On no table is it worse by {WORST_LOSS}", f"{gain.min():+.3f} at worst", verdict(gain.min() > -WORST_LOSS)],
    ]
    sections = [
        f"{LABELS} labels, and the mean of {options.splits} splits a table.\n",
        table(["Goal", "Measured", "Verdict"], goals),
        f"Accuracy on the unlabelled rows, with a proxy that is {1 - WRONG:.0%} right and biased against one group:\n",
        shown(["Proxy", "Model", "`impute`"], tables, accuracy),
        "Precision at a tenth on test rows, with the best single column as the proxy and as a feature:\n",
        shown(["Best column", "Model with no proxy", "Model with the proxy"], tables, precisions),
    ]
    publish("proxy", "\n".join(sections))


if __name__ == "__main__":
    main()
