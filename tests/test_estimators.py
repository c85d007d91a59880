"""The estimators for labels that one has already, among scikit-learn's tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
import skops.io
from fairlearn.metrics import MetricFrame, selection_rate
from loans import loans
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import fairpick as fp
from fairpick.errors import collected_notices

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice", "ignore::sklearn.exceptions.SkipTestWarning")

TABLE = pd.DataFrame(loans(400).to_dict(as_series=False))
X, GROUPS, REPAID = TABLE[["income", "debt", "area"]], TABLE["group"], TABLE["repaid"]
OTHER_WORDS = "The input is refused with a ValueError, but in fairpick's own words."
SURVEY_WEIGHTS = "The weights are survey weights, so a row of weight 2 is not as much evidence as two rows."
EXPECTED_FAILURES = dict.fromkeys(
    ["check_n_features_in_after_fitting", "check_estimators_empty_data_messages", "check_fit2d_predict1d"], OTHER_WORDS
) | dict.fromkeys([f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")], SURVEY_WEIGHTS)


@pytest.fixture(scope="module")
def card():
    options = {"fairness": fp.DemographicParity(), "decision": fp.Rate(0.3, of="yes"), "good_outcome": "yes"}
    return fp.ScorecardClassifier(**options).fit(X, REPAID, sensitive_features=GROUPS)


@pytest.mark.parametrize(
    ("estimator", "more"),
    [(fp.ScorecardClassifier(), {}), (fp.ScorecardRegressor(), {"check_fit2d_1sample": OTHER_WORDS})],
    ids=["classes", "numbers"],
)
def test_scikit_learns_own_checks(estimator, more):
    results = check_estimator(estimator, expected_failed_checks=EXPECTED_FAILURES | more)
    for result in (each for each in results if each["expected_to_fail_reason"] == OTHER_WORDS):
        assert isinstance(result["exception"].__cause__, fp.FairpickError), result["check_name"]


def test_it_is_the_model_of_a_learner_with_the_same_labels(card):
    options = {"fairness": card.fairness, "decision": card.decision, "good_outcome": "yes"}
    model = fp.ActiveLearner(X, sensitive=GROUPS, classes=["no", "yes"], labels=REPAID, **options).model()
    assert card.scorecard().equals(model.scorecard())
    assert list(card.feature_names_in_) == list(model.feature_names_in_) == list(X)
    assert card.n_features_in_ == model.n_features_in_ == 3
    selected = card.predict(X) == "yes"
    rates = MetricFrame(metrics=selection_rate, y_true=REPAID == "yes", y_pred=selected, sensitive_features=GROUPS)
    assert rates.difference() <= 0.05
    assert rates.overall == pytest.approx(0.3, abs=0.01)


def test_by_default_each_row_gets_its_likeliest_class():
    is_rare = (REPAID == "no") & (X.index % 5 == 0)
    with pytest.warns(fp.FairpickNotice, match="so 0.0% of rows get True"):
        fitted = fp.ScorecardClassifier().fit(X, is_rare)
    assert np.array_equal(fitted.predict(X), fitted.classes_[fitted.predict_proba(X).argmax(axis=1)])


def test_groups_are_routed_through_a_search_a_pipeline_and_a_vote():
    with config_context(enable_metadata_routing=True):
        fair = fp.ScorecardClassifier(fairness=fp.DemographicParity()).set_fit_request(sensitive_features=True)
        pipeline, groups = make_pipeline(FunctionTransformer(), fair), {"sensitive_features": GROUPS}
        search = GridSearchCV(pipeline, {"scorecardclassifier__max_columns": [2]}, cv=2, scoring="roc_auc")
        assert search.fit(X, REPAID, **groups).best_estimator_[-1].audit().sensitive == ("group",)
        assert cross_validate(fair, X, REPAID, cv=2, params=groups)["test_score"].min() > 0.6
        vote = VotingClassifier([("fair", fair)], voting="soft").fit(X, REPAID, **groups)
    assert set(vote.predict(X)) == {"no", "yes"}
    assert cross_val_predict(fp.ScorecardClassifier(), X, REPAID, cv=2, method="predict_proba").shape == (400, 2)


def test_the_audit_is_not_in_sample():
    rng = np.random.default_rng(0)
    noise, labels = rng.normal(size=(150, 40)), rng.integers(2, size=150)
    fitted = fp.ScorecardClassifier(max_columns="all").fit(noise, labels)
    assert fitted.audit()["auc"].low < 0.5
    assert fitted.audit()["auc"].high < roc_auc_score(labels, fitted.decision_function(noise))


@pytest.mark.parametrize("labels", [REPAID, REPAID.to_frame()], ids=["series", "frame"])
def test_an_index_in_another_order_is_refused_until_it_is_aligned(card, labels):
    shuffled = labels.sample(frac=1, random_state=0)
    with pytest.raises(fp.FairpickError, match="The index of y differs"):
        clone(card).fit(X, shuffled, sensitive_features=GROUPS)
    with pytest.raises(fp.FairpickError, match="The index of sensitive_features differs"):
        clone(card).fit(X, labels, sensitive_features=GROUPS[::-1])
    assert clone(card).fit(X, shuffled.loc[X.index], sensitive_features=GROUPS).scorecard().equals(card.scorecard())


def test_fewer_labels_than_rows_are_matched_by_index():
    some, blanked = (fp.ScorecardClassifier().fit(X, y) for y in (REPAID[:99:-1], REPAID.where(X.index >= 100)))
    assert some.scorecard().equals(blanked.scorecard())


@pytest.mark.parametrize(("name", "words"), [("?", "'?' is read as a class"), ("rare", "0.0% of rows get 'rare'")])
def test_a_third_class_that_looks_blank_or_goes_to_nobody_is_pointed_out(name, words):
    with collected_notices() as notices:
        fp.ScorecardClassifier().fit(X, REPAID.mask(X.index % 12 == 0, name))
    assert sum(words in notice for notice in notices) == 1


@pytest.mark.parametrize("is_derived", [False, True])
def test_a_column_that_lends_its_name_to_other_groups_is_not_left_out_in_silence(is_derived):
    groups = X["debt"] > 0 if is_derived else X["area"]
    with collected_notices() as notices:
        fp.ScorecardClassifier().fit(X, REPAID, sensitive_features=groups)
    assert any("named after the column 'debt'" in notice for notice in notices) == is_derived


def test_one_mistyped_number_does_not_make_the_model_seem_flat():
    audit = fp.ScorecardRegressor().fit(X, TABLE["amount"].mask(X.index == 3, 1e7)).audit()
    kinds = {finding.kind for finding in audit.findings}
    assert "doubtful labels" in kinds
    assert "flat predictions" not in kinds


def test_the_audit_allows_for_any_label_where_there_is_none():
    audit = fp.ScorecardClassifier().fit(X, REPAID.where(X.index >= 100)).audit()
    assert audit.labels == 300
    assert audit["accuracy"].width > 0.25
    assert any("no label for 100 rows" in note for note in audit.notes)


def test_a_saved_estimator_has_no_rows_and_one_type_to_trust(card):
    saved = skops.io.dumps(card)  # as MLflow saves a model by default
    assert skops.io.get_untrusted_types(data=saved) == ["fairpick.estimators.ScorecardClassifier"]
    for loaded in skops.io.loads(saved, trusted=[fp.ScorecardClassifier]), pickle.loads(pickle.dumps(card)):
        assert loaded.get_params() == card.get_params()
        assert np.array_equal(loaded.predict_proba(X), card.predict_proba(X))
        with pytest.raises(fp.FairpickError, match="training rows"):
            loaded.audit()
    with pytest.raises(NotFittedError):
        clone(card).scorecard()


def test_a_column_that_gives_the_labels_away_is_pointed_out():
    with pytest.warns(fp.FairpickNotice, match="'repaid' alone"):
        fp.ScorecardClassifier().fit(X.assign(repaid=REPAID), REPAID)


@pytest.mark.parametrize("groups", [GROUPS, GROUPS.to_frame(), GROUPS.to_numpy(), list(GROUPS)])
def test_groups_are_refused_as_a_parameter_since_a_pickle_would_hold_them(groups):
    with pytest.raises(fp.FairpickError, match="as sensitive_features"):
        fp.ScorecardClassifier(sensitive=groups).fit(X, REPAID)


def test_groups_given_twice_are_refused():
    with pytest.raises(fp.FairpickError, match="twice"):
        fp.ScorecardRegressor(sensitive="area").fit(X, TABLE["amount"], sensitive_features=GROUPS)


@pytest.mark.parametrize(
    ("is_known", "column"), [(X["debt"] < 0, "'debt'"), (GROUPS == "a", "'group'"), (X.index % 2, "")]
)
def test_labelled_rows_that_differ_from_the_others_are_pointed_out(is_known, column):
    with collected_notices() as notices:
        fitted = fp.ScorecardClassifier().fit(X, REPAID.where(is_known > 0), sensitive_features=GROUPS)
    for said in notices, fitted.account.notes:
        assert sum(f"differ from the others, most of all in {column}" in line for line in said) == bool(column)
