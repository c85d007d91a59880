import json

import numpy as np
import polars as pl
import pytest
from fal_reference import TIGHT, candidates_of, features_of, people, run, started
from scipy import sparse
from sklearn.base import clone

import fairpick as fp
from fairpick.history import Event, History
from fairpick.serialization import from_json, to_json
from fairpick.strategies import Decoupled, Falcon, MinMax

NAMES = ["fal", "fbc", "fal-nested", "fal-nested-append", "falcon", "minmax", "decoupled"]


def test_falcon_hunts_the_cells_that_close_the_gap_and_keeps_other_labels_out():
    frame, labels = people(600)
    learner = started(frame, labels, 40, Falcon(fair_share=1))
    probabilities, rows = (
        learner.training_set().model.probabilities(learner.pool.take(range(600))),
        candidates_of(learner),
    )
    (row,) = learner.ask(1)
    note = learner.history[-1].note
    assert note["cells"] == [[0, 1], [1, 0]]  # g1 is favoured
    (group, label), risk = note["cells"][note["arm"] // 5], 0.3 + note["arm"] % 5 / 10
    rows = rows[learner.pool.groups[rows] == group]
    assert row == rows[np.abs(probabilities[rows, label] - (1 - risk)).argmin()]
    for told, weight in ((label, 1), (1 - label, 0)):
        learner.tell([row], [told])
        assert learner.training_set().weights[learner.training_set().rows == row] == weight
    assert learner.spent == 1


def test_falcon_narrows_the_gap():
    adult = fp.datasets.load_adult().frame[:3000].rename({"sex": "group"})
    frame, labels = adult.drop("income"), (adult["income"] == ">50K").to_numpy().astype(int)
    gaps = []
    for strategy in (Falcon(fair_share=1), "uncertainty"):
        learner = started(frame, labels, 20, strategy, use=frame.drop("group", "race").columns)
        run(learner, labels, 30, 5)
        gaps.append(fp.metrics.demographic_parity_gap(learner.model().predict(frame), frame["group"]))
    assert gaps[0] < gaps[1] / 2


def test_falcons_bandit_follows_its_rewards():
    cells = [[0, 1], [1, 0]]
    gaps = 0.5 - 0.01 * np.cumsum([0, *(np.arange(40) % 10 == 5)])  # only arm 5 helps: the second cell's first
    notes = [{"gap": gaps[i], "cells": cells, "arm": i % 10, "chance": 0.1} for i in range(40)]
    ledger = History(40, events=[Event("asked", i, None, i, "train", note) for i, note in enumerate(notes)])
    chances = Falcon()._arm_proba(ledger, cells, gaps[-1])
    assert chances.sum() == pytest.approx(1)
    assert chances[5] > chances[6] > chances[7] == chances[4] > 0
    assert Falcon(warm_up=41)._arm_proba(ledger, cells, gaps[-1]) == pytest.approx(0.1)


@pytest.mark.parametrize("target", [fp.EqualOpportunity(), fp.EqualizedOdds(), fp.DemographicParity()])
def test_falcon_pays_for_the_validation_labels_that_it_needs(target):
    frame, labels = people(600, seed=1)
    learner = started(frame, labels, 20, "falcon", fairness=target, good_outcome=1, budget=120)
    run(learner, labels, 13, 10)
    notes = {event.row: event.note for event in learner.history if event.kind == "asked"}
    validation = [row for row, note in notes.items() if "validation" in note]
    training = learner.training_set()
    assert len(notes) == learner.spent == 120
    assert len(validation) == (30 if target.needs_labels else 0)
    assert not training.weights[np.isin(training.rows, validation)].any()
    wanted = {note["wanted"] for note in notes.values() if "wanted" in note}
    assert wanted
    assert not (isinstance(target, fp.EqualOpportunity) and 0 in wanted)


@pytest.mark.parametrize(("explore", "share"), [(0, 1), (0.5, 2 / 3), (1, 1 / 3)])
def test_minmax_samples_the_group_of_highest_loss(explore, share):
    frame, labels = people(1500, groups=3, separable=True)
    is_noisy = (frame["group"] == "g1").to_numpy()
    labels = np.where(is_noisy, np.arange(1500) % 2, labels)
    rows = started(frame, labels, 200, MinMax(explore)).ask(200)
    assert is_noisy[rows].mean() == pytest.approx(share, abs=0.1)


def test_decoupled_draws_at_random_among_the_rows_that_pass_its_threshold():
    frame, labels = people(300, groups=3)
    learner = started(frame, labels, 60, "decoupled")
    features, rows = features_of(learner), learner.training_set().rows
    models = [
        clone(TIGHT).fit(features[own], labels[own]) for own in (rows[learner.pool.groups[rows] == g] for g in range(3))
    ]
    differences = np.ptp([model.predict_proba(features[candidates_of(learner)])[:, 1] for model in models], axis=0)
    ranked, threshold = candidates_of(learner)[np.argsort(-differences)], np.sort(differences)[-101:-99].mean()
    few, many = (started(frame, labels, 60, Decoupled(threshold)).ask(n) for n in (40, 130))
    places = np.flatnonzero(np.isin(ranked, few))
    assert places.max() < 100
    assert places.mean() == pytest.approx(50, abs=12)
    assert set(ranked[:100]) < set(many) != set(ranked[:130])


def test_decoupled_stored_without_a_threshold_opens():
    assert from_json({"is": "decoupled"}) == Decoupled()
    assert from_json(to_json(Decoupled(0.1))).threshold == 0.1
    with pytest.raises(fp.FairpickError, match="threshold"):
        Decoupled(1.5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", NAMES)
def test_from_no_labels_to_an_empty_pool(name):
    frame, labels = people(45, classes=3, groups=3)
    frame, labels = pl.concat([frame, frame[:1], frame[:1]]), np.append(labels, [labels[0]] * 2)
    learner = started(frame, labels, 0, name)
    asked = np.concatenate([run(learner, labels, 4), run(learner, labels, 5, 7), run(learner, labels, 9)])
    assert sorted(asked) == list(range(47))


@pytest.mark.parametrize("name", NAMES)
def test_a_campaign_resumes_from_its_stored_history_and_ignores_audit_labels(name):
    frame, labels = people(200)
    options = {"reserve": 0.3, "fairness": fp.EqualizedOdds()}
    learner = started(frame, labels, 10, name, **options)
    audited = learner.ask(20, purpose="audit")
    learner.tell(audited, labels[audited])
    run(learner, labels, 6, 4)
    history = [Event(**json.loads(json.dumps(vars(event)))) for event in learner.history]
    resumed = started(frame, labels, 10, from_json(to_json(learner.strategy)), history=history, **options)
    resumed.tell(audited, 1 - labels[audited])
    assert np.array_equal(run(learner, labels, 3, 4), run(resumed, labels, 3, 4))


@pytest.mark.parametrize("name", NAMES)
def test_a_pool_too_wide_to_be_dense(name):
    frame, labels = people(18)
    words = sparse.random(18, 9000, density=0.2, format="csr", random_state=0)
    learner = started(words, labels, 10, name, sensitive=frame["group"])
    assert learner.training_set().block.is_wide
    assert len(set(run(learner, labels, 2, 2))) == 4


@pytest.mark.parametrize("name", NAMES)
def test_groups_are_required(name):
    with pytest.raises(fp.FairpickError, match="sensitive column"):
        started(*people(40), 10, name, sensitive=None)
