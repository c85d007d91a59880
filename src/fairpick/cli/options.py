"""Options that several commands share, and their parsing."""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from fairpick.errors import FairpickError

if TYPE_CHECKING:
    from fairpick.project.project import Project

Seed = Annotated[int, Option("--seed", metavar="N", min=0, help="The same seed gives the same result.")]
DataDir = Annotated[
    Path | None,
    Option("--data-dir", metavar="DIR", help="A folder that holds the data files. Otherwise they are downloaded."),
]

ProjectPath = Annotated[Path, Argument(metavar="PROJECT", help="The project's folder.")]
Labeller = Annotated[str | None, Option("--for", metavar="NAME", help="The labeller whose rows these are.")]
By = Annotated[str | None, Option("--by", metavar="NAME", help="Who gave the answers, for the record.")]
ShowSensitive = Annotated[bool, Option("--show-sensitive", help="Let labellers see the sensitive columns.")]
Force = Annotated[bool, Option("--force", help="Replace a file that is not an earlier output of this kind.")]
Encoding = Annotated[
    str | None,
    Option("--encoding", metavar="NAME", help="A CSV file's text encoding, such as cp1250. By default it is detected."),
]
Trust = Annotated[
    list[str] | None,
    Option("--trust", metavar="TYPE", help="Allow a stored estimator to contain this Python type. Repeatable."),
]
Bands = Annotated[
    list[str] | None,
    Option(metavar="COL=CUTS", help="Cut a numeric sensitive column into bands, as in 'age=25,45,65'."),
]
Merge = Annotated[
    list[str] | None,
    Option(metavar="COL:OLD=NEW", help="Merge values of a sensitive column, as in 'sex:M=Male,F=Female'."),
]
Person = Annotated[
    str | None, Option(metavar="COL", help="The column that identifies a person, if people have several rows.")
]
Weights = Annotated[str | None, Option(metavar="COL", help="Survey weights: how many people each row stands for.")]


def _columns(
    sensitive: Annotated[
        list[str] | None,
        Option(metavar="COL", help="A column that defines the groups. Repeat it for their intersections."),
    ] = None,
    bands: Bands = None,
    merge: Merge = None,
    sensitive_at_prediction: Annotated[
        bool,
        Option("--sensitive-at-prediction", help="Let the model read the sensitive columns. The law may forbid it."),
    ] = False,
    person: Person = None,
    weights: Weights = None,
    drop: Annotated[
        list[str] | None, Option(metavar="COL", help="Do not let the model read this column. Repeatable.")
    ] = None,
    use: Annotated[
        list[str] | None,
        Option(metavar="COL", help="Let the model read a column that is left out by default. Repeatable."),
    ] = None,
    role: Annotated[
        list[str] | None,
        Option(metavar="COL=ROLE", help="Read a column as number, date, category, text, embedding or id."),
    ] = None,
    text_encoder: Annotated[
        str | None,
        Option(
            metavar="NAME|DIR",
            help="Read text with a sentence encoder, such as Xenova/all-MiniLM-L6-v2. It needs the extra 'text'.",
        ),
    ] = None,
    encoding: Encoding = None,
    good_outcome: Annotated[
        str | None,
        Option(metavar="CLASS", help="The class that a person would want. Ratios and equal opportunity need it."),
    ] = None,
    regression: Annotated[bool, Option("--regression", help="The label is a number, not a class.")] = False,
    proxy_label: Annotated[
        str | None,
        Option(
            metavar="COL",
            help="A cheap label or score, such as today's rule. It is a feature only if --use names it too.",
        ),
    ] = None,
) -> dict[str, Any]:
    """The keywords that say how a table and its labels are read."""
    labels = {"good_outcome": good_outcome, "regression": regression, "proxy_label": proxy_label}
    named = {"sensitive": sensitive, "person": person, "weights": weights, "drop": drop or (), "use": use or ()}
    read = {"bands": parse_bands(bands), "roles": parse_roles(role), "text_encoder": text_encoder, "encoding": encoding}
    return labels | named | read | {"merge": parse_merges(merge), "sensitive_at_prediction": sensitive_at_prediction}


def _open_trusted(project: ProjectPath, trust: Trust = None) -> "Project":
    from fairpick.project.project import Project

    return Project(project, trusted=trust or ())


def _open(project: ProjectPath) -> "Project":
    return _open_trusted(project)


# Groups: a command gets what the function makes of its options. Only a command that may fit a model needs --trust.
Columns = Annotated[dict[str, Any], _columns]
Opened = Annotated["Project", _open]
OpenedToFit = Annotated["Project", _open_trusted]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer must see it, with each group replaced by the group's own parameters."""
    groups = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if callable(make := parameter.annotation.__metadata__[0]):
            groups[name] = make, inspect.signature(make).parameters
        flat += groups[name][1].values() if name in groups else [parameter]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        made = {name: make(**{key: given.pop(key) for key in keys}) for name, (make, keys) in groups.items()}
        command(**given, **made)

    run.__signature__ = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in flat])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in flat}
    return run


def parse_bands(texts: Sequence[str] | None) -> dict[str, list[float]]:
    """``["age=25,45,65"]`` as ``{"age": [25.0, 45.0, 65.0]}``."""
    example = "--bands 'age=25,45,65'"
    bands = {}
    for column, cuts in assignments(texts, example).items():
        try:
            bands[column] = [float(cut) for cut in cuts.split(",")]
        except ValueError:
            raise FairpickError(f"The cut points of {column!r} must be numbers, as in {example}.") from None
    return bands


def parse_merges(texts: Sequence[str] | None) -> dict[str, dict[str, str]]:
    """``["sex:M=Male,F=Female"]`` as ``{"sex": {"M": "Male", "F": "Female"}}``. A lone pair may contain commas."""
    merges: dict[str, dict[str, str]] = {}
    for text in texts or ():
        column, _, pairs = text.partition(":")
        each = [pair.rpartition("=") for pair in (pairs.split(",") if pairs.count("=") > 1 else [pairs]) if pair]
        if ":" not in text or not all(old for old, _, _ in each):
            raise FairpickError(f"Cannot read {text!r}. Write it as in --merge 'sex:M=Male,F=Female'.")
        merges.setdefault(column, {}).update({old.strip(): new.strip() for old, _, new in each})
    return merges


def parse_classes(texts: Sequence[str]) -> list[int] | list[str]:
    """``["0", "1"]`` as numbers, so that predictions compare with the owner's own column. ``"01"`` is a code."""
    if all(re.fullmatch("0|-?[1-9][0-9]{0,14}", text) for text in texts):
        return [int(text) for text in texts]
    return list(texts)


def parse_roles(texts: Sequence[str] | None) -> dict[str, str]:
    """``["zip=category"]`` as ``{"zip": "category"}``."""
    return {column: role.lower() for column, role in assignments(texts, "--role 'zip=category'").items()}


def assignments(texts: Sequence[str] | None, example: str) -> dict[str, str]:
    """``["a=b"]`` as ``{"a": "b"}``."""
    assigned: dict[str, str] = {}
    for text in texts or ():
        # The name of a column or a class may itself hold "=".
        column, _, value = (part.strip() for part in text.rpartition("="))
        if not column or not value:
            raise FairpickError(f"{text!r} should give a name and a value, as in {example}.")
        if assigned.setdefault(column, value) != value:
            raise FairpickError(f"{column!r} is given both {assigned[column]!r} and {value!r}. Give it once.")
    return assigned
