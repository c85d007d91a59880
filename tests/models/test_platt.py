"""Platt scaling, against SciPy."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from fairpick.models.platt import fit_platt


@pytest.mark.parametrize(("outputs", "size"), [(1, 0.2), (1, 40), (3, 5)])
def test_the_fit_is_the_posterior_mode(outputs, size):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(300, outputs))
    first = ((0, 0), (int(outputs == 1), 0))
    labels = (np.pad(logits, first) + rng.gumbel(size=(300, max(outputs, 2)))).argmax(axis=1)
    scores = size * logits + 1 + np.arange(outputs)
    mean = scores.mean(axis=0)

    def loss(v):
        logs = log_softmax(np.pad(np.exp(v[0]) * (scores - mean) + v[1:], first), axis=1)
        return -logs[np.arange(300), labels].sum() + np.exp(v[0]) - v[0] + ((v[1:] - mean) ** 2).sum() / 8

    best = minimize(loss, np.zeros(1 + outputs)).x
    assert fit_platt(scores, labels)(scores) == pytest.approx(np.exp(best[0]) * (scores - mean) + best[1:], abs=1e-3)


def test_scores_that_the_labels_contradict_are_flattened_and_not_inverted():
    scores = np.linspace(-3, 3, 200)[:, None]
    assert 0 < fit_platt(scores, (scores[:, 0] < 0).astype(int)).slope < 0.05
