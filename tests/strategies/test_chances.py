"""The chances that `auto` and `random` record, against how often rows are really drawn."""

import numpy as np
import polars as pl
import pytest
from loans import loans
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import fairpick as fp
from fairpick.data.pool import Pool
from fairpick.migrations.records import upgraded
from fairpick.serialization import from_json

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")
TABLE = loans(3000)
POOL = Pool.from_table(TABLE.drop("repaid", "amount"), sensitive="group")
REPAID = (TABLE["repaid"] == "yes").cast(int).to_numpy()


def start(pool=POOL, **options):
    return fp.ActiveLearner(pool, **{"classes": [0, 1], "good_outcome": 1, "fairness": None, "reserve": 0} | options)


def run(learner, rounds, n, truth=REPAID):
    for _ in range(rounds):
        learner.tell(rows := learner.ask(n), truth[rows])
    return learner


@pytest.mark.parametrize(("strategy", "known"), [("random", 0), ("auto", 0), ("auto", 10)])
@pytest.mark.parametrize("n", [1, 6, 22])
def test_rows_come_as_often_as_their_chances_say_though_some_are_copies(strategy, known, n):
    x = np.concatenate([np.arange(18), np.full(14, 20), np.full(4, 21)])
    table = pl.DataFrame({"x": x, "group": np.where(np.arange(36) % 4 == 1, "small", "large")})
    learner = start(Pool.from_table(table, sensitive="group", person=False), strategy=strategy)
    learner.tell(range(known), np.arange(known) % 3 // 2)
    anywhere, first, chances = np.zeros(36), np.zeros(36), np.zeros(36)
    for _ in range(repeats := 400):
        learner.release(rows := learner.ask(n))
        assert len(set(x[rows])) == min(n, len(set(x[known:])))
        anywhere[rows] += 1
        first[rows[0]] += 1
        for event in learner.event_log.events[-2 * n : -n]:
            assert event.note["among"] == 36 - known
            chances[event.row] = event.note["chance"]
    for counts, expected in ((anywhere, n * chances), (first, chances)):
        assert (np.abs(counts - repeats * expected) <= 4 * np.sqrt(repeats * expected * np.abs(1 - expected)) + 1).all()
    assert chances.sum() == pytest.approx(1, abs=0.02 if n == 1 else 1e-6)


@pytest.mark.parametrize("options", [{}, {"decision": fp.Rate(0.1)}, {"fairness": fp.EqualOpportunity()}])
def test_weights_estimate_the_pools_totals_through_skips_releases_and_pending_rows(options):
    values, estimates = np.column_stack([np.ones(len(POOL)), REPAID, POOL.groups, POOL.encoded.numbers[:, 0] ** 2]), []
    for seed in range(60):
        learner = run(start(random_state=seed, reserve=0.2, **options), 1, 20)
        learner.release(learner.ask(5))
        learner.skip(learner.ask(8)[:3])
        training = run(learner, 2, 20).training_set()
        estimates.append(training.population_weights @ values[training.rows])
    assert (np.abs(np.mean(estimates, 0) - values.sum(0)) < 3.5 * np.std(estimates, 0) / np.sqrt(60)).all()


def test_a_census_weighs_every_row_once():
    learner = run(start(TABLE.drop("repaid", "amount")[:60]), 4, 15)
    assert learner.training_set().population_weights == pytest.approx(1)


def test_only_drawn_rows_have_weights_and_a_correction_keeps_them():
    learner = start(labels=[*REPAID[:10], *[None] * 2990], strategy="uncertainty")
    undrawn = list(run(learner, 1, 5).labels)
    learner.strategy = "auto"
    before = run(learner, 2, 10).training_set()
    assert before.rows[np.isnan(before.population_weights)].tolist() == sorted(undrawn)
    learner.tell(before.rows, 1 - REPAID[before.rows])
    np.testing.assert_array_equal(learner.training_set().population_weights, before.population_weights)


@pytest.mark.parametrize("strategy", ["auto", "uncertainty"])
def test_the_first_batch_is_half_by_size_and_half_in_equal_parts(strategy):
    groups = np.array(["small"] * 50 + ["large"] * 19_950)
    rows = np.random.default_rng(0).normal(size=(len(groups), 2))
    learner = start(rows, sensitive=groups, strategy=strategy)
    assert (groups[learner.ask(20)] == "small").sum() in (5, 6)
    assert all((event.note is not None) == (strategy == "auto") for event in learner.history)


def test_a_large_batch_does_not_starve_the_commonest_kind_of_row():
    x = np.where(np.arange(4000) % 2, 0, np.arange(4000))[:, None]
    assert (x[start(x, strategy="random", person=False).ask(300)] == 0).sum() >= 10


@pytest.mark.parametrize(("low", "high"), [(fp.Rate(0.9), fp.Rate(0.1)), (fp.Costs({1: 9}), fp.Costs({0: 9}))])
def test_auto_leans_to_the_decision_rules_threshold(low, high):
    learners = [run(start(decision=rule), 6, 30) for rule in (low, high)]
    assert REPAID[list(learners[0].labels)].mean() + 0.05 < REPAID[list(learners[1].labels)].mean()


def test_a_target_on_error_rates_sends_labels_to_a_small_group():
    table = loans(6000)
    table = table.filter((table["group"] == "a") | (pl.int_range(6000) < 600))
    pool, truth = (
        Pool.from_table(table.drop("repaid", "amount"), sensitive="group"),
        (table["repaid"] == "yes").cast(int),
    )
    shares = []
    for fairness in (None, fp.EqualOpportunity()):
        rows = list(run(start(pool, fairness=fairness), 20, 20, truth).labels)[20:]
        shares.append((table["group"][rows] == "b").mean())
    assert shares[1] > 1.5 * shares[0]


def test_an_estimator_changes_no_pick():
    assert run(start(estimator=DecisionTreeClassifier()), 3, 10).history == run(start(), 3, 10).history


@pytest.mark.parametrize("record", [{"is": "boundary design"}, {"is": "robust design", "curvature": 1.0}])
def test_a_stored_strategy_of_an_earlier_release_is_auto(record):
    strategy = from_json(upgraded(record))
    assert strategy == fp.strategies.ImportanceSampling()
    assert run(start(strategy=strategy), 3, 10).history == run(start(), 3, 10).history


def test_auto_ranks_adult_better_than_random():
    adult = fp.datasets.load_adult()
    pool, truth = Pool.from_table(adult.pool[:8000]), (adult.labels[:8000] == ">50K").cast(int).to_numpy()

    def auc(**options):
        scorecard = run(start(pool, **options), 6, 30, truth).training_set().posterior.scorecard
        return roc_auc_score(truth, scorecard.scores(pool.encoded)[:, 0])

    assert np.mean([auc(random_state=i) - auc(random_state=i, strategy="random") for i in range(20)]) > 0.002
