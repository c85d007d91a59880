"""Projects to serve, and servers for them: in the test's own process, or by the real command."""

import contextlib
import subprocess
import sys
import time

import httpx
import polars as pl
from loans import loans

import fairpick as fp
from fairpick.serving.queue import AnnotationQueue

MARKUP = "<script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'>"
TABLE = loans(400).with_columns(
    group=pl.col("group").replace({"a": "hidden-a", "b": "hidden-b"}),
    salary=pl.lit("hidden-salary"),
    note=pl.lit(f"{MARKUP}\nA second line."),
)


def make_project(path, *, rows=400, **options):
    task = {"classes": ["no", "yes"], "good_outcome": "yes", "fairness": fp.DemographicParity(max_gap=0.1)}
    if options.get("regression") or "classes" in options:
        task = {"fairness": None}
    options = {**task, "sensitive": "group", "drop": ["salary"], "budget": 60, **options}
    return fp.Project.create(path, TABLE.drop("repaid", "amount").head(rows), **options)


def truth(project, row_id):
    return TABLE["amount" if project.task.regression else "repaid"][project.ids.row(row_id)]


def here(project):
    """A runner that needs no process of its own."""
    return lambda job, *arguments: job(project, *arguments)


def make_desk(project, **options):
    return AnnotationQueue(project, here(project), **options)


def label(desk, name, n=1):
    """Answer up to ``n`` rows truly, at a desk that picks only when told to, and return them."""
    rows = []
    for _ in range(n):
        desk.refill()
        if (row := desk.next(name)["row"]) is None:
            break
        desk.answer(name, row["row_id"], truth(desk.project, row["row_id"]))
        rows.append(desk.project.ids.row(row["row_id"]))
    return rows


def eventually(condition, seconds=60):
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up, "It did not happen in time."
        time.sleep(0.02)
    return result


@contextlib.contextmanager
def command_server(project, *options):
    """`fairpick serve` on a free port of loopback: the process, the labellers' link and the owner's."""
    command = [sys.executable, "-m", "fairpick", "serve", project.path, "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            lines = [process.stdout.readline() for _ in range(2)]
            assert all(lines), process.stderr.read()
            yield process, *(line.split()[-1] for line in lines)
        finally:
            process.kill()


def client_for(link):
    page, token = link.split("#")
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.Client(base_url=httpx.URL(page).join("api/"), headers=headers, timeout=60, trust_env=False)
