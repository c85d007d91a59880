"""Whether group targets hold on new rows at each decision rule, at what cost, and beside OxonFair and fairlearn."""

import logging
import warnings

import joblib
import numpy as np
import polars as pl
from fairlearn.postprocessing import ThresholdOptimizer
from harness import arguments, publish, table, verdict
from oxonfair import DataDict, FairPredictor, group_metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import fairpick as fp
from fairpick.data.pool import Pool

POOL_ROWS, LABELS = 10_000, 300
PARITY, STRICT = fp.DemographicParity(max_gap=0.05), fp.DemographicParity(max_gap=0.03)
ESTIMATORS = {"forest": RandomForestClassifier(), "boosting": HistGradientBoostingClassifier()}


class Trial:
    """A campaign on 60% of a table whose label is ``y``; or on a resample, with the whole table as the test."""

    def __init__(self, frame, seed, sensitive="group", labels=LABELS, batch=50, resample=False, **options):
        warnings.simplefilter("ignore")
        rng, cut = np.random.default_rng(seed), int(0.6 * len(frame))
        if resample:
            self.rows, self.test = frame[rng.integers(len(frame), size=min(len(frame), POOL_ROWS))], frame
        else:
            frame = frame[rng.permutation(len(frame))]
            self.rows, self.test = frame[:cut][:POOL_ROWS], frame[cut:]
        self.sensitive, self.truth = sensitive, self.test["y"].to_numpy()
        self.learner = learner = self.new_learner(**{"fairness": PARITY, "random_state": seed, **options})
        while len(rows := learner.ask(min(batch, labels - learner.spent))):
            learner.tell(rows, self.rows["y"][rows])
        self.block, self.groups = learner.pool.encoder.encode(self.test), learner.pool.grouping.codes(self.test)

    def new_learner(self, **options):
        pool = Pool.from_table(self.rows.drop("y", "proxy", strict=False), sensitive=self.sensitive, person=False)
        return fp.ActiveLearner(pool, classes=[0, 1], good_outcome=1, reserve=0, **options)

    def decisions(self, **settings):
        """On the test rows. A refusal counts as the majority class."""
        for name, value in settings.items():
            setattr(self.learner, name, value)
        try:
            return self.learner.current_fit()[1].predictor.predict(self.block, self.groups)
        except fp.TargetUnreachableError:
            return np.full(len(self.truth), round(self.rows["y"].mean()))

    def gap(self, decisions, among=True, least=1):
        chosen = (self.groups >= 0) & among
        counts = np.bincount(self.groups[chosen])
        return np.ptp((np.bincount(self.groups[chosen], decisions[chosen]) / counts.clip(1))[counts >= least])

    def figures(self, decisions):
        return {
            "accuracy": np.mean(decisions == self.truth),
            "constant": np.mean(self.truth == round(self.rows["y"].mean())),
            "chance": self.truth.mean(),
            "precision": self.truth @ decisions / max(decisions.sum(), 1),
            "gap": self.gap(decisions),
            "rate": decisions.mean(),
        }


class Given(ClassifierMixin, BaseEstimator):
    """For a peer: rows that hold the model's probability first."""

    def fit(self, X, y):
        return self

    def __sklearn_is_fitted__(self):
        return True

    def predict_proba(self, X):
        return np.column_stack([1 - X[:, 0], X[:, 0]])


