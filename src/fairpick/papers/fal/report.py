"""Figures 3 to 7 of "Fair Active Learning", with each claim beside what is measured."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from fairpick.datasets.examples import load_adult
from fairpick.datasets.papers import load_compas
from fairpick.datasets.sources import DataDir
from fairpick.papers.fal import protocol as paper
from fairpick.papers.fal.claims import COMPARABLE, LARGE_SHARE, METRICS, ORDERS_OF_MAGNITUDE, claims
from fairpick.papers.reproduction import Claim, Section, beside, reproduction_page, stacked, stage, with_interval
from fairpick.report.plots import Curve, Panel, Point, colours, curve_panel, scatter_panel
from fairpick.simulation import Estimate, LabelledTable, Simulation, replay
from fairpick.simulation.config import CONSTANT, EVERY_LABEL, PLAIN
from fairpick.simulation.oracle import AS_PUBLISHED
from fairpick.simulation.runner import Progress
from fairpick.strategies import Nested
from fairpick.workflows.output import Folder, claim_folder, write_output

_BASELINES = [paper.RANDOM, paper.AL]
_FAL = [paper.FIXED, paper.MILD, paper.ADAPTIVE]


def reproduce_fal(
    out: Folder,
    *,
    data_dir: DataDir = None,
    trials: int = paper.SPLITS,
    settle: bool = False,
    adult_pool_rows: int | None = None,
    seed: int = 0,
    n_jobs: int = -1,
    progress: Progress | None = None,
    force: bool = False,
) -> list[Claim]:
    """Run the paper's experiments on COMPAS and Adult, write the report to ``out``, and return the claims.

    ``settle`` adds as many splits as a verdict is likely to take. Fewer ``trials`` or a cap on ``adult_pool_rows`` save
    time; the report then says that it departs from the paper.
    """
    splits = {name: max(trials, most) if settle else trials for name, most in paper.SETTLING_SPLITS.items()}
    designs = paper.designs(splits, seed, adult_pool_rows)
    with claim_folder(out, force=force):
        tables = paper.tables(
            *(LabelledTable.of(data, **AS_PUBLISHED) for data in (load_compas(data_dir), load_adult()))
        )
        done = {
            name: replay(tables[name], design, n_jobs=n_jobs, progress=stage(progress, part, len(designs)))
            for part, (name, design) in enumerate(designs.items())
        }
        runs = paper.Experiments(**{"headline": done["compas"]} | done)
        literal_seconds = paper.literal_seconds(runs.compas)
        found = beside(*(claims(each, literal_seconds) for each in (runs, runs.first(paper.SPLITS))))
        page = reproduction_page(
            "Fair Active Learning, reproduced",
            "Anahideh, Asudeh and Thirumuruganathan's experiments, run again under their protocol.",
            found,
            _sections(runs, literal_seconds),
            _protocol(runs),
        )
        write_output(out, stacked(done.items()), page)
    return found


def _sections(runs: paper.Experiments, literal_seconds: Any) -> list[Section]:
    information, compas, opportunity = paper.INFORMATION, runs.compas, runs.opportunity
    by_difference = [*_BASELINES, *paper.BY_DIFFERENCE.values()]
    with_fbc = [paper.FIXED, paper.ADAPTIVE, paper.FBC_FIXED, paper.FBC_ADAPTIVE]
    return [
        _section("Figure 3: FAL on COMPAS", compas, [*_BASELINES, *_FAL], information),
        _section("Figure 4: FAL on Adult", runs.adult, runs.adult.strategies, information),
        _section("Figure 5: absolute difference as the measure, on COMPAS", compas, by_difference, "parity_gap"),
        _fair_section("Figure 6: fair LR on the final labels, on COMPAS", compas, [*_BASELINES, *_FAL]),
        _section("Figure 7: FAL and FBC on COMPAS", compas, with_fbc, information, literal_seconds),
        _fair_section("Footnote 8: fair LR in every round, on COMPAS", runs.footnote, runs.footnote.strategies),
        _section("Adult as the authors' code prepares it", runs.authors_adult, runs.adult.strategies, information),
        _section("The Nested variants, on COMPAS", compas, [paper.AL, paper.FIXED, *paper.NESTED], information),
        _section(
            "Equal opportunity as the measure, on COMPAS", opportunity, opportunity.strategies, paper.OPPORTUNITY_GAP
        ),
    ]


def _estimate(simulation: Simulation, *key: Any) -> Estimate:
    """Every measure shown here lies between 0 and 1."""
    return Estimate.of(simulation.values(*key), 0, 1)


def _section(title: str, simulation: Simulation, names: list[str], measure: str, literal: Any = None) -> Section:
    legend, labels = colours(names), simulation.checkpoints
    panels = [] if literal is None else [_timing(simulation, legend, literal)]
    for shown in (measure, "accuracy"):
        curves = [
            Curve(colour, labels, [_estimate(simulation, shown, name, PLAIN, n) for n in labels], in_front=True)
            for name, colour in legend.items()
        ]
        levels = {"every label": simulation.estimate(shown, EVERY_LABEL).mean}
        if shown == "accuracy":
            levels["majority class"] = simulation.estimate(shown, CONSTANT).mean
        panels.append(curve_panel(METRICS[shown][0], curves, levels=levels))
    panels.append(_trade_off(simulation, legend, measure, [PLAIN]))
    return Section(title, _splits(simulation), legend, panels, _table(simulation, [(name, PLAIN) for name in names]))


def _fair_section(title: str, simulation: Simulation, names: list[str]) -> Section:
    legend, models = colours(names), [PLAIN, paper.FAIR_LR]
    # Where fair LR ran in the rounds, it is the campaign's plain model too.
    cells = [(name, model) for name in names for model in models if (name, model) != (paper.FAIR_ROUNDS, PLAIN)]
    panel = _trade_off(simulation, legend, paper.INFORMATION, models)
    return Section(title, _splits(simulation), legend, [panel], _table(simulation, cells))


def _splits(simulation: Simulation) -> str:
    return f"Splits: {simulation.design.trials:,}."


def _trade_off(simulation: Simulation, legend: dict[str, str], measure: str, models: Sequence[str]) -> Panel:
    points = [
        Point(
            colour,
            _estimate(simulation, measure, name, model),
            simulation.estimate("accuracy", name, model),
            hollow=model != models[-1],
        )
        for name, colour in legend.items()
        for model in models
    ]
    caption = "Filled: the last model is fair LR. Hollow: it is plain LR." * (len(models) > 1)
    return scatter_panel(
        f"At {simulation.design.budget} labels", points, METRICS[measure][0], "Accuracy", caption=caption
    )


def _timing(simulation: Simulation, legend: dict[str, str], literal: Any) -> Panel:
    labels = simulation.checkpoints

    def a_query(name: str, first: int, last: int) -> Estimate:
        before, after = (simulation.values("seconds", name, labels=n) for n in (first, last))
        return _mean_only((after - before) / (last - first))

    curves = [
        Curve(colour, labels[1:], [a_query(name, *span) for span in pairwise(labels)])
        for name, colour in legend.items()
    ]
    curves.append(Curve(legend[paper.FIXED], labels, [_mean_only(seconds) for seconds in literal.T], dashed=True))
    caption = "Dashed: FAL by literal refits, as the paper ran it, timed on a sample of candidates and scaled."
    return curve_panel("CPU seconds a query", curves, caption=caption, yscale="log")


def _mean_only(values: Any) -> Estimate:
    return Estimate.of([values.mean()])


def _table(simulation: Simulation, cells: list[tuple[str, str]]) -> list[list[str]]:
    decimals = {measure: places for measure, (_, places) in METRICS.items() if measure in simulation.measures}
    rows = [[f"At {simulation.design.budget} labels", *(METRICS[measure][0] for measure in decimals)]]
    for name, model in [*cells, (EVERY_LABEL, PLAIN), (CONSTANT, PLAIN)]:
        shown = "majority class" if name == CONSTANT else name if model == PLAIN else f"{name}, then {model}"
        figures = (with_interval(_estimate(simulation, m, name, model), d) for m, d in decimals.items())
        rows.append([shown, *figures])
    return rows


def _protocol(runs: paper.Experiments) -> dict[str, str]:
    compas, adult = runs.compas, runs.adult
    design, (pool_rows, test_rows) = compas.design, adult.design.sizes(len(adult.table))
    is_capped = pool_rows + test_rows < len(adult.table)
    cap = f"Unlike the paper's, the pool is sampled down to {pool_rows:,} rows. " * is_capped
    return {
        "Splits": f"At random (the paper has {paper.SPLITS}), 60% to pick from and 40% to test on, from seed "
        f"{design.seed}, and the same for every method. Bands and bars are 95% intervals of the mean.",
        "Campaigns": f"{paper.STARTING_LABELS} starting labels, half of each class, then one query at a time over "
        f"every candidate: up to {design.budget} labels on COMPAS and {adult.design.budget} on Adult.",
        "Classifier": "L2 logistic regression (LR) with C = 1 and a penalised intercept, as in liblinear. "
        "The sensitive column is no feature. "
        "Fair LR allows no covariance between the group and the logit on its training rows; the paper names no bound.",
        "Unfairness": "Of hard predictions. FAL lowers it on the initial pool; the figures show it on the test rows, "
        "and results.csv has both.",
        "The paper's words": f"About as accurate: less than {COMPARABLE} lower. Dramatic or pronounced: unfairness "
        f"falls below {LARGE_SHARE:.0%} of what it was. Orders of magnitude: {ORDERS_OF_MAGNITUDE} times or more. "
        "To outperform: clearly better in accuracy or fairness, and not clearly worse in the other.",
        "COMPAS": f"{len(compas.table):,} defendants. As in the authors' code, the label is any new offence within two "
        f"years, though their text says a violent one. {compas.table.credit}",
        "Adult": f"{len(adult.table):,} complete rows without the survey weight. Numbers are standardised, and "
        f"categories are 0 or 1 indicators. {cap}{adult.table.credit}",
        "Footnote 8": f"Fair LR must be refitted for every candidate, so both sides look ahead for "
        f"{paper.FOOTNOTE_CANDIDATES} candidates a round, at α = 0.6, and both are judged by a last fit of fair LR.",
        "The authors' Adult": "As in their code, numbers are scaled from 0 to 1, and the pool is cut to "
        f"{runs.authors_adult.design.sizes(len(adult.table))[0]:,} rows. Their own file of features is not published.",
        "Nested": f"Of the {Nested().shortlist} rows of highest entropy, the fairest by FAL's term or by FBC's. With "
        "Append, a row whose label made the model fairer counts twice.",
        "Equal opportunity": f"The look-ahead measures it on {paper.VALIDATION_LABELS} random labels, half from each "
        "group, which are bought first and not trained on. The authors' code gets a fifth of the table for free. "
        "The gap is among those who did not offend again; in their code, among those who did.",
    }
