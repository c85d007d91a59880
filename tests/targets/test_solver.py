"""The solver, against brute force, SciPy, scikit-learn and literal refits."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.sparse import csr_array, hstack, random_array
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from fairpick.errors import TargetUnreachableError
from fairpick.models.logistic import to_probabilities, with_intercept
from fairpick.models.rules import Rule, class_scores, decide
from fairpick.targets._group.calibration import calibrate
from fairpick.targets._group.constraints import Constraint
from fairpick.targets._group.effects import Effects
from fairpick.targets._group.factored import Factored
from fairpick.targets._group.imputation import impute
from fairpick.targets._group.problem import Problem, left_out
from fairpick.targets._group.qp import elastic_qp
from fairpick.targets._group.refit import refit

THETA = np.array([[-0.5], [1.0], [1.0], [0.7], [0.0]])
PLAIN = Rule.least_cost(np.ones(2))


def table(rows, groups=2, shift=1.0, seed=0):
    """The first and the last column depend on the group."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(groups, size=rows)
    design = np.column_stack([np.ones(rows), rng.normal(size=(rows, 4))])
    design[:, [1, 4]] += shift * (codes % 2 - 0.5)[:, None]
    return design, codes


def problem_of(design, theta=THETA, **options):
    rows = design.shape[0]
    return Problem(design, np.full(rows, 1 / rows), theta, np.arange(len(theta)) - 1, **options)


def parity(codes, name="parity", **options):
    return Constraint(name, codes, np.bincount(codes[codes >= 0]), **options)


def solve(problem, constraints=(), rule=PLAIN):
    return refit(problem, to_probabilities(problem.scores(as_new=True)).T, rule, constraints)


def predict(found, design, offset=0.0):
    return decide(class_scores(design @ found.coefficients + offset) + found.bias[:, None])


def rates(values, codes, weights=None):
    return np.array(
        [np.average(values, weights=(codes == g) * (1 if weights is None else weights)) for g in range(codes.max() + 1)]
    )


def test_the_quadratic_program_agrees_with_slsqp():
    rng = np.random.default_rng(0)
    root, gradient, rows = rng.normal(size=(9, 5)), 3 * rng.normal(size=5), rng.normal(size=(8, 5))
    hessian, levels, bounds, prices = root.T @ root, np.tile([1.0, -1], 4)[:, None], -rng.random(8), rng.random(8) + 0.2
    reference = minimize(
        lambda v: v[:5] @ hessian @ v[:5] / 2 - gradient @ v[:5] + prices @ v[6:],
        np.ones(14),
        bounds=[(None, None)] * 6 + [(0, None)] * 8,
        constraints={"type": "ineq", "fun": lambda v: bounds + v[6:] - rows @ v[:5] - levels @ v[5:6]},
        tol=1e-12,
    )
    x, multipliers = elastic_qp(np.linalg.inv(hessian), gradient, rows, levels, bounds, prices)
    assert x == pytest.approx(reference.x[:5], abs=1e-5)
    assert hessian @ x + multipliers @ rows == pytest.approx(gradient, abs=1e-6)


def test_leaving_a_row_out_agrees_with_refitting():
    (design, codes), weights = table(40), np.linspace(0.5, 2, 40)

    def fitted(w):
        return design @ np.linalg.lstsq(design * w[:, None] ** 0.5, codes * w**0.5)[0]

    changes = [(fitted(weights * (np.arange(40) != i)) - fitted(weights))[i] for i in range(40)]
    inverse = np.linalg.inv(design.T * weights @ design)
    assert left_out(Factored.of(design), inverse, weights, codes - fitted(weights)) == pytest.approx(changes)


def test_costs_threshold_the_probability_and_a_rate_takes_the_top_rows():
    design, _ = table(1000)
    chances = expit(design @ THETA[:, 0])
    by_cost = solve(problem_of(design), rule=Rule.least_cost(np.array([1.0, 5])))
    assert (predict(by_cost, design) == (chances > 1 / 6)).all()
    by_rate = solve(problem_of(design), rule=Rule.at_rate(0.1, 0, 2))
    assert (predict(by_rate, design) == (chances > np.quantile(chances, 0.1))).all()


