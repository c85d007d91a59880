"""``example``, ``init`` and ``change``."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fairpick.cli import options
from fairpick.cli.options import Force, Opened, ProjectPath
from fairpick.cli.progress import progress_bar
from fairpick.errors import FairpickError

_MOST_COLUMNS = 60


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
    fairness: options.Fairness,
    budget: Annotated[int, Option("--budget", metavar="N", help="The most rows to label, audit rows included.")],
    *,
    columns: options.Columns,
    classes: Annotated[
        list[str] | None, Option("--class", metavar="CLASS", help="A possible label. Repeat it for each.")
    ] = None,
    good_outcome: options.GoodOutcome = None,
    regression: options.Regression = False,
    target: Annotated[
        str | None, Option(metavar="COL", help="A column of labels already known, blank elsewhere.")
    ] = None,
    id_column: Annotated[str | None, Option("--id", metavar="COL", help="A column of your own ids.")] = None,
    show: Annotated[
        list[str] | None, Option(metavar="COL", help="Let labellers see a sensitive or dropped column.")
    ] = None,
    hide: Annotated[list[str] | None, Option(metavar="COL", help="Keep a column from labellers.")] = None,
    limits: options.Limits,
    predictions: Annotated[
        str | None, Option(metavar="COL", help="Train nothing: audit the model that made this column.")
    ] = None,
    strategy: Annotated[str, Option(metavar="NAME", help="How rows are picked.")] = "auto",
    audit_share: Annotated[
        float, Option(metavar="S", help="The share of each batch that is drawn for the audit.")
    ] = 0.2,
    seed: options.Seed = 0,
) -> None:
    """Start a labelling project from a table."""
    from fairpick.project.project import Project
    from fairpick.targets.registry import make_target

    if bool(classes) == regression or len(classes or ()) == 1:
        raise FairpickError(
            "Give either --class for each possible label, as in --class no --class yes, or --regression."
        )
    goal = make_target(fairness, **vars(limits))
    with progress_bar(f"Reading {data.name}"):
        made = Project.create(
            project,
            data,
            fairness=goal,
            budget=budget,
            classes=options.parse_classes(classes) if classes else None,
            regression=regression,
            good_outcome=good_outcome,
            target=target,
            id_column=id_column,
            predictions=predictions,
            show=show or (),
            hide=hide or (),
            strategy=strategy,
            audit_share=audit_share,
            random_state=seed,
            **columns,
        )
    readings = list(made.columns.items())
    width = max(len(name) for name, _ in readings[:_MOST_COLUMNS])
    print(f"Read {data} like this. To read a column otherwise, start again with --role, --drop or --use.\n")
    for name, reading in readings[:_MOST_COLUMNS]:
        print(f"  {name:{width}}  {reading}")
    if len(readings) > _MOST_COLUMNS:
        print(f"  and {len(readings) - _MOST_COLUMNS:,} more: fairpick status {shlex.quote(str(project))} --json")
    print(f"\n{made.status(with_model=False)}")


def change(
    project: Opened,
    budget: Annotated[int | None, Option(metavar="N", help="The new budget.")] = None,
    fairness: Annotated[str | None, Option(metavar="NAME", help=options.FAIRNESS_HELP)] = None,
    *,
    limits: options.Limits,
) -> None:
    """Change a project's budget or fairness target. The labels stay."""
    from fairpick.targets.registry import make_target

    if fairness is None and (budget is None or set(vars(limits).values()) != {None}):
        raise FairpickError("Give --budget, or the whole new target, as in --fairness parity --max-gap 0.03.")
    project.change(budget=budget, **({} if fairness is None else {"fairness": make_target(fairness, **vars(limits))}))
    print(project.status())
