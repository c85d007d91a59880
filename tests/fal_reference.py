"""Small campaigns, and the paper's algorithms written out literally on scikit-learn, to test against."""

import copy

import numpy as np
import polars as pl
from scipy.special import entr
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

import fairpick as fp

TIGHT = LogisticRegression(solver="newton-cholesky", tol=1e-12, max_iter=500)


def next_pick(learner):
    """The row that the learner would ask for, on a copy of its history."""
    twin = copy.copy(learner)
    twin.event_log = copy.deepcopy(learner.event_log)
    return twin.ask(1)[0]


def people(rows=160, classes=2, groups=2, columns=3, *, separable=False, heavy=False, seed=0):
    """A frame whose first column gives the group away in part, and its labels."""
    rng = np.random.default_rng(seed)
    group = rng.integers(groups, size=rows)
    numbers = rng.standard_cauchy((rows, columns)) if heavy else rng.normal(size=(rows, columns))
    numbers[:, 0] += group
    job = rng.choice(5, size=rows, p=[0.5, 0.25, 0.15, 0.07, 0.03])
    score = numbers[:, 0] + numbers[:, 1] / 2 + (job == 1) + (0 if separable else rng.normal(size=rows))
    labels = np.digitize(score, np.quantile(score, np.arange(1, classes) / classes))
    frame = pl.DataFrame(numbers).with_columns(
        job=pl.Series([f"job {j}" for j in job]), group=pl.Series([f"g{g}" for g in group])
    )
    return frame, labels


def started(frame, labels, known, strategy="fal", **options):
    """A learner that knows ``known`` labels from the start, with every class among them."""
    firsts = np.unique(labels, return_index=True)[1]
    rows = list(dict.fromkeys([*firsts, *range(len(labels))]))[:known]
    given = [labels[row] if row in rows else None for row in range(len(labels))]
    defaults = {"sensitive": "group", "classes": np.unique(labels), "fairness": None, "reserve": 0}
    return fp.ActiveLearner(frame, labels=given, strategy=strategy, **defaults | options)


def run(learner, labels, rounds, n=1):
    asked = []
    for _ in range(rounds):
        asked.append(learner.ask(n))
        learner.tell(asked[-1], labels[asked[-1]])
    return np.concatenate(asked)


def features_of(learner):
    return learner.pool.take(np.arange(len(learner.pool))).dense()


def candidates_of(learner):
    return np.delete(np.arange(len(learner.pool)), [*learner.labels, *learner.pending])


def mutual_information(predictions, groups):
    def entropy(values):
        return entr(np.unique(values, return_counts=True)[1] / len(values)).sum()

    return entropy(predictions) + entropy(groups) - entropy(predictions * 1000 + groups)


def refit(training, features, estimator=TIGHT, row=None, label=None):
    rows, labels = list(training.rows), list(training.labels)
    weights = [1] * len(rows) if training.weights is None else list(training.weights)
    if row is not None:
        place = np.searchsorted(rows, row)
        for values, value in ((rows, row), (labels, label), (weights, 1)):
            values.insert(place, value)
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return clone(estimator).fit(
            features[rows], labels, **({"sample_weight": weights} if set(weights) != {1} else {})
        )


def literal_terms(learner, rows, estimator=TIGHT, measure=mutual_information):
    """The entropy of each row, and its expected unfairness by Algorithm 3."""
    training, features, groups = learner.training_set(), features_of(learner), learner.pool.groups
    current = refit(training, features, estimator)
    probabilities, grouped = current.predict_proba(features[rows]), groups >= 0
    after = [
        [
            measure(refit(training, features, estimator, row, label).predict(features[grouped]), groups[grouped])
            for label in current.classes_
        ]
        for row in rows
    ]
    return entr(probabilities).sum(axis=1), (probabilities * after).sum(axis=1)


def combined(alpha, entropy, gain):
    """Equation 2, on scaled terms."""
    entropy, gain = ((v - v.min()) / np.ptp(v) if np.ptp(v) > 1e-13 else 0 * v for v in (entropy, gain))
    return alpha * entropy + (1 - alpha) * gain


def shortfall(learner, scores):
    """How far the learner's next pick scores below the best candidate."""
    return scores.max() - scores[candidates_of(learner) == next_pick(learner)].item()
