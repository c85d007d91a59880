import fairlearn.metrics as reference
import joblib
import numpy as np
import polars as pl
import pytest
from fal_reference import features_of, mutual_information, people, refit, started
from loans import ROLES, loans
from polars.testing import assert_frame_equal
from scipy import stats
from scipy.spatial.distance import pdist
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import fairpick as fp
from fairpick.simulation import Design, Estimate, LabelledTable, Method, Split, replay
from fairpick.strategies.lookahead.measure import PoolMeasure
from fairpick.strategies.lookahead.outcomes import LookAhead

PARITY = fp.DemographicParity(max_gap=0.1)
PROCESSES = {
    "backend": "loky",
    "idle_worker_timeout": 3,
    "max_nbytes": None,
}  # the same for both tests, or the pool restarts


@pytest.fixture(scope="module")
def table():
    return LabelledTable.of(loans(), **ROLES)


def run(table, n_jobs=1, **settings):
    usual = {"strategies": ["uncertainty", "random"], "fairness": PARITY, "budget": 40, "trials": 2, "checkpoints": []}
    return replay(table, Design(**usual | settings), n_jobs=n_jobs)


@pytest.mark.parametrize("model", ["plain", "constrained"])
def test_results_are_those_of_a_campaign_by_hand_measured_by_fairlearn(table, model):
    found = run(table)
    split = Split.draw(table, found.design, 1)
    rows, new = split.pool.raw(np.arange(len(split.pool))), split.test.raw(np.arange(len(split.test)))
    learner = fp.ActiveLearner(
        rows,
        sensitive="group",
        drop=["amount"],
        classes=["no", "yes"],
        good_outcome="yes",
        fairness=PARITY if model == "constrained" else None,
        strategy="uncertainty",
        budget=40,
        reserve=0,
        random_state=split.seed,
    )
    truth = dict(loans().select("amount", "repaid").filter(pl.col("amount").is_unique()).rows())
    assert all(truth.get(a, y) == y for a, y in zip(new["amount"], split.task.decode(split.test_labels), strict=True))
    while len(asked := learner.ask(10)):
        learner.tell(asked, split.task.decode(split.pool_labels[asked]))
    true, predicted = split.test_labels, (learner.model().predict(new) == "yes").astype(int)
    groups = {"sensitive_features": new["group"].to_numpy()}
    expected = {
        "accuracy": np.mean(true == predicted),
        "parity_gap": reference.demographic_parity_difference(true, predicted, **groups),
        "parity_ratio": reference.demographic_parity_ratio(true, predicted, **groups),
        "opportunity_gap": reference.equal_opportunity_difference(true, predicted, **groups),
        "odds_gap": reference.equalized_odds_difference(true, predicted, **groups),
        "rate: b": predicted[new["group"] == "b"].mean(),
        "worst_group_accuracy": min(np.mean((true == predicted)[new["group"] == g]) for g in "ab"),
    }
    expected["target_met"] = float(expected["parity_gap"] <= 0.1)
    assert {name: found.values(name, "uncertainty", model)[1] for name in expected} == pytest.approx(expected)


def test_regression_measures_match_brute_force():
    table = LabelledTable.of(loans(200), target="amount", regression=True, drop=["repaid"])
    seen = []
    keep = {"kept": lambda outcome: seen.append(outcome) or len(seen) - 1}
    target = fp.MetricFairness(radius=1, tolerance=40, max_share=0.005)
    found = run(table, strategies=["random"], fairness=target, trials=1, measures=keep)
    outcome = seen[int(found.values("kept", "random", "plain")[0])]
    split, predicted = outcome.split, outcome.predictions
    is_close = pdist(split.test.encoded.dense() * split.pool.encoder.distance_scale) <= 1
    is_unfair = is_close & (pdist(predicted[:, None]) > 40)
    assert found.values("unfair_share", "random", "plain") == pytest.approx([is_unfair.mean()])
    assert found.values("unfair_close_share", "random", "plain") == pytest.approx([is_unfair.sum() / is_close.sum()])
    assert found.values("unfair_share", "random") < is_unfair.mean()
    blind = np.sqrt(np.mean((split.test_labels - split.pool_labels.mean()) ** 2))
    assert found.values("rmse", "constant") == pytest.approx([blind])


