"""The draw from the reserve, and the weights that undo its aim."""

import json

import numpy as np
import pytest
from audited import CLASSES, label, people, trained

import fairpick as fp
from fairpick.audit.sampling import draw
from fairpick.estimation.multiframe import Draws
from fairpick.history import Event, History


def lure_weights(asks, size):
    return Draws.among(asks, History(size), np.ones(size, bool)).weights()


def drawn(size, batches, aims, rng):
    ledger = History(size)
    for number, (n, aim) in enumerate(zip(batches, aims, strict=True)):
        notes = draw(ledger, ledger.status == 0, n, rng, aim.__getitem__)
        ledger.extend(Event("asked", row, None, number, "audit", note) for row, note in notes.items())
    return list(ledger.asks.values())


@pytest.mark.parametrize("size", [12, 3000])
def test_weighted_totals_are_unbiased_however_the_aim_changes(size):
    rng, values = np.random.default_rng(0), np.linspace(0, 1, size) ** 2
    aims = [np.ones(size), values + 0.01, values**3 + 0.01]
    means, plain = [], []
    for _ in range(1000):
        asks = drawn(size, [1, 2, 4], aims, rng)
        seen = values[[ask.row for ask in asks]]
        means.append(lure_weights(asks, size) @ seen / size)
        plain.append(seen.mean())
    error = np.std(means) / np.sqrt(len(means))
    assert abs(np.mean(means) - values.mean()) < 3 * error
    assert np.mean(plain) - values.mean() > 20 * error


def test_once_every_row_is_drawn_each_stands_for_itself():
    asks = drawn(9, [4, 5], [np.arange(1.0, 10)] * 2, np.random.default_rng(0))
    assert lure_weights(asks, 9) == pytest.approx(np.ones(9))


def test_audit_rows_come_from_the_reserve_and_are_never_trained_on():
    learner, truth = trained()
    before = learner.training_set()
    rows = label(learner, truth, 50, "audit")
    assert learner.reserved[rows].all()
    assert len(set(rows)) == 50
    assert learner.training_set() is before
    assert [json.loads(json.dumps(learner.event_log.asks[row].note))["among"] for row in rows] == list(
        range(400, 350, -1)
    )


def test_the_draw_favours_doubtful_rows():
    learner, _ = trained(n=10_000)
    doubt = 1 - learner.pool.apply(learner.training_set().model.probabilities).max(axis=1)
    assert doubt[learner.ask(400, purpose="audit")].mean() > 1.1 * doubt.mean()


def test_released_rows_are_offered_again_first():
    learner, _ = trained()
    rows = learner.ask(10, purpose="audit")
    note = learner.event_log.asks[rows[3]].note
    learner.release(rows[[3, 7]])
    again = learner.ask(5, purpose="audit")
    assert again[:2].tolist() == rows[[3, 7]].tolist()
    assert not set(again[2:]) & set(rows)
    assert learner.event_log.asks[rows[3]].note == note


def test_a_resumed_campaign_draws_the_same_rows():
    frame, truth, _ = people(500)
    first = fp.ActiveLearner(frame, sensitive="sex", fairness=None, **CLASSES)
    for _ in range(8):
        label(first, truth, 1, "audit")
        label(first, truth, 4)
    second = fp.ActiveLearner(frame, sensitive="sex", fairness=None, history=first.history, **CLASSES)
    assert second.audit().to_dict() == first.audit().to_dict()
    assert second.ask(5, purpose="audit").tolist() == first.ask(5, purpose="audit").tolist()
