"""Projects and model files that earlier releases wrote, from tests/fixtures/make.py."""

import json
import shutil
from pathlib import Path

import pytest

import fairpick as fp
from fairpick.data.reading import read_table
from fairpick.project.database import VERSION

FIXTURES = Path(__file__).parents[1] / "fixtures"
KEPT = [f"format-{n}/{kind}" for n in range(1, VERSION + 1) for kind in ("parity", "forest", "regression")]


def expected(name):
    return json.loads((FIXTURES / f"{name}.expected.json").read_text())


@pytest.mark.parametrize("name", KEPT)
def test_a_kept_model_file_gives_the_same_decisions(name):
    predictions = fp.load_model(FIXTURES / f"{name}.model.json").predict(
        read_table((FIXTURES / name).parent / "new.csv")
    )
    assert predictions.tolist() == pytest.approx(expected(name)["predictions"])


@pytest.mark.parametrize("name", KEPT)
def test_a_kept_project_opens_and_carries_on(name):
    project, kept = fp.Project(shutil.copytree(FIXTURES / name, "copy")), expected(name)
    assert {project.ids.of(row): label for row, label in project.labels.items()} == kept["labels"]
    assert (sorted(project.pending), project.remaining) == (kept["pending"], kept["remaining"])
    assert len(project.next_sheet(5, "sheet.csv")) == 5
    assert project.status().audit is not None
