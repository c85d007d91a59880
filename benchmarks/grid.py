"""Time and peak memory of every feature, in Python, the commands and the page, on pools of many sizes and shapes."""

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
from harness import arguments, duration, publish, seconds, table
from page import client_of, row_after, served
from pools import CLASSES, answers, made_up, peak_gigabytes, write_parquet

import fairpick as fp
from fairpick.strategies.registry import STRATEGIES

# name: (numeric columns, category columns)
SHAPES = {"narrow dense": (8, 0), "narrow categorical": (2, 6), "wide dense": (100, 0), "wide categorical": (10, 20)}
BATCH, START = 20, 100
PARITY = "--sensitive group --good-outcome yes --fairness parity"
MEANS = fp.MeanParity(max_gap=0.1)
# By whether the label is a number. Each choice replaces or adds to the usual ones.
USUAL = {
    False: {"classes": CLASSES, "good_outcome": "yes", "fairness": fp.DemographicParity()},
    True: {"regression": True, "fairness": fp.MetricFairness()},
}
CHOICES = {
    False: {
        "`Rate`": {"decision": fp.Rate(0.2)},
        "`Costs`": {"decision": fp.Costs({"yes": 5})},
        "two targets": {"fairness": [fp.DemographicParity(), fp.EqualOpportunity()]},
        "`directions`": {"directions": {"x0": "up", "x1": "up"}},
    },
    True: {"`MeanParity`": {"fairness": MEANS}, "two targets": {"fairness": [MEANS, fp.MetricFairness()]}},
}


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


def write_files(folder, rows, shape):
    """The pool, with and without its labels, and a tenth as many new rows. Returns the pool's scores."""
    scores = write_parquet(folder / "pool.parquet", rows, *SHAPES[shape])
    labelled = pl.scan_parquet(folder / "pool.parquet").with_columns(label=pl.Series(answers(scores)))
    labelled.sink_parquet(folder / "labelled.parquet", compression="lz4")
    made_up(rows // 10, *SHAPES[shape], seed=rows)[0].write_parquet(folder / "new.parquet")
    np.save(folder / "scores.npy", scores)
    return scores


def in_python(folder, rows, shape):
    import sklearn.cluster  # noqa: F401 - so that no step is charged with an import

    scores, figures = write_files(folder, rows, shape), {}
    new = pl.read_parquet(folder / "new.parquet")

    def step(name, function, *arguments, **options):
        result, figures[name] = measured(partial(function, *arguments, **options))
        return result

    def started(regression, **choices):
        learner = fp.ActiveLearner(pool, **USUAL[regression] | choices)
        learner.tell(range(START), answers(scores[:START], regression))
        return learner

    pool = step(
        "`ActiveLearner(path)`", fp.ActiveLearner, folder / "pool.parquet", sensitive="group", **USUAL[False]
    ).pool
    for regression, kind in [(False, ""), (True, ", regression")]:
        for name in reversed(STRATEGIES["regression" if regression else "classes"]):  # auto's learner is kept
            step(f"`{name}`{kind}", play, learner := started(regression, strategy=name), scores)
        model = step(f"`model()`{kind}", learner.model)
        play(learner, scores, 60, "audit")
        step(f"`audit()`{kind}", learner.audit)
        for name, choices in CHOICES[regression].items():
            step(f"`model()` with {name}{kind}", started(regression, **choices).model)
        if regression:
            step("`predict_interval(new)`", model.predict_interval, new)
            continue
        proxy = answers(scores + np.random.default_rng(0).normal(size=rows))
        step("`model()` with `proxy_label`", started(False, proxy_label=proxy).model)
        step("`scorecard()`", model.scorecard)
        step("`save_scorecard()` as SQL", model.save_scorecard, folder / "scorecard.sql")
        step("`explain(new)`", model.explain, new)
        step("`monitor(new)`", model.monitor, new)
        step("`extend(new)`", learner.extend, new)
    return figures


def truth(folder, row_ids):
    ids = fp.Project(folder / "p").ids
    return answers(np.load(folder / "scores.npy", mmap_mode="r")[[ids.row(text) for text in row_ids]])


def command(folder, line):
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "fairpick", *line.split()], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in ((0, 3, 4, 5) if line.startswith("monitor") else (0,)):  # its alarms
        raise SystemExit(f"fairpick {line} failed")
    return time.perf_counter() - start, peak_gigabytes(usage)


