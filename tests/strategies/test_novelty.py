import numpy as np
import polars as pl
import pytest
from loans import loans

import fairpick as fp
from fairpick.strategies.greedy import IGSScores

TABLE = loans(3000).with_columns(note=pl.format("lives in the {} with group {}", "area", "group"))


class Checks:
    def select(self, state, n):
        pool, training, novelty = state.pool, state.training, IGSScores(state)
        places = pool.take(np.arange(len(pool))).dense() * pool.encoder.distance_scale
        distances = ((places[state.candidates, None] - places[training.rows]) ** 2).sum(axis=2)
        gaps = state.model.predict(pool.take(state.candidates))[:, None] - training.labels
        literal = (distances * gaps**2).min(axis=1)
        assert (novelty.scores >= literal).all()
        top = novelty.best(n)
        assert set(top) == set(np.argsort(-literal)[:n])
        assert novelty.scores[top] == pytest.approx(literal[top])
        assert np.isclose(novelty.scores, literal).mean() < 0.5
        return state.candidates[top]


def test_the_best_scores_are_the_literal_ones_and_most_others_are_never_worked_out():
    rows, settings = TABLE.drop("repaid", "amount"), {"regression": True, "fairness": None, "roles": {"note": "text"}}
    learner = fp.ActiveLearner(rows, strategy=Checks(), **settings)
    learner.tell(range(30), TABLE["amount"][:30])
    assert len(learner.ask(15)) == 15
