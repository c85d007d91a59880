import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.spatial.distance import pdist

import fairpick as fp
from fairpick.metrics import pairwise
from fairpick.metrics.distances import Points


@pytest.fixture(scope="module")
def sample():
    """More rows than one tile holds, and predictions with ties."""
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(1300, 3)) @ rng.normal(size=(3, 3)) * [1, 10, 100]).astype(np.float32).astype(float)
    predictions = np.round(rows[:, 0] + rng.normal(size=len(rows)), 1)
    return rows, predictions, pdist(predictions[:, None])


def standard(rows):
    return (rows - rows.mean(axis=0)) / rows.std(axis=0)


def test_every_measure_equals_brute_force(sample):
    rows, predictions, gaps = sample
    distances, options = pdist(standard(rows)), {"radius": 0.8, "tolerance": 1.25}
    close = distances <= 0.8
    exact = fp.metrics.unfair_share(rows, predictions, **options)
    assert exact == pytest.approx(np.mean(close & (gaps > 1.25)), rel=1e-4)
    of_close = fp.metrics.unfair_share_of_close(rows, predictions, **options)
    assert of_close == pytest.approx(np.mean(gaps[close] > 1.25), rel=1e-4)
    bound = fp.metrics.unfair_share_bound(rows, predictions, **options)
    assert bound == pytest.approx(np.mean(close * (gaps / 1.25) ** 2), rel=1e-4)
    assert bound >= exact > 0
    lipschitz = fp.metrics.lipschitz_unfair_share(rows, predictions, tolerance=0.55, slope=2)
    assert lipschitz == pytest.approx(np.mean(gaps > 2 * distances + 0.55), rel=1e-4)


@pytest.mark.parametrize(
    ("distance", "reference"),
    [
        ({0: 2, "2": 0}, lambda rows: pdist(standard(rows) * [2, 1, 0])),
        ("mahalanobis", lambda rows: pdist(rows, "mahalanobis", VI=np.linalg.inv(np.cov(rows.T, bias=True)))),
        ("unscaled", pdist),
        (lambda a, b: (a["0"] - b["0"]).abs(), lambda rows: pdist(rows[:, :1])),
    ],
)
def test_distances_equal_scipys(sample, distance, reference):
    rows, predictions, gaps = sample
    distances = reference(rows)
    radius = np.quantile(distances, 0.1)
    share = fp.metrics.unfair_share(rows, predictions, radius=radius, tolerance=1.25, distance=distance)
    assert share == pytest.approx(np.mean((distances <= radius) & (gaps > 1.25)), rel=1e-3)


def test_the_radius_is_close_and_the_tolerance_is_fair():
    rows = {"town": ["a", "b"]}
    assert fp.metrics.unfair_share(rows, [0.3, 0.5], radius=2, tolerance=0.1) == 1
    assert fp.metrics.unfair_share(rows, [0.3, 0.5], radius=1.99, tolerance=0.1) == 0
    assert fp.metrics.unfair_share(rows, [0.3, 0.4], radius=2, tolerance=0.1) == 0


def test_worst_pairs_are_the_widest_and_can_be_read(sample):
    rows, _, _ = sample
    predictions = np.random.default_rng(1).normal(size=len(rows))
    frame = pl.DataFrame(rows, schema=["age", "distance", "income"])
    worst = fp.metrics.worst_pairs(frame, predictions, radius=0.5, n=4)
    widest = np.sort(pdist(predictions[:, None])[pdist(standard(rows)) <= 0.5])[:-5:-1]
    assert worst["difference"][::2].to_list() == pytest.approx(widest)
    assert worst["distance (data)"].to_list() == frame["distance"][worst["row"]].to_list()
    assert worst["distance"][0] == pytest.approx(pdist(standard(rows)[worst["row"][:2]])[0], rel=1e-5)
    assert fp.metrics.worst_pairs(frame, predictions, radius=0.5, tolerance=100).is_empty()


def test_dropped_and_sensitive_columns_are_no_part_of_the_distance():
    rows = pl.DataFrame({"sex": ["f", "m", "f"], "age": [30.0, 30.0, 60.0]})
    options = {"predictions": [1, 9, 5], "radius": 1, "tolerance": 2}
    learner = fp.ActiveLearner(rows, sensitive="sex", regression=True, fairness=None)
    assert fp.metrics.unfair_share(rows, **options) == 0
    assert fp.metrics.unfair_share(rows, drop="sex", **options) == pytest.approx(1 / 3)
    assert fp.metrics.unfair_share(rows, reference=learner, **options) == pytest.approx(1 / 3)


def test_a_reference_table_sets_the_scale():
    options = {"rows": [[0.0], [1.0]], "predictions": [0, 5], "radius": 1, "tolerance": 1}
    assert fp.metrics.unfair_share(**options) == 0
    assert fp.metrics.unfair_share(reference=[[-10.0], [10.0]], **options) == 1


def test_predictions_are_aligned_by_index():
    rows = pd.DataFrame({"age": [30.0, 31.0, 60.0]}, index=["a", "b", "c"])
    assert fp.metrics.unfair_share(rows, pd.Series({"c": 9, "a": 1, "b": 1}), radius=0.5, tolerance=1) == 0


def test_no_close_pair_is_undefined_not_zero():
    with pytest.warns(fp.FairpickNotice, match="undefined"):
        assert np.isnan(fp.metrics.unfair_share_of_close([[0.0], [1.0]], [0, 5], radius=0.1, tolerance=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predictions": [1, np.nan, 2]}, "Row 1"),
        ({"predictions": ["1", "2", "yes"]}, "Row 2"),
        ({"predictions": [1, 2]}, "3 rows and 2 predictions"),
        ({"radius": -1}, "radius"),
        ({"distance": "cosine"}, "distance must be"),
        ({"distance": {"height": 2}}, "height"),
        ({"distance": {"age": -1}}, "weight of 'age'"),
        ({"distance": lambda a, b: 1.0}, "each pair of rows"),
    ],
)
def test_bad_input_is_named(options, message):
    given = {"rows": {"age": [1.0, 2.0, 4.0]}, "predictions": [1, 2, 3], "radius": 1, "tolerance": 0.5} | options
    with pytest.raises(fp.FairpickError, match=message):
        fp.metrics.unfair_share(**given)


def test_the_standard_error_is_the_spread_over_samples():
    rng = np.random.default_rng(0)
    counts = [pairwise.unfair_partners(Points(x), x[:, 0], 1.5, 0.7) for x in rng.normal(size=(300, 200, 2))]
    stated = np.mean([pairwise.pair_share_error(partners) for partners in counts])
    assert stated == pytest.approx(np.std([pairwise.pair_share(partners) for partners in counts]), rel=0.15)
