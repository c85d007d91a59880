"""The comparison of groups with weights, against fairlearn."""

import numpy as np
import pytest
from fairlearn import metrics as fairlearn

from fairpick.metrics.counts import confusion_table
from fairpick.metrics.disparities import standard_disparities


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("demographic_parity_gap", fairlearn.demographic_parity_difference),
        ("demographic_parity_ratio", fairlearn.demographic_parity_ratio),
        ("equal_opportunity_gap", fairlearn.true_positive_rate_difference),
        ("equalized_odds_gap", fairlearn.equalized_odds_difference),
    ],
)
def test_weighted_disparities_agree_with_fairlearn(name, reference):
    rng = np.random.default_rng(0)
    true, predicted, groups = rng.integers([2, 2, 3], size=(200, 3)).T
    weights = rng.exponential(size=200)
    found = standard_disparities(2, good=1)[name].of(confusion_table(true, predicted, groups, 3, 2, weights))
    assert found == pytest.approx(reference(true, predicted, sensitive_features=groups, sample_weight=weights))