def test_each_class_gets_half_its_expected_share():
    design, _ = table(2000)
    theta = np.array([[2, -1, -1.5, 0.0], [0, 0.5, 0, 1], [0, 0, 0.5, 1], [0, 0, 0, 1], [0, 0, 0, 0]])
    expected = to_probabilities(design @ theta).mean(axis=0)
    found = solve(problem_of(design, theta), rule=Rule.fewest_errors(expected))
    shares = np.bincount(predict(found, design)) / 2000
    assert found.bound_acted.tolist() == [False, True, True, False]
    assert (shares >= expected / 2).all()
    assert shares[1:3] == pytest.approx(expected[1:3] / 2, abs=0.002)


@pytest.mark.parametrize("rule", [PLAIN, Rule.at_rate(0.2, 1, 2), Rule.least_cost(np.array([1.0, 3]))])
@pytest.mark.parametrize("limit", [{"max_gap": 0.05}, {"min_ratio": 0.8}])
def test_parity_holds_on_new_rows(rule, limit):
    (design, codes), (new, new_codes) = table(6000), table(60_000, seed=1)
    found = solve(problem_of(design), [wanted := parity(codes, **limit)], rule)
    low, high = np.sort(rates(predict(found, new), new_codes))
    assert wanted.min_ratio * high - low <= wanted.max_gap
    assert (predict(found, design) == found.decisions).all()
    assert found.estimates[wanted].is_assured


def test_with_known_groups_it_matches_the_best_pair_of_thresholds():
    design, codes = table(4000)
    chances = expit(design @ THETA[:, 0])
    found = solve(problem_of(np.column_stack([design, codes]), np.vstack([THETA, 0])), [parity(codes, max_gap=0.05)])
    gap = np.ptp(rates(found.decisions, codes))

    def loss(rate):
        cuts = np.array([np.quantile(chances[codes == g], 1 - rate - g * gap) for g in (0, 1)])
        return np.where(chances > cuts[codes], 1 - chances, chances).mean()

    assert found.loss < min(map(loss, np.linspace(0.2, 0.6, 81))) + 0.002


@pytest.mark.parametrize(("groups", "rows", "shift"), [(2, 8000, 0.02), (24, 24_000, 0), (200, 10_000, 0)])
def test_gaps_that_are_small_or_noise_leave_the_model_as_it_is(groups, rows, shift):
    design, codes = table(rows, groups, shift)
    found = solve(problem_of(design), [parity(codes, max_gap=0.05)])
    assert found.coefficients is THETA
    assert not found.bias.any()


def test_many_small_groups_are_helped_and_ungrouped_rows_are_ignored():
    (design, codes), (new, new_codes) = table(8000, 100), table(40_000, 100, seed=1)
    codes[::7] = -1
    found = solve(problem_of(design), [parity(codes, max_gap=0.05)])
    assert np.ptp(rates(predict(found, new), new_codes % 2)) < np.ptp(rates(new @ THETA[:, 0] > 0, new_codes % 2)) / 2
    assert found.loss < found.plain_loss + 0.04


def test_a_tiny_group_does_not_drive_the_model():
    design, codes = table(4000, shift=0)
    codes[np.argsort(design @ THETA[:, 0])[:30]] = 2
    found = solve(problem_of(design), [parity(codes, max_gap=0.05)])
    assert found.loss < found.plain_loss + 0.005


def test_copies_of_people_give_no_assurance():
    design, codes = (np.repeat(part, 30, axis=0) for part in table(200))
    rows = parity(codes, max_gap=0.05)
    people = replace(rows, sizes=rows.sizes / 30)
    assert not solve(problem_of(design), [people]).estimates[people].is_assured


def test_two_targets_over_their_own_groups():
    design, codes = table(12_000)
    others = (design[:, 2] + np.random.default_rng(1).normal(size=len(design)) > 0).astype(int)
    chances = expit(design @ THETA[:, 0])
    wanted = [parity(codes, max_gap=0.05), parity(others, "opportunity", max_gap=0.05, among=chances)]
    decisions = predict(solve(problem_of(design), wanted), design)
    assert np.ptp(rates(decisions, codes)) <= 0.05
    assert np.ptp(rates(decisions, others, chances)) <= 0.05


def test_equalized_odds_among_three_classes():
    design, codes = table(6000)
    theta = np.column_stack([THETA, -THETA, THETA[[0, 4, 2, 4, 1]]])
    chances = to_probabilities(design @ theta).T
    wanted = [parity(codes, of=k, among=among, max_gap=0.05) for k in range(3) for among in chances]
    decisions = predict(solve(problem_of(design, theta), wanted, Rule.fewest_errors(chances.mean(axis=1))), design)
    assert max(np.ptp(rates(decisions == k, codes, among)) for k in range(3) for among in chances) <= 0.05


