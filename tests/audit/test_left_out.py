"""The audit from the labels that also trained the model."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from audited import CLASSES, label, people, trained
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import fairpick as fp
from fairpick.audit.sampling import Sample
from fairpick.audit.scoring import Models
from fairpick.estimation.intervals import Z
from fairpick.estimation.ranking import auc_interval
from fairpick.targets.base import ConstrainedFit, FairnessTarget, fit

NEW, NEW_TRUTH, NEW_VALUES = people(20_000, seed=999)


def noisy(n, seed, columns=25):
    """With so many useless columns that a model flatters itself on its own labels."""
    frame, truth, _ = people(n, seed)
    noise = np.random.default_rng([seed, 1]).normal(size=(n, columns))
    return frame.hstack(pl.from_numpy(noise)), truth


@pytest.mark.parametrize("target", [None, fp.DemographicParity(max_gap=0.05)])
def test_left_out_decisions_are_those_of_a_literal_refit(target):
    frame, truth = noisy(800, 0)
    learner = fp.ActiveLearner(frame, sensitive="sex", fairness=target, decision=fp.Rate(0.3), **CLASSES)
    for _ in range(2):
        label(learner, truth, 25)
    training, (base, final) = learner.training_set(), learner.current_fit()
    literal = np.zeros(len(training.rows))
    for fold in training.folds == np.unique(training.folds)[:, None]:
        without = replace(training, rows=training.rows[~fold], labels=training.labels[~fold])
        literal[fold] = fit(target, without)[1].predictor.probabilities(training.block[fold])[:, 1]
    quick = Models.of(training, None, (base, final)).left_out.scores[:, 1]
    in_sample = final.predictor.probabilities(training.block)[:, 1]
    signs = 2 * training.labels - 1
    optimism = signs @ (in_sample - literal)
    assert optimism > 1
    assert abs(signs @ (quick - literal)) < 0.35 * optimism
    assert np.corrcoef(quick, literal)[0, 1] > 0.9


def test_intervals_cover_the_truth_with_no_label_set_aside():
    covered, deserving = defaultdict(list), NEW_TRUTH == "yes"
    for seed in range(30):
        target = fp.DemographicParity(max_gap=0.1) if seed % 2 else None
        learner, truth = trained(1000, seed, 50, strategy="auto", fairness=target, decision=fp.Rate(0.3))
        label(learner, truth, 100)
        audit, model = learner.audit(), learner.model()
        given, chances = model.predict(NEW) == "yes", model.predict_proba(NEW)[:, 1]
        truths = {
            "accuracy": (given == deserving).mean(),
            "precision": deserving[given].mean(),
            "true_positive_rate": given[deserving].mean(),
            "auc": roc_auc_score(deserving, chances),
            "calibration_error": chances.mean() - deserving.mean(),
            "constant_precision": deserving.mean(),
        }
        for name, value in truths.items():
            covered[name].append(value in audit[name])
        assert (audit.evidence, audit.labels) == ("left out", 150)
        assert audit["accuracy"].width < 0.2
    assert min(map(np.mean, covered.values())) >= 0.86
    assert np.mean(list(covered.values())) >= 0.92


def wide(n, seed):
    """The strongest columns give the group away, and twenty weak categories leave room to overfit."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(20, 12))
    is_woman = rng.random(n) < 0.35
    numbers = rng.normal(size=(n, 3)) + 0.6 * is_woman[:, None]
    levels = np.minimum(rng.geometric(0.25, (n, 20)) - 1, 11)
    score = numbers @ [0.8, 0.4, 0.2] + (effects[np.arange(20), levels] / np.arange(2, 22)).sum(axis=1)
    columns = {f"c{i}": [f"level {level}" for level in column] for i, column in enumerate(levels.T)}
    frame = pl.from_numpy(numbers).with_columns(pl.DataFrame(columns | {"sex": np.where(is_woman, "f", "m")}))
    return frame, np.where(score + rng.normal(size=n) / 2 > np.median(score), "yes", "no")


def test_a_target_that_removes_the_strongest_columns_does_not_flatter_the_audit():
    (new, new_truth), errors = wide(5000, 999), []
    settings = {"fairness": fp.DemographicParity(max_gap=0.02), **CLASSES}
    for seed in range(20):
        frame, truth = wide(2000, seed)
        learner = fp.ActiveLearner(frame, sensitive="sex", strategy="random", random_state=seed, **settings)
        label(learner, truth, 100)
        auc = roc_auc_score(new_truth == "yes", learner.model().predict_proba(new)[:, 1])
        errors.append(learner.audit()["auc"].value - auc)
    assert abs(np.mean(errors)) < 0.03


