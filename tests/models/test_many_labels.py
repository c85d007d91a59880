"""The shortcuts for many labels, against the direct computations that they replace."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import fairpick as fp
from fairpick.data.pool import Pool
from fairpick.models.gam import bayes, many_labels
from fairpick.models.gam.basis import Basis
from fairpick.models.scorecard import Pair

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")

RNG, ROWS = np.random.default_rng(0), 5000
TABLE = pl.DataFrame(
    {
        "x": RNG.normal(size=ROWS),
        "debt": np.where(RNG.random(ROWS) < 0.3, 0, RNG.lognormal(size=ROWS)),
        "gaps": np.where(RNG.random(ROWS) < 0.2, np.nan, RNG.normal(size=ROWS)),
        "area": RNG.choice(list("abcd"), ROWS),
        "vector": RNG.normal(size=(ROWS, 3)),
    }
)
NUMBERS = np.sin(2 * TABLE["x"].to_numpy()) + (TABLE["area"] == "a").to_numpy() + RNG.logistic(size=ROWS)
POOL = Pool.from_table(TABLE)
BASIS = Basis.fit(POOL.encoder, POOL.encoded, bends=7)
TASKS = {
    "rare class": ((NUMBERS > 3.5).astype(int), 2),
    "three": (np.digitize(NUMBERS, [0, 2]), 3),
    "number": (NUMBERS, 0),
}


def test_the_factored_design_is_the_design():
    factors = (replace(term, values=term.values[:, :1]) for term in BASIS.terms[:2])
    basis = replace(BASIS, pairs=(Pair(*factors, np.ones((1, 1))),))
    dense, factored = basis.design(POOL.encoded), many_labels.factored_design(basis, POOL.encoded)
    assert basis.linear
    assert np.allclose(factored @ np.eye(dense.shape[1]), dense, atol=1e-6)
    assert np.allclose(factored.T @ NUMBERS, dense.T @ NUMBERS, atol=1e-3)


@pytest.mark.parametrize("task", TASKS)
def test_priors_from_a_sample_give_the_fit_of_all_labels(task, monkeypatch):
    direct = bayes.fit(BASIS, POOL.encoded, *TASKS[task])
    for module in bayes, many_labels:
        monkeypatch.setattr(module, "SAMPLED_LABELS", 1000)
    sampled = bayes.fit(BASIS, POOL.encoded, *TASKS[task])
    assert len(sampled.fits[0].design) < 1100
    (scores, variance), (found, found_variance) = direct.moments(POOL.encoded), sampled.moments(POOL.encoded)
    assert np.mean((found - scores) ** 2) < variance.mean() / 4
    assert found_variance.mean() == pytest.approx(variance.mean(), rel=0.2)


def test_one_step_leaves_out_a_fold_as_a_refit_does():
    posterior, fold = bayes.fit(BASIS, POOL.encoded, *TASKS["rare class"]), np.arange(ROWS) % 10 == 0
    step = (posterior.left_out() - posterior.design @ posterior.mean)[fold]
    refit = posterior.design[fold] @ (posterior.refit(~fold).mode - posterior.mode)
    assert np.linalg.norm(step - refit) < 0.25 * np.linalg.norm(refit)


def test_a_model_of_very_many_numbers_keeps_its_intervals_and_its_error():
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(25_000, 2))
    labels = rows[:, 0] + rng.normal(size=len(rows))
    card = fp.ScorecardRegressor().fit(rows, labels)
    low, high = card.predict_interval(rows).T
    assert np.mean((low < labels) & (labels < high)) == pytest.approx(0.9, abs=0.01)
    assert card.fitted.reference.audited["rmse"][0] == 1
    assert card.account.labels == len(rows)
