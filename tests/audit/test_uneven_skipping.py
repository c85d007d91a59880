import math
from functools import partial

import numpy as np
import pytest
from audited import CLASSES, people
from scipy.stats import fisher_exact

import fairpick as fp
from fairpick.audit.skipping import _tail, uneven_skipping
from fairpick.project.answers import Answer
from fairpick.workflows.report import build_report

FRAME, TRUTH, NUMBERS = people(3000)
IS_WOMAN = (FRAME["sex"] == "f").to_numpy()
DESERVING_WOMEN = 0.7 * (IS_WOMAN & (TRUTH == "yes"))


def answer(learner, chances, truth=TRUTH, seed=0, batches=((120, "train"), (120, "train"), (80, "audit"))):
    is_skipped = np.random.default_rng([seed, 9]).random(len(truth)) < chances
    for n, purpose in batches:
        rows = learner.ask(n, purpose=purpose)
        learner.tell(rows[~is_skipped[rows]], truth[rows[~is_skipped[rows]]])
        learner.skip(rows[is_skipped[rows]])
    return learner


def new_learner(**settings):
    usual = {**CLASSES, "sensitive": "sex", "fairness": None, "strategy": "uncertainty"}
    return fp.ActiveLearner(FRAME, **{**usual, **settings})


def test_one_stratum_is_fishers_exact_test():
    inside, is_skipped = np.arange(50) < 20, np.isin(np.arange(50), [*range(9), 30, 31, 32])
    expected = fisher_exact([[9, 11], [3, 27]], alternative="greater").pvalue
    assert _tail(is_skipped, inside, np.zeros(50, int))[0] == pytest.approx(expected)


def test_it_is_said_everywhere_and_no_estimate_from_the_labels_is_shown_as_sound():
    learner = answer(new_learner(fairness=fp.EqualOpportunity()), DESERVING_WOMEN)
    audit, account, report = learner.audit(), learner.fitted().account, build_report(learner)
    assert "in the group f, against 0 of" in audit.uneven_skipping
    for text in (audit.headline, str(account), " ".join(report.verdict), report.html(), report.to_json()):
        assert audit.uneven_skipping in text
    assert all(map(math.isnan, (account.pool_gap, account.plain_gap, account.accuracy_cost, account.expected_accuracy)))
    assert math.isnan(account.constant_accuracy)
    assert "nan" not in str(account).split()
    assert report.tradeoff == []


def test_a_parity_gap_needs_no_labels_and_stays():
    account = answer(new_learner(fairness=fp.DemographicParity()), DESERVING_WOMEN).fitted().account
    assert account.pool_gap < 0.06
    assert math.isnan(account.accuracy_cost)


def test_status_says_it_once(tmp_path):
    FRAME.write_csv(tmp_path / "people.csv")
    project = fp.Project.create(
        tmp_path / "p", tmp_path / "people.csv", **CLASSES, sensitive="sex", fairness=None, budget=400
    )
    for _ in range(2):
        project.answer(
            [Answer(row, None if DESERVING_WOMEN[row] else str(TRUTH[row]), None) for row in project.ask(120).tolist()]
        )
    assert " ".join(str(project.status()).split()).count("Labellers skipped unevenly") == 1


def test_it_is_found_for_regression_and_for_an_outside_model():
    numbers = new_learner(classes=None, good_outcome=None, regression=True, strategy="random")
    assert "group f" in answer(numbers, 0.6 * (IS_WOMAN & (NUMBERS > 5)), NUMBERS).audit().headline
    predictions = np.where(FRAME["skill"] > 0.9, "yes", "no")
    auditor = fp.Auditor(FRAME, predictions=predictions, **CLASSES, sensitive="sex", fairness=None)
    # Each sex is skipped about as often as the other, but for the opposite outcome.
    chances = np.where(IS_WOMAN, 0.7 * (predictions == "yes"), 0.3 * (predictions == "no"))
    assert " predicted " in answer(auditor, chances, batches=[(300, "audit")]).audit().headline


@pytest.mark.parametrize("chances", [0.2, 0.3 * (FRAME["skill"] > 0.9).to_numpy()], ids=["even", "by outcome alone"])
def test_false_alarms_are_rare(chances):
    start = partial(fp.ActiveLearner, new_learner().pool, **CLASSES, fairness=None, strategy="uncertainty")
    learners = (answer(start(random_state=seed), chances, seed=seed) for seed in range(40))
    assert sum(uneven_skipping(each.training_set(), each.event_log) is not None for each in learners) <= 4
