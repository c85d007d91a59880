"""Figures 2 and 3 of "Active Approximately Metric-Fair Learning", with each claim beside what is measured."""

from collections.abc import Sequence
from itertools import count
from typing import Any

from fairpick.datasets import papers
from fairpick.datasets.sources import DataDir
from fairpick.formatting import percent
from fairpick.papers.amf import protocol as paper
from fairpick.papers.amf.claims import COMPARABLE, claims
from fairpick.papers.amf.protocol import COVID, INSURANCE, LIFE, MAX_SHARE, RMSE, SHARE, TRAINING_SHARE, Study
from fairpick.papers.reproduction import Claim, Section, beside, reproduction_page, stacked, stage, with_interval
from fairpick.report.plots import Curve, Panel, colours, curve_panel
from fairpick.simulation import Design, Estimate, LabelledTable, Simulation, replay
from fairpick.simulation.config import CONSTANT
from fairpick.simulation.runner import Progress
from fairpick.workflows.output import Folder, claim_folder, write_output

_TITLES = {SHARE: "Unfair share (%)", RMSE: "RMSE"}
_DEFAULT = "auto, with the target on the pool"


def reproduce_amf(
    out: Folder,
    *,
    data_dir: DataDir = None,
    trials: int = paper.SPLITS,
    settle: bool = False,
    seed: int = 0,
    n_jobs: int = -1,
    progress: Progress | None = None,
    force: bool = False,
) -> list[Claim]:
    """Run the paper's experiments, write the report to ``out``, and return the claims.

    They run on Insurance, on Life and, if ``data_dir`` holds it, on the COVID county table. ``settle`` adds as many
    splits as a verdict is likely to take.
    """
    with claim_folder(out, force=force):
        settings = [INSURANCE, LIFE, COVID] if papers.COVID.is_in(data_dir) else [INSURANCE, LIFE]
        tables = [setting.table(data_dir) for setting in settings]
        splits = [max(trials, setting.settling_splits) if settle else trials for setting in settings]
        options: list[dict[str, Any]] = [{"queries": paper.QUERIES, "trials": n, "seed": seed} for n in splits]
        parts, steps = 3 * len(settings) + 2, count()

        def run(table: LabelledTable, designs: list[Design]) -> list[Simulation]:
            return [
                replay(table, design, n_jobs=n_jobs, progress=stage(progress, next(steps), parts)) for design in designs
            ]

        studies = [
            Study(setting, *run(table, paper.designs(setting, table.whole.width, **own)))
            for setting, table, own in zip(settings, tables, options, strict=True)
        ]
        penalties, picking = run(tables[0], paper.sensitivity_designs(INSURANCE, tables[0].whole.width, **options[0]))
        found = beside(
            *(
                claims([study.first(n) for study in studies], penalties.first(n), picking.first(n))
                for n in (max(splits), paper.SPLITS)
            )
        )
        sections = [
            *(_comparison(study, model) for study in studies for model in study.models),
            _penalty_section(penalties),
            _picking_section("Figure 2c, d: the α with which rows are picked", picking, list(paper.RADII)),
            _picking_section("Figure 2c, d: the β with which rows are picked", picking, list(paper.TOLERANCES)),
        ]
        page = reproduction_page(
            "Active Approximately Metric-Fair Learning, reproduced",
            "Cao and Lan's experiments, run again under their protocol.",
            found,
            sections,
            _protocol(studies),
        )
        named = [
            (name, each) for study in studies for name, each in (study.models | {"default": study.default}).items()
        ]
        write_output(out, stacked([*named, ("penalty", penalties), ("picking", picking)]), page)
    return found


def _comparison(study: Study, model: str) -> Section:
    simulation = study.models[model]
    lines = {name: (simulation, name) for name in paper.STRATEGIES}
    if simulation is study.linear:
        lines[_DEFAULT] = (study.default, "auto")
    setting, design = study.setting, simulation.design
    text = (
        f"α = {setting.radius:g}, β = {setting.tolerance:g}, λ = {design.estimator.penalty:g}; "
        f"{design.start} starting labels, then batches of {design.batch_size}."
    )
    return _curves(f"Figure 3: {setting.name}, {model} model", text, lines)


def _picking_section(title: str, simulation: Simulation, names: list[str]) -> Section:
    text = "Insurance, linear model. The model and the measure keep the paper's α and β."
    return _curves(title, text, {name: (simulation, name) for name in names})


