"""Regression rounds beside the literal scan and scikit-activeml, and a campaign on a million rows."""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from harness import arguments, duration, publish, seconds, table, verdict
from pools import made_up, peak_gigabytes

import fairpick as fp

BATCH, START, COLUMNS = 10, 100, 20
STRATEGIES = ["auto", "amf", "committee", "greedy", "cluster"]


def started(frame, scores, strategy, target=None):
    learner = fp.ActiveLearner(frame, sensitive="group", regression=True, fairness=target, strategy=strategy, reserve=0)
    learner.tell(range(START), scores[:START])
    return learner


def our_round(learner, scores):
    """Each call corrects a label, so that the model is fitted again, and leaves the number of labels as it was."""

    def play():
        learner.tell([0], [scores[0] + 1e-6 * len(learner.history)])
        learner.release(learner.ask(BATCH))

    return play


def literal_scan(features, scores, radius, tolerance):
    """The rows that satisfy Eq. 8, from the matrix of all distances between unlabelled and labelled rows."""
    from sklearn.linear_model import Ridge
    from sklearn.metrics import euclidean_distances

    predictions = Ridge().fit(features[:START], scores[:START]).predict(features)
    close = euclidean_distances(features[START:], features[:START], squared=True) <= radius**2
    apart = np.abs(predictions[START:, None] - predictions[:START]) > tolerance
    return np.flatnonzero((close & apart).any(axis=1))


def amf_rows(rounds):
    frame, scores = made_up(200_000, COLUMNS)
    for numbers in ((None, None), (3.5, 1), (3.5, 2), (3.5, 3), (3.5, 5)):
        target = fp.MetricFairness(*numbers)
        learner = started(frame, scores, "amf", target)
        features, numbers = learner.pool.encoded.dense(), learner.fairness.resolved_parameters(learner.training_set())
        share = len(literal_scan(features, scores, *numbers)) / (len(frame) - START)
        theirs = seconds(lambda features=features, numbers=numbers: literal_scan(features, scores, *numbers), 3)
        setting = "the default target" if target.radius is None else f"α = {target.radius:g}, β = {target.tolerance:g}"
        name = f"`amf`, 200,000 rows, {setting}: {share:.3%} satisfy Eq. 8"
        yield compared(name, seconds(our_round(learner, scores), rounds), "literal scan", theirs, 20)


def greedy_row(rounds):
    from skactiveml.pool import GreedySamplingTarget
    from skactiveml.regressor import SklearnRegressor
    from sklearn.linear_model import Ridge

    frame, scores = made_up(10_000, COLUMNS)
    learner = started(frame, scores, "greedy")
    features, labels = learner.pool.encoded.dense(), np.where(np.arange(len(frame)) < START, scores, np.nan)
    peer = GreedySamplingTarget(method="GSi", random_state=0)
    theirs = seconds(lambda: peer.query(features, labels, SklearnRegressor(Ridge()), batch_size=BATCH), 3)
    ours = seconds(our_round(learner, scores), rounds)
    return compared("`greedy`, 10,000 rows", ours, "scikit-activeml's GreedySamplingTarget", theirs, 10)


def compared(name, ours, peer, theirs, target):
    ratio = theirs / ours
    return [name, duration(ours), peer, duration(theirs), f"{ratio:.0f}×", f"{target}×", verdict(ratio >= target)]


def campaign(strategy):
    """Runs in a process of its own, whose peak memory includes the table."""
    frame, scores = made_up(1_000_000, COLUMNS)
    target = fp.MetricFairness(tolerance=1)
    learner = fp.ActiveLearner(
        frame, sensitive="group", regression=True, fairness=target, strategy=strategy, budget=100
    )
    began = time.perf_counter()
    while len(rows := learner.ask(20)):
        learner.tell(rows, scores[rows])
    picked = time.perf_counter()
    learner.fitted()
    times, peak = [duration((picked - began) / 5), duration(time.perf_counter() - picked)], peak_gigabytes()
    return [f"`{strategy}`", *times, f"{peak:.2f} GB", verdict(peak < 2)]


def main():
    options = arguments(__doc__, rounds=15)
    # First, since a child process starts with its parent's peak.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as processes:
        campaigns = list(processes.map(campaign, STRATEGIES))
    rounds = [*amf_rows(options.rounds), greedy_row(options.rounds)]
    publish(
        "regression_speed",
        f"A round of {BATCH} at {START} labels, fit included, with {COLUMNS} columns:\n\n"
        + table(["Round", "fairpick", "Against", "Its time", "Faster by", "Target", ""], rounds)
        + f"\nA campaign of 100 labels on 1,000,000 × {COLUMNS}, under metric fairness:\n\n"
        + table(["Strategy", "A round of 20", "The model", "Peak memory", "Under 2 GB"], campaigns),
    )


if __name__ == "__main__":
    main()
