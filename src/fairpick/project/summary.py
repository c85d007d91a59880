"""A project at one moment, as a record that prints itself."""

import textwrap
from dataclasses import asdict, dataclass, field
from typing import Any

from fairpick.audit.outlook import Outlook
from fairpick.audit.result import Audit
from fairpick.formatting import count, number, plain, text_table
from fairpick.metrics.registry import metric
from fairpick.models.settings import MaxColumns
from fairpick.project.reliability import LabellerQuality
from fairpick.project.steps import Step, word_outlook, word_step
from fairpick.questions.base import Conclusion

_GROUP_FIGURES = ("selection_rate", "mean_prediction", "accuracy", "rmse", "proxy_error", "proxy_rmse")
_WIDTH = 100  # characters a line, which fit most terminals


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
    question : str or None
    conclusion : Conclusion or None
        The question's answer so far.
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
    steps : list of Step
        What to do next, in order. The owner's page shows the same list.
    next_step : str
        Those steps as text.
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
    question: str | None = None
    conclusion: Conclusion | None = None
    decision: str | None = None
    directions: dict[str, str] = field(default_factory=dict)
    keep_directions: bool | None = None
    max_columns: MaxColumns = None
    model: str | None = None
    problem: str | None = None
    audit: Audit | None = None
    outlook: Outlook | None = None
    steps: list[Step] = field(default_factory=list)
    _good_outcome: Any = field(default=None)
    _constraints: list[str] = field(default_factory=list)
    extra_answers: int = 0  # of what was spent, the second and the discarded answers
    compared_rows: int = 0

    @property
    def free_rows(self) -> int:
        """The rows that nobody has been given."""
        return self.pool_rows - self.labelled - self.skipped - self.pending - self.disputed

    @property
    def next_step(self) -> str:
        lines = []
        for place, step in enumerate(self._worded_steps(), 1):
            lines.append(_wrapped([f"{place}. {step['title']}. {step['detail']}"], indent="   "))
            lines += [f"     {command}" for command in step["commands"]]
        return "\n".join(lines)

    def _worded_steps(self) -> list[dict[str, Any]]:
        return [word_step(step, self.project) for step in self.steps]

    def to_dict(self) -> dict[str, Any]:
        """The summary as JSON values."""
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return plain(public | {"steps": self._worded_steps(), "next_step": self.next_step})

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
        blocks = [
            _wrapped(lines),
            str(self.conclusion or _wrapped([f"Question: {self.question}."] * bool(self.question))),
        ]
        if self.groups:
            blocks.append(self._group_table())
        if set(self.labellers) - {""}:
            blocks += [self._labeller_table(), _wrapped(self._team_findings())]
        # The account's first line repeats the target.
        findings = [f"No model yet. {self.problem}"] if self.problem else (self.model or "").splitlines()[1:]
        if self.audit is not None:
            headline = self.audit.headline
            if self.conclusion is not None:  # the answer to an Improvement is above already
                headline = headline.replace(f" {self.conclusion.sentence}", "")
            findings = [headline, *self.audit.news_in(findings), word_outlook(self.outlook)]
        blocks += [_wrapped(findings), f"What to do next:\n{self.next_step}" if self.steps else ""]
        return "\n\n".join(filter(None, blocks))

    def _labeller_table(self) -> str:
        columns = {"agreement": ("With others", "{:.0%}"), "model_agreement": ("With model", "{:.0%}")}
        columns["seconds"] = ("Seconds", "{:.1f}")
        figures = {name: asdict(quality) for name, quality in self.labeller_quality.items()}
        shown = [key for key in columns if any(own[key] is not None for own in figures.values())]
        lines = [["Labeller", "Labelled", "Skipped", "Pending", *(columns[key][0] for key in shown)]]
        for name, counts in self.labellers.items():
            own = figures.get(name, {})
            cells = ["" if own.get(key) is None else columns[key][1].format(own[key]) for key in shown]
            lines.append([name or "(no name)", *map("{:,}".format, counts.values()), *cells])
        return text_table(lines)

    def _team_findings(self) -> list[str]:
        lines = [] if self.agreement is None else [describe_agreement(self.agreement, self.compared_rows)]
        for name, quality in self.labeller_quality.items():
            if quality.discarded:
                lines.append(f"Discarded: {count(quality.answers, 'answer')} by {name}.")
            elif quality.reasons and not quality.flagged:  # a flag is among the steps
                lines.append(f"{name} {', and '.join(quality.reasons)}.")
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


def describe_agreement(alpha: float, rows: int) -> str:
    """The labellers' agreement as a sentence, for ``status`` and the report."""
    return (
        f"On the {count(rows, 'row')} that several people labelled, their agreement is {number(alpha, 2)} "
        "(Krippendorff's alpha: 1 is full agreement, and 0 is chance)."
    )


def _wrapped(lines: list[str], indent: str = "") -> str:
    return "\n".join(
        textwrap.fill(line, _WIDTH, subsequent_indent=indent, break_on_hyphens=False) for line in lines if line
    )
