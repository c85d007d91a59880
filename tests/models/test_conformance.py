"""Our estimators among scikit-learn's tools, and in a notebook."""

import pickle

import numpy as np
import pytest
from loans import loans
from sklearn import config_context
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import fairpick as fp
from fairpick.models import FairLogisticRegression, MetricFairRegressor

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice", "ignore::sklearn.exceptions.SkipTestWarning")

TABLE = loans(300)
X, GROUPS = TABLE.select("income", "debt").to_numpy(), TABLE["group"].to_numpy()
CLASSES, AMOUNTS = TABLE["repaid"].to_numpy(), TABLE["amount"].to_numpy()


@pytest.mark.parametrize(
    "estimator", [FairLogisticRegression(), MetricFairRegressor(), MetricFairRegressor(n_fourier=200)], ids=repr
)
def test_scikit_learns_own_checks(estimator):
    check_estimator(estimator)


def test_groups_are_routed_through_a_search_and_a_pipeline():
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), FairLogisticRegression().set_fit_request(sensitive=True))
        search = GridSearchCV(pipeline, {"fairlogisticregression__C": [0.1, 1]}, cv=2).fit(X, CLASSES, sensitive=GROUPS)
    assert np.cov(search.decision_function(X), GROUPS == "a")[0, 1] == pytest.approx(0, abs=1e-6)


def test_a_search_over_the_regressor_finds_that_fairness_costs_accuracy():
    pipeline = make_pipeline(StandardScaler(), MetricFairRegressor(radius=1.0))
    search = GridSearchCV(pipeline, {"metricfairregressor__penalty": [1e4, 1e-4]}, cv=2).fit(X, AMOUNTS)
    assert search.best_index_ == 1
    assert search.best_score_ > 0.7


def finished(regression):
    task = {"regression": True} if regression else {"classes": ["yes", "no"]}
    fairness = fp.MetricFairness() if regression else fp.DemographicParity()
    labels = AMOUNTS if regression else CLASSES
    return fp.ActiveLearner(X, sensitive=GROUPS, fairness=fairness, labels=labels, **task), labels


@pytest.mark.parametrize("regression", [False, True])
def test_a_finished_model_is_a_frozen_estimator(regression):
    learner, labels = finished(regression)
    model = learner.model()
    assert (is_regressor if regression else is_classifier)(model)
    pipeline = make_pipeline(FunctionTransformer(), model).fit(X[:5], labels[:5])
    for same in (clone(model), pickle.loads(pickle.dumps(model)), pipeline):
        np.testing.assert_array_equal(same.predict(X), model.predict(X))
    assert cross_val_score(model, X, labels, cv=2).min() > 0.5
    assert permutation_importance(model, X, labels, n_repeats=1, random_state=0).importances_mean[1] > 0.05


def test_the_learner_and_the_model_show_in_a_notebook_and_text_stays_text():
    rows = TABLE.select("income", "debt", "group").rename({"income": "<script>"})
    learner = fp.ActiveLearner(
        rows, sensitive="group", classes=["no", "yes"], fairness=fp.DemographicParity(), budget=90
    )
    learner.tell(range(60), CLASSES[:60])
    assert "60 spent of 90" in learner._repr_html_()
    assert f">{(GROUPS[:60] == 'a').sum()}<" in learner._repr_html_()
    shown = learner.model()._repr_mimebundle_()["text/html"]
    assert "Trained on 60 labels" in shown
    for page in (shown, learner._repr_html_()):
        assert "&lt;script&gt;" in page
        assert "<script>" not in page
