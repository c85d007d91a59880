import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import random_array
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge

import fairpick as fp
from fairpick.strategies import AMF, Cluster, Committee, greedy
from fairpick.strategies.registry import STRATEGIES

pytestmark = pytest.mark.filterwarnings("error")
every_strategy = pytest.mark.parametrize("strategy", STRATEGIES["regression"])


def table(n=400, width=3, seed=0):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(n, width))
    rows = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    return rows, rows[:, 0] + rows[:, 1] ** 2 + 0.2 * rng.normal(size=n)


def start(rows, labels, strategy, known=0, **options):
    options = {"fairness": fp.MetricFairness(), "reserve": 0} | options
    learner = fp.ActiveLearner(rows, regression=True, strategy=strategy, **options)
    learner.tell(np.arange(known), labels[:known])
    return learner


def run(learner, labels, rounds, n):
    for _ in range(rounds):
        rows = learner.ask(n)
        learner.tell(rows, labels[rows])
    return learner


def qualifying(rows, predictions, partners, radius, tolerance):
    """Eq. 8, literally."""
    apart = np.abs(predictions[:, None] - predictions[partners]) > tolerance
    return set(np.flatnonzero(((cdist(rows, rows[partners]) <= radius) & apart).any(axis=1)).tolist())


@pytest.mark.parametrize("n_rows", [400, 20_000])
def test_amf_picks_rows_that_satisfy_equation_8(n_rows):
    rows, labels = table(n_rows)
    learner = start(rows, labels, "amf", 20, fairness=fp.MetricFairness(1, 0.5))
    wanted = qualifying(rows, learner.training_set().model.predict(learner.pool.encoded), np.arange(20), 1, 0.5)
    assert len(wanted) < n_rows / 2
    assert set(learner.ask(10).tolist()) <= wanted


def test_amf_finds_the_few_that_qualify_and_fills_up_at_random():
    rows, labels = table(20_000)
    learner = start(rows, labels, AMF(radius=0.3, tolerance=0.3), 20, fairness=None)
    wanted = qualifying(rows, learner.training_set().model.predict(learner.pool.encoded), np.arange(20), 0.3, 0.3)
    asked = learner.ask(len(wanted) + 5)
    assert 0 < len(wanted) < 100
    assert set(asked[: len(wanted)].tolist()) == wanted
    assert len(asked) == len(wanted) + 5


def test_amf_can_pair_with_unlabelled_rows_and_reads_the_estimators_numbers():
    rows, labels = table()
    estimator = fp.models.MetricFairRegressor(radius=0.6, tolerance=0.5, penalty=0)
    learner = start(rows, labels, AMF("unlabelled"), 10, fairness=None, estimator=estimator)
    wanted = qualifying(rows, learner.model().predict(rows), np.arange(10, 400), 0.6, 0.5) - set(range(10))
    assert 0 < len(wanted) < 300
    assert set(learner.ask(len(wanted)).tolist()) == wanted


def test_amf_stops_once_the_target_is_reached():
    rows, labels = table()
    reached, missed = fp.MetricFairness(1, 10), fp.MetricFairness(1, 0.1)
    assert len(start(rows, labels, AMF(stop=True), 50, fairness=reached).ask(5)) == 0
    assert len(start(rows, labels, AMF(stop=True), 50, fairness=missed).ask(5)) == 5
    assert len(start(rows, labels, AMF(stop=True), 3, fairness=reached).ask(5)) == 5
    assert len(start(rows, labels, AMF(), 50, fairness=reached).ask(5)) == 5


@pytest.mark.parametrize("shortlist", [8, 1024])
def test_greedy_equals_the_literal_rule(shortlist, monkeypatch):
    monkeypatch.setattr(greedy, "_SHORTLIST", shortlist)
    rows, labels = table()
    learner = start(rows, labels, "greedy", 10, fairness=None)
    predictions = learner.training_set().model.predict(learner.pool.encoded)
    values, taken = np.concatenate([labels[:10], predictions[10:]]), list(range(10))
    for _ in range(25):
        scores = (cdist(rows, rows[taken]) * np.abs(predictions[:, None] - values[taken])).min(axis=1)
        taken.append(int(scores.argmax()))
    assert [*learner.ask(20), *learner.ask(5)] == taken[10:]


def test_cluster_takes_one_row_from_each_clump_of_novel_rows():
    rng = np.random.default_rng(0)
    clumps = np.repeat([[9, 0], [0, 9], [-9, -9]], [4, 3, 3], axis=0) + rng.normal(size=(10, 2)) / 10
    rows = np.vstack([rng.normal(size=(100, 2)), clumps])
    asked = start(rows, rows.sum(axis=1), "cluster", 20).ask(3)
    assert sorted(np.digitize(asked, [100, 104, 107]).tolist()) == [1, 2, 3]


def test_a_committee_disagrees_most_about_a_far_row():
    rows, labels = table()
    rows[123] = 30
    assert start(rows, labels, "committee", 40).ask(1).tolist() == [123]


