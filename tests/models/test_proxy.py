"""A score as the proxy label, and the decisions that it stands for."""

import numpy as np
import polars as pl
import pytest

import fairpick as fp

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")
RNG = np.random.default_rng(0)
N = 1000
X = RNG.normal(size=(N, 6))
SIGNAL = X @ [1, -1, 1, -1, 1, -1]
TRUTH = np.where(SIGNAL + RNG.logistic(size=N) > 0, "yes", "no")
SCORE = SIGNAL + RNG.normal(size=N)
SEX = RNG.choice(["f", "m"], N)
ROWS = pl.DataFrame(X, schema=list("abcdef"))


def labelled(pool=ROWS, n=16, truth=TRUTH, classes=("no", "yes"), **options):
    task = {} if options.get("regression") else {"classes": classes, "good_outcome": "yes"}
    return fp.ActiveLearner(pool, fairness=None, labels=[*truth[:n], *[None] * (N - n)], **task, **options)


@pytest.mark.parametrize("classes", [("no", "yes"), ("yes", "no")])
def test_a_score_helps_whatever_its_scale(classes):
    found = labelled(proxy_label=SCORE, classes=classes).model().predict(ROWS)
    assert ((found == "yes") == (SIGNAL > 0)).mean() > 0.9
    assert ((labelled().model().predict(ROWS) == "yes") == (SIGNAL > 0)).mean() < 0.85
    assert (labelled(proxy_label=np.exp(SCORE).astype(str), classes=classes).model().predict(ROWS) == found).all()


@pytest.mark.parametrize(("rule", "selected"), [(fp.Rate(0.1), 100), (fp.Rate(0.3, of="no"), 700)])
def test_a_coarse_score_is_cut_at_exactly_the_rate(rule, selected):
    coarse = SCORE.round().clip(-2, 2)
    decisions = labelled(proxy_label=coarse, decision=rule).training_set().proxy_decisions()
    assert decisions.sum() == selected
    assert coarse[decisions == 1].min() >= coarse[decisions == 0].max()


@pytest.mark.parametrize("rule", [None, fp.Rate(0.2)])
def test_a_score_selects_as_many_as_the_model_among_the_rows_that_have_one(rule):
    is_blank = X[:, 0] > 0
    learner = labelled(proxy_label=np.where(is_blank, np.nan, SCORE), decision=rule)
    decisions = learner.audit_data().proxy
    assert (np.isnan(decisions) == is_blank).all()
    assert np.nansum(decisions) == (learner.model().predict(ROWS)[~is_blank] == "yes").sum()


def test_a_number_on_another_scale_is_brought_to_that_of_the_labels():
    def decisions(proxy):
        return labelled(n=50, truth=SIGNAL, regression=True, proxy_label=proxy).training_set().proxy_decisions()

    assert (decisions(SCORE) == SCORE).all()
    slope, intercept = np.polyfit(SCORE[:50], SIGNAL[:50], 1)
    assert decisions(600 + 50 * SCORE) == pytest.approx(intercept + slope * SCORE)


def test_use_makes_the_proxy_a_feature_in_a_project_too(tmp_path):
    table = ROWS["a", "b"].with_columns(old=SCORE, truth=pl.Series([*TRUTH[:60], *[None] * (N - 60)]))
    options = {"classes": ["no", "yes"], "good_outcome": "yes", "fairness": None, "budget": 10, "target": "truth"}
    project = fp.Project.create(tmp_path / "p", table, proxy_label="old", use=["old"], **options)
    assert "old" in project.model().scorecard()["column"]
    assert "old" not in project.settings.shown
    with fp.Project(tmp_path / "p").learner() as learner:
        assert learner.training_set().proxy.values == pytest.approx(SCORE)


def test_added_rows_cannot_turn_labels_into_scores():
    learner = fp.ActiveLearner(ROWS, classes=[0, 1], fairness=None, proxy_label=(SCORE > 0).astype(int))
    with pytest.raises(fp.FairpickError, match="not one of the classes"):
        learner.extend(ROWS[:50] + 0.01, proxy_label=SCORE[:50])


def audited(proxy, **options):
    pool, task = ROWS["a", "b", "c"], {"classes": ["no", "yes"], "good_outcome": "yes", "decision": fp.Rate(0.2)}
    learner = fp.ActiveLearner(pool, sensitive=SEX, proxy_label=proxy, **({"fairness": None} | task | options))
    for _ in range(2):
        learner.tell(rows := learner.ask(100), TRUTH[rows])
    return learner, learner.audit()


def test_the_headline_compares_the_model_with_a_better_and_less_fair_score():
    score = SCORE + (SEX == "m")
    learner, audit = audited(score)
    is_top = score > np.quantile(score, 0.8)
    precisions = [(TRUTH[chosen] == "yes").mean() for chosen in (learner.model().predict(ROWS) == "yes", is_top)]
    assert precisions[0] - precisions[1] in audit.proxy.improvement
    assert audit.proxy.improvement.value == learner.estimate(fp.Improvement())["value"].item()
    model, proxy = audit.proxy.fairness["parity ratio"].values()
    assert model == audit["parity_ratio"]
    assert proxy.value == pytest.approx(is_top[SEX == "f"].mean() / is_top[SEX == "m"].mean())
    assert f"The proxy label's parity ratio is {proxy.value:.3f}" in audit.headline
    assert f"precision is {-100 * audit.proxy.improvement.value:.1f} percentage points worse" in audit.headline
    assert audit.to_dict()["proxy"]["fairness"]["parity ratio"]["proxy"] == proxy.to_dict()


def test_fairness_is_compared_by_the_targets_measure_on_the_rows_that_have_a_proxy():
    is_known = X[:, 0] > 0
    learner, audit = audited(np.where(is_known, TRUTH, None), fairness=fp.DemographicParity(max_gap=0.1))
    both = learner.model().predict(ROWS), TRUTH
    for found, decisions in zip(audit.proxy.fairness["parity gap"].values(), both, strict=True):
        women, men = (np.mean(decisions[is_known & (sex == SEX)] == "yes") for sex in "fm")
        assert found.value == pytest.approx(abs(women - men))
    assert "of rows that have a proxy label" in audit.headline
    assert "which affects precision" in audit.headline


@pytest.mark.parametrize("sign", [1, -1])
def test_a_score_that_runs_the_wrong_way_is_a_caution(sign):
    assert ("reversed proxy" in [each.kind for each in audited(sign * SCORE)[1].findings]) == (sign < 0)


def test_a_score_with_three_classes_is_refused_with_the_remedy():
    with pytest.raises(fp.FairpickError, match=r"only for two classes\. Turn each score into one of the classes"):
        fp.ActiveLearner(pl.DataFrame({"x": SCORE[::-1]}), classes=[0, 1, 2], proxy_label=SCORE, fairness=None)
