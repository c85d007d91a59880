import numpy as np
import pytest

import fairpick as fp

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")


def test_the_account_and_the_audit_allow_for_a_gap_that_was_fitted_to_the_pool():
    adult, rng = fp.datasets.load_adult(), np.random.default_rng(0)
    frame, labels, found = adult.pool[:9000], adult.labels[:9000].to_numpy(), []
    settings = {"sensitive": "sex", "classes": adult.classes, "good_outcome": adult.good_outcome}
    is_male = (frame["sex"] == "Male").to_numpy()
    for _ in range(6):
        rows = rng.choice(len(frame), 1000, replace=False)
        known = [*labels[rows[:200]], *[None] * 800]
        learner = fp.ActiveLearner(frame[rows], fairness=fp.DemographicParity(), reserve=0, labels=known, **settings)
        model, audit = learner.model(), learner.audit()
        is_selected = model.predict(frame) == adult.good_outcome
        true = is_selected[is_male].mean() - is_selected[~is_male].mean()
        on_pool = audit.groups["Male"]["selection_rate"].value - audit.groups["Female"]["selection_rate"].value
        found.append([true, model.account.expected_gap, on_pool, audit.decisive.high - on_pool])
    true, expected, on_pool, reach = np.mean(found, axis=0)
    assert expected == pytest.approx(true, abs=0.012)
    assert on_pool < true - 0.01
    by_chance = 1.96 * np.sqrt(0.15 * 0.85 * (1 / 670 + 1 / 330) * (1 + 2 * 0.2))
    assert reach > by_chance + (true - on_pool) / 2
