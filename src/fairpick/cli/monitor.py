"""``monitor``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from fairpick.cli.options import Encoding, Force, Trust
from fairpick.cli.progress import progress_bar

DRIFTED, TARGET_MISSED, DEGRADED = 3, 4, 5  # 1 is bad input, and 2 a mistyped command


def monitor(
    model: Annotated[Path, Argument(metavar="PROJECT|MODEL", help="A model file, or a project's folder.")],
    file: Annotated[Path, Argument(metavar="FILE", help="Recent rows, with the sensitive columns.")],
    label: Annotated[
        str | None, Option("--label", "--labels", metavar="COL", help="True labels, blank where unknown.")
    ] = None,
    weights: Annotated[
        str | None, Option(metavar="COL", help="Survey weights. By default the pool's column, if the rows have it.")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="COL", help="A column whose drift is expected, such as a date. Repeatable.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="For programs.")] = False,
    out: Annotated[Path | None, Option(metavar="FILE", help="Also write a page (.html), or the JSON (.json).")] = None,
    trust: Trust = None,
    text_encoder: Annotated[str | None, Option(metavar="NAME|DIR", help="As for predict.")] = None,
    encoding: Encoding = None,
    force: Force = False,
) -> None:
    """Check new rows for drift, missed targets and a fall in the model's quality.

    The exit status is 0 with no alarm, 3 for drift, 4 for a missed target, and 5 if the labels show that the model
    has become worse. Of several, the highest is given. 1 or 2 is an error.
    """
    from fairpick.workflows.monitor import monitor_file
    from fairpick.workflows.predict import fitted_from

    with progress_bar("Monitoring") as progress:
        fitted = fitted_from(model, trust or ()).with_text_encoder(text_encoder)
        found = monitor_file(
            fitted,
            file,
            out,
            progress,
            model=model,
            label=label,
            weights=weights,
            ignore=ignore or (),
            encoding=encoding,
            force=force,
        )
    print(found.to_json() if as_json else found)
    if out is not None and not as_json:
        print(f"\nWrote {out}.")
    if found.alarm:
        raise Exit(DEGRADED if found.degraded else TARGET_MISSED if found.is_unfair else DRIFTED)
