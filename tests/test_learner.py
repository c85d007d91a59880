import doctest
import importlib
import pkgutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from loans import loans
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier

import fairpick as fp

TABLE = loans(300)
POOL, TRUTH = TABLE.drop("repaid", "amount"), TABLE["repaid"].to_numpy()


def learner_with(**options):
    return fp.ActiveLearner(POOL, **{"sensitive": "group", "classes": ["no", "yes"], "fairness": None, **options})


def label(learner, n):
    rows = learner.ask(n)
    learner.tell(rows, TRUTH[rows])
    return rows


def test_the_budget_counts_pending_labelled_skipped_and_audit_rows():
    learner = learner_with(budget=12)
    rows = learner.ask(6)
    learner.tell(rows[:2], TRUTH[rows[:2]])
    learner.skip(rows[2])
    learner.ask(4, purpose="audit")
    assert (learner.spent, len(learner.ask(5)), len(learner.ask(5))) == (10, 2, 0)
    learner.release(rows)
    assert (learner.remaining, len(learner.labels), learner.skipped.tolist()) == (3, 2, [rows[2]])


def test_a_tell_is_stored_past_the_budget():
    learner = learner_with(budget=1)
    learner.tell([0, 1, 2], TRUTH[:3])
    assert (len(learner.labels), learner.remaining) == (3, 0)


def test_known_labels_are_free_trained_on_and_never_offered():
    learner = learner_with(labels=[*TRUTH[:50], *[None] * 250], budget=250, reserve=0)
    learner.tell(0, "no" if TRUTH[0] == "yes" else "yes")
    assert (learner.spent, learner.model().account.labels) == (0, 50)
    assert sorted(learner.ask(1000)) == list(range(50, 300))


def test_training_and_audit_rows_never_mix():
    learner = learner_with(strategy="random")
    audit = learner.ask(1000, purpose="audit")
    learner.tell(audit, TRUTH[audit])
    train = label(learner, 1000)
    assert (len(audit), len(train)) == (60, 240)
    assert learner.training_set().rows.tolist() == sorted(train)


def test_a_reserved_row_told_unasked_leaves_the_reserve():
    learner = learner_with()
    row = np.flatnonzero(learner.reserved)[0]
    learner.tell(row, TRUTH[row])
    assert row in learner.training_set().rows
    assert row not in learner.ask(1000, purpose="audit")


def test_corrections_and_retractions_take_effect_but_leave_earlier_models_alone():
    learner = learner_with()
    rows = label(learner, 60)
    first = learner.model()
    before = first.predict(POOL)
    learner.tell(rows, np.where(TRUTH[rows] == "yes", "no", "yes"))
    assert (learner.model().predict(POOL) != before).all()
    assert (first.predict(POOL) == before).all()
    learner.retract(rows[:5])
    assert (learner.pending.tolist(), learner.model().account.labels) == (sorted(rows[:5]), 55)


def test_repeating_a_request_adds_nothing():
    learner = learner_with()
    rows = label(learner, 5)
    learner.skip(rows[0])
    history = learner.history
    learner.tell(rows[1:], TRUTH[rows[1:]])
    learner.skip(rows[0])
    learner.release(rows)
    assert learner.history == history


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from(["ask", "audit", "tell", "skip", "release", "retract"]), st.integers(0, 7))))
def test_any_history_agrees_with_a_plain_tally_and_resumes(steps):
    learner, states, touched = learner_with(budget=25, strategy="uncertainty"), {}, [0]
    for action, number in steps:
        row = touched[number % len(touched)]
        if action in ("ask", "audit"):
            rows = learner.ask(number, purpose="audit" if action == "audit" else "train").tolist()
            assert len(set(rows) - set(states)) == len(rows) == max(0, min(number, 25 - len(states)))
            states |= dict.fromkeys(rows, "pending")
            touched += rows
        elif action == "tell":
            learner.tell(row, TRUTH[row])
            states[row] = "labelled"
        else:
            getattr(learner, action)(row)
            if action == "skip":
                states[row] = "skipped"
            elif action == "retract" and row in states:
                states[row] = "pending"
            elif states.get(row) == "pending":
                del states[row]
    for state, rows in {"pending": learner.pending, "labelled": learner.labels, "skipped": learner.skipped}.items():
        assert set(rows) == {row for row in states if states[row] == state}
    resumed = learner_with(budget=25, strategy="uncertainty", history=learner.history)
    assert resumed.ask(3).tolist() == learner.ask(3).tolist()


