"""Inputs in Python that break tools of this kind, for classes."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from loans import loans
from sklearn.linear_model import LogisticRegression

import fairpick as fp

pytestmark = pytest.mark.filterwarnings("error")

TABLE = loans(400)
FRAME = pd.DataFrame(TABLE.drop("repaid", "amount").to_dict(as_series=False))
TRUTH = TABLE["repaid"].to_numpy()
PARITY = fp.DemographicParity(max_gap=0.1)


def learner_on(pool, **options):
    return fp.ActiveLearner(pool, **{"sensitive": "group", "classes": ["no", "yes"], "fairness": PARITY, **options})


def run(learner, truth=TRUTH, rounds=4):
    picks = []
    for _ in range(rounds):
        rows = learner.ask(10)
        learner.tell(rows, truth[rows])
        picks += rows.tolist()
    return picks


def test_words_as_predictions_give_the_true_gap():
    assert fp.metrics.demographic_parity_gap(["yes", "yes", "no", "no"], ["a", "a", "b", "b"]) == 1


@pytest.mark.parametrize("missing", [None, np.nan, "", " ", pd.NA])
@pytest.mark.parametrize(
    "container", [list, lambda v: np.array(v, object), pd.Series, lambda v: pd.Series(v, dtype="category")]
)
def test_a_missing_group_is_kept_left_out_of_figures_and_counted(container, missing):
    with pytest.warns(fp.FairpickNotice, match="1 row has no sensitive value"):
        rates = fp.metrics.selection_rates([1, 0, 1], container(["a", "b", missing]), good_outcome=1)
    assert rates == {"a": 1, "b": 0}
    with pytest.warns(fp.FairpickNotice, match="1 row has no sensitive value"):
        learner = learner_on(np.eye(3), sensitive=container(["a", "b", missing]), reserve=0, fairness=None)
    assert sorted(learner.ask(5)) == [0, 1, 2]


@pytest.mark.parametrize(
    "groups", [pl.Series(["a", "b", None]), pl.Series([1.0, 2.0, np.nan]), np.array([1, 2, np.nan])]
)
def test_a_missing_group_in_polars_and_in_numbers(groups):
    with pytest.warns(fp.FairpickNotice, match="1 row has"):
        assert fp.metrics.demographic_parity_gap([1, 1, 0], groups) == 0


@pytest.mark.parametrize("joint", [",", " × "])
def test_values_that_join_alike_are_two_groups(joint):
    sensitive = pd.DataFrame({"first": [f"x{joint}y", "x"], "second": ["z", f"y{joint}z"]})
    assert fp.metrics.demographic_parity_gap([1, 0], sensitive) == 1
    learner = learner_on(sensitive.assign(income=[1.5, 2.5]), sensitive=["first", "second"], fairness=None)
    assert len(set(learner.pool.grouping.names)) == 2


def test_a_group_with_no_positives_has_no_true_positive_rate():
    with pytest.warns(fp.FairpickNotice, match="'b' has no row labelled '1'.*undefined"):
        rates = fp.metrics.true_positive_rates([1, 1, 0, 0], [1, 0, 1, 0], list("aabb"), good_outcome=1)
    assert rates["a"] == 0.5
    assert np.isnan(rates["b"])


def test_one_group_is_refused():
    with pytest.raises(fp.FairpickError, match="'group' holds only one group"):
        learner_on(FRAME.assign(group="a"))


def test_a_numeric_sensitive_column_needs_bands():
    pool = FRAME.assign(age=np.arange(400) % 200 / 2)
    with pytest.raises(fp.FairpickError, match=r"'age'.*bands="):
        learner_on(pool, sensitive="age")
    learner = learner_on(pool, sensitive="age", bands={"age": [25, 50]})
    sizes = dict(zip(learner.pool.grouping.names, learner.pool.group_sizes, strict=True))
    assert sizes == {"under 25": 100, "25 to under 50": 100, "50 and over": 200}


@pytest.mark.parametrize(("told", "message"), [(0, "no labels"), (1, "none of 'yes'"), (40, "40 of 'no'")])
def test_without_two_classes_ask_explores_every_group_and_model_says_why(told, message):
    pool = FRAME.assign(group=["rare"] * 20 + ["common"] * 380)
    with pytest.warns(fp.FairpickNotice, match="Fewer than two groups"):
        learner = learner_on(pool)
    learner.tell(range(100, 100 + told), ["no"] * told)
    assert set(pool["group"][learner.ask(10)]) >= {"rare"}
    assert set(pool["group"][learner.ask(40)]) >= {"common"}
    with pytest.raises(fp.NotEnoughLabelsError, match=message):
        learner.model()


@pytest.mark.parametrize("bad", ["maybe", None, np.nan, 1])
def test_a_bad_label_names_its_row_and_stores_nothing(bad):
    learner = learner_on(FRAME)
    with pytest.raises(fp.FairpickError, match="Row 7"):
        learner.tell([3, 7], ["yes", bad])
    assert learner.history == ()


def test_series_are_aligned_by_index_or_refused():
    shuffled, labels = FRAME.sample(frac=1, random_state=0), pd.Series(TRUTH)
    learner = learner_on(shuffled.drop(columns="group"), sensitive=FRAME["group"], labels=labels[:50])
    assert np.array(learner.pool.grouping.names)[learner.pool.groups].tolist() == shuffled["group"].tolist()
    assert {shuffled.index[row]: label for row, label in learner.labels.items()} == labels[:50].to_dict()

    rows = learner.ask(20)
    learner.tell(rows, labels[shuffled.index[rows]].sort_index())
    assert [learner.labels[row] for row in rows] == TRUTH[shuffled.index[rows]].tolist()
    with pytest.raises(fp.FairpickError, match="index"):
        learner.tell(rows, labels.iloc[rows])
    expected = fp.metrics.demographic_parity_gap(labels, FRAME["group"])
    assert fp.metrics.demographic_parity_gap(labels, shuffled["group"]) == expected


def test_sensitive_values_copied_from_a_column_keep_it_out_of_the_features():
    assert "group" not in learner_on(FRAME, sensitive=FRAME["group"].to_numpy()).pool.encoder.sources


def test_a_batch_larger_than_what_is_left():
    learner = learner_on(FRAME.head(20), reserve=0, fairness=None)
    assert len(learner.ask(15)) + len(learner.ask(15)) == 20
    rows = learner.ask(15)
    assert (rows.shape, rows.dtype.kind) == ((0,), "i")


def test_awkward_columns_work_and_none_explodes():
    rng, n = np.random.default_rng(0), len(FRAME)
    pool = FRAME.assign(
        income=FRAME["income"].mask(rng.random(n) < 0.1).mask(rng.random(n) < 0.01, np.inf),
        constant=1,
        empty=None,
        applicant_id=rng.permutation(10**6)[:n],
        serial=np.arange(n),
        reference=[f"R{i:05}" for i in range(n)],
        note=[" ".join(f"word{w}" for w in rng.integers(0, 3000, 30)) for _ in range(n)],
        applied=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
        born=[datetime.date(1950 + i % 50, 1, 1) for i in range(n)],
        written=[f"2021-0{1 + i % 9}-15" for i in range(n)],
    )
    with pytest.warns(fp.FairpickNotice, match="The model does not read columns"):
        learner = learner_on(pool)
    run(learner)
    assert set(learner.pool.encoder.sources) == {"income", "debt", "area", "note", "applied", "born", "written"}
    assert learner.pool.width < 600
    assert learner.columns["written"] == learner.columns["born"] == "date"
    assert (learner.model().predict(pool) == TRUTH).mean() > 0.65


@pytest.mark.parametrize("fairness", [None, PARITY])
@pytest.mark.parametrize("columns", [2, 300])
def test_separable_labels_and_more_columns_than_labels(columns, fairness):
    pool = np.random.default_rng(0).normal(size=(400, columns))
    learner = learner_on(pool, sensitive=FRAME["group"], fairness=fairness)
    run(learner, np.where(pool[:, 0] > 0, "yes", "no"))
    assert np.isfinite(learner.training_set().model.coefficients).all()
    assert set(learner.model().predict(pool)) == {"no", "yes"}


def test_every_container_and_every_run_gives_the_same_rows_and_decisions():
    pools = [(FRAME, "group"), (FRAME, "group"), (TABLE.drop("repaid", "amount"), "group"), (FRAME.to_numpy(), 3)]
    outcomes = []
    for pool, sensitive in pools:
        learner = learner_on(pool, sensitive=sensitive)
        outcomes.append((run(learner), learner.model().predict(pool).tolist()))
    assert all(outcome == outcomes[0] for outcome in outcomes)
    assert run(learner_on(FRAME, random_state=1)) != outcomes[0][0]


def test_the_callers_objects_are_unchanged():
    given = (FRAME.mask(FRAME == "west"), np.where(np.arange(400) < 30, TRUTH, None), LogisticRegression())
    before = pickle.dumps(given)
    learner = learner_on(given[0], labels=given[1], estimator=given[2])
    run(learner)
    learner.model().predict(given[0])
    assert pickle.dumps(given) == before


def test_new_rows_in_another_order_and_case_without_the_sensitive_column():
    model = learner_on(FRAME, labels=TRUTH).model()
    untidy = FRAME[["area", "debt", "income"]].assign(area=" " + FRAME["area"].str.upper(), extra=1)
    assert (model.predict(untidy) == model.predict(FRAME)).all()
    assert model.predict(FRAME.head(0)).shape == (0,)
    with pytest.warns(fp.FairpickNotice, match="3 rows have a category.*'area'"):
        model.predict(FRAME.head(3).assign(area="east"))
    with pytest.raises(fp.FairpickError, match="'debt'"):
        model.predict(FRAME.drop(columns="debt"))


def test_a_pool_of_only_the_sensitive_column_is_refused():
    with pytest.raises(fp.FairpickError, match="No column is left to learn from"):
        fp.ActiveLearner(pl.DataFrame({"sex": ["m", "f"] * 700}), sensitive="sex", classes=[0, 1], fairness=None)
