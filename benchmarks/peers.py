"""A round of 20, fit included, beside scikit-activeml's UncertaintySampling on the same rows and labels."""

import statistics
import time
from functools import partial

import numpy as np
from harness import arguments, duration, publish, seconds, table, verdict
from pools import CLASSES, answers, made_up
from skactiveml.classifier import SklearnClassifier
from skactiveml.pool import UncertaintySampling
from sklearn.linear_model import LogisticRegression

import fairpick as fp

BATCH, START, COLUMNS = 20, 100, 100
TARGETS = {("uncertainty", 27_000): 5, ("uncertainty", 1_000_000): 5, ("auto", 27_000): 1, ("auto", 1_000_000): 2}


def our_round(pool, scores, strategy):
    fairness = fp.DemographicParity(max_gap=0.05)
    learner = fp.ActiveLearner(pool, classes=CLASSES, fairness=fairness, strategy=strategy, reserve=0)
    learner.tell(range(START), answers(scores[:START]))

    def play():
        rows = learner.ask(BATCH)
        learner.tell(rows, answers(scores[rows]))

    return play


def their_round(features, scores):
    labels = np.full(len(scores), np.nan)
    labels[:START] = scores[:START] > 0
    strategy = UncertaintySampling(method="entropy", random_state=0)
    classifier = SklearnClassifier(LogisticRegression(), classes=[0, 1], random_state=0)

    def play():
        rows = strategy.query(features, labels, classifier, batch_size=BATCH)
        labels[rows] = scores[rows] > 0

    return play


def typical(start, options):
    """The median round, of the median campaign."""
    time.sleep(0.5)  # until the threads that the other library woke have stopped spinning
    return statistics.median(seconds(start(), options.rounds) for _ in range(options.campaigns))


def main():
    options = arguments(__doc__, rounds=7, campaigns=5)
    lines = []
    for rows in (27_000, 1_000_000):
        frame, scores = made_up(rows, COLUMNS)
        pool = fp.ActiveLearner(frame, sensitive="group", classes=CLASSES, fairness=None).pool
        # The peer gets the very same features, in whichever precision suits it better.
        features = np.ascontiguousarray(pool.encoded.numbers)
        theirs = min(typical(partial(their_round, features.astype(t), scores), options) for t in ("float32", "float64"))
        for strategy in ("uncertainty", "auto"):
            ours, target = typical(partial(our_round, pool, scores, strategy), options), TARGETS.get((strategy, rows))
            judged = [f"{target}×", verdict(theirs / ours >= target)] if target else ["", ""]
            lines.append(
                [f"{rows:,}", f"`{strategy}`", duration(ours), duration(theirs), f"{theirs / ours:.1f}×", *judged]
            )
    header = ["Rows", "Strategy", "fairpick", "scikit-activeml", "Faster by", "Target", ""]
    note = (
        f"The median of {options.rounds} rounds of {BATCH} from {START} labels on, with {COLUMNS} numeric columns; "
        f"of {options.campaigns} such campaigns, the median."
        " `auto` scores a sample of 1,000 rows a round, and scikit-activeml scores them all."
    )
    publish("peers", f"{table(header, lines)}\n{note}")


if __name__ == "__main__":
    main()
