import subprocess
import sys
from pathlib import Path

import pytest
from campaigns import TRUTH, label, make

import fairpick as fp

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and file size limits")


def test_kills_and_simultaneous_writers_lose_no_label():
    script = Path(__file__).parents[2] / "benchmarks" / "durability.py"
    done = subprocess.run([sys.executable, script, "--kills=15", "--publish=0"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("| met |") == 7


def test_a_full_disk_refuses_the_import_and_keeps_the_rest():
    project = make()
    rows = label(project, 10)
    Path("all.csv").write_text("row_id,label\n" + "".join(f"{project.ids.of(r)},{v}\n" for r, v in enumerate(TRUTH)))
    size = Path("p/project.sqlite").stat().st_size
    limited = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"
    command = [sys.executable, "-c", f"{limited}; from fairpick.cli import main; main()", "import", "p", "all.csv"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("Error: Cannot use")
    assert "disk has room" in done.stderr
    assert sorted(fp.Project("p").labels) == sorted(rows)
    assert project.import_sheet("all.csv").labelled == 390
