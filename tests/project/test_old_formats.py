"""Projects and model files that earlier releases wrote, from tests/fixtures/make.py."""

import json
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fairpick as fp
from fairpick.data.column_plan import PERSON, PROTECTED, PROXY
from fairpick.io.reading import read_table
from fairpick.migrations.records import upgraded
from fairpick.project.database import Database
from fairpick.serialization import VERSION, from_json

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


def test_an_encoder_of_format_2_tells_its_proxy_and_its_reasons_in_todays_words():
    reasons = {
        "id": "not used: it tells which rows are one person's",
        "faith": "not used: named for a protected trait",
        "rule": "the proxy label: a prior, never a feature",
    }
    old = {"is": "encoder", "columns": list(reasons), "encodings": [], "unused": {"is": "dict", "value": reasons}}
    encoder = from_json(upgraded(old))
    assert (encoder.proxy, list(encoder.unused.values())) == ("rule", [PERSON, PROTECTED, PROXY])


def stored(folder, query):
    with sqlite3.connect(f"{folder}/project.sqlite") as database:
        return database.execute(query).fetchall()


def first_reserve():
    """As format 1 drew it: a fifth of 300 rows, from the seed 0."""
    return sorted(np.random.default_rng([0, 0]).choice(np.arange(300), 60, replace=False, shuffle=False))


@pytest.mark.parametrize("kind", ["parity", "forest", "regression"])
def test_the_migration_keeps_the_record_the_reserve_and_sheets_that_are_out(kind):
    record = stored(shutil.copytree(FIXTURES / "format-1" / kind, "copy"), "SELECT * FROM record")
    project = fp.Project("copy")
    assert stored("copy", "PRAGMA user_version") == [(VERSION,)]
    assert stored("copy", "SELECT * FROM record") == record
    with project.learner() as learner:
        assert np.flatnonzero(learner.reserved).tolist() == first_reserve()
    ids, label = [project.ids.of(row) for row in project.pending], "1000" if kind == "regression" else "yes"
    Path("out.csv").write_text("row_id,label\n" + "".join(f"{row_id},{label}\n" for row_id in ids))
    assert project.import_sheet("out.csv").labelled == len(ids) > 0


def test_a_kill_in_the_migration_leaves_format_1_whole():
    before = stored(shutil.copytree(FIXTURES / "format-1/parity", "copy"), "SELECT * FROM settings")
    script = """
import os, fairpick as fp, fairpick.project.database as database
migrate = database.migrate
def migrate_and_die(connection):
    connection.execute("PRAGMA cache_size = 1")  # so that changed pages reach the file
    migrate(connection)
    os._exit(9)
database.migrate = migrate_and_die
fp.Project("copy")
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9
    assert (stored("copy", "PRAGMA user_version"), stored("copy", "SELECT * FROM settings")) == ([(1,)], before)
    assert len(fp.Project("copy").labels) == len(expected("format-1/parity")["labels"])


def test_format_1_opens_where_it_cannot_be_written(monkeypatch):
    def refuse(self):
        raise fp.FairpickError("The disk is read-only.")

    monkeypatch.setattr(Database, "writing", refuse)
    project = fp.Project(shutil.copytree(FIXTURES / "format-1/parity", "copy"))
    with project.learner() as learner:
        assert np.flatnonzero(learner.reserved).tolist() == first_reserve()
    assert project.status().audit is not None
    assert stored("copy", "PRAGMA user_version") == [(1,)]