def test_targets_that_conflict_are_named():
    rng = np.random.default_rng(0)
    first, second, third = rng.integers(2, size=(3, 4000))
    problem = problem_of(np.column_stack([np.ones(4000), first, second]), np.array([[-2.0], [2.2], [2.0]]))
    wanted = [parity(codes, name, max_gap=0.05) for name, codes in (("sex", first), ("region", third), ("age", second))]
    with pytest.raises(TargetUnreachableError, match=r"Together, the targets \(sex; age\)"):
        solve(problem, wanted)


@pytest.mark.parametrize("rule", [PLAIN, Rule.at_rate(0.5, 1, 2), Rule.fewest_errors(np.full(2, 0.5))])
def test_a_target_that_only_a_constant_meets_is_refused(rule):
    _, codes = table(3000)
    problem = problem_of(np.column_stack([np.ones(3000), codes]), np.array([[-2.0], [4]]))
    with pytest.raises(TargetUnreachableError, match=r"The target \(parity\)"):
        solve(problem, [parity(codes, max_gap=0.05)], rule)


def test_reversed_effects_are_named_or_prevented():
    design, codes = table(6000)
    design[:, 4] += 2 * codes - 1
    theta, covariance, wanted = THETA + 0.15 * np.eye(5)[:, 4:], np.eye(5) / 400, [parity(codes, max_gap=0.02)]
    problem = problem_of(design, theta)
    effects = Effects.of(problem, theta, covariance)
    assert effects.reversed(solve(problem, wanted).coefficients) == {3: True}
    kept = replace(problem, monotone=effects.contrasts)
    for bound in (kept, replace(problem, monotone=np.eye(5)[1:, :, None])):
        found = solve(bound, wanted)
        assert found.coefficients[1:].min() > -1e-8
        assert effects.reversed(found.coefficients) == {}
        assert np.ptp(rates(found.decisions, codes)) <= 0.02


def test_a_forest_that_knows_its_rows_by_heart_is_adjusted():
    (design, codes), (new, new_codes) = table(3000), table(20_000, seed=1)
    labels = np.random.default_rng(2).random(3000) < expit(design @ THETA[:, 0])
    forest = RandomForestClassifier(80, oob_score=True, random_state=0).fit(design[:600], labels[:600])

    def logits(chances):
        return np.log((chances[:, 1:] + 0.02) / (chances[:, :1] + 0.02))

    offset = logits(forest.predict_proba(design))
    as_new = np.vstack([logits(forest.oob_decision_function_), offset[600:]])
    problem = problem_of(design, THETA / 1000, offset=offset, offset_as_new=as_new)
    found = solve(problem, [parity(codes, max_gap=0.05)], Rule.at_rate(0.3, 1, 2))
    decisions = predict(found, new, logits(forest.predict_proba(new)))
    assert np.ptp(rates(decisions, new_codes)) <= 0.05
    assert decisions.mean() == pytest.approx(0.3, abs=0.02)


def test_wide_sparse_rows():
    design, codes = table(4000)
    wide = hstack([csr_array(design), random_array((4000, 6000), density=0.002, rng=0)], format="csr")
    found = solve(problem_of(wide, np.pad(THETA, ((0, 6000), (0, 0)))), [parity(codes, max_gap=0.05)])
    new, new_codes = table(40_000, seed=1)
    assert np.ptp(rates(predict(replace(found, coefficients=found.coefficients[:5]), new), new_codes)) <= 0.05
    labels = (design @ THETA[:, 0] > 0).astype(int)
    assert np.mean(impute(wide[:200], codes[:200], labels[:200], 2, wide, codes).argmax(axis=0) == labels) > 0.9


def test_calibration_is_logistic_regression_on_soft_labels():
    design, _ = table(500)
    scores, chances = 30 * design[:, 1:2] + 7, to_probabilities(design @ THETA).T
    reference = LogisticRegression(C=1e9, tol=1e-10).fit(
        np.tile(scores, (2, 1)), np.repeat([0, 1], 500), chances.ravel()
    )
    found = to_probabilities(with_intercept(scores) @ calibrate(scores, chances, np.full(500, 1 / 500)))
    assert found == pytest.approx(reference.predict_proba(scores), abs=1e-4)
    assert calibrate(-scores, chances, np.full(500, 1 / 500))[0, 0] > 0
