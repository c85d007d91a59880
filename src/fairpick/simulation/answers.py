"""How near a campaign's answer to its question came to the truth."""

from typing import Any

import numpy as np

from fairpick.auditor import Auditor
from fairpick.learner import ActiveLearner
from fairpick.questions.means import GroupQuestion
from fairpick.simulation.scoring import Outcome


def answer_measures(learner: ActiveLearner, outcome: Outcome) -> dict[str, float]:
    """Means over the question's estimates. The truth is the pool's or, for an improvement, the test rows'."""
    split, task, question = outcome.split, learner.task, learner.question
    if isinstance(question, GroupQuestion):
        counts = split.pool.weights_of(np.arange(len(split.pool)))
        truth = counts * question.outcomes(split.pool_labels, task) @ question.weights(split.pool, counts)[1]
    else:
        given: dict[str, Any] = {
            "predictions": task.decode(outcome.predictions),
            "labels": task.decode(split.test_labels),
        }
        auditor = Auditor(split.test, **given, **task.keywords, decision=learner.decision, question=question)
        truth = auditor.estimate()["value"].to_numpy()
    value, low, high = learner.estimate().drop("group").to_numpy().T
    is_covered = np.isclose(truth, value) | ((low <= truth) & (truth <= high))
    figures = {"answer_error": np.abs(value - truth), "answer_width": high - low, "answer_covered": is_covered}
    return {name: float(np.mean(np.where(np.isnan(value), np.nan, each))) for name, each in figures.items()}
