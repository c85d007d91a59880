"""The default model, against scikit-learn, SciPy and literal refits."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import optimize, sparse
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import roc_auc_score

from fairpick.data.pool import Pool
from fairpick.models.gam.basis import Basis
from fairpick.models.gam.bayes import Knowledge, fit, fit_proxy
from fairpick.models.gam.laplace import Likelihood, Prior, find_mode
from fairpick.models.gam.projection import Family, Inequalities
from fairpick.models.logistic import to_probabilities

N = 2000
rng = np.random.default_rng(0)
a, b, c = rng.normal(size=(3, N))
kind = rng.choice(["x", "y", "z"], N)
TABLE = pl.DataFrame({"a": 50 + 10 * a, "b": np.exp(b), "c": c, "kind": kind})
POOL = Pool.from_table(TABLE)
ROWS = POOL.encoded
BASIS = Basis.fit(POOL.encoder, ROWS)
SIGNAL = a - 0.7 * b + (kind == "x")
NUMBER = SIGNAL + rng.normal(size=N)
CROSSED = a + 3 * a * (kind == "x") - 2 * a * (kind == "y") + b + 0.5 * rng.normal(size=N)
BINARY = (SIGNAL + rng.logistic(size=N) > 0).astype(int)
THREE = (np.c_[SIGNAL, c, -a] + rng.gumbel(size=(N, 3))).argmax(axis=1)
TASKS = pytest.mark.parametrize(("y", "k"), [(NUMBER, 0), (BINARY, 2), (THREE, 3)], ids=["number", "two", "three"])


def fitted(y, k, n=200, **options):
    return fit(BASIS, ROWS[:n], y[:n], k, **options)


def scores(posterior, rows=ROWS):
    return posterior.scorecard.scores(rows)


@pytest.mark.parametrize(("y", "k"), [(BINARY, 2), (THREE, 3)])
def test_the_mode_is_scikit_learns(y, k):
    design, targets, weights = np.c_[a, b, c], np.eye(k)[y][:, int(k == 2) :], np.abs(c) + 0.1
    zero = np.zeros((3, targets.shape[1]))
    mode = find_mode(design, Likelihood(targets, weights), Prior(zero, 5 * np.eye(2), np.full(1, 5)), zero, None, 1e-12)
    reference = LogisticRegression(C=0.2, fit_intercept=False, tol=1e-10).fit(design, y, weights)
    assert mode == pytest.approx(reference.coef_.T, abs=1e-5)


def test_points_and_design_agree_with_the_scores():
    posterior = fitted(CROSSED, 0)
    card, expected = posterior.scorecard, scores(posterior)
    assert sum(part(ROWS) for part in (*card.terms, *card.pairs)) + card.intercept == pytest.approx(expected)
    assert posterior.basis.design(ROWS) @ posterior.mean == pytest.approx(expected)


def test_no_knot_is_an_extreme_value():
    pool = Pool.from_table(pl.DataFrame({"pay": np.append(np.exp(b[:200]), 987.6)}))
    assert Basis.fit(pool.encoder, pool.encoded).terms[0].knots[-1] < np.exp(b[:200]).max()


def test_pairs_are_found_only_where_they_are():
    assert [{p.first.name, p.second.name} for p in fitted(CROSSED, 0).basis.pairs] == [{"a", "kind"}]
    assert sum(bool(fit(BASIS, ROWS[i::10], NUMBER[i::10], 0).basis.pairs) for i in range(10)) <= 1


@pytest.mark.parametrize(("y", "k"), [(NUMBER, 0), (BINARY, 2)])
@pytest.mark.parametrize("known", ["nothing", "proxy", "directions"])
def test_left_out_scores_match_literal_refits(y, k, known):
    knowledge = {
        "nothing": None,
        "proxy": Knowledge(fit_proxy(BASIS, ROWS, (a + c > 0).astype(int), k)),
        "directions": Knowledge(directions={"a": 1, "c": 1}),
    }[known]
    posterior = fitted(y, k, 60, knowledge=knowledge)
    literal = np.vstack([scores(posterior.refit(np.arange(60) != i), ROWS[i : i + 1]) for i in range(60)])
    assert np.abs(posterior.left_out() - literal).mean() < 0.25 * np.abs(scores(posterior, ROWS[:60]) - literal).mean()


def test_the_variance_covers_the_true_mean():
    posteriors = [fit(BASIS, ROWS[i::20], NUMBER[i::20], 0) for i in range(20)]
    covered = [(scores(p)[:, 0] - SIGNAL) ** 2 < 1.96**2 * p.moments(ROWS)[1] for p in posteriors]
    assert 0.88 < np.mean(covered) < 0.995


@TASKS
def test_weights_count_as_rows(y, k):
    weights = np.append(np.ones(150), np.zeros(50))
    assert scores(fitted(y, k, weights=weights)) == pytest.approx(scores(fitted(y, k, 150)), abs=0.02)
    twice = fit(BASIS, ROWS[np.arange(200) % 100], np.tile(y[:100], 2), k)
    assert scores(fitted(y, k, 100, weights=np.full(100, 2.0))) == pytest.approx(scores(twice), abs=0.02)


@pytest.mark.parametrize(
    ("y", "k"), [([1.0, 3.0], 0), ([0.0, 0.0], 0), ([7, 7, 7], 0), ([0, 1], 2), ([1, 1], 2), ([3, 40, 3], 100)]
)
def test_the_fewest_labels_give_a_sane_model(y, k):
    posterior = fitted(np.array(y), k, len(y), knowledge=Knowledge(directions={"a": 1}))
    assert np.isfinite(posterior.left_out()).all()
    assert np.isfinite(posterior.moments(ROWS)[1]).all()
    if k:
        assert to_probabilities(scores(posterior)).min() > 0
        assert to_probabilities(scores(posterior)).mean(axis=0).argmax() in y
    else:
        assert np.median(scores(posterior)) == pytest.approx(np.mean(y), abs=1)


def test_wild_labels_are_left_out_and_long_tails_are_not():
    wild = NUMBER.copy()
    wild[:3] = 1e4, -999, 300
    posterior = fitted(wild, 0)
    assert np.flatnonzero(posterior.labelled.is_wild).tolist() == [0, 1, 2]
    assert np.abs(scores(posterior) - scores(fitted(NUMBER, 0))).mean() < 0.1
    claims = np.where(c > 1.2, np.exp(0.7 * NUMBER), 0)
    posterior = fitted(claims, 0, N)
    assert scores(posterior).clip(*posterior.bounds).mean() == pytest.approx(claims.mean(), rel=0.05)
    assert fitted(claims, 0).bounds[0] == 0


@pytest.mark.parametrize("n", [200, 1000])
def test_wide_sparse_rows_do_as_well_as_scikit_learn(n):
    generator = np.random.default_rng(1)
    words = (generator.pareto(0.4, (N, 12)) * 5).astype(np.int64) % 20_000
    matrix = sparse.csr_array((np.ones(words.size), (np.repeat(np.arange(N), 12), words.ravel())))
    y = (matrix @ generator.normal(size=matrix.shape[1]) + generator.logistic(size=N) > 0).astype(int)
    pool = Pool.from_table(matrix)
    rows = pool.encoded
    posterior = fit(Basis.fit(pool.encoder, rows), rows[:n], y[:n], 2)
    reference = LogisticRegression().fit(rows.sparse[:n], y[:n]).decision_function(rows.sparse[n:])
    assert roc_auc_score(y[n:], scores(posterior, rows[n:])) > roc_auc_score(y[n:], reference) - 0.01
    assert (posterior.moments(rows[:50])[1] > 0).all()


def test_the_projection_is_that_of_a_general_solver():
    generator = np.random.default_rng(2)
    root, rows, mean = generator.normal(size=(6, 6)), generator.normal(size=(5, 6)), generator.normal(size=(6, 1))
    rows, zero = np.vstack([rows, rows[0] + rows[1], rows[2]]), generator.normal(size=(1, 6))
    found, binds = Family(mean, root, Inequalities.of(rows, np.ones(1), 0)).given(zero).projection
    constraints = [{"type": "ineq", "fun": rows.__matmul__}, {"type": "eq", "fun": zero.__matmul__}]
    distance = lambda theta: np.sum(np.linalg.solve(root, theta - mean[:, 0]) ** 2)  # noqa: E731
    assert binds.any()
    assert found[:, 0] == pytest.approx(
        optimize.minimize(distance, 0 * mean[:, 0], constraints=constraints, tol=1e-14).x, abs=1e-5
    )


@pytest.mark.parametrize(("y", "k"), [(CROSSED, 0), (BINARY, 2), (THREE, 3)])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_direction_holds_for_every_row(y, k, sign):
    posterior = fitted(y, k, 400, knowledge=Knowledge(directions={"a": sign, "b": 1 if k == 0 else -1}, good=0))

    def outcome(shift):
        found = scores(posterior, replace(ROWS, numbers=ROWS.numbers + np.float32([shift, 0, 0])))
        return to_probabilities(found)[:, 0] if k else found

    assert (sign * (outcome(0.3) - outcome(0))).min() > -1e-7
    assert ("a" in posterior.contradicted) == (sign == (1 if k == 2 else -1))


@TASKS
def test_a_proxy_helps_and_a_shuffled_one_does_little_harm(y, k):
    best = scores(fitted(y, k, N))

    def error(proxy, n):
        knowledge = Knowledge(None if proxy is None else fit_proxy(BASIS, ROWS, proxy, k))
        found = [fit(BASIS, ROWS[i::10][:n], y[i::10][:n], k, knowledge=knowledge) for i in range(10)]
        return np.mean([(scores(posterior) - best).std() for posterior in found])

    assert error(np.where(np.arange(N) % 3, y, 0), 30) < 0.85 * error(None, 30)
    assert error(np.where(c > 1, 0, y), 200) < 1.15 * error(None, 200)  # labels correct a gross bias
    assert error(np.roll(y, 7), 150) < 1.15 * error(None, 150)


def test_a_persons_rows_are_left_out_together():
    rows = np.arange(80) // 2
    posterior = fit(BASIS, ROWS[rows], BINARY[rows], 2)
    others = rows % 10 != 0
    literal = scores(fit(BASIS, ROWS[rows[others]], BINARY[rows[others]], 2), ROWS[rows[~others]])
    assert posterior.left_out(rows)[~others] == pytest.approx(literal)
    assert (posterior.left_out(np.zeros(80)) == 0).all()


def test_a_wide_table_does_as_well_as_ridge_and_keeps_a_direction():
    x = np.random.default_rng(4).normal(size=(700, 450))
    x[:, :60] += a[:700, None]
    pool = Pool.from_table(x)
    rows, y, name = pool.encoded, a[:700] + c[:700] / 2, pool.encoder.columns[0]
    basis = Basis.fit(pool.encoder, rows, [name])
    posterior = fit(basis, rows[:100], y[:100], 0, knowledge=Knowledge(directions={name: -1}))
    plain = fit(Basis.fit(pool.encoder, rows), rows[:100], y[:100], 0)
    reference = RidgeCV(np.logspace(0, 4, 20)).fit(rows[:100].dense(), y[:100]).predict(rows[100:].dense())
    assert np.std(scores(plain, rows[100:])[:, 0] - y[100:]) < 1.05 * np.std(reference - y[100:])
    assert posterior.basis.design(rows) @ posterior.mean == pytest.approx(scores(posterior, rows))
    assert len(posterior.scorecard.columns) == 450
    assert (np.diff(posterior.scorecard.terms[0].values[:, 0]) < 1e-9).all()
