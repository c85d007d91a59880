import numpy as np
import polars as pl
import pytest
from fal_reference import TIGHT, candidates_of, combined, literal_terms, next_pick, people, run, shortfall, started
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import fairpick as fp
from fairpick.metrics.independence import MEASURES
from fairpick.strategies import FAL
from fairpick.strategies.base import State
from fairpick.strategies.fal import alpha_now
from fairpick.strategies.lookahead.outcomes import LookAhead


@pytest.mark.parametrize(
    ("known", "data", "estimator"),
    [
        (6, {}, None),
        (30, {}, None),
        (200, {"rows": 300}, None),
        (20, {"separable": True}, None),
        (20, {"heavy": True}, None),
        (6, {"classes": 3, "groups": 3}, None),
        (40, {"classes": 3, "groups": 3, "heavy": True}, None),
        (20, {}, LogisticRegression(solver="liblinear", tol=1e-12)),
    ],
)
def test_the_pick_is_the_best_under_literal_refits(known, data, estimator):
    frame, labels = people(**{"rows": known + 80} | data)
    learner = started(frame, labels, known, estimator=estimator)
    entropy, expected = literal_terms(learner, candidates_of(learner), estimator or TIGHT)
    assert np.ptp(expected) > 1e-4
    for alpha in (0, 0.3, 0.6, 0.9, 1):
        learner.strategy = FAL(alpha)
        assert shortfall(learner, combined(alpha, entropy, -expected)) <= 0.001


def test_any_other_classifier_is_refitted():
    learner = started(*people(60), 20, FAL(0.3, n_jobs=1), estimator=GaussianNB())
    entropy, expected = literal_terms(learner, candidates_of(learner), GaussianNB())
    assert shortfall(learner, combined(0.3, entropy, -expected)) <= 1e-9


def test_the_rows_that_decide_the_pick_are_solved_again_exactly(monkeypatch):
    learner = started(*people(400), 20)
    best, after = next_pick(learner), LookAhead.after

    def misleading(self, rows, *, exact=False):
        values = after(self, rows, exact=exact)
        if not exact:
            values[:40] += np.linspace(-0.5, 0.5, 40)[:, None]
        return values

    monkeypatch.setattr(LookAhead, "after", misleading)
    assert next_pick(learner) == best


@pytest.mark.parametrize("name", MEASURES)
def test_each_measure_picks_as_the_same_function_of_a_users_does(name):
    frame, labels = people(90, 3, 3)
    frame = frame.with_columns(group=pl.when(pl.int_range(90) > 2).then("group"))
    words = np.array(["low", "mid", "high"])[labels]

    def own(predictions, groups):
        table = [
            [np.sum((groups == g) & (predictions == k)) for k in ("low", "mid", "high")] for g in ("g0", "g1", "g2")
        ]
        assert np.sum(table) == len(groups) == 87
        return MEASURES[name](np.array(table), 2)

    with pytest.warns(fp.FairpickNotice, match="no sensitive value"):
        named, given = (started(frame, words, 12, FAL(0.2, measure), good_outcome="high") for measure in (name, own))
    assert named.ask(1) == given.ask(1)


def test_a_function_is_given_numbered_groups_as_numbers():
    frame, labels = people(80)
    frame = frame.with_columns(group=(pl.col("group") == "g1").cast(int))
    own = FAL(0, lambda predictions, groups: abs(predictions[groups == 0].mean() - predictions[groups == 1].mean()))
    assert started(frame, labels, 10, own).ask(1) == started(frame, labels, 10, FAL(0, "rate_difference")).ask(1)


def test_a_constant_fairness_term_leaves_the_pick_to_entropy():
    frame, labels = people()
    picks = [started(frame, labels, 10, s).ask(1) for s in (FAL(0.1, lambda *_: 0.7), "uncertainty")]
    assert picks[0] == picks[1]


def alphas(alpha, budget):
    learner, values = started(*people(budget + 10), 6, "random", budget=budget), []
    while learner.remaining:
        values.append(alpha_now(FAL(alpha).alpha, State(None, learner.event_log, None, None, budget, None)))
        learner.ask(1)
    return values


def test_schedules():
    assert alphas("adaptive", 25) == pytest.approx([*np.repeat(np.linspace(1, 0, 11), 2), 0, 0, 0])
    assert alphas("adaptive", 6) == [1, 0.8, 0.6, 0.4, 0.2, 0]
    assert alphas("adaptive", 1) == [1]
    assert alphas(np.array([0.9, 0.1]), 5) == [0.9, 0.9, 0.1, 0.1, 0.1]
    assert alphas(lambda spent, budget: 1 - spent / budget, 4) == [1, 0.75, 0.5, 0.25]


def test_a_batch_starts_with_the_papers_pick_and_is_not_the_top_of_one_score():
    frame, labels = people(400)
    batch, one_by_one = started(frame, labels, 20).ask(10), started(frame, labels, 20)
    top = np.concatenate([one_by_one.ask(1) for _ in range(10)])
    assert batch[0] == top[0]
    assert set(batch) != set(top)


def test_a_shortlist_is_announced_unless_asked_for(monkeypatch, recwarn):
    frame, labels = people(700)
    sizes, after = [], LookAhead.after
    monkeypatch.setattr(LookAhead, "after", lambda self, rows, **k: sizes.append(len(rows)) or after(self, rows, **k))
    started(frame, labels, 10, FAL(max_candidates=40)).ask(1)
    started(frame, labels, 10).ask(1)
    assert sizes[:2] == [40, 690]
    assert not recwarn
    monkeypatch.setattr("fairpick.strategies.fal._WORK", 1)
    with pytest.warns(fp.FairpickNotice, match="500 rows.*max_candidates"):
        started(frame, labels, 10).ask(1)


def test_a_class_that_has_no_label_yet():
    frame, labels = people(120)
    two, three = started(frame, labels * 2, 10), started(frame, labels * 2, 10, classes=[0, 1, 2])
    assert np.array_equal(run(two, labels * 2, 3), run(three, labels * 2, 3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 1.5}, "at most 1"),
        ({"alpha": "decay"}, "adaptive"),
        ({"alpha": []}, "list of numbers"),
        ({"alpha": [0.5, None]}, "Each alpha"),
        ({"alpha": "adaptive"}, "budget"),
        ({"alpha": lambda spent, budget: 2}, r"alpha\(0, None\)"),
        ({"measure": "mi"}, "mutual_information"),
        ({"measure": "rate_ratio"}, "good_outcome"),
        ({"measure": lambda predictions, groups: np.nan}, "finite number.*g0"),
        ({"max_candidates": 0}, "max_candidates"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(fp.FairpickError, match=message):
        started(*people(40), 10, FAL(**options)).ask(1)


def test_a_batch_is_ranked_by_exact_scores(monkeypatch):
    frame, labels = people(1500, heavy=True)
    batch, after = started(frame, labels, 20).ask(20), LookAhead.after
    monkeypatch.setattr(LookAhead, "after", lambda self, rows, exact=False: after(self, rows, exact=True))
    assert started(frame, labels, 20).ask(20).tolist() == batch.tolist()
