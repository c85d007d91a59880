"""What any solver of group targets must deliver, through the public interface alone."""

import re

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import fairpick as fp

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")

TARGETS = [
    fp.DemographicParity(),
    fp.DemographicParity(min_ratio=0.8),
    fp.EqualOpportunity(),
    fp.EqualizedOdds(),
    fp.DemographicParity(max_gap=0.01),
]


def learner_of(rows, groups, truth, labelled, fairness, **options):
    known = [*truth[:labelled].tolist(), *[None] * (len(truth) - labelled)]
    options = {"classes": [0, 1], "good_outcome": 1, **options}
    sensitive = groups if isinstance(groups, str) else np.char.add("g", groups.astype(str))
    return fp.ActiveLearner(rows, sensitive=sensitive, labels=known, fairness=fairness, **options)


def generated(seed):
    """A learner on a random kind of table, then new rows, their groups and their labels."""
    rng = np.random.default_rng(seed)
    size, n_groups, n_classes = rng.choice([60, 300, 1500]), rng.choice([2, 2, 3, 8, 20, 50]), rng.integers(2, 5)
    groups = rng.choice(n_groups, size + 2000, p=rng.dirichlet(np.full(n_groups, rng.choice([2, 50]))))
    groups[:2] = 0, 1
    numbers = rng.normal(size=(len(groups), 4)) + rng.choice([0, 0.2, 1, 3]) * rng.normal(size=(n_groups, 4))[groups]
    kinds = rng.integers(0, 3, len(groups))
    scores = rng.choice([0.5, 3]) * numbers[:, :3] @ rng.normal(size=(3, n_classes)) + kinds[:, None] * [
        *range(n_classes)
    ]
    scores += rng.gumbel(size=scores.shape)
    scores[:, 1] -= np.quantile(scores[:, 1] - np.delete(scores, 1, 1).max(axis=1), rng.choice([0.05, 0.6, 0.95]))
    truth = scores.argmax(axis=1)
    truth[:2] = 0, 1
    table = pl.DataFrame(numbers, list("abcd")).with_columns(
        kind=np.array(["x", "y", "z"])[kinds], group=np.char.add("g", groups.astype(str))
    )
    options = {"classes": range(n_classes), "sensitive_at_prediction": bool(rng.random() < 0.2)}
    labelled = min(size, rng.choice([30, 100, 400]))
    return learner_of(table[:size], "group", truth[:size], labelled, TARGETS[seed % 5], **options), table, truth


@pytest.mark.parametrize("seed", range(24))
def test_a_model_is_no_worse_than_a_constant_and_decides_each_row_alike_everywhere(seed, tmp_path):
    learner, table, _ = generated(seed)
    learner.decision = fp.Costs({}) if seed % 2 else None
    try:
        model = learner.model()
    except fp.TargetUnreachableError as refusal:
        assert "no better than a constant" in str(refusal)  # noqa: PT017
        return
    account, new = model.account, table[-200:]
    raised = sum(account.shares[name] for name in account.raised_classes)  # only these rows may trail the constant
    assert account.expected_accuracy + raised >= account.constant_accuracy - 1e-9 >= 1 / len(model.classes_) - 1e-8
    if learner.fairness.max_gap and account.pool_gap > learner.fairness.max_gap + 1e-9:
        assert "sampling noise" in str(account)
    together = model.predict(new)
    assert [model.predict(new[row : row + 1])[0] for row in range(8)] == together[:8].tolist()
    assert (model.predict(new.reverse())[::-1] == together).all()
    model.save(tmp_path / "model")
    assert (fp.load_model(tmp_path / "model").predict(new) == together).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_gap_that_the_columns_hardly_explain_does_not_invert_the_model(seed):
    rng = np.random.default_rng(seed)
    is_male = np.arange(1340) % 2 == 1
    smokes = rng.permutation(1340) < np.where(is_male, 0.24, 0.17) * 1340
    rows = np.column_stack([smokes, rng.normal(size=(1340, 4))])
    truth = (smokes | (rows[:, 1] + rng.normal(size=1340) > 2)).astype(int)
    model = learner_of(rows, is_male, truth, 100, fp.DemographicParity()).model()
    assert (model.predict(rows) == truth).mean() > (truth == 0).mean() + 0.1


def test_a_ratio_that_only_a_model_worse_than_a_constant_meets_is_refused():
    rng = np.random.default_rng(0)
    groups = (rng.random(3000) < 0.1).astype(int)
    rows = pl.DataFrame({"club": np.where(groups, "in", "out")})
    with pytest.raises(fp.TargetUnreachableError, match="no better than a constant"):
        learner_of(rows, groups, groups, 400, fp.DemographicParity(min_ratio=0.8), use=["club"]).model()


def shifted(seed, size, n_groups, step):
    """Eight columns, the first shifted by group; a label from three of them."""
    rng = np.random.default_rng(seed)
    rows, groups = rng.normal(size=(size, 8)), np.arange(size) % n_groups
    rows[:, 0] += step * (groups % 5)
    truth = (rows[:, :3].sum(axis=1) + rng.normal(size=size) > 2 * step).astype(int)
    return rows, groups, truth


