"""Where a campaign stands: what was spent, how each group fares, and what to do next."""

import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from fairpick.campaign import Campaign
from fairpick.errors import NotEnoughLabelsError, TargetUnreachableError
from fairpick.formatting import count, text_table
from fairpick.history import Status
from fairpick.learner import ActiveLearner
from fairpick.metrics.registry import metric
from fairpick.models.settings import MaxColumns
from fairpick.project.audit import project_audit
from fairpick.project.database import StoredEvent
from fairpick.project.event_store import EventStore, is_from_page
from fairpick.project.record import person
from fairpick.project.reliability import LabellerQuality, assess_team
from fairpick.project.settings import stored_model_settings
from fairpick.serialization import from_json
from fairpick.targets.partition import partition

if TYPE_CHECKING:
    from fairpick.audit import Audit
    from fairpick.audit.outlook import Outlook


_COUNTED = {"labelled": Status.LABELLED, "skipped": Status.SKIPPED, "pending": Status.PENDING}
_KINDS = {"told": "labelled", "skipped": "skipped"}
_GROUP_FIGURES = ("selection_rate", "mean_prediction", "accuracy", "rmse")
_WIDTH, _NEXT_LABELS = 100, 100


@dataclass(kw_only=True, repr=False)
class Summary:
    """A project at one moment. Print it for plain words.

    Attributes
    ----------
    labelled, skipped, pending : int
        Rows, the audit's included. ``labelled`` includes the ``known`` labels too, which are free of the budget.
    audit_rows : dict
        The same three counts for the audit's rows alone.
    classes : dict
        The number of labels of each class.
    groups, labellers : dict
        The three counts by name. A group also has its ``rows`` in the pool. "" stands for no labeller's name.
        A labeller's are their own answers in use, overruled or not. Rulings are not counted.
    pending_opinions : int
        Second opinions that are out, beside the ``pending`` rows.
    disputed : int
        Rows on which labellers disagree.
    agreement : float or None
        Krippendorff's alpha, over the rows that several people labelled.
    labeller_quality : dict of LabellerQuality
        By name.
    target, decision : str or None
        The fairness target and the decision rule, if one was chosen.
    directions : dict
    keep_directions : bool or None
    max_columns : int, "all" or None
    model : str or None
        The model's own account.
    problem : str or None
        Why there is no model.
    audit : Audit or None
    outlook : Outlook or None
        What the next 100 labels are likely to buy.
    columns : dict
        How each column is read.
    next_step : str
    """

    project: str
    pool_rows: int
    budget: int
    spent: int
    remaining: int
    labelled: int
    skipped: int
    pending: int
    known: int
    audit_rows: dict[str, int]
    classes: dict[str, int]
    groups: dict[str, dict[str, int]]
    labellers: dict[str, dict[str, int]]
    pending_opinions: int = 0
    disputed: int = 0
    agreement: float | None = None
    labeller_quality: dict[str, LabellerQuality] = field(default_factory=dict)
    columns: dict[str, str]
    target: str | None
    decision: str | None = None
    directions: dict[str, str] = field(default_factory=dict)
    keep_directions: bool | None = None
    max_columns: MaxColumns = None
    model: str | None = None
    problem: str | None = None
    audit: "Audit | None" = None
    outlook: "Outlook | None" = None
    next_step: str = ""
    _good_outcome: Any = field(default=None)
    _constraints: list[str] = field(default_factory=list)
    extra_answers: int = 0  # of what was spent, the second and the discarded answers
    compared_rows: int = 0

    def to_dict(self) -> dict[str, Any]:
        """The summary as JSON values."""
        public = {each.name: getattr(self, each.name) for each in fields(self)}
        audit = None if self.audit is None else self.audit.to_dict()
        public["labeller_quality"] = {name: asdict(each) for name, each in self.labeller_quality.items()}
        return {**public, "audit": audit, "outlook": self.outlook and asdict(self.outlook)}

    def __repr__(self) -> str:
        known = f" Another {self.known:,} came with the data." if self.known else ""
        others = {
            "second opinions pending": self.pending_opinions,
            "disputed": self.disputed,
            "second or discarded answers": self.extra_answers - self.pending_opinions,
        }
        labelled = self.spent - self.skipped - self.pending - sum(others.values())
        more = "".join(f", {n:,} {what}" for what, n in others.items() if n)
        lines = [
            f"{self.project}: {self.pool_rows:,} rows. Fairness target: {self.target or 'none'}.",
            f"Spent {self.spent:,} of {self.budget:,}: {labelled:,} labelled, "
            f"{self.skipped:,} skipped, {self.pending:,} pending{more}. {self.remaining:,} to go.{known}",
        ]
        if self.decision and not self.model:  # the account has it too
            lines.append(f"Decision rule: {self.decision}.")
        lines += self._constraints
        if self.classes and self.labelled:
            lines.append(f"Labels: {', '.join(f'{count:,} × {name}' for name, count in self.classes.items())}.")
        blocks = [_wrapped(lines)]
        if self.groups:
            blocks.append(self._group_table())
        if set(self.labellers) - {""}:
            blocks += [self._labeller_table(), _wrapped(self._team_findings())]
        # The account's first line repeats the target.
        findings = [f"No model yet. {self.problem}"] if self.problem else (self.model or "").splitlines()[1:]
        if self.audit is not None:
            from fairpick.audit.sentences import beside_the_audit

            findings = [self.audit.headline, *beside_the_audit(findings, self.audit.headline)]
            findings += filter(None, [self.audit.remedy if self.labelled else None, str(self.outlook or "")])
        blocks.append(_wrapped(findings))
        return "\n\n".join(filter(None, [*blocks, f"Next: {self.next_step}"]))

    def _labeller_table(self) -> str:
        columns = {"agreement": ("With others", "{:.0%}"), "model_agreement": ("With model", "{:.0%}")}
        columns["seconds"] = ("Seconds", "{:.1f}")
        figures = {name: asdict(quality) for name, quality in self.labeller_quality.items()}
        shown = [key for key in columns if any(own[key] is not None for own in figures.values())]
        lines = [["Labeller", *map(str.title, _COUNTED), *(columns[key][0] for key in shown)]]
        for name, counts in self.labellers.items():
            own = figures.get(name, {})
            cells = ["" if own.get(key) is None else columns[key][1].format(own[key]) for key in shown]
            lines.append([name or "(no name)", *map("{:,}".format, counts.values()), *cells])
        return text_table(lines)

    def _team_findings(self) -> list[str]:
        lines = []
        if self.agreement is not None:
            lines.append(
                f"Agreement on {count(self.compared_rows, 'row')} labelled by two or more: {self.agreement:.2f} "
                "(Krippendorff's alpha: 1 is full, 0 is chance)."
            )
        for name, quality in self.labeller_quality.items():
            if quality.discarded:
                lines.append(f"Out of use: {count(quality.answers, 'answer')} by {name}.")
            elif quality.reasons:
                lines.append(f"{'Flagged: ' * quality.flagged}{name} {', and '.join(quality.reasons)}.")
        return lines

    def _group_table(self) -> str:
        audited = {} if self.audit is None else self.audit.groups
        figures = next(iter(audited.values())).figures if audited else {}
        shown = [name for name in _GROUP_FIGURES if name in figures]
        titles = [f"Given {self._good_outcome}" if n == "selection_rate" else metric(n).title for n in shown]
        lines = [["Group", "Rows", "Labelled", *titles]]
        for name, counts in self.groups.items():
            cells = [audited[name][n].format(n) if name in audited else "" for n in shown]
            lines.append([name, f"{counts['rows']:,}", f"{counts['labelled']:,}", *cells])
        return text_table(lines)


