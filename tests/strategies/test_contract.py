"""What every named strategy must do."""

import numpy as np
import pytest
from loans import loans
from sklearn.linear_model import LogisticRegression

import fairpick as fp
from fairpick.strategies.registry import STRATEGIES

TABLE = loans(200)
POOL = TABLE.drop("repaid", "amount")
CLASSES = {"classes": ["no", "yes"], "good_outcome": "yes"}
every_strategy = pytest.mark.parametrize(
    ("name", "task", "truth"),
    [pytest.param(name, CLASSES, TABLE["repaid"], id=name) for name in STRATEGIES["classes"]]
    + [pytest.param(n, {"regression": True}, TABLE["amount"], id=f"regression {n}") for n in STRATEGIES["regression"]],
)
pytestmark = pytest.mark.filterwarnings("error")


@every_strategy
def test_spends_the_budget_on_new_rows_and_resumes_from_its_history(name, task, truth):
    settings = {"sensitive": "group", "fairness": None, "strategy": name, "budget": 60, **task}
    learner, asked = fp.ActiveLearner(POOL, **settings), []
    for size in (1, 9, 15, 10):
        rows = learner.ask(size)
        learner.tell(rows[1:], truth[rows[1:]])
        asked += rows.tolist()
    learner.skip(asked[0])
    resumed = fp.ActiveLearner(POOL, history=learner.history, **settings)
    last = learner.ask(100).tolist()
    assert resumed.ask(100).tolist() == last
    assert len(set(asked + last)) == 60
    assert not learner.reserved[asked + last].any()


@every_strategy
def test_never_reads_audit_labels(name, task, truth):
    picks = []
    for audit_truth in (truth, truth.reverse()):
        learner = fp.ActiveLearner(POOL, sensitive="group", fairness=None, strategy=name, budget=100, **task)
        learner.tell(rows := learner.ask(30, purpose="audit"), audit_truth[rows])
        for _ in range(3):
            learner.tell(rows := learner.ask(15), truth[rows])
        picks.append(rows.tolist())
    assert picks[0] == picks[1]


@every_strategy
@pytest.mark.parametrize("points", [2, 6])
def test_copies_come_only_when_nothing_else_is_left(name, task, truth, points):
    candidates = [30] * 5 + [31] * 5 + list(range(32, 30 + points))
    pool, labels = POOL[[*range(30), *candidates]], [*truth[:30], *[None] * len(candidates)]
    options = {"sensitive": "group", "fairness": None, "strategy": name, "labels": labels, "reserve": 0, "budget": 50}
    rows = fp.ActiveLearner(pool, **options, **task).ask(6)
    assert len(set(rows)) == 6
    assert pool[rows].n_unique() == points


def test_one_uncertain_row_is_the_one_of_highest_entropy():
    from scipy.stats import entropy

    labels = [*TABLE["repaid"][:40], *[None] * 160]
    learner = fp.ActiveLearner(POOL, fairness=None, strategy="uncertainty", labels=labels, reserve=0, **CLASSES)
    features = learner.pool.encoded.dense()
    reference = LogisticRegression(tol=1e-8).fit(features[:40], labels[:40])
    assert learner.ask(1)[0] == 40 + entropy(reference.predict_proba(features[40:]), axis=1).argmax()


def test_a_batch_is_more_varied_than_the_top_scores():
    rng = np.random.default_rng(0)
    pool = np.concatenate([rng.normal(size=(600, 2)), rng.normal(scale=0.001, size=(30, 2))])
    pool[:2] = [[-1, 0], [1, 0]]
    options = {"classes": [0, 1], "fairness": None, "labels": [0, 1, *[None] * 628], "reserve": 0}
    learner = fp.ActiveLearner(pool, strategy="uncertainty", **options)
    top = np.argsort(np.abs(LogisticRegression().fit(pool[:2], [0, 1]).predict_proba(pool)[:, 1] - 0.5))[:20]
    assert (top >= 600).sum() > 15
    assert (learner.ask(20) >= 600).sum() <= 2
