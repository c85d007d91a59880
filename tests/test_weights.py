"""Survey weights, against repeated rows, fairlearn, scikit-learn and populations whose figures are known."""

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate
from scipy.spatial.distance import pdist
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

import fairpick as fp
from fairpick.estimation.clusters import clustered_share
from fairpick.serving.what_if import selection
from fairpick.strategies.draws import label_weights
from fairpick.targets.refitting.constraints import Comparison, Constraint

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice", "error::RuntimeWarning")

CLASSES = {"classes": [0, 1], "good_outcome": 1, "sensitive": "sex"}


def population(n, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"sex": rng.choice(["F", "M"], n), "x": rng.normal(size=n), "z": rng.normal(size=n)})
    table["z"] += table["sex"] == "M"
    table["amount"] = table["x"] + table["z"] / 2 + rng.normal(size=n)
    return table.assign(y=(table["amount"] > 1).astype(int))


WHOLE = population(20_000)
CHANCES = 3.0 ** (WHOLE["y"] + (WHOLE["sex"] == "F"))
SAMPLE = WHOLE.assign(w=9 / CHANCES).sample(1500, weights=CHANCES, random_state=0).reset_index(drop=True)
POOL, Y, W = SAMPLE[["sex", "x", "z", "w"]], SAMPLE["y"], SAMPLE["w"]
SCORE = 1 / (1 + np.exp(1 - 2 * SAMPLE["x"] - SAMPLE["z"]))
JUDGED = SAMPLE.assign(score=SCORE, given=(SCORE > 0.5).astype(int))


def audit_of(table, **options):
    options |= {"predictions": "given", "scores": "score", "labels": table["y"], "fairness": None, "person": False}
    return fp.Auditor(table.drop(columns=["y", "amount"]), **CLASSES, **options).audit()


def campaign(pool, labels, **options):
    learner = fp.ActiveLearner(pool, **{"fairness": None, "budget": 200, **options})
    while len(rows := learner.ask(100)):
        learner.tell(rows, labels[rows])
    return learner


@pytest.fixture(scope="module")
def learner():
    return campaign(POOL, Y, **CLASSES, weights="w", fairness=fp.DemographicParity(), decision=fp.Rate(0.2))


@pytest.fixture(scope="module")
def model(learner):
    return learner.model()


@pytest.fixture(scope="module")
def audit():
    return audit_of(JUDGED, weights="w")


def test_whole_numbers_give_the_figures_of_repeated_rows_but_not_their_certainty():
    few = JUDGED[:400].assign(w=np.arange(400) % 4)
    ours, theirs = audit_of(few, weights="w"), audit_of(few.loc[few.index.repeat(few["w"])].reset_index(drop=True))
    for name in ("selection_rate", "demographic_parity_gap", "demographic_parity_ratio"):
        assert ours[name].value == pytest.approx(theirs[name].value, abs=1e-12)
    for name in ("accuracy", "precision", "equal_opportunity_gap", "equalized_odds_gap", "auc"):
        assert ours[name].value == pytest.approx(theirs[name].value, abs=0.003)
    assert ours["selection_rate"].width > 1.4 * theirs["selection_rate"].width


def test_weighted_rates_are_fairlearns(audit):
    measures = {"selection_rate": selection_rate, "true_positive_rate": true_positive_rate}
    measures |= {"false_positive_rate": false_positive_rate, "accuracy": accuracy_score}
    weights = {name: {"sample_weight": W} for name in measures}
    rows = {"y_true": Y, "y_pred": JUDGED["given"], "sensitive_features": POOL["sex"]}
    for (group, name), rate in MetricFrame(metrics=measures, sample_params=weights, **rows).by_group.stack().items():
        assert audit.groups[group][name].value == pytest.approx(rate, abs=1e-12 if name == "selection_rate" else 0.002)
    assert audit["auc"].value == pytest.approx(roc_auc_score(Y, SCORE, sample_weight=W), abs=1e-4)
    assert audit.groups["F"].rows == (POOL["sex"] == "F").sum()


