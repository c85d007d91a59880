"""The report of a simulation."""

import math
from typing import Any

from fairpick.audit.ordering import natural_order
from fairpick.data.task import Task
from fairpick.metrics.pairwise import PAIR_ROWS
from fairpick.metrics.registry import METRICS, RATE, metric
from fairpick.models.settings import describe_directions
from fairpick.report.findings import Findings
from fairpick.report.html import render
from fairpick.report.plots import Curve, Panel, colours, curve_panel, shortened
from fairpick.simulation.config import CONSTANT
from fairpick.simulation.results import Estimate, Simulation
from fairpick.simulation.scoring import BY_GROUP
from fairpick.targets.metric_fairness import pair_rule
from fairpick.targets.partition import POOLED, partition

_MOST_COLUMNS = 60  # a judgement: a longer table is not read


def simulation_page(simulation: Simulation, template: str = "simulation.html", **more: Any) -> str:
    """One self-contained HTML page. Another ``template`` extends this one, and is given ``more`` values."""
    findings = Findings(simulation)
    legend = colours(simulation.strategies)
    task, names = simulation.table.task, partition(simulation.table.whole).names

    def cell(measure: str, estimate: Estimate) -> dict[str, str]:
        mean, low, high = map(metric(measure).format_mean, (estimate.mean, estimate.low, estimate.high))
        return {"mean": mean, "interval": "" if math.isnan(estimate.low) else f"{low.removesuffix('%')} to {high}"}

    def by_group(prefix: str) -> dict[str, str]:
        columns = {name: prefix + name for name in dict.fromkeys([*names, POOLED])}
        measured = {name: column for name, column in columns.items() if column in simulation.measures}
        return natural_order({n: c for n, c in measured.items() if simulation.estimate(c, CONSTANT).trials})

    return render(
        template,
        **more,
        simulation=simulation,
        findings=findings,
        cell=cell,
        legend=legend,
        measures={name: metric(name) for name in (*METRICS, *findings.key_measures) if name in simulation.measures},
        opening=[_learning(findings, legend, measure, simulation.final_model) for measure in findings.key_measures[:2]],
        learning=[
            _learning(findings, legend, measure, model)
            for model in findings.models[::-1]
            for measure in findings.key_measures[2 * (model == simulation.final_model) :]
        ],
        groups={title: columns for title, prefix in _group_figures(task).items() if (columns := by_group(prefix))},
        protocol=_protocol(simulation),
        columns=_columns(simulation),
    )


def _group_figures(task: Task) -> dict[str, str]:
    """What is measured of each group, by title, and the start of its columns' names."""
    if task.regression:
        return {metric(prefix.removesuffix(": ")).title: prefix for prefix in BY_GROUP}
    return {f"Given “{task.classes[task.featured]}”": RATE}


def _learning(findings: Findings, legend: dict[str, str], measure: str, model: str) -> Panel:
    simulation, limits = findings.simulation, dict(findings.bounds)
    # These are named on the plot, and drawn last so that the recommended strategy lies on top.
    names = [name for name in dict.fromkeys([findings.recommended, findings.default, "random"]) if name in legend]
    curves = [
        Curve(
            legend[name],
            simulation.checkpoints,
            [simulation.estimate(measure, name, model, labels) for labels in simulation.checkpoints],
            dashed=simulation.design.strategies[name].estimator is not simulation.design.estimator,
            in_front=name in names,
            name=shortened(name) if name in names else "",
        )
        for name in [*(name for name in legend if name not in names), *names[::-1]]
    ]
    baselines = [
        name for name in findings.rows if name not in legend and (name != CONSTANT or measure == findings.quality)
    ]
    levels = {findings.name(name): simulation.estimate(measure, name, model).mean for name in baselines}
    is_up, good_side = metric(measure).higher_is_better, None
    if measure in limits:
        levels["target"] = limits[measure]
        good_side = (limits[measure], math.inf) if is_up else (-math.inf, limits[measure])
    title = metric(measure).title + f", {model} model" * (len(findings.models) > 1)
    caption = f"{'Higher' if is_up else 'Lower'} is better." + " The shaded side meets the target." * bool(good_side)
    in_percent = bool(metric(measure).in_percent)
    return curve_panel(title, curves, levels=levels, caption=caption, percent=in_percent, good_side=good_side)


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
        facts["Groups"] = f"{len(table.whole.grouping.complete())}, by {' and '.join(table.whole.grouping.columns)}."
    if design.fairness is not None:
        facts["Target"] = f"{design.fairness.describe()[:1].upper()}{design.fairness.describe()[1:]}."
    if pair_rule(design.fairness):
        facts["Target"] += " A radius or tolerance that was not given is derived once, from the whole table."
        if test_rows > PAIR_ROWS:
            facts["Target"] += f" Pairs are counted among {PAIR_ROWS:,} of the test rows."
    if design.decision is not None:
        facts["Decision rule"] = f"Predicts {design.decision.describe()}."
    if design.directions:
        facts["Directions"] = f"{describe_directions(design.directions)}."
    estimator = "The default, a Bayesian additive model." if design.estimator is None else repr(design.estimator)
    others = (
        f"For “{n}”, {m.estimator!r}." for n, m in design.strategies.items() if m.estimator is not design.estimator
    )
    return facts | {
        "Estimator": " ".join([estimator, *others]),
        "Splits": f"{design.trials:,} at random, from seed {design.seed}, and the same for every strategy. Of the "
        f"{len(table):,} rows, each split has {pool_rows:,} to pick from and {test_rows:,} to test on.",
        "Campaign": f"{design.budget:,} labels in batches of {design.batch_size:,}. All of them train the model. "
        "A real campaign needs further labels for its audit, unless its strategy is auto or random.",
        "Intervals": "95%, for the mean over splits of this table. They do not say how another table would differ.",
    }


def _columns(simulation: Simulation) -> dict[str, str]:
    columns = list(simulation.table.whole.encoder.describe().items())
    more = {"…": f"and {len(columns) - _MOST_COLUMNS:,} more"} if len(columns) > _MOST_COLUMNS else {}
    return dict(columns[:_MOST_COLUMNS]) | more
