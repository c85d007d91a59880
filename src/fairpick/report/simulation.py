"""The report of a simulation."""

import math
from typing import Any

from fairpick.metrics.registry import METRICS, RATE, metric
from fairpick.report.findings import Findings
from fairpick.report.html import render
from fairpick.report.plots import INK, MUTED, Curve, Panel, Point, colours, curve_panel, interval_panel, scatter_panel
from fairpick.simulation.config import CONSTANT, EVERY_LABEL
from fairpick.simulation.results import Estimate, Simulation
from fairpick.simulation.scoring import rated_class
from fairpick.simulation.splits import MAX_PAIRED_ROWS
from fairpick.targets.base import targets_of
from fairpick.targets.metric_fairness import pair_rule

_MOST_COLUMNS = 60


def simulation_page(simulation: Simulation) -> str:
    """One self-contained HTML page."""
    findings = Findings(simulation)
    legend = colours(simulation.strategies)
    task, grouping = simulation.table.task, simulation.table.whole.grouping

    def cell(measure: str, strategy: str, model: str | None = None) -> dict[str, str]:
        estimate = simulation.estimate(measure, strategy, model)
        interval = (
            f"{metric(measure).format_mean(estimate.low)} to {metric(measure).format_mean(estimate.high)}".replace(
                "% to", " to"
            )
        )
        return {
            "mean": metric(measure).format_mean(estimate.mean),
            "interval": "" if math.isnan(estimate.low) else interval,
        }

    return render(
        "simulation.html",
        simulation=simulation,
        findings=findings,
        cell=cell,
        legend=legend,
        measures={name: metric(name) for name in (*METRICS, *findings.key_measures) if name in simulation.measures},
        learning=[
            _learning(findings, legend, m, model) for model in findings.models[::-1] for m in findings.key_measures
        ],
        comparisons=[*_trade_off(findings, legend), *_against_random(findings, legend)],
        groups={
            name: RATE + name for name in (grouping.names if grouping else ()) if RATE + name in simulation.measures
        },
        rated_class=task.classes[rated_class(task)] if task.classes else None,
        protocol=_protocol(simulation),
        columns=_columns(simulation),
    )


def _learning(findings: Findings, legend: dict[str, str], measure: str, model: str) -> Panel:
    simulation, limits = findings.simulation, dict(findings.bounds)
    curves = [
        Curve(
            colour,
            simulation.checkpoints,
            [simulation.estimate(measure, name, model, labels) for labels in simulation.checkpoints],
            in_front=name in (findings.featured, "random"),
        )
        for name, colour in legend.items()
    ]
    baselines = [
        name for name in findings.rows if name not in legend and (name != CONSTANT or measure == findings.quality)
    ]
    levels = {findings.name(name): simulation.estimate(measure, name, model).mean for name in baselines}
    if measure in limits:
        levels["target"] = limits[measure]
    title = metric(measure).title + f", {model} model" * (len(findings.models) > 1)
    caption = f"{'Higher' if metric(measure).higher_is_better else 'Lower'} is better."
    lowest = None if measure == findings.quality else 0
    return curve_panel(
        title,
        curves,
        levels=levels,
        caption=caption,
        percent="y" * bool(metric(measure).in_percent),
        ylim=(lowest, None),
    )


def _trade_off(findings: Findings, legend: dict[str, str]) -> list[Panel]:
    simulation, quality, unfairness = findings.simulation, findings.quality, findings.unfairness
    if unfairness is None:
        return []
    looks = {CONSTANT: (MUTED, "s"), EVERY_LABEL: (INK, "D")} | {name: (c, "o") for name, c in legend.items()}
    points = [
        Point(
            looks[name][0],
            simulation.estimate(unfairness, name, model),
            simulation.estimate(quality, name, model),
            hollow=model != simulation.final_model and name != CONSTANT,
            marker=looks[name][1],
        )
        for name in findings.rows
        for model in findings.models
    ]
    caption = "Filled: constrained. Hollow: plain. " * (len(findings.models) > 1)
    caption += "Diamond: every label. " * simulation.design.every_label + f"Square: {findings.name(CONSTANT)}."
    return [
        scatter_panel(
            f"{metric(quality).title} against unfairness",
            points,
            metric(unfairness).title,
            metric(quality).title,
            limit=findings.bound[1] if findings.bound else None,
            caption=caption,
            percent="x" * bool(metric(unfairness).in_percent) + "y" * bool(metric(quality).in_percent),
        )
    ]


def _against_random(findings: Findings, legend: dict[str, str]) -> list[Panel]:
    if "random" not in legend or len(legend) < 2:
        return []
    gains: dict[str, Estimate] = {name: findings.gain(name, "random") for name in legend if name != "random"}
    quality = metric(findings.quality)
    axis = f"{quality.title} {'gained' if quality.higher_is_better else 'saved'}"
    caption = f"The {findings.simulation.final_model} model. Where a bar crosses zero, the difference could be chance."
    title, percent = "Gain over random labelling, split by split", "x" * bool(metric(findings.quality).in_percent)
    return [interval_panel(title, gains, legend, axis, caption=caption, percent=percent)]


def _protocol(simulation: Simulation) -> dict[str, str]:
    table, design, task = simulation.table, simulation.design, simulation.table.task
    pool_rows, test_rows = design.sizes(len(table))
    label = "one of " * bool(task.classes) + task.describe()
    facts: dict[str, Any] = {"Label": f"{table.target}: {label}."}
    if task.good is not None:
        facts["Good outcome"] = task.good_outcome
    elif not task.regression and table.whole.grouping:
        facts["Good outcome"] = (
            f"Not named, so the {metric('parity_ratio').in_text} and equal opportunity are not measured."
        )
    if table.whole.grouping:
        facts["Groups"] = f"{len(table.whole.grouping)}, by {' and '.join(table.whole.grouping.columns)}."
    if design.fairness is not None:
        facts["Target"] = f"{design.fairness.describe()[:1].upper()}{design.fairness.describe()[1:]}."
    if any(map(pair_rule, targets_of(design.fairness))):
        facts["Target"] += " A radius or tolerance that was not given is derived once, from the whole table."
        if test_rows > MAX_PAIRED_ROWS:
            facts["Target"] += f" Pairs are counted among {MAX_PAIRED_ROWS:,} of the test rows."
    if design.decision is not None:
        facts["Decision rule"] = f"Predicts {design.decision.describe()}."
    if design.directions:
        facts["Directions"] = f"{', '.join(f'{name} {way}' for name, way in design.directions.items())}."
    return facts | {
        "Estimator": "The default, a Bayesian additive model." if design.estimator is None else repr(design.estimator),
        "Splits": f"{design.trials:,} at random, from seed {design.seed}, and the same for every strategy: "
        f"{pool_rows:,} rows to pick from and {test_rows:,} to test on, of {len(table):,}.",
        "Campaign": f"{design.budget:,} labels in batches of {design.batch_size:,}. None is held out for an audit, "
        "as some are in a real campaign on any strategy but auto and random.",
        "Intervals": "95%, for the mean over splits of this table. They do not say how another table would differ.",
    }


def _columns(simulation: Simulation) -> dict[str, str]:
    columns = list(simulation.table.whole.encoder.describe().items())
    more = {"…": f"and {len(columns) - _MOST_COLUMNS:,} more"} if len(columns) > _MOST_COLUMNS else {}
    return dict(columns[:_MOST_COLUMNS]) | more
