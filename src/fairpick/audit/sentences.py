"""A sentence for each kind of finding."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fairpick.audit.findings import Finding
from fairpick.audit.sampling import ENOUGH_HELD_OUT
from fairpick.data.groups import FEWEST_PEOPLE
from fairpick.formatting import count, listed, percent
from fairpick.metrics.registry import metric
from fairpick.targets.partition import POOLED


def sentence(finding: Finding) -> str:
    words = _SENTENCES[finding.kind]
    return words.format(**finding.figures) if isinstance(words, str) else words(**finding.figures)


def reversal(columns: Sequence[str], partly: Sequence[str], most: int = 6) -> str:
    """As in "of hours, and of skill between some values only"."""
    wholly = [name for name in columns if name not in partly]
    if not partly:
        return f"of {listed(wholly, most)}"
    return f"of {listed(wholly, most)}, and " * bool(wholly) + f"of {listed(partly, most)} between some values only"


def _small_groups_apart(measure: str, groups: Sequence[Mapping[str, Any]]) -> str:
    show, first = metric(measure).format, groups[0]
    more = f" The same holds for {listed([each['group'] for each in groups[1:]])}." if len(groups) > 1 else ""
    return (
        f"{first['group']} is too small a group for the verdict to cover, but it differs from the others by "
        f"significantly more than the target allows: {first['figure']} is {show(first['value'])}, against "
        f"{show(first['other_value'])} for {first['other']}.{more}"
    )


def _strata_apart(measure: str, strata: Sequence[Mapping[str, Any]]) -> str:
    each = [
        f"{s['column']} {s['value']} ({metric(measure).format(s['figure'])}, with {s['lowest']} lowest)" for s in strata
    ]
    return (
        f"The target bounds only the average over strata. The {metric(measure).in_text} is clearly past the limit "
        f"for {listed(each)}."
    )


def _unknown_apart(column: str, figure: str, measure: str, value: float, other_value: float) -> str:
    how = "differently" if measure in ("mean_gap", "demographic_parity_gap") else "worse"
    own, others = map(metric(measure).format, (value, other_value))
    return f"People whose {column} is unknown fare {how}: {figure} is {own}, against {others} for the rest."


def _rate_not_reached(outcome: Any, asked: float, reached: float) -> str:
    share = f"{percent(reached)} of the pool get" if reached else "nobody in the pool gets"
    return (
        f"The rate of {percent(asked)} was not reached: {share} {outcome!r}. Rows with equal scores get the same "
        "decision, so more columns or another rate may be needed."
    )


def _unreached(rows: int, spans: Sequence[Sequence[int]]) -> str:
    positions = " and ".join(f"{first:,} to {last:,}" for first, last in spans)
    return (
        f"The pool has grown, and the figures that need labels do not yet cover {count(rows, 'row')} of it (positions "
        f"{positions}). Label more rows: the next ones are drawn from there."
    )


def _repeated_people(rows: int, people: int, labelled: int) -> str:
    of_labels = f", and the audit's labels are of {labelled:,}" if labelled else ""
    return f"The intervals count people, not rows: the {rows:,} rows are of {people:,} people{of_labels}."


def _no_evidence(reserved: int, rows: int) -> str:
    how = "by the strategy 'auto' or 'random'"
    if reserved == rows:
        how = "those that it asks for"
    elif reserved:
        how += ", or for the audit alone (purpose='audit', --audit-share)"
    return (
        "The audit has no randomly drawn labels yet, so the figures that need labels are unknown. Label rows that are "
        f"drawn at random: {how}."
    )


def _pooled_groups(is_withheld: bool) -> str:
    fate = "are not shown, as they are too few even together" if is_withheld else f"share the line {POOLED}"
    return f"To protect their members, groups of fewer than {FEWEST_PEOPLE} people {fate}."


def _of_rows(template: str) -> Callable[..., str]:
    """The sentence on a number of rows, whose names depend on the kind of evidence."""

    def fill(rows: int, held_out: bool, regression: bool) -> str:
        return template.format(
            drawn=count(rows, "audit row" if held_out else "drawn row"),
            rows=count(rows, "reserved row" if held_out else "row"),
            labels=count(rows, "held-out label"),
            allowance="allow for errors there as large as the largest seen, but not for larger ones"
            if regression
            else "are widened to hold whatever the missing labels are",
        )

    return fill


_SENTENCES: dict[str, str | Callable[..., str]] = {
    "strata apart": _strata_apart,
    "small groups apart": _small_groups_apart,
    "unknown apart": _unknown_apart,
    "rate not reached": _rate_not_reached,
    "flat predictions": "The model is nearly a constant: its predictions hardly differ.",
    "nearly constant": lambda outcome, share: (
        f"The model is nearly a constant: {percent(share)} of the rows get {outcome!r}."
    ),
    "nobody selected": "The model gives nobody {outcome!r}.",
    "reversed effects": lambda columns, partly: (
        f"To meet the target, the model reverses what the labels show {reversal(columns, partly)}."
    ),
    "quality unknown": "No label shows yet how well the model does.",
    "no better": "By these labels, the model does no better than {rival}.",
    "worse than the proxy": "By these labels, the model does worse than the proxy label.",
    "reversed proxy": (
        "The proxy label runs against the true labels, which flatters the model beside it. A higher score must mean "
        "that the good outcome is likelier, so negate a score such as a risk."
    ),
    "reversed scores": (
        "The scores run against the true labels. A higher score must mean that the good outcome is likelier, so "
        "negate a score such as a risk, and audit it again."
    ),
    "doubtful labels": "Some labels lie far from all others, and may be mistyped.",
    "wrong labels": (
        "A review's corrections suggest that up to {wrong:,} of the audit's {labels:,} labels were wrong when first "
        "given, so the estimates may understate the model, and the intervals allow for that. For a sharper audit, "
        "discard any unreliable labeller, or have a reliable one label new held-out rows."
    ),
    "flagged labellers": lambda names: f"These figures rest on the answers of a flagged labeller: {', '.join(names)}.",
    "uneven skipping": "{description}",
    "unreached rows": _unreached,
    "repeated people": _repeated_people,
    "weighted": (
        "The figures are weighted to stand for the population, while numbers of rows and labels are plain counts. "
        "The intervals allow for the weights: the {rows:,} rows have an effective sample size of {effective:,}."
    ),
    "no evidence": _no_evidence,
    "cross-validated": "The labels also trained the model, so the figures come from cross-validation.",
    "unused labels": _of_rows(
        f"The audit does not use {{labels}}. Once there are {ENOUGH_HELD_OUT}, it will use the held-out labels alone."
    ),
    "skipped": _of_rows("Labellers skipped or disagreed on {drawn}. The intervals {allowance}."),
    "passed over": _of_rows(
        "Labellers left {drawn} unanswered and went on to later ones. "
        "Until the answers come, the intervals {allowance}."
    ),
    "waiting": _of_rows("The audit leaves out {drawn}, since no answer is back yet."),
    "unasked": _of_rows(
        "Answered without being drawn at random: {rows}. The audit does not take them to represent any other rows."
    ),
    "unlabelled": _of_rows("There is no label for {rows}. The intervals {allowance}."),
    "small groups": lambda rows: (
        "Too small to judge: " + listed([f"{name} ({count(n, 'row')})" for name, n in rows.items()]) + "."
    ),
    "pooled groups": _pooled_groups,
    "unknown values": lambda column, rows: (
        f"{column} is unknown for {count(rows, 'row')}. They are left out only where groups are compared by it."
    ),
}
