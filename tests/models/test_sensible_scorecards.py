"""What a reader of the scorecard expects: values that are no quantities, monotone curves, few columns, evidence."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import fairpick as fp
from fairpick.data.bands import band_order

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")

N = 3000


def model_of(columns, logits, labels=300, seed=0, **options):
    truth = (np.random.default_rng([seed, 1]).random(N) < expit(logits)).astype(int)
    options = {"classes": [0, 1], "good_outcome": 1, "fairness": None, "person": False, **options}
    return fp.ActiveLearner(pl.DataFrame(columns), labels=[*truth[:labels], *[None] * (N - labels)], **options).model()


def lines(model, column):
    return model.scorecard().filter(pl.col("column") == column)


def points(model, column):
    return dict(lines(model, column).select("value", "points").rows())


def curve(model, name, values, **others):
    return model.decision_function(pl.DataFrame({name: values}).with_columns(**others), force=True)


@pytest.mark.parametrize("code", [None, -9.0, 999.0])
def test_a_blank_or_a_code_has_points_of_its_own(code):
    rng = np.random.default_rng(0)
    debt, is_unknown = rng.uniform(0, 60, N), rng.random(N) < 0.2
    values = [code if unknown else value for value, unknown in zip(debt.round(1), is_unknown, strict=True)]
    model = model_of({"debt": values}, np.where(is_unknown, 3, 0.5 - debt / 30) * (1 if code != -9 else -1))
    own, ordinary = curve(model, "debt", pl.Series([code], dtype=pl.Float64)), curve(model, "debt", np.arange(1.0, 60))
    assert (own > ordinary.max() + 1) if code != -9 else (own < ordinary.min() - 1)
    assert (np.diff(ordinary) >= -1e-9).all() or (np.diff(ordinary) <= 1e-9).all()


def test_a_tick_has_points():
    is_ticked = np.random.default_rng(0).random(N) < 0.3
    model = model_of({"tick": [1 if tick else None for tick in is_ticked]}, 4 * is_ticked - 2)
    assert model.predict(pl.DataFrame({"tick": [1, None]})).tolist() == [1, 0]


@pytest.mark.parametrize("seed", range(10))
def test_no_large_value_is_accepted_where_only_the_zeros_are_good(seed):
    rng = np.random.default_rng(seed)
    debt = np.where(rng.random(N) < 0.7, 0, rng.lognormal(7, 2, N))
    model = model_of({"debt": debt, "noise": rng.normal(size=N)}, np.where(debt == 0, 2, -2), seed=seed)
    rows = pl.DataFrame({"debt": debt, "noise": rng.normal(size=N)})
    assert not model.predict(rows.filter(debt > np.median(debt[debt > 0])), force=True).any()
    assert model.predict(rows.filter(debt == 0), force=True).all()


@pytest.mark.parametrize(
    "bands",
    [
        ["<1", "1", "2", "10", ">20"],
        ["< 1 year", "1 year", "2 years", "9 years", "10+ years"],
        ["<10", "10/49", "50-99", "100-500", "1000-4999", "10000+"],
        ["under $10,000", "$10,000 to $19,999", "$20,000 or more"],
        ["<0 DM", "0 to <200 DM", ">=200 DM or salary assignment"],
        ["[0-10)", "[10-20)", "[90-100)"],
        ["0-10k", "10-20k", "20k-1m"],
        ["-10 to -5", "-5 to 0", "0 to 5"],
    ],
    ids=str,
)
def test_bands_are_put_in_order(bands):
    texts = sorted([*bands, "unknown", ""], key=lambda text: text[::-1])
    assert [texts[place] for place in band_order(texts)] == bands


@pytest.mark.parametrize("texts", [["1", "2", "3"], ["city_1", "city_2", "city_3"], ["6 months", "1 year", "2+ years"]])
def test_codes_and_mixed_units_are_not_bands(texts):
    assert band_order(texts) == []


def test_bands_keep_their_order_in_the_model_and_in_the_listing():
    bands = ["<10", "10-49", "50-99", "100-499", "500-999", "1000+"]
    size = np.random.default_rng(0).integers(6, size=N)
    found = points(model_of({"size": np.array(bands)[size]}, 0.4 * size - 1, labels=150), "size")
    assert list(found)[:6] == bands
    assert (np.diff([found[band] for band in bands]) >= -1e-9).all()


def test_curves_are_monotone_unless_the_labels_show_a_bend():
    x, grid = np.random.default_rng(0).normal(size=N), np.linspace(-2, 2, 41)
    for seed in range(8):
        rises = np.diff(curve(model_of({"x": x}, 0.3 * x, seed=seed), "x", grid))
        assert (rises >= -1e-9).all() or (rises <= 1e-9).all()
    low, middle, high = curve(model_of({"x": x}, 0.4 * x**2 - 0.4, labels=2000), "x", [-2.0, 0.0, 2.0])
    assert min(low, high) > middle + 1


@pytest.mark.parametrize(("shape", "turns"), [(np.abs, 1), (lambda x: 2 * np.sin(2.5 * x), 3)], ids=["valley", "wave"])
def test_a_curve_has_the_turns_that_the_labels_show_and_no_others(shape, turns):
    x, found = np.random.default_rng(0).uniform(-1.5, 2.7, N), []
    for seed in range(5):
        model = model_of({"x": x}, shape(x).clip(-1, 0.8), labels=N, seed=seed)
        rises = np.diff(curve(model, "x", np.linspace(-1.5, 2.7, 200)))
        found.append(np.count_nonzero(np.diff(np.sign(rises[np.abs(rises) > 1e-6]))))
    assert np.median(found) == turns  # noise on a long level stretch now and then passes for a turn


def test_more_labels_give_more_knots():
    x = np.random.default_rng(0).normal(size=N)
    few, many = (model_of({"x": x}, 3 * np.sign(x - 0.3), labels=labels) for labels in (300, 3000))
    assert len(lines(many, "x")) > len(lines(few, "x"))
    assert np.diff(curve(many, "x", [0.15, 0.45])) > np.diff(curve(few, "x", [0.15, 0.45]))


def test_thin_levels_share_a_line_until_the_labels_tell_one_apart():
    names = np.array(["office", "shop", "mine", "farm", "sea", "sky"])
    job = np.random.default_rng(0).choice(6, N, p=[0.48, 0.48, 0.01, 0.01, 0.01, 0.01])
    model = model_of({"job": names[job]}, 2 * (job == 0) - 2 + 6 * (job == 5), labels=60)
    assert len(set(curve(model, "job", names[2:]))) == 1
    model = model_of({"job": names[job]}, 2 * (job == 0) - 2 + 6 * (job == 5), labels=2000)
    *alike, apart = curve(model, "job", names[2:])
    assert len(set(alike)) == 1
    assert apart > alike[0] + 1


def test_a_lone_rare_level_scores_as_the_commonest():
    names = np.array(["private", "state", "unpaid"])
    job = np.random.default_rng(0).choice(3, N, p=[0.7, 0.295, 0.005])
    private, state, unpaid = curve(model_of({"job": names[job]}, 2.0 * (job == 1) - 1), "job", names)
    assert unpaid == private < state


@pytest.fixture(scope="module")
def wide():
    columns = np.random.default_rng(0).normal(size=(N, 10))
    return dict(zip("abcdefghij", columns.T, strict=True)), columns[:, :3] @ [2, 1.5, 1]


def test_a_model_has_few_columns_and_needs_no_others(wide):
    few, every = (model_of(*wide, labels=1000, max_columns=limit) for limit in (None, "all"))
    used, rows = set(few.scorecard()["column"]) - {"(base)"}, pl.DataFrame(wide[0])
    assert {"a", "b", "c"} <= used
    assert len(used) <= 6 < every.scorecard()["column"].n_unique() - 1 == 10
    assert (few.predict(rows.select(used)) == every.predict(rows)).mean() > 0.96


@pytest.mark.parametrize("fairness", [None, fp.DemographicParity()], ids=str)
def test_max_columns_is_a_cap_that_is_applied_after_the_target(wide, fairness):
    groups = np.where(wide[0]["a"] + np.random.default_rng(1).normal(size=N) / 2 > 0, "m", "f")
    model = model_of(*wide, labels=1000, max_columns=2, sensitive=groups, fairness=fairness)
    assert set(model.scorecard()["column"]) - {"(base)"} == ({"b", "c"} if fairness else {"a", "b"})
    assert fairness is None or model.account.pool_gap <= 0.05


def test_each_line_has_its_share_its_labels_and_an_interval_that_covers_the_truth():
    names, effects = np.array(["a", "b", "c"]), np.array([-0.8, 0.0, 1.0])
    kind, covered = np.random.default_rng(0).choice(3, N, p=[0.5, 0.3, 0.2]), []
    for seed in range(20):
        found = lines(model_of({"kind": names[kind]}, effects[kind], seed=seed), "kind").filter(pl.col("share") > 0)
        found = found.sort("value")
        assert found["share"].to_numpy() == pytest.approx(np.bincount(kind) / N, abs=0.001)
        assert found["labels"].to_list() == np.bincount(kind[:300]).tolist()
        truth = effects - effects[kind].mean()
        covered.append((found["low"].to_numpy() <= truth) & (truth <= found["high"].to_numpy()))
    assert np.mean(covered) >= 0.85


@pytest.mark.parametrize("labels", [100, 600])
def test_the_account_says_how_many_decisions_other_labels_would_change(wide, labels):
    orders = [np.random.default_rng(seed).permutation(N) for seed in range(6)]
    tables = [({name: values[order] for name, values in wide[0].items()}, wide[1][order] / 2) for order in orders]
    models = [model_of(*table, labels=labels, seed=seed) for seed, table in enumerate(tables)]
    decisions = np.array([model.predict(pl.DataFrame(wide[0])) for model in models])
    changed = (decisions[:, None] != decisions).mean(axis=2)[np.triu_indices(6, 1)].mean()
    assert np.mean([model.account.instability for model in models]) == pytest.approx(changed, rel=0.3)


def test_the_model_file_withholds_the_small_counts_that_the_scorecard_does(tmp_path):
    kind = np.random.default_rng(0).choice(4, N)
    kind[:100] = np.repeat(range(4), [1, 20, 30, 49])
    model = model_of({"kind": np.array([*"abcd"])[kind]}, 2.0 * kind - 4, labels=100)
    model.save(tmp_path / "model.json")
    card = json.loads((tmp_path / "model.json").read_text())["model"]["predictor"]["scorecard"]
    assert sorted(count for count in card["evidence"]["value"]["kind"]["labels"]["value"] if count > 0) == [30, 49]
    assert sorted(filter(None, lines(model, "kind")["labels"])) == [30, 49]
