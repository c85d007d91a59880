import numpy as np
import pandas as pd
import pytest
from fal_reference import TIGHT, features_of, people, run, started
from scipy.optimize import LinearConstraint, minimize
from scipy.special import log_softmax
from sklearn.base import clone

import fairpick as fp
from fairpick.models import FairLogisticRegression


def arrays(**options):
    frame, labels = people(**options)
    return frame.drop("job", "group").to_numpy(), labels, frame["group"].to_numpy().astype(str)


def covariances(values, groups):
    return np.array([(groups == g) @ (values - values.mean(axis=0)) / len(values) for g in np.unique(groups)])


@pytest.mark.parametrize(("classes", "groups", "bound"), [(2, 2, 0.05), (2, 2, 0), (2, 4, 0.02), (3, 3, 0.01)])
def test_reaches_the_constrained_optimum(classes, groups, bound):
    X, y, sensitive = arrays(classes=classes, groups=groups, columns=5)
    outputs = 1 if classes == 2 else classes

    def loss(flat):
        theta = flat.reshape(outputs, -1)
        logits = np.pad(X @ theta[:, :-1].T + theta[:, -1], ((0, 0), (classes - outputs, 0)))
        return -log_softmax(logits, axis=1)[np.arange(len(y)), y].sum() + (theta[:, :-1] ** 2).sum() / 2

    limits = np.kron(np.eye(outputs), np.pad(covariances(X, sensitive), ((0, 0), (0, 1))))
    constraint = LinearConstraint(limits, -bound - 1e-9, bound + 1e-9)
    best = minimize(loss, np.zeros(limits.shape[1]), method="SLSQP", constraints=constraint, tol=1e-12)
    model = FairLogisticRegression(bound).fit(X, y, sensitive=sensitive)
    assert np.abs(covariances(model.decision_function(X), sensitive)).max() == pytest.approx(bound, abs=1e-7)
    assert loss(np.column_stack([model.coef_, model.intercept_]).ravel()) == pytest.approx(best.fun, abs=1e-4)


def test_a_loose_bound_or_no_groups_give_plain_logistic_regression():
    X, y, sensitive = arrays()
    plain = clone(TIGHT).fit(X, y).coef_
    assert FairLogisticRegression(10).fit(X, y, sensitive=sensitive).coef_ == pytest.approx(plain, abs=1e-6)
    assert FairLogisticRegression().fit(X, y, sensitive=np.full(len(y), -1)).coef_ == pytest.approx(plain, abs=1e-6)
    with pytest.warns(fp.FairpickNotice, match="without sensitive"):
        FairLogisticRegression().fit(X, y)


def test_weights_repeat_rows_and_rows_without_a_group_are_not_bounded():
    X, y, sensitive = arrays()
    codes, weights = np.where(np.arange(160) < 20, -1, sensitive == "g1"), np.arange(160) % 3
    model, rows = FairLogisticRegression().fit(X, y, weights, sensitive=codes), np.repeat(np.arange(160), weights)
    assert model.coef_ == pytest.approx(FairLogisticRegression().fit(X[rows], y[rows], sensitive=codes[rows]).coef_)
    rows = rows[rows >= 20]
    assert covariances(model.decision_function(X[rows]), codes[rows]) == pytest.approx(0, abs=1e-7)


def test_a_series_is_aligned_by_its_index():
    X, y, sensitive = arrays()
    shuffled = pd.Series(sensitive).sample(frac=1, random_state=0)
    expected = FairLogisticRegression().fit(X, y, sensitive=sensitive).coef_
    assert FairLogisticRegression().fit(pd.DataFrame(X), y, sensitive=shuffled).coef_ == pytest.approx(expected)
    with pytest.raises(fp.FairpickError, match="3 values for 160"):
        FairLogisticRegression().fit(X, y, sensitive=["a", "b", "a"])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("data", [{"rows": 12, "columns": 50}, {"separable": True, "heavy": True}, {"groups": 12}])
def test_hard_tables(data):
    X, y, sensitive = arrays(**data)
    logits = FairLogisticRegression().fit(X, y, sensitive=sensitive).decision_function(X)
    assert covariances(logits, sensitive) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("every_round", [False, True])
def test_as_the_learners_estimator(every_round):
    frame, labels = people()
    strategy = fp.strategies.FAL(max_candidates=6, n_jobs=1)
    learner = started(frame, labels, 10, strategy, estimator=FairLogisticRegression() if every_round else None)
    run(learner, labels, 3)
    final = started(frame, labels, 10, estimator=FairLogisticRegression(), history=learner.history)
    rows = final.training_set().rows
    logits = final.training_set().model.estimator.decision_function(features_of(final)[rows])
    assert len(rows) == 13
    assert covariances(logits, final.pool.groups[rows]) == pytest.approx(0, abs=1e-7)
    assert set(final.model().predict(frame)) <= {0, 1}
