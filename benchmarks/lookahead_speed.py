"""FAL's queries beside those of the first release, which git must hold: their times, and whether the picks agree."""

import inspect
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from harness import ROOT, arguments, duration, publish, table, verdict
from pools import answers, write_parquet

import fairpick as fp

# name: (numeric columns, category columns)
SHAPES = {"2 numbers and 6 categories": (2, 6), "100 numbers": (100, 0), "10 numbers and 20 categories": (10, 20)}


def queries(pool, labels, sensitive, known, rounds, first=None):
    """The median time of an ``ask``, and every pick. The ``known`` labels are the first rows, or picks of ``first``."""
    classes = sorted(set(labels))
    settings = {"classes": classes, "fairness": None, "reserve": 0}
    # The first release reads every column, and has no `use`. Both sides must fit the same model.
    columns = (pl.scan_parquet(pool) if isinstance(pool, Path) else pool).drop(sensitive).collect_schema().names()
    features = {"use": columns} if "use" in inspect.signature(fp.ActiveLearner).parameters else {}
    start = fp.ActiveLearner(pool, sensitive=sensitive, strategy=first or "random", **features, **settings)
    start.tell(rows := np.arange(10 if first else known), labels[rows])
    while len(start.labels) < known:
        start.tell(rows := start.ask(1), labels[rows])
    learner = fp.ActiveLearner(start.pool, strategy="fal", history=start.history, **settings)
    times, picks = [], []
    for _ in range(rounds):
        began = time.perf_counter()
        rows = learner.ask(1)
        times.append(time.perf_counter() - began)
        learner.tell(rows, labels[rows])
        picks += rows.tolist()
    return statistics.median(times), picks


def on_adult(known, first=None):
    adult = fp.datasets.load_adult()
    frame = adult.frame[np.random.default_rng(known).permutation(adult.frame.height)[:27_133]]
    return queries(frame.drop(adult.target), frame[adult.target].to_numpy(), "sex", known, 15, first)


def on_made_up(numbers, categories):
    with tempfile.TemporaryDirectory() as folder:
        labels = np.asarray(answers(write_parquet(path := Path(folder) / "pool.parquet", 100_000, numbers, categories)))
        return queries(path, labels, "group", 100, 3)


CASES = {
    **{f"Adult, 27,133 rows, from {known} random labels": (on_adult, known) for known in (30, 100, 250)},
    "Adult, from 100 labels picked by `uncertainty`": (on_adult, 100, "uncertainty"),
    **{f"100,000 rows of {name}": (on_made_up, *shape) for name, shape in SHAPES.items()},
}


def measured(case, source):
    line, environment = [sys.executable, "-W", "ignore", __file__, "--case", case], {"PYTHONPATH": str(source)}
    return json.loads(subprocess.check_output(line, env=os.environ | environment))


def main():
    options = arguments(__doc__, release="249c6f2", case="")
    if options.case:
        function, *settings = CASES[options.case]
        print(json.dumps(function(*settings)))
        return
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", options.release, "src"], cwd=ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
        for case, (function, *_) in CASES.items():
            repeats = range(3 if function is on_adult else 1)
            runs = [[measured(case, root / "src") for root in (Path(folder), ROOT)] for _ in repeats]
            (before, theirs), (now, ours) = (sorted(side)[len(side) // 2] for side in zip(*runs, strict=True))
            same = f"{sum(np.equal(ours, theirs))} of {len(ours)}"
            goals = [verdict(before / now >= least) if function is on_adult else "" for least in (2, 4)]
            rows.append([case, duration(before), duration(now), f"{before / now:.1f}×", same, *goals])
    header = ["One query", f"At `{options.release}`", "Now", "Faster by", "Same picks", "At least 2×", "Goal: 4×"]
    note = "\nMedians, on Adult of three runs in turn. Both sides have the same model, and every core."
    publish("lookahead_speed", table(header, rows) + note)


if __name__ == "__main__":
    main()
