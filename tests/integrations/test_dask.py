"""A real cluster of two worker processes on loopback."""

import multiprocessing
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import dask
import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_worker
from distributed.utils import get_mp_context
from loans import ROLES, loans
from sklearn.naive_bayes import GaussianNB

import fairpick as fp
from fairpick.integrations.dask import parquet_pool

TABLE = loans(3000)
CLASSES = {"classes": ["no", "yes"], "fairness": fp.DemographicParity(max_gap=0.05)}
NUMBERS = {"regression": True, "fairness": None}


@pytest.fixture(scope="module")
def client():
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    # Workers are forked from a server that has imported everything once, which spares each of them two seconds.
    method = "forkserver" if "forkserver" in multiprocessing.get_all_start_methods() else "spawn"
    config = {"distributed.worker.multiprocessing-method": method}
    with dask.config.set(config):
        modules = ["distributed", "fairpick.integrations.dask", "fairpick.simulation", "fairpick.models.adapters"]
        get_mp_context().set_forkserver_preload(modules)
    with (
        dask.config.set(config),
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **settings) as cluster,
        Client(cluster) as made,
    ):
        yield made


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Files of uneven lengths, none of which ends where a block does."""
    monkeypatch.setattr("fairpick.data.pool._BLOCK_CELLS", 3500)
    rows = TABLE.drop("repaid", "amount")
    for number, (start, stop) in enumerate([(0, 1000), (1000, 1013), (1013, 3000)]):
        rows[start:stop].write_parquet(tmp_path / f"part-{number}.parquet")
    return tmp_path


def run(learner, rounds=3):
    answers = TABLE["amount" if learner.task.regression else "repaid"]
    picks = []
    for _ in range(rounds):
        rows = learner.ask(10)
        learner.tell(rows, answers[rows])
        picks.append(rows.tolist())
    return picks


@pytest.mark.parametrize(
    ("strategy", "task"),
    [(name, CLASSES) for name in ("auto", "uncertainty", "fal-nested", "fbc")]
    + [("greedy", NUMBERS), ("auto", NUMBERS)],
)
def test_picks_and_model_equal_the_local_ones(client, folder, strategy, task):
    pool = parquet_pool(folder, client, sensitive="group")
    remote = fp.ActiveLearner(pool, strategy=strategy, **task)
    local = fp.ActiveLearner(folder, sensitive="group", strategy=strategy, **task)
    assert len(pool.partitions) > 2
    assert run(remote) == run(local)
    np.testing.assert_allclose(*(each.pool.apply(each.current_fit()[1].predictor.predict) for each in (remote, local)))
    assert remote.pool.raw([2999, 1005]).equals(TABLE.drop("repaid", "amount")[[2999, 1005]])


def test_an_estimator_that_must_be_refitted_works_too(client, folder):
    settings = {"estimator": GaussianNB(), "labels": [*TABLE["repaid"][:20], *[None] * 2980], **CLASSES}
    remote = fp.ActiveLearner(
        parquet_pool(folder, sensitive="group"), strategy=fp.strategies.FAL(max_candidates=9), **settings
    )
    local = fp.ActiveLearner(
        folder, sensitive="group", strategy=fp.strategies.FAL(max_candidates=9, n_jobs=1), **settings
    )
    assert remote.ask(1) == local.ask(1)


def test_blocks_are_scored_on_both_workers(client, folder):
    places = parquet_pool(folder).map(lambda block: (os.getpid(), get_worker().address))
    assert os.getpid() not in {pid for pid, _ in places}
    assert {address for _, address in places} == set(client.nthreads())


def test_a_bad_cell_is_refused_when_the_pool_is_made(client, tmp_path, monkeypatch):
    monkeypatch.setattr("fairpick.data.schema._ENCODER_ROWS", 10)
    TABLE.select("debt", income=np.array([*map(str, range(2999)), "lots"])).write_parquet(tmp_path / "rows.parquet")
    with pytest.raises(fp.FairpickError, match="'income' should hold numbers, but has 'lots'"):
        parquet_pool(tmp_path, client, roles={"income": "number"})


def test_simulation_trials_run_on_the_cluster(client):
    simulate = partial(fp.simulate, loans(300), **ROLES, strategies=["uncertainty"], budget=20, trials=2)
    before = sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    with joblib.parallel_config(backend="dask"):
        remote = simulate().results
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= before + 4
    timings = [name for name in remote.columns if "seconds" in name]
    assert remote.drop(timings).equals(simulate(n_jobs=1).results.drop(timings))


@dataclass
class KillsAWorker:
    """Uncertainty sampling, during whose first scoring pass one worker of this test's cluster dies."""

    marker: Path

    def select(self, state, n):
        pool, marker, plain_map = state.pool, str(self.marker), state.pool.map

        def dying(function):
            def score(*block):
                try:
                    os.close(os.open(marker, os.O_CREAT | os.O_EXCL))
                except FileExistsError:
                    return function(*block)
                os._exit(9)

            return score

        pool.map = lambda function, *per_row: plain_map(dying(function), *per_row)
        try:
            return fp.strategies.Uncertainty().select(state, n)
        finally:
            del pool.map


def test_a_worker_that_dies_in_mid_round_changes_no_pick(client, folder, tmp_path_factory):
    marker, before = tmp_path_factory.mktemp("kill") / "died", set(client.nthreads())
    remote = fp.ActiveLearner(parquet_pool(folder, client, sensitive="group"), strategy=KillsAWorker(marker), **CLASSES)
    assert run(remote) == run(fp.ActiveLearner(folder, sensitive="group", strategy="uncertainty", **CLASSES))
    assert marker.exists()
    assert len(before - set(client.nthreads())) == 1
