"""The solver, against SciPy's general solver, brute force and scikit-learn."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.sparse import csr_array, hstack, random_array
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import fairpick as fp
from fairpick.models.decision.thresholds import Rule, class_scores, decide
from fairpick.models.logistic import to_probabilities, with_intercept
from fairpick.targets.classification.calibration import calibrate

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice")

SLOPES = np.array([1.0, 1.0, 0.7, 0.0])
PARITY = fp.DemographicParity()


def table(rows, groups=2, shift=1.0, seed=0):
    """Columns, of which the first and the last depend on the group; the groups; and each row's chance of class 1."""
    rng = np.random.default_rng(seed)
    codes, columns = rng.integers(groups, size=rows), rng.normal(size=(rows, 4))
    columns[:, [0, 3]] += shift * (codes % 2 - 0.5)[:, None]
    return columns, codes, expit(columns @ SLOPES - 0.5)


def learner_of(columns, codes, chances, fairness=PARITY, labels=1000, **options):
    known = (np.random.default_rng(5).random(labels) < chances[:labels]).astype(int).tolist()
    options = {"classes": [0, 1], "good_outcome": 1, "labels": known + [None] * (len(codes) - labels), **options}
    names = codes if isinstance(codes, pl.DataFrame) else [None if code < 0 else f"g{code}" for code in codes]
    return fp.ActiveLearner(columns, sensitive=names, fairness=fairness, **options)


def rates(values, codes, weights=1):
    return np.array([np.average(values, weights=(codes == g) * weights) for g in range(codes.max() + 1)])


def test_equal_means_take_the_coefficients_that_slsqp_finds_for_the_stated_objective():
    columns, codes, _ = table(3000)
    numbers = columns @ SLOPES + np.random.default_rng(1).normal(size=3000)
    frame = pl.DataFrame(columns > 0, list("abcd")).cast(pl.Int8)  # flags, so that no curve can bend
    options = {"keep_directions": False, "max_columns": "all", "labels": [*numbers[:200], *[None] * 2800]}
    learner = fp.ActiveLearner(frame, sensitive=codes, regression=True, fairness=fp.MeanParity(max_gap=0.2), **options)
    model, posterior = learner.model(), learner.training_set().posterior
    design, precision = posterior.basis.design(learner.pool.encoded), np.linalg.inv(posterior.covariance)
    contrast, mode = design[codes == 1].mean(axis=0) - design[codes == 0].mean(axis=0), posterior.mode[:, 0]
    shrunk = np.ptp(model.fitted.predictor.bounds) / np.ptp(posterior.bounds)  # a last step, for sampling noise
    reached = {"type": "eq", "fun": lambda theta: shrunk * contrast @ theta - model.account.pool_gap}
    best = minimize(lambda theta: (theta - mode) @ precision @ (theta - mode), mode, constraints=reached, tol=1e-12)
    assert model.account.pool_gap <= 0.2 < model.account.plain_gap
    assert np.std(model.predict(frame) - shrunk * design @ best.x) < 0.01


def test_classes_take_the_likeliest_scorecard_of_a_grid():
    columns, codes, chances = table(20_000)
    options = {"decision": fp.Rate(0.3), "keep_directions": False, "max_columns": "all"}
    learner = learner_of(columns[:, [0, 1, 3]], codes, chances, labels=300, **options)
    model, posterior = learner.model(), learner.training_set().posterior
    design = posterior.basis.design(learner.pool.encoded)
    fitted = np.linalg.lstsq(design, model.decision_function(columns[:, [0, 1, 3]]))[0]
    trends = [own.start for own in posterior.basis.slices]
    mode, precision = posterior.mode[trends, 0], np.linalg.inv(posterior.covariance[np.ix_(trends, trends)])

    def distance(slopes):
        """From the posterior, at the scale that suits these slopes best, since decisions do not depend on it."""
        return mode @ precision @ mode - (slopes @ precision @ mode) ** 2 / (slopes @ precision @ slopes)

    def gap(slopes):
        scores = design[:, trends] @ slopes
        return np.ptp(rates(scores > np.quantile(scores, 0.7), codes))

    grid = [np.array([first, 1, last]) for first in np.linspace(0, 1.2, 13) for last in np.linspace(-1, 0, 21)]
    least = min(distance(slopes) for slopes in grid if gap(slopes) <= gap(fitted[trends]))
    assert distance(fitted[trends]) <= 1.05 * least


