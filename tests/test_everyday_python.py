"""The learner as people write it: recoded and restated sensitive columns, pandas' own types, changed settings."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from loans import loans
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neighbors import RadiusNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import fairpick as fp

pytestmark = pytest.mark.filterwarnings("error")

TABLE = loans(400)
POOL = TABLE.drop("repaid", "amount")
FRAME = pd.DataFrame(POOL.to_dict(as_series=False))
TRUTH = TABLE["repaid"].to_numpy()
SOME = np.where(np.arange(400) < 80, TRUTH, None)
SMALL = {"strategies": "random", "budget": 20, "trials": 1, "n_jobs": 1}


def learner_on(pool=FRAME, **options):
    settings = {"sensitive": "group", "classes": ["no", "yes"], "fairness": fp.DemographicParity(), "labels": SOME}
    return fp.ActiveLearner(pool, **settings | options)


@pytest.mark.parametrize(
    ("pool", "sensitive", "left_out"),
    [
        (FRAME, (FRAME["group"] == "a").to_numpy(), "group"),
        (pd.get_dummies(FRAME, columns=["group"]), "group_a", "group_b"),
        (pd.get_dummies(FRAME, columns=["group"], drop_first=True), FRAME["group"], "group_b"),
    ],
)
def test_a_column_that_restates_the_groups_is_no_feature(pool, sensitive, left_out):
    with pytest.warns(fp.FairpickNotice, match=f"restate the sensitive column: '{left_out}'"):
        model = learner_on(pool, sensitive=sensitive).model()
    assert (model.predict(FRAME.drop(columns="group")) == learner_on().model().predict(FRAME)).all()


def test_a_flag_that_all_but_equals_the_groups_is_left_out_with_a_notice():
    pool = FRAME.assign(nearly=(FRAME["group"] == "a") | (FRAME.index == FRAME["group"].eq("b")[::-1].idxmax()))
    with pytest.warns(fp.FairpickNotice, match="nearly reveal the group: 'nearly'"):
        assert "nearly" not in learner_on(pool).pool.encoder.sources
    assert learner_on(pool, use=["nearly"]).columns["nearly"] == "number"


def test_derived_groups_are_not_looked_for_in_the_column_that_they_are_named_after():
    recoded = FRAME["group"].map({"a": "first", "b": "second"})
    model = learner_on(sensitive=recoded, sensitive_at_prediction=True).model()
    with pytest.raises(fp.FairpickError, match="sensitive="):
        model.predict(FRAME)
    assert fp.metrics.demographic_parity_gap(model.predict(FRAME, sensitive=recoded), recoded) <= 0.05
    with pytest.warns(fp.FairpickNotice, match="decided without the target"):
        model.predict(FRAME, sensitive=FRAME["group"])


@pytest.mark.parametrize("names", [FRAME.columns[2:], np.array(["area", "group"])])
def test_sensitive_names_in_an_index_or_an_array(names):
    assert learner_on(sensitive=names, fairness=None).pool.grouping.columns == ("area", "group")


def test_a_target_that_holds_no_two_groups_says_so_at_set_up():
    with pytest.warns(fp.FairpickNotice, match="Fewer than two groups"):
        learner_on(FRAME.assign(group=["a"] * 12 + ["b"] * 388), labels=None)
    with pytest.warns(fp.FairpickNotice, match="differ from the others"):
        assert learner_on(FRAME.assign(group=["a"] * 30 + ["b"] * 370)).model().account.small_groups == ()


def test_a_column_of_known_labels_is_never_a_feature():
    pool = FRAME.assign(repaid=SOME)
    with pytest.raises(fp.FairpickError, match="labels='repaid'"):
        learner_on(pool)
    learner = learner_on(pool, labels="repaid")
    assert learner.labels == dict(enumerate(TRUTH[:80]))
    assert (learner.model().predict(FRAME) == learner_on().model().predict(FRAME)).all()


def test_durations_are_numbers_of_days_and_periods_are_dates():
    days = np.arange(400) % 90
    expected = learner_on(FRAME.assign(wait=days)).pool.encoded.numbers
    for pool in (
        FRAME.assign(wait=pd.to_timedelta(days, "D")),
        POOL.with_columns(wait=pl.duration(days=pl.Series(days))),
    ):
        np.testing.assert_allclose(learner_on(pool, sensitive=POOL["group"]).pool.encoded.numbers, expected)
    monthly = FRAME.assign(month=pd.period_range("1990", periods=400, freq="M"))
    assert learner_on(monthly, labels=None).columns["month"] == "date"


def test_numbers_that_pandas_calls_categories_are_categories(tmp_path):
    pool = FRAME.assign(job=pd.Categorical(np.arange(400) % 5), grade=pd.Categorical(np.arange(400) % 7, ordered=True))
    learner = learner_on(pool)
    project = fp.Project.create(tmp_path / "p", pool, classes=["no", "yes"], fairness=None, budget=9)
    simulated = fp.simulate(pool.assign(y=pd.Categorical((TRUTH == "yes") * 1)), target="y", **SMALL).table.whole
    for columns in (learner.columns, project.columns, simulated.encoder.describe()):
        assert (columns["job"], columns["grade"]) == ("category (5 values)", "number")
    assert (learner.model().predict(pool.astype({"job": int})) == learner.model().predict(pool)).all()


@pytest.mark.parametrize("name", ["^x.*$", "*"])
@pytest.mark.parametrize("column", ["debt", "area", "group"])
def test_names_that_polars_takes_for_patterns(name, column):
    expected, renamed = learner_on().model().predict(FRAME), POOL.rename({column: name})
    for pool in (FRAME.rename(columns={column: name}), renamed, renamed.lazy()):
        model = learner_on(pool, sensitive=name if column == "group" else "group").model()
        assert (model.predict(pool) == expected).all()


@pytest.mark.parametrize("name", ["^x.*$", "*"])
def test_such_a_name_for_the_labels_of_a_simulation(name):
    table = fp.simulate(POOL.with_columns(pl.Series(name, TRUTH)), target=name, **SMALL).table
    assert table.whole.encoder.columns == tuple(POOL.columns)


def test_one_row_as_a_dict():
    model = learner_on().model()
    assert [model.predict(row)[0] for row in FRAME.head(9).to_dict("records")] == list(model.predict(FRAME.head(9)))


def test_answers_from_a_dict_or_a_generator():
    learner, answers = learner_on(labels=None), {5: "yes", 3: "no"}
    with pytest.raises(fp.FairpickError, match="not a dict"):
        learner.tell([5, 3], answers)
    learner.tell(answers.keys(), answers.values())
    learner.tell([7], (label for label in ["no"]))
    assert learner.labels == {**answers, 7: "no"}


def test_a_set_of_classes_has_one_order():
    assert learner_on(classes={"yes", "no", "maybe"}).task.classes == ("maybe", "no", "yes")


def test_an_estimators_own_threshold_decides():
    strict = FixedThresholdClassifier(LogisticRegression(), threshold=0.9)
    learner = learner_on(estimator=strict, fairness=None)
    own = learner.training_set().model.estimator.predict_proba(learner.pool.encoded.dense())[:, 1]
    assert ((learner.model().predict(FRAME) == "yes") == (own >= 0.9)).all()


def test_scores_of_pairs_of_classes_are_not_taken_for_scores_of_classes():
    grades = np.digitize(TABLE["amount"], [1000, 1120])
    model = learner_on(classes=[0, 1, 2], labels=grades, estimator=SVC(decision_function_shape="ovo"), fairness=None)
    model = model.model()
    assert (model.predict_proba(FRAME).argmax(axis=1) == model.predict(FRAME)).mean() > 0.95


def test_estimators_that_cannot_serve_get_a_message():
    with pytest.raises(fp.FairpickError, match="must be a scikit-learn classifier"):
        learner_on(estimator=KMeans(2))
    with pytest.raises(fp.FairpickError, match="RadiusNeighborsClassifier cannot predict"):
        learner_on(estimator=RadiusNeighborsClassifier(0.1)).model()


def test_a_changed_estimator_or_strategy_takes_effect():
    learner, tree = learner_on(), DecisionTreeClassifier(max_depth=2)
    learner.model()
    learner.estimator, learner.strategy = tree, "random"
    fresh = learner_on(estimator=tree, strategy="random")
    assert (learner.model().predict(FRAME) == fresh.model().predict(FRAME)).all()
    assert learner.ask(5).tolist() == fresh.ask(5).tolist()


def test_a_function_is_a_strategy():
    assert learner_on(strategy=lambda state, n: state.candidates[-n:], reserve=0).ask(2).tolist() == [398, 399]


@pytest.mark.parametrize("name", ["Random", "Uncertainty"])
def test_a_project_stores_a_built_in_strategy_object(name, tmp_path):
    strategy = getattr(fp.strategies, name)()
    fp.Project.create(tmp_path / "p", FRAME, classes=["no", "yes"], fairness=None, budget=9, strategy=strategy)
    with fp.Project(tmp_path / "p").learner() as learner:
        assert learner.strategy == strategy


def test_labels_and_predictions_in_different_words_are_refused():
    with pytest.raises(fp.FairpickError, match="share no class"):
        fp.metrics.equal_opportunity_gap(TRUTH, (TRUTH == "yes") * 1, FRAME["group"], good_outcome="yes")


@pytest.mark.parametrize("option", ["roles", "bands"])
def test_options_by_column_must_be_dicts(option):
    with pytest.raises(fp.FairpickError, match=f"{option}="):
        learner_on(**{option: ["debt"]})


@pytest.mark.parametrize(
    ("options", "message"), [({"history": [1]}, "takes events"), ({"sensitive": pl.col("group")}, "a column's name")]
)
def test_other_misuse_gets_a_message(options, message):
    with pytest.raises(fp.FairpickError, match=message):
        learner_on(**options)


def test_batches_of_rows_must_be_joined():
    learner = learner_on()
    with pytest.raises(fp.FairpickError, match="one flat list"):
        learner.skip([learner.ask(2), learner.ask(3)])
