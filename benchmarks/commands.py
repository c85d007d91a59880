"""Whole-process times of the project commands on Adult, and the memory of `predict` on a long file."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import arguments, duration, publish, table, verdict

import fairpick as fp
from fairpick.io.reading import read_table
from fairpick.io.writing import write_table

# A child's peak memory starts from its parent's, so a small process stands between this one and the command.
METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024))
"""


def run(*words):
    """The seconds and the peak bytes of one command."""
    command = [sys.executable, "-c", METER, sys.executable, "-m", "fairpick", *map(str, words)]
    return tuple(map(float, subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split()))


def campaign_times(folder, adult, repeats):
    """Rounds of 20 rows through Excel sheets, after the first 200 labels."""
    project, sheet = fp.Project(folder / "project"), folder / "batch.xlsx"
    for _ in range(10):
        rows = project.ask(20)
        project.tell(rows, adult.labels[rows])
    times = {name: [] for name in ("--help", "status", "import", "next")}
    for _ in range(repeats):
        times["--help"].append(run("--help")[0])
        times["next"].append(run("next", project.path, "-n", 20, "--out", sheet)[0])
        batch = read_table(sheet)
        write_table(batch.with_columns(label=adult.labels[[project.ids.row(i) for i in batch["row_id"]]]), sheet)
        times["import"].append(run("import", project.path, sheet)[0])
        times["status"].append(run("status", project.path)[0])
    return {name: statistics.median(each) for name, each in times.items()}


def audit_time(folder, adult, repeats, rows=1_000_000):
    """A CSV file of applicants with an id, two sensitive columns and a score."""
    rng, path = np.random.default_rng(0), folder / "scores.csv"
    people = adult.pool["sex", "race"][rng.integers(adult.pool.height, size=rows)]
    write_table(people.with_columns(id=np.arange(rows), score=rng.random(rows).round(4)), path)
    words = ["audit", path, "--predictions", "score", "--sensitive", "sex", "--sensitive", "race"]
    seconds = statistics.median(run(*words)[0] for _ in range(repeats))
    return f"`audit`, {rows:,} rows of CSV", "under 2 s", duration(seconds), verdict(seconds < 2)


def main():
    options = arguments(__doc__, rows=5_000_000, repeats=5)
    adult = fp.datasets.load_adult()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_table(adult.pool, folder / "adult.csv")
        task = ["--sensitive", "sex", "--class", "<=50K", "--class", ">50K", "--good-outcome", ">50K"]
        goal = ["--fairness", "parity", "--max-gap", 0.03, "--budget", 200 + 20 * options.repeats]
        init = run("init", folder / "project", "--data", folder / "adult.csv", *task, *goal)[0]
        times = campaign_times(folder, adult, options.repeats)
        lines = [
            (f"`{name}`", f"under {limit} s", duration(times[name]), verdict(times[name] < limit))
            for name, limit in {"--help": 0.3, "status": 1, "import": 1, "next": 2}.items()
        ]
        lines.append(("`init`", "", duration(init), ""))
        run("export", folder / "project", "--model", folder / "model.json")
        for kind, suffix in {"CSV": ".csv", "Parquet": ".parquet"}.items():
            new, out = folder / f"new{suffix}", folder / f"out{suffix}"
            starts = range(0, options.rows, adult.pool.height)
            write_table((adult.pool.head(options.rows - start) for start in starts), new)
            seconds, peak = run("predict", folder / "model.json", new, "--out", out)
            measured = f"{peak / 1e6:,.0f} MB, in {duration(seconds)}"
            lines.append((f"`predict`, {options.rows:,} rows of {kind}", "under 1 GB", measured, verdict(peak < 1e9)))
        lines.append(audit_time(folder, adult, options.repeats))
    publish("commands", table([f"Command, on Adult ({adult.pool.height:,} rows)", "Target", "Measured", ""], lines))


if __name__ == "__main__":
    main()
