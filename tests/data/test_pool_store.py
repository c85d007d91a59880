import numpy as np
import polars as pl
import pytest
from loans import loans

from fairpick.data import storage
from fairpick.data.options import ColumnOptions
from fairpick.data.pool import Pool
from fairpick.data.storage import ParquetRowStore

WORDS = np.random.default_rng(0).choice(["red", "green", "blue", "late", "paid", "loan", "car"], (300, 7))
TABLE = loans(300).with_columns(pl.Series("story", map(" ".join, WORDS)))


@pytest.mark.parametrize("is_large", [False, True])
def test_a_pool_built_in_parts_equals_the_one_built_in_memory(tmp_path, monkeypatch, is_large):
    monkeypatch.setattr(storage, "_RESIDENT_BYTES", 0 if is_large else 2**30)
    monkeypatch.setattr("fairpick.data.schema._ENCODER_ROWS", 250)
    snapshot = ParquetRowStore.write(TABLE.iter_slices(70), tmp_path / "rows")
    schema = storage.fit_snapshot(snapshot, ColumnOptions(sensitive="group", drop=["amount"]))
    storage.write_pool(snapshot, tmp_path / "encoded", schema)
    stored = storage.open_pool(snapshot, tmp_path / "encoded", schema.encoder, schema.grouping, False)
    held = Pool.from_table(TABLE, sensitive="group", drop=["amount"])
    rows = np.array([299, 0, 70, 69, 70, 141])
    assert stored.encoded.sparse.nnz > 0
    assert np.array_equal(stored.apply(lambda block: block.dense()), held.encoded.dense())
    assert np.array_equal(stored.take(rows).dense(), held.take(rows).dense())
    assert np.array_equal(stored.groups, held.groups)
    assert stored.raw(rows).equals(TABLE[rows])
    assert stored.raw(rows[:0]).schema == TABLE.schema
