"""Windows refuses to rename, replace or delete a file that is open or mapped, so fairpick must never try."""

import contextlib
import gc
import os
import shutil
import sys
import tempfile
from pathlib import Path

import polars as pl
import pytest
from campaigns import CLASSES, INIT, POOL, TRUTH, label, make, run

import fairpick as fp
from fairpick.data import storage
from fairpick.io import atomic

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="reads the open files from /proc"),
    pytest.mark.filterwarnings("ignore::fairpick.FairpickNotice"),
]
FIXTURES = Path(__file__).parents[1] / "fixtures"
WORDS = ["late", "paid", "early", "again", "never", "often", "called", "wrote", "moved", "asked", "left"]
NOTES = pl.Series("note", [" ".join(WORDS[(i // k) % 11] for k in (1, 2, 3, 5, 7, 11, 13)) for i in range(len(POOL))])


def files_in_use():
    paths = [line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()]
    for descriptor in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):  # the listing's own
            paths.append(str(descriptor.readlink()))
    return paths


@pytest.fixture
def refused(monkeypatch):
    """The files that were in use when they, or a folder above them, were renamed, replaced or deleted."""
    found = []

    def watch(module, name, n_paths):
        original = getattr(module, name)

        def watched(*arguments, **options):
            # Calls with dir_fd come from rmtree, which is watched as a whole.
            if options.get("dir_fd") is None and os.path.lexists(arguments[0]):
                touched = tuple(f"{os.path.realpath(path)}/" for path in arguments[:n_paths])
                found.extend((name, path) for path in files_in_use() if f"{path}/".startswith(touched))
            return original(*arguments, **options)

        monkeypatch.setattr(module, name, watched)

    for name, n_paths in {"rename": 2, "replace": 2, "unlink": 1, "remove": 1, "rmdir": 1}.items():
        watch(os, name, n_paths)
    watch(shutil, "rmtree", 1)
    monkeypatch.setattr(atomic, "_CAN_DELETE_OPEN_FILES", False)
    gc.disable()  # a file must not be closed by the luck of a collection
    yield found
    gc.enable()


def test_the_watch_sees_an_open_file_and_a_mapped_one(refused):
    pool = make().pool
    refused.clear()
    Path("p/encoded").rename("moved")
    with Path("open.txt").open("w"):
        Path("open.txt").unlink()
    assert {"numbers.npy", "open.txt"} <= {Path(path).name for _, path in refused}
    assert len(pool) == len(POOL)


def test_a_whole_campaign_with_every_output_written_twice(refused):
    table = POOL.with_columns(NOTES)
    table[:300].write_csv("d.csv")
    table[300:].write_parquet("more.parquet")
    assert run(f"init p --data d.csv {INIT} --role note=text") == 0
    assert run("add p more.parquet") == 0
    label(fp.Project("p"), 40)
    commands = [
        "next p -n 2 --out sheet.xlsx --force",
        "pending p --out tasks.json",
        "pending p --out sheet.csv",
        "export p --labels labels.parquet --history history.xlsx --model model.json --scorecard card.csv",
        "export p --labels labels.csv.gz",
        "predict model.json d.csv --out decided.parquet",
        "predict model.json more.parquet --out decided.csv",
        "monitor model.json d.csv --out watch.json",
        "report p --out report.json",
    ]
    assert {command: run(command) for command in commands * 2} == dict.fromkeys(commands, 0)
    assert refused == []


@pytest.mark.parametrize(
    "fault", [{"decision": fp.Rate(0.1, of="maybe")}, {"strategy": "none such"}, {"strategy": print}]
)
def test_a_project_that_is_refused_after_its_pool_was_mapped(refused, fault):
    with pytest.raises(fp.FairpickError):
        make(**fault)
    assert refused == []
    assert not Path("p/encoded").exists()


def test_rows_that_are_refused_after_they_were_mapped(refused, monkeypatch):
    project = make(data=POOL[:300], fairness=fp.DemographicParity())
    monkeypatch.setattr(storage, "is_small_run", lambda block: False)

    def refuse(target, pool, task):
        raise fp.FairpickError(f"The target does not suit {pool.n_groups} groups.")

    monkeypatch.setattr(fp.DemographicParity, "validate", refuse)
    with pytest.raises(fp.FairpickError, match="3 groups"):
        project.add(POOL[300:].with_columns(group=pl.lit("new")), force=True)
    assert refused == []


@pytest.mark.parametrize("version", ["format-1", "format-2"])
def test_an_older_project_is_migrated(refused, version):
    shutil.copytree(FIXTURES / version / "parity", "p")
    assert run("change p --budget 500") == 0
    assert refused == []


def test_a_large_pool_is_deleted_only_when_its_last_map_is_gone(refused, monkeypatch, tmp_path):
    monkeypatch.setattr(storage, "_HELD_CELLS", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    learner = fp.ActiveLearner(POOL.with_columns(NOTES).lazy(), roles={"note": "text"}, **CLASSES)
    learner.tell(rows := learner.ask(20), TRUTH[rows])
    groups = learner.pool.groups
    del learner
    gc.collect()
    assert list(tmp_path.glob("*/encoded"))
    del groups
    assert not list(tmp_path.glob("*/encoded"))
    assert refused == []


def test_a_scratch_folder_that_could_not_be_deleted_goes_with_the_next_write():
    (left := Path(".fairpick-scratch-0123456789abcdef")).mkdir()
    atomic.write_text("out.txt", "")
    assert not left.exists()