def test_equal_weights_change_nothing():
    options = {**CLASSES, "fairness": fp.DemographicParity(), "budget": 101}
    weighted = campaign(POOL[:400].assign(w=7.3), Y, weights="w", **options)
    plain = campaign(POOL[:400].drop(columns="w"), Y, **options)
    assert weighted.history == plain.history
    assert weighted.model().scorecard().equals(plain.model().scorecard())
    assert weighted.audit().to_dict() == plain.audit().to_dict()


def test_the_rate_the_target_and_the_probabilities_are_the_populations(learner, model):
    given = pd.Series(model.predict(WHOLE))
    assert given.mean() == pytest.approx(0.2, abs=0.02)
    assert np.ptp(given.groupby(WHOLE["sex"]).mean()) < 0.07
    assert Y.mean() > WHOLE["y"].mean() + 0.2
    assert model.predict_proba(WHOLE)[:, 1].mean() == pytest.approx(WHOLE["y"].mean(), abs=0.06)
    rates = (model.predict(POOL) * W).groupby(POOL["sex"]).sum() / W.groupby(POOL["sex"]).sum()
    assert learner.audit().groups["M"]["selection_rate"].value == pytest.approx(rates["M"])
    assert model.account.pool_gap == pytest.approx(np.ptp(rates))
    assert "weight" in learner.columns["w"]


def test_the_scorecards_shares_are_the_populations():
    rows = POOL[["x"]].assign(band=np.where(SAMPLE["amount"] + POOL["z"] > 2, "high", "low"))
    card = fp.ScorecardClassifier().fit(rows, Y, sample_weight=W).scorecard()
    shares = card.filter(card["column"] == "band")["share"].to_numpy()
    assert np.average(rows["band"] == "high", weights=W) == pytest.approx(shares[shares > 0].min(), abs=1e-3)


@pytest.mark.parametrize("estimator", [None, KNeighborsClassifier(25)], ids=["default", "without sample_weight"])
def test_known_labels_are_weighted_in_the_fit(estimator):
    options = {"labels": Y[:600], "weights": W[:600].to_numpy(), "estimator": estimator, "fairness": None}
    model = fp.ActiveLearner(POOL[:600], **CLASSES, **options).model()
    assert model.predict_proba(WHOLE[:3000])[:, 1].mean() == pytest.approx(WHOLE["y"].mean(), abs=0.04)


def test_questions_and_imputed_labels_speak_for_the_population():
    options = {"weights": "w", "proxy_label": "score", "fairness": None, **CLASSES}
    learner = fp.ActiveLearner(POOL.assign(score=SCORE)[:600], labels=Y[:600].mask(Y.index[:600] % 2 == 0), **options)
    imputed = learner.impute()
    chances = np.where(imputed["label"] == 1, imputed["probability"], 1 - imputed["probability"])
    assert np.average(chances[::2], weights=W[:600:2]) == pytest.approx(WHOLE["y"].mean(), abs=0.05)
    learner.tell(range(600), Y[:600].to_numpy())
    assert learner.estimate(fp.Mean())["value"][0] == pytest.approx(np.average(Y[:600], weights=W[:600]), abs=0.002)


def test_picks_follow_the_weights_and_are_not_weighted_twice(learner):
    assert Y[list(learner.labels)].mean() < (Y.mean() + WHOLE["y"].mean()) / 2 + 0.05
    assert np.quantile(learner.training_set().weights, [0.1, 0.9]) == pytest.approx(1, abs=0.5)
    census = campaign(POOL[:200], Y, **CLASSES, weights="w", reserve=0, strategy="random")
    weights = label_weights(census.pool, census.event_log, np.arange(200))
    assert np.corrcoef(weights, W[:200])[0, 1] > 0.95


def test_a_rare_side_with_large_weights_widens_the_interval():
    rng = np.random.default_rng(0)
    hits = rng.random((300, 1000)) < 0.03
    found = [clustered_share(each, None, 1 + 4.0 * each) for each in hits]
    assert np.mean([each.low <= 0.15 / 1.12 <= each.high for each in found]) >= 0.92


