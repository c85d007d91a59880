"""One group that is written in two ways is refused, and can be merged."""

import json

import numpy as np
import polars as pl
import pytest

import fairpick as fp
from fairpick.serialization import to_json

MERGE = {"group": {"M": "Male", "F": "Female"}}


def table(values):
    return pl.DataFrame({"group": values * 30, "x": np.random.default_rng(len(values)).normal(size=30 * len(values))})


def learner(rows, **options):
    return fp.ActiveLearner(rows, sensitive="group", classes=[0, 1], fairness=None, **options)


@pytest.mark.parametrize(
    ("values", "named"),
    [
        (["M", "Male", "F", "Female"], "'F' and 'Female'; 'M' and 'Male'.*--merge 'group:F=Female,M=Male'"),
        (["Woman", "Female", "Male"], "'Female' and 'Woman'"),
        (["White", "Caucasian", "Black"], "'Caucasian' and 'White'"),
        (["Sinti/Roma", "Sinti-Roma", "Other"], "'Sinti-Roma' and 'Sinti/Roma'"),
        (["W", "White", "B", "Black"], "'B' and 'Black'; 'W' and 'White'"),
        (["Y", "yes", "no"], "'Y' and 'yes'"),
    ],
)
def test_two_spellings_of_a_group_are_refused(values, named):
    with pytest.raises(fp.FairpickError, match=named):
        learner(table(values))
    assert learner(table(values), merge={"group": {}}).pool.n_groups == len(values)


@pytest.mark.parametrize(
    "values",
    [["A", "B", "Both"], ["<25", "25", ">25"], ["-1", "0", "1"], ["A+", "A-", "A"], ["Black", "Black African"]],
)
def test_other_values_are_different_groups(values):
    assert learner(table(values)).pool.n_groups == len(values)


def test_merged_values_are_one_group_in_the_pool_and_in_added_rows():
    merged = learner(table(["M", "Male", "F", "Female"]), merge=MERGE)
    merged.extend(table(["m", "F", "Female"]))
    assert (merged.pool.grouping.names, merged.pool.group_sizes.tolist()) == (["Female", "Male"], [120, 90])
    with pytest.raises(fp.FairpickError, match=r"'Male' and 'Man'.*--force"):
        merged.extend(table(["Man", "Female"]))


def test_one_persons_merged_answer_is_not_stored():
    rows = table(["Male", "Female", "Other"])
    rows[0, "group"] = "ask my zebra"
    pool = learner(rows, merge={"group": {"ask my zebra": "Other"}}).pool
    assert pool.group_sizes.tolist() == [30, 29, 31]
    assert "zebra" not in json.dumps(to_json(pool.grouping))


def test_projects_simulations_and_audits_merge_too(tmp_path):
    rows = table(["M", "Male", "F", "Female"]).with_columns(y=(pl.col("x") > 0).cast(int), x=pl.col("x").round())
    options = {"sensitive": "group", "merge": MERGE, "fairness": None}
    fp.Project.create(tmp_path / "p", rows, target="y", classes=[0, 1], budget=10, **options)
    simulation = fp.simulate(rows, target="y", strategies=["random"], trials=1, budget=20, n_jobs=1, **options)
    auditor = fp.Auditor(rows, predictions="y", classes=[0, 1], **options)
    for pool in (fp.Project(tmp_path / "p").pool, simulation.table.whole, auditor.pool):
        assert pool.grouping.names == ["Female", "Male"]


def test_a_sensitive_column_of_lists_is_refused():
    with pytest.raises(fp.FairpickError, match="'tags' holds List"):
        fp.ActiveLearner(pl.DataFrame({"x": [1, 2], "tags": [["a"], ["b"]]}), sensitive="tags", regression=True)
