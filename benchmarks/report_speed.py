"""How long `fairpick report` takes as a whole process, beside an earlier release: on Adult, and on a wide pool.

--release names that release's src folder. --wide-rows 0 leaves out the wide pool, which takes most of the time.
"""

import tempfile
from pathlib import Path

import numpy as np
from harness import ROOT, arguments, duration, in_turns, publish, python, table, verdict
from pools import answers, write_parquet

import fairpick as fp

TARGET = 2  # times faster than the release

# Each version makes its own project, with its own strategy and defaults.
CAMPAIGN = """
import sys, numpy, fairpick as fp
project, pool, labels, budget, *sensitive = sys.argv[1:]
labels = numpy.load(labels)
task = {"classes": ["no", "yes"], "good_outcome": "yes", "fairness": fp.DemographicParity()}
project = fp.Project.create(project, pool, sensitive=sensitive, budget=int(budget), **task)
while len(rows := project.ask(100)):
    project.tell(rows, labels[rows].tolist())
"""


def cases(folder, wide_rows):
    """Each case's name, budget and sensitive columns, once its pool and its labels are in the folder."""
    adult = fp.datasets.load_adult()
    adult.pool.write_parquet(folder / "pool.parquet")
    np.save(folder / "labels.npy", answers((adult.labels == adult.good_outcome).to_numpy()))
    yield "Adult, by sex", 400, ["sex"]
    yield "Adult, by sex × race", 400, ["sex", "race"]
    if wide_rows:  # the slowest case of grid.py
        np.save(folder / "labels.npy", answers(write_parquet(folder / "pool.parquet", wide_rows, 100)))
        yield f"{wide_rows:,} rows of 100 numbers", 100, ["group"]


def main():
    options, lines = arguments(__doc__, release="", wide_rows=1_000_000, repeats=3), []
    sources = [ROOT / "src", *filter(None, [options.release])]
    for source in sources:  # as an installer does
        python(["-m", "compileall", "-q", source])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for case, budget, sensitive in cases(folder, options.wide_rows):
            runs = []
            for source in sources:
                project = folder / f"project-{len(lines)}-{len(runs)}"
                files = project, folder / "pool.parquet", folder / "labels.npy"
                python(["-c", CAMPAIGN, *files, budget, *sensitive], source)
                runs.append((["-m", "fairpick", "report", project, "--out", f"{project}.html"], source))
            times = in_turns(runs, options.repeats if case.startswith("Adult") else 1)
            cells = [f"{duration(wall)} ({duration(cpu)} of CPU)" for wall, cpu in times]
            if options.release:
                ratio = times[1][0] / times[0][0]
                cells += [f"{ratio:.1f}×", f"{TARGET}×", verdict(ratio >= TARGET)]
            lines.append([f"{case}, {budget} labels", *cells])
    beside = ["The earlier release", "Faster", "Target", "Result"] if options.release else []
    publish("report_speed", table(["Pool", "`report`", *beside], lines))


if __name__ == "__main__":
    main()