def commands(folder):
    figures = {}

    def run(line, shown=""):
        figures[f"`fairpick {line.split()[0]}{shown}`"] = command(folder, line)

    run(f"init p --data pool.parquet --class no --class yes --budget 500 {PARITY}")
    run(f"next p -n {START} --out sheet.csv")
    row_ids = pl.read_csv(folder / "sheet.csv")["row_id"]
    pl.DataFrame({"row_id": row_ids, "label": truth(folder, row_ids)}).write_csv(folder / "sheet.csv")
    run("import p sheet.csv")
    run(f"next p -n {BATCH} --out second.csv")
    run(f"correct p {row_ids[0]} yes")
    for line in ("status p", "plan p", "review p", "alternatives p", "report p --out report.html"):
        run(line)
    run("export p --labels labels.csv --model model.json --scorecard points.sql")
    run("predict model.json pool.parquet --out predictions.parquet")
    run("predict model.json pool.parquet --out reasons.parquet --scores --reasons 3", " --reasons")
    run("monitor model.json labelled.parquet --label label")
    run("change p --rate yes=0.2", " --rate")
    figures |= page(folder)
    run("add p new.parquet")
    run(f"simulate labelled.parquet --target label --strategy auto --budget 60 --trials 2 --jobs 1 {PARITY}")
    return figures


def page(folder):
    """Times alone, since the server's memory is spread over its processes."""
    figures = {}

    def step(name, function):
        figures[f"Page: {name}"] = seconds(function, 1), None

    with served(folder / "p") as links, client_of(links[0]) as labeller, client_of(links[1]) as owner:
        next_row = partial(row_after, labeller, "a")
        step("the first row", lambda: next_row("next"))
        (label,) = truth(folder, [row_id := next_row("next")])
        step("a label, and the next row", lambda: next_row("label", row_id=row_id, label=label))
        for part in ("progress", "findings", "curve"):
            step(f"the owner's {part}", lambda part=part: owner.get(f"owner/{part}").raise_for_status())
        choice = {"limits": [0.05], "rate": 0.3, "of": "yes"}
        step("moving the rate", lambda: owner.post("owner/preview", json=choice).raise_for_status())
    return figures


def cell(time, gigabytes):
    return duration(time) + ("" if gigabytes is None else f", {gigabytes:.2f} GB")


def main():
    options = arguments(__doc__, sizes="3000,100000,1000000", shapes=",".join(SHAPES))
    sizes, parts = [int(size) for size in options.sizes.split(",")], []
    for shape in options.shapes.split(","):
        cells = []
        for rows in sizes:
            with tempfile.TemporaryDirectory() as name:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                    figures = fresh.submit(in_python, Path(name), rows, shape).result()
                cells.append(figures | commands(Path(name)))
        lines = [[step, *(cell(*each[step]) for each in cells)] for step in cells[0]]
        title = "**{}: {} numeric and {} category columns**".format(shape.capitalize(), *SHAPES[shape])
        parts.append(f"{title}\n\n{table(['Step', *(f'{rows:,} rows' for rows in sizes)], lines)}")
    note = (
        f"Each cell is one run's time and the whole process's peak memory. A strategy's is its first round of {BATCH} "
        f"after {START} labels, with the fit and whatever it prepares once. `new` has a tenth as many rows as "
        "the pool. The page's calls go to `fairpick serve` on loopback."
    )
    publish("grid", "\n".join([*parts, note]))


if __name__ == "__main__":
    main()
