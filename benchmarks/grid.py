"""Time and peak memory of every strategy, model(), audit() and each command, on pools of many sizes and shapes."""

import contextlib
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import arguments, duration, publish, table
from pools import CLASSES, answers, peak_gigabytes, write_parquet

import fairpick as fp
from fairpick.strategies.registry import STRATEGIES

# name: (numeric columns, category columns)
SHAPES = {"narrow dense": (8, 0), "narrow categorical": (2, 6), "wide dense": (100, 0), "wide categorical": (10, 20)}
BATCH, START = 20, 100
PARITY = "--sensitive group --good-outcome yes --fairness parity"


def measured(function):
    """The result of a call, and its time and the process's peak memory meanwhile (outside Linux: so far)."""
    with contextlib.suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")
    start = time.perf_counter()
    result = function()
    return result, (time.perf_counter() - start, peak_gigabytes())


def play(learner, scores, n=BATCH, purpose="train"):
    rows = learner.ask(n, purpose=purpose)
    learner.tell(rows, answers(scores[rows], learner.task.regression))


def in_python(folder, rows, shape):
    """Writes the pool and its labels into ``folder``, and returns each step's figures."""
    import sklearn.cluster  # noqa: F401 - so that no step is charged with an import

    scores = write_parquet(folder / "pool.parquet", rows, *SHAPES[shape])
    labelled = pl.scan_parquet(folder / "pool.parquet").with_columns(label=pl.Series(answers(scores)))
    labelled.sink_parquet(folder / "labelled.parquet", compression="lz4")
    np.save(folder / "scores.npy", scores)
    figures = {}
    make = partial(fp.ActiveLearner, sensitive="group", classes=CLASSES, fairness=None)
    first, figures["`ActiveLearner(path)`"] = measured(partial(make, folder / "pool.parquet"))
    for regression, kind in [(False, ""), (True, ", regression")]:
        task = {"regression": True} if regression else {"classes": CLASSES, "good_outcome": "yes"}
        fairness = fp.MetricFairness() if regression else fp.DemographicParity()
        for name in reversed(
            STRATEGIES["regression" if regression else "classes"]
        ):  # auto comes last, and gives the model
            learner = fp.ActiveLearner(first.pool, fairness=fairness, strategy=name, **task)
            learner.tell(range(START), answers(scores[:START], regression))
            figures[f"`{name}`{kind}"] = measured(partial(play, learner, scores))[1]
        figures[f"`model()`{kind}"] = measured(learner.model)[1]
        play(learner, scores, 60, "audit")
        figures[f"`audit()`{kind}"] = measured(learner.audit)[1]
    return figures


def command(folder, line):
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "fairpick", *line.split()], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"fairpick {line} failed")
    return time.perf_counter() - start, peak_gigabytes(usage)


def commands(folder):
    figures = {}

    def run(line):
        figures[f"`fairpick {line.split()[0]}`"] = command(folder, line)

    run(f"init p --data pool.parquet --class no --class yes --budget 500 {PARITY}")
    run(f"next p -n {START} --out sheet.csv")
    sheet, ids = pl.read_csv(folder / "sheet.csv", columns=["row_id"]), fp.Project(folder / "p").ids
    scores = np.load(folder / "scores.npy", mmap_mode="r")[[ids.row(text) for text in sheet["row_id"]]]
    sheet.with_columns(label=answers(scores)).write_csv(folder / "sheet.csv")
    run("import p sheet.csv")
    run(f"next p -n {BATCH} --out second.csv")
    run(f"correct p {sheet['row_id'][0]} yes")
    for line in ("status p", "plan p", "report p --out report.html", "export p --labels labels.csv --model model.json"):
        run(line)
    run("predict model.json pool.parquet --out predictions.parquet")
    run(f"simulate labelled.parquet --target label --strategy auto --budget 60 --trials 2 --jobs 1 {PARITY}")
    return figures


def main():
    options = arguments(__doc__, sizes="3000,100000,3000000", shapes=",".join(SHAPES))
    sizes, parts = [int(size) for size in options.sizes.split(",")], []
    for shape in options.shapes.split(","):
        cells = []
        for rows in sizes:
            with tempfile.TemporaryDirectory() as name:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                    figures = fresh.submit(in_python, Path(name), rows, shape).result()
                cells.append(figures | commands(Path(name)))
        lines = [[step, *(f"{duration(c[step][0])}, {c[step][1]:.2f} GB" for c in cells)] for step in cells[0]]
        title = "**{}: {} numeric and {} category columns**".format(shape.capitalize(), *SHAPES[shape])
        parts.append(f"{title}\n\n{table(['Step', *(f'{rows:,} rows' for rows in sizes)], lines)}")
    note = (
        f"Each cell is one run's time and the whole process's peak memory. A strategy's is its first round of {BATCH} "
        f"after {START} labels, with the fit and whatever it prepares once."
    )
    publish("grid", "\n".join([*parts, note]))


if __name__ == "__main__":
    main()
