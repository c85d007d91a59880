"""Imputed labels, in Python and in an export."""

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import RandomForestClassifier

import fairpick as fp
from fairpick.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")
RNG, N, LABELS = np.random.default_rng(0), 2000, 300
POOL = pl.DataFrame({"x": RNG.normal(size=N), "z": RNG.normal(size=N), "sex": RNG.choice(["f", "m"], N)})
NUMBER, IS_WOMAN = 2 * POOL["x"].to_numpy() + RNG.logistic(size=N), (POOL["sex"] == "f").to_numpy()
TRUTH = (NUMBER > 0).astype(int)
PROXY = (TRUTH & ~(IS_WOMAN & (RNG.random(N) < 0.4))) ^ (RNG.random(N) < 0.02)


def taught(truth, **options):
    learner = fp.ActiveLearner(POOL, sensitive="sex", fairness=None, **options)
    learner.tell(range(LABELS), truth[:LABELS])
    return learner


def test_imputed_labels_beat_a_biased_proxy_and_the_model_and_are_calibrated():
    learner = taught(TRUTH, classes=[0, 1], proxy_label=PROXY)
    learner.tell(audited := learner.ask(20, purpose="audit"), TRUTH[audited])
    found = learner.impute()
    is_labelled, is_right = np.isin(np.arange(N), [*range(LABELS), *audited]), found["label"].to_numpy() == TRUTH
    assert found["source"].to_list() == np.where(is_labelled, "labelled", "estimated").tolist()
    assert is_right[is_labelled].all()
    assert (found["probability"].to_numpy()[is_labelled] == 1).all()
    rivals = [np.mean((guess == TRUTH)[~is_labelled]) for guess in (PROXY, learner.model().predict(POOL))]
    assert is_right[~is_labelled].mean() > max(rivals) + 0.02
    assert found["probability"].mean() == pytest.approx(is_right.mean(), abs=0.03)


@pytest.mark.parametrize("proxy", [None, np.where(np.arange(N) % 2, np.nan, PROXY)])
def test_a_row_with_no_proxy_gets_the_models_label_whatever_the_rule(proxy):
    learner = taught(TRUTH, classes=[0, 1], proxy_label=proxy, max_columns="all", decision=fp.Rate(0.1, of=1))
    expected, blank = learner.model().predict_proba(POOL), slice(LABELS + 1, None, 2)
    assert learner.impute()["probability"][blank].to_numpy() == pytest.approx(expected.max(axis=1)[blank], abs=0.01)


def test_a_score_of_the_first_class_counts():
    score = RNG.normal(size=N) / 4 - NUMBER
    assert (taught(TRUTH, classes=[0, 1], good_outcome=0, proxy_label=score).impute()["label"] == TRUTH).mean() > 0.95


def test_a_groups_bias_is_taken_out_of_a_number():
    found = taught(NUMBER, regression=True, proxy_label=100 * (NUMBER - IS_WOMAN + RNG.normal(size=N) / 4)).impute()
    errors = (found["label"].to_numpy() - NUMBER)[LABELS:]
    assert errors.std() < 0.3
    assert abs(errors[IS_WOMAN[LABELS:]].mean()) < 0.1
    assert found["probability"].null_count() == N


@pytest.mark.parametrize("estimator", [None, RandomForestClassifier(5)])
def test_more_classes_with_one_that_no_label_has(estimator):
    truth = np.digitize(NUMBER, [-1, 1])
    proxy = np.where(RNG.random(N) < 0.15, RNG.integers(3, size=N), truth)
    found = taught(truth, classes=[0, 1, 2, 3], proxy_label=proxy, estimator=estimator).impute()
    assert (found["label"] == truth)[LABELS:].mean() > (proxy == truth).mean() - 0.01


def test_exported_estimates_are_marked_and_never_come_back_as_true_labels(tmp_path):
    table = POOL.with_columns(old=PROXY, y=pl.Series([*TRUTH[:60], *[None] * (N - 60)]))[:300]
    project = fp.Project.create(
        tmp_path / "p", table, classes=[0, 1], target="y", proxy_label="old", fairness=None, budget=10
    )
    for _ in range(2):  # the second export replaces the first
        with pytest.raises(SystemExit, match="0"):
            main(["export", str(project.path), "--labels", str(path := tmp_path / "all.csv"), "--impute"])
    written = pl.read_csv(path)
    assert written["imputed_label"].to_list() == project.impute()["label"].to_list()
    assert written["imputed_source"].to_list() == ["labelled"] * 60 + ["estimated"] * 240
    assert project.import_sheet(path).labelled == 0
    columns = fp.ActiveLearner(written, classes=[0, 1], labels="label", fairness=None, budget=10).columns
    assert "fairpick wrote it" in columns["imputed_label"]
