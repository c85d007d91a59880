"""The sentences of the compliance report, for a reader who is no statistician."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from fairpick.audit.data import LEFT_OUT, AuditData
from fairpick.audit.groups import FOUR_FIFTHS, GroupFigures
from fairpick.audit.result import Audit
from fairpick.audit.traits import Trait
from fairpick.audit.verdict import CANNOT_TELL, MET, MISSED, judge
from fairpick.audit.wording import NOT_JUDGED, TONES
from fairpick.campaign import Campaign
from fairpick.data.groups import FEWEST_PEOPLE, UNKNOWN
from fairpick.data.inference.protected import AGE
from fairpick.estimation.intervals import UNKNOWN_SHARE
from fairpick.formatting import count, listed, number, percent
from fairpick.history import Status
from fairpick.metrics.registry import compares_groups, metric
from fairpick.project.project import Project
from fairpick.project.reliability import Reliability

FOUR_FIFTHS_SOURCE = (
    "The rule (29 CFR 1607.4(D)) asks that each group's selection rate be at least 0.8 times the highest rate, among "
    "groups with at least 2% of the rows and 30 people. It is a rule of thumb for US employment decisions, by race, "
    "sex and ethnic group; elsewhere it is only a guide. A smaller gap can still count, if it is statistically "
    "significant."
)
_SETTINGS = {
    "fairness": "target",
    "question": "question",
    "budget": "budget",
    "decision": "decision rule",
    "directions": "list of directions",
    "keep_directions": "choice of whether effects may be reversed",
    "max_columns": "limit on columns",
    "reasons": "grouping of reasons",
    "strategy": "strategy",
    "weights": "column of weights",
}


def traits_read(protected: dict[str, Trait]) -> str:
    """The protected columns that the model reads. Age is an ordinary feature."""
    read = [name for name, found in protected.items() if found.is_read and found.trait != AGE]
    return f"The model reads {', '.join(read)}: a protected trait that no target covers." if read else ""


def four_fifths_finding(audit: Audit, protected: dict[str, Trait]) -> tuple[str, list[str]]:
    """The tone, and sentences: the rule's verdict for the sensitive columns, and then what that verdict leaves out."""
    found = sorted(each for heading, groups in audit.group_tables.items() for each in _ratios(heading, groups))
    doubts = list(_four_fifths_doubts(audit, protected))
    if missed := [each.text for each in found if each.verdict == MISSED]:
        return TONES[MISSED], [f"The four-fifths rule is missed for {listed(missed, 3)}.", *doubts]
    if len(found) < 2:
        return TONES[CANNOT_TELL], doubts
    details = f"for {', '.join(audit.group_tables)}. The lowest ratio is for {found[0].text}."
    if any(each.verdict == CANNOT_TELL for each in found):
        return TONES[CANNOT_TELL], [f"The evidence cannot tell whether the four-fifths rule is met {details}", *doubts]
    is_clear = not audit.words.cautions and audit.verdict != MISSED
    tone = TONES[CANNOT_TELL] if doubts else TONES[MET] * is_clear
    return tone, [f"Among the groups that are large enough to count, the four-fifths rule is met {details}", *doubts]


def _four_fifths_doubts(audit: Audit, protected: dict[str, Trait]) -> Iterator[str]:
    favoured = [
        f"{name} ({heading})"
        for heading, groups in audit.group_tables.items()
        for name, group in groups.items()
        if name != UNKNOWN and "impact_ratio" in group.figures and group["impact_ratio"].low > 1 / FOUR_FIFTHS.limit
    ]
    if favoured:
        yield f"The rule would be missed if the higher rate of a very small group counted: {listed(favoured)}."
    for heading, groups in (audit.group_tables | {name: found.values for name, found in protected.items()}).items():
        if UNKNOWN in groups and groups[UNKNOWN].figures.get("impact_ratio", UNKNOWN_SHARE).high < FOUR_FIFTHS.limit:
            yield f"The rule does not cover people of unknown {heading}, but their ratio is clearly under 0.8."
    lowest = sorted(min(ratios) for name, found in protected.items() if (ratios := list(_ratios(name, found.values))))
    if failing := [each.text for each in lowest if each.value < FOUR_FIFTHS.limit]:
        yield f"Ratios fall below 0.8 in protected columns that were not named as sensitive: {listed(failing, 4)}."


