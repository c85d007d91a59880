"""Which numbers the default model leaves out, and what a model file says of them."""

import re

import numpy as np
import polars as pl
import pytest

import fairpick as fp

N, LABELS = 1500, 300
RNG = np.random.default_rng(0)
X, DAYS = RNG.normal(size=N), RNG.exponential(size=N)
IS_RARE = np.arange(N) % 50 == 7
POOL = pl.DataFrame({"x": X, "days": DAYS, "ward": np.where(IS_RARE, "icu", RNG.choice(["a", "b"], N))})
USUAL = 1000 + 100 * X + 100 * RNG.normal(size=N)
COSTS = np.where(IS_RARE, 100_000 + 10_000 * RNG.normal(size=N), USUAL)


def learner_of(labels, pool=POOL, n=LABELS):
    return fp.ActiveLearner(pool, regression=True, fairness=None, labels=[*labels[:n], *[None] * (N - n)])


def with_slip(labels, row=3, value=7_654_321.0):
    return np.where(np.arange(N) == row, value, labels)


@pytest.mark.parametrize("n", [110, LABELS])
def test_large_labels_that_a_column_explains_are_predicted(n):
    learner = learner_of(COSTS, n=n)
    predicted = learner.model().predict(POOL)
    assert predicted[IS_RARE].mean() == pytest.approx(100_000, rel=0.15)
    assert predicted[~IS_RARE].mean() == pytest.approx(1000, rel=0.25)
    assert learner.doubtful.size == 0


def test_a_single_large_label_is_explained_by_an_extreme_number():
    row = DAYS[:LABELS].argmax()
    assert learner_of(with_slip(USUAL, row), POOL["x", "days"]).doubtful.size == 0
    assert learner_of(with_slip(USUAL), POOL["x", "days"]).doubtful.tolist() == [3]


def test_a_slip_among_the_large_labels_is_still_left_out():
    learner = learner_of(with_slip(COSTS, 7, 1e9), n=600)
    assert learner.doubtful.tolist() == [7]
    assert learner.model().predict(POOL)[IS_RARE].mean() == pytest.approx(100_000, rel=0.15)


GAINS = np.where(np.arange(N) % 100 == 1, 99_999, np.where(X > 1.4, 3000 * (1 + DAYS), 0))


@pytest.mark.parametrize("labels", [GAINS, COSTS, -COSTS, np.exp(X + 1.7 * RNG.normal(size=N))])
def test_a_long_tail_keeps_its_mean_though_no_column_explains_it(labels):
    pool = POOL["x", "days"]
    assert learner_of(labels, pool).model().predict(pool)[:LABELS].mean() == pytest.approx(labels[:LABELS].mean(), 0.03)


def test_a_confirmed_label_counts_until_it_changes():
    learner = learner_of(labels := with_slip(USUAL))
    assert learner.model().predict(POOL).mean() == pytest.approx(1000, rel=0.02)
    learner.confirm(learner.doubtful)
    assert learner.model().predict(POOL)[:LABELS].mean() == pytest.approx(labels[:LABELS].mean(), rel=0.03)
    assert learner.doubtful.size == 0
    learner.tell([3], [9e6])
    assert learner.doubtful.tolist() == [3]


def test_a_review_confirms_a_label_and_status_names_its_row(tmp_path):
    project = fp.Project.create(tmp_path / "p", POOL, regression=True, fairness=None, budget=60)
    rows = project.ask(60)
    project.tell(rows, with_slip(USUAL, rows[0])[rows])
    row_id = project.ids.of(rows[0])
    assert row_id in str(project.status())
    assert row_id not in str(project.model().account)
    project.settle(rows[0], 7_654_321)
    assert project.model().predict(POOL).mean() > 50_000
    assert "wild" not in [each.reason for each in project.review()]
    project.unsettle([rows[0]])
    assert project.model().predict(POOL).mean() < 1100


@pytest.mark.parametrize("labels", [with_slip(USUAL), COSTS, with_slip(X, value=-87654.3)])
def test_a_model_file_holds_no_rows_label(tmp_path, labels):
    learner = learner_of(labels)
    learner.model().save(tmp_path / "model.json")
    text = (tmp_path / "model.json").read_text(encoding="utf-8")
    numbers = np.array([float(each.replace(",", "")) for each in re.findall(r"-?\d+(?:,\d{3})*\.?\d*", text)])
    ordered = np.sort(labels[:LABELS])
    assert not np.isclose(numbers[:, None], ordered[[0, 1, -2, -1]], rtol=1e-5).any()
    assert not re.search(r"row \d", text)
    assert ("1 label far from the rest" in text) == bool(learner.doubtful.size)
    assert all(float(f"{bound:.3g}") == bound for bound in learner.model().fitted.conformal.bounds)
