"""Arguments that the commands on a project share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ProjectPath = Annotated[Path, Argument(metavar="PROJECT", help="The project's folder.")]
Labeller = Annotated[str | None, Option("--for", metavar="NAME", help="The labeller whose rows these are.")]
By = Annotated[str | None, Option("--by", metavar="NAME", help="Who gave the answers, for the record.")]
ShowSensitive = Annotated[bool, Option("--show-sensitive", help="Let labellers see the sensitive columns.")]
Trust = Annotated[
    list[str] | None,
    Option("--trust", metavar="TYPE", help="A type from outside scikit-learn that the estimator may hold."),
]