class _Ratio(NamedTuple):
    value: float
    text: str
    verdict: str


def _ratios(column: str, groups: Mapping[str, GroupFigures]) -> Iterator[_Ratio]:
    for name, group in groups.items():
        ratio = group.figures.get("impact_ratio", UNKNOWN_SHARE)
        if ratio.known and (said := four_fifths_verdict(name, group)) != NOT_JUDGED:
            yield _Ratio(ratio.value, f"{name} ({column}) at {ratio.format('impact_ratio')}", said)


def four_fifths_verdict(name: str, group: GroupFigures) -> str:
    """A very small group is judged only if it clearly fails. People whose value is unknown are no group."""
    said = judge(FOUR_FIFTHS, group["impact_ratio"])
    return said if name != UNKNOWN and (group.is_reference or group.compared or said == MISSED) else NOT_JUDGED


def forecast(points: list[dict[str, Any]]) -> tuple[str, list[str]]:
    """What the decision rule aims at along the trade-off curve: a heading, and a figure for each limit."""
    for key, name in (("expected_precision", "precision"), ("expected_cost", "mean_cost")):
        if key in points[0]:
            return f"Expected {metric(name).in_text}", [metric(name).format(point[key]) for point in points]
    return "Points of accuracy lost", [number(100 * point["accuracy_cost"], 1) for point in points]


def trait(name: str, found: Trait) -> str:
    """Whether the model reads a protected column."""
    use = {
        True: f"The model reads {name}.",
        False: f"The model does not read {name}, but other columns may stand in for it.",
        None: f"Whether the model reads {name} is unknown, since it came from elsewhere.",
    }[found.is_read]
    return use if found.values else f"{use} All its groups have under {FEWEST_PEOPLE} people, so none is shown."


def cost(audit: Audit) -> list[str]:
    """What the target cost, and what the model achieves beside a constant."""
    lines = []
    if (lost := audit.get("accuracy_cost")) is not None and lost.known:
        value, low, high = (f"{100 * end:z.1f}".replace("-", "−") for end in (lost.value, lost.low, lost.high))
        lines.append(
            f"The audit estimates that the target cost {value} points of accuracy ({low} to {high}), compared with "
            "the same model without a target. A negative cost is a gain."
        )
    if "plain_rmse" in audit and audit["rmse"].known:
        ours, plain = (audit[name].format("rmse") for name in ("rmse", "plain_rmse"))
        lines.append(f"The audit estimates an RMSE of {ours}. The same model without the target has {plain}.")
    return lines if audit.uneven_skipping else [*lines, audit.words.achievement]


def pair_rule(evidence: AuditData) -> str | None:
    closeness: Any = evidence.closeness
    if closeness is None:
        return None
    is_given = evidence.target is not None and evidence.target.pair_rule() is not None
    origin = "" if is_given else " No target set these two numbers, so they were derived from the data."
    return (
        f"Two people count as similar if the distance between their rows is at most {closeness.radius:g}. Such a pair "
        f"counts as unfair if their predictions differ by more than {closeness.tolerance:,g}.{origin}"
    )


def labels(learner: Campaign, audit: Audit, project: Project | None) -> list[str]:
    """How the labels were chosen."""
    history, counts, lines = learner.event_log, audit.counts, []
    if not learner.trains:
        lines.append("No label was used for training: the model came from elsewhere.")
    else:
        trained = history.rows(Status.LABELLED, "train").tolist()
        picked, known = sum(row in history.asks for row in trained), sum(row in history.known for row in trained)
        origins = {
            f'picked by the strategy "{(project or learner).strategy_name}"': picked,
            "given with the data": known,
            "given without being asked for": max(len(trained) - picked - known, 0),
        }
        listed = "; ".join(f"{'all' if n == len(trained) else f'{n:,}'} {origin}" for origin, n in origins.items() if n)
        lines.append(f"The model was trained on {count(len(trained), 'label')}: {listed}.")
        if audit.evidence == LEFT_OUT:
            lines.append(
                "The figures come from cross-validation, not from a separate test set: each labelled row is predicted "
                "by a model that was fitted without it. The intervals are a little wider to allow for that."
            )
        elif counts.reserve:
            lines.append(
                f"Before training, {count(counts.reserve, 'row')} were set aside at random as a test set. The "
                "figures that need labels use only rows from that set."
            )
    if drawn := counts.labelled + counts.skipped + counts.pending + counts.released:
        who, use = ("strategy", "") if audit.evidence == LEFT_OUT else ("audit", " The model never learns from them.")
        lines.append(
            f"The {who} drew {count(drawn, 'row')} at random from the {counts.reserve:,} that it could pick: "
            f"{counts.labelled:,} labelled, {counts.skipped:,} skipped and {counts.pending + counts.released:,} "
            f"unanswered.{use} The figures weight each row by its recorded chance of being drawn."
        )
    if disputed := len(history.rows(Status.DISPUTED)):
        lines.append(f"Labellers disagree on {count(disputed, 'row')}. Such rows are treated as skipped.")
    if corrected := _corrected(learner, audit.evidence == LEFT_OUT):
        rows = count(corrected, "row" if audit.evidence == LEFT_OUT else "audit row")
        lines.append(f"The answers of {rows} were changed after they were first given.")
    return lines