def test_a_users_strategy_needs_no_registration_and_is_checked():
    class Last:
        def select(self, state, n):
            return state.candidates[-n:]

    class Repeats:
        def select(self, state, n):
            return [state.candidates[0]] * n

    assert learner_with(strategy=Last(), reserve=0).ask(2).tolist() == [298, 299]
    with pytest.raises(fp.FairpickError, match="distinct rows"):
        learner_with(strategy=Repeats()).ask(2)


def test_an_estimator_that_needs_more_labels_keeps_the_learner_exploring():
    learner = learner_with(estimator=KNeighborsClassifier(15), strategy="uncertainty")
    label(learner, 10)
    with pytest.raises(fp.NotEnoughLabelsError, match="KNeighborsClassifier"):
        learner.model()
    assert len(label(learner, 10)) == 10
    assert learner.model().predict(POOL).shape == (300,)


def test_class_weights_keep_their_meaning_in_any_class_order():
    estimator = LogisticRegression(class_weight={"yes": 1000, "no": 1})
    model = learner_with(classes=["yes", "no"], estimator=estimator, labels=TRUTH).model()
    assert (model.predict(POOL) == "yes").mean() > (TRUTH == "yes").mean() + 0.25
    assert model.predict_proba(POOL)[:, 1].mean() == pytest.approx((TRUTH == "yes").mean(), abs=0.02)


def test_an_unseeded_forest_gives_the_same_model_every_time():
    first, second = (learner_with(estimator=RandomForestClassifier(5), labels=TRUTH).model() for _ in range(2))
    assert (first.predict_proba(POOL) == second.predict_proba(POOL)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": None}, "classes=.* or regression"),
        ({"regression": True}, "classes=.* or regression"),
        ({"classes": ["yes"]}, "between 2 and"),
        ({"classes": ["yes", "YES"]}, "must differ"),
        ({"good_outcome": "maybe"}, "good_outcome"),
        ({"fairness": "parity"}, "Choose a fairness target"),
        ({"fairness": fp.EqualOpportunity()}, "good outcome"),
        ({"fairness": fp.DemographicParity(), "sensitive": None}, "name the sensitive column"),
        ({"sensitive": "grop"}, "Did you mean 'group'"),
        ({"strategy": "amf"}, "no strategy 'amf' for classes"),
        ({"estimator": Ridge()}, "classifier"),
        ({"budget": 2.5}, "whole number"),
        ({"reserve": 1}, "below 1"),
        ({"labels": ["yes"]}, "1 values for 300 rows"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(options, message):
    with pytest.raises(fp.FairpickError, match=message):
        learner_with(**options)


def test_fairness_must_be_chosen():
    with pytest.raises(fp.FairpickError, match="fairness=None"):
        fp.ActiveLearner(POOL, classes=["no", "yes"])


@pytest.mark.parametrize("rows", [[300], [-1], [0.5], [True], [[1]]])
def test_rows_must_be_positions(rows):
    with pytest.raises(fp.FairpickError, match="positions"):
        learner_with().tell(rows, ["yes"])


def test_the_default_path_imports_no_slow_library():
    script = """
import sys, fairpick as fp
data = fp.datasets.load_german_credit()
learner = fp.ActiveLearner(data.pool, sensitive="sex", classes=data.classes, fairness=fp.DemographicParity())
for _ in range(2):
    learner.tell(rows := learner.ask(20), data.labels[rows])
learner.audit()
learner.tell(rows := learner.ask(60, purpose="audit"), data.labels[rows])
assert learner.audit().labels >= 60
print({"sklearn", "scipy.stats", "matplotlib", "pandas"} & set(sys.modules))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


def test_the_examples_in_docstrings_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sources = {
        found.name: found.module_finder.find_spec(found.name).origin
        for found in pkgutil.walk_packages(fp.__path__, "fairpick.")
    }
    names = [name for name, path in sources.items() if b">>>" in Path(path).read_bytes()]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.attempted for result in results) > 10
    assert sum(result.failed for result in results) == 0
