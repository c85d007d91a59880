"""The labels that deserve the owner's time: disputed rows, wild numbers, and those that the model doubts."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fairpick.errors import NotEnoughLabelsError
from fairpick.history import Label, Status
from fairpick.models.logistic import to_probabilities
from fairpick.models.outliers import find_doubts
from fairpick.models.training import TrainingSet
from fairpick.project.answers import Answer
from fairpick.project.database import StoredEvent
from fairpick.project.event_store import EventStore

_ODDS = 3  # by which the model must prefer another class: positive evidence, on Kass and Raftery's scale
_DEVIATIONS = 3 * 1.4826  # three standard deviations, in median absolute errors


class ReviewRow(NamedTuple):
    """One row to look at.

    Attributes
    ----------
    row : int
    row_id : str
    reason : {"disputed", "wild", "doubtful"}
    label : class, number or None
        The label in use. A disputed row has none.
    answers : list of Answer
        Each labeller's, with its note.
    expected : class, number or None
        For a doubtful row, the model's cross-validated prediction.
    """

    row: int
    row_id: str
    reason: str
    label: Label | None
    answers: list[Answer]
    expected: Label | None = None

    @property
    def answers_text(self) -> str:
        def text(answer: Answer) -> str:
            note = f" ({answer.note})" if answer.note else ""
            return f"{answer.who or '(no name)'}: {'skip' if answer.label is None else answer.label}{note}"

        return "; ".join(map(text, self.answers)) or f"came with the data: {self.label}"


def to_review(store: EventStore, training: TrainingSet | None, n: int) -> list[ReviewRow]:
    """Every disputed row and wild number, then up to ``n`` doubtful labels, the least likely first.

    The record notes which rows the model's doubt has shown to the owner, so that the audit can ignore what comes of it,
    by whichever way the row is then changed. The other two kinds are found without the model, and shown without it.
    """
    suspects = {} if training is None else dict(_doubts(training))
    with store.reading():
        record, labels = store.record, store.history.labels

        def is_open(row: int) -> bool:
            return row in labels and not record.is_checked(row)

        reasons = dict.fromkeys(store.history.rows(Status.DISPUTED).tolist(), "disputed")
        if store.task.regression and labels:
            rows = np.array(sorted(labels))
            numbers = store.task.encode([labels[row] for row in rows.tolist()])
            doubts = find_doubts(store.folder.pool.take(rows), numbers, np.isin(rows, list(store.history.confirmed)))
            reasons |= dict.fromkeys(rows[doubts.unexplained].tolist(), "wild")
        doubtful = [row for row in suspects if row not in reasons and is_open(row)][:n]
        found = [
            ReviewRow(
                row,
                store.ids.of(row),
                reason,
                labels.get(row),
                [Answer(row, entry.label, entry.who, entry.remark) for entry in record.standing(row).values()],
                suspects[row] if reason == "doubtful" else None,
            )
            for row, reason in (reasons | dict.fromkeys(doubtful, "doubtful")).items()
        ]
        unlisted = [row for row in doubtful if row not in record.doubted]
    if unlisted:
        with store.writing() as new:
            new += [StoredEvent("doubted", row) for row in unlisted]
    return found


def _doubts(training: TrainingSet) -> Iterator[tuple[int, Any]]:
    """Rows whose label is unlikely by the other labels, the least likely first, and what the model expects of each."""
    task, labels = training.task, training.labels
    try:
        scores = training.left_out
    except NotEnoughLabelsError:
        return
    if task.regression:
        expected, doubt = scores[:, 0], np.abs(scores[:, 0] - labels)
        least = _DEVIATIONS * np.median(doubt)
    else:
        chances = to_probabilities(scores)
        expected, least = chances.argmax(axis=1), _ODDS
        doubt = chances.max(axis=1) / np.maximum(chances[np.arange(len(labels)), labels], 1e-300)
    order = np.argsort(-doubt, kind="stable")[: np.count_nonzero(doubt > least)]
    yield from zip(training.rows[order].tolist(), task.decode(expected[order]).tolist(), strict=True)
