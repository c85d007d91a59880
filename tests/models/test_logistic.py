import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import fairpick as fp
from fairpick.data.block import Block
from fairpick.models.additive import fit_additive, ramp_basis, rank_basis, with_splines
from fairpick.models.logistic import fit_logistic, to_probabilities, with_intercept
from fairpick.targets._group.membership import fit_group_proxy


@pytest.mark.parametrize(("rows", "columns", "classes"), [(100, 5, 2), (20, 80, 2), (100, 5, 3), (150, 120, 5)])
def test_the_default_classifier_is_scikit_learns(rows, columns, classes):
    rng = np.random.default_rng(0)
    features, weights = rng.standard_t(2, (rows, columns)), rng.integers(1, 3, rows).astype(float)
    codes = (features[:, :classes] + rng.normal(size=(rows, classes))).argmax(axis=1)
    reference = LogisticRegression(solver="newton-cg", tol=1e-10, max_iter=1000).fit(features, codes, weights)
    new = rng.normal(size=(50, columns))
    ours = to_probabilities(with_intercept(new) @ fit_logistic(features, codes, weights))
    np.testing.assert_allclose(ours, reference.predict_proba(new), atol=1e-5)


def test_left_out_group_estimates_match_literal_refits():
    rng = np.random.default_rng(0)
    block = Block(rng.normal(size=(120, 3)).astype(np.float32), np.zeros((120, 0), np.uint8))
    groups = (block.numbers[:, 0] + rng.normal(size=120) > 0).astype(np.int16)
    model, shifts = fit_group_proxy(block, groups, 2, np.ones(120))
    features = with_splines(block, model.splines).dense()
    literal = [
        LogisticRegression(tol=1e-8)
        .fit(np.delete(features, i, 0), np.delete(groups, i))
        .predict_proba(features[[i]])[0, 1]
        for i in range(40)
    ]
    error, error_in_sample = (np.abs(model.chances(block, s)[1, :40] - literal).mean() for s in (shifts, 0.0))
    assert error < error_in_sample / 4


def test_the_additive_model_finds_a_bend_and_drops_noise():
    rng = np.random.default_rng(0)
    pool = np.column_stack([rng.lognormal(size=4000), rng.normal(size=(4000, 15))])
    truth = (rng.logistic(size=4000) < 2 * np.log(pool[:, 0])).astype(int)
    training = fp.ActiveLearner(pool, classes=[0, 1], fairness=None, labels=[*truth[:150], *[None] * 3850])._training()
    new = training.pool.take(np.arange(150, 4000))
    plain, additive = (
        -np.log(m.probabilities(new)[np.arange(3850), truth[150:]]).mean()
        for m in (training.model, fit_additive(training))
    )
    assert additive < plain - 0.03


def test_curves_are_linear_interpolation_at_any_length():
    numbers = np.random.default_rng(0).lognormal(size=(6000, 1)).astype(np.float32)
    fitted_on = Block(numbers[:500], np.zeros((500, 0), np.uint8))
    for curve in (*rank_basis(fitted_on), ramp_basis(fitted_on)[0]):
        for column in (numbers[:, 0], numbers[:10, 0]):
            np.testing.assert_allclose(curve(column), np.interp(column, curve.knots, curve.values), atol=1e-5)