def test_a_derived_tolerance_is_the_same_for_every_trial():
    table = LabelledTable.of(loans(200), target="amount", regression=True)
    enforced = set()

    def note_the_numbers(learner):
        account = learner.current_fit()[1].account
        enforced.add((account.radius, account.tolerance))
        return learner.current_fit()[1].predictor

    found = run(table, strategies=["random"], fairness=fp.MetricFairness(), models={"noted": note_the_numbers})
    assert enforced == {(found.design.fairness.radius, found.design.fairness.tolerance)}


def test_splits_are_disjoint_capped_and_differ_by_trial(table):
    splits = [Split.draw(table, Design(max_pool_rows=100, test_share=0.25), trial) for trial in (0, 1)]
    pools, tests = (
        [set(part.raw(np.arange(len(part))).rows()) for part in parts]
        for parts in ([s.pool for s in splits], [s.test for s in splits])
    )
    assert (len(pools[0]), len(tests[0])) == (100, 150)
    assert not pools[0] & tests[0]
    assert pools[0] != pools[1]


def test_strategies_meet_the_same_splits_whatever_else_runs(table):
    alone, twice = run(table, strategies=["random"]), run(table, strategies={"x": "fal", "y": "random", "z": "random"})
    assert alone.values("accuracy", "random").tolist() == twice.values("accuracy", "z").tolist()
    assert twice.difference("accuracy", "y", "z") == Estimate(0, 0, 0, 2)
    assert alone.values("accuracy", "random").tolist() != run(table, seed=1).values("accuracy", "random").tolist()


def test_processes_give_the_same_results_and_progress_reaches_the_end(table):
    steps = []
    design = Design(strategies=["uncertainty"], fairness=PARITY, budget=20, trials=2)
    with joblib.parallel_config(**PROCESSES):
        spread = replay(table, design, n_jobs=2, progress=lambda *step: steps.append(step))
    assert_frame_equal(spread.results, replay(table, design, n_jobs=1).results)
    assert steps == [(1, 4), (2, 4), (3, 4), (4, 4)]


def test_refits_of_a_look_ahead_in_processes_are_the_literal_ones():
    """It stands beside the test above so as to use the same processes, which take seconds to start."""
    tree = DecisionTreeClassifier(max_depth=2, random_state=0)
    learner = started(*people(), 20, estimator=tree)
    training, features, rows = learner.training_set(), features_of(learner), np.arange(100, 120)
    expected = [
        [
            mutual_information(refit(training, features, tree, row, k).predict(features), learner.pool.groups)
            for k in (0, 1)
        ]
        for row in rows
    ]
    measure = PoolMeasure("mutual_information", training.pool, training.task, training.pool.groups)
    with joblib.parallel_config(**PROCESSES):
        assert LookAhead(training, measure, 2).after(rows) == pytest.approx(np.array(expected))


def test_checkpoints_batches_and_starting_labels(table):
    sizes = []

    class Watcher:
        def select(self, state, n):
            sizes.append(n)
            return state.sample(n)

    found = run(table, strategies=Watcher(), trials=1, budget=30, batch_size=8, start=6, checkpoints=[3, 17, 99])
    assert sizes == [8, 3, 8, 5]
    assert found.checkpoints == [17, 30]
    assert found.values("labels_used", "Watcher") == [30]


def test_a_strategy_that_stops_keeps_its_model(table):
    class Quitter:
        def select(self, state, n):
            return state.sample(n) if state.ledger.spent < 20 else []

    found = run(table, strategies=[Quitter()], checkpoints=[20])
    assert found.values("labels_used", "Quitter").tolist() == [20, 20]
    assert found.values("accuracy", "Quitter").tolist() == found.values("accuracy", "Quitter", labels=20).tolist()


def test_estimators_for_all_and_for_one(table):
    methods = {"forest": "random", "blind": Method("random", DummyClassifier())}
    found = run(table, strategies=methods, estimator=RandomForestClassifier(5), fairness=None)
    assert found.values("balanced_accuracy", "blind").tolist() == [0.5, 0.5]
    assert found.estimate("balanced_accuracy", "forest").mean > 0.65
    assert set(found.results["model"]) == {"plain"}