@pytest.mark.parametrize("seed", [2, 9])
def test_twenty_groups_cost_no_more_than_dropping_the_column_that_tells_them_apart(seed):
    rows, groups, truth = shifted(seed, 30_000, 20, 0.3)
    new, new_groups, new_truth = shifted(1, 100_000, 20, 0.3)
    without = LogisticRegression().fit(rows[:400, 1:], truth[:400]).predict(new[:, 1:])
    decisions = learner_of(rows, groups, truth, 400, fp.DemographicParity()).model().predict(new)
    assert (decisions == new_truth).mean() >= (without == new_truth).mean() - 0.005
    # Groups five apart have one true rate, so pooling them keeps the new rows' own noise out of the gap.
    assert fp.metrics.demographic_parity_gap(decisions, new_groups % 5) <= 0.05


@pytest.mark.parametrize(
    ("n_groups", "size", "target"),
    [
        (24, 2000, TARGETS[0]),
        (24, 2000, TARGETS[4]),
        (24, 500, TARGETS[2]),
        (24, 500, TARGETS[3]),
        (40, 300, TARGETS[1]),
        (8, 500, TARGETS[0]),
    ],
)
def test_no_accuracy_is_spent_on_gaps_that_are_sampling_noise(n_groups, size, target):
    rows, groups, truth = shifted(0, n_groups * size, n_groups, 0)
    new, _, new_truth = shifted(1, 20_000, n_groups, 0)
    plain = LogisticRegression().fit(rows[:400], truth[:400]).predict(new)
    model = learner_of(rows, groups, truth, 400, target).model()
    assert model.account.accuracy_cost == 0
    assert (model.predict(new) == new_truth).mean() >= (plain == new_truth).mean() - 0.005


def test_no_accuracy_is_spent_on_noise_in_error_rates_where_an_idle_column_tells_the_groups():
    rows, groups, truth = shifted(0, 12_000, 24, 0)
    rows[:, -1] += 0.3 * (groups % 5)
    assert learner_of(rows, groups, truth, 400, fp.EqualizedOdds()).model().account.accuracy_cost < 0.01


def test_one_group_that_truly_differs_among_many_is_not_taken_for_noise():
    rows, groups, truth = shifted(0, 12_000, 12, 0)
    rows[groups == 0, 0] += 0.6
    account = learner_of(rows, groups, truth, 400, fp.DemographicParity(max_gap=0.08)).model().account
    assert account.pool_gap <= 0.08 < account.plain_gap


@pytest.fixture(scope="module")
def ratio_trials():
    """The true ratio, the learner and the account, on pools drawn from Adult with few young and old people."""
    adult, trials = fp.datasets.load_adult(), []
    table, bands = adult.pool, np.digitize(adult.pool["age"].to_numpy(), [20, 68])
    for seed in range(8):
        drawn = np.random.default_rng(seed).integers(len(table), size=30_000)
        options = {"classes": adult.classes, "good_outcome": ">50K", "bands": {"age": [20, 68]}}
        truth = np.asarray(adult.labels)[drawn]
        learner = learner_of(table[drawn], "age", truth, 500, fp.DemographicParity(min_ratio=0.8), **options)
        model = learner.model()
        is_good = model.predict(table) == ">50K"
        rates = [is_good[bands == band].mean() for band in range(3)]
        trials.append((min(rates) / max(rates), learner, model.account))
    return trials


def test_a_ratio_is_met_or_its_doubt_is_given_as_a_ratio(ratio_trials):
    for true_ratio, _, account in ratio_trials:
        doubt = re.search(r"cannot be assured.* ratio may be as low as (\d\.\d+)", str(account))
        assert true_ratio >= (float(doubt[1]) if doubt else 0.8)


def test_the_estimate_of_a_ratio_is_unbiased(ratio_trials):
    errors = [learner.audit().decisive.value - true_ratio for true_ratio, learner, _ in ratio_trials]
    assert abs(np.mean(errors)) <= 2 * np.std(errors, ddof=1) / np.sqrt(len(errors))


def test_margins_and_small_groups_count_people_and_not_rows():
    target, copies, widest = fp.DemographicParity(max_gap=0.03), np.tile(np.arange(1500), 10), []
    for seed in range(3):
        rows, groups, truth = shifted(seed, 1500, 2, 1)
        groups[:40] = 2
        table = pl.DataFrame(rows).with_columns(who=np.arange(1500))
        once = learner_of(table, groups, truth, 300, target, person="who").account()
        tenfold = learner_of(table[copies], groups[copies], truth[copies], 300, target, person="who").account()
        assert tenfold.small_groups == once.small_groups == ("g2",)
        widest.append([float(re.search(r"as wide as (\d\.\d+)", str(each))[1]) for each in (once, tenfold)])
    assert np.diff(widest).mean() == pytest.approx(0, abs=0.005)
