"""``plan`` and ``report``."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from fairpick.cli.progress import progress_bar
from fairpick.cli.project_options import Force, ProjectPath, Trust


def plan(
    project: ProjectPath,
    width: Annotated[float, Option(metavar="W", help="The interval width that you want.")] = 0.1,
    budget: Annotated[int | None, Option(metavar="N", help="Try another budget.")] = None,
    audit_share: Annotated[float | None, Option(metavar="S", help="Try another audit share.")] = None,
    accuracy: Annotated[float | None, Option(metavar="A", help="Your guess at the model's accuracy.")] = None,
    good_share: Annotated[
        float | None, Option(metavar="S", help="Your guess at the share of rows that deserve the good outcome.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="For programs.")] = False,
    trust: Trust = None,
) -> None:
    """Say what this budget can and cannot prove."""
    from fairpick.project.project import Project
    from fairpick.workflows import plan as planning

    opened = Project(project, trusted=trust or ())
    made = planning.plan(
        opened, budget=budget, audit_share=audit_share, width=width, accuracy=accuracy, good_share=good_share
    )
    print(json.dumps(made.to_dict(), indent=2) if as_json else made)


def report(
    project: ProjectPath,
    out: Annotated[Path, Option(metavar="FILE", help="The page. Its JSON goes beside it.")] = Path("report.html"),
    force: Force = False,
    trust: Trust = None,
) -> None:
    """Write the evidence as a printable page, and as JSON."""
    from fairpick.project.project import Project
    from fairpick.workflows.report import report_paths, write_report

    opened = Project(project, trusted=trust or ())
    with progress_bar("Auditing"):
        written = write_report(opened, out, force=force)
    print(f"{written.audit.headline}\nWrote {' and '.join(map(str, report_paths(out)))}.")
