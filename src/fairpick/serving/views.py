"""What the pages show, as JSON values: rows for labellers, and findings for the owner."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import polars as pl

from fairpick.audit.intervals import Interval
from fairpick.metrics.registry import metric
from fairpick.project.project import Project

if TYPE_CHECKING:
    from fairpick.audit.result import TargetVerdict

RowView = dict[str, Any]

_OF_THE_MODEL = ("model", "problem", "audit", "outlook", "next_step")


def row_views(project: Project, rows: list[int]) -> list[RowView]:
    """Each row's id, and the cells that labellers may see, as text. Nothing tells how the row was picked."""
    data = project.rows(rows)
    columns = [_texts(column) for column in data]
    return [
        {"row_id": project.ids.of(row), "cells": list(zip(data.columns, cells, strict=True))}
        for row, *cells in zip(rows, *columns, strict=True)
    ]


def _texts(column: pl.Series) -> list[str | None]:
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0").to_list()
    return [None if cell is None else str(cell) for cell in column]


def progress(project: Project, is_present: Callable[[str], bool], picking_problem: str | None) -> dict[str, Any]:
    """The counts of ``Project.status``, and who is at the page. It needs no fit."""
    revision, summary = project.revision, project.status(with_model=False).to_dict()
    return {
        **{name: value for name, value in summary.items() if name not in _OF_THE_MODEL},
        "revision": revision,
        "present": [name for name in summary["labellers"] if is_present(name)],
        "picking_problem": picking_problem,
    }


def findings(project: Project) -> dict[str, Any]:
    """The current model's account and audit, and the audit's figures in words."""
    revision, summary = project.revision, project.status()
    found = {"revision": revision, "model": summary.model, "problem": summary.problem}
    if (audit := summary.audit) is None:
        return {**found, "audit": None, "words": None}
    words: dict[str, Any] = {
        "figures": {name: _words(name, estimate) for name, estimate in audit.items()},
        "groups": {
            group: {name: _words(name, estimate) for name, estimate in each.figures.items()}
            for group, each in audit.groups.items()
        },
    }
    words["verdicts"] = [_verdict_words(each) for each in audit.verdicts]
    for each, said in zip(audit.verdicts, words["verdicts"], strict=True):
        if each.limit == audit.limit:
            words |= {"decisive": said, "limit": said["limit"]}
    return {**found, "audit": audit.to_dict(), "words": words}


def _verdict_words(verdict: "TargetVerdict") -> dict[str, str]:
    name, title = verdict.limit.metric, verdict.title
    own = {"title": title[0].upper() + title[1:], "limit": metric(name).format(verdict.limit.limit)}
    return _words(name, verdict.decisive) | own


def _words(name: str, estimate: Interval) -> dict[str, str]:
    value, interval = estimate.parts(name)
    return {"title": metric(name).title, "value": value, "interval": interval}
