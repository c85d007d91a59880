"""The factored design, against the dense matrix that it stands for."""

import numpy as np
import polars as pl
import pytest

import fairpick as fp
from fairpick.targets._group.factored import Factored, pool_design
from fairpick.targets._group.problem import beside

ROWS = 1500
RNG = np.random.default_rng(0)


def designs(**levels):
    columns = {name: [f"v{level}" for level in RNG.integers(count, size=ROWS)] for name, count in levels.items()}
    frame = pl.DataFrame(columns).insert_column(1, pl.Series("x", RNG.normal(size=ROWS)))
    learner = fp.ActiveLearner(frame, classes=[0, 1], fairness=None)
    learner.tell(range(40), np.arange(40) % 2)
    basis, block = learner._training().posterior.basis, learner.pool.take(np.arange(ROWS))
    return pool_design(basis, block), basis.design(block)


@pytest.mark.parametrize("is_factored", [True, False])
def test_every_product_is_the_dense_one(is_factored, monkeypatch):
    monkeypatch.setattr("fairpick.targets._group.factored._RUN_ROWS", 200)
    design, dense = designs(a=12, b=9, c=5)
    assert [len(factor.columns) for factor in design.factors] == [12 + 5, 9]
    more, rows, columns = RNG.normal(size=(ROWS, 2)), np.flatnonzero(RNG.random(ROWS) < 0.3), np.arange(1, 30, 2)
    design = (design if is_factored else Factored.of(dense)).with_columns(more, first=True)
    design, dense = (
        beside(design[:, columns], more)[rows],
        np.hstack([np.hstack([more, dense])[:, columns], more])[rows],
    )
    weights, matrix = RNG.random((3, len(rows))), np.cov(RNG.normal(size=(dense.shape[1], 40)))
    assert np.array_equal(design.toarray(), dense)
    assert design @ matrix == pytest.approx(dense @ matrix)
    assert weights @ design == pytest.approx(weights @ dense)
    assert weights[0] @ design**2 == pytest.approx(weights[0] @ dense**2)
    assert design.gram(weights[0]) == pytest.approx(dense.T * weights[0] @ dense)
    assert design.quadratic_forms(matrix) == pytest.approx((dense @ matrix * dense).sum(axis=1))
    assert not design[rows[:0]].gram(weights[0, :0]).any()


def test_a_design_with_few_levels_stays_dense():
    assert np.array_equal(*designs(a=3))
