"""Rows that join a learner, and the audit of a pool that has grown."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import fairpick as fp
from fairpick.audit.sampling import Sample

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.errors.FairpickNotice")
PLAIN = {"classes": [0, 1], "fairness": None}


def numbers(n, seed, shift=0.0):
    return np.random.default_rng(seed).normal(shift, size=(n, 3))


def label(learner, n, **purpose):
    rows = learner.ask(n, **purpose)
    learner.tell(rows, (learner.pool.raw(rows)["0"].to_numpy() > 0).astype(int))
    return rows


def test_new_rows_get_the_draws_until_they_have_had_their_share():
    # The default model would change with the pool, whose quantiles are its knots.
    learner = fp.ActiveLearner(numbers(1000, 0), estimator=LogisticRegression(), **PLAIN)
    label(learner, 60)
    before = learner.audit()["accuracy"]
    assert np.array_equal(learner.extend(numbers(500, 1, 1)), np.arange(1000, 1500))
    audit = learner.audit()
    assert "500 rows" in audit.unreached
    assert audit.unreached in str(audit).replace("\n", " ")
    assert audit["accuracy"].value == pytest.approx(before.value, abs=0.02)
    assert label(learner, 25).min() >= 1000
    assert learner.audit().unreached is None
    assert 0.1 < np.mean(label(learner, 100) >= 1000) < 0.5


@pytest.mark.parametrize("purpose", ["train", "audit"])
def test_the_weights_add_up_to_the_size_of_each_run(purpose):
    sizes, totals = np.array([600, 30, 900, 300]), []
    for seed in range(12):
        learner = fp.ActiveLearner(numbers(600, 0), strategy="random", reserve=0.5, random_state=seed, **PLAIN)
        for run, n in enumerate([40, 3, 20], 1):
            label(learner, n, purpose=purpose)
            learner.extend(numbers(sizes[run], run, 0.3))
        label(learner, 90, purpose=purpose)
        sample = (Sample.left_out if purpose == "train" else Sample.held_out)(
            learner.event_log, learner.reserved, learner.task
        )
        assert not sample.unreached
        totals.append(np.bincount(np.searchsorted(sizes.cumsum(), sample.rows, "right"), sample.weights, 4))
    assert np.mean(totals, axis=0) == pytest.approx(sizes / (1 if purpose == "train" else 2), rel=0.15, abs=12)


def test_a_history_replays_on_the_grown_pool():
    first, more = numbers(300, 0), numbers(200, 1)
    learner = fp.ActiveLearner(first, **PLAIN)
    label(learner, 30)
    learner.extend(more, labels=[1, 0] + [None] * 198)
    label(learner, 30)
    whole, stepwise = fp.ActiveLearner(np.vstack([first, more]), **PLAIN), fp.ActiveLearner(first, **PLAIN)
    with pytest.raises(fp.FairpickError, match="grew to 500 rows"):
        stepwise.replay(learner.history)
    stepwise.extend(more, labels=[1, 0] + [None] * 198)
    for other in (whole, stepwise):
        other.replay(learner.history)
        assert (other.labels, other.spent) == (learner.labels, 60)
        assert np.array_equal(other.reserved, learner.reserved)
    assert whole.audit()["accuracy"].value == pytest.approx(learner.audit()["accuracy"].value, abs=0.03)
    assert np.array_equal(stepwise.ask(10), learner.ask(10))


@pytest.mark.parametrize(("person", "visits"), [("patient_id", 2), ("patient_id", 1), (None, 2), (None, 1)])
def test_a_person_stays_on_their_side_of_the_reserve(person, visits):
    def table(people, seed):
        ids = [f"P{10_000 + 7 * i}" for i in people]
        return pl.DataFrame(numbers(len(ids), seed)).with_columns(patient_id=pl.Series(ids))

    people = np.r_[np.repeat(np.arange(200), visits), np.arange(100, 400), np.arange(350, 450)]
    start = 200 * visits
    learner = fp.ActiveLearner(table(people[:start], 0), person=person, **PLAIN)
    before = learner.reserved.copy()
    learner.extend(table(people[start:-100], 1))
    learner.extend(table(people[-100:], 2))
    assert np.array_equal(learner.pool.people, people)
    assert np.array_equal(learner.reserved[:start], before)
    assert set(people[learner.reserved]).isdisjoint(people[~learner.reserved])
    assert len(set(people[learner.reserved])) == 90


@pytest.mark.parametrize("levels", [2, 6, 12])
def test_rows_that_are_alike_by_chance_are_added_and_repeats_are_not(levels):
    table = pl.DataFrame(np.random.default_rng(levels).integers(levels, size=(2000, 4)))
    learner = fp.ActiveLearner(table[:1000], person=False, **PLAIN)
    assert np.array_equal(learner.extend(table[1000:1500]), np.arange(1000, 1500))
    learner.extend(table[1000:1500].sort(pl.all()))
    assert len(learner.pool) == 1500
    assert np.array_equal(learner.extend(table[1400:]), np.arange(1400, 2000))
    assert np.array_equal(learner.extend(table), np.arange(2000))
    assert np.array_equal(learner.extend(table[:50], copies=True), np.arange(2000, 2050))


def test_values_that_were_given_beside_the_pool_are_given_beside_new_rows():
    first, more = pd.DataFrame(numbers(100, 0)), pd.DataFrame(numbers(40, 1), index=range(500, 540))
    learner = fp.ActiveLearner(first, sensitive=["f", "m"] * 50, proxy_label=[0, 0, 1, 1] * 25, **PLAIN)
    with pytest.raises(fp.FairpickError, match="give the new rows' too"):
        learner.extend(more)
    rows = learner.extend(more, sensitive=["m", "x"] * 20, proxy_label=[1] * 40)
    learner.tell(rows[:2], pd.Series([1, 0], index=[501, 500]))
    assert learner.labels == {100: 0, 101: 1}
    assert learner.pool.group_sizes.tolist() == [50, 70, 20]
    auditor = fp.Auditor(first, predictions=[0] * 100, **PLAIN)
    with pytest.raises(fp.FairpickError, match="new rows' predictions"):
        auditor.extend(more)
    auditor.extend(more, predictions=[1] * 40)
    assert (auditor.predictions.sum(), auditor.reserved.sum()) == (40, 140)


@pytest.mark.parametrize("kind", ["sparse", "text", "vectors"])
def test_other_kinds_of_features_grow(kind):
    rng = np.random.default_rng(0)
    words = ["loan", "late", "paid", "house", "car", "debt", "job", "rent", "the", "and", "was", "for"]
    table = {
        "sparse": sparse.random_array((300, 40), density=0.2, format="csr", rng=rng),
        "text": pl.DataFrame({"note": [" ".join(rng.choice(words, 12)) for _ in range(300)]}),
        "vectors": pl.DataFrame({"vector": rng.normal(size=(300, 16))}),
    }[kind]
    learner = fp.ActiveLearner(table[:200], **PLAIN)
    assert np.array_equal(learner.extend(table[150:]), np.arange(150, 300))
    encoder = learner.pool.encoder
    assert np.allclose(learner.pool.take(np.arange(300)).dense(), encoder.encode(encoder.frame(table)).dense())
