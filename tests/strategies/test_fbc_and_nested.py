from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from fal_reference import (
    candidates_of,
    combined,
    features_of,
    literal_terms,
    mutual_information,
    people,
    refit,
    run,
    shortfall,
    started,
)
from scipy import sparse
from scipy.special import entr
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC, LinearSVC

from fairpick.data.block import Block
from fairpick.strategies import FBC, Nested
from fairpick.strategies.fbc import CovarianceGain


def cov(left, right):
    return (left - left.mean(axis=0)).T @ (right - right.mean(axis=0)) / len(left)


def literal_covariance_terms(learner, rows):
    """The entropy of each row, and Equation 5 on indicators."""
    training, features = learner.training_set(), features_of(learner)
    model, weights = refit(training, features), training.weights
    repeats = np.repeat(np.arange(len(training.rows)), 1 if weights is None else weights.astype(int))
    labelled, labels = training.rows[repeats], training.labels[repeats]
    outputs = model.classes_[-len(model.coef_) :]
    importance = np.abs(model.coef_.T) * np.abs(cov(features, np.eye(learner.pool.n_groups)[learner.pool.groups])).mean(
        axis=1, keepdims=True
    )

    def tie(rows, labels):
        return (importance * np.abs(cov(features[rows], 1.0 * (labels[:, None] == outputs)))).sum()

    after = np.array([[tie(np.append(labelled, row), np.append(labels, k)) for k in model.classes_] for row in rows])
    probabilities = model.predict_proba(features[rows])
    return entr(probabilities).sum(axis=1), (probabilities * (tie(labelled, labels) - after)).sum(axis=1)


@pytest.mark.parametrize("data", [{}, {"heavy": True}, {"classes": 3, "groups": 3}])
@pytest.mark.parametrize("alpha", [0, 0.6])
def test_fbc_is_equation_5(data, alpha):
    learner = started(*people(**data), 20, FBC(alpha))
    assert shortfall(learner, combined(alpha, *literal_covariance_terms(learner, candidates_of(learner)))) < 1e-4


def test_the_covariance_gain_takes_weights_and_sparse_columns():
    learner, rows = started(*people(), 20), np.arange(100, 160)
    training = replace(learner.training_set(), weights=1.0 + np.arange(20) % 2)
    learner.training_set = lambda: training
    block, expected = learner.pool.take(rows), literal_covariance_terms(learner, rows)[1]
    as_sparse = Block(block.numbers[:, :1], block.codes[:, :0], (), sparse.csr_matrix(block.dense()[:, 1:]))
    for form in (block, as_sparse):
        gains = CovarianceGain.of(training).expected(form, training.model.probabilities(block).T)
        assert gains == pytest.approx(expected, abs=1e-7)


def test_fbc_does_not_depend_on_how_groups_and_classes_are_numbered():
    frame, labels = people(classes=3, groups=3)
    renamed = frame.with_columns(pl.col("group").replace({"g0": "g1", "g1": "g0"}))
    learners = started(frame, labels, 10, FBC(0.2)), started(renamed, labels, 10, FBC(0.2), classes=[1, 2, 0])
    assert np.array_equal(*(run(learner, labels, 5) for learner in learners))


@pytest.mark.parametrize("estimator", [RandomForestClassifier(5), LinearSVC(), SVC(kernel="linear")])
def test_fbc_with_other_classifiers(estimator):
    frame, labels = people(classes=4)
    assert len(set(run(started(frame, labels, 20, "fbc", estimator=estimator), labels, 2, 3))) == 6


@pytest.mark.parametrize("term", ["lookahead", "covariance"])
def test_nested_takes_the_fairest_of_the_most_uncertain(term):
    learner = started(*people(), 20, Nested(16, term))
    rows = candidates_of(learner)
    rows = rows[np.argsort(-literal_covariance_terms(learner, rows)[0])[:16]]
    gains = -literal_terms(learner, rows)[1] if term == "lookahead" else literal_covariance_terms(learner, rows)[1]
    assert learner.ask(1) == rows[gains.argmax()]


@pytest.mark.parametrize("term", ["lookahead", "covariance"])
def test_append_doubles_the_rows_whose_label_made_the_model_fairer(term):
    frame, labels = people()
    learner = started(frame, labels, 10, Nested(16, term, append=True))
    features, groups, expected = features_of(learner), learner.pool.groups, {}

    def unfairness(model):
        if term == "covariance":
            return abs(cov(model.decision_function(features), groups))
        return mutual_information(model.predict(features), groups)

    for _ in range(12):
        training, (row,) = learner.training_set(), learner.ask(1)
        after = unfairness(refit(training, features, row=row, label=labels[row]))
        expected[row] = 2 if after < unfairness(refit(training, features)) - 1e-9 else 1
        learner.tell([row], [labels[row]])
    training = learner.training_set()
    assert set(expected.values()) == {1, 2}
    assert training.weights.tolist() == [expected.get(row, 1) for row in training.rows]


def test_a_correction_gives_the_weight_that_the_right_label_would_have_had():
    frame, labels = people(classes=3)
    start = np.minimum(labels, 1)  # the third class has no label yet
    corrected, weights = started(frame, start, 10, "fal-nested-append", classes=[0, 1, 2]), []
    rows = corrected.ask(8)
    for label in (0, 1, 2):
        direct = started(frame, start, 10, "fal-nested-append", classes=[0, 1, 2])
        direct.tell(direct.ask(8), [label] * 8)
        corrected.tell(rows, [label] * 8)
        assert corrected.training_set().is_same(direct.training_set())
        weights.append(tuple(corrected.training_set().weights))
    assert len(set(weights)) == 3
