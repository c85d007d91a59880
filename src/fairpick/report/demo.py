"""The demo's page: a simulation's, with the peers in one picture and one campaign's results."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from fairpick.audit.result import Audit
from fairpick.model import Model
from fairpick.report.findings import Findings
from fairpick.report.plots import Curve, Panel, colours, curve_panel
from fairpick.report.simulation import simulation_page
from fairpick.simulation.config import EVERY_LABEL
from fairpick.simulation.results import Simulation

_QUANTILES = (0.97, 0.85, 0.75, 0.5, 0.1)  # of the scores of the people shown
_COLUMNS = ("age", "occupation", "hours-per-week")


def demo_page(simulation: Simulation, model: Model, new: pl.DataFrame, audit: Audit, audit_page: str) -> str:
    """``model`` is one campaign's, ``new`` rows that it never saw, and ``audit_page`` the link to its report."""
    return simulation_page(
        simulation,
        "demo.html",
        picture=_picture(simulation),
        people=list(_people(model, new)),
        words=audit.words,
        audit_page=audit_page,
    )


def _picture(simulation: Simulation) -> Panel:
    quality, steps = Findings(simulation).quality, simulation.checkpoints
    curves = [
        Curve(
            colour,
            steps,
            [simulation.estimate(quality, name, labels=labels) for labels in steps],
            dashed=simulation.design.strategies[name].estimator is not None,
            in_front=name == "auto",
            name=f"{name} (the default)" if name == "auto" else name,
        )
        for name, colour in colours(simulation.strategies).items()
    ]
    return curve_panel(
        "Precision: the share of those selected who do earn over $50,000",
        curves,
        levels={EVERY_LABEL: simulation.estimate(quality, EVERY_LABEL).mean},
        percent=True,
        size=(9, 4),
    )


def _people(model: Any, new: pl.DataFrame) -> Iterator[dict[str, Any]]:
    """A few rows from high scores to low, each with its decision and, if refused, the reasons."""
    scores = model.decision_function(new)
    chances, against = model.predict_proba(new)[:, 1], model.explain(new, top=2).drop_nulls("reason")
    for row in scores.argsort()[[int(share * len(new)) for share in _QUANTILES]].tolist():
        cells, is_selected = new.row(row, named=True), scores[row] > 0
        yield {
            "cells": {name: cells[name] for name in _COLUMNS},
            "selected": is_selected,
            "chance": chances[row],
            "reasons": [] if is_selected else against.filter(row=row)["reason"].to_list(),
        }
