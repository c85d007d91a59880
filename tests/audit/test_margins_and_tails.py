import numpy as np
import pytest

import fairpick as fp
from fairpick.audit import data
from fairpick.estimation.ppi import PPIMean


@pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")
@pytest.mark.parametrize("seed", [10, 11])
def test_the_audit_confirms_default_parity_on_ten_thousand_rows(seed):
    adult = fp.datasets.load_adult()
    rows = np.random.default_rng(seed).permutation(adult.frame.height)[:10_000]
    settings = {"sensitive": "sex", "classes": adult.classes, "fairness": fp.DemographicParity(), "budget": 200}
    learner = fp.ActiveLearner(adult.pool[rows], **settings, random_state=seed)
    while len(asked := learner.ask(100)):
        learner.tell(asked, adult.labels[rows[asked]])
    assert learner.audit().verdict == "met"


def test_the_plain_models_interval_takes_its_tails_from_its_own_errors(monkeypatch):
    rng = np.random.default_rng(0)
    pool = rng.normal(size=(600, 2))
    labels = 5 * pool[:, 0] + rng.standard_t(3, 600)
    learner = fp.ActiveLearner(pool, regression=True, fairness=fp.MetricFairness(tolerance=0.5))
    for purpose in ("audit", "train"):
        asked = learner.ask(60, purpose=purpose)
        learner.tell(asked, labels[asked])
    found, without_target = [], data.AuditData.without_target
    monkeypatch.setattr(data.AuditData, "without_target", lambda self: found.append(without_target(self)) or found[-1])
    learner.audit()
    learner.fairness, rows = None, np.sort(asked)
    assert found[0].train_residuals == pytest.approx(learner.model().predict(pool[rows]) - labels[rows], abs=1e-4)


def test_a_mean_of_few_errors_is_covered_though_they_often_miss_the_tail():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=(1000, 120)) + 12 * (rng.random((1000, 120)) < 0.1)
    means = (PPIMean.of(row[:20], np.ones(20), np.zeros(20), np.zeros(0)).interval(earlier=row[20:]) for row in errors)
    assert np.mean([1.2 in interval for interval in means]) > 0.93
