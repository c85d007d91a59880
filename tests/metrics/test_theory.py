import numpy as np
import pytest

from fairpick import FairpickError, metrics

LINE = {"radius": 1, "tolerance": 0.5, "half_width": 5}


@pytest.mark.parametrize(("slope", "radius"), [(2, 1), (-2, 1), (0.4, 1), (0, 1), (0.3, 7), (1, 30)])
def test_equation_13_matches_monte_carlo(slope, radius):
    gaps = np.abs(np.diff(np.random.default_rng(0).uniform(-5, 5, (400_000, 2))))
    simulated = np.mean((gaps <= radius) & (abs(slope) * gaps > 0.5))
    assert metrics.uniform_unfair_share(slope, **LINE | {"radius": radius}) == pytest.approx(simulated, abs=0.002)


def test_the_passive_bound_holds_in_simulation_and_is_quadratic():
    """Lines of slope up to 0.6 on [−1, 1] have complexity 0.6. The steepest that is fair on the pairs is the worst."""
    rng, options = np.random.default_rng(0), {"risk": 0.05, "complexity": 0.6, "sharpness": 2}
    pairs = metrics.passive_pair_bound(0.1, **options)

    def failures(n_pairs):
        widest = np.array([np.abs(np.diff(rng.uniform(-1, 1, (n_pairs, 2)))).max() for _ in range(40)])
        slopes = np.minimum(0.01 / widest, 0.6)
        return np.mean([metrics.uniform_unfair_share(w, radius=2, tolerance=0.01, half_width=1) > 0.1 for w in slopes])

    assert failures(pairs) <= 0.05 < failures(5)
    assert metrics.passive_pair_bound(0.05, **options) == pytest.approx(4 * pairs, rel=1e-3)


def test_without_complexity_the_passive_bound_is_hoeffdings():
    pairs = metrics.passive_pair_bound(0.05, risk=0.1, complexity=0, sharpness=1)
    shortfalls = 0.5 - np.random.default_rng(0).binomial(pairs, 0.5, 100_000) / pairs
    assert 0.01 < np.mean(shortfalls > 0.05) <= 0.1


def test_each_active_round_halves_the_contested_share():
    """On a line, ξ is 1, and each contested pair caps the slope at tolerance / its distance."""
    rng, options = np.random.default_rng(0), {"risk": 0.05, "complexity": 0, "tolerance": 0.5}
    total, rounds = metrics.active_label_bound(0.001, coefficient=1, **options), 10
    assert total == rounds * metrics.active_round_labels(1, **options | {"risk": 0.05 / rounds})

    def final_share(n_pairs):
        shortest = 1e-6  # the contested pairs are those from this distance up to the radius
        for _ in range(rounds):
            gaps = rng.uniform(shortest, 1, 3 * n_pairs)
            shortest = gaps[rng.random(len(gaps)) < 1 - gaps / 10][:n_pairs].max(initial=shortest)
        return metrics.uniform_unfair_share(0.5 / shortest, **LINE)

    assert np.mean([final_share(total // rounds) > 0.001 for _ in range(200)]) <= 0.05
    assert metrics.active_label_bound(1e-6, coefficient=1, **options) < 2.5 * total
    assert metrics.active_round_labels(20, **options) == pytest.approx(
        4 * metrics.active_round_labels(10, **options), 0.01
    )


def test_the_coefficient_is_1_on_a_line_and_larger_in_a_plane():
    rng, options = np.random.default_rng(0), {"radius": 1, "tolerance": 0.5}
    line = rng.uniform(-5, 5, 300)
    assert metrics.counter_coefficient(line, np.linspace(0, 4, 30)[:, None] * line, **options) == 1
    assert metrics.counter_coefficient(line, [0 * line], **options) == 0

    plane = rng.uniform(-2, 2, (100, 2))
    models = rng.normal(size=(40, 2)) * 0.5 @ plane.T
    close = np.linalg.norm(plane[:, None] - plane, axis=2) <= 1
    unfair = close & (np.abs(models[:, :, None] - models[:, None]) > 0.5)
    shares = unfair.mean(axis=(1, 2))
    literal = max(unfair[shares <= r].any(axis=0).mean() / r for r in shares[shares > 0])
    assert metrics.counter_coefficient(plane, models, **options) == pytest.approx(literal)
    assert literal > 1.5


def test_the_first_definition_implies_the_second_but_not_the_reverse():
    """Theorem 3.3, where the second definition's radius is 2β in the first's distance."""
    x = np.random.default_rng(0).uniform(-5, 5, (400, 1))
    first = {"tolerance": 0.25, "distance": "unscaled"}
    wavy = 2 * np.sin(2 * x)
    second = metrics.unfair_share(x, wavy, radius=0.5, tolerance=0.75, distance="unscaled")
    assert 0 < second <= metrics.lipschitz_unfair_share(x, wavy, **first)
    step = 100 * np.sign(x)
    assert metrics.lipschitz_unfair_share(x, step, **first) > 10 * metrics.unfair_share(x, step, radius=0.5, **first)


def test_impossible_numbers_are_refused():
    with pytest.raises(FairpickError, match="max_share"):
        metrics.passive_pair_bound(0, risk=0.05, complexity=1, sharpness=1)
    with pytest.raises(FairpickError, match="risk"):
        metrics.active_round_labels(1, risk=2, complexity=1, tolerance=1)
