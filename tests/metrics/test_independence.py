import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_difference, demographic_parity_ratio
from sklearn.metrics import mutual_info_score

import fairpick as fp
from fairpick.metrics.independence import MEASURES


def by_definition(name, predictions, groups, good):
    pairs = [(predictions == k, groups == g) for k in np.unique(predictions) for g in np.unique(groups)]
    shares = [(np.mean(groups[predictions == good] == g), np.mean(groups == g)) for g in np.unique(groups)]
    accepted = predictions == good
    return {
        "mutual_information": lambda: mutual_info_score(predictions, groups),
        "covariance": lambda: max(abs(np.cov(a, b, bias=True)[0, 1]) for a, b in pairs),
        "correlation": lambda: max(abs(np.corrcoef(a, b)[0, 1]) for a, b in pairs),
        "rate_difference": lambda: max(
            demographic_parity_difference(accepted, predictions == k, sensitive_features=groups)
            for k in np.unique(predictions)
        ),
        "rate_ratio": lambda: 1 - demographic_parity_ratio(accepted, accepted, sensitive_features=groups),
        "share_difference": lambda: max(abs(a - b) for a, b in shares),
        "share_ratio": lambda: max(1 - min(a / b, b / a) for a, b in shares),
    }[name]()


@pytest.mark.parametrize("name", MEASURES)
@pytest.mark.parametrize(("n_classes", "n_groups"), [(2, 2), (3, 4)])
def test_matches_its_definition(name, n_classes, n_groups):
    rng = np.random.default_rng(0)
    groups = rng.integers(n_groups, size=400)
    predictions = np.where(rng.random(400) < 0.3, groups % n_classes, rng.integers(n_classes, size=400))
    expected = by_definition(name, predictions, groups, 1)
    assert fp.metrics.unfairness(predictions, groups, name, good_outcome=1) == pytest.approx(expected)
    words, renumbered = pd.Series(np.array(["z", "yes", "a"])[predictions]), (-groups).tolist()
    assert fp.metrics.unfairness(words, renumbered, name, good_outcome="yes") == pytest.approx(expected)


@pytest.mark.parametrize("name", MEASURES)
def test_independent_and_constant_predictions_measure_zero(name):
    tables = np.array([[[10, 30], [2, 6]], [[40, 0], [8, 0]], [[0, 40], [0, 8]], [[40, 0], [0, 8]]])
    values = MEASURES[name](tables, 1)
    assert values[:3] == pytest.approx(0, abs=1e-15)
    assert values[3] > 0.1


def test_rows_without_a_group_are_left_out():
    with pytest.warns(fp.FairpickNotice, match="1 row"):
        assert fp.metrics.unfairness(["y", "n", "y"], ["a", "b", None]) == pytest.approx(np.log(2))


def test_refuses_an_unknown_name_and_a_missing_good_outcome():
    with pytest.raises(fp.FairpickError, match="mutual_information"):
        fp.metrics.unfairness([0, 1], ["a", "b"], "mi")
    with pytest.raises(fp.FairpickError, match="good_outcome"):
        fp.metrics.unfairness([0, 1], ["a", "b"], "rate_ratio")