def test_auto_labels_a_rare_kind_of_row_more_often_than_its_share():
    rows, labels = table(2000)
    is_rare = np.arange(2000) % 25 == 0
    learners = (
        start(np.column_stack([rows, is_rare]), labels, "auto", fairness=None, random_state=i) for i in range(8)
    )
    assert np.mean([is_rare[list(run(learner, labels, 4, 15).labels)].mean() for learner in learners]) > 1.3 / 25


@pytest.mark.parametrize(
    "make",
    [lambda: AMF("both"), lambda: AMF(radius=-1), lambda: Committee(1), lambda: Cluster(0)],
)
def test_bad_options_are_refused(make):
    with pytest.raises(fp.FairpickError):
        make()


@every_strategy
@pytest.mark.parametrize("known", [0, 1])
def test_too_few_labels_explore_and_the_model_says_what_it_lacks(strategy, known):
    learner = start(*table(), strategy, known)
    assert len(set(learner.ask(7).tolist())) == 7
    with pytest.raises(fp.NotEnoughLabelsError, match=f"at least 2 labels, and has {known}"):
        learner.model()


@every_strategy
def test_equal_labels_give_a_constant_and_the_campaign_goes_on(strategy):
    rows, _ = table()
    learner = run(start(rows, np.full(400, 0.1), strategy), np.full(400, 0.1), 3, 10)
    assert len(learner.labels) == 30
    assert learner.model().predict(rows) == pytest.approx(0.1)
    assert learner.model().account.nearly_constant


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, "tall", None])
def test_a_label_that_is_no_number_is_refused_with_its_whole_call(bad):
    learner = start(*table(), "auto")
    with pytest.raises(fp.FairpickError, match="Row 8"):
        learner.tell([7, 8], [1.5, bad])
    assert learner.labels == {}


@every_strategy
def test_repeated_points_give_distinct_rows_and_no_needless_copies(strategy):
    rows = np.array([[0.5], [1.5], [2.5]] + [[-3.5], [7.5]] * 5)
    labels = rows[:, 0]
    assert sorted(labels[start(rows, labels, strategy, 3, fairness=None).ask(2)]) == [-3.5, 7.5]
    assert len(set(start(rows, labels, strategy, 3, fairness=None).ask(6).tolist())) == 6


@every_strategy
def test_a_batch_is_what_is_left_and_then_nothing(strategy):
    learner = start(*table(30), strategy, 10)
    assert sorted(learner.ask(50).tolist()) == list(range(10, 30))
    assert len(learner.ask(5)) == 0


@every_strategy
def test_messy_columns_work(strategy):
    rows, labels = table(120)
    frame = pl.DataFrame(
        {
            "id": [f"P{i:05}" for i in range(120)],
            "gappy": np.where(rows[:, 2] > 1, np.nan, rows[:, 0]),
            "constant": 1,
            "empty": None,
            "day": [datetime.date(2020, 1, 1) + datetime.timedelta(int(40 * abs(x))) for x in rows[:, 1]],
            "note": [f"seen on visit {i} with mood {i % 7}" for i in range(120)],
        }
    )
    with pytest.warns(fp.FairpickNotice, match="The model does not read columns"):
        learner = start(frame, labels, strategy)
    model = run(learner, labels, 3, 10).model()
    assert np.isfinite(model.predict(frame)).all()
    assert model.predict(frame.with_columns(id=pl.lit("other"))).tolist() == model.predict(frame).tolist()


@every_strategy
@pytest.mark.parametrize("rows", [table(60, 200)[0], random_array((60, 5000), density=0.02, format="csr", rng=0)])
def test_more_columns_than_labels_give_finite_predictions(strategy, rows):
    labels = np.random.default_rng(0).normal(size=60)
    assert np.isfinite(run(start(rows, labels, strategy), labels, 3, 4).model().predict(rows)).all()


@every_strategy
def test_the_same_seed_gives_the_same_rows_also_when_resumed_and_inputs_are_unchanged(strategy):
    rows, labels = table()
    frame, estimator, copy = pd.DataFrame(rows.copy(), columns=list("abc")), Ridge(), labels.copy()
    first, second = (run(start(frame, labels, strategy, estimator=estimator), labels, 2, 8) for _ in range(2))
    resumed = start(frame, labels, strategy, estimator=estimator, history=first.history)
    assert first.ask(8).tolist() == second.ask(8).tolist() == resumed.ask(8).tolist()
    assert first.model().predict(frame).tolist() == resumed.model().predict(frame).tolist()
    assert (frame.to_numpy() == rows).all()
    assert (labels == copy).all()
    assert not hasattr(estimator, "coef_")


def test_labels_in_another_order_are_aligned_by_index():
    rows, labels = table(50)
    frame = pd.DataFrame(rows, index=np.arange(50)[::-1] + 100)
    learner = start(frame, labels, "auto")
    learner.tell([0, 1, 2], pd.Series(labels[:3], frame.index[:3]).iloc[::-1])
    assert learner.labels == dict(enumerate(labels[:3]))