def test_a_targets_standard_errors_allow_for_selected_rows_of_large_weight():
    rng, groups, found = np.random.default_rng(0), np.arange(2000) % 2, []
    for is_selected in rng.random((200, 2000)) < 0.05:
        weights = (1 + 4.0 * is_selected) / (1 + 4.0 * is_selected).sum()
        sizes = np.bincount(groups, weights) ** 2 / np.bincount(groups, weights**2)
        bands = Comparison(Constraint("", groups, sizes), weights).at(is_selected, None)
        found.append((bands.rates[0], bands.errors[0]))
    rates, errors = np.transpose(found)
    assert errors.mean() == pytest.approx(rates.std(), rel=0.15)


def test_regression_meets_its_targets_on_the_population():
    targets = [fp.MeanParity(max_gap=0.2), fp.MetricFairness(radius=0.5, tolerance=0.2, max_share=0.005)]
    options = {"regression": True, "sensitive": "sex", "weights": "w", "fairness": targets}
    model = fp.ActiveLearner(POOL[:600], labels=SAMPLE["amount"][:600], **options).model()
    predicted, points = model.predict(POOL[:600]), POOL[["x", "z"]][:600]
    is_unfair = (pdist(points / points.std(ddof=0)) <= 0.5) & (pdist(predicted[:, None]) > 0.2)
    share = np.average(is_unfair, weights=np.outer(W[:600], W[:600])[np.triu_indices(600, 1)])
    assert 0 < share <= 0.005
    assert model.account.targets[1].pool_share == pytest.approx(share, rel=0.01)
    assert model.predict(WHOLE).mean() == pytest.approx(WHOLE["amount"].mean(), abs=0.15)


@pytest.mark.parametrize(("bad", "shown"), [(-1, "-1.0"), (np.nan, "blank"), (np.inf, "inf"), ("heavy", "'heavy'")])
def test_a_bad_weight_is_refused_by_its_row(bad, shown):
    with pytest.raises(fp.FairpickError, match=f"Position 7: the weight in 'w' is {shown}"):
        fp.ActiveLearner(POOL.assign(w=W.astype(object).mask(W.index == 7, bad)), **CLASSES, weights="w", fairness=None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": np.zeros(len(POOL))}, "stand for nobody"),
        ({"weights": [1, 2]}, "weights has 2 values for 1,500 rows"),
        ({"weights": "w", "use": ["w"]}, "cannot have another use"),
        ({"weights": "w", "strategy": "fal"}, "cannot allow for the rows' weights"),
    ],
)
def test_what_cannot_use_the_weights_refuses(options, message):
    with pytest.raises(fp.FairpickError, match=message):
        fp.ActiveLearner(POOL, **CLASSES, fairness=None, **options)


def test_rows_of_weight_zero_are_picked_last_and_an_extreme_weight_is_named():
    learner = fp.ActiveLearner(POOL.assign(w=W * (W.index % 2)), **CLASSES, weights="w", fairness=None)
    assert (np.append(learner.ask(100), learner.ask(50, purpose="audit")) % 2).all()
    with pytest.warns(fp.FairpickNotice, match="999,999 at position 7"):
        fp.ActiveLearner(POOL, **CLASSES, weights=W.mask(W.index == 7, 999_999), fairness=None)


def test_privacy_counts_people_and_not_weights():
    sex = np.repeat(["few", "light", "F", "M"], [9, 12, 179, 200])
    weights = np.repeat([1000, 0.01, 1, 1], [9, 12, 179, 200]) * np.where(np.arange(400) == 9, 50, 1)
    assert "few" not in (groups := audit_of(JUDGED[:400].assign(sex=sex), weights=weights).groups)
    assert groups["(small groups together)"].rows == 21


def test_a_group_of_weight_zero_does_not_hold_a_verdict_back():
    table = JUDGED.assign(sex=POOL["sex"].mask(W.index < 50, "X"), w=W.mask(W.index < 50, 0))
    options = {"predictions": "given", "weights": "w", "fairness": fp.DemographicParity(max_gap=0.9)}
    assert fp.Auditor(table, **CLASSES, **options).audit().verdict == "met"


