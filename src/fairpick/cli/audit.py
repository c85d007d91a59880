"""``audit``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from fairpick.cli import options
from fairpick.cli.monitor import DEGRADED, TARGET_MISSED


def audit(
    file: Annotated[Path, Argument(metavar="FILE", help="The people whom a tool assessed: CSV, Excel or Parquet.")],
    predictions: Annotated[str, Option(metavar="COL", help="The tool's decisions, or its scores.")],
    sensitive: Annotated[list[str], Option(metavar="COL", help="A column that defines the groups. Repeatable.")],
    target: Annotated[str | None, Option(metavar="COL", help="True outcomes, which add error rates.")] = None,
    good_outcome: Annotated[
        list[str] | None,
        Option(metavar="VALUE", help="A decision or outcome that a person would want, if not yes or 1. Repeatable."),
    ] = None,
    cutoff: Annotated[
        float | None, Option(metavar="SCORE", help="The worst score that is selected. By default, above the median.")
    ] = None,
    lower_is_better: Annotated[
        bool, Option("--lower-is-better", help="Lower scores are better, as for a risk.")
    ] = False,
    fairness: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A target in place of the four-fifths rule: 'equal-opportunity:max-gap=0.1'."),
    ] = None,
    weights: options.Weights = None,
    person: options.Person = None,
    bands: options.Bands = None,
    merge: options.Merge = None,
    name_small_groups: Annotated[
        bool, Option("--name-small-groups", help="Show even groups small enough to identify a person.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="For programs.")] = False,
    out: Annotated[Path | None, Option(metavar="FILE", help="Also write a page (.html), or the JSON (.json).")] = None,
    encoding: options.Encoding = None,
    force: options.Force = False,
) -> None:
    """Give the impact ratios of any tool's decisions or scores. It needs no project and no labels.

    The exit status is 0 with no alarm, 4 if the four-fifths rule or the target is missed, and 5 if the outcomes
    show that the tool selects worse than a lottery. 1 or 2 is an error.
    """
    from fairpick.targets.registry import make_target
    from fairpick.workflows.audit import AuditOptions, audit_file

    chosen = AuditOptions(
        predictions=predictions,
        sensitive=sensitive,
        target=target,
        good_outcome=good_outcome or (),
        cutoff=cutoff,
        lower_is_better=lower_is_better,
        weights=weights,
        person=person,
        bands=options.parse_bands(bands),
        merge=options.parse_merges(merge),
        fairness=make_target(fairness, sensitive) if fairness else None,
        name_small_groups=name_small_groups,
        encoding=encoding,
    )
    found = audit_file(file, chosen, out, force)
    print(found.to_json() if as_json else found)
    if out is not None and not as_json:
        print(f"\nWrote {out}.")
    if found.degraded or found.is_unfair:
        raise Exit(DEGRADED if found.degraded else TARGET_MISSED)
