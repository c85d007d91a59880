"""Targets over some of the sensitive columns, and several at once."""

import numpy as np
import polars as pl
import pytest
from loans import loans

import fairpick as fp
from fairpick.serialization import from_json, to_json
from fairpick.targets.partition import partition

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")


def table_of(rows, seed):
    table = loans(rows, seed)
    age = np.where(table["debt"].to_numpy() + np.random.default_rng(seed + 9).normal(0, 3, rows) > 0, "young", "old")
    return table.with_columns(age=age, noise=np.random.default_rng(seed + 5).normal(size=rows) + (age == "old"))


POOL, NEW = table_of(6000, 0), table_of(20_000, 1)
BY_GROUP, BY_AGE = fp.DemographicParity(min_ratio=0.8, over="group"), fp.DemographicParity(max_gap=0.05, over="age")


def learner_of(fairness, table=POOL, **options):
    known = [*table["repaid"][:500], *[None] * (len(table) - 500)]
    options = {"sensitive": ["group", "age"], "classes": ["no", "yes"], "good_outcome": "yes", **options}
    return fp.ActiveLearner(table.drop("repaid", "amount"), fairness=fairness, labels=known, **options)


def measured(model, table=NEW):
    decisions = model.predict(table)
    ratio = fp.metrics.demographic_parity_ratio(decisions, table["group"], good_outcome="yes")
    return ratio, fp.metrics.demographic_parity_gap(decisions, table["age"])


def test_each_target_holds_over_its_own_column_and_has_its_own_figures(tmp_path):
    learner = learner_of(BY_AGE)
    ratio, gap = measured(learner.model())
    assert ratio < 0.7
    assert gap <= 0.05
    learner.fairness = [BY_GROUP, BY_AGE]
    model = learner.model()
    ratio, gap = measured(model)
    assert ratio >= 0.8
    assert gap <= 0.05
    first, second = model.account.targets
    assert (first.pool_ratio, second.pool_gap) == pytest.approx(measured(model, POOL))
    assert [bound.over for bound in learner.fairness.bounds()] == [("group",), ("age",)]
    assert from_json(to_json(learner.fairness)) == learner.fairness
    model.save(tmp_path / "model")
    assert fp.load_model(tmp_path / "model").account == model.account


def test_the_tradeoff_moves_the_first_limit_and_holds_the_others():
    learner = learner_of([BY_AGE, BY_GROUP], decision=fp.Rate(0.3))
    (point,) = learner.tradeoff([0.1]).to_dicts()
    learner.fairness = [fp.DemographicParity(max_gap=0.1, over="age"), BY_GROUP]
    assert point["expected_accuracy"] == learner.model().account.expected_accuracy


def test_targets_that_conflict_are_named():
    flags = {"first": pl.col("group") == "a", "second": pl.col("age") == "old"}
    table = POOL.select("group", "age", "amount", **flags)
    scores = 2 * table[list(flags)].to_numpy().sum(axis=1) + np.random.default_rng(0).logistic(size=len(table))
    table = table.with_columns(repaid=np.where(scores > 2, "yes", "no"))
    targets = [fp.DemographicParity(over="group"), BY_AGE]
    with pytest.raises(fp.TargetUnreachableError, match=r"Together.*by group.*by age"):
        learner_of(targets, table, use=list(flags), person=False, decision=fp.Rate(0.5)).model()


def test_groups_over_a_column_are_those_of_that_column_alone():
    both, alone = learner_of(None).pool, learner_of(None, sensitive="age").pool
    groups = partition(both, ["age"])
    codes = groups.codes(both.groups)
    assert [groups.names[code] for code in codes] == [alone.grouping.names[code] for code in alone.groups]
    assert groups.sizes.tolist() == np.bincount(codes).tolist()


def test_lists_and_columns_are_checked():
    assert learner_of([BY_AGE, BY_AGE]).fairness == BY_AGE
    assert learner_of([]).fairness is None
    with pytest.raises(fp.FairpickError, match=r"sensitive columns.*'area'"):
        learner_of(fp.EqualOpportunity(over="area"))
    with pytest.raises(fp.FairpickError, match="Choose a fairness target"):
        learner_of([BY_AGE, "parity"])
    with pytest.raises(fp.FairpickError, match="for regression"):
        learner_of([BY_AGE, fp.MetricFairness()])
