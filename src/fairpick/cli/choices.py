"""The options that choose the targets and the model's settings, and their parsing."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from fairpick.cli.options import assignments
from fairpick.errors import FairpickError

NONE = "none"
FAIRNESS_HELP = (
    "The fairness target: parity, equal-opportunity, equalized-odds, mean-parity, metric or none. Repeat it for "
    "several. Each may name its own columns and limit, as in 'parity:sex:min-ratio=0.8'."
)
QUESTION_HELP = "mean, mean:sex, improvement, or a gap, as in 'gap:sex:given=grade,years:log:reference=Male'."


@dataclass
class _Limits:
    """The keywords of ``make_target``."""

    max_gap: Annotated[
        float | None,
        Option(metavar="G", help="The widest gap allowed between groups' rates (0.05 if unset), or their means."),
    ] = None
    min_ratio: Annotated[
        float | None,
        Option(metavar="R", help="For parity: the lowest ratio allowed between groups' rates, such as 0.8."),
    ] = None
    radius: Annotated[
        float | None, Option(metavar="D", help="For metric fairness: the distance within which rows are similar.")
    ] = None
    tolerance: Annotated[
        float | None, Option(metavar="T", help="For metric fairness: how far similar rows' predictions may differ.")
    ] = None
    max_share: Annotated[
        float | None, Option(metavar="S", help="For metric fairness: the share of all pairs that may be unfair.")
    ] = None


def _decisions(
    rate: Annotated[
        str | None,
        Option(metavar="CLASS=SHARE", help="Give a class to this share of rows, as in 'yes=10%'. 'none' removes it."),
    ] = None,
    cost: Annotated[
        list[str] | None,
        Option(
            metavar="CLASS=COST",
            help="The cost of missing a class, where other errors cost 1. Repeatable. 'none' removes all costs.",
        ),
    ] = None,
    direction: Annotated[
        list[str] | None,
        Option(
            metavar="COL=WAY",
            help="WAY is up if higher values make the good outcome likelier, down if less likely, or none. Repeatable.",
        ),
    ] = None,
    keep_directions: Annotated[
        bool | None,
        Option(
            "--keep-directions/--no-keep-directions",
            help=(
                "Forbid or allow the target to reverse an effect that the labels establish. By default it may do so "
                "only if no useful model meets the target otherwise."
            ),
        ),
    ] = None,
    max_columns: Annotated[
        str | None,
        Option(metavar="N|all", help="The most columns that the model reads. By default (auto), as few as it needs."),
    ] = None,
    reason: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=COL,COL",
            help=(
                "Report these columns as one reason. Repeatable. New groups replace all earlier ones, and 'none' "
                "removes them."
            ),
        ),
    ] = None,
    question: Annotated[
        str | None, Option(metavar="Q", help=f"Aim the labels at a question: {QUESTION_HELP} 'none' removes it.")
    ] = None,
) -> dict[str, Any]:
    """The learner's keywords, for those of the options that were given."""
    chosen: dict[str, Any] = {} if keep_directions is None else {"keep_directions": keep_directions}
    if question is not None:
        chosen["question"] = parse_question(question)
    if max_columns is not None:
        chosen["max_columns"] = _max_columns(max_columns)
    if rate is not None or cost:
        chosen["decision"] = _rule(rate, cost or [])
    if direction:
        chosen["directions"] = None if _is_none(direction) else assignments(direction, "--direction 'income=up'")
    if reason:
        chosen["reasons"] = None if _is_none(reason) else _reasons(reason)
    return chosen


Limits = Annotated[_Limits, _Limits]
Decisions = Annotated[dict[str, Any], _decisions]


def with_directions(chosen: dict[str, Any], standing: Mapping[str, str] | None = None) -> dict[str, Any]:
    """``chosen``, with its directions laid over the ``standing`` ones. A column's "none" takes its direction away."""
    from fairpick.io.names import matching_columns

    if not (given := chosen.get("directions")):
        return chosen
    directions = dict(standing or {})
    for name, way in given.items():
        earlier = matching_columns(list(standing or ()), name)
        directions = {column: value for column, value in directions.items() if column not in earlier}
        if not _is_none([way]):
            directions[name] = way
        elif not earlier:
            raise FairpickError(f"{name!r} has no direction to take away.")
    return {**chosen, "directions": directions}


def _rule(rate: str | None, costs: Sequence[str]) -> Any:
    from fairpick._validation import typed_figure
    from fairpick.models.decision.rules import Costs, Rate

    has_rate, has_costs = rate is not None and not _is_none([rate]), bool(costs) and not _is_none(costs)
    if has_rate and has_costs:
        raise FairpickError("Give --rate or --cost, not both: each of them sets the threshold.")
    if has_costs:
        example = "--cost 'yes=5'"
        return Costs({k: typed_figure(v, f"{k}={v}", example) for k, v in assignments(costs, example).items()})
    if rate is None or not has_rate:
        return None
    name, _, number = rate.rpartition("=")
    if not 0 < (share := typed_figure(number, rate, "--rate 'yes=0.1'")) < 1:
        raise FairpickError(f"In {rate!r}, the rate must lie between 0 and 1. Write a tenth as 0.1 or 10%.")
    return Rate(share, name.strip() or None)


def parse_question(text: str) -> Any:
    """A kind, and then its columns and its options, with colons between them."""
    from fairpick import Gap, Improvement, Mean

    kind, *parts = (part.strip() for part in text.split(":"))
    known: dict[str, Any] = {
        "mean": (Mean, "by", "of"),
        "gap": (Gap, "over", "of", "given", "reference", "log"),
        "improvement": (Improvement, None),
    }
    if _is_none([text]):
        return None
    make, grouped_by, *keywords = known.get(kind.lower(), (None, None))
    options: dict[str, Any] = {}
    for part in parts:
        key, has_value, value = (each.strip() for each in part.partition("="))
        if part.lower() == "log":
            key = "log"
        elif not has_value:
            key, value = grouped_by, part
        if key is None or key in options or key not in (grouped_by, *keywords) or (key == "log") == bool(value):
            make = None
        options[key] = _cells(value) if key in (grouped_by, "given") else value or True
    if make is None:
        raise FairpickError(f"Cannot read the question {text!r}. Write {QUESTION_HELP}")
    return make(**options)


def _max_columns(text: str) -> int | str | None:
    if (word := text.strip().lower()) in ("all", "auto"):
        return None if word == "auto" else word
    if not word.isdecimal() or int(word) < 1:
        raise FairpickError(f"--max-columns takes a whole number of at least 1, all or auto; got {text!r}.")
    return int(word)


def _reasons(texts: Sequence[str]) -> dict[str, list[str]]:
    given = assignments(texts, "--reason 'Recent late payments=late_1,late_2'")
    return {name: _cells(columns) for name, columns in given.items()}


def _cells(text: str) -> list[str]:
    """A column whose name holds a comma goes in double quotes, as in a CSV file."""
    return [cell.strip() for cell in next(csv.reader([text]))]


def _is_none(texts: Sequence[str]) -> bool:
    return [text.strip().lower() for text in texts] == [NONE]
