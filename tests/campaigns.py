"""What the tests of projects share: small projects, a labeller, and the commands run in this process."""

import shlex

import polars as pl
import pytest
from loans import loans

import fairpick as fp
from fairpick.cli import main
from fairpick.io.reading import read_table

LOANS = loans(400)
POOL, TRUTH, AMOUNTS = LOANS.drop("repaid", "amount"), LOANS["repaid"], LOANS["amount"]
CLASSES = {"sensitive": "group", "classes": ["no", "yes"], "good_outcome": "yes", "fairness": None, "budget": 100}
REGRESSION = {"classes": None, "good_outcome": None, "regression": True}
INIT = "--sensitive group --class no --class yes --good-outcome yes --fairness none --budget 60"


def make(path="p", data=POOL, **options):
    return fp.Project.create(path, data, **{**CLASSES, **options})


def label(project, n, truth=TRUTH, **who):
    rows = project.ask(n, **who)
    project.tell(rows, truth[rows], **who)
    return rows.tolist()


def sheet(path):
    return read_table(path, text=True)


def filled(path, labels):
    return sheet(path).with_columns(label=pl.Series(labels, dtype=pl.String))


def run(command):
    """The exit status of a command: 0, or the message."""
    with pytest.raises(SystemExit) as stop:
        main(shlex.split(command))
    return stop.value.code
