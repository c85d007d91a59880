"""Rows that join a project: do kills lose any, does the time follow the rows added, and does the audit still cover?

Adders are forked, and Polars' threads do not survive a fork, so the kills come before this process uses it.
"""

import contextlib
import itertools
import random
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import polars as pl
from durability import FORK, in_child
from harness import arguments, duration, publish, seconds, table, verdict
from joblib import Parallel, delayed

import fairpick as fp

BATCH, ADDED = 200, 1000
POOL, BEFORE, AFTER, FRESH = 2000, 150, (0, 40, 150), 20_000
OPTIONS = {"classes": [0, 1], "good_outcome": 1, "sensitive": "group", "fairness": None}


def people(n, seed, shifted=False):
    """Rows, and a number that gives their class. Shifted ones differ in features, groups, towns and labels."""
    rng = np.random.default_rng(seed)
    group = rng.random(n) < (0.6 if shifted else 0.35)
    x = rng.normal(size=(n, 6)) + 0.4 * group[:, None] * [1, 0, 1, 0, 0, 0] + shifted * np.array([-1, 1, 0, 1, 0, 0])
    town = rng.choice(list("bcd" if shifted else "abc"), n)
    slopes = [1.0, -0.5, 0.3, 0.8, 0, 0] if shifted else [2.0, 1.0, -1.0, 0, 0, 0]
    number = x @ slopes + (town == "b") + rng.logistic(size=n) * (1.5 if shifted else 0.7)
    return pl.DataFrame(x).with_columns(town=pl.Series(town), group=pl.Series(np.where(group, "f", "m"))), number


def batch(number):
    """Every tenth row has a known label, and each batch has a town of its own."""
    rows, y = people(BATCH, number)
    known = [int(value > 0) if i % 10 == 0 else None for i, value in enumerate(y)]
    return rows.with_columns(pl.col("town").replace("c", f"town {number}"), y=pl.Series(known))


def create(path):
    fp.Project.create(path, batch(0), target="y", budget=1000, **OPTIONS)


