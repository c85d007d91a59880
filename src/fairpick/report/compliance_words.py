"""The sentences of the compliance report, for a reader who is no statistician."""

from collections.abc import Iterable, Iterator
from typing import Any

from fairpick.audit.data import LEFT_OUT, AuditData
from fairpick.audit.result import CANNOT_TELL, MET, MISSED, NO_TARGET, PARTLY_MET, Audit, TargetVerdict
from fairpick.audit.traits import FEWEST_PEOPLE, Trait
from fairpick.auditor import Auditor
from fairpick.campaign import Campaign
from fairpick.formatting import count
from fairpick.history import Status
from fairpick.learner import ActiveLearner
from fairpick.metrics.registry import metric
from fairpick.models.fitted import ModelSummary
from fairpick.project.project import Project

TONES = {MET: "good", PARTLY_MET: "unsure", MISSED: "bad", CANNOT_TELL: "unsure", NO_TARGET: ""}
_LONGEST_CELL, _MOST_DIFFERENCES, _MOST_NAMES = 40, 8, 6
_SUPERSEDED = ("Too small to judge", "until audited")  # the audit has its own word on these notes of a model
_SETTINGS = {
    "fairness": "target",
    "budget": "budget",
    "decision": "decision rule",
    "directions": "list of directions",
    "keep_directions": "keeping of directions",
    "strategy": "strategy",
}
_OPENINGS = {
    MET: "The model meets its fairness target",
    PARTLY_MET: "The model meets its fairness target for the larger groups; others are too small to judge",
    MISSED: "The model misses its fairness target",
    CANNOT_TELL: "The evidence cannot tell whether the model meets its fairness target",
    NO_TARGET: "No fairness target was set, so there is no verdict",
}


def verdict(
    audit: Audit,
    learner: Campaign,
    four_fifths: dict[str, dict[str, str]],
    protected: dict[str, Trait],
    account: ModelSummary | None,
) -> list[str]:
    """The verdict in a sentence, then why."""
    several, opening = len(audit.verdicts) > 1, _OPENINGS[audit.verdict]
    if several:
        opening = opening.replace(
            "its fairness target", f"{'one or more' if audit.verdict == MISSED else 'all'} of its targets"
        )
    lines = [opening + "."]
    if audit.uneven_skipping:
        lines = [f"{lines[0]} The labels may be biased.", audit.uneven_skipping]
    for each in audit.verdicts:
        lines.append(f"{each.verdict.capitalize() if several else 'The target'}: {each.target}.")
        lines += _reasons(each, audit, learner)
    if audit[audit.achievement[0]].known:
        lines.append(f"What the model achieves: {audit.words.achievement}")
    if reversed_effects := getattr(account, "reversed_effects", ()):
        lines.append(f"To meet the target, the model reverses what the labels show of {', '.join(reversed_effects)}.")
    below = [f"{name} ({by})" for by, found in four_fifths.items() for name, said in found.items() if said == MISSED]
    if below:
        more = f", and {len(below) - _MOST_NAMES:,} more" if len(below) > _MOST_NAMES else ""
        lines.append(f"The four-fifths rule is missed for {', '.join(below[:_MOST_NAMES])}{more}.")
    if read := [name for name, trait in protected.items() if trait.is_read]:
        lines.append(f"The model reads {', '.join(read)}: named for a protected trait, and covered by no target.")
    if audit.provisional:
        unspent = "no budget was set" if learner.budget is None else f"{learner.remaining:,} of the budget left"
        lines.append(f"The figures may still change: {unspent}, and {count(len(learner.pending), 'row')} pending.")
    return lines


