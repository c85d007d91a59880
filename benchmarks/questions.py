"""Labels aimed at a question: how many uniform labels they are worth, their coverage, and their cost to the model."""

import warnings

import numpy as np
import polars as pl
import statsmodels.api as sm
from harness import arguments, publish, table, verdict
from ppi_py import ppi_ols_pointestimate
from sklearn.metrics import roc_auc_score

import fairpick as fp
from fairpick.data.pool import Pool
from fairpick.models.ridge import fit_ridge

LABELS, POOL_ROWS, RATE, GIVEN, SMALL = 300, 5000, 0.1, 4, 0.2
CAMPAIGNS_A_POOL = 5
RULE_TABLES = ("adult", "bar_exam", "pension", "mortality", "churn")
HARD_TABLES = ("mortgage", "n_charges")
HARD_CASES = ("repeated people", "skips", "added rows")


def task_of(name):
    return {"regression": True} if name.startswith("n_") else {"classes": [0, 1], "good_outcome": 1}


def run(campaign, truth, batch, labels=LABELS, is_skipped=None):
    for _ in range(labels // batch):
        rows = campaign.ask(batch)
        skipped = np.zeros(len(rows), bool) if is_skipped is None else is_skipped[rows]
        campaign.tell(rows[~skipped], truth[rows[~skipped]])
        campaign.skip(rows[skipped])
    return campaign


def outcome(campaign, truth, question=None):
    """The estimate's error, and whether its interval covers."""
    _, value, low, high = campaign.estimate(question).row(0)
    return value - truth, low <= truth <= high


def mean_square(errors):
    return np.mean(np.square(errors), axis=0)


def gap_design(frame):
    """The first numbers or small categories without blanks, and the design whose second column is the smaller group."""
    usable = [column for column in frame.drop("y", "group") if column.dtype.is_numeric() or column.n_unique() <= 20]
    given = [column for column in usable if not column.has_nulls()][:GIVEN]
    is_line = [column.dtype.is_numeric() and column.n_unique() > 10 for column in given]
    terms = [c.to_frame() if line else c.to_dummies(drop_first=True) for c, line in zip(given, is_line, strict=True)]
    is_smaller = (frame["group"] != frame["group"].mode()[0]).to_numpy()
    return [c.name for c in given], np.column_stack([np.ones(len(frame)), is_smaller, *(t.to_numpy() for t in terms)])


def gap_peers(design, features, y, rng):
    """Least squares on a uniform sample, ppi-python on the same, and least squares on half of each group."""
    rows, folds = rng.choice(len(y), LABELS, replace=False), np.arange(LABELS) % 5
    fits = np.array([fit_ridge(features[rows[folds != k]], y[rows[folds != k]]) for k in range(5)])
    left_out = (features[rows] * fits[folds, :-1]).sum(axis=1) + fits[folds, -1]
    guess = features @ fits[:, :-1].mean(axis=0) + fits[:, -1].mean()
    smaller = rng.permutation(np.flatnonzero(design[:, 1]))[: LABELS // 2]
    halves = np.append(smaller, rng.permutation(np.flatnonzero(design[:, 1] == 0))[: LABELS - len(smaller)])
    seen = design[rows].any(axis=0)  # ppi-python inverts the design, which a rare value may be missing from
    return (
        sm.OLS(y[rows], design[rows]).fit().params[1],
        ppi_ols_pointestimate(design[rows][:, seen], y[rows], left_out, design[:, seen], guess, coord=1)[1],
        sm.OLS(y[halves], design[halves]).fit().params[1],
    )


def gaps(name, frame, seeds):
    frame = frame.head(POOL_ROWS)
    y, (given, design) = frame["y"].to_numpy(), gap_design(frame)
    pool, truth = Pool.from_table(frame.drop("y"), sensitive="group"), sm.OLS(y, design).fit().params[1]
    features = np.column_stack([pool.take(np.arange(len(pool))).dense(), design[:, 1]])
    found, peers = [], []
    for seed in seeds:
        learner = fp.ActiveLearner(pool, **task_of(name), question=fp.Gap(given=given), random_state=seed)
        found.append(outcome(run(learner, y, LABELS // 2), truth))
        peers.append(np.array(gap_peers(design, features, y, np.random.default_rng(seed))) - truth)
    errors, covered = np.array(found).T
    uniform, *others = mean_square(peers)
    return design[:, 1].mean(), uniform / mean_square(errors), *(uniform / np.array(others)), covered.mean()


def hard_coverage(name, frame, case, seeds):
    """With up to five rows a person, with skips that depend on the label and the group, or with rows added midway.

    The question is a gap for numbers. For classes it is an improvement, and the gap is estimated from the same labels.
    """
    rng, options, (given, _) = np.random.default_rng(0), {}, gap_design(frame)
    if case == "repeated people":
        frame = frame[np.repeat(np.arange(len(frame)), repeats := rng.integers(1, 6, len(frame)))]
        options = {"person": "person"}
    elif case == "added rows":  # those that join later have higher labels
        frame = frame[np.argsort(frame["y"].rank().to_numpy() / len(frame) + rng.normal(size=len(frame)))]
    y, design, gap = frame["y"].to_numpy(), gap_design(frame)[1], fp.Gap(given=given)
    rows = (
        frame.drop("y").with_columns(person=np.repeat(np.arange(len(repeats)), repeats)) if options else frame.drop("y")
    )
    asked = {"question": gap}
    if has_rule := not name.startswith("n_"):
        rows, options["proxy_label"] = rows.with_columns(old=best_columns(frame)[0]), "old"
        asked = {"question": fp.Improvement(), "decision": fp.Rate(RATE)}
    first = len(rows) * 2 // 3 if case == "added rows" else len(rows)
    pool, truth = Pool.from_table(rows.head(first), sensitive="group", **options), sm.OLS(y, design).fit().params[1]
    chance, covered = np.where((y > np.median(y)) & (design[:, 1] == 1), 0.2, 0.05) * (case == "skips"), []
    for seed in seeds:
        is_skipped = np.random.default_rng(seed).random(len(y)) < chance
        learner = run(fp.ActiveLearner(pool, **task_of(name), **asked, random_state=seed), y, 100, 100, is_skipped)
        if first < len(rows):
            learner.extend(rows.slice(first), copies=True, force=True)
        covered.append([outcome(run(learner, y, 100, LABELS - 100, is_skipped), truth, gap)[1]])
        if has_rule:
            covered[-1].append(outcome(learner, lead_on_pool(learner, y))[1])
    return np.mean(covered, axis=0)


def best_columns(frame):
    """The numeric columns with many values, each turned to rise with the label, best first."""
    columns = [c.fill_null(c.median()) for c in frame.drop("y", "group") if c.dtype.is_numeric() and c.n_unique() > 10]
    areas = [roc_auc_score(frame["y"], column) - 0.5 for column in columns]
    return [columns[i].to_numpy() * np.sign(areas[i]) for i in np.argsort(-np.abs(areas))]


def top(scores, rng):
    return np.argsort(np.lexsort((rng.random(len(scores)), -scores))) < round(RATE * len(scores))


def difference(y, ours, theirs):
    return y[ours].mean() - y[theirs].mean()


def decisions(learner):
    ours = learner.pool.apply(learner.current_fit()[1].predictor.predict)
    return ours == 1, learner.training_set().proxy_decisions(ours) == 1


def lead_on_pool(learner, y):
    return difference(y, *decisions(learner))


def uniform_errors(y, ours, theirs, truth, rng):
    """The mean squared error of the plain difference in a fresh uniform sample, which no model was trained on."""
    samples = (rng.choice(len(y), LABELS, replace=False) for _ in range(20))
    return mean_square([difference(y[r], ours[r], theirs[r]) - truth for r in samples])


def learning(name, frame, seeds):
    """Improvement on the best single column. Pools are drawn with replacement, so the table is the new rows."""
    frame, found = frame.with_columns(old=best_columns(frame)[0]), []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        if not found or seed % CAMPAIGNS_A_POOL == 0:
            own = frame.sample(POOL_ROWS, with_replacement=True, seed=seed)
            pool = Pool.from_table(own.drop("y"), sensitive="group", proxy_label="old", person=False)
            y, y_test, block = own["y"].to_numpy(), frame["y"].to_numpy(), pool.encoder.encode(frame.drop("y"))
        options = {"decision": fp.Rate(RATE), "fairness": None, "random_state": seed, **task_of(name)}
        learner = run(fp.ActiveLearner(pool, question=fp.Improvement(), **options), y, 50)
        model, areas = learner.current_fit()[1].predictor, [np.nan] * 3
        if seed % 10 == 0:
            others = (run(fp.ActiveLearner(pool, question=each, **options), y, 50) for each in (None, fp.Gap()))
            models = [model, *(each.current_fit()[1].predictor for each in others)]
            areas = [roc_auc_score(y_test, each.scores(block)[:, 0]) for each in models]
        on_new = difference(y_test, model.predict(block) == 1, top(frame["old"].to_numpy(), rng))
        _, value, low, high = learner.estimate().row(0)
        truths = np.array([on_new, lead_on_pool(learner, y)])
        uniform, costs = uniform_errors(y, *decisions(learner), truths, rng), areas[1] - np.array(areas[::2])
        found.append([value - truths, (low <= truths) & (truths <= high), uniform, costs])
    errors, covered, uniform, costs = np.transpose(found, (1, 0, 2))
    multiples, biases = uniform.mean(axis=0) / mean_square(errors), errors.mean(axis=0) / errors.std(axis=0)
    return *np.array([multiples, biases, covered.mean(axis=0)]).T.ravel(), *np.nanmean(costs, axis=0)


def fixed_rules(name, frame, seeds):
    """An auditor compares the best column with a model of a few hundred other labels. The truth is the pool's."""
    rng, y = np.random.default_rng(0), frame["y"].to_numpy()
    pool = Pool.from_table(frame.drop("y"), sensitive="group")
    features, old = pool.take(np.arange(len(pool))).dense(), top(best_columns(frame)[0], rng)
    ours = top(features @ fit_ridge(features[-LABELS:], y[-LABELS:].astype(float))[:-1], rng)
    rules = {"predictions": ours.astype(int), "proxy_label": old.astype(int), "decision": fp.Rate(RATE)}
    truth, found = difference(y, ours, old), []
    for seed in seeds:
        auditor = fp.Auditor(pool, **rules, **task_of(name), question=fp.Improvement(), random_state=seed)
        found.append([*outcome(run(auditor, y, LABELS), truth), uniform_errors(y, ours, old, truth, rng)])
    errors, covered, uniform = np.array(found).T
    return uniform.mean() / mean_square(errors), covered.mean()


def section(head, formats, lines):
    lines = {**lines, "**Mean**": np.mean(list(lines.values()), axis=0)}
    return table(["Table", *head], [[name, *map(format, line, formats)] for name, line in lines.items()])


def main():
    options = arguments(__doc__, needs_data=True, campaigns=200, first_seed=1000)
    warnings.simplefilter("ignore")
    paths = sorted((options.data_dir / "suite").glob("*.csv.gz"))
    frames = {path.name.removesuffix(".csv.gz"): pl.read_csv(path, infer_schema_length=None) for path in paths}
    seeds = range(options.first_seed, options.first_seed + options.campaigns)
    by_gap = {name: gaps(name, frame, seeds) for name, frame in frames.items()}
    learnt, fixed = ({name: f(name, frames[name], seeds) for name in RULE_TABLES} for f in (learning, fixed_rules))
    hard = {(name, case): hard_coverage(name, frames[name], case, seeds) for name in HARD_TABLES for case in HARD_CASES}

    gap, lead, rules = (np.array(list(each.values())) for each in (by_gap, learnt, fixed))
    small, cost = gap[gap[:, 0] <= SMALL, 1].mean(), lead[:, 6:].mean(axis=0).max()
    bias = abs(lead[:, 1].mean())
    coverage = np.concatenate([gap[:, 4], lead[:, 2], lead[:, 5], rules[:, 1], *hard.values()])
    # The logarithm of a ratio of two mean squares has a standard error of 2 over the root of the campaigns.
    clearly_under = np.exp(-2 * 2 / np.sqrt(len(seeds)))
    targets = [
        ("An adjusted gap, where the smaller group is at most a fifth", "2× (goal 3×)", f"{small:.1f}×", small >= 2),
        (
            "An adjusted gap, on the worst table",
            "not clearly under 1×",
            f"{gap[:, 1].min():.2f}×",
            gap[:, 1].min() >= clearly_under,
        ),
        ("An improvement, while the model learns", "3× (goal 6×)", f"{lead[:, 0].mean():.1f}×", lead[:, 0].mean() >= 3),
        ("Its mean bias, in standard errors", "under 0.33", f"{bias:.2f}", bias < 1 / 3),
        ("An improvement between two fixed rules", "8×", f"{rules[:, 0].mean():.1f}×", rules[:, 0].mean() >= 8),
        ("Coverage overall", "93%", f"{coverage.mean():.1%}", coverage.mean() >= 0.93),
        ("Coverage in the worst case", "90%", f"{coverage.min():.1%}", coverage.min() >= 0.9),
        ("AUC that aiming costs the model", "under 0.01", f"{cost:.3f}", cost < 0.01),
    ]
    parts = [
        f"{LABELS} labels, {len(seeds)} campaigns a case. A multiple is the mean squared error of a uniform sample "
        "over ours, which is about how many times as many labels that sample needs.\n",
        table(["Figure", "Target", "Measured", ""], [[*line[:3], verdict(line[3])] for line in targets]),
        f"**An adjusted gap**, given {GIVEN} columns, against statsmodels' least squares on a uniform sample.\n",
        section(
            ["Smaller group", "fairpick", "ppi-python", "Half and half", "Coverage"],
            [".0%", *[".2f"] * 3, ".1%"],
            by_gap,
        ),
        "**An improvement** in precision at a tenth on the best single column, while the model learns. Biases are in "
        "standard errors. The aim was tuned on adult, bar_exam and pension, with other seeds. The estimate is for new "
        "rows. The figure on the pool is a little higher, since the model was trained on some of its rows.\n",
        section(
            [
                "Multiple",
                "Bias",
                "Coverage",
                *(f"{each} on the pool" for each in ("Multiple", "Bias", "Coverage")),
                "AUC cost",
                "AUC cost of a gap",
            ],
            [*[".1f", "z.2f", ".1%"] * 2, "z.3f", "z.3f"],
            learnt,
        ),
        "**Two fixed rules** that each select a tenth.\n",
        section(["Multiple", "Coverage"], [".1f", ".1%"], fixed),
        "**Coverage in hard cases.**\n",
        table(
            ["Table", "Case", "Gap", "Improvement"],
            [[*key, *[*(f"{each:.1%}" for each in found), ""][:2]] for key, found in hard.items()],
        ),
    ]
    publish("questions", "\n".join(parts))


if __name__ == "__main__":
    main()