def labellers(team: Reliability) -> list[list[str]]:
    """A line for each labeller, headings first."""
    lines = [["Labeller", "Answers", "Agrees with others", "Agrees with the model", "Findings"]]
    for name, own in team.labellers.items():
        findings = "; ".join([*["discarded"] * own.discarded, *own.reasons])
        lines.append([name, f"{own.answers:,}", percent(own.agreement, 0), percent(own.model_agreement, 0), findings])
    return lines


def _corrected(learner: Campaign, is_left_out: bool) -> int:
    first: dict[int, Any] = {}
    history = learner.event_log.for_audit()
    for event in history.events:
        if event.kind in ("told", "skipped") and history.is_audit(event.row) != is_left_out:
            first.setdefault(event.row, event.label)
    undisputed = {row: label for row, label in first.items() if learner.event_log.status[row] != Status.DISPUTED}
    return sum(label != history.labels.get(row) for row, label in undisputed.items())


def cautions(learner: Campaign, audit: Audit, model_notes: Iterable[str]) -> list[str]:
    """What belongs on the first page beside the verdict: that labelling is unfinished, and the model's own notes."""
    to_come = learner.budget and learner.labels_to_come
    state = f"up to {count(to_come, 'more label')} will come" if to_come else "more labels can be added"
    early = f"Labelling is not finished: {state}, so the model and its figures may still change."
    return [early] * audit.provisional + audit.news_in(model_notes)


def limits(learner: Campaign, audit: Audit, project: Project | None) -> list[str]:
    """What the evidence does not show."""
    lines = []
    if project is not None:
        changes = [entry for entry in project.entries() if entry.kind == "changed"]
        for setting, name in _SETTINGS.items():
            if days := sorted({entry.at[:10] for entry in changes if setting in (entry.note or {})}):
                lines.append(
                    f"The {name} was changed on {', '.join(days)}. If that was done after seeing results, the verdict "
                    "has less than its stated 95% confidence."
                )
        if days := sorted({entry.at[:10] for entry in project.entries() if entry.kind == "discarded"}):
            lines.append(f"A labeller's answers were discarded on {', '.join(days)}, perhaps after results were seen.")
    if not learner.trains:
        lines.append("If the model was trained on any of these rows, the figures are too optimistic.")
    elif learner.event_log.known and audit.evidence != LEFT_OUT:
        lines.append("The audit represents the rows that had no label at the start. The other rows may differ.")
    return [
        *lines,
        "The figures hold for new rows that come from the same source as these. If the people or the process change, "
        "audit again.",
        "The labels are taken as the truth. If they carry a bias of their own, this audit cannot see it.",
        "A 95% interval misses the true value about one time in twenty, so one or two in this report may do so.",
        "Only the named groups and measures were examined. This is statistical evidence, not a legal opinion.",
    ]


def fairness_metrics(audit: Audit) -> list[str]:
    """The measures that are not already a verdict's figure."""
    judged = [
        metric(v.limit.metric).key for v in audit.verdicts if v.limit.over in ((), audit.sensitive) and not v.plain
    ]
    names = [name for name in audit if compares_groups(name) or name.startswith("unfair_")]
    return [name for name in names if name not in judged]
