"""Arguments that the commands on a project share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ProjectPath = Annotated[Path, Argument(metavar="PROJECT", help="The project's folder.")]
Labeller = Annotated[str | None, Option("--for", metavar="NAME", help="The labeller whose rows these are.")]
By = Annotated[str | None, Option("--by", metavar="NAME", help="Who gave the answers, for the record.")]
ShowSensitive = Annotated[bool, Option("--show-sensitive", help="Let labellers see the sensitive columns.")]
Force = Annotated[bool, Option("--force", help="Replace a file that is not an earlier output of this kind.")]
Encoding = Annotated[
    str | None,
    Option("--encoding", metavar="NAME", help="The text encoding of a CSV file, such as cp1250; else detected."),
]
Trust = Annotated[
    list[str] | None,
    Option("--trust", metavar="TYPE", help="A type from outside scikit-learn that the estimator may hold."),
]
