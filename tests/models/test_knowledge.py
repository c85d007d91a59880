"""A proxy label and directions, as a user gives them; and the scores of labels that are left out."""

import numpy as np
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fairpick as fp
from fairpick.data.pool import Pool

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")
RNG = np.random.default_rng(0)
X = RNG.normal(size=(1000, 8))
SIGNAL = X @ [1, -1, 1, -1, 1, -1, 1, -1]
TRUTH, OLD = (np.where(SIGNAL + RNG.logistic(size=1000) > 0, "yes", "no") for _ in range(2))
ROWS = pl.DataFrame(X, schema=list("abcdefgh"))
WITH_OLD = ROWS.with_columns(old=OLD)


def labelled(pool=ROWS, n=16, truth=TRUTH, **options):
    task = {} if options.get("regression") else {"classes": ["no", "yes"], "good_outcome": "yes"}
    return fp.ActiveLearner(pool, fairness=None, labels=[*truth[:n], *[None] * (1000 - n)], **task, **options)


def test_a_proxy_helps_and_is_the_same_from_a_column_values_a_file_or_a_pool(tmp_path):
    WITH_OLD.write_parquet(path := tmp_path / "pool.parquet")
    expected = labelled(proxy_label=OLD).model().predict_proba(ROWS)
    assert ((expected[:, 1] > 0.5) == (SIGNAL > 0)).mean() > 0.9
    assert ((labelled().model().predict(ROWS) == "yes") == (SIGNAL > 0)).mean() < 0.85
    for learner in (
        labelled(WITH_OLD, proxy_label="old"),
        labelled(WITH_OLD, proxy_label=8),
        labelled(path, proxy_label="old"),
        labelled(Pool.from_table(WITH_OLD, proxy_label="old")),
    ):
        assert learner.model().predict_proba(ROWS) == pytest.approx(expected)
        assert "started from a proxy label" in str(learner.model().account)


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_a_transformer_cannot_make_the_proxy_a_feature(in_pipeline):
    scaler = make_column_transformer((StandardScaler(), ["a", "b"]), remainder="passthrough")
    options = {"estimator": make_pipeline(scaler, LogisticRegression())} if in_pipeline else {"transformer": scaler}
    pool = ROWS.with_columns(old=(OLD == "yes").astype(int))
    learner = fp.ActiveLearner(pool, classes=[0, 1], fairness=None, proxy_label="old", **options)
    learner.tell(range(100), (TRUTH[:100] == "yes").astype(int))
    model = learner.model()
    assert (model.predict_proba(ROWS) == model.predict_proba(pool)).all()
    assert ("no part of this model" in str(model.account)) == in_pipeline


def test_a_proxy_of_pure_noise_is_not_used():
    model = labelled(proxy_label=np.roll(OLD, 1)).model()
    assert (model.predict_proba(ROWS) == labelled().model().predict_proba(ROWS)).all()
    assert "proxy label is not used" in str(model.account)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pool": WITH_OLD, "proxy_label": OLD}, "proxy_label='old'"),
        ({"proxy_label": [*SIGNAL.astype(str)[1:], "high"]}, "row 999: .high. is not a finite number"),
        ({"proxy_label": ROWS["a"]}, "proxy_label=.a., and name it in use="),
        ({"proxy_label": OLD[:5]}, "5 values"),
        ({"proxy_label": ["no"] * 1000}, "says nothing"),
        ({"directions": {"a": "sideways"}}, "'up' or 'down'"),
        ({"pool": WITH_OLD, "directions": {"old": "up"}}, "for a number or a date"),
        ({"directions": {"a": "up"}, "estimator": LogisticRegression()}, "not to LogisticRegression"),
    ],
)
def test_knowledge_that_cannot_be_used_is_refused(options, message):
    with pytest.raises(fp.FairpickError, match=message):
        labelled(**options)


def test_a_contradicted_direction_holds_and_is_named():
    learner = labelled(n=200)
    learner.model()
    learner.directions = {"a": "up", "b": "up"}
    model = learner.model()
    raised = model.predict_proba(ROWS.with_columns(pl.col("b") + 1))
    assert (raised[:, 1] >= model.predict_proba(ROWS)[:, 1] - 1e-7).all()
    assert [note for note in model.account.notes if "contradict" in note] == [
        "The labels contradict the direction 'up' of 'b'. The model keeps to it, so check it."
    ]


def test_predicted_numbers_stay_plausible_and_ignore_a_slip():
    wages = np.exp(SIGNAL / 4)
    clean = labelled(n=100, truth=wages, regression=True).model()
    assert clean.predict(ROWS * 10, force=True).min() >= 0
    slipped = labelled(n=100, truth=wages * np.where(np.arange(1000) == 7, 1000, 1), regression=True)
    assert np.abs(slipped.model().predict(ROWS) - clean.predict(ROWS)).mean() < 0.05 * wages.std()
    assert slipped.doubtful.tolist() == [7]


@pytest.mark.parametrize(
    ("estimator", "truth", "method"), [(LogisticRegression(), TRUTH, "decision_function"), (Ridge(), SIGNAL, "predict")]
)
def test_an_estimators_left_out_scores_are_cross_validations(estimator, truth, method):
    training = labelled(n=60, truth=truth, regression=method == "predict", estimator=estimator).training_set()
    folds = PredefinedSplit(training.folds)
    expected = cross_val_predict(estimator, training.block.dense(), truth[:60], cv=folds, method=method)
    assert training.left_out[:, 0] == pytest.approx(expected, abs=1e-4)


def test_left_out_scores_exist_where_an_estimator_needs_every_label():
    assert np.isfinite(labelled(n=5, estimator=KNeighborsClassifier()).training_set().left_out).all()