def summarise(store: EventStore, name: str, campaign: AbstractContextManager[Campaign] | None) -> Summary:
    """Without a ``campaign``, only the counts."""
    choices = store.read("choices")
    history, settings = store.copy_history(), store.settings
    fairness, budget = from_json(choices["fairness"]), choices["budget"]
    rows = {name: history.rows(status) for name, status in _COUNTED.items()}
    labels, held = Counter(history.labels.values()), store.held()
    chosen = stored_model_settings(choices)
    summary = Summary(
        project=name,
        pool_rows=settings.n_rows,
        budget=budget,
        spent=history.spent,
        remaining=max(0, budget - history.spent),
        labelled=len(rows["labelled"]),
        skipped=len(rows["skipped"]),
        pending=len(rows["pending"]),
        known=len(history.known),
        audit_rows={name: len(history.rows(status, "audit")) for name, status in _COUNTED.items()},
        classes={str(name): labels[name] for name in store.task.classes},
        groups=_by_group(store, rows),
        labellers=_by_labeller(store),
        pending_opinions=len(held) - len({entry.row for entry in held} & set(rows["pending"].tolist())),
        disputed=len(history.rows(Status.DISPUTED)),
        extra_answers=sum(history.extra.values()),
        columns=settings.describe_columns(),
        target=None if fairness is None else fairness.describe(),
        decision=None if chosen.decision is None else chosen.decision.describe(),
        directions=dict(chosen.directions or {}),
        keep_directions=chosen.keep_directions,
        max_columns=chosen.max_columns,
        _constraints=chosen.describe_constraints(),
        _good_outcome=store.task.good_outcome,
    )
    is_unreachable, team = False, None
    if campaign is not None:
        try:
            with campaign as learner:
                team = assess_team(store, learner.training_set() if isinstance(learner, ActiveLearner) else None)
                summary.model = str(learner.account(store.ids.of)) if isinstance(learner, ActiveLearner) else None
                summary.audit = project_audit(store, learner, team)
                summary.outlook = _outlook(summary.audit, summary, learner)
        except (NotEnoughLabelsError, TargetUnreachableError) as error:
            summary.problem, is_unreachable = str(error), isinstance(error, TargetUnreachableError)
    team = team or assess_team(store, None)
    summary.agreement, summary.compared_rows, summary.labeller_quality = team.alpha, team.rows, team.labellers
    step = _next_step(summary, held, is_unreachable, exports=settings.predictions_column is None)
    summary.next_step = "\nThen ".join([*_team_steps(summary), step])
    return summary