def test_costs_threshold_the_probability_and_a_rate_takes_the_top_rows():
    chances, weights = table(1000)[2], np.full(1000, 1 / 1000)
    scores = class_scores(np.log(chances / (1 - chances))[:, None])
    assert not Rule.least_cost(np.array([1.0, 5])).shift(scores, weights).any()
    chosen = decide(scores + Rule.at_rate(0.1, 0, 2).shift(scores, weights)[:, None])
    assert (chosen == (chances > np.quantile(chances, 0.1))).all()


def test_a_rate_below_the_top_tie_selects_that_tie():
    scores, weights = class_scores(np.repeat([-3.0, -2.0, -1.0], [50, 20, 30])[:, None]), np.full(100, 0.01)
    assert decide(scores + Rule.at_rate(0.1, 1, 2).shift(scores, weights)[:, None]).sum() == 30


def test_each_class_gets_half_its_expected_share():
    theta = np.array([[0, 0.5, 0, 1], [0, 0, 0.5, 1], [0, 0, 0, 1], [0, 0, 0, 0]])
    scores = table(2000)[0] @ theta + [2, -1, -1.5, 0]
    expected = to_probabilities(scores).mean(axis=0)
    shift = Rule.fewest_errors(expected).shift(scores.T, np.full(2000, 1 / 2000))
    shares = np.bincount((scores + shift).argmax(axis=1)) / 2000
    assert (shift > 0).tolist() == [False, True, True, False]
    assert (shares >= expected / 2).all()
    assert shares[1:3] == pytest.approx(expected[1:3] / 2, abs=0.002)


@pytest.mark.parametrize("rule", [None, fp.Rate(0.2), fp.Costs({1: 3})], ids=str)
@pytest.mark.parametrize("limit", [{"max_gap": 0.05}, {"min_ratio": 0.8}], ids=str)
def test_parity_holds_on_new_rows(rule, limit):
    new, new_codes, _ = table(60_000, seed=1)
    model = learner_of(*table(6000), fp.DemographicParity(**limit), decision=rule).model()
    low, high = np.sort(rates(model.predict(new), new_codes))
    assert limit.get("min_ratio", 1) * high - low <= limit.get("max_gap", 0)
    assert "cannot be assured" not in str(model.account)
    assert not model.fitted.predictor.scorecard.pairs


@pytest.mark.parametrize(("groups", "rows", "shift"), [(2, 8000, 0.02), (24, 24_000, 0), (200, 10_000, 0)])
def test_gaps_that_are_small_or_noise_leave_the_model_as_it_is(groups, rows, shift):
    columns, codes, chances = table(rows, groups, shift)
    fair, plain = (learner_of(columns, codes, chances, target).model() for target in (PARITY, None))
    assert fair.decision_function(columns) == pytest.approx(plain.decision_function(columns))


def test_many_small_groups_are_helped_and_ungrouped_rows_are_ignored():
    (columns, codes, chances), (new, new_codes, new_chances) = table(8000, 100), table(40_000, 100, seed=1)
    codes[::7] = -1
    model = learner_of(columns, codes, chances).model()
    assert np.ptp(rates(model.predict(new), new_codes % 2)) < np.ptp(rates(new @ SLOPES > 0.5, new_codes % 2)) / 2
    as_two = learner_of(columns, np.where(codes < 0, -1, codes % 2), chances).model()
    mine, theirs = (np.where(each.predict(new), new_chances, 1 - new_chances).mean() for each in (model, as_two))
    assert mine > theirs - 0.005