def test_regression_figures_cover_the_truth():
    covered, is_woman = [], (NEW["sex"] == "f").to_numpy()
    for seed in range(10):
        learner, _ = trained(500, seed, 100, regression=True)
        audit, model = learner.audit(), learner.model()
        predicted, (low, high) = model.predict(NEW), model.predict_interval(NEW).T
        covered += [
            np.sqrt(np.mean((predicted - NEW_VALUES) ** 2)) in audit["rmse"],
            NEW_VALUES.std() in audit["constant_rmse"],
            predicted[~is_woman].mean() - predicted[is_woman].mean() in audit["mean_gap"],
            ((low <= NEW_VALUES) & (high >= NEW_VALUES))[is_woman].mean() in audit.groups["f"]["interval_coverage"],
        ]
    assert np.mean(covered) >= 0.9


class Unchanged(FairnessTarget):
    """A user's own target, whose predictor has no scores."""

    def describe(self):
        return "anything"

    def bounds(self):
        return []

    def enforce(self, training, model):
        return ConstrainedFit(type("Rule", (), {"predict": model.predict}), fit(None, training)[1].account)


@pytest.mark.parametrize("target", [None, Unchanged()])
def test_a_model_that_memorises_its_labels_is_not_flattered(target):
    learner, _ = trained(600, labels=300, estimator=DecisionTreeClassifier(), fairness=target)
    predicted = learner.current_fit()[1].predictor.predict(learner.pool.encoder.encode(NEW))
    assert (predicted == (NEW_TRUTH == "yes")).mean() in learner.audit()["accuracy"]
    assert learner.audit()["accuracy"].high < 0.9


def test_a_persons_rows_are_left_out_together():
    frame, truth, _ = people(150)
    rows = np.repeat(np.arange(150), 4)
    copies = frame[rows].with_columns(member=rows)
    settings = {"person": "member", "estimator": DecisionTreeClassifier(), "strategy": "random", "fairness": None}
    learner = fp.ActiveLearner(copies, sensitive="sex", **settings, **CLASSES)
    label(learner, truth[rows], 400)
    assert (learner.model().predict(NEW) == NEW_TRUTH).mean() in learner.audit()["accuracy"]


def test_held_out_labels_stand_alone_once_there_are_enough():
    learner, truth = trained(labels=300)
    label(learner, truth, 3, "audit")
    audit = learner.audit()
    assert (audit.evidence, audit.labels) == ("left out", 300)
    assert "does not use 3 held-out labels" in " ".join(audit.notes)
    label(learner, truth, 27, "audit")
    assert (learner.audit().evidence, learner.audit().labels) == ("held out", 30)


def test_labels_without_a_chance_speak_only_for_themselves():
    learner, truth = trained(3000, labels=0)
    hard = np.flatnonzero(np.abs(people(3000)[0]["skill"].to_numpy() - 0.9) < 0.3)
    learner.tell(hard[:250], truth[hard[:250]])
    assert learner.audit().evidence == "none"
    assert "drawn at random" in learner.audit().remedy
    label(learner, truth, 150)
    later = np.setdiff1d(hard[250:], list(learner.labels))
    learner.tell(later, truth[later])
    assert (learner.model().predict(NEW) == NEW_TRUTH).mean() in learner.audit()["accuracy"]
    sample = Sample.left_out(learner.event_log, learner.reserved, learner.task)
    assert sample.weights.sum() == pytest.approx(3000, rel=0.01)


def test_a_pool_that_is_wholly_labelled_is_its_own_evidence():
    frame, truth, _ = people(400)
    learner = fp.ActiveLearner(frame, sensitive="sex", fairness=None, labels=truth, **CLASSES)
    assert learner.audit().labels == 400
    assert (learner.model().predict(NEW) == NEW_TRUTH).mean() in learner.audit()["accuracy"]


@pytest.mark.parametrize("how", ["skip", "release"])
def test_withholding_the_hard_rows_does_not_flatter_the_model(how):
    learner, truth = trained(3000, labels=0)
    rows = learner.ask(300)
    is_easy = (people(3000)[0]["skill"].to_numpy() > 0.9)[rows] == (truth[rows] == "yes")
    learner.tell(rows[is_easy], truth[rows[is_easy]])
    getattr(learner, how)(rows[~is_easy])
    assert learner.audit()["accuracy"].value > 0.93
    assert (learner.model().predict(NEW) == NEW_TRUTH).mean() in learner.audit()["accuracy"]


def test_the_unanswered_end_of_a_batch_widens_nothing():
    learner, truth = trained(labels=0)
    rows = learner.ask(200)
    learner.tell(rows[:60], truth[rows[:60]])
    learner.release(rows[60:])
    label(learner, truth, 60)
    assert learner.audit().counts.passed_over == 0
    assert learner.audit()["accuracy"].width < 0.18