def add_until_killed(path, acknowledge):
    project = fp.Project(path)
    for number in itertools.count(len(project.pool) // BATCH):
        rows, start = batch(number), time.perf_counter()
        project.add(rows)
        acknowledge.send((number, time.perf_counter() - start))


def inspect(path, promised, report):
    project = fp.Project(path)
    pool, labels = project.pool, project.labels
    rows = np.arange(len(pool))
    whole = pl.concat(batch(number) for number in range(-(-len(pool) // BATCH)))
    known = {row: label for row, label in enumerate(whole["y"]) if label is not None}
    is_right = pool.raw(rows).equals(whole.drop("y")) and labels == known
    is_right = is_right and np.array_equal(pool.take(rows).dense(), pool.encoder.encode(whole).dense())
    unentered = len(list(path.glob("added/*"))) > len(project.settings.later_runs)
    report.send({"lost": max(promised * BATCH - len(pool), 0), "wrong": not is_right, "unentered": unentered})


def kills(folder, count):
    rng, found = random.Random(0), Counter()
    for trial in range(count):
        if not (path := folder / f"killed-{trial // 10}").exists():
            in_child(create, path).join()
        receive, send = FORK.Pipe(duplex=False)
        adder = in_child(add_until_killed, path, send)
        send.close()
        number, took = max(receive.recv(), receive.recv())
        # Every other kill waits for the files to appear, which is when there is most to break.
        while trial % 2 and adder.is_alive() and not (path / "added" / f"{(number + 1) * BATCH:010d}").exists():
            time.sleep(0.0002)
        time.sleep(rng.uniform(0, took / 8 if trial % 2 else took))
        adder.kill()
        adder.join()
        with contextlib.suppress(EOFError), receive:
            while True:
                number, _ = receive.recv()
        receive, send = FORK.Pipe(duplex=False)
        in_child(inspect, path, number + 1, send).join()
        found.update(receive.recv() if receive.poll() else {"wrong": 1})
    lines = [
        ["Acknowledged rows lost", found["lost"]],
        ["Projects with a row, a feature or a label amiss", found["wrong"]],
    ]
    title = f"{count} kills during `add`, {found['unentered']} of them while its files were being written or entered:"
    return f"{title}\n\n" + table(["Count", "Target", "Measured", ""], [(a, 0, n, verdict(not n)) for a, n in lines])


def times(folder, n_rows, with_ids):
    """Seconds for the command, and for the call alone."""
    path, starts = folder / f"timed-{n_rows}-{with_ids}", itertools.count(n_rows, ADDED)

    def rows(start, n):
        ids = {"ref": pl.format("A{}", pl.int_range(start, start + n))} if with_ids else {}
        return people(n, start)[0].with_columns(**ids)

    def next_file():
        rows(next(starts), ADDED).write_csv(file := folder / "more.csv")
        return file

    project = fp.Project.create(path, rows(0, n_rows), id_column="ref" if with_ids else None, budget=10, **OPTIONS)
    command = [sys.executable, "-m", "fairpick", "add", path]
    whole = seconds(lambda: subprocess.run([*command, next_file()], check=True, capture_output=True), 3)
    return whole, seconds(lambda: project.add(next_file()), 3)


def speed(folder, most_rows):
    lines = []
    for with_ids in (True, False):
        small, large = (times(folder, n_rows, with_ids) for n_rows in (most_rows // 100, most_rows))
        cells = [f"{duration(whole)} ({duration(call)})" for whole, call in (small, large)]
        ratio = large[0] / small[0]
        lines.append(["By id" if with_ids else "By value", *cells, f"{ratio:.2f}", verdict(ratio <= 1.5)])
    header = ["Repeats are found", f"To {most_rows // 100:,} rows", f"To {most_rows:,}", "Ratio", "At most 1.5"]
    return f"Adding {ADDED:,} rows: the command, and in brackets `Project.add` alone.\n\n" + table(header, lines)


def true_figures(model, rows, labels, is_regression):
    predicted, is_f = model.predict(rows, force=True), (rows["group"] == "f").to_numpy()
    if is_regression:
        return {"rmse": np.sqrt(np.mean((predicted - labels) ** 2))}
    rates = [predicted[own & (labels == 1)].mean() for own in (is_f, ~is_f)]
    return {"accuracy": np.mean(predicted == labels), "equal_opportunity_gap": abs(rates[0] - rates[1])}


def campaign(seed):
    """For each stage and figure, whether the interval holds the truth for the rows that it claims to speak for."""
    warnings.simplefilter("ignore")
    kind, found = ("auto", "held out", "regression")[seed % 3], []
    is_regression = kind == "regression"
    parts = [people(n, [seed, n, shifted], shifted) for n in (POOL, FRESH) for shifted in (False, True)]
    (first, more, *fresh), labels = [p[0] for p in parts], [y if is_regression else (y > 0) * 1 for _, y in parts]
    options = {"regression": True, "sensitive": "group", "fairness": None} if is_regression else OPTIONS
    learner, in_pool = fp.ActiveLearner(first, random_state=seed, **options), np.concatenate(labels[:2])

    def label(n):
        for _ in range(2):
            for purpose in ("train", "audit") if kind == "held out" else ("train",):
                rows = learner.ask(n // 2, purpose=purpose)
                learner.tell(rows, in_pool[rows])

    label(BEFORE)
    learner.extend(more)
    for earlier, stage in itertools.pairwise((0, *AFTER)):
        label(stage - earlier)
        audit = learner.audit()
        spoken = 1 if audit.unreached else 2
        rows, truth = pl.concat(fresh[:spoken]), np.concatenate(labels[2 : 2 + spoken])
        for name, true in true_figures(learner.model(), rows, truth, is_regression).items():
            found.append(((kind, name, stage), (audit[name].low <= true <= audit[name].high, spoken == 2)))
    return found


def coverage(seeds, jobs):
    found = defaultdict(list)
    for key, outcome in itertools.chain(*Parallel(jobs)(map(delayed(campaign), seeds))):
        found[key].append(outcome)
    lines = []
    for (kind, name, stage), outcomes in sorted(found.items()):
        covers, whole = np.mean(outcomes, axis=0)
        lines.append([kind, f"`{name}`", stage, f"{whole:.0%}", f"{covers:.1%}", verdict(covers >= 0.92)])
    header = ["Campaign", "Figure", "Labels since", "Speaks for all rows", "Coverage", "At least 92%"]
    title = f"After {BEFORE} labels, {POOL:,} shifted rows join as many; {len(seeds) // 3} campaigns of each kind:"
    return f"{title}\n\n" + table(header, lines)


def main():
    options = arguments(__doc__, kills=100, rows=1_000_000, campaigns=100, first_seed=3000, jobs=2, publish=1)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        parts = [kills(Path(scratch), options.kills), speed(Path(scratch), options.rows)]
    parts.append(coverage(range(options.first_seed, options.first_seed + 3 * options.campaigns), options.jobs))
    publish("growth", "\n".join(parts)) if options.publish else print(*parts, sep="\n")


if __name__ == "__main__":
    main()
