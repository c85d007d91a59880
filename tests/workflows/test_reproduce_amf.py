import dataclasses

import numpy as np
import polars as pl
import pytest
from markupsafe import escape

from fairpick import metrics
from fairpick.datasets.dataset import Dataset
from fairpick.papers.amf import protocol as paper
from fairpick.papers.amf import report as workflow
from fairpick.papers.amf.claims import claims
from fairpick.papers.amf.protocol import INSURANCE
from fairpick.papers.reproduction import FAILS, HOLDS
from fairpick.simulation import Outcome, Split, replay


def stand_in(name="Prices"):
    rng = np.random.default_rng(0)
    age, region = rng.normal(40, 10, 100), rng.choice(["north", "south", "east"], 100)
    frame = pl.DataFrame({"age": [None, *age[1:]], "region": region, "price": 300 * age + rng.normal(size=100) * 1000})
    return dataclasses.replace(
        INSURANCE, name=name, n_fourier=10, settling_splits=2, load=lambda _: Dataset(name, frame, "price", [])
    )


def test_the_encoding_and_the_protocol_are_the_papers():
    setting = stand_in()
    table = setting.table(None)
    assert table.whole.encoder.features == ["age", "region north", "region south"]
    assert table.labels == pytest.approx(setting.load(None).labels.to_numpy() / 10_000)
    linear, fourier, default = paper.designs(setting, 3, 6)
    assert (linear.start, fourier.start, default.start) == (3, 5, 0)
    split = Split.draw(table, linear, 0)
    assert (len(split.pool), len(split.test)) == (75, 25)
    assert split.pool.encoded.dense().std(axis=0) == pytest.approx(1, rel=1e-5)

    class ByAge:
        def predict(self, block, groups=None):
            return block.numbers[:, 0].astype(float)

    outcome, pool, test = Outcome(split, ByAge()), split.pool.raw(np.arange(75)), split.test.raw(np.arange(25))
    exact = metrics.unfair_share(test, outcome.predictions, radius=2, tolerance=0.1, reference=pool)
    assert linear.measures[paper.SHARE](outcome) == exact > 0


def test_verdicts_follow_the_measurements():
    setting = stand_in()
    designs = paper.designs(setting, 3, 3, trials=2)[0], *paper.sensitivity_designs(setting, 3, 3, trials=2)
    compared, *sensitivity = (replay(setting.table(None), design, n_jobs=1) for design in designs)
    is_amf = pl.col("strategy") == "amf"
    for share, rmse, verdict in [(0.0, 1.01, HOLDS), (0.2, 1.5, FAILS)]:
        results = compared.results.with_columns(
            unfair_share=pl.when(is_amf).then(share).otherwise(0.1), rmse=pl.when(is_amf).then(rmse).otherwise(1.0)
        )
        made_up = dataclasses.replace(compared, results=results)
        found = claims([paper.Study(setting, made_up, made_up, made_up)], *sensitivity)
        assert [claim.verdict for claim in found if ": amf " in claim.claim] == [verdict] * 6


def test_the_whole_job_on_stand_ins(tmp_path, monkeypatch):
    for name in ("INSURANCE", "LIFE"):
        monkeypatch.setattr(workflow, name, stand_in(name.title()))
    monkeypatch.setattr(workflow, "LIFE", dataclasses.replace(workflow.LIFE, settling_splits=1))
    monkeypatch.setattr(paper, "SPLITS", 1)
    monkeypatch.setattr(paper, "QUERIES", 2)
    steps = []
    found = workflow.reproduce_amf(
        tmp_path, data_dir=tmp_path, trials=1, settle=True, n_jobs=1, progress=lambda done, of: steps.append(done / of)
    )
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(escape(claim.measured) in page for claim in found)
    assert {(c.splits, c.as_in_paper.splits) for c in found if c.claim.startswith("Insurance")} == {(2, 1)}
    assert {(c.splits, c.as_in_paper) for c in found if c.claim.startswith("Life")} == {(1, None)}
    assert page.count(">constant</th>") == page.count("<h2>Figure") == 7
    assert "Left out: --data-dir lacks it" in page
    assert set(pl.read_csv(tmp_path / "results.csv")["data"]) == {"Insurance", "Life"}
    assert steps == sorted(steps)
    assert steps[-1] == 1