def _reasons(found: TargetVerdict, audit: Audit, learner: Campaign) -> Iterator[str]:
    value, interval = found.decisive.parts(found.limit.metric)
    reason = {
        MISSED: "All of that range is beyond the limit.",
        CANNOT_TELL: "That range holds values on both sides of the limit.",
    }.get(found.verdict, "All of that range is within the limit.")
    line = f"On new rows the {found.title} is about {value}, and with 95% confidence {interval}. {reason}"
    if not interval:
        line = f"There is too little evidence to measure the {found.title}."
    if found.verdict == CANNOT_TELL:
        labels = "labels" if audit.evidence == LEFT_OUT else "audit labels"
        lack = labels if found.needs_labels else "unlabelled rows"
        line += f" More {lack}{'' if learner.pool.people is None else ', of new people,'} would narrow it down."
    yield line
    if found.small_groups:
        yield f"That leaves out the groups that are too small to judge: {', '.join(found.small_groups)}."


def tone(audit: Audit, has_outlying_labels: bool) -> str:
    """The colour of the verdict. Labels that may be biased or mistyped earn no green."""
    is_suspect = audit.uneven_skipping or has_outlying_labels
    return "unsure" if is_suspect and audit.verdict != MISSED else TONES[audit.verdict]


def trait(name: str, found: Trait) -> str:
    """Whether the model reads a protected column."""
    use = {
        True: f"The model reads {name}.",
        False: f"The model does not read {name}, but other columns may stand in for it.",
        None: f"Whether the model reads {name} is unknown, since it came from elsewhere.",
    }[found.is_read]
    return use if found.values else f"{use} No value of it is held by {FEWEST_PEOPLE} people, so there are no figures."


def cost(audit: Audit, account: ModelSummary | None) -> list[str]:
    """What the target cost, and what a model that says the same to everyone would score."""
    lines = []
    if (lost := audit.get("accuracy_cost")) is not None and lost.known:
        value, low, high = (f"{100 * end:z.1f}".replace("-", "−") for end in (lost.value, lost.low, lost.high))
        lines.append(
            f"By the audit, the target cost {value} points of accuracy ({low} to {high}), against the same model "
            "without it. A negative cost is a gain."
        )
    if "plain_rmse" in audit and audit["rmse"].known:
        ours, plain = (audit[name].format("rmse") for name in ("rmse", "plain_rmse"))
        lines.append(f"By the audit, the RMSE is {ours}. The same model without the target has {plain}.")
    if account is not None and account.figures():
        scope = (
            "Leaving out the small groups: "
            if "accuracy" in audit and any(group.too_small for group in audit.groups.values())
            else ""
        )
        lines += filter(None, [scope + " ".join(account.figures())])
    name, blind = audit.achievement
    if audit[blind].known and not audit.uneven_skipping:
        rival = "a lottery" if blind == "constant_precision" else "giving everyone the same answer"
        figure = f"its {metric(name).in_text} would be {audit[blind].format(blind)}"
        lines.append(f"For scale: {rival} is perfectly even, and {figure}.")
    return lines


def pair_rule(evidence: AuditData) -> str | None:
    closeness: Any = evidence.closeness
    if closeness is None:
        return None
    origin = "" if closeness is evidence.target else " No target set these two numbers: they come from the data."
    return (
        f"Two people count as similar within a distance of {closeness.radius:g}, and their predictions as far apart "
        f"beyond {closeness.tolerance:,g}.{origin}"
    )


