from functools import cache

import numpy as np
import pytest
from fairlearn.metrics import true_positive_rate_difference
from fal_reference import TIGHT, people
from scipy.special import entr
from sklearn.base import clone

import fairpick as fp
from fairpick.strategies import FAL, Nested

OPPORTUNITY = {"measure": "equal_opportunity", "validation": 60}


def campaign(strategy, batches, **options):
    frame, labels = people(130)
    options = {"classes": [0, 1], "good_outcome": 1, "fairness": None, "reserve": 0} | options
    learner, asked = fp.ActiveLearner(frame, sensitive="group", strategy=strategy, **options), []
    for size in batches:
        asked += learner.ask(size).tolist()
        learner.tell(asked[-size:], labels[asked[-size:]])
    return learner, np.array(asked), labels


@pytest.mark.parametrize("strategy", [FAL(0.3, **OPPORTUNITY), Nested(append=True, **OPPORTUNITY)])
def test_the_sample_is_bought_first_evenly_by_group_and_not_trained_on(strategy):
    learner, asked, _ = campaign(strategy, [25, 25, 25, 5], budget=90)
    assert (len(set(asked)), learner.remaining) == (80, 10)
    assert np.bincount(learner.pool.groups[asked[:60]]).tolist() == [30, 30]
    training = learner.training_set()
    assert set(training.rows[training.weights > 0]) == set(asked[60:])
    assert len(learner.model().predict(learner.pool.raw(np.arange(5)))) == 5


def test_the_pick_is_the_best_under_literal_refits_and_fairlearns_gap():
    learner, asked, labels = campaign(FAL(0.2, **OPPORTUNITY), [60, 12])
    features, held, trained = learner.pool.encoded.dense(), asked[:60], asked[60:]
    candidates, groups = np.setdiff1d(np.arange(130), asked), learner.pool.groups[held]

    @cache  # most refits decide alike, and fairlearn is slow
    def gap_of(decisions):
        return true_positive_rate_difference(labels[held], np.array(decisions), sensitive_features=groups)

    def gap(row, label):
        model = clone(TIGHT).fit(features[[*trained, row]], [*labels[trained], label])
        return gap_of(tuple(model.predict(features[held])))

    probabilities = clone(TIGHT).fit(features[trained], labels[trained]).predict_proba(features[candidates])
    expected = (probabilities * [[gap(row, 0), gap(row, 1)] for row in candidates]).sum(axis=1)
    entropy = entr(probabilities).sum(axis=1)
    scores = 0.2 * entropy / np.ptp(entropy) - 0.8 * expected / np.ptp(expected)
    assert scores.argmax() != entropy.argmax()
    assert scores.max() - scores[candidates == learner.ask(1)].item() < 1e-3


def test_a_skipped_validation_row_is_replaced():
    learner, _, labels = campaign(FAL(**OPPORTUNITY), [57])
    learner.skip(learner.ask(3))
    rows = learner.ask(10)
    learner.tell(rows, labels[rows])
    assert np.count_nonzero(learner.training_set().weights == 0) == 60


def test_it_needs_a_good_outcome_before_any_label_is_bought():
    with pytest.raises(fp.FairpickError, match="needs good_outcome"):
        campaign(FAL(**OPPORTUNITY), [1], good_outcome=None)