def _outlook(audit: "Audit", summary: Summary, learner: Campaign) -> "Outlook | None":
    from fairpick.audit.outlook import outlook

    training = learner.training_set() if isinstance(learner, ActiveLearner) else None
    more = min(_NEXT_LABELS, summary.pool_rows - summary.labelled - summary.skipped)
    return outlook(audit, training, summary.labelled, more) if more else None


def _by_group(store: EventStore, rows: dict[str, Any]) -> dict[str, dict[str, int]]:
    if store.settings.grouping is None:
        return {}
    pool = store.folder.pool
    groups, codes = partition(pool), {"rows": pool.groups, **{name: pool.groups[some] for name, some in rows.items()}}
    counts = {name: np.roll(np.bincount(own + 1, minlength=pool.n_groups + 1), -1) for name, own in codes.items()}
    return {
        group: {name: int(each[list(members)].sum()) for name, each in counts.items()}
        for group, members in groups.lines.items()
    }


def _by_labeller(store: EventStore) -> dict[str, dict[str, int]]:
    counts: dict[str, dict[str, int]] = {}
    spellings: dict[str, str] = {}
    with store.reading():
        record = store.record
        own = [e for row in record.answers for who, e in record.voices(row).items() if who not in record.discarded]
    for entry in [*sorted(own, key=lambda entry: entry.at or ""), *store.held()]:
        name = spellings.setdefault(person(entry.who), entry.who or "")
        counts.setdefault(name, dict.fromkeys(_COUNTED, 0))[_KINDS.get(entry.kind, "pending")] += 1
    return dict(sorted(counts.items()))


def _team_steps(summary: Summary) -> Iterator[str]:
    name = shlex.quote(summary.project)
    for who, quality in summary.labeller_quality.items():
        if quality.flagged and not quality.discarded:
            yield f"talk to {who}, or set their answers aside: fairpick discard {name} --by {shlex.quote(who)}"
    if summary.disputed:
        yield f"settle {count(summary.disputed, 'disputed row')}: fairpick review {name} --out review.xlsx"


def _next_step(summary: Summary, held: list[StoredEvent], is_unreachable: bool, exports: bool) -> str:
    name, on_page = shlex.quote(summary.project), sum(map(is_from_page, held))
    free = summary.pool_rows - summary.labelled - summary.skipped - summary.pending - summary.disputed
    if (in_sheets := len(held) - on_page) > 0:
        return (
            f"import the {count(in_sheets, 'pending row')}: fairpick import {name} FILE\n"
            f"If a sheet is lost, write it again: fairpick pending {name} --out batch.xlsx"
        )
    if size := min(summary.remaining, free, max(20, summary.budget // 10)):
        return (
            f"get rows to label: fairpick next {name} -n {size} --out batch.xlsx\n"
            f"Or label them in a browser: fairpick serve {name}"
        )
    if on_page:
        return f"finish {count(on_page, 'row')} on the labelling page. If it has stopped: fairpick serve {name}"
    if is_unreachable:
        return f"choose a target that can be met: fairpick change {name} --fairness NAME"
    if summary.problem:
        return f"raise the budget: fairpick change {name} --budget N" if free else "correct labels, or add data."
    if free and summary.audit is not None and summary.audit.unreached:
        return f"raise the budget, to label some of the added rows: fairpick change {name} --budget N"
    report = f"read the evidence: fairpick report {name}"
    return f"{report}\nThen save the model: fairpick export {name} --model model.json" if exports else report


def _wrapped(lines: list[str]) -> str:
    return "\n".join(textwrap.fill(line, _WIDTH, break_on_hyphens=False) for line in lines)
