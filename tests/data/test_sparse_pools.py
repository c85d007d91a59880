import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from skactiveml.pool import CoreSet
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB

import fairpick as fp
from fairpick.data.pool import Pool
from fairpick.data.sparse import MATRIX, matrix_of, sparse_frame
from fairpick.integrations.skactiveml import ActiveML
from fairpick.models.logistic import fit_logistic
from fairpick.models.ridge import fit_ridge
from fairpick.strategies.registry import STRATEGIES

ROWS, WIDTH = 2000, 50_000
FEWER_REFITS = {
    "fal": fp.strategies.FAL(max_candidates=10, n_jobs=1),
    "fal-nested": fp.strategies.Nested(shortlist=10, n_jobs=1),
    "fal-nested-append": fp.strategies.Nested(shortlist=10, append=True, n_jobs=1),
}


def documents():
    """Word counts, in which the first ten words tell the class, with an empty row."""
    rng = np.random.default_rng(0)
    labels, groups = rng.integers(2, size=ROWS), rng.integers(2, size=ROWS)
    words = np.column_stack(
        [5 * labels[:, None] + rng.integers(5, size=(ROWS, 4)), rng.integers(10, WIDTH, size=(ROWS, 30))]
    )
    rows = np.repeat(np.arange(ROWS), 34)
    return sparse.csr_array((rows != 7, (rows, words.ravel())), (ROWS, WIDTH), np.float64), labels, groups


X, Y, GROUPS = documents()


def campaign(pool=X, rounds=3, regression=False, fairness=None, **settings):
    task = {"regression": True} if regression else {"classes": [0, 1], "good_outcome": 1}
    learner = fp.ActiveLearner(pool, **{"sensitive": GROUPS, "fairness": fairness, **task, **settings})
    for _ in range(rounds):
        rows = learner.ask(20)
        learner.tell(rows, Y[rows])
    return learner


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_matrix])
def test_a_matrix_survives_the_trip_through_a_frame(kind):
    dense = np.array([[0, 0, 0], [1.5, 0, -2], [0, 0, 0], [0, 3, 0], [0, 0, 0]])
    np.testing.assert_array_equal(matrix_of(sparse_frame(kind(dense))[MATRIX]).toarray(), dense)


@pytest.mark.parametrize(
    ("strategy", "regression"),
    [
        (name, regression)
        for regression in (False, True)
        for name in STRATEGIES["regression" if regression else "classes"]
    ],
)
def test_each_strategy_runs_without_a_dense_pool(strategy, regression):
    learner = campaign(rounds=1, strategy=FEWER_REFITS.get(strategy, strategy), regression=regression)
    tracemalloc.start()
    rows = learner.ask(10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(set(rows)) == 10
    assert peak < ROWS * learner.pool.width * 4 * 0.6


@pytest.mark.parametrize("estimator", [None, LogisticRegression(), MultinomialNB()])
def test_the_model_learns_predicts_and_is_saved(estimator, tmp_path):
    before = X.copy()
    model = campaign(estimator=estimator).model()
    assert (model.predict(X) == Y).mean() > 0.9
    model.save(tmp_path / "model.json")
    np.testing.assert_array_equal(fp.load_model(tmp_path / "model.json").predict(X.tocsc()), model.predict(X))
    assert (before != X).nnz == 0
    with pytest.raises(fp.FairpickError, match="have 9 columns, but the pool had 50,000"):
        model.predict(X[:, :9])


def test_group_targets_and_the_audit_work():
    learner = campaign(fairness=fp.DemographicParity(max_gap=0.05))
    decisions = learner.model().predict(X)
    assert abs(decisions[GROUPS == 0].mean() - decisions[GROUPS == 1].mean()) <= 0.05
    rows = learner.ask(40, purpose="audit")
    learner.tell(rows, Y[rows])
    assert learner.audit()["accuracy"].value > 0.8


def test_metric_fairness_works():
    model = campaign(X[:500], sensitive=None, regression=True, fairness=fp.MetricFairness()).model()
    assert model.account.pool_share <= model.account.max_share
    assert np.corrcoef(model.predict(X), Y)[0, 1] > 0.5


def test_what_needs_dense_rows_is_refused_before_any_label_and_runs_once_reduced():
    with pytest.raises(fp.FairpickError, match="HistGradientBoostingClassifier needs dense rows"):
        campaign(rounds=0, estimator=HistGradientBoostingClassifier())
    with pytest.raises(fp.FairpickError, match=r"ActiveML needs dense rows.*TruncatedSVD"):
        campaign(rounds=0, strategy=ActiveML(CoreSet()))
    model = campaign(rounds=2, strategy=ActiveML(CoreSet()), transformer=TruncatedSVD(5, n_iter=2)).model()
    assert (model.predict(X) == Y).mean() > 0.9


@pytest.mark.parametrize("sensitive", [3, [3], GROUPS])
@pytest.mark.parametrize("transformer", [None, TruncatedSVD(2)])
def test_a_sensitive_column_of_the_matrix_is_no_feature(sensitive, transformer):
    def with_groups(groups):
        return sparse.hstack([X[:, :3], groups[:, None], X[:, 3:10]], "csr")

    model = campaign(with_groups(GROUPS), rounds=1, sensitive=sensitive, transformer=transformer).model()
    np.testing.assert_array_equal(
        model.predict_proba(with_groups(GROUPS)), model.predict_proba(with_groups(1 - GROUPS))
    )
    np.testing.assert_array_equal(model.predict(with_groups(GROUPS).toarray()), model.predict(with_groups(GROUPS)))


def test_a_column_of_large_values_does_not_swamp_the_rest():
    block = Pool.from_table(sparse.csr_array(np.array([[50_000, 1], [70_000, 0], [np.nan, 1.0]]))).take([0, 1, 2])
    assert 0.5 < block.dense()[0, 0] / block.dense()[0, 1] < 2
    assert block.dense()[2, 0] == 0


def test_sparse_fits_equal_dense_fits():
    some, weights = X[:60, :3000], np.linspace(0.5, 2, 60)
    for fit, labels in [(fit_logistic, Y[:60]), (fit_ridge, Y[:60] + np.sin(np.arange(60)))]:
        np.testing.assert_allclose(fit(some, labels, weights), fit(some.toarray(), labels, weights), atol=1e-4)