def labels(learner: Campaign, audit: Audit, project: Project | None) -> list[str]:
    """How the labels were chosen."""
    history, counts, lines = learner._history, audit.counts, []
    if not isinstance(learner, ActiveLearner):
        lines.append("No label was used for training: the model came from elsewhere.")
    else:
        trained = history.rows(Status.LABELLED, "train").tolist()
        picked, known = sum(row in history.asks for row in trained), sum(row in history.known for row in trained)
        strategy = project.strategy_name if project else type(learner.strategy).__name__
        origins = {
            f'picked by the strategy "{strategy}"': picked,
            "known at the start": known,
            "given without being asked for": max(len(trained) - picked - known, 0),
        }
        listed = "; ".join(f"{'all' if n == len(trained) else f'{n:,}'} {origin}" for origin, n in origins.items() if n)
        lines.append(f"The model was trained on {count(len(trained), 'label')}: {listed}.")
        if audit.evidence == LEFT_OUT:
            lines.append(
                "The evidence is cross-validated, not a pure hold-out: the same labels test the model, each predicted "
                "as if it had been left out. The ranges are a little wider to allow for that."
            )
        elif counts.reserve:
            lines.append(
                f"Before that, {count(counts.reserve, 'row')} were set aside at random for a pure hold-out: the "
                "figures that need labels rest on those alone."
            )
    if drawn := counts.labelled + counts.skipped + counts.pending + counts.released:
        who, use = ("strategy", "") if audit.evidence == LEFT_OUT else ("audit", " The model never learns from them.")
        lines.append(
            f"The {who} drew {count(drawn, 'row')} at random from {counts.reserve:,}: {counts.labelled:,} labelled, "
            f"{counts.skipped:,} skipped and {counts.pending + counts.released:,} unanswered.{use} Each row's chance "
            "is on record, and allowed for."
        )
    if corrected := _corrected(learner, audit.evidence == LEFT_OUT):
        rows = count(corrected, "row" if audit.evidence == LEFT_OUT else "audit row")
        lines.append(f"The answers of {rows} were changed after they were first given.")
    return lines


def _corrected(learner: Campaign, is_left_out: bool) -> int:
    first: dict[int, Any] = {}
    for event in learner._history.events:
        if event.kind in ("told", "skipped") and learner._history.is_audit(event.row) != is_left_out:
            first.setdefault(event.row, event.label)
    return sum(label != learner._history.labels.get(row) for row, label in first.items())


def limits(learner: Campaign, audit: Audit, account: ModelSummary | None, project: Project | None) -> list[str]:
    """What the evidence does not show."""
    own = () if account is None else account.notes
    lines = [*audit.notes, *(note for note in own if not any(words in note for words in _SUPERSEDED))]
    lines = list(dict.fromkeys(lines))
    if project is not None:
        changes = [entry for entry in project.entries() if entry.kind == "changed"]
        for setting, name in _SETTINGS.items():
            if days := sorted({entry.at[:10] for entry in changes if setting in (entry.note or {})}):
                lines.append(
                    f"The {name} was changed on {', '.join(days)}. If that was done after seeing results, the verdict "
                    "is less sure than its 95% says."
                )
    if isinstance(learner, Auditor):
        lines.append("If the model was trained on any of these rows, the figures flatter it.")
    elif learner._history.known and audit.evidence != LEFT_OUT:
        lines.append("The audit stands for the rows that had no label at the start. Those that had one may differ.")
    return [
        *lines,
        "The figures hold for new rows that come from the same source as these. If the people or the process change, "
        "audit again.",
        "The labels are taken as the truth. If they carry a bias of their own, this audit cannot see it.",
        "Each 95% interval misses the true value about one time in twenty, so among many, one or two may.",
        "Only the named groups and measures were examined. This is statistical evidence, not a legal opinion.",
    ]


def differences(cells: dict[str, list[Any]]) -> str:
    """Where two rows differ, kept to a few lines."""

    def short(cell: Any) -> str:
        text = "blank" if cell is None else f"{cell:.6g}" if isinstance(cell, float) else str(cell)
        return text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…"

    listed = [
        f"{name} {short(a)}" if a == b else f"{name}: {short(a)} / {short(b)}"  # the same only if both are withheld
        for name, (a, b) in list(cells.items())[:_MOST_DIFFERENCES]
    ]
    more = [f"and {len(cells) - len(listed):,} more"] if len(cells) > len(listed) else []
    return "; ".join(listed + more) or "In no column that the model reads"


def fairness_metrics(audit: Audit) -> list[str]:
    return [name for name in audit if name.endswith(("_gap", "_ratio")) or name.startswith("unfair_")]


def named(figures: Iterable[str], prefix: str) -> list[str]:
    return [name for name in figures if name.startswith(prefix)]