def peers(trial, share):
    """Each peer's decisions from the same model. OxonFair gets the pool too, with labels drawn from that model."""
    logging.disable(logging.ERROR)
    learner, pool = trial.learner, trial.learner.pool
    model, training = learner.current_fit()[0], learner.training_set()
    old, new = (np.column_stack([model.probabilities(b)[:, 1], b.dense()]) for b in (pool.encoded, trial.block))
    drawn = (np.random.default_rng(0).random(len(pool)) < old[:, 0]).astype(int)
    drawn[training.rows] = training.labels
    group_model = LogisticRegression(max_iter=300, class_weight="balanced").fit(old[:, 1:], pool.groups)
    for name, inferred in (
        ("OxonFair, reading the group", False),
        ("OxonFair, estimating the group", lambda rows: group_model.predict_proba(rows[:, 1:])),
    ):
        # With its usual class of unsure rows, OxonFair fails on tables where it is sure of no row of a group.
        fair = FairPredictor(
            Given().predict_proba, DataDict(drawn, old, pool.groups), inferred_groups=inferred, threshold=0
        )
        parity = (group_metrics.demographic_parity, PARITY.max_gap)
        fair.fit(
            group_metrics.recall,
            group_metrics.pos_pred_rate,
            share,
            greater_is_better_const=False,
            additional_constraints=[parity],
        )
        yield name, np.asarray(fair.predict(DataDict(trial.truth, new, trial.groups)))
    optimizer = ThresholdOptimizer(estimator=Given(), prefit=True, predict_method="predict_proba")
    optimizer.fit(old, drawn, sensitive_features=pool.groups)
    name = "fairlearn, reading the group; it takes no rate"
    yield name, optimizer.predict(new, sensitive_features=trial.groups, random_state=0)


def suite_trial(frame, seed, with_peers):
    share = frame["y"].mean()
    trial = Trial(frame, seed, decision=fp.Rate(share))
    found = {"fairpick": trial.decisions(), "No target": trial.decisions(fairness=None)}
    found |= dict(peers(trial, share) if with_peers else ())
    figures = {name: trial.figures(one) | {"off": abs(one.mean() - share)} for name, one in found.items()}
    ours = trial.decisions(decision=fp.Costs({1: 5}))
    by_hand = trial.learner.current_fit()[0].probabilities(trial.block)[:, 1] > 1 / 6
    losses = [np.mean((one != trial.truth) * (1 + 4 * trial.truth)) for one in (ours, by_hand)]
    return figures | {"costs": {"ratio": losses[0] / losses[1]}}


def holding_trial(frame, seed):
    trial = Trial(frame, seed, resample=True)
    return [trial.gap(trial.decisions(decision=rule)) <= PARITY.max_gap for rule in (None, fp.Rate(frame["y"].mean()))]


def paper_trial(frame, seed, sensitive, labels):
    trial = Trial(frame, seed, sensitive, labels, batch=10, fairness=STRICT)
    found = {"default": trial.figures(trial.decisions())}
    for name, estimator in ESTIMATORS.items():
        found[name] = trial.figures(trial.decisions(estimator=estimator))
    return found


def adult_trial(frame, seed):
    trial = Trial(frame, seed, "sex", batch=30, fairness=fp.EqualOpportunity())
    decisions = trial.decisions()
    opportunity = trial.figures(decisions) | {"gap": trial.gap(decisions, trial.truth == 1)}
    trial = Trial(frame, seed, ["sex", "race"], batch=30)
    decisions = trial.decisions()
    return {"opportunity": opportunity, "crossed": trial.figures(decisions) | {"gap": trial.gap(decisions, least=400)}}


def short(value):
    return f"{value:.3f}".replace("0.", ".", 1)


def mean(trials, name, figure):
    return np.mean([trial[name][figure] for trial in trials])


def at_most(what, value, bound):
    return [what, f"at most {short(bound)}", short(value), verdict(value <= bound)]


def at_least(what, value, bound):
    return [what, f"at least {short(bound)}", short(value), verdict(value >= bound)]


def beats_constant(what, trials, name):
    return at_least(
        f"{what}: accuracy, against a constant's", *(mean(trials, name, f) for f in ("accuracy", "constant"))
    )


def labelled(data, good):
    return data.frame.with_columns(y=(pl.col(data.target) == good).cast(int)).drop(data.target)