def test_a_tiny_group_does_not_drive_the_model():
    columns, codes, chances = table(4000, shift=0)
    codes[np.argsort(chances)[:30]] = 2
    assert learner_of(columns, codes, chances).model().account.accuracy_cost < 0.005


def test_equalized_odds_among_three_classes():
    columns, codes, _ = table(6000)
    scores = columns @ np.column_stack([SLOPES, -SLOPES, SLOPES[[3, 1, 3, 0]]])
    truth = (scores + np.random.default_rng(2).gumbel(size=scores.shape)).argmax(axis=1)
    model = fp.ActiveLearner(
        columns, sensitive=codes, classes=range(3), fairness=fp.EqualizedOdds(), labels=truth
    ).model()
    decisions = model.predict(columns)
    assert max(np.ptp(rates(decisions == k, codes, truth == true)) for k in range(3) for true in range(3)) <= 0.05


def test_targets_that_conflict_are_named():
    first, second, third = np.random.default_rng(0).integers(2, size=(3, 4000))
    frame = pl.DataFrame({"a": first, "b": second, "sex": first, "age": second, "region": third})
    targets = [fp.DemographicParity(over=name) for name in ("sex", "region", "age")]
    options = {"sensitive": ["sex", "region", "age"], "use": ["a", "b"], "person": False, "classes": [0, 1]}
    labels = (np.random.default_rng(1).random(4000) < expit(2.2 * first + 2 * second - 2)).astype(int)
    with pytest.raises(fp.TargetUnreachableError, match=r"Together, the targets \(.* by sex, .* by age, ") as refusal:
        fp.ActiveLearner(frame, fairness=targets, labels=labels, **options).model()
    assert "region" not in str(refusal.value)


@pytest.mark.parametrize("rule", [None, fp.Rate(0.5), fp.Costs({})], ids=str)
def test_a_target_that_only_a_constant_meets_is_refused(rule):
    codes = table(3000)[1]
    with pytest.raises(fp.TargetUnreachableError, match=r"The target \(demographic parity"):
        learner_of(pl.DataFrame({"a": codes}), codes, expit(4 * codes - 2), decision=rule, use=["a"]).model()


def test_an_effect_is_reversed_only_if_nothing_useful_meets_the_target_otherwise_and_then_only_one():
    rng = np.random.default_rng(0)
    codes = rng.integers(2, size=6000)
    frame = pl.DataFrame(
        {name: rng.normal(size=6000) + apart * codes for name, apart in {"a": 1, "b": 2, "c": 1}.items()}
    )
    chances = expit(frame.to_numpy() @ [1.5, 0.3, 1.5] - 1.8)
    learner = learner_of(frame, codes, chances, labels=3000, decision=fp.Rate(0.4))
    assert learner.model().account.reversed_effects == ("b",)
    assert learner.model().account.pool_gap <= 0.05
    assert learner.audit().words.tone != "good"
    learner.keep_directions = True
    with pytest.raises(fp.TargetUnreachableError, match="keep_directions"):
        learner.model()


def test_wide_sparse_rows():
    def widened(columns):
        return hstack([csr_array(columns), random_array((len(columns), 6000), density=0.002, rng=0)], format="csr")

    (columns, codes, chances), (new, new_codes, _) = table(4000), table(10_000, seed=1)
    model = learner_of(widened(columns), codes, chances, labels=300).model()
    assert np.ptp(rates(model.predict(widened(new)), new_codes)) <= 0.05 < model.account.plain_gap


def test_calibration_is_logistic_regression_on_soft_labels():
    columns, _, chances = table(500)
    scores, chances = 30 * columns[:, :1] + 7, np.vstack([1 - chances, chances])
    reference = LogisticRegression(C=1e9, tol=1e-10).fit(
        np.tile(scores, (2, 1)), np.repeat([0, 1], 500), chances.ravel()
    )
    found = to_probabilities(with_intercept(scores) @ calibrate(scores, chances, np.full(500, 1 / 500)))
    assert found == pytest.approx(reference.predict_proba(scores), abs=1e-4)
    assert calibrate(-scores, chances, np.full(500, 1 / 500))[0, 0] > 0
