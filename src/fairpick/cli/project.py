"""``example``, ``init`` and ``change``."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from fairpick.cli import choices, options
from fairpick.cli.options import Force, OpenedToFit, ProjectPath
from fairpick.cli.progress import progress_bar
from fairpick.errors import FairpickError

if TYPE_CHECKING:
    from fairpick.project.project import Project

_MOST_COLUMNS = 60  # about one screen of a terminal

AuditShare = Annotated[
    float | None,
    Option(
        metavar="S",
        help="The share of rows to hold out for the audit. By default 0 under auto and random, and 0.2 otherwise.",
    ),
]
Overlap = Annotated[float | None, Option(metavar="S", help="The share of rows to send to a second person too.")]
Guide = Annotated[Path | None, Option(metavar="FILE.md", help="Instructions for labellers, in Markdown.")]


def example(
    name: Annotated[str, Argument(metavar="NAME", help="adult or german-credit.")] = "adult",
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write to.")] = Path("fairpick-example"),
    fill: Annotated[
        Path | None, Option(metavar="SHEET", help="Play the labeller: fill in a sheet of the example's rows.")
    ] = None,
    force: Force = False,
) -> None:
    """Write example files to try a project on."""
    from fairpick.workflows.example import fill_sheet, write_example

    if fill is None:
        print("\n".join(write_example(name, out, force=force)))
    else:
        print(f"Filled in {fill_sheet(name, fill, force=force):,} true labels in {fill}.")


def init(
    project: ProjectPath,
    data: Annotated[Path, Option("--data", metavar="FILE", help="The rows to label: CSV, TSV, Excel or Parquet.")],
    budget: Annotated[int, Option("--budget", metavar="N", help="The most rows to label, audit rows included.")],
    *,
    fairness: Annotated[
        list[str] | None, Option(metavar="NAME", help=f"{choices.FAIRNESS_HELP} Required, unless there is a question.")
    ] = None,
    columns: options.Columns,
    classes: Annotated[
        list[str] | None, Option("--class", metavar="CLASS", help="A possible label. Repeat it for each.")
    ] = None,
    target: Annotated[
        str | None, Option(metavar="COL", help="A column of labels that are already known, blank in the other rows.")
    ] = None,
    id_column: Annotated[str | None, Option("--id", metavar="COL", help="A column of your own ids.")] = None,
    show: Annotated[
        list[str] | None, Option(metavar="COL", help="Let labellers see a sensitive or dropped column.")
    ] = None,
    hide: Annotated[list[str] | None, Option(metavar="COL", help="Hide this column from labellers.")] = None,
    limits: choices.Limits,
    decisions: choices.Decisions,
    predictions: Annotated[
        str | None, Option(metavar="COL", help="Audit this column's predictions or scores, and train no model.")
    ] = None,
    strategy: Annotated[str, Option(metavar="NAME", help="How rows are picked.")] = "auto",
    audit_share: AuditShare = None,
    overlap: Overlap = None,
    guide: Guide = None,
    seed: options.Seed = 0,
) -> None:
    """Start a labelling project from a table."""
    from fairpick.project.project import Project
    from fairpick.targets.registry import make_target

    if bool(classes) == columns["regression"] or len(classes or ()) == 1:
        raise FairpickError(
            "Give either --class for each possible label, as in --class no --class yes, or --regression."
        )
    if not fairness and not decisions.get("question"):
        raise FairpickError("Choose a target, as in --fairness parity or --fairness none, or ask a --question.")
    goal = make_target(fairness or [choices.NONE], columns["sensitive"] or (), **vars(limits))
    with progress_bar(f"Reading {data.name}"):
        made = Project.create(
            project,
            data,
            fairness=goal,
            budget=budget,
            classes=options.parse_classes(classes) if classes else None,
            target=target,
            id_column=id_column,
            predictions=predictions,
            show=show or (),
            hide=hide or (),
            strategy=strategy,
            audit_share=audit_share,
            overlap=overlap or 0.0,
            guide=guide,
            random_state=seed,
            **choices.with_directions(decisions),
            **columns,
        )
    readings = list(made.columns.items())
    width = max(len(name) for name, _ in readings[:_MOST_COLUMNS])
    print(f"Read {data} like this. To read a column otherwise, start again with --role, --drop or --use.\n")
    for name, reading in readings[:_MOST_COLUMNS]:
        print(f"  {name:{width}}  {reading}")
    if len(readings) > _MOST_COLUMNS:
        print(f"  and {len(readings) - _MOST_COLUMNS:,} more: fairpick status {shlex.quote(str(project))} --json")
    print(f"\n{_picking(made)}\n\n{made.status(with_model=False)}")


def change(
    project: OpenedToFit,
    budget: Annotated[int | None, Option(metavar="N", help="The new budget.")] = None,
    fairness: Annotated[list[str] | None, Option(metavar="NAME", help=choices.FAIRNESS_HELP)] = None,
    *,
    limits: choices.Limits,
    decisions: choices.Decisions,
    strategy: Annotated[str | None, Option(metavar="NAME", help="How rows are picked from now on.")] = None,
    audit_share: AuditShare = None,
    overlap: Overlap = None,
    guide: Guide = None,
    weights: options.Weights = None,
) -> None:
    """Change a project's budget, targets, question, model options, weights, strategy or guide. The labels stay."""
    from fairpick.targets.registry import make_target

    named = {"budget": budget, "strategy": strategy, "audit_share": audit_share, "overlap": overlap, "guide": guide}
    changes: dict[str, Any] = {name: value for name, value in named.items() if value is not None}
    changes |= choices.with_directions(decisions, project.directions)
    changes |= {} if weights is None else {"weights": None if weights == choices.NONE else weights}
    if fairness:
        grouping = project.settings.grouping
        changes["fairness"] = make_target(fairness, grouping.columns if grouping else (), **vars(limits))
    elif set(vars(limits).values()) != {None} or not changes:
        raise FairpickError(
            "Give --budget, --rate, --cost, --direction, --max-columns, --question, --weights, --strategy, --overlap "
            "or --guide, or the whole new target, as in --fairness parity --max-gap 0.03."
        )
    project.change(**changes)
    print(f"{_picking(project)}\n\n{project.status()}")


def _picking(project: "Project") -> str:
    if project.settings.predictions_column is not None:
        with project.own_campaign() as auditor:
            hint = " If lower scores are better, as for a risk, negate the column and start again."
            return "Every label goes to the audit." + f" {auditor.reading}{hint}" * bool(auditor.reading)
    share = f"{100 * project.audit_share:g}% of them" if project.audit_share else "none"
    twice = f" {100 * project.overlap:g}% go to a second person too." if project.overlap else ""
    return f"Rows are picked by {project.strategy_name}, and {share} are held out for the audit.{twice}"
