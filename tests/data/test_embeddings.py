import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fairpick as fp
from fairpick.data.pool import Pool

RNG = np.random.default_rng(0)
LABELS = RNG.integers(2, size=400)
VECTORS = RNG.normal(size=(400, 64)) + np.outer(2 * LABELS - 1, RNG.normal(size=64) * 0.4) + 1
VECTORS = (VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)).astype(np.float32)
FORMS = {
    "array": VECTORS,
    "dict": {"vector": VECTORS},
    "polars array": pl.DataFrame({"vector": VECTORS}),
    "polars list": pl.DataFrame({"vector": VECTORS.tolist()}),
    "pandas": pd.DataFrame({"vector": list(VECTORS)}),
    "json": pl.DataFrame({"vector": [json.dumps(row) for row in VECTORS.tolist()]}),
    "columns": pd.DataFrame(VECTORS).add_prefix("dim_"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_one_embedding_with_the_same_features(form, tmp_path):
    learner = fp.ActiveLearner(FORMS[form], classes=[0, 1], fairness=None)
    assert all("embedding (64 dimensions)" in reading for reading in learner.columns.values())
    np.testing.assert_allclose(learner.pool.encoded.numbers, Pool.from_table(VECTORS).encoded.numbers, atol=1e-5)
    learner.tell(range(40), LABELS[:40])
    learner.model().save(tmp_path / "model.json")
    assert (fp.load_model(tmp_path / "model.json").predict(FORMS[form]) == LABELS).mean() > 0.9


def test_the_encoding_is_centred_loses_no_dimension_and_ignores_the_unit():
    features = Pool.from_table({"vector": VECTORS}).encoded.numbers
    np.testing.assert_allclose(features.mean(axis=0), 0, atol=1e-5)
    assert features.var(axis=0).sum() == pytest.approx(3, rel=1e-3)
    assert np.linalg.matrix_rank(features) == 64
    np.testing.assert_allclose(Pool.from_table({"vector": VECTORS * 1000}).encoded.numbers, features, atol=1e-3)


def test_ordinary_wide_tables_stay_columns_unless_told_otherwise():
    table = RNG.normal(100, size=(400, 64))
    assert set(Pool.from_table(table).encoder.describe().values()) == {"number"}
    told = Pool.from_table(table, roles=dict.fromkeys(range(60), "embedding")).encoder.describe()
    assert (told["0"], told["60"]) == ("part of an embedding (60 dimensions)", "number")


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_a_missing_vector_is_the_mean_and_an_odd_one_is_refused(frame):
    vectors = VECTORS[:30].tolist()
    assert not Pool.from_table(frame({"vector": [None, *vectors]})).take([0]).dense().any()
    with pytest.raises(fp.FairpickError, match=r"'vector'.*64 numbers"):
        Pool.from_table(frame({"vector": [*vectors, [1.0, 2.0]]}))


def test_a_project_hides_the_vectors_from_labellers(tmp_path):
    pl.DataFrame({"title": [f"item {i % 5}" for i in range(400)], "vector": VECTORS}).write_parquet(
        tmp_path / "a.parquet"
    )
    project = fp.Project.create(tmp_path / "p", tmp_path / "a.parquet", classes=[0, 1], fairness=None, budget=50)
    rows = project.ask(50)
    project.tell(rows, LABELS[rows])
    assert project.rows(rows).columns == ["title"]
    assert (project.model().predict(pl.read_parquet(tmp_path / "a.parquet")) == LABELS).mean() > 0.85
