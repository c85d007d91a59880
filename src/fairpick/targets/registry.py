"""The targets' names on the command line."""

import csv
import dataclasses
import re
from collections.abc import Sequence
from typing import Any

from fairpick._validation import typed_figure
from fairpick.errors import FairpickError
from fairpick.io.names import matching_columns
from fairpick.targets.base import FairnessTarget
from fairpick.targets.group import DemographicParity, EqualizedOdds, EqualOpportunity
from fairpick.targets.joint import as_target
from fairpick.targets.mean_parity import MeanParity
from fairpick.targets.metric_fairness import MetricFairness

TARGETS: dict[str, Any] = {
    "parity": DemographicParity,
    "equal-opportunity": EqualOpportunity,
    "equalized-odds": EqualizedOdds,
    "mean-parity": MeanParity,
    "metric": MetricFairness,
    "none": None,
}
_GAP_OR_RATIO = {"max_gap", "min_ratio"}
_LAST_OPTION = re.compile(r"(.*):\s*(max[-_]gap|min[-_]ratio|radius|tolerance|max[-_]share|given)\s*=([^:]*)")


def make_target(
    texts: str | Sequence[str], sensitive: Sequence[str] = (), **numbers: float | None
) -> FairnessTarget | None:
    """The target of one or several texts of the form ``NAME[:COLUMN,...][:given=COLUMN,...][:LIMIT=NUMBER]...``.

    Each of ``numbers`` goes to every target that takes it and has no such limit of its own. Among several targets, a
    ratio takes the place of a gap. A number that is None keeps its default.
    """
    texts = [texts] if isinstance(texts, str) else list(dict.fromkeys(texts))
    given = {option: value for option, value in numbers.items() if value is not None}
    targets, used = [], set[str]()
    for text in texts:
        name, columns, own = _parts(text)
        if name not in TARGETS:
            raise FairpickError(f"There is no fairness target {name!r}. Choose from {', '.join(TARGETS)}.")
        kind = TARGETS[name]
        if kind is None and len(texts) > 1:
            raise FairpickError("The fairness target 'none' cannot go with another. Give one or the other.")
        accepted = {field.name for field in dataclasses.fields(kind)} if kind else set()
        if columns and "over" not in accepted:
            raise FairpickError(f"The fairness target {name!r} compares no groups. Leave out ':{columns}'.")
        if stray := sorted(own.keys() - accepted):
            raise FairpickError(f"{stray[0].replace('_', '-')} does not apply to the fairness target {name!r}.")
        unset = accepted - own.keys() - (_GAP_OR_RATIO if own.keys() & _GAP_OR_RATIO else set())
        shared = {option: value for option, value in given.items() if option in unset}
        if "min_ratio" in shared and len(texts) > 1:
            shared.pop("max_gap", None)
        used |= shared.keys()
        over = {"over": _columns(columns, sensitive)} if columns else {}
        targets += [kind(**shared, **own, **over)] if kind else []
    for option in given:
        if option not in used:
            listed = " or ".join(map(repr, texts))
            raise FairpickError(f"--{option.replace('_', '-')} does not apply to the fairness target {listed}.")
    return as_target(targets)


def _parts(text: str) -> tuple[str, str, dict[str, Any]]:
    """A target's name, its columns and its own options."""
    head, own = text, dict[str, Any]()
    while found := _LAST_OPTION.fullmatch(head):
        head, option = found[1], found[2].replace("-", "_")
        if option in own:
            raise FairpickError(f"{text!r} gives {found[2]} twice. Give it once.")
        if option == "given":
            own[option] = [name.strip() for name in next(csv.reader([found[3]], skipinitialspace=True))]
        else:
            own[option] = typed_figure(found[3], text, "--fairness 'parity:sex:max-gap=0.03'")
    name, _, columns = head.partition(":")
    return name.strip(), columns.strip(), own


def _columns(text: str, sensitive: Sequence[str]) -> list[str]:
    """The sensitive columns that ``text`` lists. A column's own name may hold a comma."""
    columns, start, pieces = [], 0, text.split(",")
    while start < len(pieces):
        runs = ((end, ",".join(pieces[start:end]).strip()) for end in range(len(pieces), start, -1))
        if (found := next((run for run in runs if matching_columns(sensitive, run[1])), None)) is None:
            raise FairpickError(
                f"{pieces[start].strip()!r} is not among the sensitive columns (--sensitive), which are "
                f"{', '.join(map(repr, sensitive)) or 'none'}. "
                "Write a target as in 'parity', 'parity:sex,age' or 'parity:sex:max-gap=0.03'."
            )
        start = found[0]
        columns.append(found[1])
    return columns