def test_monitoring_compares_populations(model):
    assert not model.monitor(WHOLE[:3000]).drifted
    assert "taken to be the population itself" in str(model.monitor(WHOLE[:100]))
    again = WHOLE.assign(w=1 / CHANCES).sample(2000, weights=CHANCES, random_state=1)
    found = model.monitor(again, "y")
    assert not found.drifted
    is_right = model.predict(again) == again["y"]
    assert found.figures["accuracy"].value == pytest.approx(np.average(is_right, weights=again["w"]), abs=0.01)
    assert found.figures["selection_rate"].value == pytest.approx(np.average(model.predict(again), weights=again["w"]))
    assert "sex" in model.monitor(again, weights=np.ones(2000)).drifted


def test_a_project_stores_and_grows_its_weights(tmp_path):
    POOL[:300].assign(w=W.mask(W.index == 7)).to_csv(tmp_path / "bad.csv", index=False)
    options = {**CLASSES, "weights": "w", "fairness": None, "budget": 50}
    with pytest.raises(fp.FairpickError, match="csv, row 9: the weight in 'w' is blank"):
        fp.Project.create(tmp_path / "bad", tmp_path / "bad.csv", **options)
    project = fp.Project.create(tmp_path / "p", POOL[:300], **options)
    assert "w" not in project.settings.shown
    with pytest.raises(fp.FairpickError, match="lack 'w'"):
        project.add(POOL[300:400].drop(columns="w"))
    with pytest.raises(fp.FairpickError, match="New row 1: the weight"):
        project.add(POOL[300:400].assign(w=-1))
    for scale in (1e-3, 1e3):
        with pytest.raises(fp.FairpickError, match="on the pool's scale"):
            project.add(POOL[300:400].assign(w=W * scale))
    assert project.add(POOL[300:400]).new == 100
    assert fp.Project(tmp_path / "p").pool.weights == pytest.approx(W[:400] / W[:400].mean())


def test_the_what_if_page_gets_weighted_shares_that_are_marked_as_such():
    auditor = fp.Auditor(JUDGED, **CLASSES, predictions="given", weights="w", fairness=None)
    for found in selection(auditor):
        own = JUDGED[JUDGED["sex"] == found["group"]]
        assert found["weighted"]
        assert found["given"][1] / found["rows"] == pytest.approx(np.average(own["given"], weights=own["w"]))


def test_a_simulation_scores_the_population():
    options = {"target": "y", "weights": "w", "trials": 1, "budget": 30, "batch_size": 30, "n_jobs": 1}
    results = fp.simulate(SAMPLE.drop(columns=["amount", "sex"]), **options).results
    assert "fal" not in results["strategy"]
    constant = results.filter(results["labels"] == 0)["accuracy"][0]
    assert constant == pytest.approx(1 - WHOLE["y"].mean(), abs=0.05)


def test_a_group_whose_weights_are_all_zero_is_in_no_comparison():
    table = JUDGED[:400].assign(w=lambda rows: rows["w"] * (rows["sex"] == "F"))
    options = {**CLASSES, "predictions": "given", "weights": "w", "labels": "y", "person": False}
    auditor = fp.Auditor(table, fairness=fp.DemographicParity(given="x"), **options)
    assert not auditor.audit().decisive.known
    assert auditor.estimate(fp.Mean(by="sex"))["group"].to_list() == ["F"]


def test_weights_that_are_named_later_give_the_project_that_had_them_from_the_start(tmp_path):
    table = POOL[:500].assign(y=Y.mask(Y.index >= 200))
    options = {**CLASSES, "target": "y", "fairness": None, "budget": 50, "max_columns": "all", "person": False}
    start = fp.Project.create(tmp_path / "start", table[:400], weights="w", **options)
    later = fp.Project.create(tmp_path / "later", table[:400], **options)
    for name, refusal in (("x", "finite weight of 0 or more"), ("sex", "another use")):
        with pytest.raises(fp.FairpickError, match=refusal):
            later.change(weights=name)
    fp.Project(later.path).change(weights="w")
    for rows in (table[:0], table[400:]):
        if len(rows):
            start.add(rows), later.add(rows)
        probabilities = [each.model().predict_proba(POOL.drop(columns="w")) for each in (start, later)]
        assert probabilities[1] == pytest.approx(probabilities[0], abs=1e-4)
    assert "w" not in fp.Project(later.path).rows(later.ask(5)).columns
    with pytest.raises(fp.FairpickError, match="drawn in proportion to 'w'"):
        later.change(weights=None)
