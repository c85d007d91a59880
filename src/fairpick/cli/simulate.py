"""``demo``, ``simulate`` and ``reproduce``."""

import textwrap
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from fairpick.cli import choices, options
from fairpick.cli.options import Force
from fairpick.cli.progress import progress_bar
from fairpick.errors import FairpickError

if TYPE_CHECKING:
    from fairpick.simulation.results import Simulation


Out = Annotated[Path, Option("--out", metavar="DIR", help="The folder for report.html and results.csv.")]
Trials = Annotated[int, Option("--trials", metavar="N", help="Random splits; more give narrower intervals.")]
Jobs = Annotated[int, Option("--jobs", metavar="N", help="How many campaigns to run at once; -1 uses every core.")]

WIDTH = 100  # characters a line, which fit most terminals


def demo(out: Out = Path("fairpick-demo"), trials: Trials = 6, jobs: Jobs = -1, force: Force = False) -> None:
    """Run a simulated campaign on the bundled census data, and compare it with scikit-learn."""
    from fairpick.workflows.demo import AUDIT
    from fairpick.workflows.demo import demo as run

    print("The task: select the fifth of the Adult census who are likeliest to earn most, men and women alike.")
    print("logistic and forest are scikit-learn's models. The other strategies all have fairpick's.\n")
    with progress_bar("Simulating") as progress:
        simulation, report = run(out, trials=trials, n_jobs=jobs, progress=progress, force=force)
    print(textwrap.fill(f"One campaign's own audit, in {out / AUDIT}: {report.audit.headline}", WIDTH), end="\n\n")
    _print_findings(simulation, out)


def simulate(
    file: Annotated[Path, Argument(metavar="FILE", help="A labelled table: CSV, TSV, Excel or Parquet.")],
    target: Annotated[str, Option("--target", metavar="COL", help="The column of labels.")],
    *,
    columns: options.Columns,
    fairness: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help=f"{choices.FAIRNESS_HELP} If unset: metric for regression, parity with --sensitive, else none.",
        ),
    ] = None,
    limits: choices.Limits,
    decisions: choices.Decisions,
    strategy: Annotated[
        list[str] | None, Option(metavar="NAME", help="Such as auto or random. Repeatable; if unset, all that suit.")
    ] = None,
    budget: Annotated[int, Option(metavar="N", help="Labels a campaign.")] = 200,
    batch_size: Annotated[int, Option(metavar="N", help="Labels a round.")] = 10,
    checkpoint: Annotated[
        list[int] | None, Option(metavar="N", help="Measure at this many labels too. Repeatable.")
    ] = None,
    trials: Trials = 10,
    test_share: Annotated[float, Option(metavar="S", help="The share of rows held out.")] = 0.4,
    max_pool_rows: Annotated[int, Option(metavar="N", help="A larger pool is sampled down to this.")] = 10_000,
    seed: options.Seed = 0,
    jobs: Jobs = -1,
    out: Out = Path("fairpick-simulation"),
    force: Force = False,
) -> None:
    """Compare strategies on a table whose labels you have, before you pay for any."""
    from fairpick.targets.registry import make_target
    from fairpick.workflows.simulate import simulate as run
    from fairpick.workflows.simulate import usual_target

    # A gap or a ratio without groups should be told that it needs them.
    needs_groups = bool(columns["sensitive"]) or (limits.max_gap, limits.min_ratio) != (None, None)
    usual = choices.NONE if decisions.get("question") else usual_target(columns["regression"], needs_groups)
    goal = make_target(fairness or [usual], columns["sensitive"] or (), **vars(limits))
    with progress_bar("Simulating") as progress:
        simulation = run(
            file,
            target=target,
            fairness=goal,
            strategies=strategy or None,
            budget=budget,
            batch_size=batch_size,
            checkpoints=checkpoint or None,
            trials=trials,
            test_share=test_share,
            max_pool_rows=max_pool_rows,
            random_state=seed,
            **choices.with_directions(decisions),
            **columns,
            n_jobs=jobs,
            out=out,
            force=force,
            progress=progress,
        )
    _print_findings(simulation, out)


def _print_paths(out: Path) -> None:
    from fairpick.workflows.output import REPORT, RESULTS

    print(f"\nResults: {out / RESULTS}\nReport:  {out / REPORT}")


def _print_findings(simulation: "Simulation", out: Path) -> None:
    from fairpick.formatting import text_table
    from fairpick.report.findings import Findings

    findings = Findings(simulation)
    print(textwrap.fill(findings.headline(), WIDTH))
    for sentence in findings.sentences():
        print(textwrap.fill(sentence, WIDTH, initial_indent="- ", subsequent_indent="  "))
    print(f"\n{text_table(findings.table())}")
    _print_paths(out)


class Paper(StrEnum):
    FAL = "fal"
    AMF = "amf"


def reproduce(
    paper: Annotated[
        Paper, Argument(help='fal: "Fair Active Learning". amf: "Active Approximately Metric-Fair Learning".')
    ],
    data_dir: options.DataDir = None,
    trials: Annotated[int | None, Option(metavar="N", help="Random splits. If unset, as many as in the paper.")] = None,
    settle: Annotated[
        bool, Option("--settle", help="Also run enough splits to settle most claims. For fal, this takes an hour.")
    ] = False,
    adult_pool_rows: Annotated[
        int | None, Option(metavar="N", help="For fal: sample Adult's pool down to this, which is far quicker.")
    ] = None,
    seed: options.Seed = 0,
    jobs: Jobs = -1,
    out: Annotated[Path | None, Option(metavar="DIR", help="The folder to write to; fairpick-PAPER if unset.")] = None,
    force: Force = False,
) -> None:
    """Rerun a paper's experiments, and test each of its claims."""
    if adult_pool_rows is not None and paper is not Paper.FAL:
        raise FairpickError("--adult-pool-rows applies only to `reproduce fal`.")
    from fairpick.papers.amf.report import reproduce_amf
    from fairpick.papers.fal.report import reproduce_fal

    run: Any = reproduce_fal if paper is Paper.FAL else reproduce_amf
    out = out or Path(f"fairpick-{paper}")
    given = {"trials": trials, "adult_pool_rows": adult_pool_rows}
    fewer: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    with progress_bar("Reproducing") as progress:
        claims = run(
            out, data_dir=data_dir, settle=settle, seed=seed, n_jobs=jobs, progress=progress, force=force, **fewer
        )
    indent = " " * 20
    for claim in claims:
        print(
            textwrap.fill(f"{claim.verdict.upper():19} {claim.source}: {claim.claim}", WIDTH, subsequent_indent=indent)
        )
        few = claim.as_in_paper
        splits = f" That is on {claim.splits} splits; on the paper's {few.splits}: {few.verdict}." if few else ""
        print(textwrap.fill(claim.measured + splits, WIDTH, initial_indent=indent, subsequent_indent=indent))
    _print_paths(out)
