"""Where a campaign stands: what was spent, how each group fares, and what to do next."""

import shlex
import textwrap
from collections import Counter
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING, Any

from fairpick.campaign import Campaign
from fairpick.data.groups import count_by_group
from fairpick.errors import NotEnoughLabelsError, TargetUnreachableError
from fairpick.formatting import count, text_table
from fairpick.history import Status
from fairpick.learner import ActiveLearner
from fairpick.metrics.registry import metric
from fairpick.project.event_store import EventStore, is_from_page, person
from fairpick.serialization import from_json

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
    target, decision : str or None
        The fairness target and the decision rule, if one was chosen.
    directions : dict
    keep_directions : bool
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
    columns: dict[str, str]
    target: str | None
    decision: str | None = None
    directions: dict[str, str] = field(default_factory=dict)
    keep_directions: bool = False
    model: str | None = None
    problem: str | None = None
    audit: "Audit | None" = None
    outlook: "Outlook | None" = None
    next_step: str = ""
    _good_outcome: Any = field(default=None)

    def to_dict(self) -> dict[str, Any]:
        """The summary as JSON values."""
        public = {each.name: getattr(self, each.name) for each in fields(self) if not each.name.startswith("_")}
        audit = None if self.audit is None else self.audit.to_dict()
        return {**public, "audit": audit, "outlook": self.outlook and asdict(self.outlook)}

    def __repr__(self) -> str:
        known = f" Another {self.known:,} were known at the start." if self.known else ""
        lines = [
            f"{self.project}: {self.pool_rows:,} rows. Fairness target: {self.target or 'none'}.",
            f"Spent {self.spent:,} of {self.budget:,}: {self.spent - self.skipped - self.pending:,} labelled, "
            f"{self.skipped:,} skipped, {self.pending:,} pending. {self.remaining:,} to go.{known}",
        ]
        if self.decision and not self.model:  # the account has it too
            lines.append(f"Decision rule: {self.decision}.")
        if self.directions:
            lines.append(f"Directions: {', '.join(f'{name} {way}' for name, way in self.directions.items())}.")
        if self.keep_directions:
            lines.append("No target may reverse an effect that the labels establish.")
        if self.classes and self.labelled:
            lines.append(f"Labels: {', '.join(f'{count:,} × {name}' for name, count in self.classes.items())}.")
        blocks = [_wrapped(lines)]
        if self.groups:
            blocks.append(self._group_table())
        if set(self.labellers) - {""}:
            people = [[name or "(no name)", *map("{:,}".format, c.values())] for name, c in self.labellers.items()]
            blocks.append(text_table([["Labeller", *map(str.title, _COUNTED)], *people]))
        # The account's first line repeats the target.
        findings = [f"No model yet. {self.problem}"] if self.problem else (self.model or "").splitlines()[1:]
        if self.audit is not None:
            findings = [self.audit.headline, *(line for line in findings if line != self.audit.uneven_skipping)]
            findings += filter(None, [self.audit.remedy if self.labelled else None, str(self.outlook or "")])
        blocks.append(_wrapped(findings))
        return "\n\n".join(filter(None, [*blocks, f"Next: {self.next_step}"]))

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
    labels = Counter(history.labels.values())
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
        columns=settings.describe_columns(),
        target=None if fairness is None else fairness.describe(),
        decision=rule.describe() if (rule := from_json(choices["decision"])) else None,
        directions=from_json(choices["directions"]) or {},
        keep_directions=bool(choices["keep_directions"]),
        _good_outcome=store.task.good_outcome,
    )
    is_unreachable = False
    if campaign is not None:
        try:
            with campaign as learner:
                summary.model = str(learner._fitted().account) if isinstance(learner, ActiveLearner) else None
                summary.audit = learner.audit()
                summary.outlook = _outlook(summary.audit, summary, learner)
        except (NotEnoughLabelsError, TargetUnreachableError) as error:
            summary.problem, is_unreachable = str(error), isinstance(error, TargetUnreachableError)
    on_page = sum(map(is_from_page, store.held()))
    summary.next_step = _next_step(summary, on_page, is_unreachable, exports=settings.predictions_column is None)
    return summary


def _outlook(audit: "Audit", summary: Summary, learner: Campaign) -> "Outlook | None":
    from fairpick.audit.outlook import outlook

    training = learner._training() if isinstance(learner, ActiveLearner) else None
    more = min(_NEXT_LABELS, summary.pool_rows - summary.labelled - summary.skipped)
    return outlook(audit, training, summary.labelled, more) if more else None


def _by_group(store: EventStore, rows: dict[str, Any]) -> dict[str, dict[str, int]]:
    if (grouping := store.settings.grouping) is None:
        return {}
    groups = store.folder.pool.groups
    members = {"rows": groups, **{name: groups[some] for name, some in rows.items()}}
    counts = {name: count_by_group(codes, len(grouping)) for name, codes in members.items()}
    return {group: {name: int(each[i]) for name, each in counts.items()} for i, group in enumerate(grouping.names)}


def _by_labeller(store: EventStore) -> dict[str, dict[str, int]]:
    counts: dict[str, dict[str, int]] = {}
    spellings: dict[str, str] = {}
    for entry in [*store.standing_answers(), *store.held()]:
        name = spellings.setdefault(person(entry.who), entry.who or "")
        counts.setdefault(name, dict.fromkeys(_COUNTED, 0))[_KINDS.get(entry.kind, "pending")] += 1
    return dict(sorted(counts.items()))


def _next_step(summary: Summary, on_page: int, is_unreachable: bool, exports: bool) -> str:
    name = shlex.quote(summary.project)
    free = summary.pool_rows - summary.labelled - summary.skipped - summary.pending
    if (in_sheets := summary.pending - on_page) > 0:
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
    report = f"read the evidence: fairpick report {name}"
    return f"{report}\nThen save the model: fairpick export {name} --model model.json" if exports else report


def _wrapped(lines: list[str]) -> str:
    return "\n".join(textwrap.fill(line, _WIDTH, break_on_hyphens=False) for line in lines)