def test_strategies_that_would_refit_a_forest_for_hours_are_not_among_the_default(table):
    with pytest.warns(fp.FairpickNotice, match="only if you name"):
        strategies = Design(estimator=RandomForestClassifier()).settle(table).strategies
    assert "fal" not in strategies
    assert "falcon" in strategies
    assert "fal" in Design().settle(table).strategies


def test_an_unreachable_target_is_a_miss_and_not_a_crash(table):
    class Impossible(fp.DemographicParity):
        def enforce(self, training, model):
            raise fp.TargetUnreachableError("no")

    found = run(table, fairness=Impossible(max_gap=0.1))
    assert set(found.results.filter(model="constrained")["problem"]) == {"target unreachable"}
    assert found.values("target_met", "random").tolist() == [0, 0]
    assert found.estimate("accuracy", "random").trials == 0
    assert found.estimate("accuracy", "random", "plain").trials == 2


def test_a_rare_class_and_a_rare_group_always_reach_the_pool():
    first = pl.int_range(pl.len())
    frame = loans(100).with_columns(
        repaid=pl.when(first == 0).then(pl.lit("yes")).otherwise(pl.lit("no")),
        group=pl.when(first == 1).then(pl.lit("b")).otherwise(pl.lit("a")),
    )
    with pytest.warns(fp.FairpickNotice, match=r"too few rows.*'yes' \(1\)"):
        table = LabelledTable.of(frame, **ROLES)
    for trial in range(8):
        split = Split.draw(table, Design(test_share=0.8), trial)
        assert (split.pool_labels.sum(), split.pool.n_groups) == (1, 2)
    with pytest.warns(fp.FairpickNotice, match="lacks two groups"):
        found = run(table, budget=4, strategies=["random"])
    assert "too few labels for a model" in found.results["problem"]


def test_groups_too_small_to_judge_are_named_and_measured_apart():
    group = pl.when(pl.col("income").rank("ordinal") <= 30).then(pl.lit("c")).otherwise("group")
    found = run(LabelledTable.of(loans(1200).with_columns(group=group), **ROLES), strategies=["random"])
    assert found.small_groups == ("c",)
    a, b, c = (found.values(f"rate: {name}", "random", "plain") for name in "abc")
    assert found.values("parity_gap", "random", "plain") == pytest.approx(abs(a - b))
    assert found.values("parity_gap_all_groups", "random", "plain") == pytest.approx(np.ptp([a, b, c], axis=0))


def test_if_no_group_can_be_judged_the_gaps_compare_them_all():
    table = LabelledTable.of(loans(390).with_columns(group=pl.int_range(pl.len()) % 15), **ROLES)
    with pytest.warns(fp.FairpickNotice, match="two groups") as notices:
        found = run(table, strategies=["random"])
    assert ["compare all groups" in str(notice.message) for notice in notices] == [False, True]
    assert found.values("target_met", "random").tolist() == [0, 0]


def test_a_budget_past_the_pool_is_cut_with_a_notice():
    with pytest.warns(fp.FairpickNotice, match="budget is 24 labels, not 500"):
        found = run(LabelledTable.of(loans(40), **ROLES), budget=500, fairness=None)
    assert found.values("accuracy", "random").tolist() == found.values("accuracy", "every label").tolist()


def test_intervals_are_students_and_the_summary_holds_them(table):
    found = run(table, trials=4, strategies=["random"])
    values = found.values("accuracy", "random")
    row = found.summary().filter(strategy="random", model="constrained", measure="accuracy").row(0, named=True)
    assert (row["low"], row["high"]) == pytest.approx(stats.t.interval(0.95, 3, values.mean(), stats.sem(values)))
    assert np.isnan(Estimate.of([0.5, np.nan]).low)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"trials": 0}, "number of trials"),
        ({"budget": 1}, "budget"),
        ({"test_share": 1}, "test share"),
        ({"test_share": 0.999}, "nearer to a half"),
        ({"strategies": ["amf"]}, "no strategy 'amf'"),
        ({"strategies": []}, "at least one strategy"),
        ({"fairness": fp.MetricFairness()}, "for regression"),
        ({"start": 50}, "starting labels"),
        ({"n_jobs": 0}, "number of jobs"),
    ],
)
def test_bad_settings_are_refused(table, settings, message):
    with pytest.raises(fp.FairpickError, match=message):
        run(table, **settings)
