from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from fal_reference import TIGHT, features_of, people, refit, started
from scipy import sparse
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_info, threadpool_limits

import fairpick as fp
from fairpick.data.block import Block
from fairpick.models.logistic import with_intercept
from fairpick.models.logistic_estimators import PenalisedInterceptLogistic
from fairpick.strategies.lookahead import outcomes, solver
from fairpick.strategies.lookahead.counting import count_nearby, standing
from fairpick.strategies.lookahead.lookup import Lookup
from fairpick.strategies.lookahead.measure import PoolMeasure
from fairpick.strategies.lookahead.objective import Objective
from fairpick.strategies.lookahead.outcomes import LookAhead
from fairpick.strategies.lookahead.threads import own_threads

LIBLINEAR = LogisticRegression(solver="liblinear", tol=1e-12, max_iter=1000)


def looking(training, measure="mutual_information", n_jobs=1):
    return LookAhead(training, PoolMeasure(measure, training.pool, training.task, training.pool.groups), n_jobs)


def solved(solver, block, dtype):
    coefficients = np.empty((max(2, solver.outputs), len(block), solver.outputs, block.width + 1), dtype)
    distances = solver.refit(block, coefficients)
    return np.concatenate(coefficients), distances.ravel()


def check_coefficients(training, features, reference):
    rows, classes = np.arange(100, 104), training.model.seen
    fits = [refit(training, features, reference, row, label) for label in classes for row in rows]
    expected = np.stack([np.column_stack([fit.coef_, fit.intercept_ + 0 * fit.coef_[:, 0]]) for fit in fits])
    for dtype, tolerance in ((np.float64, 2e-5), (np.float32, 1e-2)):
        error = solved(looking(training).solver, training.pool.take(rows), dtype)[0] - expected
        if len(classes) > 2:  # a common shift of the intercepts changes nothing
            error[:, :, -1] -= error[:, :, -1].mean(axis=1, keepdims=True)
        assert np.abs(error).max() < tolerance * max(1, np.abs(expected).max())


@pytest.mark.parametrize(
    ("estimator", "data"),
    [
        (None, {}),
        (None, {"classes": 4}),
        (None, {"columns": 60}),
        (None, {"columns": 60, "classes": 3}),
        (LogisticRegression(), {"heavy": True}),
        (LogisticRegression(C=0.01), {}),
        (LogisticRegression(C=1000, max_iter=1000), {"separable": True}),
        (LogisticRegression(fit_intercept=False), {"classes": 3}),
        (LogisticRegression(solver="liblinear"), {}),
        (LogisticRegression(solver="liblinear", C=5, intercept_scaling=0.3), {}),
        (LogisticRegression(solver="liblinear", fit_intercept=False), {}),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_coefficients_are_those_of_a_refit(estimator, data, weighted):
    learner = started(*people(**data), 30, estimator=estimator)
    training = replace(learner.training_set(), weights=np.arange(30) % 3 * 1.0 if weighted else None)
    reference = clone(TIGHT if estimator is None else estimator).set_params(tol=1e-12, max_iter=1000)
    if reference.solver == "lbfgs":
        reference.set_params(solver="newton-cholesky")
    check_coefficients(training, features_of(learner), reference)


@pytest.mark.parametrize("columns", [4, 60])
def test_a_penalised_intercept_is_liblinears_problem(columns):
    learner = started(*people(columns=columns), 30, estimator=PenalisedInterceptLogistic())
    training, features = replace(learner.training_set(), weights=np.arange(30) % 3 * 1.0), features_of(learner)
    expected = replace(training, estimator=LIBLINEAR).model.probabilities(training.block)
    assert training.model.probabilities(training.block) == pytest.approx(expected, abs=1e-6)
    check_coefficients(training, features, LIBLINEAR)


@pytest.mark.parametrize("classes", [2, 3])
def test_models_that_do_not_converge_together_are_solved_alone(monkeypatch, classes):
    monkeypatch.setattr(solver, "_MAX_STEPS", 0)
    learner = started(*people(classes=classes, heavy=True), 8)
    check_coefficients(learner.training_set(), features_of(learner), TIGHT)


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(class_weight="balanced"),
        LogisticRegression(solver="saga", l1_ratio=0.5),
        LogisticRegression(C=np.inf),
        LogisticRegressionCV(),
        DecisionTreeClassifier(),
        fp.models.FairLogisticRegression(),
    ],
)
def test_other_objectives_are_not_taken_for_l2(estimator):
    assert Objective.of(estimator, 2) is None


