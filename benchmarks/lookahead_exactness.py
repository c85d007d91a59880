"""How FAL's pick scores under literal, tightly converged refits of every candidate, on real tables."""

import numpy as np
import polars as pl
from harness import arguments, publish, table, verdict
from scipy.special import entr
from sklearn import config_context
from sklearn.linear_model import LogisticRegression

import fairpick as fp

ALPHAS = (0, 0.2, 0.4, 0.6, 0.8)


def literal_terms(learner, candidates):
    """Each candidate's entropy and expected fall in mutual information, both scaled to run from 0 to 1."""
    pool, training = learner.pool, learner.training_set()
    features = pool.take(np.arange(len(pool))).dense()
    model = LogisticRegression(solver="newton-cholesky", tol=1e-11, warm_start=True)
    probabilities = model.fit(features[training.rows], training.labels).predict_proba(features[candidates])

    def unfairness(row, label):
        model.fit(features[np.append(training.rows, row)], np.append(training.labels, label))
        joint = np.histogram2d(model.predict(features), pool.groups, bins=np.arange(5))[0] / len(pool)
        return entr(joint.sum(axis=0)).sum() + entr(joint.sum(axis=1)).sum() - entr(joint).sum()

    with config_context(assume_finite=True, skip_parameter_validation=True):
        after = [[unfairness(row, label) for label in np.unique(training.labels)] for row in candidates]
    terms = entr(probabilities).sum(axis=1), -(probabilities * after).sum(axis=1)
    return [(term - term.min()) / np.ptp(term) for term in terms]


def measure(name, frame, target, size, counts, seed, **options):
    frame = frame[np.random.default_rng(seed).permutation(frame.height)[:size]]
    labels = frame[target]
    settings = {"classes": labels.unique().sort(), "fairness": None, "reserve": 0}
    learner = fp.ActiveLearner(frame.drop(target), strategy="fal", **settings, **options)
    for count in counts:
        while learner.spent < count or len(set(learner.labels.values())) < 2:
            rows = learner.ask(1)
            learner.tell(rows, labels[rows])
        candidates = np.delete(np.arange(size), list(learner.labels))
        entropy, gain = literal_terms(learner, candidates)
        worst = 0
        for alpha in ALPHAS:
            twin = fp.ActiveLearner(
                learner.pool, strategy=fp.strategies.FAL(alpha), history=learner.history, **settings
            )
            scores = alpha * entropy + (1 - alpha) * gain
            worst = max(worst, scores.max() - scores[candidates == twin.ask(1)].item())
        yield [name, f"{size:,}", learner.spent, f"{worst:.6f}", verdict(worst <= 0.001)]


def main():
    options = arguments(__doc__, needs_data=True, seed=1)
    compas, adult = fp.datasets.load_compas(options.data_dir), fp.datasets.load_adult()
    methods = pl.read_csv(options.data_dir / "contraceptive_method_choice.csv")
    by_age = {"sensitive": "wife_age", "bands": {"wife_age": [28, 37]}}
    rows = [
        *measure("COMPAS", compas.frame, compas.target, 3525, (6, 50, 200), options.seed, sensitive="race"),
        *measure("Adult", adult.frame, adult.target, 1000, (20, 100), options.seed, sensitive="sex"),
        *measure("Contraceptive method, 3 classes, 3 groups", methods, "method", 880, (6, 100), options.seed, **by_age),
    ]
    header = ["Table", "Pool rows", "Labels", "Best score less the pick's", "At most 0.001"]
    publish("lookahead_exactness", table(header, rows) + f"\nEach line is the worst of α = {str(ALPHAS)[1:-1]}.")


if __name__ == "__main__":
    main()
