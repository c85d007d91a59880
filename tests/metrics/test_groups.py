import fairlearn.metrics as reference
import numpy as np
import pandas as pd
import polars as pl
import pytest

import fairpick as fp


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series])
@pytest.mark.parametrize("seed", range(3))
def test_measures_agree_with_fairlearn(seed, container):
    rng = np.random.default_rng(seed)
    groups = rng.choice(["a", "b", "c"], 300)
    labels, predictions = rng.integers(0, 2, 300), (rng.random(300) < 0.3 + 0.2 * (groups == "a")).astype(int)
    y, p, s = (container(values.tolist()) for values in (labels, predictions, groups))
    ours = {
        reference.demographic_parity_difference: fp.metrics.demographic_parity_gap(p, s),
        reference.demographic_parity_ratio: fp.metrics.demographic_parity_ratio(p, s, good_outcome=1),
        reference.equal_opportunity_difference: fp.metrics.equal_opportunity_gap(y, p, s, good_outcome=1),
        reference.equalized_odds_difference: fp.metrics.equalized_odds_gap(y, p, s),
    }
    for measure, value in ours.items():
        assert value == pytest.approx(measure(labels, predictions, sensitive_features=groups))


def test_the_gap_of_many_classes_is_that_of_the_worst():
    assert fp.metrics.demographic_parity_gap(list("xyzz" + "xyyy"), list("aaaabbbb")) == 0.5


@pytest.mark.parametrize(
    ("predictions", "good", "message"),
    [
        ([1, 0, 1], 1, "3 of the predictions"),
        ([1, None], 1, "Row 1"),
        ([1, 0], "yes", "good_outcome"),
        ([1, 0], None, "Name"),
    ],
)
def test_bad_input_is_refused(predictions, good, message):
    with pytest.raises(fp.FairpickError, match=message):
        fp.metrics.selection_rates(predictions, ["a", "b"], good_outcome=good)
