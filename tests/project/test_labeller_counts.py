"""What status counts for each labeller."""

import numpy as np
import polars as pl

import fairpick as fp


def test_counts_hold_second_opinions_and_outlast_rulings(tmp_path):
    table = pl.DataFrame({"x": np.random.default_rng(0).normal(size=300), "sex": ["f", "m"] * 150})
    project = fp.Project.create(
        tmp_path / "p", table, classes=["no", "yes"], sensitive="sex", fairness=None, budget=100, overlap=0.5
    )
    first = project.ask(20, who="ann")
    project.tell(first, ["yes"] * 20, who="ann")
    second = project.ask(20, who="bob")
    shared, status = set(first) & set(second), project.status(with_model=False)
    assert shared
    assert (status.pending, status.pending_opinions) == (20 - len(shared), len(shared))
    assert f"20 labelled, 0 skipped, {status.pending} pending, {len(shared)} second opinions pending." in str(status)

    project.tell(second, ["no"] * 20, who="bob")
    for row in shared:
        project.correct(row, "yes", who="owner")
    each = {"labelled": 20, "skipped": 0, "pending": 0}
    assert project.status(with_model=False).labellers == {"ann": each, "bob": each}
    project.discard("bob")
    assert project.status(with_model=False).labellers == {"ann": each}
