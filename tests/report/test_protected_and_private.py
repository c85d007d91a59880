import hashlib
import json

import numpy as np
import polars as pl
import pytest
from audited import CLASSES, label, people
from scipy.stats import binomtest

import fairpick as fp
from fairpick.project.answers import Answer
from fairpick.workflows.report import build_report


def with_traits(n=1500):
    frame, classes, numbers = people(n)
    rng = np.random.default_rng(5)
    race = np.where(frame["skill"] + rng.normal(size=n) > 0, "Teal", "Plum").astype(object)
    race[:3], race[3:40] = "Solitary", None
    traits = {
        "race": race.tolist(),
        "age": rng.uniform(18, 80, n),
        "religion": [f"faith {i % 40}" for i in range(n)],
    }
    return frame.hstack(pl.DataFrame(traits)), classes, numbers


@pytest.mark.parametrize("use", [[], ["race"]])
def test_rates_by_a_protected_column_and_whether_the_model_reads_it(use):
    frame, truth, _ = with_traits()
    learner = fp.ActiveLearner(frame, **CLASSES, sensitive="sex", fairness=None, strategy="random", use=use)
    label(learner, truth, 100)
    report = build_report(learner)
    found, page = json.loads(report.to_json())["protected"], report.html()
    assert {name: each["is_read"] for name, each in found.items()} == {
        "race": bool(use),
        "age": False,  # a feature, but noise, so the final model does without it
        "religion": False,
    }
    given = learner.model().predict(frame.filter(race="Plum")) == "yes"
    assert found["race"]["values"]["Plum"]["figures"]["selection_rate"]["value"] == pytest.approx(
        given.mean(), abs=0.02
    )
    assert list(found["race"]["values"]) == ["Teal", "Plum", "(unknown)"]
    assert [each["rows"] for each in found["age"]["values"].values()] == pytest.approx([375] * 4, abs=5)
    assert len(found["religion"]["values"]) == 21
    assert ("The model reads race." if use else "The model does not read race") in page
    assert any("reads race" in line for line in report.verdict) == bool(use)
    assert "Solitary" not in page + report.to_json()


def test_an_outside_model_gets_wilsons_interval_and_no_claim_on_what_it_reads():
    frame, truth, _ = with_traits()
    found = build_report(fp.Auditor(frame, predictions=truth, **CLASSES, fairness=None)).protected
    given = truth[(frame["race"] == "Plum").fill_null(False)] == "yes"
    rate = found["race"].values["Plum"]["selection_rate"]
    assert (rate.low, rate.high) == pytest.approx(binomtest(given.sum(), len(given)).proportion_ci(method="wilson"))
    assert list(found["sex"].values) == ["m", "f"]
    assert found["race"].is_read is None


@pytest.mark.parametrize("id_column", [None, "member"])
def test_a_regression_report_shows_row_ids_and_columns_but_no_cells(tmp_path, id_column):
    frame, _, truth = with_traits(600)
    frame = frame.with_columns(
        member=pl.Series(f"M{i:04}" for i in range(600)),
        email=pl.Series(f"user{i // 3}@example.org" for i in range(600)),
        remark=pl.Series(f"Seen today by doctor Secret{i} at the clinic" for i in range(600)),
        income=np.arange(600) + 7654000.25,
    )
    frame.write_csv(tmp_path / "people.csv")
    settings = {"regression": True, "sensitive": "sex", "fairness": None, "drop": ["income"], "use": ["race"]}
    project = fp.Project.create(tmp_path / "p", tmp_path / "people.csv", id_column=id_column, budget=80, **settings)
    project.answer([Answer(row, float(truth[row]), None) for row in project.ask(80).tolist()])
    report = fp.write_report(project, tmp_path / "report.html")
    said = report.html() + report.to_json() + json.dumps(project.status().to_dict())
    assert not [
        secret for secret in ("example.org", "Secret", *map(str, frame["income"]), "Solitary") if secret in said
    ]
    assert report.worst_pairs
    for pair in report.worst_pairs:
        rows = [project.ids.row(each) for each in pair["rows"]]
        assert ("race" in pair["differences"]) == (frame["race"][rows].n_unique() > 1)
        assert "skill" in pair["differences"]
        assert not [cell for cell in (*frame["member"][rows], *map(str, frame["skill"][rows])) if cell in said]
    means = {name: value["mean_prediction"] for name, value in report.protected["race"].values.items()}
    assert means["Teal"].low > means["Plum"].high


def test_the_hash_is_that_of_the_model_file(tmp_path):
    frame, truth, _ = people(300)
    learner = fp.ActiveLearner(frame, **CLASSES, sensitive="sex", fairness=None)
    label(learner, truth, 40)
    learner.model().save(tmp_path / "model.json")
    written = hashlib.sha256((tmp_path / "model.json").read_bytes()).hexdigest()
    assert build_report(learner).subject["Model file's SHA-256"] == written