def _curves(title: str, text: str, lines: dict[str, tuple[Simulation, str]]) -> Section:
    """Learning curves and their ends. ``lines`` maps each name shown to a simulation and a strategy in it."""
    legend, first = colours(list(lines)), next(iter(lines.values()))[0]
    # With as many labels as features the model only interpolates, and its error would set the scale.
    labels, panels = first.checkpoints[1:], []
    for measure, name in _TITLES.items():
        curves = [
            Curve(legend[shown], labels, [_estimate(*line, measure, n) for n in labels], shown == _DEFAULT, True)
            for shown, line in lines.items()
        ]
        panels.append(curve_panel(name, curves, levels=_constant(first, measure)))
    return Section(title, text, legend, panels, _table(lines | {CONSTANT: (first, CONSTANT)}, first.design.budget))


def _penalty_section(simulation: Simulation) -> Section:
    legend = colours(["test rows", "training rows"])

    def panel(title: str, measures: Sequence[str]) -> Panel:
        curves = [
            Curve(colour, list(paper.PENALTIES.values()), [_estimate(simulation, n, measure) for n in paper.PENALTIES])
            for measure, colour in zip(measures, legend.values(), strict=False)
        ]
        return curve_panel(title, curves, levels=_constant(simulation, measures[0]), x_label="λ", xscale="log")

    panels = [panel(_TITLES[SHARE], [SHARE, TRAINING_SHARE]), panel(_TITLES[RMSE], [RMSE])]
    lines = {name: (simulation, name) for name in [*paper.PENALTIES, CONSTANT]}
    text = f"Insurance, linear model, on {simulation.design.budget} random labels."
    return Section("Figure 2a, b: the penalty", text, legend, panels, _table(lines, simulation.design.budget))


def _estimate(simulation: Simulation, name: str, measure: str, labels: int | None = None) -> Estimate:
    return Estimate.of(simulation.values(measure, name, labels=labels) * (1 if measure == RMSE else 100), 0)


def _constant(simulation: Simulation, measure: str) -> dict[str, float]:
    return {CONSTANT: _estimate(simulation, CONSTANT, measure).mean}


def _table(lines: dict[str, tuple[Simulation, str]], labels: int) -> list[list[str]]:
    rows = [
        [shown, with_interval(_estimate(*line, SHARE)), with_interval(_estimate(*line, RMSE), 4)]
        for shown, line in lines.items()
    ]
    return [[f"At {labels} labels", *_TITLES.values()], *rows]


def _protocol(studies: Sequence[Study]) -> dict[str, str]:
    design = studies[0].linear.design
    tables = {
        study.setting.name: f"{len(table):,} rows and {table.whole.width} features, with the label multiplied by "
        f"{study.setting.label_factor:g}. {table.credit}"
        for study in studies
        for table in [study.linear.table]
    }
    own = "The paper's own file is not public, so its figures cannot be matched."
    tables["COVID"] = f"{tables['COVID']} {own}" if "COVID" in tables else f"Left out: --data-dir lacks it. {own}"
    splits = ", ".join(f"{study.linear.design.trials} of {study.setting.name}" for study in studies)
    return {
        "Splits": f"There are {splits}, where the paper has {paper.SPLITS}. Each has a random 75% of the rows to pick "
        f"from and 25% to test on. Every method gets the same splits, from seed {design.seed}. "
        "Bands are 95% intervals of the mean.",
        "Encoding": "A 0/1 column for each level of a category but the first, the mean for a missing number, and "
        "every column standardised. Life is without its column of countries.",
        "Models": "The paper's Eq. 21 with its sign put right, an intercept and a small ridge; on the features "
        "themselves, or on random Fourier features with the paper's number and gamma.",
        "Strategies": "greedy is what the paper calls Uncertainty, and committee its QBC. Where too few rows satisfy "
        "Eq. 8, amf takes random ones. The paper gives a batch size only for cluster; here all share one.",
        "The default": f"The dashed curve is not the paper's: it is auto, with no starting labels, ridge regression "
        f"and MetricFairness(max_share={MAX_SHARE:g}).",
        "The constant": "The mean of the pool's labels. It is perfectly fair, so a model must beat it to be of use.",
        "The paper's words": f"Faster: a lower mean along the learning curve. Almost none: below {percent(MAX_SHARE)} "
        f"of all pairs of distinct test rows. Comparable: an RMSE less than {percent(COMPARABLE, 0)} higher. Often: "
        "in half of the comparisons. The paper does not say on which table it studied sensitivity.",
        **tables,
    }
