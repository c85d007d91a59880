"""The demo's page: a simulation's page, with the results of one campaign added."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from fairpick.audit.result import Audit
from fairpick.model import Model
from fairpick.report.simulation import simulation_page
from fairpick.simulation.results import Simulation

# Of the scores of the people shown, chosen to lie on both sides of the top fifth.
_QUANTILES = (0.97, 0.85, 0.75, 0.5, 0.1)


def demo_page(simulation: Simulation, model: Model, new: pl.DataFrame, audit: Audit, audit_page: str) -> str:
    """``model`` is one campaign's, ``new`` rows that it never saw, and ``audit_page`` the link to its report."""
    people = list(_people(model, new))
    return simulation_page(simulation, "demo.html", people=people, words=audit.words, audit_page=audit_page)


def _people(model: Any, new: pl.DataFrame) -> Iterator[dict[str, Any]]:
    """A few rows from high scores to low, each with its decision and, if refused, the reasons."""
    scores, read = model.decision_function(new), set(model.scorecard()["column"])
    chances, against = model.predict_proba(new)[:, 1], model.explain(new, top=2).drop_nulls("reason")
    for row in scores.argsort()[[int(share * len(new)) for share in _QUANTILES]].tolist():
        cells, is_selected = new.row(row, named=True), scores[row] > 0
        yield {
            "cells": {name: value for name, value in cells.items() if name in read},
            "selected": is_selected,
            "chance": chances[row],
            "reasons": [] if is_selected else against.filter(row=row)["reason"].to_list(),
        }
