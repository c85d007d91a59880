"""Questions: exact on a census, unbiased and aimed on a sample, and honest about what they cannot tell."""

import numpy as np
import polars as pl
import pytest

import fairpick as fp

N = 1500
rng = np.random.default_rng(0)
IS_WOMAN, YEARS, SKILL = rng.random(N) < 0.12, rng.uniform(0, 30, N).round(1), rng.normal(size=N)
TABLE = pl.DataFrame(
    {
        "sex": np.where(IS_WOMAN, "woman", "man"),
        "years": YEARS - 3 * IS_WOMAN,
        "site": rng.choice(["north", "south", "east"], N),
        "skill": SKILL,
        "old": SKILL / 2 + rng.normal(size=N),
    }
)
PAY = np.exp(10 + 0.02 * TABLE["years"].to_numpy() - 0.1 * IS_WOMAN + 0.1 * SKILL + rng.normal(0, 0.1, N))
GOOD = (2 * SKILL + rng.logistic(size=N) > 1.5).astype(int)
GAP = fp.Gap(given=["years", "site"], log=True)
DESIGN = np.column_stack([IS_WOMAN, TABLE["years"], TABLE["site"].to_dummies().to_numpy()])
TRUE_GAP = np.linalg.lstsq(DESIGN, np.log(PAY))[0][0]
CLASSES = {"classes": [0, 1], "good_outcome": 1}


@pytest.fixture(scope="module")
def pool():
    return fp.ActiveLearner(TABLE, sensitive="sex", regression=True, fairness=None).pool


def labelled(campaign, truth, *batches, **options):
    for size in batches:
        rows = campaign.ask(size, **options)
        campaign.tell(rows, truth[rows])
    return campaign


def test_with_every_label_the_answers_are_those_of_least_squares(pool):
    learner = fp.ActiveLearner(pool, regression=True, labels=PAY, question=GAP)
    assert learner.estimate().row(0) == ("woman", *[pytest.approx(TRUE_GAP)] * 3)
    assert learner.estimate(fp.Gap(given=GAP.given, log=True, reference="Woman"))["value"][0] == pytest.approx(
        -TRUE_GAP
    )
    by_site = dict(TABLE.with_columns(pay=PAY).group_by("site").agg(pl.mean("pay")).iter_rows())
    assert dict(learner.estimate(fp.Mean(by="site"))[:, :2].iter_rows()) == pytest.approx(by_site)
    sentence = learner.conclusion().sentence
    assert (
        f"at equal years and site, the geometric average is {-100 * np.expm1(TRUE_GAP):.1f}% lower for woman"
        in sentence
    )
    assert "does not prove a cause" in sentence


def test_survey_weights_give_the_populations_mean():
    weights = np.where(SKILL > 0, 5.0, 1.0)
    learner = fp.ActiveLearner(TABLE, sensitive="sex", regression=True, labels=PAY, weights=weights, question=fp.Mean())
    _, value, low, high = learner.estimate().row(0)
    assert value == pytest.approx(np.average(PAY, weights=weights))
    error = np.linalg.norm(weights * (PAY - value)) / weights.sum()
    assert high - low == pytest.approx(2 * 1.96 * error, rel=0.15)


def test_aimed_labels_beat_uniform_ones_and_answer_other_questions_too(pool):
    found = []
    for seed in range(20):
        learner = labelled(fp.ActiveLearner(pool, regression=True, question=GAP, random_state=seed), PAY, 100)
        found.append([learner.estimate(each).row(0)[1:] for each in (None, fp.Mean())])
    values, lows, highs = np.transpose(found, (2, 0, 1))
    truths = np.array([TRUE_GAP, PAY.mean()])
    assert (((lows <= truths) & (truths <= highs)).mean(axis=0) >= 0.85).all()
    assert (np.abs(values.mean(axis=0) - truths) < 3 * values.std(axis=0) / 20**0.5).all()
    assert IS_WOMAN[list(learner.labels)].mean() > 0.3
    samples = (np.random.default_rng(seed).choice(N, 100, replace=False) for seed in range(200))
    uniform = np.std([np.linalg.lstsq(DESIGN[rows], np.log(PAY[rows]))[0][0] for rows in samples])
    assert values[:, 0].std() < 0.7 * uniform


def test_rows_without_chances_answer_nothing_until_some_are_drawn_for_the_audit(pool):
    learner = fp.ActiveLearner(pool, regression=True, question=fp.Mean(), strategy="greedy")
    learner.tell(best := np.argsort(-PAY * ~learner.reserved)[:60], PAY[best])
    assert np.isnan(learner.estimate()["value"][0])
    assert "Too few rows were drawn" in learner.conclusion().sentence
    _, _, low, high = labelled(learner, PAY, 80, purpose="audit").estimate().row(0)
    assert low < PAY.mean() < high < low + 0.1 * PAY.mean()


