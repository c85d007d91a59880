"""Intervals where the labels are hard: no signal, a long tail, few of them, or many wrong."""

import numpy as np
import polars as pl
import pytest
from scipy.special import ndtr

import fairpick as fp
from fairpick.data.pool import Pool
from fairpick.estimation.intervals import Z
from fairpick.estimation.ppi import PPIMean
from fairpick.estimation.ranking import auc_interval

BINARY = {"classes": [0, 1], "good_outcome": 1, "fairness": None}


@pytest.mark.parametrize(("column", "prevalence"), [("number", 0.5), ("number", 0.25), ("category", 0.5)])
def test_precision_is_covered_with_no_signal(column, prevalence):
    rng = np.random.default_rng(0)
    pool = Pool.from_table(
        pl.DataFrame({"x": rng.normal(size=500) if column == "number" else rng.choice(list("abcde"), 500)})
    )
    found = []
    for seed in range(20):
        learner = fp.ActiveLearner(pool, decision=fp.Rate(0.2), random_state=seed, **BINARY)
        learner.tell(learner.ask(100), (rng.random(100) < prevalence) * 1)
        found.append(learner.audit()["precision"])
    assert np.mean([prevalence in each for each in found]) >= 0.9
    assert np.nanmean([each.value for each in found]) == pytest.approx(prevalence, abs=0.08)


@pytest.mark.parametrize(
    ("draw", "mean_square", "widest"),
    [
        (lambda rng: rng.lognormal(0, 0.7, 300) - np.exp(0.245), np.exp(0.98) - np.exp(0.49), 1.0),
        (lambda rng: rng.standard_t(4, 300), 2, 0.5),
        (lambda rng: rng.normal(size=300), 1, 0.19),
    ],
)
def test_rmse_is_covered_with_a_long_tail(draw, mean_square, widest):
    rng, nothing = np.random.default_rng(0), np.zeros(300)
    samples = [draw(rng) ** 2 for _ in range(300)]
    found = [PPIMean.of(each, nothing + 1, nothing, nothing).interval_of_squares(each) for each in samples]
    assert np.mean([mean_square in each for each in found]) >= 0.9
    assert np.median([each.through(np.sqrt).width for each in found]) < widest * np.sqrt(mean_square)


@pytest.mark.parametrize(("prevalence", "separation"), [(0.5, 2.6), (0.2, 2.6), (0.3, 1)])
def test_the_auc_of_sixty_labels_has_about_delongs_interval(prevalence, separation):
    rng, covered, widths = np.random.default_rng(0), [], []
    for _ in range(50):
        events = rng.random(600) < prevalence
        scores, guess, seen = separation * events + rng.normal(size=600), np.full(600, 0.5), events[:60]
        found = auc_interval(seen * 1.0, np.ones(60), (scores[:60], scores), (guess[:60], guess), (None, None), Z)
        wins = scores[:60][seen][:, None] > scores[:60][~seen]
        delong = np.sqrt(sum(wins.mean(axis=1 - k).var(ddof=1) / wins.shape[k] for k in (0, 1)))
        covered.append(ndtr(separation / np.sqrt(2)) in found)
        widths.append((found.width, 2 * Z * delong))
    ours, theirs = np.mean(widths, axis=0)
    assert np.mean(covered) >= 0.9
    assert ours < theirs + 0.05


@pytest.mark.parametrize(
    ("at_random", "reviewed", "way"), [(0.5, 60, "settle"), (0.5, 20, "settle"), (0.2, 60, "tell")]
)
def test_a_review_that_finds_many_wrong_labels_widens_the_intervals(tmp_path, at_random, reviewed, way):
    rng = np.random.default_rng(0)
    pool = pl.DataFrame({"sex": rng.choice(["F", "M"], 2000), "x": rng.normal(size=2000)})
    truth = (pool["x"].to_numpy() + rng.normal(size=2000) / 2 > 0) * 1
    options = BINARY | {"fairness": fp.DemographicParity(max_gap=0.2), "sensitive": "sex", "budget": 400}
    project = fp.Project.create(tmp_path / "p", pool, audit_share=0, **options)
    rows = project.ask(400, who="ann")
    project.tell(rows, np.where(rng.random(400) < at_random, rng.integers(2, size=400), truth[rows]), who="ann")
    before, listed = project.audit(), [each.row for each in project.review(reviewed)]
    assert project.audit()["accuracy"] == before["accuracy"]
    if way == "tell":
        project.tell(listed, truth[listed], who="ann")
    for row in listed * (way == "settle"):
        project.settle(row, truth[row])

    audit, predicted = project.audit(), project.model().predict(pool)
    assert np.mean(predicted == truth) not in before["accuracy"]
    assert np.mean(predicted == truth) in audit["accuracy"]
    assert truth[predicted == 1].mean() in audit["precision"]
    assert (before.words.tone, audit.words.tone) == ("good", "unsure")
    assert "discard any unreliable labeller" in str(audit)


def test_corrected_numbers_widen_the_rmse(tmp_path):
    rng = np.random.default_rng(0)
    pool = pl.DataFrame({"x": rng.normal(size=400)})
    truth = 3 * pool["x"].to_numpy() + rng.normal(size=400)
    project = fp.Project.create(tmp_path / "p", pool, regression=True, fairness=None, budget=200)
    rows = project.ask(200)
    project.tell(rows, np.where(rng.random(200) < 0.3, 4 * rng.normal(size=200), truth[rows]))
    assert project.audit()["rmse"].low > 2
    for each in project.review(20):
        project.settle(each.row, truth[each.row])
    assert np.sqrt(np.mean((project.model().predict(pool) - truth) ** 2)) in project.audit()["rmse"]