def paper_rows(options, run, seeds):
    adult, compas = fp.datasets.load_adult(), fp.datasets.load_compas(options.data_dir)
    for name, data, labels, gap in (("Adult", adult, 300, 0.03), ("COMPAS", compas, 200, 0.035)):
        found = run(paper_trial, [(labelled(data, data.good_outcome), seed, data.sensitive, labels) for seed in seeds])
        yield beats_constant(f"{name}, parity .03, {labels} labels", found, "default")
        yield at_most(f"{name}: gap", mean(found, "default", "gap"), gap)
        for kind in ESTIMATORS:
            yield at_most(
                f"{name}, {kind} (accuracy {short(mean(found, kind, 'accuracy'))}): gap", mean(found, kind, "gap"), gap
            )
        if data is adult:
            yield at_least(
                "Adult: share of trials that meet .03", np.mean([t["default"]["gap"] <= gap for t in found]), 0.8
            )
    found = run(adult_trial, [(labelled(adult, adult.good_outcome), seed) for seed in seeds])
    for name, key in (("equal opportunity", "opportunity"), ("sex × race, large groups", "crossed")):
        yield beats_constant(f"Adult, {name}, .05", found, key)
        yield at_most(f"Adult, {name}: gap", mean(found, key, "gap"), 0.05)


def main():
    options = arguments(__doc__, needs_data=True, trials=10, peer_trials=2, holding_trials=8, seed=800, jobs=-1)
    seeds = range(options.seed, options.seed + options.trials)

    def run(function, calls):
        return joblib.Parallel(options.jobs)(joblib.delayed(function)(*call) for call in calls)

    paths = sorted((options.data_dir / "suite").glob("*.csv.gz"))
    suite = [pl.read_csv(path, infer_schema_length=None) for path in paths if not path.name.startswith("n_")]
    found = run(suite_trial, [(frame, seed, seed in seeds[: options.peer_trials]) for frame in suite for seed in seeds])
    large = [
        f
        for f in suite
        if len(f) >= 5000 and f["group"].value_counts()["count"].min() * min(1, POOL_ROWS / len(f)) >= 1000
    ]
    held = np.mean(
        run(holding_trial, [(frame, seed) for frame in large for seed in seeds[: options.holding_trials]]), axis=0
    )
    rows = [
        at_least(
            "The true share as a rate, parity .05: precision, against a lottery's",
            *(mean(found, "fairpick", figure) for figure in ("precision", "chance")),
        ),
        at_least(
            "The share of trials in which it beats the lottery",
            np.mean([trial["fairpick"]["precision"] > trial["fairpick"]["chance"] for trial in found]),
            1,
        ),
        at_most("Its gap", mean(found, "fairpick", "gap"), 0.035),
        at_most("Its distance from the rate", mean(found, "fairpick", "off"), 0.02),
        at_least(
            f"Trials in which parity holds on the whole table ({len(large)} large ones): fewest errors", held[0], 0.85
        ),
        at_least("The same at the rate", held[1], 0.85),
        at_most("Costs of 5:1, no target: loss over that of a threshold by hand", mean(found, "costs", "ratio"), 1.02),
        *paper_rows(options, run, seeds),
    ]
    paired = [trial for trial in found if len(trial) == len(found[0])]
    beside = [
        [name, *(short(mean(paired, name, figure)) for figure in ("precision", "gap", "off"))]
        for name in found[0]
        if name != "costs"
    ]
    publish(
        "group_targets",
        f"Means on test rows over {len(suite)} tables and {options.trials} splits at 60/40, with {LABELS} labels from "
        f"`auto` and the pool capped at {POOL_ROWS:,} rows. A refusal counts as the majority class.\n\n"
        + table(["Figure", "Target", "Measured", "Verdict"], rows)
        + f"\nAt the rate with parity, from the same model and labels, on {options.peer_trials} splits a table. "
        "The peers "
        "need labelled rows, so they get the pool with labels drawn from the model.\n\n"
        + table(["Method", "Precision", "Gap", "Distance from the rate"], beside),
    )


if __name__ == "__main__":
    main()
