"""Labellers' answers, and what came of handing them in."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fairpick.data.column_plan import ROW_ID as ROW_ID
from fairpick.data.task import Task, typed_number
from fairpick.errors import FairpickError
from fairpick.history import Label

LABEL = "label"
SKIP = None
"""As a label: it cannot be determined."""


class Answer(NamedTuple):
    """A checked label, or ``SKIP``, for one row."""

    row: int
    label: Label | None
    who: str | None = None
    note: str | None = None


class Line(NamedTuple):
    """An answer as a file has it, unchecked. ``place`` says where, for messages."""

    place: str
    row_id: str
    value: Any
    who: str | None = None
    note: str | None = None
    is_review: bool = False
    is_exported: bool = False  # the project wrote a label on this line itself


class Conflict(NamedTuple):
    """An answer that was not stored, because the row has another."""

    row: int
    offered: Label | None
    standing: Label | None


@dataclass
class WriteResult:
    """What a write did.

    Attributes
    ----------
    labelled, skipped : int
        Rows that had no answer before.
    second : int
        Answers that now stand beside another person's.
    settled : int
        Rows that a review ruled on.
    corrected : int
        Rows whose answer changed.
    unchanged : int
        Rows that had this answer already.
    conflicts : list of Conflict
    blank : int
        Of an import: rows that the file leaves unanswered.
    disputed : list of int
        Rows on which labellers now disagree.
    ambiguous : list of int
        Of an import: rows that one person, or nobody by name, answers in two ways. They are left as they were.
    noted : list of int
        Of an import: rows whose note came with no answer to store. The history keeps it.
    """

    labelled: int = 0
    skipped: int = 0
    second: int = 0
    settled: int = 0
    corrected: int = 0
    unchanged: int = 0
    conflicts: list[Conflict] = field(default_factory=list)
    blank: int = 0
    disputed: list[int] = field(default_factory=list)
    ambiguous: list[int] = field(default_factory=list)
    noted: list[int] = field(default_factory=list)

    def __str__(self) -> str:
        counts = {
            "skipped": self.skipped,
            "answered by another person too": self.second,
            "settled": self.settled,
            "corrected": self.corrected,
            "stored already": self.unchanged,
            "left blank": self.blank,
            "with only a note": len(self.noted),
            "in conflict": len(self.conflicts) + len(self.ambiguous),
            "disputed": len(self.disputed),
        }
        return ", ".join([f"{self.labelled:,} labelled", *(f"{n:,} {what}" for what, n in counts.items() if n)])


def skip_word(task: Task) -> str:
    """What a labeller types to skip a row: "skip", in brackets if that is a class."""
    word, classes = "skip", {str(name).strip().casefold() for name in task.classes}
    while word in classes:
        word = f"({word})"
    return word


def typed_label(value: Any, task: Task, where: str) -> Label | None:
    """The label, or ``SKIP``, that a person means by ``value``."""
    return SKIP if means_skip(value, task) else saved_label(value, task, where)


def saved_label(value: Any, task: Task, where: str) -> Label:
    """The label in a cell. A spreadsheet saves the class "01" as 1, and "0.50" as 0.5 or 0,5."""
    number = None if task.regression or value in task.classes else _number(value)
    same = [name for name in task.classes if number is not None and _number(name) == number]
    return task.label(same[0] if len(same) == 1 else value, where)


def _number(value: Any) -> float | None:
    try:
        return typed_number(str(value)) if any(map(str.isdigit, str(value))) else None
    except FairpickError:
        return None


def means_skip(value: Any, task: Task) -> bool:
    return str(value).strip().casefold() == skip_word(task)
