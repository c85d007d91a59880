import dataclasses
import functools

import numpy as np
import polars as pl
import pytest
from loans import loans
from markupsafe import escape
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mutual_info_score
from sklearn.preprocessing import MinMaxScaler

from fairpick.datasets.dataset import Dataset
from fairpick.papers.fal import protocol as paper
from fairpick.papers.fal import report as workflow
from fairpick.papers.fal.claims import claims
from fairpick.papers.reproduction import FAILS, HOLDS, NEGLIGIBLE, UNCLEAR, all_of, is_below, is_fairer
from fairpick.simulation import Estimate, LabelledTable, Outcome, Split, replay

STAND_IN = Dataset("Loans", loans(150).drop("amount"), "repaid", ["group"], ["no", "yes"], "yes")


@pytest.fixture(scope="module")
def runs():
    designs = paper.compas_design, paper.footnote_design, paper.opportunity_design
    compas, *others = (replay(LabelledTable.of(STAND_IN), design(2, 0, queries=2), n_jobs=1) for design in designs)
    return paper.Experiments(compas, compas, *others, compas, compas)


def test_the_results_are_those_of_liblinear():
    design = paper.compas_design(2, 0, queries=12)
    names = (paper.AL, paper.FIXED, paper.FBC_FIXED)
    design = dataclasses.replace(design, strategies={name: design.strategies[name] for name in names})
    by_liblinear = dataclasses.replace(design, estimator=LogisticRegression(solver="liblinear", tol=1e-10))
    ours, theirs = (replay(LabelledTable.of(STAND_IN), each, n_jobs=1).results for each in (design, by_liblinear))
    columns = ["strategy", "accuracy", paper.INFORMATION, f"pool_{paper.INFORMATION}"]
    assert ours[columns].equals(theirs[columns])


def test_the_classifiers_own_decisions_are_measured():
    table, design = LabelledTable.of(STAND_IN), paper.adult_design(3, 0, queries=1)
    results = replay(table, design, n_jobs=1).results.filter(strategy=paper.AL, labels=paper.STARTING_LABELS)
    assert results.height == 3
    for trial, accuracy in results.select("trial", "accuracy").rows():
        split = Split.draw(table, design, trial)
        fitted = LogisticRegression(solver="liblinear", tol=1e-10)
        fitted.fit(split.pool.take(split.start).dense(), split.pool_labels[split.start])
        assert accuracy == pytest.approx(fitted.score(split.test.encoded.dense(), split.test_labels))


def test_the_protocol_is_the_papers():
    table, design = LabelledTable.of(STAND_IN), paper.adult_design(10, 0)
    split = Split.draw(table, design, 0)
    assert np.bincount(split.pool_labels[split.start]).tolist() == [3, 3]
    assert (len(split.pool), len(split.test), design.batch_size) == (90, 60, 1)
    assert (paper.compas_design(10, 0).budget, design.budget) == (206, 306)

    class Rich:
        def predict(self, block, groups):
            return (block.numbers[:, 0] > 0).astype(int)

    outcome = Outcome(split, Rich())
    assert design.measures[paper.INFORMATION](outcome) == pytest.approx(
        mutual_info_score(outcome.predictions, split.test.groups)
    )


@pytest.mark.parametrize(("fal", "accuracy", "literal", "verdict"), [(0.01, 0.69, 1000, HOLDS), (0.2, 0.6, 5, FAILS)])
def test_verdicts_follow_the_measurements(runs, fal, accuracy, literal, verdict):
    simulation = runs.compas
    is_fal = pl.col("strategy").str.starts_with("FAL")
    unfairness = pl.when(is_fal).then(fal).otherwise(0.1)
    results = simulation.results.with_columns(
        mutual_information=unfairness,
        parity_gap=unfairness,
        accuracy=pl.when(is_fal).then(accuracy).otherwise(0.7),
        seconds=2.0,
    )
    made_up = dataclasses.replace(simulation, results=results)
    found = claims(dataclasses.replace(runs, compas=made_up, headline=made_up, adult=made_up), np.full((2, 3), literal))
    found = [claim for claim in found if not claim.further]
    assert len(found) == 16
    against_others = [
        c for c in found if any(f" {name}" in c.claim for name in ("AL", "FBC")) or c.source == "Figure 7a"
    ]
    assert len(against_others) == 11
    assert {claim.verdict for claim in against_others} == {verdict}


def test_an_interval_across_the_bound_or_none_settles_nothing():
    assert is_below(Estimate.of([-1, 1, -2])) == UNCLEAR
    assert is_below(Estimate.of([-1])) == UNCLEAR


def test_a_fall_that_is_bounded_tightly_is_too_small_to_matter():
    others, noise = np.ones(100), np.tile([-1, 1], 50)
    verdicts = [is_fairer(others - fall + spread * noise, others) for fall, spread in ((0, 0.1), (0, 1), (0.05, 0.1))]
    assert verdicts == [NEGLIGIBLE, UNCLEAR, HOLDS]
    assert all_of(HOLDS, UNCLEAR, NEGLIGIBLE) == NEGLIGIBLE


def test_the_first_splits_of_many_are_the_few(runs):
    few = replay(LabelledTable.of(STAND_IN), paper.opportunity_design(1, 0, queries=2), n_jobs=1)
    assert runs.first(1).opportunity.results.drop("seconds").equals(few.results.drop("seconds"))


def test_the_authors_numbers_are_min_max_scaled():
    table = paper.tables(None, LabelledTable.of(STAND_IN))["authors_adult"]
    split = Split.draw(table, paper.adult_design(1, 0), 0)
    names = [each.name for each in split.pool.encoder.encodings if each.part == "numbers"]
    scaler = MinMaxScaler().fit(STAND_IN.frame[names].to_numpy())
    for pool in (split.pool, split.test):
        raw = pool.raw(np.arange(len(pool)))[names].to_numpy()
        assert pool.encoded.numbers == pytest.approx(scaler.transform(raw), abs=1e-6)


def test_the_whole_job_on_a_stand_in(tmp_path, monkeypatch):
    monkeypatch.setattr(workflow, "load_compas", lambda folder: STAND_IN)
    monkeypatch.setattr(workflow, "load_adult", lambda: dataclasses.replace(STAND_IN, name="Other"))
    for name in ("compas_design", "footnote_design", "opportunity_design", "adult_design"):
        monkeypatch.setattr(paper, name, functools.partial(getattr(paper, name), queries=2))
    steps = []
    monkeypatch.setattr(paper, "SPLITS", 1)
    monkeypatch.setattr(paper, "SETTLING_SPLITS", dict.fromkeys(paper.SETTLING_SPLITS, 1) | {"adult": 2, "headline": 3})
    found = workflow.reproduce_fal(
        tmp_path, trials=1, settle=True, n_jobs=1, progress=lambda done, of: steps.append(done / of)
    )
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    settled = [claim for claim in found if claim.as_in_paper]
    assert [(claim.source, claim.splits, claim.as_in_paper.splits) for claim in settled] == [
        ("Figure 3a", 3, 1),
        ("Figure 3b", 3, 1),
        ("Figure 4", 2, 1),
        ("Figure 4", 2, 1),
    ]
    assert all(escape(claim.measured) in page for claim in [*found, *(claim.as_in_paper for claim in settled)])
    assert all(f"<h2>{title}" in page for title in [*(f"Figure {n}" for n in range(3, 8)), "Footnote 8"])
    assert set(pl.read_csv(tmp_path / "results.csv")["data"]) == {"Loans", "Other"}
    assert "mathdefault" not in page
    assert steps == sorted(steps)
    assert steps[-1] == 1