def test_the_audit_follows_costs():
    learner, _ = trained(labels=300, decision=fp.Costs({"yes": 5}))
    audit, is_yes = learner.audit(), NEW_TRUTH == "yes"
    assert np.mean((learner.model().predict(NEW) != NEW_TRUTH) * np.where(is_yes, 5, 1)) in audit["mean_cost"]
    assert 1 - is_yes.mean() in audit["constant_cost"]
    assert "Mean cost" in audit.headline
    assert "one answer for everyone would get" in audit.headline


def test_how_often_the_proxy_is_wrong_in_each_group(tmp_path):
    frame, truth, _ = people(3000)
    is_woman, rng = (frame["sex"] == "f").to_numpy(), np.random.default_rng(5)
    proxy = np.where(rng.random(3000) < np.where(is_woman, 0.4, 0.05), np.where(truth == "yes", "no", "yes"), truth)
    blanked = [None if row % 4 == 0 else value for row, value in enumerate(proxy.tolist())]
    learner, _ = trained(3000, labels=400, proxy_label=blanked)
    groups = learner.audit().groups
    assert 0.4 in groups["f"]["proxy_error"]
    assert 0.05 in groups["m"]["proxy_error"]
    assert groups["m"]["proxy_error"].high < groups["f"]["proxy_error"].low
    assert "Proxy label wrong" in fp.write_report(learner, tmp_path / "r.html").html()


def test_each_target_has_a_verdict_over_its_own_columns(tmp_path):
    targets = [fp.DemographicParity(max_gap=0.6, over="sex"), fp.EqualOpportunity(max_gap=0.05, over="region")]
    learner, _ = trained(6000, labels=200, sensitive=["sex", "region"], fairness=targets)
    audit = learner.audit()
    assert [each.verdict for each in audit.verdicts] == ["met", "cannot tell"]
    assert audit.verdict == "cannot tell"
    rates = [group["selection_rate"].value for group in audit.columns["sex"].values()]
    assert audit.verdicts[0].decisive.value == pytest.approx(np.ptp(rates))
    said = " ".join(fp.write_report(learner, tmp_path / "r.html").verdict)
    assert "parity gap by sex" in said
    assert "equal-opportunity gap by region" in said


def test_with_every_label_the_auc_is_the_mann_whitney_statistic():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=500).round(1)
    events, guess = (scores + rng.normal(size=500) > 1).astype(float), np.full(500, 0.5)
    found = auc_interval(events, np.ones(500), (scores, scores), (guess, guess), (None, None), Z)
    assert found.value == pytest.approx(roc_auc_score(events, scores), abs=1e-3)


def test_an_auditor_with_scores_gives_the_auc_and_the_calibration():
    frame, truth, _ = people(3000)
    chances = 1 / (1 + np.exp(-2 * frame["skill"].to_numpy()))
    settings = {"predictions": np.where(chances > 0.5, "yes", "no"), "fairness": None, "labels": truth, **CLASSES}
    audit = fp.Auditor(frame, scores=chances, **settings).audit()
    assert audit["auc"].value == pytest.approx(roc_auc_score(truth, chances), abs=0.002)
    assert audit["calibration_error"].value == pytest.approx(chances.mean() - np.mean(truth == "yes"), abs=0.002)
    top = chances > np.quantile(chances, 0.8)
    assert audit.calibration[-1][1].value == pytest.approx(np.mean(truth[top] == "yes"), abs=0.005)
    points = fp.Auditor(frame, scores="skill", **settings).audit()
    assert points["auc"].value == pytest.approx(audit["auc"].value, abs=0.002)
    assert "calibration_error" not in points


def test_status_says_what_further_labels_buy_and_asks_for_no_audit_labels(tmp_path):
    frame, truth = noisy(2000, 0, columns=8)
    project = fp.Project.create(
        tmp_path / "p", frame, sensitive="sex", fairness=None, budget=900, directions={"skill": "up"}, **CLASSES
    )
    outlooks = []
    for n in (100, 100, 600):
        rows = project.ask(n)
        project.tell(rows, truth[rows])
        outlooks.append(project.status().to_dict()["outlook"])
    assert outlooks[0]["gain"] > outlooks[1]["gain"] > outlooks[2]["gain"] >= 0
    assert outlooks[0]["width_after"] == pytest.approx(outlooks[1]["width"], rel=0.3)
    assert "The next 100 labels" in (text := str(project.status()))
    assert "Directions: skill up." in text
    assert "audit label" not in text


def test_a_model_of_noise_does_not_seem_far_worse_than_chance():
    found = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        truth = rng.integers(0, 2, 800)
        learner = fp.ActiveLearner(
            rng.normal(size=(800, 1)), classes=[0, 1], fairness=None, decision=fp.Rate(0.5, of=1)
        )
        label(learner, truth, 100)
        found.append(learner.audit()["accuracy"].value)
    assert np.mean(found) > 0.43
