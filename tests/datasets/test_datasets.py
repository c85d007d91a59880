"""The bundled tables, and the papers' tables from made-up files of the same layout."""

import functools
import hashlib
import http.server
import threading

import polars as pl
import pytest

from fairpick import datasets
from fairpick.datasets import papers
from fairpick.datasets.sources import Source
from fairpick.errors import FairpickError

INSURANCE = b"age,sex,bmi,children,smoker,region,charges\n30,female,25.5,1,no,north,1000.5\n"


def test_adult():
    adult = datasets.load_adult()
    assert adult.pool.shape == (45_222, 13)
    assert "fnlwgt" not in adult.frame
    assert sorted(adult.labels.unique()) == adult.classes
    assert (adult.labels == adult.good_outcome).sum() == 11_208
    assert datasets.load_adult(complete_rows=False).frame.height == 48_842


def test_german_credit():
    german = datasets.load_german_credit()
    assert german.pool.shape == (1000, 20)
    assert "personal_status_sex" not in german.frame
    assert (german.labels == german.good_outcome).sum() == 700


def test_compas_keeps_two_races_and_no_leak(tmp_path):
    columns = dict.fromkeys([*papers._COMPAS_FEATURES, "is_recid", "two_year_recid"], 0)
    pl.DataFrame({"race": [1, 2, 3], **columns}).write_csv(tmp_path / "RecidivismData_Normalized.csv")
    compas = datasets.load_compas(tmp_path)
    assert compas.frame["race"].to_list() == ["Black", "White"]
    assert compas.pool.width == 10
    assert compas.good_outcome == 0


def test_life_expectancy_drops_rows_without_a_target(tmp_path):
    columns = {f" {name.replace(' ', '  ')}": 1 for name in papers._LIFE_FEATURES}
    table = pl.DataFrame({"Country": "X", "Life expectancy ": [70.5, None], **columns})
    table.write_csv(tmp_path / "Life Expectancy Data.csv")
    life = datasets.load_life_expectancy(tmp_path)
    assert life.labels.to_list() == [70.5]
    assert life.pool.columns == papers._LIFE_FEATURES


def test_absent_and_wrong_files_are_named(tmp_path):
    with pytest.raises(FairpickError, match=r"no covid_us_counties\.csv in"):
        datasets.load_covid(tmp_path)
    (tmp_path / "covid_us_counties.csv").write_bytes(INSURANCE)
    with pytest.raises(FairpickError, match="not the expected table"):
        datasets.load_covid(tmp_path)


@pytest.fixture
def served(tmp_path, monkeypatch):
    (tmp_path / "served.csv").write_bytes(INSURANCE)
    monkeypatch.setenv("FAIRPICK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def publish(name="served.csv", content=INSURANCE):
            url = f"http://127.0.0.1:{server.server_port}/{name}"
            source = Source(("insurance.csv",), url, hashlib.sha256(content).hexdigest())
            monkeypatch.setattr(papers, "INSURANCE", source)

        yield publish
        server.shutdown()


def test_download_happens_once(served, tmp_path):
    served()
    assert datasets.load_insurance().labels.to_list() == [1000.5]
    (tmp_path / "served.csv").unlink()
    assert datasets.load_insurance().labels.to_list() == [1000.5]


@pytest.mark.parametrize(("fault", "message"), [({"content": b"other"}, "checksum"), ({"name": "gone"}, "fetched")])
def test_failed_download_keeps_nothing(served, tmp_path, fault, message):
    served(**fault)
    with pytest.raises(FairpickError, match=f"{message}.*--data-dir"):
        datasets.load_insurance()
    assert not list((tmp_path / "cache").iterdir())