def test_the_interval_allows_for_skips_that_depend_on_the_label(pool):
    learner = fp.ActiveLearner(pool, **CLASSES, question=fp.Mean())
    rows = learner.ask(400)
    is_skipped = (GOOD[rows] == 1) & (np.arange(400) % 4 > 0)
    learner.tell(rows[~is_skipped], GOOD[rows[~is_skipped]])
    learner.skip(rows[is_skipped])
    _, value, low, high = learner.estimate().row(0)
    assert low < value + 0.1 < GOOD.mean() < high
    assert "left unanswered" in learner.conclusion().notes[0]


def test_added_rows_count_once_they_have_been_drawn_from():
    first, later = np.split(np.argsort(PAY), [1000])
    learner = fp.ActiveLearner(TABLE[first], sensitive="sex", regression=True, question=fp.Mean())
    labelled(learner, truth := PAY[np.append(first, later)], 100).extend(TABLE[later], force=True)
    assert learner.estimate()["value"][0] == pytest.approx(PAY[first].mean(), rel=0.03)
    assert "leaves out 500 added rows" in learner.conclusion().notes[0]
    assert labelled(learner, truth, 100).estimate()["value"][0] == pytest.approx(PAY.mean(), rel=0.03)


OURS, THEIRS = (scores > np.quantile(scores, 0.8) for scores in (SKILL, TABLE["old"].to_numpy()))


@pytest.mark.parametrize(
    ("decision", "figure"),
    [
        (fp.Rate(0.2), lambda said: GOOD[said].mean()),
        (None, lambda said: np.mean(said == GOOD)),
        (fp.Costs({1: 4}), lambda said: -np.mean((said != GOOD) * (1 + 3 * GOOD))),
    ],
)
def test_improvement_is_in_the_rules_own_figure_and_labels_go_where_the_two_differ(decision, figure):
    options = {"predictions": OURS.astype(int), "proxy_label": "old", "decision": decision, **CLASSES}
    auditor = labelled(fp.Auditor(TABLE, **options, question=fp.Improvement()), GOOD, 150)
    truth, (_, _, low, high) = figure(OURS) - figure(THEIRS), auditor.estimate().row(0)
    assert 0 < low < truth < high
    assert (OURS != THEIRS)[list(auditor.labels)].mean() > 3 * np.mean(OURS != THEIRS)
    assert labelled(auditor, GOOD, N).estimate()["value"][0] == pytest.approx(truth, abs=1e-4)


def test_improvement_for_numbers_is_the_fall_in_rmse():
    ours, theirs = (PAY + np.random.default_rng(spread).normal(0, spread, N) for spread in (1000, 3000))
    auditor = fp.Auditor(TABLE, predictions=ours, proxy_label=theirs, labels=PAY, regression=True, fairness=None)
    errors = np.sqrt(np.mean((np.array([ours, theirs]) - PAY) ** 2, axis=1))
    assert auditor.estimate(fp.Improvement())["value"][0] == pytest.approx(errors[1] - errors[0])


def test_a_learning_model_is_compared_with_the_proxy_label():
    learner = fp.ActiveLearner(
        TABLE.drop("sex"), **CLASSES, proxy_label="old", decision=fp.Rate(0.2), question=fp.Improvement()
    )
    _, _, low, high = labelled(learner, GOOD, 50, 50, 50).estimate().row(0)
    ours = learner.current_fit()[1].predictor.predict(learner.pool.encoded) == 1
    assert 0 < low < GOOD[ours].mean() - GOOD[THEIRS].mean() < high
    assert "so the model is the better of the two" in learner.conclusion().sentence


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (fp.Gap(given="sex"), "cannot be compared at equal 'sex'"),
        (fp.Gap(given="yeers"), "yeers"),
        (fp.Gap(reference="child"), "none of the groups"),
        (fp.Mean(of="yes"), "regression has none"),
        (fp.Improvement(), "proxy-label"),
        (fp.Gap, "A question is"),
    ],
)
def test_a_question_that_cannot_be_asked_is_refused(pool, question, message):
    with pytest.raises(fp.FairpickError, match=message):
        fp.ActiveLearner(pool, regression=True, question=question)


@pytest.mark.parametrize(("strategy", "words"), [("auto", "aimed at it"), ("random", "drawn at random")])
def test_the_plan_says_how_the_labels_are_drawn(strategy, words):
    learner = fp.ActiveLearner(TABLE[:300], sensitive="sex", regression=True, question=GAP, strategy=strategy)
    assert f"With 100 labels {words}," in fp.plan(learner, budget=100).answer.sentence
