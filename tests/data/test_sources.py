import gc
import tempfile

import numpy as np
import polars as pl
import pytest
from loans import loans

import fairpick as fp
from fairpick.data.cells import as_keys

TABLE = loans(900)
ROWS = TABLE.drop("repaid", "amount")
SETTINGS = {"sensitive": "group", "classes": ["no", "yes"], "fairness": fp.DemographicParity()}


@pytest.fixture
def sources(tmp_path, monkeypatch):
    """Each kind of source, taken for a large one."""
    monkeypatch.setattr("fairpick.data.storage._HELD_CELLS", 100)
    monkeypatch.setattr("fairpick.data.storage._PART_ROWS", 250)
    for name in ("temporary", "parts"):
        (tmp_path / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    ROWS.write_parquet(tmp_path / "rows.parquet")
    ROWS.write_csv(tmp_path / "rows.csv")
    for number, part in enumerate(ROWS.iter_slices(80)):
        part.write_parquet(tmp_path / "parts" / f"part-{number}.parquet")
    paths = {"file": str(tmp_path / "rows.parquet"), "csv": tmp_path / "rows.csv", "folder": tmp_path / "parts"}
    return paths | {"query": TABLE.lazy().drop("repaid", "amount")}


def picks(learner):
    for _ in range(3):
        rows = learner.ask(15)
        learner.tell(rows, TABLE["repaid"][rows])
    return list(learner.labels)


@pytest.mark.parametrize("kind", ["file", "csv", "folder", "query"])
def test_a_pool_on_disk_equals_one_in_memory_and_cleans_up(sources, kind, tmp_path):
    on_disk, in_memory = fp.ActiveLearner(sources[kind], **SETTINGS), fp.ActiveLearner(ROWS, **SETTINGS)
    assert picks(on_disk) == picks(in_memory)
    assert on_disk.pool.raw([899, 3, 250]).equals(ROWS[[899, 3, 250]])
    model = on_disk.model()
    assert any((tmp_path / "temporary").iterdir())
    del on_disk
    gc.collect()
    assert not any((tmp_path / "temporary").iterdir())
    np.testing.assert_array_equal(model.predict(sources[kind]), in_memory.model().predict(ROWS))


def test_a_file_that_changed_is_not_read_again(sources):
    learner = fp.ActiveLearner(sources["file"], **SETTINGS)
    ROWS.reverse().write_parquet(sources["file"])
    with pytest.raises(fp.FairpickError, match="has changed"):
        learner.pool.raw([0])


def test_bad_sources_are_named_and_leave_nothing_behind(sources, tmp_path):
    ROWS.clear().write_parquet(tmp_path / "empty.parquet")
    for pool, settings, message in [
        (tmp_path / "absent.parquet", {}, "There is no file"),
        (tmp_path / "empty.parquet", {}, "no rows"),
        (ROWS.lazy().filter(pl.col("debt") > 99), {}, "no rows"),
        (ROWS.lazy().select("absent"), {}, "query failed"),
        (sources["file"], {"sensitive": ROWS["group"]}, "must name"),
    ]:
        with pytest.raises(fp.FairpickError, match=message):
            fp.ActiveLearner(pool, **SETTINGS | settings)
    assert not any((tmp_path / "temporary").iterdir())


def test_a_category_is_the_same_in_full_width_or_with_curly_quotes():
    assert as_keys(pl.Series(["O’Neil", "o'neil", "Ｏ'Ｎｅｉｌ"])).n_unique() == 1
