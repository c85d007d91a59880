"""A user's own target, through the public interface."""

import numpy as np
from loans import ROLES, loans

import fairpick as fp
from fairpick.targets import Bound, ConstrainedFit, FairnessTarget, ModelSummary


class GroupThresholds(FairnessTarget):
    """Accept the best third of each group."""

    def describe(self):
        return "a third of each group"

    def bounds(self):
        return [Bound("demographic_parity_gap", 0.1), Bound("accuracy", 0.6, is_floor=True)]

    def enforce(self, training, model):
        pool = training.pool
        scores = pool.apply(model.probabilities)[:, 1]
        cuts = np.array([np.quantile(scores[pool.groups == group], 2 / 3) for group in range(pool.n_groups)])
        return ConstrainedFit(Rule(model, cuts), ModelSummary(labels=len(training.rows), target=self.describe()))


class Rule:
    reads_groups = True

    def __init__(self, model, cuts):
        self.model, self.cuts = model, cuts

    def predict(self, block, groups):
        return (self.model.probabilities(block)[:, 1] > self.cuts[groups]).astype(int)


def test_it_is_enforced_audited_and_reported(tmp_path):
    table, new = loans(3000), loans(3000, seed=1)
    settings = {"sensitive": "group", "classes": ["no", "yes"], "budget": 300}
    learner = fp.ActiveLearner(table.drop("repaid", "amount"), fairness=GroupThresholds(), **settings)
    for purpose in ("train", "train", "audit"):
        learner.tell(rows := learner.ask(100, purpose=purpose), table["repaid"][rows])
    assert fp.metrics.demographic_parity_gap(learner.model().predict(new), new["group"]) < 0.05
    assert learner.audit().verdict == "met"
    fp.write_report(learner, tmp_path / "report.html")
    assert "a third of each group" in (tmp_path / "report.html").read_text(encoding="utf-8")
    learner.fairness.bounds = lambda: [Bound("demographic_parity_gap", 0.1), Bound("accuracy", 0.99, is_floor=True)]
    assert (learner.audit().verdict, learner.audit().limit.metric) == ("missed", "accuracy")


def test_it_is_simulated(tmp_path):
    small = {"strategies": ["auto"], "budget": 60, "trials": 2, "n_jobs": 1}
    found = fp.simulate(loans(3000), fairness=GroupThresholds(), out=tmp_path, **ROLES, **small)
    assert found.estimate("target_met", "auto").mean == 1
    assert found.estimate("target_met", "auto", model="plain").mean == 0