@pytest.mark.parametrize(("classes", "groups"), [(2, 2), (3, 7)])
def test_pruned_counts_equal_brute_force(classes, groups):
    learner = started(*people(2500, classes, groups, heavy=True), 40)
    rows = np.append(np.arange(2500), np.random.default_rng(0).geometric(0.01, 800))  # copies, some in other groups
    block, codes = learner.pool.take(rows), learner.pool.groups[rows]
    codes[7::50] = 0
    codes[::50] = -1
    fast = looking(learner.training_set()).solver
    coefficients, distances = solved(fast, block[:1000], np.float32)
    current, safety = map(np.concatenate, zip(*standing(fast, block), strict=True))
    counts = count_nearby(coefficients, distances, groups, block, codes, current, safety)
    logits = with_intercept(block.dense()) @ coefficients.transpose(1, 2, 0)
    decided = logits[0] > 0 if classes == 2 else logits.argmax(axis=0)
    expected = np.array([[(decided[codes == g] == k).sum(axis=0) for k in range(classes)] for g in range(groups)])
    assert np.ptp(expected, axis=2).max() > 10
    assert np.abs(counts - expected).sum() <= 6  # of millions of decisions, in single precision


@pytest.mark.parametrize("size", [20, 5000])  # too few rows to join columns, and enough
@pytest.mark.parametrize("levels", [(), (3,), (2, 7, 200, 5, 30, 4)])
@pytest.mark.parametrize("sparse", [0, 9])
def test_looked_up_logits_are_the_product(size, levels, sparse):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, np.array(levels, int) + 1, (size, len(levels))).astype(np.uint8)
    words = csr_array(rng.binomial(1, 0.2, (size, sparse))) if sparse else None
    block = Block(rng.normal(size=(size, 3)).astype(np.float32), codes, levels, words)
    lookup = Lookup.of(block, np.linspace(0, 1, size), np.float64)
    coefficients = rng.normal(size=(block.width + 1, 11))
    expected = with_intercept(block.dense()) @ coefficients
    for distance, rows in ((1, slice(3, None)), (0.1, slice(size // 10))):
        assert np.allclose(np.subtract(*lookup.tables(coefficients, distance).sides(rows)), expected[rows])
    assert len(lookup.codes) == (3 if size > 20 and len(levels) > 1 else len(levels))


def test_threads_change_nothing_and_give_blas_its_cores_back():
    learner = started(*people(6000, heavy=True), 40)
    answers = []
    for cores in (1, 2):
        with threadpool_limits(cores, "blas"):
            with own_threads():
                answers.append(looking(learner.training_set()).after(np.arange(40, 6000)))
            assert {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"} == {cores}
    assert np.mean(answers[0] == answers[1]) > 0.999


def test_passes_and_blocks_change_nothing(monkeypatch):
    frame, labels = people(600, 3, 3)
    training, rows = (
        started(pl.concat([frame, frame[:50]]), np.append(labels, labels[:50]), 20).training_set(),
        np.arange(650),
    )
    whole = looking(training).after(rows, exact=True)
    monkeypatch.setattr(outcomes, "_PASS_CELLS", 30_000)
    monkeypatch.setattr("fairpick.data.pool._BLOCK_CELLS", 1)
    assert looking(training).after(rows, exact=True) == pytest.approx(whole, abs=1e-14)
    assert np.mean(np.abs(looking(training).after(rows) - whole) < 1e-14) > 0.95


def test_a_weak_penalty_on_separable_labels():
    training = started(*people(separable=True), 4, estimator=LogisticRegression(C=1e4)).training_set()
    rows = np.arange(60, 160)
    literal = looking(replace(training, estimator=clone(TIGHT).set_params(C=1e4))).by_refits(rows, np.arange(2))
    assert looking(training).after(rows) == pytest.approx(literal, abs=1e-12)


def test_sparse_columns():
    frame, labels = people()
    words = sparse.random(160, 40, density=0.1, format="csr", random_state=0)
    training, rows = started(words, labels, 20, sensitive=frame["group"]).training_set(), np.arange(60, 160)
    assert looking(training).after(rows, exact=True) == pytest.approx(looking(training).by_refits(rows, np.arange(2)))
