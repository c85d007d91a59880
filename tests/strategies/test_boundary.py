import numpy as np
import polars as pl
from loans import loans

import fairpick as fp
from fairpick.strategies._boundary.herding import herd
from fairpick.strategies._boundary.laplace import greedy_variance_reduction, information, posterior_covariance


def test_herding_covers_each_cluster_by_its_size():
    rng = np.random.default_rng(0)
    cluster = np.repeat([0, 1, 2], [150, 100, 50])
    points = rng.permutation(np.column_stack([10 * np.eye(3)[cluster] + rng.normal(size=(300, 3)), cluster]))
    picked = herd(points[:, :3], points[:, :3], points[:0, :3], 12)
    assert np.bincount(points[picked, 3].astype(int)).tolist() == [6, 4, 2]


def test_the_greedy_variance_rule_matches_inverting_for_every_candidate():
    rng = np.random.default_rng(0)
    design, stakes, even = rng.normal(size=(30, 4)), rng.normal(size=(6, 4)), np.full((30, 2), 0.5)
    covariance = posterior_covariance(rng.normal(size=(30, 4)), even)
    taught = information(even) / np.sqrt(1 + np.pi / 8 * np.diag(design @ covariance @ design.T))
    precision, expected = np.linalg.inv(covariance), []
    for _ in range(5):
        options = {i: precision + taught[i] * np.outer(design[i], design[i]) for i in range(30) if i not in expected}
        expected.append(min(options, key=lambda i: np.trace(stakes @ np.linalg.inv(options[i]) @ stakes.T)))
        precision = options[expected[-1]]
    assert greedy_variance_reduction(design, even, covariance, stakes, 5).tolist() == expected


def test_auto_beats_random_on_adult():
    design = {"budget": 100, "trials": 4, "max_pool_rows": 3000, "n_jobs": 1}
    found = fp.simulate(
        fp.datasets.load_adult(), fairness=fp.DemographicParity(), strategies=["auto", "random"], **design
    )
    assert found.difference("accuracy", "auto", "random").mean > 0.003


def test_a_target_on_error_rates_sends_labels_to_the_group_whose_rate_is_least_known():
    table = loans(6000)
    table = table.filter((table["group"] == "a") | (pl.int_range(6000) < 600))
    shares = []
    for fairness in (None, fp.EqualOpportunity()):
        options = {"sensitive": "group", "classes": ["no", "yes"], "good_outcome": "yes", "budget": 200}
        learner = fp.ActiveLearner(table.drop("repaid", "amount"), fairness=fairness, **options)
        while len(rows := learner.ask(20)):
            learner.tell(rows, table["repaid"][rows])
        shares.append((table["group"][list(learner.labels)] == "b").mean())
    assert shares[1] > 2 * shares[0]
