"""What every benchmark shares: options, timing, tables, and the page of figures that it writes."""

import argparse
import os
import platform
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = ("--data-dir", "--out", "--release", "--cache")  # options that a published command leaves out


def arguments(description, *, needs_data=False, **defaults):
    """Parse one option for each keyword, typed by its default, and --data-dir if the script reads tables."""
    parser = argparse.ArgumentParser(description=description)
    if needs_data:
        parser.add_argument("--data-dir", type=Path, required=True, help="the tables that docs/benchmarks.md lists")
    for name, default in defaults.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=type(default), default=default)
    return parser.parse_args()


def seconds(function, repeats=5):
    """The median wall-clock time of a call."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def python(words, source=None):
    """The wall-clock and CPU seconds of a Python process. It imports fairpick from ``source``, if that is given."""
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    start, used = time.perf_counter(), sum(os.times()[2:4])
    done = subprocess.run([sys.executable, *map(str, words)], env=environment, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return time.perf_counter() - start, sum(os.times()[2:4]) - used


def in_turns(runs, repeats):
    """The medians of :func:`python` for each (words, source). They take turns, so that all meet the same load."""
    rounds = [[python(*run) for run in runs] for _ in range(repeats)]
    return [tuple(map(statistics.median, zip(*times, strict=True))) for times in zip(*rounds, strict=True)]


def duration(value):
    return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def verdict(is_met):
    return "met" if is_met else "**missed**"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines) + "\n"


def publish(name, text):
    """Print the figures, and write them to the page that the manual includes."""
    machine = f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}"
    options = (
        f"{key} {value}" for key, value in zip(sys.argv[1::2], sys.argv[2::2], strict=False) if key not in FOLDERS
    )
    command = " ".join([f"python benchmarks/{Path(sys.argv[0]).name}", *options])
    page = f"{text.rstrip()}\n\nFrom `{command}`, on {machine}.\n"
    print(page)
    (ROOT / "docs" / "figures").mkdir(exist_ok=True)
    (ROOT / "docs" / "figures" / f"{name}.md").write_text(page, encoding="utf-8")


def claims_table(claims):
    """A paper's claims, on its own number of splits and, where there are any, on more."""

    def cell(claim):
        return f"**{claim.verdict}**{f' on {claim.splits} splits' if claim.splits else ''}. {claim.measured}"

    if not any(claim.as_in_paper for claim in claims):
        return table(["Where", "Claim", "Measured"], [[c.source, c.claim, cell(c)] for c in claims])
    rows = [[c.source, c.claim, cell(c.as_in_paper or c), cell(c) if c.as_in_paper else ""] for c in claims]
    return table(["Where", "Claim", "On the paper's splits", "On more"], rows)
