"""``fit``."""

import textwrap
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fairpick.cli import choices, options
from fairpick.cli.progress import progress_bar
from fairpick.cli.simulate import WIDTH
from fairpick.errors import FairpickError


def fit(
    file: Annotated[Path, Argument(metavar="FILE", help="A labelled table: CSV, TSV, Excel or Parquet.")],
    target: Annotated[str, Option(metavar="COL", help="The column of labels.")],
    *,
    out: Annotated[Path, Option(metavar="FILE", help="The model file to write.")] = Path("model.json"),
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Write the audit as an HTML page, with a JSON file beside it.")
    ] = None,
    columns: options.Columns,
    fairness: Annotated[list[str] | None, Option(metavar="NAME", help=choices.FAIRNESS_HELP)] = None,
    limits: choices.Limits,
    decisions: choices.Decisions,
    force: options.Force = False,
) -> None:
    """Fit a scorecard to a table whose labels you have, and audit it by cross-validation."""
    from fairpick.formatting import listed
    from fairpick.targets.registry import make_target
    from fairpick.workflows.fit import fit_file
    from fairpick.workflows.report import report_paths

    if not fairness and any(limit is not None for limit in vars(limits).values()):
        raise FairpickError("A limit needs a target. Name one with --fairness, as in --fairness parity.")
    goal = make_target(fairness or [choices.NONE], columns["sensitive"] or (), **vars(limits))
    settings = {"fairness": goal, **choices.with_directions(decisions)}
    with progress_bar("Fitting"):
        learner, fitted = fit_file(file, out, report, {"target": target, **columns}, settings, force)
        audit, account = learner.audit(), learner.account(lambda row: f"{row + 1:,} of the data")
    read = [name for name in fitted.encoder.columns if name not in fitted.encoder.unused]
    written = listed([str(path) for path in (out, *(report_paths(report) if report else ()))])
    notes = [*audit.notes, *audit.news_in(account.notes)]
    print(textwrap.fill(audit.headline, WIDTH))
    for line in (f"The scorecard reads {listed(read or ['no column'], most=20)}.", *notes):
        print(textwrap.fill(line, WIDTH, initial_indent="- ", subsequent_indent="  "))
    if learner.question is not None:
        print(f"\n{learner.conclusion()}\n")
    print(f"Wrote {written}.")
