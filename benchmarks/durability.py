"""Kill writers at random moments, and let many write at once: no acknowledged label may be lost.

Writers are forked, which costs next to nothing. Polars' threads do not survive a fork, so only they may use it.
"""

import contextlib
import itertools
import multiprocessing
import random
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import scipy.sparse.linalg  # noqa: F401 - here and below, so that no writer has to import it
from harness import arguments, publish, table, verdict

import fairpick.learner
import fairpick.project.create
import fairpick.project.sheets  # noqa: F401
from fairpick import Project

FORK = multiprocessing.get_context("fork")
BATCH = 10
ROUNDS = 5  # of each simultaneous writer


def label_of(row):
    return "yes" if row % 3 else "no"


def in_child(function, *values):
    process = FORK.Process(target=function, args=values)
    process.start()
    return process


def create(path, budget):
    pool = np.random.default_rng(0).normal(size=(50_000, 3))
    Project.create(path, pool, classes=["no", "yes"], fairness=None, budget=budget)


def write_until_killed(path, acknowledge):
    """Batch b is the rows from b × BATCH on. Every other one goes through a sheet."""
    project, sheet = Project(path), path.with_suffix(".csv")
    for batch in itertools.count(len(project.labels) // BATCH):
        rows = range(batch * BATCH, (batch + 1) * BATCH)
        if batch % 2:
            project.tell(rows, [label_of(row) for row in rows])
        else:
            sheet.write_text("row_id,label\n" + "".join(f"{project.ids.of(row)},{label_of(row)}\n" for row in rows))
            project.import_sheet(sheet)
        acknowledge.send(batch)


def kills(path, count):
    in_child(create, path, 100).join()
    rng, found = random.Random(0), Counter()
    for _ in range(count):
        receive, send = FORK.Pipe(duplex=False)
        writer = in_child(write_until_killed, path, send)
        send.close()
        acknowledged = [receive.recv(), receive.recv()]
        time.sleep(rng.uniform(0, 0.02))
        writer.kill()
        writer.join()
        with contextlib.suppress(EOFError), receive:
            while True:
                acknowledged.append(receive.recv())
        found["within a transaction"] += (path / "project.sqlite-journal").exists()
        labels = Project(path).labels
        promised = range((max(acknowledged) + 1) * BATCH)
        found["lost"] += sum(labels.get(row) != label_of(row) for row in promised)
        found["half"] += sum(size != BATCH for size in Counter(row // BATCH for row in labels).values())
        found["acknowledged"] = len(promised)
    with contextlib.closing(sqlite3.connect(path / "project.sqlite")) as database:
        found["damaged"] = int(database.execute("PRAGMA integrity_check").fetchone()[0] != "ok")
    return found


def ask_and_tell(path, name, start, acknowledge):
    project = Project(path)
    start.wait()
    while len(rows := project.ask(BATCH, who=name).tolist()):
        project.tell(rows, [label_of(row) for row in rows], who=name)
        acknowledge.put(rows)


def writers(path, count):
    budget = count * ROUNDS * BATCH + 3
    in_child(create, path, budget).join()
    start, queue = FORK.Barrier(count), FORK.SimpleQueue()
    processes = [in_child(ask_and_tell, path, f"writer {number}", start, queue) for number in range(count)]
    for process in processes:
        process.join()
    told = []
    while not queue.empty():
        told += queue.get()
    labels = Project(path).labels
    return {
        "acknowledged": len(told),
        "lost": sum(labels.get(row) != label_of(row) for row in told),
        "twice": len(told) - len(set(told)),
        "off budget": abs(len(labels) - budget),
        "failed": sum(process.exitcode != 0 for process in processes),
    }


def main():
    options = arguments(__doc__, kills=200, writers=8, publish=1)
    with tempfile.TemporaryDirectory() as scratch:
        killed, shared = kills(Path(scratch, "a"), options.kills), writers(Path(scratch, "b"), options.writers)
    first = f"{options.kills} kills, {killed['within a transaction']} of them within a transaction"
    second = f"{options.writers} writers at once"
    faults = [
        (first, f"Labels lost, of {killed['acknowledged']:,} acknowledged", killed["lost"]),
        ("", "Imports left half done", killed["half"]),
        ("", "Damaged databases", killed["damaged"]),
        (second, f"Labels lost, of {shared['acknowledged']:,} acknowledged", shared["lost"]),
        ("", "Rows given to two writers", shared["twice"]),
        ("", "Rows over or under the budget", shared["off budget"]),
        ("", "Writers that failed", shared["failed"]),
    ]
    text = table(["Trial", "Count", "Target", "Measured", ""], [(*f[:2], 0, f[2], verdict(not f[2])) for f in faults])
    publish("durability", text) if options.publish else print(text)
    sys.exit(any(count for *_, count in faults))


if __name__ == "__main__":
    main()
