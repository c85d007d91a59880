"""What FAL loses by looking ahead for a shortlist, as it does on very large pools, in place of every row."""

import numpy as np
from harness import arguments, publish, table

import fairpick as fp

BUDGET, BATCH = 200, 10


def campaign(adult, size, seed):
    """Accuracy and the acceptance-rate gap on the test rows of a 60/40 split."""
    frame = adult.frame[np.random.default_rng(seed).permutation(adult.frame.height)]
    pool, test = frame[: int(0.6 * frame.height)], frame[int(0.6 * frame.height) :]
    learner = fp.ActiveLearner(
        pool.drop(adult.target),
        sensitive=adult.sensitive,
        classes=adult.classes,
        fairness=None,
        strategy=fp.strategies.FAL(max_candidates=size),
        budget=BUDGET,
        reserve=0,
        random_state=seed,
    )
    while len(rows := learner.ask(BATCH)):
        learner.tell(rows, pool[adult.target][rows])
    predictions = learner.model().predict(test)
    accuracy = np.mean(predictions == test[adult.target].to_numpy())
    return accuracy, fp.metrics.demographic_parity_gap(predictions, test[adult.sensitive])


def main():
    trials, adult, rows = arguments(__doc__, trials=8).trials, fp.datasets.load_adult(), []
    for size in (None, 2500, 500):
        results = np.array([campaign(adult, size, seed) for seed in range(trials)])
        cells = (f"{values.mean():.3f} ± {values.std(ddof=1) / trials**0.5:.3f}" for values in results.T)
        rows.append([f"{size:,}" if size else "Every row", *cells])
    publish(
        "fal_shortlist",
        table(["Candidates a round", "Accuracy", "Acceptance-rate gap"], rows)
        + f"\nAdult, no fairness target, {BUDGET} labels in batches of {BATCH}: the mean on test rows over {trials} "
        + "splits at 60/40, and its standard error.",
    )


if __name__ == "__main__":
    main()
