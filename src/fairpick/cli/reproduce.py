"""``reproduce``."""

import textwrap
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from fairpick.cli import options
from fairpick.cli.progress import progress_bar
from fairpick.cli.project_options import Force
from fairpick.cli.simulate import WIDTH, Jobs, print_paths
from fairpick.errors import FairpickError


class Paper(StrEnum):
    FAL = "fal"
    AMF = "amf"


def reproduce(
    paper: Annotated[
        Paper, Argument(help='fal: "Fair Active Learning". amf: "Active Approximately Metric-Fair Learning".')
    ],
    data_dir: options.DataDir = None,
    trials: Annotated[
        int | None, Option("--trials", metavar="N", help="Random splits. If unset, as many as in the paper.")
    ] = None,
    adult_pool_rows: Annotated[
        int | None,
        Option(
            "--adult-pool-rows", metavar="N", help="For fal: sample Adult's pool down to this, which is far quicker."
        ),
    ] = None,
    seed: options.Seed = 0,
    jobs: Jobs = -1,
    out: Annotated[
        Path | None, Option("--out", metavar="DIR", help="The folder to write to; fairpick-PAPER if unset.")
    ] = None,
    force: Force = False,
) -> None:
    """Rerun a paper's experiments, and set each of its claims beside what is measured."""
    if adult_pool_rows is not None and paper is not Paper.FAL:
        raise FairpickError("--adult-pool-rows applies only to `reproduce fal`.")
    from fairpick.workflows.reproduce_amf import reproduce_amf
    from fairpick.workflows.reproduce_fal import reproduce_fal

    run: Any = reproduce_fal if paper is Paper.FAL else reproduce_amf
    out = out or Path(f"fairpick-{paper}")
    given = {"trials": trials, "adult_pool_rows": adult_pool_rows}
    fewer: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    with progress_bar("Reproducing") as progress:
        claims = run(out, data_dir=data_dir, seed=seed, n_jobs=jobs, progress=progress, force=force, **fewer)
    for claim in claims:
        print(
            textwrap.fill(
                f"{claim.verdict.upper():14} {claim.source}: {claim.claim}", WIDTH, subsequent_indent=" " * 15
            )
        )
        print(textwrap.fill(claim.measured, WIDTH, initial_indent=" " * 15, subsequent_indent=" " * 15))
    print_paths(out)
