import numpy as np
import pytest

import fairpick as fp


@pytest.mark.parametrize("many_rows", [10**6, 100])
def test_the_first_batch_is_half_by_size_and_half_in_equal_parts(many_rows, monkeypatch):
    monkeypatch.setattr("fairpick.strategies.batch._MANY_ROWS", many_rows)
    groups = np.array(["small"] * 50 + ["large"] * 19_950)
    rows = np.random.default_rng(0).normal(size=(len(groups), 2))
    learner = fp.ActiveLearner(rows, sensitive=groups, classes=[0, 1], fairness=None, strategy="uncertainty")
    assert (groups[learner.ask(20)] == "small").sum() == 5
